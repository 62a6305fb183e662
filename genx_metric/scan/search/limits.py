"""How much a scan keeps. None of these bears on spans, `copied_fraction` or novelty."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ScanLimits:
    """The numbers that docs/large-corpora.md explains."""

    head_bytes: int = 2**25
    """The start of the corpus, from which the baseline's sample is drawn."""
    sample_chars: int = 2**22
    listed: int = 1000
    """How many documents' ids are kept for one span."""
    kept: int = 3
    kept_common: int = 12
    """How many documents' texts are kept for a short span or a phrase; and for a long span or a
    secret, enough to tell that it is common."""
    whole_words: int = 32
    """A shorter text is also looked for as a whole document."""
    per_sentence: int = 3
    per_text: int = 12
    per_code: int = 40
    """How many passages are shortlisted. Code needs enough to tell an idiom."""
    sentence_share: float = 0.4
    text_share: float = 0.12
    """The share of a sentence's or a text's rare stems that a passage needs for that."""
    quoted_chars: int = 2**24
    shortlisted_chars: int = 2**23
    """Room for whole documents: a span's first source, and all others. Beyond that, the longest
    are cut down to the passages that matter."""
    suspect_score: float = 0.3
    clear_score: float = 0.65
    """Between these copy scores by words alone, a text is compared by the encoder too. So is one
    above them under an inexact rule."""
    spare_sentences: int = 4000
    """So are predictions with lower scores, until they have added this much to the shortlist."""
    close_margin: float = 0.06
    wide: int = 60
    """A prediction whose score is then this near to 0.5 gets `wide` neighbours a sentence."""
    all_encoded: int = 1000
    """With no more candidate sentences than this, every text is."""


SCAN_LIMITS = ScanLimits()
