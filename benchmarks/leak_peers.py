"""The pairs that allenai/decon and plain runs of words find in ../shared/data/mix."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.leak_labels import Pair, names, rows
from genx_metric.detection.leaks.items import ItemRole, segments
from genx_metric.inputs import read_documents

DECON = """
import sys, decon
training, evals, reports, threads = sys.argv[1:]
decon.detect(decon.Config(training, evals, reports, worker_threads=int(threads)))
"""


def texts(name):
    return [document.text for document in read_documents(rows(name), turns="all")]


def _parts(name, roles):
    items = map(segments, read_documents(rows(name), role="test", turns="all"))
    return [[segment.text for segment in own if segment.role in roles] for own in items]


def questions(name):
    """Each item's question, after any passage."""
    return ["\n".join(own) for own in _parts(name, (ItemRole.QUESTION, ItemRole.PASSAGE))]


def write_evals(folder, named):
    """Benchmarks as decon reads them, from each item's question and answer."""
    folder.mkdir(exist_ok=True)
    for name, items in named.items():
        lines = (
            {"eval_key": name, "eval_instance_index": n, "split": "test", "doc_id": n + 1}
            | {"fingerprint": f"{name}{n}", "question": question}
            | ({"answer": answer} if answer else {})
            for n, (question, answer) in enumerate(items)
        )
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_mix(folder):
    """The mix and the benchmarks as decon reads them. It gives their two folders.

    It is given the questions alone, since rows often lack the benchmark's own answer.
    """
    training, evals = folder / "mix", folder / "evals"
    training.mkdir(parents=True, exist_ok=True)
    for name in names("mix"):
        lines = (json.dumps({"text": text}) + "\n" for text in texts(name))
        (folder / f"{name}.jsonl").write_text("".join(lines))
    asked = {name: _parts(name, (ItemRole.QUESTION,)) for name in names("benchmarks")}
    write_evals(
        evals, {Path(n).name: [("\n".join(q), "") for q in own] for n, own in asked.items()}
    )
    return training, evals


def by_decon(python):
    with TemporaryDirectory() as folder:
        (training, evals), reports = write_mix(Path(folder)), Path(folder, "reports")
        subprocess.run(
            [python, "-c", DECON, training, evals, reports, "2"], check=True, capture_output=True
        )
        lines = (
            line for path in reports.rglob("*.jsonl") for line in path.read_bytes().splitlines()
        )
        return {
            Pair(
                f"benchmarks/{found['eval_key']}",
                found["eval_instance_index"],
                f"mix/{Path(found['training_file']).stem}",
                found["training_line"],
            )
            for found in map(json.loads, lines)
        }


def by_runs(length):
    """The pairs in which the row has so many of the question's words in a row."""

    def runs(text):
        words = re.findall(r"[^\W_]+", text.lower())
        return zip(*(words[shift:] for shift in range(length)), strict=False)

    items = defaultdict(set)
    for name in names("benchmarks"):
        for number, text in enumerate(questions(name)):
            for run in runs(text):
                items[run].add((name, number))
    return {
        Pair(*item, name, row)
        for name in names("mix")
        for row, text in enumerate(texts(name))
        for run in items.keys() & runs(text)
        for item in items[run]
    }
