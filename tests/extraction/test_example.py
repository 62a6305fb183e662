import runpy
import sys

import pytest

from genx_metric.cli import main
from tests.integrations import tiny
from tests.support import ROOT


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_the_trl_example_ends_with_what_the_command_finds(tmp_path, monkeypatch, capsys):
    base, run = str(tmp_path / "base"), str(tmp_path / "run")
    tiny.chat_model().save_pretrained(base)
    tiny.chat_tokenizer().save_pretrained(base)
    monkeypatch.setattr(sys, "argv", ["", "--model", base, "--output", run, "--epochs", "0.05"])
    runpy.run_path(str(ROOT / "examples" / "extract_after_trl.py"), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1] == "copies in the corpus: 5-9, recited: 0 of 36"
    assert (tmp_path / "run" / "extraction.html").exists()
    files = ["--corpus", f"{run}/train.jsonl", "--holdout", f"{run}/test.jsonl"]
    assert main(["extract", run, *files]) == 0
    assert lines[-4] in " ".join(capsys.readouterr().out.split())
