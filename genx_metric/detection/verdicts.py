"""Whether a document is memorized. docs/verdicts.md has the rules and how they were chosen.

Formulaic sentences match the corpus without being copied, so every word counts by its rarity.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.corpus.runs import Run
from genx_metric.corpus.words import Mask
from genx_metric.detection.evidence import (
    COMMON_ABOVE,
    Borrowing,
    Evidence,
    SentenceEvidence,
    run_coverage,
)
from genx_metric.detection.sentence_verdicts import (
    PARAPHRASE_LIMIT,
    SentenceVerdict,
    judge_sentences,
)

OWN_WEIGHT = 1.35
COPIED_MARGIN = 5.0
"""A document is mostly copied if its copied words, less OWN_WEIGHT times its own, weigh this much.
So an abstract needs about 60%, one sentence about 70%, and a few ordinary words never do."""
PASSAGE_MARGIN = 25.0
"""The same for any one stretch of a document."""
LONG_SPAN_WORDS = 20
BODY_WORDS = 8
BODY_SHARE = 0.2
RETOLD_SHARE = 0.75
RETOLD_SENTENCES = 3
RETOLD_RATIO = 0.6
_TIE = 1e-5


class Finding(NamedTuple):
    """Why a document is memorized, and how many words it takes from whom, the most first."""

    reason: str
    taken: dict[int, int]


@dataclass(frozen=True)
class Judgement:
    """A document's verdicts. `taken` is empty unless it is memorized."""

    sentences: list[SentenceVerdict]
    memorized: bool
    reason: str
    taken: dict[int, int]


def judge(evidence: Evidence, *, in_part: bool = True) -> Judgement:
    """Decide on a document and its sentences. Without `in_part`, half of it must be copied."""
    sentences = judge_sentences(evidence)
    counted = _counted_words(evidence, sentences)
    borrowings = [*evidence.passages, *(s.borrowing for s in sentences if s.borrowing)]
    copied = run_coverage(evidence.runs, len(counted))
    for borrowing in borrowings:
        copied[list(borrowing.positions)] = True
    copied &= counted
    # For copying where a word is copied, and against where it is the document's own.
    votes = _weights(evidence, counted) * np.where(copied, 1, -OWN_WEIGHT)
    finding = _twin(evidence) or _mostly_copied(evidence, borrowings, votes, copied, counted)
    if in_part or 2 * copied.sum() >= counted.sum():
        finding = finding or _long_span(evidence, counted) or _passage(evidence, borrowings, votes)
    if finding := finding or _retold(evidence, copied, counted):
        return Judgement(sentences, True, *finding)
    if copied.any():
        reason = f"{_share(copied, counted)} match the corpus: too few or too ordinary for a copy."
    else:
        reason = "No copied wording was found" + ("." if counted.all() else " but boilerplate.")
    return Judgement(sentences, False, reason, {})


def _counted_words(evidence: Evidence, sentences: Sequence[SentenceVerdict]) -> Mask:
    """A document that is all but wholly common text is a copy, however many the corpus has."""
    if evidence.boilerplate is not None and not all(sentence.copied for sentence in sentences):
        rest = ~evidence.boilerplate
        if rest.sum() >= min(BODY_WORDS, BODY_SHARE * len(rest)):
            return rest
    return np.ones(len(evidence.words), bool)


def _weights(evidence: Evidence, counted: Mask) -> NDArray[np.float64]:
    """A sentence weighs once, or a model that loops on an ordinary one would seem to copy."""
    weights, seen = evidence.rarities * counted, set()
    for start, end, _, _ in evidence.sentences:
        if (words := tuple(evidence.words[start:end])) in seen:
            weights[start:end] = 0
        seen.add(words)
    return weights


def _twin(evidence: Evidence) -> Finding | None:
    if evidence.twin is None:
        return None
    return Finding("It repeats a whole corpus document.", {evidence.twin: len(evidence.words)})


def _mostly_copied(
    evidence: Evidence,
    borrowings: Sequence[Borrowing],
    votes: NDArray[np.float64],
    copied: Mask,
    counted: Mask,
) -> Finding | None:
    if votes.sum() < COPIED_MARGIN:
        return None
    taken = _attribute(evidence.runs, borrowings, counted)
    origin = "one corpus document" if len(taken) == 1 else f"{len(taken)} corpus documents"
    return Finding(f"{_share(copied, counted)} come from {origin}.", taken)


def _long_span(evidence: Evidence, counted: Mask) -> Finding | None:
    before = np.concatenate([[0], (evidence.sizes * counted).cumsum()])
    long = [run for run in evidence.runs if before[run.end] - before[run.start] >= LONG_SPAN_WORDS]
    if not long:
        return None
    reason = f"It copies {max(run.end - run.start for run in long)} words in a row."
    return Finding(reason, _attribute(long, [], counted))


def _passage(
    evidence: Evidence, borrowings: Sequence[Borrowing], votes: NDArray[np.float64]
) -> Finding | None:
    """The stretch of words whose votes have the highest sum."""
    sums = np.concatenate([[0], votes.cumsum()])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: end + 1].argmin())
    if sums[end] - sums[start] < PASSAGE_MARGIN:
        return None
    inside = np.zeros(len(votes), bool)
    inside[start:end] = True
    reason = f"A passage of {end - start} words is copied, with edits."
    return Finding(reason, _attribute(evidence.runs, borrowings, inside))


def _retold(evidence: Evidence, copied: Mask, counted: Mask) -> Finding | None:
    own = [
        sentence
        for sentence in evidence.sentences
        if 2 * counted[sentence.start : sentence.end].sum() >= sentence.end - sentence.start
        and len(sentence.neighbors[0].documents) <= COMMON_ABOVE
    ]
    followed = Counter(document for sentence in own for document in _nearest_documents(sentence))
    for source, count in followed.most_common():
        if count < max(RETOLD_SENTENCES, RETOLD_SHARE * len(own)):
            break
        distance = fmean(_distance_to(source, sentence) for sentence in own)
        farthest = fmean(sentence.neighbors[-1].distance for sentence in own)
        if _TIE < distance <= min(PARAPHRASE_LIMIT, RETOLD_RATIO * farthest):
            reason = f"{count} of its {len(evidence.sentences)} sentences retell a corpus document."
            return Finding(reason, {source: int(copied.sum())})
    return None


def _nearest_documents(sentence: SentenceEvidence) -> list[int]:
    limit = sentence.neighbors[0].distance + _TIE
    return sorted({row for n in sentence.neighbors if n.distance <= limit for row in n.documents})


def _distance_to(document: int, sentence: SentenceEvidence) -> float:
    """A document that holds none of the neighbours is at least as far as the last of them."""
    near = (n.distance for n in sentence.neighbors if document in n.documents)
    return next(near, sentence.neighbors[-1].distance)


def _share(copied: Mask, counted: Mask) -> str:
    share = f"{copied.sum() / counted.sum():.0%} of its words"
    return share if counted.all() else f"{share} outside boilerplate"


def _attribute(
    runs: Sequence[Run], borrowings: Sequence[Borrowing], counted: Mask
) -> dict[int, int]:
    """Give each copied word to one document, preferring the documents that explain the most."""
    pieces = [
        *((run.end - run.start, run.documents) for run in runs),
        *((len(borrowing.positions), borrowing.documents) for borrowing in borrowings),
    ]
    support: Counter[int] = Counter()
    for size, documents in pieces:
        support.update(dict.fromkeys(documents, size))
    rank = {document: (size, -document) for document, size in support.items()}
    chosen = [max(documents, key=rank.__getitem__) for _, documents in pieces]
    places = [*_new_parts(runs, chosen), *(list(b.positions) for b in borrowings)]
    owners = np.full(len(counted), -1)
    for document, words in sorted(zip(chosen, places, strict=True), key=lambda p: rank[p[0]]):
        owners[words] = document
    return dict(Counter(owners[counted & (owners >= 0)].tolist()).most_common())


def _new_parts(runs: Sequence[Run], documents: Sequence[int]) -> Iterator[slice | list[int]]:
    """Each run without what its document's last one had: in a loop, they overlap almost wholly."""
    reached: dict[int, int] = {}
    for run, document in zip(runs, documents, strict=False):
        yield slice(max(run.start, reached.get(document, 0)), run.end)
        reached[document] = run.end
