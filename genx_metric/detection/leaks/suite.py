"""Some benchmarks' items as flat arrays of weighted tokens.

Nothing about one benchmark depends on the others, and nothing at all on a corpus.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from genx_metric._utils.arrays import Integers, Mask, offsets_of
from genx_metric.detection.leaks.items import Role, Segment, segments
from genx_metric.detection.leaks.lexicon import (
    PHRASE_TOKENS,
    Floats,
    languages_of,
    stem_frequencies,
    stock_levels,
)
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.notation import SIGNS
from genx_metric.detection.leaks.tokens import CLAUSE, NUMBER, stems_of, tokenize
from genx_metric.detection.sharing import sharing_levels
from genx_metric.inputs import Document
from genx_metric.inputs.fields import SEPARATOR
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.kernels.texts import Texts

_RAREST = 1e-6
_NOTATION = (
    (" ".join([*"bcdefghjklmnopqruvwxyz012+=<>", "3*4-5", *SIGNS]), 1.5e-3),
    (" ".join(map(str, range(10, 100))), 1e-4),
)
"""The least frequencies of what is commoner in problems than in prose."""
_POSITION = re.compile(r"\[\d+\]")


class Benchmark(NamedTuple):
    name: str
    documents: Sequence[Document]
    first_item: int
    fields: dict[str, tuple[str, ...]]
    """The names of the fields that were taken as "question", "passage", "options" and "answer"."""
    distinct_count: int
    """Copies of an item count once, and so do variants that only change its numbers."""


class Suite:
    """Items are numbered through all the benchmarks, and so are their segments and tokens."""

    def __init__(self, named: Mapping[str, Sequence[Document]]) -> None:
        parted = [segments(document) for documents in named.values() for document in documents]
        self.item_segments = offsets_of(map(len, parted))
        self.roles = np.array([segment.role for own in parted for segment in own], np.int8)
        self.texts = Texts.of(segment.text + SEPARATOR for own in parted for segment in own)
        self.tokens = tokenize(self.texts)
        self.first_items = offsets_of(map(len, named.values()))
        self.item_benchmarks = np.repeat(np.arange(len(named)), np.diff(self.first_items))
        item_tokens = self.tokens.offsets[self.item_segments]
        token_segments = np.repeat(np.arange(len(self.roles)), np.diff(self.tokens.offsets))

        general = [_general_frequencies([d.text for d in own]) for own in named.values()]
        stems = sorted_set(np.concatenate([self.tokens.stems, *(own for own, _ in general)]))
        self.vocabulary = HashTable.of(stems)
        self.ids = self.vocabulary.find(self.tokens.stems)
        self.stem_weights = np.empty((len(named), len(stems) + 1), np.float32)
        """By benchmark and stem, from its rarity. The last column is for any other stem."""
        self.weights = np.empty(len(self.ids), np.float32)
        self.levels = np.ones(len(self.ids), np.int32)
        """How many different items of its benchmark have a token with the tokens around it."""
        self.benchmarks: list[Benchmark] = []
        for number, (name, documents) in enumerate(named.items()):
            first, last = self.first_items[number : number + 2].tolist()
            bounds = item_tokens[first : last + 1]
            own = slice(bounds[0], bounds[-1])
            self.stem_weights[number] = self._stem_weights(bounds, *general[number])
            self.weights[own] = self.stem_weights[number, self.ids[own]]
            self.levels[own], count = self._levels(first, last)
            fields = _fields(parted[first:last])
            self.benchmarks.append(Benchmark(name, documents, first, fields, count))
        self.token_roles = self.roles[token_segments]
        self.levels[self.token_roles == Role.PASSAGE] = 1
        self.stock = stock_levels(self.tokens.stems, token_segments)
        self.own_weights = own_weights(self.weights, self.levels, self.stock)
        """Less for what other items have too, or what is a stock phrase."""

    def __len__(self) -> int:
        return len(self.item_benchmarks)

    def locate(self, item: int) -> tuple[Benchmark, int]:
        """An item's benchmark, and its row there."""
        benchmark = self.benchmarks[self.item_benchmarks[item]]
        return benchmark, item - benchmark.first_item

    def text(self, start: int, end: int) -> str:
        """That of a range of tokens."""
        return self.texts.between(self.tokens.starts.item(start), self.tokens.ends.item(end - 1))

    @staticmethod
    def sum(values: Floats | Mask, starts: Integers, ends: Integers) -> Floats:
        """The sums of ranges of tokens, none of them empty."""
        edges = np.stack([starts, ends], axis=1).ravel()
        return np.add.reduceat(np.append(values, 0), edges)[::2]

    @cached_property
    def digest(self) -> str:
        """It changes with the items' text or fields."""
        content = [
            [(d.text.encode(errors="surrogatepass"), d.fields) for d in benchmark.documents]
            for benchmark in self.benchmarks
        ]
        return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(content))

    def _stem_weights(self, bounds: Integers, stems: Hashes, frequencies: Floats) -> Floats:
        """A stem is as common as it is in its language, or in the other items if that is more."""
        items = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        pairs = sorted_set(items << 32 | self.ids[bounds[0] : bounds[-1]])
        counts = np.bincount(pairs & 2**32 - 1, minlength=self.stem_weights.shape[1])
        shares = np.maximum((counts - 1) / (len(pairs) + LEAK_LIMITS.prior_tokens), _RAREST)
        np.maximum.at(shares, self.vocabulary.find(stems), frequencies.astype(float))
        return np.maximum((-np.log10(shares) - 1.9) / 3.1, 0.05)

    def _levels(self, first: int, last: int) -> tuple[Integers, int]:
        offsets = self.tokens.offsets[self.item_segments[first] : self.item_segments[last] + 1]
        own, offsets = slice(offsets[0], offsets[-1]), offsets - offsets[0]
        # The stream has a 0 after each segment.
        places = np.arange(offsets[-1]) + np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        stream = np.zeros(offsets[-1] + len(offsets) - 1, np.uint32)
        stream[places] = self.ids[own] + 1
        is_number = np.zeros(self.stem_weights.shape[1], bool)
        is_number[self.ids[own][self.tokens.kinds[own] == NUMBER] + 1] = True
        starts = np.flatnonzero(self.tokens.breaks[own] >= CLAUSE)
        ends = np.append(starts, offsets[-1])[1:]
        clauses = np.stack([places[starts], places[ends - 1] + 1], axis=1)
        items = self.item_segments[first : last + 1] - self.item_segments[first]
        levels, count = sharing_levels(
            stream, offsets[items] + items, is_number, clauses, PHRASE_TOKENS
        )
        return np.maximum(levels[places], 1), count


def own_weights(weights: Floats, levels: Integers | int, stock: Floats) -> Floats:
    return (weights / np.sqrt(levels + stock / LEAK_LIMITS.stock_rows)).astype(np.float32)


def _general_frequencies(texts: Sequence[str]) -> tuple[Hashes, Floats]:
    """Stems may repeat."""
    found = [stem_frequencies(language) for language in languages_of(texts)]
    for text, frequency in _NOTATION:
        found.append((stems := stems_of(text), np.full(len(stems), frequency, np.float32)))
    return np.concatenate([own for own, _ in found]), np.concatenate([own for _, own in found])


def _fields(items: Sequence[Sequence[Segment]]) -> dict[str, tuple[str, ...]]:
    seen = dict.fromkeys((segment.role, segment.field) for own in items for segment in own)
    labels = "question", "passage", "question", "options", "answer"
    names: dict[str, dict[str, None]] = {label: {} for label in labels}
    for role, field in seen:
        names[labels[role]][_POSITION.sub("", field)] = None
    return {label: tuple(own) for label, own in names.items()}
