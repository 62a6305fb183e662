"""A baseline holds the inexact rules to `false_alarm_rate`."""

import random
from dataclasses import replace

import pytest

from genx_metric import Index, analyze, demo
from genx_metric.api.index import open_corpus
from genx_metric.config.options import Options
from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.findings import cutoffs_for
from genx_metric.index.baseline import corpus_baseline
from tests.support import demo_texts, shared_rows

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


def test_a_cutoff_lets_through_no_more_than_the_rules_share_of_the_rate():
    scores = [{"wording": 0.5 + n / 1000} for n in range(100)] + [{}] * 900
    (cutoff,) = cutoffs_for(scores, 0.02, Thresholds()).values()
    assert sum(own.get("wording", 0) >= cutoff for own in scores) == 10
    assert cutoffs_for(scores, 0.1, Thresholds()) == {}


@pytest.mark.slow
def test_unseen_formulaic_text_is_held_back_and_exact_repeats_are_not():
    described = sorted({text for row in shared_rows("e2e/tgen") for text in row["references"]})
    random.Random(0).shuffle(described)
    unseen, index = described[:150], Index.build(described[150:3000], encoder="tfidf")
    held, loose = analyze(unseen, index), analyze(unseen, index, false_alarm_rate=1)
    inexact = [d for d in held.documents if d.memorized and "whole" not in d.reason]
    assert (
        len(inexact) <= 0.05 * len(unseen) < 0.3 * len(unseen) < sum(loose.values("memorized_rate"))
    )
    assert any("false_alarm_rate" in note for note in held.notes)
    assert analyze(described[150:170], index).scores["memorized_rate"] == 1


def test_a_saved_baseline_is_computed_again_under_other_thresholds(tmp_path):
    texts = demo_texts(demo.CORPUS)[:20]
    Index.build([*texts, f"{texts[0]} So it went."], encoder="tfidf", output=tmp_path / "index")
    options = Options()
    corpus = open_corpus(tmp_path / "index", options)
    assert len(corpus.baselines) == 1
    assert sum(corpus_baseline(corpus, options).memorized) == 2
    eager = replace(options, thresholds=Thresholds(copied_margin=1e-9, own_weight=0))
    assert corpus_baseline(corpus, eager) is not corpus_baseline(corpus, options)
    assert len(corpus.baselines) == 2
