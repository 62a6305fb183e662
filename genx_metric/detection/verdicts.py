"""Whether a document is memorized. docs/verdicts.md has the rules and how they were chosen.

Formulaic sentences match the corpus without being copied, so every word counts by its rarity.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Match, Run, SentenceMatch
from genx_metric.detection.aligned_words import AlignedWords, aligned_passages, coverage
from genx_metric.detection.sentence_verdicts import SentenceVerdict, judge_sentences
from genx_metric.text.tokens import symbols, word_sizes

_TIE = 1e-5


@dataclass(frozen=True)
class Verdict:
    """Whether a document is memorized, and why."""

    memorized: bool
    reason: str
    words_by_source: dict[int, int]
    """How many words a memorized document takes from each corpus document, the most first."""
    sentences: Sequence[SentenceVerdict] = ()


def judge(match: Match, view: CorpusView, limits: Thresholds, *, in_part: bool = True) -> Verdict:
    """Decide on a document that has sentences. Without `in_part`, half of it must be copied."""
    nearest = [s._replace(neighbors=s.neighbors[: limits.neighbor_count]) for s in match.sentences]
    match = replace(match, sentences=nearest)
    passages = aligned_passages(match, view, limits)
    sentences = judge_sentences(match, passages, limits)
    aligned = [*passages, *(sentence.aligned for sentence in sentences if sentence.aligned)]
    counted = _counted_words(match, sentences, limits)
    copied = coverage(match, aligned) & counted
    # For copying where a word is copied, and against where it is the document's own.
    votes = _weights(match, counted) * np.where(copied, 1, -limits.own_weight)
    verdict = _exact_duplicate(match, view)
    if not verdict and votes.sum() >= limits.copied_margin:
        words = _attribute(match.runs, aligned, counted)
        origin = "one corpus document" if len(words) == 1 else f"{len(words)} corpus documents"
        verdict = Verdict(True, f"{_share(copied, counted)} come from {origin}.", words)
    if in_part or 2 * copied.sum() >= counted.sum():
        verdict = verdict or _long_span(match, counted, limits)
        verdict = verdict or _passage(match, aligned, votes, limits)
    verdict = verdict or _retold(match, copied, counted, limits) or _original(copied, counted)
    return replace(verdict, sentences=sentences)


def _counted_words(match: Match, sentences: Sequence[SentenceVerdict], limits: Thresholds) -> Mask:
    """A document that is all but wholly common text is a copy, however many the corpus has."""
    if match.boilerplate is not None and not all(sentence.copied for sentence in sentences):
        rest = ~match.boilerplate
        if rest.sum() >= min(limits.body_words, limits.body_share * len(rest)):
            return rest
    return np.ones(len(match.words), bool)


def _weights(match: Match, counted: Mask) -> NDArray[np.float64]:
    """A sentence weighs once, or a model that loops on an ordinary one would seem to copy."""
    weights, seen = match.rarities * counted, set()
    for start, end, _, _ in match.sentences:
        if (words := tuple(match.words[start:end])) in seen:
            weights[start:end] = 0
        seen.add(words)
    return weights


def _exact_duplicate(match: Match, view: CorpusView) -> Verdict | None:
    own = symbols(match.text) if match.same_words else []
    for row in match.same_words:
        if symbols(view.text(row)) == own:
            return Verdict(True, "It repeats a whole corpus document.", {row: len(match.words)})
    return None


def _long_span(match: Match, counted: Mask, limits: Thresholds) -> Verdict | None:
    plain = match.text.isascii() or not match.runs
    sizes = counted if plain else word_sizes(match.text)[: len(counted)] * counted
    before = np.concatenate([[0], np.cumsum(sizes)])
    long = [r for r in match.runs if before[r.end] - before[r.start] >= limits.long_span_words]
    if not long:
        return None
    reason = f"It copies {max(run.end - run.start for run in long)} words in a row."
    return Verdict(True, reason, _attribute(long, [], counted))


def _passage(
    match: Match, aligned: Sequence[AlignedWords], votes: NDArray[np.float64], limits: Thresholds
) -> Verdict | None:
    """The stretch of words whose votes have the highest sum."""
    sums = np.concatenate([[0], votes.cumsum()])
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: end + 1].argmin())
    if sums[end] - sums[start] < limits.passage_margin:
        return None
    inside = np.zeros(len(votes), bool)
    inside[start:end] = True
    reason = f"A passage of {end - start} words is copied, with edits."
    return Verdict(True, reason, _attribute(match.runs, aligned, inside))


def _retold(match: Match, copied: Mask, counted: Mask, limits: Thresholds) -> Verdict | None:
    own = [
        sentence
        for sentence in match.sentences
        if 2 * counted[sentence.start : sentence.end].sum() >= sentence.end - sentence.start
        and len(sentence.neighbors[0].candidates) <= limits.common_above
    ]
    followed = Counter(document for sentence in own for document in _nearest_documents(sentence))
    for source, count in followed.most_common():
        if count < max(limits.retold_sentences, limits.retold_share * len(own)):
            break
        distance = fmean(_distance_to(source, sentence) for sentence in own)
        farthest = fmean(sentence.neighbors[-1].distance for sentence in own)
        if _TIE < distance <= min(limits.paraphrase_limit, limits.retold_ratio * farthest):
            reason = f"{count} of its {len(match.sentences)} sentences retell a corpus document."
            return Verdict(True, reason, {source: int(copied.sum())})
    return None


def _nearest_documents(sentence: SentenceMatch) -> list[int]:
    limit = sentence.neighbors[0].distance + _TIE
    return sorted({row for n in sentence.neighbors if n.distance <= limit for row in n.candidates})


def _distance_to(document: int, sentence: SentenceMatch) -> float:
    """A document that holds none of the neighbours is at least as far as the last of them."""
    near = (n.distance for n in sentence.neighbors if document in n.candidates)
    return next(near, sentence.neighbors[-1].distance)


def _original(copied: Mask, counted: Mask) -> Verdict:
    if copied.any():
        reason = f"{_share(copied, counted)} match the corpus: too few or too ordinary for a copy."
    else:
        reason = "No copied wording was found" + ("." if counted.all() else " but boilerplate.")
    return Verdict(False, reason, {})


def _share(copied: Mask, counted: Mask) -> str:
    share = f"{copied.sum() / counted.sum():.0%} of its words"
    return share if counted.all() else f"{share} outside boilerplate"


def _attribute(
    runs: Sequence[Run], aligned: Sequence[AlignedWords], counted: Mask
) -> dict[int, int]:
    """Give each copied word to one document, preferring the documents that explain the most."""
    pieces = [
        *((run.end - run.start, run.candidates) for run in runs),
        *((len(words.positions), words.documents) for words in aligned),
    ]
    support: Counter[int] = Counter()
    for size, documents in pieces:
        support.update(dict.fromkeys(documents, size))
    rank = {document: (size, -document) for document, size in support.items()}
    chosen = [max(documents, key=rank.__getitem__) for _, documents in pieces]
    places = [*_new_parts(runs, chosen), *(list(words.positions) for words in aligned)]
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
