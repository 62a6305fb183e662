"""Pairing the tokens of two pieces of code, under one consistent renaming."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from genx_metric.text.alignment import MAX_ALIGNED_TOKENS, Alignment, Match, Token
from genx_metric.text.code.blocks import CodeBlock
from genx_metric.text.code.tokens import CodeToken


class Pairing(NamedTuple):
    """Which tokens of a copy stand for which of its source."""

    pairs: list[tuple[int, int]]
    """Positions in the copy and in the source, in order."""
    names: dict[str, str]
    """The source's name for each of the copy's. No two have the same."""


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


def pair_tokens(copy: Sequence[CodeToken], source: Sequence[CodeToken]) -> Pairing:
    """The longest common subsequence, under the renaming that most tokens agree with."""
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
    return Pairing(_common(restored, [token.text for token in source]), names)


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
    path = pair_tokens(left[:MAX_ALIGNED_TOKENS], right[:MAX_ALIGNED_TOKENS]).pairs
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
    def match(at: int) -> Match:
        return "none" if at not in distances else "partial" if distances[at] else "exact"

    return tuple(
        Token(code[t.start : t.end], t.start, t.end, distances.get(at), match(at))
        for at, t in enumerate(tokens)
    )
