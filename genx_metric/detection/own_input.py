"""What a prediction takes from its own input, such as a summary from its article."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.findings import Finding
from genx_metric.results.documents import CopiedSpan, ScoredDocument
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import folded_words
from genx_metric.text.words import shared_runs, stem


class OwnInput:
    """A prediction's words beside its input's. `copied` marks those that stand in shared runs."""

    def __init__(self, text: str, given: str, min_span: int) -> None:
        self.given = given
        self._words, self._spans = folded_words(mask(text))
        self._given_words, self._given_spans = folded_words(mask(given))
        # An answer too short for a span is still a copy, if the input has all of it.
        least = max(1, min(min_span, len(self._words)))
        self._runs = list(shared_runs(self._words, self._given_words, least))
        self.copied = np.zeros(len(self._words), bool)
        for start, end, _ in self._runs:
            self.copied[start:end] = True

    def is_all_of_it(self, limits: Thresholds) -> bool:
        """Whether too little of the prediction is left to be a copy of anything else."""
        rest = int((~self.copied).sum())
        return rest < min(limits.body_words, limits.body_share * len(self.copied))

    def explains(self, finding: Finding, sources: Iterable[str], limits: Thresholds) -> bool:
        """Whether the input has nearly all that the rest of the text shares with its sources.

        So an edited quotation of a retrieved document is no copy of that document in the corpus,
        while a training summary, with word pairs that its article lacks, remains one.
        """
        units = _stems if finding.kind == "rephrased" else _pairs
        pairs = zip(self._words, self.copied.tolist(), strict=True)
        own = units(["" if copied else word for word, copied in pairs])
        shared = own & set().union(*(units(folded_words(mask(text))[0]) for text in sources))
        if not shared:
            return bool(self._runs)
        new = len(shared - units(self._given_words))
        return new < min(limits.long_span_words, limits.unexplained_share * len(shared))

    def describe(self, document: ScoredDocument) -> ScoredDocument:
        """The document with its input, the spans that it takes from that, and their origins."""
        ranges = [(self._spans[run.start][0], self._spans[run.end - 1][1]) for run in self._runs]
        ends, known = [end for _, end in ranges], {(s.start, s.end) for s in document.spans}

        def with_origin(span: CopiedSpan) -> CopiedSpan:
            first = bisect_left(ends, span.end)
            inside = first < len(ranges) and ranges[first][0] <= span.start
            return replace(span, origin="both") if inside else span

        spans = [*map(with_origin, document.spans)]
        for (start, end), run in zip(ranges, self._runs, strict=True):
            if (start, end) not in known:
                count = run.end - run.start
                first, last = (self._given_spans[run.other_start + n] for n in (0, count - 1))
                place = None, first[0], last[1]
                spans.append(
                    CopiedSpan(start, end, count, (), *place, document.text, None, "input")
                )
        return replace(
            document,
            input=self.given,
            input_copied_fraction=self.fraction,
            spans=tuple(sorted(spans, key=lambda span: (span.start, span.end))),
        )

    @cached_property
    def fraction(self) -> float | None:
        """The share of the words that stand in shared runs, or None if there are no words."""
        return float(self.copied.mean()) if self._words else None


def _stems(words: Sequence[str]) -> set[object]:
    return set(map(stem, words))


def _pairs(words: Sequence[str]) -> set[object]:
    return set(pairwise(words))
