"""CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO

from genx_metric.errors import InputError
from genx_metric.inputs.files import File
from genx_metric.inputs.formats import grid
from genx_metric.inputs.formats.text import Keep, TextFile, copy_lines
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Row, Table

# A noncharacter, so that a file of one column is never cut at the commas in its texts.
NO_DELIMITER = "\uffff"


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    padded: bool = False


def read(source: File, limits: Limits) -> Table:
    return _table(TextFile.inspect(source, limits))


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    file = TextFile.inspect(source, limits)
    copy_lines(file, _table(file).all_rows(), keep, output)


def find_layout(file: TextFile) -> tuple[Dialect, list[grid.Record], grid.Header | None]:
    """The dialect, the first records, and the header among them."""
    # The module's own limit is 131,072 characters a cell, and can only be set for the process.
    csv.field_size_limit(max(csv.field_size_limit(), min(file.limits.line_chars, 2**31 - 1)))
    dialect = _dialect(file)
    top = _top(file, dialect)
    return dialect, top, grid.find_header(top)


def _table(file: TextFile) -> Table:
    dialect, top, header = find_layout(file)
    place = f"{file.source}, line"
    if header is None:
        for _ in _records(file, dialect):  # Raises whatever kept the header from being read.
            pass
        if any(line.strip(' \t\r\n,;|"') for line in file.lines()):
            raise InputError(f"{file.source}: there is no header near the top. Put it on line 1.")
        return Table(str(file.source), lambda _: ())
    grid.note_titles(top, header, place)

    def rows(_: object) -> Iterator[Row]:
        below = islice(_records(file, dialect), header.position + 1, None)
        # With an unnamed index column, an empty text still has its delimiter.
        records = (record for record in below if record.cells or len(header.names) == 1)
        return grid.data_rows(header, records, place)

    return Table(str(file.source), rows, header.columns, header_is_assumed=True)


def _dialect(file: TextFile) -> Dialect:
    """The delimiter is the one that gives the likeliest header."""
    named_tsv = ".tsv" in (ending.lower() for ending in file.source.endings.suffixes)
    found = []
    for delimiter in (NO_DELIMITER, *("\t,;|" if named_tsv else ",;\t|")):
        top = _top(file, Dialect(delimiter))
        if header := grid.find_header(top):
            cells, is_wide = top[header.position].cells, len(header.names) > 1
            padded = is_wide and all(cell.startswith(" ") for cell in cells[1:])
            fits = sum(len(record.cells) == len(cells) for record in top) if is_wide else 0
            rank = (header.usual_count, -header.position * (not is_wide), is_wide, fits)
            found.append((rank, Dialect(delimiter, padded=padded)))
    dialect = max(found, key=lambda pair: pair[0])[1] if found else Dialect(",")
    if dialect.delimiter == "\t" or (named_tsv and dialect.delimiter == NO_DELIMITER):
        return replace(dialect, quoted=_tabs_are_quoted(file, dialect))
    return dialect


def _tabs_are_quoted(file: TextFile, dialect: Dialect) -> bool:
    """pandas and Excel quote cells in TSV; a script that joins them with tabs does not."""
    shapes = {(line.count("\t"), '"' in line) for line in file.lines() if line.strip()}
    if not any(has_quote for _, has_quote in shapes):
        return True
    widths = {width for width, _ in shapes}
    try:
        spans_lines = sum(len(record.lines) > 1 for record in _records(file, dialect))
    except InputError:
        return len(widths) > 1
    # If every line has all its tabs, a quote that runs over several is part of a text.
    return not (spans_lines and len(widths) == 1 and widths != {0})


def _top(file: TextFile, dialect: Dialect) -> list[grid.Record]:
    records = []
    with suppress(InputError):  # The wrong delimiter, or a fault that reading will report.
        for record in islice(_records(file, dialect), grid.HEADER_SEARCH_ROWS):
            records.append(record)
    return records


def _records(file: TextFile, dialect: Dialect) -> Iterator[grid.Record]:
    return parse_records(file.lines(), dialect, str(file.source))


def parse_records(
    lines: Iterable[str], dialect: Dialect, name: str, first_line: int = 1
) -> Iterator[grid.Record]:
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.padded,
        strict=True,
    )
    start = first_line
    try:
        for cells in reader:
            yield grid.Record(cells, range(start, first_line + reader.line_num))
            start = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start}: the row's quotes do not pair up ({error}). Put double "
            'quotes around the whole text, and write each one inside it twice: "".'
        ) from error
