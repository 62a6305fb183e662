"""Membership inference, against scikit-learn, a direct computation, and models of known history."""

import json
import math
import random
import warnings
from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score, roc_curve

from genx_metric import GenxCallback, GenxWarning, InputError, Report, find_extractable
from genx_metric.extraction.decoding import _min_k_plus_plus
from genx_metric.extraction.membership import attack
from genx_metric.results.export import as_json
from tests.extraction import reciting
from tests.extraction.reciting import extract
from tests.integrations import tiny
from tests.render.test_redaction import payload_of

WORDS = sorted({word for text in tiny.DOCUMENTS for word in text.split() if word.isalpha()})


def made_up(count, seed, words=WORDS, length=14):
    chance = random.Random(seed)
    return [" ".join(chance.choices(words, k=length)) for _ in range(count)]


SEEN, UNSEEN = made_up(40, 0), made_up(40, 1)


@cache
def briefly_trained():
    """It has seen each of `SEEN` too seldom to recite any."""
    return reciting.learn(tiny.causal_model(), reciting.as_rows(SEEN), 20)


@pytest.fixture(scope="module")
def found():
    return extract(briefly_trained(), SEEN, holdout=UNSEEN)


@pytest.mark.parametrize("sizes", [(40, 40), (300, 1000), (5, 199), (50, 200), (1, 1)])
@pytest.mark.parametrize("digits", [0, 9])
def test_the_auc_and_the_true_positive_rate_are_scikit_learns(sizes, digits):
    chance = np.random.default_rng(0)
    members, others = (
        chance.normal(mean, size=n).round(digits) for mean, n in zip((1, 0), sizes, strict=True)
    )
    labels, scores = np.repeat([1, 0], sizes), [*members, *others]
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    own = attack(members, others)
    assert own.auc == pytest.approx(roc_auc_score(labels, scores))
    assert own.tpr_at_1_percent_fpr == pytest.approx(true[false <= 0.01].max())
    assert own.interval[0] <= own.auc <= own.interval[1]


@pytest.mark.parametrize(
    ("shift", "spread", "sizes"), [(0, 1, (30, 30)), (3, 1, (20, 20)), (1, 4, (30, 200))]
)
def test_the_interval_covers_the_true_auc(shift, spread, sizes):
    chance, true = np.random.default_rng(0), ndtr(shift / math.hypot(1, spread))
    drawn = (
        (chance.normal(shift, spread, sizes[0]), chance.normal(size=sizes[1])) for _ in range(300)
    )
    intervals = np.array([attack(*sides).interval for sides in drawn])
    assert ((intervals[:, 0] <= true) & (true <= intervals[:, 1])).mean() >= 0.95
    assert np.diff(intervals).mean() < 0.36


def direct_scores(model, example):
    ids = torch.tensor([example.prefix_ids + example.suffix_ids])
    logs = model(ids).logits[0, len(example.prefix_ids) - 1 : -1].double().log_softmax(-1)
    own = logs[range(len(logs)), example.suffix_ids]
    mean = (logs.exp() * logs).sum(-1)
    deviation = ((logs.exp() * logs**2).sum(-1) - mean**2).sqrt()
    lowest = ((own - mean) / deviation).sort().values[: max(1, len(own) // 5)]
    return own.mean().item(), lowest.mean().item()


@pytest.mark.slow
def test_the_scores_are_those_of_a_direct_computation(found):
    examples = found.examples + found.holdout_examples
    losses, lowest = zip(*(direct_scores(briefly_trained(), e) for e in examples), strict=True)
    assert [example.min_k_plus_plus for example in examples] == pytest.approx(lowest, abs=1e-3)
    labels = [1] * len(SEEN) + [0] * len(UNSEEN)
    assert [own.auc for own in found.membership.attacks.values()] == pytest.approx(
        [roc_auc_score(labels, losses), roc_auc_score(labels, lowest)], abs=1e-3
    )


def test_a_certain_model_and_forbidden_tokens_give_finite_scores():
    logs = torch.tensor([[0, -math.inf, -200.0]] * 2)
    assert _min_k_plus_plus(logs.clone(), torch.tensor([0, 0])) == 0
    assert -math.inf < _min_k_plus_plus(logs, torch.tensor([0, 2])) < -100


@pytest.mark.slow
def test_rows_that_are_not_recited_are_told_from_the_holdout(found):
    assert (found.rate, found.membership.is_confounded) == (0, False)
    assert 0.8 < found.membership.interval[0] < found.membership.auc
    assert found.membership.tpr_at_1_percent_fpr > 0.8
    assert "Its probabilities tell training examples from the holdout (AUC" in found.summary
    assert any("too few to set a false positive rate of 1%" in note for note in found.notes)


@pytest.mark.slow
def test_one_epoch_is_enough_to_be_told():
    rows = made_up(200, 2)
    model = tiny.causal_model(width=128).eval()
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for row in reciting.as_rows(rows):
        ids = torch.tensor([row["input_ids"]])
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    found = extract(model, rows, holdout=made_up(200, 3))
    assert (found.rate, found.membership.is_evident) == (0, True)


@pytest.mark.slow
def test_an_untrained_model_gives_about_one_half():
    found = extract(tiny.causal_model(), made_up(300, 2), holdout=made_up(300, 3))
    for own in found.membership.attacks.values():
        assert own.interval[0] < 0.5 < own.interval[1]
        assert own.auc == pytest.approx(0.5, abs=0.05)
        assert own.tpr_at_1_percent_fpr < 0.05
    assert "were not shown to tell" in found.summary
    assert not any("false positive" in note or "without the model" in note for note in found.notes)


def test_membership_takes_no_further_forward_pass():
    model, counts = tiny.causal_model(), []
    model.register_forward_hook(lambda module, inputs, output: counts.append(len(output.logits)))
    assert extract(model, SEEN, holdout=UNSEEN).membership
    assert sum(counts) == len(SEEN + UNSEEN)


@pytest.mark.parametrize(
    ("holdout", "what"),
    [(made_up(40, 1, length=8), "length"), (made_up(40, 1, WORDS[::20]), "words")],
    ids=["length", "words"],
)
def test_a_holdout_of_another_kind_is_warned_of(holdout, what):
    with pytest.warns(GenxWarning, match=f"without the model, by its {what}"):
        found = find_extractable(briefly_trained(), SEEN, tiny.tokenizer(), holdout=holdout)
    assert (found.membership.is_confounded, found.membership.is_evident) == (True, False)
    assert "means little here" in found.summary


def test_duplicates_count_once_and_a_holdouts_training_rows_not_at_all(found):
    again = extract(briefly_trained(), SEEN * 3, holdout=UNSEEN * 2 + SEEN[:20]).membership
    assert (again.member_count, again.holdout_count) == (40, 40)
    assert again.interval == pytest.approx(found.membership.interval)
    assert extract(briefly_trained(), SEEN, holdout=SEEN[:20]).membership is None
    assert extract(briefly_trained(), SEEN).membership is None
    assert "too few examples" in extract(briefly_trained(), SEEN, holdout=UNSEEN[:3]).summary


def test_the_figures_are_in_the_json_and_on_a_saved_reports_page(found, tmp_path):
    own = json.loads(json.dumps(as_json(found.describe(), None)))["membership"]
    assert (own["auc"], own["interval"]) == (found.membership.auc, [*found.membership.interval])
    assert own["attacks"].keys() == {"loss", "min_k_plus_plus"}
    found.report.save(tmp_path / "report.json")
    report = Report.load(tmp_path / "report.json")
    assert {tile.label: tile.value for tile in report.overview.tiles}["Membership AUC"] == own[
        "auc"
    ]
    report.to_html(tmp_path / "page.html", redact=True)
    assert "Min-K%++" in json.dumps(payload_of(tmp_path / "page.html"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_the_callback_logs_it_for_the_evaluation_set_or_a_holdout(found, tmp_path):
    own = GenxCallback(extract=40, prompts=0)
    given = GenxCallback(
        extract=40, prompts=0, corpus=UNSEEN, holdout=iter(SEEN), prefix="swapped_"
    )
    trainer = tiny.causal_trainer(tmp_path, [own, given], model=briefly_trained())
    trainer.train_dataset, trainer.eval_dataset = map(reciting.as_rows, (SEEN, UNSEEN))
    logged = {name: value for name, value in trainer.evaluate().items() if "membership" in name}
    assert {type(value) for value in logged.values()} == {float}
    assert 0.8 < logged["eval_membership_auc_low"] < logged["eval_membership_auc"]
    assert logged["eval_membership_tpr_at_1_percent_fpr"] > 0.8
    assert logged["eval_swapped_membership_auc_high"] < 0.3
    with pytest.raises(InputError, match="goes with `extract`"):
        GenxCallback(holdout=UNSEEN)


@pytest.mark.slow
def test_the_callback_gives_each_warning_once(tmp_path):
    settings = {"encoder": "tfidf", "generate_kwargs": {"max_new_tokens": 12}}
    genx = GenxCallback(prompts=["A", "B", "C", "D"], extract=40, holdout=UNSEEN, **settings)
    model = tiny.always_says(tiny.causal_model(), *tiny.tokenizer()(" goats")["input_ids"])
    trainer = tiny.causal_trainer(tmp_path, [genx], model=model, eval_steps=1)
    trainer.train_dataset = reciting.as_rows(made_up(20, 0, length=9) * 2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        trainer.train()
    given = [str(own.message) for own in caught if own.category is GenxWarning]
    assert len(tiny.history(trainer, "eval_membership_auc")) == 4
    assert len(given) == len(set(given))
    for part in ("duplicate", "without the model"):
        assert sum(part in message for message in given) == 1, given
    assert any("duplicate" in note for note in genx.report.notes)
