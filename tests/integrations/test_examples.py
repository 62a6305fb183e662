import json
import math
import runpy
import sys

import pytest
from matplotlib.image import imread

from genx_metric import Report, analyze, demo
from tests.integrations import tiny
from tests.support import ROOT


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The arguments that put a tiny model in distilgpt2's place. It has no padding token either."""
    folder, tokenizer = tmp_path_factory.mktemp("model"), tiny.tokenizer()
    tokenizer.pad_token = None
    tokenizer.save_pretrained(folder)
    tiny.causal_model().save_pretrained(folder)
    return ["--model", folder, "--epochs", 2, "--learning-rate", 0.01, "--encoder", "tfidf"]


@pytest.fixture
def example(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")

    return run


@pytest.mark.slow
def test_plain_loop_prints_each_epochs_scores_and_writes_a_page(example, small, tmp_path, capsys):
    example("plain_loop.py", *small, "--html", tmp_path / "report.html")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [line[:2] for line in lines] == [["epoch", "1:"], ["epoch", "2:"]]
    first, second = (dict(pair.split("=") for pair in line[2:]) for line in lines)
    assert 0 < float(first["distinctiveness"]) != float(second["distinctiveness"])
    assert "encoder:tfidf" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_trainer_script_leaves_what_the_plot_needs(example, small, tmp_path):
    example("train_with_trainer.py", *small, "--output", tmp_path)
    history = json.loads((tmp_path / "trainer_state.json").read_text())["log_history"]
    rows = [row for row in history if "eval_loss" in row]
    assert [row["epoch"] for row in rows] == [0, 1, 2]
    assert rows[2]["eval_loss"] < rows[0]["eval_loss"] < math.inf
    report = Report.load(tmp_path / "reports" / "step-30.json")
    assert report.scores["distinctiveness"] == rows[2]["eval_distinctiveness"]
    assert report.baseline.origin == "given"
    example("plot_training.py", tmp_path)
    assert imread(tmp_path / "training.png").std() > 0


def test_demos_generations_go_from_new_to_memorized(demo_index):
    rows = [json.loads(line) for line in demo.GENERATIONS.read_text("utf-8").splitlines()]
    early, late = ([row for row in rows if row["kind"].endswith(f"epoch {n}")] for n in (1, 7))
    assert [row["prompt"] for row in early] == [row["prompt"] for row in late]
    assert len({row["id"] for row in early + late}) == len(rows) == 16
    before, after = (analyze([row["text"] for row in part], demo_index) for part in (early, late))
    assert before.scores["memorized_rate"] <= 0.25 < 0.75 <= after.scores["memorized_rate"]
    assert after.scores["distinctiveness"] < before.scores["distinctiveness"] / 2
