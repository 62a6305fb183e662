"""The encoder that made an index's vectors: loaded when it is needed, and told from any other."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from genx_metric._utils.arrays import Arrays
from genx_metric._utils.notes import note
from genx_metric.corpus.strings import StringList
from genx_metric.encoders import Encoder, EncoderInfo, reload_encoder
from genx_metric.encoders.base import PROBE_COUNT, Advance, Vectors, check_dimensions, same_vectors
from genx_metric.encoders.default import DefaultEncoder
from genx_metric.errors import EncoderError
from genx_metric.text.sentences import WORD_WINDOW, Window

TFIDF_NAME = "tfidf@1"
"""What stands for the encoder in the signature of an index that has none."""


class IndexEncoder:
    """It keeps the last encoder and device that it was given."""

    def __init__(self, info: EncoderInfo, arrays: Arrays, loaded: Encoder | None = None) -> None:
        self.info, self.loaded, self._arrays = info, loaded, arrays
        self.device: str | None = None

    @property
    def window(self) -> Window:
        """The window that the corpus's sentences were cut to."""
        return self.load().window if self.info.capabilities.has_model else WORD_WINDOW

    def encode(self, sentences: Sequence[str], advance: Advance | None = None) -> Vectors:
        vectors = self.load().encode(sentences, advance)
        check_dimensions(self._arrays["vectors"], vectors)
        return vectors

    def load(self) -> Encoder:
        if self.loaded is None and self.info.capabilities.reloadable:
            self.take(reload_encoder(self.info, self.device))
        elif self.loaded is None and self.info.capabilities.has_model:
            with suppress(EncoderError):  # Vectors of unknown origin are often the default's.
                self.take(DefaultEncoder(self.device))
        if self.loaded is None:
            raise EncoderError(
                f"This index was made with {self.info.name}, which GenX cannot load by itself. "
                "Pass the same encoder as `encoder=`, or give `analyze` vectors as `embeddings=`."
            )
        return self.loaded

    def move_to(self, device: str) -> None:
        if device != self.device and self.info.capabilities.reloadable:
            self.loaded = None
        self.device = device

    def take(self, encoder: Encoder) -> Encoder:
        """Use this encoder from now on, in the way that made the index, or else refuse it."""
        if self._is_own(encoder):
            self.loaded = encoder
            return encoder
        for variant, lack in encoder.variants(self.info):
            if self._is_own(variant):
                note(
                    f"This index's vectors were made without {lack}, so new sentences are encoded "
                    "likewise. For the model's true distances, build the index again."
                )
                self.loaded = variant
                return variant
        raise other_encoder(self.info, encoder.info)

    def is_same_model(self, encoder: Encoder) -> bool:
        """Whether an encoder has the name and revision of the index's, and gives its vectors."""
        if (encoder.info.name, encoder.info.revision) != (self.info.name, self.info.revision):
            return False
        with suppress(EncoderError):  # for another number of dimensions
            return self._is_own(encoder)
        return False

    def _is_own(self, encoder: Encoder) -> bool:
        """By identity, or else by encoding a few of the corpus's sentences."""
        if encoder.info == self.info and encoder.info.revision:
            return True
        if self.loaded and encoder.origin is not None and encoder.origin == self.loaded.origin:
            return True
        vectors, sentences = self._arrays["vectors"], StringList(self._arrays, "sentence")
        # Only a long sentence shows another window.
        longest = np.diff(self._arrays["sentence_offsets"][: len(vectors) + 1]).argmax()
        rows = np.union1d(np.linspace(0, len(vectors) - 1, PROBE_COUNT - 1).astype(int), [longest])
        probes = encoder.encode([sentences[row] for row in rows.tolist()])
        check_dimensions(vectors, probes)
        return same_vectors(probes, vectors[rows])


def other_encoder(own: EncoderInfo | None, given: EncoderInfo | None) -> EncoderError:
    """The error for an encoder that is not the index's. None stands for TF-IDF."""
    return EncoderError(
        f"This index was made with {own or TFIDF_NAME}, and {given or TFIDF_NAME} gives other "
        "vectors. Rebuild the index with that encoder, or use the index's own."
    )
