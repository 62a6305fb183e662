"""`genx decontaminate` from a cold start to written output, beside allenai/decon.

    python -m benchmarks.scan_speed mix FOLDER --decon PYTHON
    python -m benchmarks.scan_speed speed FOLDER --decon PYTHON [--gigabytes 1]
    python -m benchmarks.scan_speed cores FOLDER [--rephrased]
    python -m benchmarks.scan_speed worker FOLDER
    python -m benchmarks.scan_speed memory FOLDER [--rows plain|item|template] [--rephrased]
    python -m benchmarks.scan_speed formats FOLDER [--gigabytes 0.2]

`mix` checks ../shared/data/mix against all of ../shared/data/benchmarks, and `worker` times a new
process's first answer from a matcher of those. The others check ordinary text against GSM8K, MMLU
and HumanEval. There, a row joins one to four texts drawn from Alpaca, the ACL abstracts, the
dialogues and the spam, so hardly two are the same. One row in a thousand also holds an item.

A time is the median of `--repeats` runs. The corpora are kept in FOLDER, and are read from the page
cache. A small run comes first, so that the kernels are compiled and the model is downloaded, but
each run starts with an empty GenX cache. PYTHON has `pip install decontaminate`; decon is timed
without writing a cleaned copy. It needs Linux.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.leak_peers import DECON, write_evals, write_mix
from benchmarks.measuring import Peak, check, memory_of_children, timed
from tests.support import shared_path, shared_rows

COLUMNS = {"gsm8k": "question", "mmlu": "question,choices", "humaneval": "text"}
SHARDS = 10
WORKER = """
import pickle, sys
from genx_metric import LeakMatcher
way, path, *named = sys.argv[1:]
if way == "unpickled":
    matcher = pickle.loads(open(path, "rb").read())
else:
    matcher = LeakMatcher(dict(own.split("=") for own in named))
assert matcher.keep(["The boats came in at noon, and the harbour was quiet."]) == [True]
if way == "first":
    open(path, "wb").write(pickle.dumps(matcher))
"""
# Many of MMLU's questions start so.
TEMPLATE = "This question refers to the following information. Which of the following is true?"


@cache
def items():
    return {
        name: [
            "\n".join([row.get("question") or row["text"], *row.get("choices", ())])
            for row in shared_rows(f"benchmarks/{name}")
        ]
        for name in COLUMNS
    }


def real_texts():
    texts = [row["text"] for name in ("acl/train", "spam/train") for row in shared_rows(name)]
    texts += map("{instruction}\n{input}\n{output}".format_map, shared_rows("tuning/alpaca"))
    chats = (row["messages"] for row in shared_rows("tuning/dialogues"))
    return texts + ["\n".join(turn["content"] for turn in chat) for chat in chats]


def corpus(folder, gigabytes, rows="plain"):
    """A folder with one file of JSON Lines."""
    path = folder / f"{rows}-{gigabytes:g}" / "train.jsonl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        texts, leaks, [template] = (
            [json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace") for text in some]
            for some in (real_texts(), [i for own in items().values() for i in own], [TEMPLATE])
        )
        chance, size, number = random.Random(0), 0, 0
        with (draft := folder / "draft").open("wb") as file:
            while size < gigabytes * 1e9:
                parts = chance.choices(texts, k=1 + number % 4)
                if rows == "item" or number % 1000 == 999:
                    parts.insert(1, chance.choice(leaks))
                text = b"\\n\\n".join([template] * (rows == "template") + parts)
                size += file.write(b'{"id": %d, "text": "%s"}\n' % (number, text))
                number += 1
        draft.rename(path)
    return path.parent


def in_shards(folder, gigabytes):
    """The plain corpus in several files, so that decon can use every core."""
    if not (shards := folder / f"shards-{gigabytes:g}").exists():
        shutil.rmtree(draft := folder / "draft-shards", ignore_errors=True)
        draft.mkdir(parents=True)
        split = ["split", f"--number=l/{SHARDS}", "--additional-suffix=.jsonl"]
        subprocess.run([*split, corpus(folder, gigabytes) / "train.jsonl", f"{draft}/"], check=True)
        draft.rename(shards)
    return shards


def three_benchmarks(folder):
    for name, columns in COLUMNS.items():
        if not (path := folder / f"{name}.jsonl").exists():
            lines = (json.dumps(row) + "\n" for row in shared_rows(f"benchmarks/{name}"))
            path.write_text("".join(lines))
        yield f"{name}={path}#{columns}"


def all_benchmarks():
    paths = sorted(shared_path("benchmarks").iterdir())
    return [f"{path.name.split('.')[0]}={path}" for path in paths]


def run(command, cores):
    """Seconds, and the most memory that the command's processes held together."""
    own = sorted(os.sched_getaffinity(0))[:cores]
    os.sync()
    with Peak(memory_of_children) as peak:
        seconds, done = timed(
            subprocess.run,
            ["taskset", "-c", ",".join(map(str, own)), *map(str, command)],
            capture_output=True,
        )
    if done.returncode:
        raise SystemExit(done.stderr.decode()[-2000:])
    return seconds, peak.value


def genx(folder, source, cores, *, rephrased, against=None):
    for place in (output := folder / "clean", folder / "cache"):
        shutil.rmtree(place, ignore_errors=True)
    command = [sys.executable, "-m", "genx_metric", "decontaminate", source, "--output", output]
    command += [f"--against={own}" for own in against or three_benchmarks(folder)]
    seconds, memory = run([*command, *["--wording-only"] * (not rephrased)], cores)
    pairs = len((folder / "clean.leaks.jsonl").read_bytes().splitlines())
    mode = "default" if rephrased else "--wording-only"
    print(f"  genx, {mode}: {seconds:.2f} s, {memory / 1e6:,.0f} MB held, {pairs:,} pairs")
    shutil.rmtree(output)
    return seconds, memory


def decon(args, training, evals):
    shutil.rmtree(reports := args.folder / "decon-reports", ignore_errors=True)
    seconds, _ = run([args.decon, "-c", DECON, training, evals, reports, args.cores], args.cores)
    found = sum(len(path.read_bytes().splitlines()) for path in reports.rglob("*.jsonl"))
    print(f"  decon: {seconds:.2f} s, {found:,} matches")
    return seconds


def side_by_side(args, source, against, for_decon, targets):
    """The tools take turns, so that a change in the machine's speed meets all of them."""
    runs = {"default": [], "--wording-only": [], "decon": []}
    for turn in range(args.repeats):
        for name in targets:
            options = {"rephrased": name == "default", "against": against}
            runs[name].append(genx(args.folder, source, args.cores, **options)[0])
        if args.decon and turn < (args.decon_repeats or args.repeats):
            runs["decon"].append(decon(args, *for_decon))
    seconds = {name: median(own) for name, own in runs.items() if own}
    print("medians:", ", ".join(f"{name} {own:.2f} s" for name, own in seconds.items()))
    if not (peer := seconds.get("decon")):
        return []
    return [
        check(name, f"decon {peer:.1f} s / genx {own:.2f} s", peer / own, (">=", targets[name]))
        for name, own in seconds.items()
        if name in targets
    ]


def mix(args):
    for_decon, targets = write_mix(args.folder / "decon-mix"), {"default": 1, "--wording-only": 3}
    return side_by_side(args, shared_path("mix"), all_benchmarks(), for_decon, targets)


def speed(args):
    source, evals = in_shards(args.folder, args.gigabytes), args.folder / "evals"
    write_evals(evals, {name: [(text, "") for text in own] for name, own in items().items()})
    copy = args.folder / "copy"
    seconds = sum(timed(only_copy, path, copy)[0] for path in source.iterdir())
    copy.unlink()
    print(f"only copying the shards, with fsync: {seconds:.2f} s")
    return side_by_side(args, source, None, (source, evals), {"default": 2.5, "--wording-only": 10})


def only_copy(path, target):
    shutil.copyfile(path, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())


def cores(args):
    """The time of an empty run does not divide, so the ratio is given with and without it."""
    medians = []
    for source in (in_shards(args.folder, args.gigabytes), corpus(args.folder, 0.0001)):
        turns = [
            [genx(args.folder, source, count, rephrased=args.rephrased)[0] for count in (1, 2)]
            for _ in range(args.repeats)
        ]
        medians += map(median, zip(*turns, strict=True))
    one, two, idle_one, idle_two = medians
    print(f"less the start-up: {(one - idle_one) / (two - idle_two):.2f}")
    return [check("two cores", f"one {one:.2f} s / two {two:.2f} s", one / two, (">=", 1.7))]


def worker(args):
    shutil.rmtree(args.folder / "cache", ignore_errors=True)
    for way in ("first", "built again", "unpickled"):
        command = [sys.executable, "-c", WORKER, way, args.folder / "matcher", *all_benchmarks()]
        runs = range(1 if way == "first" else args.repeats)
        print(f"{way}: {median(run(command, args.cores)[0] for _ in runs):.2f} s")
    return []


def memory(args):
    peaks = []
    for gigabytes in (args.gigabytes, 10 * args.gigabytes):
        source = corpus(args.folder, gigabytes, args.rows)
        peaks.append(genx(args.folder, source, args.cores, rephrased=args.rephrased)[1])
    return [
        check("memory", "GB a worker", max(peaks) / 1e9 / args.cores, ("<=", 1.5)),
        check("growth", "peak at ten times the size / peak", peaks[1] / peaks[0], ("<=", 1.2)),
    ]


def formats(args):
    """Reading and hashing words, with no job behind them, on one core."""
    import pyarrow.csv
    import pyarrow.json
    import pyarrow.parquet

    from genx_metric.inputs import read_documents
    from genx_metric.inputs.compression import compress
    from genx_metric.scan.corpus import open_corpus
    from genx_metric.scan.running import scan_corpus
    from genx_metric.scan.search.words import split_words

    def scan(path):
        def count(batches):
            return sum(len(split_words(batch).hashes) for batch in batches)

        return sum(done.value for done in scan_corpus(open_corpus(path), count, workers=1))

    def report(name, path, size):
        scan(path)
        rates = []
        for read in (scan, lambda path: sum(1 for _ in read_documents(path, turns="all"))):
            started = time.process_time()
            read(path)
            rates.append(size / 1e6 / (time.process_time() - started))
        print(f"{name}: {rates[0]:,.0f} MB/s; read_documents alone {rates[1]:,.0f} MB/s")

    plain = corpus(args.folder, args.gigabytes) / "train.jsonl"
    shutil.rmtree(folder := args.folder / "formats", ignore_errors=True)
    folder.mkdir()
    table = pyarrow.json.read_json(plain)
    pyarrow.parquet.write_table(table, folder / "text.parquet", 10_000)
    pyarrow.csv.write_csv(table, folder / "text.csv")
    (folder / "text.jsonl.zst").write_bytes(compress(plain.read_bytes(), "zstd"))
    (folder / "text.jsonl.gz").write_bytes(compress(plain.read_bytes(), "gzip"))
    for path in (plain, *sorted(folder.iterdir())):
        report("".join(path.suffixes), path, plain.stat().st_size)
    for name in ("alpaca", "dialogues"):
        lines = "".join(json.dumps(row) + "\n" for row in shared_rows(f"tuning/{name}")).encode()
        copies = max(1, plain.stat().st_size // len(lines))
        path = folder / f"{name}.jsonl"
        report(name, path, path.write_bytes(lines * copies))
    shutil.rmtree(folder)
    return []


def main():
    tasks = {task.__name__: task for task in (mix, speed, cores, worker, memory, formats)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--decon-repeats", type=int, help="fewer runs of decon, to save time")
    parser.add_argument("--decon", metavar="PYTHON")
    parser.add_argument("--rows", choices=("plain", "item", "template"), default="plain")
    parser.add_argument("--rephrased", action="store_true", help="time the default mode")
    args = parser.parse_args()
    args.folder = args.folder.absolute()
    os.environ["GENX_CACHE"] = str(args.folder / "cache")
    if args.task != "formats":
        print("warming up:")
        is_default = args.rephrased or args.task in ("mix", "speed")
        genx(args.folder, corpus(args.folder, 0.003), args.cores, rephrased=is_default)
    raise SystemExit(not all(tasks[args.task](args)))


if __name__ == "__main__":
    main()
