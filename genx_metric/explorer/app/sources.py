"""Reads what a visitor pasted or uploaded, and stops as soon as it passes a limit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Self

from genx_metric.errors import InputError
from genx_metric.explorer.app.limits import CHARACTERS_PER_SENTENCE, REMEDY, AppLimits
from genx_metric.explorer.app.pasting import FORMAT_NAMES, LINES, pasted_file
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
from genx_metric.inputs.files import File
from genx_metric.inputs.sources import find_source, open_table
from genx_metric.inputs.table import Row
from genx_metric.results.wording import counted
from genx_metric.text.excerpts import head
from genx_metric.text.sentences import split_text

_QUOTED_CHARS = 80


@dataclass(frozen=True)
class TextSource:
    """Rows, an upload or pasted text. Never a string, which the reader takes for a path or URL."""

    content: Sequence[object] | Path | File
    column: ColumnNames | None = None
    id_column: str | None = None
    is_pasted: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.content, list | Path | File):
            raise InputError(
                f"Expected a list of texts, and got {type(self.content).__name__}. "
                "Put even one text in a list."
            )

    @classmethod
    def pasted(cls, text: str, noun: str = "text", ending: str | None = None) -> Self:
        return cls(pasted_file(text, noun, ending), is_pasted=True)

    @property
    def is_lines(self) -> bool:
        """Whether it was pasted as plain text, in which blank lines may be mere spacing."""
        return self._ending == LINES

    @property
    def format_name(self) -> str | None:
        """The format in which it was pasted, unless that is lines."""
        return None if self.is_lines else FORMAT_NAMES.get(self._ending)

    @property
    def _ending(self) -> str:
        return self.content.endings.suffix[1:] if isinstance(self.content, File) else ""

    def name(self, role: str) -> str:
        """Give the file's name, or else say what the rows are."""
        if isinstance(self.content, Path):
            return self.content.name
        read_as = f" ({self.format_name})" if self.format_name else ""
        return f"the pasted {role}{read_as}" if self.is_pasted else f"the {role}"

    def against(self, corpus: str, role: str) -> str:
        """Give the heading of a report on this source."""
        name = self.name(role)
        if not isinstance(self.content, Path):
            name = name[0].upper() + name[1:]
        return f"{name} against {corpus}"


def inspect_file(path: Path, limits: AppLimits) -> list[str]:
    """Give a file's columns, or raise if it cannot be read or holds nothing."""
    values = (row.value for row in _rows(path, "corpus", limits))
    if not any(value.strip() if isinstance(value, str) else value for value in values):
        raise InputError(f"{path.name} is empty. Choose a file with one text or more.")
    return list_columns(path, limits=limits.reader)


def check_other_members(source: TextSource, limits: AppLimits) -> None:
    """Hold an archive's unread files to the limits too, since its cleaned copy will have them."""
    if isinstance(source.content, Path):
        for part in find_source(source.content, "upload", limits.reader).parts:
            for open_member in part.others.values():
                open_member()


def describe_reading(source: TextSource, role: str, limits: AppLimits, turns: Turns) -> str:
    """Say how pasted text is read: in which format, into how many rows, and what the first is."""
    if role == "references":
        texts = [" | ".join(row) for row in load_references(source, limits)]
    else:
        texts = [document.text for document in stream_documents(source, role, limits, turns)]
    if source.is_lines:
        count = sum(bool(text.strip()) for text in texts)
        is_wrapped = any(len(row.lines) > 1 for row in _rows(source.content, role, limits))
        return f"Read as {counted(count, 'text')}, one a {'paragraph' if is_wrapped else 'line'}."
    quoted = head(" ".join("".join(texts[:1]).split()), _QUOTED_CHARS)
    rows = counted(len(texts), "row")
    return f"Read as {source.format_name}: {rows}. The first gives “{quoted}”"


def stream_documents(
    source: TextSource,
    role: str,
    limits: AppLimits,
    turns: Turns = "assistant",
    unread: Unread | None = None,
) -> Iterator[Document]:
    """Yield a source's documents, of which there must be some."""
    total = 0
    documents = read_documents(
        source.content,
        role=role,
        column=source.column,
        id_column=source.id_column,
        turns=turns,
        decode=False,  # The job decides that.
        limits=limits.reader,
        unread=unread,
    )
    for document in named_by_line(documents, source, role, limits):
        total = _check(total + _min_sentence_count(document), role, limits)
        yield document
    if not total:
        raise InputError(f"There are no documents in {source.name(role)}. Give one or more.")


def named_by_line(
    documents: Iterable[Document], source: TextSource, role: str, limits: AppLimits
) -> Iterable[Document]:
    """Call each text that was pasted plainly by the line on which it starts."""
    if not source.is_lines:
        return documents
    pairs = zip(documents, _rows(source.content, role, limits), strict=True)
    return (replace(document, id=f"line {row.lines[0]}") for document, row in pairs)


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
