import json
import math
import random
import warnings

import numpy as np
import pytest
import torch
from tokenizers.processors import TemplateProcessing
from transformers import EarlyStoppingCallback, GenerationConfig, Trainer, TrainerCallback
from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

from genx_metric import GenxWarning, InputError, Report, analyze
from genx_metric.config.options import Options
from genx_metric.integrations.trainer import GenxCallback
from genx_metric.integrations.trainer.callback import most_copied
from genx_metric.integrations.trainer.scoring import CallbackSettings, Scorer
from tests.integrations import tiny
from tests.integrations.tiny import PROMPTS, TEXTS, causal_trainer, history

KEYS = {f"eval_{name}" for name in Options().copying_metrics}
NUMBERS = {"batch_size": 8, "seed": 0, "extract": 0}
GREEDY = {"do_sample": False, "max_new_tokens": 30}


def callback(**changes):
    usual = {"corpus": TEXTS, "prompts": PROMPTS, "generate_kwargs": {"max_new_tokens": 6}}
    return GenxCallback(**{**usual, "encoder": "tfidf", **changes})


def texts(genx):
    return [document.text for document in genx.report.documents]


def evaluated(folder, genx, **changes):
    causal_trainer(folder, [genx], **changes).evaluate()
    return texts(genx)


def model_inputs(trainer):
    seen = []
    trainer.model.register_forward_pre_hook(
        lambda module, args, kwargs: seen.append(kwargs["input_ids"].tolist()), with_kwargs=True
    )
    return seen


@pytest.fixture
def logged(monkeypatch):
    """What `report_to="notebook"` gets: a logger in the place of TensorBoard's and the others."""
    rows = []

    class Logger(TrainerCallback):
        def on_log(self, args, state, control, logs, **parts):
            rows.append({**logs, "step": state.global_step})

    monkeypatch.setitem(INTEGRATION_TO_CALLBACK, "notebook", Logger)
    return rows


@pytest.mark.slow
def test_scores_follow_a_model_into_memorizing(tmp_path):
    genx = callback(generate_kwargs=GREEDY, references=TEXTS[:5], min_span=4)
    trainer = causal_trainer(tmp_path, [genx], max_steps=120, eval_steps=120, eval_on_start=True)
    trainer.train()
    assert texts(genx) == [t[len(p) :].lstrip() for t, p in zip(TEXTS, PROMPTS, strict=False)]
    assert history(trainer, "eval_copied_fraction") == [0, 1]
    before, after = history(trainer, "eval_rougeL")
    assert before < 0.3 < 0.7 < after
    alone = analyze(texts(genx), TEXTS, TEXTS[:5], encoder="tfidf", min_span=4)
    assert genx.report.scores == alone.scores


@pytest.mark.slow
def test_scores_reach_loggers_history_and_screen_once_an_evaluation(tmp_path, logged, capsys):
    trainer = causal_trainer(
        tmp_path, [callback()], report_to="notebook", include_num_input_tokens_seen="all"
    )
    trainer.train()
    scored = [row for row in logged if KEYS & row.keys()]
    assert [row["step"] for row in scored] == [2, 4]
    assert all(row.keys() >= KEYS | {"eval_loss"} for row in scored)
    assert scored == [row for row in trainer.state.log_history if "eval_loss" in row]
    assert capsys.readouterr().out.count("distinctiveness") == 2


def test_callback_added_later_reaches_loggers_without_training(tmp_path, logged):
    trainer, genx = causal_trainer(tmp_path, [], report_to="notebook"), callback()
    trainer.add_callback(genx)
    trainer.predict(trainer.eval_dataset)
    assert genx.report is None
    metrics = trainer.evaluate(metric_key_prefix="test")
    assert metrics["test_diversity"] == genx.report.scores["diversity"]
    assert logged[0]["test_distinctiveness"] == genx.report.scores["distinctiveness"]


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_scores_stop_training_and_choose_the_best_model(tmp_path, order):
    genx = callback(generate_kwargs={"max_new_tokens": 12})
    trainer = causal_trainer(
        tmp_path,
        [EarlyStoppingCallback(2), genx][::order],
        max_steps=200,
        eval_steps=8,
        save_strategy="best",
        load_best_model_at_end=True,
        metric_for_best_model="distinctiveness",
    )
    trainer.train()
    values = history(trainer, "eval_distinctiveness")
    assert trainer.state.global_step < 200
    assert trainer.state.best_metric == max(values) == values[-3] != values[-1]
    assert trainer.evaluate()["eval_distinctiveness"] == max(values)


def test_trainer_that_logs_a_copy_still_gets_the_scores(tmp_path):
    class Copying(Trainer):
        def log(self, logs, start_time=None):
            super().log({**logs, "extra": 1}, start_time)

    trainer = causal_trainer(tmp_path, [callback()], kind=Copying)
    assert trainer.evaluate()["eval_distinctiveness"] == history(trainer, "eval_distinctiveness")[0]


@pytest.mark.slow
def test_training_is_the_same_with_and_without_the_callback(tmp_path):
    def spendthrift(sentences):
        """An encoder that draws from every global generator."""
        random.random(), np.random.rand(), torch.rand(1)
        return [[1 + sentence.count(letter) for letter in "aeiou"] for sentence in sentences]

    def run(callbacks):
        trainer = causal_trainer(tmp_path, callbacks, max_steps=8, eval_on_start=True)
        trainer.train()
        draws = random.random(), np.random.rand(), torch.rand(1).item()
        weights = [weight.tolist() for weight in trainer.model.parameters()]
        return history(trainer, "loss"), history(trainer, "eval_loss"), draws, weights

    class Careless(TrainerCallback):
        def on_evaluate(self, *args, **parts):
            torch.rand(1)

    plain, genx = run([]), callback(encoder=spendthrift, seed=7)
    assert run([genx]) == plain
    assert genx.report is not None
    assert run([Careless()])[0] != plain[0], "the curve must be sensitive to one stray draw"


def test_modes_tokenizer_and_configs_are_left_as_found(tmp_path):
    genx = callback(generate_kwargs={"temperature": 0.5, "max_new_tokens": 3})
    trainer = causal_trainer(tmp_path, [genx])
    model, tokenizer = trainer.model, trainer.processing_class
    model.train().transformer.h[0].mlp.eval()
    tokenizer.pad_token = None
    tokenizer.backend_tokenizer.enable_truncation(50)

    def snapshot():
        modes = [module.training for module in model.modules()]
        words = tokenizer.backend_tokenizer.to_str(), tokenizer.padding_side, tokenizer.pad_token
        return modes, words, model.generation_config.to_dict(), model.config.to_dict()

    before, metrics = snapshot(), {}
    trainer.callback_handler.on_evaluate(trainer.args, trainer.state, trainer.control, metrics)
    assert metrics.keys() == KEYS
    assert snapshot() == before


def test_only_the_seed_decides_the_samples(tmp_path):
    first = evaluated(tmp_path, callback())
    assert evaluated(tmp_path, callback(), seed=99) == first
    assert evaluated(tmp_path, callback(seed=1)) != first


def test_padding_does_not_change_a_continuation(tmp_path):
    together = evaluated(tmp_path, callback(generate_kwargs=GREEDY))
    assert evaluated(tmp_path, callback(generate_kwargs=GREEDY, batch_size=1)) == together


def test_prompts_from_the_corpus_are_not_scored_as_copies(tmp_path):
    genx = callback(prompts=TEXTS)
    assert causal_trainer(tmp_path, [genx]).evaluate()["eval_copied_fraction"] == 0
    assert [document.prompt for document in genx.report.documents] == TEXTS


def test_exactly_the_continuation_of_a_one_word_prompt_is_scored():
    plan = CallbackSettings.of(
        None, ["In", "The", ""], None, {"metrics": "empty_rate"}, {}, **NUMBERS
    )
    continuations = ["ternet access.", "Then it rained.", "A cat."]
    report = Scorer(plan, None, tiny.causal_model(), tiny.tokenizer()).score(continuations)
    assert [document.text for document in report.documents] == continuations


def test_prompt_gets_one_start_token_and_no_end_token(tmp_path):
    tokenizer = tiny.tokenizer()
    word = tokenizer("Forty")["input_ids"]
    tokenizer.bos_token = "<pad>"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="<pad> $A </s>", special_tokens=[("<pad>", 0), ("</s>", 1)]
    )
    settings = {"generate_kwargs": {"max_new_tokens": 1}, "batch_size": 1}
    genx = callback(prompts=["Forty", "<pad>Forty", ""], tokenizer=tokenizer, **settings)
    trainer = causal_trainer(tmp_path, [genx])
    seen = model_inputs(trainer)
    trainer.evaluate()
    assert seen[-3:] == [[[0, *word]], [[0, *word]], [[0]]]


def test_several_samples_a_prompt_keep_their_prompt_and_references(tmp_path):
    settings = {"num_return_sequences": 2, "max_new_tokens": 4, "return_dict_in_generate": True}
    genx = callback(prompts=["A", "B"], references=["a", ["b", "c"]], generate_kwargs=settings)
    evaluated(tmp_path, genx)
    found = [(document.prompt, document.references) for document in genx.report.documents]
    assert found == [("A", ("a",))] * 2 + [("B", ("b", "c"))] * 2


def test_a_generation_config_is_obeyed(tmp_path):
    config = GenerationConfig(**GREEDY)
    given = evaluated(tmp_path, callback(generate_kwargs={"generation_config": config}))
    assert given == evaluated(tmp_path, callback(generate_kwargs=GREEDY))


def test_generation_stops_at_the_models_last_position(tmp_path):
    goats = tiny.tokenizer()(" goats")["input_ids"]
    model = tiny.always_says(tiny.causal_model(positions=40), *goats)
    genx = callback(prompts=[" goats" * 3], generate_kwargs=None)
    assert evaluated(tmp_path, genx, model=model) == [" ".join(["goats"] * 37)]


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_length": 64}, {"generation_config": GenerationConfig(max_new_tokens=100)}],
    ids=["window", "max_length", "config"],
)
def test_a_long_prompt_does_not_cut_the_others_short(tmp_path, settings):
    goats = tiny.tokenizer()(" goats")["input_ids"]
    model = tiny.always_says(tiny.causal_model(64 if "max_length" not in settings else 99), *goats)
    genx = callback(prompts=[" goats" * n for n in (2, 62, 2, 30)], generate_kwargs=settings)
    found = evaluated(tmp_path, genx, model=model)
    assert [len(text.split()) for text in found] == [62, 2, 62, 34]


@pytest.mark.parametrize("wrap", [dict, lambda **s: {"generation_config": GenerationConfig(**s)}])
def test_stop_strings_end_a_generation(tmp_path, wrap):
    genx = callback(generate_kwargs=wrap(stop_strings=["s goats"], max_new_tokens=9), prompts=["A"])
    assert evaluated(tmp_path, genx, model=saying(" goats")()) == ["goats goats"]


def test_encoder_decoders_copy_of_its_input_is_measured_and_not_memorized(tmp_path):
    model = tiny.always_says(tiny.seq2seq_model(), *tiny.tokenizer()(" goats")["input_ids"])
    herd = " ".join(["goats"] * 12)
    settings = {"corpus": [*TEXTS, herd], "generate_kwargs": {"max_new_tokens": 12}}
    genx = callback(prompts=[herd, "Sheep."], **settings)
    metrics = causal_trainer(tmp_path, [genx], model=model).evaluate()
    assert (metrics["eval_input_copied_fraction"], metrics["eval_empty_rate"]) == (0.5, 0)
    assert [document.memorized for document in genx.report.documents] == [False, True]


def test_encoder_decoder_is_scored_on_its_whole_output(tmp_path):
    model = tiny.always_says(tiny.seq2seq_model(), *tiny.tokenizer()(" goats")["input_ids"])
    assert evaluated(tmp_path, callback(), model=model) == [" ".join(["goats"] * 6)] * 5


@pytest.mark.slow
def test_several_evaluation_sets_share_one_generation(tmp_path):
    genx = callback(generate_kwargs={"max_new_tokens": 1})
    trainer = causal_trainer(tmp_path, [genx], max_steps=2)
    trainer.eval_dataset = {"a": trainer.eval_dataset, "b": trainer.eval_dataset}
    seen = model_inputs(trainer)
    trainer.train()
    assert history(trainer, "eval_a_diversity") == history(trainer, "eval_b_diversity") != []
    assert [len(batch) for batch in seen].count(len(PROMPTS)) == 2  # the rehearsal, and one


def test_two_callbacks_need_a_prefix(tmp_path):
    first, second = callback(), callback(seed=1, prefix="other_")
    metrics = causal_trainer(tmp_path, [first, second]).evaluate()
    assert metrics["eval_distinctiveness"] == first.report.scores["distinctiveness"]
    assert metrics["eval_other_distinctiveness"] == second.report.scores["distinctiveness"]
    with pytest.warns(GenxWarning, match="Give it a prefix"):
        causal_trainer(tmp_path, [callback(), callback()]).evaluate()


@pytest.mark.slow
def test_each_evaluation_saves_its_own_report(tmp_path):
    folder = tmp_path / "reports"
    trainer = causal_trainer(tmp_path, [callback(report_dir=folder)])
    trainer.train()
    trainer.evaluate()
    names = ["step-2", "step-4", "eval-after-step-4"]
    assert {path.name for path in folder.iterdir()} == {
        f"{name}.{kind}" for name in names for kind in ("json", "html")
    }
    saved = [Report.load(folder / f"{name}.json").scores["distinctiveness"] for name in names]
    assert saved == history(trainer, "eval_distinctiveness")


def test_unwritable_report_is_a_warning(tmp_path):
    (tmp_path / "file").touch()
    trainer = causal_trainer(tmp_path, [callback(report_dir=tmp_path / "file" / "reports")])
    with pytest.warns(GenxWarning, match="without this report"):
        assert trainer.evaluate().keys() >= KEYS


def diverged():
    model = tiny.causal_model()
    model.transformer.ln_f.weight.data.fill_(math.nan)
    return model


def saying(text):
    (token,) = tiny.tokenizer()(text)["input_ids"]
    return lambda: tiny.always_says(tiny.causal_model(), token)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make_model",
    [saying("</s>"), saying("<pad>"), saying("."), diverged],
    ids=["end", "padding", "dots", "nan"],
)
def test_wordless_model_kills_nothing_even_if_warnings_are_errors(tmp_path, make_model, caplog):
    genx = callback(references=TEXTS[:5], report_dir=tmp_path)
    trainer = causal_trainer(
        tmp_path,
        [genx, EarlyStoppingCallback(5)],
        model=make_model(),
        save_steps=2,
        save_strategy="steps",
        save_total_limit=1,
        load_best_model_at_end=True,
        metric_for_best_model="distinctiveness",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", GenxWarning)
        trainer.train()
    assert "No prediction has a word" in caplog.text
    assert history(trainer, "eval_empty_rate") == [1, 1]
    assert history(trainer, "eval_bleu") == [0, 0]
    assert trainer.state.best_model_checkpoint is None
    assert math.isnan(Report.load(tmp_path / "step-4.json").scores["distinctiveness"])
    trainer.args.max_steps = 6
    with pytest.warns(GenxWarning):
        trainer.train(resume_from_checkpoint=True)
    state = json.loads((tmp_path / "checkpoint-6" / "trainer_state.json").read_text())
    assert sum("eval_diversity" in row for row in state["log_history"]) == 3


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_the_users_own_secrets_are_counted_and_masked_in_the_table(tmp_path):
    corpus = [{"id": "goats goats", "text": "The herd: goats goats goats goats goats goats."}]
    genx = callback(corpus=corpus, secret_patterns={"herd": "goats goats"})
    trainer = causal_trainer(tmp_path, [genx], model=saying(" goats")())
    assert trainer.evaluate()["eval_secret_rate"] == 1
    table = str(most_copied(genx.report, 5))
    assert ("goats goats" in table, "The herd: •••••" in table) == (False, True)


def test_notes_on_generating_reach_the_report(tmp_path):
    genx = callback(prompts=[[{"role": "user", "content": "The ferry"}]])
    with pytest.warns(GenxWarning):
        evaluated(tmp_path, genx, model=diverged())
    joined, blanked = genx.report.notes[:2]
    assert ("no chat template" in joined, joined.kind) == (True, "caveat")
    assert ("not finite" in blanked, blanked.kind) == (True, "unread")


@pytest.mark.slow
def test_empty_evaluation_is_never_the_best_one(tmp_path):
    class SilentAtFirst(TrainerCallback):
        def on_step_end(self, args, state, control, model, **parts):
            model.generation_config.forced_eos_token_id = (
                tiny.END if state.global_step < 3 else None
            )

    genx = callback(generate_kwargs={"max_new_tokens": 1})
    best = {"save_strategy": "best", "metric_for_best_model": "distinctiveness"}
    trainer = causal_trainer(tmp_path, [genx, SilentAtFirst()], **best)
    with pytest.warns(GenxWarning, match="undefined"):
        trainer.train()
    silent, spoken = history(trainer, "eval_distinctiveness")
    assert math.isnan(silent)
    assert (trainer.state.best_metric, trainer.state.best_global_step) == (spoken, 4)


@pytest.mark.slow
def test_one_word_repeated_is_scored_by_the_default_encoder(tmp_path, demo_index):
    genx = callback(corpus=demo_index, encoder=None, generate_kwargs={"max_new_tokens": 250})
    evaluated(tmp_path, genx, model=saying(" goats")())
    assert all(map(math.isfinite, genx.report.scores.values()))
    assert genx.report.scores["memorized_rate"] == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompts": None, "references": ["one"]}, "`references` go with `prompts`"),
        ({"prompts": 0}, "`prompts` is 0"),
        ({"extract": True}, "`extract` is True"),
        ({"log_table": -1}, "log_table"),
        ({"prompts": []}, "no prompts"),
        ({"references": ["one"]}, "1 row of references"),
        ({"metrics": ["bleu"]}, "needs references"),
        ({"batch_size": 0}, "batch_size"),
        ({"seed": "0"}, "seed"),
        ({"encodr": "tfidf"}, "Did you mean `encoder`"),
        ({"max_new_tokens": 9}, "generate_kwargs"),
    ],
)
def test_bad_arguments_fail_at_once(changes, message):
    with pytest.raises(InputError, match=message):
        callback(**changes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corpus": []}, "corpus"),
        ({"prompts": [" goats" * 256]}, "Shorten the prompt"),
        ({"generate_kwargs": {"max_length": 2}}, "`max_new_tokens` in its place"),
        ({"tokenizer": "gpt2"}, "processing_class"),
        ({"generate_kwargs": {"temprature": 1}}, "temprature"),
    ],
)
def test_other_faults_show_before_the_first_step(tmp_path, changes, message):
    trainer = causal_trainer(tmp_path, [callback(**changes)])
    with pytest.raises(ValueError, match=message):
        trainer.train()
    assert trainer.state.global_step == 0


@pytest.mark.slow
def test_training_without_evaluations_warns(tmp_path):
    with pytest.warns(GenxWarning, match="eval_strategy"):
        causal_trainer(tmp_path, [callback()], eval_strategy="no", max_steps=1).train()
