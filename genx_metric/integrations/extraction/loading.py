"""A model and its tokenizer, from objects, a folder or the Hub, checked against each other."""

import os
from pathlib import Path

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
from genx_metric.encoders.devices import DEVICE_FAULTS, gist
from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.integrations.extraction.vocabulary import Vocabulary

_LOADING_FAULTS = (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError)
_FEWEST_TOKENS = 8
"""From a folder without a tokenizer's files, transformers makes one with hardly any."""
_MOST_SPARE_TOKENS = 2048
_OWN_TOKENIZER = "Pass the tokenizer that it was trained with, as `tokenizer` (--tokenizer)."


def load(model: object, tokenizer: object, device: object) -> tuple[PreTrainedModel, Vocabulary]:
    """Open whichever of the two is a name or a path."""
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = _tokenizer([_location(tokenizer)])
    if isinstance(model, str | os.PathLike):
        model, tokenizer = _open(_location(model), tokenizer, device_name(device))
    elif device is not None:
        raise InputError("`device` is for a model that GenX loads. Move yours with model.to().")
    check_generates(model)
    if tokenizer is None:
        tokenizer = _tokenizer([getattr(model, "name_or_path", "")])
    vocabulary = Vocabulary(tokenizer)
    check_fit(model, vocabulary)
    return model, vocabulary


def check_generates(model: object) -> None:
    """Refuse what is no language model."""
    if not (isinstance(model, torch.nn.Module) and getattr(model, "generation_config", None)):
        raise InputError(
            f"A {type(model).__name__} cannot generate text. Pass a model with `generate`, such as "
            "one from AutoModelForCausalLM or AutoModelForSeq2SeqLM, or its folder."
        )


def check_fit(model: PreTrainedModel, vocabulary: Vocabulary) -> None:
    """Refuse another model's tokenizer, with which nothing would seem memorized."""
    size, own = model.config.get_text_config().vocab_size, vocabulary.size
    ends = model.generation_config.eos_token_id
    # Vocabularies are padded to a round size, and a padding token may have no embedding.
    if (
        own - len(vocabulary.tokenizer.get_added_vocab()) > size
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


def _open(name: str, tokenizer: object, device: str | None) -> tuple[PreTrainedModel, object]:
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
        tokenizer = _tokenizer([name, base]) if tokenizer is None else tokenizer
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


def _tokenizer(places: list[str | None]) -> PreTrainedTokenizerBase:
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
