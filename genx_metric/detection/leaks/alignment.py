"""Kernels that set a part beside a row: its best window, their alignment, and what lies around.

Each takes `counts`, which has a zero for each stem and one more, and leaves it so.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.kernels.native import Bytes, Int32s, Int64s, flat_kernel, get, helper

LOST, MOVED, ALIGNED, RUNS_ON = range(4)
"""What the other side has of a token: nothing; the stem elsewhere; the stem in order; and that
with the token before it."""

_FLOOR = 0.12
"""Added to each weight in choosing a window, so that a copy's first and last words are in it."""
_STRANGER = 0.3
"""What a token that the part lacks takes from a window, for its weight."""
_MARGIN = 10
_TIE = 0.001


class Side(NamedTuple):
    """Tokens, and for each pair a range of them."""

    ids: Int32s
    starts: Integers
    ends: Integers


class Aligned(NamedTuple):
    """For each token of one side's ranges, laid end to end."""

    states: Bytes
    nearness: Floats
    """For a lost token, its cosine with the nearest of the other side's lost ones."""
    vector_rows: Int32s


@flat_kernel
def weigh_overlaps(
    item: Side, row: Side, benchmarks: Integers, stem_weights: Floats, counts: Int32s, sums: Floats
) -> None:
    """For each pair, the weights of what both ranges have, of the item's, and of the row's."""
    for pair in range(len(benchmarks)):
        weights, shared, own, other = stem_weights[benchmarks[pair]], 0.0, 0.0, 0.0
        for at in range(item.starts[pair], item.ends[pair]):
            counts[get(item.ids, at)] += 1
            own += weights[get(item.ids, at)]
        for at in range(row.starts[pair], row.ends[pair]):
            stem = row.ids[at]
            is_shared = counts[stem] > 0
            counts[stem] -= is_shared
            shared, other = shared + weights[stem] * is_shared, other + weights[stem]
        for at in range(item.starts[pair], item.ends[pair]):
            counts[get(item.ids, at)] = 0
        sums[pair, 0], sums[pair, 1], sums[pair, 2] = shared, own, other


@flat_kernel
def find_windows(
    item: Side,
    row: Side,
    bounds: Int64s,
    benchmarks: Integers,
    stem_weights: Floats,
    is_last: NDArray[np.bool_],
    counts: Int32s,
) -> None:
    """Change each range of `row` to the window that is most like the part, within `bounds`.

    That is an exact copy if there is one. Of equally good others, `is_last` says which is taken.
    """
    for pair in range(len(benchmarks)):
        weights, own = stem_weights[benchmarks[pair]], item.ids[item.starts[pair] : item.ends[pair]]
        first = max(bounds[pair, 0], row.starts[pair] - len(own) - _MARGIN)
        last = min(bounds[pair, 1], row.ends[pair] + len(own) + _MARGIN)
        start = _find_copy(own, row.ids, first, last, is_last[pair])
        end = start + len(own)
        if start < 0:
            for stem in own:
                counts[stem] += 1
            width, reach = len(own) + len(own) // 4 + 2, 2 * len(own) + _MARGIN
            tie = -_TIE if is_last[pair] else _TIE
            end = _densest_end(row.ids, first, last, width, tie, weights, counts)
            start = _extend(row.ids, end - 1, max(first, end - reach) - 1, weights, counts)
            end = _extend(row.ids, start, min(last, start + reach), weights, counts) + 1
            start = _extend(row.ids, end - 1, max(first, end - reach) - 1, weights, counts)
            for stem in own:
                counts[stem] = 0
        row.starts[pair], row.ends[pair] = start, end


@helper
def _find_copy(own: Int32s, ids: Int32s, first: int, last: int, is_last: bool) -> int:
    """Where some stems first or last stand in a range, or -1."""
    found = -1
    for start in range(first, last - len(own) + 1):
        size = 0
        while size < len(own) and ids[start + size] == own[size]:
            size += 1
        if size == len(own) and (is_last or found < 0):
            found = start
    return found


@helper
def _densest_end(
    ids: Int32s, first: int, last: int, width: int, tie: float, weights: Floats, counts: Int32s
) -> int:
    """The end of the stretch of some width that has most of what `counts` holds."""
    shared, best, end = 0.0, -1.0, last
    for at in range(first, last):
        if at - width >= first:
            counts[ids[at - width]] += 1
            shared -= (weights[ids[at - width]] + _FLOOR) * (counts[ids[at - width]] > 0)
        shared += (weights[ids[at]] + _FLOOR) * (counts[ids[at]] > 0)
        counts[ids[at]] -= 1
        if shared > best + tie:
            best, end = shared, at + 1
    for at in range(max(first, last - width), last):
        counts[ids[at]] += 1
    return end


@helper
def _extend(ids: Int32s, origin: int, limit: int, weights: Floats, counts: Int32s) -> int:
    """Going either way from a window's first token, its best last one."""
    step = 1 if limit > origin else -1
    score, best, last = 0.0, -1e9, origin
    for at in range(origin, limit, step):
        weight = weights[ids[at]] + _FLOOR
        score += weight if counts[ids[at]] > 0 else -_STRANGER * weight
        counts[ids[at]] -= 1
        if score > best:
            best, last = score, at
    for at in range(origin, limit, step):
        counts[ids[at]] += 1
    return last


@flat_kernel
def align(
    item: Side,
    row: Side,
    of_item: Aligned,
    of_row: Aligned,
    vectors: NDArray[np.int8],
    counts: Int32s,
    table: NDArray[np.int16],
) -> None:
    """Fill in `of_item` and `of_row`, by the longest common subsequence of each pair's stems."""
    item_at = row_at = 0
    for pair in range(len(item.starts)):
        left = item.ids[item.starts[pair] : item.ends[pair]]
        right = row.ids[row.starts[pair] : row.ends[pair]]
        own, other = _part(of_item, item_at, len(left)), _part(of_row, row_at, len(right))
        _mark_in_order(left, right, own.states, other.states, table)
        _mark_moved(left, right, own.states, other.states, counts)
        _mark_moved(right, left, other.states, own.states, counts)
        _mark_near(own, other, vectors)
        item_at, row_at = item_at + len(left), row_at + len(right)


@helper
def _part(whole: Aligned, start: int, length: int) -> Aligned:
    own = slice(start, start + length)
    return Aligned(whole.states[own], whole.nearness[own], whole.vector_rows[own])


@helper
def _mark_in_order(
    left: Int32s, right: Int32s, states: Bytes, others: Bytes, table: NDArray[np.int16]
) -> None:
    rows, columns = len(left), len(right)
    for j in range(columns + 1):
        table[rows, j] = 0
    for i in range(rows - 1, -1, -1):
        own, below, stem = table[i], table[i + 1], left[i]
        own[columns] = best = 0
        for j in range(columns - 1, -1, -1):
            best = max(best, below[j], below[j + 1] + (stem == right[j]))
            own[j] = best
    i = j = run = 0
    while i < rows and j < columns:
        if left[i] == right[j] and (
            run or table[i, j + 1] < table[i, j] or _goes_on(left, right, i, j)
        ):
            states[i] = others[j] = RUNS_ON if run else ALIGNED
            i, j, run = i + 1, j + 1, 1
        elif table[i, j + 1] >= table[i + 1, j] and table[i, j + 1] == table[i, j]:
            j, run = j + 1, 0
        else:
            i, run = i + 1, 0


@helper
def _goes_on(left: Int32s, right: Int32s, i: int, j: int) -> bool:
    """Of equally long alignments, one in runs is preferred."""
    return i + 1 < len(left) and j + 1 < len(right) and left[i + 1] == right[j + 1]


@helper
def _mark_moved(ids: Int32s, others: Int32s, states: Bytes, theirs: Bytes, counts: Int32s) -> None:
    for at in range(len(others)):
        counts[others[at]] += theirs[at] < ALIGNED
    for at in range(len(ids)):
        if states[at] == LOST and ids[at] >= 0 and counts[ids[at]] > 0:
            states[at] = MOVED
            counts[ids[at]] -= 1
    for at in range(len(others)):
        counts[others[at]] = 0


@helper
def _mark_near(own: Aligned, other: Aligned, vectors: NDArray[np.int8]) -> None:
    for i in range(len(own.states)):
        if own.states[i] != LOST or own.vector_rows[i] < 0:
            continue
        first = vectors[own.vector_rows[i]]
        for j in range(len(other.states)):
            if other.states[j] != LOST or other.vector_rows[j] < 0:
                continue
            second, product = vectors[other.vector_rows[j]], np.int32(0)
            for k in range(len(first)):
                product = np.int32(product + np.int32(first[k]) * np.int32(second[k]))
            own.nearness[i] = max(own.nearness[i], product / 127**2)
            other.nearness[j] = max(other.nearness[j], product / 127**2)


@flat_kernel
def mark_present(own: Side, other: Side, counts: Int32s, is_present: NDArray[np.bool_]) -> None:
    """For the tokens of `own`, end to end, whether the range of `other` has the stem anywhere."""
    count = 0
    for pair in range(len(own.starts)):
        for at in range(other.starts[pair], other.ends[pair]):
            counts[other.ids[at]] = 1
        for at in range(own.starts[pair], own.ends[pair]):
            is_present[count], count = own.ids[at] >= 0 and counts[own.ids[at]] > 0, count + 1
        for at in range(other.starts[pair], other.ends[pair]):
            counts[other.ids[at]] = 0
