"""Longest common subsequences (LCS) of words, on which ROUGE-L and ROUGE-Lsum rest.

Their cost is the product of the two texts' lengths.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_

from rapidfuzz.distance import LCSseq

from genx_metric.errors import InputError

_Line = Sequence[str]

_MAX_WORD_PAIRS = 10**12
"""Two texts whose lengths have a larger product are refused."""
_FEW_WORD_PAIRS = 10**8
"""Above this product, the words are numbered before rapidfuzz gets them."""
_FEW_WORDS = 25_000
"""In a longer prediction, each reference line first tries only the lines that have its words."""
_BLOCK_BITS = 8192
"""Wide enough to hide the interpreter's cost for each operation."""
_STRETCH_WORDS = 512
"""Columns are kept for this many predicted words at a time, and recomputed for earlier ones."""
_MASK_CACHE_BITS = 2**27
"""The room for the masks of recently used words: 16 MiB."""
_ALONE_SHARE = 2 / _BLOCK_BITS
"""A reference line tried alone may cost this share of the predicted words for each of its own.

Beyond that, it is cheaper in a block.
"""


def check_word_pairs(predicted: Sequence[str], reference: Sequence[str]) -> None:
    """Refuse two texts that would take hours."""
    if len(predicted) * len(reference) > _MAX_WORD_PAIRS:
        raise InputError(
            f"A prediction of {len(predicted):,} words has a reference of {len(reference):,}, and "
            f"for ROUGE-L their product may be at most {_MAX_WORD_PAIRS:,}. Split both into "
            "parts, or ask only for other metrics, such as rouge1 and rouge2."
        )


def lcs_length(predicted: Sequence[str], reference: Sequence[str]) -> int:
    """How many words the two have in the same order."""
    if len(predicted) * len(reference) <= _FEW_WORD_PAIRS:
        return LCSseq.similarity(predicted, reference)
    check_word_pairs(predicted, reference)
    # rapidfuzz finds numbers under 256 without hashing, so the commonest words get those.
    shared = (Counter(predicted) & Counter(reference)).most_common()
    numbers = {word: number for number, (word, _) in enumerate(shared)}
    left, right = ([numbers[w] for w in words if w in numbers] for words in (predicted, reference))
    return LCSseq.similarity(left, right)


def union_lcs(reference: Sequence[_Line], prediction: Sequence[_Line]) -> list[str]:
    """Give the words of each reference line that lie in its LCS with some predicted line.

    Two lines often have several longest common subsequences, and the union depends on which is
    taken. rapidfuzz takes another than rouge-score, whose own table is quadratic in time and
    memory. So this is rouge-score's choice, computed as `_Block` describes. The words are in no
    order. A word is usually in the union after a few of the predicted lines that have it, so in
    long texts each reference line first tries only those.
    """
    predicted = list(dict.fromkeys(map(tuple, prediction)))
    word_count = sum(map(len, predicted))
    covered: list[str] = []
    if word_count > _FEW_WORDS:
        lines_with, remaining = _inverted_index(predicted), []
        for line in reference:
            words = _line_union(line, predicted, lines_with, _ALONE_SHARE * len(line) * word_count)
            if words is None:
                remaining.append(line)
            else:
                covered += words
        reference = remaining
    for lines in _blocks(reference):
        block = _Block(lines)
        covered += block.words_at(reduce(or_, map(block.lcs, predicted), 0))
    return covered


def _inverted_index(lines: Sequence[_Line]) -> dict[str, list[int]]:
    """Map each word to the lines that contain it, those with the most occurrences first."""
    counted = defaultdict(list)
    for number, line in enumerate(lines):
        for word, count in Counter(line).items():
            counted[word].append((-count, len(line), number))
    return {word: [number for *_, number in sorted(found)] for word, found in counted.items()}


def _line_union(
    line: _Line, predicted: Sequence[_Line], lines_with: Mapping[str, list[int]], budget: float
) -> list[str] | None:
    """One line's words in the union, or None if they take more predicted words than `budget`."""
    block, union, tried = _Block([line]), 0, set()
    for word in sorted(lines_with.keys() & line, key=lambda word: (len(lines_with[word]), word)):
        places = block.mask(word)
        for number in lines_with[word]:
            if union & places == places:
                break
            if number not in tried:
                if (budget := budget - len(predicted[number])) < 0:
                    return None
                tried.add(number)
                union |= block.lcs(predicted[number])
    return block.words_at(union)


def _blocks(lines: Sequence[_Line]) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    width = 0
    for line in lines:
        if block and width + len(line) > _BLOCK_BITS:
            yield block
            block, width = [], 0
        block.append(line)
        width += len(line) + 1
    if block:
        yield block


class _Block:
    """Reference lines laid end to end in the bits of one integer, a clear bit between them.

    This is the bit-parallel recurrence of Crochemore and others: a column of the LCS table is one
    integer, with a bit for each reference word that is clear where the subsequence grows.
    """

    def __init__(self, lines: Sequence[_Line]) -> None:
        self._words = [word for line in lines for word in (*line, "")]
        positions = defaultdict(list)
        for position, word in enumerate(self._words):
            positions[word].append(position)
        self._word_bits = (1 << len(self._words)) - 1 - _bits(positions[""])
        self.mask = lru_cache(_MASK_CACHE_BITS // len(self._words))(
            lambda word: _bits(positions.get(word, ()))
        )
        self._shifts = list(_shifts_within_lines(self._word_bits)) if len(lines) > 1 else None

    def words_at(self, bits: int) -> list[str]:
        flags = reversed(f"{bits:b}")
        return [word for word, flag in zip(self._words, flags, strict=False) if flag == "1"]

    def lcs(self, line: _Line) -> int:
        """The positions of each reference line's longest common subsequence with `line`."""
        taken, remaining = 0, self._word_bits
        for matches, column in self._columns_backwards(line):
            # Each line steps back to its last word that matches or that lengthened the LCS.
            remaining = self._fill_down(remaining & (matches | (column ^ self._word_bits)))
            if not remaining:
                break
            if matches:
                matched = (remaining ^ (remaining >> 1)) & remaining & matches
                taken |= matched
                remaining ^= matched
        return taken

    def _columns_backwards(self, line: _Line) -> Iterator[tuple[int, int]]:
        stretches = [line[at : at + _STRETCH_WORDS] for at in range(0, len(line), _STRETCH_WORDS)]
        starts = [self._word_bits]
        for stretch in stretches[:-1]:
            starts.append(self._columns(starts[-1], stretch)[-1][1])
        for start, stretch in zip(reversed(starts), reversed(stretches), strict=False):
            yield from reversed(self._columns(start, stretch))

    def _columns(self, start: int, words: _Line) -> list[tuple[int, int]]:
        """For each predicted word, where it matches and the table's column after it."""
        masks = list(map(self.mask, words))
        columns = list(accumulate(masks, self._next_column, initial=start))
        return list(zip(masks, columns[1:], strict=True))

    def _next_column(self, column: int, matches: int) -> int:
        fresh = column & matches
        return ((column + fresh) | (column ^ fresh)) & self._word_bits if fresh else column

    def _fill_down(self, bits: int) -> int:
        """In each line, set all bits below its highest set bit."""
        if self._shifts is None:
            return (1 << bits.bit_length()) - 1
        for distance, same_line in self._shifts:
            bits |= (bits >> distance) & same_line
        return bits


def _shifts_within_lines(word_bits: int) -> Iterator[tuple[int, int]]:
    """Doubling distances, each with the positions whose line goes on at least that far."""
    distance, same_line = 1, word_bits & (word_bits >> 1)
    while same_line:
        yield distance, same_line
        same_line &= same_line >> distance
        distance *= 2


def _bits(positions: Sequence[int]) -> int:
    return sum(1 << position for position in positions)
