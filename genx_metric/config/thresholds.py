"""The policy of the verdicts. Its digest is part of every signature and of a baseline's key."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

import xxhash

from genx_metric.config.rephrasing_weights import WEIGHTS
from genx_metric.results.documents import COMMON_ABOVE


@dataclass(frozen=True)
class CodeThresholds:
    """When code counts as copied. A token weighs 1, and less in an idiom."""

    share: float = 0.85
    """The share of a function's tokens that must follow the source, under one renaming."""
    edit_power: float = 6.0
    """Their weight is multiplied by this power of that share. Two people who write a textbook
    function end up a few edits apart, so a short copy has to be nearly exact."""
    weight: float = 20.0
    """What those tokens must weigh, where they are most of the prediction's code."""
    part_weight: float = 24.0
    """The same for one function among others, each of which has a chance to match."""
    stretch_weight: float = 80.0
    """The same for a stretch that is no whole function."""
    idiom_above: int = 8
    """Tokens in a window that more documents hold weigh this number over the number of those."""
    idiom_weight: float = 0.25
    """The least that a token weighs, so that a long function counts however often it recurs."""
    candidates: int = 5
    """How many documents a function is aligned with."""
    window_share: float = 0.15
    """The share of its windows that each of them must hold."""


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The policy of the verdicts, which docs/verdicts.md explains. Words are weighted by rarity."""

    rare_one_in: int = 10_000
    """A word this rare has the full weight of 1."""
    common_above: int = COMMON_ABOVE
    neighbor_count: int = 10
    """How many neighbours a verdict looks at, whatever `k` is."""
    sources_compared: int = 6
    code_sources_compared: int = 20
    sources_aligned: int = 3
    """How many corpus documents a whole text is compared with, and aligned with. Sentence vectors
    rank code poorly, so it gets more."""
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
    code_span_words: int = 80
    short_words: int = 8
    short_edits: int = 2
    short_weight: float = 3.5
    """A lone sentence of `short_words` or more is edited if it is this many edits from a corpus
    sentence, and the words that they share weigh this much."""
    body_words: int = 8
    body_share: float = 0.2
    """Boilerplate is overlooked only if this share of a text, or `body_words`, is left."""
    unexplained_share: float = 0.2
    """An input explains a copy if it lacks less than this share of what the source has of it."""
    edited_share: float = 0.55
    edited_word_share: float = 0.4
    edited_neighbor_share: float = 0.25
    """Against a much longer neighbour, words would turn up in order by chance."""
    paraphrase_distance: float = 0.1
    paraphrase_ratio: float = 0.45
    paraphrase_limit: float = 0.45
    """A sentence is paraphrased within `paraphrase_distance`, or if it is within this limit and
    within `paraphrase_ratio` of its tenth neighbour's distance."""
    retold_sentence_limit: float = 0.6
    """In a rephrased text, so is one within this distance whose nearest is the source's."""
    source_share: float = 0.85
    """A document may be named as the source if it explains this share of what the best one does."""
    rephrasing: Mapping[str, Mapping[str, float]] = field(default_factory=lambda: WEIGHTS)
    """By encoder, the weight of each feature. A text is rephrased if their sum is 0 or more."""
    rephrased_words: int = 5
    rephrased_code_words: int = 25
    rephrased_weight: float = 1.5
    """It must also have this many words, and share stems that weigh this much."""
    rephrased_content_words: int = 3
    """Without cosines to show a like meaning, fewer shared content words only show a topic."""
    edited_copy_share: float = 0.6
    """With this share of its words copied, such a text is called edited."""
    rephrasing_cutoff_limit: float = 0.53
    """How far a corpus's baseline can raise the cutoff for a text that is not formulaic."""
    formulaic_share: float = 0.3
    """A text is formulaic if documents other than its likeliest source have this share of it."""
    formulaic_rephrasing_share: float = 0.4
    """The same for the rephrasing score, whose margins already allow for those documents."""
    formulaic_code_share: float = 0.45
    least_false_alarms: int = 5
    least_sample: int = 50
    """Fewer flagged documents in a baseline, or a smaller corpus sample, change no cutoff."""
    secret_everywhere: float = 0.02
    """An address or number in this share of the documents, and over `common_above`, is public."""
    code: CodeThresholds = field(default_factory=CodeThresholds)

    def __str__(self) -> str:
        """A digest, which stands in signatures and in the keys of saved baselines."""
        return xxhash.xxh32_hexdigest(repr(astuple(self)).encode())
