"""Local folders laid out as data sets of the Hub."""

import gzip

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest

from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs import open_hub_dataset, write_rows
from tests.scan.reading import assert_as_read


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def test_splits_and_slices_are_those_of_datasets(save, texts):
    save("set/train-0.jsonl", '{"text": "a"}\n{"text": "b"}')
    save("set/train-1.jsonl", '{"text": "c"}\n{"text": "d"}')
    name = str(save("set/test.jsonl", '{"text": "e"}').parent)
    for split in ("train", "train[1:3]", "train[-1:]", "train[:50%]+test", "all"):
        expected = list(datasets.load_dataset(name, split=split)["text"])
        assert texts(open_hub_dataset(name, split=split)) == expected
    with pytest.raises(InputError, match="'train', 'test'"):
        open_hub_dataset(name)
    with pytest.raises(InputError, match="Cannot load"):
        open_hub_dataset(name, split="dev")


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        (
            "train.csv",
            "id,text\n007,NA\n\n1.10,007\n3,\n",
            [("007", "NA"), ("1.10", "007"), ("3", "")],
        ),
        ("train.csv", "tweet\nnull\n\nlast\n", [(0, "null"), (1, ""), (2, "last")]),
        (
            "train.tsv",
            'id\ttext\n1\t"a\n2\tb\n3\tc"\n4\td\n',
            [("1", '"a'), ("2", "b"), ("3", 'c"'), ("4", "d")],
        ),
        (
            "train.jsonl",
            '{"id": "2020-01-01", "text": "2021-02-03"}',
            [("2020-01-01", "2021-02-03")],
        ),
        ("train.txt", "a\nb", [(0, "a"), (1, "b")]),
    ],
)
def test_cells_are_read_as_they_were_written(name, content, rows, save, pairs):
    assert pairs(open_hub_dataset(str(save(f"set/{name}", content).parent))) == rows


def test_a_zipped_split_is_read(save_zip, texts):
    path = save_zip("set/train.zip", {"a.jsonl": '{"text": "a"}', "b.jsonl": '{"text": "b"}'})
    assert texts(open_hub_dataset(str(path.parent))) == ["a", "b"]


def test_the_cards_options_for_reading_hold(save, pairs):
    card = "configs:\n- config_name: default\n  data_files: a.csv\n  column_names: [id, text]"
    save("set/README.md", f"---\n{card}\n---\n")
    assert pairs(open_hub_dataset(str(save("set/a.csv", "007,NA\n").parent))) == [("007", "NA")]


def test_a_missing_shard_is_named(save):
    path = save("set/data/train-00000-of-00002.jsonl", '{"text": "a"}')
    with pytest.warns(GenxWarning, match="only 1 of the 2 shards"):
        open_hub_dataset(str(path.parents[1]))


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_a_slice_is_cleaned_into_one_file_or_a_folder(ending, save, tmp_path, texts):
    for number, rows in enumerate(["ab", "cde"]):
        frame = pd.DataFrame({"text": list(rows)})
        content = frame.to_csv(index=False) if ending == ".csv" else frame.to_parquet()
        save(f"set/train-{number}{ending}", content)
    source = open_hub_dataset(str(tmp_path / "set"), split="train[1:4]")
    for name in ("out.jsonl", "out.parquet", "out"):
        write_rows(source, [0, 2], tmp_path / name)
        assert texts(tmp_path / name) == ["b", "d"]
    assert pq.read_schema(tmp_path / "out.parquet").names == ["text"]
    assert texts(tmp_path / "out" / f"train-1{ending}") == ["d"]


def test_a_streamed_data_set_is_read_where_it_lies(save, texts, tmp_path, monkeypatch):
    import fsspec

    remote = fsspec.filesystem("memory")
    pd.DataFrame({"text": ["a", "b"]}).to_parquet("memory://set/train-0.parquet")
    remote.pipe("/set/train-1.jsonl.gz", gzip.compress(b'{"text": "c"}\n{"text": "d"}\n'))
    builder = datasets.load_dataset_builder(str(save("set/train.jsonl", '{"text": "x"}').parent))
    builder.config.data_files = {"train": [f"memory://{name}" for name in remote.find("/set")]}
    with monkeypatch.context() as patch:
        patch.setattr(datasets, "load_dataset_builder", lambda *_, **__: builder)
        patch.setattr(datasets, "DownloadManager", None)
        source = open_hub_dataset("someone/set", stream=True)
        assert texts(source) == texts(
            open_hub_dataset("someone/set", split="train[:9]", stream=True)
        )
    assert assert_as_read(source, workers=2)[1].rows == 4
    write_rows(source, [1, 2], tmp_path / "clean")
    assert texts(tmp_path / "clean") == ["b", "c"]
    remote.rm("/set", recursive=True)
    lines = open_hub_dataset(str(save("lines/train.txt", "a\nb").parent), stream=True)
    assert isinstance(lines.parts[0].content, datasets.IterableDataset)
    assert texts(lines) == ["a", "b"]
