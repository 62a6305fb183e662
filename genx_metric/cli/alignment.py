"""A sentence above its source, word over word, with the differences marked."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.text import Text

from genx_metric.cli.terminal import printable
from genx_metric.text.alignment import Alignment, Match, Token

Column = tuple[int | None, int | None, Match]
"""Positions in a sentence's tokens and in its neighbour's, and how well the two match."""

LEGEND = "Under the words, ^ marks a difference and ~ a near match."

_LABELS = ("  generated  ", "  source     ", " " * 13)
_STYLES = {"exact": "", "partial": "yellow", "none": "bold red"}
_MARKS = {"exact": " ", "partial": "~", "none": "^"}
_MAX_ROWS = 4


def aligned_lines(alignment: Alignment, texts: tuple[str, str], width: int) -> Iterator[Text]:
    """Lines of at most `width` cells: the sentence, its neighbour and the marks, row after row.

    The tokens are quoted from `texts`, which are the two sentences with their secrets masked.
    """
    rows: list[list[Text]] = []
    for i, j, match in _columns(alignment):
        (above, gap_above), (below, gap_below) = (
            _cell(texts[0], alignment.tokens, i),
            _cell(texts[1], alignment.neighbor_tokens, j),
        )
        size, gap = max(above.cell_len, below.cell_len), " " * (gap_above or gap_below)
        if not rows or rows[-1][0].cell_len + len(gap) + size > width:
            rows.append([Text.assemble((label, "dim")) for label in _LABELS])
            gap = ""
        for line, cell in zip(rows[-1], (above, below, Text(_MARKS[match] * size)), strict=True):
            line.append(gap).append(cell.plain, _STYLES[match]).append(" " * (size - cell.cell_len))
    for row in rows[:_MAX_ROWS]:
        for line in row:
            line.rstrip()
            if line.plain:
                yield line
    if len(rows) > _MAX_ROWS:
        yield Text(f"{_LABELS[2]}...", "dim")


def _columns(alignment: Alignment) -> Iterator[Column]:
    """Each token once: beside a partner that it matches, or else in the gap between two matches."""
    tokens, others = alignment.tokens, alignment.neighbor_tokens
    next_i = next_j = 0
    for i, j in alignment.path:
        mutual = tokens[i][3:] == others[j][3:] and tokens[i].match != "none"
        if mutual and i >= next_i and j >= next_j:
            yield from _unmatched(range(next_i, i), range(next_j, j))
            yield i, j, tokens[i].match
            next_i, next_j = i + 1, j + 1
    yield from _unmatched(range(next_i, len(tokens)), range(next_j, len(others)))


def _unmatched(positions: range, other_positions: range) -> Iterator[Column]:
    return ((i, j, "none") for i, j in zip_longest(positions, other_positions))


def _cell(text: str, tokens: Sequence[Token], position: int | None) -> tuple[Text, bool]:
    """A token's text, and whether a space came before it."""
    if position is None:
        return Text(), False
    token = tokens[position]
    spaced = position == 0 or token.start > tokens[position - 1].end
    return Text(printable(text[token.start : token.end])), spaced
