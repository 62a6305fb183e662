"""A corpus's arrays together with the encoder that made its vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from genx_metric.encoders import Encoder, EncoderInfo, reload_encoder, resolve_encoder
from genx_metric.encoders.base import Vectors, check_dimensions
from genx_metric.errors import EncoderError
from genx_metric.search.spaces import DenseSpace, Space, TfidfSpace
from genx_metric.search.strings import Arrays
from genx_metric.search.tables import CorpusTables
from genx_metric.search.words import WordIndex
from genx_metric.text.sentences import WORD_WINDOW, Window

_PROBE_COUNT = 8
_SAME_COSINE = 0.9995
"""Leaves room for one model run in half precision or on other hardware."""


class SearchableCorpus:
    """What every search needs. Its arrays never change."""

    def __init__(
        self,
        arrays: Arrays,
        *,
        fingerprint: str,
        language: str,
        encoder_info: EncoderInfo,
        encoder: Encoder | None = None,
    ) -> None:
        self.arrays = arrays
        self.fingerprint = fingerprint
        self.language = language
        self.encoder_info = encoder_info
        self.tables = CorpusTables(arrays)
        self.words = WordIndex(arrays)
        self._encoder = encoder
        self._device: str | None = None

    @cached_property
    def space(self) -> Space:
        """The sentences' vectors."""
        if self.encoder_info.kind == "tfidf":
            return TfidfSpace(self.tables.sentences)
        return DenseSpace(self.arrays["vectors"], self._encode)

    def _encode(self, sentences: Sequence[str]) -> Vectors:
        return self.encoder.encode(sentences)

    @property
    def encoder(self) -> Encoder:
        """The corpus's encoder, loaded when it is first needed."""
        if self._encoder is None:
            self._encoder = self._reload()
        return self._encoder

    @property
    def window(self) -> Window:
        """The window that the corpus's sentences were cut to."""
        return WORD_WINDOW if self.encoder_info.kind == "function" else self.encoder.window

    def _reload(self) -> Encoder:
        if encoder := reload_encoder(self.encoder_info, self._device):
            return self.check(encoder)
        try:  # Vectors of unknown origin are most often the default model's.
            if self.encoder_info.kind != "function":
                return self.check(resolve_encoder(None, self._device))
        except EncoderError:
            pass
        raise EncoderError(
            f"This index was made with {self.encoder_info.name}, which GenX cannot load by itself. "
            "Pass the same encoder as `encoder=`, or give `analyze` vectors as `embeddings=`."
        )

    def adopt(self, encoder: Encoder) -> None:
        """Take an encoder that is known to be this corpus's."""
        self._encoder = encoder

    def use(self, encoder: Any, device: str | None) -> None:
        """Take the caller's encoder and device, if given. A different encoder is refused."""
        if encoder is not None:
            self._encoder = self.check(resolve_encoder(encoder, device))
        elif device is not None and device != self._device:
            self._device = device
            if self.encoder_info.kind in ("default", "model"):
                self._encoder = None

    def check(self, encoder: Encoder) -> Encoder:
        """The same encoder, or an error if it is not this corpus's."""
        if not self.made_by(encoder):
            raise EncoderError(
                f"This index was made with {self.encoder_info}, and {encoder.info} gives other "
                "vectors. Rebuild the index with that encoder, or use the index's own."
            )
        return encoder

    def made_by(self, encoder: Encoder) -> bool:
        """Whether an encoder is this corpus's: by identity, or else by encoding a few sentences."""
        if encoder.info == self.encoder_info and encoder.info.revision:
            return True
        if self._encoder and encoder.origin is not None and encoder.origin == self._encoder.origin:
            return True
        if "tfidf" in (encoder.info.kind, self.encoder_info.kind):
            return False
        vectors = self.arrays["vectors"]
        rows = np.unique(np.linspace(0, len(vectors) - 1, _PROBE_COUNT).astype(int))
        probes = encoder.encode([self.tables.sentences[row] for row in rows.tolist()])
        check_dimensions(vectors, probes)
        return bool((probes * vectors[rows]).sum(axis=1).min() >= _SAME_COSINE)
