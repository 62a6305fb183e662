"""Time, disk and memory at 100,000, 1 million and 5 million sentences.

    python -m benchmarks.scale FOLDER [--sizes N ...]

The text and the vectors are synthetic, and the encoder's time is left out: a real one costs the
same for each sentence at every size. It needs Linux, and 15 GB in FOLDER.
"""

import argparse
import math
import os
import shutil
from itertools import pairwise
from pathlib import Path

from benchmarks import synthetic
from benchmarks.measuring import Peak, acl_index, check, in_new_process, memory_of_children, timed
from genx_metric import Index, analyze


def encoder(folder):
    return synthetic.MixedVectors(acl_index(folder)._corpus.arrays["vectors"])


def build(folder):
    mixed = encoder(folder)
    options = {"encoder": mixed, "output": folder / "scale", "progress": False}
    seconds, index = timed(Index.build, folder / "scale.jsonl", **options)
    return seconds - mixed.seconds, index.sentence_count, index.search, index.recall


def query(folder, predictions, cold):
    mixed = encoder(folder)
    for file in (folder / "scale").iterdir() if cold else ():
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    opening, index = timed(Index.load, folder / "scale", encoder=mixed)
    scoring, report = timed(analyze, predictions, index, progress=False)
    return opening, scoring - mixed.seconds, report.scores["memorized_rate"]


def measure(folder, size):
    synthetic.write_corpus(folder / "scale.jsonl", synthetic.documents(size, seed=0))
    copies = list(synthetic.documents(200 * synthetic.SENTENCES_EACH, seed=0))
    predictions = [*copies, *synthetic.documents(400 * synthetic.SENTENCES_EACH, seed=1)]
    shutil.rmtree(folder / "scale", ignore_errors=True)
    before = shutil.disk_usage(folder).used
    with Peak(memory_of_children) as built, Peak(lambda: shutil.disk_usage(folder).used) as used:
        building, count, search, recall = in_new_process(build, folder)
    cold = in_new_process(query, folder, predictions, True)
    with Peak(memory_of_children) as queried:
        opening, scoring, memorized = in_new_process(query, folder, predictions, False)
    disk = sum(file.stat().st_size for file in (folder / "scale").iterdir())
    print(
        f"{count:,} sentences, {search}, recall {recall:.3f}: build {building:.1f} s, "
        f"{built.value / 1e9:.2f} GB of memory; disk {disk / 1e9:.2f} GB, at most "
        f"{(used.value - before) / 1e9:.2f}; open {opening:.2f} s; 600 documents {scoring:.1f} s, "
        f"{queried.value / 1e9:.2f} GB, {memorized:.1%} memorized; with nothing in the page "
        f"cache, open {cold[0]:.2f} s and 600 documents {cold[1]:.1f} s",
        flush=True,
    )
    times = {
        "build": building,
        "query": scoring,
        "cold query": cold[1],
        "open": max(opening, cold[0]),
    }
    return {**times, "count": count, "memory": max(built.value, queried.value) / 1e9}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path, help="where corpora and indexes are kept")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000, 5_000_000])
    args = parser.parse_args()
    acl_index(args.folder)
    # A shared machine's speed drifts, so the smaller sizes run both before and after the largest.
    every = [measure(args.folder, size) for size in [*args.sizes, *args.sizes[-2::-1]]]
    pairs = zip(every[: len(args.sizes)], every[::-1], strict=False)
    runs, met = [{name: (a[name] + b[name]) / 2 for name in a} for a, b in pairs], []
    for small, large in pairwise(runs):
        a, b = small["count"], large["count"]
        allowed = ("<=", b * math.log(b) / (a * math.log(a)))
        for name in ("build", "query", "cold query"):
            met.append(check(name, f"{b:,.0f} over {a:,.0f}", large[name] / small[name], allowed))
    met.append(check("memory", "peak GB", runs[-1]["memory"], ("<=", 4)))
    met.append(check("opening", "seconds", runs[-1]["open"], ("<=", 2)))
    return not all(met)


if __name__ == "__main__":
    raise SystemExit(int(main()))
