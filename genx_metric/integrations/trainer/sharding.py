"""Running a model whose weights are divided among processes, as by FSDP or DeepSpeed."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_TRAINER_FLAGS = ("is_fsdp_enabled", "is_fsdp_xla_enabled", "is_deepspeed_enabled")


def is_sharded(model: Any, trainer: Any = None) -> bool:
    """Whether a forward pass needs every process, so that all must run the same batches.

    The Trainer and the model are asked, since `accelerate launch` leaves no trace in the arguments.
    """
    layout = getattr(getattr(trainer, "accelerator", None), "parallelism_config", None)
    return (
        any(getattr(trainer, flag, False) for flag in _TRAINER_FLAGS)
        or (layout is not None and layout.total_size > layout.dp_replicate_size)
        or bool(getattr(model, "tp_size", None))
        or any(_is_fsdp1(module) or _is_fsdp2(module) for module in model.modules())
        # The first marks a weight of ZeRO-3, and the second a DTensor.
        or any(hasattr(w, "ds_id") or hasattr(w, "device_mesh") for w in model.parameters())
    )


def compute_device(model: Any) -> torch.device:
    """Where a model wants its input. FSDP may keep the weights on the CPU between passes."""
    if _is_fsdp1(model):
        return model.compute_device
    mesh = getattr(next(model.parameters(), None), "device_mesh", None)
    if mesh is not None and mesh.device_type != model.device.type:
        return torch.device(mesh.device_type)
    return model.device


@contextmanager
def generating(model: Any) -> Iterator[None]:
    """Let `model.generate` work, though it bypasses the `forward` where FSDP gathers weights.

    Only the outermost unit's weights are gathered for the block. Each layer still gathers its own
    in turn, so a model that fits no single device can generate.
    """
    with ExitStack() as stack:
        if _is_fsdp1(model):
            stack.enter_context(model.summon_full_params(model, recurse=False, writeback=False))
        elif _is_fsdp2(model):
            stack.callback(reshard, model)
            if "generate" not in vars(model):
                torch.distributed.fsdp.register_fsdp_forward_method(model, "generate")
                stack.callback(vars(model).pop, "generate")
        yield


def reshard(model: Any) -> None:
    """Free the weights that FSDP2 keeps gathered for a backward pass that will not come."""
    for module in filter(_is_fsdp2, model.modules()):
        module.reshard()


def _is_fsdp1(module: object) -> bool:
    return _is_fsdp(module, "FullyShardedDataParallel")


def _is_fsdp2(module: object) -> bool:
    return _is_fsdp(module, "FSDPModule")


def _is_fsdp(module: object, name: str) -> bool:
    # Some builds of torch have no FSDP, and a model that uses it has imported it.
    return isinstance(module, getattr(sys.modules.get("torch.distributed.fsdp"), name, ()))
