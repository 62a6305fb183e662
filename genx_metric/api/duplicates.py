"""Documents that repeat earlier ones in the same corpus, or those of an existing set."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Unpack

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import reporting
from genx_metric.api.dropped_rows import DroppedRows
from genx_metric.api.index import Index, open_corpus
from genx_metric.api.reading import note_templates, read_corpus
from genx_metric.api.types import Texts
from genx_metric.config.options import AnalysisOptions, Options, signature
from genx_metric.config.thresholds import DUPLICATE_LIMITS, ITEM_LIMITS
from genx_metric.corpus.strings import text_hash
from genx_metric.corpus.tables import CorpusTables, fingerprint
from genx_metric.detection.duplicates import DuplicateJudge
from genx_metric.errors import InputError
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.storage import is_index_folder
from genx_metric.inputs import Document
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.columns import listed
from genx_metric.inputs.details import DetailReader, Details, IdColumns
from genx_metric.inputs.limits import DEFAULT_LIMITS
from genx_metric.inputs.sources import open_table
from genx_metric.results.screening import Overlap, Screening
from genx_metric.results.wording import counted
from genx_metric.scan.duplicates.corpus import SplitCorpus, corpus_templates
from genx_metric.scan.duplicates.exhaustive import exhaustive_repeats
from genx_metric.scan.duplicates.existing import NumberedRow, likely_sources

_USED_OPTIONS = {
    *("column", "id_column", "turns", "language", "search", "cache", "progress"),
    *("min_span", "ignore_common", "text_type", "tie_tolerance"),
}
_ENCODER_OPTIONS = {"encoder", "device"}


def find_duplicates(
    corpus: Texts | Index,
    *,
    against: Texts | None = None,
    dropped: str | os.PathLike[str] | None = None,
    wording_only: bool = False,
    **options: Unpack[AnalysisOptions],
) -> Screening:
    """Find the documents that are mostly copied from the documents kept before them.

    Whole records are read. One that shares only a template, or only some of its fields, stays. So
    does one with other media, another label, or another question or answer.

    Args:
        corpus: The documents, as `analyze` takes them.
        against: An existing set, read with the same options. It is streamed once, and none of its
            rows is dropped. An overlap whose source is one of them has `in_against`.
        dropped: Where to write the dropped rows. In a .jsonl file, each comes with what it
            repeats. Any other name gets the rows alone, in the corpus's format.
        wording_only: Load no model. Otherwise the encoder picks the neighbours in close calls.
        **options: As for `analyze`. `ignore_common=True` overlooks boilerplate, and
            `search="exact"` compares all pairs of sentences instead of shortlists. Those that
            bear only on predictions or on scores, such as `false_alarm_rate`, get a warning.

    Returns:
        The repeats. The first of each group stays, and every overlap names a document that stays.

    >>> texts = ["The boats came in at noon.", "Nobody saw the comet.", "the boats came in at noon"]
    >>> find_duplicates(texts, wording_only=True).clean_rows
    [0, 1]
    >>> find_duplicates(texts, against=["Nobody saw the comet!"], wording_only=True).clean_rows
    [0]
    """
    chosen = Options.parse(options, job="dedupe")
    is_index = _is_index(corpus)
    if wording_only not in (True, False):
        raise InputError(f"`wording_only` is {wording_only!r}. It must be True or False.")
    if _is_index(against) or (is_index and not (against is None and dropped is None)):
        raise InputError("An index lacks the rows' other columns. Name the rows' own files.")
    _note_ignored(options, wording_only=wording_only)
    if wording_only:
        chosen = replace(chosen, encoder=None if is_index else "tfidf")
    is_exact = chosen.search == "exact"
    dropped_rows = None if dropped is None else DroppedRows(dropped, corpus, against)
    with reporting(chosen.progress), collecting_notes() as notes:
        rows = _Rows(chosen)
        documents, index = rows.documents(corpus, against), None
        if is_index or is_exact or corpus is None:
            index = open_corpus(corpus if is_index or corpus is None else documents, chosen)
            split = SplitCorpus.of_index(index, wording_only=wording_only and not is_exact)
        else:
            split = SplitCorpus.of_documents(documents, chosen)
        if is_index:
            rows.details = [()] * len(split.tables.texts)
            finding = "An index holds only text, so media and labels were not compared."
            note(Note(finding, "caveat", "Name the corpus's own files if it has any."), quiet=True)
        repeats = _repeats(split, index if is_exact else None, rows, chosen)
        rows.note_other_values(split.tables, repeats)
    identity = {
        "encoder": split.encoder_name,
        "corpus": split.fingerprint[:12],
        "language": split.language,
        "search": "exact" if is_exact else "approximate",
    }
    if against is not None:
        identity |= rows.fingerprints
    limits = {"items": ITEM_LIMITS, "duplicates": DUPLICATE_LIMITS}
    settings = signature(identity | chosen.matching | limits)
    overlaps, texts = tuple(map(rows.renumbered, repeats)), split.tables.texts
    if dropped_rows:
        dropped_rows.write(overlaps, ((texts[own.row], texts[own.source_row]) for own in repeats))
    counts = split.tables.sentence_counts()[len(rows.existing) :]
    return Screening(len(counts), int((counts == 0).sum()), overlaps, settings, notes=tuple(notes))


class _Rows:
    """The rows that are compared: those that are held of an existing set, and then the corpus's."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.existing: list[NumberedRow] = []
        self.details: list[Details] = []
        self.fingerprints: dict[str, str] = {}

    def documents(self, corpus: object, against: object) -> Iterator[Document]:
        """Stream their documents, and gather their details."""
        new: Iterable[NumberedRow] = self._read(corpus, ids := IdColumns())
        if against is not None:
            old, new = self._read(against), list(new)
            self.existing = self._held(new, old)
            self.fingerprints["corpus"] = fingerprint(row.document for row in new)[:12]
        for row in self.existing:
            self.details.append(row.details)
            yield replace(row.document, id=f"\0{row.row}")  # The two sets may share their ids.
        for row in new:
            self.details.append(row.details)
            yield row.document
        self.details = ids.left_out_of(self.details)

    def renumbered(self, overlap: Overlap) -> Overlap:
        """An overlap whose rows each count from the start of their own set."""
        first = len(self.existing)
        overlap = replace(overlap, row=overlap.row - first)
        if overlap.source_row >= first:
            return replace(overlap, source_row=overlap.source_row - first)
        row, document, _ = self.existing[overlap.source_row]
        return replace(overlap, source_row=row, source_id=document.id, in_against=True)

    def note_other_values(self, tables: CorpusTables, repeats: Sequence[Overlap]) -> None:
        """Say which columns alone have kept a row, since their names may have misled."""
        dropped, first = {overlap.row for overlap in repeats}, dict[int, Details]()
        columns, count = Counter[str](), 0
        for row, own in enumerate(self.details if any(self.details) else ()):
            earlier = first.setdefault(text_hash(tables.texts[row]), own)
            if earlier != own and row >= len(self.existing) and row not in dropped:
                columns.update({detail.column for detail in {*own} ^ {*earlier}})
                count += 1
        if count:
            names = listed([name for name, _ in columns.most_common(3)])
            kept = counted(count, "row")
            finding = f"Kept for another value in {names}: {kept} with an earlier one's text."
            advice = f"To compare less, name the columns with {get_role('corpus').column_option}."
            note(Note(finding, "caveat", advice), quiet=True)

    def _held(self, new: Sequence[NumberedRow], old: Iterable[NumberedRow]) -> list[NumberedRow]:
        digest = 0

        def summed() -> Iterator[NumberedRow]:
            nonlocal digest
            for row in old:
                digest += text_hash(row.document.text)
                yield row

        is_whole = self._options.search == "exact"
        held = list(summed()) if is_whole else likely_sources(new, summed()) if new else []
        self.fingerprints["against"] = f"{digest % 16**12:012x}"
        return held

    def _read(self, source: object, ids: IdColumns | None = None) -> Iterator[NumberedRow]:
        options = self._options
        reader = DetailReader(options.column, options.id_column, options.turns_to_read)
        table = reader.watching(open_table(source, get_role("corpus"), DEFAULT_LIMITS))
        documents = enumerate(read_corpus(table, options))
        return (NumberedRow(row, own, reader.details(own, ids)) for row, own in documents)


def _is_index(source: object) -> bool:
    return isinstance(source, Index) or is_index_folder(source)


def _repeats(
    split: SplitCorpus, exact: IndexedCorpus | None, rows: _Rows, options: Options
) -> list[Overlap]:
    templates, first = corpus_templates(split), len(rows.existing)
    note_templates(
        islice(zip(split.tables.texts, templates.ranges, strict=True), first, None), "documents"
    )
    judge = DuplicateJudge(
        split.arrays, templates.ranges, templates.frequencies, rows.details, first
    )
    if exact is not None:
        return list(exhaustive_repeats(exact, options, judge))
    from genx_metric.scan.duplicates.shortlisted import shortlisted_repeats  # Numba

    return list(shortlisted_repeats(split, options, templates, judge))


def _note_ignored(given: Mapping[str, object], *, wording_only: bool) -> None:
    """Say which of the given options change nothing. Those that are unset or off do not count."""
    for name, value in given.items():
        if name in _USED_OPTIONS or value is None or value is False:
            continue
        if name == "false_alarm_rate":
            effect = "on de-duplication, which has no baseline to set cutoffs by"
        elif name not in _ENCODER_OPTIONS:
            effect = "on de-duplication"
        elif wording_only and value != "tfidf":
            effect = "with `wording_only`, which loads no model"
        else:
            continue
        note(Note(f"`{name}` has no effect {effect}.", kind="run", advice="Leave it out."))
