"""Getting the index for whatever was passed as `corpus`, without building the same one twice."""

import pickle
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Any
from weakref import WeakValueDictionary

from genx_metric.api.index import Index
from genx_metric.config import Options
from genx_metric.encoders import resolve_encoder
from genx_metric.encoders.devices import check_device
from genx_metric.errors import InputError, StorageError, warn
from genx_metric.index.building import BuildConfig, build_corpus
from genx_metric.index.folders import cache_folder, folder_lock, workspace_for
from genx_metric.index.layout import FORMAT_VERSION
from genx_metric.index.shards import Shard, cut_shards, key_of
from genx_metric.index.storage import is_index_folder, write_index
from genx_metric.index.workspace import Workspace
from genx_metric.inputs import read_documents

NO_CORPUS = (
    "GenX needs the training texts to compare the predictions with. Write\n"
    '    genx = evaluate.load("genx", corpus=train_texts)\n'
    "or pass corpus=train_texts to compute or analyze. For BLEU, ROUGE and METEOR alone, pass "
    'references and metrics=["bleu", "rouge", "meteor"].'
)

_SPOOLED_BYTES = 2**26
_SHARDS_IN_MEMORY = 64
"""When the cache's disk is full, a corpus up to this size is built without it."""

_in_use: WeakValueDictionary[tuple[str, str | None], Index] = WeakValueDictionary()


def resolve_index(corpus: Any, options: Options) -> Index:
    """An `Index` as it is, a saved one from its path, or one for documents, from the cache."""
    if corpus is None:
        raise InputError(NO_CORPUS)
    if is_index_folder(corpus):
        corpus = Index.load(corpus)
    if isinstance(corpus, Index):
        if options.language not in (None, corpus._corpus.language):
            raise InputError(
                f"The index was split into sentences as {corpus._corpus.language!r}, and "
                f"`language` is {options.language!r}. Rebuild the index, or leave `language` out."
            )
        # The index keeps the device, so a mistaken one would fail later calls too.
        if options.device and corpus._corpus.encoder_info.kind not in ("tfidf", "function"):
            check_device(options.device)
        corpus._corpus.use(options.encoder, options.device)
        return corpus
    documents = read_documents(corpus, column=options.column, id_column=options.id_column)
    encoder, language = resolve_encoder(options.encoder, options.device), options.language or "en"
    # `search` is left out, so that one cached index serves every way of searching it.
    recipe = BuildConfig(encoder, language, sketch=options.sketch)
    if not options.cache:
        return _build(cut_shards(documents), recipe)
    with SpooledTemporaryFile(_SPOOLED_BYTES) as file:
        shards = _Spool(cut_shards(documents), file)
        function = None if encoder.origin is None else id(encoder.origin)
        key = key_of(recipe.key, FORMAT_VERSION, recipe.sketch, function, shards.keys)
        index = _in_use.get((key, options.device))
        # A function's name says nothing about its vectors, so its indexes are never kept on disk.
        if index is None:
            index = (
                _cached(key, shards, recipe) if encoder.info.revision else _build(shards, recipe)
            )
    index._corpus.adopt(encoder)
    _in_use[key, options.device] = index
    return index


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


def _build(shards: Iterable[Shard], recipe: BuildConfig, folder: Path | None = None) -> Index:
    with workspace_for(iter(shards), None, folder) as (shards, workspace):
        index = Index(build_corpus(shards, recipe, workspace))
        try:
            if folder:
                write_index(folder, index._corpus, index._baselines, link=True)
        except StorageError as error:
            _warn_uncached(error)
    return index


def _cached(key: str, shards: _Spool, recipe: BuildConfig) -> Index:
    folder = cache_folder() / key
    if index := _open(folder):
        return index
    with ExitStack() as stack:
        try:
            # Whoever holds the lock builds. The others wait here, and then find the index.
            stack.enter_context(folder_lock(folder))
        except (OSError, NotImplementedError) as error:
            _warn_uncached(error)
            return _build(shards, recipe)
        try:
            return _open(folder) or _build(shards, recipe, folder)
        except StorageError as error:
            if len(shards.keys) > _SHARDS_IN_MEMORY:
                raise
            shutil.rmtree(folder, ignore_errors=True)
            _warn_uncached(error.__cause__ or error)
            return Index(build_corpus(shards, recipe, Workspace()))


def _open(folder: Path) -> Index | None:
    try:
        return Index.load(folder)
    except StorageError:  # absent or damaged: either way, it is built
        return None


def _warn_uncached(error: BaseException) -> None:
    warn(
        f"The index cannot be cached, and will be built again next time ({error}). "
        "Set GENX_CACHE to a folder that you can write to, or pass cache=False."
    )
