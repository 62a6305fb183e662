"""Reading one document: marks, bars, the step chart and the source beside it."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from genx_metric.text.alignment import align
from tests.browser.firefox import needs_emulation
from tests.browser.gestures import (
    PHONE,
    drag,
    in_sentences,
    open_document,
    open_id,
    overflow,
    point_in,
    tap,
)
from tests.explorer.samples import (
    BREAD,
    COMET,
    EDITED,
    HOSTILE,
    TIDE,
    known_report,
    score,
)

pytestmark = pytest.mark.slow


def expect_marks(locator, tokens):
    for match in ("exact", "partial"):
        words = [token.text for token in tokens if token.match == match]
        expect(locator.locator(f".{match}")).to_have_text(words)


def bar_heights(sentence):
    return sentence.locator(".bar i").evaluate_all("is => is.map(i => parseFloat(i.style.height))")


def test_underlines_and_lines_follow_the_alignment_under_either_partial_rule(explore):
    view = in_sentences(explore(known_report()))
    open_document(view, "edited")

    for rule, partial in (("strict", ["captains"]), ("paper", ["soon", "captains"])):
        view.get_by_label("Paper's partial rule").set_checked(rule == "paper")
        alignment = align(EDITED, TIDE[2], partial=rule)
        expect_marks(view.locator(".words"), alignment.tokens)
        expect_marks(view.locator(".source-text"), alignment.neighbor_tokens)
        expect(view.locator(".rung[data-match=partial] .left")).to_have_text(partial)
    expect(view.locator(".rung[data-match=partial] .right")).to_have_text(["late", "captain"])
    for match, style in (("exact", "solid"), ("partial", "dotted")):
        expect(view.locator(f".words .{match}").first).to_have_css("text-decoration-style", style)
        line = view.locator(f".rung[data-match={match}] i").first
        expect(line).to_have_css("border-left-style", style)


def test_bars_show_ten_distances_on_their_own_or_a_common_scale(explore):
    report = known_report()
    view = in_sentences(explore(report))
    distances = [neighbor.distance for neighbor in report.documents[1].sentences[0].neighbors]
    farthest = max(s.neighbors[-1].distance for d in report.documents for s in d.sentences)
    assert len(distances) == 10
    assert farthest - distances[-1] > 0.01

    for common, top in ((False, distances[-1]), (True, farthest)):
        view.get_by_label("Common scale").set_checked(common)
        expected = [100 * distance / top for distance in distances]
        assert bar_heights(view.locator(".sentence").first) == pytest.approx(expected, abs=0.2)


def test_hover_or_focus_on_a_bar_shows_that_neighbour_with_both_marked(explore):
    view = in_sentences(explore(known_report()))
    neighbors = known_report().documents[1].sentences[2].neighbors
    row = view.locator(".sentence").nth(2)

    def expect_neighbor(rank):
        expect(view.locator(".match")).to_have_text(neighbors[rank].text)
        expect(row.locator(".bar").nth(rank)).to_have_attribute("aria-pressed", "true")
        expect_marks(row, neighbors[rank].alignment.tokens)
        expect_marks(view.locator(".match"), neighbors[rank].alignment.neighbor_tokens)

    row.locator(".bar").nth(3).hover()
    expect_neighbor(3)
    row.locator(".bar").nth(3).press("ArrowLeft")
    expect_neighbor(2)
    view.page.keyboard.press("End")
    expect_neighbor(9)


@pytest.mark.in_every_host
def test_the_source_is_beside_the_text_and_scrolled_to_the_match(explore):
    view = in_sentences(explore(known_report()))
    view.locator(".sentence").nth(3).locator(".bar").first.hover()

    expect(view.locator(".match")).to_have_text(COMET)
    expect(view.locator(".match")).to_be_in_viewport(ratio=1)
    assert view.locator(".source-text").evaluate("box => box.scrollTop") > 100
    text, source = (view.locator(name).bounding_box() for name in (".sentences", ".pair"))
    assert source["x"] >= text["x"] + text["width"]


def test_the_step_chart_dips_at_a_return_and_highlights_sentences(explore):
    view = in_sentences(explore(known_report()))
    chart, highlighted = view.locator(".steps svg"), view.locator(".highlighted .number")

    expect(view.locator(".levels button")).to_have_text(["comet", "bread", "tide"])
    heights = re.findall(r"[ V]([\d.]+)", view.locator(".stairs").get_attribute("d"))
    assert heights == ["2.5", "1.5", "2.5", "0.5"]

    view.get_by_label("Source tide").click()
    expect(highlighted).to_have_text(["1", "3"])
    drag(chart, (0.3, 0.5), (0.9, 0.5))
    expect(highlighted).to_have_text(["2", "3", "4"])
    expect(view.locator(".match")).to_have_text(BREAD[0])
    chart.press("Shift+ArrowLeft")
    expect(highlighted).to_have_text(["2", "3"])
    view.get_by_role("button", name="Clear highlight").click()
    expect(highlighted).to_have_count(0)


def test_verdicts_and_copied_spans_stand_in_the_text(explore):
    run = "on the pier with bicycles, crates and a sleepy dog"
    report = score({"spliced": f"My aunt once sold umbrellas {run} for company. {BREAD[0]}"})
    [document] = report.documents
    view = in_sentences(explore(report))

    expect(view.locator(".reason")).to_contain_text(document.reason)
    expect(view.locator(".sentence .badge")).to_contain_text(
        [sentence.verdict for sentence in document.sentences]
    )
    expect(view.locator(".words .copied")).to_have_text([span.text for span in document.spans])
    view.get_by_role("button", name="copied span of 10 words").click()
    expect(view.locator(".source-text")).to_have_text(" ".join(TIDE))
    expect(view.locator(".source-text .copied")).to_have_text(run)


def test_a_copy_names_its_source_and_opens_on_its_evidence_on_any_page(explore):
    run, filler = (" ".join(f"{letter}{i}" for i in range(21)) for letter in "wx")
    corpus = [{"id": "far", "text": f"{filler} {run}."}, {"id": "near", "text": "Owls hoot."}]
    own = "Violinists rarely enjoy rehearsing outdoors. " * 55
    view = explore(score([f"{own} {'Owls hoot ' * 15}{run} {'and so on ' * 9}."], corpus))

    expect(view.locator(".reason")).to_have_text("It copies 21 words in a row. Main source: far")
    expect(view.locator(".side .passage")).to_have_text([run, run])
    in_sentences(view)
    expect(view.locator(".match")).to_have_text(run)
    expect(view.locator(".chosen")).to_be_in_viewport()
    expect(view.locator(".chosen .origin")).to_have_text("source far")
    expect(view.locator(".levels button")).to_have_text(["far"])
    expect(view.locator(".chosen .number")).to_have_text("56")


@pytest.mark.in_every_host
def test_on_a_phone_nothing_overflows_and_the_source_opens_under_its_sentence(explore):
    view = explore(known_report(), **PHONE)
    tap(view.locator(".opener", has_text="twin-1"))
    expect(open_id(view)).to_be_in_viewport()
    expect(view.locator(".theirs .passage")).to_have_text([" ".join(TIDE)])
    assert overflow(view) == 0
    in_sentences(view)
    expect(view.locator(".pair")).to_be_hidden()

    row = view.locator(".sentence").last
    tap(row.locator(".bar").first)
    expect(view.locator(".match")).to_have_text(TIDE[2])
    for part in (".words", ".bars", ".pair h3"):
        expect(row.locator(part).first).to_be_in_viewport(ratio=0.99)
    bars, panel = (row.locator(part).bounding_box() for part in (".bars", ".pair"))
    assert panel["y"] >= bars["y"] + bars["height"]
    assert overflow(view) == 0
    tap(view.get_by_label("Release the source"))
    expect(view.locator(".pair")).to_be_hidden()


@pytest.mark.in_every_host
def test_markup_and_template_syntax_stay_text(explore):
    corpus = [{"id": HOSTILE, "text": f"{TIDE[0]} {HOSTILE}"}]
    report = score({HOSTILE: f"{TIDE[0]} {HOSTILE}"}, corpus, references=[HOSTILE])
    view = explore({HOSTILE: replace(report, notes=(HOSTILE,)), "plain": report})

    for place in (".document h2", ".source-text", ".passages", ".notes", ".sources", ".chips"):
        expect(view.locator(place)).to_contain_text(HOSTILE)
    expect(view.locator("img, script")).to_have_count(0)
    assert overflow(view) == 0


def test_marks_land_on_the_right_characters_in_any_script(explore):
    texts = {
        "astral": "😀😀 The 𝐛𝐨𝐥𝐝 cat \ud83d met 𠮷野 at noon.",
        "arabic": "وصل القطار إلى المحطة القديمة قبل الفجر.",
        "chinese": "火车在黎明前到达了老车站。",
    }
    report = score(texts, [f"🎉 Yes. {text}" for text in texts.values()])
    view = in_sentences(explore(report))

    for document in report.documents:
        open_document(view, document.id)
        alignment = document.sentences[0].neighbors[0].alignment
        for place in (".words", ".match"):
            words = [token.text.replace("\ud83d", "\ufffd") for token in alignment.tokens]
            expect(view.locator(f"{place} .exact")).to_have_text(words)
        for place in (".sentence .prose", ".ribbon"):
            direction = "rtl" if document.id == "arabic" else "ltr"
            expect(view.locator(place)).to_have_css("direction", direction)


def test_a_long_document_is_paged_and_picking_any_of_its_sources_scrolls_to_it(explore):
    corpus = [f"Item w{i}a joins w{i}b today." for i in range(120)]
    view = in_sentences(explore(score([" ".join(corpus)], corpus, k=2)))

    expect(view.locator(".sentence")).to_have_count(50)
    expect(view.locator(".levels button")).to_have_count(120)
    expect(view.locator(".steps .legend")).to_have_text("verbatim")
    for row, page in ((45, "1–50"), (110, "101–120")):
        view.get_by_label(f"Source {row}", exact=True).click()
        expect(view.locator(".highlighted .words")).to_have_text([corpus[row]])
        expect(view.locator(".highlighted")).to_be_in_viewport(ratio=0.99)
        expect(view.locator(".sentences .pager span")).to_have_text(f"{page} of 120")


def test_empty_texts_fragments_and_repeated_ids_each_keep_their_place(explore):
    texts = [f"{TIDE[0]}\n\n* * *\n\n{BREAD[0]}", ""]
    view = in_sentences(explore(score([{"id": "same", "text": text} for text in texts])))

    expect(view.locator(".sentence").nth(1)).to_contain_text("not scored")
    view.locator(".opener").nth(1).click()
    expect(view.get_by_text("This document is empty.")).to_be_visible()
    expect(view.locator(".document-scores summary dd").first).to_have_text("n/a")


def test_a_report_without_a_corpus_shows_texts_and_references(explore):
    view = explore(score([TIDE[0]], None, references=[TIDE[1:]], metrics=["bleu"]))

    expect(view.locator(".passages .prose")).to_have_text(TIDE)
    expect(view.locator(".tile[data-score=bleu]")).to_be_visible()
    expect(view.locator(".scatter, .novelty, .sources, .steps")).to_have_count(0)


def test_a_neighbour_whose_document_is_not_in_the_report_is_quoted_alone(explore):
    view = explore(replace(known_report(), sources={}))

    expect(view.locator(".source-text")).to_have_text(TIDE[0])
    expect(view.locator(".pair")).to_contain_text("left out")
    expect(view.locator(".containing")).to_have_text("In 1 corpus document: tide")


@pytest.mark.in_every_host
@needs_emulation
def test_the_theme_follows_the_system_until_it_is_switched_and_then_outlasts_a_reload(explore):
    view = explore(known_report(), color_scheme="dark")
    panel = view.locator(".document")

    expect(panel).to_have_css("background-color", "rgb(24, 28, 37)")
    view.get_by_label("Switch between light and dark").click()
    expect(panel).to_have_css("background-color", "rgb(255, 255, 255)")
    view.page.reload()
    expect(panel).to_have_css("background-color", "rgb(255, 255, 255)")


def test_escape_releases_a_sentence_that_was_pinned_by_its_words(explore):
    view = in_sentences(explore(known_report()))

    view.locator(".words").nth(1).click()
    expect(view.get_by_label("Release the source")).to_be_visible()
    view.page.keyboard.press("Escape")
    expect(view.get_by_label("Release the source")).to_have_count(0)


def test_a_click_pins_a_neighbour_until_escape(explore):
    view = in_sentences(explore(known_report()))
    bars, title = view.locator(".sentence").first.locator(".bar"), view.locator(".pair h3").first

    bars.first.click()
    view.page.mouse.move(*point_in(view.locator(".pair"), down=0.05), steps=40)
    bars.last.hover()
    expect(title).to_contain_text("Sentence 1 and neighbour 1distance")
    view.page.keyboard.press("Escape")
    bars.nth(4).hover()
    expect(title).to_contain_text("neighbour 5")


@pytest.mark.parametrize("key", ["Escape", "Enter"])
def test_closing_a_narrow_pages_source_gives_the_focus_back(explore, key):
    view = in_sentences(explore(known_report(), viewport=PHONE["viewport"]))
    bar = view.locator(".sentence").nth(1).locator(".bar").nth(1)

    view.locator(".sentence").nth(1).locator(".bar").first.press("ArrowRight")
    expect(view.locator(".pair")).to_contain_text("neighbour 2")
    expect(bar).to_be_in_viewport()
    view.get_by_label("Release the source").press(key)
    expect(view.locator(".pair")).to_be_hidden()
    expect(bar).to_be_focused()


def test_a_sentence_is_shown_with_the_run_that_it_copies_and_a_novel_one_with_no_source(
    explore,
):
    part = "Seven passengers waited on the pier with bicycles"
    corpus = [
        {"id": "run", "text": f"{TIDE[0][:-1]} and {part.lower()} and {COMET.lower()}"},
        {"id": "near", "text": "Seven passengers waited with bicycles."},
    ]
    report = score([f"{TIDE[0]} {part}. Violinists rarely rehearse outdoors."], corpus)
    assert [s.source_id for s in report.documents[0].sentences][1] == "near"
    view = in_sentences(explore(report))

    expect(view.locator(".reason .id")).to_have_text("run")
    expect(view.locator(".levels button")).to_have_text(["run"])
    expect(view.locator(".sentence .origin")).to_have_text(["source run"] * 2)
    expect(view.locator(".tread")).to_have_count(1)
    view.locator(".origin").last.click()
    expect(view.locator(".pair h3")).to_have_text(["Sentence 2 and its source", "Training row run"])
    expect(view.locator(".match")).to_have_text(part.lower())
