"""Rounds of scoring for test_distributed.py, which runs them alone and under torchrun."""

import json
import os
import sys
import time
from pathlib import Path

import evaluate
from transformers import EarlyStoppingCallback

from genx_metric.integrations.trainer import GenxCallback, make_compute_metrics
from tests.integrations import tiny
from tests.integrations.tiny import DOCUMENTS, PROMPTS, TEXTS, history

CORPUS = [*TEXTS, "Only the corpus says this."]


class Letters:
    """An encoder that counts how often it has been given the corpus."""

    def __init__(self):
        self.builds = 0

    def __call__(self, sentences):
        self.builds += CORPUS[-1] in sentences
        return [[0.1 + text.count(letter) for letter in "etaoinshrdlu"] for text in sentences]


def module_rounds(folder, rank, size):
    encoder, results = Letters(), []
    shared = {"num_process": size, "process_id": rank, "cache_dir": str(folder), "timeout": 120}
    genx = evaluate.load("genx", corpus=CORPUS, encoder=encoder, **shared)
    quality = evaluate.load("genx", metrics=["rouge1"], **shared)
    for number, count in enumerate([5, 1, 4, 7, 2, 3]):  # with one row, the second process has none
        rows = range(number, number + count)[rank::size]
        texts, gold = [DOCUMENTS[row] for row in rows], [DOCUMENTS[row][:90] for row in rows]
        prompts = [text[:20] for text in texts]
        time.sleep(0.05 * (number % size == rank))  # each takes its turn at being late
        if number % 2:
            scores = genx.compute(predictions=texts, references=gold, prompts=prompts)
        else:
            for text in texts:
                genx.add(prediction=text)
            scores = genx.compute(references=gold, prompts=prompts)
        ids = genx.report and [document.id for document in genx.report.documents]
        results.append([scores, ids, quality.compute(predictions=texts, references=gold)])
    return {"rounds": results, "builds": encoder.builds}


def callback_rounds(folder, rank, size):
    """Both launches take the same steps: no dropout, and equally long rows in one whole batch."""
    encoder, model = Letters(), tiny.causal_model()
    for module in model.modules():
        if hasattr(module, "p"):
            module.p = 0.0
    settings = {"generate_kwargs": {"max_new_tokens": 8}, "batch_size": 2}
    genx = GenxCallback(
        corpus=CORPUS,
        prompts=PROMPTS,
        encoder=encoder,
        report_dir=folder / f"by-{rank}",
        **settings,
    )
    trainer = tiny.causal_trainer(
        folder / "causal",
        [EarlyStoppingCallback(2), genx],
        model=model,
        max_steps=60,
        per_device_train_batch_size=8 // size,
        optim="sgd",
        learning_rate=0.5,
        save_strategy="best",
        metric_for_best_model="distinctiveness",
        load_best_model_at_end=True,
        ddp_find_unused_parameters=False,
    )
    trainer.train_dataset = [{k: v[:8] for k, v in row.items()} for row in trainer.train_dataset]
    trainer.train()
    trainer.evaluate()
    return {
        "rounds": history(trainer, "eval_distinctiveness"),
        "steps": [trainer.state.best_global_step, trainer.state.global_step],
        "builds": encoder.builds,
    }


def seq2seq_rounds(folder, rank, size):
    encoder = Letters()
    model = tiny.always_says(tiny.seq2seq_model(), *tiny.tokenizer()(" goats")["input_ids"])
    compute = make_compute_metrics(corpus=CORPUS, encoder=encoder)
    batchwise = {"batch_eval_metrics": True, "include_for_metrics": ["inputs"]}
    rounds = []
    for count, changes in [(7, {}), (3, {}), (5, batchwise)]:  # none divides among the processes
        trainer = tiny.seq2seq_trainer(folder / "seq2seq", compute, model=model, **changes)
        rounds.append(trainer.evaluate(trainer.eval_dataset[:count]))
    scores = [[row["eval_distinctiveness"], row["eval_rouge1"]] for row in rounds]
    return {"rounds": scores, "builds": encoder.builds}


def run(folder, rank=0, size=1):
    parts = {"module": module_rounds, "callback": callback_rounds, "seq2seq": seq2seq_rounds}
    return {name: rounds(folder, rank, size) for name, rounds in parts.items()}


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
    found = run(folder, rank, int(os.environ["WORLD_SIZE"]))
    (folder / f"rank-{rank}.json").write_text(json.dumps(found))
