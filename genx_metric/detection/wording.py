"""The rules on copied wording, for each sentence and for the whole text.

Formulaic sentences match the corpus without being copied, so every word counts by its rarity.
`Thresholds` has the numbers.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Match, Run, SentenceMatch
from genx_metric.detection.aligned_words import (
    AlignedWords,
    aligned_passages,
    coverage,
    evidence_by_source,
    shared_count,
    shared_words,
)
from genx_metric.detection.findings import Finding, score_of
from genx_metric.detection.reasons import (
    CopiedShare,
    Reason,
    SentenceReason,
    SourceCount,
    TextReason,
)
from genx_metric.results.documents import CopyKind, SentenceKind
from genx_metric.text.cleaning import mask
from genx_metric.text.code import has_same_code, same_tokens
from genx_metric.text.tokens import symbols, word_sizes, word_spans


class SentenceVerdict(NamedTuple):
    """A verdict, and the words that the sentence shares with a neighbour behind it."""

    kind: SentenceKind
    reason: Reason
    aligned: AlignedWords | None = None

    @property
    def copied(self) -> bool:
        """Whether the wording, and not only the meaning, is the corpus's."""
        return self.kind in ("verbatim", "edited")


def _judge_sentences(
    match: Match, passages: Sequence[AlignedWords], limits: Thresholds
) -> list[SentenceVerdict]:
    """Whether each scored sentence is verbatim, edited, paraphrased or novel."""
    covered = coverage(match, passages)
    run_ends = np.zeros(len(match.words) + 1, int)
    run_ends[[run.start for run in match.runs]] = [run.end for run in match.runs]
    reach = np.maximum.accumulate(run_ends)
    return [
        _verbatim(sentence, match, reach)
        or _edited(sentence, match, limits)
        or _pieced(sentence, match, covered, limits)
        or _by_meaning(sentence, limits)
        for sentence in match.sentences
    ]


def _verbatim(
    sentence: SentenceMatch, match: Match, reach: NDArray[np.int_]
) -> SentenceVerdict | None:
    positions = range(sentence.start, sentence.end)
    words = match.words[sentence.start : sentence.end]
    if sentence.in_corpus:
        aligned = AlignedWords(positions, sentence.neighbors[0].candidates)
        return SentenceVerdict("verbatim", SentenceReason.IN_CORPUS(), aligned)
    for neighbor in sentence.neighbors:
        if words and neighbor.words == words:
            aligned = AlignedWords(positions, neighbor.candidates)
            return SentenceVerdict("verbatim", SentenceReason.SAME_WORDS(), aligned)
    if words and reach[sentence.start] >= sentence.end:
        return SentenceVerdict("verbatim", SentenceReason.IN_ONE_RUN())
    return None


def _edited(sentence: SentenceMatch, match: Match, limits: Thresholds) -> SentenceVerdict | None:
    words = match.words[sentence.start : sentence.end]
    rarities = match.rarities[sentence.start : sentence.end]
    best, best_weight = None, limits.edited_share * rarities.sum()
    least = max(2, limits.edited_word_share * len(words))
    for rank, neighbor in enumerate(sentence.neighbors, 1):
        needed = max(least, limits.edited_neighbor_share * len(neighbor.words))
        if shared_count(words, neighbor.words) < needed:
            continue
        shared = shared_words(words, neighbor.words)
        if (weight := rarities[shared].sum()) > best_weight:
            reason = SentenceReason.FOLLOWS_NEIGHBOR(
                shared=len(shared), words=len(words), rank=rank
            )
            aligned = AlignedWords([sentence.start + i for i in shared], neighbor.candidates)
            best, best_weight = SentenceVerdict("edited", reason, aligned), weight
    return best


def _pieced(
    sentence: SentenceMatch, match: Match, covered: Mask, limits: Thresholds
) -> SentenceVerdict | None:
    own = slice(sentence.start, sentence.end)
    rarities = match.rarities[own]
    if rarities[covered[own]].sum() <= limits.edited_share * rarities.sum():
        return None
    reason = SentenceReason.FOLLOWS_PASSAGES(shared=covered[own].sum(), words=len(rarities))
    return SentenceVerdict("edited", reason)


def _by_meaning(sentence: SentenceMatch, limits: Thresholds) -> SentenceVerdict:
    # What is near depends on the corpus, so the nearest must also stand out from the farthest.
    distance, farthest = sentence.neighbors[0].distance, sentence.neighbors[-1].distance
    relative = min(limits.paraphrase_ratio * farthest, limits.paraphrase_limit)
    if distance <= max(limits.paraphrase_distance, relative):
        return SentenceVerdict("paraphrased", SentenceReason.CLOSE_IN_MEANING(distance=distance))
    return SentenceVerdict("novel", SentenceReason.NOVEL(distance=distance))


class Wording:
    """Which of a text's words are copied, and what each rule makes of that.

    With `skip_code`, code is left to its own rule: its names and comments repeat innocently.
    The words that the text's own input has `explained` count neither way.
    """

    def __init__(
        self,
        match: Match,
        view: CorpusView,
        sources: Sequence[int],
        limits: Thresholds,
        *,
        skip_code: bool = False,
        explained: Mask | None = None,
    ) -> None:
        self._match, self._view, self._limits = match, view, limits
        passages = aligned_passages(match, view, sources, limits)
        self.sentences = _judge_sentences(match, passages, limits)
        self._aligned = [*passages, *(own.aligned for own in self.sentences if own.aligned)]
        self.counted = self._counted_words()
        self._skips_input = explained is not None and bool(explained.any())
        if explained is not None:
            self.counted = self.counted & ~explained
        self.weights = self._weights()
        # A text that is one unbroken quotation is a copy, be it code or formulaic.
        self._is_quotation = any(map(self._quotes_all, match.runs))
        self.skips_code = skip_code and bool(match.code) and not self._is_quotation
        if self.skips_code:
            self.counted &= ~self._in_code()
        self.copied = coverage(match, self._aligned) & self.counted
        # For copying where a word is copied, and against where it is the document's own.
        self._votes = self.weights * self.counted * np.where(self.copied, 1, -limits.own_weight)

    def _quotes_all(self, run: Run) -> bool:
        """In code, the operators between the words must be the source's too."""
        if run.end - run.start < len(self._match.words):
            return False
        if not self._match.is_code or len(self._match.words) >= self._limits.long_span_words:
            return True
        sources = map(self._view.text, run.candidates[: self._limits.sources_compared])
        return any(all(has_same_code(s, b.code) for b in self._match.code) for s in sources)

    def _in_code(self) -> Mask:
        starts = [start for start, _ in word_spans(mask(self._match.text))]
        inside = np.zeros(len(self._match.words), bool)
        for block in self._match.code:
            inside[bisect_left(starts, block.start) : bisect_left(starts, block.end)] = True
        return inside

    def _counted_words(self) -> Mask:
        """A document that is all but wholly common text is a copy, however many the corpus has."""
        boilerplate, limits = self._match.boilerplate, self._limits
        if boilerplate is not None and not all(sentence.copied for sentence in self.sentences):
            rest = ~boilerplate
            if rest.sum() >= min(limits.body_words, limits.body_share * len(rest)):
                return rest
        return np.ones(len(self._match.words), bool)

    def _weights(self) -> NDArray[np.float64]:
        """A sentence weighs once, or a model that loops on an ordinary one would seem to copy."""
        weights, seen = self._match.rarities * self.counted, set()
        for start, end, _, _ in self._match.sentences:
            if (words := tuple(self._match.words[start:end])) in seen:
                weights[start:end] = 0
            seen.add(words)
        return weights

    @property
    def share(self) -> CopiedShare:
        """The share of the counted words that are copied."""
        fraction = self.copied.sum() / self.counted.sum()
        if self._skips_input:
            return CopiedShare(fraction, "input")
        if self.counted.all():
            return CopiedShare(fraction, None)
        return CopiedShare(fraction, "code" if self.skips_code else "boilerplate")

    def exact_duplicate(self) -> Finding:
        match = self._match
        own = symbols(match.text) if match.same_words else []
        for row in match.same_words:
            text = self._view.text(row)
            if symbols(text) == own and (not match.code or same_tokens(match.text, text)):
                reason = TextReason.WHOLE_DOCUMENT()
                return Finding(1.0, "verbatim", reason, {row: len(match.words)})
        return Finding(0.0)

    def mostly_copied(self) -> Finding:
        total, limits = float(self._votes.sum()), self._limits
        if (score := score_of(total, limits.copied_margin)) < 0.5:
            return Finding(score)
        words = evidence_by_source(
            self._match, self._match.runs, self._aligned, self.counted, limits
        )
        edits = any(sentence.kind == "edited" for sentence in self.sentences)
        kind: CopyKind = "edited" if edits else "verbatim"
        reason = TextReason.MOSTLY_COPIED(share=self.share, sources=SourceCount(len(words)))
        return Finding(score, kind, reason, words, None if self._is_quotation else "wording")

    def few_words_changed(self) -> Finding:
        """A lone short sentence has too few words for `mostly_copied`, once two are changed."""
        match, limits = self._match, self._limits
        if (
            len(match.sentences) > 1
            or len(match.words) < limits.short_words
            or not self.counted.all()
        ):
            return Finding(0.0)
        for neighbor in match.sentences[0].neighbors:
            edits = Levenshtein.distance(
                match.words, neighbor.words, score_cutoff=limits.short_edits
            )
            if edits <= min(limits.short_edits, len(match.words) // 4):
                shared = shared_words(match.words, neighbor.words)
                if (score := score_of(self.weights[shared].sum(), limits.short_weight)) < 0.5:
                    return Finding(score)
                reason = TextReason.FEW_WORDS_CHANGED(shared=len(shared), words=len(match.words))
                kind: CopyKind = "edited" if edits else "verbatim"
                return Finding(
                    score, kind, reason, {neighbor.candidates[0]: len(shared)}, "wording"
                )
        return Finding(0.0)

    def long_span(self) -> Finding:
        match, counted, limits = self._match, self.counted, self._limits
        plain = match.text.isascii() or not match.runs
        sizes = counted if plain else word_sizes(match.text)[: len(counted)] * counted
        before = np.concatenate([[0], np.cumsum(sizes)])
        lengths = [before[run.end] - before[run.start] for run in match.runs]
        if (score := score_of(max(lengths, default=0), limits.long_span_words)) < 0.5:
            return Finding(score)
        pairs = zip(match.runs, lengths, strict=True)
        long = [run for run, length in pairs if length >= limits.long_span_words]
        reason = TextReason.LONG_SPAN(words=max(run.end - run.start for run in long))
        # Independent writers do not hit on so long a run again and again: it is boilerplate.
        is_common = any(len(run.documents) > limits.common_above for run in long)
        words = evidence_by_source(match, long, [], counted, limits)
        return Finding(score, "verbatim", reason, words, None if is_common else "wording")

    def long_span_in_code(self) -> Finding:
        """So long a run is a copy even in comments or data, as a licence is."""
        needed = self._limits.code_span_words
        long = [
            run for run in self._match.runs if self.skips_code and run.end - run.start >= needed
        ]
        if not long or not (counted := self.weights > 0)[long[0].start : long[-1].end].any():
            return Finding(0.0)
        length = max(run.end - run.start for run in long)
        words = evidence_by_source(self._match, long, [], counted, self._limits)
        return Finding(
            score_of(length, needed), "verbatim", TextReason.LONG_SPAN(words=length), words
        )

    def passage(self) -> Finding:
        """The stretch of words whose votes have the highest sum."""
        sums = np.concatenate([[0], self._votes.cumsum()])
        end = int((sums - np.minimum.accumulate(sums)).argmax())
        start = int(sums[: end + 1].argmin())
        if (score := score_of(sums[end] - sums[start], self._limits.passage_margin)) < 0.5:
            return Finding(score)
        inside = np.zeros(len(self._votes), bool)
        inside[start:end] = True
        words = evidence_by_source(
            self._match, self._match.runs, self._aligned, inside, self._limits
        )
        return Finding(score, "edited", TextReason.PASSAGE(words=end - start), words)
