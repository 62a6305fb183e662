"""`decontaminate`, its result, and `genx decontaminate`."""

import json
from pathlib import Path

import pytest

from genx_metric import Decontamination, Leak, decontaminate
from tests.released.texts import LEAKING, QUESTION, QUIZ, is_page, rows, write_jsonl

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

COUNTS = {"benchmark": "quiz", "items": 3, "leaked_items": 1, "leaking_rows": 1}
COUNTS |= {"too_short_items": 1, "empty_items": 0, "leaked_rate": 0.5}
LEAK = {"benchmark": "quiz", "item_row": 0, "item_id": "tank", "row": 1, "corpus_row": 1}
LEAK |= {"kind": "verbatim"}
ODD_ROWS = rows(LEAKING, "abc", "mail", "key")
LINE = "decontaminate train.jsonl --against quiz=quiz.jsonl#question --column mail --id-column key"


@pytest.fixture(autouse=True)
def files(own_folder):
    write_jsonl("train.jsonl", ODD_ROWS)
    write_jsonl("quiz.jsonl", QUIZ)
    write_jsonl("expected.jsonl", ODD_ROWS[::2])


def is_cleaned(path):
    return Path(path).read_bytes() == Path("expected.jsonl").read_bytes()


def test_the_result_counts_and_names_the_leaks():
    result = decontaminate(LEAKING, {"quiz": QUIZ}, rephrased=False)
    assert isinstance(result, Decontamination)
    assert (result.row_count, result.dropped_count, result.too_short_count) == (3, 1, 1)
    assert (result.rephrased, result.output) == (False, None)
    [leak], [quiz] = result.leaks, result.benchmarks
    assert isinstance(leak, Leak) and {name: getattr(leak, name) for name in LEAK} == LEAK
    assert leak.file is None and leak.reason and "60 litres" in leak.evidence
    assert (quiz.name, quiz.item_count, quiz.leaking_row_count, quiz.rate) == ("quiz", 3, 1, 0.5)
    assert (quiz.leaked_rows, quiz.too_short_rows) == ((0,), (2,))
    assert (quiz.empty_count, quiz.judged_count) == (0, 2)
    assert "1 of 3" in result.summary and all(isinstance(note, str) for note in result.notes)


def test_the_result_is_a_table_a_list_a_report_and_a_page():
    result = decontaminate(LEAKING, {"quiz": QUIZ}, rephrased=False)
    assert result.to_pandas().to_dict("records")[0].items() >= COUNTS.items()
    assert "| quiz | 3 |" in result.to_markdown() and result.signature in result.to_markdown()
    result.write_leaks("leaks.jsonl")
    assert json.loads(Path("leaks.jsonl").read_text()).items() >= LEAK.items()
    assert [document.text for document in result.report.documents] == [QUESTION]
    assert result.report.overview is not None
    result.to_html(page := Path("leaks.html"), redact=True)
    assert is_page(page) and "60 litres" not in page.read_text("utf-8")


def test_every_keyword_is_taken_and_the_output_keeps_its_bytes():
    result = decontaminate(
        corpus="train.jsonl",
        against={"quiz": "quiz.jsonl"},
        output="clean.jsonl",
        rephrased=True,
        column="mail",
        id_column="key",
        turns="all",
        benchmark_columns={"quiz": "question"},
        encoder="tfidf",
        language="de",
        device="cpu",
        workers=1,
        ray=None,
        cache=False,
        progress=False,
    )
    assert is_cleaned(result.output) and result.rephrased
    assert [Path(leak.file).name for leak in result.leaks] == ["train.jsonl"]


def test_the_command_prints_json_and_lists_the_leaks_beside_the_output(answer):
    printed = answer(f"{LINE} --wording-only --output clean.jsonl")
    expected = {"row_count": 3, "dropped_count": 1, "too_short_count": 1, "leak_count": 1}
    assert printed.items() >= {**expected, "rephrased": False}.items()
    assert Path(printed["output"]).samefile("clean.jsonl")
    assert Path(printed["leaks_file"]).samefile("clean.jsonl.leaks")
    assert printed["summary"] and printed["signature"] and isinstance(printed["notes"], list)
    assert printed["benchmarks"][0].items() >= {**COUNTS, "too_short_rows": [2]}.items()
    [leak] = printed["leaks"]
    assert leak.items() >= LEAK.items() and leak["reason"] and "evidence" not in leak
    assert is_cleaned("clean.jsonl") and "60 litres" in Path("clean.jsonl.leaks").read_text()


def test_the_command_takes_every_flag_and_writes_its_files(genx):
    flags = "--encoder tfidf --language de --device cpu --turns all --workers 1 --quiet --no-cache"
    outputs = "-o clean.jsonl --leaks found.txt --table card.md --html page.html --redact"
    assert "1 of 3" in genx(f"{LINE} {flags} {outputs}").out
    assert is_cleaned("clean.jsonl") and is_page(Path("page.html"))
    assert "| quiz | 3 |" in Path("card.md").read_text("utf-8")
    assert json.loads(Path("found.txt").read_text()).items() >= LEAK.items()
