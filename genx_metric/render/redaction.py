"""A page that is safe to forward: it is built from figures, row numbers and plain names.

Two allow-lists make it so, and a field that is added later passes neither by itself.

1. `Redactor.report` makes a report anew from the fields that are listed here. Everything that the
   page has of a document, a source or a pair comes from that report.
2. `Redactor.screened` goes through each string of the payload, such as a note or a caption. It
   keeps GenX's own wording (see `own_wording`) and plain names (see `plain_names`).
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial
from typing import Any

from genx_metric._utils.notes import Note
from genx_metric.detection.attribution import find_passages
from genx_metric.render.origins import find_origins
from genx_metric.render.own_wording import own_wording
from genx_metric.render.plain_names import PlainNames
from genx_metric.results.documents import ScoredDocument, Sentence, Source
from genx_metric.results.overview import Cell, Column, Overview
from genx_metric.results.publishing import public, public_signature, without_quotations
from genx_metric.results.report import Report, patterns_of
from genx_metric.results.review import PairSide, Review, ReviewPair
from genx_metric.results.scores import COPY_SCORES, REFERENCE_SCORES
from genx_metric.results.wording import as_note
from genx_metric.text.excerpts import CUT
from genx_metric.text.secrets import mask_secrets

_OPTIONS = ("min_span", "partial")
_HIDDEN_NOTE = "A note is left out, as it may quote a text. The full report has it."


class Redactor:
    """Redacts the reports of one page. Call `report` for each before `screened`."""

    def __init__(self, reports: Iterable[Report]) -> None:
        self._names = PlainNames([*reports])
        self._names.shown |= {*COPY_SCORES, *REFERENCE_SCORES}
        self._wording = cache(self._own_wording)

    def name(self, name: str) -> str:
        """Keep what is plain of a report's name, which in the app is "FILE against FILE"."""
        parts = (self._label(part, "model") for part in str(name).split(" against "))
        self._names.shown.add(shown := " against ".join(parts))
        return shown

    def report(self, report: Report) -> Report:
        """Keep the scores, the verdicts, the rows, and the ids that are plain."""
        for name in patterns_of(report):
            self._names.label(name, "pattern")
        review = report.review and self._review(report.review)
        overview = report.overview and self._overview(report.overview, has_review=bool(review))
        documents, sources = ((), {}) if review else (report.documents, report.sources)
        return Report(
            scores=report.scores,
            signature=self._signature(report.signature),
            documents=tuple(self._document(d, row, report) for row, d in enumerate(documents)),
            options={name: report.options[name] for name in _OPTIONS if name in report.options},
            sources={row: self._source(source, report) for row, source in sources.items()},
            novelty=report.novelty,
            baseline=report.baseline,
            notes=tuple(self._note(as_note(note)) for note in report.notes),
            overview=overview,
            review=review,
        )

    def screened(self, value: Any) -> Any:
        """Go through JSON values, and cut all that is not allowed from each string and key."""
        if isinstance(value, str):
            return value if value in self._names.shown else self._wording(value)
        if isinstance(value, Mapping):
            return {self.screened(key): self.screened(item) for key, item in value.items()}
        return [*map(self.screened, value)] if isinstance(value, list | tuple) else value

    def _own_wording(self, text: str) -> str:
        names = self._names
        hidden = dict.fromkeys(names.recited, CUT) | names.hidden_labels
        for given in sorted((own for own in hidden if own in text), key=len, reverse=True):
            text = text.replace(given, hidden[given])
        return own_wording(mask_secrets(text), names.is_name, names.is_quoted)

    def _label(self, text: str, noun: str = "name") -> str:
        return text if self._own_wording(text) == text else self._names.label(text, noun)

    def _id(self, name: object, row: int, report: Report) -> str:
        # The documents of such an overview are a selection, so their positions are no rows.
        is_selection = report.overview and not report.overview.has_rate
        return self._names.id(name, None if is_selection else row)

    def _signature(self, signature: str) -> str:
        def part(own: str) -> str:
            name, _, value = own.partition(":")
            is_setting = value.isascii() and value.count(" ") <= 1 and name.isidentifier()
            return own if is_setting and not self._names.is_secret(value) else CUT

        self._names.shown.add(shown := "|".join(map(part, public_signature(signature).split("|"))))
        return shown if signature else ""

    def _note(self, note: Note) -> Note:
        # The whole text at once, as a quotation may run from the finding into the advice.
        whole = public(note)
        finding = whole.removesuffix(f" {public(note.advice)}")
        kept, advice = self._wording(finding), self._wording(whole[len(finding) + 1 :])
        if note.kind in ("unread", "excluded") and kept != note.finding:
            kept = f"Part of the input was not read. {kept}"  # The point may have been hidden.
        return Note(_HIDDEN_NOTE if kept == CUT else kept, note.kind, advice)

    def _source(self, source: Source, report: Report) -> Source:
        counts = source.prediction_count, source.copied_word_count, source.duplicate_count
        return Source(self._id(source.id, source.row, report), source.row, "", *counts)

    def _document(self, document: ScoredDocument, row: int, report: Report) -> ScoredDocument:
        origins = find_origins(document, report.sources, find_passages(document, report.sources))
        source_id, source_row = document.source_id, next(iter(document.source_rows), 0)
        id_of = partial(self._id, report=report)
        return ScoredDocument(
            id=id_of(document.id, row),
            text="",
            distinctiveness=document.distinctiveness,
            diversity=document.diversity,
            copied_fraction=document.copied_fraction,
            input_copied_fraction=document.input_copied_fraction,
            memorized=document.memorized,
            source_id=None if source_id is None else id_of(source_id, source_row),
            source_rows=document.source_rows,
            exact_cover=document.exact_cover,
            sentences=tuple(
                Sentence("", 0, 0, (), id_of(o.id, o.row), o.row, o.verdict or s.verdict)
                if o
                else Sentence("", 0, 0, verdict=s.verdict)
                for s, o in zip(document.sentences, origins, strict=True)
            ),
            reference_scores=document.reference_scores,
            kind=document.kind,
            grade=document.grade,
            copy_score=document.copy_score,
        )

    def _review(self, review: Review) -> Review:
        rows = {pair.row for pair in review.pairs}
        folder = _shared_folder_length({review.sides[row].origin for row in rows})

        def side(position: int, own: PairSide) -> PairSide:
            is_row = position in rows
            origin = (own.origin[folder:], "file") if is_row else (own.origin, "benchmark")
            label, name = self._names.label(*origin), self._names.id(own.id, own.row)
            return PairSide(label, own.row, name, "")

        pairs = tuple(
            ReviewPair(p.item, p.row, (0, 0), (0, 0), p.grade, p.doubt, p.kind, "", p.is_overridden)
            for p in review.pairs
        )
        sides = tuple(side(*each) for each in enumerate(review.sides))
        return Review(pairs, sides, (), review.omitted_count)

    def _overview(self, overview: Overview, *, has_review: bool) -> Overview:
        tables = tuple(
            table.with_columns(lambda column: column.kind != "text").with_cells(self._cell)
            for table in overview.tables
            if not (has_review and table.kind == "findings")
        )
        return Overview(
            overview.title,
            without_quotations(overview.headline),
            overview.tiles,
            tables,
            overview.outcome,
            overview.noun,
            overview.verdict,
            overview.has_rate,
        )

    def _cell(self, value: Cell, column: Column) -> Cell:
        if column.kind == "id" and value is not None:
            return self._names.id(value)
        return self._label(value) if isinstance(value, str) and column.kind == "name" else value


def _shared_folder_length(files: Collection[str]) -> int:
    """The folder that all files are in does not tell them apart, and may name a person."""
    first, last = min(files, default=""), max(files, default="")
    ends = (found.end() for found in re.finditer(r"[/\\]", first))
    return max((end for end in ends if first[:end] == last[:end]), default=0)
