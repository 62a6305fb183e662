"""Getting the index for whatever was passed as `corpus`, without building the same one twice."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import xxhash

from genx_metric._version import __version__
from genx_metric.encoders import Encoder, resolve_encoder
from genx_metric.errors import InputError, StorageError, warn
from genx_metric.index.building import encode_corpus
from genx_metric.index.index import Index
from genx_metric.index.storage import FORMAT_VERSION, is_index_folder
from genx_metric.inputs import Document, read_documents
from genx_metric.options import Options

NO_CORPUS = (
    "GenX needs the training texts to compare the predictions with. Write\n"
    '    genx = evaluate.load("genx", corpus=train_texts)\n'
    "or pass corpus=train_texts to compute or analyze. For BLEU, ROUGE and METEOR alone, pass "
    'references and metrics=["bleu", "rouge", "meteor"].'
)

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
        corpus._corpus.use(options.encoder, options.device)
        return corpus
    documents = list(read_documents(corpus, column=options.column, id_column=options.id_column))
    encoder, language = resolve_encoder(options.encoder, options.device), options.language or "en"
    key = _key(documents, encoder, language)

    def build() -> Index:
        return Index(encode_corpus(documents, encoder, language))

    if not options.cache:
        return build()
    # A function's name says nothing about its vectors, so its indexes are never kept on disk.
    index = _in_use.get((key, options.device))
    index = index or (_cached(key, build) if encoder.info.revision else build())
    index._corpus.adopt(encoder)
    _in_use[key, options.device] = index
    return index


def cache_folder() -> Path:
    """`GENX_CACHE`, or a folder beside the other Hugging Face caches."""
    if chosen := os.environ.get("GENX_CACHE"):
        return Path(chosen).expanduser()
    from huggingface_hub.constants import HF_HOME

    return Path(HF_HOME) / "genx"


def _key(documents: Sequence[Document], encoder: Encoder, language: str) -> str:
    function = None if encoder.origin is None else id(encoder.origin)
    settings = (__version__, FORMAT_VERSION, language, astuple(encoder.info), function)
    digest = xxhash.xxh3_128(json.dumps(settings).encode())
    for document in documents:
        text = document.text if document.sentences is None else document.sentences
        digest.update(json.dumps([document.id, text]).encode())
    return digest.hexdigest()


def _cached(key: str, build: Callable[[], Index]) -> Index:
    from filelock import FileLock

    folder = cache_folder() / key
    if index := _open(folder):
        return index
    with ExitStack() as stack:
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            # Whoever holds the lock builds. The others wait here, and then find the index.
            stack.enter_context(FileLock(folder.with_suffix(".lock")))
        except (OSError, NotImplementedError) as error:
            _warn_uncached(error)
            return build()
        if index := _open(folder):
            return index
        index = build()
        try:
            index.save(folder)
        except StorageError as error:
            _warn_uncached(error)
        return index


def _open(folder: Path) -> Index | None:
    try:
        return Index.load(folder)
    except StorageError:  # absent or damaged: either way, it is built
        return None


def _warn_uncached(error: Exception) -> None:
    warn(
        f"The index cannot be cached, and will be built again next time ({error}). "
        "Set GENX_CACHE to a folder that you can write to, or pass cache=False."
    )
