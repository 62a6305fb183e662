"""The policy for test items and templates. Its digest is part of a screening's signature."""

from dataclasses import astuple, dataclass

import xxhash


@dataclass(frozen=True, kw_only=True)
class ItemLimits:
    """The numbers for templates, short items and repeated records. Lengths are in words."""

    gram_words: int = 6
    """Shared wording is found by n-grams of this length, and by shorter whole clauses."""
    part_words: int = 8
    """A clause that is shared only in part needs this many shared words to be a template's."""
    slot_words: int = 3
    """A gap this short with a number in it makes a variant of a problem, and no template."""
    level_ratio: float = 2.5
    """Neighbouring clauses are one stretch if their counts are within this factor."""
    phrase_words: int = 12
    """A shorter stretch inside an item is a set phrase, unless half the items have it."""
    cue_share: float = 0.1
    least_records: int = 3
    """How many different records must share an instruction."""
    passage_words: int = 60
    """Without an instruction's words, a stretch this long is likely to be a reading passage."""
    alike_records: int = 6
    """How many records must share any other stretch."""
    many_records: int = 20
    """The same for one of a passage's length, if they are half of all."""
    most_items: int = 100
    """A passage has fewer questions than this."""
    content_words: int = 2
    content_letters: int = 14
    """A text is distinctive with `content_words`, in three words or in this many letters."""
    whole_words: int = 5
    """A whole item of this length is judged, whatever its words."""
    template_share: float = 0.25
    """In de-duplication, a long text with less template than this is judged as it stands."""
    short_field_words: int = 10
    short_field_similarity: float = 0.8
    field_similarity: float = 0.6
    option_similarity: float = 0.9
    stray_share: float = 0.1
    """Two long chats may differ in later turns that hold this share of their words."""

    def __str__(self) -> str:
        return xxhash.xxh32_hexdigest(repr(astuple(self)).encode())


ITEM_LIMITS = ItemLimits()
