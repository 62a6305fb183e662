"""The files that a source stands for, and their rows as one table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from genx_metric.inputs.column_names import Role, normal_name
from genx_metric.inputs.decoding import TextFile
from genx_metric.inputs.files import File
from genx_metric.inputs.formats import file_table
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import object_table
from genx_metric.inputs.table import Row, Table


@dataclass(frozen=True, slots=True)
class Shards:
    """What one name stands for. Its files have the same columns."""

    name: str
    kind: Literal["file", "folder", "zip", "hub", "object"]
    files: Mapping[str, File] = field(default_factory=dict)
    """By their paths inside it, in the order of reading."""
    path: Path | None = None
    are_documents: bool = False
    """Each file is one row."""
    content: object = None
    """The data set or other object that gives the rows, if the files do not."""
    rows: range | None = None
    """The rows that are wanted, if not all."""

    def table(self, role: Role, limits: Limits) -> Table:
        if self.kind == "object" or self.content is not None:
            return object_table(self.content, role, self.name or None)
        if self.are_documents:
            return Table(self.name, lambda _: self._documents(limits), ["id", "text"])
        whole = _joined(self.name, [partial(file_table, f, limits) for f in self.files.values()])
        if self.kind == "hub":  # On the Hub, a table's first line is its header.
            whole = replace(whole, header_is_assumed=False)
        if (rows := self.rows) is None:
            return whole
        return replace(whole, read=lambda wanted: islice(whole.read(wanted), rows.start, rows.stop))

    def _documents(self, limits: Limits) -> Iterator[Row]:
        for name, file in self.files.items():
            text = TextFile.inspect(file, limits).whole(limits.document_chars)
            yield Row({"id": name, "text": text}, file.name)


@dataclass(frozen=True, slots=True)
class Source:
    """All that was given as one input."""

    name: str
    parts: Sequence[Shards]
    root: Path | None = None
    """For a list or a glob, the folder that holds all its paths."""

    def table(self, role: Role, limits: Limits) -> Table:
        openers = [partial(part.table, role, limits) for part in self.parts]
        if len(openers) == 1:
            return openers[0]()
        return replace(_joined(self.name, openers), open_parts=openers)


def _joined(name: str, openers: Sequence[Callable[[], Table]]) -> Table:
    first = openers[0]()

    def read(wanted: Sequence[str]) -> Iterable[Row]:
        yield from first.read(wanted)
        for open_shard in openers[1:]:
            shard = open_shard()
            yield from shard.read(later_columns(first, wanted, shard))

    return replace(first, name=name, read=read)


def later_columns(first: Table, wanted: Sequence[str], shard: Table) -> Sequence[str]:
    """What to read of a later shard, when `wanted` is read of the first."""
    # Asked for everything, a later shard also gives the columns that the first one lacks.
    everything = list(wanted) == list(first.columns or ())
    keys, columns = set(map(normal_name, wanted)), shard.columns or ()
    shared = [column for column in columns if normal_name(column) in keys]
    return columns if everything or not shared else shared
