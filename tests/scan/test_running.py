"""Workers, progress and resuming."""

import json
import os
import shutil
import subprocess
import sys
import threading
import warnings

import pyarrow
import pytest

from genx_metric._utils.notes import collecting_notes
from genx_metric._utils.progress import reporting
from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs.compression import compress
from genx_metric.scan import running
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus
from tests.scan.reading import texts, use_small_pieces
from tests.support import ROOT, require


@pytest.fixture
def shards(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch)
    (folder := tmp_path / "shards").mkdir()
    for name in ("a.jsonl", "b.jsonl.gz", "c.jsonl"):
        rows = [{"text": f"{name} {n}", "padding": "w" * 25} for n in range(100)]
        lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
        (folder / name).write_bytes(compress(lines, "gzip") if "gz" in name else lines)
    return folder


def run(source, job=texts, *, key=None, **options):
    corpus = open_corpus(source)
    done = list(scan_corpus(corpus, job, journal=key and Checkpoint(corpus, key), **options))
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


def process_of(batches):
    return os.getpid()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "least", "is_here"),
    [
        ("a b", 1000, True),
        ("<p>a</p><p>b</p>", 1000, False),
        ("<p>a</p><p>b</p>", 10**6, True),
    ],
)
def test_many_rows_that_need_python_go_to_processes(shards, monkeypatch, text, least, is_here):
    monkeypatch.setattr(running, "_WORTH_PROCESSES", least)
    (path := shards / "a.jsonl").write_text((json.dumps({"text": text}) + "\n") * 200)
    done, _ = run(path, process_of, workers=2)
    assert {piece.value == os.getpid() for piece in done} == {is_here}


@pytest.mark.slow
@pytest.mark.parametrize(("least", "is_here"), [(3000, False), (10**6, True)])
def test_so_do_those_of_a_table_in_memory(shards, monkeypatch, least, is_here):
    monkeypatch.setattr(running, "_WORTH_PROCESSES", least)
    table = pyarrow.Table.from_batches(
        [pyarrow.record_batch({"text": ["<p>a</p><p>b</p>"] * 60})] * 9
    )
    done, _ = run(table, process_of, workers=2)
    assert {piece.value == os.getpid() for piece in done} == {is_here}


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
    for path in cache.glob("scans/*/*/records.npy"):
        path.write_bytes(path.read_bytes()[:-1])
    assert run(shards, job := Noting(), key="job") == run(shards)
    assert job.shards == set("abc")


def test_a_scan_goes_on_without_a_cache_folder(shards, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(shards / "a.jsonl"))
    with pytest.warns(GenxWarning, match="could not be resumed"):
        assert run(shards, key="job") == run(shards)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_scan_goes_on_when_its_cache_is_deleted(shards, monkeypatch, count, is_resumed):
    monkeypatch.setenv("GENX_CACHE", str(cache := shards.parent / "cache"))
    expected, _ = run(shards, key="job" if is_resumed else None, workers=count)
    corpus, found = open_corpus(shards), []
    checkpoint = Checkpoint(corpus, "job")
    with warnings.catch_warnings(action="ignore", category=GenxWarning):
        for done in scan_corpus(corpus, texts, journal=checkpoint, workers=count):
            found.append(done)
            shutil.rmtree(cache, ignore_errors=True)
    checkpoint.clear()
    assert found == expected


def test_records_that_cannot_be_decoded_are_made_again(shards, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(running.Codec, "encode", lambda *_: b'{"Other": []}')
        expected, _ = run(shards, key="job")
    found, _ = run(shards, key="job")
    assert [t for done in found for t in done.value] == [t for done in expected for t in done.value]


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_a_resumed_shard_keeps_its_notes(shards):
    (shards / "b2.jsonl").write_bytes('{"text": "café au lait"}\n'.encode("cp1252"))
    with collecting_notes() as first:
        run(shards, key="job")
    with collecting_notes() as second:
        run(shards, job := Noting(), key="job")
    assert not job.shards
    assert first and [(n, n.kind) for n in second] == [(n, n.kind) for n in first]


SMALL_DISK = """
import os, subprocess, sys, warnings
from genx_metric.scan import running
from tests.scan.test_running import run

running._PIECE_BYTES = 1024
shards, disk = sys.argv[1:]
os.environ["GENX_CACHE"] = f"{disk}/cache"
for options in ("size=4k", "size=8k", "size=20k", "nr_inodes=2", "nr_inodes=6", "ro"):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", disk], check=True)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert run(shards, key="job") == run(shards, key="job") == run(shards)
    assert any("could not be resumed" in str(one.message) for one in caught), options
"""


@pytest.mark.slow
def test_a_scan_goes_on_when_its_cache_is_full_or_read_only(shards):
    (disk := shards.parent / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount"]
    trial = [*private, "mount", "-t", "tmpfs", "none", disk]
    possible = shutil.which("unshare") and not subprocess.run(trial).returncode
    require(possible, "a small disk cannot be mounted here")
    command = [*private, sys.executable, "-c", SMALL_DISK, shards, disk]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
