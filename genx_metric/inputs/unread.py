"""What reading left out, so that no result claims more than was checked.

A column is unread in a row where it holds text that the document lacks: any string under a name
that marks text, four words or more under an unknown name, and twelve under a name for metadata.
Bytes that are not UTF-8 count unless the name marks them as metadata.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from genx_metric._utils.notes import Note, NoteKind
from genx_metric.inputs.chat import CALL, OTHER, REASONING, RESULT, SYSTEM, is_turn
from genx_metric.inputs.column_names import Meaning, meaning
from genx_metric.inputs.layouts import Layout
from genx_metric.inputs.markup import holds_prose
from genx_metric.inputs.nested import from_json, is_number, plain
from genx_metric.inputs.table import Row

_MAX_COLUMNS = 100
_SHOWN_COLUMNS = 8
_MORE_COLUMNS = "..."
_EVERY_TURN = "for every turn of a chat, a path such as messages.content"
_PROSE_WORDS = 4
_METADATA_WORDS = 12
"""A title or a source's name is shorter than this."""
_PHRASES = {
    SYSTEM: "system prompts or tool definitions",
    CALL: "tool calls",
    RESULT: "tool results",
    REASONING: "reasoning",
    OTHER: "other text in turns",
}


@dataclass
class Unread:
    """Counts the rows in which each kind of turn and each column of text was left out.

    It is true if anything was. System prompts are always left out, so they are counted apart, and
    among the turns only where the whole record was asked for: a test question may stand in one.

    >>> unread = Unread(rows=2, turns={"user": 2})
    >>> unread.note("the corpus")
    'Part of the corpus was not read: user turns (2 of 2 rows). Use turns="all" to read it.'
    """

    rows: int = 0
    turns: dict[str, int] = field(default_factory=dict)
    """By kind: "user", "assistant", "system", "tool call", "tool result", "reasoning", "other"."""
    columns: dict[str, int] = field(default_factory=dict)
    system_rows: int = 0
    needs_column: bool = False
    """Whether turns="all" would still leave out one of `columns`."""

    def __bool__(self) -> bool:
        return bool(self.turns or self.columns)

    def add(
        self,
        turns: Iterable[str],
        columns: Iterable[str],
        *,
        by_turns: bool,
        all_turns: bool = False,
        rows: int = 1,
    ) -> None:
        """Count rows that left out the same things.

        `by_turns` says that they are records of which one side was read, and `all_turns` that the
        whole record was asked for.
        """
        self.rows += rows
        has_system = False
        for kind in turns:
            if kind == SYSTEM:
                has_system = True
            else:
                self.turns[kind] = self.turns.get(kind, 0) + rows
        for name in columns:
            kind = meaning(name).kind
            if kind == "system":
                has_system = True
                continue
            self.needs_column |= not by_turns or kind == "meta"
            self._count_column(name, rows)
        self.system_rows += has_system * rows
        if has_system and all_turns:
            self.turns[SYSTEM] = self.turns.get(SYSTEM, 0) + rows

    def merge(self, other: "Unread") -> None:
        """Add the counts of other rows."""
        self.rows += other.rows
        self.system_rows += other.system_rows
        self.needs_column |= other.needs_column
        for kind, rows in other.turns.items():
            self.turns[kind] = self.turns.get(kind, 0) + rows
        for name, rows in other.columns.items():
            self._count_column(name, rows)

    def _count_column(self, name: str, rows: int) -> None:
        is_listed = name in self.columns or len(self.columns) < _MAX_COLUMNS
        key = name if is_listed else _MORE_COLUMNS
        self.columns[key] = min(self.columns.get(key, 0) + rows, self.rows)

    def note(
        self,
        what: str,
        *,
        all_turns: str = 'turns="all"',
        column_option: str = "column=",
        kind: NoteKind = "unread",
    ) -> Note | None:
        """One note on what was left out of `what` and how to read it, or None if nothing was."""
        if not self:
            return None
        columns = sorted(self.columns.items(), key=lambda item: (-item[1], item[0]))
        counts = [
            (_PHRASES.get(turn, f"{turn} turns"), n) for turn, n in sorted(self.turns.items())
        ]
        counts += [(f"the column {name!r}", n) for name, n in columns[:_SHOWN_COLUMNS]]
        left = [f"{phrase} ({n:,} of {self.rows:,} rows)" for phrase, n in counts]
        left += ["more columns"] * (len(columns) > _SHOWN_COLUMNS)
        remedies = [all_turns] * bool(self.turns or not self.needs_column)
        remedies += [f"{column_option} with every column that counts"] * self.needs_column
        if SYSTEM in self.turns:
            remedies = [f"{column_option} with every column that counts ({_EVERY_TURN})"]
        finding = f"Part of {what} was not read: {', '.join(left)}."
        return Note(finding, kind, f"Use {' and '.join(remedies)} to read it.")


def unread_columns(layout: Layout, row: Row, text: str) -> list[str]:
    """The columns of a row that hold text which its document lacks."""
    left = binary_columns(layout, row)
    for name, value, words, in_chats in _cells_to_check(layout, row):
        if name not in left and _lacks(text, value, words, in_chats):
            left.append(name)
    return left


def binary_columns(layout: Layout, row: Row) -> list[str]:
    """The unread columns that hold bytes, which may be text in another encoding."""
    columns = {path.column: found for path, _, found, _ in layout.columns} | dict(layout.others)
    return [
        str(name)
        for name, found in columns.items()
        if isinstance(row.value[name], bytes) and found.kind != "meta"
    ]


def possibly_unread(layout: Layout, row: Row) -> Iterator[tuple[str, str, int]]:
    """A column, a string in it, and how many words make that string text if it is left out.

    With 0, any string does that is more than an option's letter.
    """
    for name, value, words, in_chats in _cells_to_check(layout, row):
        yield from ((name, *found) for found in _strings(value, words, in_chats))


def _cells_to_check(layout: Layout, row: Row) -> Iterator[tuple[str, Any, int, bool]]:
    for name, found in layout.others:
        value = row.value[name]
        if not (value is None or isinstance(value, int | float)):
            yield str(name), value, _least_words(found, _PROSE_WORDS), True
    for path, name, found, _ in layout.columns:
        # A column that is read may have metadata of its own, or hold both sides.
        value = row.value[path.column]
        may_nest = isinstance(value, dict) or (isinstance(value, str) and value.startswith("{"))
        if may_nest and not (path.steps or found.kind == "calls"):
            yield name, value, _PROSE_WORDS, False


def _lacks(text: str, value: Any, words: int, in_chats: bool) -> bool:
    if isinstance(value, str) and not value.startswith(("[", "{")):
        return _is_text(value, words) and value not in text
    if isinstance(value, str) and value in text:
        return False
    strings = _strings(value, words, in_chats)
    return any(_is_text(piece, least) and piece not in text for piece, least in strings)


def _is_text(value: str, words: int) -> bool:
    """Whether a string has so many words; with 0, whether it is more than an option's letter."""
    return holds_prose(value, words) if words else len(value.strip()) > 1


def _least_words(found: Meaning, usual: int) -> int:
    if found.kind == "meta" or usual == _METADATA_WORDS:
        return _METADATA_WORDS
    return 0 if found.is_text else usual


def _strings(value: Any, words: int, in_chats: bool) -> Iterator[tuple[str, int]]:
    """The strings in a value, each with the number of words that makes it text."""
    value = plain(from_json(value))
    if isinstance(value, str):
        yield value, words
    elif isinstance(value, Mapping):
        if is_turn(value) and (not in_chats or SYSTEM in (value.get("role"), value.get("from"))):
            return
        for key, item in value.items():
            if (found := meaning(key)).kind != "system":
                yield from _strings(item, _least_words(found, words), in_chats)
    elif isinstance(value, list | tuple) and not (value and is_number(value[0])):
        for item in value:
            yield from _strings(item, words, in_chats)
