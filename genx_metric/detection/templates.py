"""Finding templates: wording that items share, and that identifies none of them.

Being repeated does not make a template, since leaks and reading passages are repeated too. Where
the evidence leaves doubt, wording stays an item's own. `ItemLimits` has the rules.

De-duplication finds templates anywhere in a record with `templates_of`. The leak matcher cuts them
only from the ends of a question, and asks `is_widespread` and `reads_as_instruction`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.config.thresholds import ItemLimits
from genx_metric.text.tokens import Span
from genx_metric.text.words import LocatedWords, content_words, past_closing_marks, size_in_words

_TASK_WORDS = (
    "answer answers answering question questions following choose select option options choice "
    "choices respond response instruction instructions task step steps explain explanation "
    "reasoning assistant helpful output input format provide write solve carefully correct final "
    "translate summarize summarise classify rewrite describe describes concise concisely briefly "
    "sentence passage problem request scenario scenarios statement user expert accurate"
)
_ADDRESSING_WORDS = "you your please below given read think give reply always never must should"
_TASK_CUES = frozenset(_TASK_WORDS.split())
CUES = _TASK_CUES | frozenset(_ADDRESSING_WORDS.split())
_PERSONA = re.compile(r"(?:system )?(?:you are|you re|act as) (?:\w+ )?(?:an?|the) ")
_LABEL = re.compile(r"(\w+)[:：]")


@dataclass
class _Stretch:
    """Clauses in a row that about as many items share."""

    positions: list[int]
    items: int
    last_clause: int
    instructs: bool = False
    length: float = 0
    """In words, with the item's other stretches that may be parts of the same passage."""


def templates_of(item: LocatedWords, level: Integers, total: int, limits: ItemLimits) -> list[Span]:
    """One item's templates as ranges of characters, from its `sharing_levels` among `total`."""
    shared = np.zeros(len(item), bool)
    # The most widely shared go first, so that what an item is left with is the most its own.
    for stretch in sorted(_stretches(item, level, limits), key=lambda own: -own.items):
        if _is_template(item, stretch, total, limits):
            wider = shared.copy()
            wider[stretch.positions] = True
            own = [item.words[i] for i in np.flatnonzero(~wider).tolist()]
            if _is_enough(own, stretch.instructs, limits):
                shared = wider
    return [_with_punctuation(item, *run) for run in _true_runs(shared)] if shared.any() else []


def _stretches(item: LocatedWords, level: Integers, limits: ItemLimits) -> list[_Stretch]:
    if not (level > 1).any():
        return []
    stretches: list[_Stretch] = []
    for clause in _shared_clauses(item, level.tolist(), limits):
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
            lengths[stretch.items] += round(
                size_in_words([item.words[i] for i in stretch.positions])
            )
    for stretch in stretches:
        least = stretch.items / limits.level_ratio
        stretch.length = sum(length for items, length in lengths.items() if items >= least)
    return stretches


def _continues(last: _Stretch, clause: _Stretch, ratio: float) -> bool:
    counts = last.items, clause.items
    return last.last_clause + 1 == clause.last_clause and max(counts) <= ratio * min(counts)


def _shared_clauses(item: LocatedWords, level: list[int], limits: ItemLimits) -> Iterator[_Stretch]:
    for number, (start, end) in enumerate(item.clauses):
        if not (high := [value for value in level[start:end] if value > 1]):
            continue
        floor = max(2, median_low(high) / limits.level_ratio)
        shared = [i for i in range(start, end) if level[i] >= floor]
        own = [item.words[i] for i in range(start, end) if level[i] < floor]
        if own and size_in_words([item.words[i] for i in shared]) < limits.part_words:
            continue
        numbers = sum(word.isdigit() for word in own)
        if not numbers or len(own) > limits.slot_words * numbers:
            yield _Stretch(shared, median_low([level[i] for i in shared]), number)


def reads_as_instruction(item: LocatedWords, positions: list[int], limits: ItemLimits) -> bool:
    """Whether some words read as an instruction, a system prompt or a few-shot preamble."""
    words = [item.words[i] for i in positions]
    cues = sum(word in CUES for word in words)
    if len(_TASK_CUES.intersection(words)) > 1 and cues >= limits.cue_share * len(words):
        return True
    if _PERSONA.match(" ".join(words[:7])):
        return True
    # Worked examples have the labels that the item's own part then has once more.
    start, (last, _) = item.spans[positions[0]][0], item.spans[positions[-1]]
    label = _LABEL.match(item.masked, last)
    return label is not None and _LABEL.findall(item.masked, start, last).count(label[1]) > 1


def _is_template(item: LocatedWords, stretch: _Stretch, total: int, limits: ItemLimits) -> bool:
    items, positions = stretch.items, stretch.positions
    words = [item.words[i] for i in positions]
    if not stretch.instructs and size_in_words(words) < limits.phrase_words and 2 * items < total:
        is_inside = positions[0] > 0 and positions[-1] + 1 < len(item)
        if is_inside or len(words) == 1 or all(map(str.isdigit, words)):
            return False
    if stretch.instructs:
        return items >= limits.least_records
    if is_widespread(items, total, limits.many_records, limits):
        return True
    return stretch.length < limits.passage_words and items >= limits.alike_records


def is_widespread(count: int, total: int, least: int, limits: ItemLimits) -> bool:
    """Whether wording that `count` of `total` items share is a template, whatever it says."""
    return count >= limits.most_items or (count >= least and 2 * count >= total)


def is_distinctive(words: Sequence[str], limits: ItemLimits) -> bool:
    """Whether these words in a row are unlikely to stand in a text by chance.

    >>> texts = "who wrote hamlet", "what is it", "which of the following is true"
    >>> [is_distinctive(text.split(), ItemLimits()) for text in texts]
    [True, False, False]
    """
    content = content_words(words)
    is_long = (
        size_in_words(words) > limits.content_words
        or sum(map(len, content)) >= limits.content_letters
    )
    return is_long and size_in_words(content) >= limits.content_words


def _is_enough(own: list[str], instructs: bool, limits: ItemLimits) -> bool:
    """Whether an item is left with something, or else is the shared wording itself."""
    if instructs:
        return bool(own)
    has_words = any(not word.isdigit() for word in content_words(own))
    return has_words and is_distinctive(own, limits)


def _with_punctuation(item: LocatedWords, start: int, end: int) -> Span:
    first, last = item.part(start, end).span
    return first, past_closing_marks(item.masked, last)


def _true_runs(flags: Mask) -> list[Span]:
    """The ranges in which a mask is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
