"""What the review page is given: its pairs, their marked words, and what it leaves out."""

import json
import random
from dataclasses import replace

import pytest

from genx_metric import Report, decontaminate
from genx_metric.render import build_payload
from genx_metric.render.word_diff import word_diff
from genx_metric.scan.leaks import search
from tests.explorer.kinds import FUNCTION, KEY, QUESTION, REPHRASED
from tests.explorer.leaks import TANK, find_leaks
from tests.explorer.samples import BREAD
from tests.render.test_payload import unpack

pytestmark = pytest.mark.filterwarnings("ignore:No item that was looked for")


def marked(item, row, kind, **options):
    sides = word_diff(item, row, ((0, len(item)), (0, len(row))), **options)
    return [
        [text[start:end] for start, end, own in marks if own == kind]
        for text, marks in zip((item, row), sides, strict=True)
    ]


@pytest.mark.parametrize(
    ("item", "row", "differing"),
    [
        ("Find $x^2 + 3x$ if x is 7.", "Find x^2 - 3x if x is 7!", [["+"], ["-"]]),
        ("Which of these is a noble gas?", "Which of these is not a noble gas?", [[], ["not"]]),
        ("Name the capital of Peru", "NAME THE CAPITAL OF CHILE", [["Peru"], ["CHILE"]]),
        ("水箱里有六十升水", "水箱里有九十升水", [["六"], ["九"]]),
        ("", "Anything", [[], ["Anything"]]),
    ],
)
def test_words_and_signs_differ_and_case_and_punctuation_do_not(item, row, differing):
    assert marked(item, row, "differs") == differing


def test_a_rephrasing_shares_words_in_any_order():
    _, common = marked(QUESTION, REPHRASED, "common", is_rephrased=True)
    _, differing = marked(QUESTION, REPHRASED, "differs", is_rephrased=True)
    assert all(word in " ".join(common) for word in ("Valparaiso", "48", "baker", "Marisol"))
    assert "divided" in differing and "an" not in " ".join(differing).split()


def test_outside_the_graded_ranges_only_a_long_stretch_is_marked():
    item, row = f"{TANK}\n{FUNCTION}\nIt is 15.", f"{BREAD[0]} {TANK} It is 16.\n{FUNCTION}"
    start = row.index(TANK)
    _, marks = word_diff(item, row, ((0, len(TANK)), (start, start + len(TANK))))
    assert [row[a:b] for a, b, _ in marks] == [TANK, FUNCTION]


def test_a_saved_report_keeps_its_review(tmp_path):
    line = {"item_hash": "0" * 16, "row_hash": "f" * 16, "grade": "none", "note": "ours"}
    report = find_leaks(tmp_path, overrides=[line]).report
    report.save(tmp_path / "report.json")

    assert Report.load(tmp_path / "report.json").review == report.review
    assert [*map(json.loads, report.review.overrides)] == [line]
    with pytest.raises(ValueError, match="lacks"):
        replace(report.review, sides=report.review.sides[:1])


def test_a_redacted_review_has_no_text_hash_or_override():
    rows = [{"id": "copper tank holds", "text": TANK}, {"id": "r2", "text": f"So. {TANK}"}]
    line = {"item_hash": "0" * 16, "row_hash": "f" * 16, "grade": "none", "note": "Confidential"}
    found = decontaminate(rows, {"sums": [TANK]}, rephrased=False, overrides=[line])
    payload = build_payload({"a": found.report}, redact=True)

    assert [row[2] for _, row, *_ in payload["review"]["pairs"]] == ["row 0", "r2"]
    assert payload["quotes"]["chunks"] == payload["details"]["chunks"] == []
    for hidden in ("copper", "Confidential", found.leaks[0].row_hash, found.leaks[0].item_hash):
        assert hidden not in json.dumps(payload)


def test_a_long_row_says_how_much_was_cut_and_its_secret_is_masked():
    before, after = f"{BREAD[0]} " * 200 + f"The key is {KEY} now. ", f" {BREAD[1]}" * 200
    row = before + TANK + after
    payload = build_payload({"a": decontaminate([row], {"sums": [TANK]}, rephrased=False).report})
    [detail] = unpack(payload["quotes"])
    shown = detail["sides"][1]

    assert min(shown["cut"]) > 0 and sum(shown["cut"]) + len(shown["text"]) == len(row)
    assert TANK in shown["text"] and KEY not in shown["text"]


@pytest.mark.slow
def test_pairs_beyond_the_budgets_are_listed_and_counted(monkeypatch):
    monkeypatch.setattr(search, "_LISTED_PAIRS", 50)
    numbers = random.Random(1)
    rows = [f"{TANK}\n{' '.join(map(str, numbers.sample(range(10**6), 500)))}" for _ in range(60)]
    report = decontaminate(rows, {"sums": [TANK]}, rephrased=False).report
    whole, small = (build_payload({"a": report}, size=n)["review"] for n in (10**7, 20_000))

    assert sorted(row[1] for _, row, *_ in small["pairs"]) == [*range(60)]
    assert (len(whole["details"]), whole["withoutText"]) == (60, 10)
    assert 0 < len(small["details"]) == 60 - small["withoutText"] < 50
