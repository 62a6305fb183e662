"""The peers of benchmarks/deduplication.py. It runs in their environment, and imports no GenX.

    PYTHON benchmarks/deduplication_peers.py TOOL ROWS.jsonl [VECTORS.npy | MODEL_FOLDER]

It prints the seconds that the tool took after its imports, and the rows that it drops.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def minhash(path, texts):
    """With its defaults: 5-grams, 250 permutations, a Jaccard index of 0.7."""
    from text_dedup import minhash as tool

    started = time.perf_counter()
    with TemporaryDirectory() as folder:
        flags = {"path": "json", "data_files": path, "split": "train", "column": "text"}
        flags |= {"cache_dir": f"{folder}/cache", "output": f"{folder}/kept"}
        flags["num_proc"] = len(os.sched_getaffinity(0))
        tool.main([f"--{name}={value}" for name, value in flags.items()], standalone_mode=False)
    seconds, first = time.perf_counter() - started, {}
    # It keeps any one row of a cluster. Here that is the first, as with the other tools.
    return seconds, [r for r in range(len(texts)) if first.setdefault(tool.uf.find(r), r) != r]


def semhash(_, texts, source):
    """With its default threshold of 0.9, on given vectors or a static model of word pieces."""
    from semhash import SemHash

    started = time.perf_counter()
    model = GivenVectors(texts, source) if source.endswith(".npy") else static_model(Path(source))
    kept = set(SemHash.from_records(texts, model=model).self_deduplicate().selected)
    seconds, first = time.perf_counter() - started, {}
    return seconds, [r for r, t in enumerate(texts) if t not in kept or first.setdefault(t, r) != r]


class GivenVectors:
    def __init__(self, texts, path):
        self._vectors = dict(zip(texts, np.load(path), strict=True))

    def encode(self, texts, **_):
        return np.array([self._vectors[text] for text in texts])


def static_model(folder):
    """A Model2Vec model as wide as semhash's default, from all-MiniLM-L6-v2's table of pieces."""
    from model2vec import StaticModel
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    table = load_file(folder / "model.safetensors")["embeddings.word_embeddings.weight"]
    table = table - table.mean(axis=0)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return StaticModel(np.ascontiguousarray(table[:, :256]), tokenizer, normalize=True)


if __name__ == "__main__":
    name, path, *more = sys.argv[1:]
    with Path(path).open(encoding="utf-8") as file:
        rows = [json.loads(line)["text"] for line in file]
    with redirect_stdout(sys.stderr):
        result = {"minhash": minhash, "semhash": semhash}[name](path, rows, *more)
    print(json.dumps(result))
