"""For each query, the few windows of a corpus that share most of its rare stems.

A window scores the summed IDF of the shared stems, over the fourth root of its length. The IDF is
fixed beforehand, so one pass is enough, and the outcome does not depend on how the corpus is
divided.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of
from genx_metric.detection.item_words import ORDINARY_WORDS
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.kernels.native import helper, kernel
from genx_metric.kernels.texts import Texts
from genx_metric.scan.words import split_words

ENTRY = np.dtype(
    [
        ("query", np.int32),
        ("score", np.float32),
        ("weight", np.float32),
        ("key", np.uint64),
        ("row", np.int64),
        ("word_start", np.int64),
        ("word_end", np.int64),
    ]
)
"""A window for a query. Its `key` is a hash of its stems, and its words count within its row.

Its `weight` is what the two share, on the scale of `StemIndex.totals`."""
Entries = NDArray[np.void]

_WHOLE_ROW_WORDS, _WINDOW_WORDS, _STRIDE_WORDS = 176, 128, 80
_SHORTEST_WORDS = 16
"""A shorter window scores as if it had this length."""
_MOST_SCALE = np.float32(_SHORTEST_WORDS**-0.25)
_COMMON_SHARE, _COMMON_COUNT = 0.02, 24
"""A stem is left out if more of the texts have it than both of these."""
_USUAL_SHARE, _CHEAP_POSTINGS = 0.1, 3
"""Up to this share it stays, if few queries have it: a window then visits so many on average."""
_PRIOR_TEXTS = 1000
_MOST_WEIGHT = 30.0
"""What a long query needs at most, since a window can hold only a part of it."""
_UNIT = 128
"""Weights are integers, so that their sums do not depend on the order."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class StemIndex:
    """An inverted index from stems to queries. Stems are numbered by `vocabulary`."""

    vocabulary: HashTable
    weights: NDArray[np.int32]
    postings: NDArray[np.int32]
    posting_offsets: NDArray[np.int64]
    needed: NDArray[np.int32]
    """For each query, the least weight that a window must share with it."""
    totals: NDArray[np.float64]
    """The weight of each query's stems, where the rarest weigh 1."""
    query_stems: NDArray[np.int32]
    query_offsets: NDArray[np.int64]
    """The postings by query. There are none unless windows are `narrowed`."""

    @classmethod
    def build(
        cls,
        stems: Hashes,
        offsets: Integers,
        sample: tuple[Hashes, Integers] | None = None,
        *,
        least_share: float = 0.2,
        least_stems: float | NDArray[np.float64] = 1.5,
        always_kept: int = 0,
        narrowed: bool = False,
    ) -> "StemIndex":
        """Index some queries.

        Args:
            stems, offsets: The queries' stems, and where each query's start.
            sample: The same of some corpus documents, which then count towards the IDF too.
            least_share: The share of a query's weight that a window must have.
            least_stems: The least weight that it must have, where the rarest stems weigh 1.
            always_kept: So many of each query's rarest stems count, however common they are.
            narrowed: Cut a window down to the stems that it shares with a query, and make its key
                of those and their neighbours. Rows that differ only elsewhere are then copies.
        """
        distinct = sorted_set(stems)
        vocabulary, count = HashTable.of(distinct), len(offsets) - 1
        numbers, queries = _pairs(vocabulary.find(stems), offsets)
        holders, texts = np.bincount(numbers, minlength=len(distinct)), count
        if sample:
            in_sample, _ = _pairs(vocabulary.find(sample[0]), sample[1])
            holders += np.bincount(in_sample, minlength=len(distinct))
            texts += len(sample[1]) - 1
        weights = np.ceil(_UNIT * (1 - np.log(holders) / np.log(texts + _PRIOR_TEXTS)))
        ordinary = split_words(Texts.of([" ".join(ORDINARY_WORDS)]), stems=True).stems
        is_rare = holders <= max(_COMMON_COUNT, _COMMON_SHARE * texts)
        share = holders / (texts + _PRIOR_TEXTS / 10)
        is_rare |= (share <= _USUAL_SHARE) & (share * np.bincount(numbers) <= _CHEAP_POSTINGS)
        kept = (is_rare & ~np.isin(distinct, ordinary))[numbers]
        if always_kept:
            order = np.lexsort((holders[numbers], ~kept, queries))
            kept[order[ranks(queries[order]) < always_kept]] = True
        numbers, queries = numbers[kept], queries[kept]
        sizes = np.bincount(numbers, minlength=len(distinct))
        totals = np.bincount(queries, weights[numbers], count) / _UNIT
        needed = np.maximum(least_share * np.minimum(totals, _MOST_WEIGHT), least_stems)
        return cls(
            vocabulary,
            (weights * (sizes > 0)).astype(np.int32),
            queries.astype(np.int32),
            offsets_of(sizes),
            np.maximum(np.ceil(needed * _UNIT), 1).astype(np.int32),
            totals,
            numbers[np.argsort(queries, kind="stable") if narrowed else slice(0)].astype(np.int32),
            offsets_of(np.bincount(queries, minlength=count) if narrowed else ()),
        )

    def least(self, query: int) -> float:
        """What a window must share with a query, on the scale of `totals`."""
        return self.needed.item(query) / _UNIT

    def search(
        self, stems: Hashes, offsets: Integers, bars: NDArray[np.float32], counts: NDArray[np.int64]
    ) -> Entries:
        """Each row's best window for each query, where that scores the query's bar or more.

        Every word is also added to `counts`, by the number of its stem.
        """
        numbers, starts = self.vocabulary.find(stems), np.asarray(offsets, np.int64)
        parts, row, room = [], 0, max(2**16, 2 * len(self.needed))
        index = self.weights, self.postings, self.posting_offsets, self.needed
        by_query = self.query_stems, self.query_offsets
        while row < len(offsets) - 1:
            found = np.empty(room, ENTRY)
            row, size = _search(stems, numbers, starts, row, *index, *by_query, bars, counts, found)
            parts.append(found[:size].copy())
        return np.concatenate([np.empty(0, ENTRY), *parts])


def best_entries(
    parts: Sequence[Entries], keep: int | Integers, *, distinct: bool = True
) -> Entries:
    """The `keep` best windows of each query, in order. Each query may have its own number.

    Copies come in the order given. If `distinct`, only the first stays.
    """
    entries = np.concatenate([np.empty(0, ENTRY), *parts])
    # The bits of positive floats are in their order.
    ranking = entries["query"].astype(np.int64) << 32 | ~entries["score"].view(np.uint32)
    order, keys = np.argsort(ranking), entries["key"].copy()
    is_new = _changes(ranking[order])
    is_tied = ~(is_new & np.append(is_new[1:], True)[: len(is_new)])
    tied = np.sort(order[is_tied])
    order[is_tied] = tied[np.lexsort((keys[tied], ranking[tied]))]
    if distinct:
        order = order[is_new | _changes(keys[order])]
    queries = ranking[order] >> 32
    return entries.take(order[ranks(queries) < _of_queries(keep, queries)])


def raise_bars(bars: NDArray[np.float32], best: Entries, keep: int | Integers) -> None:
    """Set the bar of each query whose list is full to its last score."""
    last = best[ranks(best["query"]) == _of_queries(keep, best["query"]) - 1]
    bars[last["query"]] = np.maximum(bars[last["query"]], last["score"])


def _of_queries(keep: int | Integers, queries: Integers) -> int | Integers:
    return keep[queries] if isinstance(keep, np.ndarray) else keep


def _pairs(numbers: Integers, offsets: Integers) -> tuple[Integers, Integers]:
    """The known stems, each with each text that has it, sorted."""
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    pairs = sorted_set((numbers.astype(np.int64) << 32 | owners)[numbers >= 0])
    return pairs >> 32, pairs & 0xFFFFFFFF


def _changes(values: Integers) -> Mask:
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def ranks(queries: Integers) -> Integers:
    """Each entry's place among those of its query, which stand together."""
    places = np.arange(len(queries))
    return places - np.maximum.accumulate(places * _changes(queries))


@helper
def _narrow(
    stems: Hashes,
    numbers: NDArray[np.int32],
    first: int,
    last: int,
    start: int,
    end: int,
    marks: NDArray[np.int32],
    query: int,
) -> tuple[int, int, np.uint64]:
    """From a window's first stem that is marked for a query to its last, and a key for them."""
    low, high, key = end, start, np.uint64(query + 1)
    for at in range(start, end):
        if numbers[at] >= 0 and marks[numbers[at]] == query:
            low, high = min(low, at), at + 1
            for near in range(max(first, at - 1), min(last, at + 2)):
                key = (key ^ (key >> np.uint64(32)) ^ stems[near]) * _MULTIPLIER
    return low, high, key + np.uint64(high - low)


@kernel
def _search(
    stems: Hashes,
    numbers: NDArray[np.int32],
    offsets: NDArray[np.int64],
    first_row: int,
    weights: NDArray[np.int32],
    postings: NDArray[np.int32],
    posting_offsets: NDArray[np.int64],
    needed: NDArray[np.int32],
    query_stems: NDArray[np.int32],
    query_offsets: NDArray[np.int64],
    bars: NDArray[np.float32],
    counts: NDArray[np.int64],
    found: Entries,
) -> tuple[int, int]:
    """Search rows until `found` may overflow. Returns the next row and the number of entries."""
    lacking = needed.copy()
    reached = np.empty(len(needed) + 1, np.int32)
    entry_of = np.full(len(needed), -1, np.int64)
    last_seen = np.full(len(weights), -1, np.int64)
    present = np.empty(_WHOLE_ROW_WORDS, np.int32)
    marks = np.full(len(weights), -1, np.int32)
    size, is_narrowed = 0, len(query_offsets) > 1
    for row in range(first_row, len(offsets) - 1):
        if size + len(needed) > len(found):
            return row, size
        first, last, row_entries = offsets[row], offsets[row + 1], size
        for at in range(first, last):
            if numbers[at] >= 0:
                counts[numbers[at]] += 1
        width = last - first if last - first <= _WHOLE_ROW_WORDS else _WINDOW_WORDS
        scale = np.float32(max(width, _SHORTEST_WORDS) ** -0.25)
        start = end = first
        while end < last:
            start = min(start, last - width)
            end = start + width
            stem_count = reached_count = 0
            for at in range(start, end):
                number = numbers[at]
                if number >= 0 and weights[number] > 0 and last_seen[number] != start:
                    last_seen[number] = start
                    present[stem_count] = number
                    stem_count += 1
            for number in present[:stem_count]:
                weight = weights[number]
                for query in postings[posting_offsets[number] : posting_offsets[number + 1]]:
                    before = lacking[np.uint32(query)]
                    lacking[np.uint32(query)] = before - weight
                    if np.uint32(before - 1) < np.uint32(weight):  # It has just come to enough.
                        reached[reached_count] = query
                        reached_count += 1
            key = np.uint64(0)
            for query in reached[:reached_count]:
                shared, low, high = needed[query] - lacking[query], start, end
                score = np.float32(shared) * (_MOST_SCALE if is_narrowed else scale)
                if is_narrowed and score >= bars[query]:
                    for number in query_stems[query_offsets[query] : query_offsets[query + 1]]:
                        marks[number] = query
                    low, high, key = _narrow(stems, numbers, first, last, start, end, marks, query)
                    score = np.float32(shared * max(high - low, _SHORTEST_WORDS) ** -0.25)
                entry = entry_of[query]
                if score < bars[query] or (entry >= row_entries and score <= found[entry]["score"]):
                    continue
                if entry < row_entries:
                    entry = entry_of[query] = size
                    size += 1
                if key == 0:
                    for at in range(start, end):
                        key = (key ^ (key >> np.uint64(32)) ^ stems[at]) * _MULTIPLIER
                own = found[entry]
                own["query"], own["score"], own["key"], own["row"] = query, score, key, row
                own["word_start"], own["word_end"] = low - first, high - first
                own["weight"] = shared / _UNIT
            for number in present[:stem_count]:
                for query in postings[posting_offsets[number] : posting_offsets[number + 1]]:
                    lacking[np.uint32(query)] = needed[np.uint32(query)]
            start += _STRIDE_WORDS
    return len(offsets) - 1, size
