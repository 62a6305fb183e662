"""paraphrase-multilingual-MiniLM-L12-v2 on ONNX Runtime, giving a vector for each word piece.

It has the default model's architecture, so it runs on the same graph, and needs no torch. Its
SentencePiece file cuts text at about 17 MB/s a core, where its tokenizer.json reaches 1.
"""

import threading
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import offsets_of
from genx_metric.encoders.base import EncoderInfo, Vectors
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from genx_metric.encoders.minilm.on_cpu import Network
from genx_metric.encoders.minilm.published import Published
from genx_metric.text.cleaning import replace_surrogates

Pieces = NDArray[np.int32]
"""A text's word pieces, as SentencePiece numbers them. 0 is one that it does not know."""

INFO = EncoderInfo("model", MULTILINGUAL_MODEL, "e8f8c211226b894fcb81acc59f3b34ba3efd5f42")
PIECE_COUNT = 250_000
MOST_PIECES = 510

_FILES = Published(
    MULTILINGUAL_MODEL,
    str(INFO.revision),
    "the multilingual model",
    "480 MB",
    "leave out translated=True (--translated)",
)
_PIECES, _WEIGHTS = "sentencepiece.bpe.model", "model.safetensors"
_START, _END, _UNKNOWN = 0, 2, 3
_loading = threading.Lock()


def download() -> None:
    """Fetch what is missing now, so that a long scan does not fail for it later."""
    for filename in (_PIECES, _WEIGHTS):
        _FILES.download(filename)


def pieces_of(texts: Sequence[str]) -> tuple[Pieces, NDArray[np.int64]]:
    """All the texts' word pieces end to end, and where each text's start and the last one's end."""
    found = tokenizer().encode([*map(replace_surrogates, texts)], num_threads=1)
    return np.fromiter(chain.from_iterable(found), np.int32), offsets_of(map(len, found))


def piece_vectors(texts: Sequence[Pieces]) -> list[Vectors]:
    """For each text, the last states of its first pieces, between those of its start and its end.

    Their mean is the text's embedding.
    """
    if not texts:
        return []
    with _loading:
        network = _network()
    # The model numbers pieces as fairseq does.
    ids = [[_START, *np.where(t, t + 1, _UNKNOWN)[:MOST_PIECES].tolist(), _END] for t in texts]
    found = {n: own for batch in network.run(ids) for n, own in zip(*batch, strict=True)}
    return [found[number] for number in range(len(texts))]


def tokenizer() -> Any:
    """The model's `SentencePieceProcessor`."""
    with _loading:
        return _tokenizer()


@cache
def _tokenizer() -> Any:
    from sentencepiece import SentencePieceProcessor

    return _FILES.open(_PIECES, lambda path: SentencePieceProcessor(model_file=path))


@cache
def _network() -> Network:
    from safetensors.numpy import load_file

    return Network(_FILES.open(_WEIGHTS, load_file), pooled=False)
