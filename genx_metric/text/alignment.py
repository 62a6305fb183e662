"""Aligning two sentences by dynamic time warping over the Levenshtein distances of tokens."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from genx_metric.text.cleaning import fold
from genx_metric.text.tokens import Span, token_spans
from genx_metric.text.warping import warp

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


def _links(left: list[str], right: list[str]) -> list[Link]:
    if not left or not right:
        return []
    [path] = warp([(left, right)])
    columns = (path.positions, path.neighbor_positions, path.distances, path.longer_lengths)
    return list(map(Link, *(column.tolist() for column in columns)))


def _tokens(text: str, links: list[Link], side: int, partial: PartialRule) -> tuple[Token, ...]:
    # The worst link comes first, so that each token is left with its best.
    ranked = sorted(links, key=lambda link: (-link.distance, link.longer_length))
    best = {link[side]: (link.distance, link.match(partial)) for link in ranked}
    unpaired: tuple[None, Match] = (None, "none")
    return tuple(
        Token(text[start:end], start, end, *best.get(position, unpaired))
        for position, (start, end) in enumerate(tokenize(text)[0])
    )
