import datasets
import pandas as pd
import pytest

from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs import open_hub_dataset


def test_each_text_file_is_a_document_in_natural_order(save, tmp_path, pairs):
    for name in ("10.txt", "2.txt", "more/night-train.md", ".hidden.txt", "README.md"):
        save(name, f"{name}\nend")
    (tmp_path / "more" / "loop").symlink_to(tmp_path)
    assert pairs(tmp_path) == [(n, f"{n}\nend") for n in ("2.txt", "10.txt", "more/night-train.md")]


def test_what_a_folder_leaves_out_or_may_misjudge_is_said(save, tmp_path, texts):
    save("all.txt", "a\nb")
    save("b.pdf", "x")
    with pytest.warns(GenxWarning) as caught:
        assert texts(tmp_path) == ["a\nb"]
    assert "'b.pdf'" in str(caught[0].message)
    assert "one document" in str(caught[1].message)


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


def test_a_data_set_in_the_hubs_layout_opens_by_split(save, tmp_path, texts, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    save("set/train.jsonl", '{"text": "a"}\n{"text": "b"}')
    name = str(save("set/test.jsonl", '{"text": "c"}').parent)
    assert texts(open_hub_dataset(name, config=None, split="train[1:]")) == ["b"]
    with pytest.raises(InputError, match="'train', 'test'"):
        open_hub_dataset(name, config=None, split=None)
    with pytest.raises(InputError, match="Cannot load"):
        open_hub_dataset(name, config=None, split="dev")


def test_a_hub_data_sets_csv_keeps_its_texts_ids_and_blank_rows(save, pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    name = str(save("set/train.csv", "id,text\n007,NA\n\n1.10,007\n3,\n").parent)
    assert pairs(open_hub_dataset(name)) == [("007", "NA"), ("1.10", "007"), ("3", "")]
    name = str(save("one/train.csv", "text\nnull\n\nlast\n").parent)
    assert pairs(open_hub_dataset(name, split="train")) == [(0, "null"), (1, ""), (2, "last")]
