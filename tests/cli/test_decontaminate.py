import json
from pathlib import Path

import pytest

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
