"""Sorting, searching, hiding a model, showing secrets, tables and the tab's title."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import PHONE, in_sentences, listed_ids, overflow, save_download
from tests.explorer.kinds import KEY, MEMO, overview_report
from tests.explorer.samples import FILLER, TIDE, known_report, score

pytestmark = pytest.mark.slow


def test_orders_start_with_the_most_copied_and_search_finds_any_source(explore):
    view = explore(known_report())
    for order in ("Copy score", "In copied spans", "Distinctiveness"):
        view.get_by_label("Sort by").select_option(label=order)
        expect(listed_ids(view).first).to_have_text(re.compile("twin|collage"))

    corpus = [{"id": f"log-{n}", "text": text} for n, text in enumerate(TIDE)]
    view = explore(score({"both": " ".join(TIDE[:2]), "last": TIDE[2]}, corpus))
    for source, copy in (("log-0", "both"), ("log-2", "last"), ("log-1", "both")):
        view.get_by_label("Search texts and ids").fill(source)
        expect(listed_ids(view)).to_have_text([copy])


def test_hiding_a_model_shows_on_its_button_and_ends_its_sources_filter(explore):
    view = explore({"early": known_report(), "late": score([TIDE[0], "Owls hoot."])})
    view.locator(".sources button", has_text="bread").click()
    expect(listed_ids(view)).to_have_text(["collage"])

    view.locator(".chip", has_text="early").click()
    expect(listed_ids(view)).to_have_text(["0", "1"])
    for label, line in zip(view.locator(".chip bdi").all(), ("line-through", "none"), strict=True):
        expect(label).to_have_css("text-decoration-line", line)
    assert view.page.title() == "early, late · Comparison · GenX"


@pytest.mark.in_firefox_too
def test_showing_secrets_keeps_the_place(explore):
    text = "\n\n".join([*FILLER, *(line.upper() for line in TIDE * 4), MEMO])
    view = explore(score([text], [text]))
    pane = view.locator(".side.own")
    pane.evaluate("pane => (pane.scrollTop = 300)")

    view.get_by_role("button", name="Show secrets").click()
    expect(pane).to_contain_text(KEY)
    assert pane.evaluate("pane => pane.scrollTop") == 300

    in_sentences(view).locator(".sentence").last.locator(".bar").first.click()
    expect(view.locator(".ribbon")).to_contain_text(KEY[-12:])
    view.get_by_role("button", name="Hide secrets").click()
    expect(view.locator(".document")).not_to_contain_text(KEY[-12:])
    expect(view.locator(".sentence.chosen")).to_contain_text("staging key")


@pytest.mark.parametrize("screen", [{"viewport": {"width": 1280, "height": 800}}, PHONE])
def test_a_table_shows_every_cell_whole(explore, screen):
    report = overview_report()
    [table] = report.overview.tables
    wide = replace(table, columns=table.columns * 3, rows=tuple(row * 3 for row in table.rows))
    overview = replace(report.overview, tables=(table, wide))
    view = explore(replace(report, overview=overview), **screen)

    expect(view.locator("td.is-text").first).to_be_visible()
    is_cut = "e => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1"
    cut = view.locator(".table-box, td.is-text").evaluate_all(f"all => all.filter({is_cut}).length")
    assert (cut, overflow(view)) == (0, 0)
    assert view.page.title() == "Decontamination: 4 items leaked · GenX"


def test_ids_that_are_secrets_are_masked_but_told_apart_found_and_exported(explore, tmp_path):
    ids = ["mira.holt@acme.io", "mona.lund@acme.io", KEY]
    corpus = [{"id": name, "text": text} for name, text in zip(ids, TIDE, strict=False)]
    view = explore(score({"415-555-0132": " ".join(TIDE[:3]), "other": "Owls hoot."}, corpus))
    secret = re.compile(f"mira|mona|0132|{KEY[-8:]}")

    names = view.locator(".reason .id")
    expect(names).to_have_count(3)
    assert len({*names.all_text_contents()}) == 3 and not secret.search(view.inner_html())
    in_sentences(view).locator(".sentence .bar").first.click()
    assert not secret.search(view.inner_html())

    view.get_by_role("button", name="Show secrets").click()
    expect(view.locator(".document h2")).to_have_text("Document 415-555-0132")
    assert sorted(names.all_text_contents()) == sorted(ids)
    view.get_by_label("Search texts and ids").fill("mona.lund")
    expect(listed_ids(view)).to_have_count(1)
    view.locator(".document .star").click()
    save_download(view.get_by_label("Export favourites as JSON"), path := tmp_path / "starred.json")
    [row] = json.loads(path.read_text())
    assert row["id"] == "415-555-0132" and row["source"] in ids
