"""One cell's value as text or as an id, or the error that says why it is neither."""

import numbers
import os
import uuid
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from genx_metric.errors import InputError
from genx_metric.inputs.chat import KINDS_READ, as_chat, chat_parts
from genx_metric.inputs.column_names import CHAT_NAMES, Role, is_reference_name, normal_name
from genx_metric.inputs.fields import join_parts
from genx_metric.inputs.formats.json_values import WrittenFloat
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.nested import PRINTED_STRINGS, from_printed, plain
from genx_metric.inputs.table import BrokenCell

_DECODE = "Decode them first: tokenizer.batch_decode(ids, skip_special_tokens=True)."


def cell_text(value: Any, place: str, limits: Limits) -> str | tuple[str, ...]:
    """A string as it stands, the strings of a list, or the assistant's turns of a chat."""
    value = plain(value)
    if turns := as_chat(value):
        value, _ = join_parts(chat_parts(turns, "", place, KINDS_READ["assistant"], set()))
    if isinstance(value, str):
        check_length(len(value), place, limits)
        return str(value)
    if not isinstance(value, list | tuple):
        raise InputError(f"{place}: expected text but found {_describe(value)}")
    for item in value:
        if not isinstance(item, str):
            found = f"token ids. {_DECODE}" if _is_token_id(item) else None
            found = found or f"a list that holds {_describe(item)}"
            raise InputError(f"{place}: expected text but found {found}")
    check_length(sum(map(len, value)), place, limits)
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
    blank = is_missing(value) or isinstance(value, str)
    found = "missing" if blank else f"of type {type(value).__name__}"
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


def check_length(length: int, place: str, limits: Limits) -> None:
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
