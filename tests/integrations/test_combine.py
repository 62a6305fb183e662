"""The module beside evaluate's own tools: `combine` and `evaluator`."""

import datasets
import evaluate
import pytest
from transformers import pipeline

from genx_metric import analyze
from tests.integrations import tiny
from tests.integrations.tiny import TEXTS

PREDICTIONS = [TEXTS[0], "Nobody saw the comet.", TEXTS[2]]
REFERENCES = [TEXTS[0], "Nobody saw a comet at all.", TEXTS[3]]


class Sameness(evaluate.Metric):
    def _info(self):
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": text})
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references):
        return {"same": sum(map(str.__eq__, predictions, references))}


@pytest.fixture
def genx(tmp_path):
    return evaluate.load("genx", corpus=TEXTS, encoder="tfidf", cache_dir=str(tmp_path))


@pytest.mark.parametrize("order", [1, -1])
def test_combined_modules_give_both_results_however_rows_come(genx, tmp_path, order):
    both = evaluate.combine([genx, Sameness(cache_dir=str(tmp_path))][::order])
    expected = {**analyze(PREDICTIONS, TEXTS, REFERENCES, encoder="tfidf").scores, "same": 1}
    assert both.compute(predictions=PREDICTIONS, references=REFERENCES) == expected
    both.add_batch(PREDICTIONS[:1], REFERENCES[:1])
    both.add(PREDICTIONS[1], REFERENCES[1])
    both.add(predictions=PREDICTIONS[2], references=REFERENCES[2])
    assert both.compute() == expected


def test_clashing_names_are_prefixed(genx):
    other = evaluate.load("genx", corpus=["Nobody saw the comet.", "It rained."], encoder="tfidf")
    scores = evaluate.combine({"train": genx, "web": other}).compute(predictions=TEXTS)
    assert scores["train_distinctiveness"] == 0 < scores["web_distinctiveness"]


def run_evaluator(genx, *, pipeline_kwargs=None, metric_kwargs=None, **changes):
    task = evaluate.evaluator("text-generation")
    task.PIPELINE_KWARGS = {"max_new_tokens": 3, **(pipeline_kwargs or {})}
    task.METRIC_KWARGS = metric_kwargs or {}
    tokenizer = tiny.tokenizer()
    model = tiny.always_says(tiny.causal_model(), *tokenizer(" goats")["input_ids"])
    data = datasets.Dataset.from_dict({"text": TEXTS})
    return task.compute(model, data, metric=genx, tokenizer=tokenizer, device=-1, **changes)


def test_evaluator_scores_the_prompts_too_unless_told(genx):
    scores = run_evaluator(genx)
    assert scores["copied_fraction"] > 0.5
    assert scores.items() >= genx.report.scores.items()


@pytest.mark.parametrize(
    "told",
    [{"pipeline_kwargs": {"return_full_text": False}}, {"metric_kwargs": {"prompts": TEXTS}}],
)
def test_evaluator_can_keep_prompts_out(genx, told):
    assert run_evaluator(genx, **told)["copied_fraction"] == 0
    assert {document.text.strip() for document in genx.report.documents} == {"goats goats goats"}


def test_a_pipelines_texts_are_scored_without_the_evaluator(genx):
    generator = pipeline("text-generation", tiny.causal_model(), tokenizer=tiny.tokenizer())
    texts = [row[0]["generated_text"] for row in generator(TEXTS, max_new_tokens=3)]
    assert genx.compute(predictions=texts, prompts=TEXTS)["copied_fraction"] == 0
