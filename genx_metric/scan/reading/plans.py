"""How rows of one shape become documents: learning a plan, and the kernels that carry it out.

The reader that `read_documents` uses is given a row whose strings are replaced by numbered markers.
Where the markers turn up in its text is the plan. So no rule about columns or chats is written a
second time. A text that includes a number cell, as in `"choices": [2, 4]`, has no plan.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from genx_metric.errors import InputError
from genx_metric.inputs.documents import DocumentReader
from genx_metric.inputs.nested import is_number, is_prose
from genx_metric.inputs.table import Row
from genx_metric.inputs.unread import opaque_columns, possibly_unread
from genx_metric.kernels.native import (
    BLOCK,
    Bytes,
    Int64s,
    copy_block,
    equal,
    first_bit,
    flat_kernel,
    get,
    helper,
    low_bits,
    put,
    same_bytes,
)
from genx_metric.kernels.texts import Characters
from genx_metric.scan.reading.cells import CONTENT, IS_REPEATED, LITERAL, Cells, is_text

MAX_UNREAD_COLUMNS = 40
_PROSE = " a b c d"
_MARKER = re.compile(rf"\ue000(\d+)(?:{_PROSE})?\ue001")
_NUMBER = 987_654_321_987


@dataclass(frozen=True, slots=True)
class JoinPlan:
    text: tuple[int | str, ...]
    """The row's strings by their numbers, and what stands between them."""
    checks: tuple[tuple[int, int, int], ...]
    """A string, the words that make it text, and the column that is unread if the text lacks it."""
    columns: tuple[str, ...]
    opaque_count: int
    """So many of the first columns hold bytes or tokens, and are always unread."""
    skipped: frozenset[str]
    by_turns: bool
    keys: tuple[str, ...] | None
    found: frozenset[str]

    def program(self) -> Int64s:
        """For the kernels: two lengths, the text's steps, and the checks. A byte b is -1 - b."""
        steps: list[int] = []
        for step in self.text:
            if isinstance(step, str):
                steps += [-1 - byte for byte in step.encode("utf-8", "surrogatepass")]
            else:
                steps.append(step)
        return np.array([len(steps), len(self.checks), *steps, *chain(*self.checks)], np.int64)


class _Marker(str):
    number: int


def learn_plan(
    reader: DocumentReader, read_row: Callable[[], Row], strings: list[str], kinds: list[int]
) -> JoinPlan | None:
    """The plan for rows of one row's shape; None if each of them needs Python, or has an error."""
    try:
        if list(_strings((row := read_row()).value)) != strings:
            return None
        text = reader.read(row, 0).text
        plan, other = (
            _trace(reader, row, _markers(strings, kinds, is_content_prose=is_content_prose))
            for is_content_prose in (False, True)
        )
    except InputError:
        return None
    between = [step for step in plan.text if isinstance(step, str)]
    if plan != other or len(plan.columns) > MAX_UNREAD_COLUMNS or str(_NUMBER) in str(between):
        return None
    if text != "".join(step if isinstance(step, str) else strings[step] for step in plan.text):
        return None
    taken = set(plan.text)
    return replace(plan, checks=tuple(check for check in plan.checks if check[0] not in taken))


def _trace(reader: DocumentReader, row: Row, markers: Iterator[str]) -> JoinPlan:
    marked = row._replace(value=_marked(row.value, markers))
    reader.records.found.clear()
    pieces = _MARKER.split(reader.read(marked, 0).text)
    text = tuple(int(piece) if n % 2 else piece for n, piece in enumerate(pieces) if piece)
    layout = reader.layout_of(marked)
    opaque = opaque_columns(layout, marked) if layout else []
    columns = {name: number for number, name in enumerate(opaque)}
    checks = tuple(
        (string.number, words, columns.setdefault(name, len(columns)))
        for name, string, words in (possibly_unread(layout, marked) if layout else ())
        if isinstance(string, _Marker)
    )
    return JoinPlan(
        text,
        checks,
        tuple(columns),
        len(opaque),
        frozenset(reader.records.skipped),
        by_turns=bool(layout and layout.is_one_side),
        keys=tuple(row.value) if layout else None,
        found=frozenset(reader.records.found),
    )


def _markers(
    strings: Sequence[str], kinds: Sequence[int], *, is_content_prose: bool
) -> Iterator[str]:
    """For each string, one that the readers treat alike. Repeated strings get equal ones."""
    names = [strings[number] if kind & IS_REPEATED else number for number, kind in enumerate(kinds)]
    literal = {name for name, kind in zip(names, kinds, strict=True) if kind & LITERAL == LITERAL}
    judged = {name for name, kind in zip(names, kinds, strict=True) if kind & LITERAL != CONTENT}
    firsts: dict[int | str, int] = {}
    for number, (name, string) in enumerate(zip(names, strings, strict=True)):
        has_words = is_prose(string) if name in judged else is_content_prose
        made_up = f"\ue000{firsts.setdefault(name, number)}{_PROSE * has_words}\ue001"
        marker = _Marker(string if name in literal else made_up)
        marker.number = number
        yield marker


def _marked(value: object, markers: Iterator[str]) -> object:
    if isinstance(value, str):
        return next(markers)
    if isinstance(value, Mapping):
        return {key: _marked(item, markers) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item, markers) for item in value]
    return _NUMBER if is_number(value) else value


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


class Programs(NamedTuple):
    code: Int64s
    """The programs of some plans, end to end."""
    entries: Int64s
    """Where each row's program starts; -1 for a row that Python has read."""
    spare: Bytes
    spare_offsets: Int64s
    """The texts of those rows."""


@flat_kernel
def join_texts(cells: Cells, programs: Programs, data: Bytes, offsets: Int64s) -> None:
    """Fill `offsets`, and `data` unless it is empty."""
    code, entries, spare, spare_offsets = programs
    size = spares = 0
    for row in range(len(entries)):
        entry, first = get(entries, row), get(cells.firsts, row)
        if entry < 0:
            start, end = get(spare_offsets, spares), get(spare_offsets, spares + 1)
            size, spares = _append(data, size, spare, start, end), spares + 1
        else:
            for at in range(entry + 2, entry + 2 + get(code, entry)):
                step = get(code, at)
                if step >= 0:
                    start, end = get(cells.starts, first + step), get(cells.ends, first + step)
                    size = _append(data, size, cells.data, start, end)
                else:
                    if len(data):
                        put(data, size, -1 - step)
                    size += 1
        put(offsets, row + 1, size)


@helper
def _append(target: Bytes, size: int, data: Bytes, start: int, end: int) -> int:
    at = start
    while at < end and len(target):
        copy_block(target, size + at - start, data, at)
        at += BLOCK
    return size + end - start


@flat_kernel
def find_unread(
    cells: Cells,
    programs: Programs,
    data: Bytes,
    offsets: Int64s,
    characters: Characters,
    unread: Int64s,
) -> None:
    """Give each row a bit for each of its plan's columns that holds text which `data` lacks."""
    code, entries = programs.code, programs.entries
    for row in range(len(entries)):
        entry, bits = get(entries, row), 0
        for check in range(get(code, entry + 1) if entry >= 0 else 0):
            at = entry + 2 + get(code, entry) + 3 * check
            string, bit = get(cells.firsts, row) + get(code, at), 1 << get(code, at + 2)
            start, end = get(cells.starts, string), get(cells.ends, string)
            if not bits & bit and is_text(cells.data, start, end, get(code, at + 1), characters):
                text_start, text_end = get(offsets, row), get(offsets, row + 1)
                bits |= bit * (not _contains(data, text_start, text_end, cells.data, start, end))
        put(unread, row, bits)


@helper
def _contains(text: Bytes, at: int, text_end: int, data: Bytes, start: int, end: int) -> bool:
    length = end - start
    while at + length <= text_end:
        places = equal(text, at, get(data, start)) & low_bits(text_end - length - at + 1)
        places &= equal(text, at + length - 1, get(data, end - 1))
        while places:
            if same_bytes(text, at + first_bit(places), data, start, length):
                return True
            places &= places - 1
        at += BLOCK
    return False
