"""Streaming an existing set past new rows, to hold only those of its rows that they may repeat.

Memory grows with the new rows, and not with the existing set. Each new row gets the few existing
ones that have most of its trigrams, and any that has its very words and media.
"""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, ranges
from genx_metric._utils.progress import step
from genx_metric.corpus.strings import text_hash
from genx_metric.inputs import Document
from genx_metric.inputs.details import Details
from genx_metric.inputs.files import grouped
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import folded_words

_WHOLE_CHARS = 2**21
"""So much of the existing set is held in any case."""
_BATCH_CHARS = 2**20
_SOURCES = 8
"""How many existing rows are held for a new one. So many reveal a template that they share."""
_POSTINGS = 8
"""How many of the new rows that have a trigram are indexed by it: the first ones."""
_LEAST_SHARE = 0.2
"""The share of a new row's trigrams that a source has. With every fourth word changed, 0.4 stay."""
_MIX = np.uint64(0x9E3779B97F4A7C15)


class NumberedRow(NamedTuple):
    row: int
    document: Document
    details: Details


def likely_sources(
    new: Sequence[NumberedRow], existing: Iterable[NumberedRow]
) -> list[NumberedRow]:
    """The existing rows that a new one may repeat, in their order."""
    held: list[NumberedRow] = []
    size, search = 0, None
    with step("Reading the existing set", None, "documents") as advance:
        for batch in _batches(existing):
            if (size := size + sum(map(_size, batch))) <= _WHOLE_CHARS:
                held += batch
            else:
                search = search or _SourceSearch(new)
                search.add(batch)
            advance(len(batch))
    return held + (search.sources() if search else [])


class _SourceSearch:
    """An inverted index of the new rows' trigrams, and each row's best sources so far."""

    def __init__(self, new: Sequence[NumberedRow]) -> None:
        self._new, self._wanted, parts = new, set[Hashable](), []
        for batch in _batches(new):
            owners, hashes, digests = _trigrams(batch)
            parts.append((owners + batch[0].row, hashes))
            self._wanted.update(
                _key(d, own, "media") for d, own in zip(digests, batch, strict=True)
            )
        rows, hashes = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(hashes, kind="stable")
        rows, hashes = rows[order], hashes[order]
        is_early = np.arange(len(hashes)) - hashes.searchsorted(hashes) < _POSTINGS
        self._rows, self._hashes = rows[is_early], hashes[is_early]
        self._sizes = np.bincount(self._rows, minlength=len(new))
        self._least = np.zeros(len(new))
        self._best: dict[int, list[tuple[float, int]]] = {}
        self._same: dict[Hashable, NumberedRow] = {}
        self._held: dict[int, NumberedRow] = {}
        self._uses = Counter[int]()

    def add(self, batch: Sequence[NumberedRow]) -> None:
        owners, hashes, digests = _trigrams(batch)
        for digest, own in zip(digests, batch, strict=True):
            if _key(digest, own, "media") in self._wanted:
                self._same.setdefault(_key(digest, own, "media", "label"), own)
        find = self._hashes.searchsorted
        trigrams, postings = ranges(find(hashes), find(hashes, "right"))
        pairs = owners[trigrams] * len(self._new) + self._rows[postings]
        pairs, counts = np.unique(pairs, return_counts=True)
        sources, rows = np.divmod(pairs, len(self._new))
        shares = counts / self._sizes[rows]
        # Of two sources that have as much of a row, the one with less else is the closer.
        scores = shares + counts / np.bincount(owners)[sources] / 10
        for at in np.flatnonzero((shares >= _LEAST_SHARE) & (scores + 1 > self._least[rows])):
            self._offer(int(rows[at]), batch[sources[at]], float(scores[at]))

    def sources(self) -> list[NumberedRow]:
        found = self._held | {own.row: own for own in self._same.values()}
        return [found[row] for row in sorted(found)]

    def _offer(self, row: int, source: NumberedRow, score: float) -> None:
        best = self._best.setdefault(row, [])
        heapq.heappush(best, (score + (source.details == self._new[row].details), -source.row))
        self._held[source.row] = source
        self._uses[source.row] += 1
        if len(best) > _SOURCES:
            worst = -heapq.heappop(best)[1]
            self._least[row] = best[0][0]
            self._uses[worst] -= 1
            if not self._uses[worst]:
                del self._held[worst], self._uses[worst]


def _size(row: NumberedRow) -> int:
    return len(row.document.text) + 50


def _batches(rows: Iterable[NumberedRow]) -> Iterator[list[NumberedRow]]:
    return grouped(rows, _size, _BATCH_CHARS)


def _key(digest: int, row: NumberedRow, *kinds: str) -> Hashable:
    return digest, *(detail.digest for detail in row.details if detail.kind in kinds)


def _trigrams(batch: Sequence[NumberedRow]) -> tuple[Integers, Integers, list[int]]:
    """Each row's distinct trigrams, as its place in the batch and a hash, and its words' digest."""
    texts = [folded_words(mask(row.document.text))[0] for row in batch]
    hashes = {word: text_hash(word) for word in set(chain.from_iterable(texts))}
    words = np.fromiter(map(hashes.__getitem__, chain.from_iterable(texts)), np.uint64)
    owners = np.repeat(np.arange(len(texts)), [*map(len, texts)])
    is_whole = owners[:-2] == owners[2:]
    owners = owners[2:][is_whole]
    trigrams = ((words[:-2] * _MIX + words[1:-1]) * _MIX + words[2:])[is_whole]
    _, firsts = np.unique(trigrams * _MIX + owners.astype(np.uint64), return_index=True)
    firsts.sort()
    return owners[firsts], trigrams[firsts], [text_hash(" ".join(own)) for own in texts]
