"""The last word on a copied document: whether it repeats a kept one in all that is its own."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain

import xxhash

from genx_metric._utils.arrays import Integers
from genx_metric.corpus.strings import to_bytes
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import is_distinctive
from genx_metric.detection.repeats import OwnText, repeats
from genx_metric.results.documents import CopyKind
from genx_metric.results.screening import Overlap
from genx_metric.scan.duplicates.clusters import differ_by_edits
from genx_metric.scan.duplicates.corpus import SplitCorpus
from genx_metric.scan.duplicates.templates import Templates
from genx_metric.text.secrets import mask_secrets


class Records:
    """Compares documents by what is their own, and remembers that of the kept ones."""

    def __init__(self, corpus: SplitCorpus, templates: Templates) -> None:
        self._corpus, self._tables = corpus, corpus.tables
        self._templates, self._holders = templates.ranges, templates.holders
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

    def may_repeat(self, row: int, sources: Iterable[int]) -> bool:
        """Whether it would be a duplicate of one of some documents, were it judged a copy."""
        if not (self._templates[row] or self._tables.fields(row)):
            return True
        return any(self._repeats(row, source) or self._is_edit(row, source) for source in sources)

    def repeated(
        self, row: int, sources: Collection[int], reason: str, alike: Sequence[int] = ()
    ) -> Overlap | None:
        """The first of a copied document's sources that it is a duplicate of.

        In a cluster, that may be any of the documents that are `alike`, and not the main source.
        """
        found = chain(
            (source for source in sources if self._repeats(row, source)),
            (other for other in dict.fromkeys([*sources, *alike]) if self._is_edit(row, other)),
        )
        return None if (source := next(found, None)) is None else self._overlap(row, source, reason)

    def _repeats(self, row: int, source: int) -> bool:
        return repeats(self._own(row), self._own(source), ITEM_LIMITS)

    def _is_edit(self, row: int, source: int) -> bool:
        is_plain = len(self._own(row).fields) == 1 and len(self._own(source).fields) == 1
        return is_plain and differ_by_edits(*self._wording(row), *self._wording(source))

    def _wording(self, row: int) -> tuple[Integers, Integers]:
        start, end = self._corpus.arrays["document_word_offsets"][row : row + 2]
        return self._corpus.words(row), self._holders[start : end - 1]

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
