import gzip
import json
import os

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from genx_metric.errors import InputError, StorageError
from genx_metric.inputs import write_rows
from genx_metric.inputs.writing import CleanCopy

FRAME = pd.DataFrame({"id": ["007", "b", "c"], "text": ["a", "b", "c"], "n": [1.5, 2.0, None]})


@pytest.mark.parametrize(
    ("ending", "before", "dropped", "after"),
    [
        (".txt", "é\r\n", "\r\n", "c\u2028"),
        (".jsonl", '{"text":"é","n":1.10}\n\n', '{"text": "b"}\n', '{ "text": "\\u0063" }\n'),
        (".csv", 'Title\r\nid;text\r\n007;"é"\r\n\r\n', '2;"b\nb"\r\n', "3;NA"),
        (".tsv", "id\ttext\n1\té\n", '2\t"b" c\n', "3\tc\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_kept_lines_are_copied_byte_for_byte(ending, before, dropped, after, encoding, save):
    source = save("in" + ending, (before + dropped + after).encode(encoding, "replace"))
    write_rows(source, {2, 0}, output := source.with_stem("out"))
    assert output.read_bytes() == (before + after).encode(encoding, "replace")


@pytest.mark.parametrize("orient", ["records", "columns", "split", "index"])
def test_json_keeps_its_layout(orient, save):
    source = save("in.json", FRAME.to_json(orient=orient))
    write_rows(source, [0, 2], output := source.with_stem("out"))
    assert json.loads(output.read_text()) == json.loads(FRAME.iloc[[0, 2]].to_json(orient=orient))


def test_json_numbers_and_surrogates_are_unchanged(save):
    row = '{"text": "\\ud800", "n": 0.10000000000000000001}'
    source = save("in.json", f'[{row}, {{"text": "b"}}]')
    write_rows(source, [0], output := source.with_stem("out"))
    assert output.read_text() == f"[{row}]\n"


@pytest.mark.parametrize(
    ("ending", "write", "read"),
    [
        (".parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        (".feather", pd.DataFrame.to_feather, pd.read_feather),
        (".xlsx", lambda f, p: f.to_excel(p, index=False), pd.read_excel),
    ],
)
def test_binary_tables_keep_every_column_and_type(ending, write, read, tmp_path):
    write(FRAME, source := tmp_path / f"in{ending}")
    write_rows(source, [0, 2], output := tmp_path / f"out{ending}")
    pd.testing.assert_frame_equal(read(output), FRAME.iloc[[0, 2]].reset_index(drop=True))


def test_parquet_keeps_its_codec_and_counts_rows_across_batches(tmp_path):
    table = pa.table({"text": [str(n) for n in range(2500)]})
    pq.write_table(table, source := tmp_path / "in.parquet", compression="zstd")
    write_rows(source, [5, 2400], output := tmp_path / "out.parquet")
    assert pq.read_table(output)["text"].to_pylist() == ["5", "2400"]
    assert pq.read_metadata(output).row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("out.txt.gz", b"\x1f\x8b"),
        ("out", b"\x1f\x8b"),
        ("out.txt", b"b\n"),
        ("out.txt.zst", b"\x28\xb5"),
        ("out.txt.xz", b"\xfd7z"),
    ],
)
def test_compression_is_the_inputs_unless_the_name_says_otherwise(name, start, save, texts):
    source = save("in.txt.gz", gzip.compress(b"a\nb\n"))
    write_rows(source, [1], output := source.with_name(name))
    assert output.read_bytes().startswith(start)
    assert texts(output) == ["b"]


def test_folders_and_data_sets_become_one_file(save, tmp_path, pairs):
    save("texts/a.txt", "one")
    save("texts/b.txt", "two")
    write_rows(tmp_path / "texts", [1], tmp_path / "out.jsonl")
    assert pairs(tmp_path / "out.jsonl") == [("b.txt", "two")]
    dataset = datasets.Dataset.from_pandas(FRAME).select([2, 0])
    dataset.save_to_disk(tmp_path / "set")
    for source in (dataset, tmp_path / "set"):
        write_rows(source, [1], tmp_path / "out.parquet")
        write_rows(source, [1], tmp_path / "out.jsonl")
        assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [dataset[1]]
        assert json.loads((tmp_path / "out.jsonl").read_text()) == dataset[1]


def test_the_input_is_never_overwritten(save, tmp_path):
    source = save("data/in.jsonl", '"a"')
    (tmp_path / "soft.jsonl").symlink_to(source)
    (tmp_path / "hard.jsonl").hardlink_to(source)
    for name in ("data/in.jsonl", "soft.jsonl", "hard.jsonl", "new/../data/in.jsonl"):
        for given in (source, source.parent):
            with pytest.raises(InputError, match="in use here"):
                write_rows(given, [], tmp_path / name)
    assert source.read_text() == '"a"'


def test_a_link_in_the_input_folder_is_not_replaced(save, tmp_path):
    folder = save("data/in.jsonl", '"a"').parent
    (folder / "link.jsonl").symlink_to(tmp_path / "elsewhere.jsonl")
    with pytest.raises(InputError, match="inside"):
        write_rows(folder, [], folder / "link.jsonl")


def test_unusable_outputs_are_refused_before_any_work(save, tmp_path):
    source = save("data/in.jsonl", '"a"')
    for given, name in ((source, "out.csv"), (source, "out.zip"), (source.parent, "out.parquet")):
        with pytest.raises(InputError, match=r"End the name in \.jsonl"):
            CleanCopy(given, tmp_path / name)
    os.mkfifo(pipe := tmp_path / "pipe")
    for output in (tmp_path, pipe, save("file", "") / "out.jsonl"):
        with pytest.raises(StorageError):
            CleanCopy(source, output)


def test_a_failure_leaves_the_old_output_and_nothing_else(save, tmp_path):
    source, output = save("in.txt", "a\n"), save("out.txt", "old")
    with pytest.raises(InputError, match="no row 1"):
        write_rows(source, [0, 1], output)
    assert output.read_text() == "old"
    assert set(tmp_path.iterdir()) == {source, output}


def test_damage_in_an_unread_arrow_column_is_an_error_not_a_crash(tmp_path):
    source = tmp_path / "in.feather"
    FRAME.assign(note=["x" * 77, "y", "z"]).to_feather(source, compression="uncompressed")
    source.write_bytes(source.read_bytes().replace(b"\x4d\0\0\0", b"\x4d\0\0\x70"))
    with pytest.raises(InputError, match="damaged"):
        write_rows(source, [0, 2], tmp_path / "out.feather")
