"""What commit 60e97f1 added: `LeakMatcher`, grades and `drop`."""

import pickle
from pathlib import Path

import pytest
from datasets import Dataset

from genx_metric import LeakMatcher, decontaminate, find_contamination
from tests.released.texts import COPY, QUESTION, QUIZ, rows, signature_parts, write_jsonl

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

VARIANT = QUESTION.replace("60", "90").replace("4", "5")
ROWS = [QUESTION, VARIANT, COPY]
DROPS = pytest.mark.parametrize(("drop", "kept"), [("all", [COPY]), ("same", [VARIANT, COPY])])
BY_GRADE = {"same_items": 1, "variant_items": 0, "same_rate": 0.5}


@DROPS
def test_a_matcher_grades_rows_and_filters_a_data_set(drop, kept):
    matcher = pickle.loads(pickle.dumps(LeakMatcher({"quiz": QUIZ}, drop=drop, encoder="tfidf")))
    assert [[leak.grade for leak in matcher.find(row)] for row in ROWS] == [
        ["same"],
        ["variant"],
        [],
    ]
    [leak] = matcher.find([{"role": "user", "content": QUESTION}])
    assert (leak.benchmark, leak.item_id, leak.kind) == ("quiz", "tank", "verbatim")
    assert 0.8 <= leak.confidence <= 1
    assert (
        list(Dataset.from_dict({"text": ROWS}).filter(matcher.keep, batched=True)["text"]) == kept
    )


def test_a_matcher_takes_the_keywords_of_decontaminate_and_has_its_signature():
    options = {"rephrased": False, "drop": "same", "column": "mail", "id_column": "key"}
    options |= {"turns": "all", "benchmark_columns": {"quiz": "question"}}
    options |= {"against": {"quiz": QUIZ}, "encoder": "tfidf", "device": "cpu"}
    matcher, corpus = LeakMatcher(**options), rows(ROWS, "abc", "mail", "key")
    assert matcher.keep(batch={"mail": ROWS, "key": list("abc")}) == [False, True, True]
    assert [leak.row_id for leak in matcher.find(row=corpus[0])] == ["a"]
    assert matcher.signature == decontaminate(corpus, **options).signature
    assert signature_parts(matcher.signature).keys() >= {"grader", "drop", "benchmarks"}


@DROPS
def test_decontamination_counts_each_grade(drop, kept):
    Path("train.txt").write_text("".join(f"{row}\n" for row in ROWS))
    result = decontaminate("train.txt", {"quiz": QUIZ}, "clean.txt", drop=drop, encoder="tfidf")
    assert Path("clean.txt").read_text().splitlines() == kept
    assert (result.drop, result.dropped_count) == (drop, 3 - len(kept))
    assert (result.same_row_count, result.variant_row_count) == (1, 1)
    same, variant = result.leaks
    assert [(leak.grade, leak.row_id) for leak in result.leaks] == [("same", 0), ("variant", 1)]
    assert same.item_hash == variant.item_hash and same.row_hash != variant.row_hash
    [quiz] = result.benchmarks
    assert {name: getattr(quiz, name) for name in BY_GRADE} == BY_GRADE
    assert quiz.same_row_count == 1


@pytest.mark.parametrize(("drop", "clean_rows"), [("all", [1, 2]), ("same", [0, 1, 2])])
def test_contamination_counts_each_grade(drop, clean_rows):
    found = find_contamination(QUIZ, ROWS[1:], drop=drop, encoder="tfidf")
    assert (found.same_items, found.variant_items, found.same_rate, found.rate) == (0, 1, 0, 0.5)
    assert found.clean_rows == clean_rows
    assert found.overlaps[0].grade == "variant" and 0.5 < found.overlaps[0].confidence <= 1
    assert [document.grade for document in found.report.documents] == ["variant", None, None]


def test_the_fields_of_a_benchmark_are_named():
    quiz = {"question": QUESTION, "choices": ["After 15 hours", "Never"]}
    fields = {"question": ("question",), "passage": (), "options": ("choices",), "answer": ()}
    assert find_contamination([quiz], ROWS, encoder="tfidf").fields == fields
    assert decontaminate(ROWS, {"quiz": [quiz]}, rephrased=False).benchmarks[0].fields == fields


def test_the_commands_take_drop_and_print_the_grades(answer):
    write_jsonl("quiz.jsonl", QUIZ)
    write_jsonl("train.jsonl", rows(ROWS, "abc"))
    flags = "--drop same --encoder tfidf"
    checked = answer(f"contamination quiz.jsonl --corpus train.jsonl {flags}")
    assert checked.items() >= BY_GRADE.items() and checked["fields"]["question"]
    assert checked["overlaps"][0].keys() >= {"grade", "confidence"}
    cleaned = answer(f"decontaminate train.jsonl --against quiz.jsonl {flags}")
    by_row = {"same_row_count": 1, "variant_row_count": 1}
    assert cleaned.items() >= {**by_row, "dropped_count": 1}.items()
    assert cleaned["benchmarks"][0].items() >= (BY_GRADE | by_row).items()
    assert cleaned["benchmarks"][0]["fields"]["question"]
    assert [(leak["grade"], leak["row_id"]) for leak in cleaned["leaks"]] == [
        ("same", "a"),
        ("variant", "b"),
    ]
    assert cleaned["leaks"][0].keys() >= {"confidence", "item_hash", "row_hash"}
