"""The rules of the search for translations. A signature's `translated` digest covers them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TranslationLimits:
    """Lengths are in the encoder's word pieces, of which most languages need about as many."""

    # Languages
    language_bytes: int = 30
    language_share: float = 0.25
    """A text is surely in a language if that has so many bytes of it, and this share."""
    sampled_chars: int = 400
    sampled_items: int = 100
    sampled_rows: int = 512
    """Of a corpus of known size, about so many are told apart. Of any other, a quarter of that in
    each batch."""
    real_share: float = 0.02
    """A language counts if this share of a benchmark's items or of the rows is in it."""
    neighbours: int = 2
    """So many sentences on either side of a foreign one are read too, such as its formulas."""

    # Candidates
    least_pieces: int = 5
    """A shorter question is not looked for."""
    indexed_weight: float = 0.3
    """A lighter concept, such as "the", starts no chain of hits."""
    chain_share: float = 0.075
    chain_decay: float = 0.04
    """A chain gains the share of an item's weight that each hit has, and loses so much over the
    item's length. It is given a window if it reaches that share."""
    longest: float = 2.4
    """A window is at most so many times as long as its item, and at least one in so many."""
    foreign_length: float = 1.12
    """An English text's translation has about so many pieces for each of its own."""
    shorter_cost: float = 0.3
    longer_cost: float = 0.15
    line_bonus: float = 0.1
    """The best window has the highest cosine, after that is cut by these powers of how much shorter
    or longer it is than expected, and raised by this share for either end that is a line's."""
    least_cosine: float = 0.15
    rivals: int = 8
    rival_share: float = 0.6
    """A window is a candidate for so many of a benchmark's items, if their cosines are this near
    to the best."""

    # Grades
    screen_chance: float = 0.25
    short_screen_chance: float = 0.01
    short_pieces: int = 28
    """A candidate is encoded if its words and numbers give it this chance. A short question needs
    less, since its few words say little, and cost little to encode."""
    retry_chances: tuple[float, float] = (0.05, 0.85)
    retry_log_odds: float = 0.5
    ending_log_odds: float = 2.0
    """A window with the first chance of a grade, but not the second of being the same, is tried
    with a sentence more or less. That takes its place if it is better by so much. Ending with a
    question just if the item does counts for more."""
    near_miss_chance: float = 0.25
    variant_chance: float = 0.8
    weak_chance: float = 0.97
    same_chance: float = 0.6
    """The chance of being at least a variant, and then of being the same, that each grade needs.
    In a language that the encoder lacks, numbers decide nearly alone, and must be surer."""
    rival_log_odds: float = 1.0
    """An item is at most a variant if another fits the same window better by so much."""


TRANSLATION_LIMITS = TranslationLimits()
