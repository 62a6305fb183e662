import json
import runpy
import shlex
import sys

import pytest

from genx_metric import Index
from tests.released.texts import CORPUS


@pytest.fixture(scope="session")
def approximate_index(tmp_path_factory):
    """A saved index, built once because training its search is slow."""
    folder = tmp_path_factory.mktemp("approximate")
    Index.build(CORPUS, search="approximate", output=folder)
    return folder


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def genx(capsys, monkeypatch):
    """Runs `python -m genx_metric` in this process, checks its status, and gives its output."""

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["genx", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            runpy.run_module("genx_metric", run_name="__main__")
        printed = capsys.readouterr()
        assert (stopped.value.code or 0) == status, printed.err
        return printed

    return run


@pytest.fixture
def answer(genx):
    return lambda line: json.loads(genx(f"{line} --json").out)
