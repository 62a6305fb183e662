"""From evidence to verdicts. docs/verdicts.md gives the rules and how they were chosen.

Formulaic sentences match the corpus without being copied, so every word counts by its rarity.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq

from genx_metric.search.words import Run

Verdict = Literal["verbatim", "edited", "paraphrased", "novel"]

COMMON_ABOVE = 10
"""Text that stands in more corpus documents than this is common."""
NEIGHBOR_COUNT = 10
"""How many neighbours a verdict looks at, whatever `k` is."""

EDITED_SHARE = 0.5
PARAPHRASE_DISTANCE = 0.1
PARAPHRASE_RATIO = 0.6
PARAPHRASE_LIMIT = 0.4
LONG_SPAN_WORDS = 20
COPIED_SHARE = 0.4
COPIED_WEIGHT = 7.0
RETOLD_SHARE = 0.6
RETOLD_SENTENCES = 3


class NeighborEvidence(NamedTuple):
    """A corpus sentence near a predicted one."""

    distance: float
    words: list[int]
    documents: Sequence[int]


class SentenceEvidence(NamedTuple):
    """A predicted sentence's place among its document's words, and its nearest neighbours."""

    start: int
    end: int
    in_corpus: bool
    neighbors: Sequence[NeighborEvidence]


@dataclass(frozen=True)
class Evidence:
    """All that the searches found for one document."""

    words: list[int]
    rarities: NDArray[np.float64]
    sentences: Sequence[SentenceEvidence]
    runs: Sequence[Run]
    twins: Sequence[int]
    """The corpus documents that have exactly these words."""
    boilerplate: NDArray[np.bool_] | None = None
    """Words that the document's verdict is to overlook."""


class SentenceVerdict(NamedTuple):
    """A verdict, and the words that the sentence shares with the neighbour behind it."""

    verdict: Verdict
    reason: str
    documents: Sequence[int] = ()
    shared: Sequence[int] = ()

    @property
    def copied(self) -> bool:
        """Whether the wording, and not only the meaning, is the corpus's."""
        return self.verdict in ("verbatim", "edited")


@dataclass(frozen=True)
class Judgement:
    """A document's verdicts."""

    sentences: list[SentenceVerdict]
    memorized: bool
    reason: str
    taken: dict[int, int]
    """If it is memorized: how many words it takes from each corpus document, the most first."""


def judge(evidence: Evidence) -> Judgement:
    """Decide on a document and on each of its sentences."""
    in_runs = run_coverage(evidence.runs, len(evidence.words))
    run_ends = np.zeros(len(evidence.words) + 1, int)
    run_ends[[run.start for run in evidence.runs]] = [run.end for run in evidence.runs]
    reach = np.maximum.accumulate(run_ends)
    sentences = [_judge_sentence(s, evidence, in_runs, reach) for s in evidence.sentences]
    if evidence.twins:
        taken = {evidence.twins[0]: len(evidence.words)}
        return Judgement(sentences, True, "It repeats a whole corpus document.", taken)
    counted = np.ones(len(evidence.words), bool)
    # A document with no sentence of its own is a copy, however many others the corpus has.
    if evidence.boilerplate is not None and not all(s.copied for s in sentences):
        counted = ~evidence.boilerplate
    return Judgement(sentences, *_judge_document(evidence, sentences, counted))


def run_coverage(runs: Sequence[Run], word_count: int) -> NDArray[np.bool_]:
    """Which of a document's words stand in one of the runs."""
    covered, reached = np.zeros(word_count, bool), 0
    for run in runs:
        covered[max(run.start, reached) : run.end], reached = True, run.end
    return covered


def _judge_sentence(
    sentence: SentenceEvidence,
    evidence: Evidence,
    in_runs: NDArray[np.bool_],
    reach: NDArray[np.int_],
) -> SentenceVerdict:
    start, end = sentence.start, sentence.end
    words, rarities = evidence.words[start:end], evidence.rarities[start:end]
    nearest, farthest = sentence.neighbors[0], sentence.neighbors[-1]
    if sentence.in_corpus:
        return SentenceVerdict(
            "verbatim", "It is in the corpus.", nearest.documents, range(start, end)
        )
    for neighbor in sentence.neighbors:
        if words and neighbor.words == words:
            reason = "A corpus sentence has the same words."
            return SentenceVerdict("verbatim", reason, neighbor.documents, range(start, end))
    if words and reach[start] >= end:
        return SentenceVerdict("verbatim", "Its words stand in one run in the corpus.")
    if edited := _edited(sentence, words, rarities):
        return edited
    if words and rarities[in_runs[start:end]].sum() >= EDITED_SHARE * rarities.sum():
        copied = int(in_runs[start:end].sum())
        return SentenceVerdict("edited", f"{copied} of its {len(words)} words are in copied spans.")
    distance = nearest.distance
    limit = min(PARAPHRASE_RATIO * farthest.distance, PARAPHRASE_LIMIT)
    if distance <= max(PARAPHRASE_DISTANCE, limit):
        reason = f"A corpus sentence says nearly the same in other words (distance {distance:.2f})."
        return SentenceVerdict("paraphrased", reason, nearest.documents)
    return SentenceVerdict("novel", f"No corpus sentence stands out (distance {distance:.2f}).")


def _edited(
    sentence: SentenceEvidence, words: list[int], rarities: NDArray[np.float64]
) -> SentenceVerdict | None:
    best, best_weight = None, EDITED_SHARE * rarities.sum()
    for neighbor in sentence.neighbors:
        # Against a much longer sentence, words would turn up in order by chance.
        least = max(2, 0.4 * len(words), 0.25 * len(neighbor.words))
        if LCSseq.similarity(words, neighbor.words) < least:
            continue
        blocks = LCSseq.editops(words, neighbor.words).as_matching_blocks()
        shared = [i for block in blocks for i in range(block.a, block.a + block.size)]
        weight = rarities[shared].sum()
        if weight > best_weight or (best is None and weight == best_weight):
            reason = f"{len(shared)} of its {len(words)} words follow a corpus sentence."
            positions = [sentence.start + i for i in shared]
            best = SentenceVerdict("edited", reason, neighbor.documents, positions)
            best_weight = weight
    return best


def _judge_document(
    evidence: Evidence, sentences: Sequence[SentenceVerdict], counted: NDArray[np.bool_]
) -> tuple[bool, str, dict[int, int]]:
    copied = run_coverage(evidence.runs, len(counted))
    for sentence in sentences:
        copied[list(sentence.shared)] = True
    copied &= counted
    share = f"{copied.sum() / max(1, counted.sum()):.0%} of its words"
    share += "" if counted.all() else " outside boilerplate"
    rarities = evidence.rarities
    if rarities[copied].sum() >= max(COPIED_WEIGHT, COPIED_SHARE * rarities[counted].sum()):
        taken = _attribute(evidence.runs, sentences, counted)
        origin = "one corpus document" if len(taken) == 1 else f"{len(taken)} corpus documents"
        return True, f"{share} are copied, from {origin}.", taken
    before = np.concatenate([[0], counted.cumsum()])
    if long := [r for r in evidence.runs if before[r.end] - before[r.start] >= LONG_SPAN_WORDS]:
        reason = f"It copies {max(r.end - r.start for r in long)} words in a row."
        return True, reason, _attribute(long, [], counted)
    own = [
        verdict
        for verdict, sentence in zip(sentences, evidence.sentences, strict=True)
        if 2 * (before[sentence.end] - before[sentence.start]) >= sentence.end - sentence.start
    ]
    followed = Counter(document for sentence in own for document in sentence.documents)
    for document, count in followed.most_common(1):
        if count >= max(RETOLD_SENTENCES, RETOLD_SHARE * len(own)):
            words = sum(len(s.shared) for s in own if document in s.documents)
            reason = f"{count} of its {len(sentences)} sentences retell one corpus document."
            return True, reason, {document: words}
    if not copied.any():
        return (
            False,
            "No copied wording was found" + ("." if counted.all() else " outside boilerplate."),
            {},
        )
    return False, f"{share} match the corpus: too few or too ordinary to be a copy.", {}


def _attribute(
    runs: Sequence[Run], sentences: Sequence[SentenceVerdict], counted: NDArray[np.bool_]
) -> dict[int, int]:
    """Give each copied word to one document, preferring the documents that explain the most."""
    pieces: list[tuple[slice | list[int], int, Sequence[int]]] = [
        *((slice(run.start, run.end), run.end - run.start, run.documents) for run in runs),
        *((list(s.shared), len(s.shared), s.documents) for s in sentences if s.shared),
    ]
    support: Counter[int] = Counter()
    for _, size, documents in pieces:
        support.update(dict.fromkeys(documents, size))
    rank = {document: (size, -document) for document, size in support.items()}
    chosen = [(max(documents, key=rank.__getitem__), words) for words, _, documents in pieces]
    owners = np.full(len(counted), -1)
    for document, words in sorted(chosen, key=lambda pair: rank[pair[0]]):
        owners[words] = document
    return dict(Counter(owners[counted & (owners >= 0)].tolist()).most_common())
