"""The policy of the verdicts. Its digest is part of every signature and of a baseline's key."""

from dataclasses import astuple, dataclass

import xxhash

from genx_metric.results.documents import COMMON_ABOVE


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The policy of the verdicts, which docs/verdicts.md explains. Words are weighted by rarity."""

    rare_one_in: int = 10_000
    """A word this rare has the full weight of 1."""
    common_above: int = COMMON_ABOVE
    neighbor_count: int = 10
    """How many neighbours a verdict looks at, whatever `k` is."""
    sources_aligned: int = 3
    """How many corpus documents a whole text is aligned with."""
    neighbor_vote: float = 0.05
    """In choosing those, what being a neighbour at all is worth, in units of distance."""
    chain_gap: int = 6
    chain_words: int = 6
    """Aligned words count in chains of this many, with gaps of at most `chain_gap`."""
    own_weight: float = 1.35
    copied_margin: float = 5.0
    """A document is mostly copied if `copied - own_weight * original >= copied_margin`."""
    passage_margin: float = 25.0
    """The same for any one stretch of a document."""
    long_span_words: int = 20
    body_words: int = 8
    body_share: float = 0.2
    """Boilerplate is overlooked only if this share of a text, or `body_words`, is left."""
    retold_share: float = 0.75
    retold_sentences: int = 3
    retold_ratio: float = 0.6
    edited_share: float = 0.55
    edited_word_share: float = 0.4
    edited_neighbor_share: float = 0.25
    """Against a much longer neighbour, words would turn up in order by chance."""
    paraphrase_distance: float = 0.1
    paraphrase_ratio: float = 0.65
    paraphrase_limit: float = 0.45

    def __str__(self) -> str:
        """A digest, which stands in signatures and in the keys of saved baselines."""
        return xxhash.xxh32_hexdigest(repr(astuple(self)).encode())
