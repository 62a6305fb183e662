"""All that a corpus shows about a set of predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from genx_metric._utils.progress import step
from genx_metric.config import Options
from genx_metric.detection.assembly import Assembler
from genx_metric.detection.assessment import Assessor, novelty
from genx_metric.detection.sources import collect_sources
from genx_metric.encoders.default import script_note
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.view import Match
from genx_metric.inputs import DocumentId
from genx_metric.results.documents import Baseline, ScoredDocument, Source
from genx_metric.results.statistics import mann_whitney_z
from genx_metric.text.sentences import SplitText

_DUPLICATED_SHARE = 0.1
_DUPLICATED_LEAST = 3


@dataclass(frozen=True)
class Findings:
    """The parts of a report that need a corpus."""

    documents: list[ScoredDocument]
    scores: dict[str, float]
    sources: dict[int, Source] = field(default_factory=dict)
    novelty: dict[int, float] = field(default_factory=dict)
    baseline: Baseline | None = None
    notes: list[str] = field(default_factory=list)


def gather_findings(
    corpus: SearchableCorpus,
    ids: Sequence[DocumentId],
    splits: Sequence[SplitText],
    matches: Sequence[Match],
    baseline: Baseline | None,
    options: Options,
) -> Findings:
    """Assess matched predictions one by one, and then together."""
    assessor = Assessor(corpus, options)
    assembler = Assembler(corpus, assessor, options)
    assessments, documents = [], []
    with step("Judging", len(matches), "documents") as advance:
        for name, split, match in zip(ids, splits, matches, strict=True):
            assessments.append(assessor.assess(match))
            documents.append(assembler.document(name, split, match, assessments[-1]))
            advance(1)
    scored = [found for found in assessments if found]
    distinctiveness = [found.distinctiveness for found in scored]
    scores = {
        "distinctiveness": _mean(distinctiveness),
        "diversity": _mean([found.diversity for found in scored]),
        "copied_fraction": _mean([found.copied_fraction for found in scored]),
        "memorized_rate": _mean([found.judgement.memorized for found in scored]),
        "copying_z": (
            mann_whitney_z(distinctiveness, baseline.distinctiveness)
            if scored and baseline
            else math.nan
        ),
        "empty_rate": 1 - len(scored) / len(documents),
    }
    sources = collect_sources(corpus, documents, assessments, options)
    notes = _notes(documents, baseline, options)
    if note := script_note(corpus.encoder_info, [split.text for split in splits]):
        notes.append(note)
    return Findings(documents, scores, sources, novelty(matches), baseline, notes)


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else math.nan


def _notes(
    documents: Sequence[ScoredDocument], baseline: Baseline | None, options: Options
) -> list[str]:
    notes = []
    if all(document.distinctiveness is None for document in documents):
        notes.append("No prediction has a word in it, so the scores of copying are undefined.")
    if baseline is None and "copying_z" in options.copying_metrics:
        notes.append(
            "A corpus of one document gives no baseline, so copying_z is undefined. "
            "Pass human texts as the baseline."
        )
    if baseline and sum(baseline.memorized) >= max(
        _DUPLICATED_LEAST, _DUPLICATED_SHARE * len(baseline.memorized)
    ):
        notes.append(_duplicates_note(baseline))
    if inexact := sum(not document.exact_cover for document in documents):
        notes.append(
            f"The sources of {inexact} of the predictions were too entangled for an exact minimum, "
            "so their diversity may be a little high. `exact_cover` is False for those."
        )
    return notes


def _duplicates_note(baseline: Baseline) -> str:
    rate = baseline.scores["memorized_rate"]
    finding = (
        f"The corpus is full of duplicates: {rate:.0%} of its sampled documents repeat others, "
        "wholly or in set phrases"
        if baseline.origin == "corpus"
        else f"The baseline overlaps the corpus: {rate:.0%} of its documents repeat corpus text"
    )
    return (
        f"{finding}. Copies are still found, but read memorized_rate against that share, and "
        "expect copying_z to understate copying. If the cause is boilerplate, pass "
        "ignore_common=True (--ignore-common)."
    )
