"""Taking an echoed prompt off the front of a generation."""

import unicodedata

from genx_metric.text.cleaning import fold, mask
from genx_metric.text.tokens import word_sizes, word_spans


def echo_length(generation: str, prompt: str) -> int:
    """How many characters at the start of a generation repeat its prompt; 0 if they do not.

    Spacing, case and special tokens are ignored, because decoding changes them. A longer prompt
    may be continued in the middle of a word, but "Internet" is no echo of "In".

    >>> echo_length("<s> hello , world! More.", "Hello, world!")
    18
    """
    length = _repeated_length(generation, prompt)
    if length and word_sizes(prompt) == [1]:  # one word, in a script with spaces
        words = word_spans(mask(generation))
        return 0 if any(start < length < end for start, end in words) else length
    return length


def _repeated_length(generation: str, prompt: str) -> int:
    if generation.startswith(prompt):
        return len(prompt)
    expected = "".join(_comparable(character) for character in mask(prompt))
    matched = 0
    for position, character in enumerate(mask(generation)):
        if matched == len(expected):
            return position
        piece = _comparable(character)
        if not expected.startswith(piece, matched):
            return 0
        matched += len(piece)
    return len(generation) if matched == len(expected) else 0


def _comparable(character: str) -> str:
    return unicodedata.normalize("NFD", fold(character)).strip()
