"""What tests in every folder share."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import zlib
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"

needs_gpu = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="there is no NVIDIA GPU")
"""CI has none either, so these tests skip there too."""


def require(present, reason):
    """Skip where something is missing, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    require(path, f"{names[0]} is not on PATH")
    return path


def shared_path(name):
    path = SHARED_DATA / name
    require(path.exists(), f"../shared/data/{name} is not beside the checkout")
    return path


def shared_rows(name):
    with gzip.open(shared_path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def hashed_vectors(sentences, dimensions=32):
    """An instant encoder: the sum of a seeded random vector for each lower-cased word."""
    rows = []
    for sentence in sentences:
        seeds = [zlib.crc32(w.encode("utf-8", "replace")) for w in sentence.lower().split() or [""]]
        rows.append(sum(np.random.default_rng(seed).normal(size=dimensions) for seed in seeds))
    return np.array(rows)


class CountingEncoder:
    """`hashed_vectors`, with a record of all that it was given."""

    def __init__(self):
        self.seen = []

    def __call__(self, sentences):
        self.seen += sentences
        return hashed_vectors(sentences)


def demo_texts(path):
    return [json.loads(line)["text"] for line in path.read_text(encoding="utf-8").splitlines()]


def run_python(code, *args, **options):
    """Run code in a new interpreter, and give its standard output."""
    environment = {**os.environ, **options.pop("env", {})}
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, args)],
        capture_output=True,
        text=True,
        env=environment,
        timeout=300,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


SMALL_SIZES = {
    "index.shards.SHARD_SIZE": 2000,
    "index.folders.SMALL_BASE": 2000,
    "index.encoding.BLOCK_SIZE": 32,
    "index.shards._STRINGS_AT_ONCE": 200,
    "index.shards._ROWS_AT_ONCE": 100,
    "corpus.words._SEARCHES_AT_ONCE": 2000,
    "corpus.words.PART_WORDS": 700,
    "backends.tfidf._TERMS_AT_ONCE": 500,
    "backends.tfidf._BLOCK_CELLS": 1000,
    "runtime.executor._FIRST_HERE": 1000,
}
"""Sizes at which the demo's corpus takes the paths that a large one does."""


def use_small_sizes(set_attribute=setattr):
    for name, size in SMALL_SIZES.items():
        module, _, constant = name.rpartition(".")
        set_attribute(import_module(f"genx_metric.{module}"), constant, size)


def made_up_texts(count, seed, words=400):
    """Documents of five sentences, each on one of 40 topics."""
    rng = np.random.default_rng(seed)
    topics = np.random.default_rng(0).integers(words, size=(40, 25))

    def sentence():
        chosen = [*rng.choice(topics[rng.integers(40)], 8), *rng.integers(words, size=3)]
        return "So " + " ".join(f"w{word}" for word in chosen) + "."

    return [" ".join(sentence() for _ in range(5)) for _ in range(count)]
