"""Turning whatever was passed as `encoder` into one kind of object."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from genx_metric.encoders.base import Advance, Encoder, EncoderInfo
from genx_metric.encoders.default import DEFAULT_NAMES, default_encoder
from genx_metric.encoders.models import named_encoder, object_encoder
from genx_metric.encoders.tfidf import TFIDF
from genx_metric.errors import EncoderError

__all__ = ["Encoder", "EncoderInfo", "reload_encoder", "resolve_encoder"]


def resolve_encoder(encoder: Any, device: str | None = None) -> Encoder:
    """None for the default model, a sentence-transformers model, "tfidf", or a callable."""
    if isinstance(encoder, os.PathLike):
        return named_encoder(os.fspath(encoder), None, device)
    if encoder is None or (isinstance(encoder, str) and encoder in DEFAULT_NAMES):
        return default_encoder(device)
    if isinstance(encoder, str):
        return (
            TFIDF
            if encoder.lower() in ("tfidf", "tf-idf")
            else named_encoder(encoder, None, device)
        )
    library = sys.modules.get("sentence_transformers")
    if library and isinstance(encoder, library.SentenceTransformer):
        return object_encoder(encoder, device)
    function = getattr(encoder, "encode", encoder)
    if callable(function):
        name = getattr(encoder, "__qualname__", type(encoder).__qualname__)
        return Encoder(EncoderInfo("function", name), partial(_call, function), origin=encoder)
    raise EncoderError(
        f"`encoder` is of type {type(encoder).__name__}. Pass a sentence-transformers name, folder "
        'or object, "tfidf", or a function from a list of strings to a matrix. For vectors that '
        "you already have, use Index.from_embeddings."
    )


def reload_encoder(info: EncoderInfo, device: str | None = None) -> Encoder | None:
    """The encoder that a saved index names, if a name is enough to get it."""
    if info.kind == "model":
        return named_encoder(info.name, info.revision, device)
    if info.kind == "default":
        return default_encoder(device)
    return TFIDF if info.kind == "tfidf" else None


def _call(function: Callable[[list[str]], Any], sentences: list[str], advance: Advance) -> Any:
    count = len(sentences)
    matrix = function(sentences)
    advance(count)
    return matrix
