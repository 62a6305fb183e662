"""How many different items share each word with its surroundings, for millions of words at once.

Items come as one stream of word numbers, with a 0 after each, and the offsets at which they start.
"""

from itertools import pairwise

import numpy as np
import xxhash

from genx_metric._utils.arrays import Integers, Mask, ranges

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_GRAMS_AT_ONCE = 2**20
_MOST_PARTS = 32


def sharing_levels(
    words: Integers,
    offsets: Integers,
    is_number: Mask,
    clauses: Integers,
    n: int,
    sharers: Integers | None = None,
) -> tuple[Integers, int]:
    """For each word, how many different items share it; and how many items differ.

    A word is shared through an n-gram, or else through one of the `clauses`, which are ranges of
    the stream, if that is shorter. Copies of an item count once, and so do variants that only
    change its numbers. `sharers`, if given, is filled with their `ngram_sharers`.
    """
    plain = ~is_number[words]
    forms = np.fromiter(
        (digest(words[a:b][plain[a:b]]) for a, b in pairwise(offsets.tolist())), np.uint64
    )
    distinct, owners = np.unique(forms, return_inverse=True)
    levels = ngram_sharers(words, offsets, owners, n)
    if sharers is not None:
        sharers[:] = levels
    levels = covering(levels, n)
    starts, ends = clauses[clauses[:, 1] - clauses[:, 0] < n].T
    hashes, lowest = np.zeros(len(starts), np.uint64), levels[starts]
    for shift in range(n - 1):
        inside, at = starts + shift < ends, np.minimum(starts + shift, ends - 1)
        hashes = (hashes + words[at] * inside) * _MULTIPLIER
        lowest = np.minimum(lowest, levels[at])
    counts = _count_owners(hashes, owners[offsets.searchsorted(starts, "right") - 1])
    shared = (counts > 1) & (lowest <= 1)
    which, positions = ranges(starts[shared], ends[shared])
    levels[positions] = counts[shared][which]
    return levels, int(np.count_nonzero(distinct != digest(np.zeros(1, words.dtype))))


def ngram_sharers(words: Integers, offsets: Integers, owners: Integers, n: int) -> Integers:
    """How many different owners have the n-gram that starts at each word. Each item has one."""
    length = max(0, len(words) - n + 1)
    hashes, inside = np.zeros(length, np.uint64), np.ones(length, bool)
    for shift in range(n):
        hashes += words[shift : shift + length]
        hashes *= _MULTIPLIER
        inside &= words[shift : shift + length] > 0
    # Sorting takes far more memory than the hashes do, so it gets a part of them at a time.
    part_count = min(_MOST_PARTS, 1 + length // _GRAMS_AT_ONCE)
    parts = hashes.view(np.uint8)[7::8] % part_count
    counts = np.zeros(len(words), np.int32)
    for part in range(part_count):
        at = np.flatnonzero(inside & (parts == part))
        counts[at] = _count_owners(hashes[at], owners[offsets.searchsorted(at, "right") - 1])
    return counts


def covering(counts: Integers, n: int) -> Integers:
    """For each word, the highest count of an n-gram that it is in."""
    highest = counts.copy()
    for shift in range(1, n):
        np.maximum(highest[shift:], counts[:-shift], out=highest[shift:])
    return highest


def digest(numbers: Integers) -> int:
    """A hash of some numbers in their order."""
    return xxhash.xxh3_64_intdigest(numbers.data)


def _count_owners(hashes: Integers, owners: Integers) -> Integers:
    """For each hash, how many different owners have it."""
    distinct, groups = np.unique(hashes, return_inverse=True)
    pairs = np.sort(groups << 32 | owners.astype(np.int64))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return np.bincount(pairs >> 32, minlength=len(distinct))[groups]
