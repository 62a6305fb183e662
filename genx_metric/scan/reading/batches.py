"""The batches of rows that a scan's job gets, and how a piece's cells become them."""

import copy
import pickle
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import offsets_of
from genx_metric.inputs.documents import Document, DocumentReader
from genx_metric.inputs.files import grouped
from genx_metric.inputs.layouts import Layouts
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Row
from genx_metric.inputs.unread import Unread
from genx_metric.kernels.native import PADDING, Int64s, padded
from genx_metric.kernels.texts import Texts, with_characters
from genx_metric.scan.reading.cells import NO_SHAPE, Cells, add_strings_to_shapes
from genx_metric.scan.reading.plans import (
    MAX_UNREAD_COLUMNS,
    JoinPlan,
    Programs,
    find_unread,
    join_texts,
    learn_plan,
)

BATCH_BYTES = 2**20
"""A batch and its words' hashes stay in the processor's cache from one kernel to the next."""
_MAX_SHAPES = 20_000


@dataclass(frozen=True, slots=True)
class Batch(Texts):
    """Rows that follow one another in a piece of a corpus."""

    first_row: int
    """Counted from the piece's start."""
    document: Callable[[int], Document]
    """Reads one of the batch's rows in full, with its id and its fields."""


def enlarged(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """A piece's batches, joined until each has so many bytes, for a job with a cost for each."""

    def document(some: list[Batch], row: int) -> Document:
        row += some[0].first_row
        own = next(batch for batch in reversed(some) if batch.first_row <= row)
        return own.document(row - own.first_row)

    for some in grouped(batches, lambda batch: batch.offsets.item(-1), size):
        if len(some) == 1:
            yield some[0]
            continue
        data = padded(*(own.data.data[own.offsets.item(0) : own.offsets.item(-1)] for own in some))
        offsets = offsets_of(np.concatenate([np.diff(own.offsets) for own in some]))
        yield Batch(data, offsets, some[0].first_row, partial(document, some))


class PieceRow(int):
    """The id of a row that has none of its own, until the rows before its piece are counted."""


class KernelFallbackError(Exception):
    """A file turns out to need the ordinary reader, as one that is not UTF-8 does."""


@dataclass(frozen=True, slots=True)
class ReaderSpec:
    """How to read the rows of one table, in any process."""

    layouts: bytes
    """Pickled, which is the quickest way to a copy of one's own."""
    limits: Limits
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    @staticmethod
    def of(layouts: Layouts, limits: Limits) -> "ReaderSpec":
        portable = copy.copy(layouts)
        portable.table = replace(layouts.table, read=_no_rows, open_parts=())
        return ReaderSpec(pickle.dumps(portable), limits)

    def reader(self) -> DocumentReader:
        return DocumentReader(pickle.loads(self.layouts), self.limits)


def _no_rows(wanted: Sequence[str]) -> Iterator[Row]:
    return iter(())


@dataclass(slots=True)
class PieceSummary:
    """What reading a piece found out, apart from its texts."""

    place: str = ""
    """What stands before a position in messages: "train.csv, line"."""
    rows: int = 0
    positions: int = 0
    """Lines or rows."""
    stored_bytes: int = 0
    unread: Unread = field(default_factory=Unread)
    keys: dict[tuple[str, ...], int | str] = field(default_factory=dict)
    """The position, or the whole place, of the first row with each set of keys."""
    found: set[str] = field(default_factory=set)
    slow_rows: int = 0
    """Rows that no kernel could read, and Python did."""


class _CompiledPlan(NamedTuple):
    plan: JoinPlan
    program: Int64s


@dataclass(slots=True)
class _PlanCache:
    plans: dict[int, _CompiledPlan | None] = field(default_factory=dict)
    seen: set[int] = field(default_factory=set)


@lru_cache(maxsize=4)
def _plan_cache(token: str) -> _PlanCache:
    return _PlanCache()


class BatchMaker:
    """Reads one piece."""

    def __init__(
        self,
        spec: ReaderSpec,
        reader: DocumentReader | None = None,
        summary: PieceSummary | None = None,
    ) -> None:
        self.limits, self.summary = spec.limits, summary or PieceSummary()
        self._spec, self._reader = spec, reader or spec.reader()
        self._learner: DocumentReader | None = None

    def batch(self, cells: Cells, row_at: Callable[[int], Row], positions: Int64s) -> Batch:
        """Join the rows' texts. `row_at` gives one of them as the ordinary reader has it."""
        structure, first_row = cells.shapes.copy(), self.summary.rows
        with_characters(lambda characters: add_strings_to_shapes(cells, structure, characters))
        shapes, firsts, groups, counts = np.unique(cells.shapes, True, True, True)
        learned = [
            self._plan(shape, count, cells, first, row_at)
            for shape, first, count in zip(
                *(a.tolist() for a in (shapes, firsts, counts)), strict=True
            )
        ]
        code = [np.empty(0, np.int64) if each is None else each.program for each in learned]
        starts = offsets_of(map(len, code))
        entries = np.where(np.diff(starts), starts[:-1], -1)[groups]

        def document(row: int, unread: Unread | None = None) -> Document:
            return self._reader.read(row_at(row), PieceRow(first_row + row), unread)

        # In the rows' order, so that an error is about the first row that has one.
        spare = []
        planned = {
            first: each.plan for first, each in zip(firsts.tolist(), learned, strict=True) if each
        }
        for row in sorted([*planned, *np.flatnonzero(entries < 0).tolist()]):
            if plan := planned.get(row):
                self.summary.found |= plan.found
                self._meet(plan.keys, positions.item(row))
                continue
            whole = row_at(row)
            spare.append(self._reader.read(whole, 0, self.summary.unread).text)
            if isinstance(whole.value, Mapping):
                self._meet(tuple(whole.value), positions.item(row))
        self.summary.found |= self._reader.records.found
        self.summary.slow_rows += len(spare)
        extra = Texts.of(spare)
        programs = Programs(np.concatenate(code), entries, extra.data, extra.offsets)
        texts = _joined(cells, programs)
        for row in np.flatnonzero(np.diff(texts.offsets) > self.limits.document_chars).tolist():
            document(row)  # It raises if the characters are too many, too.
        self._count_unread(cells, programs, texts, learned, groups, counts)
        self.summary.rows += len(texts)
        return Batch(texts.data, texts.offsets, first_row, document)

    def _meet(self, keys: tuple[str, ...] | None, position: int) -> None:
        if keys is not None and keys not in self.summary.keys:
            self.summary.keys[keys] = position
            self._reader.check_keys(keys, f"{self.summary.place} {position}")

    def _plan(
        self, shape: int, count: int, cells: Cells, row: int, row_at: Callable[[int], Row]
    ) -> _CompiledPlan | None:
        cache = _plan_cache(self._spec.token)
        if shape in cache.plans or shape == NO_SHAPE:
            return cache.plans.get(shape)
        if len(cache.seen) >= _MAX_SHAPES:
            cache.seen, cache.plans = set(), {}
        is_new = shape not in cache.seen
        cache.seen.add(shape)
        if is_new and count == 1:  # Learning takes several times as long as reading a row.
            return None
        own = slice(cells.firsts[row], cells.firsts[row + 1])
        places = zip(cells.starts[own].tolist(), cells.ends[own].tolist(), strict=True)
        strings = [str(cells.data.data[a:b], "utf-8", "surrogatepass") for a, b in places]
        self._learner = self._learner or self._spec.reader()
        plan = learn_plan(self._learner, lambda: row_at(row), strings, cells.kinds[own].tolist())
        learned = cache.plans[shape] = _CompiledPlan(plan, plan.program()) if plan else None
        return learned

    def _count_unread(
        self,
        cells: Cells,
        programs: Programs,
        texts: Texts,
        learned: list[_CompiledPlan | None],
        groups: Int64s,
        counts: Int64s,
    ) -> None:
        cases = np.arange(len(learned)) << MAX_UNREAD_COLUMNS
        if any(each and each.plan.checks for each in learned):
            bits = np.empty(len(texts), np.int64)
            with_characters(
                lambda known: find_unread(cells, programs, texts.data, texts.offsets, known, bits)
            )
            cases, counts = np.unique(cases[groups] | bits, return_counts=True)
        for case, rows in zip(cases.tolist(), counts.tolist(), strict=True):
            if each := learned[case >> MAX_UNREAD_COLUMNS]:
                case |= (1 << each.plan.opaque_count) - 1
                self.summary.unread.add(
                    each.plan.skipped,
                    [name for bit, name in enumerate(each.plan.columns) if case >> bit & 1],
                    by_turns=each.plan.by_turns,
                    all_turns=self._reader.layouts.turns == "all",
                    rows=rows,
                )


def _joined(cells: Cells, programs: Programs) -> Texts:
    offsets = np.zeros(len(programs.entries) + 1, np.int64)
    join_texts(cells, programs, np.empty(0, np.uint8), offsets)
    data = np.empty(offsets[-1] + PADDING, np.uint8)
    join_texts(cells, programs, data, offsets)
    data[-PADDING:] = 0
    return Texts(data, offsets)
