"""The `Encoder` protocol, and the checks on an encoder's vectors and its device."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genx_metric._utils.progress import step
from genx_metric.errors import EncoderError, GenxError
from genx_metric.text.excerpts import shortened
from genx_metric.text.sentences import WORD_WINDOW, Window

Vectors = NDArray[np.float32]
Advance = Callable[[int], None]

BLOCK_SIZE = 8192
"""Sentences in flight at once: enough to batch by length, few enough to bound memory."""
PROBE_COUNT = 8
"""How many sentences are encoded to tell whether an encoder is the one that made an index."""
_SAME_COSINE = 0.9995
"""Leaves room for one model run in half precision or on other hardware."""

DEVICE_FAULTS = (RuntimeError, AssertionError, ImportError)
"""What torch raises for a device that is absent, misspelled or full."""


class EncodingModel(Protocol):
    """An object such as a `SentenceTransformer`."""

    def encode(self, sentences: list[str], /) -> object:
        """A matrix with a row for each sentence."""


EncoderLike = str | os.PathLike[str] | EncodingModel | Callable[[list[str]], ArrayLike]
"""A sentence-transformers name, folder or object, "tfidf", or a function that gives a matrix."""


class Capabilities(NamedTuple):
    """What a kind of encoder can do. An index knows this without loading its encoder."""

    reloadable: bool = False
    """Its name is enough to load it again."""
    has_model: bool = True
    """It has a tokenizer, which sets its window, and runs on a device. A function has neither."""
    english_only: bool = False


_CAPABILITIES = {
    "default": Capabilities(reloadable=True, english_only=True),
    "model": Capabilities(reloadable=True),
    "object": Capabilities(),
    "vectors": Capabilities(),
    "function": Capabilities(has_model=False),
}


@dataclass(frozen=True)
class EncoderInfo:
    """Which encoder made an index, as the index saves it."""

    kind: Literal["default", "model", "object", "function", "vectors"]
    name: str
    revision: str | None = None
    """A commit or a digest of the weights. Without one, a name does not identify an encoder."""
    prefix: str = ""
    """What GenX puts before each sentence, because the model was trained with it."""
    settings: str | None = None
    """A digest of a model's pooling, window and width, which a commit does not vouch for."""

    @property
    def capabilities(self) -> Capabilities:
        return _CAPABILITIES[self.kind]

    def __str__(self) -> str:
        name = f"{self.name}@{self.revision[:8]}" if self.revision else self.name
        return f"{name}+{'-'.join(words)}" if (words := re.findall(r"\w+", self.prefix)) else name


class Encoder(Protocol):
    """Turns sentences into dense vectors. A subclass defines `embed`, and inherits the checks."""

    info: EncoderInfo
    """Its identity and its capabilities."""
    window: Window = WORD_WINDOW
    origin: object = None
    """The caller's own function, which has no other identity."""

    def embed(self, sentences: list[str], advance: Advance) -> object:
        """A matrix with a row for each sentence. It counts finished sentences with `advance`."""

    def variants(self, wanted: EncoderInfo) -> Iterator[tuple["Encoder", str]]:
        """Other ways in which this model may have made an index's vectors, and what each lacks."""
        return iter(())

    def for_worker(self, device: str) -> Callable[[], "Encoder"]:
        """A function that can be pickled, and gives this encoder on another machine's device."""
        return lambda: self

    def rough(self) -> "Encoder":
        """A faster form of this encoder, if it has one, whose cosines are right to about 0.01."""
        return self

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
    matrix: object, sentences: Sequence[str], origin: str, error: type[GenxError]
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
                f"The vector in row {row} from {origin}, for {shortened(sentences[row], 60)!r}, "
                f"{fault}, "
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


def gist(error: Exception) -> str:
    """The first sentence of torch's message. The rest is advice on debugging kernels."""
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".") + "."


def device_error(device: str, error: Exception) -> EncoderError:
    """The error for an encoder that failed on a device."""
    return EncoderError(
        f"Cannot encode on the device {device!r}: {gist(error)} "
        'Choose a device that is there and has room, or pass device="cpu" (--device cpu).'
    )


def check_device(device: str) -> None:
    """Refuse now a device that torch cannot use."""
    if device == "cpu":
        return
    import torch

    try:
        torch.empty(0, device=device)
    except DEVICE_FAULTS as error:
        raise device_error(device, error) from error
