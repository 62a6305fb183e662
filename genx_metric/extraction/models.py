"""Checking a language model, and running it without changing it."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from genx_metric.errors import InputError
from genx_metric.extraction.tokenization import ModelTokenizer

OWN_TOKENIZER = "Pass the tokenizer that it was trained with, as `tokenizer` (--tokenizer)."
_MOST_SPARE_TOKENS = 2048
_CPU = torch.device("cpu")


def check_generates(model: object) -> None:
    """Refuse what is no language model."""
    if not (isinstance(model, torch.nn.Module) and getattr(model, "generation_config", None)):
        raise InputError(
            f"A {type(model).__name__} cannot generate text. Pass a model with `generate`, such as "
            "one from AutoModelForCausalLM or AutoModelForSeq2SeqLM, or its folder."
        )


def check_fit(model: PreTrainedModel, tokenizer: ModelTokenizer) -> None:
    """Refuse another model's tokenizer, with which nothing would seem memorized."""
    size, own = model.config.get_text_config().vocab_size, tokenizer.size
    ends = model.generation_config.eos_token_id
    # Vocabularies are padded to a round size, and a padding token may have no embedding.
    if (
        own - len(tokenizer.raw.get_added_vocab()) > size
        or size > max(2 * own, own + _MOST_SPARE_TOKENS)
        or any(own <= (end or 0) < size for end in (ends if isinstance(ends, list) else [ends]))
    ):
        raise InputError(
            f"The tokenizer has {own:,} tokens and the model {size:,}, so they do not belong "
            f"together. {OWN_TOKENIZER}"
        )


def is_causal(model: Any) -> bool:
    """Whether a model continues its input, unlike an encoder-decoder."""
    return not getattr(getattr(model, "config", None), "is_encoder_decoder", False)


def context_length(model: Any) -> int | None:
    """How many tokens a model holds, less those of a soft prompt; None if it has no limit."""
    config = getattr(model.config, "text_config", None) or model.config
    positions = getattr(config, "max_position_embeddings", None) or 0
    adapter = getattr(model, "active_peft_config", None)
    return positions - (getattr(adapter, "num_virtual_tokens", 0) or 0) if positions > 0 else None


def compute_device(model: Any) -> torch.device:
    """Where a model wants its input. FSDP may keep the weights on the CPU between passes."""
    if is_fsdp1(model):
        return model.compute_device
    mesh = getattr(next(model.parameters(), None), "device_mesh", None)
    if mesh is not None and mesh.device_type != model.device.type:
        return torch.device(mesh.device_type)
    return model.device


def is_fsdp1(module: object) -> bool:
    """Whether a module is wrapped by the first version of FSDP."""
    return _is_fsdp(module, "FullyShardedDataParallel")


def is_fsdp2(module: object) -> bool:
    """Whether a module is sharded by `fully_shard`."""
    return _is_fsdp(module, "FSDPModule")


def _is_fsdp(module: object, name: str) -> bool:
    # Some builds of torch have no FSDP, and a model that uses it has imported it.
    return isinstance(module, getattr(sys.modules.get("torch.distributed.fsdp"), name, ()))


def padded(
    rows: Sequence[Sequence[int]], device: torch.device, *, left: bool = False, filler: int = 0
) -> tuple[torch.Tensor, torch.Tensor]:
    """Rows of ids as one tensor, and their attention mask."""
    width = max(map(len, rows))
    ids, mask = torch.zeros((2, len(rows), width), dtype=torch.long)
    ids.fill_(filler)
    for number, row in enumerate(rows):
        place = slice(width - len(row), width) if left else slice(len(row))
        ids[number, place], mask[number, place] = torch.tensor(row), 1
    return ids.to(device), mask.to(device)


@contextmanager
def own_randomness(device: torch.device = _CPU, seed: int | None = None) -> Iterator[None]:
    """Put back Python's, NumPy's and torch's random states after the block. `seed` seeds torch."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    on_cpu = device.type == "cpu"
    # `torch.manual_seed` reaches every accelerator, not only the model's.
    devices = [] if on_cpu else range(torch.get_device_module(device).device_count())
    try:
        with torch.random.fork_rng(devices, device_type=device.type):
            if seed is not None:
                (torch.default_generator if on_cpu else torch).manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Evaluation mode for the block. Each module gets its own mode back, frozen ones too."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:  # parents come first, so their children have the last word
            if module.training != training:
                module.train(training)
