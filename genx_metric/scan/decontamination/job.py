"""What a worker does with a piece of the corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric.inputs import Document
from genx_metric.kernels.hash_table import sorted_set
from genx_metric.scan.batches import Batch
from genx_metric.scan.decontamination.benchmark import Benchmarks
from genx_metric.scan.decontamination.candidates import (
    CORE_END,
    CORE_START,
    END,
    PROBE,
    ROW,
    START,
    CandidateFinder,
    Candidates,
)
from genx_metric.scan.decontamination.pairs import Finding, judge_pair
from genx_metric.scan.decontamination.probes import FOLLOWS, build_probes
from genx_metric.scan.decontamination.windows import Listed, WindowSearch
from genx_metric.scan.words import Words, split_words

HIT = np.dtype([("row", np.int64), ("finding", np.int32), ("quote", np.int32)])
"""A row that leaks, with the positions of its finding and of its quoted words in their lists."""
QUOTED_BYTES = 400
EXAMPLES = 2
"""How many rows are kept for the review page, for each item."""

_REMEMBERED_WINDOWS = 200_000
_EXAMPLE_CHARS = 1500
_OTHER_WORD = "qzq"


@dataclass
class PieceFindings:
    """Rows count from the piece's start."""

    hits: list[NDArray[np.void]] = field(default_factory=list)
    findings: dict[Finding, int] = field(default_factory=dict)
    quotes: dict[bytes, int] = field(default_factory=dict)
    surroundings: dict[Finding, set[int]] = field(default_factory=dict)
    """For what may be boilerplate, hashes of the words around it, until there are enough."""
    examples: dict[Finding, dict[int, Document]] = field(default_factory=dict)
    listed: list[Listed] = field(default_factory=list)
    """What each of the job's `searches` has shortlisted."""
    empty_count: int = 0


class LeakSearch:
    """The scan's job. Threads share it, and its verdicts depend on nothing but the window."""

    def __init__(self, benchmarks: Benchmarks, searches: Sequence[WindowSearch]) -> None:
        self.benchmarks, self.searches = benchmarks, searches
        self._probes, self._seeds = build_probes(benchmarks)
        self._verdicts: dict[int, Finding | None] = {}
        self._example_counts: dict[Finding, int] = {}

    def __getstate__(self) -> dict[str, object]:
        """Threads may be adding verdicts while this is pickled for processes."""
        return {**vars(self), "_verdicts": {}, "_example_counts": dict(self._example_counts)}

    def start_pass(self) -> None:
        self._example_counts = {}

    def count_examples(self, piece: PieceFindings) -> None:
        """Spare later pieces the examples that this one, and those before it, already have."""
        for finding, examples in piece.examples.items():
            self._example_counts[finding] = self._example_counts.get(finding, 0) + len(examples)

    def __call__(self, batches: Iterator[Batch]) -> PieceFindings:
        finder, piece = CandidateFinder(self._probes, self._seeds), PieceFindings()
        piece.listed = [search.start() for search in self.searches]
        stems = any(search.needs_stems for search in self.searches)
        for batch in batches:
            words = split_words(batch, stems=stems)
            piece.empty_count += int(np.count_nonzero(np.diff(words.offsets) == 0))
            leaks = self._judge(batch, words, finder, piece)
            for search, listed in zip(self.searches, piece.listed, strict=True):
                search.feed(batch, words, leaks, listed)
        for search, listed in zip(self.searches, piece.listed, strict=True):
            search.prune(listed)
        return piece

    def _judge(
        self, batch: Batch, words: Words, finder: CandidateFinder, piece: PieceFindings
    ) -> Integers:
        """Judge each distinct window once, and give the leaks as row << 32 | item."""
        found = self._needed(batch, words, finder)
        keys, surroundings = finder.keys(batch, words, found)
        distinct, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        numbers = np.full(len(distinct), -1)
        leaking: dict[int, Finding] = {}
        for group, (key, first) in enumerate(zip(distinct.tolist(), firsts.tolist(), strict=True)):
            if finding := self._verdict(key, batch, words, found[first]):
                numbers[group] = piece.findings.setdefault(finding, len(piece.findings))
                leaking[numbers.item(group)] = finding
        numbers = numbers[groups]
        chosen = np.flatnonzero(numbers >= 0)
        if not len(chosen):
            return chosen
        for number, finding in leaking.items():
            if enough := finding[1].boilerplate_from:
                seen = piece.surroundings.setdefault(finding, set())
                if len(seen) < enough:
                    seen.update(sorted_set(surroundings[numbers == number])[:enough].tolist())
            if self._example_counts.get(finding, 0) < EXAMPLES:
                examples = piece.examples.setdefault(finding, {})
                for at in np.flatnonzero(numbers == number) if len(examples) < EXAMPLES else ():
                    if (row := batch.first_row + found.item(at, ROW)) not in examples:
                        examples[row] = _example(batch, words, found[at])
                    if len(examples) == EXAMPLES:
                        break
        chosen = chosen[np.unique(found[chosen, ROW] << 32 | numbers[chosen], return_index=True)[1]]
        starts = words.starts[found[chosen, CORE_START]]
        ends = np.minimum(words.ends[found[chosen, CORE_END] - 1], starts + QUOTED_BYTES)
        hits, data, quotes = np.empty(len(chosen), HIT), batch.data.tobytes(), piece.quotes
        hits["row"], hits["finding"] = batch.first_row + found[chosen, ROW], numbers[chosen]
        hits["quote"] = [
            quotes.setdefault(data[start:end], len(quotes))
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        piece.hits.append(hits)
        return found[chosen, ROW] << 32 | self._probes.items[found[chosen, PROBE]]

    def _needed(self, batch: Batch, words: Words, finder: CandidateFinder) -> Candidates:
        """The candidates, less those with options whose question is there word for word.

        Their windows are wide and seldom the same, and no evidence could be stronger.
        """
        found, probes = finder.find(words), self._probes
        pairs = found[:, ROW] << 32 | probes.items[found[:, PROBE]]
        has_options = probes.flags[probes.offsets[found[:, PROBE] + 1] - 1] & FOLLOWS > 0
        asked = np.flatnonzero(~has_options & np.isin(pairs, pairs[has_options]))
        keys = finder.keys(batch, words, found[asked])[0]
        distinct, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        verdicts = (
            self._verdict(key, batch, words, found[at])
            for key, at in zip(distinct.tolist(), asked[firsts].tolist(), strict=True)
        )
        is_certain = np.array([own is not None and own[1][:2] == (0, 0) for own in verdicts], bool)
        return found[~(has_options & np.isin(pairs, pairs[asked[is_certain[groups]]]))]

    def _verdict(
        self, key: int, batch: Batch, words: Words, candidate: Candidates
    ) -> Finding | None:
        try:
            return self._verdicts[key]
        except KeyError:
            probes, probe = self._probes, candidate.item(PROBE)
            known = set(probes.words[probes.offsets[probe] : probes.offsets[probe + 1]].tolist())
            text = _window(batch, words, slice(candidate[START], candidate[END]), known)
            item = probes.items.item(probe)
            evidence = judge_pair(*self.benchmarks.locate(item), text)
        if len(self._verdicts) >= _REMEMBERED_WINDOWS:
            self._verdicts.clear()
        self._verdicts[key] = finding = (item, evidence) if evidence else None
        return finding


def _window(batch: Batch, words: Words, part: slice, known: set[int]) -> str:
    """Some words of a batch, with a stand-in for each that is not `known`."""
    pieces, at = [], words.starts.item(part.start)
    places = (array[part].tolist() for array in (words.hashes, words.starts, words.ends))
    for word, start, end in zip(*places, strict=True):
        if word not in known:
            pieces += [batch.between(at, start), f" {_OTHER_WORD} "]
            at = end
    return "".join([*pieces, batch.between(at, words.ends.item(part.stop - 1))])


def _example(batch: Batch, words: Words, candidate: Candidates) -> Document:
    """The row, or of a long one the part around the candidate."""
    row = candidate.item(ROW)
    document, first = batch.document(row), batch.offsets.item(row)
    start = len(batch.between(first, words.starts.item(candidate[START])))
    end = len(batch.between(first, words.ends.item(candidate[END] - 1)))
    if len(document.text) <= end - start + 2 * _EXAMPLE_CHARS:
        return replace(document, sentences=None)
    start, end = max(0, start - _EXAMPLE_CHARS), end + _EXAMPLE_CHARS
    fields = tuple(
        own._replace(start=max(own.start, start) - start, end=min(own.end, end) - start)
        for own in document.fields
        if own.start < end and own.end > start
    )
    return Document(document.id, document.text[start:end], None, fields)
