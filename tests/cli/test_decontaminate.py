import json
from pathlib import Path

import pytest

from genx_metric import decontaminate, demo
from tests.leak_samples import GERMAN, ITEMS, VARIANT

QUESTION = "In chess, which piece cannot move backwards?"
RUN = "decontaminate shards --against quiz=quiz.jsonl#question,choices --wording-only"


@pytest.fixture
def files(genx):
    Path("shards").mkdir()
    rows = [{"text": "The boats came in at noon."}, {"text": f"Quiz night! {QUESTION} \x1b[31m"}]
    Path("shards/a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("quiz.jsonl").write_text(json.dumps({"question": QUESTION, "choices": ["rook", "pawn"]}))


def test_the_command_writes_the_rows_the_leaks_the_table_and_the_page(genx, files):
    printed = genx(f"{RUN} --output clean/ --table card.md --html leaks.html").out
    assert "1 of 2 training rows leaks 1 of 1 item. Rephrasings were not looked for." in printed
    assert [path.name for path in Path("clean").iterdir()] == ["a.jsonl"]
    assert Path("clean/a.jsonl").read_text() == '{"text": "The boats came in at noon."}\n'
    leak = json.loads(Path("clean.leaks.jsonl").read_text())
    assert (leak["file"], leak["row"], leak["evidence"]) == ("shards/a.jsonl", 1, QUESTION[:-1])
    assert "| quiz | 1 | 0 | 1 (100.00%) | 1 |" in Path("card.md").read_text()
    assert Path("leaks.html").stat().st_size


def test_json_is_all_that_is_printed_and_a_benchmark_may_go_by_its_file(genx, files):
    found = json.loads(genx("decontaminate shards --against quiz.jsonl --wording-only --json").out)
    assert (found["dropped_count"], found["benchmarks"][0]["benchmark"]) == (1, "quiz")
    assert found["leaks"][0]["kind"] == "verbatim" and found["output"] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--table quiz.jsonl", "would overwrite"),
        ("--output clean --leaks clean/leaks.jsonl", "trained on"),
        ("--output shards", "would overwrite"),
        ("--against quiz=train.txt", "Two benchmarks are named quiz"),
        ("--against other=", "NAME=FILE"),
        ("--against other=quiz.jsonl#nothing", "benchmark other"),
        ("--workers 0", "whole number from 1"),
        ("--redact", "--html"),
    ],
)
def test_bad_flags_are_refused_and_nothing_is_written(genx, files, flags, message):
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert message in genx(f"{RUN} {flags}", 2).err
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


def gate(genx, flags, status):
    printed = genx(f"{flags} --json --fail-above 0", status)
    return json.loads(printed.out)["decision"], printed.err


def test_the_gate_fails_on_any_benchmark_and_passes_the_cleaned_copy(genx, files):
    Path("sums.jsonl").write_text("\n".join(map(json.dumps, ITEMS)))
    run = f"{RUN} --against sums.jsonl"
    decision, told = gate(genx, f"{run} --output clean/", 1)
    assert decision["outcome"] == "fail" and "quiz (1 of 1 item)" in told and "sums" not in told
    genx(f"{run} --fail-above 0.5", 1)
    genx(f"{run} --fail-above 100%")
    decision, told = gate(genx, run.replace("shards", "clean"), 0)
    assert decision["outcome"] == "pass" and "Rephrasings were not looked for" in told


def test_the_gate_counts_overrides_and_no_variants(genx):
    Path("sums.jsonl").write_text("\n".join(map(json.dumps, ITEMS)))
    Path("rows.txt").write_text(VARIANT)
    run = "decontaminate rows.txt --against sums.jsonl --wording-only"
    gate(genx, f"{run} --leaks found.txt", 0)
    leak = json.loads(Path("found.txt").read_text())
    Path("marks.jsonl").write_text(json.dumps(leak | {"grade": "same"}))
    gate(genx, f"{run} --overrides marks.jsonl", 1)


def test_the_gate_passes_neither_unread_text_nor_a_benchmark_without_a_rate(genx, files):
    row = {"page": "Boats came in.", "input_ids": [5, 9, 2]}
    Path("shards/a.jsonl").write_text(json.dumps(row))
    decision, told = gate(genx, RUN, 3)
    assert decision["outcome"] == "inconclusive" and "'input_ids'" in told
    Path("shards/a.jsonl").write_text(json.dumps({"text": "Boats came in.", "metadata": QUESTION}))
    gate(genx, RUN, 1)
    assert "WARNING" in gate(genx, f"{RUN} --column text", 0)[1]
    Path("short.txt").write_text("What is it?")
    decision, told = gate(genx, f"{RUN} --column text --against short.txt", 2)
    assert decision["outcome"] == "inconclusive" and "no rate to test for short" in told


def test_a_cleaning_is_headed_by_the_rows_removed_and_is_no_failure(genx, files):
    assert genx(f"{RUN} --output clean/").out.startswith("1 row removed. ")
    for output, outcome in [("again/", None), (None, "fail")]:
        result = decontaminate("shards", {"quiz": "quiz.jsonl"}, output, rephrased=False)
        assert result.report.overview.outcome == outcome


def test_the_table_quotes_no_text_and_gives_no_advice(genx, files):
    row = {"page": QUESTION, "input_ids": [5, 9, 2]}
    Path("shards/a.jsonl").write_text(json.dumps(row))
    assert "--column" in genx(f"{RUN} --table card.md").err
    table = Path("card.md").read_text()
    assert "was not read" in table and "--column" not in table and "chess" not in table


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["0.3", "0.01 --confidence 0.95"])
def test_contamination_says_that_its_gate_counts_variants_too(genx, flags):
    run = f"contamination {demo.BENCHMARK} --corpus {demo.CHATS} --encoder tfidf"
    printed = genx(f"{run} --fail-above {flags}", 1)
    assert printed.out.startswith("2 of 8 test items have leaked")
    assert "3 of 8" in printed.err and "variant" in printed.err and "memorized" not in printed.err


@pytest.mark.parametrize("pair", ["--item 7 --row 2", "--item-id stamps --row-id vettern"])
def test_a_missed_leak_is_added_by_position_or_id(genx, files, pair):
    turns = [{"role": "system", "content": "Sei knapp."}, {"role": "user", "content": GERMAN}]
    Path("chats.jsonl").write_text(json.dumps({"id": "vettern", "messages": turns}))
    inputs = f"shards chats.jsonl --against sums={demo.BENCHMARK} --overrides marks.jsonl"
    printed = genx(f"override {inputs} {pair}").out
    assert ITEMS[7]["question"] in printed and GERMAN in printed
    [leak] = json.loads(genx(f"decontaminate {inputs} --wording-only --json").out)["leaks"]
    assert (leak["item_id"], leak["row_id"], leak["graded_by"]) == ("stamps", "vettern", "override")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--row 2 --overrides marks.jsonl", "has no row 2"),
        ("--row-id nobody --overrides marks.jsonl", "no rows with the id 'nobody'"),
        ("--row 0 --overrides marks.jsonl --against out.txt", "--benchmark"),
        ("--row 0 --overrides shards/marks.jsonl", "inside shards"),
        ("--row 0 --overrides train.txt", "line 1 is not JSON"),
    ],
)
def test_an_override_of_no_pair_or_into_another_file_is_refused(genx, files, flags, message):
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert message in genx(f"override shards --against quiz.jsonl --item 0 {flags}", 2).err
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before
