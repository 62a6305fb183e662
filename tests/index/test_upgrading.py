"""An index of an earlier format, saved in today's."""

import shutil

import pytest

from genx_metric import Index, analyze, find_contamination
from genx_metric.index.layout import FORMAT_VERSION
from tests.support import hashed_vectors
from tests.test_saved_samples import MIXED, SAMPLES, envelope

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("index-v[12]-*")), ids=lambda path: path.name)
def test_saving_completes_it(path, tmp_path):
    shutil.copytree(path, tmp_path, dirs_exist_ok=True)
    is_sketch = path.name.endswith("sketch")
    Index.load(tmp_path, encoder=hashed_vectors if is_sketch else None).save(tmp_path)
    saved = envelope(tmp_path)["content"]
    assert saved["arrays"].keys() >= {"code_hashes", "secret_hashes"}
    assert all(saved["baselines"].values()) and len(saved["baselines"]) == 1
    assert len(Index.load(tmp_path)) == len(Index.load(path))


def test_a_sketch_is_saved_without_its_encoder(tmp_path):
    shutil.copytree(SAMPLES / "index-v2-sketch", tmp_path / "old")
    Index.load(tmp_path / "old").save(tmp_path / "new")
    assert analyze(["So w1 w2."], tmp_path / "new", encoder=hashed_vectors).baseline


def test_code_and_secrets_are_found_before_and_after_saving(tmp_path):
    texts = [MIXED["code"], "Call us on +1 415 555 0134 for a quote.", "The tide turned at noon."]
    renamed = MIXED["code"].replace("values", "xs").replace("width", "n").replace("total", "t")
    predictions = [renamed, "Her number is +1 (415) 555-0134, I think."]
    index = Index.build(texts, encoder="tfidf")
    expected = analyze(predictions, index)
    assert [document.kind for document in expected.documents] == ["edited", "secret"]
    old = {n: a for n, a in index._corpus.arrays.items() if not n.startswith(("code_", "secret_"))}
    index._corpus.arrays, index._corpus.baselines = old, {}
    index.save(tmp_path)
    assert analyze(predictions, tmp_path) == analyze(predictions, index) == expected


def test_it_still_says_that_it_lacks_the_other_turns(tmp_path):
    Index.load(SAMPLES / "index-v2-tfidf").save(tmp_path)
    for index in (tmp_path, Index.load(tmp_path).add(["One more text."])):
        assert "earlier format" in find_contamination(["Who saw the comet?"], index).notes[0]


def test_notes_that_were_saved_as_text_get_their_kinds(tmp_path):
    (text,) = envelope(SAMPLES / "index-v3-notes")["content"]["notes"]
    Index.load(SAMPLES / "index-v3-notes").save(tmp_path)
    assert envelope(tmp_path)["version"] == FORMAT_VERSION
    for path in (SAMPLES / "index-v3-notes", tmp_path):
        (found,) = Index.load(path)._corpus.notes
        assert (found, found.kind) == (text, "unread")


def test_format_4_keeps_each_notes_kind_and_advice():
    unread, caveat = Index.load(SAMPLES / "index-v4-notes")._corpus.notes
    assert (unread.kind, caveat.kind) == ("unread", "caveat")
    assert caveat.finding == "2 corpus documents have the id 'tide'."
    assert caveat.advice.startswith("They stay separate documents")
