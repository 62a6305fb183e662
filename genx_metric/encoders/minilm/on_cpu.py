"""The default model on ONNX Runtime, without torch, as a graph made from its published weights.

Sentences of one length run together in small batches, one single-threaded call a core. There is no
padding and no mask, a batch stays in the core's cache, and no core waits for another. The graph
computes what the model does, with less work than a general export:

- The first layer's queries, keys and values are linear in a token's and a position's embedding,
  but for one scale. So they are looked up, in a table of the distinct tokens at hand.
- A residual is the starting value of a matrix product, and that product's bias is moved into the
  normalization before it. No addition is left as a pass of its own.

It stays in float32, because 8-bit weights move the distances.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric.encoders.base import Advance, Vectors
from genx_metric.encoders.minilm.onnx_writer import Graph
from genx_metric.encoders.minilm.published import (
    EPSILON,
    HEADS,
    WIDTH,
    read_weights,
    tokenize,
)
from genx_metric.runtime.executor import in_threads

_BATCH_TOKENS = 360

Array = NDArray[Any]
Weights = Mapping[str, Array]

_INPUT = "embedded"


def embed(sentences: list[str], advance: Advance) -> Vectors:
    """The mean of each sentence's token vectors."""
    token_ids, vectors = tokenize(sentences), np.empty((len(sentences), WIDTH), np.float32)
    for batch, result in _model().run(token_ids):
        vectors[batch] = result
        advance(len(batch))
    return vectors


class Network:
    """Some MiniLM's weights, ready to run. Unless it is `pooled`, it gives each token's vector."""

    def __init__(self, weights: Weights, *, pooled: bool) -> None:
        self._embedder = _Embedder(weights)
        self._session = open_session(_build_graph(weights, pooled))

    def run(self, token_ids: list[list[int]]) -> Iterator[tuple[list[int], Vectors]]:
        """For each batch, its sentences' numbers and their vectors."""
        distinct = np.array(sorted(set(chain.from_iterable(token_ids))))
        table = self._embedder.table(distinct)

        def run(batch: list[int]) -> Vectors:
            rows = distinct.searchsorted([token_ids[number] for number in batch])
            return self._session.run(None, {_INPUT: self._embedder.embed(table, rows)})[0]

        batches = list(batches_of(token_ids))
        return zip(batches, in_threads(run, batches), strict=True)


def open_session(graph: bytes) -> Any:
    """A session that runs a graph as it is, in the thread that calls it."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def batches_of(token_ids: list[list[int]]) -> Iterator[list[int]]:
    """The numbers of a few sentences of one length at a time."""
    by_length = defaultdict(list)
    for number, ids in enumerate(token_ids):
        by_length[len(ids)].append(number)
    # In the order that the lengths turn up, long and short mix, and the time left is steady.
    for length, numbers in by_length.items():
        count = ceil(len(numbers) / max(1, _BATCH_TOKENS // length))
        yield from (numbers[start::count] for start in range(count))


@cache
def _model() -> Network:
    return Network(read_weights(), pooled=True)


class _Embedder:
    """Makes the graph's input: each token's first state, beside its query, key and value."""

    def __init__(self, weights: Weights) -> None:
        scale, shift = weight_and_bias(weights, "embeddings.LayerNorm")
        projection, bias = projection_of(weights, 0)
        self._words = weights["embeddings.word_embeddings.weight"]
        self._scale, self._projection = scale, scale[:, None] * projection
        self._shift = np.concatenate([shift + _moved_bias(weights, 0), shift @ projection + bias])
        segment = weights["embeddings.token_type_embeddings.weight"][0]
        self._positions = self._rows(weights["embeddings.position_embeddings.weight"] + segment)

    def table(self, token_ids: Array) -> tuple[Array, Array]:
        """The part of the input that depends on these tokens alone."""
        return self._rows(self._words[token_ids])

    def _rows(self, embeddings: Array) -> tuple[Array, Array]:
        centred = embeddings - embeddings.mean(axis=1, keepdims=True)
        return centred, np.hstack([centred * self._scale, centred @ self._projection])

    def embed(self, table: tuple[Array, Array], rows: Array) -> Array:
        """The input for a batch of sentences, given as rows of the table."""
        centred, values = table[0][rows], table[1][rows]
        centred += self._positions[0][: rows.shape[1]]
        values += self._positions[1][: rows.shape[1]]
        variance = np.einsum("btd,btd->bt", centred, centred) / WIDTH
        values *= (variance[..., None] + EPSILON) ** -0.5
        values += self._shift
        return values


def _build_graph(weights: Weights, pooled: bool) -> bytes:
    """A serialized model from `_Embedder.embed` to each sentence's last states, or their mean."""
    op, layers = Graph(), _layer_count(weights)
    batch_shape = op("Shape", _INPUT, end=2)
    flat = op("Flatten", _INPUT, axis=2)
    state, projected = op("Split", flat, [WIDTH, 3 * WIDTH], axis=1, outputs=2)
    for layer in range(layers):
        name = f"encoder.layer.{layer}"
        mixed = attend(op, projected, batch_shape)
        state = op("Gemm", mixed, linear(weights, f"{name}.attention.output.dense")[0], state)
        up, up_bias = linear(weights, f"{name}.intermediate.dense")
        down, moved = linear(weights, f"{name}.output.dense")
        state = _normalize(
            op, state, weight_and_bias(weights, f"{name}.attention.output.LayerNorm"), moved
        )
        state = op("Gemm", op("Gelu", op("Gemm", state, up, up_bias - moved @ up)), down, state)
        moved = _moved_bias(weights, layer + 1)
        state = _normalize(op, state, weight_and_bias(weights, f"{name}.output.LayerNorm"), moved)
        if layer + 1 < layers:
            projection, bias = projection_of(weights, layer + 1)
            projected = op("Gemm", state, projection, bias - moved @ projection)
    by_sentence = op("Reshape", state, op("Concat", batch_shape, [WIDTH], axis=0))
    inputs: dict[str, Sequence[int | str]] = {_INPUT: ["rows", "tokens", 4 * WIDTH]}
    if not pooled:
        return op.serialize(inputs, {by_sentence: ["rows", "tokens", WIDTH]})
    return op.serialize(inputs, {op("ReduceMean", by_sentence, [1], keepdims=0): ["rows", WIDTH]})


def _layer_count(weights: Weights) -> int:
    return sum(name.endswith("attention.output.dense.bias") for name in weights)


def attend(op: Graph, projected: str, batch_shape: str) -> str:
    """Self-attention within each sentence, from the tokens' queries, keys and values."""
    shape = op("Concat", batch_shape, [3 * HEADS, WIDTH // HEADS], axis=0)
    heads = op("Transpose", op("Reshape", projected, shape), perm=[0, 2, 1, 3])
    queries, keys, values = op("Split", heads, [HEADS] * 3, axis=1, outputs=3)
    attention = op("Softmax", op("FusedMatMul", queries, keys, transB=1, domain="com.microsoft"))
    mixed = op("Transpose", op("MatMul", attention, values), perm=[0, 2, 1, 3])
    return op("Reshape", mixed, [-1, WIDTH])


def _normalize(op: Graph, state: str, norm: tuple[Array, Array], moved_bias: Array) -> str:
    return op("LayerNormalization", state, norm[0], norm[1] + moved_bias, epsilon=EPSILON)


def weight_and_bias(weights: Weights, name: str) -> tuple[Array, Array]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def linear(weights: Weights, name: str) -> tuple[Array, Array]:
    matrix, bias = weight_and_bias(weights, name)
    return matrix.T, bias


def projection_of(weights: Weights, layer: int) -> tuple[Array, Array]:
    """A layer's queries, keys and values as one product, with attention's scale in the queries."""
    scales = {"query": (WIDTH // HEADS) ** -0.5, "key": 1, "value": 1}
    matrices, biases = [], []
    for part, scale in scales.items():
        matrix, bias = linear(weights, f"encoder.layer.{layer}.attention.self.{part}")
        matrices.append(matrix * scale)
        biases.append(bias * scale)
    return np.hstack(matrices), np.concatenate(biases)


def _moved_bias(weights: Weights, layer: int) -> Array:
    """The bias of a layer's attention output, which the state that enters the layer carries."""
    if layer == _layer_count(weights):
        return np.zeros(WIDTH, np.float32)
    return weights[f"encoder.layer.{layer}.attention.output.dense.bias"]
