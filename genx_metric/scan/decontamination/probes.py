"""What the scan looks for: probes, and the seeds that lead to them.

A probe is the words of a question, of a short question with its options, or of an answer or later
turn. Its seeds are its rarer n-grams outside templates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.kernels.hash_table import Hashes, HashTable
from genx_metric.scan.decontamination.benchmark import (
    ANSWER,
    NAMED_QUESTION,
    OPTION,
    TURN,
    Benchmark,
)
from genx_metric.scan.decontamination.sharing import gram_hashes, sums
from genx_metric.scan.shortlist import ranks as ranks_in_groups

OWN, COUNTED, FOLLOWS, ALONE = 1, 2, 4, 8
"""Flags of a probe's word: no other items share it; it is in no template; it follows the question,
as an option does; it counts even without its neighbours."""
UNIT = 100
"""The weight of a rare word."""
SHORT_WORDS = 16
FILTER_SHIFT, PATTERN_SHIFT, PATTERN_MASK = np.uint64(47), np.uint64(36), np.uint64(1023)
PATTERNS = np.bitwise_or.reduce(
    np.uint64(1) << np.random.default_rng(0).integers(64, size=(5, 1024), dtype=np.uint64)
)

_EXTENDED_WORDS = 32
"""A shorter question is also looked for together with its options."""
_BARE_WORDS = 8
"""A shorter one without options is also looked for together with what follows it."""
_LONE_WORDS = 8
"""In a shorter question or option, an edit soon leaves a word without a neighbour."""
_ENOUGH_SEEDS, _LEAST_SEEDS = 7, 3
# By the length of the n-gram:
_MOST_SEEDS = {4: None, 3: 9, 2: 3}
_SEED_WEIGHTS = {4: 2.0 * UNIT, 3: 1.75 * UNIT, 2: 1.6 * UNIT}
_SEED_HOLDERS = 12
_PLENTY_OF_SEEDS = 10
"""With so many, a probe is compared only where two are found."""
_EDITABLE_WEIGHT = 3.3 * UNIT


class Probes(NamedTuple):
    """The words of all probes, end to end."""

    words: Hashes
    weights: NDArray[np.uint8]
    flags: NDArray[np.uint8]
    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    """For each probe, its item, counted through all the benchmarks."""


class Seeds(NamedTuple):
    """An inverted index from n-grams to places in probes, behind a Bloom filter."""

    bits: Hashes
    table: HashTable
    offsets: NDArray[np.int32]
    postings: NDArray[np.int32]
    """Rows of a probe, a place in it, and how many seeds must be found before it is compared."""


class _Part(NamedTuple):
    probes: Probes
    grams: Hashes
    postings: Integers


def build_probes(benchmarks: Sequence[Benchmark]) -> tuple[Probes, Seeds]:
    """Index the benchmarks' items."""
    parts, first_item, first_probe = [], 0, 0
    for benchmark in benchmarks:
        part = _index(benchmark)
        part.probes.items[:] += first_item
        part.postings[:, 0] += first_probe
        first_item, first_probe = first_item + len(benchmark), first_probe + len(part.probes.items)
        parts.append(part)
    own = [part.probes for part in parts]
    probes = Probes(
        np.concatenate([p.words for p in own]),
        np.concatenate([p.weights for p in own]),
        np.concatenate([p.flags for p in own]),
        offsets_of(np.concatenate([np.diff(p.offsets) for p in own])),
        np.concatenate([p.items for p in own]),
    )
    grams = np.concatenate([part.grams for part in parts])
    distinct, counts = np.unique(grams, return_counts=True)
    table = HashTable.of(distinct)
    order = np.argsort(table.find(grams), kind="stable")
    postings = np.concatenate([part.postings for part in parts])[order].astype(np.int32)
    return probes, Seeds(
        _bloom_filter(distinct), table, offsets_of(counts).astype(np.int32), postings
    )


def _bloom_filter(grams: Hashes) -> Hashes:
    """Each n-gram sets one of the `PATTERNS` in one word, so that testing it takes a few steps."""
    bits = np.zeros(2 ** (64 - int(FILTER_SHIFT)), np.uint64)
    np.bitwise_or.at(bits, grams >> FILTER_SHIFT, PATTERNS[grams >> PATTERN_SHIFT & PATTERN_MASK])
    return bits


def _index(benchmark: Benchmark) -> _Part:
    segments, segment_probes, may_be_shared = _choose_segments(benchmark)
    owners, places = ranges(benchmark.offsets[segments], benchmark.offsets[segments + 1])
    lengths = np.diff(benchmark.offsets)[segments]
    owners = segment_probes[owners]
    offsets = offsets_of(np.bincount(owners, minlength=len(may_be_shared)))
    words, levels = benchmark.words[places], benchmark.levels[places]
    weights = np.rint(UNIT * benchmark.rarities(words)).astype(np.uint8)
    counted = ~benchmark.is_template()[places]
    own = benchmark.is_own()[places]
    # A question with next to nothing of its own is the shared wording itself.
    counted |= (may_be_shared & (sums(weights * counted, offsets) < UNIT))[owners]
    own |= (may_be_shared & (sums(weights * own, offsets) < UNIT))[owners] & counted
    counted &= (sums(own, offsets) > 0)[owners]
    follows = (benchmark.kinds[places] >= OPTION) & may_be_shared[owners]
    alone = np.repeat(lengths < _LONE_WORDS, lengths) & (sums(follows, offsets) > 0)[owners]
    flags = (OWN * own + COUNTED * counted + FOLLOWS * follows + ALONE * alone).astype(np.uint8)
    items = benchmark.items[places[offsets[:-1]]].astype(np.int32)
    probes = Probes(words, weights, flags, offsets, items)
    return _Part(probes, *_choose_seeds(probes, offsets_of(lengths), owners, levels))


def _choose_segments(benchmark: Benchmark) -> tuple[Integers, Integers, Mask]:
    """The segments of each probe in turn, with its number; and which probes hold a question."""
    kinds, items = benchmark.segment_kinds, benchmark.segment_items
    lengths, asked = np.diff(benchmark.offsets), benchmark.kinds <= NAMED_QUESTION
    length = benchmark.count(asked & (benchmark.levels < ITEM_LIMITS.least_records))[items]
    is_bare = (benchmark.count(asked & ~benchmark.is_ordinary) == 0)[items]
    has_options = (benchmark.count(benchmark.kinds == OPTION) > 0)[items]
    has_later = (benchmark.count(benchmark.kinds >= ANSWER) > 0)[items]
    with_options = has_options & (length < _EXTENDED_WORDS) & (kinds <= OPTION)
    extended = with_options | (~has_options & has_later & (length < _BARE_WORDS))
    apart = np.isin(kinds, (NAMED_QUESTION, TURN)) & (lengths >= ITEM_LIMITS.turn_content_words)
    apart |= (kinds == ANSWER) & (lengths >= ITEM_LIMITS.answer_words)
    groups = (
        ((kinds <= NAMED_QUESTION) & ~(is_bare & has_options), items),
        (extended, items + len(benchmark)),
        (apart, np.arange(len(kinds)) + 2 * len(benchmark)),
    )
    chosen = [np.flatnonzero(wanted & (lengths > 0)) for wanted, _ in groups]
    keys = np.concatenate([key[own] for (_, key), own in zip(groups, chosen, strict=True)])
    distinct, numbers = np.unique(keys, return_inverse=True)
    return np.concatenate(chosen), numbers, distinct < 2 * len(benchmark)


def _choose_seeds(
    probes: Probes, segments: Integers, owners: Integers, levels: Integers
) -> tuple[Hashes, Integers]:
    """Seeds, and their postings. None crosses from one segment into the next.

    A longer n-gram draws fewer rows, so a probe gets shorter ones only while it has too few.
    """
    counted, count = (probes.flags & COUNTED > 0).astype(np.int16), len(probes.items)
    sizes, found = sums(counted, probes.offsets), np.zeros(count, np.int64)
    totals = sums(probes.weights, probes.offsets)
    # With its options, a question bears two edits.
    has_options = probes.flags[probes.offsets[1:] - 1] & FOLLOWS > 0
    enough: dict[int, int | Integers] = {
        4: 1,
        3: _ENOUGH_SEEDS,
        2: np.where(has_options, _ENOUGH_SEEDS, _LEAST_SEEDS),
    }
    seeds, places = [], []
    for n, wanted in (4, sizes >= SHORT_WORDS), (3, sizes > 0), (2, sizes > 0):
        at = np.flatnonzero((wanted & (found < enough[n]))[owners])
        grams = gram_hashes(probes.words[at], at.searchsorted(segments), n)
        weights = _window_sums(probes.weights[at].astype(np.int16), n)
        in_gram, own = _window_sums(counted[at], n), owners[at]
        # A template's words would draw every row that has the template.
        ranks = np.where((grams != 0) & (in_gram > 0), weights + 4 * UNIT * in_gram, 0)
        if n == 4:
            chosen = _best_in_blocks(ranks, 3) & (sizes[own] >= 3 * SHORT_WORDS)
            chosen |= _best_in_blocks(ranks, 2) & (sizes[own] < 3 * SHORT_WORDS)
        else:  # Too light a probe leaks only word for word, and needs just one seed.
            chosen = (ranks > 0) & (totals[own] >= _EDITABLE_WEIGHT)
        chosen &= (weights >= _SEED_WEIGHTS[n]) & (2 * in_gram > n)
        distinct, counts = np.unique(grams[chosen], return_counts=True)
        holders = counts[HashTable.of(distinct).find(grams[chosen])]
        chosen[chosen] = holders <= _SEED_HOLDERS + 2 * levels[at[chosen]] * (in_gram[chosen] == n)
        taken = _heaviest(np.flatnonzero(chosen), own, ranks, _MOST_SEEDS[n])
        found += np.bincount(own[taken], minlength=count)
        if n < 4:
            last = _heaviest(np.flatnonzero((ranks > 0) & (found == 0)[own]), own, ranks, 1)
            found[own[last]] = 1
            taken = np.append(taken, last)
        seeds.append(grams[taken])
        places.append(at[taken])
    at = np.concatenate(places)
    own, needed = owners[at], np.where(found >= _PLENTY_OF_SEEDS, 2, 1)
    return np.concatenate(seeds), np.stack([own, at - probes.offsets[own], needed[own]], axis=1)


def _window_sums(values: Integers, n: int) -> Integers:
    totals = values.copy()
    for shift in range(1, n):
        totals[:-shift] += values[shift:]
    return totals


def _best_in_blocks(ranks: Integers, size: int) -> Mask:
    blocks = np.append(ranks, np.zeros(-len(ranks) % size, ranks.dtype)).reshape(-1, size)
    is_best = np.zeros(len(ranks), bool)
    is_best[np.arange(0, len(ranks), size) + blocks.argmax(axis=1)] = True
    return is_best & (ranks > 0)


def _heaviest(places: Integers, owners: Integers, weights: Integers, count: int | None) -> Integers:
    """Of some places, the `count` heaviest in each probe."""
    if count is None:
        return places
    places = places[np.lexsort((-weights[places], owners[places]))]
    return places[ranks_in_groups(owners[places]) < count]
