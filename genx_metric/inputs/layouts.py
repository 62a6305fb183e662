"""Which columns of a row make its document, decided once for each distinct set of keys."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from genx_metric.errors import InputError
from genx_metric.inputs.column_names import (
    PLAIN_TEXT_NAMES,
    PROMPT_ANSWER_PAIRS,
    TITLE_NAMES,
    Kind,
    Meaning,
    Role,
    is_bulky_name,
    is_source_name,
    is_token_name,
    meaning,
    name_words,
    normal_name,
    numbered_answers,
    summary_column,
)
from genx_metric.inputs.columns import (
    ColumnAgreement,
    ColumnNames,
    ColumnPath,
    at_row,
    find_paths,
    id_path,
    if_present,
    listed,
    named_path,
    text_column,
    undecided,
    usual_columns,
)
from genx_metric.inputs.fields import FieldRole, Turns
from genx_metric.inputs.loose_text import Extent, standing_of
from genx_metric.inputs.table import Row, Table

_ORDER = ("prompt", "text", "unknown", "chat", "options", "calls", "answer")
"""A record's parts are joined in this order, whatever the order of its columns."""
SIDE_OF_KIND: dict[Kind, FieldRole] = {
    "prompt": "prompt",
    "options": "options",
    "calls": "answer",
    "answer": "answer",
}
SYSTEM_AS_PROMPT = Meaning("prompt", True, -1)


class Column(NamedTuple):
    path: ColumnPath
    name: str
    meaning: Meaning
    role: FieldRole


@dataclass(frozen=True, slots=True)
class Layout:
    columns: tuple[Column, ...]
    is_single: bool = False
    """One cell is the document, and must be text."""
    is_named: bool = False
    """The caller named the columns, so all that they hold is wanted."""
    is_one_side: bool = False
    """The other columns would be read with turns="all"."""
    usual: str | None = None
    """The column that was chosen for its name, on which the rows have to agree."""
    id: ColumnPath | None = None
    others: tuple[tuple[str, Meaning], ...] = ()
    """The columns that are not read, or only along a path or on one side."""
    loose: tuple[tuple[str, int], ...] = ()
    """Those of them whose prose follows the record, each with its standing."""
    has_all_prose: bool = False
    """No prose of the row is left out, so none has to be looked for."""
    tokens: tuple[str, ...] = ()
    """Those that may hold the text as tokens, since no column is known to hold it as a string."""


class Layouts:
    """Chooses the layouts for one table, and checks that its rows agree."""

    def __init__(
        self,
        table: Table,
        role: Role,
        turns: Turns,
        column: ColumnNames | None,
        likely_column: ColumnNames | None,
        id_column: str | None,
        *,
        extent: Extent | None = None,
        decode: bool | None = None,
        likely_id_column: str | None = None,
    ) -> None:
        self.decode = turns == "all" if decode is None else decode
        """Whether JSON escapes and HTML inside the texts are decoded."""
        usual: Extent = "strings" if role.name == "corpus" else "record"
        self.extent: Extent = (extent or usual) if turns == "all" else "record"
        self.table, self.role, self.column, self.id_column = table, role, column, id_column
        self.turns, self._likely_column = turns, likely_column
        self._likely_id_column = likely_id_column
        self._texts = ColumnAgreement(table, "the text", role.column_option)
        self._ids = ColumnAgreement(table, "the id", None, by_file=True)
        self._asked: dict[str, str | None] = {}
        self._usual: dict[tuple[str, ...], str] = {}

    def wanted_columns(self, *, with_unread: bool) -> list[str]:
        """What a columnar source has to load."""
        if self.table.columns is None:
            return []
        layout = self.lay_out(self.table.columns, None)
        wanted = {column.path.column for column in layout.columns}
        wanted.update([layout.id.column] if layout.id else [], layout.tokens)
        if with_unread or self.column is None:
            wanted.update(
                name
                for name, found in layout.others
                if not (name in self.table.without_text and is_bulky_name(name, found))
            )
        return [name for name in self.table.columns if name in wanted]

    def lay_out(self, keys: Sequence[str], row: Row | None) -> Layout:
        table = at_row(self.table, row)
        names = if_present(keys, self._likely_column) if self.column is None else self.column
        if names is not None:
            layout = self._named(table, keys, names, row)
        elif self.turns == "assistant":
            layout = self._answering(table, keys, row)
        else:
            layout = self._whole(table, keys)
        if row is not None and layout.usual is not None:
            self._texts.check_choice(layout.usual, row)
        ids = id_path(table, keys, self.id_column, self.role, self._likely_id_column)
        read = {column.path.column: column for column in layout.columns if not column.path.steps}
        is_whole = layout.is_single or layout.is_named or self.turns == "all"
        others = tuple(
            (key, read[key].meaning if key in read else meaning(key))
            for key in keys
            if key not in read or not is_whole
        )
        layout = replace(layout, id=ids, others=others)
        return layout if layout.is_named else self._with_loose(layout)

    @property
    def needs_ids(self) -> bool:
        """Otherwise a row without one gets its number, since it is only to be kept or dropped."""
        return self.id_column is not None or self.extent == "record"

    def check_next(self, layout: Layout, row: Row) -> None:
        if layout.usual is not None:
            self._texts.check_next(layout.usual, row)
        if self.needs_ids:
            self._ids.check_next(layout.id and layout.id.column, row)

    def check_all_found(self, found: Set[str]) -> None:
        """Fail if one of several names, which a row may lack, was in no row at all."""
        if missing := [name for name, path in self._asked.items() if path not in found]:
            raise InputError(
                f"{self.table.name}: no row has {listed(missing)}. Check the names in "
                f"{self.role.column_option or 'the list of columns'}"
            )

    def _with_loose(self, layout: Layout) -> Layout:
        names = [name for name, _ in layout.others if not (layout.id and name == layout.id.column)]
        tokens = (name for name in filter(is_token_name, names) if self._lacks_text(layout, name))
        layout = replace(layout, tokens=tuple(tokens))
        if self.extent == "record":
            return layout
        if self.extent == "content":
            names = [name for name in names if normal_name(name) not in TITLE_NAMES]
        loose = tuple((name, standing_of(name)) for name in sorted(names, key=normal_name))
        return replace(layout, loose=loose, has_all_prose=self.extent == "strings")

    def _lacks_text(self, layout: Layout, tokens: str) -> bool:
        """Whether no column can have a column of tokens as a string.

        In a whole corpus, neither a system prompt nor the record's other side stands for it.
        """
        texts = [column.meaning for column in layout.columns if column.meaning.is_text]
        if self.extent != "strings":
            return not texts
        words = name_words(tokens)
        if texts and any(name_words(column.name) == words[:-1] for column in layout.columns):
            return False
        is_answer = any(meaning(word).kind == "answer" for word in words)
        kinds = ("text", "chat", "answer" if is_answer else "prompt")
        return not any(found.kind in kinds and found != SYSTEM_AS_PROMPT for found in texts)

    def _named(
        self, table: Table, keys: Sequence[str], names: ColumnNames, row: Row | None
    ) -> Layout:
        found = find_paths(keys, names)
        may_lack = row is not None and any(found.values())
        paths = {
            name: named_path(table, keys, name, self.role.column_option)
            for name, matches in found.items()
            if matches or not may_lack
        }
        if row is not None and len(found) > 1:
            for name in found:
                if self._asked.get(name) is None:
                    self._asked[name] = paths[name].name if name in paths else None
        columns = _columns([(path, _path_meaning(path)) for path in dict.fromkeys(paths.values())])
        usual = columns[0].path.column if self.column is None else None
        return Layout(columns, is_single=len(found) == 1, is_named=True, usual=usual)

    def _answering(self, table: Table, keys: Sequence[str], row: Row | None) -> Layout:
        """One column with a usual name, or else the answers of a record that has both sides."""
        kinds = {found.kind for found in map(meaning, keys) if found.is_text}
        names = set(map(normal_name, keys))
        if layout := self._written_from_source(table, keys):
            return layout
        if all(map(names.isdisjoint, self.role.usual_names)):
            # Beside predictions, an `answer` is as likely to be the gold one.
            if self.role.name in ("corpus", "baseline", "test") and kinds >= {"prompt", "answer"}:
                return self._whole(table, keys)
            if row is not None and len(names - {"id"}) != 1:
                self._texts.check_next(None, row)  # Its error names what the earlier rows had.
        name = self._text_column(table, keys)
        return Layout(_single(name), is_single=True, is_one_side=len(kinds) > 1, usual=name)

    def _written_from_source(self, table: Table, keys: Sequence[str]) -> Layout | None:
        """The layout for a text with a usual name beside what a model would write from it.

        An article's summary is read alone. Where either may be what was trained on, as with `text`
        and `summary`, or `passage` and `answer`, both are. Among predictions, it is an error.
        """
        summary = summary_column(keys)
        usual = usual_columns([key for key in keys if key != summary], self.role)
        if len(usual) != 1 or not is_source_name(source := usual[0]):
            return None
        is_plain = normal_name(source) in PLAIN_TEXT_NAMES
        if self.role.name == "predictions" and summary and not is_plain:
            raise undecided(
                table, keys, self.role, f"the text could be in {listed([source, summary])}"
            )
        if self.role.name not in ("corpus", "baseline"):
            return None
        meanings = _record_meanings([key for key in keys if key != self.id_column])
        answers = [key for key, found in meanings.items() if found.kind == "answer"]
        if summary and not is_plain and set(answers) <= {summary}:
            return Layout(_single(summary), is_single=True, is_one_side=True, usual=summary)
        asking = (found for key, found in meanings.items() if key != source and found.is_text)
        if is_plain and any(found.kind in ("prompt", "chat") for found in asking):
            return None  # The text is the whole record, as a template renders it.
        written = sorted({*answers, *filter(None, [summary])} - {source}, key=normal_name)
        columns = tuple(
            Column(ColumnPath(key), key, meanings.get(key, meaning(key)), "answer")
            for key in (source, *written)
        )
        return Layout(columns, is_one_side=True, usual=source) if written else None

    def _text_column(self, table: Table, keys: Sequence[str]) -> str:
        if self.table.columns is None:
            return text_column(table, keys, self.role)
        # A table with a header is laid out twice, and should warn once.
        texts = tuple(key for key in keys if normal_name(key) != "id")
        if texts not in self._usual:
            self._usual[texts] = text_column(table, keys, self.role)
        return self._usual[texts]

    def _whole(self, table: Table, keys: Sequence[str]) -> Layout:
        meanings = _record_meanings([key for key in keys if key != self.id_column])
        if self.role.name == "test":
            meanings |= numbered_answers(keys)
        if self.extent != "record":
            meanings |= {key: SYSTEM_AS_PROMPT for key in keys if meaning(key).kind == "system"}
        texts = [key for key, found in meanings.items() if found.is_text]
        for key in meanings:
            if keys.count(key) > 1:
                named_path(table, keys, key, None)  # It raises the error for twin names.
        # Spark leaves out the key of a null. A lone `source` may be the text, which "strings" has.
        is_lone = len(set(map(normal_name, keys)) - {"id"}) == 1 and self.extent == "content"
        if table.columns is None and not (meanings or is_lone or self.extent == "record"):
            return Layout(())
        # Without one known name, the header may be a document.
        if not meanings or (table.header_is_assumed and not any(map(_is_known_name, keys))):
            return Layout(_single(self._text_column(table, keys)), is_single=True)
        if len(meanings) == 1 or (len(texts) == 1 and normal_name(texts[0]) in PLAIN_TEXT_NAMES):
            name = (texts or list(meanings))[0]
            is_one_side = len(meanings) == 1 and self.turns != "all"
            if meanings[name].kind != "calls" and (texts or len(keys) <= 1 + ("id" in keys)):
                return Layout(_single(name), is_single=True, is_one_side=is_one_side)
        ordered = sorted(
            meanings.items(),
            key=lambda item: (_ORDER.index(item[1].kind), item[1].rank, normal_name(item[0])),
        )
        columns = _columns([(ColumnPath(key), found) for key, found in ordered])
        return Layout(columns, is_one_side=self.turns != "all")


def _record_meanings(keys: Sequence[str]) -> dict[str, Meaning]:
    """The columns that may be a part of the record."""
    meanings = {key: meaning(key) for key in keys}
    by_name = {normal_name(key): key for key in keys}
    for asking, answering in PROMPT_ANSWER_PAIRS:
        if asking in by_name and answering in by_name:
            meanings[by_name[asking]] = Meaning("prompt", True)
            meanings[by_name[answering]] = Meaning("answer", True)
    return {key: found for key, found in meanings.items() if found.kind in _ORDER}


def _is_known_name(key: str) -> bool:
    return len(str(key)) > 1 and " " not in str(key).strip() and meaning(key).kind != "unknown"


def _single(name: str) -> tuple[Column, ...]:
    return _columns([(ColumnPath(name), meaning(name))])


def _columns(paths: Sequence[tuple[ColumnPath, Meaning]]) -> tuple[Column, ...]:
    """Give each its role. A text whose name takes no side is the prompt, if no other is."""
    kinds = {found.kind for _, found in paths if found.is_text}

    def role(path: ColumnPath, found: Meaning) -> FieldRole:
        if found.kind in SIDE_OF_KIND:
            return SIDE_OF_KIND[found.kind]
        # Beside both sides, an article is what the question is about, and `text` their rendering.
        is_context = found.is_text and not kinds.isdisjoint(("options", "answer"))
        is_context &= normal_name(path.column) not in PLAIN_TEXT_NAMES
        is_asking = is_context or found.kind == "chat" or kinds.isdisjoint(("prompt", "chat"))
        return "prompt" if is_asking else "answer"

    return tuple(Column(path, path.name, found, role(path, found)) for path, found in paths)


def _path_meaning(path: ColumnPath) -> Meaning:
    """That of the innermost name that takes a side: `choices.text` holds options."""
    meanings = [meaning(name) for name in (*reversed(path.steps), path.column)]
    sided = next((found for found in meanings if found.kind in SIDE_OF_KIND), meanings[0])
    return sided._replace(is_text=True)
