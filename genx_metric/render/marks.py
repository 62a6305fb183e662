"""An alignment under both partial rules at once, in the short form that view/marks.js reads.

A *grade* is 0 for no match, 1 for partial by the paper's rule only, 2 for partial by both rules
and 3 for exact.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from genx_metric.text.alignment import (
    Alignment,
    Paths,
    Token,
    aligned_tokens,
    is_near,
    tokenize,
    warp,
)
from genx_metric.text.tokens import Span

Marks = tuple[str, str, str]
"""The path, a letter a step, then the grades of each side's paired tokens, a digit each.

A step's letter is a to d, by its grade, if it moves on in both sentences; e to h if only in the
predicted one, and i to l if only in the neighbour.
"""

_GRADES = {"none": "0", "partial": "2", "exact": "3"}


def token_layout(text: str) -> list[int]:
    """For each token, the gap before it and its length: small numbers, which compress well."""
    return _layout(tokenize(text)[0])


def code_layout(tokens: Sequence[Token]) -> list[int]:
    """As `token_layout`, for one side of an alignment of code."""
    return _layout((token.start, token.end) for token in tokens)


def _layout(spans: Iterable[Span]) -> list[int]:
    layout: list[int] = []
    previous_end = 0
    for start, end in spans:
        layout += (start - previous_end, end - start)
        previous_end = end
    return layout


def pair_marks(pairs: Sequence[tuple[str, str]]) -> list[Marks]:
    """The marks of each sentence with its neighbour."""
    tokens = [(aligned_tokens(sentence), aligned_tokens(neighbor)) for sentence, neighbor in pairs]
    batches = warp([pair for pair in tokens if all(pair)])
    found = (marks for paths in batches for marks in _marks(paths))
    return [next(found) if all(pair) else ("", "", "") for pair in tokens]


def code_marks(alignment: Alignment) -> Marks:
    """The marks of an alignment of code. Tokens that its path skips become steps of grade 0."""
    sides = alignment.tokens, alignment.neighbor_tokens
    grades, neighbor_grades = ("".join(_GRADES[token.match] for token in side) for side in sides)
    steps, next_i, next_j = [], 0, 0
    for i, j in (*alignment.path, (len(grades), len(neighbor_grades))):
        both = min(i - next_i, j - next_j)
        steps.append("a" * both + "e" * (i - next_i - both) + "i" * (j - next_j - both))
        if i < len(grades):
            steps.append("abcd"[int(grades[i])])
        next_i, next_j = i + 1, j + 1
    return "".join(steps), grades, neighbor_grades


def _marks(paths: Paths) -> Iterator[Marks]:
    distances = paths.distances
    grades = (distances == 0).astype(np.intp)
    grades += is_near(distances, paths.longer_lengths, "paper")
    grades += is_near(distances, paths.longer_lengths, "strict")
    bounds = [0, *accumulate(paths.lengths)]
    moves = np.diff([paths.positions, paths.neighbor_positions], prepend=0) != 0
    moves[:, bounds[:-1]] = True
    parts = [_cut(ord("a") + 4 * ~moves[1] + 8 * ~moves[0] + grades, bounds)]
    for moved in moves:
        # A token takes its best link: the least distance, then the highest grade.
        firsts = np.flatnonzero(moved)
        best = np.maximum.reduceat(grades - 4 * distances, firsts) % 4
        parts.append(_cut(ord("0") + best, np.searchsorted(firsts, bounds).tolist()))
    return zip(*parts, strict=True)


def _cut(codes: NDArray[np.intp], bounds: Sequence[int]) -> list[str]:
    text = codes.astype(np.uint8).tobytes().decode()
    return [text[start:end] for start, end in pairwise(bounds)]
