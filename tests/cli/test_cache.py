"""The cache's size limit, and `genx cache`."""

import json
import os

import pytest
from filelock import FileLock

from genx_metric import Index, InputError, analyze
from genx_metric.index import cache
from genx_metric.index.cache import cache_entries
from genx_metric.index.folders import lock_file

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GENX_CACHE_SIZE", raising=False)
    cache._in_use.clear()
    return tmp_path / "cache"


def use(count):
    """Score against a corpus of `count` documents, an hour after all that came before."""
    for entry in cache_entries():
        for path in (entry.folder, *entry.folder.iterdir()):
            os.utime(path, (earlier := path.stat().st_mtime - 3600, earlier))
    return analyze(["Boat 1 came."], [f"Boat {i} came." for i in range(count)], encoder="tfidf")


def sizes():
    return [entry.describe()[0] for entry in cache_entries()]


def test_the_least_recently_used_index_makes_room(monkeypatch):
    use(2), use(3), use(2)
    monkeypatch.setenv("GENX_CACHE_SIZE", str(int(2.5 * cache_entries()[0].byte_count)))
    use(4)
    assert sizes() == [4, 2]


def test_an_index_over_the_limit_stays_until_the_next(monkeypatch):
    monkeypatch.setenv("GENX_CACHE_SIZE", "1kB")
    assert use(2).documents[0].memorized and use(3).documents[0].memorized
    assert sizes() == [3]


def test_a_mistaken_limit_is_named_before_any_work(monkeypatch, folder):
    monkeypatch.setenv("GENX_CACHE_SIZE", "lots")
    with pytest.raises(InputError, match=r"GENX_CACHE_SIZE is 'lots'.*20GB"):
        use(2)
    assert not folder.exists()


def test_the_command_lists_prunes_and_clears(genx):
    assert "0 entries" in genx("cache").out
    use(2), use(3), use(4)
    entries = json.loads(genx("cache --json").out)["entries"]
    assert [(e["document_count"], e["encoder"]) for e in entries] == [
        (n, "tfidf") for n in (4, 3, 2)
    ]
    assert entries[1]["key"][:8] in genx("cache").out
    assert "No entry" in genx(f"cache --clear {entries[0]['key'][:8]} nothing", 2).err
    genx(f"cache --prune {entries[0]['byte_count'] + entries[1]['byte_count']}")
    assert sizes() == [4, 3]
    genx(f"cache --clear {entries[0]['key'][:8]}")
    assert sizes() == [3]
    assert "Removed 1 entry" in genx("cache --clear").out


def test_clearing_spares_other_files_and_a_running_build(genx, folder):
    use(2)
    Index.build(["My own index."], encoder="tfidf", output=folder / "mine")
    (foreign := folder / ("a" * 32)).mkdir()
    (foreign / "notes.txt").write_text("mine")
    for key in "bc":
        (folder / "builds" / (key * 32) / "shards").mkdir(parents=True)
    (folder / "scans" / ("d" * 32)).mkdir(parents=True)
    with FileLock(lock_file(folder / "builds" / ("b" * 32))):
        assert "Removed 3 of 4" in genx("cache --clear", 2).err
    assert "(unfinished)" in genx("cache").out
    assert len(Index.load(folder / "mine")) == 1 and (foreign / "notes.txt").exists()
