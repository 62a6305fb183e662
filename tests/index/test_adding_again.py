"""`genx index --add` may be run again, whenever the first run stopped."""

import subprocess
import sys

import pytest

from genx_metric import GenxWarning, Index, demo
from genx_metric.cli import main
from tests.support import demo_texts

CORPUS = demo_texts(demo.CORPUS)
_DIE_AFTER_COMMIT = """
import os, sys
from genx_metric.cli import main
from genx_metric.index.storage import ArrayFiles
real = ArrayFiles.keep_stamps
def die(files):
    if sys._getframe(1).f_code.co_name == "write_index":
        os._exit(9)
    real(files)
ArrayFiles.keep_stamps = die
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_a_run_that_is_killed_after_its_commit_is_not_doubled(tmp_path, capsys):
    Index.build(CORPUS[:5], encoder="tfidf", output=(folder := tmp_path / "index"))
    files = len(list(folder.glob("*.npy")))
    (tmp_path / "more.txt").write_text("\n".join(CORPUS[5:8]), encoding="utf-8")
    line = ["index", str(tmp_path / "more.txt"), "--output", str(folder), "--add"]
    assert subprocess.run([sys.executable, "-c", _DIE_AFTER_COMMIT, *line]).returncode == 9
    assert len(Index.load(folder)) == 8
    assert main(line) == 0
    assert "added these 3 documents" in capsys.readouterr().err
    assert (len(Index.load(folder)), len(list(folder.glob("*.npy")))) == (8, files)


@pytest.mark.slow
def test_a_loop_over_batches_goes_on_where_it_stopped(tmp_path, small_sizes):
    Index.build(CORPUS[:5], encoder="tfidf", output=tmp_path)
    batches = CORPUS[5:25], CORPUS[25:28], CORPUS[28:30]
    for batch in batches[:2]:
        Index.load(tmp_path).add(batch, output=tmp_path)
    with pytest.warns(GenxWarning, match="nothing is added"):
        for batch in batches:
            Index.load(tmp_path).add(batch, output=tmp_path)
    assert [*Index.load(tmp_path)._corpus.tables.texts] == CORPUS[:30]


def test_the_same_texts_are_added_under_other_ids_or_without_an_output(tmp_path):
    index = Index.build(CORPUS[:2], encoder="tfidf", output=tmp_path)
    for name in "ab":
        index.add([{"id": name, "text": CORPUS[2]}], output=tmp_path)
    assert len(index.add(CORPUS[3:4], output=tmp_path).add(CORPUS[3:4])) == 6
