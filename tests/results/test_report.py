import csv
import gzip
import json
import math
import random

import pytest

from genx_metric import GenxWarning, InputError, Report, StorageError, analyze, demo
from genx_metric._utils.envelope import seal
from tests.explorer.samples import score
from tests.results.samples import leaky_report
from tests.support import demo_texts

CORPUS = demo_texts(demo.CORPUS)


@pytest.fixture(scope="module")
def report():
    return analyze(
        demo.PREDICTIONS, demo.CORPUS, demo.PREDICTIONS, encoder="tfidf", partial="paper"
    )


@pytest.mark.parametrize("name", ["report.json", "new/folder/report.json.gz"])
def test_a_report_is_reloaded_whole(report, tmp_path, name):
    report.save(tmp_path / name)
    loaded = Report.load(tmp_path / name)
    assert loaded == report
    assert (loaded.summary, loaded.intervals) == (report.summary, report.intervals)


def test_undefined_scores_are_null_in_the_file(tmp_path):
    with pytest.warns(GenxWarning):
        analyze([""], CORPUS, encoder="tfidf").save(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["content"]["scores"]["diversity"] is None
    assert math.isnan(Report.load(tmp_path / "r.json").scores["diversity"])


def test_a_damaged_report_is_refused_or_whole(tmp_path):
    small, path, rng = (
        analyze(CORPUS[:1], CORPUS[:2], encoder="tfidf"),
        tmp_path / "r",
        random.Random(0),
    )
    small.save(path)
    whole, refused = path.read_bytes(), 0
    for _ in range(300):
        data = bytearray(rng.choice([whole, gzip.compress(whole, mtime=0)]))
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data[: rng.choice([len(data), rng.randrange(len(data))])])
        try:
            assert Report.load(path) == small
        except StorageError:
            refused += 1
    assert refused > 280


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "Cannot open"),
        (b'{"text": "a row"}', "not a saved GenX report"),
        (b"[" * 100_000, "not a saved GenX report"),
        (seal("index", 1, {}), "not a saved GenX report"),
        (seal("report", 99, {}), "Upgrade GenX"),
        (seal("report", 1, {"scores": 3}), "malformed"),
        (seal("report", 1, {})[:-9], "cut off"),
    ],
    ids=range(7),
)
def test_what_is_not_a_report_is_named(tmp_path, data, message):
    if data:
        (tmp_path / "r.json").write_bytes(data)
    with pytest.raises(StorageError, match=message):
        Report.load(tmp_path / "r.json")


def test_the_table_has_a_row_a_prediction_and_its_means_are_the_scores(report):
    frame = report.to_pandas()
    assert list(frame["id"]) == [document.id for document in report.documents]
    for name in ("distinctiveness", "diversity", "copied_fraction", "rouge2", "meteor"):
        assert frame[name].mean() == pytest.approx(report.scores[name])
    assert frame["memorized"].mean() == report.scores["memorized_rate"]


def test_csv_cells_do_not_become_formulas(tmp_path):
    texts = ["=SUM(A1)", " +1 cat", "-2 dogs", "@home", "\tTab", 'a "b",\nc']
    rows = [{"id": text, "text": text} for text in texts]
    analyze(rows, CORPUS, encoder="tfidf").to_csv(tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        found = [(row["id"], row["text"]) for row in csv.DictReader(file)]
    assert found == [(cell, cell) for cell in (*(f"'{text}" for text in texts[:-1]), texts[-1])]


def test_the_summary_gives_the_rate_its_interval_and_the_baseline():
    held_out = demo_texts(demo.HELD_OUT)
    report = analyze([*CORPUS[:4], *held_out[:6]], CORPUS, baseline=held_out, encoder="tfidf")
    assert report.summary == (
        "40% of generations are memorized (4 of 10; 95% interval 17 to 69), "
        "against 0% of human text."
    )


def test_the_summary_names_what_would_make_the_rate_mislead():
    summary = score([""] * 39 + [CORPUS[0]] * 5, CORPUS[:3] * 2).summary
    assert "100% of generations are memorized (5 of 5;" in summary
    assert "In a sample of the corpus, 100% of documents repeat others" in summary
    assert "39 of the 44 generations are empty" in summary and "human" not in summary
    assert "Only 1 of the 5 is distinct" in summary
    assert "1 generation recites a key." in leaky_report().summary


def test_the_table_ends_with_the_kind_and_the_masked_secrets(tmp_path):
    report = leaky_report()
    report.to_csv(tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        [written] = csv.DictReader(file)
    for row in (report.to_pandas().iloc[0].to_dict(), written):
        assert list(row)[-5:] == ["text", "kind", "copy_score", "source_field", "secrets"]
        assert (row["kind"], float(row["copy_score"])) == ("secret", 0.9)
        assert (row["source_field"], row["secrets"]) == ("answer", "sk-" + "•" * 17)


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_gaps_in_a_frame_spoil_neither_long_ids_nor_selection():
    corpus = {"id": [1234567890123456790, 2], "text": CORPUS[:2]}
    frame = analyze(["", CORPUS[0]], corpus, encoder="tfidf").to_pandas()
    assert frame[frame.memorized].source_id.tolist() == [1234567890123456790]


def test_values_refuses_a_score_that_the_report_lacks(report):
    with pytest.raises(InputError, match="no score 'misspelt'"):
        report.values("misspelt")
