"""The `evaluate` module, as installed and as a published Space's script imports it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import evaluate
import pytest

import genx_metric
from genx_metric import Report
from genx_metric.integrations.metric import Genx
from tests.released.texts import (
    COPY,
    COPYING_SCORES,
    CORPUS,
    ECHOING,
    PREDICTIONS,
    PROMPTS,
    REFERENCE_SCORES,
    REFERENCES,
    UNRELATED,
)

BOUND = {"corpus": CORPUS, "encoder": "tfidf"}


def held(module):
    return [(d.prompt, d.text, d.references) for d in module.report.documents]


@pytest.mark.parametrize("make", [lambda **o: evaluate.load("genx", **o), genx_metric.load, Genx])
def test_compute_gives_the_scores_and_keeps_the_report(make):
    module = make(**BOUND)
    assert isinstance(module, Genx) and isinstance(module, evaluate.Metric)
    assert module.report is None
    scores = module.compute(predictions=ECHOING, references=REFERENCES, prompts=PROMPTS)
    assert scores.keys() >= COPYING_SCORES | REFERENCE_SCORES
    assert scores["memorized_rate"] == 0.5
    assert isinstance(module.report, Report) and module.report.scores == scores
    assert held(module)[1] == (PROMPTS[1], COPY, (COPY,))


def test_the_module_describes_itself():
    module = genx_metric.load()
    assert module.name == "genx"
    assert "Duskin" in module.citation
    assert "predictions" in module.inputs_description
    assert module.description
    assert set(module.features) >= {"predictions", "references"}


def test_rows_are_added_one_by_one_and_in_batches():
    module = genx_metric.load(**BOUND)
    module.add(prediction=f"Say: {COPY}", reference="Gold.", prompt="Say:")
    module.add(predictions=f"Say: {COPY}", references="Gold.", prompts="Say:")
    module.add_batch(predictions=[f"Say: {COPY}"], references=["Gold."], prompts=["Say:"])
    assert len(module) == 3
    assert module.compute()["memorized_rate"] == 1
    assert held(module) == [("Say:", COPY, ("Gold.",))] * 3
    assert len(module) == 0


def test_options_given_to_compute_hold_for_that_call():
    module = genx_metric.load(**BOUND)
    assert module.compute(predictions=[COPY], corpus=[UNRELATED])["memorized_rate"] == 0
    assert module.compute(predictions=[COPY])["memorized_rate"] == 1


def test_the_evaluator_and_combine_can_call_it():
    module = genx_metric.load(**BOUND)
    assert module.compute(data=PREDICTIONS)["memorized_rate"] == 0.5
    combined = evaluate.combine([module])
    assert combined.compute(predictions=[COPY], references=[COPY])["rouge1"] == 1


def test_the_first_process_scores_the_rows_of_all(tmp_path, monkeypatch):
    monkeypatch.setenv("MASTER_PORT", "29500")
    shared = {"num_process": 2, "cache_dir": str(tmp_path), "experiment_id": "job", "timeout": 60}
    shared |= {"config_name": "default", "seed": 1, "max_concurrent_cache_files": 10}
    modules = [evaluate.load("genx", process_id=rank, **shared, **BOUND) for rank in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(
            lambda m, text: m.compute(predictions=[text]), modules, PREDICTIONS
        )
    assert (first["memorized_rate"], second) == (0.5, None)


def test_a_published_script_still_loads(tmp_path):
    Path("published.py").write_text(
        "try:\n"
        "    from genx_metric.integrations.metric import Genx\n"
        "except ModuleNotFoundError:\n"
        "    raise\n"
    )
    module = evaluate.load(str(tmp_path / "published.py"), keep_in_memory=True, **BOUND)
    assert module.compute(predictions=PREDICTIONS)["memorized_rate"] == 0.5
