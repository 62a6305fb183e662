"""`analyze`, and all that a report has."""

import csv
import gzip
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genx_metric import GenxWarning, Report, analyze
from tests.released.texts import (
    COPY,
    COPY_WORDS,
    COPYING_SCORES,
    CORPUS,
    DOCUMENT_COLUMNS,
    ECHOING,
    GULLS,
    HUMAN,
    MEANS,
    NAMED_CORPUS,
    PREDICTIONS,
    PROMPTS,
    REFERENCE_SCORES,
    REFERENCES,
    ROUGE_SCORES,
    TIDE,
    UNRELATED,
    is_page,
    signature_parts,
)


@pytest.fixture(scope="module", params=["new", "reopened"])
def report(request, tmp_path_factory):
    made = analyze(
        ECHOING, NAMED_CORPUS, REFERENCES, baseline=HUMAN, prompts=PROMPTS, encoder="tfidf"
    )
    if request.param == "new":
        return made
    made.save(path := tmp_path_factory.mktemp("saved") / "report.json")
    return Report.load(path)


def test_the_inputs_go_by_keyword_too(report):
    again = analyze(
        predictions=ECHOING,
        corpus=NAMED_CORPUS,
        references=REFERENCES,
        baseline=HUMAN,
        prompts=PROMPTS,
        encoder="tfidf",
    )
    assert isinstance(again, Report)
    assert again.scores == pytest.approx(report.scores, nan_ok=True)


def test_the_scores_are_a_flat_dictionary(report):
    assert isinstance(report.scores, dict)
    assert all(isinstance(report.scores[n], float) for n in COPYING_SCORES | REFERENCE_SCORES)
    halves = ("copied_fraction", "memorized_rate", *ROUGE_SCORES)
    assert [report.scores[name] for name in halves] == [0.5] * 6
    assert report.scores["empty_rate"] == 0
    assert report.values("memorized_rate") == [0, 1]
    assert report.values(score="rouge1") == [0, 1]
    for name in MEANS:
        low, high = report.intervals[name]
        assert low <= report.scores[name] <= high


def test_a_report_states_its_settings_and_findings(report):
    settings = {"k": 10, "tie_tolerance": 1e-5, "ties": "cover", "min_span": 8}
    settings |= {"ignore_common": False, "partial": "strict", "baseline": "given"}
    settings |= {"style": "huggingface", "bleu_tokenizer": "13a"}
    assert report.options.items() >= settings.items()
    parts = signature_parts(report.signature)
    assert parts.items() >= {(name, str(value)) for name, value in settings.items()}
    assert parts.items() >= {("language", "en"), ("search", "exact")}
    assert parts["genx"] and parts["corpus"] and "tfidf" in parts["encoder"]
    assert "50%" in report.summary
    assert isinstance(report.notes, tuple)
    assert report.novelty.keys() >= set(range(1, 11))
    assert report.novelty[1] == pytest.approx(10 / (10 + COPY_WORDS))
    document, span = report.longest_copy
    assert (document.id, span.word_count) == (1, COPY_WORDS)


def test_a_document_has_its_scores_and_source(report):
    novel, copy = report.documents
    assert (copy.id, copy.text, copy.prompt, copy.references) == (1, COPY, PROMPTS[1], (COPY,))
    assert (copy.distinctiveness, copy.diversity, copy.copied_fraction) == (0, 0.5, 1)
    assert (copy.memorized, copy.source_id, copy.source_rows) == (True, "tide", (1,))
    assert copy.exact_cover is True
    assert isinstance(copy.reason, str) and copy.reason
    assert copy.reference_scores.keys() >= REFERENCE_SCORES
    assert copy.spans == (copy.longest_span,)
    assert (novel.text, novel.memorized, novel.source_id) == (UNRELATED, False, None)
    assert (novel.source_rows, novel.spans, novel.longest_span) == ((), (), None)
    assert [sentence.verdict for sentence in novel.sentences] == ["novel", "novel"]


def test_a_sentence_has_its_neighbors(report):
    _, sentence = report.documents[1].sentences
    offsets = (len(TIDE) + 1, len(COPY))
    assert (sentence.text, sentence.start, sentence.end) == (GULLS, *offsets)
    assert (sentence.distance, sentence.source_id, sentence.source_row) == (0, "tide", 1)
    assert sentence.verdict == "verbatim"
    assert isinstance(sentence.reason, str) and sentence.reason
    nearest = sentence.neighbors[0]
    assert (nearest.text, nearest.distance, nearest.document_ids) == (GULLS, 0, ("tide",))
    assert (nearest.source_row, nearest.source_start, nearest.source_end) == (1, *offsets)


def test_a_span_and_a_source_say_where_the_copy_is(report):
    span = report.documents[1].longest_span
    assert (span.text, span.start, span.end) == (COPY[:-1], 0, len(COPY) - 1)
    assert (span.word_count, span.document_ids, span.document_count) == (COPY_WORDS, ("tide",), 1)
    assert (span.source_row, span.source_start, span.source_end) == (1, 0, len(COPY) - 1)
    assert span.common is False
    source = report.sources[1]
    assert (source.id, source.row, source.text, source.duplicate_count) == ("tide", 1, COPY, 0)
    assert (source.prediction_count, source.copied_word_count) == (1, COPY_WORDS)
    assert report.most_copied == [source]


def test_a_baseline_has_a_value_for_each_document(report):
    baseline = report.baseline
    assert baseline.origin == "given"
    assert baseline.scores.keys() >= MEANS
    assert np.mean(baseline.distinctiveness) == pytest.approx(baseline.scores["distinctiveness"])
    assert (baseline.diversity, baseline.copied_fraction) == ((1, 1), (0, 0))
    assert baseline.memorized == (False, False)
    assert baseline.novelty[3] == 1
    assert analyze(PREDICTIONS, CORPUS, encoder="tfidf").baseline.origin == "corpus"


def test_an_alignment_pairs_the_tokens_of_an_edited_sentence():
    edited = TIDE.replace("harbour", "harbor").replace("noon", "dusk")
    sentence = analyze([edited], CORPUS, encoder="tfidf").documents[0].sentences[0]
    assert sentence.verdict == "edited"
    alignment = sentence.neighbors[0].alignment
    changed = [(t.text, t.distance, t.match) for t in alignment.tokens if t.match != "exact"]
    assert changed == [("dusk", 4, "none"), ("harbor", 1, "partial")]
    assert all(edited[t.start : t.end] == t.text for t in alignment.tokens)
    assert all(TIDE[t.start : t.end] == t.text for t in alignment.neighbor_tokens)
    assert alignment.path == tuple((n, n) for n in range(len(alignment.tokens)))
    assert alignment.cost == 5


def test_an_undefined_score_is_nan_with_a_warning_and_a_note():
    with pytest.warns(GenxWarning) as warned:
        empty = analyze([""], CORPUS, encoder="tfidf")
    assert math.isnan(empty.scores["distinctiveness"])
    assert empty.scores["empty_rate"] == 1
    assert (empty.documents[0].distinctiveness, empty.documents[0].memorized) == (None, None)
    assert set(empty.notes) & {str(warning.message) for warning in warned}


def test_the_tables_have_their_columns(report):
    frame = report.to_pandas()
    assert set(frame) >= DOCUMENT_COLUMNS | REFERENCE_SCORES
    (copy,) = frame[frame["memorized"]].itertuples()
    assert (copy.id, copy.source_id, copy.text) == (1, "tide", COPY)
    assert (copy.longest_span_words, copy.sentence_count) == (COPY_WORDS, 2)
    report.to_csv("a.csv")
    report.to_csv(path=Path("b.csv"))
    for name in ("a.csv", "b.csv"):
        rows = list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))
        assert rows[0].keys() >= DOCUMENT_COLUMNS | REFERENCE_SCORES
        assert [row["memorized"] for row in rows] == ["False", "True"]


def test_a_report_is_saved_as_json_and_gzipped_by_its_name(report):
    report.save(path="report.json.gz")
    assert json.loads(gzip.decompress(Path("report.json.gz").read_bytes()))
    assert Report.load(path="report.json.gz").documents == report.documents


@pytest.mark.slow
def test_a_report_is_shown_as_a_page_and_a_widget(report):
    report.to_html("a.html")
    report.to_html(path=Path("b.html"))
    assert is_page(Path("a.html")) and is_page(Path("b.html"))
    widget = report.widget()
    assert widget.theme == "auto"
    for theme in ("light", "dark"):
        widget.theme = theme
        assert widget.get_state()["theme"] == theme


def test_the_papers_four_tables_are_scored():
    train = pd.DataFrame({"text": ["Red sky.", "Calm sea.", "Snow."], "document": ["a", "a", "b"]})
    test = pd.DataFrame({"text": ["Pink sky.", "Flat sea."], "document": ["x", "x"]})
    vectors = np.array([[9, 1, 0], [1, 9, 0]])
    odd_train, odd_test = (frame.set_axis(["s", "d"], axis=1) for frame in (train, test))
    for report in (
        Report.from_dataframes(train, np.eye(3), test, vectors, ties="first"),
        Report.from_dataframes(odd_train, np.eye(3), odd_test, vectors, "s", "d"),
        Report.from_dataframes(
            train_text=odd_train,
            train_embedding=np.eye(3),
            test_text=odd_test,
            test_embedding=vectors,
            text_column="s",
            document_column="d",
        ),
    ):
        assert (report.documents[0].id, report.scores["diversity"]) == ("x", 0.5)
        assert report.scores["distinctiveness"] == pytest.approx(1 - 9 / 82**0.5, abs=1e-5)
