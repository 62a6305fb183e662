"""Loading and checking a language model, and running it without changing it."""

import os
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import find_adapter_config_file, is_peft_available

from genx_metric.config.options import device_name
from genx_metric.encoders.base import DEVICE_FAULTS, gist
from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.extraction.tokenization import ModelTokenizer

_LOADING_FAULTS = (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError)
_FEWEST_TOKENS = 8
"""From a folder without a tokenizer's files, transformers makes one with hardly any."""
_MOST_SPARE_TOKENS = 2048
_OWN_TOKENIZER = "Pass the tokenizer that it was trained with, as `tokenizer` (--tokenizer)."

_CPU = torch.device("cpu")


def load_model(
    model: object, tokenizer: object, device: object
) -> tuple[PreTrainedModel, ModelTokenizer]:
    """A model and its tokenizer, checked against each other. Names and paths are opened."""
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = _load_tokenizer([_location(tokenizer)])
    if isinstance(model, str | os.PathLike):
        model, tokenizer = _open_model(_location(model), tokenizer, device_name(device))
    elif device is not None:
        raise InputError("`device` is for a model that GenX loads. Move yours with model.to().")
    check_generates(model)
    if tokenizer is None:
        tokenizer = _load_tokenizer([getattr(model, "name_or_path", "")])
    wrapped = ModelTokenizer(tokenizer)
    check_fit(model, wrapped)
    return model, wrapped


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
            f"together. {_OWN_TOKENIZER}"
        )


def _location(name: str | os.PathLike[str]) -> str:
    path = Path(name).expanduser()
    if path.is_dir():
        return str(path)
    is_hub_name = isinstance(name, str) and name.count("/") <= 1 and name[:1].isalnum()
    if path.exists() or not is_hub_name:
        raise InputError(
            f"There is no folder {str(name)!r}. Name the one that `save_pretrained` wrote, or a "
            "model on the Hub."
        )
    return str(name)


def _open_model(name: str, tokenizer: object, device: str | None) -> tuple[PreTrainedModel, object]:
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        base = _base_of(name)
        config = AutoConfig.from_pretrained(base or name)
        kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        # Half precision is slow on a CPU.
        dtype = torch.float32 if device == "cpu" else "auto"
        model, loaded = kind.from_pretrained(base or name, dtype=dtype, output_loading_info=True)
        if missing := sorted(loaded["missing_keys"]):
            raise ValueError(f"It has no weights for {missing[0]}, so it is no text generator")
        tokenizer = _load_tokenizer([name, base]) if tokenizer is None else tokenizer
        model = _with_adapter(model, name) if base else model
    except InputError:
        raise
    except _LOADING_FAULTS as error:
        raise InputError(
            f"Cannot load the model {name!r}: {gist(error)} Name a folder that `save_pretrained` "
            "wrote or a model on the Hub, or load it yourself and pass it to find_extractable."
        ) from error
    try:
        return model.to(device), tokenizer
    except DEVICE_FAULTS as error:
        raise InputError(
            f"Cannot put the model on the device {device!r}: {gist(error)} Choose one that is "
            'there and has room, or pass device="cpu" (--device cpu).'
        ) from error


def _base_of(name: str) -> str | None:
    """The base model, if `name` is an adapter."""
    if find_adapter_config_file(name) is None:
        return None
    if not is_peft_available():
        raise MissingDependencyError(f"{name} is an adapter, which needs PEFT: pip install peft")
    from peft import PeftConfig

    if base := PeftConfig.from_pretrained(name).base_model_name_or_path:
        return _location(base)
    raise ValueError("Its adapter_config.json names no base model")


def _with_adapter(model: PreTrainedModel, name: str) -> PreTrainedModel:
    from peft import PeftModel, load_peft_weights

    # An adapter that was trained with new tokens holds the enlarged embeddings.
    embeddings = model.get_input_embeddings()
    path = next(path for path, module in model.named_modules() if module is embeddings)
    for key, weights in load_peft_weights(name, device="cpu").items():
        is_table = f"{path}." in key and key.endswith(".weight") and "lora_" not in key
        if is_table and len(weights) != len(embeddings.weight):
            model.resize_token_embeddings(len(weights), mean_resizing=False)
    return PeftModel.from_pretrained(model, name)


def _load_tokenizer(places: list[str | None]) -> PreTrainedTokenizerBase:
    """The tokenizer of the first place that has one."""
    for place in filter(None, places):
        try:
            found = AutoTokenizer.from_pretrained(place)
        except _LOADING_FAULTS:
            continue
        if len(found) - len(found.get_added_vocab()) >= _FEWEST_TOKENS:
            return found
    where = f"in {places[0]!r}" if places[0] else "saved with the model"
    raise InputError(f"There is no tokenizer {where}. {_OWN_TOKENIZER}")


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
