"""What a reader should know before trusting a report's scores."""

from collections.abc import Sequence

from genx_metric.config.options import Options
from genx_metric.detection.verdicts import AS_CLOSE
from genx_metric.results.documents import Baseline, ScoredDocument

_DUPLICATED_SHARE = 0.1
_DUPLICATED_LEAST = 3


def notes_on(
    documents: Sequence[ScoredDocument], baseline: Baseline | None, options: Options
) -> list[str]:
    """The notes on documents that were compared with a corpus."""
    notes = []
    if all(document.copied_fraction is None for document in documents):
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
    if held_back := sum(AS_CLOSE in (d.reason or "") for d in documents):
        notes.append(
            f"{held_back:,} of the predictions resemble a corpus document, and are not counted as "
            "memorized, because the baseline's texts often come as close. If those are real "
            "duplicates, pass a higher false_alarm_rate (--false-alarm-rate), or your own baseline."
        )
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
        f"{finding}. Copies are still found, but read memorized_rate against that share"
        f"{', and expect copying_z to understate copying' if baseline.distinctiveness else ''}. "
        "If the cause is boilerplate, pass "
        "ignore_common=True (--ignore-common)."
    )
