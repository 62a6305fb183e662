"""An alignment under both partial rules at once, in the short form that view/marks.js reads.

A *grade* is 0 for no match, 1 for partial by the paper's rule only, 2 for partial by both rules
and 3 for exact.
"""

from functools import lru_cache

from genx_metric.text.alignment import Link, tokenize, warp

_STEPS = {(1, 1): "abcd", (1, 0): "efgh", (0, 1): "ijkl"}
"""A step's letter, by how far it moves in each sentence and then by its grade."""


def token_layout(text: str) -> list[int]:
    """For each token, the gap before it and its length: small numbers, which compress well."""
    layout: list[int] = []
    previous_end = 0
    for start, end in tokenize(text)[0]:
        layout += (start - previous_end, end - start)
        previous_end = end
    return layout


def pair_marks(sentence: str, neighbor: str) -> tuple[str, str, str]:
    """The path, a letter a step, then the grades of each side's paired tokens, a digit each."""
    steps, left, right = [], [], []
    last_left = last_right = -1
    for i, j, distance, longer_length in warp(sentence, neighbor):
        rank = _rank(distance, longer_length)
        steps.append(_STEPS[i - last_left, j - last_right][-rank[1]])
        if i > last_left:
            left.append(rank)
        elif rank < left[i]:
            left[i] = rank
        if j > last_right:
            right.append(rank)
        elif rank < right[j]:
            right[j] = rank
        last_left, last_right = i, j
    return "".join(steps), _digits(left), _digits(right)


@lru_cache(maxsize=4096)
def _rank(distance: int, longer_length: int) -> tuple[int, int]:
    """Sorts a token's best link first: the least distance, then the highest grade."""
    link = Link(0, 0, distance, longer_length)
    matches = (link.match("paper"), link.match("strict"))
    return distance, -(3 if "exact" in matches else matches.count("partial"))


def _digits(ranks: list[tuple[int, int]]) -> str:
    return "".join(["0123"[-grade] for _, grade in ranks])
