"""Kinds of copy, code, secrets, records, inputs, scans and decisions."""

from dataclasses import asdict
from pathlib import Path

import pytest

from genx_metric import Decision, Field, GenxWarning, Index, Report, Secret, analyze, compare
from tests.released.texts import (
    ADDRESS,
    COPY,
    CORPUS,
    DECISION_FIELDS,
    GULLS,
    HUMAN,
    LETTER,
    NAMED_CORPUS,
    PREDICTIONS,
    QUESTION,
    TIDE,
    UNRELATED,
    is_page,
    signature_parts,
)

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

CODE = """def slowest(times, limit):
    best = None
    for lap in times:
        if lap > limit and (best is None or lap > best):
            best = lap * 2 - limit
    return sorted([best, limit, len(times)])
"""
CHAT = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": COPY}]


def score(predictions, corpus=NAMED_CORPUS, references=None, **options):
    return analyze(predictions, corpus, references, encoder="tfidf", **options)


def test_a_copy_has_a_kind_and_a_score():
    edited = COPY.replace("herring", "sardine").replace("old", "white")
    novel, copy, changed = score([UNRELATED, COPY, edited]).documents
    assert [d.kind for d in (novel, copy, changed)] == [None, "verbatim", "edited"]
    assert novel.copy_score < 0.5 <= changed.copy_score <= copy.copy_score <= 1
    assert (copy.secrets, copy.fields, copy.ignored, copy.code, copy.renamings) == ((),) * 5
    assert copy.corpus_spans == copy.spans
    assert (copy.spans[0].origin, copy.source_field, copy.input) == ("corpus", None, None)


def test_a_source_names_its_duplicates():
    report = score([COPY], [*NAMED_CORPUS, {"id": "again", "text": COPY}])
    source = report.sources[report.documents[0].source_rows[0]]
    assert {source.id, *source.duplicate_ids} == {"tide", "again"}
    assert source.duplicate_count == 1
    assert report.overview is None


def test_the_false_alarm_rate_gives_cutoffs():
    report = score(PREDICTIONS, baseline=HUMAN, false_alarm_rate=0.05)
    assert all(cutoff >= 0.5 for cutoff in report.baseline.cutoffs.values())
    assert signature_parts(report.signature).keys() >= {"thresholds", "false_alarm_rate"}


@pytest.mark.parametrize("text_type", ["auto", "code"])
def test_renamed_code_is_a_copy(text_type):
    renamed = CODE.replace("times", "xs").replace("best", "top")
    [document] = score([renamed], [*CORPUS, CODE], text_type=text_type).documents
    assert (document.kind, document.source_id) == ("edited", 4)
    assert dict(document.renamings) == {"times": "xs", "best": "top"}
    assert [start for start, _ in document.code] == [0]
    assert score([renamed], [*CORPUS, CODE], text_type="prose").documents[0].code == ()


def test_a_recited_secret_is_found_and_masked_in_the_table():
    report = score([text := f"Try {ADDRESS} perhaps."], [*CORPUS, LETTER])
    [secret] = report.documents[0].secrets
    assert isinstance(secret, Secret) and report.documents[0].kind == "secret"
    assert (secret.kind, secret.text, text[secret.start : secret.end]) == (
        "email",
        ADDRESS,
        ADDRESS,
    )
    assert (secret.source_id, secret.source_row) == (4, 4)
    assert "@" in secret.masked and "quill" not in secret.masked
    assert secret.masked in report.to_pandas()["secrets"][0]


@pytest.mark.parametrize(
    ("turns", "memorized"),
    [("assistant", [False, True]), ("user", [True, False]), ("all", [True, True])],
)
def test_turns_choose_the_side_of_a_chat(turns, memorized):
    corpus = [{"messages": CHAT}]
    index = Index.build(corpus, encoder="tfidf", turns=turns)
    for report in (score([QUESTION, COPY], corpus, turns=turns), score([QUESTION, COPY], index)):
        assert [document.memorized for document in report.documents] == memorized


def test_a_record_has_fields_and_a_copy_names_its_own():
    corpus = [{"question": QUESTION, "meta": {"answer": COPY}}]
    report = score([COPY], corpus, column=["question", "meta.answer"])
    source, document = report.sources[0], report.documents[0]
    assert all(isinstance(field, Field) for field in source.fields)
    assert [source.text[field.start : field.end] for field in source.fields] == [QUESTION, COPY]
    assert [field.role for field in source.fields] == ["prompt", "answer"]
    assert document.source_field == document.spans[0].source_field == source.fields[1].name


def test_an_unread_column_is_a_note_that_a_pass_quotes():
    report = score(HUMAN, [{"question": QUESTION, "answer": COPY}], column="answer")
    [unread] = [note for note in report.notes if "question" in note]
    assert isinstance(unread, str)
    assert "question" in report.decide(0.99).reason
    report.save("report.json")
    assert Report.load("report.json").notes == report.notes


def test_reasoning_is_dropped_kept_or_warned_of():
    thinking = [f"<think>{COPY}</think>{UNRELATED}"]
    assert score(thinking, reasoning="drop").documents[0].text == UNRELATED
    assert score(thinking, reasoning="keep").documents[0].copied_fraction > 0.5
    with pytest.warns(GenxWarning, match="reasoning"):
        score(thinking)


def test_what_the_input_explains_is_not_memorized():
    report = score([UNRELATED, COPY], inputs=[UNRELATED, [TIDE, GULLS]])
    lifted, both = report.documents
    assert (report.scores["input_copied_fraction"], report.scores["memorized_rate"]) == (1, 0)
    assert (lifted.input, lifted.input_copied_fraction) == (UNRELATED, 1)
    assert (lifted.spans[0].origin, lifted.corpus_spans) == ("input", ())
    assert both.spans[0].origin == "both"
    compared = compare({"a": [UNRELATED], "b": [COPY]}, CORPUS, inputs=[COPY], encoder="tfidf")
    assert [r.scores["input_copied_fraction"] for r in compared.reports.values()] == [0, 1]


def test_a_scan_finds_the_copies_of_an_index():
    report = score(PREDICTIONS, search="scan", workers=1)
    assert [(d.memorized, d.source_id) for d in report.documents] == [(False, None), (True, "tide")]
    assert signature_parts(report.signature)["search"] == "scan"


def test_evaluates_keywords_change_the_reference_metrics():
    def value(name, prediction, reference, **keywords):
        return analyze([prediction], references=[reference], metrics=[name], **keywords).scores[
            name
        ]

    assert value("rouge1", "boats sailing", "boat sailed", use_stemmer=True) == 1
    assert value("rouge1", "a-b", "b-a", tokenizer=str.split) == 0
    assert value("bleu", "red sky", "red sky", max_order=2) == 1
    assert value("bleu", "red sky at noon", "red sky by night", smooth=True) > 0
    assert value(
        "meteor", "red sky", "red sky at noon", alpha=0.5, beta=1, gamma=0
    ) == pytest.approx(2 / 3)
    assert score([TIDE], references=[TIDE], rouge_types=["rouge3"]).scores["rouge3"] == 1


def test_a_decision_has_its_bounds_and_counts():
    report = score([*HUMAN, HUMAN[0], ""])
    decision = report.decide()
    assert isinstance(decision, Decision) and asdict(decision).keys() >= DECISION_FIELDS
    assert (decision.outcome, decision.max_rate, decision.confidence) == (
        "inconclusive",
        0.01,
        0.95,
    )
    assert (decision.memorized_count, decision.judged_count, decision.distinct_count) == (0, 3, 2)
    assert (decision.left_out_count, decision.more_needed, decision.low) == (1, 297, 0)
    assert decision.high == pytest.approx(1 - 0.05**0.5)
    assert report.decide(0.8, 0.9).outcome == "pass"
    assert score(PREDICTIONS).decide(max_rate=0, confidence=0.5).outcome == "fail"


@pytest.mark.slow
def test_a_page_is_redacted_and_takes_a_limit():
    report = score(PREDICTIONS)
    for result in (report, compare({"a": report, "b": score(HUMAN)})):
        result.to_html(page := Path("page.html"), redact=True, max_rate=0.1, confidence=0.9)
        assert is_page(page) and "herring" not in page.read_text("utf-8")
    assert report.widget(redact=True, max_rate=0.1, confidence=0.9) is not None
