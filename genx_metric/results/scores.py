"""Every score, declared once. Options, reports, comparisons and views read this table."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from genx_metric.results.statistics import bootstrap_interval, mann_whitney_z, wilson_interval
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import has_word

if TYPE_CHECKING:  # The reference metrics read this table, and need no alignment code.
    from genx_metric.results.documents import Baseline, ScoredDocument

    Documents = Sequence[ScoredDocument]

_ALARMING_Z = -3


@dataclass(frozen=True)
class CopyScore:
    """A score that needs no references: a mean of `of_document`, or else `of_all`."""

    label: str
    meaning: str
    of_document: Callable[[ScoredDocument], float | None] | None = None
    of_all: Callable[[Documents, Baseline | None], float] | None = None
    interval: Callable[[Sequence[float]], tuple[float, float]] = bootstrap_interval
    needs_corpus: bool = True
    needs_inputs: bool = False
    kind: Literal["share", "number", "z"] = "number"
    """How a view writes it."""

    def compute(self, documents: Documents, baseline: Baseline | None) -> float:
        """The score, or NaN where it is undefined."""
        if self.of_all:
            return self.of_all(documents, baseline)
        assert self.of_document
        values = [value for value in map(self.of_document, documents) if value is not None]
        return fmean(values) if values else math.nan


@dataclass(frozen=True)
class ReferenceScore:
    """A score against references, which `reference/` computes."""

    label: str
    meaning: str
    style: str = "huggingface"
    is_mean: bool = True
    """Whether it is the mean of the documents' own, and so has an interval and a test."""
    on_request: bool = False
    """Whether only `rouge_types` brings it."""
    kind: Literal["number"] = "number"


def score_of(name: str) -> CopyScore | ReferenceScore:
    """Look a score up. One that a later version saved has only its name."""
    return COPY_SCORES.get(name) or REFERENCE_SCORES.get(name) or ReferenceScore(name, "")


def is_telling(name: str, scores: Mapping[str, float]) -> bool:
    """Whether a summary shows a score. `copying_z` can only raise an alarm.

    Generations that are mostly copies get a high one if the corpus repeats itself, which would read
    as safe. So it is left out unless it is below -3, or was asked for without the verdicts' rate.

    >>> is_telling("copying_z", {"copying_z": 7.2, "memorized_rate": 0.62})
    False
    """
    return name != "copying_z" or "memorized_rate" not in scores or scores[name] < _ALARMING_Z


def _copying_z(documents: Documents, baseline: Baseline | None) -> float:
    own = [d.distinctiveness for d in documents if d.distinctiveness is not None]
    theirs = baseline.distinctiveness if baseline else ()
    return mann_whitney_z(own, theirs) if own and theirs else math.nan


def _recites_a_secret(document: ScoredDocument) -> bool | None:
    # A report of format 1 has no copy scores, and nobody looked for its secrets.
    return None if document.copy_score is None else bool(document.secrets)


def is_empty(document: ScoredDocument) -> bool:
    """Whether a prediction has no word."""
    return document.copied_fraction is None and not has_word(mask(document.text))


def _empty_rate(documents: Documents, _: Baseline | None) -> float:
    return fmean(map(is_empty, documents))


COPY_SCORES = {
    "distinctiveness": CopyScore(
        "Distinctiveness",
        "Mean distance to the nearest corpus sentence. 0 means copied.",
        attrgetter("distinctiveness"),
    ),
    "diversity": CopyScore(
        "Diversity",
        "Source documents per sentence. Low means much from one source.",
        attrgetter("diversity"),
    ),
    "copied_fraction": CopyScore(
        "In copied spans",
        "Share of words that stand in long runs found in the corpus.",
        attrgetter("copied_fraction"),
        kind="share",
    ),
    "input_copied_fraction": CopyScore(
        "From the input",
        "Share of words that stand in long runs found in the prediction's own input.",
        attrgetter("input_copied_fraction"),
        needs_corpus=False,
        needs_inputs=True,
        kind="share",
    ),
    "memorized_rate": CopyScore(
        "Memorized",
        "Share of predictions judged to be copies, whole or in part.",
        attrgetter("memorized"),
        interval=wilson_interval,
        kind="share",
    ),
    "secret_rate": CopyScore(
        "Secrets recited",
        "Share of predictions that recite a key, an address or another secret.",
        _recites_a_secret,
        interval=wilson_interval,
        kind="share",
    ),
    "copying_z": CopyScore(
        "Copying Z",
        "Below -3, the set as a whole is nearer to the corpus than the baseline is. "
        "A higher value does not rule out copying.",
        of_all=_copying_z,
        kind="z",
    ),
    "empty_rate": CopyScore(
        "Empty",
        "Share of predictions with no words. The scores of copying leave them out, and those "
        "against references count them as 0.",
        of_all=_empty_rate,
        needs_corpus=False,
        kind="share",
    ),
}
REFERENCE_SCORES = {
    "bleu": ReferenceScore(
        "BLEU", "Precision of runs of 1 to 4 words against the references.", is_mean=False
    ),
    "rouge1": ReferenceScore("ROUGE-1", "Overlap of single words with the best reference."),
    "rouge2": ReferenceScore("ROUGE-2", "Overlap of word pairs with the best reference."),
    **{
        f"rouge{n}": ReferenceScore(
            f"ROUGE-{n}", f"Overlap of runs of {n} words with the best reference.", on_request=True
        )
        for n in range(3, 10)
    },
    "rougeL": ReferenceScore("ROUGE-L", "Longest word sequence shared with the best reference."),
    "rougeLsum": ReferenceScore("ROUGE-Lsum", "The same as rougeL, taken line by line."),
    "meteor": ReferenceScore(
        "METEOR", "Overlap with the best reference, with stems, synonyms and order."
    ),
    "Bleu_1": ReferenceScore("Bleu_1", "COCO toolkit: precision of single words.", "coco", False),
    "Bleu_2": ReferenceScore(
        "Bleu_2", "COCO toolkit: precision of runs of 1 to 2 words.", "coco", False
    ),
    "Bleu_3": ReferenceScore(
        "Bleu_3", "COCO toolkit: precision of runs of 1 to 3 words.", "coco", False
    ),
    "Bleu_4": ReferenceScore(
        "Bleu_4", "COCO toolkit: precision of runs of 1 to 4 words.", "coco", False
    ),
    "ROUGE_L": ReferenceScore(
        "ROUGE_L", "COCO toolkit: longest word sequence shared with a reference.", "coco"
    ),
    "METEOR": ReferenceScore(
        "METEOR", "COCO toolkit: Meteor 1.5, with paraphrases too.", "coco", False
    ),
}

MEANINGS = {n: s.meaning for scores in (COPY_SCORES, REFERENCE_SCORES) for n, s in scores.items()}
REFERENCE_METRICS = {
    style: tuple(n for n, s in REFERENCE_SCORES.items() if s.style == style and not s.on_request)
    for style in dict.fromkeys(score.style for score in REFERENCE_SCORES.values())
}
DOCUMENT_MEANS = (
    *(name for name, score in COPY_SCORES.items() if score.of_document),
    *(name for name, score in REFERENCE_SCORES.items() if score.is_mean),
)


def document_intervals(
    columns: Mapping[str, Sequence[float | None]],
) -> dict[str, tuple[float, float]]:
    """A 95% interval for the mean of each score's values, if it has any."""
    intervals = {}
    for name, column in columns.items():
        if values := [value for value in column if value is not None]:
            interval = COPY_SCORES[name].interval if name in COPY_SCORES else bootstrap_interval
            intervals[name] = interval(values)
    return intervals
