"""What the grader knows of a part and a window of a row.

False alarms mostly share a long run and lack the item's own words, so much of this measures what
each side has that the other lacks.
An item's features start with `item_`, and the row's with `row_`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.detection.leaks.alignment import (
    LOST,
    is_marked,
    mark_in_order,
    mark_moved,
    mark_near,
    mark_stems,
    widen,
)
from genx_metric.detection.leaks.candidates import Pairs
from genx_metric.detection.leaks.grader import Features
from genx_metric.detection.leaks.items import ItemRole
from genx_metric.detection.leaks.lexicon import (
    PHRASE_TOKENS,
    Floats,
    Lexicon,
    entry_of,
    lexicon,
    phrase_hash,
)
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.sides import (
    SHARED,
    SIDE,
    Stretch,
    WordClasses,
    look_up,
    measure_order,
    measure_shared,
    measure_side,
    record_type,
    word_classes,
)
from genx_metric.detection.leaks.suite import ANSWER, FIELD, PASSAGE, Suite
from genx_metric.detection.leaks.tokens import CLAUSE, COMMA, LINE, PARAGRAPH, Tokens
from genx_metric.kernels.native import Bytes, Int32s, Int64s, flat_kernel, get, helper, inlined
from genx_metric.kernels.texts import Texts

_CLAUSE_TOKENS = 12
"""A window takes in so many more tokens on each side, to end with a clause."""
_PARAGRAPH_TOKENS = 40
_SEGMENT_TOKENS, _LEAST_REACH = 200, 40
_LIST_TOKENS = _CONTEXT_TOKENS = 60
_STOCK_ROWS = LEAK_LIMITS.stock_rows
_QUESTION, _PASSAGE, _TURN, _OPTION, _ANSWER = map(int, ItemRole)
_A, _B, _ONE, _TWO = b"ab12"

_PLACES = np.dtype(
    [
        (name, "i8")
        for name in (
            *("item", "benchmark", "part_start", "part_end", "row_start", "row_end"),
            *("start", "end", "clause_start", "clause_end"),
        )
    ]
)
_CONTEXT = record_type(
    """asked_share asked_lost item_lines weight_before weight_after unlike_inside options_follow
    question_near passage_near option_near answer_near options_weight""",
    "options_near",
)


class Rows(NamedTuple):
    texts: Texts
    tokens: Tokens
    ids: Int32s
    """Their stems in the suite's vocabulary, or -1."""


class _Items(NamedTuple):
    """The arrays of a `Suite`, for kernels."""

    tokens: Tokens
    ids: Int32s
    weights: Floats
    own_weights: Floats
    stem_weights: Floats
    item_segments: Int64s
    roles: NDArray[np.int8]
    token_roles: NDArray[np.int8]


class _Room(NamedTuple):
    """What the kernels in `alignment` and `sides` work in."""

    item: Stretch
    row: Stretch
    counts: Int32s
    marks: Int32s
    bits: Int64s


class _Records(NamedTuple):
    item: NDArray[np.void]
    row: NDArray[np.void]
    shared: NDArray[np.void]
    context: NDArray[np.void]


def whole_clauses(rows: Rows, pairs: Pairs) -> tuple[Integers, Integers]:
    """The windows, with the rest of the clauses that they start and end in."""
    return _widened(rows.tokens, pairs, CLAUSE, _CLAUSE_TOKENS)


def order_features(suite: Suite, rows: Rows, pairs: Pairs) -> Features:
    """The few that tell a copy from a rephrasing, which cost a fraction of the others."""
    found = _measured(suite, rows, _places(suite, rows, pairs), is_whole=False)
    names = "item_token_disorder", "row_token_disorder", "longest_run", "options_near"
    return {name: found[name] for name in names} | {"code_share": pairs.code_shares}


def features(suite: Suite, rows: Rows, pairs: Pairs) -> Features:
    """The features of one pair or more."""
    places, kinds = _places(suite, rows, pairs), suite.parts.kinds[pairs.parts]
    first, last = (suite.tokens.offsets[suite.item_segments[places["item"] + n]] for n in (0, 1))
    found = _measured(suite, rows, places, is_whole=True)
    found |= _surroundings(rows.tokens, pairs) | {
        "item_asks": _is_before_question_mark(suite.texts, suite.tokens, places["part_end"]),
        "row_asks": _is_before_question_mark(rows.texts, rows.tokens, places["clause_end"]),
        "options_follow": found["options_follow"] > 0,
        "item_length": last - first,
        "is_generic": suite.parts.is_distinctive[pairs.parts] == 0,
        "is_field": kinds == FIELD,
        "is_answer": kinds == ANSWER,
        "is_passage": kinds >= PASSAGE,
        "code_share": pairs.code_shares,
        "code_weight": pairs.code_shares * pairs.code_weights,
    }
    return found | _both_sides(found)


def _places(suite: Suite, rows: Rows, pairs: Pairs) -> NDArray[np.void]:
    parts, offsets, places = suite.parts, rows.tokens.offsets, np.empty(len(pairs.parts), _PLACES)
    places["item"] = items = parts.items[pairs.parts]
    places["benchmark"] = suite.item_benchmarks[items]
    places["part_start"], places["part_end"] = parts.starts[pairs.parts], parts.ends[pairs.parts]
    places["row_start"], places["row_end"] = offsets[pairs.rows], offsets[pairs.rows + 1]
    places["start"], places["end"] = pairs.starts, pairs.ends
    places["clause_start"], places["clause_end"] = whole_clauses(rows, pairs)
    return places


def _measured(suite: Suite, rows: Rows, places: NDArray[np.void], *, is_whole: bool) -> Features:
    own, other = (
        (places[f"{name}_end"] - places[f"{name}_start"]).max(initial=0)
        for name in ("part", "clause")
    )
    stems, bits = suite.stem_weights.shape[1], np.empty((own + other + 2) * (other // 64 + 1), "i8")
    room = _Room(
        Stretch.of(own), Stretch.of(other), np.zeros(stems, "i"), np.zeros(stems + 1, "i"), bits
    )
    found = _Records._make(np.zeros(len(places), kind) for kind in (SIDE, SIDE, SHARED, _CONTEXT))
    items = _Items._make(getattr(suite, name) for name in _Items._fields)
    tables = lexicon(), word_classes()
    _measure(items, rows.texts.data, rows.tokens, rows.ids, places, tables, is_whole, room, found)
    return {
        prefix + name: records[name]
        for prefix, records in zip(("item_", "row_", "", ""), found, strict=True)
        for name in records.dtype.names or ()
    }


@flat_kernel
def _measure(
    items: _Items,
    data: Bytes,
    tokens: Tokens,
    ids: Int32s,
    places: NDArray[Any],
    tables: tuple[Lexicon, WordClasses],
    is_whole: bool,
    room: _Room,
    found: _Records,
) -> None:
    (known, classes), (item, row, counts, marks, bits) = tables, room
    for n in range(len(places)):
        at, context = places[n], found.context[n]
        left, right = items.ids[at.part_start : at.part_end], ids[at.clause_start : at.clause_end]
        states, others = item.states[: len(left)], row.states[: len(right)]
        mark_in_order(left, right, states, others, counts, bits)
        found.shared[n].longest_run = measure_order(states, found.item[n])
        measure_order(others, found.row[n])
        _measure_segments(items, ids, at, marks, context)
        if not is_whole:
            continue
        mark_moved(left, right, states, others, counts)
        mark_moved(right, left, others, states, counts)
        lost = look_up(items.tokens, at.part_start, at.part_end, known.stems, item)
        new = look_up(tokens, at.clause_start, at.clause_end, known.stems, row)
        both = item.lost_entries[:lost], row.lost_entries[:new]
        mark_near(both[0], both[1], known.vectors, item.nearness, row.nearness)
        _weigh_part(items, at, item, context)
        _weigh_window(tokens, ids, at, items.stem_weights[at.benchmark], known, row, context)
        mark = _mark_around(ids, at, _CONTEXT_TOKENS, marks)
        measure_side(items.tokens, at.part_start, left, item, tables, marks, mark, found.item[n])
        first = items.tokens.offsets[items.item_segments[at.item]]
        last = items.tokens.offsets[items.item_segments[at.item + 1]]
        mark = mark_stems(items.ids[first : min(last, at.part_end + _SEGMENT_TOKENS)], marks)
        measure_side(tokens, at.clause_start, right, row, tables, marks, mark, found.row[n])
        measure_shared(items.tokens, at.part_start, at.part_end, item, classes, found.shared[n])
        context.options_follow = _do_options_follow(data, tokens, at.clause_end, at.row_end)


@helper
def _weigh_part(items: _Items, at: Any, side: Stretch, found: Any) -> None:
    """Fill in its weights, and measure how much of it is the item's question."""
    total = asked = lost = 0.0
    for n, place in enumerate(range(at.part_start, at.part_end)):
        side.weights[n], side.own[n] = items.weights[place], items.own_weights[place]
        own = side.own[n] * (get(items.token_roles, place) == _QUESTION)
        total, asked, lost = total + side.own[n], asked + own, lost + own * (side.states[n] == LOST)
        found.item_lines += get(items.tokens.breaks, place) >= LINE
    found.asked_share, found.asked_lost = asked / total, lost / (asked + 1e-9)


@helper
def _weigh_window(
    tokens: Tokens, ids: Int32s, at: Any, weights: Floats, known: Lexicon, side: Stretch, found: Any
) -> None:
    """Fill in its clauses' weights as `own_weights` would, and measure what stands around it."""
    count, inside, lost = at.clause_end - at.clause_start, 0.0, 0.0
    for n in range(count):
        side.own[n] = 0
    for n in range(count - PHRASE_TOKENS + 1):
        entry = entry_of(known.phrases, phrase_hash(tokens.stems, at.clause_start + n))
        if entry >= 0:
            for place in range(n, n + PHRASE_TOKENS):
                side.own[place] = max(side.own[place], known.phrase_counts[entry])
    for n, place in enumerate(range(at.clause_start, at.clause_end)):
        side.weights[n] = weights[ids[place]]
        side.own[n] = own = side.weights[n] / np.sqrt(np.float32(1 + side.own[n] / _STOCK_ROWS))
        if place < at.start:
            found.weight_before += own
        elif place >= at.end:
            found.weight_after += own
        else:
            inside, lost = inside + own, lost + own * (side.states[n] == LOST)
    found.unlike_inside = lost / inside


@helper
def _do_options_follow(data: Bytes, tokens: Tokens, start: int, end: int) -> bool:
    """Whether a label "A" or "1" stands at about `start`, and a "B" or "2" not far behind."""
    has_first = has_second = False
    for at in range(max(0, start - 1), min(start + _LIST_TOKENS, end)):
        if at >= start + 4 and not has_first:
            break
        if at + 1 == end or tokens.breaks[at + 1] >= COMMA:
            mark, is_letter = (
                data[tokens.ends[at] - 1] | 0x20,
                tokens.ends[at] - tokens.starts[at] == 1,
            )
            has_first |= mark == _ONE or (is_letter and mark == _A)
            has_second |= mark == _TWO or (is_letter and mark == _B)
    return has_first and has_second


@helper
def _measure_segments(items: _Items, ids: Int32s, at: Any, marks: Int32s, found: Any) -> None:
    """How much of the item's other segments stands near the window. It is -1 without any."""
    segments = range(items.item_segments[at.item], items.item_segments[at.item + 1])
    length = options = 0
    for segment in segments:
        length += _length_apart(items, segment, at)
    mark = _mark_around(ids, at, _LEAST_REACH + length * 3 // 2, marks) if length else 0
    found.question_near = found.passage_near = found.option_near = found.answer_near = -1
    for segment in segments:
        length = _length_apart(items, segment, at)
        if not length:
            continue
        start, role, near, total = items.tokens.offsets[segment], items.roles[segment], 0.0, 0.0
        for place in range(start, start + length):
            own = items.own_weights[np.uint64(place)]
            near, total = near + own * is_marked(get(items.ids, place), marks, mark), total + own
        share = near / total
        if role == _QUESTION:
            found.question_near = max(found.question_near, share)
        elif role == _PASSAGE:
            found.passage_near = max(found.passage_near, share)
        elif role == _ANSWER:
            found.answer_near = max(found.answer_near, share)
        elif role == _OPTION:
            found.option_near, options = max(found.option_near, share), options + 1
            found.options_weight += total * share**3
            found.options_near += share
    found.options_near = found.options_near / options if options else -1


@inlined
def _length_apart(items: _Items, segment: int, at: Any) -> int:
    """How many of a segment's tokens are looked for: none, if it is a turn or meets the part."""
    start, end = items.tokens.offsets[segment], items.tokens.offsets[segment + 1]
    is_apart = (end <= at.part_start or start >= at.part_end) and items.roles[segment] != _TURN
    return min(end - start, _SEGMENT_TOKENS) if is_apart else 0


@inlined
def _mark_around(ids: Int32s, at: Any, reach: int, marks: Int32s) -> int:
    """Mark the window, and so many of its row's tokens on each side."""
    start, end = max(at.start - reach, at.row_start), min(at.end + reach, at.row_end)
    return mark_stems(ids[start:end], marks)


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


def _surroundings(tokens: Tokens, pairs: Pairs) -> Features:
    """Whether the window stands by itself, as a question does."""
    (starts, ends), firsts = (
        _widened(tokens, pairs, PARAGRAPH, _PARAGRAPH_TOKENS),
        tokens.offsets[pairs.rows],
    )
    breaks = np.append(tokens.breaks, np.uint8(PARAGRAPH))
    paragraphs = np.flatnonzero(breaks == PARAGRAPH).searchsorted([pairs.starts, firsts], "right")
    return {
        "position": np.minimum(pairs.starts - firsts, _CONTEXT_TOKENS),
        "paragraph": np.minimum(np.subtract(*paragraphs), 4),
        "break_before": breaks[pairs.starts],
        "break_after": breaks[pairs.ends],
        "tokens_before": pairs.starts - starts,
        "tokens_after": ends - pairs.ends,
    }


def _is_before_question_mark(texts: Texts, tokens: Tokens, ends: Integers) -> Mask:
    at = tokens.ends[ends - 1]
    return (texts.data[at] == ord("?")) & (texts.offsets[texts.offsets.searchsorted(at)] > at)


def _widened(tokens: Tokens, pairs: Pairs, pause: int, most: int) -> tuple[Integers, Integers]:
    starts, ends = pairs.starts.copy(), pairs.ends.copy()
    widen(tokens.breaks, pause, most, starts, ends)
    return starts, ends
