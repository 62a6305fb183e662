"""The fewest corpus documents that account for all the sentences of a text: a minimum set cover.

The problem is simplified, and what stays entangled is solved by integer programming. Set cover is
NP-hard, so that work is bounded. The bounds are counts, not times, so that a result never depends
on the machine. Past them, the best cover found is used, and is not called exact.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heapify, heappop, heapreplace
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np

_MEMBERS_SAMPLED = 32

_Members = tuple[int, ...]
"""Positions of sentences, the last first."""

MAX_SENTENCES = 500
_MAX_DOCUMENTS = 2000
"""A larger entangled group gets the greedy cover."""
_MAX_NODES = 2000
_MAX_WORK = 10**8
"""Search nodes, times the ties, times the documents that the relaxed cover takes only in part."""
_LEAST_NODES = 200
"""Starting a search costs about as much as this many nodes."""
_NOISE = 1e-6
# Left on, strong branching and these heuristics do work that the limit on nodes does not count.
_PLAIN_SEARCH = {
    "mip_pscost_minreliable": 0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
}


class Cover(NamedTuple):
    """A source for each sentence, and whether their number is proven to be the least."""

    sources: list[int]
    exact: bool


def minimum_cover(candidates: Sequence[Collection[int]]) -> Cover:
    """Choose one of each sentence's candidate documents, using as few documents as possible.

    >>> minimum_cover([{1, 2}, {2, 3}, {4}]).sources
    [2, 2, 4]
    """
    # A document is the set of sentences that it can account for. Working on those sets alone
    # keeps the corpus's order out of the result.
    first_with = _first_documents(candidates)
    wholes = sorted(first_with, key=_largest_first)
    chosen, exact = _cover(wholes)
    sources = [0] * len(candidates)
    for number in sorted(chosen, reverse=True):
        document = first_with[wholes[number]]
        for position in wholes[number]:
            sources[position] = document
    return Cover(sources, exact)


def _first_documents(candidates: Sequence[Collection[int]]) -> dict[_Members, int]:
    """The distinct sets of sentences, each with the first document that has it."""
    # Thousands of documents can share a footer, so those with the same sentences so far share a
    # numbered link: the last such sentence, and the link before it.
    links: list[tuple[int, int | None]] = []
    last: dict[int, int] = {}
    for position, documents in enumerate(candidates):
        before = list(map(last.get, documents))
        after = {link: number for number, link in enumerate(set(before), len(links))}
        links += [(position, link) for link in after]
        last.update(zip(documents, map(after.__getitem__, before), strict=True))

    def positions(link: int | None) -> Iterator[int]:
        while link is not None:
            position, link = links[link]
            yield position

    first = {last[document]: document for document in sorted(last, reverse=True)}
    return {tuple(positions(link)): document for link, document in first.items()}


def _cover(wholes: Sequence[_Members]) -> tuple[list[int], bool]:
    problem = _Problem(wholes)
    chosen, exact = problem.simplify(), True
    for group in problem.components():
        numbers = {_members(problem.left[number]): number for number in group}
        solution, proven = _solve(sorted(numbers, key=_largest_first))
        chosen += [numbers[part] for part in solution]
        exact &= proven
    return chosen, exact


class _Problem:
    """What is left of each numbered set, and the sets that hold each uncovered sentence."""

    def __init__(self, wholes: Sequence[_Members]) -> None:
        self.left = {number: set(whole) for number, whole in enumerate(wholes)}
        self._sets_with: dict[int, set[int]] = defaultdict(set)
        for number, whole in enumerate(wholes):
            for member in whole:
                self._sets_with[member].add(number)

    def simplify(self) -> list[int]:
        """Drop sets inside others, and take those that alone hold a sentence, while any do.

        A chain of sets takes a round for each link, so a round looks only at what has changed.
        """
        chosen: list[int] = []
        shrunk, thinned = list(self.left), set(self._sets_with)
        while shrunk:
            for number in shrunk:
                if self._is_inside_another(number):
                    thinned |= self._drop(number)
            rivals = (self._sets_with[member] for member in thinned)
            forced = sorted({min(numbers) for numbers in rivals if len(numbers) == 1})
            chosen += forced
            shrunk, thinned = self._take(forced), set()
        return chosen

    def components(self) -> Iterator[list[int]]:
        """The groups of sets that share sentences. This uses the problem up."""
        seen: set[int] = set()
        for first in self.left:
            if first in seen:
                continue
            group = [first]
            seen.add(first)
            for number in group:
                for member in self.left[number]:
                    new = self._sets_with.pop(member, set()) - seen
                    seen |= new
                    group += new
            yield group

    def _is_inside_another(self, number: int) -> bool:
        part = self.left[number]
        rivals = min(map(self._sets_with.__getitem__, islice(part, _MEMBERS_SAMPLED)), key=len)
        return any(
            part <= self.left[rival] for rival in islice(rivals, _MAX_DOCUMENTS) if rival != number
        )

    def _drop(self, number: int) -> set[int]:
        for member in self.left[number]:
            self._sets_with[member].remove(number)
        return self.left.pop(number)

    def _take(self, numbers: Iterable[int]) -> list[int]:
        """Cover these sets' sentences, and give the sets that shrink.

        Of sets that become equal, the last one stays: it was the last by `_largest_first` before.
        """
        lost: dict[int, list[int]] = defaultdict(list)
        for member in sorted({m for number in numbers for m in self._drop(number)}, reverse=True):
            for number in self._sets_with.pop(member):
                lost[number].append(member)
                self.left[number].remove(member)
                if not self.left[number]:
                    del self.left[number], lost[number]
        return sorted(lost, key=lambda number: _largest_first(tuple(lost[number])))


def _members(members: Iterable[int]) -> _Members:
    return tuple(sorted(members, reverse=True))


def _largest_first(part: _Members) -> tuple[int, _Members]:
    return -len(part), part


def _solve(sets: Sequence[_Members]) -> tuple[list[_Members], bool]:
    """The smallest cover found, and whether it is proven least. The sets come largest first."""
    members = sorted({member for part in sets for member in part})
    greedy = _greedy(sets, members)
    if (len(greedy) - 1) * len(sets[0]) < len(members):
        return greedy, True  # One set fewer could not hold them all.
    if len(members) > MAX_SENTENCES or len(sets) > _MAX_DOCUMENTS:
        return greedy, False
    holds = np.zeros((len(members), len(sets)), bool)
    for column, part in enumerate(sets):
        holds[np.searchsorted(members, part), column] = True
    relaxed = _program(holds, whole=False)
    if relaxed.x is None:
        return greedy, False
    if len(greedy) <= ceil(relaxed.fun - _NOISE):
        return greedy, True
    undecided = np.count_nonzero((relaxed.x > _NOISE) & (relaxed.x < 1 - _NOISE))
    nodes = min(_MAX_NODES, _MAX_WORK // max(1, int(undecided * holds.sum())))
    if nodes < _LEAST_NODES:
        return greedy, False
    result = _program(holds, whole=True, node_limit=nodes, **_PLAIN_SEARCH)
    if result.x is None:
        return greedy, False
    found = [part for part, taken in zip(sets, result.x, strict=True) if taken > 0.5]
    return min(greedy, found, key=len), bool(result.success)


def _program(holds: Any, *, whole: bool, **options: int) -> Any:
    from scipy.optimize import Bounds, LinearConstraint, milp

    with warnings.catch_warnings():
        # SciPy passes HiGHS's own options on, and says so.
        warnings.filterwarnings("ignore", "Unrecognized options")
        return milp(
            np.ones(holds.shape[1]),
            constraints=LinearConstraint(holds, lb=1),
            integrality=int(whole),
            bounds=Bounds(0, 1),
            options=options,
        )


def _greedy(sets: Sequence[_Members], members: Sequence[int]) -> list[_Members]:
    """Always the first set that adds most. Gains only fall, so only the top one is renewed."""
    chosen, uncovered = [], set(members)
    heapify(heap := [(-len(part), number) for number, part in enumerate(sets)])
    while uncovered:
        stated, number = heap[0]
        gain = len(uncovered.intersection(sets[number]))
        if gain < -stated:
            heapreplace(heap, (-gain, number))
        else:
            chosen.append(sets[heappop(heap)[1]])
            uncovered.difference_update(chosen[-1])
    return chosen
