"""Pairing references, prompts and inputs with their predictions: by id, or else by position."""

import os
import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import TypeVar

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs import Document, DocumentId, read_documents, read_references
from genx_metric.inputs.documents import References
from genx_metric.inputs.files import File
from genx_metric.results.masking import masked_id
from genx_metric.results.wording import listed

_Row = TypeVar("_Row")
_Text = TypeVar("_Text", Document, list[str])


@dataclass(frozen=True)
class NamedSource:
    """A source of references or inputs as a command names it, perhaps with its column."""

    name: str
    source: object
    column: str | None = None


@dataclass(frozen=True)
class Pairing:
    """Reads what goes with some predictions, in their order.

    Rows are paired by id if both sides have the same ids. Row numbers are no ids: texts that were
    generated from a shuffled data set are in its order.
    """

    predictions: Sequence[Document]
    id_column: str | None = None
    """The predictions' own, which the other side need not have."""

    def references(self, given: object) -> list[list[str]] | None:
        """Each prediction's references. Those of a list of `NamedSource`s are joined."""
        if given is None:
            return None
        if not (isinstance(given, list) and given and isinstance(given[0], NamedSource)):
            return self._references(self._read_references(NamedSource("", given)), "references")
        files = [(own.name, self._read_references(own)) for own in given]
        if len({len(rows) for _, rows in files}) > 1:
            sizes = ", ".join(f"{name} has {len(rows)}" for name, rows in files)
            raise InputError(
                f"The files of references differ in their number of rows: {sizes}. "
                "Give each a row for every prediction, blank where it has none."
            )
        paired = [self._references(rows, f"references in {name}") for name, rows in files]
        joined = ([text for texts in row for text in texts] for row in zip(*paired, strict=True))
        # Blanks only pad a file that has too few.
        return [[text for text in texts if text.strip()] or texts[:1] for texts in joined]

    def texts(self, given: object, role: str) -> list[str] | None:
        """Each prediction's text of "prompts" or "inputs". A list of passages is one input."""
        if given is None:
            return None
        own = given if isinstance(given, NamedSource) else NamedSource("", given)
        documents = [
            *read_documents(
                own.source, role=role, column=own.column, likely_id_column=self.id_column
            )
        ]
        documents = self._to_the_last_prediction(documents, own)
        remedy = "Give one for each prediction, repeating it if need be."
        _check_count(documents, role, len(self.predictions), self._blank_end(documents) or remedy)
        return self._in_order([d.text for d in documents], _ids(documents), role)

    def _read_references(self, own: NamedSource) -> list[list[str]]:
        rows = read_references(own.source, column=own.column, likely_id_column=self.id_column)
        return self._to_the_last_prediction(rows, own)

    def _to_the_last_prediction(self, rows: list[_Text], own: NamedSource) -> list[_Text]:
        """A file may end in blank lines. A list that is too long is a mistake."""
        is_file = isinstance(own.source, str | os.PathLike | File)
        return without_blank_end(rows, len(self.predictions)) if is_file else rows

    def _blank_end(self, rows: Sized) -> str | None:
        """The remedy, if only blank predictions at the end have no row."""
        if len(without_blank_end([*self.predictions], len(rows))) != len(rows):
            return None
        return "The predictions end in blank lines. Remove those, or give each a row."

    def _references(self, rows: list[list[str]], what: str) -> list[list[str]]:
        check_reference_count(rows, len(self.predictions), self._blank_end(rows))
        ids = [row.id if isinstance(row, References) else None for row in rows]
        return self._in_order([*map(list, rows)], ids, what)

    def _in_order(
        self, rows: list[_Row], ids: Sequence[DocumentId | None], what: str
    ) -> list[_Row]:
        own = _ids(self.predictions)
        if None in own or None in ids:
            return rows
        if (order := order_by_id(own, ids)) is not None:
            return [rows[at] for at in order]
        pairs = zip(map(str, own), map(str, ids), strict=True)
        differing = [f"{masked_id(a)!r} with {masked_id(b)!r}" for a, b in pairs if a != b]
        finding = (
            f"The predictions and the {what} have different ids, and were paired by position: "
            f"{listed(differing)}."
        )
        advice = "If that is wrong, give both the same ids, in any order."
        note(Note(finding, "caveat", advice))
        return rows


def order_by_id(wanted: Sequence[object], ids: Sequence[object]) -> list[int] | None:
    """For each wanted id, its position among `ids`. None unless the two have the same ids.

    A repeated id is paired in order, and a CSV file's "7" is a JSON file's 7.

    >>> order_by_id(["b", 7, "b"], ["7", "b", "b"]), order_by_id(["a"], ["b"])
    ([1, 0, 2], None)
    """
    left, right = (sorted((str(name), at) for at, name in enumerate(s)) for s in (wanted, ids))
    if [name for name, _ in left] != [name for name, _ in right]:
        return None
    return [at for _, at in sorted((a[1], b[1]) for a, b in zip(left, right, strict=True))]


def is_blank(row: Document | list[str]) -> bool:
    """Whether a document, or a row of references, has only white space."""
    return not (row.text if isinstance(row, Document) else "".join(row)).strip()


def without_blank_end(rows: list[_Text], count: int) -> list[_Text]:
    """The rows less the blank ones at their end, as far as they have more than `count`."""
    end = len(rows)
    while end > count and is_blank(rows[end - 1]):
        end -= 1
    return rows[:end]


def check_reference_count(rows: Sized, count: int, remedy: str | None = None) -> None:
    """Refuse references that are not a row for each of `count` predictions."""
    usual = "Give a row for each prediction; where one has several references, its row is a list."
    _check_count(rows, "rows of references", count, remedy or usual)


def _ids(documents: Sequence[Document]) -> list[DocumentId | None]:
    return [document.id if document.has_own_id else None for document in documents]


def _check_count(rows: Sized, what: str, count: int, remedy: str) -> None:
    if len(rows) != count:
        ours = "is 1 prediction" if count == 1 else f"are {count} predictions"
        what = re.sub(r"s\b", "", what, count=1) if len(rows) == 1 else what
        raise InputError(f"There {ours} and {len(rows)} {what}. {remedy}")
