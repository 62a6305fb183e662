"""Gold answers, one or several a row."""

from collections.abc import Sequence

from genx_metric.inputs.cells import cell_text, is_missing, restore_list
from genx_metric.inputs.columns import chosen_rows, refuse_column_option, text_column
from genx_metric.inputs.documents import Document
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.roles import get_role, is_reference_name
from genx_metric.inputs.sources import open_table


def read_references(
    source: object, *, column: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[list[str]]:
    """Each row's references, from any source that `read_documents` takes.

    A row is a string or a list of them. Numbered columns (`ref1`, `ref2`) are read together,
    without their empty cells. A blank line or an empty list is a row whose one reference is "".
    """
    role = get_role("references")
    table = open_table(source, role, limits)

    def choose(columns: Sequence[str]) -> list[str]:
        named = [name for name in columns if is_reference_name(name)]
        if column is None and any(str(name).rstrip()[-1].isdigit() for name in named):
            return named
        return [text_column(table, columns, column, role)]

    def texts(value: object, place: str) -> list[str]:
        found = cell_text(value.text if isinstance(value, Document) else value, place, role, limits)
        return [found] if isinstance(found, str) else list(found)

    references = []
    for row, cells in chosen_rows(table, choose):
        if cells is None:
            refuse_column_option(table, row, column if table.is_file else None, role.column_option)
            references.append(texts(row.value, row.place))
            continue
        values = [restore_list(value, name, row.place) for name, value in cells.items()]
        filled = [v for v in values if not (is_missing(v) or (isinstance(v, str) and not v))]
        references.append([text for v in filled or values[:1] for text in texts(v, row.place)])
    return [row or [""] for row in references]
