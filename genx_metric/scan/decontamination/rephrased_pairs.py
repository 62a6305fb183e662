"""An item beside a shortlisted window and its rivals, for the rule on rephrasings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.finding import Finding
from genx_metric.detection.item_words import ItemWords, complement, size
from genx_metric.detection.items import outline
from genx_metric.detection.passages import is_number, stem
from genx_metric.detection.rephrasing import judge_rephrasing
from genx_metric.detection.wording import Wording
from genx_metric.encoders.base import Vectors
from genx_metric.scan.decontamination.benchmark import PRIOR_WORDS, Benchmark, Benchmarks
from genx_metric.scan.decontamination.view import Passage, PassageView, Rarities, scored
from genx_metric.scan.decontamination.windows import Listed
from genx_metric.scan.shortlist import StemIndex
from genx_metric.scan.words import hash_words
from genx_metric.text.code import find_code
from genx_metric.text.sentences import Segment, SplitText, split_text

SHORT_QUESTION = 16
"""A question with fewer words is compared together with its options."""

_THRESHOLDS = Thresholds()
_FEW_ITEMS = 1000
_CUTOFF = 0.5
"""The log-odds that a rephrasing needs."""
_SENTENCE_CUTOFF = -2.3
_SENTENCE_WORDS = 7, 12, 40, 70
"""The weights were fitted on small corpora. In a large one, some row has a good part of any one
sentence's stems by chance, which takes away the source's lead. So a plain text needs less between
the middle two of these lengths. A problem does not, since its siblings come as close."""
_RARE = 0.6


def crowd(benchmark: Benchmark) -> float:
    """The log-odds by which a large benchmark has more chances of a false alarm."""
    return math.log(max(1, len(benchmark) / _FEW_ITEMS))


@dataclass
class Pair:
    """An item's question, the window that may rephrase it, and that window's rivals."""

    item: int
    key: int
    question: SplitText
    is_code: bool
    cutoff: float
    passages: dict[int, Passage]
    """The window is the first."""
    rarities: Rarities

    def judge(self, vectors: Mapping[str, Vectors] | None = None, encoder: str = "") -> Finding:
        """The finding for the window. Its score is 0.5 at the cutoff."""
        view = PassageView(self.passages, self.rarities, vectors, encoder)
        [match] = view.match([self.question])
        if not match.sentences:
            return Finding(0.0)
        weights = _THRESHOLDS.rephrasing.items()
        shifted = {name: {**own, "bias": own["bias"] - self.cutoff} for name, own in weights}
        limits = replace(_THRESHOLDS, rephrasing=shifted)
        wording = Wording(match, view, [], limits)
        found = judge_rephrasing(match, view, [*self.passages], wording, limits).finding
        return found if found.kind is None or 0 in found.words_by_source else Finding(0.0)

    @cached_property
    def _sharing(self) -> list[Segment]:
        """The window's sentences that have one of the question's rarer stems."""
        words, window = self.question.words, self.passages[0].split
        rare = {stem(w) for w, own in zip(words, self.rarities(words), strict=True) if own > _RARE}
        return [
            sentence
            for sentence in scored(window)
            if rare.intersection(map(stem, window.words[sentence.word_start : sentence.word_end]))
        ] or scored(window)

    def sentences(self) -> list[str]:
        """Those to encode."""
        return [sentence.key or "" for sentence in (*scored(self.question), *self._sharing)]

    def quote(self) -> str:
        return self.passages[0].split.text[self._sharing[0].char_start : self._sharing[-1].char_end]


class PairMaker:
    def __init__(
        self, benchmarks: Benchmarks, index: StemIndex, listed: Listed, language: str
    ) -> None:
        self._benchmarks, self._index, self._listed = benchmarks, index, listed
        self._language = language
        self._passage = lru_cache(256)(self._split_window)
        self._question = lru_cache(1)(self._split_question)
        surprise = np.log((listed.word_count + PRIOR_WORDS) / (1 + np.append(listed.counts, 0)))
        self._rarities = np.minimum(surprise / math.log(_THRESHOLDS.rare_one_in), 1)

    def pair(self, item: int, key: int, rivals: Sequence[int]) -> Pair:
        passages = dict(enumerate(map(self._passage, [key, *rivals])))
        return Pair(item, key, *self._question(item), passages, self._rarities_of)

    def _rarities_of(self, words: Sequence[str]) -> NDArray[np.float64]:
        """By the whole corpus, for the stems that some item has. The scan leaves "two" a word."""
        stems = [word if stem(word).isdigit() else stem(word) for word in words]
        return self._rarities[self._index.vocabulary.find(hash_words(stems))]

    def _split_window(self, key: int) -> Passage:
        return Passage(0, split_text(self._listed.text(key), language=self._language))

    def _split_question(self, number: int) -> tuple[SplitText, bool, float]:
        """An item's question, whether it is code, and its cutoff."""
        benchmark, row = self._benchmarks.locate(number)
        item = benchmark.item(row)
        text, ranges, options = item.document.text, item.question, outline(item.document).options
        if len(ItemWords.of(text).within(ranges)) < SHORT_QUESTION:
            ranges = [*ranges, *options]
        split = split_text(text, language=self._language, ignored=complement(ranges, len(text)))
        is_code = 2 * sum(len(b.code) for b in find_code(split.judged_text)) >= len(text.strip())
        cutoff = _CUTOFF
        if not (is_code or options or sum(map(is_number, split.words)) > 1):
            ramp = _CUTOFF, _SENTENCE_CUTOFF, _SENTENCE_CUTOFF, _CUTOFF
            cutoff = float(np.interp(size(split.words), _SENTENCE_WORDS, ramp))
        return split, is_code, cutoff + crowd(benchmark)
