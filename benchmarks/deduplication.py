"""De-duplication: its growth, and its time and quality beside text-dedup's MinHash and semhash.

    python -m venv peers && peers/bin/pip install semhash text-dedup
    python -m benchmarks.deduplication growth --rows 5000 50000
    python -m benchmarks.deduplication growth --rows 50000 --kinds plain --peers peers/bin/python
    python -m benchmarks.deduplication quality --peers peers/bin/python

`growth` exits with 1 if ten times the rows take over 13 times as long.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import warnings
from itertools import islice, pairwise
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from benchmarks.measuring import check, in_new_process, timed
from benchmarks.synthetic import documents, write_corpus
from genx_metric import find_duplicates
from genx_metric.encoders import resolve_encoder
from genx_metric.encoders.default import DEFAULT_INFO
from tests.support import shared_rows

KINDS = ("plain", "templated", "numbered", "clusters")
LABELLED = ("spam", "clough", "onestop", "pan", "gsm8k", "gsm_plus", "wikipedia")
TEMPLATE = (
    "Below is an instruction that describes a task. Write a response that appropriately completes "
    "the request.\n\nInstruction: {}"
)
SAME_ANSWER = ("problem understanding", "distraction insertion")
"""GSM-Plus's other changes make another problem."""
CLUSTERS = 5
NEAR, FAR = 0.05, 0.4
"""A test mail is a duplicate under the first distinctiveness, and none above the second."""


def rows_of(kind, count):
    """Two synthetic sentences a row. More rows only add to fewer.

    One row in ten repeats any earlier one, half of those with a word replaced. In "clusters", three
    more in ten repeat one of the first five rows, half of those behind a number of their own.
    """
    rng, own = random.Random(0), []
    sentences = (s for text in documents(2 * count, 0) for s in re.split(r"(?<=\.) ", text))
    for row in range(count):
        draw, is_exact = rng.random(), rng.random() < 0.5
        if kind == "numbered":
            yield f"Your order {100000 + row} has shipped. Ticket {700000 + row} was closed by us."
            continue
        if len(own) < CLUSTERS or draw >= (0.4 if kind == "clusters" else 0.1):
            own.append(text := " ".join(islice(sentences, 2)))
        elif draw >= 0.1:
            text = f"{row} " * (not is_exact) + rng.choice(own[:CLUSTERS])
        else:
            words = rng.choice(own).split()
            if not is_exact:
                words[rng.randrange(len(words))] = rng.choice(rng.choice(own).split())
            text = " ".join(words)
        yield TEMPLATE.format(text) if kind == "templated" else text


def run_genx(path, wording_only, search="auto"):
    """The seconds after imports, the dropped rows, and this process's peak GB, on Linux."""
    warnings.simplefilter("ignore")
    find_duplicates(["Numba loads its kernels first."], wording_only=True)
    options = {"wording_only": wording_only, "search": search, "cache": False, "progress": False}
    seconds, found = timed(find_duplicates, path, **options)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
    return seconds, [overlap.row for overlap in found.overlaps], peak


def run_peer(python, *arguments):
    script = Path(__file__).with_name("deduplication_peers.py")
    done = subprocess.run([python, script, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def growth(args):
    from huggingface_hub import hf_hub_download

    met = True
    for kind in args.kinds:
        times = []
        for count in args.rows:
            if not (path := args.folder / f"{kind}-{count}.jsonl").exists():
                write_corpus(path.with_suffix(".part"), rows_of(kind, count)).replace(path)
            seconds, dropped, peak = in_new_process(run_genx, path, not args.model)
            times.append((count, seconds))
            print(f"{kind} {count:,}: GenX {seconds:.1f} s, drops {len(dropped):,}, {peak:.2f} GB")
            if args.peers:
                for name in ("tokenizer.json", "model.safetensors"):
                    file = hf_hub_download(DEFAULT_INFO.name, name, revision=DEFAULT_INFO.revision)
                for tool, *more in (["minhash"], ["semhash", Path(file).parent]):
                    seconds, dropped = run_peer(args.peers, tool, path, *more)
                    print(f"  {tool} {seconds:.1f} s, drops {len(dropped):,}", flush=True)
        for (few, short), (many, long) in pairwise(times):
            limit = "<=", 13 ** np.log10(many / few)
            met &= check(kind, f"time for {many:,} / for {few:,} rows", long / short, limit)
    return met


def labelled(name):
    """Some texts, the rows that derive from an earlier one, and rows that do not."""
    if name == "wikipedia":
        corpus, queries = [], shared_rows("mix/wikipedia")
        labels = [False] * len(queries)
    elif name == "gsm_plus":
        pairs = shared_rows("pairs/gsm_plus")
        corpus = [{"text": text} for text in dict.fromkeys(pair["item"] for pair in pairs)]
        queries = [{"text": pair["row"]} for pair in pairs]
        labels = [None if pair["type"] in SAME_ANSWER else False for pair in pairs]
    elif name == "spam":
        corpus, queries = shared_rows("spam/train"), shared_rows("spam/test")
        scores = [row["distinctiveness"] for row in shared_rows("spam/test_split")]
        labels = [True if s < NEAR else False if s > FAR else None for s in scores]
    else:
        corpus, queries = (shared_rows(f"leaks/{name}_{part}") for part in ("corpus", "queries"))
        labels = [row["source_row"] is not None for row in queries]
    rows = (
        {r for r, own in enumerate(labels, len(corpus)) if own is want} for want in (True, False)
    )
    return [row["text"] for row in corpus + queries], *rows


def quality(args):
    for name in args.sets:
        texts, derived, clean = labelled(name)
        path = write_corpus(args.folder / f"{name}.jsonl", texts)
        found = {"GenX --wording-only": run_genx(path, True), "GenX": run_genx(path, False)}
        if args.exact:
            found["GenX --wording-only --search exact"] = run_genx(path, True, "exact")
        if args.peers:
            if not (vectors := path.with_suffix(".npy")).exists():
                np.save(vectors, resolve_encoder(None, "cpu").encode(texts, lambda _: None))
            found["MinHash"] = run_peer(args.peers, "minhash", path)
            found["semhash"] = run_peer(args.peers, "semhash", path, vectors)
        print(f"{name}: {len(texts):,} rows, {len(derived)} derived, {len(clean)} clean")
        for tool, (_, rows, *_) in found.items():
            right, wrong = (len(own.intersection(rows)) for own in (derived, clean))
            print(f"  {tool}: drops {len(rows)}, {right} derived, {wrong} clean", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("job", choices=("growth", "quality"))
    parser.add_argument("--rows", nargs="+", type=int, default=[5000, 50_000])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--sets", nargs="+", choices=LABELLED, default=LABELLED)
    parser.add_argument("--model", action="store_true", help="time GenX without --wording-only")
    parser.add_argument("--exact", action="store_true", help="also compare all pairs")
    parser.add_argument("--peers", metavar="PYTHON", help="of the peers' environment")
    parser.add_argument("--folder", type=Path, default=Path(gettempdir()) / "genx-deduplication")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    return {"growth": growth, "quality": quality}[args.job](args)


if __name__ == "__main__":
    sys.exit(not main())
