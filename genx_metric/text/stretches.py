"""Stretches of words that two texts share, but for small edits.

A stretch is found by seed and extend. It starts from a run of three equal words, and grows in both
directions across edits of up to eight words.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from rapidfuzz.distance import Indel

from genx_metric.text.tokens import Span

SENTENCE_END = re.compile(r"[.?!](?!\S)|[\n。？！।؟]")
GAP = 8
_SENTENCE_REACH = 200
_SEED = 3
_TELLING_RUN = 6
_PLACES = 50
"""How many of a seed's occurrences are tried. It bounds the time on repetitive text."""
_JUMPS = sorted(
    ((own, other) for own in range(GAP + 1) for other in range(GAP + 1) if own or other),
    key=lambda jump: (max(jump), -min(jump)),
)

Pairs = list[tuple[int, int]]
"""Positions of equal words in the two sequences, rising in both."""
_Runs = Mapping[int, range]
"""For a word of the first sequence, the long exact run that it is part of."""


def whole_sentences(text: str, start: int, end: int) -> Span:
    """Widen a range to the ends of its sentences, where those are near."""
    reach = max(0, start - _SENTENCE_REACH)
    before = [found.end() for found in SENTENCE_END.finditer(text, reach, start)]
    first = before[-1] if before else start if reach else 0
    after = SENTENCE_END.search(text, end, end + _SENTENCE_REACH)
    last = after.end() if after else len(text) if len(text) < end + _SENTENCE_REACH else end
    return start - len(text[first:start].lstrip()), end + len(text[end:last].rstrip())


def shared_stretches(own: list[str | None], other: Sequence[str], least: int) -> Iterator[Pairs]:
    """Find stretches with at least `least` equal words, from the longest exact run down.

    Each is taken out of `own`, by setting its words to None, so that no two overlap there. A
    stretch bridges small edits, but never a word of `own` that is None.

    >>> words = "so the ferry left soon for the isle".split()
    >>> source = "the ferry left late for the isle".split()
    >>> [*shared_stretches(words, source, 4)]
    [[(1, 0), (2, 1), (3, 2), (5, 4), (6, 5), (7, 6)]]
    """
    seeds = sorted(_seeds(own, other), key=lambda seed: -seed[0])
    telling = (range(i, i + length) for length, i, _ in seeds if length >= _TELLING_RUN)
    runs = {n: run for run in telling for n in run}
    for length, i, j in seeds:
        step = next((n for n in range(length) if own[i + n] is not None), None)
        if step is None:
            continue
        before = _extend(own, other, (i + step - 1, j + step - 1), -1, runs)
        pairs = [*before[::-1], *_extend(own, other, (i + step, j + step), 1, runs)]
        if len(pairs) >= least:
            first, last = pairs[0][0], pairs[-1][0] + 1
            own[first:last] = [None] * (last - first)
            yield pairs


def _seeds(own: Sequence[str | None], other: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Runs of equal words, as their length and where they start in each sequence."""
    size = min(_SEED, len(own), len(other))
    grams = list(zip(*(own[n:] for n in range(size)), strict=False))
    places: dict[tuple[str | None, ...], list[int]] = {gram: [] for gram in grams}
    for j, gram in enumerate(zip(*(other[n:] for n in range(size)), strict=False)):
        if (found := places.get(gram)) is not None and len(found) < _PLACES:
            found.append(j)
    i = 0
    while i < len(grams):
        runs = ((_run(own, other, (i, j), 1, len(own)), j) for j in places[grams[i]])
        length, j = max(runs, key=lambda run: run[0], default=(0, 0))
        if length:
            yield length, i, j
        i += length or 1


def _run(
    own: Sequence[str | None], other: Sequence[str], at: tuple[int, int], way: int, most: int
) -> int:
    """How many words are equal from here on, in the direction `way`."""
    (i, j), length = at, 0
    while length < most and 0 <= i < len(own) and 0 <= j < len(other) and own[i] == other[j]:
        i, j, length = i + way, j + way, length + 1
    return length


def _extend(
    own: Sequence[str | None], other: Sequence[str], at: tuple[int, int], way: int, runs: _Runs
) -> Pairs:
    pairs: Pairs = []
    i, j = at
    while True:
        for _ in range(_run(own, other, (i, j), way, len(own))):
            pairs.append((i, j))
            i, j = i + way, j + way
        if (jump := _jump(own, other, (i, j), way, runs)) is None:
            return pairs
        gap, other_gap = range(i, i + way * jump[0], way), range(j, j + way * jump[1], way)
        blocks = Indel.opcodes([own[n] for n in gap], [other[n] for n in other_gap])
        for a, b, size in blocks.as_matching_blocks():
            pairs += zip(gap[a : a + size], other_gap[b : b + size], strict=True)
        i, j = gap.stop, other_gap.stop


def _jump(
    own: Sequence[str | None], other: Sequence[str], at: tuple[int, int], way: int, runs: _Runs
) -> tuple[int, int] | None:
    """The fewest words to skip in each sequence until they agree again.

    A word is not skipped as an edit if its exact run elsewhere goes on further than the agreement
    here, as where a moved line starts much like the one in whose place it stands.
    """
    i, j = at
    room = 0
    while room < GAP and 0 <= (n := i + way * room) < len(own) and own[n]:
        room += 1
    for jump in _JUMPS:
        # The further the jump, the likelier it is that a few words agree by chance.
        needed = 1 if jump == (1, 1) else 2 if max(jump) <= _SEED else _SEED
        after = i + way * jump[0], j + way * jump[1]
        if jump[0] and (run := runs.get(after[0] - way)):
            needed = max(needed, run.stop - after[0] if way > 0 else after[0] - run.start + 1)
        if jump[0] <= room and _run(own, other, after, way, needed) == needed:
            return jump
    return None
