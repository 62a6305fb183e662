"""Where a row may have a part of an item: by pairs of stems, and by the windows of its code.

A single stem would meet hundreds of items at each word of a corpus. Two that stand near each other,
in either order, meet a few, and a rephrasing still has many such pairs.
"""

import re
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.leaks.grader import Features
from genx_metric.detection.leaks.items import ItemRole
from genx_metric.detection.leaks.lexicon import Floats, stock_counts
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.suite import ANSWER, FIELD, QUESTION, Suite, own_weights
from genx_metric.detection.leaks.tokens import WORD, Tokens, stems_of
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.kernels.native import (
    Bytes,
    Int32s,
    Int64s,
    first_bit,
    flat_kernel,
    get,
    inlined,
    padded,
    prefetch,
    put,
)
from genx_metric.kernels.skeletons import skeletons
from genx_metric.kernels.texts import Texts

_MOST_TERMS = 32
_AHEAD = 12
"""How many hits ahead the postings are prefetched."""
_FULL = 250
"""What a query's weights add up to."""

_REPHRASED, _COPIED = LEAK_LIMITS.rephrased, LEAK_LIMITS.copied
_CODE = re.compile(
    r"^\s*(?:return|def|print)\b|\b(?:return|function|SELECT)\b.*[(\[=*+;]", re.MULTILINE
)


class Pairs(NamedTuple):
    """Parts, each with a window of a row, which is a range of the rows' tokens."""

    parts: Integers
    rows: Integers
    starts: Integers
    ends: Integers
    code_shares: Floats
    """How much of the item's code is there, whatever its names."""
    code_weights: Floats
    """What all of that code weighs."""

    def only(self, chosen: Integers | Mask | slice) -> "Pairs":
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        return Pairs._make(column[chosen] for column in self)


class _QueryKeys(NamedTuple):
    """Keys, each with its query and two terms. A term is a position in the last two arrays."""

    keys: Hashes
    queries: Integers
    terms: tuple[Integers, Integers]
    numbers: Integers
    """Within its query."""
    weights: Integers


class _Chains(NamedTuple):
    queries: Integers
    rows: Integers
    starts: Integers
    ends: Integers
    weights: Integers


class ChainIndex:
    """An inverted index that finds where rows have much of a query's weight close together.

    A query has up to 32 weighted terms, and a key stands for one or two of them. Hits on a query
    form a chain until more than `gap` tokens pass without one, so more text around a chain can only
    add to it. `bars` has the weight that a chain needs, for each query.
    """

    def __init__(self, given: _QueryKeys, bars: Integers, gap: int) -> None:
        keys, queries, (first, second), numbers, weights = given
        terms = (weights << 10 | numbers)[first] | (weights << 18 | numbers << 5)[second]
        order = np.argsort(keys)
        self._postings, keys = (queries << 34 | bars[queries] << 26 | terms)[order], keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=np.uint64(0)))
        self._starts = np.append(starts, len(keys)).astype(np.int32)
        self.keys = keys[starts]
        self._table, self._query_count = HashTable.of(self.keys), len(bars)
        self._gap = gap

    def search(self, keys: Hashes, places: Integers, row_starts: Integers) -> _Chains:
        """Each key stands at a place, and those rise."""
        # Rows are moved so far apart that no chain spans two.
        shifts = (self._gap + 2) * np.arange(1, len(row_starts) + 1)
        ranges, spaced = np.empty(2 * len(keys), np.int32), np.empty(len(keys), np.int64)
        hits = self._table.find(keys), places
        spaced = spaced[: _locate(hits, self._starts, row_starts, shifts, ranges, spaced)]
        room = 1024 + 2 * len(spaced)
        while True:
            found, state = np.empty(4 * room, np.int32), np.zeros(4 * self._query_count, np.int32)
            count = _follow(self._postings, ranges, spaced, self._gap, state, found)
            if count <= room:
                break
            room = count
        queries, starts, ends, weights = found[: 4 * count].reshape(-1, 4).T.astype(np.int64)
        rows = (row_starts + shifts).searchsorted(starts, "right") - 1
        return _Chains(queries, rows, starts - shifts[rows], ends - shifts[rows] + 1, weights)


def _scaled(queries: Integers, weights: np.ndarray) -> Integers:
    """Terms' weights as whole numbers, which add up to `_FULL` or a little less for each query."""
    return (_FULL * weights / np.bincount(queries, weights)[queries]).astype(np.int64)


def _ranks_in(groups: Integers) -> Integers:
    """Each entry's position in its group, if the groups rise."""
    return np.arange(len(groups)) - offsets_of(np.bincount(groups))[groups]


@flat_kernel
def _locate(
    hits: tuple[Int32s, Integers],
    starts: Int32s,
    row_starts: Integers,
    shifts: Integers,
    ranges: Int32s,
    spaced: Integers,
) -> int:
    """For the keys that have a number, their postings' range and their shifted place."""
    (numbers, places), count, row = hits, 0, 0
    for hit in range(len(numbers)):
        prefetch(starts, numbers[min(hit + _AHEAD, len(numbers) - 1)])
        while get(places, hit) >= get(row_starts, row + 1):
            row += 1
        number = max(0, numbers[hit])
        put(ranges, 2 * count, get(starts, number))
        put(ranges, 2 * count + 1, get(starts, number + (numbers[hit] >= 0)))
        put(spaced, count, get(places, hit) + get(shifts, row))
        count += numbers[hit] >= 0
    return count


@flat_kernel
def _follow(
    postings: Int64s, ranges: Int32s, places: Integers, gap: int, state: Int32s, found: Int32s
) -> int:
    """A query's state is its chain's last place, its first, its terms' bits, and its weight.

    Above the weight stands the chain's number in `found`, from 1, once it has reached the bar.
    """
    count = 0
    for hit in range(len(places)):
        at = get(places, hit)
        prefetch(postings, get(ranges, 2 * min(hit + _AHEAD, len(places) - 1)))
        for place in range(get(ranges, 2 * hit), get(ranges, 2 * hit + 1)):
            posting = get(postings, place)
            own, first, second = 4 * (posting >> 34), 1 << (posting & 31), 1 << (posting >> 5 & 31)
            goes_on = at - get(state, own) <= gap
            start = get(state, own + 1) if goes_on else at
            bits, weight = get(state, own + 2) * goes_on, get(state, own + 3) * goes_on
            weight += (posting >> 10 & 255) * (bits & first == 0)
            weight += (posting >> 18 & 255) * ((bits | first) & second == 0)
            if weight & 255 >= posting >> 26 & 255:
                if weight < 256:
                    count += 1
                    weight |= count << 8
                slot = 4 * (weight >> 8) - 4
                if slot < len(found):
                    put(found, slot, own >> 2)
                    put(found, slot + 1, start)
                    put(found, slot + 2, at)
                    put(found, slot + 3, weight & 255)
            put(state, own, at)
            put(state, own + 1, start)
            put(state, own + 2, bits | first | second)
            put(state, own + 3, weight)
    return count


class StemSearch:
    """Finds a part's wording by pairs of its rarer stems."""

    def __init__(self, suite: Suite, *, rephrased: bool) -> None:
        self._reach = (_REPHRASED if rephrased else _COPIED).tokens
        chosen, is_loose, texts, places = _texts_to_find(suite, rephrased)
        weights = suite.own_weights[places]
        kept = weights >= _floors(texts, weights, is_loose)[texts]
        texts, places, weights = texts[kept], places[kept], weights[kept]
        # A long text is cut evenly into queries.
        sizes = np.bincount(texts, minlength=len(chosen))
        counts = -(-sizes // _MOST_TERMS)
        queries = offsets_of(counts)[texts] + _ranks_in(texts) * counts[texts] // sizes[texts]
        self._parts, is_loose = np.repeat(chosen, counts), np.repeat(is_loose, counts)
        self._index = self._indexed(suite, queries, places, is_loose)
        self._filter = np.zeros(2 ** max(10, len(self._index.keys).bit_length() + 1), np.uint8)
        _fill_filter(self._index.keys, self._filter)

    def find(self, tokens: Tokens) -> tuple[Pairs, Features]:
        """The chains, and how much of their queries they have."""
        room = len(tokens.stems) * self._reach + 1
        keys, places = np.empty(room, np.uint64), np.empty(room, np.int64)
        count = _pair_keys(
            tokens, self._reach, LEAK_LIMITS.close_tokens, self._filter, keys, places
        )
        chains = self._index.search(keys[:count], places[:count], tokens.offsets)
        starts = np.maximum(chains.starts - LEAK_LIMITS.close_tokens, tokens.offsets[chains.rows])
        no_code, shares = np.zeros(len(starts), np.float32), chains.weights / _FULL
        pairs = Pairs(
            self._parts[chains.queries], chains.rows, starts, chains.ends, no_code, no_code
        )
        return pairs, {
            "chain_share": shares,
            "chain_weight": shares * self._weights[chains.queries],
        }

    def _indexed(
        self, suite: Suite, queries: Integers, places: Integers, is_loose: Mask
    ) -> ChainIndex:
        """From the places of each query's terms."""
        (first, second), is_close = _term_pairs(suite.tokens, queries, places, is_loose[queries])
        # A stem that stands twice in a query is one term, under the number of its first use.
        terms, ids = np.empty(len(places), np.int64), suite.ids[places]
        _find_first_uses(queries, ids, np.full(suite.stem_weights.shape[1], -1), terms)
        own = suite.own_weights[places] * (terms == np.arange(len(terms)))
        weights, numbers = _scaled(queries, own), _ranks_in(queries)
        limits, self._weights = LEAK_LIMITS, np.bincount(queries, own, len(is_loose))
        loose = limits.rephrased_share / (1 + self._weights / limits.halving_weight)
        # The bar goes by what a copy would reach.
        in_copy = np.zeros(len(terms), bool)
        in_copy[terms[first[is_close]]] = in_copy[terms[second[is_close]]] = True
        reached = np.bincount(queries, weights * in_copy, len(is_loose))
        bars = (np.where(is_loose, loose, limits.copy_share) * reached).astype(np.int64)
        stems, both = suite.tokens.stems[places], (terms[first], terms[second])
        keys = stems[first] + stems[second] | np.uint64(1)
        return ChainIndex(
            _QueryKeys(keys, queries[first], both, numbers, weights), bars, LEAK_LIMITS.chain_gap
        )


@flat_kernel
def _find_first_uses(queries: Integers, ids: Int32s, latest: Int64s, firsts: Int64s) -> None:
    for at in range(len(ids)):
        first = latest[ids[at]]
        firsts[at] = latest[ids[at]] = first if first >= 0 and queries[first] == queries[at] else at


def _term_pairs(
    tokens: Tokens, queries: Integers, places: Integers, is_loose: Mask
) -> tuple[Integers, Mask]:
    """The two terms of each key, and whether they are as close as a row's must be."""
    is_content = tokens.is_content[places]
    # "of the" is in every row, and needless beside two content words.
    is_filler = ~is_content & (tokens.kinds[places] == WORD)
    is_filler &= np.bincount(queries, is_content)[queries] > 1
    reach = np.where(is_loose, _REPHRASED.tokens, _COPIED.tokens)
    pairs, closeness = [], []
    for step in range(1, _REPHRASED.terms + 1):
        are_content, loose = is_content[step:] & is_content[:-step], is_loose[step:]
        is_close = places[step:] - places[:-step] <= np.where(
            are_content, reach[step:], LEAK_LIMITS.close_tokens
        )
        is_pair = (queries[step:] == queries[:-step]) & ~(is_filler[step:] & is_filler[:-step])
        is_pair &= (is_close & (loose | (step <= _COPIED.terms))) | (are_content & loose)
        firsts = np.flatnonzero(is_pair)
        pairs.append(np.stack([firsts, firsts + step]))
        closeness.append(is_close[firsts])
    return np.concatenate(pairs, axis=1), np.concatenate(closeness)


def _texts_to_find(suite: Suite, rephrased: bool) -> tuple[Integers, Mask, Integers, Integers]:
    """Each text's part and whether it may be rephrased; and for their tokens, the text and place.

    A light question is a text twice: alone, if it is distinctive, and with its options.
    """
    parts = suite.parts
    offsets, segments = suite.tokens.offsets, np.flatnonzero(suite.roles == ItemRole.OPTION)
    owners = suite.item_segments.searchsorted(segments, "right") - 1
    first, last = owners.searchsorted(parts.items), owners.searchsorted(parts.items, "right")
    is_light = suite.sum(suite.own_weights, parts.starts, parts.ends) < LEAK_LIMITS.generic_weight
    alone = np.flatnonzero(parts.is_distinctive)
    joined = np.flatnonzero(
        (is_light | (parts.is_distinctive == 0)) & (parts.kinds == QUESTION) & (first < last)
    )
    chosen = np.concatenate([alone, joined])
    texts, places = ranges(parts.starts[chosen], parts.ends[chosen])
    more = ranges(offsets[segments[first[joined]]], offsets[segments[last[joined] - 1] + 1])
    texts, places = np.append(texts, len(alone) + more[0]), np.append(places, more[1])
    order = np.argsort(texts, kind="stable")
    is_loose = (parts.kinds[chosen] <= FIELD) & (np.arange(len(chosen)) < len(alone)) & rephrased
    return chosen, is_loose, texts[order], places[order]


def _floors(texts: Integers, weights: Floats, is_loose: Mask) -> Floats:
    """For each text, the least weight of a term."""
    sizes = np.bincount(texts)
    ordered = np.sort(texts << 32 | weights.view(np.int32))
    needed = sizes // np.where(is_loose, _REPHRASED.stride, _COPIED.stride) + 1
    needed = np.minimum(sizes, np.maximum(LEAK_LIMITS.least_terms, needed))
    return np.minimum(
        ordered[sizes.cumsum() - needed].astype(np.int32).view(np.float32),
        np.where(is_loose, _REPHRASED.weight, _COPIED.weight),
    )


class CodeSearch:
    """Finds code under other names, by the windows of its tokens that renaming leaves alone."""

    def __init__(self, suite: Suite) -> None:
        parts, self._words = suite.parts, stems_of(LEAK_LIMITS.code_words)
        counts = suite.sum(np.isin(suite.tokens.stems, self._words), parts.starts, parts.ends)
        likely = np.flatnonzero((counts > 0) & (parts.kinds <= ANSWER))
        texts = {n: suite.text(parts.starts[n], parts.ends[n]) for n in likely.tolist()}
        texts = {n: text for n, text in texts.items() if _CODE.search(text)}
        hashes, offsets, _ = skeletons(Texts.of(texts.values()))
        self._parts, sizes = np.array([*texts], np.int64), np.diff(offsets)
        queries = np.repeat(np.arange(len(texts)), sizes)
        items = parts.items[self._parts][queries]
        windows = np.unique(hashes, return_inverse=True)[1]
        keys = suite.item_benchmarks[items] * len(hashes) + windows
        once_an_item = sorted_set(keys * len(suite) + items) // len(suite)
        levels = once_an_item.searchsorted(keys, "right") - once_an_item.searchsorted(keys)
        weights = own_weights(np.ones(len(keys), np.float32), levels, stock_counts(hashes))
        self._weights = np.bincount(queries, weights, len(texts)).astype(np.float32)
        # Of long code, windows are drawn evenly.
        numbers = _ranks_in(queries) * np.minimum(sizes, _MOST_TERMS)[queries] // sizes[queries]
        kept = np.unique(queries * _MOST_TERMS + numbers, return_index=True)[1]
        kept = kept[sizes[queries[kept]] >= LEAK_LIMITS.least_code_windows]
        queries, whole, own = (
            queries[kept],
            _scaled(queries[kept], weights[kept]),
            np.arange(len(kept)),
        )
        postings = _QueryKeys(hashes[kept], queries, (own, own), numbers[kept], whole)
        bars = np.full(len(texts), int(_FULL * LEAK_LIMITS.code_share))
        self._index = ChainIndex(postings, bars, LEAK_LIMITS.code_chain_gap)
        self._full = np.bincount(queries, whole, len(texts))
        self._longest = 2 * (parts.ends - parts.starts)[self._parts]

    def find(self, texts: Texts, tokens: Tokens) -> Pairs:
        """Only rows with one of `LeakLimits.code_words` are lexed."""
        has_word = np.zeros(len(texts), bool)
        if len(self._index.keys):
            _find_rows_with(self._words, tokens.stems, tokens.offsets, has_word)
        rows = np.flatnonzero(has_word)
        firsts, lasts = texts.offsets[rows], texts.offsets[rows + 1]
        pieces = (
            texts.data.data[a:b] for a, b in zip(firsts.tolist(), lasts.tolist(), strict=True)
        )
        chosen = Texts(padded(*pieces), offsets_of(lasts - firsts))
        hashes, offsets, window_ends = skeletons(chosen)
        chains = self._index.search(hashes, np.arange(len(hashes)), offsets)
        rows, shift = rows[chains.rows], (firsts - chosen.offsets[:-1])[chains.rows]
        edges = np.stack([window_ends[chains.starts], window_ends[chains.ends - 1]]) + shift
        starts, ends = tokens.starts.searchsorted(edges.astype(np.int32))
        starts = np.maximum(starts - LEAK_LIMITS.least_code_windows, tokens.offsets[rows])
        ends = np.minimum(ends, starts + self._longest[chains.queries])
        shares = (chains.weights / self._full[chains.queries]).astype(np.float32)
        parts, weights = self._parts[chains.queries], self._weights[chains.queries]
        return Pairs(parts, rows, starts, ends, shares, weights)


@flat_kernel
def _find_rows_with(words: Hashes, stems: Hashes, offsets: Int64s, found: Mask) -> None:
    for row in range(len(found)):
        count = 0
        for word in words:
            for at in range(offsets[row], offsets[row + 1]):
                count += stems[np.uint64(at)] == word
        found[row] = count > 0


@inlined
def _bit_of(key: int, bits: Bytes) -> tuple[int, int]:
    """A Bloom filter's byte for a key, and two bits in it."""
    return key >> 32 & len(bits) - 1, 1 << (key >> 1 & 7) | 1 << (key >> 4 & 7)


@flat_kernel
def _fill_filter(keys: Hashes, bits: Bytes) -> None:
    for at in range(len(keys)):
        byte, mask = _bit_of(get(keys, at), bits)
        put(bits, byte, get(bits, byte) | mask)


@flat_kernel
def _pair_keys(
    tokens: Tokens, reach: int, close_reach: int, bits: Bytes, keys: Hashes, places: Int64s
) -> int:
    """The pairs that pass a Bloom filter, each at its second token. It gives their number."""
    count = 0
    for row in range(len(tokens.offsets) - 1):
        first, content = get(tokens.offsets, row), 0
        for at in range(first, get(tokens.offsets, row + 1)):
            stem, is_content = get(tokens.stems, at), get(tokens.is_content, at)
            close = (1 << min(close_reach, at - first)) - 1
            partners = close | content & ((1 << reach) - 1) * is_content
            content = content << 1 | is_content
            while partners:
                key = stem + get(tokens.stems, at - 1 - first_bit(partners)) | 1
                byte, mask = _bit_of(key, bits)
                put(keys, count, key)
                put(places, count, at)
                count, partners = count + (get(bits, byte) & mask == mask), partners & partners - 1
    return count
