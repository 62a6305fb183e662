import math
from dataclasses import replace

import pytest
from scipy import stats

from genx_metric import Decision, InputError, Report, ScoredDocument, analyze
from tests.explorer.samples import BREAD, COMET, TIDE, score


def judged(originals=0, copies=0, *, also=()):
    texts = [(f"text {n}", n < copies) for n in range(originals + copies)] + list(also)
    documents = (ScoredDocument(i, text, memorized=m) for i, (text, m) in enumerate(texts))
    return Report({}, "", tuple(documents), {"min_span": 8})


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
@pytest.mark.parametrize(("copies", "count"), [(0, 1), (0, 400), (3, 40), (17, 2000), (9, 9)])
def test_the_bounds_are_scipys_exact_ones(copies, count, confidence):
    decision = judged(count - copies, copies).decide(0.01, confidence)
    low, high = (
        stats.binomtest(copies, count, alternative=side).proportion_ci(confidence, "exact")
        for side in ("greater", "less")
    )
    assert (decision.low, decision.high) == pytest.approx((low.low, high.high), abs=1e-9)


@pytest.mark.parametrize(
    ("originals", "copies", "outcome", "words"),
    [
        (299, 0, "pass", "at most 0.997%, within the limit of 1%"),
        (298, 0, "inconclusive", "at least 1 more distinct text."),
        (19, 1, "inconclusive", "at least 453 more distinct texts"),
        (17, 3, "fail", "at least 4.22%, above the limit of 1%"),
    ],
)
def test_the_outcome_and_its_reason(originals, copies, outcome, words):
    decision = judged(originals, copies).decide()
    assert isinstance(decision, Decision)
    assert decision.outcome == outcome and words in decision.reason


@pytest.mark.parametrize("copies", [0, 1, 4])
def test_the_texts_asked_for_are_just_enough(copies):
    more = judged(200, copies).decide().more_needed
    outcomes = [judged(200 + n, copies).decide().outcome for n in (more - 1, more)]
    assert outcomes == ["inconclusive", "pass"]


def test_empty_predictions_are_no_evidence():
    decision = score([""] * 39 + ["Violinists rarely rehearse outdoors."]).decide()
    assert (decision.outcome, decision.left_out_count) == ("inconclusive", 39)
    assert "39 empty left out" in decision.reason and decision.more_needed == 298
    assert score(["", " "]).decide(max_rate=1).outcome == "inconclusive"


def test_repeats_neither_earn_a_pass_nor_hide_copies():
    refusals = judged(also=[("I cannot help.", False), ("i  cannot help. ", False)] * 500).decide()
    assert (refusals.outcome, refusals.more_needed) == ("inconclusive", 298)
    assert "only 1 distinct" in refusals.reason
    assert judged(950, also=[("One copy.", True)] * 50).decide().outcome == "fail"
    assert judged(990, also=[("One copy.", True)] * 10).decide().outcome == "inconclusive"


@pytest.mark.slow
def test_a_limit_of_zero_can_fail_but_never_pass():
    clean = judged(5000).decide(0)
    assert (clean.outcome, clean.more_needed) == ("inconclusive", None)
    assert "no number of texts" in clean.reason
    assert judged(5000, 1).decide(0).outcome == "fail"


def test_unread_text_keeps_a_decision_from_passing(tmp_path):
    turns = [{"role": "user", "content": COMET}, {"role": "assistant", "content": TIDE[0]}]
    (tmp_path / "train-00000-of-00002.txt").write_text("\n".join(TIDE))
    for corpus, words in (([{"messages": turns}], "user turns"), (tmp_path, "1 of the 2 shards")):
        report = score(BREAD, corpus)
        decision = report.decide(0.9)
        assert (decision.outcome, decision.more_needed) == ("inconclusive", None)
        assert "only for the text that was read" in decision.reason
        assert words in decision.reason and "was not read" in report.summary
    assert "notes" in replace(judged(300), notes=("Anything else.",)).decide().reason


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_rate", v) for v in (5, -0.1, math.nan, "1%", None, True)]
    + [("confidence", v) for v in (95, 1, 0.05, math.nan, "0.95")],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(InputError, match=name):
        judged(3).decide(**{name: value})


def test_a_report_without_a_corpus_cannot_decide():
    with pytest.raises(InputError, match="without a corpus"):
        analyze(BREAD, references=BREAD, metrics=["bleu"]).decide()
