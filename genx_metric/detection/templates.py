"""Finding templates: wording that items share, and that identifies none of them.

Being repeated does not make a template, since leaks and reading passages are repeated too. Where
the evidence leaves doubt, wording stays an item's own: a false alarm is seen, and a missed leak is
not. docs/contamination.md has the rules.
"""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise, repeat
from statistics import median_low
from typing import NamedTuple, Protocol

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.detection.item_limits import ItemLimits
from genx_metric.detection.item_words import (
    ItemWords,
    content_words,
    is_distinctive,
    size,
    true_runs,
)
from genx_metric.detection.sharing import covering, sharing_levels
from genx_metric.text.tokens import Span

_TASK_WORDS = (
    "answer answers answering question questions following choose select option options choice "
    "choices respond response instruction instructions task step steps explain explanation "
    "reasoning assistant helpful output input format provide write solve carefully correct final "
    "translate summarize summarise classify rewrite describe describes concise concisely briefly "
    "sentence passage problem request scenario scenarios statement user expert accurate"
)
_ADDRESSING_WORDS = "you your please below given read think give reply always never must should"
_TASK_CUES = frozenset(_TASK_WORDS.split())
_CUES = _TASK_CUES | frozenset(_ADDRESSING_WORDS.split())
_PERSONA = re.compile(r"(?:system )?(?:you are|you re|act as) (?:\w+ )?(?:an?|the) ")
_LABEL = re.compile(r"(\w+)[:：]")

Sharing = Callable[[Iterable[ItemWords]], tuple[list[Integers], int]]
"""For each word of some items, how many items of their test set share it; and that set's size."""


class Spread(NamedTuple):
    """In how many different surroundings a corpus has some wording."""

    anywhere: int = 0
    in_place: int = 0
    """Those in which it starts at the same word as in the item, or ends both."""


class CorpusWording(Protocol):
    """What a corpus has of one item's wording."""

    @property
    def counts(self) -> Integers:
        """How often it has the n-gram that starts at each word."""

    def spread(self, start: int, end: int) -> Spread:
        """How it has a range of words."""


@dataclass
class _Stretch:
    """Clauses in a row that about as many items, and as many corpus documents, share."""

    positions: list[int]
    items: int
    in_corpus: int
    last_clause: int
    instructs: bool = False
    length: float = 0
    """In words, with the item's other stretches that may be parts of the same passage."""


def find_templates(
    items: Iterable[ItemWords],
    limits: ItemLimits,
    corpus: Iterable[CorpusWording] | None = None,
    sharing: Sharing | None = None,
) -> list[list[Span]]:
    """Each item's ranges of characters that are a template's.

    `items` is read twice. `corpus` has an entry for each. Without it, they are their own corpus.
    With `sharing`, they may be only some of their test set.
    """
    levels, total = sharing(items) if sharing else _sharing(items, limits.gram_words)
    others = repeat(None) if corpus is None else corpus
    return [
        templates_of(item, level, total, limits, other)
        for item, level, other in zip(items, levels, others, strict=False)
    ]


def templates_of(
    item: ItemWords,
    level: Integers,
    total: int,
    limits: ItemLimits,
    corpus: CorpusWording | None = None,
) -> list[Span]:
    """One item's templates, from its part of the `sharing_levels` of `total` items."""
    shared = np.zeros(len(item), bool)
    stretches = _stretches(item, level, corpus, limits)
    # The most widely shared go first, so that what an item is left with is the most its own.
    for stretch in sorted(stretches, key=lambda s: (-s.items, -s.in_corpus)):
        if _is_template(item, stretch, total, corpus, limits):
            wider = shared.copy()
            wider[stretch.positions] = True
            own = [item.words[i] for i in np.flatnonzero(~wider).tolist()]
            if _is_enough(own, stretch.instructs, limits):
                shared = wider
    return [_with_punctuation(item, *run) for run in true_runs(shared)] if shared.any() else []


def _sharing(items: Iterable[ItemWords], n: int) -> tuple[list[Integers], int]:
    """The `sharing_levels` of each item."""
    vocabulary = defaultdict[str, int](count(1).__next__)
    stream, offsets, clauses = array("I"), [0], array("q")
    for item in items:
        clauses.extend(len(stream) + edge for clause in item.clauses for edge in clause)
        stream.fromlist([*map(vocabulary.__getitem__, item.words), 0])
        offsets.append(len(stream))
    is_number = np.array([False, *map(str.isdigit, vocabulary)])
    levels, total = sharing_levels(
        np.array(stream), np.array(offsets), is_number, np.array(clauses).reshape(-1, 2), n
    )
    return [levels[start : end - 1] for start, end in pairwise(offsets)], total


def _stretches(
    item: ItemWords, level: Integers, corpus: CorpusWording | None, limits: ItemLimits
) -> list[_Stretch]:
    common = covering(corpus.counts, limits.gram_words) if corpus else np.zeros_like(level)
    if not ((level > 1).any() or (common >= limits.least_records).any()):
        return []
    stretches: list[_Stretch] = []
    for clause in _shared_clauses(item, level.tolist(), common.tolist(), limits):
        last = stretches[-1] if stretches else None
        if last and _continues(last, clause, limits.level_ratio):
            last.positions += clause.positions
            last.last_clause = clause.last_clause
        else:
            stretches.append(clause)
    lengths = Counter[int]()
    for stretch in stretches:
        stretch.instructs = reads_as_instruction(item, stretch.positions, limits)
        if not stretch.instructs:
            lengths[stretch.items] += round(size([item.words[i] for i in stretch.positions]))
    for stretch in stretches:
        least = stretch.items / limits.level_ratio
        stretch.length = sum(length for items, length in lengths.items() if items >= least)
    return stretches


def _continues(last: _Stretch, clause: _Stretch, ratio: float) -> bool:
    pairs = (last.items, clause.items), (last.in_corpus + 1, clause.in_corpus + 1)
    is_next = last.last_clause + 1 == clause.last_clause
    return is_next and all(max(pair) <= ratio * min(pair) for pair in pairs)


def _shared_clauses(
    item: ItemWords, level: list[int], common: list[int], limits: ItemLimits
) -> Iterator[_Stretch]:
    for number, (start, end) in enumerate(item.clauses):
        for counts, least in ((level, 2), (common, limits.least_records)):
            if not (high := [value for value in counts[start:end] if value >= least]):
                continue
            floor = max(least, median_low(high) / limits.level_ratio)
            shared = [i for i in range(start, end) if counts[i] >= floor]
            own = [item.words[i] for i in range(start, end) if counts[i] < floor]
            if own and size([item.words[i] for i in shared]) < limits.part_words:
                continue
            numbers = sum(word.isdigit() for word in own)
            if not numbers or len(own) > limits.slot_words * numbers:
                items, in_corpus = (median_low([c[i] for i in shared]) for c in (level, common))
                yield _Stretch(shared, max(1, items), in_corpus, number)
            break


def reads_as_instruction(item: ItemWords, positions: list[int], limits: ItemLimits) -> bool:
    """Whether some words read as an instruction, a system prompt or a few-shot preamble."""
    words = [item.words[i] for i in positions]
    cues = sum(word in _CUES for word in words)
    if len(_TASK_CUES.intersection(words)) > 1 and cues >= limits.cue_share * len(words):
        return True
    if _PERSONA.match(" ".join(words[:7])):
        return True
    # Worked examples have the labels that the item's own part then has once more.
    start, (last, _) = item.spans[positions[0]][0], item.spans[positions[-1]]
    label = _LABEL.match(item.masked, last)
    return label is not None and _LABEL.findall(item.masked, start, last).count(label[1]) > 1


def _is_template(
    item: ItemWords,
    stretch: _Stretch,
    total: int,
    corpus: CorpusWording | None,
    limits: ItemLimits,
) -> bool:
    items, positions = stretch.items, stretch.positions
    words = [item.words[i] for i in positions]
    if not stretch.instructs and size(words) < limits.phrase_words and 2 * items < total:
        is_inside = positions[0] > 0 and positions[-1] + 1 < len(item)
        if is_inside or len(words) == 1 or all(map(str.isdigit, words)):
            return False
    spread = Spread()
    if corpus and stretch.in_corpus:
        spread = corpus.spread(positions[0], positions[-1] + 1)
    if stretch.instructs:
        # A passage can sound like an instruction, but heads few items and few corpus documents.
        is_rare = items < max(limits.alike_records, total / 2) and items < limits.many_records
        if is_rare and 0 < spread.anywhere < limits.least_records:
            return items > 1 and size(words) < limits.passage_words
        is_absent = items > 1 and corpus is not None and not stretch.in_corpus
        return is_absent or items + spread.anywhere >= limits.least_records + (items == 1)
    if items >= limits.most_items or (items >= limits.many_records and 2 * items >= total):
        return True
    if stretch.length >= limits.passage_words:
        return items > 1 and spread.in_place >= limits.many_records
    if corpus is None:
        return items >= limits.alike_records
    if items == 1:
        return spread.in_place >= limits.many_records
    is_absent = items >= limits.least_records and not stretch.in_corpus
    return is_absent or items >= limits.many_records or spread.in_place >= limits.alike_records


def _is_enough(own: list[str], instructs: bool, limits: ItemLimits) -> bool:
    """Whether an item is left with something, or else is the shared wording itself."""
    if instructs:
        return bool(own)
    has_words = any(not word.isdigit() for word in content_words(own))
    return has_words and is_distinctive(own, limits)


def _with_punctuation(item: ItemWords, start: int, end: int) -> Span:
    first, last = item.part(start, end).span
    while item.masked[last : last + 1] in (*".?!:,;)。？！：",):
        last += 1
    return first, last
