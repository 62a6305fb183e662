"""What earlier releases saved still opens, whole."""

import gzip
import json
import shutil
from itertools import chain

import pytest

from genx_metric import Index, Report, analyze
from genx_metric._utils.envelope import seal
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


def samples(*patterns):
    """Runs a test on each sample that there is of some kinds, whatever its format version."""
    found = [sorted(SAMPLES.glob(pattern)) for pattern in patterns]
    assert all(found)
    return pytest.mark.parametrize("path", [*chain(*found)], ids=lambda path: path.name)


def envelope(path):
    """The JSON of a saved report or index."""
    data = (path / "genx-index.json" if path.is_dir() else path).read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)


def test_the_formats_that_are_written_today_have_samples(tmp_path):
    index = Index.build(CORPUS, encoder="tfidf", output=tmp_path / "index")
    analyze(PREDICTIONS, index).save(tmp_path / "report.json")
    for path in (tmp_path / "index", tmp_path / "report.json"):
        versions = {envelope(sample)["version"] for sample in SAMPLES.glob(f"{path.stem}-v*")}
        assert versions == set(range(1, envelope(path)["version"] + 1))


@samples("report-v?.json")
def test_a_report_of_each_version_opens(path):
    check(Report.load(path))


@samples("report-v*")
def test_every_report_is_shown_and_saved_again_unchanged(path, tmp_path):
    report = Report.load(path)
    report.to_html(tmp_path / "report.html")
    assert len(report.to_pandas()) == len(report.documents)
    report.save(tmp_path / "again.json")
    assert Report.load(tmp_path / "again.json") == report


def assert_holds(result, stored, *, but=()):
    """Each stored field is an attribute of that name and value. JSON has lists for tuples."""
    names = stored.keys() - set(but)
    found = {name: getattr(result, name) for name in names}
    assert json.loads(json.dumps(found, default=dict)) == {name: stored[name] for name in names}


@samples("report-v1.*", "report-v1-*")
def test_a_report_of_format_1_has_each_value_as_it_was_written(path):
    report, stored = Report.load(path), envelope(path)["content"]
    texts, id_lists = stored["neighbor_texts"], stored["id_lists"]
    assert_holds(report, {name: stored[name] for name in ("scores", "signature", "novelty")})
    assert report.options.items() >= stored["options"].items()
    assert set(report.notes) >= set(stored["notes"])
    assert (report.baseline is None) == (stored["baseline"] is None)
    assert_holds(report.baseline, stored["baseline"] or {})
    for source, saved in zip(report.sources.values(), stored["sources"], strict=True):
        assert_holds(source, saved)
    for document, saved in zip(report.documents, stored["documents"], strict=True):
        assert_holds(document, saved, but=["sentences", "spans"])
        for span, saved_span in zip(document.spans, saved["spans"], strict=True):
            assert_holds(span, saved_span, but=["id_list"])
            assert list(span.document_ids) == id_lists[saved_span["id_list"]]
        for sentence, saved_sentence in zip(document.sentences, saved["sentences"], strict=True):
            assert_holds(sentence, saved_sentence, but=["neighbors"])
            assert [
                (n.text, n.distance, list(n.document_ids), n.source_row, n.source_start)
                for n in sentence.neighbors
            ] == [
                (texts[text], distance, id_lists[ids], row, start)
                for text, distance, ids, row, start in saved_sentence["neighbors"]
            ]


@samples("report-v*-baseline.json.gz")
def test_a_gzipped_report_keeps_its_given_baseline_verdicts_and_settings(path):
    report = Report.load(path)
    assert (report.baseline.origin, report.baseline.memorized) == ("given", (False, False, True))
    assert report.values("memorized_rate") == [1, 1, 0, 0]
    verdicts = [document.sentences[0].verdict for document in report.documents]
    assert verdicts == ["verbatim", "edited", "paraphrased", "novel"]
    alignment = report.documents[1].sentences[0].neighbors[0].alignment
    assert [token.text for token in alignment.tokens if token.match == "partial"] == ["dusk"]


@samples("report-v*-references.json")
def test_a_report_of_reference_metrics_alone_has_no_verdicts(path):
    report = Report.load(path)
    assert report.values("rouge1") == pytest.approx([3 / 8, 4 / 11, 0])
    assert (report.baseline, report.most_copied) == (None, [])
    assert [document.memorized for document in report.documents] == [None] * 3
    assert "memorized" not in report.to_pandas()


@samples("index-v*-default", "index-v*-tfidf")
def test_an_index_of_each_version_scores_as_a_new_one_does_and_grows(path):
    index = Index.load(path)
    report = analyze(PREDICTIONS, index, **INPUTS)
    check(report)
    encoder = "tfidf" if path.name.endswith("tfidf") else None
    new = analyze(PREDICTIONS, CORPUS, encoder=encoder, **INPUTS)
    assert report.scores == pytest.approx(new.scores, abs=1e-5)
    assert analyze(PREDICTIONS[1:2], index.add(PREDICTIONS[1:2])).documents[0].source_id == 3


@samples("index-v*-precomputed")
def test_an_index_of_precomputed_vectors_scores_vectors(path):
    index = Index.load(path)
    assert (len(index), index.sentence_count, index.search) == (2, 3, "exact")
    predictions = [["Pink sky.", "Flat sea."], ["Snow."]]
    report = analyze(predictions, index, embeddings=[[4, 3, 0], [0, 4, 3], [0, 0, 1]])
    assert report.values("distinctiveness") == pytest.approx([0.2, 0], abs=1e-6)
    nearest = [(s.neighbors[0].text, s.source_id) for d in report.documents for s in d.sentences]
    assert nearest == [("Red sky.", "coast"), ("Calm sea.", "coast"), ("Snow.", 7)]


MIXED = {
    "katakana": "ｶﾞﾗｽのｺｯﾌﾟをﾃｰﾌﾞﾙの上に置いてから、ﾊﾟﾝとｽｰﾌﾟをゆっくり食べました。",
    "chinese": "渔船在中午随着潮水回到港口。海鸥跟在后面，一直飞过那座旧灯塔。",
    "chat": "Feed the starter with rye flour every morning and keep it near the stove.\n\n"
    "Pour the grey liquid away, stir well, and wait until the bubbles come back.",
    "code": "def running_mean(values, width):\n"
    "    totals = [sum(values[i : i + width]) for i in range(len(values) - width + 1)]\n"
    "    return [total / width for total in totals]\n",
}
"""The texts by id. The chat was indexed as turns, of which these are the assistant's."""


@samples("index-v*-mixed")
@pytest.mark.parametrize("name", MIXED)
def test_an_index_of_other_scripts_chats_and_code_finds_copies_also_after_growing(path, name):
    text, loaded = MIXED[name], Index.load(path)
    for index in (loaded, Index.load(path).add(["One more text."])):
        report = analyze([text, f"Zebras graze quietly. {text}"], index)
        whole, part = report.documents
        assert (whole.distinctiveness, whole.copied_fraction) == (0, 1)
        assert (whole.memorized, whole.source_id) == (True, name)
        assert report.sources[whole.source_rows[0]].text == text
        assert part.longest_span.text == whole.longest_span.text
        assert part.longest_span.document_ids == (name,)


LARGER = made_up_texts(12, seed=1, words=60)
UNSEEN = [*made_up_texts(2, seed=2, words=60), LARGER[-1].replace("So", "And so")]


@samples("index-v*-approximate", "index-v*-sketch")
def test_an_index_of_each_version_and_search_finds_the_nearest(path, tmp_path):
    shutil.copytree(path, tmp_path, dirs_exist_ok=True)
    index = Index.load(tmp_path, encoder=(encoder := CountingEncoder()))
    encoder.seen.clear()
    found, exact = analyze(UNSEEN, index), analyze(UNSEEN, LARGER, encoder=hashed_vectors)
    assert index.search == path.name.rpartition("-")[2]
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


def test_a_report_of_format_2_keeps_its_inputs_and_its_overview():
    report = Report.load(SAMPLES / "inputs-and-overview-v2.json")
    assert [[span.origin for span in d.spans] for d in report.documents] == [["corpus"], ["input"]]
    assert report.values("input_copied_fraction") == [0, 1]
    assert report.documents[0].input == "Write about boats."
    assert report.overview.headline.startswith("1 of 2") and report.overview.tables[0].rows


def test_a_report_of_format_4_keeps_the_kinds_and_parts_of_its_notes():
    [note] = Report.load(SAMPLES / "report-v4.json").notes[-1:]
    assert (note.kind, note.finding) == ("unread", "Only the first 3 rows became the corpus.")
    assert note == f"{note.finding} Raise the limit."


def test_the_notes_of_earlier_formats_get_their_kinds_from_their_wording(tmp_path):
    content = envelope(SAMPLES / "report-v3.json")["content"]
    content["notes"] = ["2 shards were not read. Download them.", "The corpus is small."]
    (tmp_path / "old.json").write_bytes(seal("report", 3, content))
    notes = Report.load(tmp_path / "old.json").notes
    assert list(notes) == content["notes"]
    assert [note.kind for note in notes] == ["unread", "caveat"]
