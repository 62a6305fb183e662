"""What reading left out, so that no result claims more than was checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from genx_metric.inputs.chat import CALL, OTHER, REASONING, RESULT, SYSTEM, is_turn
from genx_metric.inputs.field_names import Meaning, meaning
from genx_metric.inputs.layouts import Layout
from genx_metric.inputs.nested import from_json, is_number, is_prose, plain
from genx_metric.inputs.table import Row

_MAX_COLUMNS = 100
_SHOWN_COLUMNS = 8
_MORE_COLUMNS = "..."
_PROSE_WORDS = 4
_METADATA_WORDS = 12
"""A title or a source's name is shorter than this."""
_PHRASES = {
    CALL: "tool calls",
    RESULT: "tool results",
    REASONING: "reasoning",
    OTHER: "other text in turns",
}


@dataclass
class Unread:
    """Counts the rows in which each kind of turn and each column of text was left out.

    It is true if anything was. System prompts are left out by design, so they are counted apart.

    >>> unread = Unread(rows=2, turns={"user": 2})
    >>> unread.note("the corpus")
    'Part of the corpus was not read: user turns (2 of 2 rows). Use turns="all" to read it.'
    """

    rows: int = 0
    turns: dict[str, int] = field(default_factory=dict)
    """By kind: "user", "assistant", "tool call", "tool result", "reasoning" or "other"."""
    columns: dict[str, int] = field(default_factory=dict)
    system_rows: int = 0
    needs_column: bool = False
    """Whether turns="all" would still leave out one of `columns`."""

    def __bool__(self) -> bool:
        return bool(self.turns or self.columns)

    def add(self, turns: Iterable[str], columns: Iterable[str], *, by_turns: bool) -> None:
        """Count one row. `by_turns` says that it is a record of which one side was read."""
        self.rows += 1
        has_system = False
        for kind in turns:
            if kind == SYSTEM:
                has_system = True
            else:
                self.turns[kind] = self.turns.get(kind, 0) + 1
        for name in columns:
            kind = meaning(name).kind
            if kind == "system":
                has_system = True
                continue
            self.needs_column |= not by_turns or kind == "meta"
            is_listed = name in self.columns or len(self.columns) < _MAX_COLUMNS
            key = name if is_listed else _MORE_COLUMNS
            self.columns[key] = min(self.columns.get(key, 0) + 1, self.rows)
        self.system_rows += has_system

    def note(
        self, what: str, *, all_turns: str = 'turns="all"', column_option: str = "column="
    ) -> str | None:
        """One note on what was left out of `what` and how to read it, or None if nothing was."""
        if not self:
            return None
        columns = sorted(self.columns.items(), key=lambda item: (-item[1], item[0]))
        counts = [
            (_PHRASES.get(kind, f"{kind} turns"), n) for kind, n in sorted(self.turns.items())
        ]
        counts += [(f"the column {name!r}", n) for name, n in columns[:_SHOWN_COLUMNS]]
        left = [f"{phrase} ({n:,} of {self.rows:,} rows)" for phrase, n in counts]
        left += ["more columns"] * (len(columns) > _SHOWN_COLUMNS)
        remedies = [all_turns] * bool(self.turns or not self.needs_column)
        remedies += [f"{column_option} with every column that counts"] * self.needs_column
        return (
            f"Part of {what} was not read: {', '.join(left)}. "
            f"Use {' and '.join(remedies)} to read it."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. The copy can go on counting, as when an index grows."""
        return cls(**{**saved, "turns": dict(saved["turns"]), "columns": dict(saved["columns"])})


def unread_columns(layout: Layout, row: Row, text: str) -> list[str]:
    """The columns of a row that hold text which its document lacks."""
    left = []
    for name, found in layout.others:
        value = row.value[name]
        if value is None or isinstance(value, int | float):
            continue
        if _lacks(text, value, _least_words(found, _PROSE_WORDS)):
            left.append(str(name))
    for path, name, found, _ in layout.columns:
        # A column that is read may have metadata of its own, or hold both sides.
        value = row.value[path.column]
        may_nest = isinstance(value, dict) or (isinstance(value, str) and value.startswith("{"))
        if may_nest and not (path.steps or name in left or found.kind == "calls"):
            left += [name] * _lacks(text, value, _PROSE_WORDS, in_chats=False)
    return left


def _lacks(text: str, value: Any, words: int, *, in_chats: bool = True) -> bool:
    if isinstance(value, str) and not value.startswith(("[", "{")):
        return _is_text(value, words) and value not in text
    if isinstance(value, str) and value in text:
        return False
    return any(piece not in text for piece in _texts(value, words, in_chats=in_chats))


def _is_text(value: str, words: int) -> bool:
    """Whether a string has so many words; with 0, whether it is more than an option's letter."""
    return is_prose(value, words) if words else len(value.strip()) > 1


def _least_words(found: Meaning, usual: int) -> int:
    if found.kind == "meta" or usual == _METADATA_WORDS:
        return _METADATA_WORDS
    return 0 if found.is_text else usual


def _texts(value: Any, words: int, *, in_chats: bool = True) -> Iterator[str]:
    """The strings in a value that have so many words."""
    value = plain(from_json(value))
    if isinstance(value, str):
        if _is_text(value, words):
            yield value
    elif isinstance(value, Mapping):
        if is_turn(value) and (not in_chats or SYSTEM in (value.get("role"), value.get("from"))):
            return
        for key, item in value.items():
            if (found := meaning(key)).kind != "system":
                yield from _texts(item, _least_words(found, words), in_chats=in_chats)
    elif isinstance(value, list | tuple) and not (value and is_number(value[0])):
        for item in value:
            yield from _texts(item, words, in_chats=in_chats)
