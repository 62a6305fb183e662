"""Pairs each word of a prediction with at most one word of one source.

The sources take the stretches that they share with it in their order, so a later one gets only
what the earlier ones lack. A sentence that a source has word for word is then paired as a whole,
wherever it stands there.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from rapidfuzz.distance import LCSseq

from genx_metric.detection.passages import Passage, TextPair, Units
from genx_metric.text.stretches import GAP, Pairs, shared_stretches, whole_sentences
from genx_metric.text.tokens import Span

LEAST_WORDS = 6
_LEAST_CODE_TOKENS = 10
_LEAST_PIECE = 3


class Pairing:
    """The partners of a text's `wanted` words, or of its tokens of code."""

    def __init__(
        self,
        own: Units,
        wanted: set[int],
        sources: Mapping[int, Units],
        renamings: Sequence[tuple[str, str]] = (),
        least: int | None = None,
    ) -> None:
        self._own, self._wanted, self._sources, self._renamings = own, wanted, sources, renamings
        self._partners: dict[int, tuple[int, int]] = {}
        self._whole: set[int] = set()
        self._old_names: dict[int, dict[str, str]] = {}
        # Half of a short text is enough.
        usual = least or (_LEAST_CODE_TOKENS if own.is_code else LEAST_WORDS)
        self._least = min(usual, (len(wanted) + 1) // 2)

    def add_stretches(self, row: int, span: Span) -> None:
        """Give a source what it shares with the unpaired words in a range of characters."""
        positions = self._own.within(*span)
        while True:  # Again, for a clause that was moved into a gap of another stretch.
            keys = zip(positions, self._keys(row, positions), strict=True)
            free = [key if self._is_free(n) else None for n, key in keys]
            runs = (len([*run]) for is_free, run in groupby(free, bool) if is_free)
            if max(runs, default=0) < max(1, self._least):
                return
            if not (found := [*shared_stretches(free, self._sources[row].keys, self._least)]):
                return
            self._partners |= {positions[i]: (row, j) for pairs in found for i, j in pairs}

    def add_verbatim(self, span: Span, rows: Iterable[int]) -> None:
        """Pair a sentence with the first source that has it whole. With none, it is no edit."""
        positions = self._own.within(*span)
        if not positions or not self._wanted.issuperset(positions):
            return
        if self._own.is_code and len(positions) < LEAST_WORDS:  # Any program has "return False".
            return
        for row in rows:
            if (start := self._place(row, positions)) is not None:
                self._partners |= {n: (row, j) for j, n in enumerate(positions, start)}
                self._whole.update(positions)
                return
        if not any(n in self._partners for n in positions):
            self._wanted.difference_update(positions)

    def add_edited(self, span: Span, original: Sequence[str], rows: Iterable[int]) -> None:
        """Pair a sentence that is too short or too changed for a stretch with its `original`."""
        positions = self._own.within(*span)
        if not all(map(self._is_free, positions)):
            return
        blocks = LCSseq.editops([self._own.keys[n] for n in positions], original)
        pairs = [(a + n, b + n) for a, b, size in blocks.as_matching_blocks() for n in range(size)]
        for row in rows if 2 * len(pairs) >= len(positions) else ():
            for start in self._sources[row].places(original):
                self._partners |= {positions[i]: (row, start + j) for i, j in pairs}
                self._whole.update(positions)
                return

    def drop_strays(self, sentences: Iterable[Span]) -> None:
        """Unpair the word or two by which a stretch has reached into a sentence, as by chance."""
        ranges = [self._own.within(*span) for span in sentences]
        sentence_of = {n: positions for positions in ranges for n in positions}
        for _, pairs in self._chains():
            groups = [[*g] for _, g in groupby(pairs, lambda pair: sentence_of.get(pair[0]))]
            for end, way in ((groups[0], 1), (groups[-1], -1)) if len(groups) > 1 else ():
                size = len(sentence_of.get(end[0][0], ()))
                inner = pairs[len(end) if way > 0 else -len(end) - 1]
                outer = end[0 if way > 0 else -1]
                is_run = {inner[0] - outer[0], inner[1] - outer[1]} == {way * len(end)}
                has_word = any(self._own.is_word(i) for i, _ in end)
                if len(end) < min(_LEAST_PIECE, size / 2) and not (is_run and has_word):
                    for i, _ in end:
                        del self._partners[i]

    def leave_out(self, span: Span) -> None:
        for n in self._own.within(*span):
            self._wanted.discard(n)
            self._partners.pop(n, None)

    def rows_in(self, span: Span) -> set[int]:
        return {self._partners[n][0] for n in self._own.within(*span) if n in self._partners}

    def passages(self) -> Iterator[Passage]:
        """The paired words, joined across the small edits between them."""
        copied = self._copied()
        taken = {*range(len(self._own.keys))} - self._wanted | self._partners.keys()
        for row, pairs in self._chains():
            if len(pairs) >= min(_LEAST_PIECE, self._least) or pairs[0][0] in self._whole:
                both = TextPair(self._own, self._sources[row], row, taken, copied[row])
                yield both.passage(pairs)

    def _copied(self) -> dict[int, set[int]]:
        """The paired words of each source."""
        copied: dict[int, set[int]] = defaultdict(set)
        for row, j in self._partners.values():
            copied[row].add(j)
        return copied

    def _chains(self) -> list[tuple[int, Pairs]]:
        chains: list[tuple[int, Pairs]] = []
        copied = self._copied()
        for i, (row, j) in sorted(self._partners.items()):
            if chains and chains[-1][0] == row and self._follows(chains[-1][1], i, j, copied[row]):
                chains[-1][1].append((i, j))
            else:
                chains.append((row, [(i, j)]))
        return chains

    def _follows(self, pairs: Pairs, i: int, j: int, copied: set[int]) -> bool:
        gap, source_gap = range(pairs[-1][0] + 1, i), range(pairs[-1][1] + 1, j)
        if j <= pairs[-1][1] or max(len(gap), len(source_gap)) > GAP:
            return False
        is_moved = not gap and source_gap and copied.issuperset(source_gap)
        return not is_moved and self._wanted.issuperset(gap)

    def _place(self, row: int, positions: range) -> int | None:
        """Where a source has a sentence: where its context is, or else as a sentence of its own."""
        source, keys = self._sources[row], self._keys(row, positions)
        for n in (*positions, positions.start - 1, positions.stop):
            if (partner := self._partners.get(n)) and partner[0] == row:
                start = partner[1] - (n - positions.start)
                if start >= 0 and source.keys[start : start + len(keys)] == keys:
                    return start
        places = [*source.places(keys)]
        for start in places:
            span = source.spans[start][0], source.spans[start + len(keys) - 1][1]
            if len(source.within(*whole_sentences(source.text, *span))) == len(keys):
                return start
        return places[0] if places and len(keys) >= _LEAST_PIECE else None

    def _is_free(self, position: int) -> bool:
        return position in self._wanted and position not in self._partners

    def _keys(self, row: int, positions: range) -> list[str]:
        """Some of the text's keys, under the old names for the source that has all of those."""
        if row not in self._old_names:
            names = {new: old for old, new in self._renamings}
            is_renamed = names and {*names.values()} <= {*self._sources[row].keys}
            self._old_names[row] = names if is_renamed else {}
        keys, names = self._own.keys[positions.start : positions.stop], self._old_names[row]
        return [names.get(key, key) for key in keys] if names else keys
