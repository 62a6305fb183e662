"""A suffix automaton of the predictions' words, which finds their longest matches in one pass.

A state stands for runs of words that end at the same places in the texts. They are suffixes of
each other, longer than those of the state's `link` and at most `length` words long. Words go by
numbers from 0, and a word that no text has by -1.

Of the ways to find shared runs, only this one needs no memory for the corpus. For 200 ACL abstracts
it and its tables took 2.6 MB, whatever the corpus. The words and suffix array of 17,903 others took
20 MB, which is 8 bytes a word. On one core, hashing and following those words took 0.17 s, and
sorting and searching their suffixes 0.33 s.
"""

from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.kernels.native import inlined, kernel

_MULTIPLIER = 0x2545F4914F6CDD1D


class Automaton(NamedTuple):
    """State 0 is the empty run."""

    edges: Integers
    """A hash table with open addressing. A row is a state, a word and the next state, or -1s."""
    link: Integers
    length: Integers
    order: Integers
    """The states by length, so that each comes after its link."""

    @staticmethod
    def of(words: Integers, offsets: Integers) -> "Automaton":
        """The automaton of all runs in some texts, whose words are laid end to end."""
        edges, link, length = _build(words, offsets, 1 << (3 * len(words) + 1).bit_length())
        return Automaton(edges, link, length, np.argsort(length, kind="stable").astype(np.int32))

    def follow(self, words: Integers) -> tuple[Integers, Integers]:
        """At each word, the state and the length of the longest known run that ends there."""
        return _follow(self.edges, self.link, self.length, words)

    def nearest(self, marked: Mask) -> Integers:
        """For each state, the first marked one along its links, itself included; or else 0."""
        return _nearest(self.link, self.order, marked)

    def gram_states(self, n: int) -> Integers:
        """For each state, that of its last `n` words, or 0 if it has fewer."""
        return self.nearest((self.length >= n) & (self.length[self.link] < n))

    def uses(self, prefixes: Integers) -> Integers:
        """How often each state's runs stand in some texts, given their prefixes' states."""
        counts = np.bincount(prefixes, minlength=len(self.link)).astype(np.int32)
        _add_to_links(self.link, self.order, counts)
        counts[0] = 0
        return counts

    def longest_suffixes(self, matched: Integers) -> tuple[Integers, Integers]:
        """For each state, the state and length of its longest suffix that a corpus has.

        `matched` has the longest run that ended in each state, while the corpus was followed.
        """
        lengths = _with_suffixes(self.link, self.length, self.order, matched.copy())
        states = _nearest(self.link, self.order, lengths > 0)
        return states, lengths[states]


@inlined
def _slot(edges: Integers, state: int, word: int) -> int:
    mask = len(edges) - 1
    slot = (state << 32 | word) * _MULTIPLIER >> 32 & mask
    while edges[slot, 0] >= 0 and (edges[slot, 0] != state or edges[slot, 1] != word):
        slot = (slot + 1) & mask
    return slot


@inlined
def advance(
    edges: Integers, link: Integers, length: Integers, state: int, size: int, word: int
) -> tuple[int, int]:
    """The state and length of the longest known run, after one more word."""
    if word < 0:
        return 0, 0
    target = edges[_slot(edges, state, word), 2]
    while target < 0 and state:
        state = link[state]
        size, target = length[state], edges[_slot(edges, state, word), 2]
    return (int(target), size + 1) if target >= 0 else (0, 0)


@kernel
def _follow(
    edges: Integers, link: Integers, length: Integers, words: Integers
) -> tuple[Integers, Integers]:
    states, sizes = np.zeros(len(words), np.int32), np.zeros(len(words), np.int32)
    state = size = 0
    for at in range(len(words)):
        state, size = advance(edges, link, length, state, size, words[at])
        states[at], sizes[at] = state, size
    return states, sizes


@kernel
def _build(words: Integers, offsets: Integers, slots: int) -> tuple[Integers, Integers, Integers]:
    edges, most = np.full((slots, 3), -1, np.int32), 2 * len(words) + 1
    link, length = np.zeros(most, np.int32), np.zeros(most, np.int32)
    # Each state's edges are also chained, so that a clone can copy them.
    first, following = np.full(most, -1, np.int32), np.full(slots, -1, np.int32)

    def connect(state: int, word: int, target: int) -> None:
        slot = _slot(edges, state, word)
        edges[slot, 0], edges[slot, 1], edges[slot, 2] = state, word, target
        following[slot], first[state] = first[state], slot

    link[0], count = -1, 1
    for text in range(len(offsets) - 1):
        last = 0
        for word in words[offsets[text] : offsets[text + 1]]:
            state, new = last, -1
            if edges[_slot(edges, last, word), 2] < 0:
                new, count = count, count + 1
                length[new] = length[last] + 1
                while state >= 0 and edges[_slot(edges, state, word), 2] < 0:
                    connect(state, word, new)
                    state = link[state]
            target = edges[_slot(edges, state, word), 2] if state >= 0 else 0
            if state >= 0 and length[target] > length[state] + 1:
                clone, count = count, count + 1
                length[clone], link[clone], link[target] = length[state] + 1, link[target], clone
                slot = first[target]
                while slot >= 0:
                    connect(clone, edges[slot, 1], edges[slot, 2])
                    slot = following[slot]
                while state >= 0 and edges[_slot(edges, state, word), 2] == target:
                    edges[_slot(edges, state, word), 2] = clone
                    state = link[state]
                target = clone
            if new >= 0:
                link[new] = target
            last = new if new >= 0 else target
    link[0] = 0
    return edges, link[:count].copy(), length[:count].copy()


@kernel
def _nearest(link: Integers, order: Integers, marked: Mask) -> Integers:
    found = np.zeros(len(link), np.int32)
    for state in order[1:]:
        found[state] = state if marked[state] else found[link[state]]
    return found


@kernel
def _add_to_links(link: Integers, order: Integers, counts: Integers) -> None:
    for state in order[::-1]:
        counts[link[state]] += counts[state]


@kernel
def _with_suffixes(link: Integers, length: Integers, order: Integers, sizes: Integers) -> Integers:
    for state in order[::-1]:
        if sizes[state]:
            sizes[link[state]] = length[link[state]]
    return sizes
