"""Writing a scanned corpus again, less some of its rows."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.progress import step
from genx_metric.errors import InputError
from genx_metric.inputs import mirroring
from genx_metric.inputs.compression import compress, compressing
from genx_metric.inputs.files import File, checked_chunks, compression_of, head_of, stored_chunks
from genx_metric.inputs.formats import arrow, file_format
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.writing import Output, quiet
from genx_metric.kernels.native import PADDING, Int64s
from genx_metric.scan.corpus import Corpus, Shard
from genx_metric.scan.journal import Journal
from genx_metric.scan.reading.batches import KernelFallbackError
from genx_metric.scan.reading.lines import TextFormat
from genx_metric.scan.reading.pieces import ReadProgress, after_header, grouped, text_format
from genx_metric.scan.workers import Workers, open_workers

_MEMBER_BYTES = 4 * 2**20
"""So much is compressed apart from the rest. Each format lets its streams follow one another."""
_FLUSHED_BYTES = 16 * 2**20
_TICK_ROWS = 4096
_Tick = Callable[[], None]
"""Reports progress, and raises if the writing has been stopped."""


class _Target(NamedTuple):
    shard: Shard
    file: File
    path: Path
    compression: str | None


class CleanOutput:
    """An output for a corpus. Make it before the scan, so that a bad path is refused early."""

    def __init__(self, corpus: Corpus, output: str | os.PathLike[str]) -> None:
        are_files = all(shard.file for shard in corpus.shards)
        self._corpus = corpus
        self._names = mirroring.file_names(corpus.source) if are_files else None
        self._output = Output(corpus.source, output, corpus.limits, by_file=bool(self._names))
        self.output = self._output.output
        if not corpus.is_repeatable:
            raise InputError(
                "The corpus is an iterator, which cannot be read again to be written. "
                "Pass a list, a data set or files, or leave the output out."
            )

    def write(
        self, dropped: ArrayLike, *, journal: Journal | None = None, workers: int | None = None
    ) -> None:
        """Write all but the rows with these numbers. The corpus must have been scanned.

        A file has its name only once it is whole. With a `journal`, finished files are left alone.
        """
        shards, rows = self._corpus.shards, np.unique(np.asarray(dropped, np.int64))
        if any(shard.rows is None for shard in shards):
            raise RuntimeError("The corpus has not been scanned to its end.")
        firsts = np.cumsum([0, *(shard.rows or 0 for shard in shards)])
        if len(rows) and not 0 <= rows[0] <= rows[-1] < firsts[-1]:
            raise InputError(f"The rows to drop must lie from 0 to {firsts[-1] - 1:,}.")
        self._check_unchanged()
        if (targets := self._targets()) is None:
            self._output.write_rows(_keeping(rows), self._check_unchanged)
            return
        cuts = rows.searchsorted(firsts)
        shares = [rows[cuts[n] : cuts[n + 1]] - firsts[n] for n in range(len(shards))]
        with (
            quiet(),
            open_workers(workers, None, []) as pool,
            step("Writing", self._corpus.total_bytes, "bytes") as advance,
        ):
            _Writer(self.output, self._corpus.limits, journal, advance).run(targets, shares, pool)

    def _check_unchanged(self) -> None:
        for shard in self._corpus.shards:
            shard.check_unchanged()

    def _targets(self) -> list[_Target] | None:
        """Where each shard goes, if each becomes a file of its own."""
        names, layout = self._names, self._output.layout
        files = [(shard, shard.file) for shard in self._corpus.shards if shard.file]
        if layout == "file":
            [(shard, file)] = files
            return [_Target(shard, file, self.output, self._output.compression_for(file))]
        if names is None or layout != "folder":
            return None
        return [
            _Target(shard, file, self.output / name, compression_of(file))
            for (shard, file), name in zip(files, names, strict=True)
        ]


def _keeping(dropped: Int64s, tick: _Tick = lambda: None) -> Keep:
    """Writers ask about the rows in their order, so one dropped row at a time is held."""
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


class _Writer:
    """Writes several shards at once, or one at a time with its compression divided."""

    def __init__(
        self, output: Path, limits: Limits, journal: Journal | None, advance: Callable[[int], None]
    ) -> None:
        self._output, self._limits, self._journal = output, limits, journal
        self._advance, self._advancing, self._stopped = advance, Lock(), Event()

    def run(self, targets: list[_Target], shares: list[Int64s], pool: Workers) -> None:
        if not (len(targets) >= pool.count > 1 and all(target.file.path for target in targets)):
            for target, dropped in zip(targets, shares, strict=True):
                self._write(target, dropped, pool)
            return
        threads = ThreadPoolExecutor(pool.count, thread_name_prefix="genx")
        try:
            list(threads.map(partial(self._write, pool=Workers(1)), targets, shares))
        finally:
            self._stopped.set()
            threads.shutdown(cancel_futures=True)

    def _write(self, target: _Target, dropped: Int64s, pool: Workers) -> None:
        meter, shard, path, journal = (
            ReadProgress(target.file),
            target.shard,
            target.path,
            self._journal,
        )

        def tick() -> None:
            if self._stopped.is_set():
                raise CancelledError
            with self._advancing:
                self._advance(meter.advance())

        if not (journal and journal.is_written(shard, path, dropped.tobytes())):
            with atomic_write(path, follow_link=path == self._output) as output:
                self._fill(target._replace(file=meter.file), dropped, output, pool, tick)
                shard.check_unchanged()
            if journal:
                journal.mark_written(shard, path, dropped.tobytes())
        tick()

    def _fill(
        self, target: _Target, dropped: Int64s, output: BinaryIO, pool: Workers, tick: _Tick
    ) -> None:
        file, compression, limits = target.file, target.compression, self._limits
        if not len(dropped) and compression == compression_of(file):
            _write_chunks(stored_chunks(file), output, tick)
            return
        if form := text_format(file, limits):
            with suppress(KernelFallbackError):
                kept = _kept_bytes(file, form, dropped, target.shard.rows or 0)
                with closing(_compressed(kept, compression, pool)) as chunks:
                    _write_chunks(chunks, output, tick)
                return
            output.seek(0)
            output.truncate()
        keep = _keeping(dropped, tick)
        if file_format(file) in ("parquet", "arrow"):
            with compressing(output, compression) as stream:
                batches = arrow.scan_batches(file, None, limits)
                arrow.write_batches(file, batches, keep, stream, limits)
        else:
            mirroring.write_file(file, keep, output, limits, compression)


def _kept_bytes(
    file: File, form: TextFormat, dropped: Int64s, row_count: int
) -> Iterator[memoryview]:
    """The file's unpacked bytes, but for those of the dropped rows."""
    yield memoryview(head_of(file)[: form.header_bytes])
    first = 0
    for block in form.blocks(after_header(form, checked_chunks(file, form.limits))):
        spans = form.spans(block)
        low, high = dropped.searchsorted([first, first + len(spans.starts)])
        own, first = dropped[low:high] - first, first + len(spans.starts)
        starts = np.append(0, spans.ends[own])
        ends = np.append(spans.starts[own], len(block) - PADDING)
        is_filled = starts < ends
        for start, end in zip(starts[is_filled].tolist(), ends[is_filled].tolist(), strict=True):
            yield block.data[start:end]
    if first != row_count:
        raise InputError(
            f"{file} has {first:,} rows, and had {row_count:,} when it was read. "
            "Run again when nothing else is writing to the input."
        )


def _compressed(
    chunks: Iterator[memoryview], compression: str | None, pool: Workers
) -> Generator[bytes | memoryview, None, None]:
    if compression is None:
        yield from chunks
        return
    members = ((None, b"".join(some)) for some in grouped(chunks, len, _MEMBER_BYTES))
    with closing(pool.map(partial(compress, compression=compression), members)) as packed:
        yield from (member or b"" for _, member in packed)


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
