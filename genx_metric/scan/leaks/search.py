"""One pass over a corpus, and the list of its leaks, in memory that does not grow with it."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from genx_metric.detection.leaks.grader import SecondOpinion, is_in_doubt, is_same
from genx_metric.detection.leaks.matcher import LeakMatch, Matcher, RowPlace, Screened, text_hash
from genx_metric.errors import InputError
from genx_metric.inputs import Document, DocumentId
from genx_metric.results.decontamination import Leak
from genx_metric.results.documents import Grade
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import Corpus
from genx_metric.scan.leaks.spill import SpilledLeaks
from genx_metric.scan.reading.batches import Batch, PieceRow
from genx_metric.scan.running import Done, scan_corpus
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.tokens import has_word

_EXAMPLES = 2
"""How many rows are kept for the review page, for each item."""
_EXAMPLE_CHARS = 1500

_LEAKS_IN_MEMORY = 100_000


class BatchFindings(NamedTuple):
    """Rows count from the batch's start."""

    first_row: int
    screened: Screened
    names: dict[int, tuple[DocumentId, str]]
    """Each row's id and hash."""
    examples: dict[tuple[int, int], Document]
    """By row and item, what the review page may show."""


@dataclass
class PieceFindings:
    batches: list[BatchFindings] = field(default_factory=list)
    has_words: bool = False


@dataclass(frozen=True)
class LeakSearch:
    """The scan's job: what a worker does with a piece of the corpus."""

    matcher: Matcher

    def __call__(self, batches: Iterator[Batch]) -> PieceFindings:
        piece, counts = PieceFindings(), Counter[tuple[int, bool]]()
        for batch in batches:
            texts = map(batch.text, range(len(batch)))
            piece.has_words = piece.has_words or any(map(has_word, texts))
            if (screened := self.matcher.screen(batch)).windows:
                piece.batches.append(self._findings(batch, screened, counts))
        return piece

    def _findings(
        self, batch: Batch, screened: Screened, counts: Counter[tuple[int, bool]]
    ) -> BatchFindings:
        """`counts` has the piece's sure examples so far, by item and grade."""
        found, own = screened.columns, BatchFindings(batch.first_row, screened, {}, {})
        items, is_sure = self.matcher.parts.items[found["part"]], ~is_in_doubt(found)
        are_same, document = is_same(found), None
        for n in np.argsort(found["row"], kind="stable").tolist():
            row, key = found["row"].item(n), (items.item(n), are_same.item(n))
            if document is None or row not in own.names:
                document = batch.document(row)
                own.names[row] = document.id, text_hash(document.text)
            if counts[key] < _EXAMPLES and (row, key[0]) not in own.examples:
                counts[key] += is_sure.item(n)
                start = len(batch.between(batch.offsets.item(row), found["start"].item(n)))
                own.examples[row, key[0]] = _around(document, start, len(screened.windows[n]))
        return own


def _around(document: Document, start: int, length: int) -> Document:
    """A row, or of a long one the part around some of its characters."""
    if len(document.text) <= length + 2 * _EXAMPLE_CHARS:
        return replace(document, sentences=None)
    start, end = max(0, start - _EXAMPLE_CHARS), start + length + _EXAMPLE_CHARS
    fields = tuple(
        own._replace(start=max(own.start, start) - start, end=min(own.end, end) - start)
        for own in document.fields
        if own.start < end and own.end > start
    )
    return Document(document.id, document.text[start:end], None, fields)


class LeakExample(NamedTuple):
    """A leaking row, or the part of a long one around the leak."""

    match: LeakMatch
    leak: Leak
    document: Document


@dataclass
class Leaks:
    """All that leaks."""

    leaks: Sequence[Leak] = ()
    rows: dict[Grade, "array[int]"] = field(
        default_factory=lambda: {"same": array("q"), "variant": array("q")}
    )
    """By their highest grade, counted through the corpus."""
    row_counts: Counter[tuple[str, Grade]] = field(default_factory=Counter)
    """By benchmark, and the highest grade there."""
    examples: dict[int, list[LeakExample]] = field(default_factory=dict)
    """For each item that is there, its best, with one of its highest grade first."""


def find_leaks(
    corpus: Corpus,
    matcher: Matcher,
    opinion: SecondOpinion | None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    checkpoint: Checkpoint | None = None,
) -> Leaks:
    """Workers screen the rows. This process encodes what they leave in doubt."""
    found, spilled, has_words = Leaks(), SpilledLeaks(), False
    for done in scan_corpus(
        corpus, LeakSearch(matcher), workers=workers, ray=ray, journal=checkpoint
    ):
        has_words |= done.value.has_words
        for batch in done.value.batches:
            matches = matcher.settle(batch.screened, opinion)
            leaks = [_placed(matcher, match, batch, done) for match in matches]
            _count_rows(leaks, found)
            for match, leak in zip(matches, leaks, strict=True):
                _keep_example(match, leak, batch, found.examples.setdefault(match.item, []))
            spilled.extend(leaks)
    if not has_words:
        what = f"none of its {corpus.rows:,} rows has a word" if corpus.rows else "it has no rows"
        raise InputError(
            f"The corpus is empty: {what}. Pass the training texts, and check the text column. "
            "An iterator can be read only once."
        )
    return replace(found, leaks=tuple(spilled) if len(spilled) <= _LEAKS_IN_MEMORY else spilled)


def _placed(
    matcher: Matcher, match: LeakMatch, batch: BatchFindings, done: Done[PieceFindings]
) -> Leak:
    (name, digest), row = batch.names[match.row], batch.first_row + match.row
    place = RowPlace(
        file=done.file and replace_surrogates(done.file),
        row=done.first_file_row + row,
        corpus_row=done.first_row + row,
        id=done.first_row + row if isinstance(name, PieceRow) else name,
        hash=digest,
    )
    return matcher.leak(match, place)


def _count_rows(leaks: Sequence[Leak], found: Leaks) -> None:
    by_grade = sorted(leaks, key=lambda leak: leak.grade == "same")
    for row, grade in {leak.corpus_row: leak.grade for leak in by_grade}.items():
        found.rows[grade].append(row)
    grades = {(leak.corpus_row, leak.benchmark): leak.grade for leak in by_grade}
    found.row_counts.update((name, grade) for (_, name), grade in grades.items())


def _keep_example(
    match: LeakMatch, leak: Leak, batch: BatchFindings, kept: list[LeakExample]
) -> None:
    """Of equally strong ones, the first stay."""
    if len(kept) < _EXAMPLES or match.strength > kept[-1].match.strength:
        document = batch.examples.get((match.row, match.item), Document(0, match.evidence))
        kept.append(LeakExample(match, leak, document))
        kept.sort(key=lambda example: example.match.strength, reverse=True)
        del kept[_EXAMPLES:]
