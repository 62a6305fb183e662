"""What the grader knows of a part and a window of a row.

False alarms mostly share a long run and lack the item's own words, so much of this measures what
each side has that the other lacks.
An item's features start with `item_`, and the row's with `row_`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.leaks.alignment import (
    ALIGNED,
    LOST,
    RUNS_ON,
    Aligned,
    Side,
    align,
    mark_present,
)
from genx_metric.detection.leaks.candidates import Pairs
from genx_metric.detection.leaks.grader import Features
from genx_metric.detection.leaks.items import ItemRole
from genx_metric.detection.leaks.lexicon import Floats, lexicon, stock_levels, vector_rows
from genx_metric.detection.leaks.suite import ANSWER, FIELD, PASSAGE, Suite, own_weights
from genx_metric.detection.leaks.tokens import (
    CLAUSE,
    COMMA,
    LETTER,
    LINE,
    NAME,
    NUMBER,
    PARAGRAPH,
    SENTENCE,
    SIGN,
    Tokens,
    tokenize,
)
from genx_metric.detection.templates import CUES
from genx_metric.kernels.hash_table import HashTable
from genx_metric.kernels.native import Int32s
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
_CLAUSE_TOKENS = 12
"""A window takes in so many more tokens on each side, to end with a clause."""
_PARAGRAPH_TOKENS = 40
_SEGMENT_TOKENS, _LEAST_REACH = 200, 40
_LIST_TOKENS = _CONTEXT_TOKENS = 60
_PLAIN = 0.15
"""A word that is less bursty is no text's subject."""
_FAR, _NEAR = 0.3, 0.75
"""Between these cosines, a lost word goes from unrelated to a synonym."""


class Rows(NamedTuple):
    texts: Texts
    tokens: Tokens
    ids: Int32s
    """Their stems in the suite's vocabulary, or -1."""


class _Stretches:
    """A range of tokens for each pair, none of them empty, laid end to end."""

    def __init__(self, tokens: Tokens, starts: Integers, ends: Integers) -> None:
        self.owners, self.places = ranges(starts, ends)
        self.lengths, self._firsts = ends - starts, offsets_of(ends - starts)[:-1]
        self.kinds, self.breaks = tokens.kinds[self.places], tokens.breaks[self.places]
        self.words, self.stems = tokens.words[self.places], tokens.stems[self.places]
        self.is_content = tokens.is_content[self.places]
        table, classes = _classes()
        self.classes = classes[table.find(self.words)]

    def aligned(self) -> Aligned:
        """Room for an alignment. Function words are near to one another, and mean nothing."""
        rows = np.where(self.is_content, vector_rows(self.stems), np.int32(-1))
        return Aligned(np.zeros(len(rows), np.uint8), np.zeros(len(rows), np.float32), rows)

    def sum(self, values: Floats | Mask) -> Floats:
        return np.add.reduceat(values, self._firsts, dtype=np.float32)

    def max(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self._firsts)

    def heaviest_run(self, values: Floats | Mask, starts: Mask) -> Floats:
        """The highest sum from one of some `starts` to the next."""
        starts = starts.copy()
        starts[self._firsts] = True
        at = np.flatnonzero(starts)
        sums = np.add.reduceat(values, at, dtype=np.float32)
        return np.maximum.reduceat(sums, at.searchsorted(self._firsts))

    def in_last(self, starts: Mask) -> Mask:
        """The tokens from each range's last start on."""
        places = np.arange(len(starts))
        return places >= np.maximum.reduceat(places * starts, self._firsts)[self.owners]

    def in_first(self, starts: Mask) -> Mask:
        numbers = starts.cumsum()
        return numbers == numbers[self._firsts][self.owners]


def whole_clauses(rows: Rows, pairs: Pairs) -> tuple[Integers, Integers]:
    """The windows, with the rest of the clauses that they start and end in."""
    return _widened(rows.tokens, pairs, CLAUSE, _CLAUSE_TOKENS)


def features(suite: Suite, rows: Rows, pairs: Pairs) -> Features:
    """The features of one pair or more."""
    parts = suite.parts
    items, kinds = parts.items[pairs.parts], parts.kinds[pairs.parts]
    item_side = Side(suite.ids, parts.starts[pairs.parts], parts.ends[pairs.parts])
    row_side = Side(rows.ids, *whole_clauses(rows, pairs))
    item = _Stretches(suite.tokens, item_side.starts, item_side.ends)
    row = _Stretches(rows.tokens, row_side.starts, row_side.ends)
    of_item, of_row = item.aligned(), row.aligned()
    counts = np.zeros(suite.stem_weights.shape[1], np.int32)
    table = np.empty((item.lengths.max() + 1, row.lengths.max() + 1), np.int16)
    align(item_side, row_side, of_item, of_row, lexicon().vectors, counts, table)

    weights, own = suite.weights[item.places], suite.own_weights[item.places]
    row_weights = suite.stem_weights[suite.item_benchmarks[items][row.owners], rows.ids[row.places]]
    row_own = own_weights(row_weights, 1, stock_levels(row.stems, row.owners))
    in_row, in_item = np.zeros(len(item.places), bool), np.zeros(len(row.places), bool)
    first, last = (suite.tokens.offsets[suite.item_segments[items + n]] for n in (0, 1))
    mark_present(item_side, _around(rows, pairs, _CONTEXT_TOKENS), counts, in_row)
    mark_present(
        row_side,
        Side(suite.ids, first, np.minimum(last, item_side.ends + _SEGMENT_TOKENS)),
        counts,
        in_item,
    )
    is_asked = suite.token_roles[item.places] == ItemRole.QUESTION
    asked = item.sum(own * is_asked)
    found = {
        "asked_share": asked / item.sum(own),
        "asked_lost": item.sum(own * is_asked * (of_item.states == LOST)) / (asked + 1e-9),
        "item_asks": _is_before_question_mark(suite.texts, suite.tokens, item_side.ends),
        "row_asks": _is_before_question_mark(rows.texts, rows.tokens, row_side.ends),
        **{f"item_{name}": v for name, v in _one_side(item, of_item, weights, own, in_row).items()},
        **{
            f"row_{name}": v
            for name, v in _one_side(row, of_row, row_weights, row_own, in_item).items()
        },
        **_shared(item, of_item, weights, own),
        **_surroundings(rows, pairs, row, of_row, row_own),
        **_other_segments(suite, items, item_side, rows, pairs),
        "item_length": last - first,
        "item_lines": item.sum(item.breaks >= LINE),
        "is_generic": parts.is_distinctive[pairs.parts] == 0,
        "is_field": kinds == FIELD,
        "is_answer": kinds == ANSWER,
        "is_passage": kinds >= PASSAGE,
        "code_share": pairs.code_shares,
        "code_weight": pairs.code_shares * pairs.code_weights,
    }
    return found | _both_sides(found)


def _one_side(
    side: _Stretches, aligned: Aligned, weights: Floats, own: Floats, is_elsewhere: Mask
) -> Features:
    """What one side is made of, and how much of that the other lacks.

    `is_elsewhere` says which tokens stand anywhere in the other's item, or near its window.
    """
    is_lost, in_order = aligned.states == LOST, aligned.states >= ALIGNED
    is_word = (side.kinds < LETTER) | (side.kinds > SIGN)
    is_number, is_symbol = side.kinds == NUMBER, (side.kinds == LETTER) | (side.kinds == SIGN)
    is_content = is_word & side.is_content
    lost = own * is_lost
    unlike = lost * np.clip((_NEAR - aligned.nearness) / (_NEAR - _FAR), 0, 1)
    unlike_words = unlike * is_content
    total, sentences = side.sum(own), side.breaks >= SENTENCE
    in_last, in_first = side.in_last(sentences), side.in_first(sentences)
    lost_words = side.sum(lost * is_content)
    names, subject = lexicon().habits[aligned.vector_rows].T * is_content
    absent = lost * is_content * ~is_elsewhere

    def share(chosen: Mask, among: Mask) -> Floats:
        return np.where(
            (count := side.sum(among)) > 0, side.sum(chosen & among) / (count + 1e-9), -1
        )

    return {
        "tokens": side.lengths,
        "weight": total,
        "maths": side.sum(~is_word) / side.lengths,
        "numbers": side.sum(is_number),
        "lost_share": side.sum(lost) / total,
        "lost_plain_share": side.sum(weights * is_lost) / side.sum(weights),
        "unlike_share": side.sum(unlike) / total,
        "disorder": side.sum(own * ~in_order) / total,
        "token_disorder": side.sum(~in_order) / side.lengths,
        "lost_weight": side.sum(lost),
        "unlike_weight": side.sum(unlike_words),
        "unlike_word_share": side.sum(unlike_words) / (side.sum(own * is_content) + 0.1),
        "lost_word_count": side.sum(is_lost & is_content),
        "most_lost": side.max(lost * is_content),
        "most_unlike": side.max(unlike_words),
        "nearness": np.where(
            lost_words > 0, side.sum(lost * is_content * aligned.nearness) / (lost_words + 1e-9), 1
        ),
        "lost_names": side.sum(lost * is_content * np.maximum(names, side.kinds == NAME)),
        "most_lost_name": side.max(lost * is_content * names),
        "lost_subject": side.sum(lost * subject),
        "lost_subject_share": side.sum(lost * subject) / (side.sum(own * subject) + 0.01),
        "most_lost_subject": side.max(lost * subject),
        "unlike_subject": side.sum(unlike * subject),
        "unlike_subject_share": side.sum(unlike * subject) / (side.sum(own * subject) + 0.01),
        "lost_elsewhere": side.sum(absent),
        "most_lost_elsewhere": side.max(absent),
        "lost_elsewhere_share": side.sum(absent) / total,
        "edits": side.sum(aligned.states == ALIGNED),
        "reworded": side.sum(~in_order & ~side.is_content & is_word) / side.lengths,
        "moved": side.sum(own * (~is_lost & ~in_order)) / total,
        "plain_edits": side.sum(is_lost & is_content & (subject < _PLAIN)),
        "lost_numbers": side.sum(is_lost & is_number),
        "lost_number_weight": side.sum(weights * (is_lost & is_number)),
        "lost_number_share": share(is_lost, is_number),
        "lost_symbols": side.sum(is_lost & is_symbol),
        "symbol_disorder": share(~in_order, is_symbol),
        "word_disorder": share(~in_order, is_word),
        "lost_run": side.heaviest_run(unlike, aligned.states == RUNS_ON) / total,
        "unlike_first": side.sum(unlike * in_first) / side.sum(own * in_first),
        "unlike_last": side.sum(unlike * in_last) / side.sum(own * in_last),
        "lost_negations": side.sum(is_lost & (side.classes & _NEGATION > 0)),
        "lost_asking": side.sum(is_lost & (side.classes & _ASKING > 0)),
        "lost_contrasts": side.sum(is_lost & (side.classes & _CONTRAST > 0)),
    }


def _shared(item: _Stretches, aligned: Aligned, weights: Floats, own: Floats) -> Features:
    """What kind of wording the two have in common."""
    is_shared, in_order = aligned.states != LOST, aligned.states >= ALIGNED
    count, shared = item.sum(is_shared) + 1e-9, item.sum(own * is_shared)
    breaks = aligned.states != RUNS_ON
    run = item.heaviest_run(in_order, breaks)
    return {
        "shared_weight": shared,
        "shared_ownness": shared / (item.sum(weights * is_shared) + 1e-9),
        "shared_rarest": item.max(own * is_shared),
        "shared_names": item.sum(own * (is_shared & (item.kinds == NAME))),
        "shared_number_weight": item.sum(weights * (is_shared & (item.kinds == NUMBER))),
        "shared_cues": item.sum(is_shared & (item.classes & _CUE > 0)) / count,
        "shared_pronouns": item.sum(is_shared & (item.classes & _PRONOUN > 0)) / count,
        "shared_pointing": item.sum(is_shared & (item.classes & _POINTING > 0)),
        "shared_name_share": item.sum(own * (is_shared & (item.kinds == NAME))) / (shared + 1e-9),
        "shared_in_runs": item.sum(~breaks) / count,
        "longest_run": run,
        "longest_run_share": run / item.lengths,
        "heaviest_run": item.heaviest_run(own * in_order, breaks),
    }


def _both_sides(found: Features) -> Features:
    """Trees cannot add or compare two features by themselves."""
    both: Features = {}
    for name in (
        "unlike_share",
        "lost_numbers",
        "most_unlike",
        "unlike_weight",
        "lost_contrasts",
        "most_lost_name",
        "most_lost_subject",
        "unlike_subject",
        "lost_elsewhere",
        "lost_word_count",
    ):
        sides = found[f"item_{name}"], found[f"row_{name}"]
        both |= {f"min_{name}": np.minimum(*sides), f"sum_{name}": np.add(*sides)}
    both["disorder"] = found["item_disorder"] + found["row_disorder"]
    both["around"] = found["tokens_before"] + found["tokens_after"]
    return both | {"weight_ratio": np.divide(found["row_weight"], found["item_weight"])}


def _surroundings(
    rows: Rows, pairs: Pairs, row: _Stretches, aligned: Aligned, weights: Floats
) -> Features:
    """Whether the window stands by itself, as a question does, and whether options follow it."""
    texts, tokens, _ = rows
    before, after = row.places < pairs.starts[row.owners], row.places >= pairs.ends[row.owners]
    starts, ends = _widened(tokens, pairs, PARAGRAPH, _PARAGRAPH_TOKENS)
    limits = tokens.offsets[pairs.rows + 1]
    last = pairs.ends + row.sum(after).astype(np.int64)
    following = _Stretches(tokens, last - 1, np.minimum(last + _LIST_TOKENS, limits))
    breaks = np.append(tokens.breaks, np.uint8(PARAGRAPH))
    is_label, paragraphs = (
        breaks[following.places + 1] >= COMMA,
        np.flatnonzero(breaks == PARAGRAPH),
    )
    marks = texts.data[tokens.ends[following.places] - 1] | 0x20
    is_letter = tokens.ends[following.places] - tokens.starts[following.places] == 1
    firsts, seconds = (
        is_label & ((marks == digit) | (is_letter & (marks == letter)))
        for letter, digit in (b"a1", b"b2")
    )
    is_next = following.places < last[following.owners] + 4
    return {
        "weight_before": row.sum(weights * before),
        "weight_after": row.sum(weights * after),
        "unlike_inside": row.sum(weights * ((aligned.states == LOST) & ~before & ~after))
        / row.sum(weights * (~before & ~after)),
        "position": np.minimum(pairs.starts - tokens.offsets[pairs.rows], _CONTEXT_TOKENS),
        "paragraph": np.minimum(
            np.subtract(
                *paragraphs.searchsorted([pairs.starts, tokens.offsets[pairs.rows]], "right")
            ),
            4,
        ),
        "break_before": tokens.breaks[pairs.starts],
        "break_after": breaks[pairs.ends],
        "tokens_before": pairs.starts - starts,
        "tokens_after": ends - pairs.ends,
        "options_follow": (following.sum(firsts & is_next) > 0) & (following.sum(seconds) > 0),
    }


def _other_segments(
    suite: Suite, items: Integers, part: Side, rows: Rows, pairs: Pairs
) -> Features:
    """How much of the item's other segments stands near the window. It is -1 without any."""
    owners, segments = ranges(suite.item_segments[items], suite.item_segments[items + 1])
    starts, ends = suite.tokens.offsets[segments], suite.tokens.offsets[segments + 1]
    is_apart = (ends <= part.starts[owners]) | (starts >= part.ends[owners])
    kept = is_apart & (starts < ends) & (suite.roles[segments] != ItemRole.TURN)
    owners, roles, starts = owners[kept], suite.roles[segments[kept]], starts[kept]
    ends = np.minimum(ends[kept], starts + _SEGMENT_TOKENS)
    reach = _LEAST_REACH + np.bincount(owners, ends - starts, len(items)).astype(np.int64) * 3 // 2
    near, own = _around(rows, pairs, reach), _Stretches(suite.tokens, starts, ends)
    near = Side(rows.ids, near.starts[owners], near.ends[owners])
    is_near, counts = np.zeros(len(own.places), bool), np.zeros(suite.stem_weights.shape[1], "i")
    mark_present(Side(suite.ids, starts, ends), near, counts, is_near)
    weights = suite.own_weights[own.places]
    shares = own.sum(weights * is_near) / own.sum(weights)
    found: Features = {}
    for role in (ItemRole.QUESTION, ItemRole.PASSAGE, ItemRole.OPTION, ItemRole.ANSWER):
        found[f"{role.name.lower()}_near"] = best = np.full(len(items), -1, np.float32)
        np.maximum.at(best, owners[roles == role], shares[roles == role])
    is_option = roles == ItemRole.OPTION
    owners, shares, weights = owners[is_option], shares[is_option], own.sum(weights)[is_option]
    found["options_weight"] = np.bincount(owners, weights * shares**3, len(items))
    count = np.bincount(owners, minlength=len(items))
    mean = np.bincount(owners, shares, len(items)) / np.maximum(count, 1)
    return found | {"options_near": np.where(count > 0, mean, -1)}


def _around(rows: Rows, pairs: Pairs, reach: Integers | int) -> Side:
    """The windows, and so many of their rows' tokens on each side."""
    offsets = rows.tokens.offsets
    starts = np.maximum(pairs.starts - reach, offsets[pairs.rows])
    return Side(rows.ids, starts, np.minimum(pairs.ends + reach, offsets[pairs.rows + 1]))


def _is_before_question_mark(texts: Texts, tokens: Tokens, ends: Integers) -> Mask:
    at = tokens.ends[ends - 1]
    return (texts.data[at] == ord("?")) & (texts.offsets[texts.offsets.searchsorted(at)] > at)


def _widened(tokens: Tokens, pairs: Pairs, pause: int, most: int) -> tuple[Integers, Integers]:
    """The windows up to the nearest breaks of some strength, within `most` tokens."""
    stops = np.append(np.flatnonzero(tokens.breaks >= pause), len(tokens.breaks))
    starts, ends = (
        stops[stops.searchsorted(pairs.starts, "right") - 1],
        stops[stops.searchsorted(pairs.ends)],
    )
    return np.maximum(starts, pairs.starts - most), np.minimum(ends, pairs.ends + most)


@cache
def _classes() -> tuple[HashTable, NDArray[np.uint8]]:
    """Some words, and their classes as bits. The last entry is for any other word."""
    listed = {bit: tokenize(Texts.of([words])).words for bit, words in _CLASSES.items()}
    words = np.unique(np.concatenate([*listed.values()]))
    classes = sum(bit * np.isin(words, own) for bit, own in listed.items())
    return HashTable.of(words), np.append(classes, 0).astype(np.uint8)
