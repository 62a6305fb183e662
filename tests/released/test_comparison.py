"""`compare`, and its `Comparison` of `Estimate`s."""

from dataclasses import asdict
from pathlib import Path

import pytest

from genx_metric import analyze, compare
from tests.released.texts import (
    COPYING_SCORES,
    CORPUS,
    ESTIMATE_FIELDS,
    HUMAN,
    REFERENCE_SCORES,
    UNRELATED,
    is_page,
)

MODELS = {"early": [*HUMAN, UNRELATED, "Penguins waddle."], "late": CORPUS}
PROMPTS = ["First:", "Second:", "Third:", "Fourth:"]


def estimate(comparison, model):
    (found,) = (e for e in comparison.estimates if (e.model, e.score) == (model, "memorized_rate"))
    return found


def test_each_score_of_each_model_has_an_estimate():
    comparison = compare(MODELS, CORPUS, CORPUS, encoder="tfidf")
    early, late = estimate(comparison, "early"), estimate(comparison, "late")
    assert (early.value, early.p_value, early.paired) == (0, None, False)
    assert (late.value, late.paired) == (1, True)
    assert 0 < late.low < late.high == pytest.approx(1)
    assert late.p_value == pytest.approx(2 / 2**4, abs=0.02)
    assert asdict(late).keys() >= ESTIMATE_FIELDS
    assert list(comparison.reports) == ["early", "late"]
    frame = comparison.to_pandas()
    assert set(frame) >= ESTIMATE_FIELDS
    assert set(frame["score"]) >= COPYING_SCORES | REFERENCE_SCORES


@pytest.mark.parametrize(
    ("prompts", "paired", "expected"),
    [(None, None, False), (PROMPTS, None, True), (None, True, True), (PROMPTS, False, False)],
)
def test_the_same_prompts_pair_models_unless_paired_says_otherwise(prompts, paired, expected):
    comparison = compare(
        models=MODELS, corpus=CORPUS, prompts=prompts, paired=paired, encoder="tfidf"
    )
    assert estimate(comparison, "late").paired is expected


def test_reports_are_compared_and_shown_together():
    reports = {name: analyze(texts, CORPUS, encoder="tfidf") for name, texts in MODELS.items()}
    comparison = compare(reports)
    assert comparison.reports["late"].documents == reports["late"].documents
    comparison.to_html("a.html")
    comparison.to_html(path=Path("b.html"))
    assert is_page(Path("a.html")) and is_page(Path("b.html"))
    assert comparison.widget().theme == "auto"
