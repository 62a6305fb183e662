import datasets
import pandas as pd
import pytest

from genx_metric import Index, analyze
from genx_metric._utils.notes import collecting_notes
from genx_metric.errors import GenxWarning


def test_each_text_file_is_a_document_in_natural_order(save, tmp_path, pairs):
    for name in ("10.txt", "2.txt", "more/night-train.md", ".hidden.txt", "README.md"):
        save(name, f"{name}\nend")
    (tmp_path / "more" / "loop").symlink_to(tmp_path)
    assert pairs(tmp_path) == [(n, f"{n}\nend") for n in ("2.txt", "10.txt", "more/night-train.md")]


def test_what_a_folder_leaves_out_or_may_misjudge_is_said(save, tmp_path, texts):
    save("all.txt", "a\nb")
    save("b.pdf", "x")
    with pytest.warns(GenxWarning) as caught, collecting_notes() as notes:
        assert texts(tmp_path) == ["a\nb"]
    assert "'b.pdf'" in str(caught[0].message)
    assert "one document" in str(caught[1].message)
    assert notes == [str(warning.message) for warning in caught]
    assert [found.kind for found in notes] == ["unread", "caveat"]


def test_tables_are_shards_with_running_row_numbers(save, tmp_path, pairs, refusal):
    save("train-0.parquet", pd.DataFrame({"text": ["a"], "n": [1]}).to_parquet())
    save("train-1.csv", "Text\nb")
    save("train-2.jsonl", '{"text": "c"}')
    assert pairs(tmp_path) == [(0, "a"), (1, "b"), (2, "c")]
    save("train-3.csv", "body\nd")
    assert "train-3.csv, line 2: there is no column 'text'" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["acl_train.jsonl", "acl_test.jsonl"], "several splits"),
        (["train/1.txt", "test/1.txt"], "several splits"),
        (["a.txt", "b.csv"], "both text files"),
        (["a.png"], "no text files or tables"),
    ],
)
def test_ambiguous_folders_are_refused(names, words, save, tmp_path, refusal):
    for name in names:
        save(name, "x")
    assert words in refusal(tmp_path)


def test_a_saved_data_set_is_read_one_split_at_a_time(tmp_path, texts, refusal):
    split = datasets.Dataset.from_dict({"text": ["a", "b"]})
    datasets.DatasetDict(train=split, test=split).save_to_disk(tmp_path)
    assert texts(tmp_path / "train") == ["a", "b"]
    assert "'train', 'test'" in refusal(tmp_path)
    next((tmp_path / "test").glob("*.arrow")).write_bytes(b"cut")
    assert "damaged" in refusal(tmp_path / "test")


def test_what_the_reader_guessed_reaches_the_result_and_a_saved_index(save, tmp_path):
    corpus = save("train.txt", b"The caf\xe9 opens at nine.\nShe said nothing at all.\n")
    with pytest.warns(GenxWarning, match="Windows-1252"):
        Index.build(corpus, encoder="tfidf").save(tmp_path / "index")
    report = analyze(["She said nothing at all."], tmp_path / "index")
    [found] = [found for found in report.notes if "Windows-1252" in found]
    assert (found.kind, found.advice) == ("caveat", "If it is not, save as UTF-8.")


SIDE_FILES = {
    "README.md": "# A data set\nIt has two rows.",
    "more/README.txt": "These came later.",
    "SHA256SUMS": "0f3a  0.jsonl",
    "_SUCCESS": "",
    "_committed_4417": '{"added": ["0.jsonl"]}',
    "more_$folder$": "",
    "more/stats.json": '{"summary": "Kept by the filter.", "output": "clean"}',
    "more/manifest.json": '{"a": {"note": "The first part."}, "b": {"note": "The last part."}}',
    "manifest.jsonl": '{"file": "0.jsonl", "rows": 1}\n{"file": "1.jsonl", "rows": 1}',
    "stats.json": '{\n "rows": 2,\n "columns": {"text": {"mean": 1.0}}\n}',
    "manifest.json": '{"about": "Made on a rainy day.", "files": [{"path": "0.jsonl"}]}',
}


def test_side_files_among_shards_are_neither_refused_nor_read(save, save_zip, tmp_path, texts):
    files = {"0.jsonl": '{"text": "a"}', "more/1.jsonl": '{"text": "b"}', **SIDE_FILES}
    paths = [save(f"set/{name}", content) for name, content in files.items()]
    folder = tmp_path / "set"
    for source in (folder, f"{folder}/**", paths, save_zip("set.zip", files)):
        with collecting_notes() as notes:
            assert texts(source, turns="all") == ["a", "b"]
        assert [(found.kind, "describing" in found) for found in notes] == [("caveat", True)]


@pytest.mark.parametrize("name", ["license.jsonl", "readme.json", "summary.json", "index.jsonl"])
def test_a_table_of_short_texts_is_no_side_file(name, save, tmp_path, texts):
    save("0.jsonl", '{"text": "a"}')
    save(name, '{"text": "b"}\n{"text": "c"}')
    assert texts(tmp_path, turns="all") == ["a", "b", "c"]


@pytest.mark.parametrize(
    "rows",
    ['{"text": "She sells nine eggs"}', '[{"x": "She sells nine eggs"}, {"x": "So be it."}]'],
)
def test_rows_under_a_side_files_name_are_read(rows, save, tmp_path, texts):
    save("0.jsonl", '{"text": "a"}')
    save("train_manifest.json", rows)
    assert texts(tmp_path, turns="all")[:2] == ["a", "She sells nine eggs"]
