"""JSON and JSON Lines, whichever the file's name says, read and written without changing a value.

A file holds a row a line, one array of rows, or one object in a layout such as pandas writes. The
first two are streamed; the object is loaded whole.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from json import JSONDecodeError
from typing import Any, BinaryIO, NamedTuple, Self

from genx_metric.errors import InputError
from genx_metric.inputs.chat import is_chat, is_turn
from genx_metric.inputs.column_names import is_reference_name, is_text_name, normal_name
from genx_metric.inputs.files import File
from genx_metric.inputs.formats.text import BOM, Keep, TextFile, copy_lines
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import columns_table, numbered
from genx_metric.inputs.table import Row, Table
from genx_metric.text.excerpts import shortened

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
# Cut off, a number still parses, and a word or an escape fails a few characters before the cut.
_MARGIN_CHARS = 32


class WrittenFloat(float):
    """A number that remembers its spelling, so that the ids 1.10 and 1.1 stay apart."""

    __slots__ = ("written",)
    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written
        return number


class _Parsed(NamedTuple):
    value: Any
    line: int


class _ObjectTable(NamedTuple):
    table: Table
    select: Callable[[Sequence[int]], Any]
    """Gives the same value with only these rows."""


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


def dump(value: Any) -> str:
    """JSON with numbers as they were written. Raises `TypeError` for what JSON cannot hold."""
    if isinstance(value, WrittenFloat):
        return value.written
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dump(str(k))}: {dump(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(dump, value)) + "]"
    # Lone surrogates become escapes, because UTF-8 cannot hold them.
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()


def is_line_by_line(file: TextFile) -> bool:
    """Whether `read` takes each line that is not blank as a row."""
    return not _is_array(file) and _is_lines(file)


def is_blank(line: str) -> bool:
    return not line.replace(BOM, "").strip()


def line_row(line: str, number: int, source: File | str, limits: Limits) -> Row:
    place = f"{source}, line {number}"
    first, *others = _parse_values(line, source, number, limits)
    if others:
        raise InputError(f"{place}: there are several JSON values. Give each its own line.")
    return Row(first.value, place, range(number, number + 1))


def _is_named_lines(file: TextFile) -> bool:
    return bool({".jsonl", ".ndjson"} & {end.lower() for end in file.source.endings.suffixes})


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


def _is_array(file: TextFile) -> bool:
    """Whether the file is one array of rows."""
    reader = _ArrayReader(file)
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
    name, reader = str(file.source), _ArrayReader(file)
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


class _ArrayReader:
    """One pass over the array that a file starts with."""

    def __init__(self, file: TextFile) -> None:
        self._file, self._pieces = file, file.pieces()
        self._text, self._at, self._is_all_read = "", 0, False
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space, or "" at the file's end."""
        self._move_to(_skip_space(self._text, self._at))
        while self._at == len(self._text) and not self._is_all_read:
            self._read_more()
            self._move_to(_skip_space(self._text, self._at))
        return self._text[self._at : self._at + 1]

    def items(self) -> Iterator[_Parsed]:
        """Each item, with the line that it starts on."""
        self._take("[")
        if self.peek() == "]":
            self._take("]")
            return
        yield self._item()
        while self._take(",]") == ",":
            yield self._item()

    def _take(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            expected = f"Expecting {' or '.join(map(repr, marks))}"
            raise self._invalid(JSONDecodeError(expected, self._text, self._at))
        self._at += 1
        return mark

    def _item(self) -> _Parsed:
        self.peek()
        line, source, limits = self.line, self._file.source, self._file.limits
        while True:
            try:
                value, end = _decode_value(self._text, self._at, source, line, limits, above=1)
            except InputError:
                raise
            except ValueError as error:
                is_open = getattr(error, "msg", "").startswith("Unterminated string")
                if not self._may_go_on(len(self._text) if is_open else getattr(error, "pos", None)):
                    raise self._invalid(error) from error
            else:
                if not self._may_go_on(end):
                    self._move_to(end)
                    return _Parsed(value, line)
            if len(self._text) - self._at > limits.line_chars + _MARGIN_CHARS:
                raise InputError(
                    f"{source}, line {line}: this item of the array is longer than the limit of "
                    f"{limits.line_chars:,} characters. Check its quotes, or split it."
                )
            self._read_more()

    def _may_go_on(self, position: int | None) -> bool:
        is_near_end = position is not None and position > len(self._text) - _MARGIN_CHARS
        return is_near_end and not self._is_all_read

    def _read_more(self) -> None:
        """At least double what is left, so that a long item is not parsed again for each piece."""
        parts = [self._text[self._at :]]
        missing = len(parts[0])
        while missing >= 0 and not self._is_all_read:
            parts.append(next(self._pieces, ""))
            missing -= len(parts[-1])
            self._is_all_read = not parts[-1]
        self._text, self._at = "".join(parts), 0

    def _move_to(self, position: int) -> None:
        self.line += _line_ends(self._text, self._at, position)
        self._at = position

    def _invalid(self, error: ValueError) -> InputError:
        return _invalid(error, self._text, self._at, self._file.source, self.line)


def _load(file: TextFile) -> tuple[list[_Parsed], _ObjectTable | None]:
    text = file.whole(file.limits.loaded_bytes)
    values = list(_parse_values(text, file.source, 1, file.limits))
    return values, _object_table(values[0].value, str(file.source)) if len(values) == 1 else None


def _object_table(value: Any, name: str) -> _ObjectTable | None:
    """None if the value is a single row."""
    if not isinstance(value, dict) or _is_one_row(value):
        return None
    return _split_frame(value, name) or _columns(value, name) or _frame(value, name)


def _is_one_row(value: dict[str, Any]) -> bool:
    return any(
        (isinstance(cell, str) and is_text_name(key) and not _has_text_list(value))
        or (isinstance(cell, str | int) and normal_name(key) == "id" and _has_sentences(value))
        or is_chat(cell)
        for key, cell in value.items()
    )


def _has_text_list(value: dict[str, Any]) -> bool:
    return any(
        isinstance(cell, list) and is_text_name(key) and not is_reference_name(key)
        for key, cell in value.items()
        if normal_name(key) != "sentences"
    )


def _has_sentences(value: dict[str, Any]) -> bool:
    return "sentences" in map(normal_name, value)


def _split_frame(value: dict[str, Any], name: str) -> _ObjectTable | None:
    """pandas' orient="split": {"columns": [...], "data": [[...], ...]}."""
    names, data = value.get("columns"), value.get("data")
    if not (isinstance(names, list) and isinstance(data, list)):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in data):
        return None
    columns = {str(key): [row[i] for row in data] for i, key in enumerate(names)}
    if len(columns) < len(names):
        return None
    index = value.get("index")
    aligned = ["data", "index"] if isinstance(index, list) and len(index) == len(data) else ["data"]
    return _ObjectTable(columns_table(columns, name), _selector(value, aligned))


def _columns(value: dict[str, Any], name: str) -> _ObjectTable | None:
    """Lists as columns, or one list of rows, with any other keys as notes about the file."""
    lists = {key: cell for key, cell in value.items() if isinstance(cell, list)}
    of_rows = [k for k, v in lists.items() if v and isinstance(v[0], dict)]
    if len(of_rows) == 1 and not any(is_text_name(key) for key in lists if key not in of_rows):
        rows = lists[of_rows[0]]
        return _ObjectTable(Table(name, lambda _: numbered(rows, name)), _selector(value, of_rows))
    return (
        _ObjectTable(columns_table(lists, name), _selector(value, list(lists))) if lists else None
    )


def _frame(value: dict[str, Any], name: str) -> _ObjectTable | None:
    """pandas' default: {"text": {"0": ..., "1": ...}}."""
    if not value or not all(isinstance(cell, dict) for cell in value.values()):
        return None
    labels = list(dict.fromkeys(label for column in value.values() for label in column))
    if any(map(is_text_name, labels)):
        # The other way round, with a row under each id: {"a": {"text": ...}}.
        rows, keys = [{"id": key, **row} for key, row in value.items()], list(value)
        table = Table(name, lambda _: numbered(rows, name))
        return _ObjectTable(table, lambda kept: {key: value[key] for key in _take(keys, kept)})
    columns = {key: [column.get(label) for label in labels] for key, column in value.items()}

    def select(kept: Sequence[int]) -> Any:
        wanted = _take(labels, kept)
        return {key: {k: col[k] for k in wanted if k in col} for key, col in value.items()}

    return _ObjectTable(columns_table(columns, name), select)


def _selector(value: dict[str, Any], keys: Sequence[str]) -> Callable[[Sequence[int]], Any]:
    return lambda rows: value | {key: _take(value[key], rows) for key in keys}


def _take(values: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    return [values[row] for row in rows]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {shortened(key, 60)!r} is repeated in one object")
    return result


_DECODER = json.JSONDecoder(parse_float=WrittenFloat, object_pairs_hook=_object, strict=False)


def _parse_values(text: str, source: File | str, line: int, limits: Limits) -> Iterator[_Parsed]:
    """The JSON values that follow one another in `text`, which starts on `line`."""
    start = end = 0
    while (following := _skip_space(text, end)) < len(text):
        line += _line_ends(text, start, following)
        start = following
        try:
            value, end = _decode_value(text, start, source, line, limits)
        except InputError:
            raise
        except ValueError as error:
            raise _invalid(error, text, start, source, line) from error
        yield _Parsed(value, line)


def _skip_space(text: str, start: int) -> int:
    return _SPACE.match(text, start).end()  # type: ignore[union-attr]


def _decode_value(
    text: str, start: int, source: File | str, line: int, limits: Limits, *, above: int = 0
) -> tuple[Any, int]:
    """The value at `start`, which has `above` levels around it, and its end.

    What is not JSON raises a `ValueError` for `_invalid` to describe.
    """
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise _too_deep(source, line, limits) from None
    brackets = text.count("[", start, end) + text.count("{", start, end)
    if above + brackets > limits.json_depth and _is_deeper(value, limits.json_depth - above):
        raise _too_deep(source, line, limits)
    return value, end


def _invalid(error: ValueError, text: str, start: int, source: File | str, line: int) -> InputError:
    """The error for a broken value that begins at `start`, on `line`."""
    position = min(getattr(error, "pos", start), len(text.rstrip()))
    near = text[max(position - 20, 0) : position + 20]
    return InputError(
        f"{source}, line {line + _line_ends(text, start, position)}: this is not valid JSON "
        f"({getattr(error, 'msg', error)}, near {near!r}). Mend or remove the row."
    )


def _line_ends(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) or text.count("\r", start, end)


def _is_deeper(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    return any(isinstance(item, dict | list) for item in level)


def _too_deep(source: File | str, line: int, limits: Limits) -> InputError:
    return InputError(
        f"{source}, line {line}: the JSON is nested deeper than the limit of {limits.json_depth} "
        "levels. Save only the texts and their ids."
    )
