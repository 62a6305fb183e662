"""A document beside its sources."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.browser.gestures import in_sentences, open_document
from tests.explorer.kinds import (
    ADDRESS,
    ARTICLE,
    FUNCTION,
    KEY,
    QUESTION,
    RENAMED,
    TEMPLATE,
    chat_report,
    kinds_report,
    summary_report,
)
from tests.explorer.samples import BREAD, COMET, FILLER, TIDE, known_report, score

pytestmark = pytest.mark.slow


@pytest.mark.in_every_host
@pytest.mark.in_firefox_too
def test_a_copy_opens_beside_its_sources_with_the_passages_linked(explore):
    view = explore(known_report())

    expect(view.locator(".document > header .badge")).to_have_text("memorized: verbatim")
    expect(view.locator(".own .passage")).to_have_text([TIDE[0], BREAD[0], TIDE[1], COMET])
    expect(view.locator(".theirs h3 .id")).to_have_text(["tide", "bread", "comet"])
    expect(view.locator(".links path")).not_to_have_count(0)
    view.locator(".own .passage").last.click()
    expect(view.locator(".theirs .chosen")).to_have_text(COMET)
    view.locator(".theirs .passage", has_text=BREAD[0]).click()
    expect(view.locator(".own .chosen")).to_have_text(BREAD[0])
    view.get_by_label("Next passage").press("Enter")
    expect(view.locator(".side .chosen")).to_have_text([TIDE[1]] * 2)

    open_document(view, "edited")
    expect(view.locator(".side .changed")).to_have_text(["soon", "captains", "late", "captain"])
    open_document(view, "fresh")
    expect(view.locator(".sentence")).to_have_count(2)
    expect(view.locator(".views, .steps")).to_have_count(0)


def test_a_copy_deep_in_two_long_texts_is_in_view_and_the_rest_unfolds(explore):
    own, theirs = "Violinists rarely enjoy rehearsing outdoors. " * 50, " ".join(FILLER * 20)
    copy = " ".join(TIDE)
    view = explore(score([own + copy], [f"{theirs} {copy}", BREAD[0]]))

    for side in (".own", ".theirs"):
        expect(view.locator(f"{side} .passage")).to_be_in_viewport(ratio=0.99)
    view.get_by_role("button", name="more characters").click()
    expect(view.locator(".source-text")).to_have_text(f"{theirs} {copy}")


def test_a_rephrasing_shows_the_words_and_numbers_that_it_shares(explore):
    view = explore(kinds_report())

    expect(view.locator(".theirs .passage.rephrased")).to_have_text(QUESTION)
    for side in (".own", ".theirs"):
        shared = set(view.locator(f"{side} .shared").all_inner_texts())
        assert {"48", "13", "Marisol", "Valparaiso", "apricots"} <= shared
        assert not {"the", "a", "apiece", "packs"} & shared


def test_code_keeps_its_indentation_and_shows_its_renamings(explore):
    view = explore(kinds_report())
    open_document(view, "renamed")

    assert view.locator(".side code").all_inner_texts() == [RENAMED, FUNCTION]
    assert "mono" in view.locator(".own code").evaluate("c => getComputedStyle(c).fontFamily")
    expect(view.locator(".renamings code")).to_have_text(["slack → gap", "merged → out"])
    assert set(view.locator(".own .renamed").all_inner_texts()) == {"gap", "out"}
    expect(view.locator(".renamings")).to_contain_text("Renamed in the generation")
    expect(view.locator(".own h3")).to_have_text("Generation")
    expect(view.locator(".document summary [data-score=copied_fraction]")).to_contain_text(
        "(100% with renaming and edits)"
    )
    assert "\n".join(in_sentences(view).locator("code.words").all_inner_texts()) == RENAMED
    expect(view.locator(".sentence .badge").first).to_contain_text("renamed")


def test_a_leaks_renaming_reads_from_the_item_to_the_row(explore):
    report = kinds_report()
    view = explore(replace(report, documents=(replace(report.documents[1], grade="same"),)))

    expect(view.locator(".side h3")).to_have_text(["Benchmark item", "Training row function"])
    expect(view.locator(".renamings")).to_contain_text("Renamed in the training row")
    expect(view.locator(".renamings code")).to_have_text(["gap → slack", "out → merged"])


def test_a_source_has_one_number_and_its_own_colour_in_every_view(explore):
    corpus = [f"Item w{i}a joins w{i}b and w{i}c today." for i in range(9)]
    view = explore(score([" ".join(corpus)], corpus, k=2))

    def looks(selector):
        look = "e => [e.dataset.number, getComputedStyle(e, '::before').backgroundColor]"
        return sorted(view.locator(selector).evaluate_all(f"all => all.map({look})"))

    shaded = looks(".own .passage")
    assert [len(set(column)) for column in zip(*shaded, strict=True)] == [9, 9]
    expect(view.locator(".reason")).to_contain_text("9 corpus documents")
    assert looks(".theirs .source-number") == shaded
    assert looks(".reason .source-number") == shaded[:8]
    in_sentences(view)
    assert looks(".levels .source-number") == looks(".sentence .source-number") == shaded


def test_a_passage_stays_shaded_when_its_source_is_not_shown(explore, monkeypatch):
    monkeypatch.setattr("genx_metric.render.details._SOURCES_SIDE_BY_SIDE", 2)
    view = explore(known_report())

    expect(view.locator(".theirs")).to_contain_text("1 more source not shown")
    view.locator(".own .passage", has_text=COMET).click()
    expect(view.locator(".side .chosen")).to_have_text([COMET])


def test_a_difference_deep_in_a_long_copy_is_brought_into_view_on_both_sides(explore):
    lines = [f"Item w{i}a joins w{i}b at the quay today." for i in range(200)]
    source = "\n".join(lines)
    copy = source.replace("w90b", "herons").replace("w180b at the", "w180b at")
    view = explore(score([copy], [source, BREAD[0]], k=1))
    own, theirs = (view.locator(f"{side} .difference.chosen") for side in (".own", ".theirs"))

    view.locator(".own .changed").click()
    expect(theirs).to_have_text("w90b")
    expect(theirs).to_be_in_viewport(ratio=0.99)
    view.get_by_label("Next difference").click()
    for side, text in ((own, "quay"), (theirs, "the")):
        expect(side).to_have_text(text)
        expect(side).to_be_in_viewport(ratio=0.99)
    view.get_by_label("Next difference").click()
    expect(own).to_have_text("herons")


def test_turns_have_their_names_and_a_template_is_grey(explore):
    report = replace(chat_report(), review=None)
    names = [field.name for field in report.documents[0].fields]
    view = explore(report)

    for side in (".own", ".theirs"):
        fields = view.locator(f"{side} .field").all()
        assert [field.get_attribute("data-name") for field in fields] == names
    expect(view.locator(".reason")).to_contain_text(f"in {names[0]}")
    expect(view.locator(".own .template").first).to_have_text(TEMPLATE)
    expect(view.locator(".own .passage")).to_have_text(QUESTION)
    in_sentences(view)
    expect(view.locator(".sentences .field-name").first).to_have_text(names[0])
    expect(view.locator(".sentences .template").first).to_have_text(TEMPLATE)


def test_secrets_are_masked_everywhere_until_asked_for(explore):
    view = explore(kinds_report())
    open_document(view, "leak")

    def shown():
        text = view.locator(".explorer").inner_text()
        return [part in text for part in (ADDRESS, "holt", KEY[-12:])]

    assert shown() == [False] * 3
    expect(in_sentences(view).locator(".ribbon")).to_be_visible()
    assert shown() == [False] * 3
    view.get_by_role("button", name="Show secrets").click()
    expect(view.locator(".source-text")).to_contain_text(ADDRESS)
    assert shown() == [True] * 3
    open_document(view, "renamed")
    open_document(view, "leak")
    assert shown() == [False] * 3


def test_what_comes_from_the_input_is_shown_apart_from_the_corpus(explore):
    view = explore(summary_report())

    expect(view.locator(".side .passage.input")).to_have_text([ARTICLE] * 2)
    expect(view.locator(".side .passage.verbatim")).to_have_text([" ".join(TIDE)] * 2)
    expect(view.locator(".theirs h3")).to_have_text(["Training row tide", "Its input"])
    expect(view.locator(".tile[data-score=input_copied_fraction] h3")).to_have_text(
        "From the input"
    )
    in_sentences(view).get_by_role("button", name="input span").click()
    expect(view.locator(".pair h3").last).to_have_text("Its input")
    expect(view.locator(".pair .input-span")).to_have_text(ARTICLE[:-1])
