"""Reviewing leaks: the list of pairs, marks, and the overrides that they become."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from genx_metric.cli import main
from tests.browser.gestures import PHONE, overflow, save_download, tap
from tests.explorer.kinds import KEY
from tests.explorer.leaks import OTHER_TANK, TANK, find_leaks, write_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return find_leaks(tmp_path_factory.mktemp("leaks"))


def listed_rows(view):
    return view.locator(".pair-lines .place .id")


def open_row(view):
    return view.locator(".theirs h3 .id").first


def open_pair(view, row_id):
    listed_rows(view).get_by_text(row_id, exact=True).click()
    expect(open_row(view)).to_have_text(row_id)


def downloaded(view, path):
    save_download(view.get_by_role("button", name="Download overrides"), path)
    return [json.loads(line) for line in path.read_text().splitlines()]


def doubtful_first(found):
    return [leak.row_id for leak in sorted(found.leaks, key=lambda leak: -leak.doubt)]


@pytest.mark.in_firefox_too
def test_every_pair_is_listed_and_a_weak_one_opens_beside_its_own_row(explore, found):
    view = explore(found.report)

    assert len(found.leaks) == 6
    expect(listed_rows(view)).to_have_text(doubtful_first(found))
    expect(view.locator(".workbench, .pager")).to_have_count(0)
    open_pair(view, "weak")
    expect(view.locator(".pair-sides .prose")).to_have_text([TANK, OTHER_TANK])
    expect(view.locator(".pair-sides .differs")).to_have_text(["60", "4", "90", "5"])
    expect(view.locator(".theirs h3")).to_contain_text("b.jsonl, row 0")
    open_pair(view, "quiz")
    expect(view.locator(".theirs .prose")).to_have_text(f"Quiz <night>: {TANK}")
    open_pair(view, "memo")
    expect(view.locator(".review")).not_to_contain_text(KEY)
    view.get_by_role("button", name="Show secrets").click()
    expect(view.locator(".theirs")).to_contain_text(KEY)


@pytest.mark.in_firefox_too
def test_search_and_filters_narrow_the_list_and_typing_marks_nothing(explore, found):
    view = explore(found.report)

    view.page.keyboard.press("/")
    view.page.keyboard.type("quiz <Night")
    expect(listed_rows(view)).to_have_text(["quiz"])
    expect(open_row(view)).to_have_text("quiz")
    view.get_by_label("Search texts and ids").fill("twin")
    expect(listed_rows(view)).to_have_text(["twin"])
    view.get_by_label("Filter by file").select_option(index=1)
    expect(view.get_by_text("No pair matches.")).to_be_visible()
    view.page.keyboard.press("Escape")
    view.page.keyboard.press("s")
    view.get_by_role("button", name="Clear filters").click()
    expect(view.locator(".review > header")).to_contain_text("0 of 6 marked")
    view.get_by_label("Filter by benchmark").select_option(label="code (1)")
    expect(listed_rows(view)).to_have_text(["source"])
    view.get_by_label("Filter by benchmark").select_option(label="sums (5)")
    view.get_by_label("Filter by grade").select_option(label="Variant")
    expect(listed_rows(view)).to_have_text(["weak"])


def test_a_key_marks_and_moves_on_and_undo_goes_back(explore, found):
    view = explore(found.report)
    keys, tally = view.page.keyboard, view.locator(".review > header")
    order = [name for name in doubtful_first(found) if name != "twin"]

    for name in order:  # A row's copy shares its mark, and is passed over.
        expect(open_row(view)).to_have_text(name)
        keys.press("v")
    expect(tally).to_contain_text("Every pair is marked.")
    keys.press("u")
    keys.press("u")
    expect(open_row(view)).to_have_text(order[-2])
    view.get_by_label("Filter by mark").select_option(label="Not marked")
    expect(listed_rows(view).first).to_have_text(order[-2])
    keys.down("n")
    keys.down("n")
    keys.up("n")
    keys.press("Control+s")
    expect(view.locator(".marked")).to_have_count(1 + (order[-2] == "copy"))
    expect(open_row(view)).to_have_text(order[-1])


def test_marks_outlast_a_reload_and_join_the_overrides_of_the_next_run(new_page, tmp_path, capsys):
    shards, against = write_files(tmp_path)
    overrides, html, page = tmp_path / "overrides.jsonl", tmp_path / "leaks.html", new_page()
    elsewhere = {"item_hash": "0" * 16, "row_hash": "f" * 16, "grade": "none", "note": "</script>"}
    overrides.write_text(json.dumps(elsewhere))

    def run():
        flags = [f"--against={name}={path}" for name, path in against.items()]
        flags += [f"--overrides={overrides}", f"--html={html}", "--wording-only", "--json"]
        assert main(["decontaminate", str(shards), *flags]) == 0
        page.goto(html.as_uri())
        return {k["row_id"]: k["grade"] for k in json.loads(capsys.readouterr().out)["leaks"]}

    before, view = run(), page.locator(".genx-explorer")
    open_pair(view, "copy")
    page.keyboard.press("n")
    open_pair(view, "weak")
    view.get_by_role("button", name="Same", exact=True).click()
    page.reload()
    expect(view.locator(".review > header")).to_contain_text("3 of 6 marked")
    first = downloaded(view, overrides)
    assert (first[0], len(first)) == (elsewhere, 3)

    del before["copy"], before["twin"]
    assert run() == before | {"weak": "same"}
    expect(listed_rows(view).last).to_have_text("weak")
    assert downloaded(view, overrides) == first
    open_pair(view, "weak")
    page.keyboard.press("v")
    assert downloaded(view, overrides)[:3] == first
    assert run()["weak"] == "variant"

    # A mark outlasts a lost file, but does not undo an override that someone has made since.
    [weak] = (line for line in first if line.get("row_id") == "weak")
    overrides.write_text("")
    run()
    open_pair(view, "weak")
    page.keyboard.press("n")
    overrides.write_text(json.dumps(weak))
    run()
    grades = [(line["row_id"], line["grade"]) for line in downloaded(view, overrides)]
    assert grades == [("weak", "same"), ("copy", "none")]


def test_thousands_of_pairs_are_all_there_and_few_are_drawn(explore, found):
    review = found.report.review
    item, row = (review.sides[at] for at in (review.pairs[0].item, review.pairs[0].row))
    rows = [replace(row, id=f"r{n}", row=n, hash=f"{n:016x}") for n in range(6000)]
    pairs = tuple(replace(review.pairs[0], item=0, row=n + 1) for n in range(6000))
    many = replace(review, pairs=pairs, sides=(item, *rows), omitted_count=7)
    view = explore(replace(found.report, review=many))

    expect(view.locator(".review > .notice").first).to_contain_text("6,000 of the 6,007 pairs")
    view.locator(".pair-lines").evaluate("box => box.scrollTop = box.scrollHeight")
    open_pair(view, "r5999")
    assert listed_rows(view).count() < 40
    view.page.keyboard.press("ArrowUp")
    expect(open_row(view)).to_have_text("r5998")


def test_a_redacted_page_lists_the_pairs_and_offers_no_marks(explore, found):
    view = explore(found.report, written={"redact": True}, **PHONE)

    expect(listed_rows(view)).to_have_count(6)
    expect(view.locator(".pair-sides")).to_contain_text("This page is redacted")
    expect(view.locator(".prose, .grade, .primary")).to_have_count(0)
    view.locator(".review").focus()
    view.page.keyboard.press("s")
    assert (view.page.evaluate("localStorage.length"), overflow(view)) == (0, 0)


def test_a_browser_that_stores_nothing_says_so_and_still_downloads(explore, found, tmp_path):
    view = explore(found.report, **PHONE)
    view.page.evaluate("() => { Storage.prototype.setItem = () => { throw Error('full') } }")

    tap(view.get_by_role("button", name="None", exact=True))
    expect(view.get_by_text("does not keep the marks")).to_be_visible()
    assert [line["grade"] for line in downloaded(view, tmp_path / "o.jsonl")] == ["none"]
    assert overflow(view) == 0
