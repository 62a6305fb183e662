"""The one writer: a source again, with only some of its rows.

The output's name chooses between the source's own layout and one merged file. Kept rows of text,
JSON Lines, CSV and TSV stay byte for byte. A file under its final name is whole, and so is a folder
without a marker.
"""

import os
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import accumulate, count
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple, Protocol

from genx_metric._utils.atomic import atomic_write, writing
from genx_metric._utils.locations import Place, locate, real_place, suits_threads, version_of
from genx_metric._utils.notes import collecting_notes
from genx_metric._utils.progress import step
from genx_metric.errors import GenxWarning, InputError, StorageError
from genx_metric.inputs import copying, formats
from genx_metric.inputs.compression import COMPRESSION_ENDINGS, compress, compressing
from genx_metric.inputs.files import File, ReadProgress, compression_of, grouped, stored_chunks
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.guard import InputChecksums, guard_output, guard_replaced_folder
from genx_metric.inputs.limits import DEFAULT_LIMITS, Limits
from genx_metric.inputs.objects import is_repeatable
from genx_metric.inputs.output_folder import OutputFolder, can_be_renamed, written_meanwhile
from genx_metric.inputs.shards import Source
from genx_metric.inputs.sources import find_source
from genx_metric.runtime.executor import Executor, raise_if_stopped

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    _Rows = NDArray[np.int64]

_OutputKind = Literal["file", "folder", "zip", "jsonl", "parquet"]
_Tick = Callable[[], None]
"""Reports progress, and raises if the writing has been stopped."""

_SAVED_DATASET_FILE = re.compile(r"(state|dataset_(info|dict))\.json|data-\d+-of-\d+\.arrow")
_MEMBER_BYTES = 4 * 2**20
"""So much is compressed apart from the rest. Standard tools read a series of streams as one."""
_FLUSHED_BYTES = 16 * 2**20
_TICK_ROWS = 4096


class ScannedShard(Protocol):
    """A shard whose rows a scan counts, and can find again without parsing them."""

    file: File | None
    rows: int | None

    def copy_kept(
        self, file: File, dropped: "_Rows", write: Callable[[Iterator[memoryview]], None]
    ) -> bool:
        """Give `write` the file's unpacked bytes less those rows. False if that cannot be done."""


class WrittenShards(Protocol):
    """Remembers the finished files of a run that may be killed."""

    def is_written(self, shard: Any, output: Place, dropped: bytes) -> bool: ...
    def mark_written(self, shard: Any, output: Place, dropped: bytes) -> None: ...


class _Target(NamedTuple):
    """A shard that becomes a file of its own."""

    shard: ScannedShard
    file: File
    path: Place
    dropped: "_Rows"

    @property
    def marks(self) -> tuple[ScannedShard, Place, bytes]:
        return self.shard, self.path, self.dropped.tobytes()


class CleanCopy:
    """An output for the rows of a source that stay.

    Make it before the source is read: it refuses an output that cannot be written, and hashes the
    source's files. Nothing is written of a source in which a file has since changed, come or gone.

    Nor is anything written if another run has written the output meanwhile.

    With the `shards` of a scan, a folder is filled a file at a time, so it may be a mount point,
    and a killed run can go on. Otherwise the output is made on this machine first.
    """

    def __init__(
        self,
        source: object,
        output: str | os.PathLike[str],
        limits: Limits = DEFAULT_LIMITS,
        *,
        shards: Sequence[ScannedShard] = (),
    ) -> None:
        self.output = locate(output).expanduser()
        self._limits, self._shards = limits, shards
        with quiet():
            self._source = find_source(source, "input", limits)
            self._kind = _output_kind(self._source, output)
            are_files = bool(shards) and all(shard.file for shard in shards)
            self._file_names = copying.file_names(self._source) if are_files else None
            self._check_output()
        self._version = self._file_version()
        if not all(is_repeatable(part.content) for part in self._source.parts):
            raise InputError(
                "The corpus is an iterator, which cannot be read again to be written. "
                "Pass a list, a data set or files, or leave the output out."
            )
        copying.note_losses(self._source, self._kind, limits)
        self._checksums = InputChecksums(self._source, limits)

    def write(self, keep: Collection[int]) -> None:
        """Write the rows numbered in `keep`, from 0, in their order and with all their columns."""
        unseen = set(keep)

        def is_kept(row: int) -> bool:
            wanted = row in unseen
            unseen.discard(row)
            return wanted

        with self._writing_at_once() as write:
            write(is_kept)
            if unseen:
                raise InputError(f"There is no row {min(unseen):,} to keep. Rows count from 0.")

    def write_without(
        self,
        dropped: "ArrayLike",
        *,
        checkpoint: WrittenShards | None = None,
        workers: int | None = None,
    ) -> None:
        """Write all but the rows with these numbers, once the shards have been scanned.

        A file that loses no row is copied as it is, and one that `checkpoint` has is left alone.
        Folders of texts, saved data sets, archives and merged files still appear all at once.
        """
        import numpy as np

        rows = np.unique(np.asarray(dropped, np.int64))
        if any(shard.rows is None for shard in self._shards):
            raise RuntimeError("The corpus has not been scanned to its end.")
        firsts = [0, *accumulate(shard.rows or 0 for shard in self._shards)]
        if len(rows) and not 0 <= rows[0] <= rows[-1] < firsts[-1]:
            raise InputError(f"The rows to drop must lie from 0 to {firsts[-1] - 1:,}.")
        if self._kind != "file" and (self._kind != "folder" or self._file_names is None):
            with self._writing_at_once() as write:
                write(_keeping(rows))
            return
        files = [(shard, shard.file) for shard in self._shards if shard.file]
        cuts = rows.searchsorted(firsts)
        targets = [
            _Target(shard, file, self.output, rows[cuts[n] : cuts[n + 1]] - firsts[n])
            for n, (shard, file) in enumerate(files)
        ]
        total = sum(file.stored_size() for _, file in files)
        with quiet(), step("Writing", total, "bytes") as advance:
            self._checksums.check()
            write_targets = self._write_shards if self._kind == "folder" else self._write_only
            write_targets(targets, checkpoint, Executor.threads(workers), advance)

    @contextmanager
    def _writing_at_once(self) -> Iterator[Callable[[Keep], None]]:
        """Give a function that writes the output, which appears if the block ends well."""
        with quiet():
            self._checksums.check()
            self._check_output()
            if self._kind == "folder":
                with self._folder.replacing() as folder:
                    yield partial(
                        copying.write_mirror, self._source, folder=folder, limits=self._limits
                    )
                    self._checksums.check()
            else:
                with self._whole_file() as file:
                    yield partial(self._write_file, output=file)
                    self._checksums.check()

    @contextmanager
    def _whole_file(self) -> Iterator[BinaryIO]:
        with atomic_write(self.output) as file:
            yield file
            if self._file_version() != self._version:
                raise written_meanwhile(self.output)
        self._version = self._file_version()

    def _file_version(self) -> str | None:
        with writing(self.output), suppress(FileNotFoundError):
            return None if self._kind == "folder" else version_of(self.output)
        return None

    @cached_property
    def _folder(self) -> OutputFolder:
        return OutputFolder(self.output)

    def _write_file(self, keep: Keep, output: BinaryIO) -> None:
        source, limits = self._source, self._limits
        if self._kind == "zip":
            (part,) = source.parts
            copying.write_archive(part, copying.running(part, keep, count()), output, limits)
        elif self._kind == "file":
            file = _only_file(source)
            copying.write_file(file, keep, output, limits, self._compression_for(file))
        else:
            write = copying.write_json_lines if self._kind == "jsonl" else copying.write_parquet
            with compressing(output, COMPRESSION_ENDINGS.get(self.output.suffix.lower())) as stream:
                write(source, keep, stream, limits)

    def _write_only(
        self, targets: list[_Target], _: object, threads: Executor, advance: Callable[[int], None]
    ) -> None:
        """Write the one file of the source, with its compression divided among the threads."""
        [target] = targets
        compression = self._compression_for(target.file)
        with self._whole_file() as output:
            _fill(target, compression, output, self._limits, threads, advance)
            self._checksums.check_file(target.file)
            self._checksums.check_remote()

    def _write_shards(
        self,
        targets: list[_Target],
        checkpoint: WrittenShards | None,
        threads: Executor,
        advance: Callable[[int], None],
    ) -> None:
        """Write several shards at once, or one at a time with its compression divided."""
        places = [self.output, *(target.file.place for target in targets)]
        are_many = len(targets) >= threads.count and all(map(suits_threads, places))
        inline, advancing = Executor.threads(1), Lock()
        by_shard, by_member = (threads, inline) if are_many else (inline, threads)

        def advance_locked(count: int) -> None:
            with advancing:
                advance(count)

        def write(target: _Target) -> None:
            compression = compression_of(target.file)
            with atomic_write(target.path, follow_link=False, tidy=False) as output:
                _fill(target, compression, output, self._limits, by_member, advance_locked)
                self._checksums.check_file(target.file)
            filling.check()
            if checkpoint:
                checkpoint.mark_written(*target.marks)

        names = [str(name) for name in self._file_names or ()]
        with self._folder.filling(names, may_resume=bool(checkpoint)) as filling:
            named = {
                name: target._replace(path=filling.place_of(name))
                for name, target in zip(names, targets, strict=True)
            }
            done = {
                name
                for name, target in named.items()
                if checkpoint and filling.has(name) and checkpoint.is_written(*target.marks)
            }
            filling.keep_only(done)
            advance(sum(named[name].file.stored_size() for name in done))
            list(by_shard.map(write, [own for name, own in named.items() if name not in done]))
            self._checksums.check_remote()

    def _compression_for(self, file: File) -> str | None:
        """That of the output's name; the file's own if the name has no known ending."""
        compression = COMPRESSION_ENDINGS.get(self.output.suffix.lower())
        if compression or formats.named_format(self.output):
            return compression
        return compression_of(file)

    def _check_output(self) -> None:
        source, limits = self._source, self._limits
        in_use = [part.path for part in source.parts if part.path]
        in_use += [f.place for p in source.parts if not p.path for f in p.files.values() if f.place]
        guard_output(self.output, in_use, is_folder=self._kind == "folder")
        if self._kind == "folder":
            guard_replaced_folder(self.output, in_use)
            self._check_folder(copying.check_mirror(source, limits))
        elif self._kind == "zip":
            copying.check_mirror(source, limits)
        elif self._kind == "file":
            self._check_format(_only_file(source))
        elif self._kind == "jsonl":
            copying.check_json_lines(source, limits)
        else:
            copying.common_schema(source, limits)

    def _check_format(self, file: File) -> None:
        actual, named = formats.file_format(file), formats.named_format(self.output)
        own = {actual, formats.named_format(file.endings)}
        if file.is_piped and actual in ("json", "jsonl"):
            own |= {"json", "jsonl"}
        is_foreign = formats.format_ending(self.output) in formats.UNSUPPORTED_ENDINGS
        if is_foreign or named not in (None, *own):
            ending = formats.format_ending(file.endings) or "." + actual.replace("text", "txt")
            raise InputError(
                f"The rows of {file} are written in its own format, but {self.output.name} names "
                f"another. End the name in {ending}."
            )
        copying.check_file(file, self._limits)

    def _check_folder(self, names: set[str]) -> None:
        """An earlier copy may be replaced, but no folder that holds anything else."""
        target = real_place(self.output)
        is_swapped = not self._file_names and isinstance(target, Path) and target.exists()
        if is_swapped and not can_be_renamed(Path(target)):
            raise StorageError(f"{self.output} cannot be replaced. Name a new folder inside it.")
        has_dataset = any(part.content is not None for part in self._source.parts)
        for name in self._folder.names:
            is_saved = has_dataset and _SAVED_DATASET_FILE.fullmatch(name.rpartition("/")[2])
            if not (name in names or is_saved):
                raise StorageError(
                    f"{self.output} holds other files, such as {name}. Name a new or empty folder."
                )


def write_rows(
    source: object,
    keep: Collection[int],
    output: str | os.PathLike[str],
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> None:
    """Write the rows numbered in `keep`, of the source as it is now."""
    CleanCopy(source, output, limits).write(keep)


def _output_kind(source: Source, output: str | os.PathLike[str]) -> _OutputKind:
    path, kinds = locate(output).expanduser(), [part.kind for part in source.parts]
    named, ending = formats.named_format(path), path.suffix.lower()
    if os.fspath(output).endswith(("/", os.sep)):
        return "folder"
    if kinds == ["file"] and (source.root is None or named):
        # A glob may match one file today and more tomorrow, and .jsonl must do for both.
        is_own = source.root is None or named == formats.named_format(_only_file(source).endings)
        if is_own or named not in ("jsonl", "parquet"):
            return "file"
    if named in ("jsonl", "parquet"):
        return "jsonl" if named == "jsonl" else "parquet"
    if kinds == ["zip"] and ending == ".zip":
        return "zip"
    if named or ending in COMPRESSION_ENDINGS or ending in formats.UNSUPPORTED_ENDINGS:
        raise InputError(
            f"The rows of {source.name} cannot be written as {path.name}. End the name in .jsonl, "
            ".jsonl.gz or .parquet for one file, or name a folder to keep each file's format."
        )
    return "folder"


def _only_file(source: Source) -> File:
    (file,) = source.parts[0].files.values()
    return file


@contextmanager
def quiet() -> Iterator[None]:
    """Drop the reader's notes. The caller reads the source too, and gets them then."""
    with (
        collecting_notes(inherit=False),
        warnings.catch_warnings(action="ignore", category=GenxWarning),
    ):
        yield


def _fill(
    target: _Target,
    compression: str | None,
    output: BinaryIO,
    limits: Limits,
    threads: Executor,
    advance: Callable[[int], None],
) -> None:
    """Write a scanned shard's kept rows, in the fastest way that its format allows."""
    progress = ReadProgress(target.file)
    file = progress.file

    def tick() -> None:
        raise_if_stopped()
        advance(progress.advance())

    def write(chunks: Iterator[memoryview]) -> None:
        if compression is None:
            _write_chunks(chunks, output, tick)
            return
        members = map(b"".join, grouped(chunks, len, _MEMBER_BYTES))
        with closing(threads.map(partial(compress, compression=compression), members)) as packed:
            _write_chunks(packed, output, tick)

    is_unchanged = not len(target.dropped) and compression == compression_of(file)
    if is_unchanged and copying.can_stay_as_it_is(file, limits):
        _write_chunks(stored_chunks(file), output, tick)
    elif not target.shard.copy_kept(file, target.dropped, write):
        output.seek(0)  # It may have given up midway.
        output.truncate()
        copying.write_file(file, _keeping(target.dropped, tick), output, limits, compression)
    tick()


def _keeping(dropped: "_Rows", tick: _Tick = lambda: None) -> Keep:
    """`Keep` for sorted rows to drop. It is asked in the rows' order, so it holds one at a time."""
    rows = map(int, dropped)
    coming = next(rows, None)

    def is_kept(row: int) -> bool:
        nonlocal coming
        if not row % _TICK_ROWS:
            tick()
        if row != coming:
            return True
        coming = next(rows, None)
        return False

    return is_kept


def _write_chunks(chunks: Iterable[bytes | memoryview], output: BinaryIO, tick: _Tick) -> None:
    flushed = size = 0
    for chunk in chunks:
        size += output.write(chunk)
        if size - flushed >= _FLUSHED_BYTES:
            if hasattr(os, "posix_fadvise"):  # The disk starts now, and not at the final fsync.
                with suppress(OSError):
                    os.posix_fadvise(output.fileno(), 0, size, os.POSIX_FADV_DONTNEED)
            flushed = size
            tick()
