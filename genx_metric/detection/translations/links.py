"""A translation's sentences beside its item's, and the numbers and names that they share.

This is for display, and decides no grade. It needs no model, so a saved report opens anywhere.
Sentences are paired by their lengths, as Gale and Church do, and by their numbers and names.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import Literal, NamedTuple

import regex
from anyascii import anyascii
from rapidfuzz.distance import Indel

from genx_metric.detection.translations.languages import ENGLISH, likeliest_language
from genx_metric.detection.translations.numbers import compare, numbers_in
from genx_metric.detection.translations.sentences import split
from genx_metric.kernels.texts import Texts
from genx_metric.text.tokens import Span
from genx_metric.text.words import ORDINARY_WORDS, past_closing_marks

LinkMark = tuple[int, int, Literal["shared", "changed"]]

_NAME = regex.compile(
    r"\p{Lu}\p{Ll}{2,}|[\p{Katakana}ー]{2,}|[\p{Devanagari}\p{Arabic}\p{Hebrew}\p{Bengali}\p{M}]{3,}"
)
"""What may be a name. Chinese and Thai do not set theirs off."""
_LIKE_NAME = 0.72
_ALIKE = str.maketrans("cqlvwfjyz", "kkrbupiis", "h")
"""Letters that stand for one another when a name is written in another script."""
_STEPS = (1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (1, 4), (4, 1)
_JOINING_COST, _CROSSING_COST = 0.35, 0.4
_MOST_SENTENCES = 60


class Link(NamedTuple):
    """Sentences of an item and of a row that say the same, and the marks within them."""

    spans: tuple[Span, Span]
    marks: tuple[list[LinkMark], list[LinkMark]]


def links(item: str, row: str, spans: tuple[Span, Span]) -> list[Link]:
    """Pair the sentences in a range of an item with those in a range of a row.

    >>> item, row = "Ann has six hens. How many eggs?", "Anna hat 6 Hühner. Wie viele Eier?"
    >>> first, second = links(item, row, ((0, len(item)), (0, len(row))))
    >>> [row[start:end] for start, end, _ in first.marks[1]], row[slice(*second.spans[1])]
    (['Anna', '6'], 'Wie viele Eier?')
    """
    spans = (spans[0][0], past_closing_marks(item, spans[0][1])), spans[1]
    texts = item[slice(*spans[0])], row[slice(*spans[1])]
    own, other = (numbers_in(text, likeliest_language(text) or ENGLISH) for text in texts)
    numbers = compare(own, other)
    shared = [(a[:2], b[:2]) for a, b in numbers.shared if a.is_firm or b.is_firm]
    shared += _shared_names(*texts)
    sentences = [*map(_sentences, texts)]
    marks = list[list[LinkMark]]()
    for side, found in enumerate((own, other)):
        kinds = {n[:2]: "changed" for n in found if n.is_firm and numbers.has_changed}
        kinds |= {pair[side]: "shared" for pair in shared}
        marks.append(sorted((*span, kind) for span, kind in kinds.items()))  # type: ignore[misc]

    def placed(side: int, span: Span) -> tuple[Span, list[LinkMark]]:
        at = spans[side][0]
        inside = (mark for mark in marks[side] if span[0] <= mark[0] < span[1])
        return (at + span[0], at + span[1]), [(at + a, at + b, kind) for a, b, kind in inside]

    uses, found_links = defaultdict[str, list[tuple[Span, Span]]](list), []
    for pair in shared:
        uses[texts[0][slice(*pair[0])]].append(pair)
    for pair in _paired(sentences[0], sentences[1], [*uses.values()]) if all(sentences) else ():
        (span, within), (other_span, other_within) = map(placed, (0, 1), pair)
        found_links.append(Link((span, other_span), (within, other_within)))
    return found_links


def _sentences(text: str) -> list[Span]:
    found = split(texts := Texts.of([text]))
    parts = [*map(texts.between, found.starts.tolist(), found.ends.tolist())]
    starts = accumulate(map(len, parts), initial=0)
    return [
        (at, at + len(own.rstrip())) for at, own in zip(starts, parts, strict=False) if own.strip()
    ]


def _shared_names(item: str, row: str) -> Iterator[tuple[Span, Span]]:
    """Each use of a name, with the use of it on the other side that is nearest in the text."""
    own, other = (
        [
            (name.span(), anyascii(name[0]).lower().translate(_ALIKE))
            for name in _NAME.finditer(text)
            if name[0].lower() not in ORDINARY_WORDS
        ]
        for text in (item, row)
    )
    pairs = [
        (a, b)
        for (a, name), (b, other_name) in product(own, other)
        if Indel.normalized_similarity(name, other_name) >= _LIKE_NAME
    ]
    pairs.sort(key=lambda pair: -abs(pair[0][0] / len(item) - pair[1][0] / len(row)))
    for side in (0, 1):
        yield from {pair[side]: pair for pair in pairs}.values()


def _paired(
    own: Sequence[Span], other: Sequence[Span], shared: Sequence[list[tuple[Span, Span]]]
) -> list[tuple[Span, Span]]:
    """The cheapest path through both texts, or else the one as a whole beside the other.

    `shared` has the uses of each number and name.
    """
    whole = (own[0][0], own[-1][1]), (other[0][0], other[-1][1])
    if max(len(own), len(other)) > _MOST_SENTENCES:
        return [whole]
    best: dict[tuple[int, int], tuple[float, list[tuple[Span, Span]]]] = {(0, 0): (0.0, [])}
    for i, j, (m, n) in product(range(len(own)), range(len(other)), _STEPS):
        if (i, j) in best and i + m <= len(own) and j + n <= len(other):
            a, b = (own[i][0], own[i + m - 1][1]), (other[j][0], other[j + n - 1][1])
            ratio = (a[1] - a[0]) / whole[0][1] / ((b[1] - b[0]) / whole[1][1])
            crossing = sum(
                any(a[0] <= x[0] < a[1] for x, _ in uses)
                != any(b[0] <= y[0] < b[1] for _, y in uses)
                for uses in shared
            )
            cost = abs(math.log(ratio)) + _JOINING_COST * (m + n - 2) + _CROSSING_COST * crossing
            path = best[i, j][0] + cost, [*best[i, j][1], (a, b)]
            best[i + m, j + n] = min(best.get((i + m, j + n), path), path)
    return best.get((len(own), len(other)), (0, [whole]))[1]
