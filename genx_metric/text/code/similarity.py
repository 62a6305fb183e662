"""How alike two programs are in what they are made of, for code that was rewritten."""

from functools import lru_cache
from itertools import pairwise
from math import sqrt

from genx_metric.text.code.blocks import TextType, find_code

_FREE = frozenset({*"()[]{},:.=", "def", "return", "pass", "for", "while", "in", "if", "else"})
"""Any program has these, or a rewrite swaps them at will."""


def code_similarity(text: str, other: str, text_type: TextType = "auto") -> float:
    """From 0 to 1, how many literals, calls, operators and pairs of tokens two texts' code shares.

    Names and the order of statements do not count. It is 0 if either text has no code.

    >>> code_similarity("return a.split() * 2", "return b.split() * 2")
    1.0
    """
    sides = zip(_features(text, text_type), _features(other, text_type), strict=True)
    return sum(len(a & b) / sqrt(len(a) * len(b)) for a, b in sides if a and b) / 2


@lru_cache(maxsize=256)
def _features(text: str, text_type: TextType) -> tuple[set[object], set[object]]:
    tokens = [token for block in find_code(text, text_type) for token in block.body]
    blind = ["" if token.renamable else token.text for token in tokens]
    return {token for token in blind if token and token not in _FREE}, {*pairwise(blind)}
