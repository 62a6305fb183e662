"""What a scan has finished, kept in the cache folder so that a killed run resumes at the shard."""

import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import xxhash
from filelock import FileLock

from genx_metric._version import __version__
from genx_metric.errors import warn
from genx_metric.index.folders import SCANS, cache_folder, lock_file
from genx_metric.scan.corpus import Corpus, Shard

_DIGEST_BYTES = 16


class Journal:
    """The results of one job on one corpus's shards. `key` stands for all that the job depends on.

    A shard that has changed, or that came through a pipe, is scanned again.
    """

    def __init__(self, corpus: Corpus, key: str) -> None:
        settings = (__version__, key, corpus.column, corpus.id_column, corpus.turns, corpus.limits)
        reading = corpus.with_system, corpus.decode
        names = [
            str(part.path.absolute()) if part.path else part.name for part in corpus.source.parts
        ]
        self._folder = cache_folder() / SCANS / _digest(settings, reading, names)
        self._draft: IO[bytes] | None = None
        self._hash = xxhash.xxh3_128()
        self._is_broken = False
        # While it is held, `genx cache` and the cache's size limit leave the folder alone.
        self._lock = FileLock(lock_file(self._folder), blocking=False, thread_local=False)
        with suppress(OSError):  # Another run of the same job may have it.
            self._lock.acquire()

    def has(self, shard: Shard) -> bool:
        """Whether all of a shard's records are there, undamaged."""
        with suppress(OSError), self._path(shard).open("rb") as file:
            expected = file.read(_DIGEST_BYTES)
            found = xxhash.xxh3_128()
            while chunk := file.read(2**20):
                found.update(chunk)
            return found.digest() == expected
        return False

    def records(self, shard: Shard) -> Iterator[object]:
        with self._path(shard).open("rb") as file:
            file.seek(_DIGEST_BYTES)
            while file.peek(1):
                yield pickle.load(file)

    def add(self, shard: Shard, record: object) -> None:
        """Keep one more record of the shard that is being scanned."""
        if shard.identity is None or self._is_broken:
            return
        try:
            if self._draft is None:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                self._draft = self._path(shard).with_suffix(f".{os.getpid()}").open("wb")
                self._draft.seek(_DIGEST_BYTES)
                self._hash.reset()
            self._draft.write(packed := pickle.dumps(record, pickle.HIGHEST_PROTOCOL))
            self._hash.update(packed)
        except OSError as error:
            self._give_up(error)

    def finish(self, shard: Shard) -> None:
        if self._draft is not None:
            try:
                with self._draft as draft:
                    draft.seek(0)
                    draft.write(self._hash.digest())
                Path(draft.name).replace(self._path(shard))
                self._draft = None
            except OSError as error:
                self._give_up(error)

    def abandon(self) -> None:
        """Forget the records of a shard that was not finished."""
        if draft := self._draft:
            self._draft = None
            with suppress(OSError), draft:
                Path(draft.name).unlink()
        with suppress(OSError):  # Unless it is empty, it stays.
            self._folder.rmdir()

    def is_written(self, shard: Shard, output: Path, dropped: bytes) -> bool:
        """Whether `output` is still what `mark_written` saw."""
        with suppress(OSError):
            return self._written(shard, output, dropped).exists()
        return False

    def mark_written(self, shard: Shard, output: Path, dropped: bytes) -> None:
        if shard.identity is not None:
            with suppress(OSError):
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                self._written(shard, output, dropped).touch()

    def clear(self) -> None:
        self.abandon()
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._lock.is_locked:
            self._lock.release()
            with suppress(OSError):
                lock_file(self._folder).unlink()

    def _path(self, shard: Shard) -> Path:
        # The first shard of a folder decides which columns are read of the others.
        return self._folder / _digest(shard.identity, shard.part.shards[0].identity)

    def _written(self, shard: Shard, output: Path, dropped: bytes) -> Path:
        status = output.stat()
        marks = (str(output.absolute()), status.st_size, status.st_mtime_ns)
        return self._folder / _digest(shard.identity, marks, xxhash.xxh3_128_hexdigest(dropped))

    def _give_up(self, error: OSError) -> None:
        self.abandon()
        self._is_broken = True
        warn(
            f"Cannot write to {self._folder.parent} ({error.strerror or error}), so this run could "
            "not be resumed. Set GENX_CACHE to a folder that you can write to."
        )


def _digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())
