"""Any sentence-transformers model: by name, from a folder, or as an object."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xxhash

from genx_metric.encoders.base import DEVICE_FAULTS, Advance, Encoder, EncoderInfo, device_error
from genx_metric.encoders.downloads import (
    Snapshot,
    cached_snapshot,
    fetch_settings,
    link_transformer_files,
)
from genx_metric.errors import EncoderError
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.sentences import Window

_STEP_SIZE = 512

_SIMILARITY_PROMPTS = ("sts", "similarity", "sentence-similarity", "text-matching", "clustering")
_DOCUMENT_PROMPTS = ("document", "passage", "corpus")
_UNDECLARED = {
    re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)"): "query: ",
    re.compile(r"nomic-embed-text|modernbert-embed"): "clustering: ",
}
"""Families whose files may name no prompt, though they were trained with one."""


def named_encoder(name: str, revision: str | None, device: str | None) -> Encoder:
    """A model from a folder or from the Hub, on a GPU where there is one."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return _hub_encoder(name, revision, device)
    # Not cached: training may write new weights to the same folder.
    name = str(folder.resolve())
    model = _load(name, device=device)
    return _identified(model, EncoderInfo("model", name, _digest(model)))


def object_encoder(model: Any, device: str | None) -> Encoder:
    """A model that the caller has loaded. It stays on its own device unless one is named."""
    tokenizer = getattr(model, "tokenizer", None)
    name = getattr(tokenizer, "name_or_path", None) or type(model).__name__
    return _identified(model, EncoderInfo("object", name, _digest(model)), device)


@lru_cache(maxsize=2)
def _hub_encoder(name: str, revision: str | None, device: str | None) -> Encoder:
    # A downloaded model is used as it is: that needs no network, and keeps scores comparable.
    if (snapshot := cached_snapshot(name, revision)) is None:
        _load(name, device="cpu", revision=revision)
        snapshot = cached_snapshot(name, revision)
    name, commit = snapshot or (name, revision)
    if snapshot:
        fetch_settings(snapshot)
    try:
        model = _load(name, device=device, revision=commit, local_files_only=bool(snapshot))
    except EncoderError:
        model = _load(name, device=device, revision=commit)  # a download that broke off
    return _identified(model, EncoderInfo("model", name, commit))


def _identified(model: Any, info: EncoderInfo, device: str | None = None) -> Encoder:
    info = replace(info, prefix=expected_prefix(model, info.name), settings=_settings_digest(model))
    return ModelEncoder(model, info, device)


def _load(name: str, **options: Any) -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, **options)
    except Exception as error:  # Each library below this one has exceptions of its own.
        raise EncoderError(
            f"Cannot load the encoder {name!r}: {error}\nCheck the name or folder and the device. "
            "A model's first use needs access to huggingface.co."
        ) from error


def _digest(model: Any) -> str:
    import torch

    digest = xxhash.xxh3_128(_settings(model))
    for weights in model.state_dict().values():
        if isinstance(weights, torch.Tensor):
            digest.update(weights.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _settings(model: Any) -> bytes:
    """All but the weights that a model's vectors depend on."""
    width = f" {model.truncate_dim}" if model.truncate_dim else ""
    return f"{model!r} {model.max_seq_length} {_prompt(model)}{width}".encode()


def _settings_digest(model: Any) -> str:
    return xxhash.xxh3_64_hexdigest(_settings(model))


def _prompt(model: Any) -> str:
    return model.prompts.get(model.default_prompt_name) or ""


class ModelEncoder(Encoder):
    """A loaded `SentenceTransformer`. Without a `device`, it runs where it is."""

    def __init__(self, model: Any, info: EncoderInfo, device: str | None = None) -> None:
        self.info, self._model, self._device = info, model, device
        tokenizer, length = getattr(model, "tokenizer", None), model.max_seq_length
        if (
            tokenizer is not None
            and getattr(tokenizer, "is_fast", False)
            and isinstance(length, int)
        ):
            overhead = len(tokenizer(info.prefix or _prompt(model))["input_ids"])
            self.window = Window(max(1, length - overhead), partial(_token_starts, tokenizer))

    def embed(self, sentences: list[str], advance: Advance) -> object:
        order = np.argsort([-len(sentence) for sentence in sentences], kind="stable")
        parts = []
        for rows in np.split(order, range(_STEP_SIZE, len(order), _STEP_SIZE)):
            texts = [replace_surrogates(sentences[row]) for row in rows]
            parts.append(_encode(self._model, self._device, texts, self.info.prefix))
            advance(len(rows))
        return np.concatenate(parts)[np.argsort(order)]

    def variants(self, wanted: EncoderInfo) -> Iterator[tuple[Encoder, str]]:
        bare = replace(self.info, prefix="")
        if self.info.prefix and not wanted.prefix:
            yield ModelEncoder(self._model, bare, self._device), f"the prefix {self.info.prefix!r}"
        is_same = (wanted.kind, wanted.name, wanted.revision) == ("model", bare.name, bare.revision)
        if is_same and not Path(bare.name).is_dir():
            # So sentence-transformers loads a download that lacks its own files.
            model = _with_mean_pooling(Snapshot(bare.name, str(bare.revision)), self._model.device)
            info = replace(bare, prefix=wanted.prefix, settings=_settings_digest(model))
            yield ModelEncoder(model, info), "the model's own pooling and window"

    def for_worker(self, device: str) -> Callable[[], Encoder]:
        """The weights travel along, so that a worker needs no copy of the model's folder."""
        import torch
        from ray import cloudpickle

        torch.save(self._model, saved := io.BytesIO(), pickle_module=cloudpickle)
        return partial(_unpickled, saved.getvalue(), self.info, device)


def _with_mean_pooling(snapshot: Snapshot, device: object) -> Any:
    with TemporaryDirectory(prefix="genx-", ignore_cleanup_errors=True) as folder:
        link_transformer_files(snapshot, Path(folder))
        return _load(folder, device=str(device))


def _unpickled(saved: bytes, info: EncoderInfo, device: str) -> Encoder:
    import torch

    model = torch.load(io.BytesIO(saved), map_location="cpu", weights_only=False)
    return ModelEncoder(model, info, device)


def _token_starts(tokenizer: Any, text: str) -> list[int]:
    found = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    return [start for start, _ in found["offset_mapping"]]


def _encode(model: Any, device: str | None, texts: list[str], prefix: str) -> Any:
    import torch

    place, was_training = device or str(model.device), model.training
    batch_size = 32 if place == "cpu" else 128
    try:
        # A caller's mixed precision would move the distances, and stay in the cached index.
        with torch.autocast(torch.device(place).type, enabled=False):
            return model.encode(
                texts,
                prompt=prefix or None,
                batch_size=batch_size,
                device=device,
                show_progress_bar=False,
            )
    except DEVICE_FAULTS as error:
        if place == "cpu":
            raise
        raise device_error(place, error) from error
    finally:
        model.train(was_training)


def expected_prefix(model: Any, name: str) -> str:
    """Choose what goes before each sentence, on both sides alike. The first fitting case decides.

    A default prompt is applied by the model itself. Next come a prompt for similarity, the prefix
    of a known family, and the prompt for queries if there is one for documents too. To choose
    another or none, pass a `SentenceTransformer` that has a `default_prompt_name`.
    """
    if model.default_prompt_name is not None:
        return ""
    prompts = {key.lower(): prompt for key, prompt in model.prompts.items() if prompt}
    if declared := next(filter(None, map(prompts.get, _SIMILARITY_PROMPTS)), None):
        return declared
    base = getattr(model.model_card_data, "base_model", None)
    for family, prefix in _UNDECLARED.items():
        if any(family.search(own.lower()) for own in (name, base) if isinstance(own, str)):
            return prefix
    # A model that has a prompt for queries alone reads other text as it stands.
    return prompts.get("query", "") if any(map(prompts.get, _DOCUMENT_PROMPTS)) else ""
