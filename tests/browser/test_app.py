"""What the app adds around the view: pasting, uploading, progress, refusals and downloads."""

import csv
import gzip
import json
import re

import pytest
from playwright.sync_api import expect

from genx_metric import Report, demo
from genx_metric.explorer.app import AppLimits, serve
from genx_metric.explorer.app.jobs import Result
from tests.browser.app_gestures import (
    choose,
    download,
    open_form,
    open_tab,
    paste,
    press,
    title,
    upload,
    visit,
)
from tests.browser.gestures import PHONE, listed_ids, open_id
from tests.explorer.app.holding import eventually, held
from tests.explorer.samples import BREAD, HOSTILE, TIDE, known_report, score

pytestmark = pytest.mark.slow

EXAMPLE_SOURCES = {
    "Prose": "news-runaway-goats",
    "Rephrased question": "chat-honey-jars",
    "Renamed code": "chat-merge-bookings",
    "Chat with a secret": "chat-piano-tuner",
}


@pytest.fixture(scope="module")
def app():
    limits = AppLimits(upload_bytes=50_000, unpacked_bytes=60_000, waiting_jobs=1)
    with serve(limits=limits) as running:
        yield running


def last_report(app, slot="text"):
    visitor = max(app.service.visitors._all.values(), key=lambda visitor: visitor.seen)
    (report,) = visitor.results[slot].reports.values()
    return report


def test_it_opens_on_the_demo_and_finds_each_examples_source_with_no_other_host(app, new_page):
    page, addresses = new_page(**PHONE), []
    page.on("request", lambda request: addresses.append(request.url))
    view = visit(page, app)
    expect(title(page)).to_contain_text("Demo")

    press(page, "Check")
    expect(view.get_by_role("alert")).to_contain_text("The box is empty")
    for example, source in EXAMPLE_SOURCES.items():
        press(page, example)
        expect(view.locator(".document")).to_contain_text(source)
        expect(view.locator(".document h2")).to_be_in_viewport()
        assert last_report(app).documents[0].source_id == source
        expect(page.get_by_label("A generated text")).to_have_value(
            last_report(app).documents[0].text
        )
    page.get_by_label("A generated text").fill(str(demo.CORPUS))
    press(page, "Check")
    expect(view.locator(".document")).to_contain_text(str(demo.CORPUS))

    expect(page.locator(".outdated")).to_be_hidden()
    page.get_by_label("A generated text").fill("My own words.")
    expect(page.locator(".outdated")).to_be_visible()
    press(page, "Prose")
    press(page, "Keep mine")
    expect(page.get_by_label("A generated text")).to_have_value("My own words.")

    press(page, "Back to the start")
    expect(view).to_contain_text("epoch 7 of distilgpt2")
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
    expect(view.get_by_role("alert")).to_contain_text("Choose one with its “Text columns” menu")

    choose(page.locator("#corpus"), "Text column", HOSTILE)
    choose(page.locator("#corpus"), "Id column", "key")
    press(page, "Score")
    expect(listed_ids(view)).to_have_text(["line 1", "line 2"])
    expect(view.locator(".tile[data-score=rouge1] .figure b")).to_have_text("0.500")
    expect(view.locator(".document")).to_contain_text(HOSTILE)
    expect(title(page)).to_have_text(
        "The pasted predictions against train.csv (2 documents; references: pasted)"
    )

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
    expect(title(page)).to_have_text("The pasted text against train.csv (2 documents)")
    assert last_report(app).documents[0].source_id == "bread"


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
        expect(views[0]).to_contain_text("You stopped the run")
        press(pages[1], "Score")
        expect(views[1].get_by_role("status").first).to_contain_text("1 ahead of you")
    expect(views[1].locator(".document")).to_contain_text(BREAD[0])
    expect(views[0]).not_to_contain_text(BREAD[0])
    press(pages[0], "Score")
    expect(views[0].locator(".document")).to_contain_text(TIDE[0])
    expect(views[1].locator(".document")).to_contain_text(BREAD[0])

    (token,) = [url.split("/")[-2] for url in fetched if url.endswith("/payload")]
    assert app.service.result(token) is not None
    pages[1].goto("about:blank")
    eventually(lambda: app.service.result(token) is None)


def test_a_refused_file_stays_on_its_card_and_no_other_corpus_takes_its_place(app, new_page):
    page = new_page()
    view, problem = visit(page, app), page.locator("#corpus").get_by_role("alert")
    page.get_by_label("A generated text").fill(TIDE[0])
    open_form(page)
    paste(page, predictions=TIDE[0])
    press(page, "Score")
    expect(view.get_by_role("alert")).to_contain_text("The Corpus box is empty")

    dropped = page.evaluate_handle(
        """() => {
            const data = new DataTransfer();
            data.items.add(new File(["word ".repeat(11000)], "dropped.txt"));
            return data;
        }"""
    )
    page.locator("#corpus").get_by_text("Drop File Here").dispatch_event(
        "drop", {"dataTransfer": dropped}
    )
    expect(problem).to_contain_text("dropped.txt is larger than the limit")
    for name, content, reason in [
        ("large.txt", b"word " * 11_000, "large.txt is larger than the limit.*--no-limits"),
        ("packed.txt.gz", gzip.compress(b"A line.\n" * 10_000), "packed.txt.gz holds more than"),
        ("nothing.txt", b"", "nothing.txt is empty"),
        ("blank.txt", b"\n\n", "blank.txt is empty"),
        ("paper.pdf", b"%PDF-1.7", "paper.pdf: .pdf files cannot be read"),
    ]:
        upload(page, "corpus", name, content)
        expect(problem).to_contain_text(re.compile(reason))
        press(page, "Score")
        expect(view.get_by_role("alert")).to_contain_text(re.compile(reason))
    open_tab(page, "Check one text")
    press(page, "Check")
    expect(view.get_by_role("alert")).to_contain_text("The corpus cannot be used. paper.pdf")

    open_tab(page, "Score a set")
    press(page, "Remove the file")
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Use the demo's corpus")
    expect(page.locator("#corpus")).to_contain_text("demo-corpus")
    press(page, "Score")
    expect(title(page)).to_contain_text("against demo-corpus.jsonl (72 documents)")


def test_a_file_on_its_way_or_turned_away_by_the_server_is_not_passed_over(app, new_page):
    page, waiting = new_page(), []
    view = visit(page, app)
    open_form(page)
    paste(page, corpus=TIDE[0], predictions=TIDE[0])
    page.route(re.compile(r"/upload\?"), lambda route: waiting.append(route))
    upload(page, "references", "gold.txt", b"Gold.")
    press(page, "Score")
    expect(view).to_have_attribute("data-state", "loading")
    waiting[0].fulfill(status=507, json={"error": "No room."})
    expect(page.locator("#references .problem p")).to_have_text("gold.txt was refused. No room.")
    expect(view.get_by_role("alert")).to_contain_text("The references cannot be used. gold.txt")

    page.unroute_all()
    upload(page, "references", "gold.txt", b"Gold.")
    expect(page.locator("#references .problem")).to_be_hidden()
    expect(page.get_by_label("Paste the references")).to_be_hidden()
    paste(page, predictions="word " * 13_000)
    press(page, "Score")
    expect(view.get_by_role("alert")).to_contain_text("more than the limit of 0.05 MiB")
    expect(page.locator("#predictions .reading")).to_contain_text("larger than the limit")
    page.locator("#references").get_by_label("Clear").click()
    expect(view.get_by_role("alert")).to_have_count(0)


def test_blank_lines_are_no_rows_and_references_may_stand_beside_the_predictions(app, new_page):
    page, spaced = new_page(), "\n\n".join(TIDE)
    view = visit(page, app)
    rouge = view.locator(".tile[data-score=rouge1] .figure b")
    open_form(page)
    paste(page, corpus=spaced, predictions=spaced, references=spaced)
    press(page, "Score")
    expect(title(page)).to_contain_text("(3 documents; references: pasted)")
    expect(rouge).to_have_text("1.000")

    paste(page, references="")
    upload(page, "predictions", "out.csv", b"prediction,references\nOne two.,One three.\n")
    expect(page.get_by_role("combobox", name="References column")).to_have_value("references")
    press(page, "Score")
    expect(title(page)).to_contain_text("out.csv against the pasted corpus")
    expect(rouge).to_have_text("0.500")


def test_pasted_tables_say_how_they_are_read_and_no_example_replaces_them_unasked(app, new_page):
    page = new_page()
    view, card = visit(page, app), page.locator("#predictions")
    open_form(page)
    rows = [{"id": "own", "text": TIDE[0], "title": BREAD[0], "reference": TIDE[0]}]
    paste(page, corpus=f"key,words\n1,{TIDE[0]}", predictions="\n".join(map(json.dumps, rows * 2)))
    expect(card.locator(".reading")).to_contain_text(
        f"JSON Lines: 2 rows. The first gives “{TIDE[0]}"
    )
    expect(page.locator("#corpus .reading")).to_have_text("Read as 2 texts, one a line.")
    choose(page.locator("#corpus"), "Read as", "CSV")
    expect(page.locator("#corpus .reading")).to_contain_text("no column has a usual name")
    choose(page.locator("#corpus"), "Text columns", "words")
    expect(page.locator("#corpus .reading")).to_contain_text("Read as CSV: 1 row.")

    press(page, "Try an example")
    expect(page.get_by_role("alertdialog")).to_contain_text("your corpus and predictions")
    press(page, "Keep mine")
    press(page, "Score")
    expect(title(page)).to_have_text(
        "The pasted predictions (JSON Lines) against the pasted corpus (CSV) "
        "(1 document; references: the same rows)"
    )
    expect(view.locator(".tile[data-score=memorized_rate] .figure b")).to_have_text("100%")

    upload(page, "predictions", "out.txt", b"One two.")
    expect(card.locator(".reading")).to_be_hidden()
    page.wait_for_timeout(500)  # Past the pause after which a box is read.
    card.get_by_label("Clear").click()
    expect(card.get_by_role("combobox", name="References column")).to_have_value("reference")
    press(page, "Use the demo's corpus")
    press(page, "Replace")
    expect(page.locator("#corpus")).to_contain_text("demo-corpus")
    expect(card.locator(".reading")).to_contain_text("2 rows")


def test_after_a_stop_or_a_failure_the_earlier_result_is_shown_only_as_earlier(app, new_page):
    page = new_page()
    view = visit(page, app)
    open_form(page)
    paste(page, corpus=TIDE[0], predictions=TIDE[0])
    press(page, "Score")
    expect(title(page)).to_contain_text("The pasted predictions")

    def expect_no_result(message):
        expect(view.locator(".state")).to_contain_text(message)
        expect(page.locator(".downloads")).to_be_hidden()
        expect(view.locator(".document")).to_have_count(0)
        press(page, "Show the earlier result")
        expect(title(page)).to_contain_text("Earlier result: The pasted predictions")
        expect(view.locator(".document")).to_contain_text(TIDE[0])

    paste(page, references="One.\nTwo.")
    press(page, "Score")
    expect_no_result("Give a row for each prediction")

    paste(page, references="")
    choose(page, "Encoder", "English")
    upload(page, "corpus", "long.txt", b"".join(b"Day %d.\n" % day for day in range(4500)))
    expect(page.get_by_label("Paste the corpus")).to_be_hidden()
    press(page, "Score")
    expect(view.get_by_role("status").first).to_contain_text("Indexing the corpus. Encoding:")
    assert 0 < page.locator(".working progress").evaluate("bar => bar.position") <= 1
    press(page, "Stop")
    expect_no_result("You stopped the run")


def test_a_set_outlasts_a_check_and_a_lost_connection(app, new_page, tmp_path):
    page = new_page()
    view = visit(page, app)
    open_form(page)
    paste(page, corpus=TIDE[0], predictions=TIDE[0])
    with held(app.service):
        press(page, "Score")
        expect(view.get_by_role("status").first).to_contain_text("1 ahead of you")
        open_tab(page, "Check one text")
        page.context.set_offline(True)
        press(page, "Prose")
        expect(page.locator(".offline")).to_be_visible()
        page.wait_for_timeout(3000)  # Gradio would reload the page after two seconds.
        page.context.set_offline(False)
        expect(title(page)).to_contain_text("The pasted text against the demo's corpus")
        expect(page.locator(".offline")).to_be_hidden()
        expect(page.locator(".elsewhere")).to_have_text("“Score a set” is still running.")
    expect(page.locator(".elsewhere")).to_have_text("“Score a set” has a result.")
    press(page, "Renamed code")
    expect(view.locator(".document")).to_contain_text("chat-merge-bookings")

    open_tab(page, "Score a set")
    expect(page.get_by_label("Paste the corpus")).to_have_value(TIDE[0])
    assert Report.load(download(page, "JSON", tmp_path)).documents[0].text == TIDE[0]


def test_the_options_are_reached_by_tabbing_and_do_what_a_note_advises(app, new_page, tmp_path):
    page = new_page()
    view = visit(page, app)
    open_form(page)
    page.get_by_role("combobox", name="Encoder").focus()
    for name in ("Language", "Turns to read", "Text type", "Reasoning", "BLEU tokenizer"):
        page.keyboard.press("Tab")
        expect(page.get_by_role("combobox", name=name)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("listbox")).to_have_count(0)
    language = page.get_by_role("combobox", name="Language")
    language.fill("xx")
    language.press("Tab")
    expect(language).to_have_value("English")

    turns = [{"role": "user", "content": TIDE[0]}, {"role": "assistant", "content": BREAD[0]}]
    upload(page, "corpus", "chats.jsonl", json.dumps({"messages": turns}).encode())
    expect(page.get_by_label("Paste the corpus")).to_be_hidden()
    paste(page, predictions=TIDE[0])
    press(page, "Score")
    expect(view.locator(".notes")).to_contain_text("Use “Turns to read: All” under Options")
    choose(page, "Turns to read", "All")
    page.get_by_label("Confidence, %").fill("100")
    press(page, "Score")
    expect(view.get_by_role("alert")).to_contain_text("“Confidence” under Options is 100")
    page.get_by_label("Confidence, %").fill("90")
    press(page, "Score")
    expect(view.locator(".tile[data-score=memorized_rate] .figure b")).to_have_text("100%")
    expect(view).not_to_contain_text("was not read")
    expect(view.locator(".decision .outcome")).to_have_text("Fail")
    page.get_by_label("Memorized limit, %").fill("50")
    expect(page.locator(".outdated")).to_be_visible()
    press(page, "Score")
    expect(view.locator(".decision .outcome")).to_have_text("Inconclusive")
    expect(page.locator(".outdated")).to_be_hidden()
    paste(page, predictions=BREAD[0])
    expect(page.locator(".outdated")).to_be_visible()
    offline = new_page()
    offline.goto(download(page, "Redacted HTML", tmp_path).as_uri())
    expect(offline.locator(".decision")).to_contain_text("50%")
    expect(offline.locator(".genx-explorer")).to_contain_text("against chats.jsonl")
    expect(offline.locator(".genx-explorer")).not_to_contain_text("tide table")


def test_a_benchmarks_leaks_are_shown_and_the_cleaned_data_is_downloaded(app, new_page, tmp_path):
    page = new_page(**PHONE)
    view = visit(page, app)
    open_tab(page, "Check a benchmark")
    press(page, "Find leaks")
    expect(view.get_by_role("alert")).to_contain_text("The Training data box is empty")
    press(page, "Try an example")
    # The first scan compiles its kernels.
    expect(title(page)).to_have_text(
        "demo-benchmark.jsonl against demo-chats.jsonl", timeout=180_000
    )
    expect(view.locator(".pair-lines li")).to_have_count(3)
    expect(view.locator(".pair-lines")).to_contain_text("How many")

    chats, items = (path.read_text().splitlines() for path in (demo.CHATS, demo.BENCHMARK))
    cleaned = download(page, "Cleaned training data", tmp_path)
    assert (cleaned.name, cleaned.read_text().splitlines()) == (
        "cleaned-demo-chats.jsonl",
        chats[3:],
    )
    assert download(page, "Test set without leaks", tmp_path).read_text().splitlines() == items[3:]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_translated_leaks_have_an_example_and_a_note_names_their_option(app, new_page, tmp_path):
    page = new_page()
    view = visit(page, app)
    open_tab(page, "Check a benchmark")
    press(page, "Try translated leaks")
    expect(title(page)).to_contain_text("demo-translated_chats.jsonl", timeout=180_000)
    expect(page.locator(".outdated")).to_be_hidden()
    cleaned = download(page, "Cleaned training data", tmp_path).read_text("utf-8")
    assert cleaned.splitlines() == demo.TRANSLATED_CHATS.read_text("utf-8").splitlines()[4:]

    page.get_by_label("Find translations").uncheck()
    expect(page.locator(".outdated")).to_be_visible()
    press(page, "Find leaks")
    expect(view.locator(".notes")).to_contain_text("Use “Find translations” under Options")


def test_marks_apply_to_the_cleaned_downloads(app, new_page, tmp_path):
    page = new_page()
    view = visit(page, app)
    open_form(page, "Check a benchmark")
    paste(page, training_data="\n".join(TIDE), test_set="\n".join(TIDE[:2]))
    press(page, "Find leaks")
    expect(view.locator(".pair-lines li")).to_have_count(2, timeout=180_000)
    view.get_by_label("Search texts and ids").fill(TIDE[1])
    expect(view.locator(".pair-lines li")).to_have_count(1)

    def cleaned(label="Cleaned training data"):
        return download(page, label, tmp_path).read_text().splitlines()

    page.get_by_label("Paste the test set").press("s")
    view.get_by_role("button", name="None", exact=True).focus()
    page.keyboard.press("n")
    expect(page.locator(".with-marks")).to_have_text("with your 1 mark")
    assert (cleaned(), cleaned("Test set without leaks")) == ([*TIDE[1:]], [TIDE[1]])
    view.get_by_role("button", name="Undo").click()
    expect(page.locator(".with-marks")).to_be_hidden()
    assert cleaned() == [TIDE[2]]


def test_a_pass_does_not_stand_unmarked_beside_other_files_or_columns(app, new_page):
    page = new_page()
    view, notice = visit(page, app), page.locator(".outdated")
    open_form(page, "Check a benchmark")
    paste(page, training_data=TIDE[0], test_set=BREAD[0])
    for change in (
        lambda: upload(page, "test-set", "quiz.csv", f"text,other\n{BREAD[1]},x\n".encode()),
        lambda: choose(page.locator("#test-set"), "Id column", "other"),
    ):
        press(page, "Find leaks")
        expect(notice).to_be_hidden()
        expect(view.locator(".decision .outcome")).to_have_text("Pass")
        change()
        expect(notice).to_be_visible()
        expect(page.locator("#test-set").get_by_role("combobox", name="Id column")).to_be_visible()
