"""Taking an echoed prompt off the front of a generation."""

import unicodedata

from genx_metric.text.cleaning import fold, mask


def echo_length(generation: str, prompt: str) -> int:
    """How many characters at the start of a generation repeat its prompt; 0 if they do not.

    Spacing, case and special tokens are ignored, because decoding changes them.

    >>> echo_length("<s> hello , world! More.", "Hello, world!")
    18
    """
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
