"""A corpus as shards and pieces, and the checks that span them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from genx_metric._utils.locations import version_of
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.documents import DocumentReader, checked_options
from genx_metric.inputs.fields import Turns
from genx_metric.inputs.files import File, ReadProgress, reading
from genx_metric.inputs.formats import file_format, file_table
from genx_metric.inputs.layouts import Layouts
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.objects import arrow_batches
from genx_metric.inputs.shards import Shards, Source, later_columns
from genx_metric.inputs.sources import find_source
from genx_metric.inputs.table import Row, Table
from genx_metric.inputs.unread import Unread
from genx_metric.kernels.native import Int64s
from genx_metric.scan.reading.batches import KernelFallbackError, ReaderSpec
from genx_metric.scan.reading.delimited import Delimited
from genx_metric.scan.reading.lines import TextFormat
from genx_metric.scan.reading.pieces import (
    Piece,
    PieceOptions,
    arrow_pieces,
    document_pieces,
    kept_bytes,
    table_pieces,
    text_format,
    text_pieces,
)


def open_corpus(
    source: object,
    *,
    column: ColumnNames | None = None,
    id_column: str | None = None,
    turns: Turns = "all",
    limits: Limits = DEFAULT_LIMITS,
    decode: bool | None = None,
) -> "Corpus":
    """Find the shards of anything that `read_documents` takes, with the same options."""
    column = checked_options(turns, column, get_role("corpus"))
    found = find_source(source, "corpus", limits, stream=True)
    return Corpus(found, column, id_column, turns, limits, decode)


@dataclass(eq=False)
class Corpus:
    """What a scan reads. `rows` and `unread` are those of the latest scan."""

    source: Source
    column: ColumnNames | None
    id_column: str | None
    turns: Turns
    limits: Limits
    decode: bool | None

    def __post_init__(self) -> None:
        self.role = get_role("corpus")
        self.parts = [CorpusPart(self, shards) for shards in self.source.parts]
        self.shards = [shard for part in self.parts for shard in part.shards]
        sizes = [shard.stored_bytes for shard in self.shards]
        self.total_bytes = None if None in sizes else sum(filter(None, sizes))
        """As stored; None if the corpus is not all files."""
        self.rows, self.unread = 0, Unread()


class CorpusPart:
    """The shards that one name stands for, which must agree on their columns."""

    def __init__(self, corpus: Corpus, source: Shards) -> None:
        self.corpus, self.source = corpus, source
        is_whole = source.kind == "object" or source.content is not None or source.are_documents
        if is_whole or source.rows is not None:
            self.shards = [CorpusShard(self, None)]
        else:
            self.shards = [CorpusShard(self, file) for file in source.files.values()]

    @cached_property
    def table(self) -> Table:
        return self.source.table(self.corpus.role, self.corpus.limits)

    @cached_property
    def _spec_and_columns(self) -> tuple[ReaderSpec, Sequence[str]]:
        corpus = self.corpus
        layouts = Layouts(
            self.table,
            corpus.role,
            corpus.turns,
            corpus.column,
            None,
            corpus.id_column,
            decode=corpus.decode,
        )
        wanted = layouts.wanted_columns(with_unread=True)
        return ReaderSpec.of(layouts, corpus.limits), wanted

    @property
    def reader_spec(self) -> ReaderSpec:
        return self._spec_and_columns[0]

    @property
    def wanted(self) -> Sequence[str]:
        return self._spec_and_columns[1]


@dataclass(eq=False)
class CorpusShard:
    """The unit of resuming: a file, or all of a part whose rows are not those of its files."""

    part: CorpusPart
    file: File | None
    rows: int | None = None
    """Known after a scan."""
    identity: str | None = field(init=False)
    """Paths and versions, under which findings are saved. None if there is no telling."""
    stored_bytes: int | None = field(init=False)
    _begun: Iterator[Piece] | None = None
    _form: TextFormat | None = None

    def __post_init__(self) -> None:
        with reading(self.name or "the corpus", "a file"):
            self.identity = self._identity()
            sizes = [file.stored_size() for file in self._files()]
        self.stored_bytes = sum(sizes) if sizes else None

    @property
    def name(self) -> str | None:
        return str(self.file) if self.file else self.part.source.name or None

    def check_unchanged(self) -> None:
        """Refuse findings that would be saved under an identity which is no longer the shard's."""
        with reading(self.name or "the corpus", "a file"):
            if self._identity() != self.identity:
                raise InputError(
                    f"{self.name} has changed since it was read, so the wrong rows might be kept. "
                    "Run again when nothing else is writing to the input."
                )

    def pieces(self, options: PieceOptions, reader: DocumentReader) -> Iterator[Piece]:
        """The shard's pieces. `reader` takes what no kernel can."""
        if self._begun is not None:
            begun, self._begun = self._begun, None
            return begun
        return self._pieces(options, reader)

    def put_back(self, taken: Iterable[Piece], rest: Iterator[Piece]) -> None:
        """Have `pieces` give these next time, since an iterator cannot start again."""
        self._begun = chain(taken, rest)

    def ordinary_pieces(
        self, options: PieceOptions, reader: DocumentReader, first_row: int = 0
    ) -> Iterator[Piece]:
        """The rows from one on, all through the ordinary reader."""
        rows: Iterable[Row]
        if self.file is None:
            rows = self.part.table.read(self.part.wanted)
            advance: Callable[[], int] = int
        else:
            progress = ReadProgress(self.file)
            table = file_table(progress.file, self.part.corpus.limits)
            rows, advance = table.read(self._columns(table)), progress.advance
        return document_pieces(islice(rows, first_row, None), reader, options, advance)

    def copy_kept(
        self, file: File, dropped: Int64s, write: Callable[[Iterator[memoryview]], None]
    ) -> bool:
        """Give `write` the file's unpacked bytes less those rows. False if no kernel finds them."""
        with suppress(KernelFallbackError):
            if form := self._form or text_format(file, self.part.corpus.limits):
                write(kept_bytes(file, form, dropped, self.rows or 0))
                return True
        return False

    def _pieces(self, options: PieceOptions, reader: DocumentReader) -> Iterator[Piece]:
        part, file, limits = self.part, self.file, self.part.corpus.limits
        if file is None:
            batches = arrow_batches(part.source.content, part.wanted) if part.wanted else None
            if batches is not None:
                return table_pieces(part.table.name, batches, options)
        elif file_format(file) in ("parquet", "arrow"):
            if columns := self._columns(file_table(file, limits)):
                return arrow_pieces(file, columns, limits, options)
        elif form := text_format(file, limits):
            self._form = form
            if isinstance(form, Delimited) and form.header.position and not self._is_first:
                file_table(file, limits)  # It notes the titles above the header.
            return text_pieces(file, form, options)
        return self.ordinary_pieces(options, reader)

    @property
    def _is_first(self) -> bool:
        return self is self.part.shards[0]

    def _columns(self, table: Table) -> Sequence[str]:
        part = self.part
        return part.wanted if self._is_first else later_columns(part.table, part.wanted, table)

    def _files(self) -> list[File]:
        return [self.file] if self.file else list(self.part.source.files.values())

    def _identity(self) -> str | None:
        marks: list[object] = [self.part.source.rows]
        for file in self._files():
            outer = file.archive.file if file.archive else file
            if not (outer.place and (version := version_of(outer.place))):
                return None
            marks += [str(outer.place.absolute()), version, file.name, file.stored_size()]
        return repr(marks) if len(marks) > 1 else None
