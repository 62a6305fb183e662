"""Gold answers, one or several a row."""

from collections.abc import Sequence

from genx_metric.inputs.cells import cell_text, is_missing, restore_list
from genx_metric.inputs.column_names import Role, get_role, is_reference_name
from genx_metric.inputs.columns import (
    Agreement,
    at_row,
    laid_out_rows,
    named_path,
    refuse_column_option,
    text_column,
)
from genx_metric.inputs.documents import Document
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.paths import ColumnPath
from genx_metric.inputs.sources import open_table
from genx_metric.inputs.table import Row, Table


def read_references(
    source: object, *, column: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[list[str]]:
    """Each row's references, from any source that `read_documents` takes.

    A row is a string or a list of them. Numbered columns (`ref1`, `ref2`) are read together,
    without their empty cells. A blank line or an empty list is a row whose one reference is "".
    """
    role = get_role("references")
    parts = open_table(source, role, limits).parts()
    return [row for part in parts for row in _references(part, role, column, limits)]


def _references(table: Table, role: Role, column: str | None, limits: Limits) -> list[list[str]]:
    agreement = Agreement(table, "the references", role.column_option)

    def choose(columns: Sequence[str], row: Row | None = None) -> list[ColumnPath]:
        if column is not None:
            return [named_path(at_row(table, row), columns, column, role.column_option)]
        named = [name for name in columns if is_reference_name(name)]
        if any(str(name).rstrip()[-1].isdigit() for name in named):
            if row is not None:  # Rows may have more or fewer of these, so they count as one.
                others = {key: None for key in columns if key not in named}
                agreement.check_choice("references", row._replace(value=others))
            return [ColumnPath(name) for name in named]
        name = text_column(at_row(table, row), columns, role)
        if row is not None:
            agreement.check_choice(name, row)
        return [ColumnPath(name)]

    def texts(value: object, place: str) -> list[str]:
        found = cell_text(value.text if isinstance(value, Document) else value, place, limits)
        return [found] if isinstance(found, str) else list(found)

    references = []
    wanted = [] if table.columns is None else [path.column for path in choose(table.columns)]
    for row, paths in laid_out_rows(table.read(wanted), choose):
        if paths is None:
            refuse_column_option(table, row, column if table.is_file else None, role.column_option)
            references.append(texts(row.value, row.place))
            continue
        if column is None:
            name = paths[0].column
            agreement.check_next("references" if is_reference_name(name) else name, row)
        values = [restore_list(path.require(row), path.name, row.place) for path in paths]
        filled = [v for v in values if not (is_missing(v) or (isinstance(v, str) and not v))]
        references.append([text for v in filled or values[:1] for text in texts(v, row.place)])
    return [row or [""] for row in references]
