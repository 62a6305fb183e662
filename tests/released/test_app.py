"""The app: what a published Space's `app.py` imports, its routes, and `genx explore`."""

import json
import os
import re
import signal
import socket
import sys
import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from genx_metric import Report, analyze, demo
from genx_metric.explorer.app import LIFTED, PUBLIC, AppLimits, serve, wait_for_interrupt
from tests.released.texts import (
    COPYING_SCORES,
    CORPUS,
    DEFAULT_MODEL,
    HUMAN,
    LEAKING,
    PREDICTIONS,
    QUESTION,
    REFERENCE_SCORES,
    REFERENCES,
    signature_parts,
)
from tests.support import demo_texts

pytestmark = pytest.mark.slow

PATIENT = {"timeout": 300}  # The default of 5 seconds is too short on a busy machine.
get, post = partial(httpx.get, **PATIENT), partial(httpx.post, **PATIENT)
LIMITS = {
    "upload_bytes": 10 * 2**20,
    "unpacked_bytes": 20 * 2**20,
    "stored_bytes": 2**30,
    "document_chars": 100_000,
    "corpus_sentences": 20_000,
    "prediction_sentences": 2_000,
    "reference_sentences": 10_000,
    "waiting_jobs": 8,
    "job_seconds": 600,
    "visitors": 32,
    "kept_seconds": 1800,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def connect(url):
    return closing(Client(url, verbose=False, analytics_enabled=False, httpx_kwargs=PATIENT))


def stop():
    os.kill(os.getpid(), signal.SIGTERM)


def shown_files(url):
    """The address of the opening result's files, which a page is told when it loads."""
    events = get(f"{url}config").json()["dependencies"]
    loads = [e["id"] for e in events if e["backend_fn"] and "load" in dict(e["targets"]).values()]
    told = (
        post(f"{url}gradio_api/run/predict", json={"data": [], "fn_index": load}).text
        for load in loads
    )
    token = re.search(r'"token": ?"([^"]+)"', "".join(told))[1]
    return f"{url}genx/results/{token}"


def press(url, button, values):
    """Press a button as the page does, with the controls of some labels filled in."""
    config = get(f"{url}config").json()
    controls = {component["id"]: component["props"] for component in config["components"]}
    pressed = next(key for key, control in controls.items() if control.get("value") == button)
    event = next(
        e for e in config["dependencies"] if e["backend_fn"] and [pressed, "click"] in e["targets"]
    )
    data = [
        values.get(controls[key].get("label"), controls[key].get("value"))
        for key in event["inputs"]
    ]
    sent = {"data": data, "fn_index": event["id"], "session_hash": "released"}
    return post(f"{url}gradio_api/run/predict", json=sent).json()["data"][0]


class TestAPublishedSpace:
    """Gradio runs one app at a time, so this one ends with the class."""

    @pytest.fixture(scope="class")
    def url(self):
        with serve(host="127.0.0.1") as app:
            yield app.url

    @pytest.fixture(scope="class")
    def client(self, url):
        with connect(url) as client:
            yield client

    def test_it_serves_the_demo_until_it_is_stopped(self, url):
        statuses = []
        wait_for_interrupt(lambda: (statuses.append(get(url).status_code), stop()))
        wait_for_interrupt(announce=stop)
        assert statuses == [200]
        Path("demo.json").write_bytes(get(f"{shown_files(url)}/0.json").content)
        texts = [document.text for document in Report.load("demo.json").documents]
        assert texts == demo_texts(demo.PREDICTIONS)

    def test_it_serves_the_view_and_the_downloads(self, url):
        assert "render" in get(f"{url}genx/view.js").text
        files = shown_files(url)
        assert get(f"{files}/payload").json()["reports"]
        assert "memorized" in get(f"{files}/0.csv").text
        page = get(f"{files}/report.html").text
        assert page.lower().startswith("<!doctype html")
        assert get(f"{url}genx/results/unknown/payload").status_code == 404
        redacted, quoted = get(f"{files}/redacted.html").text, demo_texts(demo.PREDICTIONS)[0][:30]
        assert redacted.lower().startswith("<!doctype html") and quoted not in redacted

    def test_a_job_is_followed_to_its_cleaned_files_and_forgotten_on_leaving(self, url):
        texts = {"Paste the training data": "\n".join(LEAKING), "Encoder": "tfidf"}
        texts["Paste the test set"] = f"{QUESTION}\n{HUMAN[1]}"
        job = f"{url}genx/jobs/{press(url, 'Find leaks', texts)['job']}"
        while (update := get(job).json())["status"] == "loading":
            time.sleep(0.1)
        assert update["status"] == "ready", update
        files = f"{url}genx/results/{update['result']['token']}"
        cleaned, unleaked = (get(f"{files}/{a['file']}") for a in update["result"]["attachments"])
        assert cleaned.text.splitlines() == LEAKING[::2]
        assert unleaked.text.splitlines() == HUMAN[1:]
        assert post(f"{job}/stop").json()["status"] == "ready"
        assert post(f"{job}/leave").status_code == 200
        assert (get(job).status_code, get(f"{files}/payload").status_code) == (404, 404)

    def test_score_takes_its_arguments_by_position_and_by_keyword(self, client):
        given = {"predictions": PREDICTIONS, "corpus": CORPUS, "references": REFERENCES}
        given |= {"baseline": HUMAN, "encoder": "tfidf", "language": "de"}
        answer = client.predict(**given, api_name="/score")
        assert client.predict(*given.values(), api_name="/score") == answer
        assert answer["scores"].keys() >= COPYING_SCORES | REFERENCE_SCORES
        parts = signature_parts(answer["signature"])
        assert (parts["language"], parts["baseline"]) == ("de", "given")
        assert "tfidf" in parts["encoder"]
        assert isinstance(answer["notes"], list)
        novel, copy = answer["documents"]
        scores = {"distinctiveness": 0, "diversity": 0.5, "copied_fraction": 1, "rouge1": 1}
        assert copy.items() >= {**scores, "memorized": True, "source_id": 1}.items()
        assert copy.keys() >= REFERENCE_SCORES and copy["reason"]
        assert (novel["memorized"], novel["source_id"]) == (False, None)

    @pytest.mark.parametrize("encoder", [{}, {"encoder": DEFAULT_MODEL}])
    def test_score_has_the_demos_corpus_and_the_default_model(self, client, encoder):
        answer = client.predict(demo_texts(demo.CORPUS)[:1], **encoder, api_name="/score")
        assert answer["scores"]["memorized_rate"] == 1
        assert "all-MiniLM-L6-v2" in answer["signature"]

    def test_an_undefined_score_is_none(self, client):
        answer = client.predict([""], CORPUS, encoder="tfidf", api_name="/score")
        assert answer["scores"]["distinctiveness"] is None
        assert answer["notes"]

    def test_a_refusal_names_the_encoders_on_offer(self, client):
        with pytest.raises(AppError, match="paraphrase-multilingual-MiniLM-L12-v2"):
            client.predict(PREDICTIONS, encoder="another", api_name="/score")


def test_the_limits_keep_their_names():
    assert {name: getattr(PUBLIC, name) for name in LIMITS} == LIMITS
    assert AppLimits(**LIMITS) == AppLimits() == PUBLIC
    assert LIFTED.corpus_sentences > PUBLIC.corpus_sentences


def test_serve_takes_reports_limits_and_a_port():
    reports, port = {"mine": analyze(PREDICTIONS, CORPUS, encoder="tfidf")}, free_port()
    limits = AppLimits(prediction_sentences=3, upload_bytes=1000)
    with serve(reports=reports, limits=limits, port=port) as app, connect(app.url) as client:
        assert app.url == f"http://127.0.0.1:{port}/"
        with pytest.raises(AppError, match="3 sentences"):
            client.predict(PREDICTIONS, CORPUS, encoder="tfidf", api_name="/score")
        oversized = json.dumps({"data": [["x" * 50_000]]})
        assert post(f"{app.url}gradio_api/call/score", content=oversized).status_code == 413
    with serve(reports, port=free_port()) as app:
        assert "herring" in get(f"{shown_files(app.url)}/0.csv").text


@pytest.mark.parametrize("flags", ["", "--no-browser --no-limits"])
def test_explore_shows_saved_reports_until_it_is_stopped(genx, flags, monkeypatch):
    for name, texts in (("a", PREDICTIONS), ("b", HUMAN)):
        analyze(texts, CORPUS, encoder="tfidf").save(f"{name}.json")
    port, opened, visits, write = free_port(), [], [], sys.stdout.write
    url = f"http://127.0.0.1:{port}/"

    def visit():
        try:
            table = get(f"{shown_files(url)}/1.csv").text
            return table, get(f"{url}config").json()["max_file_size"]
        finally:
            stop()

    def read(text):
        if url in text:
            visits.append(visitor.submit(visit))
        return write(text)

    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr(sys.stdout, "write", read)
    with ThreadPoolExecutor(1) as visitor:
        genx(f"explore a.json b.json --port {port} {flags}")
    table, largest_upload = visits[0].result()
    assert HUMAN[0] in table
    assert (opened, largest_upload) == (([], None) if flags else ([url], PUBLIC.upload_bytes))
