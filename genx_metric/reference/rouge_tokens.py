"""ROUGE's two tokenizers: evaluate's for Latin-script text, and one that sees every script.

Both give tokens separated by spaces, and keep the newlines at which ROUGE-Lsum splits.
"""

import re
import unicodedata

import regex

_UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{N}]]"
)
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(rf"{_UNSPACED}\p{{M}}*|{_SPACED}[{_SPACED}\p{{M}}]*", regex.V1)
# A Greek letter with no other beside it is a symbol in a formula, and no sign of Greek text.
_OTHER_SCRIPT = regex.compile(
    r"[[\p{L}\p{N}]--[\p{Latin}\p{Common}\p{Greek}]]|\p{Greek}\p{M}*\p{Greek}", regex.V1
)
_ASCII_WORD = re.compile(r"[a-z0-9]+|\n")
# Below this share of a text's words, another script is a quotation in a Latin-script text.
_OTHER_SCRIPT_SHARE = 0.2


def is_latin(text: str) -> bool:
    """Whether under a fifth of the text's words are in other scripts."""
    if text.isascii() or not _OTHER_SCRIPT.search(text):
        return True
    words = _WORD.findall(text)
    others = sum(1 for word in words if _OTHER_SCRIPT.search(word))
    return others < _OTHER_SCRIPT_SHARE * len(words)


def ascii_words(text: str) -> str:
    """Lower-cased runs of a-z and 0-9; all else separates words, accented letters too."""
    return " ".join(_ASCII_WORD.findall(text.lower()))


def unicode_words(text: str) -> str:
    """Case-folded words of any script, and single characters of scripts without spaces."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "\n".join(" ".join(_WORD.findall(line)) for line in folded.split("\n"))
