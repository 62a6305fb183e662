"""Plain text, a document a line."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from genx_metric.errors import warn
from genx_metric.inputs.decoding import BOM, TextFile
from genx_metric.inputs.files import File
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Row, Table

Keep = Callable[[int], bool]
"""Says whether a row stays. Writers ask once for every row, in order."""


def read(source: File, limits: Limits) -> Table:
    file = TextFile.inspect(source, limits)
    return Table(str(source), lambda _: _rows(file))


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    file = TextFile.inspect(source, limits)
    copy_lines(file, _rows(file), keep, output, _line_end(file))


def copy_lines(
    file: TextFile, rows: Iterable[Row], keep: Keep, output: BinaryIO, newline: str = ""
) -> None:
    """Copy a file byte for byte, but for the lines of the rows that go."""
    dropped = {line for number, row in enumerate(rows) if not keep(number) for line in row.lines}
    # Reading the rows has settled the encoding.
    output.write(file.encode(BOM * file.has_bom))
    for number, line in enumerate(file.lines(newline), 1):
        if number not in dropped:
            output.write(file.encode(line))


def _line_end(file: TextFile) -> str:
    # Models emit stray carriage returns, and ending a line at one would shift every later row.
    return "\n" if file.has_line_feed() else ""


def _rows(file: TextFile) -> Iterator[Row]:
    warned = False
    for number, line in enumerate(file.lines(_line_end(file)), 1):
        text, place = line.rstrip("\r\n"), f"{file.source}, line {number}"
        if "\r" in text and not warned:
            warned = True
            warn(
                f"{place}: a carriage return inside the line was kept as part of its text. "
                "If it should end a document, save the file with one kind of line end."
            )
        yield Row(text, place, range(number, number + 1))
