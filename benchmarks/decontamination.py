"""How right `decontaminate` is: on labelled pairs beside two peers, and on planted and known leaks.

    python -m benchmarks.decontamination [--only PART ...] [--decon PYTHON] [--left-out FOLDER]

The shipped grader was fitted on the labelled pairs and the published sets, so its figures on them
flatter it. With --left-out it is also fitted again without each benchmark, which takes five minutes
and keeps vectors in FOLDER. PYTHON has `pip install decontaminate`.
"""

import argparse
import random
import sys
import warnings
from pathlib import Path

from benchmarks.leak_cases import GSM_PLUS, published
from benchmarks.leak_labels import Pair, given_labels, names, own_labels, print_table, rows, shares
from benchmarks.leak_peers import by_decon, by_runs, questions
from benchmarks.measuring import check
from benchmarks.planted_items import BENCHMARKS, Planter, benchmark_items
from genx_metric import decontaminate
from tests.support import shared_path, shared_rows

TUNING = ("alpaca", "alpaca_7b_outputs", "dialogues")
REPHRASED = {"gsm8k": 0.93, "pan": 0.85, "humaneval": None}
# A question such as "What is malware?" cannot be told from its like once its options are gone.
TARGETED = ("as a user's turn", "inside a long page", "reformatted", "a tenth of the words edited")


def against():
    return {name: shared_path(f"benchmarks/{name}.jsonl.gz") for name in BENCHMARKS}


def by_genx(**options):
    suite = {name: rows(name) for name in names("benchmarks")}
    return decontaminate(shared_path("mix"), suite, progress=False, **options)


def grades_of(result):
    files = {str(shared_path(f"{name}.jsonl.gz")): name for name in names("mix")}
    return {Pair(k.benchmark, k.item_row, files[k.file], k.row): k.grade for k in result.leaks}


def labelled(args):
    """The mix against all the benchmarks. A peer has one grade, which counts as "same"."""
    result, judges = by_genx(), {}
    print(result.summary)
    if args.left_out:
        from scripts.fit_leak_grader import fit

        judges["GenX, each benchmark left out"] = fit(args.left_out, ["default"])[1][
            "default"
        ].grades
    judges["GenX as shipped"] = grades_of(result)
    judges["GenX as shipped, by wording"] = grades_of(by_genx(rephrased=False))
    if args.decon:
        judges["decon"] = dict.fromkeys(by_decon(args.decon), "same")
    judges["13-word runs"] = dict.fromkeys(by_runs(13), "same")
    on_mix = {
        pair: label
        for pair, (label, _) in own_labels().items()
        if pair.benchmark in names("benchmarks") and pair.file.startswith("mix/")
    }
    for heading, labels in (("other labelled pairs", on_mix), ("mix_labels", given_labels())):
        graded = {
            name: [(label, grades.get(pair, "none")) for pair, label in labels.items()]
            for name, grades in judges.items()
        }
        print_table(heading, graded)
    name, first = next(iter(graded.items()))
    same, variant, none, _, precision, recall = shares(first)
    yield check("same found", name, same, (">=", 0.85))
    yield check("variants found", name, variant, (">=", 0.7))
    yield check("none found", name, none, ("<=", 0.15))
    yield check("graded same, and right", name, precision, (">=", 0.9))
    yield check("same, and graded so", name, recall, (">=", 0.55))
    [later] = (own for own in result.benchmarks if own.name == "benchmarks/aime24")
    yield check(
        "AIME 2024, which is later than the mix", "items", len(later.leaked_rows), ("<=", 0)
    )


def own_questions(args):
    """Each benchmark's questions as users' turns, without their options."""
    for name in names("benchmarks"):
        turns = [[{"role": "user", "content": text}] for text in questions(name)]
        result = decontaminate(turns, {name: rows(name)}, rephrased=False, progress=False)
        count = sum(leak.row == leak.item_row for leak in result.leaks)
        yield check(name, f"{count:,} of {len(turns):,}", count / len(turns), (">=", 0.99))


def pairs(args):
    for name, kinds, grades, target in (
        ("gsm_plus", ["problem understanding"], ["same"], 0.85),
        ("gsm_plus", ["numerical substitution", "digit expansion"], ["variant"], 0.85),
        ("mbpp_tasks", ["paraphrase"], ["same", "variant"], 0.7),
    ):
        case = published(name, {kind: GSM_PLUS.get(kind) for kind in kinds}, 1)
        leaks = decontaminate(case.rows, case.against, progress=False).leaks
        right = {(name, k.item_row, k.row) for k in leaks if k.grade in grades} & case.labels.keys()
        title = f"{name}, {' and '.join(kinds)}, graded {' or '.join(grades)}"
        yield check(
            title, f"{len(right)} of {len(case.rows)}", len(right) / len(case.rows), (">=", target)
        )


def spam(args):
    [found] = decontaminate(
        rows("spam/train"), {"spam": rows("spam/test")}, progress=False
    ).benchmarks
    yield check(
        "spam", f"{found.same_items} as the same; in all", len(found.leaked_rows), (">=", 90)
    )


def planted(args):
    """Wording alone must find these. A row counts only if its own item is named."""
    planter = Planter([row["output"] for row in shared_rows("tuning/alpaca")], args.seed)
    rng, texts, truth = random.Random(args.seed), [], []
    for name, items in benchmark_items().items():
        for kind, plant in planter.kinds.items():
            for number in rng.sample(range(len(items)), min(len(items), args.planted)):
                texts.append(plant(items[number]))
                truth.append((kind, name, number))
    result = decontaminate(texts, against(), rephrased=False, progress=False)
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
    print(f"other rows: {detail}")
    count, size = (
        len({k.row for k in result.leaks if k.file == str(paths[0])}),
        len(rows("tuning/alpaca")),
    )
    yield check("Alpaca's rows", f"{count} of {size:,}", count / size, ("<=", 0.0005))
    for leak in result.leaks if args.show else ():
        item = " ".join(map(str, items[leak.benchmark][leak.item_row].values()))
        print(
            f"  {leak.row} {leak.grade} {leak.confidence}: {leak.evidence[:150]!r}"
            f"\n      {item[:150]!r}"
        )


def rephrased(args):
    alpaca = shared_rows("tuning/alpaca")
    for name, target in REPHRASED.items():
        queries = shared_rows(f"leaks/{name}_queries")
        mixed = [*enumerate(shared_rows(f"leaks/{name}_corpus")), *((None, row) for row in alpaca)]
        random.Random(args.seed).shuffle(mixed)
        items = {name: [query["text"] for query in queries]}
        result = decontaminate([row for _, row in mixed], items, progress=False)
        found = {(leak.item_row, mixed[leak.row][0]) for leak in result.leaks}
        truth = {(n, q["source_row"]) for n, q in enumerate(queries) if q["source_row"] is not None}
        clean = {item for item, _ in found} - {item for item, _ in truth}
        lost = {leak.row for leak in result.leaks if mixed[leak.row][0] is None}
        detail = (
            f"{len(clean)} of {len(queries) - len(truth)} clean items flagged, {len(lost)} rows of "
            f"Alpaca dropped; found {len(found & truth)} of {len(truth)}"
        )
        if target:
            yield check(name, detail, len(found & truth) / len(truth), (">=", target))
        else:
            print(f"{name}: {detail}")


def main():
    parts = {
        part.__name__: part
        for part in (labelled, own_questions, pairs, spam, planted, others, rephrased)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--planted", type=int, default=1000, help="items a benchmark and a kind")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--decon", metavar="PYTHON")
    parser.add_argument("--left-out", type=Path, metavar="FOLDER")
    parser.add_argument("--show", action="store_true", help="print the other rows that go")
    parser.add_argument("--seed", type=int, default=7)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    results = [met for name in args.only for met in parts[name](args)]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
