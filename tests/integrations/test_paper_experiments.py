import json
import math
import shutil
import sys
from importlib import import_module
from itertools import product

import pandas as pd
import pytest
import torch
from matplotlib.image import imread

from genx_metric import Index, analyze, demo
from tests.integrations import tiny
from tests.support import ROOT, demo_texts

TRAIN, HELD_OUT = demo_texts(demo.CORPUS), demo_texts(demo.HELD_OUT)
SMALL = (
    "--train-size 4 --held-out-size 6 --epochs 1 25 --learning-rate 0.01 --batch-size 2 "
    "--dropout 0.01 --max-tokens 40 --generations 12 --temperatures 0.3 1.1 --encoder tfidf "
    "--float32"
)


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        return import_module("paper_experiments")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny.tokenizer().save_pretrained(folder)
    tiny.causal_model().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def run(script, model):
    def run(output, *changes, train=demo.CORPUS):
        arguments = [train, demo.HELD_OUT, "--model", model, "--output", output, *SMALL.split()]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", ["paper_experiments.py", *map(str, [*arguments, *changes])])
            script.main()
        return pd.read_csv(output / "table.csv", index_col="texts")

    return run


@pytest.fixture(scope="module")
def finished(run, tmp_path_factory):
    output = tmp_path_factory.mktemp("run")
    run(output, "--spam", demo.CORPUS, demo.PREDICTIONS)
    return output


@pytest.fixture
def again(finished, tmp_path):
    """A copy of the finished run's folder."""
    return shutil.copytree(finished, tmp_path / "again")


def kept(output, pattern="*.json"):
    return {path.name: json.loads(path.read_text()) for path in output.glob(f"kept/*/{pattern}")}


@pytest.mark.slow
def test_the_table_shows_a_model_that_learns_to_copy(finished):
    table = pd.read_csv(finished / "table.csv", index_col="texts")
    assert list(table["count"]) == [12, 12, 12, 12, 6, 20]
    early, late = (table.loc[f"epoch {n}, temperature 0.3"] for n in (1, 25))
    assert early.copied_fraction_high < 0.1 < 0.5 < late.copied_fraction_low
    [generations] = kept(finished, "epoch-25-temperature-0.3-*").values()
    for name, predictions, corpus in (
        ("epoch 25, temperature 0.3", generations, TRAIN[:4]),
        ("held-out human texts", HELD_OUT[:6], TRAIN[:4]),
        ("spam, test against train", demo.PREDICTIONS, demo.CORPUS),
    ):
        metrics = ["distinctiveness", "diversity", "copied_fraction", "memorized_rate"]
        report = analyze(predictions, corpus, encoder="tfidf", metrics=metrics)
        for score, interval in report.intervals.items():
            found = table.loc[name, [score, f"{score}_low", f"{score}_high"]]
            assert list(found) == pytest.approx([report.scores[score], *interval])
    text = (finished / "table.md").read_text("utf-8")
    assert f"| 12 | {late.perplexity:,.1f} | {late.distinctiveness:.3f} (" in text
    assert "| More epochs copy more | epoch 1 to 25, at temperature 0.3 | held |" in text
    assert imread(finished / "scatter.png").std() > 0


@pytest.mark.slow
def test_perplexity_is_the_checkpoints_on_held_out_tokens(finished):
    [checkpoint] = finished.glob("kept/*/epoch-25.pt")
    model, losses = tiny.causal_model().eval(), []
    model.load_state_dict(torch.load(checkpoint)["model"])
    for ids in tiny.tokenizer()(HELD_OUT[:6])["input_ids"]:
        row = torch.tensor([tiny.END, *ids, tiny.END][:40])
        losses += (-model(row[None]).logits[0].log_softmax(-1)[range(39), row[1:]]).tolist()
    found = pd.read_csv(finished / "table.csv")["perplexity"]
    assert list(found[2:4]) == pytest.approx([math.exp(sum(losses) / len(losses))] * 2, rel=1e-4)


@pytest.mark.slow
def test_a_second_run_neither_trains_nor_generates(run, again, capsys):
    table = (again / "table.md").read_bytes()
    for path in [*again.glob("kept/*/*.pt"), again / "table.md"]:
        path.unlink()
    run(again, "--spam", demo.CORPUS, demo.PREDICTIONS)
    progress = capsys.readouterr().err
    assert "Trained" not in progress and "Making" not in progress
    assert (again / "table.md").read_bytes() == table


@pytest.mark.slow
def test_an_interrupted_run_goes_on_to_the_same_results(script, run, finished, tmp_path, capsys):
    train_epoch = script.Generator._train_epoch

    def interrupted(generator):
        if generator.epoch == 24:
            raise KeyboardInterrupt
        return train_epoch(generator)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(script.Generator, "_train_epoch", interrupted)
        run(tmp_path)
    capsys.readouterr()
    run(tmp_path)
    assert capsys.readouterr().err.count("Trained") == 2
    assert kept(tmp_path) == kept(finished)
    assert {path.name for path in tmp_path.glob("kept/*/*.pt")} == {"epoch-1.pt", "epoch-25.pt"}


@pytest.mark.parametrize(
    ("change", "trains"),
    [
        *[(f"--{name} 3", True) for name in ("train-size", "batch-size", "seed", "max-tokens")],
        *[(f"--{name} 0.1", True) for name in ("learning-rate", "dropout")],
        ("--model {other}", True),
        *[(f"--{name} 3", False) for name in ("generations", "top-k")],
    ],
)
def test_generations_are_not_reused_under_other_settings(
    script, model, finished, again, tmp_path, monkeypatch, capsys, change, trains
):
    other = shutil.copytree(model, tmp_path / "other")
    tiny.causal_model(positions=64).save_pretrained(other)
    arguments = ["train", "held_out", "--model", str(model), "--output", str(again)]
    changed = change.format(other=other).split(" ", 1)
    monkeypatch.setattr(sys, "argv", ["paper_experiments.py", *arguments, *SMALL.split(), *changed])
    options = script.parse_arguments()
    found = script.Generator(TRAIN[: options.train_size], options).generations(1, 1.1)
    assert found not in kept(finished).values()
    assert ("Trained" in capsys.readouterr().err) == trains


@pytest.fixture(scope="module")
def reports():
    index = Index.build(TRAIN, encoder="tfidf")
    # Repeated, for intervals as narrow as those of a real run.
    texts = {"new": HELD_OUT * 3, "copied": TRAIN[:24], "few": [TRAIN[0], *HELD_OUT[:3]]}
    return {name: analyze(given, index) for name, given in texts.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kinds", "late_loss", "expected"),
    [
        # The kinds are early and cool, early and hot, late and cool, late and hot.
        ("new new copied copied", 2, "++ ++ ++??"),
        ("new new copied new", 4, "+- +- -??+"),
        ("copied copied new new", 4, "-- ++ ????"),
        ("new new few new", 4, "?- +? ????"),
    ],
)
def test_verdicts_follow_the_numbers(script, reports, kinds, late_loss, expected):
    losses = {n: [(loss * 10, 10), (loss * 20, 20)] for n, loss in ((1, 3), (9, late_loss))}
    grid = {
        key: script.Row(kind, reports[kind], losses[key[0]])
        for key, kind in zip(product((1, 9), (0.8, 1.1)), kinds.split(), strict=True)
    }
    signs = {"held": "+", "did not hold": "-", "undecided": "?"}
    assert "".join(signs[r["verdict"]] for r in script.findings(grid)) == expected.replace(" ", "")


def test_bad_input_stops_the_run_before_training(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match=r"missing\.txt"):
        run(tmp_path, "--spam", demo.CORPUS, tmp_path / "missing.txt")
    with pytest.raises(SystemExit):
        run(tmp_path, "--epochs", 3, 3)
    assert "--epochs needs two different values" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
