"""Where a row may have a part of an item: by pairs of stems, and by the windows of its code.

A single stem would meet hundreds of items at each word of a corpus. Two that stand near each other,
in either order, meet a few, and a rephrasing still has many such pairs.
"""

import re
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.leaks.chains import (
    FULL,
    MOST_TERMS,
    ChainIndex,
    Postings,
    ranks_in,
    scaled,
)
from genx_metric.detection.leaks.forest import Features
from genx_metric.detection.leaks.items import Role
from genx_metric.detection.leaks.lexicon import Floats, stock_counts
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.parts import ANSWER, FIELD, QUESTION, Parts
from genx_metric.detection.leaks.suite import Suite, own_weights
from genx_metric.detection.leaks.tokens import WORD, Tokens, stems_of
from genx_metric.kernels.hash_table import Hashes, sorted_set
from genx_metric.kernels.native import (
    Bytes,
    Int64s,
    first_bit,
    flat_kernel,
    get,
    inlined,
    padded,
    put,
)
from genx_metric.kernels.skeletons import skeletons
from genx_metric.kernels.texts import Texts

_CLOSE = 2
"""Any two tokens make a pair at this distance, and two content words within `_Reach.tokens`."""
_LEAST_TERMS = 4
_GAP, _CODE_GAP = 24, 64
_LEAST_WINDOWS = 7
_CODE_WORDS = "return def function print select"
_CODE = re.compile(
    r"^\s*(?:return|def|print)\b|\b(?:return|function|SELECT)\b.*[(\[=*+;]", re.MULTILINE
)


class _Reach(NamedTuple):
    tokens: int
    """In a row."""
    terms: int
    """In a part."""
    weight: float
    stride: int
    """A stem of that weight is a term, and so are the heaviest of every so many tokens."""


_REPHRASED, _COPIED = _Reach(10, 5, 0.25, 3), _Reach(4, 2, 0.45, 3)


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
        return Pairs._make(column[chosen] for column in self)


class StemSearch:
    def __init__(self, suite: Suite, parts: Parts, *, rephrased: bool) -> None:
        self._reach = (_REPHRASED if rephrased else _COPIED).tokens
        chosen, is_loose, texts, places = _texts_to_probe(suite, parts, rephrased)
        weights = suite.own_weights[places]
        kept = weights >= _floors(texts, weights, is_loose)[texts]
        texts, places, weights = texts[kept], places[kept], weights[kept]
        # A long text is cut evenly into probes.
        sizes = np.bincount(texts, minlength=len(chosen))
        counts = -(-sizes // MOST_TERMS)
        probes = offsets_of(counts)[texts] + ranks_in(texts) * counts[texts] // sizes[texts]
        self._parts, is_loose = np.repeat(chosen, counts), np.repeat(is_loose, counts)
        self._index = self._indexed(suite, probes, places, is_loose)
        self._filter = np.zeros(2 ** max(10, len(self._index.keys).bit_length() + 1), np.uint8)
        _fill_filter(self._index.keys, self._filter)

    def find(self, tokens: Tokens) -> tuple[Pairs, Features]:
        """The chains, and how much of their probes they have."""
        room = len(tokens.stems) * self._reach + 1
        keys, places = np.empty(room, np.uint64), np.empty(room, np.int64)
        count = _pair_keys(tokens, self._reach, self._filter, keys, places)
        chains = self._index.search(keys[:count], places[:count], tokens.offsets)
        starts = np.maximum(chains.starts - _CLOSE, tokens.offsets[chains.rows])
        no_code, shares = np.zeros(len(starts), np.float32), chains.weights / FULL
        pairs = Pairs(
            self._parts[chains.probes], chains.rows, starts, chains.ends, no_code, no_code
        )
        return pairs, {"chain_share": shares, "chain_weight": shares * self._weights[chains.probes]}

    def _indexed(
        self, suite: Suite, probes: Integers, places: Integers, is_loose: Mask
    ) -> ChainIndex:
        """From the places of each probe's terms."""
        (first, second), is_close = _term_pairs(suite.tokens, probes, places, is_loose[probes])
        # A stem that stands twice in a probe is one term, under the number of its first use.
        _, firsts, groups = np.unique(probes << 32 | suite.ids[places], True, True)
        terms = firsts[groups]
        own = suite.own_weights[places] * (terms == np.arange(len(terms)))
        weights, numbers = scaled(probes, own), ranks_in(probes)
        limits, self._weights = LEAK_LIMITS, np.bincount(probes, own, len(is_loose))
        loose = limits.rephrased_share / (1 + self._weights / limits.halving_weight)
        # The bar goes by what a copy would reach.
        in_copy = np.zeros(len(terms), bool)
        in_copy[terms[first[is_close]]] = in_copy[terms[second[is_close]]] = True
        reached = np.bincount(probes, weights * in_copy, len(is_loose))
        bars = (np.where(is_loose, loose, limits.copy_share) * reached).astype(np.int64)
        stems, both = suite.tokens.stems[places], (terms[first], terms[second])
        keys = stems[first] + stems[second] | np.uint64(1)
        return ChainIndex(Postings(keys, probes[first], both, numbers, weights), bars, _GAP)


def _term_pairs(
    tokens: Tokens, probes: Integers, places: Integers, is_loose: Mask
) -> tuple[Integers, Mask]:
    """The two terms of each key, and whether they are as close as a row's must be."""
    is_content = tokens.is_content[places]
    # "of the" is in every row, and needless beside two content words.
    is_filler = ~is_content & (tokens.kinds[places] == WORD)
    is_filler &= np.bincount(probes, is_content)[probes] > 1
    reach = np.where(is_loose, _REPHRASED.tokens, _COPIED.tokens)
    pairs, closeness = [], []
    for step in range(1, _REPHRASED.terms + 1):
        are_content, loose = is_content[step:] & is_content[:-step], is_loose[step:]
        is_close = places[step:] - places[:-step] <= np.where(are_content, reach[step:], _CLOSE)
        is_pair = (probes[step:] == probes[:-step]) & ~(is_filler[step:] & is_filler[:-step])
        is_pair &= (is_close & (loose | (step <= _COPIED.terms))) | (are_content & loose)
        firsts = np.flatnonzero(is_pair)
        pairs.append(np.stack([firsts, firsts + step]))
        closeness.append(is_close[firsts])
    return np.concatenate(pairs, axis=1), np.concatenate(closeness)


def _texts_to_probe(
    suite: Suite, parts: Parts, rephrased: bool
) -> tuple[Integers, Mask, Integers, Integers]:
    """Each text's part and whether it may be rephrased; and for their tokens, the text and place.

    A light question is a text twice: alone, if it is distinctive, and with its options.
    """
    offsets, segments = suite.tokens.offsets, np.flatnonzero(suite.roles == Role.OPTION)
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
    order = np.argsort(texts << 32 | weights.view(np.int32))
    needed = sizes // np.where(is_loose, _REPHRASED.stride, _COPIED.stride) + 1
    needed = np.minimum(sizes, np.maximum(_LEAST_TERMS, needed))
    return np.minimum(
        weights[order[sizes.cumsum() - needed]],
        np.where(is_loose, _REPHRASED.weight, _COPIED.weight),
    )


class CodeSearch:
    """Finds code under other names, by the windows of its tokens that renaming leaves alone."""

    def __init__(self, suite: Suite, parts: Parts) -> None:
        self._words = stems_of(_CODE_WORDS)
        counts = suite.sum(np.isin(suite.tokens.stems, self._words), parts.starts, parts.ends)
        likely = np.flatnonzero((counts > 0) & (parts.kinds <= ANSWER))
        texts = {n: suite.text(parts.starts[n], parts.ends[n]) for n in likely.tolist()}
        texts = {n: text for n, text in texts.items() if _CODE.search(text)}
        hashes, offsets, _ = skeletons(Texts.of(texts.values()))
        self._parts, sizes = np.array([*texts], np.int64), np.diff(offsets)
        probes = np.repeat(np.arange(len(texts)), sizes)
        items = parts.items[self._parts][probes]
        windows = np.unique(hashes, return_inverse=True)[1]
        keys = suite.item_benchmarks[items] * len(hashes) + windows
        holders = sorted_set(keys * len(suite) + items) // len(suite)
        levels = holders.searchsorted(keys, "right") - holders.searchsorted(keys)
        weights = own_weights(np.ones(len(keys), np.float32), levels, stock_counts(hashes))
        self._weights = np.bincount(probes, weights, len(texts)).astype(np.float32)
        # Of long code, windows are drawn evenly.
        numbers = ranks_in(probes) * np.minimum(sizes, MOST_TERMS)[probes] // sizes[probes]
        kept = np.unique(probes * MOST_TERMS + numbers, return_index=True)[1]
        kept = kept[sizes[probes[kept]] >= _LEAST_WINDOWS]
        probes, whole, own = probes[kept], scaled(probes[kept], weights[kept]), np.arange(len(kept))
        postings = Postings(hashes[kept], probes, (own, own), numbers[kept], whole)
        bars = np.full(len(texts), int(FULL * LEAK_LIMITS.code_share))
        self._index = ChainIndex(postings, bars, _CODE_GAP)
        self._full = np.bincount(probes, whole, len(texts))
        self._longest = 2 * (parts.ends - parts.starts)[self._parts]

    def find(self, texts: Texts, tokens: Tokens) -> Pairs:
        """Lexing every row would double the time, and few functions lack all of `_CODE_WORDS`."""
        words = self._words if len(self._index.keys) else ()
        places = np.concatenate([[], *(np.flatnonzero(tokens.stems == word) for word in words)])
        rows = sorted_set(tokens.offsets.searchsorted(places.astype(np.int64), "right") - 1)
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
        starts = np.maximum(starts - _LEAST_WINDOWS, tokens.offsets[rows])
        ends = np.minimum(ends, starts + self._longest[chains.probes])
        shares = (chains.weights / self._full[chains.probes]).astype(np.float32)
        parts, weights = self._parts[chains.probes], self._weights[chains.probes]
        return Pairs(parts, rows, starts, ends, shares, weights)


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
def _pair_keys(tokens: Tokens, reach: int, bits: Bytes, keys: Hashes, places: Int64s) -> int:
    """The pairs that pass a Bloom filter, each at its second token. It gives their number."""
    count = 0
    for row in range(len(tokens.offsets) - 1):
        first, content = get(tokens.offsets, row), 0
        for at in range(first, get(tokens.offsets, row + 1)):
            stem, is_content = get(tokens.stems, at), get(tokens.is_content, at)
            close = (1 << min(_CLOSE, at - first)) - 1
            partners = close | content & ((1 << reach) - 1) * is_content
            content = content << 1 | is_content
            while partners:
                key = stem + get(tokens.stems, at - 1 - first_bit(partners)) | 1
                byte, mask = _bit_of(key, bits)
                put(keys, count, key)
                put(places, count, at)
                count, partners = count + (get(bits, byte) & mask == mask), partners & partners - 1
    return count
