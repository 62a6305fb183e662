"""The verdict, the side-by-side view and the step chart give one account of the sources."""

import re
from dataclasses import replace
from itertools import pairwise

import pytest

from genx_metric import Report, demo
from genx_metric.render import build_payload
from tests.explorer.kinds import kinds_report
from tests.explorer.samples import TIDE, score
from tests.render.test_payload import unpack
from tests.support import ROOT, shared_rows


def copies(report):
    """Each memorized document, with its line in the page's list and its details."""
    kept = tuple(document for document in report.documents if document.memorized)
    payload = build_payload({"report": replace(report, documents=kept)})
    entries, details = payload["reports"][0]["documents"], unpack(payload["details"])
    return [(d, e, details[e["detail"]]) for d, e in zip(kept, entries, strict=True)]


def assert_one_account(report):
    found = copies(report)
    for document, entry, detail in found:
        ids = [str(report.sources[row].id) for row in document.source_rows]
        sides, sentences = detail["sides"], detail["sentences"]
        assert [detail["sources"][source["level"]] for source in detail["named"]] == ids
        assert entry["source"] == ids[0]
        if counted := re.search(r"come from (\w+) corpus", entry["reason"]):
            assert counted[1].replace("one", "1") == str(len(ids)), document.id
            words = [source["words"] for source in detail["named"]]
            assert words[0] == max(words), document.id

        assert [source["id"] for source in sides["sources"]] == ids
        assert {passage["source"] for passage in sides["passages"]} == {*range(len(ids))}
        assert all(source["places"] for source in sides["sources"])
        assert all(a["end"] <= b["start"] for a, b in pairwise(sides["passages"]))

        charted = set()
        for sentence in sentences:
            levels = {*dict(sentence.get("parts", ())), sentence["source"]} - {None}
            named = {detail["sources"][level] for level in levels}
            assert named <= {ids[p["source"]] for p in within(sentence, sides["passages"])}
            charted |= named
            label = sentence.get("label", sentence["verdict"])
            assert not (named and label == "novel"), document.id
            if label == "verbatim":
                marks = within(sentence, sides["marks"])
                assert "changed" not in {mark["kind"] for mark in marks}, document.id
        assert charted == {*detail["sources"]} == {*ids}, document.id
        assert detail["sources"][sentences[detail["opening"]]["source"]] == ids[0], document.id
    return found


def within(sentence, ranges):
    return [r for r in ranges if r["start"] < sentence["end"] and sentence["start"] < r["end"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("predictions", "corpus", "least"),
    [("spam/test", "spam/train", 100), ("leaks/humaneval_queries", "leaks/humaneval_corpus", 55)],
)
def test_all_views_agree_on_every_real_copy(predictions, corpus, least):
    report = score(shared_rows(predictions), shared_rows(corpus), k=2)
    assert len(assert_one_account(report)) >= least


@pytest.mark.slow
def test_all_views_agree_on_every_copy_in_the_demo():
    assert all(map(assert_one_account, demo.demo_reports(k=2).values()))


def test_all_views_agree_on_each_kind_of_copy_and_in_released_reports():
    saved = [*map(Report.load, ROOT.glob("tests/samples/report-v?.json"))]
    assert all(map(assert_one_account, [kinds_report(), *saved]))


def test_a_sentence_from_two_sources_is_divided_between_them_in_the_chart():
    corpus = [TIDE[0], TIDE[1], TIDE[2]]
    [(_, _, detail)] = assert_one_account(score([f"{TIDE[0][:-1]} and {TIDE[1]}"], corpus))
    assert detail["sentences"][0]["parts"] == [[0, 0.5], [1, 0.5]]


def test_a_short_sentence_that_only_an_unnamed_document_has_whole_is_labelled_as_edited():
    corpus = [f"{TIDE[0]} Mind the very last step. {TIDE[1]}", "Mind the last step.", TIDE[2]]
    report = score([f"{TIDE[0]} Mind the last step. {TIDE[1]}"], corpus)

    [(document, _, detail)] = assert_one_account(report)
    assert (document.source_rows, document.sentences[1].verdict) == ((0,), "verbatim")
    assert detail["sentences"][1]["label"] == "edited"


def test_a_redacted_chart_has_the_same_sources_and_calls_no_copied_sentence_novel():
    def steps(**options):
        details = unpack(build_payload({"report": kinds_report()}, **options)["details"])
        return [(s["source"], s["verdict"]) for detail in details for s in detail["sentences"]]

    whole, redacted = steps(), steps(redact=True)
    assert [source for source, _ in redacted] == [source for source, _ in whole]
    assert (0, "novel") in whole and (0, "novel") not in redacted


def test_an_older_reports_source_that_adds_nothing_is_still_listed_as_it_was_counted():
    report = score([" ".join(TIDE)], [" ".join(TIDE), TIDE[0].replace("calm", "rough")])
    older = replace(report, documents=(replace(report.documents[0], source_rows=(0, 1)),))

    [(_, _, detail)] = copies(older)
    assert [source["words"] for source in detail["named"]] == [38, 0]
    assert [source["id"] for source in detail["sides"]["sources"]] == detail["sources"]
