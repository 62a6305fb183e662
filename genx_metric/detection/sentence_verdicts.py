"""Whether a sentence is verbatim, edited, paraphrased or novel. docs/verdicts.md has the rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import Match, SentenceMatch
from genx_metric.detection.aligned_words import AlignedWords, coverage, shared_count, shared_words
from genx_metric.detection.reasons import Reason, SentenceReason
from genx_metric.results.documents import SentenceKind


class SentenceVerdict(NamedTuple):
    """A verdict, and the words that the sentence shares with a neighbour behind it."""

    kind: SentenceKind
    reason: Reason
    aligned: AlignedWords | None = None

    @property
    def copied(self) -> bool:
        """Whether the wording, and not only the meaning, is the corpus's."""
        return self.kind in ("verbatim", "edited")


def judge_sentences(
    match: Match, passages: Sequence[AlignedWords], limits: Thresholds
) -> list[SentenceVerdict]:
    """A verdict for each scored sentence of a document."""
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
