"""Processor time and peak memory on the worst inputs known, at one size and at ten times that.

    python -m benchmarks.worst_cases [WORD ...]    # only the cases whose names have a word

It needs Linux and the `test` extra. The exit status is 1 if a cost grows more than twice as fast as
it should: tenfold, or a hundredfold for the time of exact methods that compare all pairs of words.
Those, and the set cover's search, also have a ceiling in seconds.
"""

import csv
import ctypes
import gzip
import json
import random
import re
import sys
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from genx_metric import GenxWarning, analyze
from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.aligned_words import followed_words
from genx_metric.detection.cover import minimum_cover
from genx_metric.inputs import read_documents
from genx_metric.reference import score_references
from genx_metric.render.payload import build_payload
from genx_metric.text.alignment import align
from genx_metric.text.sentences import split_text

SLACK = 2
# Smaller readings are mostly noise, and count as this much.
LEAST_SECONDS, LEAST_MB = 0.03, 16

RANDOM = random.Random(0)
ZIPF = list(accumulate(1 / rank for rank in range(1, 20_001)))


class Case(NamedTuple):
    make: Callable[[int], Callable[[], object]]
    """Prepares an input of a size, and gives the work to measure."""
    size: int
    time_growth: float = 10
    memory_growth: float = 10
    most_seconds: float = float("inf")


def words(count):
    """Words with the frequencies of natural text."""
    return [f"w{rank}" for rank in RANDOM.choices(range(len(ZIPF)), cum_weights=ZIPF, k=count)]


def sentences(count):
    return [" ".join(words(20)).capitalize() + "." for _ in range(count)]


def alignment(token_count):
    texts = [" ".join(RANDOM.randbytes(50).hex() for _ in range(token_count)) for _ in range(2)]
    return partial(align, *texts)


def cover(ties):
    return lambda count: partial(minimum_cover, [ties(row, count) for row in range(count)])


def dense_parts(count):
    """Entangled parts of 300 sentences and 200 documents, the slowest shape that is searched."""
    ties = [RANDOM.sample(range(200), 4) for _ in range(min(count, 300))]
    parts = [[200 * part + row for row in own] for part in range(count // 300 or 1) for own in ties]
    return partial(minimum_cover, parts)


def metric(name, prediction, reference=None):
    def make(count):
        texts = [prediction(count)], [[(reference or prediction)(count)]]
        return partial(score_references, *texts, metrics=[name])

    return make


def prose(word_count):
    return "\n".join(sentences(word_count // 20))


def stubborn(start):
    """Distinct lines. Of "a a z" against "a z", the first word is never in the union."""
    return lambda count: "\n".join(
        " ".join([start, *RANDOM.choices("bcdefgh", k=22)]) for _ in range(count // 25)
    )


def following(count):
    return partial(
        followed_words, *(RANDOM.choices(range(1000), k=count) for _ in range(2)), Thresholds()
    )


def splitting(piece):
    return lambda chars: partial(split_text, piece * (chars // len(piece)))


def reading(name):
    def make(row_count):
        stock = [" ".join(sentences(8)) for _ in range(500)]
        rows = [{"id": n, "text": f"{n} {stock[n % 500]}"} for n in range(row_count)]
        save(rows, path := Path(tempfile.mkdtemp(), name))
        return lambda: deque(read_documents(path), 0)

    return make


def save(rows, path):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=len(rows))
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows))
    elif path.suffix == ".txt":
        path.write_text("".join(row["text"] + "\n" for row in rows))
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    else:
        packers = {
            ".gz": partial(gzip.compress, compresslevel=1),
            ".zst": partial(pa.compress, codec="zstd", asbytes=True),
        }
        lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
        path.write_bytes(packers.get(path.suffix, bytes)(lines))


def long_item(chars):
    save([{"text": 'a\\"\n' * (chars // 4)}], path := Path(tempfile.mkdtemp(), "a.json"))
    return lambda: deque(read_documents(path), 0)


def letter_counts(texts):
    """An encoder that costs almost nothing."""
    codes = (np.frombuffer(text.encode(), np.uint8) % 32 for text in texts)
    return np.array([np.bincount(own, minlength=32) for own in codes], np.float32)


def analysis(texts, encoder=letter_counts):
    def make(count):
        return partial(analyze, *texts(count), encoder=encoder, cache=False, progress=False)

    return make


def long_copy(count):
    text = " ".join(sentences(count))
    return [re.sub(r" w1\b", " x", text)], [text, *sentences(20)]


def unsplit(count):
    text = " ".join(words(count))
    return [[re.sub(r" w1\b", " x", text)]], [[text], ["Another text."]]


def duplicates(count):
    """Both the corpus and a prediction grow, and every corpus document has its first sentence."""
    corpus = [
        f"This very long sentence stands in each of the documents. {s}" for s in sentences(count)
    ]
    return [" ".join(corpus[: count // 10])], corpus


def explorer(count):
    return partial(build_payload, {"model": analysis(long_copy)(count)()})


def loop(piece):
    return lambda count: ([piece * count], [piece * count + "End.", "Another text."])


ALL_PAIRS = {"time_growth": 100, "most_seconds": 20}
FORMATS = ("txt", "jsonl", "jsonl.gz", "jsonl.zst", "json", "csv", "parquet")
CASES = {
    "alignment, tokens of 100 letters": Case(alignment, 200, **ALL_PAIRS),
    "alignment past its limit, tokens": Case(alignment, 2000),
    "cover, a chain of sentences": Case(cover(lambda row, _: [row, row + 1]), 5000),
    "cover, a ring of sentences": Case(cover(lambda row, n: [row, (row + 1) % n]), 5000),
    "cover, a chain and a large source": Case(
        cover(lambda row, _: [row, row + 1] + [-1] * (row % 4 == 0)), 5000
    ),
    "cover, random ties": Case(cover(lambda _, n: RANDOM.sample(range(n), 8)), 8000),
    "cover, searched parts": Case(dense_parts, 300, most_seconds=100),
    "rougeL, words": Case(metric("rougeL", prose), 30_000, **ALL_PAIRS),
    "rougeLsum, words of prose": Case(metric("rougeLsum", prose), 10_000, **ALL_PAIRS),
    "rougeLsum, words of eight kinds": Case(
        metric("rougeLsum", stubborn("a z"), stubborn("a a z")), 10_000, **ALL_PAIRS
    ),
    "rougeLsum, words in two lines": Case(
        metric("rougeLsum", lambda n: " ".join(words(n)) + "\nend"), 10_000, **ALL_PAIRS
    ),
    "bleu, one word repeated": Case(metric("bleu", lambda n: "the " * n), 30_000),
    "meteor, one word repeated": Case(metric("meteor", lambda n: "the " * n), 20_000),
    "meteor, one synonym repeated": Case(
        metric("meteor", lambda n: "car " * n, lambda n: "auto " * n), 20_000
    ),
    "followed words, up to their limit": Case(following, 3100, **ALL_PAIRS),
    **{
        f"splitting {piece!r}, characters": Case(splitting(piece), 50_000)
        for piece in ("x", "a. ", '("', " *a", "[a](", "<|", "- a\n", "猫", "e\u0301\u0301", "<s>")
    },
    **{f"reading {f}, rows": Case(reading(f"a.{f}"), 15_000, memory_growth=1) for f in FORMATS},
    "reading one JSON item, characters": Case(long_item, 1_900_000),
    "analyze, sentences of one copy": Case(analysis(long_copy), 300),
    "analyze, the same with tfidf": Case(analysis(long_copy, "tfidf"), 300),
    "analyze, words of one pre-split sentence": Case(analysis(unsplit), 30_000),
    "analyze, one sentence repeated": Case(analysis(loop("The cat sat on the mat. ")), 1000),
    "analyze, one word repeated": Case(analysis(loop("the ")), 10_000),
    "analyze, one word repeated, in overlapping spans": Case(
        analysis(lambda n: (["the " * n], ["the " * (n // 2), "Another text."])), 10_000
    ),
    "analyze, documents that share a sentence": Case(analysis(duplicates), 300),
    "explorer, sentences of one copy": Case(explorer, 200),
}


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def measure(name, factor):
    """Seconds, and the most megabytes held beyond those at the start."""
    warnings.simplefilter("ignore", GenxWarning)
    case = CASES[name]
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        case.make(min(50, case.size // 10))()  # pays for imports
        work = case.make(case.size * factor)
        # Memory that was freed but kept would hide as much new use.
        ctypes.CDLL(None).malloc_trim(0)
        pa.default_memory_pool().release_unused()
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        held, start = megabytes("VmRSS"), time.process_time()
        work()
        return time.process_time() - start, megabytes("VmHWM") - held


def main():
    names = [name for name in CASES if any(word in name for word in sys.argv[1:] or [""])]
    misses = 0
    print("| case | n | seconds at n, 10n | ratio | MB at n, 10n | ratio | met |")
    print("| --- " * 7 + "|")
    # A process for each measurement, so that none profits from another's caches or memory.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names:
            case = CASES[name]
            seconds, memory = zip(*pool.map(partial(measure, name), (1, 10)), strict=True)
            slower = seconds[1] / max(seconds[0], LEAST_SECONDS)
            larger = memory[1] / max(memory[0], LEAST_MB)
            met = (
                slower <= SLACK * case.time_growth
                and larger <= SLACK * case.memory_growth
                and seconds[1] <= case.most_seconds
            )
            misses += not met
            print(
                f"| {name} | {case.size:,} | {seconds[0]:.2f}, {seconds[1]:.2f} | {slower:.1f} "
                f"| {memory[0]:.0f}, {memory[1]:.0f} | {larger:.1f} | {'yes' if met else 'NO'} |",
                flush=True,
            )
    return int(misses > 0 or not names)


if __name__ == "__main__":
    sys.exit(main())
