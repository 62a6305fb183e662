"""A scan's one pass over the corpus, which keeps the documents that bear on the queries.

| for each | these *candidates* are kept | found by |
| --- | --- | --- |
| copied span, short text or sentence | the first documents that have it | `wording` |
| secret | the first documents with its words, or with its last digits or bytes | `secrets` |
| text, sentence | those whose passages share most of its rare stems | `shortlist` |
| function | those that share most windows of its tokens, whatever their names | `shortlist` |

`ScanLimits` says how many. Huge ones, and the longest if memory is short, are cut down to passages.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric.corpus.strings import to_bytes
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.kernels.skeletons import skeletons
from genx_metric.kernels.texts import Texts
from genx_metric.scan.reading.batches import Batch
from genx_metric.scan.running import Done
from genx_metric.scan.search.queries import FoldedWords, QueryPatterns
from genx_metric.scan.search.shortlist import ENTRY, Entries, StemIndex, best_entries, raise_bars
from genx_metric.scan.search.wording import (
    CONTAINING_ROW,
    ContainingRows,
    MatchCounts,
    WordingSearch,
    row_digests,
)
from genx_metric.scan.search.words import Words, split_words
from genx_metric.text.excerpts import with_whole_secrets
from genx_metric.text.secret_patterns import masking
from genx_metric.text.tokens import Span
from genx_metric.text.words import complement

GAP = "\n\n[omitted]\n\n"
"""Stands for what was cut out of a long candidate."""

_SETTLED_BYTES = 2**25
_SETTLED_ENTRIES = 2**19
"""How much text, and how many unsorted rows and entries, a job may hold at once."""
_SETTLED_GROWTH = 1.2
_ROW_BYTES = 100
_JOB_ROOM = 8
"""A job has more room than the merged findings, so that it cuts text only in a huge shard."""
_SHORT_CHARS = 1500
"""A document no longer than this is never cut."""
_CODE_MARGIN_BYTES = 600
_LEAST_STEMS = 0.8
_ALWAYS_KEPT_STEMS, _ALWAYS_KEPT_WINDOWS = 3, 16
_REACH_BYTES = 300
"""How far a passage is widened to the end of a sentence, or else of a word."""
_SENTENCE_END = re.compile("\n|[.!?] (?![0-9])|。|！|？".encode())
_WORD_END = re.compile(" (?![0-9])|，|、".encode())


class _QueryKind(NamedTuple):
    """One kind of query, and how many windows are shortlisted for each."""

    queries: StemIndex
    keep: int
    is_code: bool = False


@dataclass
class Findings:
    """What a stretch of the corpus has. Its entries' ranges count bytes, and not words."""

    counts: MatchCounts
    shortlists: list[Entries]
    bars: list[NDArray[np.float32]]
    containing_rows: ContainingRows = field(default_factory=lambda: np.empty(0, CONTAINING_ROW))
    documents: dict[int, Document] = field(default_factory=dict)
    """The candidates, by row."""
    ids: dict[int, DocumentId] = field(default_factory=dict)
    """Those of the containing rows whose text is not kept."""
    cut: set[int] = field(default_factory=set)
    """The candidates that were cut down, or that would have been if they had a spare passage."""

    @property
    def size(self) -> int:
        """About how many bytes they take, but for the counts."""
        texts = sum(len(document.text) for document in self.documents.values())
        return texts + _ROW_BYTES * sum(map(len, (self.containing_rows, *self.shortlists)))


class _Merged(NamedTuple):
    """What is merged already. A later piece need report only what adds to that."""

    longest: Integers
    row_counts: Integers


class CandidateFilter:
    """A scan's job: it reads a piece of the corpus, and then merges what all the pieces give.

    How many documents it keeps depends on the queries, and not on the corpus's size.
    """

    def __init__(self, patterns: QueryPatterns, sampled: Sequence[str], head: Texts) -> None:
        """`head` has some of the corpus's rows, which give the shortlists their IDF."""
        self.wording, self._limits = WordingSearch(patterns, sampled), patterns.limits
        limits, self._secret_patterns = patterns.limits, dict(patterns.options.secret_patterns)
        seen = split_words(head, stems=True)
        self._shortlists = [
            _QueryKind(_stem_index(list(queries), seen, share), keep)
            for queries, share, keep in (
                (patterns.texts, limits.text_share, limits.per_text),
                (patterns.sentences, limits.sentence_share, limits.per_sentence),
            )
            if queries
        ]
        if patterns.code and len((code := skeletons(Texts.of(patterns.code))).hashes):
            index = StemIndex.build(*code[:2], always_kept=_ALWAYS_KEPT_WINDOWS)
            self._shortlists.append(_QueryKind(index, limits.per_code, is_code=True))
        self._so_far: _Merged | None = None
        self._bars = [np.zeros(len(own.queries.needed), np.float32) for own in self._shortlists]

    def _nothing(self) -> Findings:
        bars = [own.copy() for own in self._bars]
        return Findings(self.wording.new_counts(), [np.empty(0, ENTRY)] * len(bars), bars)

    def __call__(self, batches: Iterator[Batch]) -> Findings:
        found = self._nothing()
        if so_far := self._so_far:
            found.counts.longest[:], found.counts.rows_before[:] = so_far
        waiting: list[Batch] = []
        parts: list[tuple[ContainingRows, list[Entries]]] = []

        def fetch(row: int) -> Document:
            batch = next(own for own in reversed(waiting) if own.first_row <= row)
            return batch.document(row - batch.first_row)

        for batch in batches:
            waiting.append(batch)
            parts.append(self._read(batch, found))
            size = sum(own.offsets[-1] for own in waiting)
            count = sum(len(containing) + sum(map(len, entries)) for containing, entries in parts)
            if size >= _SETTLED_BYTES or count >= _SETTLED_ENTRIES:
                self._settle(found, parts, fetch, _JOB_ROOM)
                waiting, parts = [], []
        self._settle(found, parts, fetch, _JOB_ROOM)
        return found

    def merged(self, pieces: Iterable[Done[Findings]]) -> Findings:
        """The findings of all the pieces. Later ones add less, and are settled several at once."""
        found, waiting, size, settled_rows = self._nothing(), list[Done[Findings]](), 0, 0
        for done in pieces:
            found.counts.add(done.value.counts)
            done.value.counts = found.counts  # to free its own
            waiting.append(done)
            size += done.value.size
            rows = done.first_row + done.row_count
            if rows >= _SETTLED_GROWTH * settled_rows or size >= _SETTLED_BYTES:
                self._merge(found, waiting)
                waiting, size, settled_rows = [], 0, rows
            self._so_far = _Merged(found.counts.longest, found.counts.row_counts)
        self._merge(found, waiting)
        return found

    def _merge(self, found: Findings, pieces: Sequence[Done[Findings]]) -> None:
        firsts = [done.first_row for done in pieces]

        def fetch(row: int) -> Document:
            done = pieces[bisect_right(firsts, row) - 1]
            later, own = done.value, row - done.first_row
            return done.numbered(later.documents.get(own) or Document(later.ids[own], ""))

        parts = []
        for done in pieces:
            containing, *shortlists = map(
                np.copy, (done.value.containing_rows, *done.value.shortlists)
            )
            for table in (containing, *shortlists):  # Those from Ray are read-only.
                table["row"] += done.first_row
            parts.append((containing, shortlists))
            found.cut |= {row + done.first_row for row in done.value.cut}
        self._settle(found, parts, fetch)

    def _read(self, batch: Batch, found: Findings) -> tuple[ContainingRows, list[Entries]]:
        words = split_words(batch, stems=True)
        digests = row_digests(words)
        containing, shortlists = self.wording.read(batch, words, digests, found.counts), []
        containing["row"] += batch.first_row
        for (index, _, is_code), bars in zip(self._shortlists, found.bars, strict=True):
            terms, offsets = words.stems, words.offsets
            starts: Integers = words.starts
            ends: Integers = words.ends
            if is_code:
                terms, offsets, ends = skeletons(batch)
                starts = ends
            entries = index.search(terms, offsets, bars)
            rows, margin = entries["row"], _CODE_MARGIN_BYTES * is_code
            first, shift = offsets[rows], batch.offsets[rows]
            entries["word_start"] = np.maximum(
                starts[first + entries["word_start"]] - shift - margin, 0
            )
            entries["word_end"] = ends[first + entries["word_end"] - 1] - shift + margin
            if is_code:  # An idiom is told by how many different documents have it.
                entries["key"] = digests[rows]
            entries["row"] += batch.first_row
            shortlists.append(entries)
        return containing, shortlists

    def _settle(
        self,
        found: Findings,
        parts: Sequence[tuple[ContainingRows, list[Entries]]],
        fetch: Callable[[int], Document],
        room: int = 1,
    ) -> None:
        """Take in what `parts` found, fetch the rows that stay, and let the others go."""
        containing = np.concatenate([found.containing_rows, *(own for own, _ in parts)])
        found.containing_rows, has_text, is_first = self.wording.prune(containing, found.counts)
        kept = [found.containing_rows[has_text][["row", "start", "end"]]]
        for number, own in enumerate(self._shortlists):
            new = (shortlists[number] for _, shortlists in parts)
            best = found.shortlists[number] = best_entries(
                [found.shortlists[number], *new], own.keep
            )
            raise_bars(found.bars[number], best, own.keep)
            kept.append(best[["row", "word_start", "word_end"]])
        # A copy of the job in another process sees no merge, and has only its own bars.
        self._bars = [*map(np.maximum, self._bars, found.bars)]
        wanted = np.concatenate(
            [np.stack([own[n] for n in own.dtype.names or ()], 1) for own in kept]
        )
        rows, documents, ids = np.unique(wanted[:, 0]), found.documents, found.ids
        found.documents = {row: documents.get(row) or fetch(row) for row in rows.tolist()}
        found.ids = {
            row: ids[row] if row in ids else (documents.get(row) or fetch(row)).id
            for row in np.setdiff1d(found.containing_rows["row"], rows).tolist()
        }
        found.cut &= found.documents.keys()
        quoted, wanted = found.containing_rows["row"][is_first], wanted[np.argsort(wanted[:, 0])]
        limits, others = self._limits, np.setdiff1d(rows, quoted)
        with masking(self._secret_patterns):
            _fit(found, np.unique(quoted), wanted, room * limits.quoted_chars, limits.longest_chars)
            _fit(found, others, wanted, room * limits.shortlisted_chars, limits.longest_chars)


def _stem_index(queries: Sequence[FoldedWords], seen: Words, share: float) -> StemIndex:
    words = split_words(Texts.of(map(" ".join, queries)), stems=True)
    return StemIndex.build(
        words.stems,
        words.offsets,
        (seen.stems, seen.offsets),
        least_share=share,
        least_stems=_LEAST_STEMS,
        always_kept=_ALWAYS_KEPT_STEMS,
    )


def _fit(found: Findings, rows: Integers, wanted: Integers, room: int, longest: int) -> None:
    """Cut down the candidates above `longest`, and then the longest others until all fit."""
    sizes = np.array([len(found.documents[row].text) for row in rows.tolist()], np.int64)
    excess, owners = int(sizes.sum()) - room, np.ascontiguousarray(wanted[:, 0])
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > _SHORT_CHARS)]
    for row, size in zip(rows[order].tolist(), sizes[order].tolist(), strict=True):
        if excess <= 0 and size <= longest:
            return
        if row not in found.cut:
            ranges = wanted[slice(*owners.searchsorted([row, row + 1])), 1:].tolist()
            found.documents[row] = _cut_down(found.documents[row], ranges)
            found.cut.add(row)
            excess -= size - len(found.documents[row].text)


def _cut_down(document: Document, wanted: Iterable[Span]) -> Document:
    """The sentences around some ranges of bytes, with a `GAP` wherever text is left out.

    The gaps are the result's `ignored` ranges. None cuts a secret, which could not be masked then.
    """
    whole, data = document.text, to_bytes(document.text)
    widened = ((_start_of(data, start), _end_of(data, end)) for start, end in wanted)
    kept = _in_characters(data, complement(_gaps(widened, len(data)), len(data)))
    passages = (with_whole_secrets(whole, start, end) for start, end in kept)
    if not (gaps := [*complement(passages, len(whole))]):
        return document
    text, fields, marks, first = "", [], [], 0
    for last, end in [*gaps, (len(whole), len(whole))]:
        shift = len(text) - first
        fields += [
            Field(own.name, max(own.start, first) + shift, min(own.end, last) + shift, own.role)
            for own in document.fields
            if max(own.start, first) < min(own.end, last)
        ]
        text, first = text + whole[first:last] + GAP * (last < end), end
        marks += [(len(text) - len(GAP), len(text))] * (last < end)
    return Document(document.id, text, fields=tuple(fields), ignored=tuple(marks))


def _gaps(passages: Iterable[Span], length: int) -> list[Span]:
    return [(a, b) for a, b in complement(passages, length) if b - a > _REACH_BYTES]


def _in_characters(data: bytes, ranges: Iterable[Span]) -> Iterator[Span]:
    """Convert ranges of bytes that are in order."""
    at, count = 0, 0
    for start, end in ranges:
        skipped, own = (
            len(str(part, "utf-8", "surrogatepass")) for part in (data[at:start], data[start:end])
        )
        at, count = end, count + skipped + own
        yield count - own, count


def _start_of(data: bytes, at: int) -> int:
    if (first := at - _REACH_BYTES) <= 0:
        return 0
    if ends := [found.end() for found in _SENTENCE_END.finditer(data, first, at)]:
        return ends[-1]
    found = _WORD_END.search(data, first, at)
    return found.end() if found else _whole_character(data, first)


def _end_of(data: bytes, at: int) -> int:
    if (last := at + _REACH_BYTES) >= len(data):
        return len(data)
    found = _SENTENCE_END.search(data, at, last) or _WORD_END.search(data, at, last)
    return found.end() if found else _whole_character(data, last)


def _whole_character(data: bytes, at: int) -> int:
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at
