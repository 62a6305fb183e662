"""A translation beside its item."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from benchmarks.translation_cases import parallel
from genx_metric import decontaminate

pytestmark = pytest.mark.slow

ITEMS, TRANSLATIONS = parallel("problems")
ROW = f"Übung der Woche\n{TRANSLATIONS['de'][1].replace('40 %', '25 %')}\nViel Erfolg!"


@pytest.fixture(scope="module")
def report():
    return decontaminate([ROW], {"sums": ITEMS}, rephrased=False, translated=True).report


def test_the_review_links_sentences_and_marks_numbers_and_names(explore, report):
    view = explore(report)

    expect(view.locator(".pair-sides .links path")).to_have_count(3)
    expect(view.locator(".theirs .common")).to_have_text(
        ["Owen", "60.000", "15.000", "Owen", "1.200"]
    )
    expect(view.locator(".pair-sides .differs")).to_have_text(["40", "25"])


def test_so_does_an_item_beside_its_source(explore, report):
    view = explore(replace(report, review=None))

    expect(view.locator(".sides .links path.translated")).to_have_count(3)
    expect(view.locator(".sides .changed")).to_have_text(["40", "25"])
