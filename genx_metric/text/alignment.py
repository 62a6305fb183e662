"""Aligning two sentences by dynamic time warping over the Levenshtein distances of tokens."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from genx_metric.text.cleaning import fold
from genx_metric.text.tokens import Span, token_spans

Match = Literal["exact", "partial", "none"]
PartialRule = Literal["strict", "paper"]

MAX_ALIGNED_TOKENS = 2000
"""Warping is quadratic, so later tokens stay unpaired. Only pre-split text gets this long."""


class Token(NamedTuple):
    """A token, its offsets in its sentence, and how near the nearest of its partners is."""

    text: str
    start: int
    end: int
    distance: int | None
    match: Match


@dataclass(frozen=True)
class Alignment:
    """The tokens of a sentence and of its neighbour, and the cheapest path that pairs them."""

    tokens: tuple[Token, ...]
    neighbor_tokens: tuple[Token, ...]
    path: tuple[tuple[int, int], ...]
    """Pairs of positions in `tokens` and in `neighbor_tokens`, in order."""
    cost: int
    """The sum of the Levenshtein distances along the path."""


class Link(NamedTuple):
    """One step of a warping path."""

    position: int
    neighbor_position: int
    distance: int
    longer_length: int

    def match(self, partial: PartialRule) -> Match:
        """Distance 0 is exact. Under 5 is partial, if `strict` finds it within a third too."""
        if self.distance == 0:
            return "exact"
        near = partial == "paper" or 3 * self.distance <= self.longer_length
        return "partial" if self.distance < 5 and near else "none"


def align(sentence: str, neighbor: str, *, partial: PartialRule = "strict") -> Alignment:
    """Align two sentences, ignoring case and Unicode form.

    >>> [token.match for token in align("The cats slept", "the cat ran").tokens]
    ['exact', 'partial', 'none']
    """
    links = warp(sentence, neighbor)
    return Alignment(
        tokens=_tokens(sentence, links, 0, partial),
        neighbor_tokens=_tokens(neighbor, links, 1, partial),
        path=tuple((link.position, link.neighbor_position) for link in links),
        cost=sum(link.distance for link in links),
    )


def warp(sentence: str, neighbor: str) -> list[Link]:
    """The cheapest monotone path through the tokens of two sentences."""
    left, right = (tokenize(text)[1][:MAX_ALIGNED_TOKENS] for text in (sentence, neighbor))
    if not left or not right:
        return []
    costs = cdist(left, right, scorer=Levenshtein.distance, dtype=np.int32)
    return [
        Link(i, j, costs.item(i, j), max(len(left[i]), len(right[j])))
        for i, j in _trace_back(_accumulate(costs))
    ]


@lru_cache(maxsize=1024)
def tokenize(text: str) -> tuple[list[Span], list[str]]:
    """A sentence's tokens: their offsets and their folded forms."""
    spans = token_spans(text)
    return spans, [fold(text[start:end]) for start, end in spans]


def _accumulate(costs: NDArray[np.int32]) -> NDArray[np.int64]:
    """The least cost of reaching each cell.

    A path enters a row at some column and then only moves right, so with the row's running sums
    the whole row is one running minimum.
    """
    sums = costs.cumsum(axis=1, dtype=np.int64)
    before = sums - costs
    totals = sums.copy()
    for i in range(1, len(costs)):
        entry = totals[i - 1].copy()
        np.minimum(entry[1:], totals[i - 1, :-1], out=entry[1:])
        totals[i] += np.minimum.accumulate(entry - before[i])
    return totals


def _trace_back(totals: NDArray[np.int64]) -> list[tuple[int, int]]:
    total = totals.item
    i, j = totals.shape[0] - 1, totals.shape[1] - 1
    path = [(i, j)]
    while i and j:
        diagonal, up, left = total(i - 1, j - 1), total(i - 1, j), total(i, j - 1)
        if diagonal <= up and diagonal <= left:
            i, j = i - 1, j - 1
        elif up <= left:
            i -= 1
        else:
            j -= 1
        path.append((i, j))
    path += [(row, 0) for row in reversed(range(i))] + [(0, col) for col in reversed(range(j))]
    return path[::-1]


def _tokens(text: str, links: list[Link], side: int, partial: PartialRule) -> tuple[Token, ...]:
    # The worst link comes first, so that each token is left with its best.
    ranked = sorted(links, key=lambda link: (-link.distance, link.longer_length))
    best = {link[side]: (link.distance, link.match(partial)) for link in ranked}
    unpaired: tuple[None, Match] = (None, "none")
    return tuple(
        Token(text[start:end], start, end, *best.get(position, unpaired))
        for position, (start, end) in enumerate(tokenize(text)[0])
    )
