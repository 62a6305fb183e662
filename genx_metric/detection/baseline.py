"""Scoring human text, so that the predictions' scores have something to stand against."""

from collections.abc import Iterable
from typing import Literal

from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.detection.measures import copied_fraction, distinctiveness, diversity, novelty
from genx_metric.detection.verdicts import judge
from genx_metric.results.documents import Baseline


def baseline_of(
    view: CorpusView, matches: Iterable[Match], options: Options, origin: Literal["given", "corpus"]
) -> Baseline | None:
    """The scores of matched human documents. None if none can be scored."""
    depths, rows = [], []
    for match in matches:
        depths.append(match.depths)
        if match.sentences:
            scores = distinctiveness(match), diversity(match, options.ties)[0]
            memorized = judge(match, view, options.thresholds).memorized
            rows.append((*scores, copied_fraction(match), memorized))
    if not rows:
        return None
    distances, diversities, fractions, verdicts = zip(*rows, strict=True)
    return Baseline(origin, distances, diversities, fractions, verdicts, novelty(depths))
