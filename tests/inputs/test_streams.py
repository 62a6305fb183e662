import bz2
import gzip
import json
import lzma
import random
import subprocess
from dataclasses import replace
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs import files, read_documents, write_rows
from genx_metric.inputs.files import File
from tests.support import require_program

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("padding", [0, 4, 2**17])
def test_every_stream_is_read_whatever_pads_them(ending, padding, save, texts):
    data = b"".join(PACKERS[ending](part) + bytes(padding) for part in (b"a\n", b"", b"b\n"))
    assert texts(save(f"a.txt.{ending}", data)) == ["a", "b"]


@pytest.mark.parametrize("ending", PACKERS)
def test_whatever_else_follows_a_stream_is_an_error(ending, save, refusal):
    first, second = PACKERS[ending](b"a\n"), PACKERS[ending](b"b\n" * 99)
    for rest in (b"XX" + second[2:], second[:-3], second[:1], b"junk", bytes(8) + b"junk"):
        assert "damaged or cut short" in refusal(save(f"a.txt.{ending}", first + rest))


def test_zstd_with_the_longest_window_is_read(save, texts):
    command = [require_program("zstd"), "--long=31"]
    packed = subprocess.run(command, input=b"a\nb\n", capture_output=True, check=True).stdout
    skippable = b"\x50\x2a\x4d\x18\x01\0\0\0x"
    assert texts(save("a.txt.zst", skippable + packed)) == ["a", "b"]


@given(
    lines=st.lists(st.text("aé😀\u2028", max_size=5), max_size=8),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    chunk_bytes=st.integers(4, 12),
)
def test_lines_are_the_same_wherever_the_bytes_are_cut(
    lines, end, encoding, chunk_bytes, tmp_path_factory
):
    path = tmp_path_factory.getbasetemp() / "cut.txt"
    path.write_bytes("".join(line + end for line in lines).encode(encoding))
    with mock.patch.object(files, "CHUNK_BYTES", chunk_bytes):
        assert [document.text for document in read_documents(path)] == lines


def test_windows_1252_is_found_late_in_a_file_and_written_back(save, texts, refusal, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 16)
    source = save("a.txt", b"abc\n" * 7 + b"Caf\xe9\nend\n")
    with pytest.warns(GenxWarning, match="Windows-1252"):
        assert texts(source) == ["abc"] * 7 + ["Café", "end"]
    write_rows(source, [0, 7], output := source.with_stem("out"))
    assert output.read_bytes() == b"abc\nCaf\xe9\n"
    assert "line 8: these bytes" in refusal(save("b.txt", b"abc\n" * 7 + "这是句子".encode("gbk")))


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.jsonl.gz", "a.json", "a.csv"])
def test_a_file_is_read_to_its_end_once(name, save, texts, monkeypatch):
    rows = [{"text": random.Random(number).randbytes(500).hex()} for number in range(500)]
    lines = [json.dumps(row) if "json" in name else row["text"] for row in rows]
    content = (
        json.dumps(rows) if name == "a.json" else "text\n" * ("csv" in name) + "\n".join(lines)
    )
    path = save(name, gzip.compress(content.encode()) if "gz" in name else content)
    monkeypatch.setattr(files, "CHUNK_BYTES", 2**16)
    with path.open("rb") as first:
        size, ends = len(first.read()), []

    def watched():
        file = path.open("rb")
        close = file.close
        file.close = lambda: (file.closed or ends.append(file.tell()), close())
        return file

    assert texts(replace(File.at(path), open=watched)) == [row["text"] for row in rows]
    assert ends.count(size) == 1


def test_a_bomb_behind_ordinary_text_is_refused_before_its_rows_are_made(save, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 2**14)
    start = gzip.compress(random.Random(0).randbytes(2**14).hex().encode() + b"\n")
    documents = read_documents(save("a.txt.gz", start + gzip.compress(b"\n" * 2**20) * 80))
    with pytest.raises(InputError, match="500 times its size"):
        for number, _ in enumerate(documents):
            assert number < 2**16


def test_nothing_may_follow_an_array_of_rows(save, refusal):
    assert "line 2: more follows" in refusal(save("a.json", '[{"text": "a"}]\n[{"text": "b"}]'))
