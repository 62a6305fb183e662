"""A build's two long jobs, as work that can be sent to another machine."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, blocks
from genx_metric._utils.ray.connection import connected
from genx_metric._utils.ray.nodes import count_cpus
from genx_metric._utils.ray.stream import Work, cluster_map
from genx_metric.encoders.base import Advance, Encoder, Vectors, check_dimensions
from genx_metric.errors import InputError
from genx_metric.index.workers import Workers, split_shard
from genx_metric.inputs import Document
from genx_metric.text.sentences import Window

_CORE_PIECE, _GPU_PIECE = 1024, 4096
"""Sentences in a job: seconds of work, so that even a sketch's sample reaches many workers."""


@contextmanager
def ray_workers(address: str, device: str | None) -> Iterator[Workers]:
    """The cluster at HOST:PORT, or "auto". A connection that the caller has made stays open."""
    with connected(address), ExitStack() as streams:
        yield RayWorkers(device, streams)


class RayWorkers(Workers):
    """The connected cluster's cores, and its GPUs unless the device is "cpu"."""

    def __init__(self, device: str | None, streams: ExitStack) -> None:
        import ray

        resources = ray.cluster_resources()
        self._gpus = 0 if device == "cpu" else int(resources.get("GPU", 0))
        self._streams = streams
        count_cpus()  # refuses a cluster without any
        if device not in (None, "cpu") and not self._gpus:
            raise InputError(
                f"The device is {device!r}, and the Ray cluster has no GPUs. "
                "Leave the device out, or add a node that has one."
            )

    def split(
        self, shards: Iterator[list[Document]], language: str, window: Window
    ) -> Iterator[Arrays]:
        return self._map(partial(split_shard, language=language, window=window), shards, 0)

    def encode(
        self, blocks: Iterator[list[str]], encoder: Encoder, advance: Advance
    ) -> Iterator[Vectors]:
        sizes: deque[int] = deque()
        work = _OnWorker(encoder.for_worker("cuda" if self._gpus else "cpu"))
        pieces = _cut(blocks, _GPU_PIECE if self._gpus else _CORE_PIECE, sizes)
        parts: list[Vectors] = []
        for vectors in self._map(work, pieces, self._gpus):
            parts.append(vectors)
            check_dimensions(parts[0], vectors)
            advance(len(vectors))
            if sum(map(len, parts)) == sizes[0]:
                sizes.popleft()
                yield np.concatenate(parts)
                parts = []

    def _map(self, work: Work, jobs: Iterator[Any], gpus: int) -> Iterator[Any]:
        # A stream that is left unfinished must stop before the connection closes.
        return self._streams.enter_context(closing(cluster_map(work, jobs, gpus=gpus)))


def _cut(texts: Iterator[list[str]], size: int, sizes: deque[int]) -> Iterator[list[str]]:
    for block in texts:
        sizes.append(len(block))
        yield from (block[piece] for piece in blocks(len(block), size))


class _OnWorker:
    """Encodes with an encoder that is made at the first call, on the worker's device."""

    def __init__(self, make: Callable[[], Encoder]) -> None:
        self._make = make

    def __call__(self, sentences: list[str]) -> Vectors:
        return self._encoder.encode(sentences, lambda _: None)

    @cached_property
    def _encoder(self) -> Encoder:
        return self._make()
