"""Kernels that set a part beside a row: its best window, their alignment, and what lies around.

`counts` has a zero for each stem and one more, and is left so.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.kernels.native import (
    Bytes,
    Int32s,
    Int64s,
    flat_kernel,
    get,
    helper,
    inlined,
    prefetch,
    put,
)

LOST, MOVED, ALIGNED, RUNS_ON = range(4)
"""What the other side has of a token: nothing; the stem elsewhere; the stem in order; and that
with the token before it."""

_FLOOR = 0.12
"""Added to each weight in choosing a window, so that a copy's first and last words are in it."""
_STRANGER = 0.3
"""What a token that the part lacks takes from a window, for its weight."""
_MARGIN = 10
_TIE = 0.001
_AHEAD = 4


class Side(NamedTuple):
    """Tokens, and for each pair a range of them."""

    ids: Int32s
    starts: Integers
    ends: Integers


@flat_kernel
def widen(breaks: Bytes, pause: int, most: int, starts: Integers, ends: Integers) -> None:
    """Take each range up to the nearest breaks of some strength, within `most` tokens."""
    for pair in range(len(starts)):
        start, end = starts[pair], ends[pair]
        first, last = max(0, start - most), min(len(breaks), end + most)
        while start > first and get(breaks, start) < pause:
            start -= 1
        while end < last and get(breaks, end) < pause:
            end += 1
        starts[pair], ends[pair] = start, end


@flat_kernel
def weigh_overlaps(
    item: Side,
    item_weights: Floats,
    row: Side,
    benchmarks: Integers,
    stem_weights: Floats,
    counts: Int32s,
    sums: Floats,
) -> None:
    """For each pair, the weights of what both ranges have, of the item's, and of the row's."""
    for pair in range(len(benchmarks)):
        ahead = item.starts[min(pair + _AHEAD, len(benchmarks) - 1)]
        prefetch(item.ids, ahead)
        prefetch(item_weights, ahead)
        prefetch(item_weights, ahead + 16)
        weights, shared, own, other = stem_weights[benchmarks[pair]], 0.0, 0.0, 0.0
        stems = row.ids[row.starts[pair] : row.ends[pair]]
        for stem in stems:
            counts[stem] += 1
            other += weights[stem]
        for at in range(item.starts[pair], item.ends[pair]):
            number, weight = get(item.ids, at), item_weights[np.uint64(at)]
            is_shared = get(counts, number) > 0
            put(counts, number, get(counts, number) - is_shared)
            shared, own = shared + weight * is_shared, own + weight
        for stem in stems:
            counts[stem] = 0
        sums[0, pair], sums[1, pair], sums[2, pair] = shared, own, other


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


@helper
def mark_in_order(
    left: Int32s, right: Int32s, states: Bytes, others: Bytes, counts: Int32s, bits: Int64s
) -> None:
    """Set both sides' states by the longest common subsequence of their stems.

    `bits` has room for as many lines as both have tokens, and two more. A line has a bit for each
    token of `right`, from its last. The first lines say where each of its stems stands. In the line
    for a token of `left`, a bit is 0 if the subsequence from both on needs that token (Hyyrö 2004).
    """
    rows, columns, width = len(left), len(right), len(right) // 64 + 1
    table = (columns + 1) * width
    for at in range(table):
        put(bits, at, 0)
    for j in range(columns):
        line, bit = counts[right[j]], columns - 1 - j
        line = line if line else j + 1
        counts[right[j]], others[j] = line, LOST
        at = line * width + (bit >> 6)
        put(bits, at, get(bits, at) | 1 << (bit & 63))
    for word in range(width):
        put(bits, table + rows * width + word, -1)
    for i in range(rows - 1, -1, -1):
        states[i], line, carry = LOST, get(counts, get(left, i)), 0
        for word in range(width):
            below = get(bits, table + (i + 1) * width + word)
            matches = below & get(bits, line * width + word)
            total = int(np.int64(np.uint64(below) + np.uint64(matches) + np.uint64(carry)))
            carry = (matches | below & ~total) >> 63 & 1
            put(bits, table + i * width + word, total | below ^ matches)
    for stem in right:
        counts[stem] = 0
    i = j = run = 0
    while i < rows and j < columns:
        bit = columns - 1 - j
        is_spare = get(bits, table + i * width + (bit >> 6)) >> (bit & 63) & 1
        if left[i] == right[j] and (run or not is_spare or _goes_on(left, right, i, j)):
            states[i] = others[j] = RUNS_ON if run else ALIGNED
            i, j, run = i + 1, j + 1, 1
        else:
            i, j, run = i + 1 - is_spare, j + is_spare, 0


@inlined
def _goes_on(left: Int32s, right: Int32s, i: int, j: int) -> bool:
    """Of equally long alignments, one in runs is preferred."""
    return i + 1 < len(left) and j + 1 < len(right) and left[i + 1] == right[j + 1]


@helper
def mark_moved(ids: Int32s, others: Int32s, states: Bytes, theirs: Bytes, counts: Int32s) -> None:
    for at in range(len(others)):
        counts[others[at]] += theirs[at] < ALIGNED
    for at in range(len(ids)):
        is_moved = (states[at] == LOST) & (ids[at] >= 0) & (counts[ids[at]] > 0)
        states[at] += MOVED * is_moved
        counts[ids[at]] -= is_moved
    for stem in others:
        counts[stem] = 0


@helper
def mark_near(
    own: Int32s, others: Int32s, vectors: NDArray[np.int8], nearness: Floats, theirs: Floats
) -> None:
    """For some rows of `vectors`, the cosine with the nearest of the other side's, or 0."""
    for j in range(len(others)):
        theirs[j] = 0
    for i in range(len(own)):
        first, best = vectors[own[i]], np.float32(0)
        for j in range(len(others)):
            second, product = vectors[others[j]], np.int32(0)
            for k in range(len(first)):
                product = np.int32(product + np.int32(first[k]) * np.int32(second[k]))
            cosine = np.float32(product * (1 / 127**2))
            best, theirs[j] = max(best, cosine), max(theirs[j], cosine)
        nearness[i] = best


@inlined
def mark_stems(ids: Int32s, marks: Int32s) -> int:
    """Give some stems a new number in `marks`, whose first entry is the last that was given.

    A stem's entry is two after its id, so that -1 has one too.
    """
    mark = get(marks, 0) + 1
    for stem in ids:
        put(marks, stem + 2, mark)
    put(marks, 0, mark)
    return mark


@inlined
def is_marked(stem: int, marks: Int32s, mark: int) -> bool:
    return get(marks, stem + 2) == mark
