"""Whether code copies a corpus document, under one consistent renaming.

`CodeThresholds` has the rule. A copy is verbatim if only layout and comments differ. In Python
functions from pandas (`benchmarks.code_copies`), this rule alone finds 100% of 200 renamed copies
after an instruction or against whole files, 99.5% between two unseen functions, and 94% of 167 cut
to two thirds. It flags none of 100 unseen files, and all 137 renamed HumanEval solutions.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.config.thresholds import CodeThresholds
from genx_metric.corpus.code_and_secrets import WindowHits
from genx_metric.detection.reasons import Reason, Renamings, TextReason
from genx_metric.text.code import CodeBlock, TextType, find_code
from genx_metric.text.code.blocks import WINDOW
from genx_metric.text.code.comparison import pair_tokens
from genx_metric.text.code.tokens import CodeToken
from genx_metric.text.tokens import Span

_LONGEST_UNIT = 4000
"""Aligning is quadratic, so longer code is judged in pieces."""


@dataclass(frozen=True)
class CodeMatch:
    """The corpus document that some code is most like."""

    kind: Literal["verbatim", "edited"] | None
    """None if the likeness is too slight for a copy."""
    source: int
    score: float
    """From 0 to 1. A copy has 0.5 or more."""
    ranges: tuple[Span, ...]
    source_ranges: tuple[Span, ...]
    """Characters of the prediction and of the source, pair by pair."""
    renamings: tuple[tuple[str, str], ...]
    """The source's name and the prediction's, in the order of first use."""
    token_count: int
    """How many of the prediction's tokens in `ranges` follow the source."""

    @property
    def reason(self) -> Reason:
        if self.kind is None:
            return TextReason.TOO_FEW_TOKENS(tokens=self.token_count)
        if self.kind == "verbatim":
            return TextReason.SAME_CODE(tokens=self.token_count)
        why = TextReason.RENAMED_CODE if self.renamings else TextReason.EDITED_CODE
        return why(tokens=self.token_count, renamings=Renamings(self.renamings))


class _Unit(NamedTuple):
    """A range of a block's body that is judged as a whole, and what a copy of it must weigh."""

    start: int
    end: int
    needed: float


def judge_code(
    blocks: Sequence[CodeBlock],
    hits: Sequence[WindowHits],
    text_of: Callable[[int], str],
    *,
    text_type: TextType = "auto",
    thresholds: CodeThresholds | None = None,
) -> CodeMatch | None:
    """Decide whether a prediction's code copies a corpus document.

    Args:
        blocks: The prediction's code.
        hits: What the corpus has of each block.
        text_of: Gives a corpus row's text.
        text_type: The one that the corpus's windows were packed with.
        thresholds: Others than the defaults.

    Returns:
        The source of most copied tokens, or else the nearest miss. None if nothing comes near.
    """
    rule = thresholds or CodeThresholds()
    source_blocks = cache(lambda row: _blocks_of(text_of(row), text_type))
    total = sum(len(block.body) for block in blocks)
    matches: list[CodeMatch] = []
    for block, found in zip(blocks, hits, strict=True):
        weights = _token_weights(found.frequencies, rule)
        copied = np.zeros(len(block.body), bool)
        for unit in _units(block, found, total, rule):
            if copied[unit.start : unit.end].any():
                continue
            own = (
                _compare(block, unit, weights, source, row, rule)
                for row in _candidates(found, unit, rule.candidates, rule.window_share)
                for source in source_blocks(row)
            )
            if best := max(filter(None, own), key=_rank, default=None):
                matches.append(best)
                copied[unit.start : unit.end] = best.kind is not None
    by_source: dict[int, list[CodeMatch]] = {}
    for match in sorted(matches, key=lambda match: match.ranges):
        if match.kind:
            by_source.setdefault(match.source, []).append(match)
    if by_source:
        return max(map(_combined, by_source.values()), key=lambda m: (m.token_count, m.score))
    return max(matches, key=_rank, default=None)


@lru_cache(maxsize=32)
def _blocks_of(text: str, text_type: TextType) -> list[CodeBlock]:
    """Predictions often have the same candidates, and a long file is slow to lex."""
    return find_code(text, text_type)


def _rank(match: CodeMatch) -> tuple[bool, float, int]:
    return match.kind == "verbatim", match.score, -len(match.renamings)


def _token_weights(frequencies: Integers, rule: CodeThresholds) -> NDArray[np.float64]:
    """Each token's mean over the windows that it stands in."""
    if not len(frequencies):
        return np.zeros(0)
    own = np.clip(rule.idiom_above / np.maximum(frequencies, 1), rule.idiom_weight, 1)
    kernel = np.ones(WINDOW)
    return np.convolve(own, kernel) / np.convolve(np.ones(len(own)), kernel)


def _units(block: CodeBlock, hits: WindowHits, total: int, rule: CodeThresholds) -> Iterator[_Unit]:
    """The whole block, its functions from the longest down, and then stretches of known windows."""
    whole = sorted({(0, len(block.body)), *block.functions}, key=lambda s: (s[0] - s[1], s[0]))
    for start, end in whole:
        if WINDOW <= end - start <= _LONGEST_UNIT:
            yield _Unit(start, end, rule.weight if 2 * (end - start) > total else rule.part_weight)
    for row in _candidates(hits, _Unit(0, len(block.body), 0), rule.candidates, 0):
        held = hits.positions[hits.documents == row]
        for run in np.split(held, np.flatnonzero(np.diff(held) > 2 * WINDOW) + 1):
            last = run.item(-1) + WINDOW
            for start in range(run.item(0), last, _LONGEST_UNIT):
                if last - start >= rule.stretch_weight:
                    yield _Unit(start, min(last, start + _LONGEST_UNIT), rule.stretch_weight)


def _candidates(hits: WindowHits, unit: _Unit, count: int, window_share: float) -> list[int]:
    """The documents that hold most of a unit's windows, of which rare ones count for more."""
    bounds = [unit.start, unit.end - WINDOW + 1]
    part = slice(*hits.positions.searchsorted(bounds))
    searched = np.diff(bounds - hits.skipped.searchsorted(bounds))
    rows, firsts, groups = np.unique(hits.documents[part], return_index=True, return_inverse=True)
    votes = np.bincount(groups, hits.frequencies[hits.positions[part]] ** -0.5, len(rows))
    order = np.lexsort((hits.digests[part][firsts], -votes))[:count]
    enough = np.bincount(groups)[order] >= window_share * searched
    return rows[order[enough & (2 * votes[order] >= votes.max(initial=0))]].tolist()


def _locate(block: CodeBlock, unit: _Unit, source: CodeBlock) -> Span | None:
    """The range of a source's body that a unit would have been taken from."""
    own, size = block.windows[unit.start : unit.end - WINDOW + 1], unit.end - unit.start
    windows, steps, counts = np.unique(own, return_index=True, return_counts=True)
    # A window that recurs in the unit does not tell where that starts.
    windows, steps = windows[counts == counts.min()], steps[counts == counts.min()]
    places = np.flatnonzero(np.isin(source.windows, windows))
    if not len(places):
        return None
    starts = np.sort(places - steps[windows.searchsorted(source.windows[places])])
    # Most windows agree on where the unit starts, but for the drift that edits cause.
    drift = size // 4
    first = int((starts.searchsorted(starts + drift, "right") - np.arange(len(starts))).argmax())
    agreed = starts[first : starts.searchsorted(starts[first] + drift, "right")]
    exact, votes = np.unique(starts, return_counts=True)
    if votes.max() == len(windows):
        agreed = exact[[votes.argmax()]]
    return max(0, agreed.item(0)), min(len(source.body), agreed.item(-1) + size)


def _compare(
    block: CodeBlock,
    unit: _Unit,
    weights: NDArray[np.float64],
    source: CodeBlock,
    row: int,
    rule: CodeThresholds,
) -> CodeMatch | None:
    if (place := _locate(block, unit, source)) is None:
        return None
    own, theirs = block.body[unit.start : unit.end], source.body[slice(*place)]
    pairs = pair_tokens(own, theirs)
    if not pairs:
        return None
    (first, source_first), (last, source_last) = pairs[0], pairs[-1]
    share = len(pairs) / max(len(own), source_last + 1 - source_first)
    # A name that the copy kept tells a list from others of its shape.
    kept = {
        own[i].text: unit.start + i
        for i, j in pairs
        if own[i].renamable and own[i].text == theirs[j].text
    }
    positions = np.array([unit.start + at for at, _ in pairs])
    counted = _in_new_windows(block, positions) | np.isin(positions, [*kept.values()])
    weight = float(weights[positions[counted]].sum())
    weight *= share**rule.edit_power
    # Each is 0.5 at its threshold.
    by_share = float(np.interp(share, [0, rule.share, 1], [0, 0.5, 1]))
    score = min(by_share, weight / (weight + unit.needed))
    span = own[first].start, own[last].end
    source_span = theirs[source_first].start, theirs[source_last].end
    names = ((theirs[j].text, own[i].text) for i, j in pairs)
    renamings = tuple(dict.fromkeys(pair for pair in names if pair[0] != pair[1]))
    same = len(pairs) == len(own) and _texts(block, span) == _texts(source, source_span)
    match = CodeMatch(None, row, score, (span,), (source_span,), renamings, len(pairs))
    return match if score < 0.5 else replace(match, kind="verbatim" if same else "edited")


def _in_new_windows(block: CodeBlock, positions: Integers) -> Mask:
    """Which tokens end a window's first use. If all counted, any table would copy any other."""
    windows = block.windows[positions[0] : positions[-1] + 1]
    ends = np.unique(windows, return_index=True)[1] + WINDOW - 1
    steps = positions - positions[0]
    return (steps < WINDOW - 1) | np.isin(steps, ends)


def _texts(block: CodeBlock, span: Span) -> list[str]:
    def start(token: CodeToken) -> int:
        return token.start

    first, last = (bisect_left(block.tokens, offset, key=start) for offset in span)
    return [token.text for token in block.tokens[first:last]]


def _combined(matches: Sequence[CodeMatch]) -> CodeMatch:
    """One match for all the copies from one source."""
    return CodeMatch(
        kind="verbatim" if all(match.kind == "verbatim" for match in matches) else "edited",
        source=matches[0].source,
        score=max(match.score for match in matches),
        ranges=tuple(span for match in matches for span in match.ranges),
        source_ranges=tuple(span for match in matches for span in match.source_ranges),
        renamings=tuple(dict.fromkeys(pair for match in matches for pair in match.renamings)),
        token_count=sum(match.token_count for match in matches),
    )
