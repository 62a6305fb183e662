"""Turning whatever was passed as `encoder` into an `Encoder`."""

import os
import sys
from collections.abc import Callable
from typing import cast

from genx_metric.encoders.base import Advance, Encoder, EncoderInfo, EncoderLike
from genx_metric.encoders.default import DEFAULT_INFO, DEFAULT_NAMES, DefaultEncoder
from genx_metric.encoders.models import named_encoder, object_encoder
from genx_metric.errors import EncoderError

__all__ = ["Encoder", "EncoderInfo", "EncoderLike", "reload_encoder", "resolve_encoder"]


def resolve_encoder(encoder: EncoderLike | None, device: str | None = None) -> Encoder | None:
    """The encoder that the option names, or None for "tfidf", a back end that needs none."""
    if isinstance(encoder, os.PathLike):
        return named_encoder(os.fspath(encoder), None, device)
    if encoder is None or (isinstance(encoder, str) and encoder in DEFAULT_NAMES):
        return DefaultEncoder(device)
    if isinstance(encoder, str):
        is_tfidf = encoder.lower() in ("tfidf", "tf-idf")
        return None if is_tfidf else named_encoder(encoder, None, device)
    if Encoder in type(encoder).__mro__:
        return cast("Encoder", encoder)
    library = sys.modules.get("sentence_transformers")
    if library and isinstance(encoder, library.SentenceTransformer):
        return object_encoder(encoder, device)
    if callable(function := getattr(encoder, "encode", encoder)):
        return FunctionEncoder(function, encoder)
    raise EncoderError(
        f"`encoder` is of type {type(encoder).__name__}. Pass a sentence-transformers name, folder "
        'or object, "tfidf", or a function from a list of strings to a matrix. For vectors that '
        "you already have, use Index.from_embeddings."
    )


def reload_encoder(info: EncoderInfo, device: str | None) -> Encoder:
    """The reloadable encoder that a saved index names."""
    if info.kind == DEFAULT_INFO.kind:
        return DefaultEncoder(device)
    return named_encoder(info.name, info.revision, device)


class FunctionEncoder(Encoder):
    """The caller's function from a list of strings to a matrix."""

    def __init__(self, function: Callable[[list[str]], object], origin: object) -> None:
        name = getattr(origin, "__qualname__", type(origin).__qualname__)
        self.info, self.origin, self._function = EncoderInfo("function", name), origin, function

    def embed(self, sentences: list[str], advance: Advance) -> object:
        count = len(sentences)  # The function may change its list.
        matrix = self._function(sentences)
        advance(count)
        return matrix
