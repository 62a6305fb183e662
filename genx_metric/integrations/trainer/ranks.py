"""Sharing work among the processes of `torch.distributed`. One process alone is rank 0 of 1."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist

T = TypeVar("T")


def world_size() -> int:
    """How many processes work together."""
    return dist.get_world_size() if _joined() else 1


def rank() -> int:
    """This process's number among them."""
    return dist.get_rank() if _joined() else 0


def launched_first() -> bool:
    """Whether this process is rank 0, or will be when the launcher's processes have joined."""
    return rank() == 0 if _joined() else os.environ.get("RANK", "0") == "0"


def from_first(work: Callable[[], T]) -> T:
    """Do `work` in rank 0 alone, and give every process its result."""
    box: list[Any] = [work() if rank() == 0 else None]
    if world_size() > 1:
        dist.broadcast_object_list(box, src=0)
    return box[0]


def from_all(own: T) -> list[T]:
    """Every process's value, by rank."""
    values = [own] * world_size()
    if len(values) > 1:
        dist.all_gather_object(values, own)
    return values


def _joined() -> bool:
    return dist.is_available() and dist.is_initialized()
