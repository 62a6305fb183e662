"""How many planted and rephrased items `decontaminate` removes, and how many other rows.

python -m benchmarks.decontamination [--planted N] [--only planted others rephrased] [--show]
"""

import argparse
import random
import sys
import warnings

from benchmarks.measuring import check
from benchmarks.planted_items import BENCHMARKS, Planter, benchmark_items
from genx_metric import decontaminate
from tests.support import shared_path, shared_rows

TUNING = ("alpaca", "alpaca_7b_outputs", "dialogues")
REPHRASED = {"gsm8k": 0.9, "pan": 0.85, "humaneval": None}
# A question such as "What is malware?" cannot be told from its like once its options are gone.
TARGETED = ("as a user's turn", "inside a long page", "reformatted", "a tenth of the words edited")


def against():
    return {name: shared_path(f"benchmarks/{name}.jsonl.gz") for name in BENCHMARKS}


def planted(args):
    """Wording alone must find these. A row counts only if its own item is named."""
    planter = Planter([row["output"] for row in shared_rows("tuning/alpaca")], args.seed)
    rng, rows, truth = random.Random(args.seed), [], []
    for name, items in benchmark_items().items():
        for kind, plant in planter.kinds.items():
            for number in rng.sample(range(len(items)), min(len(items), args.planted)):
                rows.append(plant(items[number]))
                truth.append((kind, name, number))
    result = decontaminate(rows, against(), rephrased=False, progress=False)
    found = {(leak.row, leak.benchmark, leak.item_row) for leak in result.leaks}
    for kind in planter.kinds:
        for name in BENCHMARKS:
            own = [(row, *t[1:]) in found for row, t in enumerate(truth) if t[:2] == (kind, name)]
            share, detail = sum(own) / len(own), f"{sum(own):,} of {len(own):,}"
            if kind in TARGETED:
                yield check(f"{kind}, {name}", detail, share, (">=", 0.99))
            else:
                print(f"{kind}, {name}: {detail} = {share:.4f}")


def others(args):
    paths = [shared_path(f"tuning/{name}.jsonl.gz") for name in TUNING]
    result, items = decontaminate(paths, against(), progress=False), benchmark_items()
    rephrased = {leak.corpus_row for leak in result.leaks if leak.kind == "rephrased"}
    detail = f"{result.dropped_count} of {result.row_count:,}, {len(rephrased)} as rephrased"
    yield check("other rows", detail, result.dropped_count / result.row_count, ("<=", 0.001))
    for leak in result.leaks if args.show else ():
        item = " ".join(map(str, items[leak.benchmark][leak.item_row].values()))
        print(f"  {leak.row} {leak.kind}: {leak.evidence[:150]!r}\n      {item[:150]!r}")


def rephrased(args):
    alpaca = shared_rows("tuning/alpaca")
    for name, target in REPHRASED.items():
        queries = shared_rows(f"leaks/{name}_queries")
        rows = [*enumerate(shared_rows(f"leaks/{name}_corpus")), *((None, row) for row in alpaca)]
        random.Random(args.seed).shuffle(rows)
        items = {name: [query["text"] for query in queries]}
        result = decontaminate([row for _, row in rows], items, progress=False)
        found = {(leak.item_row, rows[leak.row][0]) for leak in result.leaks}
        truth = {(n, q["source_row"]) for n, q in enumerate(queries) if q["source_row"] is not None}
        clean = {item for item, _ in found} - {item for item, _ in truth}
        lost = {leak.row for leak in result.leaks if rows[leak.row][0] is None}
        detail = (
            f"{len(clean)} of {len(queries) - len(truth)} clean items flagged, {len(lost)} rows of "
            f"Alpaca dropped; found {len(found & truth)} of {len(truth)}"
        )
        if target:
            yield check(name, detail, len(found & truth) / len(truth), (">=", target))
        else:
            print(f"{name}: {detail}")


def main():
    parts = {part.__name__: part for part in (planted, others, rephrased)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planted", type=int, default=1000, help="items a benchmark and a kind")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--show", action="store_true", help="print the other rows that go")
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    results = [met for name in args.only for met in parts[name](args)]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
