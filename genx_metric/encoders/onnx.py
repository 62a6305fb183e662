"""The default model's ONNX export, run without torch.

Sentences are sorted by length and run in small batches, one single-threaded call a core. Nearly no
work goes to padding, a batch stays in the core's cache, and no core waits for another.
"""

import os
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from genx_metric.cores import core_threads
from genx_metric.encoders.base import Advance, Vectors
from genx_metric.errors import EncoderError
from genx_metric.text.cleaning import replace_surrogates

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 256
_DIMENSIONS = 384
_BATCH_TOKENS = 256


def embed(sentences: list[str], advance: Advance) -> Vectors:
    """The mean of each sentence's token vectors."""
    encodings = _tokenizer(MAX_TOKENS).encode_batch_fast([*map(replace_surrogates, sentences)])
    token_ids = [encoding.ids for encoding in encodings]
    batches = list(_batches(token_ids))
    run = partial(_run, _session())
    vectors = np.empty((len(sentences), _DIMENSIONS), np.float32)
    with core_threads() as pool:
        results = pool.map(run, ([token_ids[row] for row in rows] for rows in batches))
        for rows, result in zip(batches, results, strict=True):
            vectors[rows] = result
            advance(len(rows))
    return vectors


def token_starts(text: str) -> list[int]:
    """Where each word piece of a text starts."""
    offsets = _tokenizer(None).encode(text, add_special_tokens=False).offsets
    return [start for start, _ in offsets]


def _batches(token_ids: list[list[int]]) -> Iterator[list[int]]:
    rows = sorted(range(len(token_ids)), key=lambda row: -len(token_ids[row]))
    start = 0
    while start < len(rows):
        size = max(1, _BATCH_TOKENS // len(token_ids[rows[start]]))
        yield rows[start : start + size]
        start += size


def _run(session: Any, batch: list[list[int]]) -> Vectors:
    width = len(batch[0])
    ids = np.array([row + [0] * (width - len(row)) for row in batch], np.int64)
    lengths = np.array([[len(row)] for row in batch])
    mask = (np.arange(width) < lengths).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (tokens,) = session.run(None, inputs)
    return np.einsum("btd,bt->bd", tokens, (mask / lengths).astype(np.float32))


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
def _session() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    start = partial(
        onnxruntime.InferenceSession, sess_options=options, providers=["CPUExecutionProvider"]
    )
    return _open("onnx/model.onnx", start)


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
