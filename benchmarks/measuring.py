"""What the benchmarks share: clocks, memory, targets, and the ACL job."""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from threading import Event, Thread

import numpy as np

from genx_metric import Index
from tests.support import shared_path, shared_rows


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def timed(function, *args, **options):
    started = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - started, result


def check(name, detail, value, target):
    met = value >= target[1] if target[0] == ">=" else value <= target[1]
    print(f"{name}: {detail} = {value:.6g}, target {target[0]} {target[1]:.6g}", flush=True)
    return met


class Peak:
    """The most that a function gives, asked every 20 ms while a block runs."""

    def __init__(self, measure):
        self.value, self._measure, self._done = 0, measure, Event()
        self._thread = Thread(target=self._watch)

    def _watch(self):
        while not self._done.wait(0.02):
            self.value = max(self.value, self._measure())

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._done.set()
        self._thread.join()


def memory_of_children(process="self"):
    """Bytes that all the processes below one hold, mapped files aside. It needs Linux."""
    total = 0
    with suppress(OSError, IndexError):  # A process may end at any time.
        for children in Path("/proc", process, "task").glob("*/children"):
            for child in children.read_text().split():
                status = Path("/proc", child, "status").read_text()
                total += 1024 * int(status.split("RssAnon:")[1].split()[0])
                total += memory_of_children(child)
    return total


def acl_index(folder):
    """The exact index of the ACL abstracts, which is built the first time."""
    if not (folder / "acl" / "genx-index.json").exists():
        Index.build(shared_path("acl/train.jsonl.gz"), output=folder / "acl", device="cpu")
    return Index.load(folder / "acl", device="cpu")


def acl_predictions():
    return [row["text"] for row in shared_rows("acl/test")[:600]]


def distances(report):
    """Each scored sentence's distance from its nearest neighbour."""
    return np.array([s.distance for d in report.documents for s in d.sentences if s.neighbors])
