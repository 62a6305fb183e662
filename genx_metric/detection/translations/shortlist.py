"""The windows of sentences that share enough of their concepts with an item.

An inverted index gives the chains of hits, as in a local alignment. Around each chain, the run of
sentences with the best TF-IDF cosine is the window. No model is run.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, Mask, offsets_of, ranges
from genx_metric.detection.leaks.lexicon import Floats
from genx_metric.detection.translations.dictionary import Dictionary, dictionary, entries_of
from genx_metric.detection.translations.limits import TRANSLATION_LIMITS as LIMITS
from genx_metric.encoders.minilm.multilingual import Pieces
from genx_metric.kernels.native import Int32s, Int64s, flat_kernel, helper, kernel


class _Sparse(NamedTuple):
    """A matrix in CSR form."""

    offsets: Int64s
    columns: Int32s
    values: Floats


class _Sentences(NamedTuple):
    pieces: Pieces
    offsets: Int64s
    stretches: Int64s
    """The first sentence of each stretch, and the end of the last. No window leaves its own."""
    starts_line: Mask
    """For each sentence, and for the end."""


class Windows(NamedTuple):
    """Pairs of an item's text and a range of sentences."""

    texts: Integers
    firsts: Integers
    ends: Integers
    cosines: Floats
    lengths: Integers
    """In pieces."""

    def only(self, kept: Mask | Integers) -> "Windows":
        return Windows._make(column[kept] for column in self)


class Shortlist:
    """Some items' texts, indexed by their concepts. Those of one `group` are rivals."""

    def __init__(self, texts: Sequence[str], groups: Integers) -> None:
        table, (pieces, offsets) = dictionary(), entries_of(texts)
        self._groups, self._lengths, width = groups, np.diff(offsets), len(table.weights)
        places, entries = ranges(table.offsets[pieces], table.offsets[pieces + 1])
        owners = np.repeat(np.arange(len(texts)), self._lengths)[places]
        keys, inverse = np.unique(owners * width + table.concepts[entries], return_inverse=True)
        owners, concepts = keys // width, (keys % width).astype(np.int32)
        squares = np.bincount(inverse, table.strengths[entries]) * table.weights[concepts] ** 2
        shares = (squares / np.bincount(owners, squares)[owners]).astype(np.float32)
        counts = np.bincount(owners, minlength=len(texts))
        self._vectors = _Sparse(offsets_of(counts), concepts, np.sqrt(shares))
        is_indexed = table.weights[concepts] >= LIMITS.indexed_weight
        kept = np.flatnonzero(is_indexed & (self._lengths[owners] >= LIMITS.least_pieces))
        kept = kept[np.argsort(concepts[kept], kind="stable")]
        counts = np.bincount(concepts[kept], minlength=width)
        self._postings = _Sparse(offsets_of(counts), owners[kept].astype(np.int32), shares[kept])

    def find(
        self, sentences: Sequence[str], stretches: Int64s, starts_line: Mask, ratio: float
    ) -> Windows:
        """The candidates among some sentences. A translation is about `ratio` times as long."""
        own, table = _Sentences(*entries_of(sentences), stretches, starts_line), dictionary()
        decay = (LIMITS.chain_decay / np.maximum(self._lengths, 1)).astype(np.float32)
        chains = _chains(own, table, self._postings, decay, LIMITS.chain_share).reshape(-1, 3)
        found = self._windows(own, chains, ratio, is_earlier=False)
        kept = np.flatnonzero(found.cosines >= LIMITS.least_cosine)
        good = found.only(kept)
        kept = kept[np.lexsort((good.texts, -good.cosines, self._groups[good.texts]))]
        limits = LIMITS.rivals, LIMITS.rival_share
        kept = kept[_best_rivals(found.only(kept), self._groups, own.offsets, *limits)]
        found, chains = found.only(kept), chains[kept]
        # A worked solution repeats its question's words, and draws the best window away from it.
        chains[:, 2] = own.offsets[found.ends] - 1
        earlier = self._windows(own, chains, ratio, is_earlier=True)
        least = np.maximum(LIMITS.least_cosine, LIMITS.rival_share * found.cosines)
        earlier = earlier.only(earlier.cosines >= least)
        return Windows._make(map(np.concatenate, zip(found, earlier, strict=True)))

    def _windows(
        self, rows: _Sentences, chains: Integers, ratio: float, *, is_earlier: bool
    ) -> Windows:
        table, (texts, firsts, ends) = dictionary(), chains.T.copy()
        found = Windows(texts, firsts, ends, np.zeros(len(texts), np.float32), np.zeros_like(ends))
        limits = LIMITS.longest, LIMITS.shorter_cost, LIMITS.longer_cost, LIMITS.line_bonus
        scratch, lengths = np.zeros((2, len(table.weights)), np.float32), self._lengths * ratio
        _fit_windows(rows, table, self._vectors, lengths, limits, is_earlier, scratch, found)
        return found


@kernel
def _chains(
    rows: _Sentences, table: Dictionary, postings: _Sparse, decay: Floats, least: float
) -> Int64s:
    """For each chain: its text, and the pieces where it starts and where it is at its best."""
    found, count = [np.int64(0)][:0], len(decay)
    last_seen = np.full(len(table.weights), -1)
    scores, bests = np.zeros(count, np.float32), np.zeros(count, np.float32)
    starts, lasts, peaks = np.full(count, -1), np.full(count, -1), np.full(count, -1)
    for stretch in range(len(rows.stretches) - 1):
        first = rows.offsets[rows.stretches[stretch]]
        for at in range(first, rows.offsets[rows.stretches[stretch + 1]]):
            for entry in range(table.offsets[rows.pieces[at]], table.offsets[rows.pieces[at] + 1]):
                concept, gain = table.concepts[entry], np.sqrt(table.strengths[entry])
                seen, last_seen[concept] = last_seen[concept], at
                for posting in range(postings.offsets[concept], postings.offsets[concept + 1]):
                    text = postings.columns[posting]
                    score = scores[text] - decay[text] * (at - lasts[text])
                    if score <= max(0, bests[text] - least) or lasts[text] < first:
                        if bests[text] >= least:
                            found.append(np.int64(text))
                            found.append(starts[text])
                            found.append(peaks[text])
                        score, bests[text], starts[text] = 0.0, 0.0, at
                    if seen < starts[text]:
                        score += gain * postings.values[posting]
                    scores[text], lasts[text] = score, at
                    if score > bests[text]:
                        bests[text], peaks[text] = score, at
    for text in range(count):
        if bests[text] >= least:
            found.append(np.int64(text))
            found.append(starts[text])
            found.append(peaks[text])
    return np.array(found)


@flat_kernel
def _fit_windows(
    rows: _Sentences,
    table: Dictionary,
    vectors: _Sparse,
    lengths: NDArray[np.float64],
    limits: tuple[float, float, float, float],
    is_earlier: bool,
    scratch: Floats,
    found: Windows,
) -> None:
    """Put in the place of each chain's pieces its best window's sentences, and give the cosine.

    With `is_earlier`, a window is the rest of one line, which ends before the chain does.
    """
    (longest, shorter_cost, longer_cost, line_bonus), item, sums = limits, scratch[0], scratch[1]
    for n in range(len(found.texts)):
        text, start, peak, best = found.texts[n], found.firsts[n], found.ends[n], 0.0
        for entry in range(vectors.offsets[text], vectors.offsets[text + 1]):
            item[vectors.columns[entry]] = vectors.values[entry]
        length, first = lengths[text], _holder(rows.offsets, peak)
        stretch = _holder(rows.stretches, first)
        last = first if is_earlier else rows.stretches[stretch + 1]
        while first >= rows.stretches[stretch] and rows.offsets[first + 1] > start - length:
            dot, square, end = 0.0, 1e-9, first
            most = rows.offsets[first] + longest * length
            while end < last and rows.offsets[end + 1] <= most:
                for at in range(rows.offsets[end], rows.offsets[end + 1]):
                    piece = rows.pieces[at]
                    for entry in range(table.offsets[piece], table.offsets[piece + 1]):
                        concept, strength = table.concepts[entry], table.strengths[entry]
                        weight, before = table.weights[concept], sums[concept]
                        if item[concept]:
                            rise = np.sqrt(before + strength) - np.sqrt(before)
                            dot += item[concept] * weight * rise
                            sums[concept] = before + strength
                        square += strength * weight * weight
                end += 1
                ratio = (rows.offsets[end] - rows.offsets[first]) / length
                if ratio * longest >= 1 and (rows.starts_line[end] or not is_earlier):
                    cosine = dot / np.sqrt(square)
                    edges = np.int64(rows.starts_line[first]) + np.int64(rows.starts_line[end])
                    fit = cosine * ratio ** (shorter_cost if ratio < 1 else -longer_cost)
                    fit *= 1 + line_bonus * edges
                    if fit > best:
                        best, found.firsts[n], found.ends[n] = fit, first, end
                        found.cosines[n] = cosine
                        found.lengths[n] = rows.offsets[end] - rows.offsets[first]
                if is_earlier and rows.starts_line[end]:
                    break
            for entry in range(vectors.offsets[text], vectors.offsets[text + 1]):
                sums[vectors.columns[entry]] = 0
            first -= 1
        for entry in range(vectors.offsets[text], vectors.offsets[text + 1]):
            item[vectors.columns[entry]] = 0


@helper
def _holder(offsets: Int64s, at: int) -> int:
    """The number of the range that has a position."""
    low, high = 0, len(offsets) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if offsets[middle] <= at else (low, middle)
    return low


@kernel
def _best_rivals(
    found: Windows, groups: Integers, offsets: Int64s, most: int, share: float
) -> Mask:
    """Of windows in the order of their groups and cosines, those that few better ones cover.

    Only a rival of a like length counts, so a short item is found inside a long one's window.
    """
    kept, sentences = np.zeros(len(found.texts), np.bool_), len(offsets) - 1
    holders, counts = np.empty((sentences, 2 * most), np.int64), np.zeros(sentences, np.int64)
    for n in range(len(kept)):
        if n and groups[found.texts[n]] != groups[found.texts[n - 1]]:
            counts[:] = 0
        start, end = offsets[found.firsts[n]], offsets[found.ends[n]]
        middle, rivals = _holder(offsets, (start + end) // 2), 0
        for other in holders[middle, : counts[middle]]:
            own_start, own_end = offsets[found.firsts[other]], offsets[found.ends[other]]
            shared = min(end, own_end) - max(start, own_start)
            if found.texts[other] == found.texts[n]:
                rivals = most
            elif 2 * shared >= max(end - start, own_end - own_start):
                rivals += 1 if found.cosines[n] >= share * found.cosines[other] else most
        if rivals < most:
            kept[n] = True
            for sentence in range(found.firsts[n], found.ends[n]):
                if counts[sentence] < 2 * most:
                    holders[sentence, counts[sentence]] = n
                    counts[sentence] += 1
    return kept
