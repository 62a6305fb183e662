import pytest

from genx_metric import GenxWarning, Index, InputError, analyze, compare, demo
from tests.support import demo_texts

pytestmark = pytest.mark.slow

CORPUS = demo_texts(demo.CORPUS)
HELD_OUT = demo_texts(demo.HELD_OUT)
MIXED = [*CORPUS[:8], *HELD_OUT[:8]]
SHIFTED = [f"{text} Zebras juggle quinces." for text in MIXED]
PROMPTS = [f"Prompt {number}:" for number in range(16)]


@pytest.fixture(scope="module")
def index():
    return Index.build(CORPUS, encoder="tfidf")


def estimate(comparison, model, score="distinctiveness"):
    return next(e for e in comparison.estimates if (e.model, e.score) == (model, score))


def test_a_model_that_copies_differs_and_an_equal_one_does_not(index):
    models = {"first": HELD_OUT[:12], "equal": HELD_OUT[12:], "copier": CORPUS[:12]}
    comparison = compare(models, index)
    copier = estimate(comparison, "copier", "memorized_rate")
    assert (copier.value, copier.high, copier.paired) == (1, 1, False)
    assert copier.p_value < 0.001 and 0.7 < copier.low < 0.8
    assert estimate(comparison, "equal").p_value > 0.05
    assert estimate(comparison, "first").p_value is None
    assert comparison.reports["equal"] == analyze(HELD_OUT[12:], index)
    assert len(comparison.to_pandas()) == 21


def test_the_same_prompts_pair_the_test_in_any_order(index):
    models = {"a": MIXED, "b": SHIFTED}
    assert estimate(compare(models, index), "b").p_value > 0.1
    paired = estimate(compare(models, index, prompts=PROMPTS), "b")
    assert paired.paired and paired.p_value < 0.001
    assert estimate(compare(models, index, paired=True), "b") == paired
    reports = {
        "a": analyze(MIXED, index, prompts=PROMPTS),
        "b": analyze(SHIFTED[::-1], index, prompts=PROMPTS[::-1]),
    }
    assert estimate(compare(reports), "b") == paired
    reports["b"] = analyze(SHIFTED, index, prompts=[f"Other {p}" for p in PROMPTS])
    assert not estimate(compare(reports), "b").paired


def test_empty_generations_and_corpus_level_scores_get_no_false_statistics(index):
    comparison = compare({"a": MIXED, "b": ["", *SHIFTED[1:]]}, index, MIXED)
    assert estimate(comparison, "b").paired
    assert estimate(comparison, "b", "rouge1").p_value < 0.001
    assert (estimate(comparison, "b", "bleu").low, estimate(comparison, "b", "bleu").p_value) == (
        None,
        None,
    )


def test_reports_with_other_settings_are_pointed_out(index):
    with pytest.warns(GenxWarning, match="min_span:5"):
        compare({"a": analyze(MIXED, index), "b": analyze(MIXED, index, min_span=5)})


def test_what_cannot_be_compared_is_named(index):
    with pytest.raises(InputError, match="two or more models by name"):
        compare([MIXED, SHIFTED], index)
    with pytest.raises(InputError, match="equally many"):
        compare({"a": MIXED, "b": MIXED[1:]}, index, paired=True)


def test_inputs_that_cannot_apply_to_reports_are_named(index):
    reports = {"a": analyze(MIXED, index), "b": analyze(SHIFTED, index)}
    with pytest.warns(GenxWarning, match="do not apply: corpus, references, k"):
        compare(reports, index, MIXED, k=2)
