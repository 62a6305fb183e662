"""What the rest of GenX knows about an encoder, and the checks on what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.progress import step
from genx_metric.errors import EncoderError, GenxError
from genx_metric.text.sentences import WORD_WINDOW, Window

Vectors = NDArray[np.float32]
Advance = Callable[[int], None]

BLOCK_SIZE = 8192
"""Sentences in flight at once: enough to batch by length, few enough to bound memory."""
PROBE_COUNT = 8
"""How many sentences are encoded to tell whether an encoder is the one that made an index."""
_SAME_COSINE = 0.9995
"""Leaves room for one model run in half precision or on other hardware."""


@dataclass(frozen=True)
class EncoderInfo:
    """Which encoder made an index. Only `object`, `function` and `vectors` cannot be reloaded."""

    kind: Literal["default", "model", "object", "function", "tfidf", "vectors"]
    name: str
    revision: str | None = None
    """A commit or a digest of the weights. Without one, a name does not identify an encoder."""

    def __str__(self) -> str:
        return f"{self.name}@{self.revision[:8]}" if self.revision else self.name


@dataclass(frozen=True)
class Encoder:
    """A function from sentences to a matrix, with its identity and its window."""

    info: EncoderInfo
    embed: Callable[[list[str], Advance], Any]
    """Gives a row a sentence, and counts finished sentences through its second argument."""
    window: Window = WORD_WINDOW
    origin: object = None
    """The caller's own function, which has no other identity."""

    def encode(self, sentences: Sequence[str], advance: Advance | None = None) -> Vectors:
        """Checked vectors of length 1, for one sentence or more. `advance` counts them."""
        if advance is None:
            with step("Encoding", len(sentences), "sentences") as advance:
                return self.encode(sentences, advance)
        vectors = None
        for start in range(0, len(sentences), BLOCK_SIZE):
            block = sentences[start : start + BLOCK_SIZE]
            origin = f"the encoder {self.info.name}"
            found = unit_vectors(self.embed(list(block), advance), block, origin, EncoderError)
            if vectors is None:
                vectors = np.empty((len(sentences), found.shape[1]), np.float32)
            check_dimensions(vectors, found)
            vectors[start : start + len(block)] = found
        assert vectors is not None
        return vectors


def unit_vectors(
    matrix: Any, sentences: Sequence[str], origin: str, error: type[GenxError]
) -> Vectors:
    """Scale a matrix's rows to length 1, refusing any that has no direction."""
    array = _as_array(matrix)
    if array is None or array.ndim != 2 or not array.shape[1]:
        found = type(matrix).__name__ if array is None else f"shape {array.shape}"
        raise error(
            f"Expected a matrix of numbers from {origin}, and got {found}. "
            "Give one row of equal length for each sentence."
        )
    if len(array) != len(sentences):
        raise error(
            f"Got {len(array)} vectors from {origin} for {len(sentences)} sentences. "
            "Give one row for each sentence, in the same order."
        )
    vectors = np.empty(array.shape, np.float32)
    for start in range(0, len(array), BLOCK_SIZE):
        block = array[start : start + BLOCK_SIZE].astype(np.float64)
        lengths = np.linalg.norm(block, axis=1, keepdims=True)
        for offset in np.flatnonzero(~np.isfinite(lengths) | (lengths == 0)):
            fault = "is all zeros" if lengths[offset, 0] == 0 else "holds NaN or infinity"
            row = start + int(offset)
            raise error(
                f"The vector in row {row} from {origin}, for {sentences[row][:60]!r}, {fault}, "
                "so it has no cosine. Give that sentence a finite, non-zero vector, or drop it."
            )
        vectors[start : start + BLOCK_SIZE] = block / lengths
    return vectors


def _as_array(matrix: Any) -> NDArray[Any] | None:
    if hasattr(matrix, "detach"):
        matrix = matrix.detach().cpu().float()
    elif hasattr(matrix, "toarray"):
        matrix = matrix.toarray()
    try:
        array = np.asarray(matrix)
        if array.dtype == object:  # a Series of rows
            array = np.array(array.tolist())
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "biuf" else None


def check_dimensions(indexed: Vectors, new: Vectors) -> None:
    """Refuse vectors that cannot be compared with an index's."""
    if indexed.shape[1] != new.shape[1]:
        raise EncoderError(
            f"The index has {indexed.shape[1]} dimensions and the new vectors have {new.shape[1]}. "
            "Make both with the same encoder: rebuild the index, or leave `encoder` out."
        )


def same_vectors(first: Vectors, second: Vectors) -> bool:
    """Whether two matrices for the same sentences come from one encoder."""
    return first.shape == second.shape and bool((first * second).sum(axis=1).min() >= _SAME_COSINE)
