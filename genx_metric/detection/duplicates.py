"""Whether a document that is mostly copied is a duplicate, and of which kept document.

It must repeat one kept document in all that is its own, and not only in a template or a field. Or
else both are plain texts in a cluster of edited copies.

Such a cluster shares most of its words, as a template's documents do. But those differ in the same
slots, so there each of two has words of its own. Edited copies differ in scattered places, so there
one of two has the wording that most of them have. Records get no such rule, since one word may be
their answer. A cluster can keep a few members.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import xxhash
from rapidfuzz.distance import Levenshtein

from genx_metric._utils.arrays import Arrays, Integers
from genx_metric.corpus.strings import to_bytes
from genx_metric.corpus.tables import CorpusTables
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import is_distinctive
from genx_metric.detection.repeats import OwnText, repeats
from genx_metric.detection.verdicts import Verdict
from genx_metric.results.documents import CopyKind
from genx_metric.results.screening import Overlap
from genx_metric.text.secrets import mask_secrets
from genx_metric.text.tokens import Span

EDIT_WORDS = 3
"""An edit changes at most this many words in a row."""
_USUAL_SHARE, _OWN_SHARE = 0.4, 0.05
"""Wording is a cluster's if this share of its documents have it, and an edit's up to this share."""


class DuplicateJudge:
    """Compares a corpus's documents by what is their own, and remembers that of the kept ones.

    Args:
        arrays: The corpus, as `CorpusTables` takes it.
        templates: For each document, the ranges of characters that are a template's.
        frequencies: For each word of the corpus, how many different documents have the n-gram
            that starts there.
    """

    def __init__(
        self, arrays: Arrays, templates: Sequence[Sequence[Span]], frequencies: Integers
    ) -> None:
        self._tables, self._templates = CorpusTables(arrays), templates
        self._words, self._offsets = arrays["words"], arrays["document_word_offsets"]
        self._frequencies = frequencies
        self._kept: dict[int, int] = {}
        self._own = lru_cache(256)(self._read)

    def keep(self, row: int) -> None:
        """Remember a kept document for `same_but_for_templates`."""
        if is_distinctive((own := self._own(row)).words, ITEM_LIMITS):
            self._kept.setdefault(_digest(own), row)

    def same_but_for_templates(self, row: int) -> Overlap | None:
        """A kept document with the same own words, if a template might hide it from the search."""
        same = self._kept.get(_digest(self._own(row)))
        if same is None or not (self._templates[row] or self._templates[same]):
            return None
        return self._overlap(row, same, "Templates aside, it repeats a whole document.")

    def identical(self, row: int, earlier: int) -> Overlap | None:
        """The verdict on a row whose text and fields are those of an `earlier`, kept one."""
        return self._first_repeated(row, [earlier], (), "It repeats a whole corpus document.")

    def may_repeat(self, row: int, sources: Iterable[int]) -> bool:
        """Whether it would be a duplicate of one of some documents, were it judged a copy."""
        if not (self._templates[row] or self._tables.fields(row)):
            return True
        return any(self._repeats(row, source) or self._is_edit(row, source) for source in sources)

    def repeated(self, row: int, verdict: Verdict, alike: Sequence[int]) -> Overlap | None:
        """The first of a verdict's sources that the row is a duplicate of, if it is a copy at all.

        In a cluster, that may be any of the documents that are `alike`, and not the main source.
        """
        if not verdict.memorized:
            return None
        return self._first_repeated(row, [*verdict.words_by_source], alike, verdict.reason)

    def _first_repeated(
        self, row: int, sources: Sequence[int], alike: Sequence[int], reason: str
    ) -> Overlap | None:
        found = chain(
            (source for source in sources if self._repeats(row, source)),
            (other for other in dict.fromkeys([*sources, *alike]) if self._is_edit(row, other)),
        )
        return None if (source := next(found, None)) is None else self._overlap(row, source, reason)

    def _repeats(self, row: int, source: int) -> bool:
        return repeats(self._own(row), self._own(source), ITEM_LIMITS)

    def _is_edit(self, row: int, source: int) -> bool:
        is_plain = len(self._own(row).fields) == 1 and len(self._own(source).fields) == 1
        return is_plain and _differ_by_edits(*self._wording(row), *self._wording(source))

    def _wording(self, row: int) -> tuple[Integers, Integers]:
        start, end = self._offsets[row : row + 2]
        return self._words[start : end - 1], self._frequencies[start : end - 1]

    def _read(self, row: int) -> OwnText:
        return OwnText.of(self._tables.texts[row], self._tables.fields(row), self._templates[row])

    def _overlap(self, row: int, source: int, reason: str) -> Overlap:
        own, other, name = self._own(row), self._own(source), self._tables.document_id
        kind: CopyKind = "verbatim" if _digest(own) == _digest(other) else "edited"
        words = set(own.words)
        field = max(other.fields, key=lambda field: len(words.intersection(field.words)))
        return Overlap(row, name(row), source, name(source), mask_secrets(reason), kind, field.name)


def _digest(own: OwnText) -> int:
    return xxhash.xxh3_128_intdigest(to_bytes(" ".join([*own.words, *own.signs])))


def _differ_by_edits(
    words: Integers, frequencies: Integers, other: Integers, other_frequencies: Integers
) -> bool:
    """Whether most of the words in which two documents differ are edits of their cluster's text."""
    counts = frequencies[frequencies >= ITEM_LIMITS.least_records]
    if not len(counts):
        return False
    size, balance = float(np.median(counts)), 0
    for start, end, other_start, other_end in _differences(words, other):
        length = max(end - start, other_end - other_start)
        fewer, more = sorted(
            (
                _frequency_across(frequencies, start, end),
                _frequency_across(other_frequencies, other_start, other_end),
            )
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


def _frequency_across(frequencies: Integers, start: int, end: int) -> int:
    """The most documents that have an n-gram across a range and the word on either side of it."""
    if start == end and start in (
        0,
        len(frequencies),
    ):  # Any template may have an empty slot there.
        return 0
    first = min(end + 1, len(frequencies)) - ITEM_LIMITS.gram_words
    return int(frequencies[max(0, first) : max(1, start)].max(initial=0))
