"""Dynamic time warping over the Levenshtein distances of tokens, many pairs at once."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

Pair = tuple[Sequence[str], Sequence[str]]
_Numbers = NDArray[np.int32]

_BATCH_CELLS = 2**16
"""Enough to hide NumPy's cost for each call, and little enough for a core's cache."""


class Paths(NamedTuple):
    """The steps of the cheapest monotone paths through some pairs, one path after another."""

    lengths: list[int]
    positions: NDArray[np.intp]
    neighbor_positions: NDArray[np.intp]
    distances: _Numbers
    longer_lengths: NDArray[np.intp]
    """The length of the longer of the two tokens that a step pairs."""


def warp(pairs: Sequence[Pair]) -> Iterator[Paths]:
    """The paths of the pairs, in order and in batches. No side of a pair may be empty."""
    first = height = width = 0
    for number, (left, right) in enumerate(pairs):
        height, width = max(height, len(left)), max(width, len(right))
        if number > first and (number + 1 - first) * height * width > _BATCH_CELLS:
            yield _warp_together(pairs[first:number])
            first, height, width = number, len(left), len(right)
    if pairs:
        yield _warp_together(pairs[first:])


def _warp_together(pairs: Sequence[Pair]) -> Paths:
    lefts, rights = zip(*pairs, strict=True)
    heights, widths = (np.array([len(tokens) for tokens in side]) for side in (lefts, rights))
    # The padding comes after a pair's last cell, so no path to that cell meets it.
    costs = np.zeros((heights.max(), len(pairs), widths.max()), np.int32)
    for number, (left, right) in enumerate(pairs):
        table = cdist(left, right, scorer=Levenshtein.distance, dtype=np.int32)
        costs[: len(left), number, : len(right)] = table
    ends = np.ravel_multi_index((heights - 1, np.arange(len(pairs)), widths - 1), costs.shape)
    cells, lengths = _trace_back(_steps_back(_accumulate(costs)), ends)
    i, pair, j = np.unravel_index(cells, costs.shape)
    longer = np.maximum(
        _token_lengths(lefts)[(heights.cumsum() - heights)[pair] + i],
        _token_lengths(rights)[(widths.cumsum() - widths)[pair] + j],
    )
    return Paths(lengths, i, j, costs.ravel()[cells], longer)


def _token_lengths(sentences: Sequence[Sequence[str]]) -> NDArray[np.intp]:
    return np.fromiter(map(len, chain.from_iterable(sentences)), np.intp)


def _accumulate(costs: _Numbers) -> _Numbers:
    """The least cost of reaching each cell.

    A path enters a row at some column and then only moves right, so with the row's running sums
    the whole row is one running minimum.
    """
    totals = costs.cumsum(axis=2, dtype=np.int32)
    before = totals - costs
    for i in range(1, len(costs)):
        entry = totals[i - 1].copy()
        np.minimum(entry[:, 1:], totals[i - 1, :, :-1], out=entry[:, 1:])
        entry -= before[i]
        totals[i] += np.minimum.accumulate(entry, axis=1)
    return totals


def _steps_back(totals: _Numbers) -> _Numbers:
    """How far before each cell its predecessor lies. Among equals: diagonal, up, and then left."""
    row = np.int32(totals[0].size)
    steps = np.ones_like(totals)
    steps[:, :, 0], steps[0, :, 0] = row, 0
    diagonal, up, left = totals[:-1, :, :-1], totals[:-1, :, 1:], totals[1:, :, :-1]
    is_diagonal = diagonal <= np.minimum(up, left)
    rises = is_diagonal | (up <= left)
    steps[1:, :, 1:] = rises * row + (is_diagonal | ~rises)
    return steps.ravel()


def _trace_back(steps: _Numbers, ends: NDArray[np.intp]) -> tuple[NDArray[np.intp], list[int]]:
    """The cells of each path from its start, and how many it has."""
    visited = [ends]
    while np.count_nonzero(back := steps[visited[-1]]):
        visited.append(visited[-1] - back)
    cells = np.array(visited[::-1]).T
    # A short path has waited in its first cell for the long ones.
    moves_on = np.ones(cells.shape, bool)
    moves_on[:, :-1] = cells[:, :-1] != cells[:, 1:]
    return cells[moves_on], moves_on.sum(axis=1).tolist()
