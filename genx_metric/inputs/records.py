"""A row's values as text: one cell, or a record joined from the columns and turns that are wanted.

What is neither text nor an id raises an error that says what it is.
"""

import numbers
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any

from genx_metric.errors import InputError
from genx_metric.inputs.chat import (
    KINDS_READ,
    METADATA,
    SYSTEM,
    as_chat,
    call_text,
    chat_parts,
    is_turn,
)
from genx_metric.inputs.column_names import (
    CHAT_NAMES,
    Meaning,
    Role,
    is_reference_name,
    is_token_name,
    meaning,
    normal_name,
)
from genx_metric.inputs.columns import ABSENT, ItemValues, listed
from genx_metric.inputs.fields import SEPARATOR, Field, FieldRole, Part, Turns, join_parts
from genx_metric.inputs.formats.json_file import WrittenFloat
from genx_metric.inputs.layouts import SIDE_OF_KIND, SYSTEM_AS_PROMPT, Column, Layout
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.loose_text import Extent, prose_in, standing_of
from genx_metric.inputs.markup import holds_prose
from genx_metric.inputs.nested import (
    PRINTED_STRINGS,
    from_printed,
    is_number,
    is_prose,
    is_vector,
    leaves,
    plain,
)
from genx_metric.inputs.table import BrokenCell, Row
from genx_metric.inputs.unread import NULL, token_columns

Content = tuple[str, tuple[str, ...] | None, tuple[Field, ...]]
"""A document's text, its sentences if it came split, and its fields."""
_SIDES = {"user": ("prompt", "options"), "assistant": ("answer",)}
_OPTION_LABEL = re.compile(r"\(?(?:[A-Za-z]|[0-9]{1,2})\)?")
_DECODE = "Decode them first: tokenizer.batch_decode(ids, skip_special_tokens=True)."


class RecordReader:
    """Reads the rows of one table."""

    def __init__(
        self,
        role: Role,
        turns: Turns,
        limits: Limits,
        extent: Extent = "record",
        decode: bool = False,
    ) -> None:
        self._role, self._turns, self._limits = role, turns, limits
        is_prompt = role.name in ("prompts", "inputs") and turns == "assistant"
        self._kinds = KINDS_READ[role.name if is_prompt else turns]
        self._kinds |= {"record": set(), "content": {SYSTEM}, "strings": {SYSTEM, METADATA}}[extent]
        self._extent = extent
        self._is_prose = holds_prose if decode else is_prose
        self.skipped: set[str] = set()
        """The kinds of turn that were left out, and `NULL`, until the caller clears them."""
        self.found: set[str] = set()
        """The names and paths that some row had."""

    def read(self, layout: Layout, row: Row) -> Content:
        content = self._one_column(layout, row) if layout.is_single else self._record(layout, row)
        loose = [
            Part(found.name, "answer", found.text)
            for name, standing in layout.loose
            for found in prose_in(row.value[name], str(name), standing, self._extent)
        ]
        return self._followed_by(content, loose, layout, row.place) if loose else content

    def _followed_by(
        self, content: Content, loose: list[Part], layout: Layout, place: str
    ) -> Content:
        text, sentences, fields = content
        self.skipped.discard(NULL)
        if sentences is not None:
            return self.single([*sentences, *(part.text for part in loose)], "", place)
        parts = [Part(name, role, text[start:end]) for name, start, end, role in fields]
        if text and not fields:
            parts = [Part(layout.columns[0].name, "prompt", text)]
        return self._joined([*parts, *_merged(iter(loose))], place)

    def _is_null(self, value: Any) -> bool:
        """Whether a value is missing and may be. Its row is then counted."""
        if is_null := is_missing(value) and not self._role.is_paired:
            self.skipped.add(NULL)
        return is_null

    def _record(self, layout: Layout, row: Row) -> Content:
        parts = self._parts(layout, row)
        if not parts:
            parts = self._short_parts(layout, row)
        elif self._turns in _SIDES and not layout.is_named:
            parts = self._side(parts, layout, row)
        text, _, fields = self._joined(parts, row.place)
        is_plain = len(fields) == 1 and meaning(fields[0].name).kind in ("text", "unknown")
        return text, None, () if is_plain and not layout.is_named else fields

    def single(self, value: Any, name: str, place: str) -> Content:
        """A string, a list of sentences or a chat."""
        if not isinstance(value, str):
            if type(value := plain(value)) is list and self._extent != "record":
                value = [item for item in value if item is not None]
            if turns := as_chat(value):
                parts = chat_parts(turns, name, place, self._kinds, self.skipped)
                return self._joined(parts, place)
            if self._is_null(value):
                return "", None, ()
        text = cell_text(value, place, self._limits)
        return (text, None, ()) if isinstance(text, str) else (" ".join(text), text, ())

    def _one_column(self, layout: Layout, row: Row) -> Content:
        [column] = layout.columns
        path, name, found, role = column
        if path.steps and self._is_null(plain(row.value[path.column])):
            return "", None, ()
        value = plain(restore_list(path.require(row), name, row.place))
        if role == "options" or (self._turns != "assistant" and found.kind != "text"):
            value = _unpacked(value, name)
        if self._are_test_turns(value, found):
            return self._joined([*self._walk(value, name, role, found, row.place, True)], row.place)
        if isinstance(value, str) or not self._is_compound(value, column):
            return self.single(value, name, row.place)
        parts = list(self._walk(value, name, role, found, row.place, True))
        if not (parts or self.skipped or isinstance(value, ItemValues) or "" in _values(value)):
            return self.single(value, name, row.place)  # It raises the error that says why.
        if self._turns == "user" and not layout.is_named:
            parts = self._side(parts, layout, row)
        return self._joined(parts, row.place)

    def _are_test_turns(self, value: Any, found: Meaning) -> bool:
        """Whether a test item lists a user's turns, each of which is looked for by itself."""
        is_listed = self._role.name == "test" and found.kind == "chat" and type(value) is list
        return is_listed and all(type(turn) is str for turn in value)

    def _is_compound(self, value: Any, column: Column) -> bool:
        """Whether a cell has parts to join, unlike a list of sentences or a chat."""
        is_options = column.role == "options"
        if isinstance(value, Mapping):
            return is_options or self._turns != "assistant" or is_turn(value)
        if not isinstance(value, list | tuple) or as_chat(value):
            return False
        is_new = self._turns != "assistant" or bool(column.path.steps)
        if all(isinstance(item, str) for item in value):
            return isinstance(value, ItemValues) or (is_options and is_new)
        return (
            is_options
            or isinstance(value, ItemValues)
            or (is_new and isinstance(value[0], Mapping))
        )

    def _parts(self, layout: Layout, row: Row) -> list[Part]:
        parts: list[Part] = []
        has_options = False
        for path, name, found, role in layout.columns:
            if (value := path.get(row)) is ABSENT:
                continue
            if layout.is_named:
                self.found.add(name)
                if is_number(value := plain(value)):
                    value = str(value)
                value = restore_list(value, name, row.place)
            elif has_options and role == "answer" and _OPTION_LABEL.fullmatch(str(value)[:9]):
                continue
            value = _unpacked(value, name)
            if isinstance(value, str) and found.is_text and found.kind != "calls":
                new = [Part(name, role, value)] if value else []  # The usual case, made quick.
            else:
                new = list(self._walk(value, name, role, found, row.place, found.is_text))
            has_options |= role == "options" and bool(new)
            if parts and new and role != "options":
                # `prompt`, `chosen` and `rejected` often each repeat the user's turn.
                earlier = {part[1:] for part in parts}
                new = [part for part in new if part[1:] not in earlier]
            parts += new
        return parts

    def _short_parts(self, layout: Layout, row: Row) -> list[Part]:
        """What a record without prose holds: short texts, a blank, or an error."""
        values = [(column, plain(column.path.get(row))) for column in layout.columns]
        known = [value for column, value in values if column.meaning.is_text]
        strings = [(column, value) for column, value in values if isinstance(value, str)]
        if not (known or layout.is_named):
            self._refuse_tokens(layout, row, {column.name: value for column, value in values})
        if strings and not known:
            return [Part(column.name, column.role, value) for column, value in strings if value]
        has_blank = any(
            isinstance(value, str) or as_chat(value) or value in ([], ()) for value in known
        )
        cells = known or [value for _, value in values] or [None]
        if has_blank or self.skipped or any(map(self._is_null, cells)):
            return []
        raise self._nothing("no text", 'Use "" for an empty text', layout, row)

    def _refuse_tokens(self, layout: Layout, row: Row, cells: Mapping[str, Any]) -> None:
        """Beside a tokenized text, a short string is a label, and no text to go by."""
        names = token_columns(layout, row) + [
            name for name, cell in cells.items() if _holds_token_ids(cell)
        ]
        if names:
            raise InputError(
                f"{row.place}: expected text but found token ids or tokens, in {listed(names)}. "
                f"{_DECODE}"
            )

    def _side(self, parts: list[Part], layout: Layout, row: Row) -> list[Part]:
        roles = _SIDES[self._turns]
        kept = [part for part in parts if part.role in roles]
        has_blank = any(
            isinstance(cell, str) or (not kept and self._is_null(cell))
            for cell in (column.path.get(row) for column in layout.columns if column.role in roles)
        )
        if kept or has_blank or self.skipped:
            return kept
        raise self._nothing(f"no text of the {self._turns}'s", "Read all turns", layout, row)

    def _nothing(self, what: str, remedy: str, layout: Layout, row: Row) -> InputError:
        names = listed([column.name for column in layout.columns])
        other = f", or choose columns with {self._role.column_option}"
        return InputError(
            f"{row.place}: there is {what} in {names}. {remedy}"
            + (other if self._role.column_option else ".")
        )

    def _walk(
        self, value: Any, name: str, role: FieldRole, found: Meaning, place: str, is_text: bool
    ) -> Iterator[Part]:
        """The parts of any value. Unless it is known to be text, only its prose is taken."""
        value = plain(value)
        if found.kind == "calls":
            value, is_text = call_text(value), True
        if isinstance(value, str):
            if value and (is_text or self._is_prose(value)):
                yield Part(name, role, value)
        elif turns := as_chat([value] if is_turn(value) else value):
            yield from chat_parts(turns, name, place, self._kinds, self.skipped)
        elif self._are_test_turns(value, found):
            yield from (Part(f"{name}[{n}]", role, turn) for n, turn in enumerate(value) if turn)
        elif is_text and type(value) is list and all(type(item) is str for item in value):
            if text := SEPARATOR.join(filter(None, value)):  # The usual options, made quick.
                yield Part(name, role, text)
        elif isinstance(value, Mapping):
            yield from _merged(self._walk_keys(value, name, role, place, is_text))
        elif isinstance(value, list | tuple):
            if role == "options" or not is_vector(value):
                yield from _merged(
                    part
                    for item in value
                    for part in self._walk(item, name, role, found, place, is_text)
                )
        elif role == "options" and is_number(value):
            yield Part(name, role, str(value))
        elif is_text and isinstance(value, bytes | BrokenCell):
            cell_text(value, place, self._limits)  # It raises the error that says why.

    def _walk_keys(
        self, cells: Mapping[str, Any], name: str, role: FieldRole, place: str, is_text: bool
    ) -> Iterator[Part]:
        for key, value in cells.items():
            found = meaning(key)
            if found.kind == "system" and self._extent != "record":
                found = SYSTEM_AS_PROMPT
            if found.kind == "system":
                self.skipped.update([SYSTEM] * any(leaves(value)))
            elif found.kind == "meta":
                loose = prose_in(value, f"{name}.{key}", standing_of(key), self._extent)
                yield from (Part(own.name, "answer", own.text) for own in loose)
            else:
                inner, inner_role = name, role
                if role != "options":
                    inner, value = f"{name}.{key}", _unpacked(value, key)
                    inner_role = SIDE_OF_KIND.get(found.kind, role)
                yield from self._walk(
                    value, inner, inner_role, found, place, is_text or found.is_text
                )

    def _joined(self, parts: list[Part], place: str) -> Content:
        text, fields = join_parts(parts)
        _check_length(len(text), place, self._limits)
        return text, None, fields


def cell_text(value: Any, place: str, limits: Limits) -> str | tuple[str, ...]:
    """A string as it stands, the strings of a list, or the assistant's turns of a chat."""
    value = plain(value)
    if turns := as_chat(value):
        value, _ = join_parts(chat_parts(turns, "", place, KINDS_READ["assistant"], set()))
    if isinstance(value, str):
        _check_length(len(value), place, limits)
        return str(value)
    if not isinstance(value, list | tuple):
        raise InputError(f"{place}: expected text but found {_describe(value)}")
    for item in value:
        if not isinstance(item, str):
            found = f"token ids. {_DECODE}" if _is_token_id(item) else None
            found = found or f"a list that holds {_describe(item)}"
            raise InputError(f"{place}: expected text but found {found}")
    _check_length(sum(map(len, value)), place, limits)
    return tuple(map(str, value))


def cell_id(value: Any, place: str, role: Role) -> str | int:
    value = plain(value)
    if isinstance(value, WrittenFloat):
        return value.written
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        # pandas turns whole numbers into floats as soon as a column has had a gap.
        return int(value)
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    if not is_missing(value):
        is_scalar = isinstance(value, str | float | Decimal | uuid.UUID)
        if (is_scalar or hasattr(value, "isoformat")) and str(value).strip():
            return str(value)
    found = "missing" if is_blank(value) else f"of type {type(value).__name__}"
    other = f", or choose another column with {role.id_option}" if role.id_option else ""
    raise InputError(f"{place}: the id is {found}. Give it a string or a whole number{other}.")


def restore_list(value: Any, column: str, place: str) -> Any:
    """Undo the printing of a list into one cell, which saving a table as CSV does."""
    if not (isinstance(value, str) and value.startswith("[") and value.endswith("]")):
        return value
    name = normal_name(column)
    is_list = (name == "sentences" or is_reference_name(name)) and PRINTED_STRINGS.fullmatch(value)
    if not (is_list or (name in CHAT_NAMES and value.startswith("[{"))):
        return value
    if isinstance(restored := from_printed(value), str):
        raise InputError(
            f"{place}: {column!r} holds a printed list that cannot be read back. "
            "Save the table as JSON Lines or Parquet, which keep lists."
        )
    return restored


def is_missing(value: Any) -> bool:
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else is_missing(plain(value))


def _unpacked(value: Any, name: str) -> Any:
    """The chat, options or record that was saved as a string. JSON in an answer is its text."""
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    kind, restored = meaning(name).kind, from_printed(value)
    if kind == "options" and str(name).endswith(("s", "S")):  # One option may look like a list.
        return restored
    if kind == "unknown" and isinstance(restored, dict):
        kinds = {meaning(key).kind for key in restored}
        return value if kinds.isdisjoint(("prompt", "answer", "text", "chat")) else restored
    return restored if as_chat(restored) else value


def _values(value: Any) -> list[Any]:
    return list(value.values() if isinstance(value, Mapping) else value)


def _merged(parts: Iterator[Part]) -> Iterator[Part]:
    """Neighbours of one name as one part."""
    for (name, role), group in groupby(parts, key=lambda part: (part.name, part.role)):
        yield Part(name, role, SEPARATOR.join(part.text for part in group))


def _check_length(length: int, place: str, limits: Limits) -> None:
    if length > limits.document_chars:
        raise InputError(
            f"{place}: the text has {length:,} characters, and the limit is "
            f"{limits.document_chars:,}. Split it into several documents."
        )


def _is_token_id(item: Any) -> bool:
    item = plain(item)
    if isinstance(item, list | tuple) and item:
        item = plain(item[0])
    return isinstance(item, int) and not isinstance(item, bool)


def _holds_token_ids(cell: Any) -> bool:
    if isinstance(cell, Mapping):
        inner = ((key, plain(value)) for key, value in cell.items())
        return any(
            _holds_token_ids(value)
            for key, value in inner
            if is_token_name(key) or isinstance(value, Mapping)
        )
    return type(cell) is list and _is_token_id(cell)


def _describe(value: Any) -> str:
    """What came in place of text, and what to do about it."""
    if isinstance(value, BrokenCell):
        return value.problem
    if is_missing(value):
        shown = "None (null)" if value is None else "NaN"
        pandas = " pandas reads 'NA' and blanks as NaN unless keep_default_na=False."
        return f'{shown}. Use "" for an empty text, or drop the row.' + pandas * (value is not None)
    if isinstance(value, numbers.Number):
        kind = "a boolean" if isinstance(value, bool) else "a number"
        return (
            f"{kind}. Check the column, and convert it with str() if it is meant as text. "
            f"Are these token ids? {_DECODE}"
        )
    if isinstance(value, bytes | bytearray | memoryview):
        return 'bytes. Decode them first: value.decode("utf-8").'
    if isinstance(value, os.PathLike):
        return "a path. Put paths in a list of their own, as in sorted(folder.glob(...))."
    if isinstance(value, Mapping):
        return "a dict. Take the text out of it first, or name its key after a dot: 'doc.text'."
    if isinstance(value, Sequence):
        return "a nested list. Give a string, or one flat list of strings."
    return f"an object of type {type(value).__name__}. Give a string, or a list of strings."
