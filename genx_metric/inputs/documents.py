"""Any source as a stream of documents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from genx_metric.inputs.cells import cell_id, cell_text, restore_list
from genx_metric.inputs.columns import (
    chosen_rows,
    id_column_of,
    if_present,
    refuse_column_option,
    text_column,
)
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.roles import Role, get_role
from genx_metric.inputs.sources import open_table
from genx_metric.inputs.table import Table

DocumentId = str | int


@dataclass(frozen=True, slots=True)
class Document:
    """A text and its id. If it came already split, `text` is `sentences` joined by spaces."""

    id: DocumentId
    text: str
    sentences: tuple[str, ...] | None = None


def read_documents(
    source: object,
    *,
    role: str = "corpus",
    column: str | None = None,
    id_column: str | None = None,
    likely_column: str | None = None,
    first_row: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Document]:
    """Stream the documents of a list, array, frame, data set, file or folder, one a row.

    `role` is "corpus", "predictions", "test", "baseline" or "prompts": it words the errors and
    orders the usual column names. Ids come from `id_column`, else from a column named `id`, else
    they are row numbers counted from `first_row`. Anything that is not text raises `InputError`.
    `likely_column` goes before the usual names, but need not be there.
    """
    reading_as = get_role(role)
    table = open_table(source, reading_as, limits)
    return _documents(table, reading_as, column, id_column, likely_column, first_row, limits)


def list_columns(source: object, *, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """The names of a source's columns; none for plain texts."""
    table = open_table(source, get_role("corpus"), limits)
    if table.columns is not None:
        return [str(name) for name in table.columns]
    first = next((row.value for row in table.all_rows()), None)
    return [str(name) for name in first] if isinstance(first, Mapping) else []


def _documents(
    table: Table,
    role: Role,
    column: str | None,
    id_column: str | None,
    likely_column: str | None,
    first_row: int,
    limits: Limits,
) -> Iterator[Document]:
    chosen: list[str] = []

    def choose(columns: Sequence[str]) -> list[str]:
        wanted = if_present(columns, likely_column) if column is None else column
        chosen.append(text_column(table, columns, wanted, role))
        if (ids := id_column_of(table, columns, id_column, role)) is not None:
            chosen.append(ids)
        return chosen

    for number, (row, cells) in enumerate(chosen_rows(table, choose), first_row):
        if isinstance(row.value, Document):
            yield row.value
            continue
        if cells is None:
            refuse_column_option(table, row, id_column, role.id_option)
            refuse_column_option(table, row, column if table.is_file else None, role.column_option)
        value = row.value if cells is None else restore_list(cells[chosen[0]], chosen[0], row.place)
        text = cell_text(value, row.place, role, limits)
        name = cell_id(cells[chosen[1]], row.place, role) if cells and len(chosen) > 1 else number
        yield (
            Document(name, text) if isinstance(text, str) else Document(name, " ".join(text), text)
        )
