"""What one side of a pair is made of, and how much of that the other has or lacks.

Kernels write features into records, whose fields start at 0.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.detection.leaks.alignment import ALIGNED, LOST, RUNS_ON, is_marked
from genx_metric.detection.leaks.lexicon import Floats, Lexicon, entry_of
from genx_metric.detection.leaks.tokens import (
    LETTER,
    NAME,
    NUMBER,
    SENTENCE,
    SIGN,
    Tokens,
    tokenize,
)
from genx_metric.detection.templates import CUES
from genx_metric.kernels.hash_table import HashTable, number_of
from genx_metric.kernels.native import Bytes, Int32s, get, helper
from genx_metric.kernels.texts import Texts

_NEGATION, _ASKING, _CUE, _PRONOUN, _CONTRAST, _POINTING = (1 << bit for bit in range(6))
_CLASSES = {
    _NEGATION: "not no never except t cannot without none neither nor false incorrect",
    _ASKING: "who when where why how",
    _POINTING: "which following these below this statement 列 哪",
    _CUE: " ".join(sorted(CUES)),
    _PRONOUN: "he she his her him they their them it this these the",
    _CONTRAST: "most least more less fewer first last before after largest smallest greatest "
    "highest lowest maximum minimum max min longest shortest odd even sum product difference "
    "positive negative increase decrease left right ascending descending",
}
_PLAIN = 0.15
"""A word that is less bursty is no text's subject."""
_FAR, _NEAR = 0.3, 0.75
"""Between these cosines, a lost word goes from unrelated to a synonym."""


def record_type(single: str, double: str = "") -> np.dtype[np.void]:
    """Fields by their precision. Those that meet a rule's limit exactly need the higher."""
    fields = [(name, "f8") for name in double.split()] + [(name, "f4") for name in single.split()]
    return np.dtype(fields, align=True)


SIDE = record_type(
    """tokens weight numbers lost_share lost_plain_share unlike_share disorder lost_weight
    unlike_weight unlike_word_share lost_word_count most_lost most_unlike nearness lost_names
    most_lost_name lost_subject lost_subject_share most_lost_subject unlike_subject
    unlike_subject_share lost_elsewhere most_lost_elsewhere lost_elsewhere_share edits reworded
    moved plain_edits lost_numbers lost_number_weight lost_number_share lost_symbols lost_run
    symbol_disorder word_disorder unlike_first unlike_last lost_negations lost_asking lost_contrasts
    """,
    "maths token_disorder",
)
SHARED = record_type(
    """shared_weight shared_ownness shared_rarest shared_names shared_number_weight shared_cues
    shared_pronouns shared_pointing shared_name_share shared_in_runs longest_run longest_run_share
    heaviest_run"""
)


class Stretch(NamedTuple):
    """Room for one side of a pair. It is filled from the start, with a value for each token."""

    states: Bytes
    weights: Floats
    own: Floats
    """The weights, less for what other items have too, or what is a stock phrase."""
    entries: Int32s
    """In the lexicon, or -1. Function words are near to one another, and mean nothing."""
    lost_entries: Int32s
    nearness: Floats
    """These two go by the lost words that the lexicon has."""

    @classmethod
    def of(cls, length: int) -> "Stretch":
        return cls._make(np.empty(length + 1, kind) for kind in "Bffiif")


class WordClasses(NamedTuple):
    """Some words, and their classes as bits. The last entry is for any other word."""

    table: HashTable
    bits: NDArray[np.uint8]


@cache
def word_classes() -> WordClasses:
    listed = {bit: tokenize(Texts.of([words])).words for bit, words in _CLASSES.items()}
    words = np.unique(np.concatenate([*listed.values()]))
    classes = sum(bit * np.isin(words, own) for bit, own in listed.items())
    return WordClasses(HashTable.of(words), np.append(classes, 0).astype(np.uint8))


@helper
def measure_order(states: Bytes, found: Any) -> int:
    """The features that need only the alignment. It gives the longest run."""
    in_order = run = longest = 0
    for state in states:
        run = run * (state == RUNS_ON) + (state >= ALIGNED)
        in_order, longest = in_order + (state >= ALIGNED), max(longest, run)
    found.tokens, found.token_disorder = len(states), (len(states) - in_order) / len(states)
    return longest


@helper
def look_up(tokens: Tokens, start: int, end: int, stems: HashTable, side: Stretch) -> int:
    """Fill in `entries` and `lost_entries`, and give the number of the latter."""
    count = 0
    for n in range(end - start):
        is_content = tokens.is_content[start + n]
        entry = entry_of(stems, get(tokens.stems, start + n)) if is_content else -1
        side.entries[n] = side.lost_entries[count] = entry
        count += (entry >= 0) & (side.states[n] == LOST)
    return count


@helper
def measure_side(
    tokens: Tokens,
    start: int,
    ids: Int32s,
    side: Stretch,
    tables: tuple[Lexicon, WordClasses],
    marks: Int32s,
    mark: int,
    found: Any,
) -> None:
    """The stems that have the `mark` stand anywhere in the other's item, or near its window."""
    habits, classes = tables[0].habits, tables[1]
    total = plain = lost_plain = unlike_total = content = subjects = lost_words = near_words = 0.0
    first = last = unlike_last = run = 0.0
    words = numbers = unordered_words = unordered_symbols = sentence = near_count = 0
    for n in range(len(ids)):
        kind, is_content = get(tokens.kinds, start + n), get(tokens.is_content, start + n)
        state, own, entry = side.states[n], side.own[n], side.entries[n]
        is_word, is_number = (kind < LETTER) | (kind > SIGN), kind == NUMBER
        is_unordered, is_content_word = state < ALIGNED, is_word & is_content
        if n and get(tokens.breaks, start + n) >= SENTENCE:
            sentence, last, unlike_last = sentence + 1, 0.0, 0.0
        subject = habits[entry, 1] * np.float32(is_content_word)
        total, plain, last = total + own, plain + side.weights[n], last + own
        first, content = first + own * (sentence == 0), content + own * is_content_word
        subjects, run = subjects + own * subject, run * (state != RUNS_ON)
        words, numbers = words + is_word, numbers + is_number
        unordered_words += is_unordered & is_word
        unordered_symbols += is_unordered & ~is_word & ~is_number
        found.disorder += own * is_unordered
        found.edits += state == ALIGNED
        found.reworded += is_unordered & is_word & (is_content == 0)
        if state != LOST:
            found.moved += own * is_unordered
            continue
        nearness = side.nearness[near_count] if entry >= 0 else 0.0
        near_count += entry >= 0
        unlike = own * min(1.0, max(0.0, (_NEAR - nearness) * (1 / (_NEAR - _FAR))))
        lost_plain, unlike_total = lost_plain + side.weights[n], unlike_total + unlike
        run, unlike_last = run + unlike, unlike_last + unlike
        found.lost_weight += own
        found.lost_run = max(found.lost_run, run)
        found.unlike_first += unlike * (sentence == 0)
        found.lost_numbers += is_number
        found.lost_number_weight += side.weights[n] * is_number
        found.lost_symbols += ~is_word & ~is_number
        bits = classes.bits[number_of(classes.table, get(tokens.words, start + n))]
        found.lost_negations += bits & _NEGATION > 0
        found.lost_asking += bits & _ASKING > 0
        found.lost_contrasts += bits & _CONTRAST > 0
        if is_content_word:
            lost_words, near_words = lost_words + own, near_words + own * nearness
            absent = own * ((ids[n] < 0) | ~is_marked(ids[n], marks, mark))
            _add_lost_word(own, unlike, absent, habits[entry, 0], subject, kind == NAME, found)
    symbols = len(ids) - words - numbers
    found.weight, found.maths, found.numbers = total, (len(ids) - words) / len(ids), numbers
    found.lost_share, found.lost_plain_share = found.lost_weight / total, lost_plain / plain
    found.unlike_share = unlike_total / total
    found.unlike_word_share = found.unlike_weight / (content + 0.1)
    found.nearness = near_words / lost_words if lost_words else 1
    found.lost_subject_share = found.lost_subject / (subjects + 0.01)
    found.unlike_subject_share = found.unlike_subject / (subjects + 0.01)
    found.lost_elsewhere_share = found.lost_elsewhere / total
    found.lost_number_share = found.lost_numbers / numbers if numbers else -1
    found.symbol_disorder = unordered_symbols / symbols if symbols else -1
    found.word_disorder = unordered_words / words if words else -1
    found.unlike_first, found.unlike_last = found.unlike_first / first, unlike_last / last
    found.disorder, found.moved = found.disorder / total, found.moved / total
    found.reworded, found.lost_run = found.reworded / len(ids), found.lost_run / total


@helper
def _add_lost_word(
    own: float, unlike: float, absent: float, name: float, subject: float, is_name: bool, found: Any
) -> None:
    found.lost_word_count += 1
    found.plain_edits += subject < _PLAIN
    found.unlike_weight += unlike
    found.lost_names += own * max(name, is_name)
    found.lost_subject += own * subject
    found.unlike_subject += unlike * subject
    found.lost_elsewhere += absent
    found.most_lost, found.most_unlike = max(found.most_lost, own), max(found.most_unlike, unlike)
    found.most_lost_name = max(found.most_lost_name, own * name)
    found.most_lost_subject = max(found.most_lost_subject, own * subject)
    found.most_lost_elsewhere = max(found.most_lost_elsewhere, absent)


@helper
def measure_shared(
    tokens: Tokens, start: int, end: int, item: Stretch, classes: WordClasses, found: Any
) -> None:
    """What kind of wording the two have in common."""
    shared = plain = run = 0.0
    count = cues = pronouns = in_runs = 0
    for n in range(end - start):
        state = item.states[n]
        if state == LOST:
            continue
        own, kind = item.own[n], get(tokens.kinds, start + n)
        bits = classes.bits[number_of(classes.table, get(tokens.words, start + n))]
        shared, plain, count = shared + own, plain + item.weights[n], count + 1
        cues, pronouns = cues + (bits & _CUE > 0), pronouns + (bits & _PRONOUN > 0)
        run, in_runs = (
            run * (state == RUNS_ON) + own * (state >= ALIGNED),
            in_runs + (state == RUNS_ON),
        )
        found.heaviest_run = max(found.heaviest_run, run)
        found.shared_rarest = max(found.shared_rarest, own)
        found.shared_names += own * (kind == NAME)
        found.shared_number_weight += item.weights[n] * (kind == NUMBER)
        found.shared_pointing += bits & _POINTING > 0
    found.shared_weight, found.shared_ownness = shared, shared / (plain + 1e-9)
    found.shared_cues, found.shared_pronouns = cues / (count + 1e-9), pronouns / (count + 1e-9)
    found.shared_name_share = found.shared_names / (shared + 1e-9)
    found.shared_in_runs = in_runs / (count + 1e-9)
    found.longest_run_share = found.longest_run / (end - start)
