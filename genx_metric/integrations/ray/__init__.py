"""Splitting and encoding on a Ray cluster. The calling process reads the corpus and writes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from genx_metric.index.workers import Workers
from genx_metric.integrations.ray.connection import connected
from genx_metric.integrations.ray.workers import RayWorkers


@contextmanager
def ray_workers(address: str, device: str | None) -> Iterator[Workers]:
    """The cluster at HOST:PORT, or "auto". A connection that the caller has made stays open."""
    with connected(address), ExitStack() as streams:
        yield RayWorkers(device, streams)
