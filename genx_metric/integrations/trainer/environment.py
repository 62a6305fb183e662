"""The training run that GenX works inside: its Trainer, its processes and its sharded weights.

One process alone is rank 0 of 1.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from genx_metric.extraction.models import is_fsdp1, is_fsdp2

T = TypeVar("T")

_TRAINER_FLAGS = ("is_fsdp_enabled", "is_fsdp_xla_enabled", "is_deepspeed_enabled")


def calling(kind: type) -> Any:
    """The nearest caller of this class, or None: the Trainer does not pass all its parts on."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if isinstance(owner := frame.f_locals.get("self"), kind):
            return owner
    return None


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


def is_sharded(model: Any, trainer: Any = None) -> bool:
    """Whether a forward pass needs every process, so that all must run the same batches.

    The Trainer and the model are asked, since `accelerate launch` leaves no trace in the arguments.
    """
    layout = getattr(getattr(trainer, "accelerator", None), "parallelism_config", None)
    return (
        any(getattr(trainer, flag, False) for flag in _TRAINER_FLAGS)
        or (layout is not None and layout.total_size > layout.dp_replicate_size)
        or bool(getattr(model, "tp_size", None))
        or any(is_fsdp1(module) or is_fsdp2(module) for module in model.modules())
        # The first marks a weight of ZeRO-3, and the second a DTensor.
        or any(hasattr(w, "ds_id") or hasattr(w, "device_mesh") for w in model.parameters())
    )


@contextmanager
def generating(model: Any) -> Iterator[None]:
    """Let `model.generate` work, though it bypasses the `forward` where FSDP gathers weights.

    Only the outermost unit's weights are gathered for the block. Each layer still gathers its own
    in turn, so a model that fits no single device can generate.
    """
    with ExitStack() as stack:
        if is_fsdp1(model):
            stack.enter_context(model.summon_full_params(model, recurse=False, writeback=False))
        elif is_fsdp2(model):
            stack.callback(reshard, model)
            if "generate" not in vars(model):
                torch.distributed.fsdp.register_fsdp_forward_method(model, "generate")
                stack.callback(vars(model).pop, "generate")
        yield


def reshard(model: Any) -> None:
    """Free the weights that FSDP2 keeps gathered for a backward pass that will not come."""
    for module in filter(is_fsdp2, model.modules()):
        module.reshard()
