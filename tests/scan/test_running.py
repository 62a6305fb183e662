"""Workers, progress and resuming."""

import json
import os
import threading
import time

import pytest

from genx_metric._utils import cores
from genx_metric._utils.progress import reporting
from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs.compression import compress
from genx_metric.scan import workers
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.journal import Journal
from genx_metric.scan.running import scan_corpus
from tests.scan.reading import texts, use_small_pieces


@pytest.fixture
def shards(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch)
    (folder := tmp_path / "shards").mkdir()
    for name in ("a.jsonl", "b.jsonl.gz", "c.jsonl"):
        rows = [{"text": f"{name} {n}", "title": "word " * 5} for n in range(100)]
        lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
        (folder / name).write_bytes(compress(lines, "gzip") if "gz" in name else lines)
    return folder


def run(source, job=texts, *, key=None, **options):
    corpus = open_corpus(source)
    done = list(scan_corpus(corpus, job, journal=key and Journal(corpus, key), **options))
    return done, corpus.unread


def test_one_file_is_divided_among_threads_that_work_at_once(shards):
    together, met = threading.Barrier(2, timeout=60), set()

    def job(batches):
        if threading.get_ident() not in met:
            met.add(threading.get_ident())
            together.wait()
        return texts(batches)

    assert run(shards / "a.jsonl", job, workers=2) == run(shards / "a.jsonl", workers=1)
    assert len(met) == 2


def test_a_piece_knows_its_file_and_its_row_there(shards):
    for done in run(shards, workers=2)[0]:
        assert done.value[0] == f"{os.path.relpath(done.file, shards)} {done.first_file_row}"


def blocking(task):
    time.sleep(0.02)
    return task, os.getpid()


def test_work_that_blocks_threads_moves_to_processes(monkeypatch):
    monkeypatch.setattr(workers, "_BLOCKED_SECONDS", 0.005)
    monkeypatch.setattr(workers, "_BLOCKED_SHARE", 0.001)
    steps = [(n, n if n % 5 else None) for n in range(20)]
    found = list(workers.Workers(2).map(blocking, steps))
    assert [(tag, result and result[0]) for tag, result in found] == steps
    assert found[1][1][1] == os.getpid() != found[-1][1][1]


def test_a_long_task_ends_when_its_result_is_no_longer_wanted():
    started, ended = threading.Event(), []

    def work(task):
        if task == 1:
            return started.wait(60)
        started.set()
        for _ in range(6000):
            workers.raise_if_stopped()
            time.sleep(0.01)
        return ended.append(task)

    results = workers.Workers(2).map(work, [(1, 1), (2, 2)])
    assert next(results) == (1, True)
    results.close()
    assert not ended


def test_few_pieces_are_read_ahead():
    taken = []
    steps = ((n, taken.append(n) or n) for n in range(1, 100))
    for tag, _ in workers.Workers(2).map(abs, steps):
        assert len(taken) <= tag + 5


def test_progress_counts_the_stored_bytes(shards):
    counts = []
    with reporting(lambda name, done, total: counts.append((done, total))):
        run(shards, workers=1)
    size = sum(path.stat().st_size for path in shards.iterdir())
    assert counts == sorted(set(counts))
    assert len(counts) > 10
    assert counts[-1] == (size, size)


@pytest.mark.parametrize("count", [0, -1, 1.5, True])
def test_a_bad_number_of_workers_is_refused(count):
    with pytest.raises(InputError, match="whole number from 1"):
        run(["a"], workers=count)


@pytest.mark.parametrize(
    ("group", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("2:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
    ],
)
def test_a_containers_cpu_quota_limits_the_cores(tmp_path, monkeypatch, group, files, quota):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": group, **named}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    found = cores.cpu_quota(tmp_path)
    monkeypatch.setattr(cores, "cpu_quota", lambda: found)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.core_count() == (quota or 64)


class Noting:
    """A job that notes the shards that it is given, and fails at one."""

    def __init__(self, fatal=None):
        self.shards, self.fatal = set(), fatal

    def __call__(self, batches):
        found = texts(batches)
        self.shards.update(text[0] for text in found)
        if self.fatal in found:
            raise RuntimeError("stopped")
        return found


@pytest.mark.parametrize("count", [1, 2])
def test_a_stopped_scan_resumes_at_the_shard(shards, count):
    with pytest.raises(RuntimeError, match="stopped"):
        run(shards, Noting("c.jsonl 60"), key="job", workers=count)
    assert run(shards, job := Noting(), key="job", workers=count) == run(shards, workers=count)
    assert job.shards == {"c"}


def test_nothing_is_resumed_for_another_job_or_changed_or_damaged_files(shards, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(cache := shards.parent / "cache"))
    run(shards, key="job")
    run(shards, job := Noting(), key="other job")
    assert job.shards == set("abc")
    (shards / "c.jsonl").write_text('{"text": "changed"}\n')
    assert run(shards, job := Noting(), key="job") == run(shards)
    assert job.shards == {"c"}
    for path in cache.glob("scans/*/*"):
        path.write_bytes(path.read_bytes()[:-1])
    assert run(shards, job := Noting(), key="job") == run(shards)
    assert job.shards == set("abc")


def test_a_scan_goes_on_without_a_cache_folder(shards, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(shards / "a.jsonl"))
    with pytest.warns(GenxWarning, match="could not be resumed"):
        assert run(shards, key="job") == run(shards)
