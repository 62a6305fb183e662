"""The long stage of a build: a vector for each distinct sentence, a block at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, blocks
from genx_metric._utils.progress import step
from genx_metric.backends.tfidf import count_terms, pack_terms, pack_weights
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.corpus.strings import StringList
from genx_metric.encoders.base import (
    BLOCK_SIZE,
    PROBE_COUNT,
    Advance,
    Encoder,
    Vectors,
    check_dimensions,
    same_vectors,
)
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.index.shards import key_of
from genx_metric.runtime.executor import Executor, in_processes
from genx_metric.runtime.journal import Workspace

_CORE_PIECE, _GPU_PIECE = 1024, 4096
"""Sentences in a task on Ray: seconds of work, so that a sketch's sample is spread too."""


@dataclass
class Encoding:
    """Encodes a corpus's first `count` sentences, but for those that an earlier corpus knows."""

    tables: Arrays
    count: int
    encoder: Encoder
    executor: Executor
    earlier: IndexedCorpus | None

    def __post_init__(self) -> None:
        self._sentences = StringList(self.tables, "sentence")

    def run(self, workspace: Workspace, key: str) -> Vectors:
        """The vectors. The key stands for the sentences and the encoder."""
        jobs = ((key_of(key, b.start, b.stop), b) for b in blocks(self.count, BLOCK_SIZE))
        # An earlier corpus has vouched for the encoder, which may know only new text.
        trusts = None if self.encoder.info.revision or self.earlier else self._made_by_encoder
        return workspace.run("vectors", jobs, self._work, trusts).arrays["vectors"]

    def _made_by_encoder(self, block: slice, found: Arrays) -> bool:
        """A function's name says nothing about its vectors, so a few are made again."""
        probes = self.encoder.encode(self._sentences.some(block)[:PROBE_COUNT])
        return same_vectors(probes, found["vectors"][:PROBE_COUNT])

    def _work(self, jobs: Iterator[slice]) -> Iterator[Arrays]:
        first = next(jobs)
        jobs = chain([first], jobs)
        if self.earlier is None:
            with step("Encoding", self.count - first.start, "sentences") as advance:
                texts = map(self._sentences.some, jobs)
                yield from _checked(encode_blocks(self.executor, texts, self.encoder, advance))
        else:
            yield from _checked(self._with_earlier(list(jobs), self.earlier))

    def _with_earlier(self, jobs: list[slice], earlier: IndexedCorpus) -> Iterator[Vectors]:
        """New sentences are spread thinly over the blocks, so they get blocks of their own."""
        hashes = self.tables["sentence_hashes"]
        old: list[Integers] = []
        new: list[Integers] = []
        with step("Finding what is new", jobs[-1].stop - jobs[0].start, "sentences") as advance:
            for block in jobs:
                sentences = self._sentences.some(block)
                old.append(earlier.tables.sentences.find(sentences, hashes[block]))
                known = known_vectors(earlier, old[-1])
                new.append(block.start + np.flatnonzero([vector is None for vector in known]))
                advance(len(known))
        rows = np.concatenate(new)
        texts = ([self._sentences[r] for r in rows[b]] for b in blocks(len(rows), BLOCK_SIZE))
        with step("Encoding", len(rows), "sentences") as advance:
            made = encode_blocks(self.executor, texts, self.encoder, advance) if len(rows) else ()
            encoded = chain.from_iterable(made)
            for block, old_rows, own in zip(jobs, old, new, strict=True):
                vectors: list[Any] = known_vectors(earlier, old_rows)
                for row in own.tolist():
                    vectors[row - block.start] = next(encoded)
                    check_dimensions(earlier.arrays["vectors"], vectors[row - block.start][None])
                yield np.array(vectors)


def encode_blocks(
    executor: Executor, texts: Iterator[list[str]], encoder: Encoder, advance: Advance
) -> Iterator[Vectors]:
    """Encode blocks that are not empty: on a cluster, or here, where an encoder has all cores."""

    def pieces() -> Iterator[list[str]]:
        for block in texts:
            sizes.append(len(block))
            size = _GPU_PIECE if executor.gpus else _CORE_PIECE
            yield from (block[piece] for piece in blocks(len(block), size))

    if executor.cluster is None:
        yield from (encoder.encode(block, advance) for block in texts)
        return
    sizes: deque[int] = deque()
    parts: list[Vectors] = []
    work = _OnWorker(encoder.for_worker("cuda" if executor.gpus else "cpu"))
    for vectors in executor.map(work, pieces(), on_gpus=True):
        parts.append(vectors)
        check_dimensions(parts[0], vectors)
        advance(len(vectors))
        if sum(map(len, parts)) == sizes[0]:
            sizes.popleft()
            yield np.concatenate(parts)
            parts = []


class _OnWorker:
    """Encodes with an encoder that is made at the first call, on the worker's device."""

    def __init__(self, make: Callable[[], Encoder]) -> None:
        self._make = make

    def __call__(self, sentences: list[str]) -> Vectors:
        return self._encoder.encode(sentences, lambda _: None)

    @cached_property
    def _encoder(self) -> Encoder:
        return self._make()


def known_vectors(corpus: IndexedCorpus, rows: Integers) -> list[Vectors | None]:
    """The vector of each row that has one without encoding. A row of -1 has none."""
    vectors = corpus.arrays["vectors"]
    known = [vectors[row] if 0 <= row < len(vectors) else None for row in rows.tolist()]
    others = np.flatnonzero(rows >= len(vectors))
    sentences = [corpus.tables.sentences[row] for row in rows[others].tolist()]
    for number, cached in zip(others.tolist(), corpus.vector_cache.get(sentences), strict=True):
        known[number] = cached
    return known


def inherited_vectors(earlier: IndexedCorpus, arrays: Arrays) -> VectorCache:
    """An earlier sketch's cache, with those vectors of its sample that the new sample lacks."""
    cache = earlier.vector_cache.copy()
    if earlier.backend().mode == "sketch":
        sample = earlier.arrays["vectors"]
        hashes = earlier.arrays["sentence_hashes"][: len(sample)]
        first = int(hashes.searchsorted(arrays["sentence_hashes"][len(arrays["vectors"]) - 1]))
        cache.put(earlier.tables.sentences.some(slice(first, len(sample))), sample[first:])
    return cache


def weigh_terms(tables: Arrays, workspace: Workspace, key: str) -> Arrays:
    """The arrays of the TF-IDF back end."""
    sentences = StringList(tables, "sentence")

    def count(jobs: Iterator[slice]) -> Iterator[Arrays]:
        with step("Counting terms", len(sentences), "sentences") as advance:
            for arrays in in_processes(count_terms, map(sentences.some, jobs)):
                yield arrays
                advance(len(arrays["sizes"]))

    jobs = ((key_of(key, b.start, b.stop), b) for b in blocks(len(sentences), BLOCK_SIZE))
    counted = list(workspace.run("counts", jobs, count).shards())
    known = workspace.once("terms", key, pack_terms(counted))
    return {**known, **workspace.once("weights", key, pack_weights(counted, known))}


def _checked(matrices: Iterator[Vectors]) -> Iterator[Arrays]:
    first = None
    for vectors in matrices:
        first = vectors[:0].copy() if first is None else first
        check_dimensions(first, vectors)
        yield {"vectors": vectors}
