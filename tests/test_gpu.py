"""On a real NVIDIA GPU: scores are those of a CPU, and the GPU's other user is not disturbed."""

import pytest
import torch

from genx_metric import Index, analyze, demo
from genx_metric.integrations.trainer import GenxCallback, make_compute_metrics
from tests.integrations import tiny
from tests.support import demo_texts, needs_gpu, run_python

pytestmark = needs_gpu

CORPUS, GENERATIONS = demo_texts(demo.CORPUS), demo_texts(demo.GENERATIONS)


def verdicts(report):
    return [(d.memorized, [s.source_id for s in d.sentences]) for d in report.documents]


@pytest.mark.parametrize("sketch", [False, True])
@pytest.mark.parametrize(("built", "scored"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_an_index_moves_between_devices(built, scored, sketch, small_sizes, tmp_path):
    expected = analyze(GENERATIONS, Index.build(CORPUS, sketch=sketch, device="cpu"))
    Index.build(CORPUS, sketch=sketch, device=built, output=tmp_path)
    found = analyze(GENERATIONS, tmp_path, device=scored)
    assert found.signature == expected.signature
    assert found.scores == pytest.approx(expected.scores, abs=1e-5)
    assert verdicts(found) == verdicts(expected)


def test_the_gpu_is_taken_only_when_that_pays():
    code = """
import sys, genx_metric
genx_metric.Index.build(["A cat."])
assert "torch" not in sys.modules
many = [f"Cat number {n}." for n in range(4000)]
genx_metric.Index.build(many, device="cpu")
assert "torch" not in sys.modules
genx_metric.Index.build(many)
print(sys.modules["torch"].cuda.max_memory_allocated())
"""
    assert 90e6 < int(run_python(code)) < 400e6


@pytest.mark.parametrize(
    "obstacle",
    [
        "torch.cuda.set_per_process_memory_fraction(1e-4)",
        "torch.cuda.init()\nif os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))",
    ],
)
def test_a_full_gpu_or_a_fork_leaves_the_work_to_the_cpu(obstacle):
    code = f"""
import os, sys, warnings, torch, genx_metric
{obstacle}
with warnings.catch_warnings(record=True) as caught:
    print(genx_metric.Index.build(["A cat. A dog."]).sentence_count, caught[0].message)
"""
    assert run_python(code).startswith("2 GenX encodes on the CPU, because ")


@pytest.mark.parametrize("precision", [{}, {"bf16": True}, {"fp16": True}])
def test_training_is_the_same_with_and_without_the_callback(precision, tmp_path):
    def run(callbacks):
        trainer = tiny.causal_trainer(tmp_path, callbacks, use_cpu=False, max_steps=8, **precision)
        trainer.train()
        assert trainer.model.device.type == "cuda"
        return tiny.history(trainer, "loss"), torch.rand(1, device="cuda").item()

    genx = GenxCallback(corpus=tiny.TEXTS, prompts=tiny.PROMPTS, seed=7)
    assert run([genx]) == run([])
    texts = [document.text for document in genx.report.documents]
    expected = analyze(texts, tiny.TEXTS, device="cpu", cache=False).scores
    assert genx.report.scores["distinctiveness"] == pytest.approx(expected["distinctiveness"], 1e-5)


@pytest.mark.parametrize("batched", [False, True])
def test_compute_metrics_takes_tokens_from_the_gpu(batched, tmp_path):
    def scores(**changes):
        compute = make_compute_metrics(corpus=tiny.TEXTS, metrics=["distinctiveness", "rouge1"])
        tiny.seq2seq_trainer(tmp_path, compute, batch_eval_metrics=batched, **changes).train()
        return compute.report.scores

    on_gpu = scores(use_cpu=False, learning_rate=0)
    assert on_gpu == pytest.approx(scores(learning_rate=0), abs=1e-5)
