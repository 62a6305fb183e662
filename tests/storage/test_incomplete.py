"""A folder passes for complete only if it is, whatever stops a run and whoever else writes it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest

from genx_metric.errors import InputError, StorageError
from genx_metric.inputs import output_folder, read_documents, write_rows, writing
from genx_metric.inputs.writing import CleanCopy
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus
from tests.scan.reading import texts

NAMES = ["a.jsonl", "b.jsonl", "deep/c.jsonl"]
FIRSTS, SECONDS = [0, 2, 4], [1, 3, 5]


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    for name in NAMES:
        (tmp_path / "in" / name).write_text('{"text": "first"}\n{"text": "second"}\n')
    return tmp_path / "in"


@pytest.fixture(params=["disk", "s3", "memory"])
def output(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket") + "/out"
    return str(tmp_path / "out") if request.param == "disk" else f"memory://{tmp_path.name}/out"


def prepared(source, output, dropped, cache=True):
    """A run that has scanned, and a function that has it write."""
    corpus = open_corpus(source)
    copy = CleanCopy(corpus.source, output, shards=corpus.shards)
    journal = Checkpoint(corpus, "job") if cache else None
    list(scan_corpus(corpus, texts, journal=journal))
    return lambda: copy.write_without(dropped, checkpoint=journal, workers=1)


def contents(output):
    """The text of each file in sight, or "marker"."""
    store, path = fsspec.url_to_fs(output)
    store.invalidate_cache()
    names = [name.removeprefix(f"{path}/") for name in store.find(path)]
    return [
        "marker"
        if name.startswith("GENX-INCOMPLETE")
        else json.loads(store.cat(f"{path}/{name}"))["text"]
        for name in sorted(names)
        if not name.startswith(".")
    ]


def at_call(monkeypatch, module, name, number, action):
    """Do something before a function's call of that number, and give a list of the calls."""
    real, calls = getattr(module, name), []

    def call(*given):
        calls.append(given)
        if len(calls) == number:
            action()
        return real(*given)

    monkeypatch.setattr(module, name, call)
    return calls


def interrupt():
    raise KeyboardInterrupt


def assert_refused(output):
    for name in (output, f"{output}/*.jsonl", output.rpartition("/")[0] + "/ou[t]"):
        with pytest.raises(InputError, match=r"is incomplete.*run its command again"):
            list(read_documents(name))


@pytest.mark.slow
def test_a_stopped_first_run_is_marked_refused_and_resumed(source, output, monkeypatch):
    calls = at_call(monkeypatch, writing, "_fill", 3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        prepared(source, output, FIRSTS)()
    assert contents(output) == ["marker", "second", "second"]
    assert_refused(output)
    assert len(list(read_documents(f"{output}/a.jsonl"))) == 1
    prepared(source, output, FIRSTS)()
    assert (contents(output), len(calls)) == (["second"] * 3, 4)


@pytest.mark.slow
def test_a_run_with_other_findings_keeps_nothing_of_a_stopped_one(source, output, monkeypatch):
    for dropped, number, left in ((FIRSTS, 3, ["second"] * 2), (SECONDS, 2, ["first"])):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            at_call(patch, writing, "_fill", number, interrupt)
            prepared(source, output, dropped)()
        assert contents(output) == ["marker", *left]


@pytest.mark.slow
@pytest.mark.parametrize("cache", [True, False])
def test_a_stopped_replacement_leaves_the_earlier_copy(source, output, monkeypatch, cache):
    prepared(source, output, FIRSTS)()
    calls = at_call(monkeypatch, writing, "_fill", 3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        prepared(source, output, SECONDS, cache)()
    assert [document.text for document in read_documents(output)] == ["second"] * 3
    store, path = fsspec.url_to_fs(output.rpartition("/")[0])
    assert any(".genx-next" in name for name in store.find(path)) == cache
    prepared(source, output, SECONDS, cache)()
    assert (contents(output), len(calls)) == (["first"] * 3, 4 if cache else 6)
    assert not any(".genx-next" in name for name in store.find(path, withdirs=True))


@pytest.mark.slow
def test_a_stop_among_the_last_moves_leaves_no_mix(source, output, monkeypatch):
    prepared(source, output, FIRSTS)()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output_folder, "_REQUESTS_AT_ONCE", 1)
        at_call(patch, output_folder, "_move", 2, interrupt)
        prepared(source, output, SECONDS)()
    assert contents(output) == ["marker", "first"]
    assert_refused(output)
    prepared(source, output, SECONDS)()
    assert contents(output) == ["first"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", ".jsonl"])
def test_of_two_runs_at_once_the_later_fails_and_spoils_nothing(source, output, ending):
    first, second = (prepared(source, output + ending, rows) for rows in (FIRSTS, SECONDS))
    third = CleanCopy(source, output + ending)
    first()
    for late in (second, lambda: third.write(FIRSTS)):
        with pytest.raises(StorageError, match="Another run is writing"):
            late()
    assert [document.text for document in read_documents(output + ending)] == ["second"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("replaces", [False, True])
def test_a_run_that_comes_and_goes_during_another_leaves_no_unmarked_mix(
    source, output, monkeypatch, replaces
):
    if replaces:
        write_rows(source, FIRSTS, output)

    def other_run():
        if "://" in output:  # Without locks, it takes the first for a killed run.
            prepared(source, output, SECONDS)()
            return
        with pytest.raises(StorageError, match="Another run is writing"):
            prepared(source, output, SECONDS)()

    at_call(monkeypatch, writing, "_fill", 2, other_run)
    if "://" not in output:
        prepared(source, output, FIRSTS)()
        assert contents(output) == ["second"] * 3
        return
    with pytest.raises(StorageError, match="Another run is writing"):
        prepared(source, output, FIRSTS)()
    if replaces:
        assert contents(output) == ["first"] * 3
    else:
        assert_refused(output)


def test_a_replaced_shard_keeps_its_permissions(source, tmp_path):
    prepared(source, tmp_path / "out", FIRSTS)()
    (tmp_path / "out/a.jsonl").chmod(0o600)
    prepared(source, tmp_path / "out", SECONDS)()
    assert (tmp_path / "out/a.jsonl").stat().st_mode & 0o777 == 0o600


def test_folders_are_listed_no_more_often_for_more_shards(source, tmp_path, monkeypatch):
    counts = []
    for count in (4, 40):
        for n in range(count):
            (source / f"{n}.jsonl").write_text('{"text": "a"}\n')
        with monkeypatch.context() as patch:
            calls = at_call(patch, os, "scandir", 0, None), at_call(patch, os, "listdir", 0, None)
            prepared(source, tmp_path / f"out-{count}", [0], cache=False)()
        counts.append(sum(map(len, calls)))
    assert counts[0] == counts[1] > 0


KILLED = """
import sys
from genx_metric.inputs.writing import CleanCopy
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import open_corpus

corpus = open_corpus(sys.argv[1])
for shard in corpus.shards:
    shard.rows = 2
copy = CleanCopy(corpus.source, sys.argv[2], shards=corpus.shards)
copy.write_without([], checkpoint=Checkpoint(corpus, "job"), workers=1)
"""


@pytest.mark.slow
def test_a_run_that_is_killed_during_an_upload_resumes(source, server, bucket, tmp_path):
    server.files.put(str(source), f"{bucket}/in", recursive=True)
    uploads = []

    def kill_at_second_shard(method, path):
        uploads.extend([Path(path).name] * (method == "PUT" and path.endswith(".jsonl")))
        if uploads[1:] and run.poll() is None:
            run.kill()
            return "RequestTimeout", "The body did not come."
        return None

    server.before_answer = kill_at_second_shard
    command = [sys.executable, "-c", KILLED, f"{bucket}/in", f"{bucket}/out"]
    run = subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert run.wait(300) == -signal.SIGKILL
    marker, shard = server.files.find(f"{bucket}/out")
    assert "/GENX-INCOMPLETE" in marker
    assert server.files.cat(shard) == (source / "a.jsonl").read_bytes()
    prepared(f"{bucket}/in", f"{bucket}/out", [])()
    assert uploads == ["a.jsonl", "b.jsonl", "b.jsonl", "c.jsonl"]
    assert len(list(read_documents(f"{bucket}/out"))) == 6
