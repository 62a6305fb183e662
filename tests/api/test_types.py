"""The public interface has real types, which accept the manual's calls and reject slips."""

import dataclasses
import inspect
import re
import subprocess
import sys

import pytest

import genx_metric
from genx_metric.config.options import AnalysisOptions, Options
from genx_metric.integrations.metric import Genx
from genx_metric.reference.keywords import EvaluateKeywords
from tests.support import ROOT

ASSUMED = """
from typing import Any
Trainer: Any
prompts = ["The"]
"""
CALLS = """
import numpy as np
from pathlib import Path
from genx_metric import *

texts = ["One.", "Two."]
found: Report = analyze(texts, Path("train.jsonl"), [["A.", "B."], "C."], k=3, device=0)
spans: tuple[CopiedSpan, ...] = found.documents[0].spans
index = Index.build(iter(texts), encoder=lambda sentences: np.ones((len(sentences), 2)))
rate: float = find_contamination([{"text": "One."}], index, ignore_common=True).rate
load(corpus=index, num_process=1).compute(predictions=texts, min_span=5)
compare({"a": texts, "b": found}, index, baseline=texts)
"""
SLIPS = [
    "analyze(texts, texts, min_spam=5)",
    'analyze(texts, texts, ties="last")',
    "analyze([1, 2], texts)",
    "find_duplicates(texts, ignore_comon=True)",
    'load(corpus=texts, encodr="tfidf")',
    "GenxCallback(corpus=texts, prompts=texts, metric=[])",
    "found.documents[0].memorised",
    "import genx_metric; genx_metric.analyse",
]


def public_functions():
    for value in [Genx, *(getattr(genx_metric, name) for name in genx_metric.__all__)]:
        members = vars(value).items() if inspect.isclass(value) else [("", value)]
        for name, member in members:
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                yield member


def test_no_public_signature_has_any_or_lacks_a_type():
    functions = list(public_functions())
    assert len(functions) > 50
    for function in functions:
        signature = inspect.signature(function)
        source = inspect.getsource(function) if "<" not in function.__code__.co_filename else ""
        # The source, because NumPy's own `ArrayLike` unfolds to something with `Any` in it.
        assert not re.search(r"\bAny\b", source.partition(":\n")[0]), function
        untyped = [p.name for p in signature.parameters.values() if p.annotation is p.empty]
        assert set(untyped) <= {"self", "cls"}, function


@pytest.mark.parametrize("name", [n for n in genx_metric.__all__ if n.islower() and n[0] != "_"])
def test_each_function_documents_its_arguments_and_its_result(name):
    assert re.search(r"\n *Args:\n.*\n *Returns:\n", getattr(genx_metric, name).__doc__, re.S)


def test_the_typed_options_are_the_checked_ones():
    checked = {field.name for field in dataclasses.fields(Options)}
    checked |= {field.name for field in dataclasses.fields(EvaluateKeywords)}
    assert checked - {"thresholds", "job", "evaluate_keywords", "tokenizer"} == set(
        AnalysisOptions.__annotations__
    )


@pytest.mark.slow
def test_mypy_accepts_the_readme_and_rejects_each_slip(tmp_path):
    readme = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.S | re.M
    )
    good = (ASSUMED + "".join(readme) + CALLS).splitlines()
    (program := tmp_path / "program.py").write_text("\n".join([*good, *SLIPS]), "utf-8")
    done = subprocess.run([sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True)
    faults = re.findall(r"program\.py:(\d+): error", done.stdout.decode())
    assert sorted({*map(int, faults)}) == [len(good) + 1 + n for n in range(len(SLIPS))], (
        done.stdout
    )
