"""The parts of a record, and where each lies once they are joined into one text."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Turns = Literal["all", "user", "assistant"]
FieldRole = Literal["prompt", "options", "answer"]

SEPARATOR = "\n\n"
"""A blank line, which no sentence spans."""


class Field(NamedTuple):
    """A column or turn of a record, and its half-open range of characters in the document."""

    name: str
    start: int
    end: int
    role: FieldRole


class Part(NamedTuple):
    name: str
    role: FieldRole
    text: str


def join_parts(parts: Sequence[Part]) -> tuple[str, tuple[Field, ...]]:
    """The text of these parts, and their places in it."""
    fields, start = [], 0
    for name, role, text in parts:
        fields.append(Field(name, start, start + len(text), role))
        start += len(text) + len(SEPARATOR)
    return SEPARATOR.join([part.text for part in parts]), tuple(fields)


def field_at(fields: Sequence[Field], position: int) -> str | None:
    """The name of the column or turn that a character lies in."""
    return next((field.name for field in fields if position < field.end), None)
