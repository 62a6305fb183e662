"""What earlier releases saved still opens, whole."""

import shutil

import pytest

from genx_metric import Index, Report, analyze
from genx_metric.index import storage as index_storage
from genx_metric.results import storage as report_storage
from genx_metric.text import sentences
from tests.support import ROOT, CountingEncoder, hashed_vectors, made_up_texts

SAMPLES = ROOT / "tests" / "samples"
CORPUS = [
    {
        "id": "tide",
        "text": "The tide turned at noon and the herring boats came in. Gulls followed.",
    },
    {"id": 7, "text": ["Nobody in the café saw the comet.", "Gulls followed."]},
    {"id": "blank", "text": ""},
]
PREDICTIONS = [
    "Once more: The tide turned at noon and the herring boats came in.",
    "No one at the bar noticed the comet.",
    "",
]
INPUTS = {"references": ["The tide turned.", ["A comet.", "No one saw."], "x"]}
INPUTS["prompts"] = ["Once more:", "", ""]


def check(report):
    copy, paraphrase, empty = report.documents
    assert (copy.prompt, copy.distinctiveness, copy.memorized) == ("Once more:", 0, True)
    assert (copy.source_id, copy.source_rows, copy.longest_span.word_count) == ("tide", (0,), 11)
    assert copy.sentences[0].neighbors[0].alignment.cost == 0
    assert copy.reference_scores["rouge1"] == pytest.approx(3 / 7)
    assert {n.text: n.document_ids for n in copy.sentences[0].neighbors}["Gulls followed."] == (
        "tide",
        7,
    )
    assert (paraphrase.sentences[0].source_id, paraphrase.memorized) == (7, False)
    assert paraphrase.references == ("A comet.", "No one saw.")
    assert empty.distinctiveness is None
    assert report.sources[1].text == "Nobody in the café saw the comet. Gulls followed."
    assert report.baseline.diversity == (0.5, 0.5)
    assert report.novelty[10] == 0


@pytest.mark.parametrize("version", range(1, report_storage.FORMAT_VERSION + 1))
def test_a_report_of_each_version_opens(version, tmp_path):
    report = Report.load(SAMPLES / f"report-v{version}.json")
    check(report)
    report.to_html(tmp_path / "report.html")


@pytest.mark.parametrize("version", range(1, index_storage.FORMAT_VERSION + 1))
@pytest.mark.parametrize("encoder", [None, "tfidf"])
def test_an_index_of_each_version_scores_as_a_new_one_does_and_grows(version, encoder):
    index = Index.load(SAMPLES / f"index-v{version}-{encoder or 'default'}")
    report = analyze(PREDICTIONS, index, **INPUTS)
    check(report)
    new = analyze(PREDICTIONS, CORPUS, encoder=encoder, **INPUTS)
    assert report.scores == pytest.approx(new.scores, abs=1e-5)
    assert analyze(PREDICTIONS[1:2], index.add(PREDICTIONS[1:2])).documents[0].source_id == 3


LARGER = made_up_texts(12, seed=1, words=60)
UNSEEN = [*made_up_texts(2, seed=2, words=60), LARGER[-1].replace("So", "And so")]


@pytest.mark.parametrize("version", range(2, index_storage.FORMAT_VERSION + 1))
@pytest.mark.parametrize("search", ["approximate", "sketch"])
def test_an_index_of_each_version_and_search_finds_the_nearest(version, search, tmp_path):
    shutil.copytree(SAMPLES / f"index-v{version}-{search}", tmp_path, dirs_exist_ok=True)
    index = Index.load(tmp_path, encoder=(encoder := CountingEncoder()))
    encoder.seen.clear()
    found, exact = analyze(UNSEEN, index), analyze(UNSEEN, LARGER, encoder=hashed_vectors)
    assert index.search == search
    assert found.values("distinctiveness") == pytest.approx(exact.values("distinctiveness"))
    assert found.documents[2].spans == exact.documents[2].spans != ()
    assert len(encoder.seen) == 15
    assert len(index.add(UNSEEN)) == 15


def test_a_copy_of_text_that_format_1_split_at_an_invisible_character_is_still_exact(monkeypatch):
    text = "Ask Dr\u200b. Vole about the tide tables. She keeps them."
    with monkeypatch.context() as patch:
        patch.setattr(sentences, "_visible_cuts", sentences._cuts)
        old = Index.build([text, "Other."], encoder="tfidf")
    new = Index.build([text, "Other."], encoder="tfidf")
    assert (old.sentence_count, new.sentence_count) == (4, 3)
    assert [analyze([text], i).scores["distinctiveness"] for i in (old, new)] == [0, 0]
