"""Prepared matchers in the cache, so that a new process maps their arrays and builds nothing.

An entry is a `Journal`, whose checksums find any damage. It only saves time, so no fault of its
folder is an error. Processes that start together build it once.
"""

import json
import pickle
import shutil
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from genx_metric._utils.memory import rare_collections
from genx_metric._utils.notes import Note, note
from genx_metric.detection.leaks.grader import grader
from genx_metric.detection.leaks.matcher import MATCHER_CLASSES, Matcher
from genx_metric.detection.leaks.suite import Suite
from genx_metric.index.cache import MATCHER_FILE, mark_used, prune, size_limit
from genx_metric.index.folders import MATCHERS, cache_folder, folder_lock
from genx_metric.inputs import Document
from genx_metric.runtime.codec import Codec
from genx_metric.runtime.journal import Journal

Named = Mapping[str, Sequence[Document]]

_LEAST_CHARS = 20_000
"""Fewer are prepared in about the time that it takes to save them."""


class _CachedMatcher(Matcher):
    """It is pickled as its items alone. Where it is unpickled, the cache has it or gets it."""

    def __reduce__(self) -> tuple[Any, ...]:
        named = {own.name: own.documents for own in self.suite.benchmarks}
        # As one value, which `datasets` hashes at once, where its own pickler would take seconds.
        return _unpickled, (pickle.dumps(named), self.rephrased)


@rare_collections()
def _unpickled(named: bytes, rephrased: bool) -> Matcher:
    return _cached(pickle.loads(named), rephrased)


def prepared_matcher(named: Named, *, rephrased: bool, cache: bool) -> Matcher:
    """The matcher of some benchmarks' items: one from the cache, or a new one."""
    if cache and sum(len(item.text) for own in named.values() for item in own) >= _LEAST_CHARS:
        return _cached(named, rephrased)
    return Matcher(Suite(named), rephrased=rephrased)


def _cached(named: Named, rephrased: bool) -> Matcher:
    folder, limit = cache_folder() / MATCHERS / _key(named, rephrased), size_limit()
    if matcher := _read(folder, named):
        return matcher
    with ExitStack() as stack:
        try:
            # Whoever holds the lock builds. The others wait here, and then find the entry.
            stack.enter_context(folder_lock(folder))
        except (OSError, NotImplementedError) as error:
            _warn_uncached(error)
            return _CachedMatcher(Suite(named), rephrased=rephrased)
        if matcher := _read(folder, named):
            return matcher
        matcher = _CachedMatcher(Suite(named), rephrased=rephrased)
        try:
            _write(folder, named, matcher)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            _warn_uncached(error)
    prune(limit, keep=folder.name)
    return matcher


def _read(folder: Path, named: Named) -> Matcher | None:
    # Numba would compile each kernel once more for read-only arrays.
    if (found := Journal(folder, mode="c").skip(folder.name)) is None:
        return None
    arrays = [np.asarray(found[str(number)]) for number in range(len(found) - 1)]
    with suppress(ValueError):
        matcher: Matcher = _codec().decode(found["state"].tobytes(), [*named.values(), *arrays])
        mark_used(folder)
        return matcher
    return None


def _write(folder: Path, named: Named, matcher: Matcher) -> None:
    apart: list[Any] = [*named.values()]
    state = np.frombuffer(_codec().encode(matcher, apart), np.uint8)
    shutil.rmtree(folder, ignore_errors=True)  # Whoever has mapped its files keeps them.
    folder.mkdir(0o700)
    journal = Journal(folder)
    journal.write({"state": state} | {str(n): own for n, own in enumerate(apart[len(named) :])})
    journal.commit(folder.name)
    (folder / MATCHER_FILE).write_text(json.dumps({"item_count": len(matcher.suite)}))


@cache
def _codec() -> Codec:
    return Codec(_CachedMatcher, *MATCHER_CLASSES, by_attributes=True)


def _key(named: Named, rephrased: bool) -> str:
    """The items' ids are no part of an entry."""
    digest = xxhash.xxh3_128(ascii((_code_digest(), grader().digest, bool(rephrased))).encode())
    for name, documents in named.items():
        texts = [
            (
                [text.encode(errors="surrogatepass") for text in own.sentences or [own.text]],
                own.sentences is None,
                own.fields,
            )
            for own in documents
        ]
        digest.update(msgspec.msgpack.encode((ascii(name), texts)))
    return digest.hexdigest()


@cache
def _code_digest() -> str:
    """GenX's version would not tell two of its commits apart."""
    digest = xxhash.xxh3_64(f"{version('wordfreq')} {unicodedata.unidata_version}".encode())
    for layer in ("detection", "kernels", "inputs", "text"):
        for path in sorted((Path(__file__).parents[2] / layer).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _warn_uncached(error: BaseException) -> None:
    finding = f"The benchmarks cannot be cached, so each process prepares them again ({error})."
    advice = "Set GENX_CACHE to a folder that you can write to, or pass cache=False."
    note(Note(finding, "run", advice))
