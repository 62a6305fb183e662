"""What reading left out, so that no result claims more than was checked.

A column is unread in a row where it holds text that the document lacks, by the standings of
`loose_text`. So is one of bytes that are not UTF-8, unless its name marks them as metadata, and one
of tokens whose text the row has in no known column.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from genx_metric._utils.notes import Note, NoteKind
from genx_metric.inputs.chat import CALL, OTHER, REASONING, RESULT, SYSTEM, is_turn
from genx_metric.inputs.column_names import TOKENIZER_OUTPUTS, meaning
from genx_metric.inputs.layouts import Layout
from genx_metric.inputs.loose_text import PROSE_WORDS, LooseString, standing_of, strings_in
from genx_metric.inputs.markup import holds_prose
from genx_metric.inputs.nested import plain
from genx_metric.inputs.table import Row

NULL = "null"
"""Among a row's skipped kinds of turn, it says that the row's text was missing."""
_MAX_COLUMNS = 100
_SHOWN_COLUMNS = 8
_MORE_COLUMNS = "..."
_EVERY_TURN = "for every turn of a chat, a path such as messages.content"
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

    It is true if anything was.

    >>> unread = Unread(rows=2, turns={"user": 2})
    >>> unread.note("the corpus")
    'Part of the corpus was not read: user turns (2 of 2 rows). Use turns="all" to read it.'
    """

    rows: int = 0
    turns: dict[str, int] = field(default_factory=dict)
    """By kind: "user", "assistant", "system", "tool call", "tool result", "reasoning", "other"."""
    columns: dict[str, int] = field(default_factory=dict)
    null_rows: int = 0
    """Rows whose text is missing. They count as empty."""
    needs_column: bool = False
    """Whether turns="all" would still leave out one of `columns`."""
    needs_path: bool = False
    """Whether it left out a system prompt, as it does of a test item."""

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
        kinds = set(turns)
        for name in columns:
            if (kind := meaning(name).kind) == "system":
                kinds.add(SYSTEM)
            else:
                self.needs_column |= not by_turns or kind == "meta"
                self._count_column(name, rows)
        self.null_rows += rows * (NULL in kinds)
        self.needs_path |= all_turns and SYSTEM in kinds
        for turn in kinds - {NULL}:
            self.turns[turn] = self.turns.get(turn, 0) + rows

    def merge(self, other: "Unread") -> None:
        """Add the counts of other rows."""
        self.rows += other.rows
        self.null_rows += other.null_rows
        self.needs_path |= other.needs_path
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
        if self.needs_path and SYSTEM in self.turns:
            remedies = [f"{column_option} with every column that counts ({_EVERY_TURN})"]
        finding = f"Part of {what} was not read: {', '.join(left)}."
        return Note(finding, kind, f"Use {' and '.join(remedies)} to read it.")

    def null_note(self, what: str) -> Note | None:
        """A note on the rows without a text, if there are any."""
        if not self.null_rows:
            return None
        finding = f"In {self.null_rows:,} of the {self.rows:,} rows of {what}, the text is null."
        return Note(finding, "caveat", "They count as empty, and stay in a cleaned copy.")


def unread_columns(layout: Layout, row: Row, text: str) -> list[str]:
    """The columns of a row that hold text which its document lacks."""
    left = opaque_columns(layout, row)
    for name, value, words, in_chats in _cells_to_check(layout, row):
        if name not in left and _lacks(text, value, words, in_chats):
            left.append(name)
    return left


def opaque_columns(layout: Layout, row: Row) -> list[str]:
    """The unread columns of tokens, and those of bytes, which may be text in another encoding."""
    columns = {path.column: found for path, _, found, _ in layout.columns} | dict(layout.others)
    return token_columns(layout, row) + [
        str(name)
        for name, found in columns.items()
        if isinstance(row.value[name], bytes) and found.kind != "meta"
    ]


def token_columns(layout: Layout, row: Row) -> list[str]:
    """The columns that hold a row's text as a list of tokens, which a CSV file prints."""
    cells = ((name, plain(row.value[name])) for name in layout.tokens)
    return [
        str(name)
        for name, cell in cells
        if (isinstance(cell, list | tuple) and cell)
        or (isinstance(cell, str) and cell[:1] == "[" and cell[-1] == "]")
        or (isinstance(cell, str) and cell.strip() and name in TOKENIZER_OUTPUTS)
    ]


def possibly_unread(layout: Layout, row: Row) -> Iterator[tuple[str, str, int]]:
    """A column, a string in it, and how many words make that string text if it is left out.

    With 0, any string does that is more than an option's letter.
    """
    for name, value, words, in_chats in _cells_to_check(layout, row):
        yield from ((name, *found[1:]) for found in _strings(value, words, in_chats))


def _cells_to_check(layout: Layout, row: Row) -> Iterator[tuple[str, Any, int, bool]]:
    if layout.has_all_prose:
        return
    for name, found in layout.others:
        value = row.value[name]
        if not (value is None or isinstance(value, int | float)):
            yield str(name), value, standing_of(name, found=found), True
    for path, name, found, _ in layout.columns:
        # A column that is read may have metadata of its own, or hold both sides.
        value = row.value[path.column]
        may_nest = isinstance(value, dict) or (isinstance(value, str) and value.startswith("{"))
        if may_nest and not (path.steps or found.kind == "calls"):
            yield name, value, PROSE_WORDS, False


def _lacks(text: str, value: Any, words: int, in_chats: bool) -> bool:
    if isinstance(value, str) and not value.startswith(("[", "{")):
        return _is_text(value, words) and value not in text
    if isinstance(value, str) and value in text:
        return False
    strings = _strings(value, words, in_chats)
    return any(_is_text(piece, least) and piece not in text for _, piece, least in strings)


def _is_text(value: str, words: int) -> bool:
    """Whether a string has so many words; with 0, whether it is more than an option's letter."""
    return holds_prose(value, words) if words else len(value.strip()) > 1


def _strings(value: Any, words: int, in_chats: bool) -> Iterator[LooseString]:
    return strings_in(value, "", words, partial(_is_uncounted, in_chats))


def _is_uncounted(in_chats: bool, cells: Mapping[str, Any], key: str) -> bool:
    """The reader itself counts the system prompts, and the turns of the chats that it reads."""
    if is_turn(cells) and (not in_chats or SYSTEM in (cells.get("role"), cells.get("from"))):
        return False
    return meaning(key).kind != "system"
