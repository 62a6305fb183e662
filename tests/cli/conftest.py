from pathlib import Path

import pytest

from genx_metric.cli import main
from tests.cli.samples import CORPUS, PREDICTIONS


@pytest.fixture
def genx(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("train.txt").write_text("\n".join(CORPUS), encoding="utf-8")
    Path("out.txt").write_text("\n".join(PREDICTIONS), encoding="utf-8")

    def run(line, status=0):
        try:
            found = main(line.split())
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
