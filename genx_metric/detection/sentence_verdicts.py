"""Whether a sentence is verbatim, edited, paraphrased or novel. docs/verdicts.md has the rules."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.corpus.words import Mask
from genx_metric.detection.evidence import (
    Borrowing,
    Evidence,
    SentenceEvidence,
    run_coverage,
    shared_count,
    shared_words,
)

Verdict = Literal["verbatim", "edited", "paraphrased", "novel"]

EDITED_SHARE = 0.55
PARAPHRASE_DISTANCE = 0.1
PARAPHRASE_RATIO = 0.65
PARAPHRASE_LIMIT = 0.45


class SentenceVerdict(NamedTuple):
    """A verdict, and the words that the sentence shares with a neighbour behind it."""

    verdict: Verdict
    reason: str
    borrowing: Borrowing | None = None

    @property
    def copied(self) -> bool:
        """Whether the wording, and not only the meaning, is the corpus's."""
        return self.verdict in ("verbatim", "edited")


def judge_sentences(evidence: Evidence) -> list[SentenceVerdict]:
    """A verdict for each scored sentence of a document."""
    borrowed = run_coverage(evidence.runs, len(evidence.words))
    for passage in evidence.passages:
        borrowed[list(passage.positions)] = True
    run_ends = np.zeros(len(evidence.words) + 1, int)
    run_ends[[run.start for run in evidence.runs]] = [run.end for run in evidence.runs]
    reach = np.maximum.accumulate(run_ends)
    return [
        _verbatim(sentence, evidence, reach)
        or _edited(sentence, evidence)
        or _pieced(sentence, evidence, borrowed)
        or _by_meaning(sentence)
        for sentence in evidence.sentences
    ]


def _verbatim(
    sentence: SentenceEvidence, evidence: Evidence, reach: NDArray[np.int_]
) -> SentenceVerdict | None:
    positions = range(sentence.start, sentence.end)
    words = evidence.words[sentence.start : sentence.end]
    if sentence.in_corpus:
        borrowing = Borrowing(positions, sentence.neighbors[0].documents)
        return SentenceVerdict("verbatim", "It is in the corpus.", borrowing)
    for neighbor in sentence.neighbors:
        if words and neighbor.words == words:
            borrowing = Borrowing(positions, neighbor.documents)
            return SentenceVerdict("verbatim", "A corpus sentence has the same words.", borrowing)
    if words and reach[sentence.start] >= sentence.end:
        return SentenceVerdict("verbatim", "Its words stand in one run in the corpus.")
    return None


def _edited(sentence: SentenceEvidence, evidence: Evidence) -> SentenceVerdict | None:
    words = evidence.words[sentence.start : sentence.end]
    rarities = evidence.rarities[sentence.start : sentence.end]
    best, best_weight = None, EDITED_SHARE * rarities.sum()
    for rank, neighbor in enumerate(sentence.neighbors, 1):
        # Against a much longer sentence, words would turn up in order by chance.
        least = max(2, 0.4 * len(words), 0.25 * len(neighbor.words))
        if shared_count(words, neighbor.words) < least:
            continue
        shared = shared_words(words, neighbor.words)
        if (weight := rarities[shared].sum()) > best_weight:
            reason = f"{len(shared)} of its {len(words)} words follow its neighbour {rank}."
            borrowing = Borrowing([sentence.start + i for i in shared], neighbor.documents)
            best, best_weight = SentenceVerdict("edited", reason, borrowing), weight
    return best


def _pieced(
    sentence: SentenceEvidence, evidence: Evidence, borrowed: Mask
) -> SentenceVerdict | None:
    own = slice(sentence.start, sentence.end)
    rarities = evidence.rarities[own]
    if rarities[borrowed[own]].sum() <= EDITED_SHARE * rarities.sum():
        return None
    reason = f"{borrowed[own].sum()} of its {len(rarities)} words follow passages of the corpus."
    return SentenceVerdict("edited", reason)


def _by_meaning(sentence: SentenceEvidence) -> SentenceVerdict:
    # What is near depends on the corpus, so the nearest must also stand out from the farthest.
    distance, farthest = sentence.neighbors[0].distance, sentence.neighbors[-1].distance
    if distance <= max(PARAPHRASE_DISTANCE, min(PARAPHRASE_RATIO * farthest, PARAPHRASE_LIMIT)):
        reason = f"One corpus sentence stands out as close in meaning (distance {distance:.2f})."
        return SentenceVerdict("paraphrased", reason)
    return SentenceVerdict("novel", f"No corpus sentence stands out (distance {distance:.2f}).")
