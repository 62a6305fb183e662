"""Some benchmarks' items as flat arrays of weighted tokens, and the parts that are looked for.

Nothing about one benchmark depends on the others, and nothing at all on a corpus.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from genx_metric._utils.arrays import Integers, Mask, offsets_of
from genx_metric._utils.memory import keep_freed_memory
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.detection.leaks.items import ItemRole, ItemSegment, segments
from genx_metric.detection.leaks.lexicon import (
    PHRASE_TOKENS,
    Floats,
    languages_of,
    stem_frequencies,
    stock_levels,
)
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.tokens import (
    CHARACTER,
    CLAUSE,
    LETTER,
    NUMBER,
    SIGN,
    SIGNS,
    stems_of,
    tokenize,
)
from genx_metric.detection.sharing import sharing_levels
from genx_metric.detection.templates import is_widespread, reads_as_instruction
from genx_metric.inputs import Document
from genx_metric.inputs.fields import SEPARATOR
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.kernels.texts import Texts
from genx_metric.text.words import LocatedWords, past_closing_marks

_RAREST = 1e-6
_NOTATION = (
    (" ".join([*"bcdefghjklmnopqruvwxyz012+=<>", "3*4-5", *SIGNS]), 1.5e-3),
    (" ".join(map(str, range(10, 100))), 1e-4),
)
"""The least frequencies of what is commoner in problems than in prose."""
_MOST_MARKS = 3
"""So many marks of punctuation after a template are shown as part of it."""
_POSITION = re.compile(r"\[\d+\]")

QUESTION, FIELD, ANSWER, PASSAGE, PIECE = range(5)
"""The kinds of part. The whole question; a field or turn that asks something by itself; an answer;
a passage, or an excerpt of any long text; an excerpt of a question too long to be compared whole.
A row that has only a passage is at most a variant, and an answer counts only if it is the same.
"""

NO_PART = -1
"""In place of a part's number, for a pair that only an override has found."""

_Part = tuple[int, int, int, bool]
"""A part's kind, its range of tokens, and whether it is distinctive."""


class Benchmark(NamedTuple):
    name: str
    documents: Sequence[Document]
    first_item: int
    fields: dict[str, tuple[str, ...]]
    """The names of the fields that were taken as "question", "passage", "options" and "answer"."""
    distinct_count: int
    """Copies of an item count once, and so do variants that only change its numbers."""


class Parts(NamedTuple):
    """Ranges of a suite's tokens, in the order of their items."""

    items: Integers
    kinds: Integers
    starts: Integers
    ends: Integers
    is_distinctive: Integers
    """Otherwise it is a question that can be known only by its options."""


class Suite:
    """Items are numbered through all the benchmarks, and so are their segments and tokens."""

    def __init__(self, named: Mapping[str, Sequence[Document]]) -> None:
        keep_freed_memory()
        parted = [segments(document) for documents in named.values() for document in documents]
        self.item_segments = offsets_of(map(len, parted))
        self.roles = np.array([segment.role for own in parted for segment in own], np.int8)
        self.texts = Texts.of(segment.text + SEPARATOR for own in parted for segment in own)
        self.tokens = tokenize(self.texts)
        self.first_items = offsets_of(map(len, named.values()))
        self.item_benchmarks = np.repeat(np.arange(len(named)), np.diff(self.first_items))
        item_tokens = self.tokens.offsets[self.item_segments]
        self.is_empty = np.diff(item_tokens) == 0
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
        self.levels[self.token_roles == ItemRole.PASSAGE] = 1
        self.stock = stock_levels(self.tokens.stems, token_segments)
        self.own_weights = own_weights(self.weights, self.levels, self.stock)
        """Less for what other items have too, or what is a stock phrase."""
        finder = _PartFinder(self)
        found = [(item, *part) for item in range(len(self)) for part in finder.parts(item)]
        self.parts = Parts(*np.array(found, np.int64).reshape(-1, len(Parts._fields)).T.copy())
        self._templates = finder.templates
        """By item, the ranges of tokens around its question that other items have too."""

    def __len__(self) -> int:
        return len(self.item_benchmarks)

    def locate(self, item: int) -> tuple[Benchmark, int]:
        """An item's benchmark, and its row there."""
        benchmark = self.benchmarks[self.item_benchmarks[item]]
        return benchmark, item - benchmark.first_item

    def text(self, start: int, end: int) -> str:
        """That of a range of tokens."""
        return self.texts.between(self.tokens.starts.item(start), self.tokens.ends.item(end - 1))

    def part_text(self, part: int) -> str:
        return "" if part == NO_PART else self.text(self.parts.starts[part], self.parts.ends[part])

    def item_text(self, item: int) -> str:
        """All of an item, as it was read."""
        benchmark, row = self.locate(item)
        return benchmark.documents[row].text

    def document(self, item: int) -> Document:
        """An item, with its templates as `ignored`. Sentences that came split must stay whole."""
        benchmark, row = self.locate(item)
        document, ranges = benchmark.documents[row], []
        for start, end in self._templates.get(item, ()) if document.sentences is None else ():
            text = self.text(start, end)
            if (at := document.text.find(text)) >= 0:
                last = at + len(text)
                ranges.append((at, past_closing_marks(document.text[: last + _MOST_MARKS], last)))
        return replace(document, ignored=tuple(sorted(ranges)))

    def unjudged(self) -> Iterator[tuple[list[int], list[int]]]:
        """For each benchmark, the rows of its empty items, and of those too short to judge."""
        is_empty = self.is_empty
        is_short = ~is_empty & (np.bincount(self.parts.items, minlength=len(self)) == 0)
        for benchmark in self.benchmarks:
            own = slice(benchmark.first_item, benchmark.first_item + len(benchmark.documents))
            yield np.flatnonzero(is_empty[own]).tolist(), np.flatnonzero(is_short[own]).tolist()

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


def _fields(items: Sequence[Sequence[ItemSegment]]) -> dict[str, tuple[str, ...]]:
    seen = dict.fromkeys((segment.role, segment.field) for own in items for segment in own)
    labels = "question", "passage", "question", "options", "answer"
    names: dict[str, dict[str, None]] = {label: {} for label in labels}
    for role, field in seen:
        names[labels[role]][_POSITION.sub("", field)] = None
    return {label: tuple(own) for label, own in names.items()}


class _PartFinder:
    """Finds the parts of a suite's items, and collects the `templates` that it cuts off.

    Only a question's ends are cut, since a part is one range of tokens. Shared wording inside it
    weighs less instead.
    """

    def __init__(self, suite: Suite) -> None:
        self._suite, self.templates = suite, dict[int, list[tuple[int, int]]]()
        self._segments, self._roles = suite.item_segments.tolist(), suite.roles.tolist()
        self._offsets, tokens = suite.tokens.offsets.tolist(), suite.tokens
        halves = (np.uint8(2) - (tokens.kinds == CHARACTER)) * (tokens.kinds != SIGN)
        self._halves = offsets_of(halves)
        self._content_halves = offsets_of(halves * (tokens.is_content | (tokens.kinds == LETTER)))
        self._maths = offsets_of((tokens.kinds >= LETTER) & (tokens.kinds <= SIGN))
        self._unshared = offsets_of(suite.levels < ITEM_LIMITS.least_records)
        self._instructs = cache(_reads_as_instruction)

    def parts(self, item: int) -> Iterator[_Part]:
        """An item without any is empty, or too short and too ordinary to judge."""
        first, last = self._segments[item : item + 2]
        ranges = [
            (self._roles[n], self._offsets[n], self._offsets[n + 1])
            for n in range(first, last)
            if self._offsets[n] < self._offsets[n + 1]
        ]
        asked = [own for own in ranges if own[0] <= ItemRole.PASSAGE]
        options = [own for own in ranges if own[0] == ItemRole.OPTION]
        if asked:
            start, end, passage_end = self._own_range(item, asked[0][1], asked[-1][2])
            is_distinctive = self._can_be_judged(start, end, bool(options))
            if end - start > LEAK_LIMITS.whole_tokens:
                yield from self._excerpts(PIECE, start, end)
            elif is_distinctive or (options and self._can_be_judged(options[0][1], options[-1][2])):
                yield QUESTION, start, end, is_distinctive
                if len(asked) == 1 and passage_end == start:
                    yield from self._excerpts(PASSAGE, start, end)
            if len(asked) == 1 and passage_end > start:
                ranges += [
                    (ItemRole.PASSAGE, start, passage_end),
                    (ItemRole.TURN, passage_end, end),
                ]
        for role, start, end in ranges:
            if role == ItemRole.TURN or (role == ItemRole.QUESTION and len(asked) > 1):
                yield from self._field(item, start, end)
            elif role == ItemRole.ANSWER and self._has_own_wording(start, end):
                if LEAK_LIMITS.answer_tokens <= end - start <= LEAK_LIMITS.whole_tokens:
                    yield ANSWER, start, end, True
                if end - start > LEAK_LIMITS.whole_tokens or self._is_long_prose(start, end):
                    yield from self._passage(start, end)
            elif role == ItemRole.PASSAGE and end - start >= LEAK_LIMITS.least_passage_tokens:
                yield from self._passage(start, end)

    def _passage(self, start: int, end: int) -> list[_Part]:
        return [*self._excerpts(PASSAGE, start, end)] or [(PASSAGE, start, end, True)]

    def _field(self, item: int, start: int, end: int) -> Iterator[_Part]:
        start, end, _ = self._own_range(item, start, end)
        if self._has_own_wording(start, end) and self._can_be_judged(start, end):
            if end - start <= LEAK_LIMITS.whole_tokens:
                yield FIELD, start, end, True
            yield from self._excerpts(PASSAGE, start, end)

    def _is_long_prose(self, start: int, end: int) -> bool:
        maths = self._maths.item(end) - self._maths.item(start)
        is_prose = maths < LEAK_LIMITS.excerpted_answer_maths * (end - start)
        return is_prose and end - start >= LEAK_LIMITS.excerpt_tokens

    def _has_own_wording(self, start: int, end: int) -> bool:
        return self._unshared.item(end) > self._unshared.item(start)

    def _can_be_judged(self, start: int, end: int, has_options: bool = False) -> bool:
        """Whether some tokens say enough to be looked for by themselves.

        This is laxer than de-duplication's `is_distinctive`, since the grader can still refuse a
        row. Applied to the 25,236 items of 13 benchmarks, that would turn down 179 more questions.
        """
        limits = LEAK_LIMITS
        words = (self._halves.item(end) - self._halves.item(start)) / 2
        content = (self._content_halves.item(end) - self._content_halves.item(start)) / 2
        is_long = end - start >= limits.whole_question_tokens or words >= ITEM_LIMITS.whole_words
        is_short_question = content >= 1 and words >= limits.short_question_words
        return content >= limits.content_words or is_short_question or (is_long and not has_options)

    def _excerpts(self, kind: int, start: int, end: int) -> Iterator[_Part]:
        """None of a text that is too short for two. Each overlaps half of the next."""
        if (count := 2 * (end - start) // LEAK_LIMITS.excerpt_tokens) < 4:
            return
        cuts = [start + (end - start) * number // count for number in range(count + 1)]
        yield from ((kind, *own, True) for own in zip(cuts, cuts[2:], strict=False))

    def _own_range(self, item: int, start: int, end: int) -> tuple[int, int, int]:
        """A question less the templates around it, and the end of a passage that it shares."""
        levels, breaks = self._suite.levels, self._suite.tokens.breaks
        if levels.item(start) < 2 and levels.item(end - 1) < 2:
            return start, end, start
        own, pauses = levels[start:end].tolist(), breaks[start:end].tolist()
        passage_end = 0
        first, last = 0, len(own)
        while length := _shared_length(own[first:last], pauses[first + 1 : last]):
            if not self._is_template(item, start + first, start + first + length):
                passage_end = (first + length) * (length >= ITEM_LIMITS.passage_words)
                break
            first += length
        while length := _shared_length(own[first:last][::-1], pauses[first + 1 : last][::-1]):
            if last - length <= passage_end or not self._is_template(
                item, start + last - length, start + last
            ):
                break
            last -= length
        if cut := [(a, b) for a, b in ((start, start + first), (start + last, end)) if a < b]:
            self.templates.setdefault(item, []).extend(cut)
        return start + first, start + last, start + max(first, passage_end)

    def _is_template(self, item: int, start: int, end: int) -> bool:
        """Whether most items have some shared wording, or a few do and it is an instruction.

        Other wording of a passage's length that starts a question is a reading passage.
        """
        total = self._suite.locate(item)[0].distinct_count
        levels = sorted(self._suite.levels[start:end].tolist())
        count = levels[len(levels) // 2]
        is_short = end - start < ITEM_LIMITS.passage_words
        least = ITEM_LIMITS.least_records if is_short else ITEM_LIMITS.many_records
        if is_widespread(count, total, least, ITEM_LIMITS):
            return True
        is_shared = count >= min(ITEM_LIMITS.least_records, total / 2)
        if not (is_shared and end - start >= ITEM_LIMITS.phrase_words):
            return False
        is_label = self._suite.texts.data[self._suite.tokens.ends[end - 1]] == ord(":")
        return self._instructs(self._suite.text(start, end) + ":" * bool(is_label))


def _shared_length(levels: list[int], breaks: list[int]) -> int:
    """How many tokens at a text's start about as many items share, if some are left.

    `breaks` are those between the tokens.
    """
    least = max(2, levels[0] / ITEM_LIMITS.level_ratio)
    shared = next((at for at, level in enumerate(levels) if level < least), len(levels))
    clause = next(
        (at for at in range(min(shared, len(breaks)), 0, -1) if breaks[at - 1] >= CLAUSE), 0
    )
    if shared == len(levels):
        return 0
    return shared if shared - clause >= LEAK_LIMITS.run_on_tokens * (1 if clause else 2) else clause


def _reads_as_instruction(text: str) -> bool:
    words = LocatedWords.of(text)
    return len(words) > 0 and reads_as_instruction(words, [*range(len(words))], ITEM_LIMITS)
