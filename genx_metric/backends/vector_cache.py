"""The vectors that searches of a sketched corpus have had encoded, kept for the next search."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import xxhash

from genx_metric._utils.notes import Note, note
from genx_metric.corpus.strings import to_bytes
from genx_metric.encoders.base import Vectors

_CREATE = "CREATE TABLE IF NOT EXISTS vectors (sentence BLOB PRIMARY KEY, vector BLOB)"
_INSERT = "INSERT OR REPLACE INTO vectors VALUES (?, ?)"
_SELECT = "SELECT * FROM vectors WHERE sentence = ?"
_CHECKSUM_SIZE = 8


class VectorCache:
    """Vectors by their sentence's digest: in SQLite, which processes can share, or in memory.

    They only save time. One that is lost or damaged is encoded again, and no result changes.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._unsaved: dict[bytes, bytes] = {}
        self._warned = False

    def get(self, sentences: Sequence[str]) -> list[Vectors | None]:
        """Each sentence's vector, if it is kept."""
        keys = [_key(sentence) for sentence in sentences]
        records: dict[bytes, object] = {}
        if self._path and self._path.exists():
            with self._guard(), _connect(self._path) as database:
                for key in keys:
                    records.update(database.execute(_SELECT, [key]).fetchall())
        return [_vector(key, self._unsaved.get(key) or records.get(key)) for key in keys]

    def put(self, sentences: Sequence[str], vectors: Vectors) -> None:
        """Keep more vectors."""
        for key, vector in zip(map(_key, sentences), vectors.astype("<f4"), strict=True):
            self._unsaved[key] = vector.tobytes() + xxhash.xxh3_64_digest(key + vector.tobytes())
        self._flush()

    def copy(self) -> "VectorCache":
        """The same vectors, for an index that may be saved elsewhere."""
        other = VectorCache(self._path)
        other._unsaved = dict(self._unsaved)
        return other

    def move_to(self, path: Path) -> None:
        """Copy all the vectors to a file, and keep them there from now on."""
        old, self._path = self._path, path
        if old and old.exists() and old.resolve() != path.resolve():
            with self._guard(), _connect(old) as source, _connect(path) as database:
                database.executemany(_INSERT, source.execute("SELECT * FROM vectors"))
        self._flush()

    def _flush(self) -> None:
        if self._path and (records := list(self._unsaved.items())):
            with self._guard():
                with _connect(self._path) as database:
                    database.executemany(_INSERT, records)
                for key, _ in records:
                    self._unsaved.pop(key, None)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if not self._warned:
                self._warned = True
                finding = (
                    f"This sketch's new vectors cannot be kept in {self._path} ({error}), "
                    "so another run will encode them again."
                )
                advice = (
                    "If that file is damaged, delete it; "
                    "otherwise put the index in a folder that you can write to."
                )
                note(Note(finding, "run", advice))


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        database.execute("PRAGMA page_size = 16384")
        database.execute(_CREATE)
        yield database


def _key(sentence: str) -> bytes:
    return xxhash.xxh3_128_digest(to_bytes(sentence))


def _vector(key: bytes, record: object) -> Vectors | None:
    if not isinstance(record, bytes):
        return None
    data, checksum = record[:-_CHECKSUM_SIZE], record[-_CHECKSUM_SIZE:]
    return np.frombuffer(data, "<f4") if xxhash.xxh3_64_digest(key + data) == checksum else None
