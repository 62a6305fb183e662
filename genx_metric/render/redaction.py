"""A report without its texts, for a page that is safe to forward.

Documents and sources are made anew from a list of what may stay, so a field that is added to them
later is left out unless it is added here too.

- Scores, verdicts, file names and the names of models stay.
- An id becomes "row N" if it is an e-mail address, a phone number, a recited key, or a phrase of
  its own text.
- A note loses what it quotes, unless that is one name of up to 20 characters.
- An overview loses its columns of text, and any id with a space or a non-ASCII character whose
  document the report lacks.
- A review keeps its pairs' places and grades, and loses the hashes and the overrides.
"""

from dataclasses import replace
from functools import partial

from genx_metric._utils.notes import Note
from genx_metric.detection.attribution import find_passages
from genx_metric.inputs import DocumentId
from genx_metric.render.origins import find_origins
from genx_metric.results.documents import ScoredDocument, Sentence, Source
from genx_metric.results.masking import masked_id
from genx_metric.results.overview import Cell, Column, Overview
from genx_metric.results.publishing import without_quotations
from genx_metric.results.report import Report
from genx_metric.results.review import PairSide, Review, ReviewPair
from genx_metric.results.wording import as_note

_LONG_ID = 16


def redacted(report: Report) -> Report:
    """Keep the scores, verdicts and ids, and no text of the corpus or the predictions."""
    ids = _Ids(report)
    return Report(
        scores=report.scores,
        signature=report.signature,
        documents=tuple(_document(d, row, report, ids) for row, d in enumerate(report.documents)),
        options=report.options,
        sources={
            row: Source(
                ids.of(s.id, row),
                row,
                "",
                s.prediction_count,
                s.copied_word_count,
                s.duplicate_count,
            )
            for row, s in report.sources.items()
        },
        novelty=report.novelty,
        baseline=report.baseline,
        notes=tuple(map(_note, map(as_note, report.notes))),
        overview=report.overview and _overview(report.overview, ids),
        review=report.review and _review(report.review, ids),
    )


class _Ids:
    """Tells the ids that are text themselves: secrets, and phrases such as titles."""

    def __init__(self, report: Report) -> None:
        holders: list[ScoredDocument | Source] = [*report.documents, *report.sources.values()]
        self._telling = {secret.text for d in report.documents for secret in d.secrets}
        self._telling |= {str(h.id) for h in holders if _is_quotation(str(h.id), h.text)}
        self._checked = {str(h.id) for h in holders}

    def is_text(self, name: object) -> bool:
        return str(name) in self._telling or masked_id(name) != str(name)

    def may_be_text(self, name: str) -> bool:
        """An overview also lists documents that the report lacks, so their text is unknown."""
        return self.is_text(name) or (name not in self._checked and _has_words(name))

    def of(self, name: DocumentId, row: int) -> DocumentId:
        return f"row {row}" if self.is_text(name) else name


def _has_words(name: str) -> bool:
    return " " in name.strip() or not name.isascii()


def _is_quotation(name: str, text: str) -> bool:
    """Whether an id stands in its own text, and not by chance, as a short name or number may."""
    is_phrase = _has_words(name) or len(name) >= _LONG_ID
    return name == text.strip() or (is_phrase and name.casefold() in text.casefold())


def _document(document: ScoredDocument, row: int, report: Report, ids: _Ids) -> ScoredDocument:
    origins = find_origins(document, report.sources, find_passages(document, report.sources))
    source_id, source_row = document.source_id, next(iter(document.source_rows), 0)
    return ScoredDocument(
        id=ids.of(document.id, row),
        text="",
        distinctiveness=document.distinctiveness,
        diversity=document.diversity,
        copied_fraction=document.copied_fraction,
        input_copied_fraction=document.input_copied_fraction,
        memorized=document.memorized,
        source_id=None if source_id is None else ids.of(source_id, source_row),
        source_rows=document.source_rows,
        exact_cover=document.exact_cover,
        sentences=tuple(
            Sentence("", 0, 0, (), ids.of(o.id, o.row), o.row, s.verdict)
            if o
            else Sentence("", 0, 0, verdict=s.verdict)
            for s, o in zip(document.sentences, origins, strict=True)
        ),
        reference_scores=document.reference_scores,
        kind=document.kind,
        grade=document.grade,
        copy_score=document.copy_score,
    )


def _review(review: Review, ids: _Ids) -> Review:
    def side(own: PairSide) -> PairSide:
        name = str(own.id)
        # Of a row that is not here in full, the rest may quote the id.
        is_text = _is_quotation(name, own.text) or (own.cut != (0, 0) and _has_words(name))
        return PairSide(
            "…" if ids.is_text(own.origin) else own.origin,
            own.row,
            f"row {own.row}" if is_text else ids.of(own.id, own.row),
            "",
        )

    pairs = tuple(
        ReviewPair(p.item, p.row, (0, 0), (0, 0), p.grade, p.doubt, p.kind, "", p.is_overridden)
        for p in review.pairs
    )
    return Review(pairs, tuple(map(side, review.sides)), (), review.omitted_count)


def _note(note: Note) -> Note:
    # The whole text at once, as a quotation may run from the finding into the advice.
    kept = without_quotations(note)
    if note.kind in ("unread", "excluded") and kept != note:  # It may have hidden the point.
        kept = f"Part of the input was not read. {kept}"
    finding = kept.removesuffix(f" {note.advice}")
    return Note(finding, note.kind, kept[len(finding) + 1 :])


def _overview(overview: Overview, ids: _Ids) -> Overview:
    textless = (t.with_columns(lambda column: column.kind != "text") for t in overview.tables)
    tables = tuple(table.with_cells(partial(_cell, ids=ids)) for table in textless)
    return replace(overview, headline=without_quotations(overview.headline), tables=tables)


def _cell(value: Cell, column: Column, ids: _Ids) -> Cell:
    is_text = ids.may_be_text if column.kind == "id" else ids.is_text
    return "…" if isinstance(value, str) and is_text(value) else value
