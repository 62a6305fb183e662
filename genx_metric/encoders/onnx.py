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

from genx_metric.cores import core_threads
from genx_metric.encoders.base import Advance, Vectors
from genx_metric.encoders.minilm import INPUT, WIDTH, Embedder, build_graph
from genx_metric.errors import EncoderError
from genx_metric.text.cleaning import replace_surrogates

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MAX_TOKENS = 256
_BATCH_TOKENS = 360


def embed(sentences: list[str], advance: Advance) -> Vectors:
    """The mean of each sentence's token vectors."""
    encodings = _tokenizer(MAX_TOKENS).encode_batch_fast([*map(replace_surrogates, sentences)])
    token_ids = [encoding.ids for encoding in encodings]
    embedder, session = _model()
    distinct = np.array(sorted(set(chain.from_iterable(token_ids))))
    table = embedder.table(distinct)

    def run(batch: list[int]) -> Vectors:
        rows = distinct.searchsorted([token_ids[number] for number in batch])
        return session.run(None, {INPUT: embedder.embed(table, rows)})[0]

    batches = list(_batches(token_ids))
    vectors = np.empty((len(sentences), WIDTH), np.float32)
    with core_threads() as pool:
        for batch, result in zip(batches, pool.map(run, batches), strict=True):
            vectors[batch] = result
            advance(len(batch))
    return vectors


def token_starts(text: str) -> list[int]:
    """Where each word piece of a text starts."""
    offsets = _tokenizer(None).encode(text, add_special_tokens=False).offsets
    return [start for start, _ in offsets]


def _batches(token_ids: list[list[int]]) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for number, ids in enumerate(token_ids):
        by_length[len(ids)].append(number)
    # In the order that the lengths turn up, long and short mix, and the time left is steady.
    for length, numbers in by_length.items():
        count = ceil(len(numbers) / max(1, _BATCH_TOKENS // length))
        yield from (numbers[start::count] for start in range(count))


@cache
def _tokenizer(max_tokens: int | None) -> Any:
    from tokenizers import Tokenizer

    tokenizer = _open("tokenizer.json", Tokenizer.from_file)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if max_tokens:  # Only pre-split sentences are ever this long.
        tokenizer.enable_truncation(max_tokens)
    return tokenizer


@cache
def _model() -> tuple[Embedder, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from safetensors.numpy import load_file

    weights = _open("model.safetensors", load_file)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(build_graph(weights), options, ["CPUExecutionProvider"])
    return Embedder(weights), session


def _open(filename: str, load: Any) -> Any:
    path = _download(filename)
    try:
        return load(path)
    except Exception as error:  # Both libraries raise bare exceptions.
        raise EncoderError(
            f"The default model's file {path} cannot be read ({error}). "
            f"Delete it with `hf cache rm model/{REPOSITORY}`, and it is downloaded again."
        ) from error


def _download(filename: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        # A cached file of a pinned commit is returned without any request.
        return hf_hub_download(REPOSITORY, filename, revision=REVISION)
    except Exception as error:  # The Hub's client passes on the errors of its HTTP library.
        raise EncoderError(
            f"Cannot download the default model, {REPOSITORY} (90 MB): {error}\n"
            'Run once with access to huggingface.co, or pass encoder="tfidf" (--encoder tfidf), '
            "which needs no download."
        ) from error
