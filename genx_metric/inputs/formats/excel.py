"""Excel workbooks. Every cell is read as text, as it would be from CSV."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, BinaryIO

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File, check_size, reading, seekable
from genx_metric.inputs.formats import grid
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import BrokenCell, Row, Table

_ESCAPED_CONTROL = re.compile(r"_x00([01][0-9A-Fa-f])_")
_UNCOPIED = {
    "formulas": rb"<(\w+:)?f[ >]",
    "links": rb"<(\w+:)?hyperlink ",
    "comments": rb"spreadsheetml\.comments\+xml",
    "charts and pictures": rb"officedocument\.drawing\+xml",
    "pivot tables": rb"spreadsheetml\.pivotTable\+xml",
    "macros": rb"ms-office\.vbaProject",
}
"""Each with its sign in a sheet's XML, or in the list of the workbook's parts."""


def read(source: File, limits: Limits) -> Table:
    found = _find_sheet(source, limits)
    if found is None:
        return Table(str(source), lambda _: ())
    title, header = found
    return Table(
        str(source),
        lambda _: _rows(source, title, header, limits),
        header.columns,
        header_is_assumed=True,
    )


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    """Write every sheet's values. Formulas would point at the wrong rows, so their results go."""
    import openpyxl

    dropped = set()
    if found := _find_sheet(source, limits):
        rows = enumerate(_rows(source, *found, limits))
        dropped = {(found[0], row.lines[0]) for number, row in rows if not keep(number)}
    copy = openpyxl.Workbook()
    copy.remove(copy.active)
    with _workbook(source, limits, values=True) as book:
        for old in book.worksheets:
            sheet = copy.create_sheet(old.title)
            sheet.sheet_state = old.sheet_state
            kept = (row for n, row in enumerate(_cells(old), 1) if (old.title, n) not in dropped)
            for number, cells in enumerate(kept, 1):
                for column, cell in enumerate(cells, 1):
                    if cell.value is not None:
                        new = sheet.cell(number, column, cell.value)
                        new.data_type, new.number_format = cell.data_type, cell.number_format
    if not any(sheet.sheet_state == "visible" for sheet in copy):  # It showed only a chart.
        copy.create_sheet()
    copy.save(output)


def uncopied_content(source: File, limits: Limits) -> list[str]:
    """The kinds of content that a workbook has, and that `write` leaves out."""
    with (
        reading(source, "an Excel workbook", Exception),
        seekable(source, limits) as file,
        zipfile.ZipFile(file) as archive,
    ):
        check_size(
            source, sum(m.file_size for m in archive.infolist()), limits.loaded_bytes, limits
        )
        found = {
            kind
            for name in archive.namelist()
            if name == "[Content_Types].xml" or name.startswith("xl/worksheets/")
            for xml in [archive.read(name)]
            for kind, sign in _UNCOPIED.items()
            if re.search(sign, xml)
        }
    return [kind for kind in _UNCOPIED if kind in found]


@contextmanager
def _workbook(source: File, limits: Limits, *, values: bool) -> Iterator[Any]:
    import openpyxl

    # openpyxl lets through whatever its ZIP and XML parsers raise.
    with reading(source, "an Excel workbook", Exception), seekable(source, limits) as file:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size(source, size, limits.loaded_bytes, limits)
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(file, read_only=True, data_only=values)
        with closing(book):
            yield book


def _find_sheet(source: File, limits: Limits) -> tuple[str, grid.Header] | None:
    with _workbook(source, limits, values=True) as book:
        tops = {
            sheet.title: list(islice(_records(sheet, sheet), grid.HEADER_SEARCH_ROWS))
            for sheet in book.worksheets
        }
    headers = {title: header for title, top in tops.items() if (header := grid.find_header(top))}
    likely = [title for title, header in headers.items() if header.usual_count] or list(headers)
    if not likely:
        return None
    if len(likely) > 1:
        raise InputError(
            f"{source}: the texts could be on any of the sheets {listed(likely)}. "
            "Save the one that you mean as a file of its own."
        )
    (title,) = likely
    if len(headers) > 1:
        note(Note(f"{source}: only the sheet {title!r} was read.", "unread"))
    grid.note_titles(tops[title], headers[title], f"{source}, sheet row")
    return title, headers[title]


def _rows(source: File, title: str, header: grid.Header, limits: Limits) -> Iterator[Row]:
    with (
        _workbook(source, limits, values=True) as values,
        _workbook(source, limits, values=False) as formulas,
    ):
        records = _records(values[title], formulas[title], len(header.names))
        below = islice(records, header.position + 1, None)
        yield from grid.data_rows(header, below, f"{source}, sheet row")


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
    return sheet.iter_rows()


def _records(values: Any, formulas: Any, width: int = 0) -> Iterator[grid.Record]:
    for number, pair in enumerate(zip(_cells(values), _cells(formulas), strict=True), 1):
        cells = list(map(_text, *pair))
        cells = cells + [""] * (width - len(cells)) if any(cells) else []
        yield grid.Record(cells, range(number, number + 1))


def _text(cell: Any, formula: Any) -> str | BrokenCell:
    value = cell.value
    if cell.data_type == "e":
        return BrokenCell(f"the error {value}. Format the cell as text and enter it again.")
    if value is None and formula.data_type == "f" and cell.data_type != "str":
        return BrokenCell("a formula with no result. Save the workbook in Excel, or use CSV.")
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and set(cell.number_format or "") == {"0"}:
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
