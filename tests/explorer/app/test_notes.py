"""Notes in the page advise its controls, and following the advice settles them."""

import ast
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from genx_metric import GenxWarning
from genx_metric._utils.notes import Note, note
from genx_metric.config.options import AnalysisOptions
from genx_metric.explorer.app.notes import for_the_page, visitor_notes
from genx_metric.explorer.app.settings import DEFAULT_ENCODER
from genx_metric.explorer.app.sources import TextSource
from tests.explorer.app.asking import make_request, report_of, upload
from tests.explorer.samples import BREAD, TIDE
from tests.support import ROOT

CHAT = {
    "messages": [{"role": "user", "content": TIDE[0]}, {"role": "assistant", "content": BREAD[0]}]
}
CHINESE = ["今天天气很好，我们去公园散步。"]
KEYWORD_OR_FLAG = re.compile(rf"\b({'|'.join(AnalysisOptions.__annotations__)})=|\((or )?--[a-z]")


def notes_of(service, **asked):
    return " ".join(report_of(service, make_request(**asked)).notes)


def test_unread_turns_are_noted_every_time_until_the_control_has_them_read(open_service):
    service, unread = (
        open_service(),
        (
            "Part of the corpus was not read: user turns (1 of 1 rows). "
            "Use “Turns to read: All” under Options to read it."
        ),
    )
    for _ in ("with a new index", "with the same index"):
        report = report_of(service, make_request(corpus=[CHAT]))
        assert unread in report.notes and "was not read" in report.summary
        assert report.scores["memorized_rate"] == 0

    report = report_of(service, make_request(corpus=[CHAT], settings={"turns": "all"}))
    assert report.scores["memorized_rate"] == 1
    assert not any("not read" in found for found in report.notes)


def test_an_unread_column_is_noted_until_the_menu_has_it_read(open_service):
    service = open_service()
    table = upload(service, "t.csv", f"text,remarks\n{BREAD[0]},{TIDE[0]}\n".encode())

    assert "its “Text columns” menu with every column" in notes_of(service, corpus=table)
    both = TextSource(table, ["text", "remarks"])
    assert report_of(service, make_request(corpus=both)).scores["memorized_rate"] == 1


@pytest.mark.parametrize(
    ("asked", "advice", "followed"),
    [
        (
            {"predictions": [f"<think>{TIDE[0]}</think> No."]},
            "Use “Reasoning: Drop” under Options to leave it out, or “Keep”.",
            {"settings": {"reasoning": "drop"}},
        ),
        (
            {"predictions": CHINESE, "references": CHINESE},
            "Use “BLEU tokenizer: Chinese” under Options.",
            {"settings": {"bleu_tokenizer": "zh"}},
        ),
        (
            {"predictions": CHINESE, "corpus": TIDE, "encoder": DEFAULT_ENCODER},
            "Use “Encoder: Multilingual, slower” under Options.",
            {"encoder": "tfidf"},
        ),
        ({"corpus": TIDE[:1]}, "Put human texts in the Baseline box", {"baseline": BREAD}),
    ],
)
def test_a_note_names_the_control_that_settles_it(open_service, asked, advice, followed):
    service = open_service()
    notes = notes_of(service, **asked)

    assert advice in notes and not KEYWORD_OR_FLAG.search(notes)
    assert advice not in notes_of(service, **asked | followed)


def test_every_setting_reaches_the_scores(open_service):
    settings = {"text_type": "code", "false_alarm_rate": 0.2, "ignore_common": True}
    report = report_of(open_service(), make_request(settings=settings))

    assert report.options.items() >= settings.items()


@pytest.mark.parametrize("modules", ["detection/**/*.py", "api/reading.py"])
def test_no_note_advises_an_option_that_the_page_lacks(modules):
    # The app asks no judge.
    paths = [path for path in (ROOT / "genx_metric").glob(modules) if path.stem != "judge"]
    trees = [ast.parse(path.read_text("utf-8")) for path in paths]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    texts = [n.value for n in nodes if isinstance(getattr(n, "value", None), str)]
    advice = [text for text in texts if "(--" in text]

    assert advice
    assert [text for text in map(for_the_page, advice) if KEYWORD_OR_FLAG.search(text)] == []


def test_a_reworded_note_keeps_its_kind(open_service):
    report = report_of(open_service(), make_request(corpus=[CHAT]))
    [unread] = [found for found in report.notes if found.kind == "unread"]

    assert unread.advice == "Use “Turns to read: All” under Options to read it."
    assert "was not read" in report.decide(max_rate=1).reason


def test_visitors_who_are_served_at_once_get_only_their_own_notes(recwarn):
    both_inside = Barrier(2, timeout=30)

    def visit(name):
        with visitor_notes() as notes:
            both_inside.wait()
            note(Note("Both cause this.", kind="caveat"))
            note(Note(f"Only {name} causes this.", kind="unread"))
            both_inside.wait()
        return notes

    with ThreadPoolExecutor(2) as pool:
        for name, notes in zip("ab", pool.map(visit, "ab"), strict=True):
            assert notes == ["Both cause this.", f"Only {name} causes this."]
    assert not recwarn.list


def test_a_note_about_the_run_goes_to_the_log_and_not_to_the_visitor():
    with pytest.warns(GenxWarning, match="cache is full"), visitor_notes() as notes:
        note(Note("The cache is full.", kind="run"))

    assert notes == []


def test_notes_from_building_the_index_reach_the_visitor_and_not_the_log(open_service, recwarn):
    twins = [{"id": "twin", "text": text} for text in TIDE]

    assert "in the “Id column” menu" in notes_of(open_service(), corpus=twins)
    assert not recwarn.list


def test_the_demos_shared_index_keeps_no_visitors_notes(open_service, monkeypatch, tmp_path):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "cache"))
    service, asked = open_service(), {"corpus": None, "settings": {"language": "fi"}}
    legacy = upload(service, "old.txt", "The café was shut.".encode("cp1252"))

    assert "old.txt" in notes_of(service, predictions=legacy, **asked)
    assert "old.txt" not in " ".join(report_of(service, make_request(**asked), "b").notes)
