"""The cache of the indexes that are built when `corpus` is no index, with LRU eviction.

An entry's key covers the documents and their ids, the encoder, the language, `sketch` and GenX's
version. Processes that start together build it once, and a damaged entry is built again.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO
from weakref import WeakValueDictionary

import numpy as np

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import notify
from genx_metric.config.options import Options
from genx_metric.encoders import resolve_encoder
from genx_metric.errors import InputError, StorageError
from genx_metric.index.building import BuildConfig, build_corpus
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.folders import (
    BUILDS,
    MATCHERS,
    SCANS,
    cache_folder,
    folder_lock,
    lock_file,
    workspace_for,
)
from genx_metric.index.shards import Shard, cut_shards, key_of
from genx_metric.index.storage import MANIFEST, is_index_folder, read_index, write_index
from genx_metric.inputs import Document
from genx_metric.runtime.codec import Codec
from genx_metric.runtime.journal import Workspace

_SPOOLED_BYTES = 2**26
_SHARDS_IN_MEMORY = 64
"""When the cache's disk is full, a corpus up to this size is built without it."""

_in_use: WeakValueDictionary[tuple[str, str | None], IndexedCorpus] = WeakValueDictionary()

DEFAULT_LIMIT = "20GB"
"""GENX_CACHE_SIZE changes it."""

MATCHER_FILE = "matcher.json"
"""What a prepared matcher's entry is listed by."""

_KEY = re.compile(r"[0-9a-f]{32}")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?")


def index_documents(documents: Iterable[Document], options: Options) -> IndexedCorpus:
    """The index of some documents: one that is in memory, one from the cache, or a new one."""
    encoder = resolve_encoder(options.encoder, options.device)
    # `search` is left out, so that one cached index serves every way of searching it.
    config = BuildConfig(encoder, options.language or "en", sketch=options.sketch)
    if options.cache:
        corpus = _find_or_build(documents, config, options.device)
    else:
        corpus = _build(cut_shards(documents), config)
    for found in corpus.notes:  # A result has its build's notes, whenever that ran.
        note(found, quiet=True)
    return corpus


def _find_or_build(
    documents: Iterable[Document], config: BuildConfig, device: str | None
) -> IndexedCorpus:
    encoder = config.encoder
    with SpooledTemporaryFile(_SPOOLED_BYTES) as file:
        shards = _Spool(cut_shards(documents), file)
        function = id(encoder.origin) if encoder and encoder.origin is not None else None
        key = key_of(config.key, config.sketch, function, shards.keys)
        if (corpus := _in_use.get((key, device))) is None:
            # A function's name says nothing about its vectors, so its indexes stay off the disk.
            is_named = encoder is None or encoder.info.revision
            corpus = _cached(key, shards, config) if is_named else _build(shards, config)
    mark_used(cache_folder() / key)
    if corpus.encoder:
        corpus.encoder.loaded = encoder
    _in_use[key, device] = corpus
    return corpus


class _Spool:
    """A copy of all the shards, since their keys come first and a source may be read only once."""

    def __init__(self, shards: Iterable[Shard], file: IO[bytes]) -> None:
        self._file, self._codec = file, Codec(Shard)
        self.keys: list[str] = []
        for shard in shards:
            self.keys.append(shard.key)
            try:
                file.write(self._codec.encode(shard) + b"\n")
                file.flush()
            except OSError as error:
                raise StorageError(
                    f"Cannot copy the corpus to {gettempdir()}: {error.strerror or error}. Set "
                    "TMPDIR to a folder with room, or index it first, with `genx index`."
                ) from error

    def __iter__(self) -> Iterator[Shard]:
        self._file.seek(0)
        return (self._codec.decode(self._file.readline()) for _ in self.keys)


def _build(
    shards: Iterable[Shard], config: BuildConfig, folder: Path | None = None
) -> IndexedCorpus:
    with (
        collecting_notes(inherit=False) as notes,
        workspace_for(iter(shards), None, folder) as (shards, workspace),
    ):
        corpus = build_corpus(shards, config, workspace)
        corpus.notes = tuple(notes)
        try:
            if folder:
                write_index(folder, corpus, link=True)
        except StorageError as error:
            _warn_uncached(error)
    return corpus


def _cached(key: str, shards: _Spool, config: BuildConfig) -> IndexedCorpus:
    folder = cache_folder() / key
    limit = size_limit()
    if corpus := _open(folder):
        return corpus
    with ExitStack() as stack:
        try:
            # Whoever holds the lock builds. The others wait here, and then find the index.
            stack.enter_context(folder_lock(folder))
        except (OSError, NotImplementedError) as error:
            _warn_uncached(error)
            return _build(shards, config)
        try:
            corpus = _open(folder) or _build(shards, config, folder)
        except StorageError as error:
            if len(shards.keys) > _SHARDS_IN_MEMORY:
                raise
            shutil.rmtree(folder, ignore_errors=True)
            _warn_uncached(error.__cause__ or error)
            return build_corpus(shards, config, Workspace())
    prune(limit, keep=key)
    return corpus


def _open(folder: Path) -> IndexedCorpus | None:
    try:
        return read_index(folder)[0]
    except StorageError:  # absent or damaged: either way, it is built
        return None


def _warn_uncached(error: BaseException) -> None:
    finding = f"The index cannot be cached, and will be built again next time ({error})."
    advice = "Set GENX_CACHE to a folder that you can write to, or pass cache=False."
    note(Note(finding, "run", advice))


@dataclass(frozen=True)
class CacheEntry:
    """An index, a prepared matcher, or the work of a build or a scan that has not finished."""

    folder: Path
    byte_count: int
    last_used: float
    """In seconds since the epoch."""

    def describe(self) -> tuple[int | None, str | None]:
        """How many documents it has, and its encoder. Both are None unless it is finished."""
        with suppress(OSError, ValueError, LookupError, TypeError, EOFError):
            if self.folder.parent.name == MATCHERS:
                about = json.loads((self.folder / MATCHER_FILE).read_bytes())
                return about["item_count"], "(leak matcher)"
            about = json.loads((self.folder / MANIFEST).read_bytes())["content"]
            rows = np.load(self.folder / f"presplit.{about['arrays']['presplit']}.npy", "r")
            return len(rows), about["encoder"]["name"] if about["encoder"] else "tfidf"
        return None, None

    def remove(self) -> bool:
        """Delete it, unless a build is at work in it. A reader keeps the files that it maps."""
        from filelock import FileLock

        with suppress(OSError, NotImplementedError), FileLock(lock_file(self.folder), timeout=0):
            (self.folder / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        return not self.folder.exists()


def cache_entries() -> list[CacheEntry]:
    """The entries, the most recently used first. Whatever else is in the folder is none."""
    found = []
    for folder in _entry_folders():
        with suppress(OSError):  # Another process may be removing it.
            files = {(s := path.lstat()).st_ino: s for path in folder.rglob("*") if path.is_file()}
            used = max(stat.st_mtime for stat in (folder.stat(), *files.values()))
            found.append(CacheEntry(folder, sum(stat.st_size for stat in files.values()), used))
    return sorted(found, key=lambda entry: -entry.last_used)


def _entry_folders() -> Iterator[Path]:
    for parent in (root := cache_folder(), root / BUILDS, root / SCANS, root / MATCHERS):
        with suppress(OSError):
            for path in parent.iterdir():
                is_named = _KEY.fullmatch(path.name) and path.is_dir() and not path.is_symlink()
                is_work = parent.name in (SCANS, MATCHERS) or (path / "shards").is_dir()
                if is_named and ((parent != root and is_work) or is_index_folder(path)):
                    yield path


def mark_used(folder: Path) -> None:
    """Note that an entry was used now, if it is there and can be written to."""
    with suppress(OSError):
        os.utime(folder)


def prune(limit: int, keep: str | None = None) -> list[CacheEntry]:
    """Remove the least recently used entries, but for `keep`, until the rest fit. Gives those."""
    entries, removed = cache_entries(), []
    total = sum(entry.byte_count for entry in entries)
    for entry in reversed(entries):
        if total > limit and entry.folder.name != keep and entry.remove():
            total -= entry.byte_count
            removed.append(entry)
    if removed and keep:
        freed = format_size(sum(entry.byte_count for entry in removed))
        notify(
            f"Removed {freed} of the least recently used entries from the cache. Its limit is "
            f"{format_size(limit)}; set GENX_CACHE_SIZE to change that."
        )
    return removed


def size_limit() -> int:
    """The most bytes that the cache is to hold."""
    return parse_size(os.environ.get("GENX_CACHE_SIZE") or DEFAULT_LIMIT, "GENX_CACHE_SIZE")


def parse_size(text: str, name: str) -> int:
    """A size in bytes. `name` says where it was given.

    >>> parse_size("1.5GB", "size"), parse_size("2 KiB", "size"), parse_size("70", "size")
    (1500000000, 2048, 70)
    """
    if not (found := _SIZE.fullmatch(text.strip().lower())):
        raise InputError(f"{name} is {text!r}. It must be a size, such as 500MB or 20GB.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def format_size(byte_count: int) -> str:
    """A size for people to read."""
    from rich.filesize import decimal

    return decimal(byte_count)
