"""Whether a record repeats another in all that is its own, and not only in a field or template."""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq

from genx_metric.detection.item_limits import ItemLimits
from genx_metric.detection.item_words import ItemWords, content_words, size
from genx_metric.inputs.fields import Field, FieldRole
from genx_metric.text.cleaning import blank
from genx_metric.text.tokens import Span, symbols

_SHORT_CHAT_TURNS = 4


class OwnField(NamedTuple):
    """A field's words outside templates. Options and stock replies tell records apart, so stay."""

    name: str | None
    role: FieldRole
    words: list[str]


class OwnText(NamedTuple):
    """A document without its templates. A plain text is one field."""

    fields: list[OwnField]
    signs: list[str]
    template_share: float

    @classmethod
    def of(cls, text: str, fields: Sequence[Field], template: Sequence[Span]) -> "OwnText":
        whole = ItemWords.of(text)
        own = whole.without(template)
        parts = []
        for name, start, end, role in fields:
            words = [] if role == "options" else own.within([(start, end)]).words
            parts.append(OwnField(name, role, words or whole.within([(start, end)]).words))
        parts = [part for part in parts if part.words] or [OwnField(None, "prompt", own.words)]
        return cls(parts, symbols(blank(text, template)), 1 - len(own) / max(1, len(whole)))

    @property
    def words(self) -> list[str]:
        return [word for field in self.fields for word in field.words]


def repeats(own: OwnText, source: OwnText, limits: ItemLimits) -> bool:
    """Whether a document that is mostly copied is a duplicate of one of its sources."""
    if len(own.fields) == 1:
        is_long = len(own.words) >= limits.passage_words
        is_plain = own.template_share <= limits.template_share * is_long
        return is_plain or is_inside(own.words, source.words, limits)
    if len(source.fields) == 1:
        return all(is_inside(field.words, source.words, limits) for field in own.fields)
    if not _same_options(own, source, limits):
        return False
    texts = [field for field in own.fields if field.role != "options"]
    others = [_key_words(field.words) for field in source.fields]
    # The source may hold in one turn what this record has in two columns.
    joined = [word for field in texts if field.role == "prompt" for word in field.words]
    same_prompt = _has_like(joined, others, limits)
    new = [
        field
        for field in texts
        if not _has_like(field.words, others, limits)
        and not (same_prompt and field.role == "prompt" and _is_run(field.words, source))
    ]
    if not new:
        return True
    is_stray = sum(len(field.words) for field in new) <= limits.stray_share * len(own.words)
    return is_stray and len(texts) > _SHORT_CHAT_TURNS and texts[0] not in new


def _key_words(words: list[str]) -> list[str]:
    return content_words(words) or words


def _least_similarity(words: list[str], limits: ItemLimits) -> float:
    is_short = size(words) < limits.short_field_words
    return limits.short_field_similarity if is_short else limits.field_similarity


def is_inside(words: list[str], other: list[str], limits: ItemLimits) -> bool:
    """Whether most of some words' content stands in order among the others."""
    own = _key_words(words)
    return LCSseq.similarity(own, other) >= _least_similarity(own, limits) * len(own)


def _is_run(words: list[str], source: OwnText) -> bool:
    return f" {' '.join(words)} " in f" {' '.join(source.words)} "


def _has_like(words: list[str], others: Sequence[list[str]], limits: ItemLimits) -> bool:
    own = _key_words(words)
    least = _least_similarity(own, limits)
    return any(Indel.normalized_similarity(own, other) >= least for other in others)


def _same_options(own: OwnText, source: OwnText, limits: ItemLimits) -> bool:
    """In any order."""
    first, second = (
        sorted(word for field in text.fields if field.role == "options" for word in field.words)
        for text in (own, source)
    )
    return Indel.normalized_similarity(first, second) >= limits.option_similarity
