"""Aligning sentences by dynamic time warping (DTW) over the Levenshtein distances of tokens.

A token's distance is the least over its partners. `warp` does many pairs at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from genx_metric.text.cleaning import fold
from genx_metric.text.tokens import Span, token_spans

TokenMatch = Literal["exact", "partial", "none"]
PartialRule = Literal["strict", "paper"]

MAX_ALIGNED_TOKENS = 2000
"""Warping is quadratic, so later tokens stay unpaired. Only pre-split text gets this long."""

_TokenLists = tuple[Sequence[str], Sequence[str]]
_Numbers = NDArray[np.int32]

_BATCH_CELLS = 2**16
"""Enough to hide NumPy's cost for each call, and little enough for a core's cache."""


class Token(NamedTuple):
    """A token, its offsets in its sentence, and how near the nearest of its partners is."""

    text: str
    start: int
    end: int
    distance: int | None
    match: TokenMatch


@dataclass(frozen=True)
class Alignment:
    """The tokens of a sentence and of its neighbour, and the cheapest path that pairs them."""

    tokens: tuple[Token, ...]
    neighbor_tokens: tuple[Token, ...]
    path: tuple[tuple[int, int], ...]
    """Pairs of positions in `tokens` and in `neighbor_tokens`, in order."""
    cost: int
    """The sum of the Levenshtein distances along the path."""


class _Link(NamedTuple):
    """One step of a warping path."""

    position: int
    neighbor_position: int
    distance: int
    longer_length: int

    def match(self, partial: PartialRule) -> TokenMatch:
        if self.distance == 0:
            return "exact"
        return "partial" if is_near(self.distance, self.longer_length, partial) else "none"


def is_near(distance: Any, longer_length: Any, partial: PartialRule) -> Any:
    """Under 5 edits, and for `strict` within a third too. It takes numbers or arrays."""
    return (distance < 5) & ((partial == "paper") | (3 * distance <= longer_length))


def align(sentence: str, neighbor: str, *, partial: PartialRule = "strict") -> Alignment:
    """Align two sentences, ignoring case and Unicode form.

    >>> [token.match for token in align("The cats slept", "the cat ran").tokens]
    ['exact', 'partial', 'none']
    """
    links = _links(aligned_tokens(sentence), aligned_tokens(neighbor))
    return Alignment(
        tokens=_tokens(sentence, links, 0, partial),
        neighbor_tokens=_tokens(neighbor, links, 1, partial),
        path=tuple((link.position, link.neighbor_position) for link in links),
        cost=sum(link.distance for link in links),
    )


@lru_cache(maxsize=1024)
def tokenize(text: str) -> tuple[list[Span], list[str]]:
    """A sentence's tokens: their offsets and their folded forms."""
    spans = token_spans(text)
    if text.isascii():
        lower = text.lower()
        return spans, [lower[start:end] for start, end in spans]
    return spans, [fold(text[start:end]) for start, end in spans]


def aligned_tokens(text: str) -> list[str]:
    """The folded tokens that take part in an alignment."""
    return tokenize(text)[1][:MAX_ALIGNED_TOKENS]


def _links(left: list[str], right: list[str]) -> list[_Link]:
    if not left or not right:
        return []
    [path] = warp([(left, right)])
    columns = (path.positions, path.neighbor_positions, path.distances, path.longer_lengths)
    return list(map(_Link, *(column.tolist() for column in columns)))


def _tokens(text: str, links: list[_Link], side: int, partial: PartialRule) -> tuple[Token, ...]:
    # The worst link comes first, so that each token is left with its best.
    ranked = sorted(links, key=lambda link: (-link.distance, link.longer_length))
    best = {link[side]: (link.distance, link.match(partial)) for link in ranked}
    unpaired: tuple[None, TokenMatch] = (None, "none")
    return tuple(
        Token(text[start:end], start, end, *best.get(position, unpaired))
        for position, (start, end) in enumerate(tokenize(text)[0])
    )


class Paths(NamedTuple):
    """The steps of the cheapest monotone paths through some pairs, one path after another."""

    lengths: list[int]
    positions: NDArray[np.intp]
    neighbor_positions: NDArray[np.intp]
    distances: _Numbers
    longer_lengths: NDArray[np.intp]
    """The length of the longer of the two tokens that a step pairs."""


def warp(pairs: Sequence[_TokenLists]) -> Iterator[Paths]:
    """The paths of the pairs, in order and in batches. No side of a pair may be empty."""
    first = height = width = 0
    for number, (left, right) in enumerate(pairs):
        height, width = max(height, len(left)), max(width, len(right))
        if number > first and (number + 1 - first) * height * width > _BATCH_CELLS:
            yield _warp_together(pairs[first:number])
            first, height, width = number, len(left), len(right)
    if pairs:
        yield _warp_together(pairs[first:])


def _warp_together(pairs: Sequence[_TokenLists]) -> Paths:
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
