"""The exact half of a scan: each longest run of the queries' words, and the rows that contain it.

A *key* is something whose rows are counted: a state of the automaton, a document of the baseline's
sample, or a secret. For a state, those are the rows with the longest run that was seen in it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of
from genx_metric.corpus.words import RarityScale
from genx_metric.kernels.hash_table import Hashes, HashTable
from genx_metric.kernels.native import kernel
from genx_metric.kernels.texts import Texts
from genx_metric.scan.search.automaton import Automaton, advance
from genx_metric.scan.search.queries import Phrase, QueryPatterns
from genx_metric.scan.search.secrets import SecretSearch
from genx_metric.scan.search.shortlist import ranks
from genx_metric.scan.search.words import Words, hash_words, split_words

CONTAINING_ROW = np.dtype(
    [
        ("key", np.int32),
        ("size", np.int32),
        ("row", np.int64),
        ("start", np.int64),
        ("end", np.int64),
    ]
)
"""A row that contains a key's run of `size` words, from byte `start` to byte `end`."""
ContainingRows = NDArray[np.void]

_BUCKET_BITS = 16
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SECRET_BYTES = 200
"""The passage that is kept for a secret starts this far before its end."""


@dataclass
class MatchCounts:
    """What a stretch of the corpus has of the queries. Arrays go by key, unless they say so."""

    longest: Integers
    """The number of words in the longest run that was seen."""
    row_counts: Integers
    """How many rows contain that run."""
    rows_before: Integers
    """How many such rows earlier stretches are known to have. They need not be listed again."""
    span_documents: Integers
    """How many documents have the state's run of `min_span` words."""
    word_counts: Integers
    """By word."""
    buckets: Integers
    """All words by the first bits of their hashes, which tells a small corpus's rarest."""
    digest: int = 0
    """The sum of the rows' digests, which does not depend on their order."""

    @staticmethod
    def empty(keys: int, words: int) -> "MatchCounts":
        rows, before, documents = np.zeros((3, keys), np.int64)
        by_word, buckets = np.zeros(words, np.int64), np.zeros(2**_BUCKET_BITS, np.int64)
        return MatchCounts(np.zeros(keys, np.int32), rows, before, documents, by_word, buckets)

    def add(self, later: "MatchCounts") -> None:
        """Count the next stretch too. Arrays are replaced, as a running job may be copying them."""
        longest = np.maximum(self.longest, later.longest)
        self.row_counts = self.row_counts * (self.longest == longest)
        self.row_counts += later.row_counts * (later.longest == longest)
        self.longest = longest
        self.span_documents += later.span_documents
        self.word_counts += later.word_counts
        self.buckets += later.buckets
        self.digest = (self.digest + later.digest) % 2**64


class _StateTables(NamedTuple):
    """What `_follow_rows` knows of each of the automaton's states."""

    counted: Integers
    """The nearest state along its links whose rows are counted: a span's or a phrase's."""
    spans: Integers
    """The state of its last `min_span` words."""
    uses: Integers
    """How often the queries have its runs."""
    kept: Integers
    listed: Integers
    """By key: for how many rows the text is kept in any case, and for how many the id."""


class _Counters(NamedTuple):
    """The arrays of `MatchCounts` that `_follow_rows` updates."""

    longest: Integers
    row_counts: Integers
    rows_before: Integers
    span_documents: Integers


class _WordRows(NamedTuple):
    """A batch, with its words as the automaton numbers them."""

    words: Integers
    offsets: Integers
    is_sampled: Mask


class WordingSearch:
    """Follows a corpus through the automaton of all the queries' texts and phrases.

    A `sampled` document would only find itself. So it is kept whole, as its copies are, and is left
    out of the automaton's matches.
    """

    def __init__(self, patterns: QueryPatterns, sampled: Sequence[str]) -> None:
        self.min_span, self._limits = patterns.options.min_span, patterns.limits
        self._long_span = patterns.options.thresholds.long_span_words
        phrases = (phrase.words for phrase in patterns.phrases)
        spelt = list(dict.fromkeys(chain.from_iterable(chain(patterns.texts, phrases))))
        hashes = hash_words(spelt)
        distinct = np.unique(hashes)
        self._vocabulary, self._edge = HashTable.of(distinct), len(distinct)
        number = dict(zip(spelt, distinct.searchsorted(hashes).tolist(), strict=True))

        def numbered(phrase: Phrase) -> list[int]:
            edge = [self._edge] * phrase.is_whole  # It stands before and after every document.
            return [*edge, *map(number.__getitem__, phrase.words), *edge]

        runs = [*map(numbered, [*(Phrase(text, 0) for text in patterns.texts), *patterns.phrases])]
        words, offsets = np.fromiter(chain(*runs), np.int32), offsets_of(map(len, runs))
        self.automaton = Automaton.of(words, offsets)
        # Every run is followed from the start, because no word comes after a -1.
        states = self.automaton.follow(np.insert(words, offsets[1:], -1))[0]
        starts = (offsets + np.arange(len(offsets)))[len(patterns.texts) :]
        self._prefixes = states[: starts[0]]
        self._digests = np.unique(row_digests(split_words(Texts.of(sampled))))
        self._secrets = SecretSearch(patterns.secrets, patterns.options.secret_patterns)
        self._first_sampled = len(self.automaton.link)
        self._first_secret = self._first_sampled + len(self._digests)
        self._key_count = self._first_secret + len(self._secrets)
        other_keys = np.ones(self._key_count - self._first_sampled, np.int32)
        self._whole = np.append(self.automaton.length, other_keys)
        self._tables = self._state_tables(patterns, phrase_states=states[starts[1:] - 2])

    def _state_tables(self, patterns: QueryPatterns, phrase_states: Integers) -> _StateTables:
        automaton, limits = self.automaton, self._limits
        kept = np.zeros(self._key_count, np.int32)
        np.maximum.at(kept, phrase_states, np.array([p.kept for p in patterns.phrases], np.int32))
        kept[self._first_sampled :] = limits.kept_common
        sizes = np.array([len(text) + 1 for text in patterns.texts], np.int64)
        is_reported = np.repeat(np.array([*patterns.texts.values()], bool), sizes)
        listed = np.maximum(kept, limits.kept_common)
        listed[np.flatnonzero(automaton.uses(self._prefixes[is_reported]))] = limits.listed
        listed[self._first_sampled : self._first_secret] = limits.listed
        is_counted = (automaton.length >= self.min_span) | (kept[: self._first_sampled] > 0)
        return _StateTables(
            counted=automaton.nearest(is_counted),
            spans=automaton.gram_states(self.min_span),
            uses=automaton.uses(self._prefixes),
            kept=kept,
            listed=listed,
        )

    def new_counts(self) -> MatchCounts:
        return MatchCounts.empty(self._key_count, self._edge)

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
        """For each word, the state of `min_span` words from there on; 0 if no query has them."""
        n = self.min_span
        states, sizes = self.automaton.follow(words)
        found = np.zeros(len(words), np.int32)
        found[: max(0, len(words) - n + 1)] = (self._tables.spans[states] * (sizes >= n))[n - 1 :]
        return found

    def read(
        self, texts: Texts, words: Words, digests: Hashes, counts: MatchCounts
    ) -> ContainingRows:
        """Add a batch to `counts`, and give its rows that contain a key, counted from its start."""
        numbers, is_sampled = self._vocabulary.find(words.hashes), np.isin(digests, self._digests)
        _count_words(words.hashes, numbers, counts.word_counts, counts.buckets)
        counts.digest = (counts.digest + int(digests.sum(dtype=np.uint64))) % 2**64
        runs = self._runs(texts, words, _WordRows(numbers, words.offsets, is_sampled), counts)
        rows = np.flatnonzero(is_sampled)
        keys = self._first_sampled + self._digests.searchsorted(digests[rows])
        others = [_containing_rows(keys, 1, rows, 0, np.diff(texts.offsets)[rows])]
        if len(self._secrets):
            secrets, having, ends = self._secrets.find(texts)
            starts = np.maximum(ends - _SECRET_BYTES, 0)
            others.append(_containing_rows(self._first_secret + secrets, 1, having, starts, ends))
        for part in others:
            counts.longest[part["key"]] = 1
            np.add.at(counts.row_counts, part["key"], 1)
        return np.concatenate([runs, *others])

    def _runs(
        self, texts: Texts, words: Words, batch: _WordRows, counts: MatchCounts
    ) -> ContainingRows:
        counters = _Counters(
            counts.longest, counts.row_counts, counts.rows_before, counts.span_documents
        )
        found = _follow_rows(
            self.automaton, self._tables, counters, batch, self._edge, self.min_span
        )
        keys, sizes, rows, ends = np.array(found, np.int64).reshape(-1, 4).T
        first = np.maximum(ends - sizes, words.offsets[rows])
        last = np.minimum(ends, words.offsets[rows + 1]) - 1
        shifts = texts.offsets[rows]
        return _containing_rows(
            keys, sizes, rows, words.starts[first] - shifts, words.ends[last] - shifts
        )

    def prune(self, rows: ContainingRows, counts: MatchCounts) -> tuple[ContainingRows, Mask, Mask]:
        """The rows that matter, sorted; those whose text is kept; and each span's first.

        A run that is not maximal now never will be, so its rows can go at any time.
        """
        states, sizes = self.automaton.longest_suffixes(counts.longest[: self._first_sampled])
        states, sizes = states[self._prefixes], sizes[self._prefixes]
        is_maximal = (sizes >= self.min_span) & (np.append(sizes[1:], 0) <= sizes)
        is_span = np.zeros(self._key_count, bool)
        is_span[states[is_maximal]] = True
        rows = rows[rows["size"] == counts.longest[rows["key"]]]
        rows = rows[np.lexsort((rows["row"], rows["key"]))]
        keys, size, limits = rows["key"], rows["size"], self._limits
        rank, is_span = ranks(keys) + counts.rows_before[keys], is_span[keys]
        kept = np.where(size < self._long_span, limits.kept, limits.kept_common) * is_span
        has_text = rank < np.maximum(kept, self._tables.kept[keys] * (size == self._whole[keys]))
        stays = has_text | ((is_span | self.is_sampled(keys)) & (rank < self._tables.listed[keys]))
        return rows[stays], has_text[stays], (is_span & (rank == 0))[stays]


class CorpusFacts:
    """What a finished scan knows of the whole corpus, which its candidates alone could not tell.

    Texts go by the `numbers` of their words, and documents by their rows in the corpus.
    """

    def __init__(
        self, search: WordingSearch, counts: MatchCounts, rows: ContainingRows, row_count: int
    ) -> None:
        self._search, self._counts, self.row_count = search, counts, row_count
        self.fingerprint = f"{counts.digest:016x}"
        self._keys, self._rows = (np.ascontiguousarray(rows[n]) for n in ("key", "row"))
        sampled = search.is_sampled(self._keys)
        self._sampled = dict(
            zip(*(a[sampled].tolist() for a in (self._rows, self._keys)), strict=True)
        )
        states = len(search.automaton.link)
        _, self._suffixes = search.automaton.longest_suffixes(counts.longest[:states])
        self._scale = RarityScale.of(counts.buckets[counts.buckets > 0])

    def numbers(self, folded: Sequence[str]) -> Integers:
        return self._search.numbers(folded)

    def rarities(self, words: Integers, rare_one_in: float) -> NDArray[np.float64]:
        """As `WordIndex.rarities`."""
        counts = self._counts.word_counts[words[words >= 0]]
        return self._scale.rarities(words >= 0, counts, rare_one_in)

    def depths(self, words: Integers) -> Integers:
        """From each word on, the length of the longest run that an unsampled document has."""
        states, sizes = self._search.automaton.follow(words)
        places = np.arange(len(words))
        starts = places + 1 - np.minimum(sizes, self._suffixes[states])
        return np.maximum(starts.searchsorted(places, "right") - places, 0)

    def common_words(self, words: Integers, above: int) -> Mask:
        """As `WordIndex.common_words`."""
        n = self._search.min_span
        starts = self._counts.span_documents[self._search.grams(words)] > above
        return np.convolve(starts, np.ones(n, np.int64))[: len(words)] > 0

    def containing_rows(self, words: Integers, known: Iterable[int] = ()) -> tuple[list[int], int]:
        """The first documents that have a run, and how many there are in all.

        `known` are the candidates that have it.
        """
        states, sizes = self._search.automaton.follow(words)
        keys = {self._sampled[row] for row in known if row in self._sampled}
        if len(words) and sizes[-1] == len(words) == self._counts.longest[states[-1]]:
            keys.add(states.item(-1))
        rows = {*known}.union(*map(self._listed, keys))
        return sorted(rows), max(len(rows), int(self._counts.row_counts[[*keys]].sum()))

    def phone_count(self, normal_form: str) -> int:
        """How many documents have a phone number's digits."""
        key = self._search.phone_key(normal_form)
        return 0 if key is None else self._counts.row_counts.item(key)

    def _listed(self, key: int) -> list[int]:
        return self._rows[slice(*self._keys.searchsorted([key, key + 1]))].tolist()


def _containing_rows(*columns: Integers | int) -> ContainingRows:
    """A table of `CONTAINING_ROW` from an array or a constant for each field."""
    table = np.empty(np.broadcast(*columns).shape, CONTAINING_ROW)
    for name, column in zip(CONTAINING_ROW.names or (), columns, strict=True):
        table[name] = column
    return table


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
        buckets[hashes[at] >> np.uint64(64 - _BUCKET_BITS)] += 1
        if numbers[at] >= 0:
            counts[numbers[at]] += 1


@kernel
def _follow_rows(
    automaton: Automaton,
    tables: _StateTables,
    counters: _Counters,
    rows: _WordRows,
    edge: int,
    min_span: int,
) -> list[tuple[Any, ...]]:
    """For each run that a row is to be listed for: its key and size, the row, and the next word."""
    edges, link, length, _ = automaton
    counted, spans, uses, kept, listed = tables
    longest, row_counts, rows_before, span_documents = counters
    words, offsets, is_sampled = rows
    found: list[tuple[Any, ...]] = [(0, 0, 0, 0)]
    found.pop()  # That only tells Numba the type.
    counted_in, span_in = np.zeros(len(link), np.int32), np.zeros(len(link), np.int32)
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
                    row_counts[key] = rows_before[key] = counted_in[key] = 0
                if counted[key] == key and own == longest[key]:
                    if counted_in[key] > row:
                        break  # The row has been counted for all shorter runs too.
                    counted_in[key] = row + 1
                    row_counts[key] += 1
                    # It is no span, if all its uses in the texts lie within a longer run.
                    may_be_span = own >= min_span and uses[key] > uses[longer]
                    room = listed[key] if may_be_span else kept[key]
                    if row_counts[key] + rows_before[key] <= room:
                        found.append((np.int64(key), np.int64(own), np.int64(row), np.int64(at)))
                longer, key = key, counted[link[key]]
                own = length[key]
    return found
