"""The exports, the errors, the demo's files and the environment variables."""

import json
from importlib.metadata import version

import pytest

import genx_metric
from genx_metric import (
    EncoderError,
    GenxError,
    GenxWarning,
    InputError,
    MissingDependencyError,
    Report,
    StorageError,
    analyze,
    demo,
)
from tests.released import listing
from tests.released.texts import COPYING_SCORES, CORPUS, PREDICTIONS, REFERENCE_SCORES
from tests.support import run_python

EXPORTS = {
    *("analyze", "compare", "find_contamination", "find_duplicates", "load", "Index", "Report"),
    *("GenxCallback", "make_compute_metrics", "GenxError", "GenxWarning", "InputError"),
    *("EncoderError", "StorageError", "MissingDependencyError", "__version__"),
}


def test_every_name_is_exported():
    assert set(genx_metric.__all__) >= EXPORTS
    assert set(dir(genx_metric)) >= EXPORTS
    assert genx_metric.__version__ == version("genx-metric")


@pytest.mark.parametrize("commit", ["6c8a346", "60e97f1"])
def test_no_released_name_parameter_default_or_flag_is_gone(commit):
    released = json.loads((listing.LISTINGS / f"{commit}.json").read_text())
    assert listing.lacking(released, listing.current()) == {}


def test_errors_keep_their_bases():
    for error in (InputError, EncoderError, StorageError):
        assert {GenxError, ValueError} <= set(error.__mro__)
    assert {GenxError, ImportError} <= set(MissingDependencyError.__mro__)
    assert issubclass(GenxError, Exception)
    assert issubclass(GenxWarning, UserWarning)


def test_each_fault_raises_its_own_error():
    with pytest.raises(InputError):
        analyze([None], CORPUS, encoder="tfidf")
    with pytest.raises(EncoderError):
        analyze(PREDICTIONS, CORPUS, encoder=lambda sentences: [[1.0]])
    with pytest.raises(StorageError):
        Report.load("absent.json")


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("CORPUS", {"id", "text"}),
        ("HELD_OUT", {"id", "text"}),
        ("PREDICTIONS", {"id", "kind", "text", "references"}),
        ("GENERATIONS", {"id", "kind", "prompt", "text"}),
    ],
)
def test_the_demo_has_its_files(name, columns):
    lines = getattr(demo, name).read_text("utf-8").splitlines()
    assert lines
    assert all(json.loads(line).keys() >= columns for line in lines)


def test_the_demo_is_scored_with_options():
    reports = demo.demo_reports(encoder="tfidf", k=2)
    assert reports.keys() >= {"written examples", "epoch 1 of distilgpt2", "epoch 7 of distilgpt2"}
    assert reports["written examples"].scores.keys() >= COPYING_SCORES | REFERENCE_SCORES
    assert {report.options["k"] for report in reports.values()} == {2}


def test_genx_cache_names_the_cache_and_cache_false_leaves_it_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "cache"))
    corpus = [*CORPUS, "Only this test has this sentence."]
    analyze(PREDICTIONS, corpus, encoder="tfidf", cache=False)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
    analyze(PREDICTIONS, corpus, encoder="tfidf", cache=True)
    assert any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


@pytest.mark.parametrize(("value", "hooked"), [("0", "False"), ("1", "True")])
def test_genx_autoregister_turns_the_import_hook_off(value, hooked):
    code = (
        "import sys, genx_metric\n"
        "print(any('genx' in type(finder).__module__ for finder in sys.meta_path))"
    )
    assert run_python(code, env={"GENX_AUTOREGISTER": value}).strip() == hooked
