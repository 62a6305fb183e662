"""From rows to the pairs of an item's question and a window in another language."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.leaks.items import ItemRole, segments
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.suite import FIELD, PIECE, QUESTION, Suite
from genx_metric.detection.translations.languages import (
    ENGLISH,
    benchmark_languages,
    likeliest_language,
    may_have_another,
)
from genx_metric.detection.translations.limits import TRANSLATION_LIMITS as LIMITS
from genx_metric.detection.translations.sentences import Sentences, split
from genx_metric.detection.translations.shortlist import Shortlist
from genx_metric.kernels.texts import Texts
from genx_metric.text.words import past_closing_marks

_NEWLINE = ord("\n")


class Original(NamedTuple):
    """What is looked for of an item."""

    item: int
    part: int
    kind: int
    text: str
    language: str
    group: int
    """A number for its benchmark and its language."""
    is_question: bool
    """Otherwise a row may have most of it without asking the same, and is at most a variant."""


class Candidate(NamedTuple):
    original: Original
    row: int
    start: int
    """The window's first byte among the rows'."""
    text: str
    language: str
    cosine: float
    """Of the two texts' concepts."""
    length: int
    """In word pieces."""
    starts: Sequence[int] = ()
    ends: Sequence[int] = ()
    """The bytes where it would start or end with a sentence more or less."""


class CandidateFinder:
    """Threads may share it. It indexes the items when it first meets text in another language."""

    def __init__(self, suite: Suite) -> None:
        self._suite, self._lock = suite, threading.Lock()
        self._languages = [
            benchmark_languages([document.text for document in benchmark.documents])
            for benchmark in suite.benchmarks
        ]
        self._indexed: dict[bool, tuple[list[Original], Shortlist]] = {}

    def find(self, texts: Texts) -> list[Candidate]:
        """English items meet only the sentences around foreign ones. Others meet whole rows."""
        sentences, languages = split(texts), {code for own in self._languages for code in own}
        found = list[Candidate]()
        if ENGLISH in languages and sentences.is_foreign.any():
            found += self._among(texts, sentences, _around_foreign(sentences), [ENGLISH])
        if len(sentences.rows) and (others := sorted(languages - {ENGLISH})):
            found += self._among(texts, sentences, np.ones(len(sentences.rows), bool), others)
        return found

    def _among(
        self, texts: Texts, sentences: Sentences, is_wanted: Mask, languages: Sequence[str]
    ) -> Iterator[Candidate]:
        firsts, ends = _stretches(texts, sentences, is_wanted, languages)
        if not len(firsts):
            return
        (stretch_of, kept), stretches = ranges(firsts, ends), offsets_of(ends - firsts)
        own, (originals, shortlist) = sentences.only(kept), self._index(ENGLISH in languages)
        starts, ends, owners = own.starts.tolist(), own.ends.tolist(), stretch_of.tolist()
        starts_line = np.append(True, texts.data[own.ends - 1] == _NEWLINE)
        starts_line[stretches] = True
        ratio = LIMITS.foreign_length if ENGLISH in languages else 1.0
        windows = shortlist.find([*map(texts.between, starts, ends)], stretches, starts_line, ratio)
        foreign = offsets_of(own.is_foreign).tolist()
        read: dict[tuple[int, int], tuple[str, str | None]] = {}
        for number, first, end, cosine, length in zip(*(c.tolist() for c in windows), strict=True):
            if ENGLISH in languages and foreign[end] == foreign[first]:
                continue
            if (first, end) not in read:
                text = texts.between(starts[first], ends[end - 1]).rstrip()
                read[first, end] = text, likeliest_language(text)
            original, (text, language) = originals[number], read[first, end]
            if language and language != original.language:
                within = range(*stretches[owners[first] : owners[first] + 2])
                yield Candidate(
                    original,
                    own.rows.item(first),
                    starts[first],
                    text,
                    language,
                    round(cosine, 4),
                    length,
                    [starts[n] for n in (first - 1, first + 1) if n in within],
                    [ends[n] for n in (end - 2, end) if n in within],
                )

    def _index(self, is_english: bool) -> tuple[list[Original], Shortlist]:
        with self._lock:
            if is_english not in self._indexed:
                found = [o for o in self._originals() if (o.language == ENGLISH) == is_english]
                groups = np.array([original.group for original in found], np.int64)
                self._indexed[is_english] = found, Shortlist([o.text for o in found], groups)
            return self._indexed[is_english]

    def _originals(self) -> Iterator[Original]:
        """The questions, and a light one with its options, since many tests ask it."""
        suite, parts, groups = self._suite, self._suite.parts, dict[tuple[int, str], int]()
        by_item = defaultdict[int, list[int]](list)
        for part in np.flatnonzero(np.isin(parts.kinds, (QUESTION, FIELD, PIECE))).tolist():
            by_item[parts.items.item(part)].append(part)
        weights = offsets_of(suite.own_weights.astype(float))
        is_light = weights[parts.ends] - weights[parts.starts] < LEAK_LIMITS.generic_weight
        for item, own in by_item.items():
            number, whole = suite.item_benchmarks.item(item), suite.item_text(item)
            language, *others = self._languages[number]
            if others and (guess := likeliest_language(whole)) in others:
                language = str(guess)
            group = groups.setdefault((number, language), len(groups))
            has_field = any(parts.kinds[part] == FIELD for part in own)
            for part in own:
                text, kind = suite.part_text(part), parts.kinds.item(part)
                if (at := whole.find(text)) >= 0:
                    text = whole[at : past_closing_marks(whole, at + len(text))]
                if kind != PIECE and (is_light[part] or not parts.is_distinctive[part]):
                    benchmark, row = suite.locate(item)
                    found = segments(benchmark.documents[row])
                    text = "\n".join([text, *(s.text for s in found if s.role == ItemRole.OPTION)])
                has_passage = has_field and ItemRole.PASSAGE in _roles(suite, item)
                is_question = kind == FIELD or (kind == QUESTION and not has_passage)
                yield Original(item, part, kind, text, language, group, is_question)


def _roles(suite: Suite, item: int) -> list[int]:
    return suite.roles[suite.item_segments[item] : suite.item_segments[item + 1]].tolist()


def _around_foreign(sentences: Sentences) -> Mask:
    """The foreign sentences, their neighbours that are not English, and any one between two."""
    kept, is_joined = sentences.is_foreign.copy(), sentences.rows[1:] == sentences.rows[:-1]
    kept[1:-1] |= kept[:-2] & kept[2:] & is_joined[1:] & is_joined[:-1]
    for _ in range(LIMITS.neighbours):
        after, before = kept[:-1] & is_joined, kept[1:] & is_joined
        kept[1:] |= after & ~sentences.is_english[1:]
        kept[:-1] |= before & ~sentences.is_english[:-1]
    return kept


def _stretches(
    texts: Texts, sentences: Sentences, kept: Mask, languages: Sequence[str]
) -> tuple[Integers, Integers]:
    """The runs of some sentences within a row, where CLD2 sees another language."""
    goes_on = kept[1:] & kept[:-1] & (sentences.rows[1:] == sentences.rows[:-1])
    firsts = np.flatnonzero(kept & ~np.append(False, goes_on))
    lasts = np.flatnonzero(kept & ~np.append(goes_on, False))
    own = map(texts.between, sentences.starts[firsts].tolist(), sentences.ends[lasts].tolist())
    is_other = np.array([may_have_another(text, languages) for text in own], bool)
    return firsts[is_other], lasts[is_other] + 1
