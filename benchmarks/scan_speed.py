"""`genx decontaminate` from start to written output, beside allenai/decon and only reading.

    python -m benchmarks.scan_speed speed FOLDER [--decon PYTHON] [--gigabytes 1]
    python -m benchmarks.scan_speed cores FOLDER
    python -m benchmarks.scan_speed memory FOLDER [--rows plain|item|template] [--rephrased]
    python -m benchmarks.scan_speed formats FOLDER [--gigabytes 0.2]

A row joins one to four texts drawn from Alpaca, the ACL abstracts, the dialogues and the spam, so
hardly two are the same. One row in a thousand also holds a benchmark's item. The corpora are kept
in FOLDER, and are read from the page cache. A small run comes first, so that the kernels are
compiled and the model is downloaded. PYTHON has `pip install decontaminate`; decon is timed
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

from benchmarks.leak_peers import DECON, write_evals
from benchmarks.measuring import Peak, check, memory_of_children, timed
from tests.support import shared_rows

COLUMNS = {"gsm8k": "question", "mmlu": "question,choices", "humaneval": "text"}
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


def against(folder):
    for name, columns in COLUMNS.items():
        if not (path := folder / f"{name}.jsonl").exists():
            lines = (json.dumps(row) + "\n" for row in shared_rows(f"benchmarks/{name}"))
            path.write_text("".join(lines))
        yield from ("--against", f"{name}={path}#{columns}")


def run(command, cores):
    """Seconds, and the most memory that the command's processes held together."""
    own = sorted(os.sched_getaffinity(0))[:cores]
    with Peak(memory_of_children) as peak:
        seconds, done = timed(
            subprocess.run,
            ["taskset", "-c", ",".join(map(str, own)), *map(str, command)],
            capture_output=True,
        )
    if done.returncode:
        raise SystemExit(done.stderr.decode()[-2000:])
    return seconds, peak.value


def genx(folder, source, cores, *, rephrased):
    shutil.rmtree(output := folder / "clean", ignore_errors=True)
    os.sync()
    command = [sys.executable, "-m", "genx_metric", "decontaminate", source, *against(folder)]
    result = run([*command, "--output", output, *["--wording-only"] * (not rephrased)], cores)
    sizes = [sum(path.stat().st_size for path in place.iterdir()) for place in (source, output)]
    print(
        f"  {result[0]:.2f} s, {result[1] / 1e6:,.0f} MB held, {sizes[1]:,} of {sizes[0]:,} bytes"
    )
    shutil.rmtree(output)
    return result


def decon(python, folder, source, cores):
    write_evals(
        evals := folder / "evals", {n: [(t, "") for t in own] for n, own in items().items()}
    )
    # In shards, so that decon can use every core even if it does not divide a file.
    shutil.rmtree(shards := folder / "decon-shards", ignore_errors=True)
    shutil.rmtree(reports := folder / "decon-reports", ignore_errors=True)
    shards.mkdir()
    split = ["split", f"--number=l/{4 * cores}", "--additional-suffix=.jsonl"]
    subprocess.run([*split, source / "train.jsonl", f"{shards}/"], check=True)
    os.sync()
    seconds, _ = run([python, "-c", DECON, shards, evals, reports, cores], cores)
    found = sum(len(path.read_bytes().splitlines()) for path in reports.rglob("*.jsonl"))
    print(f"  {seconds:.2f} s, {found:,} matches")
    shutil.rmtree(shards)
    return seconds


def only_read(path):
    with path.open("rb", buffering=0) as file:
        buffer = bytearray(2**20)
        while file.readinto(buffer):
            pass


def only_parse(path):
    with path.open("rb") as file:
        for line in file:
            json.loads(line)


def only_copy(path, target):
    shutil.copyfile(path, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())


def speed(args):
    source = corpus(args.folder, args.gigabytes)
    path, copy = source / "train.jsonl", args.folder / "copy"
    only_read(path)
    os.sync()
    floors = {
        "reading the bytes": timed(only_read, path)[0],
        "copying them, with fsync": timed(only_copy, path, copy)[0],
        "json.loads of each line": timed(only_parse, path)[0],
    }
    copy.unlink()
    seconds = {}
    for name in ("--wording-only", "default"):
        print(f"genx, {name}, the best of {args.repeats}:")
        runs = range(args.repeats)
        seconds[name] = min(
            genx(args.folder, source, args.cores, rephrased=name == "default")[0] for _ in runs
        )
    for name, floor in floors.items():
        print(
            f"{name}: {floor:.2f} s; --wording-only takes {seconds['--wording-only'] / floor:.1f}x"
        )
    if not args.decon:
        return []
    print("decon:")
    peer = decon(args.decon, args.folder, source, args.cores)
    return [
        check(name, f"decon {peer:.1f} s / genx {own:.2f} s", peer / own, (">=", target))
        for (name, own), target in zip(seconds.items(), (8, 1.5), strict=True)
    ]


def cores(args):
    """The time of an empty run does not divide, so the ratio is given with and without it."""
    sources = corpus(args.folder, args.gigabytes), corpus(args.folder, 0.0001)
    (one, two), (idle_one, idle_two) = (
        [
            min(
                genx(args.folder, source, count, rephrased=args.rephrased)[0]
                for _ in range(args.repeats)
            )
            for count in (1, 2)
        ]
        for source in sources
    )
    print(f"less the start-up: {(one - idle_one) / (two - idle_two):.2f}")
    return [check("two cores", f"one {one:.2f} s / two {two:.2f} s", one / two, (">=", 1.7))]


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
    tasks = {task.__name__: task for task in (speed, cores, memory, formats)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--decon", metavar="PYTHON")
    parser.add_argument("--rows", choices=("plain", "item", "template"), default="plain")
    parser.add_argument("--rephrased", action="store_true", help="time the default mode")
    args = parser.parse_args()
    if args.task != "formats":
        print("warming up:")
        is_default = args.rephrased or args.task == "speed"
        genx(args.folder, corpus(args.folder, 0.003), args.cores, rephrased=is_default)
    raise SystemExit(not all(tasks[args.task](args)))


if __name__ == "__main__":
    main()
