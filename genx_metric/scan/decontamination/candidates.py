"""The kernels that find the windows of rows in which much of a probe stands.

They only filter. A window's `key` stands for its text less the words that the probe lacks, so that
an item or a template in a million rows is judged a few times.
"""

import numpy as np
from numpy.typing import NDArray

from genx_metric.kernels.hash_table import Hashes
from genx_metric.kernels.native import flat_kernel, get, helper
from genx_metric.kernels.texts import Texts
from genx_metric.scan.decontamination.probes import (
    ALONE,
    COUNTED,
    FILTER_SHIFT,
    FOLLOWS,
    OWN,
    PATTERN_MASK,
    PATTERN_SHIFT,
    PATTERNS,
    UNIT,
    Probes,
    Seeds,
)
from genx_metric.scan.decontamination.sharing import MULTIPLIER
from genx_metric.scan.words import Words

ROW, PROBE, START, END, CORE_START, CORE_END = range(6)
"""The columns of the candidates. The window is its core with some words around it."""
Candidates = NDArray[np.int64]

# Each is somewhat below what a verdict needs.
_SHARE, _TIGHT_SHARE, _ASKED_SHARE, _OPTION_SHARE = 0.55, 0.7, 0.5, 0.62
_LEAST_WEIGHT = 3.2 * UNIT
_TELLING_WEIGHT = 6.5 * UNIT
_RUN_WORDS = 19
_PASSAGE_WEIGHT = 22 * UNIT

_CERTAIN_WEIGHT = 7 * UNIT
"""A whole probe of this weight is judged alike whatever surrounds it."""
_TIGHT_WORDS = 20
_SLACK_WORDS = 12
_NEARBY_WORDS = 64
_CONTEXT_WORDS = 3
_SURROUNDING_WORDS = 6
_STAMP_BITS = 12
_STAMP_SHIFT = np.uint64(64 - _STAMP_BITS)


class CandidateFinder:
    """Holds the scratch arrays of one thread."""

    def __init__(self, probes: Probes, seeds: Seeds) -> None:
        self._probes, self._seeds = probes, seeds
        longest = int(np.diff(probes.offsets).max(initial=1))
        self._state = np.zeros((len(probes.items), 3), np.int64)
        self._table = np.zeros(2 ** (4 * longest).bit_length(), np.uint64)
        self._seen = np.zeros(len(self._table), np.bool_)
        self._slots = np.zeros((longest, 2), np.int64)
        self._stamps = np.zeros(2**_STAMP_BITS + 1, np.int64)
        self._position = 1

    def find(self, words: Words) -> Candidates:
        """The candidates of a batch, in the order of rows. Positions count through the batch."""
        seeds, probes = self._seeds, self._probes
        places, grams = (
            np.empty(2 * len(words.hashes), np.int64),
            np.empty(2 * len(words.hashes), np.uint64),
        )
        count = _filter(words.hashes, seeds.bits, PATTERNS, places, grams)
        numbers = seeds.table.find(grams[:count])
        places, numbers = places[:count][numbers >= 0], numbers[numbers >= 0]
        rows = words.offsets.searchsorted(places, "right") - 1
        parts, done = [np.empty((0, 6), np.int64)], 0
        while done < len(places):
            found = np.empty((4096 + len(probes.items), 6), np.int64)
            done, count = _follow_seeds(
                *(words.hashes, words.offsets, self._position, places, numbers, rows, done),
                *(seeds.offsets, seeds.postings, *probes[:4]),
                *(self._state, self._table, self._seen, self._slots, self._stamps, found),
            )
            parts.append(found[:count].copy())
        self._position += len(words.hashes)
        return np.concatenate(parts)

    def keys(self, texts: Texts, words: Words, found: Candidates) -> tuple[Hashes, Hashes]:
        """For each candidate, a hash of its window, and one of the words around its core."""
        keys, surroundings = np.empty((2, len(found)), np.uint64)
        _hash_windows(
            *(texts.data, words.hashes, words.starts, words.ends, words.offsets, found),
            *(self._probes.words, self._probes.offsets, self._table, keys, surroundings),
        )
        return keys, surroundings


@flat_kernel
def _filter(
    words: Hashes, bits: Hashes, patterns: Hashes, places: NDArray[np.int64], grams: Hashes
) -> int:
    """The n-grams of 2 to 4 words that pass the Bloom filter, with the places where they start."""
    count = 0
    one = two = three = np.uint64(0)
    for at in range(len(words)):
        own = words[np.uint64(at)] * MULTIPLIER
        four, three, two = three * MULTIPLIER + own, two * MULTIPLIER + own, one * MULTIPLIER + own
        one = own
        lacks_two = _lacking(bits, patterns, two)
        lacks_three, lacks_four = _lacking(bits, patterns, three), _lacking(bits, patterns, four)
        if min(lacks_two, lacks_three, lacks_four) == 0:
            if lacks_four == 0 and at >= 3:
                places[count], grams[count], count = at - 3, four, count + 1
            if lacks_three == 0 and at >= 2:
                places[count], grams[count], count = at - 2, three, count + 1
            if lacks_two == 0 and at >= 1:
                places[count], grams[count], count = at - 1, two, count + 1
    return count


@helper
def _lacking(bits: Hashes, patterns: Hashes, gram: np.uint64) -> np.uint64:
    return patterns[gram >> PATTERN_SHIFT & PATTERN_MASK] & ~bits[gram >> FILTER_SHIFT]


@helper
def _may_follow(
    words: Hashes,
    start: int,
    end: int,
    probe: Hashes,
    weights: NDArray[np.uint8],
    flags: NDArray[np.uint8],
    stamps: NDArray[np.int64],
) -> bool:
    """Whether a range has enough of a probe's options in any places. It costs little to ask."""
    stamps[-1] = stamp = stamps[-1] + 1
    for at in range(start, end):
        stamps[words[at] >> _STAMP_SHIFT] = stamp
    found = total = 0
    for at in range(len(probe)):
        weight = get(weights, at) * (flags[at] & FOLLOWS > 0)
        found, total = found + weight * (stamps[probe[at] >> _STAMP_SHIFT] == stamp), total + weight
    return found >= _OPTION_SHARE * total


@flat_kernel
def _follow_seeds(
    words: Hashes,
    offsets: NDArray[np.int64],
    position: int,
    places: NDArray[np.int64],
    numbers: NDArray[np.int32],
    rows: NDArray[np.int64],
    done: int,
    seed_offsets: NDArray[np.int32],
    postings: NDArray[np.int32],
    probe_words: Hashes,
    weights: NDArray[np.uint8],
    flags: NDArray[np.uint8],
    probe_offsets: NDArray[np.int64],
    state: NDArray[np.int64],
    table: Hashes,
    seen: NDArray[np.bool_],
    slots: NDArray[np.int64],
    stamps: NDArray[np.int64],
    found: Candidates,
) -> tuple[int, int]:
    """Count each probe's seeds, and compare it with a row that has enough of them close together.

    A row of `state` is where the probe's last seed stood, how many were counted, and where its
    last candidate ends. These places count from `position` before the batch.
    """
    count = 0
    for hit in range(done, len(places)):
        if count + len(state) > len(found):
            return hit, count
        at, row = places[hit], rows[hit]
        first, last = offsets[row], offsets[row + 1]
        for posting in range(seed_offsets[numbers[hit]], seed_offsets[numbers[hit] + 1]):
            probe, place, needed = postings[posting, 0], postings[posting, 1], postings[posting, 2]
            if position + at < state[probe, 2]:
                continue
            if state[probe, 0] < position + max(first, at - _NEARBY_WORDS):
                state[probe, 1] = 0
            state[probe, 0] = position + at
            state[probe, 1] += 1
            if state[probe, 1] < needed:
                continue
            state[probe, 1] = 0
            low, high = probe_offsets[probe], probe_offsets[probe + 1]
            own = probe_words[low:high], weights[low:high], flags[low:high]
            if high - low < _TIGHT_WORDS and not flags[high - 1] & FOLLOWS:
                start, end, context = _compare_in_place(words, first, last, at - place, *own)
            else:
                # There is room for inserted words, the options' letters and their reordering.
                start = max(first, at - place - _SLACK_WORDS - (high - low) // 2)
                end = min(last, at - place + _SLACK_WORDS + 3 * (high - low) // 2)
                if flags[high - 1] & FOLLOWS and not _may_follow(words, start, end, *own, stamps):
                    continue
                start, end, context = _compare(words, start, end, *own, table, seen, slots)
            if end > start:
                state[probe, 2] = position + end
                found[count, ROW], found[count, PROBE] = row, probe
                found[count, CORE_START], found[count, CORE_END] = start, end
                found[count, START] = max(first, start - context)
                found[count, END] = min(last, end + context)
                count += 1
    return len(places), count


@helper
def _clear(table: Hashes, length: int) -> int:
    """Make room for the words and bigrams of a probe. Returns the mask of the slots."""
    size = 8
    while size < 4 * length:
        size *= 2
    for slot in range(size):
        table[slot] = 0
    return size - 1


@helper
def _slot(table: Hashes, mask: int, value: np.uint64) -> int:
    """Where a hash stands in a probe's table, or else the empty slot for it."""
    slot = int(np.int64(value >> np.uint64(32))) & mask
    while table[slot] != value and table[slot] != 0:
        slot = (slot + 1) & mask
    return slot


@helper
def _compare(
    words: Hashes,
    start: int,
    end: int,
    probe: Hashes,
    weights: NDArray[np.uint8],
    flags: NDArray[np.uint8],
    table: Hashes,
    seen: NDArray[np.bool_],
    slots: NDArray[np.int64],
) -> tuple[int, int, int]:
    """The core of a range of words that has much of a probe, and how much context it needs.

    A word of the probe is there if it stands beside one of its neighbours. The core is empty if too
    little is there.
    """
    length = len(probe)
    mask, has_lone_words = _clear(table, length), False
    for slot in range(mask + 1):
        seen[slot] = False
    for at in range(length):
        pair = probe[at] * MULTIPLIER + probe[min(at + 1, length - 1)]
        slots[at, 0] = slots[at, 1] = _slot(table, mask, pair)
        table[slots[at, 0]] = pair
        if flags[at] & ALONE:
            slots[at, 1] = _slot(table, mask, probe[at])
            table[slots[at, 1]], has_lone_words = probe[at], True
    first, last, pairs = end, start, 0
    for at in range(start, end):
        if has_lone_words:
            slot = _slot(table, mask, words[at])
            seen[slot] = table[slot] != 0
            if seen[slot]:
                first, last = min(first, at), max(last, at + 1)
        if at + 1 < end:
            slot = _slot(table, mask, words[at] * MULTIPLIER + words[at + 1])
            seen[slot] = table[slot] != 0
            pairs = pairs + 1 if seen[slot] else 0
            if pairs > (length >= 2 * _TIGHT_WORDS):  # A long probe has bigrams by chance.
                first, last = min(first, at + 1 - pairs), at + 2
    own = all_own = asked = all_asked = following = all_following = telling = 0
    missing = run = longest = passage = best_passage = 0
    for at in range(length):
        weight = get(weights, at)
        goes_on = at > 0 and seen[slots[at - 1, 0]]
        is_there = goes_on or seen[slots[at, 0]] or seen[slots[at, 1]]
        missing += not is_there
        if flags[at] & FOLLOWS:
            following, all_following = following + weight * is_there, all_following + weight
            telling += weight * is_there * (probe[at] & np.uint64(1) == 0)  # Numbers tell little.
        elif flags[at] & COUNTED:
            asked, all_asked = asked + weight * is_there, all_asked + weight
            if flags[at] & OWN:
                own, all_own = own + weight * is_there, all_own + weight
            passage = passage + weight if is_there else max(0, passage - weight)
            run = run + 1 if goes_on else 0
            longest, best_passage = max(longest, run), max(best_passage, passage)
        else:
            run = 0
    if all_following:
        is_found = asked >= _ASKED_SHARE * all_asked / (1 + (telling >= _TELLING_WEIGHT))
        is_found &= following >= _OPTION_SHARE * all_following
    else:
        is_found = longest >= _RUN_WORDS or best_passage >= _PASSAGE_WEIGHT
        is_found |= asked >= _SHARE * all_asked or own >= max(_SHARE * all_own, _LEAST_WEIGHT)
    if not is_found:
        return 0, 0, 0
    if missing or last - first != length:
        return first, last, _CONTEXT_WORDS
    return first, last, 0 if own >= _CERTAIN_WEIGHT else 1


@helper
def _compare_in_place(
    words: Hashes,
    start: int,
    end: int,
    origin: int,
    probe: Hashes,
    weights: NDArray[np.uint8],
    flags: NDArray[np.uint8],
) -> tuple[int, int, int]:
    """`_compare` for a short probe, whose words must stand about where a seed puts them."""
    first, last, kept, lost, missing, moved, absent = end, start, 0, 0, 0, 0, 0
    for place in range(len(probe)):
        found = -1
        for shift in (0, 1, -1, 2, -2, 3, -3):
            at = origin + place + shift
            if start <= at < end and words[at] == probe[place]:
                found, moved = at, moved + (shift != 0)
                break
        if found >= 0:
            first, last = min(first, found), max(last, found + 1)
            kept += get(weights, place) * (flags[place] & (COUNTED | OWN) > 0)
        elif flags[place] & OWN:
            lost, missing = lost + get(weights, place), missing + 1
            if missing > 1 + len(probe) // 5:
                return 0, 0, 0
        else:
            absent += 1
    if not (missing or moved or absent):
        return first, last, 0 if kept >= _CERTAIN_WEIGHT else 1
    if not (missing or moved) or kept >= max(_TIGHT_SHARE * (kept + lost), _LEAST_WEIGHT):
        return first, last, _CONTEXT_WORDS
    return 0, 0, 0


@flat_kernel
def _hash_windows(
    data: NDArray[np.uint8],
    words: Hashes,
    starts: NDArray[np.int32],
    ends: NDArray[np.int32],
    offsets: NDArray[np.int64],
    found: Candidates,
    probe_words: Hashes,
    probe_offsets: NDArray[np.int64],
    table: Hashes,
    keys: Hashes,
    surroundings: Hashes,
) -> None:
    for number in range(len(found)):
        row, probe = found[number, ROW], found[number, PROBE]
        mask = _clear(table, probe_offsets[probe + 1] - probe_offsets[probe])
        for word in probe_words[probe_offsets[probe] : probe_offsets[probe + 1]]:
            table[_slot(table, mask, word)] = word
        key, byte = np.uint64(probe + 1) * MULTIPLIER, np.int64(starts[found[number, START]])
        for at in range(found[number, START], found[number, END]):
            is_kept = table[_slot(table, mask, words[at])] != 0
            for value in data[byte : ends[at] if is_kept else starts[at]]:
                key = (key ^ (key >> np.uint64(32)) ^ np.uint64(value)) * MULTIPLIER
            key, byte = key + np.uint64(is_kept), np.int64(ends[at])
        keys[number], key = key, np.uint64(0)
        first, last = found[number, CORE_START], found[number, CORE_END]
        for at in range(max(offsets[row], first - _SURROUNDING_WORDS), first):
            key = (key + words[at]) * MULTIPLIER
        for at in range(last, min(offsets[row + 1], last + _SURROUNDING_WORDS)):
            key = (key + words[at]) * MULTIPLIER
        surroundings[number] = key
