"""A corpus of many shards is the same corpus, also when its build was stopped."""

import random
import shutil
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from genx_metric import Index, InputError, StorageError, analyze, demo, find_duplicates
from genx_metric.index import storage
from genx_metric.index.folders import output_lock
from tests.support import (
    ROOT,
    CountingEncoder,
    demo_texts,
    hashed_vectors,
    require,
)

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

TEXTS = demo_texts(demo.CORPUS)
CORPUS = [*TEXTS[:30], ["Pre. Split", ""], "", "Lone \ud800 , “quoted”.", *TEXTS[30:], *TEXTS[:3]]
CORPUS += ['Lone \ud800, "quoted".', *[""] * 90, "The end."]
PREDICTIONS = demo_texts(demo.PREDICTIONS)


@pytest.fixture(scope="module")
def at_once():
    return Index.build(CORPUS, encoder=hashed_vectors)


def assert_same(index, expected):
    arrays = index._corpus.arrays
    for name, array in expected._corpus.arrays.items():
        if name not in ("suffixes", "part_offsets"):
            np.testing.assert_array_equal(arrays[name], array, name, strict=True)
    assert analyze(PREDICTIONS, index) == analyze(PREDICTIONS, expected)


def failing_after(count, seen):
    def encoder(sentences):
        if len(seen) >= count:
            raise KeyboardInterrupt
        seen.extend(sentences)
        return hashed_vectors(sentences)

    return encoder


def stop_a_build(corpus=CORPUS, **options):
    with pytest.raises(KeyboardInterrupt):
        Index.build(corpus, encoder=failing_after(100, seen := []), **options)
    return seen


@pytest.mark.slow
def test_shards_give_the_index_that_one_piece_does(at_once, small_sizes):
    encoder = CountingEncoder()
    index = Index.build(iter(CORPUS), encoder=encoder)
    assert (
        sorted(encoder.seen) == sorted(set(encoder.seen)) == sorted(index._corpus.tables.sentences)
    )
    assert len(index._corpus.arrays["part_offsets"]) > 4
    assert all(isinstance(index._corpus.arrays[n].base, np.memmap) for n in ("vectors", "words"))
    index._corpus.encoder.info = at_once._corpus.encoder_info
    assert_same(index, at_once)
    assert find_duplicates(index) == find_duplicates(at_once)


@pytest.mark.slow
def test_other_processes_split_alike(at_once, small_sizes, monkeypatch):
    monkeypatch.setattr("genx_metric.runtime.executor._FIRST_HERE", 1)
    assert_same(Index.build(CORPUS, encoder=hashed_vectors), at_once)


@pytest.mark.slow
def test_adding_shards_encodes_only_what_is_new(at_once, small_sizes, tmp_path):
    encoder = CountingEncoder()
    Index.build(CORPUS[:25], encoder=encoder, output=tmp_path)
    index = Index.load(tmp_path, encoder=encoder)
    old, encoder.seen = set(index._corpus.tables.sentences), []
    index.add(iter(CORPUS[25:]), output=tmp_path)
    assert sorted(encoder.seen) == sorted(set(at_once._corpus.tables.sentences) - old)
    index = Index.load(tmp_path, encoder=hashed_vectors)
    index._corpus.encoder.info = at_once._corpus.encoder_info
    assert_same(index, at_once)


@pytest.mark.slow
def test_a_failed_add_leaves_the_saved_index_whole_and_resumes(small_sizes, tmp_path):
    seen = []
    index = Index.build(CORPUS[:5], encoder=failing_after(130, seen), output=tmp_path)
    before = analyze(CORPUS[:2], index)
    with pytest.raises(KeyboardInterrupt):
        index.add(CORPUS[5:], output=tmp_path)
    assert analyze(CORPUS[:2], index) == analyze(CORPUS[:2], tmp_path) == before
    grown = Index.load(tmp_path, encoder=failing_after(1000, later := []))
    grown.add(CORPUS[5:], output=tmp_path)
    assert len(grown) == len(CORPUS)
    assert len(set(later) & set(seen)) <= 8 + 8 + 32


CODE = "Finding code and secrets"
KILLED = """
import os, signal, sys
from genx_metric import Index
from tests.index.test_shards import CORPUS
from tests.support import hashed_vectors, use_small_sizes

def watch(step, done, total):
    if step == sys.argv[2] and done >= int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)

use_small_sizes()
Index.build(CORPUS, encoder=hashed_vectors, output=sys.argv[1], progress=watch)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "done", "left_over"),
    [
        ("Splitting", 30, {"Splitting", "Merging", "Sorting words", CODE, "Encoding"}),
        ("Merging", 1000, {"Merging", "Sorting words", CODE, "Encoding"}),
        ("Encoding", 150, {"Encoding"}),
        ("Searching", 1, set()),
    ],
)
def test_a_killed_build_resumes(at_once, small_sizes, tmp_path, step, done, left_over):
    command = [sys.executable, "-c", KILLED, tmp_path, step, str(done)]
    assert subprocess.run(command, cwd=ROOT).returncode == -signal.SIGKILL
    with pytest.raises(StorageError, match=r"not finished.*run it again"):
        analyze(PREDICTIONS, tmp_path)
    steps = {}
    options = {"output": tmp_path, "progress": lambda name, count, _: steps.update({name: count})}
    Index.build(CORPUS, encoder=hashed_vectors, **options)
    assert_same(Index.load(tmp_path, encoder=hashed_vectors), at_once)
    assert steps.get("Splitting", 0) <= len(CORPUS) - 30
    if step in ("Encoding", "Searching"):
        assert steps["Encoding"] <= at_once.sentence_count - 128
    assert steps.keys() - {"Searching"} == left_over | {"Encoding"}
    assert not (tmp_path / ".genx-build").exists()


FULL_DISK = """
import subprocess, sys
from genx_metric import Index, StorageError
from tests.index.test_shards import CORPUS
from tests.support import hashed_vectors, use_small_sizes

use_small_sizes()
disk, copy = sys.argv[1:]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20k", "none", disk], check=True)
for size in range(40, 2000, 20):
    try:
        Index.build(CORPUS, encoder=hashed_vectors, output=f"{disk}/index")
        break
    except StorageError as error:
        print(error)
        subprocess.run(["mount", "-o", f"remount,size={size}k", disk], check=True)
Index.load(f"{disk}/index").save(copy)
"""


@pytest.mark.slow
def test_a_build_resumes_wherever_the_disk_fills_up(at_once, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount"]
    trial = [*private, "mount", "-t", "tmpfs", "none", disk]
    possible = shutil.which("unshare") and not subprocess.run(trial).returncode
    require(possible, "a small disk cannot be mounted here")
    command = [*private, sys.executable, "-c", FULL_DISK, disk, tmp_path / "copy"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    errors = done.stdout.splitlines()
    assert len(errors) > 10 and all("No space left on device" in line for line in errors)
    assert "run the same build again" in errors[5]
    assert_same(Index.load(tmp_path / "copy", encoder=hashed_vectors), at_once)


def test_a_build_without_an_output_resumes_from_the_cache(small_sizes, tmp_path, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path))
    first, second = stop_a_build(), []
    index = Index.build(CORPUS, encoder=failing_after(1000, second))
    assert len(first) + len(second) == index.sentence_count + 8
    assert not list(tmp_path.rglob("*.npy"))


@pytest.mark.slow
def test_a_resumed_build_takes_nothing_that_is_garbled(at_once, small_sizes, tmp_path):
    stop_a_build(output=tmp_path / "stopped")
    rng = random.Random(0)
    for number, file in enumerate(sorted((tmp_path / "stopped").glob(".genx-build/*/*"))[::3]):
        folder = shutil.copytree(tmp_path / "stopped", tmp_path / str(number))
        data = bytearray(file.read_bytes())
        data[(cut := rng.randrange(len(data)))] ^= 1
        (folder / file.relative_to(tmp_path / "stopped")).write_bytes(
            rng.choice([data, data[:cut], data[:-1]])
        )
        index = Index.build(CORPUS, encoder=failing_after(1000, []), output=folder)
        for name in ("text_bytes", "places", "words", "vectors", "sentence_places"):
            np.testing.assert_array_equal(index._corpus.arrays[name], at_once._corpus.arrays[name])


@pytest.mark.slow
def test_a_resumed_build_notices_another_corpus_or_function(small_sizes, tmp_path):
    def build(corpus, function, **options):
        return Index.build(corpus, encoder=lambda texts: function(texts), **options)

    changed = [*CORPUS[:20], "Something else.", *CORPUS[21:]]
    for corpus, function in [(changed, hashed_vectors), (CORPUS, lambda s: -hashed_vectors(s))]:
        with pytest.raises(KeyboardInterrupt):
            build(CORPUS, failing_after(100, []), output=tmp_path)
        assert_same(build(corpus, function, output=tmp_path), build(corpus, function))


@pytest.mark.slow
def test_a_build_never_writes_into_the_files_of_the_saved_index(small_sizes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # as if killed between saving and clearing up
        patch.setattr(shutil, "rmtree", lambda *args, **options: None)
        expected = analyze(PREDICTIONS, Index.build(CORPUS, encoder="tfidf", output=tmp_path))
    with pytest.raises(KeyboardInterrupt):
        Index.build(CORPUS[:-1], encoder="tfidf", output=tmp_path, progress=stop_at("Searching"))
    assert analyze(PREDICTIONS, tmp_path) == expected


def stop_at(name):
    def watch(step, done, total):
        if step == name:
            raise KeyboardInterrupt

    return watch


def test_a_late_bad_row_is_found_before_any_encoding(small_sizes):
    with pytest.raises(InputError, match=f"ow {len(CORPUS)}"):
        Index.build([*CORPUS, 3], encoder=(encoder := CountingEncoder()))
    assert not encoder.seen


def test_building_over_an_index_reuses_its_vectors(demo_index, tmp_path):
    demo_index.save(tmp_path)
    calls = []
    Index.build([*TEXTS[5:], "A new one."], output=tmp_path, progress=lambda *c: calls.append(c))
    assert [call for call in calls if call[0] == "Encoding"] == [("Encoding", 1, 1)]


@pytest.mark.slow
def test_a_build_holds_a_few_shards_of_text_at_a_time(monkeypatch):
    monkeypatch.setattr("genx_metric.index.shards.SHARD_SIZE", 100_000)
    monkeypatch.setattr("genx_metric.runtime.executor._FIRST_HERE", 1000)
    texts = (f"Text {number} is{' ' * 20_000}wide." for number in range(500))
    tracemalloc.start()
    with pytest.raises(KeyboardInterrupt):
        Index.build(texts, encoder=hashed_vectors, progress=stop_at("Encoding"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def test_a_large_file_is_checked_once_and_again_when_it_changes(at_once, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "ALWAYS_CHECKED_BYTES", 100)
    at_once.save(tmp_path / "first")
    real, checked = storage.checksum, []
    monkeypatch.setattr(storage, "checksum", lambda a: checked.append(a.nbytes > 100) or real(a))
    Index.load(tmp_path / "first")
    assert not any(checked)
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    Index.load(copy)
    assert any(checked)
    checked.clear()
    Index.load(copy)
    assert not any(checked)
    with next(copy.glob("vectors.*")).open("r+b") as file:
        file.seek(500)
        file.write(b"oops")
    with pytest.raises(StorageError, match=r"vectors.*has changed"):
        Index.load(copy)


@pytest.mark.slow
def test_a_small_addition_to_a_large_index_is_built_on_disk(small_sizes):
    index = Index.build(CORPUS, encoder=hashed_vectors).add(["One more."])
    assert isinstance(index._corpus.arrays["vectors"].base, np.memmap)


@pytest.mark.slow
def test_vectors_are_not_resumed_for_the_same_documents_split_otherwise(
    at_once, small_sizes, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(
            "genx_metric.text.sentences._enclosed_starts", lambda text, *_: [1] * ("Forty" in text)
        )
        stop_a_build(CORPUS[::-1], output=tmp_path)
    monkeypatch.setattr("genx_metric.index.encoding.same_vectors", lambda *_: True)
    index = Index.build(CORPUS, encoder=failing_after(1000, []), output=tmp_path)
    np.testing.assert_array_equal(
        index._corpus.arrays["vectors"], at_once._corpus.arrays["vectors"]
    )


def test_bad_input_leaves_no_shards_behind(small_sizes, tmp_path):
    with pytest.raises(InputError):
        Index.build([*CORPUS, 3], encoder="tfidf", output=tmp_path)
    assert not list(tmp_path.rglob("*.npy"))


@pytest.mark.slow
def test_an_addition_keeps_the_work_of_a_stopped_build(small_sizes, tmp_path, capsys):
    index = Index.build(CORPUS[:3], encoder=hashed_vectors, output=tmp_path)
    first = stop_a_build(output=tmp_path)
    index.add(CORPUS[3:20], output=tmp_path)
    assert "Resuming" not in capsys.readouterr().err
    index = Index.build(CORPUS, encoder=failing_after(1000, second := []), output=tmp_path)
    assert len(first) + len(second) == index.sentence_count + 8
    assert capsys.readouterr().err.count("Resuming") == 1


@pytest.mark.slow
def test_commands_that_add_at_once_take_turns(tmp_path):
    Index.build(TEXTS[:3], encoder="tfidf", output=tmp_path)
    command = [sys.executable, "-m", "genx_metric", "index", "-o", tmp_path, "--add"]
    batches = demo.HELD_OUT, demo.PREDICTIONS
    with output_lock(tmp_path):
        runs = [subprocess.Popen([*command, path], stderr=subprocess.PIPE) for path in batches]
        assert all(b"Waiting for another process" in run.stderr.readline() for run in runs)
        Index.build(TEXTS[:5], encoder="tfidf", output=tmp_path)
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    assert len(Index.load(tmp_path)) == 5 + sum(len(demo_texts(path)) for path in batches)
