"""A build's two long jobs, as work that can be sent to another machine."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from genx_metric._utils.ray.connection import connected
from genx_metric._utils.ray.stream import Work, cluster_map
from genx_metric.corpus.strings import Arrays, blocks
from genx_metric.encoders.base import Advance, Encoder, Vectors, check_dimensions
from genx_metric.encoders.default import default_encoder
from genx_metric.encoders.models import object_encoder
from genx_metric.errors import InputError
from genx_metric.index.workers import Workers, split_shard
from genx_metric.inputs import Document

_CORE_PIECE, _GPU_PIECE = 1024, 4096
"""Sentences in a job: seconds of work, so that even a sketch's sample reaches many workers."""


@contextmanager
def ray_workers(address: str, device: str | None) -> Iterator[Workers]:
    """The cluster at HOST:PORT, or "auto". A connection that the caller has made stays open."""
    with connected(address), ExitStack() as streams:
        yield RayWorkers(device, streams)


class RayWorkers:
    """The connected cluster's cores, and its GPUs unless the device is "cpu"."""

    def __init__(self, device: str | None, streams: ExitStack) -> None:
        import ray

        resources = ray.cluster_resources()
        self._gpus = 0 if device == "cpu" else int(resources.get("GPU", 0))
        self._streams = streams
        if resources.get("CPU", 0) < 1:
            raise InputError(
                "The Ray cluster has no CPUs to work on. Add a node with "
                "`ray start --address HOST:PORT`, without `--num-cpus 0`."
            )
        if device not in (None, "cpu") and not self._gpus:
            raise InputError(
                f"The device is {device!r}, and the Ray cluster has no GPUs. "
                "Leave the device out, or add a node that has one."
            )

    def split(
        self, shards: Iterator[list[Document]], language: str, encoder: Encoder
    ) -> Iterator[Arrays]:
        return self._map(partial(split_shard, language=language, window=encoder.window), shards, 0)

    def encode(
        self, blocks: Iterator[list[str]], encoder: Encoder, advance: Advance
    ) -> Iterator[Vectors]:
        sizes: deque[int] = deque()
        work = _PortableEncoder(encoder, "cuda" if self._gpus else "cpu")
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


class _PortableEncoder:
    """An encoder that leaves this machine's device behind, and takes up a worker's."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self._info, self._device = encoder.info, device
        self._function = encoder if encoder.info.kind == "function" else None
        self._model = _Model(encoder) if encoder.info.kind in ("model", "object") else None

    def __call__(self, sentences: list[str]) -> Vectors:
        return self._encoder.encode(sentences, lambda _: None)

    @cached_property
    def _encoder(self) -> Encoder:
        if self._model is not None:
            return replace(object_encoder(self._model, self._device), info=self._info)
        return self._function or default_encoder(self._device)


class _Model:
    """Unpickles as the encoder's torch model, on the CPU. A worker needs no copy of its folder."""

    def __init__(self, encoder: Encoder) -> None:
        assert isinstance(encoder.embed, partial)
        self._model = encoder.embed.args[0]

    def __reduce__(self) -> tuple[Any, ...]:
        import torch
        from ray import cloudpickle

        torch.save(self._model, saved := io.BytesIO(), pickle_module=cloudpickle)
        return _load_model, (saved.getvalue(),)


def _load_model(saved: bytes) -> Any:
    import torch

    return torch.load(io.BytesIO(saved), map_location="cpu", weights_only=False)
