"""Encoders that keep their vectors on disk, so that a second run of a benchmark is quick."""

from pathlib import Path

import numpy as np

from genx_metric.backends.vector_cache import VectorCache
from genx_metric.encoders import Encoder, resolve_encoder
from genx_metric.encoders.default import MULTILINGUAL_MODEL

ENCODERS = {"default": None, "multilingual": MULTILINGUAL_MODEL, "tfidf": "tfidf"}


class CachedEncoder(Encoder):
    def __init__(self, encoder, path):
        self.info, self.window = encoder.info, encoder.window
        self._encoder, self._cache = encoder, VectorCache(path)

    def embed(self, sentences, advance):
        found = dict(zip(sentences, self._cache.get(sentences), strict=True))
        if new := [sentence for sentence, vector in found.items() if vector is None]:
            self._cache.put(new, vectors := self._encoder.encode(new, advance))
            found.update(zip(new, vectors, strict=True))
        return np.array([found[sentence] for sentence in sentences])


def cached_encoder(name, folder: Path):
    """One of `ENCODERS`, as the option `encoder` takes it."""
    folder.mkdir(parents=True, exist_ok=True)
    encoder = resolve_encoder(ENCODERS[name], "cpu")
    return CachedEncoder(encoder, folder / f"{name}.sqlite") if encoder else "tfidf"
