"""Lists of paths, globs and zip archives."""

import gzip
import zipfile
from pathlib import Path

import datasets
import pandas as pd
import pytest

from genx_metric import Index, find_contamination
from genx_metric._utils.notes import collecting_notes
from genx_metric.errors import GenxWarning, InputError
from genx_metric.inputs import DEFAULT_LIMITS, Limits
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.sources import open_table

pytestmark = pytest.mark.filterwarnings("error::genx_metric.errors.GenxWarning")

PARQUET = pd.DataFrame({"text": ["p"]}).to_parquet()


def test_a_list_of_paths_is_read_in_order_with_running_rows(save, save_zip, pairs, refusal):
    paths = [
        save("z.txt", "a\nb"),
        save("y.parquet", PARQUET),
        save("folder/x.csv", "text\nc").parent,
        save_zip("w.zip", {"w.jsonl": '"d"'}),
    ]
    assert pairs(paths) == pairs((*paths, paths[0])) == list(enumerate("abpcd"))
    assert "bad.jsonl, line 2" in refusal([*paths, save("bad.jsonl", '"a"\n7')])
    assert "no file or folder 'gone.txt'" in refusal([*paths, Path("gone.txt")])
    assert "paths and also 'a text'" in refusal([*paths, "a text"])
    with pytest.warns(GenxWarning, match="were read as texts"):
        assert pairs([str(paths[0])]) == [(0, str(paths[0]))]


def test_each_listed_path_has_its_own_columns(save, pairs):
    paths = [save("a.csv", "id,text\n1,a"), save("b.csv", "body\nb"), save("c.txt", "c")]
    assert pairs(paths) == [("1", "a"), (1, "b"), (2, "c")]
    table = open_table(paths, get_role("corpus"), DEFAULT_LIMITS)
    assert [part.columns for part in table.parts()] == [["id", "text"], ["body"], None]
    assert [row.value for row in table.all_rows()] == [{"id": "1", "text": "a"}, {"body": "b"}, "c"]


def test_a_leak_in_any_listed_file_is_found_and_an_index_among_them_is_refused(save, tmp_path):
    leak = "The tide turned at noon and all the boats came in."
    paths = [save("a.txt", leak), save("b.txt", "Nobody saw the comet.")]
    assert find_contamination([leak], paths, encoder="tfidf", cache=False).rate == 1
    Index.build(paths, encoder="tfidf").save(tmp_path / "index")
    with pytest.raises(InputError, match=r"saved GenX index.*only corpus"):
        find_contamination([leak], [tmp_path / "index", paths[0]], encoder="tfidf")


@pytest.mark.parametrize("kind", [str, Path])
def test_globs(kind, save, tmp_path, texts, refusal):
    for name in ("10.txt", "2.txt", ".hidden.txt", "deep/er/3.txt", "[2].txt"):
        save(f"run[1]/{name}", name)
    (tmp_path / "run[1]/empty").mkdir()
    folder = f"{tmp_path}/run[1]"
    assert texts(kind(f"{folder}/[0-9]*.txt")) == ["2.txt", "10.txt"]
    assert texts(kind(f"{folder}/[2].txt")) == ["[2].txt"]
    everything = ["2.txt", "10.txt", "[2].txt", "deep/er/3.txt"]
    assert texts(kind(f"{folder}/**/*.txt")) == texts(kind(f"{folder}/**")) == everything
    assert "no file or folder that matches" in refusal(kind(f"{folder}/*.csv"))
    assert "single string" in refusal("What is it?")


def test_missing_shards_are_reported_as_unread(save, save_zip, tmp_path, texts):
    names = [f"train-0000{n}-of-00003-{n}f.parquet" for n in range(3)]
    paths = [save(f"set/{name}", PARQUET) for name in names[:2]]
    archive = save_zip("set.zip", dict.fromkeys(names[:2], PARQUET))
    for source in (tmp_path / "set", paths, tmp_path / "set/*.parquet", archive):
        with pytest.warns(GenxWarning, match="only 2 of the 3 shards"), collecting_notes() as notes:
            assert texts(source) == ["p", "p"]
        assert "only 2 of the 3 shards" in notes[0]
    assert texts(paths[0]) == ["p"]
    save(f"set/{names[2]}", PARQUET)
    assert len(texts(tmp_path / "set")) == 3


def test_a_zip_archive_is_read_like_a_folder(save_zip, pairs, refusal):
    beside = {"set/README.md": "About", "__MACOSX/set/._1.txt": "x", "set/": ""}
    path = save_zip("a.zip", {"set/10.txt": "b\nb", "set/2.txt": "a", **beside})
    assert pairs(path) == [("set/2.txt", "a"), ("set/10.txt", "b\nb")]
    tables = {"1.parquet": PARQUET, "2.csv.gz": gzip.compress(b"text\nb")}
    assert pairs(save_zip("b.zip", tables)) == [(0, "p"), (1, "b")]
    assert pairs(save_zip("c.zip", {"lines.txt": "a\nb"})) == [(0, "a"), (1, "b")]
    assert "d.zip/x.jsonl, line 2" in refusal(save_zip("d.zip", {"x.jsonl": '"a"\n{'}))
    assert "several splits" in refusal(save_zip("e.zip", {"train.csv": "", "test.csv": ""}))
    assert "Deflate" in refusal(save_zip("f.zip", {"a.txt": "a"}, zipfile.ZIP_BZIP2))
    path = save_zip("g.zip", {"a.txt": "some text"}, zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(b"some", b"same"))
    assert "damaged" in refusal(path)


def test_a_zipped_saved_data_set_gives_its_rows(save_zip, tmp_path, texts):
    datasets.Dataset.from_dict({"text": ["a", "b"]}).save_to_disk(tmp_path / "set")
    members = {f"set/{path.name}": path.read_bytes() for path in (tmp_path / "set").iterdir()}
    assert texts(save_zip("set.zip", members)) == ["a", "b"]


def test_the_limits_hold_for_an_archives_members_together(save_zip, texts, refusal):
    for ending, pack in (("txt", bytes), ("txt.gz", gzip.compress)):
        path = save_zip("a.zip", {f"{n}.{ending}": pack(b"x" * 400) for n in range(3)})
        assert len(texts(path, limits=Limits(unpacked_bytes=1200))) == 3
        assert "limit of 1,199 bytes" in refusal(path, limits=Limits(unpacked_bytes=1199))
    assert "500 times" in refusal(save_zip("b.zip", {f"{n}.txt": b"\n" * 2**24 for n in range(5)}))
