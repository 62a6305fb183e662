"""The contract of `render({model, el})`, and what only the HTML file does."""

import pytest
from playwright.sync_api import expect

from genx_metric.render import build_payload, view_module, write_html
from tests.browser import firefox
from tests.browser.gestures import in_sentences, listed_ids, open_document, open_id
from tests.explorer.samples import demo_report, known_report

pytestmark = pytest.mark.slow

_MOUNT = """async (source) => {
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  const state = {};
  window.listeners = new Map();
  const model = {
    get: (key) => state[key],
    on: (event, listener) => listeners.set(event, listener),
    off: (event) => listeners.delete(event),
  };
  window.change = (changes) => {
    Object.assign(state, changes);
    for (const key in changes) listeners.get(`change:${key}`)();
  };
  window.remove = (await import(url)).default.render({ model, el: document.body });
}"""


@pytest.fixture
def view(new_page):
    page = new_page()
    page.evaluate(_MOUNT, view_module())
    return page.locator(".genx-explorer")


def change(view, **changes):
    view.page.evaluate("changes => change(changes)", changes)


def test_the_view_has_empty_loading_and_error_states(view):
    expect(view.get_by_role("status")).to_contain_text("No report yet")
    change(view, status="loading", message="Encoding 3 of 9")
    expect(view).to_have_attribute("data-state", "loading")
    expect(view.get_by_role("status")).to_contain_text("Encoding 3 of 9")
    change(view, status="error", message="<b>Too large</b>")
    expect(view.get_by_role("alert")).to_contain_text("<b>Too large</b>")
    change(view, status="", payload={"key": "not a payload"})
    expect(view.get_by_role("alert")).to_contain_text("This report cannot be shown")


def test_only_a_different_payload_starts_the_view_afresh(view):
    change(view, payload=build_payload({"a": known_report()}))
    open_document(view, "edited")
    change(view, status="loading")
    change(view, status="", theme="dark", payload=build_payload({"a": known_report()}))
    expect(open_id(view)).to_have_text("edited")
    expect(view.locator(".frame")).to_have_css("color-scheme", "dark")

    change(view, payload=build_payload({"a": demo_report()}))
    expect(listed_ids(view).first).to_have_text(demo_report().documents[0].id)
    view.page.evaluate("() => remove()")
    expect(view).to_have_count(0)
    assert view.page.evaluate("listeners.size") == 0


def test_the_page_says_what_it_left_out(view):
    change(view, payload=build_payload({"a": demo_report()}, size=36_000))

    expect(view.get_by_label("Notes")).to_contain_text("To stay small, this page leaves out")
    in_sentences(view).locator(".bar").nth(9).hover()
    expect(view.locator(".pair")).to_contain_text("only this neighbour's distance")
    view.get_by_label("Filter by verdict").select_option("original")
    view.locator(".opener").last.click()
    expect(view.locator(".document")).to_contain_text("scores and opening words")


def test_a_damaged_document_is_an_alert_and_the_list_still_works(view):
    payload = build_payload({"a": known_report()})
    payload["details"]["chunks"] = ["AAAA"]
    change(view, payload=payload)

    expect(view.get_by_role("alert")).to_contain_text("This document cannot be read")
    open_document(view, "fresh")


def test_the_file_fetches_nothing_and_keeps_favourites_over_a_reload(new_page, file_host):
    page, requests = new_page(offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    file_host(page, {"a": known_report()})
    page.locator(".list").get_by_label("Favourite edited").click()
    page.reload()

    expect(page.locator(".list").get_by_label("Favourite edited")).to_have_text("★")
    expect(page.get_by_text("This page quotes the corpus")).to_be_visible()
    assert set(requests) == (set() if firefox.IS_CHOSEN else {page.url})  # It reports no files.


def test_a_damaged_file_says_so(new_page, tmp_path):
    path = tmp_path / "report.html"
    write_html({"a": known_report()}, path)
    path.write_bytes(path.read_bytes().replace(b'{"key":', b"{", 1))
    page = new_page()
    page.goto(path.as_uri())

    expect(page.get_by_role("alert")).to_contain_text("This file is damaged")
