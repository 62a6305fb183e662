"""The fewest corpus documents that account for all the sentences of a prediction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

MAX_SENTENCES = 500
MAX_DOCUMENTS = 2000
MAX_NODES = 200
"""Set cover is NP-hard. These bound the entangled part that is left after simplifying, and the
solver's search. They are counts, not times, so that a result never depends on the machine."""


class Cover(NamedTuple):
    """A source for each sentence, and whether their number is proven to be the least."""

    sources: list[int]
    exact: bool


def minimum_cover(candidates: Sequence[Collection[int]]) -> Cover:
    """Choose one of each sentence's candidate documents, using as few documents as possible.

    >>> minimum_cover([{1, 2}, {2, 3}, {4}]).sources
    [2, 2, 4]
    """
    # A document is the set of sentences that it can account for, as the bits of a number. Working
    # on those sets alone keeps the corpus's order out of the result.
    reach: dict[int, int] = defaultdict(int)
    for position, documents in enumerate(candidates):
        for document in documents:
            reach[document] |= 1 << position
    first_with = {reach[document]: document for document in sorted(reach, reverse=True)}
    chosen, exact = _cover(_largest_first(first_with))
    sources = [0] * len(candidates)
    for sentences in reversed(_largest_first(chosen)):
        for position in _bits(sentences):
            sources[position] = first_with[sentences]
    return Cover(sources, exact)


def _cover(sets: list[int]) -> tuple[list[int], bool]:
    chosen, left, exact = *_simplify(sets), True
    for group in _components(list(left)):
        solution, proven = _solve(group)
        chosen += [left[part] for part in solution]
        exact &= proven
    return chosen, exact


def _simplify(sets: list[int]) -> tuple[list[int], dict[int, int]]:
    """The sets that a minimum cover can start with, and the others by what is left of each."""
    chosen: list[int] = []
    left = {whole: whole for whole in sets}
    while True:
        left = {part: left[part] for part in _maximal(_largest_first(left))}
        once = twice = 0
        for part in left:
            once, twice = once | part, twice | (once & part)
        forced = [part for part in left if part & ~twice]
        if not forced:
            return chosen, left
        chosen += [left[part] for part in forced]
        covered = reduce(or_, forced)
        left = {part & ~covered: whole for part, whole in left.items() if part & ~covered}


def _maximal(sets: list[int]) -> Iterator[int]:
    """The sets that no other contains. They come largest first."""
    holding: dict[int, list[int]] = defaultdict(list)
    for part in sets:
        members = list(_bits(part))
        rivals = min((holding[member] for member in members), key=len)
        if not any(part & rival == part for rival in rivals[:MAX_DOCUMENTS]):
            for member in members:
                holding[member].append(part)
            yield part


def _components(sets: list[int]) -> Iterator[list[int]]:
    groups: dict[int, list[int]] = {}
    for part in sets:
        touched = [members for members in groups if members & part]
        merged = [other for members in touched for other in groups.pop(members)]
        groups[reduce(or_, touched, part)] = [*merged, part]
    return map(_largest_first, groups.values())


def _solve(sets: list[int]) -> tuple[list[int], bool]:
    greedy = _greedy(sets)
    members = list(_bits(reduce(or_, sets)))
    if len(greedy) * sets[0].bit_count() < len(members) + sets[0].bit_count():
        return greedy, True  # One set fewer could not hold them all.
    if len(members) > MAX_SENTENCES or len(sets) > MAX_DOCUMENTS:
        return greedy, False
    from scipy.optimize import Bounds, LinearConstraint, milp

    holds = np.array([[part >> member & 1 for part in sets] for member in members])
    result = milp(
        np.ones(len(sets)),
        constraints=LinearConstraint(holds, lb=1),
        integrality=np.ones(len(sets)),
        bounds=Bounds(0, 1),
        options={"node_limit": MAX_NODES},
    )
    if result.x is None:
        return greedy, False
    found = [part for part, taken in zip(sets, result.x, strict=True) if taken > 0.5]
    return min(greedy, found, key=len), bool(result.success)


def _greedy(sets: list[int]) -> list[int]:
    chosen, uncovered = [], reduce(or_, sets)
    while uncovered:
        gains = [(part & uncovered).bit_count() for part in sets]
        chosen.append(sets[gains.index(max(gains))])
        uncovered &= ~chosen[-1]
    return chosen


def _largest_first(sets: Iterable[int]) -> list[int]:
    return sorted(sets, key=lambda part: (-part.bit_count(), part))


def _bits(number: int) -> Iterator[int]:
    while number:
        lowest = number & -number
        yield lowest.bit_length() - 1
        number ^= lowest
