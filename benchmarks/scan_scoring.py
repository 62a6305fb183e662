"""The time and memory of `genx score --search scan`, by the size of the corpus.

    python -m benchmarks.scan_scoring FOLDER [--gigabytes 0.1 1] [--rows plain|template]
                                      [--predictions 600] [--encoder tfidf]

The corpora are those of `benchmarks.scan_speed`, and are kept in FOLDER. The predictions are unseen
ACL abstracts, and one in ten is a training abstract, which each gigabyte has about 25 times. One
more is the text that `--rows template` puts in every row. It needs Linux.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from benchmarks.labelled import texts
from benchmarks.scan_speed import TEMPLATE, corpus, run


def write_predictions(path, count):
    rows = [*texts("acl/test")[: count - count // 10], *texts("acl/train")[: count // 10], TEMPLATE]
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--rows", choices=("plain", "template"), default="plain")
    parser.add_argument("--predictions", type=int, default=600)
    parser.add_argument("--encoder")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    write_predictions(path := args.folder / "predictions.jsonl", args.predictions)
    command = [sys.executable, "-m", "genx_metric", "score", path, "--search", "scan", "--json"]
    command += ["--encoder", args.encoder] if args.encoder else []
    run([*command, "--corpus", path, "--encoder", "tfidf"], os.cpu_count())  # compiles the kernels
    for size in args.gigabytes:
        source = corpus(args.folder, size, args.rows)
        seconds, memory = run([*command, "--corpus", source], os.cpu_count())
        print(f"{size:g} GB: {seconds:.1f} s, {memory / 1e6:,.0f} MB held", flush=True)


if __name__ == "__main__":
    main()
