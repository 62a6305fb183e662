"""The one reader: any source as a stream of documents, or as rows of references."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import get_args

from genx_metric.errors import InputError
from genx_metric.inputs.column_names import Role, get_role, is_reference_name
from genx_metric.inputs.columns import (
    ColumnAgreement,
    ColumnNames,
    ColumnPath,
    at_row,
    cached_layouts,
    checked_names,
    find_paths,
    id_path,
    laid_out_rows,
    named_path,
    refuse_column_option,
    text_column,
)
from genx_metric.inputs.fields import Field, Turns
from genx_metric.inputs.layouts import Layouts
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.loose_text import Extent
from genx_metric.inputs.markup import decoded, decoded_record
from genx_metric.inputs.records import (
    RecordReader,
    cell_id,
    cell_text,
    is_blank,
    is_missing,
    restore_list,
)
from genx_metric.inputs.sources import open_table
from genx_metric.inputs.table import Row, Table
from genx_metric.inputs.unread import Unread, unread_columns

DocumentId = str | int


@dataclass(frozen=True, slots=True)
class Document:
    """A text and its id. If it came already split, `text` is `sentences` joined by spaces.

    If it was joined from a record's columns or turns, `fields` says where each lies. They describe
    the text, and take no part in comparing documents.
    """

    id: DocumentId
    text: str
    sentences: tuple[str, ...] | None = None
    fields: tuple[Field, ...] = field(default=(), compare=False)
    ignored: tuple[tuple[int, int], ...] = ()
    """Ranges of characters that are shown and not judged, such as a template."""
    has_own_id: bool = field(default=False, compare=False, repr=False)
    """Whether the id was read from its row, and is not that row's number."""


class References(list[str]):
    """One prediction's references, with their row's id if it has one."""

    def __init__(self, texts: Iterable[str], row_id: DocumentId | None = None) -> None:
        super().__init__(texts)
        self.id = row_id


def read_documents(
    source: object,
    *,
    role: str = "corpus",
    column: ColumnNames | None = None,
    id_column: str | None = None,
    likely_column: ColumnNames | None = None,
    likely_id_column: str | None = None,
    turns: Turns = "assistant",
    decode: bool | None = None,
    extent: Extent | None = None,
    unread: Unread | None = None,
    first_row: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Document]:
    """Stream the documents of a list, array, frame, data set, file or folder, one a row.

    `role` is "corpus", "predictions", "test", "baseline" or "prompts": it words the errors and
    orders the usual column names. Ids come from `id_column`, else from a column named `id`, else
    they are row numbers counted from `first_row`. Anything that is not text raises `InputError`,
    but a null in a corpus, a baseline or a test set is an empty text.

    `column` is one name or dotted path, or several. `likely_column` goes before the usual names,
    and `likely_id_column` before `id`, but they need not be there. `turns` chooses the side of a
    chat or a record. `unread` counts the text that was left out, as the rows go by. `decode` undoes
    JSON escapes and HTML inside the texts, by default if `turns` is "all". Texts that are compared
    must agree on it. `extent` says how much turns="all" reads: by default all "strings" of a
    corpus, and the "record" of any other role.

    >>> [document] = read_documents([{"question": "Why?", "answer": "Because."}], turns="all")
    >>> document.text, document.fields[1]
    ('Why?\\n\\nBecause.', Field(name='answer', start=6, end=14, role='answer'))
    """
    reading_as = get_role(role)
    column = checked_options(turns, column, reading_as)
    table = open_table(source, reading_as, limits)

    def documents() -> Iterator[Document]:
        numbers = count(first_row)
        for part in table.parts():
            layouts = Layouts(
                part,
                reading_as,
                turns,
                column,
                likely_column,
                id_column,
                decode=decode,
                extent=extent,
                likely_id_column=likely_id_column,
            )
            reader = DocumentReader(layouts, limits)
            for row in part.read(layouts.wanted_columns(with_unread=unread is not None)):
                yield reader.read(row, next(numbers), unread)
            layouts.check_all_found(reader.records.found)

    return documents()


def read_references(
    source: object,
    *,
    column: str | None = None,
    likely_id_column: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[list[str]]:
    """Each row's `References`, from any source that `read_documents` takes.

    A row is a string or a list of them. Numbered columns (`ref1`, `ref2`) are read together,
    without their empty cells. A blank line or an empty list is a row whose one reference is "".
    `column` may name several, with commas between them. Ids are found as for documents.
    """
    role = get_role("references")
    parts = open_table(source, role, limits).parts()
    return [
        row for part in parts for row in _references(part, role, column, likely_id_column, limits)
    ]


def list_columns(source: object, *, limits: Limits = DEFAULT_LIMITS) -> list[str]:
    """The names of a source's columns; none for plain texts."""
    table = open_table(source, get_role("corpus"), limits)
    if table.columns is not None:
        return [str(name) for name in table.columns]
    first = next((row.value for row in table.all_rows()), None)
    return [str(name) for name in first] if isinstance(first, Mapping) else []


class DocumentReader:
    """Makes documents of one table's rows, and checks that the rows agree on their columns."""

    def __init__(self, layouts: Layouts, limits: Limits) -> None:
        self.layouts = layouts
        self.layout_of = cached_layouts(layouts.lay_out)
        self.records = RecordReader(
            layouts.role, layouts.turns, limits, layouts.extent, layouts.decode
        )

    def read(self, row: Row, number: int, unread: Unread | None = None) -> Document:
        """The row's document. Its id is `number`, unless it has one of its own."""
        if isinstance(row.value, Document):
            return decoded_document(row.value) if self.layouts.decode else row.value
        layouts, records, layout = self.layouts, self.records, self.layout_of(row)
        table, role = layouts.table, layouts.role
        name: DocumentId | None = None
        records.skipped.clear()
        try:
            if layout is None:
                refuse_column_option(table, row, layouts.id_column, role.id_option)
                named = layouts.column if table.is_file else None
                refuse_column_option(table, row, named, role.column_option)
                content = records.single(row.value, "messages", row.place)
            else:
                layouts.check_next(layout, row)
                content = records.read(layout, row)
                if layout.id and (layouts.needs_ids or not is_blank(layout.id.get(row))):
                    name = cell_id(layout.id.require(row), row.place, role)
            if unread is not None:
                unread.add(
                    records.skipped,
                    unread_columns(layout, row, content[0]) if layout else (),
                    by_turns=bool(layout and layout.is_one_side),
                    all_turns=layouts.turns == "all",
                )
        except RecursionError as error:
            raise InputError(f"{row.place}: the row is nested too deeply. Flatten it.") from error
        document = Document(number if name is None else name, *content, has_own_id=name is not None)
        return decoded_document(document) if layouts.decode else document

    def check_keys(self, keys: Sequence[str], place: str) -> None:
        """Raise what `read` would raise about the keys of a row that is read elsewhere."""
        row = Row(dict.fromkeys(keys), place)
        if layout := self.layout_of(row):
            self.layouts.check_next(layout, row)


def decoded_document(document: Document) -> Document:
    """A document without the JSON escapes and the HTML in its text."""
    if document.ignored:  # Its ranges were found in the text as it stands.
        return document
    if document.sentences is not None:
        sentences = tuple(map(decoded, document.sentences))
        return replace(document, text=" ".join(sentences), sentences=sentences)
    text, fields = decoded_record(document.text, document.fields)
    return document if text == document.text else replace(document, text=text, fields=fields)


def checked_options(turns: Turns, column: ColumnNames | None, role: Role) -> ColumnNames | None:
    """Refuse a bad `turns` or `column`, and give the column as one name or a tuple."""
    if turns not in get_args(Turns):
        raise InputError(f"turns is {turns!r}. Use 'all', 'user' or 'assistant'.")
    return checked_names(column, role.column_option)


def _references(
    table: Table, role: Role, column: str | None, id_column: str | None, limits: Limits
) -> list[References]:
    agreement = ColumnAgreement(table, "the references", role.column_option)

    def choose(columns: Sequence[str], row: Row | None = None) -> list[ColumnPath]:
        if column is not None:
            names, here = find_paths(columns, column), at_row(table, row)
            return [named_path(here, columns, name, role.column_option) for name in names]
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

    def lay_out(
        columns: Sequence[str], row: Row | None = None
    ) -> tuple[list[ColumnPath], ColumnPath | None]:
        return choose(columns, row), id_path(at_row(table, row), columns, None, role, id_column)

    references, wanted = [], []
    if table.columns is not None:
        paths, ids = lay_out(table.columns)
        wanted = [*dict.fromkeys(path.column for path in (*paths, ids) if path)]
    for row, layout in laid_out_rows(table.read(wanted), lay_out):
        if layout is None:
            refuse_column_option(table, row, column if table.is_file else None, role.column_option)
            row_id = row.value.id if isinstance(row.value, References) else None
            references.append(References(texts(row.value, row.place) or [""], row_id))
            continue
        (paths, ids), row_id = layout, None
        with suppress(InputError):  # Without usable ids, references are paired by position.
            row_id = cell_id(ids.require(row), row.place, role) if ids else None
        if column is None:
            name = paths[0].column
            agreement.check_next("references" if is_reference_name(name) else name, row)
        values = [restore_list(path.require(row), path.name, row.place) for path in paths]
        filled = [v for v in values if not (is_missing(v) or (isinstance(v, str) and not v))]
        found = [text for v in filled or values[:1] for text in texts(v, row.place)]
        references.append(References(found or [""], row_id))
    return references
