"""Copies of an item's code under other names, which its words would not show."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from genx_metric._utils.arrays import Integers, joined
from genx_metric.corpus.code_windows import CodeWindows
from genx_metric.detection.code import judge_code
from genx_metric.encoders import Encoder
from genx_metric.kernels.hash_table import Hashes, sorted_set
from genx_metric.kernels.native import padded
from genx_metric.kernels.skeletons import skeletons
from genx_metric.kernels.texts import Texts
from genx_metric.scan.batches import Batch
from genx_metric.scan.decontamination.benchmark import Benchmarks
from genx_metric.scan.decontamination.pairs import Evidence
from genx_metric.scan.decontamination.windows import Confirmed, Listed, WindowSearch
from genx_metric.scan.shortlist import Entries, StemIndex
from genx_metric.scan.words import Words, hash_words
from genx_metric.text.code import find_code

_KEPT = 32
_LEAST_SHARE, _LEAST_WINDOWS = 0.5, 7
_CONTEXT_BYTES = 2000
"""So much is kept on each side of a window, so that the lexer sees whole functions."""


@cache
def _keywords() -> Hashes:
    return hash_words(["return", "def", "function", "print", "select"])


def _keyword_places(words: Hashes) -> Integers:
    """Lexing every row would double the scan's time, and few functions lack all of these."""
    return np.concatenate([np.flatnonzero(words == keyword) for keyword in _keywords()])


class CodeSearch(WindowSearch):
    """Shortlists windows by their hashed runs of tokens."""

    needs_stems = False

    @classmethod
    def of(cls, benchmarks: Benchmarks) -> "CodeSearch | None":
        """The search for the items that have code, if any has."""
        items, texts = [], []
        for benchmark, first in zip(benchmarks, benchmarks.first_items, strict=False):
            for row in sorted_set(benchmark.items[_keyword_places(benchmark.words)]).tolist():
                text = benchmark.documents[row].text
                if "(" in text and (blocks := find_code(text)):
                    items.append(first + row)
                    texts.append("\n".join(block.code for block in blocks))
        if not items:
            return None
        hashes, offsets, _ = skeletons(Texts.of(texts))
        index = StemIndex.build(
            hashes.view(np.uint64),
            offsets,
            least_share=_LEAST_SHARE,
            least_stems=_LEAST_WINDOWS,
            narrowed=True,
        )
        return cls(index, np.array(items), _KEPT)

    def _search(
        self, batch: Batch, words: Words, listed: Listed
    ) -> tuple[Entries, Integers, Integers]:
        rows = sorted_set(words.offsets.searchsorted(_keyword_places(words.hashes), "right") - 1)
        starts, ends = batch.offsets[rows], batch.offsets[rows + 1]
        data = batch.data.data
        chosen = padded(*(data[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)))
        places = np.append(0, np.cumsum(ends - starts))
        hashes, offsets, token_ends = skeletons(Texts(chosen, places))
        entries = self.index.search(hashes.view(np.uint64), offsets, self._bars, listed.counts)
        own = entries["row"].copy()
        entries["row"], shift = rows[own], starts[own] - places[own]
        first = token_ends[offsets[own] + entries["word_start"]] + shift - _CONTEXT_BYTES
        last = token_ends[offsets[own] + entries["word_end"] - 1] + shift + _CONTEXT_BYTES
        return entries, np.maximum(first, starts[own]), np.minimum(last, ends[own])

    def confirm(
        self, benchmarks: Benchmarks, listed: Listed, encoder: Encoder | None, language: str
    ) -> Confirmed:
        confirmed = Confirmed()
        for item, entries in self.shortlists(listed):
            benchmark, row = benchmarks.locate(item)
            keys = entries["key"].tolist()
            found = [*_copies(benchmark.documents[row].text, [*map(listed.text, keys)])]
            for number, evidence, quote in found:
                confirmed.add(keys[number], (item, evidence), listed.text(keys[number]), quote)
            if self.is_full(entries) and found and found[-1][0] == len(keys) - 1:
                confirmed.full.append(item)
        return confirmed


def _copies(text: str, windows: list[str]) -> Iterator[tuple[int, Evidence, str]]:
    """The windows that copy a text's code, each with the evidence and the copy."""
    blocks = find_code(text)
    parts = [CodeWindows.pack([window]) for window in windows]
    # What many of the windows have is an idiom, and weighs less.
    together = CodeWindows(joined(CodeWindows.merge(parts)))
    holders = [together.look_up(block).frequencies for block in blocks]
    for number, (window, part) in enumerate(zip(windows, map(CodeWindows, parts), strict=True)):
        hits = [
            replace(part.look_up(b), frequencies=h) for b, h in zip(blocks, holders, strict=True)
        ]
        match = judge_code(blocks, hits, [window].__getitem__)
        if match and match.kind:
            reason = match.reason.replace("It copies", "It shares")
            span = match.ranges[0][0], match.ranges[-1][1]
            evidence = Evidence(0, 2 - match.score, match.kind, reason, span)
            yield number, evidence, window[slice(*match.source_ranges[0])]
