import math
import warnings

import numpy as np
import pytest
from transformers import EvalPrediction

from genx_metric import GenxWarning, InputError, analyze
from genx_metric.integrations.trainer import make_compute_metrics
from tests.integrations import tiny
from tests.integrations.tiny import TEXTS, history, seq2seq_trainer


def factory(*tokenizer, **changes):
    return make_compute_metrics(*tokenizer, **{"corpus": TEXTS, "encoder": "tfidf", **changes})


def padded(texts):
    rows = tiny.tokenizer()(texts)["input_ids"]
    return np.array([[*row, tiny.END, tiny.PAD] + [-100] * (60 - len(row)) for row in rows])


@pytest.mark.parametrize(
    "wrap",
    [
        EvalPrediction,
        lambda ids, labels: (ids, labels),
        lambda ids, labels: EvalPrediction((ids, np.zeros((3, 2, 2))), labels),
    ],
    ids=["plain", "pair", "with other outputs"],
)
def test_tokens_score_as_their_texts_do(wrap):
    generated, gold = [TEXTS[0], "The comet came in at noon.", ""], [TEXTS[0], "", TEXTS[2]]
    ids, labels = padded(generated), padded(gold)
    scores = factory(tiny.tokenizer())(wrap(ids, labels))
    assert scores == analyze(generated, TEXTS, gold, encoder="tfidf").scores
    assert {type(value) for value in scores.values()} == {float}
    assert (ids == padded(generated)).all() and (labels == padded(gold)).all()


def test_without_labels_only_copying_is_scored():
    scores = factory(tiny.tokenizer())(EvalPrediction(padded(TEXTS), None))
    assert scores == analyze(TEXTS, TEXTS, encoder="tfidf").scores


def test_reference_metrics_need_no_corpus():
    compute = make_compute_metrics(tiny.tokenizer(), metrics=["bleu"])
    assert compute((padded(TEXTS), padded(TEXTS))) == {"bleu": pytest.approx(1)}
    with pytest.raises(InputError, match="corpus=train_texts"):
        make_compute_metrics(tiny.tokenizer())


@pytest.mark.slow
def test_trainer_lends_its_tokenizer_and_picks_the_best_model(tmp_path):
    compute = factory()
    best = {"save_strategy": "best", "metric_for_best_model": "rougeL"}
    trainer = seq2seq_trainer(tmp_path, compute, max_steps=40, eval_steps=20, **best)
    trainer.train()
    assert trainer.state.best_metric == max(history(trainer, "eval_rougeL")) > 0
    assert [document.references for document in compute.report.documents] == [
        (text,) for text in TEXTS[:7]
    ]
    with pytest.raises(InputError, match="tokenizer"):
        compute((padded(TEXTS), None))


def test_batchwise_evaluation_gives_the_same_report_each_round(tmp_path):
    whole, batchwise = factory(), factory()
    seq2seq_trainer(tmp_path, whole, model=talking(), include_for_metrics=["inputs"]).evaluate()
    changes = {"batch_eval_metrics": True, "include_for_metrics": ["inputs"]}
    trainer = seq2seq_trainer(tmp_path, batchwise, model=talking(), **changes)
    for _ in range(2):
        trainer.evaluate()
        assert batchwise.report.scores == whole.report.scores
        assert len(batchwise.report.documents) == 7


def talking(make=tiny.seq2seq_model):
    return tiny.always_says(make(), *tiny.tokenizer()(" goats")["input_ids"])


@pytest.mark.parametrize("batchwise", [False, True])
def test_causal_models_echo_of_its_input_is_left_out(tmp_path, batchwise):
    compute = factory()
    changes = {"include_for_metrics": ["inputs"], "batch_eval_metrics": batchwise}
    trainer = seq2seq_trainer(tmp_path, compute, model=talking(tiny.causal_model), **changes)
    trainer.evaluate(
        [
            {"input_ids": row["input_ids"]} | {"labels": [-100, -100, 5]}
            for row in trainer.eval_dataset
        ]
    )
    assert {word for d in compute.report.documents for word in d.text.split()} == {"goats"}


def test_inputs_are_the_callers_or_else_the_trainers(tmp_path):
    herd = " ".join(["goats"] * 11)
    rows = tiny.tokenizer()([f" {herd}", "Sheep."])["input_ids"]
    rows = [{"input_ids": ids, "labels": [5]} for ids in rows]
    for given, changes in [([herd, "Sheep."], {}), (None, {"include_for_metrics": ["inputs"]})]:
        compute = factory(corpus=[*TEXTS, herd], inputs=given)
        metrics = seq2seq_trainer(tmp_path, compute, model=talking(), **changes).evaluate(rows)
        assert metrics["eval_input_copied_fraction"] == 0.5
        assert [document.memorized for document in compute.report.documents] == [False, True]


def test_inputs_that_cannot_match_the_rows_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"7 predictions and 8 inputs.*include_for_metrics"):
        seq2seq_trainer(tmp_path, factory(inputs=TEXTS)).evaluate()
    grouped = {"train_sampling_strategy": "group_by_length"}
    with pytest.raises(InputError, match="reorders"):
        seq2seq_trainer(tmp_path, factory(inputs=TEXTS[:7]), **grouped).evaluate()


def test_logits_are_refused_with_the_remedy(tmp_path):
    trainer = seq2seq_trainer(tmp_path, factory(), predict_with_generate=False)
    with pytest.raises(InputError, match="predict_with_generate=True"):
        trainer.evaluate()


@pytest.mark.slow
def test_silent_model_trains_to_the_end(tmp_path):
    model = tiny.always_says(tiny.seq2seq_model(), tiny.END)
    best = {"save_strategy": "best", "metric_for_best_model": "diversity"}
    trainer = seq2seq_trainer(tmp_path, factory(), model=model, load_best_model_at_end=True, **best)
    with warnings.catch_warnings():
        warnings.simplefilter("error", GenxWarning)
        trainer.train()
    assert history(trainer, "eval_empty_rate") == [1, 1]
    assert all(map(math.isnan, history(trainer, "eval_diversity")))


def test_a_causal_models_echo_that_cannot_be_taken_off_is_noted(tmp_path):
    compute = factory()
    trainer = seq2seq_trainer(tmp_path, compute, model=talking(tiny.causal_model))
    with pytest.warns(GenxWarning, match="include_for_metrics"):
        trainer.evaluate([{"input_ids": [5, 6, 7], "labels": [-100, -100, 5]}])
    assert "can hide a copy" in " ".join(compute.report.notes)
