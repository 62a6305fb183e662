"""The cache of the indexes that are built when `corpus` is no index."""

import pickle
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO
from weakref import WeakValueDictionary

from genx_metric.config.options import Options
from genx_metric.encoders import resolve_encoder
from genx_metric.errors import StorageError, warn
from genx_metric.index.building import BuildConfig, build_corpus
from genx_metric.index.cache_entries import mark_used, prune, size_limit
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.folders import cache_folder, folder_lock, workspace_for
from genx_metric.index.shards import Shard, cut_shards, key_of
from genx_metric.index.storage import read_index, write_index
from genx_metric.index.workspace import Workspace
from genx_metric.inputs import Document

_SPOOLED_BYTES = 2**26
_SHARDS_IN_MEMORY = 64
"""When the cache's disk is full, a corpus up to this size is built without it."""

_in_use: WeakValueDictionary[tuple[str, str | None], IndexedCorpus] = WeakValueDictionary()


def index_documents(documents: Iterable[Document], options: Options) -> IndexedCorpus:
    """The index of some documents: one that is in memory, one from the cache, or a new one."""
    encoder = resolve_encoder(options.encoder, options.device)
    # `search` is left out, so that one cached index serves every way of searching it.
    config = BuildConfig(encoder, options.language or "en", sketch=options.sketch)
    if not options.cache:
        return _build(cut_shards(documents), config)
    with SpooledTemporaryFile(_SPOOLED_BYTES) as file:
        shards = _Spool(cut_shards(documents), file)
        function = id(encoder.origin) if encoder and encoder.origin is not None else None
        key = key_of(config.key, config.sketch, function, shards.keys)
        if (corpus := _in_use.get((key, options.device))) is None:
            # A function's name says nothing about its vectors, so its indexes stay off the disk.
            is_named = encoder is None or encoder.info.revision
            corpus = _cached(key, shards, config) if is_named else _build(shards, config)
    mark_used(key)
    if corpus.encoder:
        corpus.encoder.loaded = encoder
    _in_use[key, options.device] = corpus
    return corpus


class _Spool:
    """A copy of all the shards, since their keys come first and a source may be read only once."""

    def __init__(self, shards: Iterable[Shard], file: IO[bytes]) -> None:
        self._file = file
        self.keys: list[str] = []
        for shard in shards:
            self.keys.append(shard.key)
            try:
                pickle.dump(shard, file)
                file.flush()
            except OSError as error:
                raise StorageError(
                    f"Cannot copy the corpus to {gettempdir()}: {error.strerror or error}. Set "
                    "TMPDIR to a folder with room, or index it first, with `genx index`."
                ) from error

    def __iter__(self) -> Iterator[Shard]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in self.keys)


def _build(
    shards: Iterable[Shard], config: BuildConfig, folder: Path | None = None
) -> IndexedCorpus:
    with workspace_for(iter(shards), None, folder) as (shards, workspace):
        corpus = build_corpus(shards, config, workspace)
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
    warn(
        f"The index cannot be cached, and will be built again next time ({error}). "
        "Set GENX_CACHE to a folder that you can write to, or pass cache=False."
    )
