"""Reads what a visitor pasted or uploaded, and stops as soon as it passes a limit."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Self

from genx_metric.errors import InputError
from genx_metric.explorer.app.limits import CHARACTERS_PER_SENTENCE, REMEDY, AppLimits
from genx_metric.inputs import (
    Document,
    Turns,
    Unread,
    list_columns,
    read_documents,
    read_references,
)
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.sources import open_table
from genx_metric.inputs.table import Row
from genx_metric.text.sentences import split_text


@dataclass(frozen=True)
class TextSource:
    """Rows or an uploaded file. Never a bare string, which the reader would take for a path."""

    content: Sequence[object] | Path
    column: ColumnNames | None = None
    id_column: str | None = None
    is_pasted: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.content, list | Path):
            raise InputError(
                f"Expected a list of texts, and got {type(self.content).__name__}. "
                "Put even one text in a list."
            )

    @classmethod
    def pasted(cls, text: str) -> Self:
        """Make a row of each line, named by its number."""
        lines = enumerate(re.split(r"\r?\n", text), 1)
        return cls([{"id": f"line {n}", "text": line} for n, line in lines], is_pasted=True)

    def name(self, role: str) -> str:
        """Give the file's name, or else say what the rows are."""
        if isinstance(self.content, Path):
            return self.content.name
        return f"the pasted {role}" if self.is_pasted else f"the {role}"

    def against(self, corpus: str, role: str) -> str:
        """Give the heading of a report on this source."""
        name = self.name(role)
        return f"{name if isinstance(self.content, Path) else name.capitalize()} against {corpus}"


def inspect_file(path: Path, limits: AppLimits) -> list[str]:
    """Give a file's columns, or raise if it cannot be read or holds nothing."""
    values = (row.value for row in _rows(path, "corpus", limits))
    if not any(value.strip() if isinstance(value, str) else value for value in values):
        raise InputError(f"{path.name} is empty. Choose a file with one text or more.")
    return list_columns(path, limits=limits.reader)


def stream_documents(
    source: TextSource,
    role: str,
    limits: AppLimits,
    turns: Turns = "assistant",
    unread: Unread | None = None,
) -> Iterator[Document]:
    """Yield a source's documents, of which there must be some."""
    total = 0
    for document in read_documents(
        source.content,
        role=role,
        column=source.column,
        id_column=source.id_column,
        turns=turns,
        decode=False,  # The job decides that.
        limits=limits.reader,
        unread=unread,
    ):
        total = _check(total + _min_sentence_count(document), role, limits)
        yield document
    if not total:
        raise InputError(f"There are no documents in {source.name(role)}. Give one or more.")


def load_references(source: TextSource, limits: AppLimits) -> list[list[str]]:
    """Give each row's references."""
    # These are read all at once, so their number is checked first.
    for count, _ in enumerate(_rows(source.content, "references", limits), 1):
        _check(count, "references", limits)
    column = source.column if isinstance(source.column, str) else None
    return read_references(source.content, column=column, limits=limits.reader)


def count_sentences(
    documents: Iterable[Document], role: str, language: str, limits: AppLimits
) -> int:
    """Split documents to count their sentences."""
    sizes = (_sentence_count(document, language) for document in documents)
    return max((_check(total, role, limits) for total in accumulate(sizes)), default=0)


def _rows(content: object, role: str, limits: AppLimits) -> Iterable[Row]:
    return open_table(content, get_role(role), limits.reader).all_rows()


def _min_sentence_count(document: Document) -> int:
    """Give a lower bound on a document's count towards the limit, without splitting it."""
    length = len(document.text) + len(str(document.id))
    return max(1, len(document.sentences or ()), length // CHARACTERS_PER_SENTENCE)


def _sentence_count(document: Document, language: str) -> int:
    found = document.sentences or split_text(document.text, language=language).segments
    return max(len(found), _min_sentence_count(document))


def _check(count: int, role: str, limits: AppLimits) -> int:
    if count > (most := limits.sentences(role)):
        what = "test set" if role == "test" else role
        raise InputError(
            f"There are more than {most:,} sentences in the {what}, which is the limit here. "
            f"{REMEDY}"
        )
    return count
