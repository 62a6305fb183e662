"""What the app adds around the view: pasting, uploading, progress, refusals and downloads."""

import csv
import gzip

import pytest
from playwright.sync_api import expect

from genx_metric import Report, demo
from genx_metric.explorer.app import AppLimits, serve
from genx_metric.explorer.app.results import Result
from tests.browser.gestures import PHONE, listed_ids, open_id
from tests.explorer.app.holding import eventually, held
from tests.explorer.samples import BREAD, HOSTILE, TIDE, known_report, score


@pytest.fixture(scope="module")
def app():
    limits = AppLimits(upload_bytes=50_000, unpacked_bytes=60_000, waiting_jobs=1)
    with serve(limits=limits) as running:
        yield running


def visit(page, app):
    page.goto(app.url)
    view = page.locator(".genx-explorer")
    expect(view).to_have_attribute("data-state", "ready")
    return view


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(place, menu, option):
    place.get_by_role("combobox", name=menu).click()
    place.get_by_role("option", name=option).click()
    expect(place.get_by_role("listbox")).to_have_count(0)


def open_form(page):
    page.get_by_role("tab", name="Score a set").click()
    choose(page, "Encoder", "TF-IDF")


def upload(page, role, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    page.locator(f"#{role} input[type=file]").set_input_files(file)


def download(page, kind, folder):
    with page.expect_download() as started:
        page.locator(".downloads").get_by_role("button", name=kind).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def test_it_opens_on_the_demo_and_aligns_a_pasted_text_with_no_other_host(app, new_page):
    page, addresses = new_page(**PHONE), []
    page.on("request", lambda request: addresses.append(request.url))
    view = visit(page, app)
    summaries = [report.summary for report in app.service.opening.reports.values()]
    expect(view.locator(".summary")).to_have_text(summaries)

    press(page, "Check")
    expect(view.get_by_role("alert")).to_contain_text("The box is empty")
    press(page, "Try an example")
    expect(view.locator(".sentence .badge")).to_contain_text(["verbatim", "edited", "novel"])
    expect(view.locator(".sentence").first).to_be_in_viewport()
    page.get_by_label("A generated text").fill(str(demo.CORPUS))
    press(page, "Check")
    expect(view.locator(".sentence .words")).to_have_text([str(demo.CORPUS)])

    press(page, "Back to the start")
    expect(view.locator(".summary").first).to_have_text(summaries[0])
    view.get_by_label("Switch between light and dark").click()
    expect(page.locator("#top")).to_have_css("background-color", "rgb(24, 28, 37)")
    page.get_by_role("tab", name="Score a set").click()
    expect(page.locator("#limits")).to_contain_text("0.05 MiB a file (0.06 MiB unpacked)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    assert [address for address in addresses if not address.startswith(app.url)] == []


def test_uploads_are_scored_by_the_chosen_columns_and_downloaded(app, new_page, tmp_path):
    page = new_page()
    view = visit(page, app)
    open_form(page)
    rows = f'key,{HOSTILE},other\n"{HOSTILE}",{TIDE[0]},x\nbread,{BREAD[0]},y\n'
    upload(page, "corpus", "train.csv", rows.encode())
    expect(page.get_by_label("Paste the corpus")).to_be_hidden()
    page.get_by_label("Paste the predictions").fill(f"{TIDE[0]}\n=1+1 {HOSTILE}\n")
    page.get_by_label("Paste the references").fill(f"{TIDE[0]}\nSomething else.")
    press(page, "Score")
    expect(view.get_by_role("alert")).to_contain_text("train.csv: no column has a usual name")
    expect(view.get_by_role("alert")).to_contain_text("Choose one with its Text column menu")

    choose(page.locator("#corpus"), "Text column", HOSTILE)
    choose(page.locator("#corpus"), "Id column", "key")
    press(page, "Score")
    expect(listed_ids(view)).to_have_text(["line 1", "line 2"])
    expect(view.locator(".tile[data-score=rouge1] .figure b")).to_have_text("0.500")
    expect(view.locator(".containing")).to_contain_text(HOSTILE)

    report = Report.load(download(page, "JSON", tmp_path))
    assert [document.text for document in report.documents] == [TIDE[0], f"=1+1 {HOSTILE}"]
    assert "encoder:tfidf" in report.signature
    with download(page, "CSV", tmp_path).open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [TIDE[0], f"'=1+1 {HOSTILE}"]
    offline = new_page()
    offline.goto(download(page, "HTML", tmp_path).as_uri())
    expect(open_id(offline)).to_have_text("line 1")

    page.get_by_role("tab", name="Check one text").click()
    page.get_by_label("A generated text").fill(BREAD[0])
    press(page, "Check")
    expect(view.locator(".containing")).to_have_text("In 1 corpus document: bread")


def test_each_of_several_reports_can_be_downloaded(app, new_page, tmp_path, monkeypatch):
    reports = {"first": known_report(), "second": score(BREAD)}
    monkeypatch.setattr(app.service, "opening", Result(reports, HOSTILE))
    page = new_page()
    visit(page, app)
    expect(page.locator(".result-title")).to_have_text(HOSTILE)

    page.get_by_label("Report to download").select_option(label="second")
    path = download(page, "JSON", tmp_path)
    assert path.name == "genx-second.json"
    assert [document.text for document in Report.load(path).documents] == BREAD


def test_visitors_wait_in_turn_and_see_only_their_own_texts(app, new_page):
    pages, fetched = [new_page(), new_page()], []
    views = [visit(page, app) for page in pages]
    for page, text in zip(pages, (TIDE[0], BREAD[0]), strict=True):
        open_form(page)
        page.get_by_label("Paste the corpus").fill(text)
        page.get_by_label("Paste the predictions").fill(text)
    pages[1].on("request", lambda request: fetched.append(request.url))

    with held(app.service):
        press(pages[0], "Score")
        expect(views[0].get_by_role("status").first).to_contain_text("1 ahead of you")
        press(pages[1], "Score")
        expect(views[1].get_by_role("alert")).to_contain_text("The queue is full")
        press(pages[0], "Stop")
        expect(views[0]).to_have_attribute("data-state", "ready")
        press(pages[1], "Score")
        expect(views[1].get_by_role("status").first).to_contain_text("1 ahead of you")
    expect(views[1].locator(".source-text")).to_have_text(BREAD[0])
    expect(pages[0].locator(".result-title")).to_contain_text("Demo")
    press(pages[0], "Score")
    expect(views[0].locator(".source-text")).to_have_text(TIDE[0])
    expect(views[1].locator(".source-text")).to_have_text(BREAD[0])

    (token,) = [url.split("/")[-2] for url in fetched if url.endswith("/payload")]
    assert app.service.result(token) is not None
    pages[1].context.close()
    eventually(lambda: app.service.result(token) is None)


def test_progress_is_shown_and_what_is_too_large_is_refused(app, new_page):
    page = new_page()
    view = visit(page, app)
    page.get_by_role("tab", name="Score a set").click()
    upload(page, "corpus", "large.txt", b"word " * 11_000)
    expect(page.get_by_text("exceed the maximum allowed size").first).to_be_visible()
    upload(page, "baseline", "packed.txt.gz", gzip.compress(b"A line.\n" * 10_000))
    expect(view.get_by_role("alert")).to_contain_text("packed.txt.gz holds more than the limit")
    page.get_by_label("Paste the predictions").fill("word " * 13_000)
    press(page, "Score")
    expect(view.get_by_role("alert")).to_contain_text("over the limits")

    page.get_by_label("Paste the predictions").fill(TIDE[0])
    upload(page, "corpus", "long.txt", b"".join(b"Day %d.\n" % day for day in range(4500)))
    expect(page.get_by_label("Paste the corpus")).to_be_hidden()
    press(page, "Score")
    expect(view.get_by_role("status").first).to_contain_text("Encoding the corpus")
    assert 0 < page.locator(".working progress").evaluate("bar => bar.position") <= 1
    press(page, "Stop")
    expect(view).to_have_attribute("data-state", "ready")
