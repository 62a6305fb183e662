"""The import hook, in new interpreters. Most cases use a stub of evaluate, which starts fast."""

import subprocess
import sys

import pytest

from tests.support import ROOT, run_python

STUB = """
from collections import namedtuple
ImportableModule = namedtuple("ImportableModule", "module_path hash")
def evaluation_module_factory(path, **options):
    return ImportableModule("the Hub", "")
"""
ASK = "import evaluate.loading as l; print(l.evaluation_module_factory({!r}).module_path)"
OURS = "genx_metric.integrations.metric"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "evaluate").mkdir()
    (tmp_path / "evaluate" / "__init__.py").touch()
    (tmp_path / "evaluate" / "loading.py").write_text(STUB)
    return tmp_path


@pytest.mark.slow
def test_the_real_evaluate_finds_genx_from_any_folder_without_the_network(tmp_path):
    code = """
import socket, sys
def refuse(*args): raise SystemExit("a connection was attempted")
socket.socket.connect = socket.getaddrinfo = refuse
from evaluate import load
assert "genx_metric" not in sys.modules
genx = load("genx", corpus=["A cat sat.", "A dog ran."], encoder="tfidf")
print(genx.compute(predictions=["A dog ran."])["distinctiveness"])
"""
    assert run_python(code, cwd=tmp_path) == "0.0\n"


@pytest.mark.parametrize(
    ("name", "expected"), [("genx", OURS), ("bleu", "the Hub"), ("someone/genx", "the Hub")]
)
def test_only_that_one_name_changes(folder, name, expected):
    assert run_python(ASK.format(name), cwd=folder).strip() == expected


def test_a_local_script_of_that_name_still_comes_first(folder):
    (folder / "genx").mkdir()
    (folder / "genx" / "genx.py").touch()
    assert run_python(ASK.format("genx"), cwd=folder).strip() != OURS


def test_it_can_be_turned_off(folder):
    code = "import genx_metric; " + ASK.format("genx")
    assert run_python(code, cwd=folder, env={"GENX_AUTOREGISTER": "0"}).strip() == "the Hub"


@pytest.mark.parametrize("imports", ["evaluate.loading, genx_metric", "genx_metric"])
def test_importing_the_package_starts_it_in_a_running_interpreter(folder, imports):
    code = f"import os; del os.environ['GENX_AUTOREGISTER']; import {imports}; " + ASK.format(
        "genx"
    )
    assert run_python(code, cwd=folder, env={"GENX_AUTOREGISTER": "0"}).strip() == OURS


def test_an_evaluate_that_has_changed_is_left_alone(folder):
    (folder / "evaluate" / "loading.py").write_text("value = 1")
    code = "import evaluate.loading as l; print(l.value, type(l.__loader__).__name__)"
    assert run_python(code, cwd=folder) == "1 SourceFileLoader\n"


def start_python(path):
    """Run the .pth line in a bare interpreter. Gives the finders and the modules that it adds."""
    code = f"""
import os, sys
sys.path[:0] = [{str(path)!r}]
before = set(sys.modules), len(sys.meta_path)
{(ROOT / "genx_metric" / "_hook.pth").read_text()}
print(len(sys.meta_path) - before[1], *set(sys.modules) - before[0])
"""
    done = subprocess.run([sys.executable, "-IS", "-c", code], capture_output=True, text=True)
    assert not done.stderr
    finders, *modules = done.stdout.split()
    return int(finders), {name.split(".")[0] for name in modules}


def test_starting_python_imports_next_to_nothing():
    finders, modules = start_python(ROOT)
    assert finders == 1
    assert modules <= {"importlib", "warnings"}


@pytest.mark.parametrize("hook", [None, "raise RuntimeError", "not Python ("])
def test_a_missing_or_broken_install_does_not_break_pythons_start(tmp_path, hook):
    if hook:
        (tmp_path / "genx_metric").mkdir()
        (tmp_path / "genx_metric" / "_hook.py").write_text(hook)
    assert start_python(tmp_path)[0] == 0
