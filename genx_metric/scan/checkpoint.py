"""What a scan has finished, kept in the cache folder so that a killed run resumes at the shard."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock

from genx_metric._utils.arrays import offsets_of
from genx_metric._utils.locations import Place, version_of
from genx_metric._utils.notes import Note, note
from genx_metric._version import __version__
from genx_metric.index.folders import SCANS, cache_folder, lock_file
from genx_metric.runtime.journal import Journal
from genx_metric.scan.corpus import Corpus, CorpusShard


class Checkpoint:
    """The results of one job on one corpus, in a `Journal` for each finished shard.

    `key` stands for all that the job depends on. A shard is scanned again if its size, time or
    ETag, the key, the reading's settings or GenX's version have changed, or if it came through a
    pipe. It only saves time, so no fault of its folder is an error.
    """

    def __init__(self, corpus: Corpus, key: str) -> None:
        settings = (__version__, key, corpus.column, corpus.id_column, corpus.turns, corpus.limits)
        names = [
            str(part.path.absolute()) if part.path else part.name for part in corpus.source.parts
        ]
        self._folder = cache_folder() / SCANS / _digest(settings, corpus.decode, names)
        # Another run of the same job may share the folder, so each writes a draft of its own.
        self._draft_folder = self._folder / f"draft-{secrets.token_hex(8)}"
        self._draft: Journal | None = None
        self._is_broken = False
        # While it is held, `genx cache` and the cache's size limit leave the folder alone.
        self._lock = FileLock(lock_file(self._folder), blocking=False, thread_local=False)
        with suppress(OSError, NotImplementedError):
            self._lock.acquire()

    def records(self, shard: CorpusShard) -> Iterator[bytes] | None:
        """A shard's records, if all are there undamaged. They outlive their files' deletion."""
        path = self._path(shard)
        if (found := Journal(path).skip(path.name)) is None:
            return None
        spans = pairwise(offsets_of(found.get("sizes", ())).tolist())
        return (found["records"][start:end].tobytes() for start, end in spans)

    def wants(self, shard: CorpusShard) -> bool:
        """Whether a shard's records would be kept."""
        return shard.identity is not None and not self._is_broken

    def add(self, record: bytes) -> None:
        """Keep one more record of the shard that is being scanned."""
        try:
            if self._draft is None:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                self._draft = Journal(self._draft_folder)
            data = np.frombuffer(record, np.uint8)
            self._draft.write({"records": data, "sizes": np.array([len(data)])})
        except OSError as error:
            self._give_up(error)

    def finish(self, shard: CorpusShard) -> None:
        """Make the added records count, as all of this shard's."""
        if self._draft is None:
            return
        path = self._path(shard)
        try:
            self._draft.commit(path.name)
            shutil.rmtree(path, ignore_errors=True)  # a damaged one
            self._draft_folder.rename(path)
            self._draft = None
        except OSError as error:
            self._give_up(error)

    def abandon(self) -> None:
        """Forget the records of a shard that was not finished."""
        self._draft = None
        shutil.rmtree(self._draft_folder, ignore_errors=True)
        with suppress(OSError):  # Unless it is empty, it stays.
            self._folder.rmdir()

    def is_written(self, shard: CorpusShard, output: Place, dropped: bytes) -> bool:
        """Whether `output` is still what `mark_written` saw."""
        with suppress(OSError):
            return self._written(shard, output, dropped).exists()
        return False

    def mark_written(self, shard: CorpusShard, output: Place, dropped: bytes) -> None:
        """Record that `output` is a shard's cleaned copy."""
        if shard.identity is not None:
            with suppress(OSError):
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                self._written(shard, output, dropped).touch()

    def clear(self) -> None:
        """Delete all of it, once the run is done."""
        self._draft = None
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._lock.is_locked:
            with suppress(OSError):
                self._lock.release()
                lock_file(self._folder).unlink()

    def _path(self, shard: CorpusShard) -> Path:
        # The first shard of a folder decides which columns are read of the others.
        return self._folder / _digest(shard.identity, shard.part.shards[0].identity)

    def _written(self, shard: CorpusShard, output: Place, dropped: bytes) -> Path:
        if (version := version_of(output)) is None:
            raise OSError("its store cannot tell whether it has changed")
        marks = (str(output.absolute()), version)
        return self._folder / _digest(shard.identity, marks, xxhash.xxh3_128_hexdigest(dropped))

    def _give_up(self, error: OSError) -> None:
        self.abandon()
        self._is_broken = True
        finding = (
            f"Cannot write to {self._folder.parent} ({error.strerror or error}), so this run could "
            "not be resumed."
        )
        note(Note(finding, "run", "Set GENX_CACHE to a folder that you can write to."))


def _digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())
