"""What the leak matcher looks at. The grader decides the rest. All of it is in the signature."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LeakLimits:
    """Lengths are in tokens. A token weighs from 0.05 for "the" to 1.3 for the rarest."""

    prior_tokens: int = 5000
    """Added to a benchmark's size, since every word of a small one would look common."""
    stock_rows: float = 8
    """A stock phrase that so many public training rows have counts as if one more item had it."""
    whole_tokens: int = 512
    """A longer text is looked for only in excerpts."""
    excerpt_tokens: int = 60
    """A text of twice this length is also looked for in excerpts of about this length."""
    answer_tokens: int = 20
    least_passage_tokens: int = 12
    """Shorter answers and passages are not looked for by themselves."""
    generic_weight: float = 4
    """A lighter question is also looked for together with its options."""
    rephrased_share: float = 0.31
    halving_weight: float = 12
    """A candidate for a rephrased question has this share of its weight. A heavier question needs
    a lower share, since chance explains less: half of it at the halving weight."""
    copy_share: float = 0.42
    code_share: float = 0.35
    """The share for any other part, or by wording alone; and that of the windows of its code."""
    certain_weight: float = 8
    """A question of this weight, about 20 words, is the same wherever it stands word for word."""
    quoted_weight: float = 2.2
    """One without options is at least a variant from this weight, if no word follows at once."""
    alone_tokens: int = 4
    """So is one of this length that is a paragraph by itself, with no list of options after it."""
    quoted_tokens: int = 25
    document_lines: int = 4
    prose_maths: float = 0.25
    """So many tokens in a row are at least a variant, of a passage or of a plain text with so many
    lines. That holds for prose, which has under this share of numbers, letters and signs."""
    doubt: tuple[float, float] = (0.25, 0.95)
    """The encoder is asked about a question whose chances by its words lie between these."""
    variant_chance: float = 0.62
    same_chance: float = 0.8
    """The chance of being at least a variant, and of being the same, that each grade needs."""
    edited_share: float = 0.65
    """A leak is an edited copy, and no rephrasing, if it keeps this share of tokens in order."""


LEAK_LIMITS = LeakLimits()
