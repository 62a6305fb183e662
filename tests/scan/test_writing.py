"""A scanned corpus is written again less the dropped rows, a whole shard at a time."""

import gzip
import io
import os
import signal
import subprocess
import sys
import zipfile

import pyarrow.parquet
import pytest

from genx_metric._utils.notes import collecting_notes
from genx_metric.errors import GenxWarning, InputError, StorageError
from genx_metric.inputs import read_documents, write_rows, writing
from genx_metric.inputs.compression import compress, compression_in, decompressing
from genx_metric.inputs.files import File
from genx_metric.inputs.writing import CleanCopy
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus
from tests.scan.reading import save, texts

ROWS = [{"question": f'Is "{n}",\nthen, odd?', "answer": f"Row {n}."} for n in range(50)]


def copy_of(corpus, output):
    return CleanCopy(corpus.source, output, shards=corpus.shards)


def clean(source, output, dropped, workers=2):
    corpus = open_corpus(source)
    out, journal = copy_of(corpus, output), Checkpoint(corpus, "job")
    list(scan_corpus(corpus, texts, journal=journal))
    out.write_without(dropped, checkpoint=journal, workers=workers)
    journal.clear()
    return corpus


def unpacked(path):
    content = path.read_bytes()
    return compression_in(content), decompressing(
        io.BytesIO(content), compression_in(content)
    ).read()


@pytest.mark.parametrize("compression", [None, "gzip", "zstd", "bz2", "xz"])
def test_kept_lines_stay_byte_for_byte(tmp_path, monkeypatch, compression):
    monkeypatch.setattr("genx_metric.inputs.files.CHUNK_BYTES", 64)
    monkeypatch.setattr("genx_metric.inputs.writing._MEMBER_BYTES", 100)
    lines = [b' {"text":"\\u00e9 %d" ,"n":1.10}%s' % (n, b"\r\n"[n % 2 :]) for n in range(20)]
    lines[-1] = lines[-1].strip()

    def file_of(rows):
        return b"\xef\xbb\xbf" + b"".join(
            b"\n" * (n == 5) + lines[n] * (n in rows) for n in range(20)
        )

    whole = file_of(range(20))
    (path := tmp_path / "a.jsonl").write_bytes(
        compress(whole, compression) if compression else whole
    )
    for dropped in ([], [19, 0, 5, 6, 5], range(20)):
        clean(path, tmp_path / "out", list(dropped))
        assert unpacked(tmp_path / "out") == (compression, file_of(set(range(20)) - set(dropped)))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_folder_is_mirrored_as_the_ordinary_writer_mirrors_it(tmp_path, workers):
    names = ["0.arrow", "1.csv", "2.json", "3.jsonl.gz", "4.parquet", "5.tsv", "sub/6.jsonl"]
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for name in names:
        save(ROWS, tmp_path / "in" / name)
    dropped = range(0, 300, 7)
    clean(tmp_path / "in", tmp_path / "out", dropped, workers)
    write_rows(tmp_path / "in", set(range(350)) - set(dropped), tmp_path / "expected")
    assert len(list((tmp_path / "out").rglob("*"))) == len(names) + 1
    for name in names:
        assert unpacked(tmp_path / "out" / name) == unpacked(tmp_path / "expected" / name), name
    assert pyarrow.parquet.read_metadata(tmp_path / "out" / "4.parquet").num_row_groups == 2


def test_archives_pipes_objects_and_other_encodings_are_written_too(tmp_path):
    save(ROWS, path := tmp_path / "a.jsonl")
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as packed:
        packed.write(path, "a.jsonl")
    piped = File.from_pipe(io.BytesIO(gzip.compress(path.read_bytes())), "standard input")
    expected = [document.text for document in read_documents(ROWS[1:-1], turns="all")]
    cases = {"b.zip": archive, "c": archive, "d.jsonl": piped, "e.jsonl.zst": ROWS, "f/": path}
    for name, source in cases.items():
        clean(source, f"{tmp_path}/{name}", [0, 49])
        assert [d.text for d in read_documents(tmp_path / name, turns="all")] == expected
    (path := tmp_path / "western.txt").write_bytes(b"one\ncaf\xe9\nthree\n")
    with pytest.warns(GenxWarning, match="Windows-1252"):
        clean(path, tmp_path / "g.txt", [0])
    assert (tmp_path / "g.txt").read_bytes() == b"caf\xe9\nthree\n"


def test_a_bad_output_or_a_changed_input_is_refused(tmp_path):
    (tmp_path / "in").mkdir()
    save(ROWS, path := tmp_path / "in" / "a.jsonl")
    with pytest.raises(InputError, match="would overwrite"):
        copy_of(open_corpus(path), path)
    with pytest.raises(InputError, match="iterator"):
        copy_of(open_corpus(iter(ROWS)), tmp_path / "b.jsonl")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "notes.txt").touch()
    with pytest.raises(StorageError, match="holds other files"):
        copy_of(open_corpus(path.parent), tmp_path / "other")
    out = copy_of(corpus := open_corpus(path), tmp_path / "b.jsonl")
    list(scan_corpus(corpus, texts))
    save(ROWS[1:], path)
    with pytest.raises(InputError, match="has changed"):
        out.write_without([3])
    assert not (tmp_path / "b.jsonl").exists()


@pytest.mark.parametrize("change", ["same size and time", "new file", "during the writing"])
def test_a_change_that_sizes_and_times_miss_is_refused(tmp_path, monkeypatch, change):
    (tmp_path / "in").mkdir()
    save(ROWS, path := tmp_path / "in" / "a.jsonl")
    status, out = path.stat(), copy_of(corpus := open_corpus(path.parent), tmp_path / "out")
    list(scan_corpus(corpus, texts))

    def swap():
        save(ROWS[::-1], path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    if change == "during the writing":
        write = writing._write_chunks
        monkeypatch.setattr(writing, "_write_chunks", lambda *given: swap() or write(*given))
    else:
        save(ROWS, path.with_stem("b")) if change == "new file" else swap()
    with pytest.raises(InputError, match=r"\.jsonl has changed"):
        out.write_without([3])
    assert not list(tmp_path.glob("out/*"))


def test_making_the_output_first_does_not_use_up_the_readers_notes(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/western.txt").write_bytes(b"one\ncaf\xe9\nthree\n")
    (tmp_path / "in/a.pdf").touch()
    with collecting_notes() as notes:
        CleanCopy(tmp_path / "in", tmp_path / "out")
        with pytest.warns(GenxWarning) as caught:
            list(read_documents(tmp_path / "in"))
    assert [found.kind for found in notes] == ["unread", "caveat", "caveat"]
    assert [str(warning.message) for warning in caught] == notes


def test_a_folder_that_cannot_be_renamed_is_filled_where_it_is(tmp_path, monkeypatch):
    save(ROWS, path := tmp_path / "a.jsonl")
    (output := tmp_path / "out").mkdir()
    monkeypatch.chdir(output)
    clean(path, "./", range(1, 50))
    assert (output / "a.jsonl").read_bytes() == path.read_bytes().splitlines(True)[0]


KILLED = """
import os, signal, sys
from genx_metric.inputs import writing
from tests.scan.test_writing import clean

def write_or_die(chunks, output, tick, write=writing._write_chunks, calls=[]):
    write(chunks, output, tick)
    if calls:
        os.kill(os.getpid(), signal.SIGKILL)
    calls.append(1)

writing._write_chunks = write_or_die
clean(sys.argv[1], sys.argv[2], [1, 51, 101], workers=1)
"""


@pytest.mark.slow
def test_a_killed_run_leaves_only_whole_shards_and_does_not_write_them_again(tmp_path):
    (source := tmp_path / "in").mkdir()
    for name in "abc":
        save(ROWS, source / f"{name}.jsonl")
    output = tmp_path / "out"
    done = subprocess.run([sys.executable, "-c", KILLED, source, output], timeout=300)
    assert done.returncode == -signal.SIGKILL
    assert [path.name for path in output.glob("[a-z]*")] == ["a.jsonl"]
    first = (output / "a.jsonl").stat().st_ino
    clean(source, output, [1, 51, 101])
    assert (output / "a.jsonl").stat().st_ino == first
    save(ROWS[:1] + ROWS[2:], expected := tmp_path / "expected.jsonl")
    assert [path.read_bytes() for path in output.iterdir()] == [expected.read_bytes()] * 3
