"""The top of the page: decisions, comparisons and overviews, and the redacted page."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from genx_metric import Report, compare, find_contamination
from genx_metric.results.overview import Overview
from tests.browser.gestures import open_id
from tests.explorer.kinds import overview_report
from tests.explorer.samples import PREDICTIONS, TIDE, known_report, score

pytestmark = pytest.mark.slow


def test_a_redacted_page_has_the_decision_the_charts_and_the_ids(explore):
    report = known_report()
    view = explore(report, written={"redact": True, "max_rate": 0.01})

    expect(view.locator(".decision")).to_have_text(f"Fail {report.decide(0.01).reason}")
    expect(view.locator(".decision")).to_be_in_viewport()
    expect(view.locator(".points .solid")).to_be_visible()
    expect(view.locator(".reason")).to_have_text("Main source: tide. Also from: bread, comet")
    expect(view.locator(".levels button")).to_have_text(["comet", "bread", "tide"])
    expect(view.locator(".colophon")).not_to_contain_text("quotes the corpus")


def test_a_comparison_shows_its_intervals_and_p_values(explore):
    early = score([f"{PREDICTIONS['fresh']} Take {n}." for n in range(5)])
    both = compare({"early": early, "late": score([" ".join(TIDE)] * 5)})
    [found] = (e for e in both.estimates if (e.model, e.score) == ("late", "distinctiveness"))
    view = explore(dict(both.reports), written={"estimates": both.estimates})

    cells = view.locator(".comparison td[data-score=distinctiveness]")
    expect(cells.last.locator("small")).to_have_text(
        [f"{found.low:.3f}–{found.high:.3f}", f"p = {found.p_value:.3f}"]
    )
    expect(cells.first.locator(".p-value")).to_have_count(0)


def test_an_overview_takes_the_place_of_the_scores_and_its_rows_open_documents(explore):
    view = explore(overview_report())

    expect(view.locator(".decision")).to_have_text("Fail 4 items leaked.")
    expect(view.locator(".figure b")).to_have_text(["4", "3.9%"])
    expect(view.locator("tbody tr").first).to_contain_text("shard-0.jsonl1,00025%")
    view.get_by_role("button", name="Open", exact=True).press("Enter")
    expect(open_id(view)).to_have_text("edited")
    view.get_by_label("Next page of table 1").click()
    expect(view.locator("tbody .id")).to_have_text(["shard-8.jsonl", "shard-9.jsonl"])


def test_a_contamination_page_speaks_of_leaked_test_items(explore):
    found = find_contamination([TIDE[0], PREDICTIONS["fresh"]], TIDE, encoder="tfidf", cache=False)
    view = explore(found.report, written={"max_rate": 0.5})

    expect(view.locator(".decision")).to_have_text(
        "Inconclusive 1 of 2 test items has leaked into the corpus. "
        "The rate counts leaks and variants together: 1 of 2 items. "
        "The limit is 50%, and with 95% confidence the rate is at most 98%."
    )
    expect(view.locator(".pair-head .badge")).to_contain_text("same")
    expect(view.locator(".explorer")).not_to_contain_text(re.compile("emorized|rediction"))


def test_a_variant_is_not_called_a_leak(explore):
    item = "A tank holds 60 litres and loses 4 litres an hour. When is it empty?"
    train = [item.replace("60", "90").replace("4", "5"), *TIDE]
    found = find_contamination([item, TIDE[0]], train, encoder="tfidf", cache=False)
    view = explore(found.report)

    expect(view.locator(".decision")).to_contain_text("1 of 2 test items has leaked")
    view.get_by_label("Filter by grade").select_option(label="Variant")
    expect(view.locator(".pair-head .badge")).to_contain_text("variant")
    expect(view.locator(".theirs .differs")).to_have_text(["90", "5"])


def test_an_overview_needs_no_documents(new_page, file_host):
    overview = Overview("Decontamination", "Nothing leaked.", outcome="pass")
    report = Report({}, "", (), {}, notes=("A shard was not read.",), overview=overview)
    file_host(page := new_page(), {"predictions": report})

    expect(page.locator(".decision")).to_have_text("Pass Nothing leaked.")
    expect(page.get_by_label("Notes")).to_have_text("A shard was not read.")
    expect(page.locator(".workbench")).to_have_count(0)


def test_a_scan_is_plotted_by_what_it_knows_and_reads_without_neighbours(explore):
    report = known_report()
    documents = tuple(
        replace(
            document,
            distinctiveness=None,
            diversity=None,
            sentences=tuple(replace(s, neighbors=()) for s in document.sentences),
        )
        for document in report.documents
    )
    scores = {name: report.scores[name] for name in ("copied_fraction", "memorized_rate")}
    baseline = replace(report.baseline, distinctiveness=(), diversity=())
    view = explore(replace(report, documents=documents, scores=scores, baseline=baseline))

    expect(view.locator(".tile h3")).to_have_text(["Memorized", "In copied spans"])
    expect(view.get_by_label("In copied spans against Copy score")).to_be_visible()
    expect(view.locator(".own .passage")).to_have_count(4)
    view.get_by_role("button", name="Sentences", exact=True).click()
    expect(view.locator(".match")).to_have_text(TIDE[0][:-1])
    expect(view.locator(".explorer")).not_to_contain_text("Distinctiveness")
