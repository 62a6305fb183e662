"""The fewest corpus documents that account for all the sentences of a prediction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from genx_metric.detection.cover_solver import MAX_DOCUMENTS, Part, solve

_MEMBERS_SAMPLED = 32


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


def _first_documents(candidates: Sequence[Collection[int]]) -> dict[Part, int]:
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


def _cover(wholes: Sequence[Part]) -> tuple[list[int], bool]:
    problem = _Problem(wholes)
    chosen, exact = problem.simplify(), True
    for group in problem.components():
        numbers = {_part(problem.left[number]): number for number in group}
        solution, proven = solve(sorted(numbers, key=_largest_first))
        chosen += [numbers[part] for part in solution]
        exact &= proven
    return chosen, exact


class _Problem:
    """What is left of each numbered set, and the sets that hold each uncovered sentence."""

    def __init__(self, wholes: Sequence[Part]) -> None:
        self.left = {number: set(whole) for number, whole in enumerate(wholes)}
        self._holders: dict[int, set[int]] = defaultdict(set)
        for number, whole in enumerate(wholes):
            for member in whole:
                self._holders[member].add(number)

    def simplify(self) -> list[int]:
        """Drop sets inside others, and take those that alone hold a sentence, while any do.

        A chain of sets takes a round for each link, so a round looks only at what has changed.
        """
        chosen: list[int] = []
        shrunk, thinned = list(self.left), set(self._holders)
        while shrunk:
            for number in shrunk:
                if self._is_inside_another(number):
                    thinned |= self._drop(number)
            holders = (self._holders[member] for member in thinned)
            forced = sorted({min(numbers) for numbers in holders if len(numbers) == 1})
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
                    new = self._holders.pop(member, set()) - seen
                    seen |= new
                    group += new
            yield group

    def _is_inside_another(self, number: int) -> bool:
        part = self.left[number]
        rivals = min(map(self._holders.__getitem__, islice(part, _MEMBERS_SAMPLED)), key=len)
        return any(
            part <= self.left[rival] for rival in islice(rivals, MAX_DOCUMENTS) if rival != number
        )

    def _drop(self, number: int) -> set[int]:
        for member in self.left[number]:
            self._holders[member].remove(number)
        return self.left.pop(number)

    def _take(self, numbers: Iterable[int]) -> list[int]:
        """Cover these sets' sentences, and give the sets that shrink.

        Of sets that become equal, the last one stays: it was the last by `_largest_first` before.
        """
        lost: dict[int, list[int]] = defaultdict(list)
        for member in sorted({m for number in numbers for m in self._drop(number)}, reverse=True):
            for number in self._holders.pop(member):
                lost[number].append(member)
                self.left[number].remove(member)
                if not self.left[number]:
                    del self.left[number], lost[number]
        return sorted(lost, key=lambda number: _largest_first(tuple(lost[number])))


def _part(members: Iterable[int]) -> Part:
    return tuple(sorted(members, reverse=True))


def _largest_first(part: Part) -> tuple[int, Part]:
    return -len(part), part
