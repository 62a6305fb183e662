import bz2
import csv
import gzip
import io
import json
import lzma
import os
from unittest import mock

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

from genx_metric.errors import GenxWarning
from genx_metric.inputs import Limits, files, read_documents, read_references

pytestmark = pytest.mark.filterwarnings("error::genx_metric.errors.GenxWarning")

ROWS = [("007", 'Café, "quoted"; text'), ("1.10", "NA"), ("x", "null"), ("y", ""), ("z", "007")]
FRAME = pd.DataFrame(ROWS, columns=["id", "text"])
CONTENTS = {
    "a.csv": FRAME.to_csv(index=False),
    "indexed.csv": FRAME.to_csv(),
    "semicolons.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "blanks.csv": "\n" + FRAME.to_csv(index=False).replace("\n", "\n\n,\n"),
    "a.tsv": FRAME.to_csv(index=False, sep="\t"),
    "excel-unicode.txt": FRAME.to_csv(index=False, sep="\t"),
    "a.jsonl": FRAME.to_json(orient="records", lines=True, force_ascii=False),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "no-ending": FRAME.to_json(orient="records", lines=True),
    "array.jsonl": FRAME.to_json(orient="records", indent=1),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "wrapped.json": json.dumps({"version": 1, "data": FRAME.to_dict("records")}),
    "by-id.json": FRAME.set_index("id").to_json(orient="index"),
    **{f"{o}.json": FRAME.to_json(orient=o) for o in ("records", "columns", "split", "table")},
}


@pytest.mark.parametrize("name", CONTENTS)
def test_every_layout_encoding_and_line_end_gives_the_same_rows(name, save, pairs):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"):
        for end in ("\n", "\r\n", "\r"):
            path = save(name, CONTENTS[name].replace("\n", end).encode(encoding))
            assert pairs(path) == ROWS, (encoding, end)


@pytest.mark.parametrize(
    ("ending", "pack"),
    [
        (".gz", gzip.compress),
        (".gz", bytes),
        ("", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        (".zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compression_is_told_from_the_content(ending, pack, save, pairs, refusal):
    for name, data in (("a.csv", CONTENTS["a.csv"].encode()), ("a.parquet", FRAME.to_parquet())):
        assert pairs(save(name + ending, pack(data))) == ROWS
    assert "cut short" in refusal(save("b.parquet" + ending, pack(FRAME.to_parquet())[:-20]))
    if pack is not bytes:
        assert "cut short" in refusal(save("b.txt" + ending, pack(b"a text\n" * 99)[:-5]))


def test_windows_1252_is_read_with_a_warning_and_other_encodings_are_refused(save, texts, refusal):
    with pytest.warns(GenxWarning, match="Windows-1252"):
        assert texts(save("a.txt", "a\n“Café” €5".encode("cp1252"))) == ["a", "“Café” €5"]
    for data in (
        "Привет, мир".encode("cp1251"),
        "这是一个句子".encode("gbk"),
        "déjà vu ".encode() + b"\xe9.",
    ):
        assert "line 2: these bytes are not UTF-8" in refusal(save("a.txt", b"ok\n" + data))


def test_only_line_ends_end_a_line_and_blank_lines_keep_their_row(save, texts):
    lines = ["a\u2028b\x0cc\x85d\x00e\ud800", "", "  ", " last ", ""]
    assert texts(save("a.txt", ("\r\n".join(lines) + "\n").encode(errors="surrogatepass"))) == lines
    assert texts(save("mac.txt", "a\r\rb")) == ["a", "", "b"]
    with pytest.warns(GenxWarning, match="line 1: a carriage return"):
        assert texts(save("a.txt", "a\rb\nc\n")) == ["a\rb", "c"]


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    rows=st.lists(st.lists(st.sampled_from([*'ab ,;|\t"\n\r\0é', "text"])).map("".join)),
    delimiter=st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_is_read_back(rows, delimiter, tmp_path_factory):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("id", "text"), *enumerate(rows)])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(content.getvalue().encode())
    assert [doc.text for doc in read_documents(path)] == rows


@pytest.mark.parametrize("title", ["My export\n", "Predictions\n", "Made,today,by me\n\n"])
def test_a_title_above_the_header_is_skipped_aloud(title, save, texts):
    with pytest.warns(GenxWarning, match="taken as the header"):
        assert texts(save("a.csv", title + "Text,score\na,1\nb,2\n")) == ["a", "b"]


def test_a_single_column_keeps_its_commas_and_blank_rows(save, texts):
    path = save("a.csv", 'text\nYes, answer\n\n"a\nb"\n""\nlast\n\n')
    assert texts(path) == ["Yes, answer", "", "a\nb", "", "last"]


def test_a_column_taken_for_want_of_another_is_named(save, texts):
    with pytest.warns(GenxWarning, match="'score' was read as the text"):
        assert texts(save("a.csv", "id,score\n1,0.5\n")) == ["0.5"]
    assert texts(save("a.csv", "id,score\n1,0.5\n"), column="score") == ["0.5"]


def test_a_file_without_a_header_does_not_lose_its_first_row(save, refusal):
    assert "needs a header row" in refusal(save("a.csv", "First story\nSecond story\n"))


@pytest.mark.parametrize("rows", [['"Hi," she said', "b"], ['"Open', "middle", 'close"']])
def test_quotes_in_unquoted_tsv_are_text(rows, save, texts):
    assert texts(save("a.tsv", "id\ttext\n" + "".join(f"1\t{row}\n" for row in rows))) == rows


def test_a_long_csv_cell_is_read(save, texts):
    assert texts(save("a.csv", "id,text\n1," + "w " * 100_000)) == ["w " * 100_000]


def test_json_ids_stay_as_written(save, pairs):
    path = save("a.jsonl", '{"id": 1.10, "text": "\\ud800"}\n\n{"id": 7, "text": ""}')
    assert pairs(path) == [("1.10", "\ud800"), (7, "")]


@pytest.mark.slow
@settings(max_examples=150)
@given(
    rows=st.lists(st.fixed_dictionaries({"text": st.text(max_size=60), "n": st.floats()})),
    indent=st.sampled_from([None, 1]),
    piece_bytes=st.integers(1, 80),
)
def test_an_array_is_read_the_same_wherever_it_is_cut(rows, indent, piece_bytes, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_text(json.dumps(rows, indent=indent))
    with mock.patch.object(files, "CHUNK_BYTES", piece_bytes):
        assert [doc.text for doc in read_documents(path)] == [row["text"] for row in rows]


def test_an_array_is_never_loaded_whole_but_each_item_is(save, texts, refusal):
    limits = Limits(loaded_bytes=100, line_chars=100)
    assert texts(save("a.json", json.dumps(["a text"] * 999)), limits=limits) == ["a text"] * 999
    unclosed = save("a.json", '[\n"a",\n"' + "b" * 2**21)
    assert "line 3: this item of the array is longer" in refusal(unclosed, limits=limits)


def test_a_lone_json_object_is_a_row_or_columns_as_its_keys_say(save, texts):
    assert texts(save("a.json", '{"text": "a", "tags": ["x", "y"]}')) == ["a"]
    assert texts(save("a.json", '{"model": "m", "predictions": ["a", "b"]}')) == ["a", "b"]
    assert texts(save("a.json", '{"id": "m", "sentences": ["a", "b"]}')) == ["a b"]
    assert texts(save("a.jsonl", '{"sentences": ["a", "b"]}')) == ["a b"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl", '"a"\n\n{"text": "b\n"c"\n', "line 3: this is not valid JSON"),
        ("a.jsonl", '"a"\n{"text": 5}', "line 2: expected text"),
        ("a.jsonl", '"a"\n{"text": "a", "text": "b"}', "line 2: this is not valid JSON (the key"),
        ("a.jsonl", '"a"\n"b" "c"', "line 2: there are several"),
        ("a.json", '[\n"a",\n"b" "c"]', "line 3: this is not valid JSON"),
        ("a.json", '[\n"a",\n"b",\n]', "line 4: this is not valid JSON"),
        ("a.json", '[\n"a",\n"b"', "line 3: this is not valid JSON"),
        ("a.json", '[\n"a",\n\ntrue]', "row 1 (line 4): expected text"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', "line 4: the header has 2 cells and this row 3"),
        ("a.csv", "id,text\n1,a\nb\n", "line 3: the header has 2 cells and this row 1"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "line 3: the row's quotes"),
        ("a.tsv", 'id\ttext\n1\ta\n2\t"b\nand cut', "line 3: the row's quotes"),
        ("a.txt", "%PDF-1.7", "binary file"),
        ("a.docx", "x", "cannot be read"),
        ("a.xlsx", "x", "Excel workbook"),
    ],
)
def test_a_broken_file_is_reported_with_its_name_and_line(name, content, words, save, refusal):
    message = refusal(save(name, content))
    assert name in message
    assert words in message


def test_a_column_asked_of_plain_text_is_an_error(save, refusal):
    assert "no column 'story'" in refusal(save("a.txt", "One text"), column="story")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes in folders")
def test_a_pipe_is_refused_without_waiting(tmp_path, refusal):
    os.mkfifo(tmp_path / "pipe")
    assert "pipe or a device" in refusal(tmp_path / "pipe")


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook_cells_are_read_as_text(tmp_path, pairs):
    rows = [["ID", "Text", "sum"], ["007", "NA", "=1+1"], [], [8, 42], [9, None], [1, "a_x000D_"]]
    found = pairs(workbook(tmp_path / "a.xlsx", rows))
    assert found == [("007", "NA"), ("8", "42"), ("9", ""), ("1", "a\r")]


def test_workbooks_never_hide_a_sheet_or_a_broken_cell(tmp_path, refusal):
    path = tmp_path / "a.xlsx"
    assert "any of the sheets" in refusal(workbook(path, [["text"], ["a"]], [["text"], ["b"]]))
    assert "row 2: expected text but found a formula" in refusal(workbook(path, [["text"], ["=x"]]))
    assert "#NAME?" in refusal(workbook(path, [["text"], ["#NAME?"]]))


@pytest.mark.parametrize(
    ("name", "content", "limit", "value"),
    [
        ("a.txt", "x" * 50 + "\r\n", "document_chars", 50),
        ("a.txt", "x" * 50 + "\r\n", "line_chars", 50),
        ("a.txt", "x" * 50, "unpacked_bytes", 50),
        ("a.json", '{\n"text":"' + "x" * 38 + '"}', "loaded_bytes", 50),
        ("a.json", '[{"text": "x", "more": [[1]]}]', "json_depth", 4),
        ("a.jsonl", '{"text": "x", "more": [[[1]]]}', "json_depth", 4),
    ],
)
def test_each_limit_admits_its_value_and_no_more(name, content, limit, value, save, texts, refusal):
    path = save(name, gzip.compress(content.encode()))
    assert len(texts(path, limits=Limits(**{limit: value}))) == 1
    assert f"{value - 1}" in refusal(path, limits=Limits(**{limit: value - 1})).replace(
        str(path), ""
    )


@pytest.mark.slow
def test_default_limits_refuse_extreme_nesting_and_expansion(save, refusal):
    assert "nested deeper" in refusal(save("a.json", "[" * 100_000))
    assert "500 times its size" in refusal(save("a.txt.gz", gzip.compress(b"\n" * 2**20) * 80))


def test_parquet_is_measured_with_its_repeats_written_out(save, refusal):
    path = save("a.parquet", pd.DataFrame({"text": ["x" * 1000] * 500}).to_parquet())
    assert path.stat().st_size < 100_000
    assert "limit of 100,000 bytes" in refusal(path, limits=Limits(unpacked_bytes=100_000))


def test_references_may_be_ragged_mixed_or_blank(save):
    assert read_references(["a", ["b", "c"], ("d",), []]) == [["a"], ["b", "c"], ["d"], [""]]
    assert read_references(save("a.txt", "a\n\nb\n")) == [["a"], [""], ["b"]]
    rows = '{"text": "p", "target": "a"}\n{"text": "q", "target": ["b", "c"]}'
    assert read_references(save("a.jsonl", rows)) == [["a"], ["b", "c"]]
    assert read_references(save("a.csv", "id,ref1,Ref 2\n1,a,\n2,b,c")) == [["a"], ["b", "c"]]


@pytest.mark.parametrize("printed", ['["it\'s", "b"]', "[\"it's\", 'b']", "[\"it's\"\n 'b']"])
def test_a_list_printed_into_a_csv_cell_is_a_list_again(printed, save):
    content = pd.DataFrame({"references": [printed, "[sic]"]}).to_csv()
    assert read_references(save("a.csv", content)) == [["it's", "b"], ["[sic]"]]
