"""For each query, the few windows of a corpus that share most of its rare stems.

A window scores the summed IDF of the shared stems, over the fourth root of its length. The IDF is
fixed beforehand, so one pass is enough, and the outcome does not depend on how the corpus is
divided.

Of the shortlists, only this one ranks a stream, and so keeps a fixed number of rows for a query. An
index's TF-IDF search needs the corpus in memory. The leak matcher's pairs of stems give every row
that reaches a bar, and miss more of what people have reworded. For so many of the texts that were
derived from a corpus row, each way names that row:

| set | texts | a shared run of 8 words | pairs of stems | this, with 12 rows a text |
| --- | --- | --- | --- | --- |
| GSM8K, rephrased by a model | 325 | 17 | 320 | 323 |
| PAN, reworded by people | 400 | 137 | 377 | 393 |
| OneStopEnglish, simplified | 236 | 214 | 236 | 236 |
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.kernels.native import kernel
from genx_metric.kernels.texts import Texts
from genx_metric.scan.search.words import split_words
from genx_metric.text.words import ORDINARY_WORDS

ENTRY = np.dtype(
    [
        ("query", np.int32),
        ("score", np.float32),
        ("key", np.uint64),
        ("row", np.int64),
        ("word_start", np.int64),
        ("word_end", np.int64),
    ]
)
"""A window for a query. Its `key` is a hash of its stems, and its words count within its row."""
Entries = NDArray[np.void]

_WHOLE_ROW_WORDS, _WINDOW_WORDS, _STRIDE_WORDS = 176, 128, 80
"""A row of up to the first is one window. A longer one has windows that overlap."""
_SHORTEST_WORDS = 16
"""A shorter window scores as if it had this length."""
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


class StemIndex(NamedTuple):
    """An inverted index from stems to queries. Stems are numbered by `vocabulary`."""

    vocabulary: HashTable
    weights: NDArray[np.int32]
    postings: NDArray[np.int32]
    posting_offsets: NDArray[np.int64]
    needed: NDArray[np.int32]
    """For each query, the least weight that a window must share with it."""

    @classmethod
    def build(
        cls,
        stems: Hashes,
        offsets: Integers,
        sample: tuple[Hashes, Integers] | None = None,
        *,
        least_share: float = 0.2,
        least_stems: float = 1.5,
        always_kept: int = 0,
    ) -> "StemIndex":
        """Index some queries.

        Args:
            stems, offsets: The queries' stems, and where each query's start.
            sample: The same of some corpus documents, which then count towards the IDF too.
            least_share: The share of a query's weight that a window must have.
            least_stems: The least weight that it must have, where the rarest stems weigh 1.
            always_kept: So many of each query's rarest stems count, however common they are.
        """
        distinct = sorted_set(stems)
        vocabulary, count = HashTable.of(distinct), len(offsets) - 1
        numbers, queries = _pairs(vocabulary.find(stems), offsets)
        frequencies, texts = np.bincount(numbers, minlength=len(distinct)), count
        if sample:
            in_sample, _ = _pairs(vocabulary.find(sample[0]), sample[1])
            frequencies += np.bincount(in_sample, minlength=len(distinct))
            texts += len(sample[1]) - 1
        weights = np.ceil(_UNIT * (1 - np.log(frequencies) / np.log(texts + _PRIOR_TEXTS)))
        ordinary = split_words(Texts.of([" ".join(ORDINARY_WORDS)]), stems=True).stems
        is_rare = frequencies <= max(_COMMON_COUNT, _COMMON_SHARE * texts)
        share = frequencies / (texts + _PRIOR_TEXTS / 10)
        is_rare |= (share <= _USUAL_SHARE) & (share * np.bincount(numbers) <= _CHEAP_POSTINGS)
        kept = (is_rare & ~np.isin(distinct, ordinary))[numbers]
        if always_kept:
            order = np.lexsort((frequencies[numbers], ~kept, queries))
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
        )

    def search(self, stems: Hashes, offsets: Integers, bars: NDArray[np.float32]) -> Entries:
        """Each row's best window for each query, where that scores the query's bar or more."""
        rows = _StemRows(stems, self.vocabulary.find(stems), np.asarray(offsets, np.int64))
        parts, row, room = [], 0, max(2**16, 2 * len(self.needed))
        while row < len(offsets) - 1:
            found = np.empty(room, ENTRY)
            row, size = _search(self, rows, row, bars, found)
            parts.append(found[:size].copy())
        return np.concatenate([np.empty(0, ENTRY), *parts])


class _StemRows(NamedTuple):
    stems: Hashes
    numbers: NDArray[np.int32]
    """Each stem's number in the index, or -1."""
    offsets: NDArray[np.int64]


def best_entries(parts: Sequence[Entries], keep: int) -> Entries:
    """The `keep` best windows of each query, in order. Of copies, the first that is given stays."""
    entries = np.concatenate([np.empty(0, ENTRY), *parts])
    # The bits of positive floats are in their order.
    ranking = entries["query"].astype(np.int64) << 32 | ~entries["score"].view(np.uint32)
    order, keys = np.argsort(ranking), entries["key"].copy()
    is_new = _changes(ranking[order])
    is_tied = ~(is_new & np.append(is_new[1:], True)[: len(is_new)])
    tied = np.sort(order[is_tied])
    order[is_tied] = tied[np.lexsort((keys[tied], ranking[tied]))]
    order = order[is_new | _changes(keys[order])]
    return entries.take(order[ranks(ranking[order] >> 32) < keep])


def raise_bars(bars: NDArray[np.float32], best: Entries, keep: int) -> None:
    """Set the bar of each query whose list is full to its last score."""
    last = best[ranks(best["query"]) == keep - 1]
    bars[last["query"]] = np.maximum(bars[last["query"]], last["score"])


def _pairs(numbers: Integers, offsets: Integers) -> tuple[Integers, Integers]:
    """The known stems, each with each text that has it, sorted."""
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    pairs = sorted_set((numbers.astype(np.int64) << 32 | owners)[numbers >= 0])
    return pairs >> 32, pairs & 0xFFFFFFFF


def _changes(values: Integers) -> Mask:
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def ranks(groups: Integers) -> Integers:
    """Each entry's place among those of its group, which stand together."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(places * _changes(groups))


@kernel
def _search(
    index: StemIndex, rows: _StemRows, first_row: int, bars: NDArray[np.float32], found: Entries
) -> tuple[int, int]:
    """Search rows until `found` may overflow. Returns the next row and the number of entries."""
    _, weights, postings, posting_offsets, needed = index
    stems, numbers, offsets = rows
    lacking = needed.copy()
    reached = np.empty(len(needed) + 1, np.int32)
    entry_of = np.full(len(needed), -1, np.int64)
    last_seen = np.full(len(weights), -1, np.int64)
    present = np.empty(_WHOLE_ROW_WORDS, np.int32)
    size = 0
    for row in range(first_row, len(offsets) - 1):
        if size + len(needed) > len(found):
            return row, size
        first, last, row_entries = offsets[row], offsets[row + 1], size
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
                score = np.float32(needed[query] - lacking[query]) * scale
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
                own["word_start"], own["word_end"] = start - first, end - first
            for number in present[:stem_count]:
                for query in postings[posting_offsets[number] : posting_offsets[number + 1]]:
                    lacking[np.uint32(query)] = needed[np.uint32(query)]
            start += _STRIDE_WORDS
    return len(offsets) - 1, size
