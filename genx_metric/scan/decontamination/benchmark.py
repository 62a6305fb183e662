"""A benchmark's items as flat arrays of words.

Taking an item apart as `find_contamination` does costs half a millisecond, which for a large
benchmark is more than scanning a gigabyte. So that is done only for items that have a candidate.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import ORDINARY_WORDS
from genx_metric.detection.items import Item, is_question, outline, read_items
from genx_metric.inputs import Document
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.kernels.texts import Texts
from genx_metric.scan.decontamination.sharing import MULTIPLIER, SharedWording, sums
from genx_metric.scan.words import Words, hash_words, split_words

QUESTION, NAMED_QUESTION, OPTION, ANSWER, TURN = range(5)
"""What a segment of an item is. A named question stands beside a passage."""

PRIOR_WORDS = 10_000
"""Added to a benchmark's size, since every word of a small one would look common."""
_ORDINARY_RARITY = 0.45
_PLAIN_WEIGHT = 6.0
_WIDE_CLAUSE_END = re.compile("|".join("。？！：।؟").encode())


class Benchmark:
    """Segments are the items' fields and options, in the order of the items."""

    def __init__(self, name: str, documents: Sequence[Document]) -> None:
        self.name, self.documents = name, documents
        texts, self.segment_items, self.segment_kinds = _segments(documents)
        words = split_words(texts, stems=True)
        self.words, self.stems, self.offsets = words.hashes, words.stems, words.offsets
        self.is_ordinary = _ordinary_words().find(self.words) >= 0
        self.kinds = np.repeat(self.segment_kinds, np.diff(self.offsets))
        self.items = np.repeat(self.segment_items, np.diff(self.offsets))
        clauses = sorted_set(
            np.append(self.offsets, words.starts.searchsorted(_clause_ends(texts)))
        )
        self.shared, self.levels = self._share(clauses)
        self._clauses = clauses
        distinct, counts = np.unique(self.words, return_counts=True)
        self._vocabulary = HashTable.of(distinct)
        surprise = np.log((len(self.words) + PRIOR_WORDS) / np.append(counts, 1))
        self._rarities = np.minimum(surprise / np.log(Thresholds().rare_one_in), 1)
        ordinary = np.flatnonzero(_ordinary_words().find(distinct) >= 0)
        self._rarities[ordinary] = np.minimum(self._rarities[ordinary], _ORDINARY_RARITY)
        self._items: dict[int, Item] = {}
        self._texts, self._plain = texts, self._plain_questions(words)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_items": {}}

    def __len__(self) -> int:
        return len(self.documents)

    @cached_property
    def digest(self) -> str:
        """It changes with the items' text or fields."""
        content = [(d.text.encode(errors="surrogatepass"), d.fields) for d in self.documents]
        return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(content))

    def _share(self, clauses: Integers) -> tuple[SharedWording, Integers]:
        asked = self.kinds <= NAMED_QUESTION
        is_word = self.words & np.uint64(1) == 0
        starts = self.items.searchsorted(np.arange(len(self) + 1))
        forms = sums(self.words * (asked & is_word), starts) * MULTIPLIER
        owners = np.unique(forms, return_inverse=True)[1][self.items]
        counted = self.kinds != OPTION
        before = np.concatenate([[0], counted.cumsum()])
        parts = self.words[counted], before[self.offsets], sorted_set(before[clauses])
        shared, levels = SharedWording.of(*parts, owners[counted]), np.ones(len(counted), np.int32)
        levels[counted] = shared.levels(*parts)
        return shared, levels

    def _plain_questions(self, words: Words) -> Integers:
        """For each item, the range of bytes and the word count of `plain_question`, or zeros."""
        own = np.rint(100 * self.rarities(self.words)) * (self.levels < ITEM_LIMITS.least_records)
        is_asked = self.segment_kinds <= NAMED_QUESTION
        is_only = np.bincount(self.segment_items[is_asked], minlength=len(self)) == 1
        is_telling = sums(own.astype(np.int64), self.offsets) >= 100 * _PLAIN_WEIGHT
        is_telling &= sums(~self.is_ordinary, self.offsets) >= 2 * ITEM_LIMITS.content_words
        chosen = np.flatnonzero(is_asked & is_only[self.segment_items] & is_telling)
        first, last = self.offsets[chosen], self.offsets[chosen + 1]
        found = np.zeros((len(self), 3), np.int64)
        columns = words.starts[first], words.ends[last - 1], last - first
        found[self.segment_items[chosen]] = np.stack(columns, axis=1)
        return found

    def plain_question(self, row: int) -> tuple[str, int]:
        """An item's question and its word count, if so much is its own that any copy is a leak."""
        start, end, count = self._plain[row].tolist()
        return self._texts.between(start, end), count

    def rarities(self, words: Hashes) -> NDArray[np.float64]:
        """From 0 to 1, how rare each word is in this benchmark, on the scale of an index's."""
        return self._rarities[self._vocabulary.find(words)]

    def is_own(self) -> Mask:
        """The words that no other items share. A few in a slot take their whole clause."""
        own = self.levels < ITEM_LIMITS.least_records
        count, content = (sums(mask, self._clauses) for mask in (own, own & ~self.is_ordinary))
        is_slot = (count < ITEM_LIMITS.whole_words) | (content < ITEM_LIMITS.content_words)
        return own | np.repeat(is_slot & (count > 0), np.diff(self._clauses))

    def is_template(self) -> Mask:
        """About the words that `find_templates` would set aside, which no reading passage is."""
        levels, limits = self.levels, ITEM_LIMITS
        shared = levels >= limits.alike_records
        edges = np.flatnonzero(np.diff(shared, prepend=False, append=False))
        lengths = edges[1::2] - edges[::2]
        template = shared.copy()
        template[shared] = np.repeat(lengths < limits.passage_words, lengths)
        most = min(limits.most_items, max(limits.many_records, self.shared.item_count / 2))
        return template | (levels >= most)

    def count(self, chosen: Mask) -> Integers:
        """How many of each item's words are chosen."""
        return np.bincount(self.items[chosen], minlength=len(self))

    def item(self, row: int) -> Item:
        """An item, taken apart. Its templates are those that the benchmark alone shows."""
        if row not in self._items:
            documents = [self.documents[row]]
            found = read_items(documents, ITEM_LIMITS, lambda _: None, lambda _: 0, self.shared)
            self._items[row] = found[0]
        return self._items[row]

    def unjudged_rows(self) -> tuple[list[int], list[int]]:
        """The items that have no word, and the others that are too short and ordinary to judge."""
        is_empty = self.count(np.ones(len(self.words), bool)) == 0
        # A character of a script without spaces is half a word, and a label may be among them.
        content = self.count(~self.is_ordinary & (self.levels < ITEM_LIMITS.least_records))
        doubtful = np.flatnonzero(~is_empty & (content < 2 * ITEM_LIMITS.content_words + 2))
        short = [row for row in doubtful.tolist() if self.item(row).is_short]
        return np.flatnonzero(is_empty).tolist(), short


class Benchmarks(tuple[Benchmark, ...]):
    """Several benchmarks, whose items are numbered one after another."""

    @cached_property
    def first_items(self) -> list[int]:
        """The number of each one's first item, and then the number of all."""
        return [0, *accumulate(map(len, self))]

    def locate(self, item: int) -> tuple[Benchmark, int]:
        """An item's benchmark, and its row there."""
        number = bisect_right(self.first_items, item) - 1
        return self[number], item - self.first_items[number]


@cache
def _ordinary_words() -> HashTable:
    return HashTable.of(np.unique(hash_words(sorted(ORDINARY_WORDS))))


def _segments(documents: Sequence[Document]) -> tuple[Texts, Integers, Integers]:
    texts: list[str] = []
    kinds: list[int] = []
    counts = []
    for document in documents:
        text, first = document.text, len(texts)
        question, options, _, later = outline(document, with_labels=False)
        for field in question:
            if options and field.start <= options[0][0] < field.end:
                asked = f"{text[field.start : options[0][0]]}\n{text[options[-1][1] : field.end]}"
            else:
                asked = text[field.start : field.end]
            texts.append(asked)
            kinds.append(NAMED_QUESTION if len(question) > 1 and is_question(field) else QUESTION)
        texts += [text[start:end] for start, end in options]
        kinds += [OPTION] * len(options)
        for field in later:
            texts.append(text[field.start : field.end])
            kinds.append(TURN if field.role == "prompt" else ANSWER)
        counts.append(len(texts) - first)
    return Texts.of(texts), np.repeat(np.arange(len(counts)), counts), np.array(kinds, np.int8)


def _clause_ends(texts: Texts) -> Integers:
    """The bytes at which `ItemWords.clauses` would cut."""
    roles = np.zeros(256, np.uint8)
    roles[[*b"\n|"]], roles[[*b".?!:"]] = 1, 2
    marks = np.flatnonzero(roles[texts.data])
    following = texts.data[np.minimum(marks + 1, len(texts.data) - 1)]
    is_letter = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])
    plain = marks[(roles[texts.data[marks]] == 1) | ~is_letter[following]]
    wide = [found.start() for found in _WIDE_CLAUSE_END.finditer(texts.data.tobytes())]
    return np.concatenate([plain, np.array(wide, np.int64)])
