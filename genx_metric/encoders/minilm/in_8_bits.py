"""The default model with its matrix products in 8-bit integers, for the leak grader's cosines.

On a CPU with VNNI it takes about 60% of the time of `on_cpu`. A cosine moves by about 0.005, which
is too much for an index's distances, but the grader rounds it to 0.01. Each token has its own
scale, so a vector does not depend on its batch.
"""

from functools import cache, partial
from typing import Any

import numpy as np

from genx_metric.encoders.base import Advance, Vectors
from genx_metric.encoders.minilm.on_cpu import (
    Array,
    Weights,
    attend,
    batches_of,
    linear,
    open_session,
    projection_of,
    weight_and_bias,
)
from genx_metric.encoders.minilm.onnx_writer import Graph
from genx_metric.encoders.minilm.published import EPSILON, LAYERS, WIDTH, read_weights, tokenize
from genx_metric.runtime.executor import in_threads

_INPUT = "embedded"
_LARGEST_WEIGHT = 64
"""A CPU without VNNI adds two products in 16 bits, and larger weights could overflow that."""
_SENSITIVE_LAYERS = 3, 4
"""Their queries, keys and values stay floats. In 8 bits, they lower cosines by 0.002 on average."""
_LEAST_GELU, _GELU_ZERO = -0.17, 16


def embed(sentences: list[str], advance: Advance) -> Vectors:
    """The mean of each sentence's token vectors."""
    token_ids, vectors = tokenize(sentences), np.empty((len(sentences), WIDTH), np.float32)
    (session, words, positions), batches = _model(), list(batches_of(token_ids))

    def run(batch: list[int]) -> Vectors:
        ids = np.array([token_ids[number] for number in batch])
        [states] = session.run(None, {_INPUT: words[ids] + positions[: ids.shape[1]]})
        return states.reshape(*ids.shape, WIDTH).mean(axis=1)

    for batch, result in zip(batches, in_threads(run, batches), strict=True):
        vectors[batch] = result
        advance(len(batch))
    return vectors


@cache
def _model() -> tuple[Any, Array, Array]:
    weights = read_weights()
    words, positions, segments = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    return open_session(_build_graph(weights)), words, positions + segments[0]


def _build_graph(weights: Weights) -> bytes:
    """A serialized model from a batch's embeddings to the last states of all its tokens."""
    op = Graph()

    def normalize(state: str, name: str) -> str:
        norm = weight_and_bias(weights, f"{name}.LayerNorm")
        return op("LayerNormalization", state, *norm, epsilon=EPSILON)

    def dense(state: str, matrix: Array, bias: Array, *, is_gelu: bool = False) -> str:
        return op("Add", _product(op, state, matrix, is_gelu=is_gelu), bias)

    batch_shape = op("Shape", _INPUT, end=2)
    state = normalize(op("Flatten", _INPUT, axis=2), "embeddings")
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        project = partial(op, "Gemm") if layer in _SENSITIVE_LAYERS else dense
        mixed = attend(op, project(state, *projection_of(weights, layer)), batch_shape)
        mixed = dense(mixed, *linear(weights, f"{name}.attention.output.dense"))
        state = normalize(op("Add", mixed, state), f"{name}.attention.output")
        up, bias = linear(weights, f"{name}.intermediate.dense")
        wide = op("BiasGelu", _product(op, state, up, is_gelu=False), bias, domain="com.microsoft")
        narrow = dense(wide, *linear(weights, f"{name}.output.dense"), is_gelu=True)
        state = normalize(op("Add", narrow, state), f"{name}.output")
    return op.serialize({_INPUT: ["rows", "tokens", WIDTH]}, {state: ["all_tokens", WIDTH]})


def _product(op: Graph, state: str, matrix: Array, *, is_gelu: bool) -> str:
    """A row of `state` is scaled to bytes. Those of a GELU need little room below their zero."""
    zero = _GELU_ZERO if is_gelu else 128
    largest = op("ReduceMax", state if is_gelu else op("Abs", state), [1], keepdims=0)
    scales, zero_byte = op("Div", largest, 255 - zero), np.array(zero, np.uint8)
    if is_gelu:
        scales = op("Max", scales, -_LEAST_GELU / zero)
    zeros = op("Expand", zero_byte, op("Shape", scales))
    rows = op("QuantizeLinear", state, scales, zeros, axis=0)
    steps = np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT
    columns = np.rint(matrix / steps).astype(np.int8)
    sums = op("MatMulIntegerToFloat", rows, columns, 1, steps, zero_byte, domain="com.microsoft")
    return op("Mul", sums, op("Unsqueeze", scales, [1]))
