"""Cleaning several files, and inputs that change."""

import gzip
import lzma
import os
import zipfile

import datasets
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.chart import BarChart
from openpyxl.comments import Comment

from genx_metric._utils.notes import collecting_notes
from genx_metric.errors import GenxWarning, InputError, StorageError
from genx_metric.inputs import copying, write_rows
from genx_metric.inputs.formats.parquet_writing import write_parquet
from genx_metric.inputs.writing import CleanCopy

VIEW = pa.string_view()
LEAK = "a leaked question, too long to lie in a view"
TYPED = pa.table(
    {
        "text": pa.array(["a", LEAK, "c"], VIEW),
        "at": pa.array([1, 2, 3], pa.timestamp("ns", "Europe/Paris")),
        "turns": pa.array([[{"say": "x"}], [], None], pa.large_list(pa.struct([("say", VIEW)]))),
        "pairs": pa.array([[("k", "v")], [], []], pa.map_(VIEW, VIEW)),
        "label": pa.array(["x", "y", "x"]).dictionary_encode(),
        "raw": pa.array([b"\0", b"", None], pa.binary_view()),
    }
).replace_schema_metadata({"origin": "here"})


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def save_arrow(table, path):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write(table)


def save_parquet(table, path):
    with path.open("wb") as file:
        write_parquet(table.schema, enumerate(table.to_batches()), file, None)


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("a.arrow", save_arrow, lambda path: pa.ipc.open_file(path).read_all()),
        ("a.parquet", save_parquet, pq.read_table),
    ],
)
def test_shards_keep_their_schema_and_nothing_of_a_dropped_row(name, write, read, tmp_path):
    (source := tmp_path / "in").mkdir()
    write(TYPED, source / name)
    write(TYPED, source / f"b{name}")
    write_rows(source, [0, 2], tmp_path / "out")
    before, after = read(source / name), read(tmp_path / "out" / name)
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after.to_pylist() == TYPED.to_pylist()[::2]
    assert after.schema.types[:3] == TYPED.schema.types[:3]
    assert LEAK.encode() not in (tmp_path / "out" / name).read_bytes()
    assert read(tmp_path / "out" / f"b{name}").to_pylist() == []
    write_rows(source, [0, 5], tmp_path / "one.parquet")
    assert pq.read_table(tmp_path / "one.parquet").to_pylist() == before.to_pylist()[::2]
    with pytest.raises(InputError, match=r"JSON cannot hold the column 'at'.*Name a folder"):
        CleanCopy(source, tmp_path / "one.jsonl")


def test_folders_globs_and_lists_keep_names_formats_and_compression(save, tmp_path):
    paths = [
        save("in/a.jsonl.gz", gzip.compress(b'"a"\n"b"\n')),
        save("in/deep/b.csv.xz", lzma.compress(b"text\nc\nd\n")),
    ]
    for source in (tmp_path / "in", paths, f"{tmp_path}/in/**/*z"):
        write_rows(source, [1, 2], tmp_path / "out")
        found = contents(tmp_path / "out")
        assert gzip.decompress(found.pop("a.jsonl.gz")) == b'"b"\n'
        assert lzma.decompress(found.pop("deep/b.csv.xz")) == b"text\nc\n"
        assert not found
    write_rows(f"{tmp_path}/in/*.gz", [0], tmp_path / "one")
    write_rows(paths[0], [0], f"{tmp_path}/other/")
    assert list(contents(tmp_path / "one")) == list(contents(tmp_path / "other")) == ["a.jsonl.gz"]


def test_a_folder_of_texts_loses_whole_files_and_replaces_its_earlier_copy(save, tmp_path):
    save("in/a.txt", "one")
    save("in/b.txt", "two")
    write_rows(tmp_path / "in", [0, 1], output := tmp_path / "out")
    output.chmod(0o750)
    write_rows(tmp_path / "in", [1], output)
    assert contents(output) == {"b.txt": b"two"}
    assert output.stat().st_mode & 0o777 == 0o750
    save("out/notes.txt", "mine")
    with pytest.raises(StorageError, match=r"other files, such as notes\.txt"):
        CleanCopy(tmp_path / "in", output)


def test_an_archive_becomes_an_archive_or_a_folder(save, save_zip, tmp_path, texts):
    save_parquet(TYPED, tmp_path / "b.parquet")
    members = {"s/a.jsonl": '{"text": "x"}', "s/b.parquet": (tmp_path / "b.parquet").read_bytes()}
    source = save_zip("in.zip", members)
    for name in ("out.zip", "out"):
        write_rows(source, [0, 3], tmp_path / name)
        assert texts(tmp_path / name) == ["x", "c"]
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert archive.namelist() == sorted(contents(tmp_path / "out")) == list(members)
    write_rows([source, save("more.txt", "m")], [1, 4], tmp_path / "both")
    assert texts(tmp_path / "both/*") == ["a", "m"]
    with pytest.raises(InputError, match="outside the output"):
        CleanCopy(save_zip("odd.zip", {"../a.jsonl": '"a"'}), tmp_path / "odd")


def test_an_archive_keeps_its_other_files_or_says_that_they_are_lost(save_zip, tmp_path):
    others = {"README.md": b"About.", "LICENSE": b"Terms.", "images/1.png": b"\x89PNG"}
    rows = '"a"\n"b"\n'
    source = save_zip("in.zip", {"a.jsonl": rows, ".backup/a.jsonl": rows, **others})
    with collecting_notes() as notes:
        write_rows(source, [1], tmp_path / "out.zip")
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            "a.jsonl": b'"b"\n',
            **others,
        }
    assert "'images/1.png' unchanged and unchecked" in notes[0]
    for name in ("out", "out.jsonl"):
        with pytest.warns(GenxWarning, match="lacks 'README.md', 'LICENSE', 'images/1.png'"):
            write_rows(source, [1], tmp_path / name)


def test_a_workbook_keeps_its_other_sheets_and_says_what_it_loses(tmp_path):
    book = openpyxl.Workbook()
    for row in ("text", "a", "b"):
        book.active.append([row])
    about = book.create_sheet("About")
    about.sheet_state, about["A1"], about["A2"] = "hidden", "Version", 7
    book.save(source := tmp_path / "in.xlsx")
    write_rows(source, [1], tmp_path / "out.xlsx")
    assert [
        (sheet.title, sheet.sheet_state, [*sheet.values])
        for sheet in openpyxl.load_workbook(tmp_path / "out.xlsx")
    ] == [("Sheet", "visible", [("text",), ("b",)]), ("About", "hidden", [("Version",), (7,)])]

    about["A3"], about["A1"].comment, about["A2"].hyperlink = "=A2", Comment("Old", "A"), "a.txt"
    about.add_chart(BarChart())
    book.save(source)
    with pytest.warns(GenxWarning, match="loses its formulas, links, comments, charts and pict"):
        write_rows(source, [1], tmp_path / "out.xlsx")


@pytest.mark.parametrize("kept", [[1], []])
def test_a_saved_data_set_stays_one(kept, tmp_path):
    dataset = datasets.Dataset.from_dict({"text": ["a", "b"]})
    datasets.DatasetDict(train=dataset).save_to_disk(tmp_path / "in")
    before = contents(tmp_path / "in")
    for _ in range(2):
        write_rows(tmp_path / "in", kept, tmp_path / "out")
    assert list(datasets.load_from_disk(tmp_path / "out")["train"]["text"]) == ["b"] * len(kept)
    assert contents(tmp_path / "in") == before


def test_an_output_folder_may_not_hold_its_inputs(save, tmp_path):
    paths = [save("data/a.txt", "a"), save("data/b.txt", "b")]
    (tmp_path / "link").symlink_to("data")
    for output in ("data", "link"):
        with pytest.raises(InputError, match="in use here"):
            CleanCopy(paths, tmp_path / output)


@pytest.mark.parametrize("name", ["out.jsonl", "out"])
@pytest.mark.parametrize("change", ["same size and time", "new file", "during the writing"])
def test_a_changed_input_is_refused(name, change, save, tmp_path, monkeypatch):
    path = save("in/a.jsonl", '"a"\n"b"\n')
    status, copy = path.stat(), CleanCopy(tmp_path / "in", tmp_path / name)

    def swap():
        path.write_text('"b"\n"a"\n')
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    if change == "during the writing":
        compressing = copying.compressing
        for module in ("copying", "writing"):
            target = f"genx_metric.inputs.{module}.compressing"
            monkeypatch.setattr(target, lambda *given: swap() or compressing(*given))
    else:
        save("in/0.jsonl", '"c"') if change == "new file" else swap()
    with pytest.raises(InputError, match=r"\.jsonl has changed since it was read"):
        copy.write([0])
    assert list(tmp_path.iterdir()) == [tmp_path / "in"]
