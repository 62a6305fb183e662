"""Seeing past what tokenizers and formatting add to a text, without moving its offsets."""

import re
import unicodedata
from collections.abc import Iterable

import regex

_SPECIAL_TOKEN = re.compile(
    r"<[|｜][\w▁-]{1,40}[|｜]>|</?s>"
    r"|<(?:pad|unk|bos|eos|mask|sep|cls|start_of_turn|end_of_turn|extra_id_\d{1,3})>"
    r"|\[(?:CLS|SEP|PAD|UNK|MASK|/?INST)\]"
)
_END_TOKEN = re.compile(r"<[|｜][\w▁-]{0,20}(?:end|eot)[\w▁-]{0,20}[|｜]>|</s>|<eos>|<end_of_turn>")
_ITEM_MARK = r"#{1,6}|[-*+•]|\d{1,3}[.)]"
_LINE_MARKS = re.compile(rf"^[ \t]{{0,16}}(?:(?:{_ITEM_MARK}|>+)[ \t]+){{1,4}}", re.MULTILINE)
_ITEM = re.compile(rf"^[ \t]{{0,16}}({_ITEM_MARK})[ \t]+\S.*", re.MULTILINE)
# The bounds on lengths keep a line of unclosed marks from taking quadratic time.
_EMPHASIS = re.compile(r"(?<![\w*`])(\*{1,3}|_{1,3}|~~|`)(?=[^\s*_`])(.{1,1000}?)(?<=\S)\1(?!\w)")
_LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\([^()\s]{1,500}\)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_INVISIBLE = regex.compile(r"\p{Cf}")
_SPACED_PUNCTUATION = re.compile(r" (?:(?=\W)|(?<=\W ))")
_STRAIGHT_QUOTES = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")
VOICING_MARKS = "\uff9e\uff9f\u309b\u309c"
"""They belong to the kana before them, but Unicode does not class them as combining marks."""
_COMBINING_VOICING = str.maketrans(VOICING_MARKS, "\u3099\u309a" * 2)
_KANA_VARIANTS = re.compile(rf"[\uff61-\uff9f{VOICING_MARKS}]+")


def mask(text: str) -> str:
    """Blank out special tokens, Markdown marks and control characters. The length stays.

    >>> mask("<s>A **bold** claim</s>")
    '   A   bold   claim    '
    """
    text = replace_surrogates(text)
    for pattern in (_CONTROL, _SPECIAL_TOKEN, _LINE_MARKS):
        text = pattern.sub(lambda found: " " * len(found[0]), text)
    text = _LINK.sub(_keep_last_group, text)
    return _EMPHASIS.sub(_keep_last_group, text) if any(c in text for c in "*_~`") else text


def blank(text: str, ranges: Iterable[tuple[int, int]]) -> str:
    """Replace some ranges of characters with spaces. The length stays."""
    pieces, at = [], 0
    for start, end in sorted(ranges):
        if end > at:
            pieces += [text[at:start], " " * (end - max(at, start))]
            at = end
    return "".join([*pieces, text[at:]])


def _keep_last_group(found: re.Match[str]) -> str:
    start, end = found.span(found.re.groups)
    return " " * (start - found.start()) + found[found.re.groups] + " " * (found.end() - end)


def hard_breaks(text: str) -> list[int]:
    """Where a sentence ends whatever the punctuation: at list items, headings and end tokens."""
    breaks = {found.end() for found in _END_TOKEN.finditer(text)}
    for found in _ITEM.finditer(text):
        breaks.add(found.start())
        if found[1].startswith("#"):
            breaks.add(found.end())
    return sorted(breaks)


def replace_surrogates(text: str) -> str:
    """Make a text valid UTF-8, which native libraries need. The length stays."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def drop_invisible(text: str) -> str:
    """Remove zero-width characters, soft hyphens and direction marks."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def clean(masked: str) -> str:
    """A masked sentence as the encoder gets it: composed, visible, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", drop_invisible(masked)).split())


def loosen(sentence: str) -> str:
    """The form that sentences share when only quotes or spaces around punctuation differ."""
    straight = clean(sentence)
    if not straight.isascii():
        straight = straight.translate(_STRAIGHT_QUOTES)
    return _SPACED_PUNCTUATION.sub("", straight).strip("\"'«»「」")


def fold(token: str) -> str:
    """The form that tokens share when only case or Unicode form differs."""
    if token.isascii():
        return token.lower()
    plain = unicodedata.normalize("NFKC", drop_invisible(token).translate(_COMBINING_VOICING))
    return unicodedata.normalize("NFKC", plain.casefold()).translate(_STRAIGHT_QUOTES)


def has_kana_variants(text: str) -> bool:
    """Whether a text has half-width kana or punctuation, or a voicing mark that stands apart.

    Only for such a text can an index from before these were folded hold other words.

    >>> has_kana_variants("ｶﾞﾗｽ"), has_kana_variants("ガラス")
    (True, False)
    """
    return not text.isascii() and _KANA_VARIANTS.search(text) is not None
