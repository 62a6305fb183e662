"""`GenxCallback` and `make_compute_metrics`."""

import numpy as np
import pytest
from transformers import EvalPrediction, TrainerCallback

from genx_metric import GenxCallback, Report, make_compute_metrics
from tests.integrations import tiny
from tests.released.texts import COPYING_SCORES, HUMAN, REFERENCE_SCORES, is_page

BOUND = {"corpus": tiny.TEXTS, "encoder": "tfidf"}


def named(prefix, names=COPYING_SCORES | REFERENCE_SCORES):
    return {prefix + name for name in names}


def test_the_callback_needs_only_a_corpus_and_prompts(tmp_path):
    callback = GenxCallback(prompts=tiny.PROMPTS[:2], **BOUND)
    assert isinstance(callback, TrainerCallback)
    assert callback.report is None
    metrics = tiny.causal_trainer(tmp_path, [callback]).evaluate()
    assert metrics.keys() >= named("eval_", COPYING_SCORES)
    assert [document.prompt for document in callback.report.documents] == tiny.PROMPTS[:2]


@pytest.mark.slow
def test_the_callback_takes_every_keyword_and_writes_its_reports(tmp_path):
    callback = GenxCallback(
        corpus=tiny.TEXTS,
        prompts=tiny.PROMPTS,
        references=tiny.TEXTS[:5],
        tokenizer=tiny.tokenizer(),
        generate_kwargs={"max_new_tokens": 4, "num_return_sequences": 2},
        batch_size=3,
        seed=7,
        report_dir=tmp_path / "reports",
        prefix="my_",
        baseline=HUMAN,
        encoder="tfidf",
    )
    trainer = tiny.causal_trainer(tmp_path, [callback], max_steps=2)
    trainer.train()
    assert len(tiny.history(trainer, "eval_my_memorized_rate")) == 1
    assert trainer.evaluate().keys() >= named("eval_my_")
    assert (len(callback.report.documents), callback.report.baseline.origin) == (10, "given")
    for name in ("my_step-2", "my_eval-after-step-2"):
        assert len(Report.load(tmp_path / "reports" / f"{name}.json").documents) == 10
        assert is_page(tmp_path / "reports" / f"{name}.html")


def test_the_callback_finds_the_trainers_data_and_extracts(tmp_path):
    callback = GenxCallback(prompts=2, extract=3, log_table=0, encoder="tfidf")
    metrics = tiny.causal_trainer(tmp_path, [callback]).evaluate()
    assert metrics["eval_extraction_rate"] == 0
    assert len(callback.report.documents) == 2


def test_compute_metrics_takes_inputs():
    tokenizer = tiny.tokenizer()
    ids = np.array([tokenizer(tiny.TEXTS[0])["input_ids"]])
    scores = make_compute_metrics(tokenizer, inputs=tiny.TEXTS[:1], **BOUND)((ids, ids))
    assert (scores["input_copied_fraction"], scores["memorized_rate"]) == (1, 0)


def test_compute_metrics_finds_the_trainers_tokenizer(tmp_path):
    compute_metrics = make_compute_metrics(**BOUND)
    assert compute_metrics.report is None
    assert tiny.seq2seq_trainer(tmp_path, compute_metrics).evaluate().keys() >= named("eval_")
    assert compute_metrics.report.documents[0].references == (tiny.TEXTS[0],)


def test_compute_metrics_takes_a_tokenizer_and_holds_batches():
    tokenizer = tiny.tokenizer()
    ids = np.array([[*tokenizer(tiny.TEXTS[0])["input_ids"], -100]])
    batch = EvalPrediction(ids, ids)
    by_position = make_compute_metrics(tokenizer, **BOUND)
    assert by_position(batch, False) == {}
    assert by_position(evaluation=batch, compute_result=True)["distinctiveness"] == 0
    assert len(by_position.report.documents) == 2
    by_keyword = make_compute_metrics(tokenizer=tokenizer, metrics=["rouge1"])
    assert by_keyword((ids, ids)) == {"rouge1": 1}
