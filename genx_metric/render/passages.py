"""The passages that a prediction shares with its sources and its input, word by word.

The verdict is settled before this: it only pairs up the text that shows it. A passage is found by
seed and extend. It starts from a run of three equal words, and grows in both directions across
edits of up to eight words. It needs six equal words, or ten tokens of code, or half of a shorter
text. The main source has the first claim to each word, and up to 50 sources are paired.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from genx_metric.results.documents import ScoredDocument, Source
from genx_metric.text.cleaning import blank, mask
from genx_metric.text.secrets import find_secrets, normal_form
from genx_metric.text.tokens import Span, folded_words
from genx_metric.text.words import ORDINARY_WORDS, stem

INPUT = -1
"""Stands for the prediction's own input, in place of a corpus row."""

MOST_SOURCES = 50
_LEAST_WORDS = 6
_LEAST_CODE_TOKENS = 10
_CODE_TOKEN = re.compile(r"\w+|\S")
_SENTENCE_END = re.compile(r"[.?!](?!\S)|[\n。？！।؟]")
_CLOSING = re.compile(r"[.?!。？！]+")
_SENTENCE_REACH = 200
_SEED = 3
_PLACES = 50
"""How many of a seed's occurrences are tried. It bounds the time on repetitive text."""
_GAP = 8
_JUMPS = sorted(
    ((own, other) for own in range(_GAP + 1) for other in range(_GAP + 1) if own or other),
    key=lambda jump: (max(jump), -min(jump)),
)

_Pairs = list[tuple[int, int]]
"""Positions of equal words in the two sequences, rising in both."""
Mark = tuple[int, int, Literal["changed", "renamed", "shared"]]


@dataclass(frozen=True)
class Passage:
    """A range of the prediction, and the range of a source that it follows."""

    kind: Literal["verbatim", "edited", "rephrased", "secret", "input"]
    row: int
    span: Span
    source_span: Span
    pairs: list[tuple[Span, Span]] = field(default_factory=list)
    """The words or tokens that agree, in order. A rephrasing has no such order."""
    marks: list[Mark] = field(default_factory=list)
    source_marks: list[Mark] = field(default_factory=list)


class _Units(NamedTuple):
    """A text's words or tokens, as they are compared, and where they stand."""

    text: str
    keys: list[str]
    spans: list[Span]


def find_passages(document: ScoredDocument, sources: Mapping[int, Source]) -> list[Passage]:
    """Find the passages, in the prediction's order."""
    rows = [row for row in _copied_rows(document) if row in sources][:MOST_SOURCES]
    texts = {row: sources[row].text for row in rows}
    given = [(span.start, span.end) for span in document.spans if span.origin != "corpus"]
    found = [*_in_input(document, given)] if given else []
    if texts:
        skipped = [*document.ignored, *given]
        found += [*_in_prose(document, texts, skipped), *_in_code(document, texts, skipped)]
    if rows and rows[0] in document.source_rows[:1]:
        main = rows[0]
        is_missing = document.kind != "secret" and all(p.row != main for p in found)
        if document.kind == "rephrased" or is_missing:
            found = [p for p in found if p.row != main]
            found += _rephrased(document, main, texts[main], [p.span for p in found])
    found += (p for p in _secrets(document, texts) if not _overlaps(p.span, found))
    return sorted(found, key=lambda passage: passage.span)


def _copied_rows(document: ScoredDocument) -> list[int]:
    """The verdict's sources, then any that add a span: too little to be named, but still a copy."""
    spans = document.spans if document.kind in ("verbatim", "edited") else ()
    others = (span.source_row for span in spans if span.source_row is not None)
    return list(dict.fromkeys([*document.source_rows, *others]))


def _overlaps(span: Span, passages: Iterable[Passage]) -> bool:
    return any(p.span[0] < span[1] and span[0] < p.span[1] for p in passages)


@lru_cache(maxsize=16)
def _words(text: str) -> _Units:
    return _Units(text, *folded_words(mask(text)))


@lru_cache(maxsize=16)
def _code_tokens(text: str) -> _Units:
    found = list(_CODE_TOKEN.finditer(text))
    return _Units(text, [token[0] for token in found], [token.span() for token in found])


def _inside(units: _Units, ranges: Iterable[Span]) -> list[bool]:
    blanked = blank(units.text, ((start, min(end, len(units.text))) for start, end in ranges))
    return [blanked[start] == " " for start, _ in units.spans]


def _free(
    keys: Iterable[str], wanted: Iterable[bool], unwanted: Iterable[bool]
) -> list[str | None]:
    flags = zip(keys, wanted, unwanted, strict=False)
    return [key if yes and not no else None for key, yes, no in flags]


def _least(free: Sequence[str | None], usual: int) -> int:
    """How long a passage must be. Half of a short text is enough."""
    return min(usual, (len(free) - free.count(None) + 1) // 2)


def _in_input(document: ScoredDocument, given: Sequence[Span]) -> Iterator[Passage]:
    own = _words(document.text)
    free = _free(own.keys, _inside(own, given), repeat(False))
    return _stretches(document, own, free, INPUT, _words(document.input or ""), 1)


def _in_prose(
    document: ScoredDocument, texts: Mapping[int, str], skipped: Sequence[Span]
) -> Iterator[Passage]:
    own = _words(document.text)
    free = _free(own.keys, repeat(True), _inside(own, [*skipped, *document.code]))
    least = _least(free, _LEAST_WORDS)
    for row, text in texts.items():
        yield from _stretches(document, own, free, row, _words(text), least)


def _in_code(
    document: ScoredDocument, texts: Mapping[int, str], skipped: Sequence[Span]
) -> Iterator[Passage]:
    if not document.code:
        return
    own, old_names = _code_tokens(document.text), {new: old for old, new in document.renamings}
    keys = (old_names.get(key, key) for key in own.keys)
    free = _free(keys, _inside(own, document.code), _inside(own, skipped))
    least = _least(free, _LEAST_CODE_TOKENS)
    for row, text in texts.items():
        yield from _stretches(document, own, free, row, _code_tokens(text), least)


def _stretches(
    document: ScoredDocument,
    own: _Units,
    free: list[str | None],
    row: int,
    other: _Units,
    least: int,
) -> Iterator[Passage]:
    rivals = {*document.source_rows} - {row}
    fixed = _inside(own, ((s.start, s.end) for s in document.spans if s.source_row in rivals))
    for pairs in shared_stretches(free, other.keys, fixed, least):
        renamed = [(i, j) for i, j in pairs if own.keys[i] != other.keys[j]]
        marks, source_marks = (
            _differences(units, other_units, pairs, renamed, side)
            for side, (units, other_units) in enumerate([(own, other), (other, own)])
        )
        (i, j), (last_i, last_j) = pairs[0], pairs[-1]
        end, source_end = own.spans[last_i][1], other.spans[last_j][1]
        closing = _CLOSING.match(own.text, end)
        tail = len(closing[0]) if closing and other.text.startswith(closing[0], source_end) else 0
        yield Passage(
            "input" if row == INPUT else "edited" if marks or source_marks else "verbatim",
            row,
            (own.spans[i][0], end + tail),
            (other.spans[j][0], source_end + tail),
            [(own.spans[i], other.spans[j]) for i, j in pairs],
            marks,
            source_marks,
        )


def _differences(
    units: _Units, other: _Units, pairs: _Pairs, renamed: _Pairs, side: int
) -> list[Mark]:
    """What one side has between its paired words, and its renamed tokens."""
    marks: list[Mark] = [(*units.spans[pair[side]], "renamed") for pair in renamed]
    for before, after in pairwise(pairs):
        first, last = before[side] + 1, after[side]
        # A name in a comment or a string may have been left as it was.
        if (
            first < last
            and units.keys[first:last] != other.keys[before[1 - side] + 1 : after[1 - side]]
        ):
            marks.append((units.spans[first][0], units.spans[last - 1][1], "changed"))
    return sorted(marks)


def _rephrased(
    document: ScoredDocument, row: int, text: str, taken: Sequence[Span]
) -> Iterator[Passage]:
    """Pair the rest of the prediction with the part of the source that has most of its words."""
    own, other = _words(document.text), _words(text)
    skipped = _inside(own, [*document.ignored, *taken])
    left = [n for n, skip in enumerate(skipped) if not skip]
    stems = {n: stem(own.keys[n]) for n in left if own.keys[n] not in ORDINARY_WORDS}
    wanted = set(stems.values())
    hits = [
        (n, stem(key))
        for n, key in enumerate(other.keys)
        if key not in ORDINARY_WORDS and stem(key) in wanted
    ]
    if not (window := _densest(hits, 3 * len(left) // 2 + _LEAST_WORDS)):
        return
    shared = {key for _, key in window}
    source_span = whole_sentences(text, other.spans[window[0][0]][0], other.spans[window[-1][0]][1])
    source_marks: list[Mark] = [(*other.spans[n], "shared") for n, _ in window]
    starts = [n for n in left if not n or skipped[n - 1]]
    ends = [n for n in left if n + 1 == len(skipped) or skipped[n + 1]]
    for first, last in zip(starts, ends, strict=True):
        words = (n for n in range(first, last + 1) if stems.get(n) in shared)
        marks: list[Mark] = [(*own.spans[n], "shared") for n in words]
        if marks:
            span = own.spans[first][0], own.spans[last][1]
            yield Passage("rephrased", row, span, source_span, [], marks, source_marks)


def _densest(hits: Sequence[tuple[int, str]], width: int) -> Sequence[tuple[int, str]]:
    """The hits in the window of `width` words that has most distinct stems, and then most hits."""
    counts: Counter[str] = Counter()
    first, best, bounds = 0, (0, 0), (0, 0)
    for last, (position, key) in enumerate(hits):
        counts[key] += 1
        while position - hits[first][0] >= width:
            counts[hits[first][1]] -= 1
            if not counts[hits[first][1]]:
                del counts[hits[first][1]]
            first += 1
        if (rank := (len(counts), last - first)) > best:
            best, bounds = rank, (first, last + 1)
    return hits[slice(*bounds)]


def whole_sentences(text: str, start: int, end: int) -> Span:
    """Widen a range to the ends of its sentences, where those are near."""
    reach = max(0, start - _SENTENCE_REACH)
    before = [found.end() for found in _SENTENCE_END.finditer(text, reach, start)]
    first = before[-1] if before else start if reach else 0
    after = _SENTENCE_END.search(text, end, end + _SENTENCE_REACH)
    last = after.end() if after else len(text) if len(text) < end + _SENTENCE_REACH else end
    return start - len(text[first:start].lstrip()), end + len(text[end:last].rstrip())


def _secrets(document: ScoredDocument, texts: Mapping[int, str]) -> Iterator[Passage]:
    for secret in document.secrets:
        text = texts.get(secret.source_row, "")
        if (start := text.find(secret.text)) >= 0:
            places = [(start, start + len(secret.text))]
        else:
            forms = {normal_form(secret.text, found) for found in find_secrets(secret.text)}
            places = [
                found[:2] for found in find_secrets(text) if normal_form(text, found) in forms
            ]
        for place in places[:1]:
            yield Passage("secret", secret.source_row, (secret.start, secret.end), place)


def shared_stretches(
    own: list[str | None], other: Sequence[str], fixed: Sequence[bool], least: int
) -> Iterator[_Pairs]:
    """Find stretches with at least `least` equal words, from the longest exact run down.

    Each is taken out of `own`, by setting its words to None, so that no two overlap there. A
    stretch bridges small edits, but never a word of `own` that is `fixed`.

    >>> words = "so the ferry left soon for the isle".split()
    >>> source = "the ferry left late for the isle".split()
    >>> [*shared_stretches(words, source, [False] * 8, 4)]
    [[(1, 0), (2, 1), (3, 2), (5, 4), (6, 5), (7, 6)]]
    """
    for length, i, j in sorted(_seeds(own, other), key=lambda seed: -seed[0]):
        step = next((n for n in range(length) if own[i + n] is not None), None)
        if step is None:
            continue
        before = _extend(own, other, fixed, (i + step - 1, j + step - 1), -1)
        pairs = [*before[::-1], *_extend(own, other, fixed, (i + step, j + step), 1)]
        if len(pairs) >= least:
            first, last = pairs[0][0], pairs[-1][0] + 1
            own[first:last] = [None] * (last - first)
            yield pairs


def _seeds(own: Sequence[str | None], other: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal words, as their length and where they start in each sequence."""
    size = min(_SEED, len(own), len(other))
    grams = list(zip(*(own[n:] for n in range(size)), strict=False))
    places: dict[tuple[str | None, ...], list[int]] = {gram: [] for gram in grams}
    for j, gram in enumerate(zip(*(other[n:] for n in range(size)), strict=False)):
        if (found := places.get(gram)) is not None and len(found) < _PLACES:
            found.append(j)
    i = 0
    while i < len(grams):
        runs = ((_run(own, other, (i, j), 1, len(own)), j) for j in places[grams[i]])
        length, j = max(runs, key=lambda run: run[0], default=(0, 0))
        if length:
            yield length, i, j
        i += length or 1


def _run(
    own: Sequence[str | None], other: Sequence[str], at: tuple[int, int], way: int, most: int
) -> int:
    """How many words are equal from here on, in the direction `way`."""
    (i, j), length = at, 0
    while length < most and 0 <= i < len(own) and 0 <= j < len(other) and own[i] == other[j]:
        i, j, length = i + way, j + way, length + 1
    return length


def _extend(
    own: Sequence[str | None],
    other: Sequence[str],
    fixed: Sequence[bool],
    at: tuple[int, int],
    way: int,
) -> _Pairs:
    pairs: _Pairs = []
    i, j = at
    while True:
        for _ in range(_run(own, other, (i, j), way, len(own))):
            pairs.append((i, j))
            i, j = i + way, j + way
        if (jump := _jump(own, other, fixed, (i, j), way)) is None:
            return pairs
        gap, other_gap = range(i, i + way * jump[0], way), range(j, j + way * jump[1], way)
        blocks = Indel.opcodes([own[n] for n in gap], [other[n] for n in other_gap])
        for a, b, size in blocks.as_matching_blocks():
            pairs += zip(gap[a : a + size], other_gap[b : b + size], strict=True)
        i, j = gap.stop, other_gap.stop


def _jump(
    own: Sequence[str | None],
    other: Sequence[str],
    fixed: Sequence[bool],
    at: tuple[int, int],
    way: int,
) -> tuple[int, int] | None:
    """The fewest words to skip in each sequence until they agree again."""
    i, j = at
    room = 0
    while room < _GAP and 0 <= (n := i + way * room) < len(own) and own[n] and not fixed[n]:
        room += 1
    for jump in _JUMPS:
        # The further the jump, the likelier it is that a few words agree by chance.
        needed = 1 if jump == (1, 1) else 2 if max(jump) <= _SEED else _SEED
        after = i + way * jump[0], j + way * jump[1]
        if jump[0] <= room and _run(own, other, after, way, needed) == needed:
            return jump
    return None
