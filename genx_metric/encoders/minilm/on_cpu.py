"""The default model on ONNX Runtime, without torch.

Sentences of one length run together in small batches, one single-threaded call a core. No work goes
to padding, a batch stays in the core's cache, and no core waits for another.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain
from math import ceil
from typing import Any

import numpy as np

from genx_metric.encoders.base import Advance, Vectors
from genx_metric.encoders.minilm.graph import INPUT, Embedder, build_graph
from genx_metric.encoders.minilm.published import WIDTH, read_weights, tokenize
from genx_metric.runtime.executor import in_threads

_BATCH_TOKENS = 360


def embed(sentences: list[str], advance: Advance) -> Vectors:
    """The mean of each sentence's token vectors."""
    token_ids = tokenize(sentences)
    embedder, session = _model()
    distinct = np.array(sorted(set(chain.from_iterable(token_ids))))
    table = embedder.table(distinct)

    def run(batch: list[int]) -> Vectors:
        rows = distinct.searchsorted([token_ids[number] for number in batch])
        return session.run(None, {INPUT: embedder.embed(table, rows)})[0]

    batches = list(_batches(token_ids))
    vectors = np.empty((len(sentences), WIDTH), np.float32)
    for batch, result in zip(batches, in_threads(run, batches), strict=True):
        vectors[batch] = result
        advance(len(batch))
    return vectors


def _batches(token_ids: list[list[int]]) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for number, ids in enumerate(token_ids):
        by_length[len(ids)].append(number)
    # In the order that the lengths turn up, long and short mix, and the time left is steady.
    for length, numbers in by_length.items():
        count = ceil(len(numbers) / max(1, _BATCH_TOKENS // length))
        yield from (numbers[start::count] for start in range(count))


@cache
def _model() -> tuple[Embedder, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    weights = read_weights()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(build_graph(weights), options, ["CPUExecutionProvider"])
    return Embedder(weights), session
