"""The keywords of evaluate's bleu, rouge and meteor."""

import math
from types import SimpleNamespace

import evaluate
import pytest
from rouge_score.rouge_scorer import RougeScorer

from genx_metric import InputError, analyze

PREDICTIONS = [
    "The ferries were leaving.\nGulls followed the boats out.",
    "It rains on the dying hills",
]
REFERENCES = ["Gulls follow a boat out.\nThe ferry leaves.", "It rained on the dying hill"]
TYPES = ["rouge1", "rouge2", "rouge3", "rougeL", "rougeLsum"]


def scores(metric, predictions=PREDICTIONS, references=REFERENCES, **keywords):
    return analyze(predictions, references=references, metrics=[metric], **keywords)


@pytest.mark.parametrize("keywords", [{"use_stemmer": True}, {"tokenizer": str.split}, {}])
def test_rouge_equals_rouge_score(keywords):
    own = SimpleNamespace(tokenize=str.split) if "tokenizer" in keywords else None
    scorer = RougeScorer(TYPES, use_stemmer="use_stemmer" in keywords, tokenizer=own)
    report = scores("rouge", rouge_types=TYPES, **keywords)
    assert all(f"|{name}:" in report.signature for name in keywords)
    for found, pair in zip(
        report.documents, zip(REFERENCES, PREDICTIONS, strict=True), strict=True
    ):
        expected = {name: score.fmeasure for name, score in scorer.score(*pair).items()}
        assert found.reference_scores == pytest.approx(expected)


def test_bleu_takes_an_order_smoothing_and_a_tokenizer():
    pair = ["a b c d"], ["a b x d"]
    assert scores("bleu", *pair).scores["bleu"] == 0
    assert scores("bleu", *pair, max_order=2).scores["bleu"] == pytest.approx(math.sqrt(1 / 4))
    smoothed = (4 / 5 * 2 / 4 * 1 / 3 * 1 / 2) ** 0.25
    assert scores("bleu", *pair, smooth=True).scores["bleu"] == pytest.approx(smoothed)
    assert scores("bleu", *pair, max_order=1, tokenizer=list).scores["bleu"] == pytest.approx(6 / 7)


def test_meteor_takes_its_three_weights():
    found = scores("meteor", ["cat sat"], ["cat sat down there"], alpha=0.5, beta=1, gamma=0.2)
    assert found.scores["meteor"] == pytest.approx(2 / 3 * (1 - 0.2 / 2))


def test_combine_passes_the_keywords_on():
    both = evaluate.combine([evaluate.load("genx", metrics=["rouge"], keep_in_memory=True)])
    keywords = {"use_stemmer": True, "rouge_types": ["rouge1"]}
    found = both.compute(PREDICTIONS, REFERENCES, use_aggregator=False, **keywords)
    assert found == {"rouge1": scores("rouge", **keywords).values("rouge1")}
    assert found["rouge1"][1] == 1


@pytest.mark.parametrize(
    "keywords",
    [
        {"rouge_types": "rouge1"},
        {"max_order": 0},
        {"alpha": 2},
        {"tokenizer": lambda t: {"ids": t}},
    ],
)
def test_a_bad_value_is_named(keywords):
    with pytest.raises(InputError, match=f"`{next(iter(keywords))}` is .* It must be"):
        scores("rouge", **keywords)
