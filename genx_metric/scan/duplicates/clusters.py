"""Telling a cluster of edited copies from a template, though both share most of their words.

A template's documents differ in the same places, so there each of two has words of its own. Edited
copies differ in scattered places, so there one of two has the wording that most of them have.
"""

import numpy as np
from rapidfuzz.distance import Levenshtein

from genx_metric._utils.arrays import Integers
from genx_metric.detection.item_limits import ITEM_LIMITS

EDIT_WORDS = 3
"""An edit changes at most this many words in a row."""
_USUAL_SHARE, _OWN_SHARE = 0.4, 0.05
"""Wording is a cluster's if this share of its documents have it, and an edit's up to this share."""


def differ_by_edits(
    words: Integers, holders: Integers, other: Integers, other_holders: Integers
) -> bool:
    """Whether most of the words in which two documents differ are edits of their cluster's text.

    The holders are, for each word, how many documents have the n-gram that starts there.
    """
    counts = holders[holders >= ITEM_LIMITS.least_records]
    if not len(counts):
        return False
    size, balance = float(np.median(counts)), 0
    for start, end, other_start, other_end in _differences(words, other):
        length = max(end - start, other_end - other_start)
        fewer, more = sorted(
            (_holders_of(holders, start, end), _holders_of(other_holders, other_start, other_end))
        )
        is_lopsided = fewer <= max(1, _OWN_SHARE * size) and more >= max(2, _USUAL_SHARE * size)
        balance += length if is_lopsided and length <= EDIT_WORDS else -length
    return balance > 0


def _differences(words: Integers, other: Integers) -> list[tuple[int, int, int, int]]:
    """Pairs of ranges between those that two sequences have in common."""
    found, end, other_end = [], 0, 0
    for start, other_start, size in Levenshtein.editops(
        words.tolist(), other.tolist(), score_hint=0
    ).as_matching_blocks():
        if (start, other_start) != (end, other_end):
            found.append((end, start, other_end, other_start))
        end, other_end = start + size, other_start + size
    return found


def _holders_of(holders: Integers, start: int, end: int) -> int:
    """The most documents that have an n-gram across a range and the word on either side of it."""
    if start == end and start in (0, len(holders)):  # Any template may have an empty slot there.
        return 0
    first = min(end + 1, len(holders)) - ITEM_LIMITS.gram_words
    return int(holders[max(0, first) : max(1, start)].max(initial=0))
