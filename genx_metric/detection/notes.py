"""What a reader should know before trusting a report's scores."""

from collections.abc import Iterator

from genx_metric._utils.notes import Note
from genx_metric.config.options import Options
from genx_metric.detection.documents import Detection
from genx_metric.results.documents import Baseline

_DUPLICATED_SHARE, _DUPLICATED_LEAST = 0.1, 3
"""With this share and this number of a baseline memorized, the corpus is full of duplicates."""


def caveats(found: Detection, baseline: Baseline | None, options: Options) -> Iterator[Note]:
    """What a reader should know before trusting the scores."""
    if all(document.copied_fraction is None for document in found.documents):
        yield Note(
            "No prediction has a word in it, so the scores of copying are undefined.", kind="caveat"
        )
    if baseline is None and "copying_z" in options.copying_metrics:
        yield Note(
            "A corpus of one document gives no baseline, so copying_z is undefined.",
            kind="caveat",
            advice="Pass human texts as the baseline.",
        )
    if baseline and sum(baseline.memorized) >= max(
        _DUPLICATED_LEAST, _DUPLICATED_SHARE * len(baseline.memorized)
    ):
        yield _duplicates_note(baseline)
    if count := found.within_baseline_count:
        yield Note(
            f"{count:,} of the predictions resemble a corpus document, and are not counted as "
            "memorized, because the baseline's texts often come as close.",
            kind="caveat",
            advice="If those are real duplicates, pass a higher false_alarm_rate "
            "(--false-alarm-rate), or your own baseline.",
        )
    if count := sum(not document.exact_cover for document in found.documents):
        yield Note(
            f"The sources of {count} of the predictions were too entangled for an exact minimum, "
            "so their diversity may be a little high. `exact_cover` is False for those.",
            kind="caveat",
        )


def _duplicates_note(baseline: Baseline) -> Note:
    rate = baseline.scores["memorized_rate"]
    finding = (
        f"The corpus is full of duplicates: {rate:.0%} of its sampled documents repeat others, "
        "wholly or in set phrases"
        if baseline.origin == "corpus"
        else f"The baseline overlaps the corpus: {rate:.0%} of its documents repeat corpus text"
    )
    return Note(
        f"{finding}. Copies are still found, but read memorized_rate against that share"
        f"{', and expect copying_z to understate copying' if baseline.distinctiveness else ''}.",
        kind="caveat",
        advice="If the cause is boilerplate, pass ignore_common=True (--ignore-common).",
    )
