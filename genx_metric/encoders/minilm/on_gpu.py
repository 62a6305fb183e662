"""The default model on torch, in float32, for a GPU.

sentence-transformers would take seconds longer to import, and would need files that a first run on
a CPU has not downloaded, so it would fail offline. The caller's TF32 setting reaches it, and
autocast does not.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from genx_metric.encoders.base import Vectors
from genx_metric.encoders.minilm import published
from genx_metric.encoders.minilm.published import EPSILON, HEADS, LAYERS, WIDTH

_BATCH_TOKENS = 8192
"""A batch's widest state is then 50 MB, so that a training run keeps its memory."""


def embed(sentences: list[str], device: str) -> Vectors:
    """The mean of each sentence's token vectors."""
    token_ids = published.tokenize(sentences)
    lengths = np.array([*map(len, token_ids)])
    order = np.argsort(-lengths, kind="stable")
    real = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros(real.shape, np.int32)
    padded[real] = np.fromiter(chain.from_iterable(token_ids), np.int32)
    place = torch.empty(0, device=device).device  # "cuda" is whichever GPU is current.
    weights = _weights(place)
    with torch.inference_mode(), torch.autocast(place.type, enabled=False):
        ids, mask = (torch.from_numpy(array[order]).to(place) for array in (padded, real))
        means = [_means(weights, ids[part], mask[part]) for part in _batches(lengths[order])]
        return torch.cat(means).cpu().numpy()[np.argsort(order)]


def _batches(lengths: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    """Rows of sentences that are sorted longest first, and the columns that they fill."""
    start = 0
    while start < len(lengths):
        width = int(lengths[start])
        end = start + _BATCH_TOKENS // width
        yield slice(start, end), slice(width)
        start = end


def _means(weights: dict[str, torch.Tensor], ids: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    def linear(name: str, state: torch.Tensor) -> torch.Tensor:
        return functional.linear(state, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def normalize(name: str, state: torch.Tensor) -> torch.Tensor:
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(state, (WIDTH,), scale, shift, EPSILON)

    def attend(name: str, state: torch.Tensor) -> torch.Tensor:
        parts = (linear(f"{name}.{part}", state) for part in ("query", "key", "value"))
        queries, keys, values = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, real[:, None, None])
        return mixed.transpose(1, 2).flatten(2)

    def add(name: str, state: torch.Tensor, update: torch.Tensor) -> torch.Tensor:
        return normalize(name, state + linear(f"{name}.dense", update))

    words = functional.embedding(ids, weights["embeddings.word_embeddings.weight"])
    positions = weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
    segment = weights["embeddings.token_type_embeddings.weight"][0]
    state = normalize("embeddings", words + (positions + segment))
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        state = add(f"{name}.attention.output", state, attend(f"{name}.attention.self", state))
        wide = functional.gelu(linear(f"{name}.intermediate.dense", state))
        state = add(f"{name}.output", state, wide)
    return (state * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True)


@cache
def _weights(device: torch.device) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(a).to(device) for name, a in published.read_weights().items()}
