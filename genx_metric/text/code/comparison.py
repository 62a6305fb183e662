"""Comparing two pieces of code: as the same, token by token under a renaming, or as a rewrite."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import sqrt

from rapidfuzz.distance import Indel, Levenshtein

from genx_metric.text.alignment import MAX_ALIGNED_TOKENS, Alignment, Token, TokenMatch
from genx_metric.text.code.blocks import CodeBlock, TextType, find_code
from genx_metric.text.code.tokens import CodeToken

_FREE = frozenset({*"()[]{},:.=", "def", "return", "pass", "for", "while", "in", "if", "else"})
"""Any program has these, or a rewrite swaps them at will."""


def same_tokens(code: str, other: str) -> bool:
    """Whether two pieces of code differ only in layout and comments.

    >>> same_tokens("return a-b  # why", "return a - b"), same_tokens("a - b", "a + b")
    (True, False)
    """
    first, second = ([token.text for token in CodeBlock.of(c).tokens] for c in (code, other))
    # Two comments have no tokens to differ in.
    return first == second if first else code.split() == other.split()


def has_same_code(source: str, code: str) -> bool:
    """Whether a piece of code stands in a text, whatever its layout and its own comments.

    >>> has_same_code("x = 1\\nreturn a - b", "return a-b"), has_same_code("a - b", "a + b")
    (True, False)
    """
    squeezed, tokens = "".join(source.split()), (t.text for t in CodeBlock.of(code).tokens)
    if any("".join(own.split()) in squeezed for own in (code, "".join(tokens))):
        return True
    return same_tokens(code, source)


def pair_tokens(copy: Sequence[CodeToken], source: Sequence[CodeToken]) -> list[tuple[int, int]]:
    """Positions in both of their LCS, under the renaming that most tokens agree with."""
    blind = _common(*([("" if t.renamable else t.text) for t in side] for side in (copy, source)))
    votes = Counter((copy[i].text, source[j].text) for i, j in blind if copy[i].renamable)
    names: dict[str, str] = {}
    taken: set[str] = set()
    for new, old in sorted(votes, key=lambda pair: (-votes[pair], pair[0] != pair[1])):
        if new not in names and old not in taken:
            names[new] = old
            taken.add(old)
    # No token starts with a space, so a name without a partner matches nothing.
    restored = [names.get(t.text, " ") if t.renamable else t.text for t in copy]
    return _common(restored, [token.text for token in source])


def _common(left: Sequence[str], right: Sequence[str]) -> list[tuple[int, int]]:
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(t, len(numbers)) for t in side] for side in (left, right))
    runs = Indel.opcodes(first, second).as_matching_blocks()
    return [(run.a + step, run.b + step) for run in runs for step in range(run.size)]


def align_code(code: str, neighbor: str) -> Alignment:
    """Align two pieces of code as `align` does prose. A renamed token is a "partial" match.

    The path holds only the tokens that match, and its cost is that of the renamed ones.

    >>> [token.match for token in align_code("return a - 1", "return total + 1").tokens]
    ['exact', 'partial', 'none', 'exact']
    """
    left, right = CodeBlock.of(code).tokens, CodeBlock.of(neighbor).tokens
    path = pair_tokens(left[:MAX_ALIGNED_TOKENS], right[:MAX_ALIGNED_TOKENS])
    distances = [Levenshtein.distance(left[i].text, right[j].text) for i, j in path]
    return Alignment(
        tokens=_marked(code, left, {i: d for (i, _), d in zip(path, distances, strict=True)}),
        neighbor_tokens=_marked(
            neighbor, right, {j: d for (_, j), d in zip(path, distances, strict=True)}
        ),
        path=tuple(path),
        cost=sum(distances),
    )


def _marked(code: str, tokens: Sequence[CodeToken], distances: dict[int, int]) -> tuple[Token, ...]:
    def match(at: int) -> TokenMatch:
        return "none" if at not in distances else "partial" if distances[at] else "exact"

    return tuple(
        Token(code[t.start : t.end], t.start, t.end, distances.get(at), match(at))
        for at, t in enumerate(tokens)
    )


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
