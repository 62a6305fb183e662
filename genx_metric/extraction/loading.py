"""Opening a model, an adapter on the model that it was trained on, and their tokenizer."""

import os
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GenerationMixin,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import find_adapter_config_file, is_peft_available

from genx_metric._utils.notes import Note, note
from genx_metric.config.options import device_name
from genx_metric.encoders.base import DEVICE_FAULTS, gist
from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.extraction.chat_template import TemplateClock
from genx_metric.extraction.models import OWN_TOKENIZER, check_fit, check_generates
from genx_metric.extraction.tokenization import ModelTokenizer, find_tokenizer

_LOADING_FAULTS = (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError)
_FEWEST_TOKENS = 8
"""From a folder without a tokenizer's files, transformers makes one with hardly any."""


def load_model(
    model: object, tokenizer: object, device: object, clock: TemplateClock
) -> tuple[PreTrainedModel, ModelTokenizer]:
    """A model and its tokenizer, checked against each other. Names and paths are opened."""
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = _load_tokenizer({_location(tokenizer): None})
    if isinstance(model, str | os.PathLike):
        model, tokenizer = _open_model(_location(model), tokenizer, device_name(device))
    elif device is not None:
        raise InputError("`device` is for a model that GenX loads. Move yours with model.to().")
    check_generates(model)
    if tokenizer is None:
        tokenizer = _load_tokenizer({getattr(model, "name_or_path", ""): None})
    wrapped = ModelTokenizer(tokenizer, clock)
    check_fit(model, wrapped)
    _note_idle_adapter(model)
    return model, wrapped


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
    # Half precision is slow on a CPU.
    dtype = torch.float32 if device == "cpu" else "auto"
    places: dict[str, str | None] = {name: None}
    try:
        if adapter := _adapter_config(name):
            base = _location(adapter.base_model_name_or_path)
            places[base] = adapter.revision
            model = _adapted_model(name, adapter, base, dtype)
        else:
            config = AutoConfig.from_pretrained(name)
            model = _whole_model(_classes(config, [])[0], name, dtype=dtype)
    except (InputError, MissingDependencyError):
        raise
    except ImportError as error:
        raise _missing_package(f"The model {name!r}", error) from error
    except _LOADING_FAULTS as error:
        raise InputError(
            f"Cannot load the model {name!r}: {gist(error)} Name a folder that `save_pretrained` "
            "wrote or a model on the Hub, or load it yourself and pass it to find_extractable."
        ) from error
    tokenizer = _load_tokenizer(places) if tokenizer is None else tokenizer
    try:
        return model.to(device), tokenizer
    except (*DEVICE_FAULTS, ValueError) as error:  # Some quantized models cannot be moved.
        raise InputError(
            f"Cannot put the model on the device {device!r}: {gist(error)} Choose one that is "
            'there and has room, or pass device="cpu" (--device cpu).'
        ) from error


def _missing_package(what: str, error: ImportError) -> MissingDependencyError:
    """The library's own message names the package, and mostly how to install it."""
    message = " ".join(str(error).split())
    return MissingDependencyError(f"{what} needs a package that is missing. {message}")


def _classes(config: Any, preferred: list[str | None]) -> list[Any]:
    """The classes that can generate with a checkpoint. Those that are named come first.

    One checkpoint may have two, with and without its vision tower, whose modules differ in name.
    """
    mapping, auto = MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM
    if config.is_encoder_decoder:
        mapping, auto = MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING, AutoModelForSeq2SeqLM
    usual = mapping[type(config)].__name__ if type(config) in mapping else None
    names = dict.fromkeys(filter(None, [*preferred, usual, *(config.architectures or ())]))
    found = [auto if name == usual else getattr(transformers, name, object) for name in names]
    return [kind for kind in found if kind is auto or issubclass(kind, GenerationMixin)] or [auto]


def _whole_model(kind: Any, name: str, **settings: object) -> PreTrainedModel:
    model, loaded = kind.from_pretrained(name, output_loading_info=True, **settings)
    if missing := sorted(loaded["missing_keys"]):
        raise ValueError(f"It has no weights for {missing[0]}, so it is no text generator")
    return model


def _adapter_config(name: str) -> Any:
    """Its `PeftConfig`, if `name` is an adapter."""
    if find_adapter_config_file(name) is None:
        return None
    if not is_peft_available():
        raise MissingDependencyError(f"{name} is an adapter, which needs PEFT: pip install peft")
    from peft import PeftConfig

    config = PeftConfig.from_pretrained(name)
    if not config.base_model_name_or_path:
        raise ValueError("Its adapter_config.json names no base model")
    return config


def _adapted_model(name: str, adapter: Any, base: str, dtype: object) -> PreTrainedModel:
    """The adapter on the first class that it fits. TRL trains the one that the config names."""
    if adapter.revision is None and not Path(base).is_dir():
        finding = f"The adapter names no revision of {base}, so the latest was loaded."
        advice = "If it was trained on another, set `revision` in its adapter_config.json."
        note(Note(finding, kind="caveat", advice=advice), quiet=True)
    config = AutoConfig.from_pretrained(base, revision=adapter.revision)
    recorded = (adapter.auto_mapping or {}).get("base_model_class")
    faults = []
    for kind in _classes(config, [recorded, *(config.architectures or ())]):
        model = _whole_model(kind, base, dtype=dtype, revision=adapter.revision)
        label = type(model).__name__
        try:
            return _with_adapter(model, name)
        except _LOADING_FAULTS as error:
            faults.append(f"As a {label}: {gist(error)}")
        del model  # The next needs its memory.
    raise InputError(
        f"The adapter {name!r} does not fit its base model {base!r}. {' '.join(faults)} Correct "
        "its adapter_config.json, or load it as in training and pass it to find_extractable."
    )


def _with_adapter(model: PreTrainedModel, name: str) -> PreTrainedModel:
    from peft import PeftModel, load_peft_weights

    # An adapter that was trained with new tokens holds the enlarged embeddings.
    embeddings = model.get_input_embeddings()
    path = next(path for path, module in model.named_modules() if module is embeddings)
    for key, weights in load_peft_weights(name, device="cpu").items():
        is_table = f"{path}." in key and key.endswith(".weight") and "lora_" not in key
        if is_table and len(weights) != len(embeddings.weight):
            model.resize_token_embeddings(len(weights), mean_resizing=False)
    # PEFT at most warns of weights that it could not place, and only `load_adapter` lists them.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*adapter keys")
        adapted = PeftModel.from_pretrained(model, name, torch_device="cpu")
        loaded = adapted.load_adapter(name, adapted.active_adapter, torch_device="cpu")
    if missing := loaded.missing_keys:
        raise ValueError(f"It lacks {len(missing):,} adapter weights, such as {missing[0]}")
    if spare := [key for key in loaded.unexpected_keys if "." in key]:  # Soft prompts have none.
        raise ValueError(f"{len(spare):,} adapter weights have no place, such as {spare[0]}")
    return adapted


def _note_idle_adapter(model: Any) -> None:
    """LoRA's B matrices start at 0, where they stay if the saved weights were not applied."""
    matrices = [w for name, w in model.named_parameters() if ".lora_B." in name and not w.is_meta]
    if matrices and not any(matrix.any() for matrix in matrices):
        finding = (
            "The LoRA adapter changes nothing, so its base model was tested. It is untrained, or "
            "was loaded on another class of model than it was trained on."
        )
        note(Note(finding, kind="unread", advice="Pass the adapter's folder as the model."))


def _load_tokenizer(revisions: dict[str, str | None]) -> PreTrainedTokenizerBase:
    """The tokenizer of the first place that has one, at that place's revision."""
    for place in filter(None, revisions):
        try:
            loaded = AutoTokenizer.from_pretrained(place, revision=revisions[place] or "main")
        except ImportError as error:
            raise _missing_package(f"The tokenizer in {place!r}", error) from error
        except _LOADING_FAULTS:
            continue
        found = find_tokenizer(loaded, None)
        if len(found) - len(found.get_added_vocab()) >= _FEWEST_TOKENS:
            return found
    first = next(iter(revisions))
    where = f"in {first!r}" if first else "saved with the model"
    raise InputError(f"There is no tokenizer {where}. {OWN_TOKENIZER}")
