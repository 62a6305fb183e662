"""What CSV and spreadsheets share: finding the header, and rows under it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import is_usual_name
from genx_metric.inputs.table import Row

HEADER_SEARCH_ROWS = 30


class Record(NamedTuple):
    cells: Sequence[Any]
    lines: range


class Header(NamedTuple):
    position: int
    """How many records stand above it."""
    names: list[str]
    """A name for each cell; "" where there is none."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.names if name]

    @property
    def usual_count(self) -> int:
        return sum(map(is_usual_name, self.columns))


def find_header(records: Sequence[Record]) -> Header | None:
    """The header among the first records, below any titles; None if they are all blank."""
    filled = [Header(i, [_name(cell) for cell in r.cells]) for i, r in enumerate(records)]
    filled = [row for row in filled if row.columns and not _is_separator_hint(row)]
    if not filled:
        return None
    widest = 0
    for row, above in zip(filled, [None, *filled], strict=False):
        # A title is narrower than the header or is set apart from it; a row of data is neither.
        apart = above is not None and row.position > above.position + 1
        stands_out = len(row.columns) > 1 and (len(row.columns) > widest or apart)
        # Under the header "text", the row "Yes, answer" must not pass for a better one.
        is_rival = above is not None and filled[0].usual_count > 0
        if stands_out and row.usual_count and (not is_rival or _heads_a_table(row, filled)):
            return row
        widest = max(widest, len(row.columns))
    if filled[0].usual_count:
        return filled[0]
    if widest == 1:
        return next((row for row in filled[:4] if row.usual_count), filled[0])
    return next(row for row in filled if len(row.columns) > 1)


def _heads_a_table(header: Header, rows: Sequence[Header]) -> bool:
    below = [len(row.names) == len(header.names) for row in rows if row.position > header.position]
    return header.usual_count > 1 or 2 * sum(below) > len(below)


def note_titles(records: Sequence[Record], header: Header, place: str) -> None:
    above = [Header(0, list(map(_name, record.cells))) for record in records[: header.position]]
    if any(row.columns and not _is_separator_hint(row) for row in above):
        line = records[header.position].lines[0]
        finding = f"{place} {line} was taken as the header, and what stands above it was left out."
        note(Note(finding, "unread"))


def data_rows(header: Header, records: Iterable[Record], place: str) -> Iterator[Row]:
    """Rows from the records below the header. `place` is what precedes a line's number."""
    single = len(header.columns) == 1
    waiting: list[int] = []
    for cells, lines in records:
        if single and not cells:
            # In a single column this is how an empty text looks, except at the file's end.
            waiting.append(lines[0])
            continue
        names = [_name(cell) for cell in cells]
        if not single and (not any(names) or names == header.names):
            continue
        for line in waiting:
            yield Row({header.columns[0]: ""}, f"{place} {line}", range(line, line + 1))
        waiting.clear()
        where = f"{place} {lines[0]}"
        _check_width(header, names, where)
        yield Row(
            {k: cell for k, cell in zip(header.names, cells, strict=False) if k}, where, lines
        )


def _check_width(header: Header, cells: Sequence[str], place: str) -> None:
    # Unnamed columns at the end come from trailing delimiters, and must stay empty.
    width = max(i for i, name in enumerate(header.names) if name) + 1
    if len(cells) < width or any(cells[width:]):
        raise InputError(
            f"{place}: the header has {width:,} cells and this row {len(cells):,}. Name every "
            "column, and in CSV put double quotes around texts that hold a delimiter or line end."
        )


def _name(cell: Any) -> str:
    return cell.strip().lstrip("\ufeff") if isinstance(cell, str) else "?"


def _is_separator_hint(row: Header) -> bool:
    return row.position == 0 and row.columns[0].lower().startswith("sep=")
