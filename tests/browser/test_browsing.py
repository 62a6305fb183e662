"""Finding documents: the scores, the plot, the list and the sources."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from genx_metric.results.scores import MEANINGS
from tests.browser.gestures import (
    drag,
    in_sentences,
    listed_ids,
    open_document,
    open_id,
    overflow,
    point_in,
    save_download,
)
from tests.explorer.samples import COMET, PREDICTIONS, TIDE, demo_report, known_report, score

pytestmark = pytest.mark.slow

_CUT_IDS = """(ids) => ids.filter((id) => {
  const text = document.createRange();
  text.selectNodeContents(id);
  const [own, around] = [id, id.parentElement].map((part) => part.getBoundingClientRect().right);
  return text.getBoundingClientRect().right > Math.min(own, around) + 1;
}).map((id) => id.textContent)"""


def test_the_top_gives_the_finding_and_every_score_with_its_meaning(explore):
    report = demo_report()
    view = explore(report)

    expect(view.locator(".summary")).to_have_text(report.summary)
    open_document(view, report.documents[1].id)
    view.get_by_text("explain").click()
    for name in ("distinctiveness", "diversity", "bleu", "rougeL", "meteor"):
        tile = view.locator(f".tile[data-score={name}]")
        expect(tile.locator(".figure b")).to_have_text(f"{report.scores[name]:.3f}")
        expect(tile.locator(".meaning")).to_have_text(MEANINGS[name])
        own = view.locator(f".document-scores [data-score={name}] dd")
        expect(own).to_have_text([f"{report.values(name)[1]:.3f}", MEANINGS[name]])
    human = view.locator(".tile[data-score=distinctiveness] .human b")
    expect(human).to_have_text(f"{report.baseline.scores['distinctiveness']:.3f}")


def test_enter_on_the_longest_copy_takes_the_focus_to_it_in_either_view(explore):
    document, span = demo_report().longest_copy
    view = explore(demo_report())
    longest = view.get_by_role("button", name="longest copy")

    longest.press("Enter")
    expect(open_id(view)).to_have_text(document.id)
    expect(view.locator(".own .passage:focus")).to_contain_text(span.text)
    in_sentences(view)
    longest.press("Enter")
    expect(view.get_by_role("button", name=f"span of {span.word_count} words")).to_be_focused()
    view.page.keyboard.press("Tab")
    expect(view.locator(".bar:focus")).to_be_in_viewport()


@pytest.mark.parametrize(("copies", "others", "rate"), [(1, 7, "12%"), (2, 49, "3.9%")])
def test_a_rate_rounds_in_the_scores_as_it_does_in_the_summary(explore, copies, others, rate):
    view = explore(score([" ".join(TIDE)] * copies + [PREDICTIONS["fresh"]] * others))

    expect(view.locator(".summary")).to_contain_text(f"{rate} of generations")
    expect(view.locator(".tile[data-score=memorized_rate] .figure b")).to_have_text(rate)


def test_the_baseline_lies_behind_the_plot_and_beside_the_novelty_curve(explore):
    report = demo_report()
    view = explore(report)

    expect(view.locator(".scatter .plot .baseline")).to_be_visible()
    expect(view.locator(".scatter .plot g:has(> .baseline) ~ .points")).to_have_count(1)
    for name, novelty in (("predictions", report.novelty), ("human text", report.baseline.novelty)):
        curve = view.locator(f".curve[aria-label^='{name}']")
        expect(curve.locator("path")).to_have_count(10)
        assert f"{novelty[2]:.0%} at 2," in curve.get_attribute("aria-label")


def test_a_click_on_a_point_opens_it_and_moves_the_ring(explore):
    view = explore(known_report())
    open_document(view, "fresh")
    fresh = point_in(view.locator(".ring"))
    open_document(view, "collage")
    collage = point_in(view.locator(".ring"))
    assert fresh[1] < collage[1], "more distinctive is higher"

    view.page.mouse.move(*fresh)
    expect(view.locator(".tip")).to_contain_text("fresh")
    view.page.mouse.click(*fresh)
    expect(open_id(view)).to_have_text("fresh")
    expect(view.locator("[aria-current] .id")).to_have_text("fresh")
    assert point_in(view.locator(".ring")) == pytest.approx(fresh, abs=1)


def test_every_document_on_one_spot_can_be_reached(explore):
    view = explore(known_report())
    open_document(view, "twin-1")
    spot = point_in(view.locator(".ring"))

    for expected in ("twin-1", "twin-2", "twin-1"):
        view.page.mouse.click(*spot)
        expect(open_id(view)).to_have_text(expected)
        expect(listed_ids(view)).to_have_text(["twin-1", "twin-2"])


@pytest.mark.in_every_host
def test_brushing_the_plot_filters_the_list(explore):
    view = explore(known_report())
    plot = view.locator(".scatter .plot")

    drag(plot, (0.15, 0.83), (0.85, 0.9))
    expect(listed_ids(view)).to_have_text(["collage", "twin-1", "twin-2"])
    plot.press("ArrowRight")
    expect(open_id(view)).to_have_text("twin-1")
    plot.press("Escape")
    expect(listed_ids(view)).to_have_text(list(PREDICTIONS))


def test_the_list_pages_and_sorts_by_any_score(explore):
    report = demo_report()
    ids = [document.id for document in report.documents]
    view = explore(report)

    expect(view.locator(".score-name")).to_have_text("Copy score")
    view.get_by_label("Next page of documents").click()
    expect(listed_ids(view)).to_have_text(ids[8:16])
    view.page.keyboard.press("Enter")
    expect(listed_ids(view)).to_have_text(ids[16:24])

    view.get_by_label("Sort by").select_option("meteor")
    view.get_by_label("Sort descending").click()
    expect(view.locator(".score-name")).to_have_text("METEOR")
    meteor = dict(zip(ids, report.values("meteor"), strict=True))
    expect(listed_ids(view)).to_have_text(sorted(ids, key=lambda name: -meteor[name])[:8])


def test_search_and_verdicts_filter_the_list_and_unscored_documents_sort_last(explore):
    view = explore(known_report())
    search, verdict = view.get_by_role("searchbox"), view.get_by_label("Filter by verdict")

    search.fill("MISLAID  the")
    expect(listed_ids(view)).to_have_text(["edited", "twin-1", "twin-2"])
    verdict.select_option("edited")
    expect(listed_ids(view)).to_have_text(["edited"])
    verdict.select_option("original")
    expect(view.get_by_text("No document matches.")).to_be_visible()
    search.fill("")
    expect(listed_ids(view)).to_have_text(["fresh"])
    verdict.select_option("unscored")
    expect(listed_ids(view)).to_have_text(["empty"])

    view.get_by_role("button", name="Clear filters").click()
    expect(verdict).to_have_value("")
    view.get_by_label("Sort by").select_option("distinctiveness")
    expect(listed_ids(view).last).to_have_text("empty")
    view.get_by_label("Sort descending").click()
    expect(listed_ids(view).first).to_have_text("fresh")
    expect(listed_ids(view).last).to_have_text("empty")


@pytest.mark.in_every_host
def test_favourites_are_filtered_and_exported_and_no_cell_is_a_formula(explore, tmp_path):
    formula = '=HYPERLINK("x", "a, b")\nsecond line'
    report = score({"@id": formula, "other": TIDE[0]})
    view = explore(report)

    def export(kind):
        return save_download(view.get_by_label(f"Export favourites as {kind}"), tmp_path / kind)

    expect(view.get_by_label("Export favourites as CSV")).to_be_disabled()
    view.locator(".list").get_by_label("Favourite @id").click()
    view.get_by_role("button", name="Favourites (1)").click()
    expect(listed_ids(view)).to_have_text(["@id"])

    [row] = json.loads(export("JSON").read_text("utf-8"))
    assert (row["id"], row["text"], row["memorized"]) == ("@id", formula, False)
    with export("CSV").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["id"], row["text"]) == ("'@id", f"'{formula}")

    view.get_by_role("button", name="Favourites (1)").click()
    view.locator(".list").get_by_label("Favourite other").click()
    row, copy = json.loads(export("JSON").read_text("utf-8"))[1], report.documents[1]
    assert (row["kind"], row["source"], row["reason"]) == ("verbatim", "tide", copy.reason)


def test_a_most_copied_source_lists_its_copies_and_opens(explore):
    report = known_report()
    view = explore(report)

    expect(view.locator(".sources .id")).to_have_text([s.id for s in report.most_copied])
    open_document(in_sentences(view), "edited")
    view.locator(".sources button", has_text="comet").click()
    expect(listed_ids(view)).to_have_text(["collage"])
    expect(view.locator(".theirs .chosen")).to_have_text(COMET)
    expect(view.locator(".theirs .chosen")).to_be_in_viewport(ratio=0.99)


def test_several_reports_overlay_in_shapes_of_their_own_and_can_be_hidden(explore):
    later = score({"late": " ".join(TIDE[:2])}, references=[TIDE[0]])
    view = explore({"epoch 1": known_report(), "epoch 9": later})

    expect(view.locator(".summary")).to_have_text([known_report().summary, later.summary])
    expect(view.locator(".reference .report-name")).to_have_text(["epoch 9"])
    expect(view.locator(".points .series-1")).to_have_count(1)
    shapes = [path.get_attribute("d") for path in view.locator(".chip path").all()]
    assert len(set(shapes)) == 2

    view.get_by_role("button", name="epoch 1").click()
    expect(listed_ids(view)).to_have_text(["late"])
    expect(view.locator(".points .series-0, .curve.series-0")).to_have_count(0)
    expect(open_id(view)).to_have_text("late")
    expect(view.locator(".document > header")).to_contain_text("epoch 9")


def test_only_its_own_button_shows_a_hidden_model_again(explore):
    view = explore({"epoch 1": score({"early": TIDE[0]}), "epoch 9": known_report()})
    marks = view.locator(".list .glyph path")
    expect(marks).to_have_class(["solid", "hollow", *["solid"] * 4, "hollow"])

    view.get_by_role("button", name="epoch 1").click()
    view.get_by_role("searchbox").fill("ferry")
    view.get_by_role("button", name="Clear filters").click()
    expect(listed_ids(view)).to_have_text(list(PREDICTIONS))
    view.get_by_role("button", name="epoch 9").click()
    expect(view.locator(".document")).to_have_text(re.compile("^Every model is hidden"))
    view.get_by_role("button", name="epoch 1").click()
    expect(open_id(view)).to_have_text("early")


def test_search_overlooks_the_style_of_quotation_marks_and_dashes(explore):
    texts = {"curly": "L’article “dix–huit” est paru.", "straight": 'L\'article "dix-huit" dort.'}
    view = explore(score({**texts, "other": TIDE[0]}))

    for text in texts.values():
        view.get_by_role("searchbox").fill(text[:20])
        expect(listed_ids(view)).to_have_text(list(texts))


def test_stars_from_two_tabs_add_up(explore):
    first = explore(known_report()).page
    second = first.context.new_page()
    second.goto(first.url)

    first.locator(".list").get_by_label("Favourite edited").click()
    second.locator(".list").get_by_label("Favourite fresh").click()
    first.reload()
    for page in (first, second):
        expect(page.locator(".list .star[aria-pressed=true]")).to_have_count(2)


@pytest.mark.parametrize("width", [390, 1100])
def test_long_ids_are_never_cut(explore, width):
    names = [f"data/shard-000{n}/crawl-2024-10/segment/doc-000001.txt" for n in (17, 18)]
    corpus = [{"id": name, "text": text} for name, text in zip(names, TIDE, strict=False)]
    report = score(dict.fromkeys(names, " ".join(TIDE[:2])), corpus)
    view = in_sentences(explore(report, viewport={"width": width, "height": 900}))

    for place in (".list", ".levels", ".sources"):
        assert sorted(view.locator(f"{place} .id").all_inner_texts()) == names
    assert view.locator(".id").evaluate_all(_CUT_IDS) == []
    assert overflow(view) == 0
