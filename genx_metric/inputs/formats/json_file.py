"""JSON and JSON Lines, whichever the file's name says."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from genx_metric.errors import InputError
from genx_metric.inputs.chat import is_turn
from genx_metric.inputs.decoding import BOM, TextFile
from genx_metric.inputs.files import File
from genx_metric.inputs.formats.json_array import ArrayReader
from genx_metric.inputs.formats.json_layouts import Layout, find_layout
from genx_metric.inputs.formats.json_values import Parsed, dump, parse_values
from genx_metric.inputs.formats.text import Keep, copy_lines
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Row, Table


def read(source: File, limits: Limits) -> Table:
    file = TextFile.inspect(source, limits)
    if _is_array(file):
        return Table(str(source), lambda _: _array_rows(file))
    if _is_lines(file):
        return Table(str(source), lambda _: _line_rows(file))
    values, layout = _load(file)
    if layout:
        return layout.table
    return Table(str(source), lambda _: (Row(v.value, f"{source}, line {v.line}") for v in values))


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    file = TextFile.inspect(source, limits)
    if _is_array(file):
        _write_array(file, keep, output)
        return
    if _is_lines(file):
        copy_lines(file, _line_rows(file), keep, output)
        return
    values, layout = _load(file)
    if layout:
        kept = [layout.select([n for n, _ in enumerate(layout.table.all_rows()) if keep(n)])]
    else:
        kept = [parsed.value for number, parsed in enumerate(values) if keep(number)]
    output.write("".join(dump(value) + "\n" for value in kept).encode())


def is_line_by_line(file: TextFile) -> bool:
    """Whether `read` takes each line that is not blank as a row."""
    return not _is_array(file) and _is_lines(file)


def is_blank(line: str) -> bool:
    return not line.replace(BOM, "").strip()


def line_row(line: str, number: int, source: File | str, limits: Limits) -> Row:
    place = f"{source}, line {number}"
    first, *others = parse_values(line, source, number, limits)
    if others:
        raise InputError(f"{place}: there are several JSON values. Give each its own line.")
    return Row(first.value, place, range(number, number + 1))


def _is_named_lines(file: TextFile) -> bool:
    return bool({".jsonl", ".ndjson"} & {end.lower() for end in file.source.endings.suffixes})


def _is_array(file: TextFile) -> bool:
    """Whether the file is one array of rows."""
    reader = ArrayReader(file)
    if reader.peek() != "[":
        return False
    first_line, has_object = reader.line, False
    for number, item in enumerate(reader.items()):
        if number == 0 and is_turn(item.value):
            return False
        if number == 0 and isinstance(item.value, dict):
            return True  # Otherwise only the end tells it from the first of many lists.
        has_object |= isinstance(item.value, dict)
    is_one_row = _is_named_lines(file) and reader.line == first_line and not has_object
    return not (is_one_row or reader.peek())


def _array_rows(file: TextFile) -> Iterator[Row]:
    name, reader = str(file.source), ArrayReader(file)
    for number, (value, line) in enumerate(reader.items()):
        yield Row(value, f"{name}, row {number} (line {line})")
    if reader.peek():
        raise InputError(
            f"{name}, line {reader.line}: more follows the array of rows. "
            "Put all the rows in one array, or each on a line of its own."
        )


def _write_array(file: TextFile, keep: Keep, output: BinaryIO) -> None:
    kept = (row.value for number, row in enumerate(_array_rows(file)) if keep(number))
    output.write(b"[")
    for number, value in enumerate(kept):
        output.write(b", " * (number > 0) + dump(value).encode())
    output.write(b"]\n")


def _is_lines(file: TextFile) -> bool:
    """Whether each line is a row, which the first lines tell better than the name does."""
    named_lines = _is_named_lines(file)
    try:
        first = next(_line_rows(file), None)
    except InputError:
        # Either one value over many lines, or a broken first row, which either way is reported.
        return named_lines and not re.match(r"\s*(\[|\{\s*[\r\n])", file.head(1000))
    if first is None or named_lines:
        return True
    return any(line.strip() for line in islice(file.lines(), first.lines[0], None))


def _line_rows(file: TextFile) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        if not is_blank(line):
            yield line_row(line, number, file.source, file.limits)


def _load(file: TextFile) -> tuple[list[Parsed], Layout | None]:
    text = file.whole(file.limits.loaded_bytes)
    values = list(parse_values(text, file.source, 1, file.limits))
    return values, find_layout(values[0].value, str(file.source)) if len(values) == 1 else None
