"""The rows that the `evaluate` module holds until `compute`, and sends between processes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple

from genx_metric.api.batch import read_aligned_references, read_inputs, read_prompts
from genx_metric.errors import InputError
from genx_metric.inputs import Document
from genx_metric.inputs.fields import Field

Row = tuple[Document, list[str] | None, str | None, str | None]
"""A prediction, its references, its prompt and its input."""
BESIDE = ("references", "prompts", "inputs")
"""The columns that go with the predictions."""


def as_rows(documents: Sequence[Document], beside: Sequence[object]) -> list[Row]:
    """Predictions with those of the columns `BESIDE` them that are given."""
    count, (references, prompts, inputs) = len(documents), beside
    absent = [None] * count
    gold = read_aligned_references(references, count) or absent
    starts, given = read_prompts(prompts, count) or absent, read_inputs(inputs, count) or absent
    return list(zip(documents, gold, starts, given, strict=True))


def as_columns(
    rows: list[Row], beside: Sequence[object]
) -> tuple[Sequence[Document], list[object]]:
    """One row or more as predictions and the columns `BESIDE` them: their own, or those given."""
    documents, *own = zip(*rows, strict=True)
    return documents, [*map(_column, BESIDE, own, beside)]


def _column(name: str, added: tuple[object, ...], given: object) -> object:
    if all(value is None for value in added):
        return given
    if given is not None:
        raise InputError(f"{name} were added, and passed to `compute` too. Give them once.")
    if name != "references":
        return [text or "" for text in added]
    if None in added:
        raise some_lack(name)
    return added


def some_lack(name: str) -> InputError:
    """The error for a column that only some rows have."""
    return InputError(f"Some predictions have {name} and some do not. Give them for all or none.")


def encode(rows: list[Row]) -> str:
    """One process's rows as a message."""
    return json.dumps([(astuple(row[0]), *row[1:]) for row in rows])


def decode(messages: list[str]) -> Iterator[Row]:
    """All processes' rows. Ids that are row numbers count on from one process to the next."""
    before = 0
    for rows in map(json.loads, messages):
        numbered = all(row[0][0] == number for number, row in enumerate(rows))
        for (name, text, sentences, fields, _), references, prompt, given in rows:
            split = None if sentences is None else tuple(sentences)
            name, own = name + before if numbered else name, tuple(map(Field._make, fields))
            yield Document(name, text, split, own), references, prompt, given
        before += len(rows)
