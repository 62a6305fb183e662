"""A note's kind, and never its wording, qualifies an all-clear in every view of every result."""

import json
from dataclasses import replace

import pytest

from genx_metric import (
    GenxWarning,
    Report,
    compare,
    decontaminate,
    find_contamination,
    find_duplicates,
)
from genx_metric._utils.notes import Note
from genx_metric.cli.terminal import open_console, show_overview
from genx_metric.render import build_payload
from genx_metric.results.export import as_json, as_markdown
from genx_metric.results.screening import with_evidence
from tests.explorer.samples import BREAD, COMET, TIDE, score

FINDING = "Only the first 2,000 rows became the corpus"
UNREAD = Note(f"{FINDING}.", kind="unread", advice="Raise the limit.")
CAVEAT = Note("No row was left out, but the corpus is small.", kind="caveat")


@pytest.fixture(params=[False, True], ids=["new", "saved"])
def noted(request, tmp_path):
    def make(note):
        report = replace(score(["Owls hoot at dusk.", "Bats flit about."]), notes=(note,))
        report.save(tmp_path / "report.json")
        return Report.load(tmp_path / "report.json") if request.param else report

    return make


def top_of_page(report, **options):
    [top] = build_payload({"a": report}, **options)["reports"]
    return top


def test_an_unread_note_of_any_wording_qualifies_an_all_clear(noted):
    assert noted(UNREAD).decide(0.9).outcome == "inconclusive"
    report = noted(Note(UNREAD.finding, "excluded", UNREAD.advice))
    decision = report.decide(0.9)
    caveat = f"but only for the text that was read ({FINDING})."

    assert report.summary.endswith("Part of the input was not read: see the notes.")
    assert decision.outcome == "pass" and decision.reason.endswith(caveat)
    printed = json.loads(json.dumps(as_json(report.describe(), decision)))
    assert printed["decision"]["reason"].endswith(caveat) and printed["notes"] == [UNREAD]
    for redact in (False, True):
        top = top_of_page(report, redact=redact)
        assert top["decision"]["sentence"].endswith("but only for the text that was read.")
        assert top["summary"] == report.summary
        assert top_of_page(report, redact=redact, max_rate=0.9)["decision"]["sentence"].endswith(
            caveat
        )


def test_a_caveat_is_not_taken_for_unread_input_by_its_wording(noted):
    report = noted(CAVEAT)
    assert "not read" not in report.summary
    assert report.decide(0.9).reason.endswith("subject to the report's notes.")


def test_a_plain_string_gets_its_kind_from_its_wording(noted):
    report = noted("2 shards were not read. Download them.")
    assert report.decide(0.9).outcome == "inconclusive"
    assert report.notes == ("2 shards were not read. Download them.",)


def test_a_redacted_decision_hides_a_quotation_that_runs_into_the_advice(noted):
    report = noted('A turn was not read: "Dear Mira. The merger is off". Read it.')
    top = top_of_page(report, redact=True, max_rate=0.9)
    assert "only for the text that was read" in top["decision"]["sentence"]
    assert "Mira" not in json.dumps(top) and "merger" not in json.dumps(top)


def contamination():
    found = find_contamination([COMET], [*TIDE, *BREAD], encoder="tfidf", cache=False)
    return with_evidence(replace(found, notes=(UNREAD,)), found.report)


def duplicates():
    return replace(find_duplicates(TIDE, wording_only=True), notes=(UNREAD,))


def decontamination():
    found = decontaminate(TIDE, {"quiz": [COMET]}, rephrased=False, cache=False)
    return replace(found, notes=(UNREAD,))


def comparison():
    report = score(["Owls hoot at dusk."])
    return compare({"a": report, "b": replace(report, notes=(UNREAD,))})


@pytest.mark.parametrize("make", [contamination, duplicates, decontamination, comparison])
def test_every_other_result_is_qualified_in_every_view(make, capsys):
    found = make()
    overview = found.describe()
    show_overview(open_console(), overview)

    assert "see the notes" in " ".join(capsys.readouterr().out.split())
    assert "see the notes" in as_markdown(overview) and FINDING in as_markdown(overview)
    assert UNREAD.advice not in as_markdown(overview)
    assert UNREAD in json.dumps(as_json(overview)["notes"])
    if report := getattr(found, "report", None):
        top = top_of_page(report)
        assert top["decision"]["outcome"] == "inconclusive" and "see the notes" in top["summary"]


def test_a_comparison_keeps_the_note_that_its_reports_differ():
    with pytest.warns(GenxWarning, match="may not be comparable"):
        both = compare({"a": score(BREAD), "b": score(BREAD, min_span=5)})
    assert [note.kind for note in both.notes] == ["caveat"]
    assert as_json(both.describe())["notes"] == {"a": [*both.notes], "b": [*both.notes]}
