"""The exact half of a scan: every longest run of the predictions' words, and who has it."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Integers, Mask, offsets_of
from genx_metric.kernels.hash_table import Hashes, HashTable
from genx_metric.kernels.native import kernel
from genx_metric.kernels.texts import Texts
from genx_metric.scan.search.automaton import Automaton, advance
from genx_metric.scan.search.secrets import SecretSearch
from genx_metric.scan.search.sought import Phrase, Sought
from genx_metric.scan.search.tally import BUCKET_BITS, Holders, Tally, as_holders, ranks
from genx_metric.scan.words import Words, hash_words, split_words

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SECRET_BYTES = 200


class WordingSearch:
    """Follows a corpus through the automaton of all that is sought.

    A `sampled` document would only find itself. So it is kept whole, as its copies are, and is left
    out of the automaton's matches.
    """

    def __init__(self, sought: Sought, sampled: Sequence[str]) -> None:
        self.min_span, self._limits = sought.options.min_span, sought.limits
        self._long_span = sought.options.thresholds.long_span_words
        phrases = (phrase.words for phrase in sought.phrases)
        spelt = list(dict.fromkeys(chain.from_iterable(chain(sought.texts, phrases))))
        hashes = hash_words(spelt)
        distinct = np.unique(hashes)
        self._vocabulary, self._edge = HashTable.of(distinct), len(distinct)
        number = dict(zip(spelt, distinct.searchsorted(hashes).tolist(), strict=True))

        def numbered(phrase: Phrase) -> list[int]:
            edge = [self._edge] * phrase.is_whole  # It stands before and after every document.
            return [*edge, *map(number.__getitem__, phrase.words), *edge]

        runs = [*map(numbered, [*(Phrase(text, 0) for text in sought.texts), *sought.phrases])]
        words, offsets = np.fromiter(chain(*runs), np.int32), offsets_of(map(len, runs))
        self.automaton = automaton = Automaton.of(words, offsets)
        # Every run is followed from the start, because no word comes after a -1.
        states = automaton.follow(np.insert(words, offsets[1:], -1))[0]
        ends = offsets[1:] + np.arange(len(runs))
        self._prefixes = states[: offsets[len(sought.texts)] + len(sought.texts)]
        self._digests = np.unique(row_digests(split_words(Texts.of(sampled))))
        self._secrets = SecretSearch(sought.phones, sought.keys)
        self._first_sampled = len(automaton.link)
        self._first_secret = self._first_sampled + len(self._digests)
        self._kept = np.zeros(self._first_secret + len(self._secrets), np.int32)
        kept = [phrase.kept for phrase in sought.phrases]
        np.maximum.at(self._kept, states[ends[len(sought.texts) :] - 1], np.array(kept, np.int32))
        self._kept[self._first_sampled :] = self._limits.kept_common
        self._uses = automaton.uses(self._prefixes)
        is_listed = np.repeat(
            np.array([*sought.texts.values()], bool), np.diff(offsets)[: len(sought.texts)] + 1
        )
        self._listed = np.maximum(self._kept, self._limits.kept_common)
        self._listed[np.flatnonzero(automaton.uses(self._prefixes[is_listed]))] = (
            sought.limits.listed
        )
        self._listed[self._first_sampled : self._first_secret] = sought.limits.listed
        self._whole = np.append(
            automaton.length, np.ones(len(self._kept) - len(automaton.link), "i4")
        )
        is_counted = (automaton.length >= self.min_span) | (self._kept[: len(automaton.link)] > 0)
        self._counted = automaton.nearest(is_counted)
        self._spans = automaton.gram_states(self.min_span)

    def new_tally(self) -> Tally:
        return Tally.empty(len(self._kept), self._edge)

    def numbers(self, folded: Sequence[str]) -> Integers:
        """The automaton's numbers for some words."""
        return self._vocabulary.find(hash_words(folded))

    def is_sampled(self, keys: Integers) -> Mask:
        """Which keys stand for sampled documents."""
        return (keys >= self._first_sampled) & (keys < self._first_secret)

    def phone_key(self, normal_form: str) -> int | None:
        at = self._secrets.phone_position(normal_form)
        return None if at is None else self._first_secret + at

    def grams(self, words: Integers) -> Integers:
        """For each word, the state of `min_span` words from there on; 0 if they were not sought."""
        n = self.min_span
        states, sizes = self.automaton.follow(words)
        found = np.zeros(len(words), np.int32)
        found[: max(0, len(words) - n + 1)] = (self._spans[states] * (sizes >= n))[n - 1 :]
        return found

    def read(self, texts: Texts, words: Words, digests: Hashes, tally: Tally) -> Holders:
        """Count some rows, and give their holders, by row within these."""
        numbers, is_sampled = self._vocabulary.find(words.hashes), np.isin(digests, self._digests)
        _count_words(words.hashes, numbers, tally.word_counts, tally.buckets)
        tally.digest = (tally.digest + int(digests.sum(dtype=np.uint64))) % 2**64
        by_state = self._counted, self._uses, self._kept, self._listed, self._spans
        tables = *self.automaton[:3], *by_state
        counts = tally.longest, tally.holder_counts, tally.holders_before
        limits = self._edge, self.min_span
        rows = numbers, words.offsets, is_sampled
        found = _follow_rows(*tables, *counts, tally.span_documents, *rows, *limits)
        keys, sizes, row, end = np.array(found, np.int64).reshape(-1, 4).T
        first = np.maximum(end - sizes, words.offsets[row])
        last = np.minimum(end, words.offsets[row + 1]) - 1
        start, stop = (
            words.starts[first] - texts.offsets[row],
            words.ends[last] - texts.offsets[row],
        )
        parts = [as_holders(keys, sizes, row, start, stop)]
        row = np.flatnonzero(is_sampled)
        keys = self._first_sampled + self._digests.searchsorted(digests[row])
        parts.append(as_holders(keys, 1, row, 0, np.diff(texts.offsets)[row]))
        if len(self._secrets):
            secrets, holding, at = self._secrets.find(texts)
            parts.append(
                as_holders(
                    self._first_secret + secrets, 1, holding, np.maximum(at - _SECRET_BYTES, 0), at
                )
            )
        for part in parts[1:]:
            tally.longest[part["key"]] = 1
            np.add.at(tally.holder_counts, part["key"], 1)
        return np.concatenate(parts)

    def prune(self, holders: Holders, tally: Tally) -> tuple[Holders, Mask, Mask]:
        """The holders that matter, sorted; those whose text is kept; and each span's first.

        A run that is not maximal now never will be, so its holders can go at any time.
        """
        states, sizes = self.automaton.longest_suffixes(tally.longest[: self._first_sampled])
        states, sizes = states[self._prefixes], sizes[self._prefixes]
        is_maximal = (sizes >= self.min_span) & (np.append(sizes[1:], 0) <= sizes)
        is_span = np.zeros(len(self._kept), bool)
        is_span[states[is_maximal]] = True
        holders = holders[holders["size"] == tally.longest[holders["key"]]]
        holders = holders[np.lexsort((holders["row"], holders["key"]))]
        keys, size, limits = holders["key"], holders["size"], self._limits
        rank, is_span = ranks(holders) + tally.holders_before[keys], is_span[keys]
        kept = np.where(size < self._long_span, limits.kept, limits.kept_common) * is_span
        has_text = rank < np.maximum(kept, self._kept[keys] * (size == self._whole[keys]))
        stays = has_text | ((is_span | self.is_sampled(keys)) & (rank < self._listed[keys]))
        return holders[stays], has_text[stays], (is_span & (rank == 0))[stays]


def row_digests(words: Words) -> Hashes:
    """A hash of each row's words."""
    digests = np.zeros(len(words.offsets) - 1, np.uint64)
    _digest(words.hashes, words.offsets, digests)
    return digests


@kernel
def _digest(hashes: Hashes, offsets: Integers, digests: Hashes) -> None:
    for row in range(len(digests)):
        digest = np.uint64(1)
        for at in range(offsets[row], offsets[row + 1]):
            digest = (digest ^ hashes[at]) * _MULTIPLIER
            digest ^= digest >> np.uint64(32)
        digests[row] = digest


@kernel
def _count_words(hashes: Hashes, numbers: Integers, counts: Integers, buckets: Integers) -> None:
    for at in range(len(hashes)):
        buckets[hashes[at] >> np.uint64(64 - BUCKET_BITS)] += 1
        if numbers[at] >= 0:
            counts[numbers[at]] += 1


@kernel
def _follow_rows(
    edges: Integers,
    link: Integers,
    length: Integers,
    counted: Integers,
    uses: Integers,
    kept: Integers,
    listed: Integers,
    spans: Integers,
    longest: Integers,
    holder_counts: Integers,
    holders_before: Integers,
    span_documents: Integers,
    words: Integers,
    offsets: Integers,
    is_sampled: Mask,
    edge: int,
    min_span: int,
) -> list[tuple[Any, ...]]:
    """For each new holder: its key, its size, its row, and the word after the run."""
    found: list[tuple[Any, ...]] = [(0, 0, 0, 0)]
    found.pop()  # That only tells Numba the type.
    held_in, span_in = np.zeros(len(link), np.int32), np.zeros(len(link), np.int32)
    for row in range(len(offsets) - 1):
        first, last, state, size = offsets[row], offsets[row + 1], 0, 0
        if first == last:
            continue
        for at in range(first - 1, last + 2):
            # Each run is taken up one word later, when it is known whether it goes on.
            key, own = (0 if is_sampled[row] else state), size
            word = words[at] if first <= at < last else edge if at <= last else -1
            state, size = advance(edges, link, length, state, size, word)
            if size >= min_span and span_in[spans[state]] <= row:
                span_in[spans[state]] = row + 1
                span_documents[spans[state]] += 1
            longer = state if size > own else 0
            while key:
                if own > longest[key]:
                    longest[key] = own
                    holder_counts[key] = holders_before[key] = held_in[key] = 0
                if counted[key] == key and own == longest[key]:
                    if held_in[key] > row:
                        break  # The row has been counted for all shorter runs too.
                    held_in[key] = row + 1
                    holder_counts[key] += 1
                    # It is no span, if all its uses in the texts lie within a longer run.
                    may_be_span = own >= min_span and uses[key] > uses[longer]
                    room = listed[key] if may_be_span else kept[key]
                    if holder_counts[key] + holders_before[key] <= room:
                        found.append((np.int64(key), np.int64(own), np.int64(row), np.int64(at)))
                longer, key = key, counted[link[key]]
                own = length[key]
    return found
