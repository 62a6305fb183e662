"""Whether a document that is mostly copied is a duplicate, and of which kept document.

It must repeat one kept document in all that is its own, and not only in a template or a field.
`ItemLimits` has the shares. The two must also have the same `Details`, such as media and labels,
and must not `differ_in_substance`.

| document | it repeats a kept one if |
| --- | --- |
| a record or a chat | each field has most of its content words there, in order |
| a plain text with a template | its own words do likewise, or far outweigh the template |
| a plain text in a cluster | most of the words in which the two differ are edits |

A cluster of edited copies shares most of its words, as a template's documents do. But those differ
in the same slots, so there each of two has words of its own. Edited copies differ in scattered
places, so there one of two has the wording that most of them have. Records get no such rule, since
one word may be their answer. A cluster can keep a few members.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xxhash
from rapidfuzz.distance import Indel, LCSseq

from genx_metric._utils.arrays import Arrays, Integers
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.corpus.strings import text_hash, to_bytes
from genx_metric.corpus.tables import CorpusTables
from genx_metric.detection.differences import (
    EDIT_WORDS,
    Substance,
    differ_in_substance,
    differing_ranges,
)
from genx_metric.detection.reasons import Reason, TextReason
from genx_metric.detection.templates import is_distinctive
from genx_metric.detection.verdicts import Verdict
from genx_metric.inputs.details import Details, details_agree
from genx_metric.inputs.fields import Field, FieldRole
from genx_metric.results.documents import CopyKind
from genx_metric.results.screening import Overlap
from genx_metric.text.cleaning import blank
from genx_metric.text.secrets import mask_secrets
from genx_metric.text.tokens import Span, symbols
from genx_metric.text.words import LocatedWords, content_words, size_in_words

_USUAL_SHARE, _OWN_SHARE = 0.4, 0.05
"""Wording is a cluster's if this share of its documents have it, and an edit's up to this share."""
_STOCK_SYSTEM_PROMPT = re.compile(r"You are an? (?:helpful )?(?:AI )?assistant\.?")


class _OwnField(NamedTuple):
    """A field's words outside templates. Options and stock replies tell records apart, so stay."""

    name: str | None
    role: FieldRole
    words: list[str]


class OwnText(NamedTuple):
    """A document without its templates. A plain text is one field."""

    fields: list[_OwnField]
    signs: list[str]
    template_share: float

    @classmethod
    def of(cls, text: str, fields: Sequence[Field], template: Sequence[Span]) -> "OwnText":
        whole = LocatedWords.of(text)
        own = whole.without(template)
        parts = []
        for name, start, end, role in fields:
            if len(fields) > 2 and _STOCK_SYSTEM_PROMPT.fullmatch(text, start, end):
                continue
            words = [] if role == "options" else own.within([(start, end)]).words
            parts.append(_OwnField(name, role, words or whole.within([(start, end)]).words))
        parts = [part for part in parts if part.words] or [_OwnField(None, "prompt", own.words)]
        return cls(parts, symbols(blank(text, template)), 1 - len(own) / max(1, len(whole)))

    @property
    def words(self) -> list[str]:
        return [word for field in self.fields for word in field.words]


class DuplicateJudge:
    """Compares a corpus's documents by what is their own, and remembers that of the kept ones.

    Args:
        arrays: The corpus, as `CorpusTables` takes it.
        templates: For each document, the ranges of characters that are a template's.
        frequencies: For each word of the corpus, how many different documents have the n-gram
            that starts there.
        details: For each document, what its row holds beside its text.
        existing_count: So many documents at the start are of an existing set, and all stay.
    """

    def __init__(
        self,
        arrays: Arrays,
        templates: Sequence[Sequence[Span]],
        frequencies: Integers,
        details: Sequence[Details],
        existing_count: int,
    ) -> None:
        self._tables, self._templates = CorpusTables(arrays), templates
        self._words, self._offsets = arrays["words"], arrays["document_word_offsets"]
        self._frequencies = frequencies
        self.details, self.existing_count = details, existing_count
        self._kept: dict[tuple[int, Details], int] = {}
        self._rows: dict[Hashable, int] = {}
        self._own = lru_cache(256)(self._read)
        self._substance = lru_cache(256)(self._read_substance)

    def keep(self, row: int) -> None:
        """Remember a kept document for `identical` and `same_but_for_templates`."""
        self._rows.setdefault(self.key(row), row)
        if is_distinctive((own := self._own(row)).words, ITEM_LIMITS):
            self._kept.setdefault((_digest(own), self.details[row]), row)

    def same_but_for_templates(self, row: int) -> Overlap | None:
        """A kept document with the same own words, if a template might hide it from the search."""
        same = self._kept.get((_digest(self._own(row)), self.details[row]))
        if same is None or not (self._templates[row] or self._templates[same]):
            return None
        if self._differs(row, same):
            return None
        return self._overlap(row, same, TextReason.WHOLE_BUT_TEMPLATES())

    def key(self, row: int) -> Hashable:
        """What identical rows have in common."""
        return text_hash(self._tables.texts[row]), hash(self._tables.fields(row)), self.details[row]

    def identical(self, row: int) -> Overlap | None:
        """A kept document with the same text, fields and details."""
        same = self._rows.get(self.key(row))
        return None if same is None else self._overlap(row, same, TextReason.WHOLE_DOCUMENT())

    def may_repeat(self, row: int, sources: Iterable[int]) -> bool:
        """Whether it would be a duplicate of one of some documents, were it judged a copy."""
        if not (self._templates[row] or self._tables.fields(row) or self.details[row]):
            return True
        return any(
            (self._repeats(row, source) or self._is_edit(row, source))
            and not self._differs(row, source)
            for source in sources
            if self._has_its_details(row, source)
        )

    def repeated(self, row: int, verdict: Verdict, alike: Sequence[int]) -> Overlap | None:
        """The first of a verdict's sources that the row is a duplicate of, if it is a copy at all.

        In a cluster, that may be any of the documents that are `alike`, and not the main source.
        """
        if not verdict.memorized:
            return None
        for source in self._with_its_wording(row, [*verdict.words_by_source], alike):
            if self._has_its_details(row, source) and not self._differs(row, source):
                return self._overlap(row, source, verdict.why)
        return None

    def _with_its_wording(
        self, row: int, sources: Sequence[int], alike: Sequence[int]
    ) -> Iterator[int]:
        first = next((source for source in sources if self._repeats(row, source)), None)
        if first is not None:
            yield first
        # Variants of one text all stay, and a verdict may have named the wrong one of them.
        for other in dict.fromkeys([*sources, *alike]):
            if other != first and (
                self._is_edit(row, other) or (first is not None and self._is_variant(row, other))
            ):
                yield other

    def _is_variant(self, row: int, other: int) -> bool:
        return _is_inside(self._own(row).words, self._own(other).words) and self._repeats(
            row, other
        )

    def _has_its_details(self, row: int, source: int) -> bool:
        of_one_set = source >= self.existing_count
        return details_agree(self.details[row], self.details[source], of_one_set=of_one_set)

    def _differs(self, row: int, source: int) -> bool:
        return differ_in_substance(self._substance(row), self._substance(source))

    def _repeats(self, row: int, source: int) -> bool:
        return _repeats_own_text(self._own(row), self._own(source))

    def _is_edit(self, row: int, source: int) -> bool:
        is_plain = len(self._own(row).fields) == 1 and len(self._own(source).fields) == 1
        return is_plain and _differ_by_edits(*self._wording(row), *self._wording(source))

    def _wording(self, row: int) -> tuple[Integers, Integers]:
        start, end = self._offsets[row : row + 2]
        return self._words[start : end - 1], self._frequencies[start : end - 1]

    def _read(self, row: int) -> OwnText:
        return OwnText.of(self._tables.texts[row], self._tables.fields(row), self._templates[row])

    def _read_substance(self, row: int) -> Substance:
        has_label = any(detail.kind == "label" for detail in self.details[row])
        tables = self._tables
        return Substance(tables.texts[row], tables.fields(row), self._templates[row], has_label)

    def _overlap(self, row: int, source: int, reason: Reason) -> Overlap:
        own, other, name = self._own(row), self._own(source), self._tables.document_id
        kind: CopyKind = "verbatim" if _digest(own) == _digest(other) else "edited"
        words = set(own.words)
        field = max(other.fields, key=lambda field: len(words.intersection(field.words)))
        masked = mask_secrets(str(reason))
        return Overlap(row, name(row), source, name(source), masked, kind, field.name)


def _digest(own: OwnText) -> int:
    return xxhash.xxh3_128_intdigest(to_bytes(" ".join([*own.words, *own.signs])))


def _repeats_own_text(own: OwnText, source: OwnText) -> bool:
    """Whether a document that is mostly copied is a duplicate of one of its sources."""
    if len(own.fields) == 1:
        is_long = len(own.words) >= ITEM_LIMITS.passage_words
        is_plain = own.template_share <= ITEM_LIMITS.template_share * is_long
        return is_plain or _is_inside(own.words, source.words)
    if len(source.fields) == 1:
        return all(_is_inside(field.words, source.words) for field in own.fields)
    texts = [field for field in own.fields if field.role != "options"]
    others = [_key_words(field.words) for field in source.fields]
    # The source may hold in one turn what this record has in two columns.
    joined = [word for field in texts if field.role == "prompt" for word in field.words]
    same_prompt = _has_like(joined, others)
    return all(
        _has_like(field.words, others)
        or (same_prompt and field.role == "prompt" and _is_run(field.words, source))
        for field in texts
    )


def _key_words(words: list[str]) -> list[str]:
    return content_words(words) or words


def _least_similarity(words: list[str]) -> float:
    is_short = size_in_words(words) < ITEM_LIMITS.short_field_words
    return ITEM_LIMITS.short_field_similarity if is_short else ITEM_LIMITS.field_similarity


def _is_inside(words: list[str], other: list[str]) -> bool:
    """Whether most of some words' content stands in order among the others."""
    own = _key_words(words)
    return LCSseq.similarity(own, other) >= _least_similarity(own) * len(own)


def _is_run(words: list[str], source: OwnText) -> bool:
    return f" {' '.join(words)} " in f" {' '.join(source.words)} "


def _has_like(words: list[str], others: Sequence[list[str]]) -> bool:
    own = _key_words(words)
    least = _least_similarity(own)
    return any(Indel.normalized_similarity(own, other) >= least for other in others)


def _differ_by_edits(
    words: Integers, frequencies: Integers, other: Integers, other_frequencies: Integers
) -> bool:
    """Whether most of the words in which two documents differ are edits of their cluster's text."""
    counts = frequencies[frequencies >= ITEM_LIMITS.least_records]
    if not len(counts):
        return False
    size, balance = float(np.median(counts)), 0
    for start, end, other_start, other_end in differing_ranges(words.tolist(), other.tolist()):
        length = max(end - start, other_end - other_start)
        own = _frequency_across(frequencies, start, end)
        fewer, more = sorted((own, _frequency_across(other_frequencies, other_start, other_end)))
        is_lopsided = fewer <= max(1, _OWN_SHARE * size) and more >= max(2, _USUAL_SHARE * size)
        balance += length if is_lopsided and length <= EDIT_WORDS else -length
    return balance > 0


def _frequency_across(frequencies: Integers, start: int, end: int) -> int:
    """The most documents that have an n-gram across a range and the word on either side of it."""
    if start == end and start in (0, len(frequencies)):
        return 0  # Any template may have an empty slot there.
    first = min(end + 1, len(frequencies)) - ITEM_LIMITS.gram_words
    return int(frequencies[max(0, first) : max(1, start)].max(initial=0))
