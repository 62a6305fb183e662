"""What an encoder's cosine adds to the grade of a pair that is in doubt."""

from collections.abc import Sequence

import numpy as np

from genx_metric._utils.arrays import Integers, blocks
from genx_metric.detection.leaks.forest import Features
from genx_metric.detection.leaks.grader import Stage
from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.encoders import Encoder
from genx_metric.encoders.base import Vectors
from genx_metric.text.cleaning import clean, replace_surrogates

_MOST_CHARS = 600
_REMEMBERED = 20_000
_PAIRS_AT_ONCE = 2000
_BYTES_PER_LETTER = 1.3
"""In UTF-8, text in another script than Latin takes more."""


class SecondOpinion:
    def __init__(self, encoder: Encoder, stage: Stage) -> None:
        self._encoder, self._stage = encoder, stage
        self._vectors: dict[str, Vectors] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_vectors": {}}

    def applied(
        self, found: Features, asked: Integers, texts: Sequence[tuple[str, str]]
    ) -> Features:
        """The features, with new log-odds for some pairs of texts."""
        known = [n for n, (text, _) in enumerate(texts) if can_read(self._encoder, text)]
        if not known:
            return found
        own = {name: column[asked[known]] for name, column in found.items()}
        own["cosine"] = cosines(self._encoder, [texts[n] for n in known], self._vectors)
        changed = {name: found[name].copy() for name in Stage._fields}
        for name, forest in self._stage._asdict().items():
            changed[name][asked[known]] += forest.log_odds(own)
        return found | changed


def cosines(
    encoder: Encoder, pairs: Sequence[tuple[str, str]], known: dict[str, Vectors]
) -> Floats:
    """Rounded, since a vector's last digits vary with the batch that it was encoded in."""
    found = np.empty(len(pairs), np.float32)
    for block in blocks(len(pairs), _PAIRS_AT_ONCE):
        texts = [_prepared(text) for pair in pairs[block] for text in pair]
        own = {text: known.get(text) for text in texts}
        if new := [text for text, vector in own.items() if vector is None]:
            own.update(encoded := dict(zip(new, encoder.encode(new, lambda _: None), strict=True)))
            if len(known) > _REMEMBERED:
                known.clear()
            known.update(encoded)
        vectors = np.array([own[text] for text in texts])
        found[block] = np.round((vectors[::2] * vectors[1::2]).sum(axis=1), 2)
    return found


def _prepared(text: str) -> str:
    return clean(replace_surrogates(text[: 2 * _MOST_CHARS]))[:_MOST_CHARS]


def can_read(encoder: Encoder, text: str) -> bool:
    size = len(text.encode(errors="replace"))
    return not encoder.info.capabilities.english_only or size < _BYTES_PER_LETTER * len(text)
