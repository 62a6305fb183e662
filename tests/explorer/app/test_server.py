"""The running app, through gradio_client and plain HTTP."""

import json
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from genx_metric.explorer.app import AppLimits, serve
from genx_metric.explorer.app.page import build_page
from tests.explorer.app.holding import eventually, held
from tests.explorer.samples import BREAD, TIDE, known_report, score
from tests.released.test_app import press

CORPUS = [" ".join(TIDE), " ".join(BREAD)]


@pytest.fixture(scope="module")
def app():
    limits = AppLimits(upload_bytes=50_000, stored_bytes=100_000, waiting_jobs=0)
    with serve({"known": known_report()}, limits=limits) as running:
        yield running


@pytest.fixture(scope="module")
def client(app):
    with closing(connect(app)) as connected:
        yield connected


@pytest.fixture
def http(app):
    with httpx.Client(base_url=app.url, timeout=30) as session:
        yield session
    app.service.uploads.sweep(-1)


def connect(app):
    return Client(app.url, verbose=False, analytics_enabled=False, download_files=False)


def ask(client, predictions=TIDE[:1], corpus=CORPUS, encoder="tfidf", **more):
    return client.predict(predictions, corpus, encoder=encoder, api_name="/score", **more)


def upload(http, content):
    return http.post("gradio_api/upload", files={"files": ("texts.txt", content)})


@pytest.mark.slow
def test_the_one_endpoint_gives_the_librarys_scores(client):
    predictions, references = [TIDE[0], "Nothing alike.", ""], [TIDE[0], ["No.", "Nothing."], "A."]
    expected = score(predictions, CORPUS, references=references)
    answer = ask(client, predictions, references=references)

    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/score"]
    assert answer["scores"] == pytest.approx(expected.scores)
    assert answer["signature"] == expected.signature
    assert [row["memorized"] for row in answer["documents"]] == [True, False, None]
    assert [row["rouge1"] for row in answer["documents"]] == expected.values("rouge1")


@pytest.fixture
def places(tmp_path):
    """Names of a file and of its copy on a server of the test's own, which nobody may ask."""
    (path := tmp_path / "own.txt").write_text(TIDE[0])
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/own.txt"
        assert httpx.get(url).text == TIDE[0] and asked.pop()
        yield [str(path), str(tmp_path / "*.txt"), path.as_uri(), url]
        server.shutdown()
    assert asked == []


def result_of(app, http, button, texts):
    job = press(app.url, button, {**texts, "Encoder": "tfidf"})["job"]
    eventually(lambda: http.get(f"genx/jobs/{job}").json()["status"] != "loading")
    return app.service.result(http.get(f"genx/jobs/{job}").json()["result"]["token"])


@pytest.mark.slow
@pytest.mark.parametrize("role", ["predictions", "corpus", "references", "baseline"])
def test_a_path_or_url_is_refused_as_an_input_and_is_only_text_as_a_row(client, places, role):
    for place in places:
        with pytest.raises(AppError, match="Expected a list of texts"):
            ask(client, **{role: place})
        if role == "baseline":  # A URL has no words, so it cannot be one alone.
            answers = [ask(client, baseline=[own, "Some words."]) for own in (place, TIDE[0])]
            assert answers[0]["scores"] != answers[1]["scores"]
        else:
            scores = ask(client, **{role: [place]})["scores"]
            assert (scores["rouge1" if role == "references" else "copied_fraction"] or 0) < 0.3


@pytest.mark.slow
def test_a_pasted_path_or_url_is_only_text(app, http, places):
    for place in places:
        for pasted in (place, json.dumps([place])):
            boxes = {f"Paste the {role}": pasted for role in ("predictions", "references")}
            result = result_of(app, http, "Score", boxes | {"Paste the corpus": pasted})
            (report,) = result.reports.values()
            assert [document.text for document in report.documents] == [place]
        boxes = {"Paste the training data": place, "Paste the test set": place}
        result = result_of(app, http, "Find leaks", boxes)
        files = [f"genx/results/{result.token}/{name}" for name in result.attachments]
        assert all(http.get(file).text.strip() in (place, "") for file in files)
        for marks in (place, [place]):
            assert http.post(files[0], json=marks).status_code == 400


@pytest.mark.slow
def test_a_page_from_before_a_restart_fits_the_new_server(app, http):
    def wiring(page):
        first, events = min(page.blocks), page.get_config_file()["dependencies"]
        return [[n - first for n in (*own["inputs"], *own["outputs"])] for own in events]

    assert wiring(build_page(app.service)) == wiring(app.page)
    earlier = app.service.uploads.folder.with_name("genx-uploads-earlier") / "0f3a" / "train.csv"
    file = {"path": str(earlier), "meta": {"_type": "gradio.FileData"}}
    response = http.post("gradio_api/run/predict", json={"data": [file], "fn_index": 0})
    assert response.json()["error"] == "The upload 'train.csv' is no longer here. Upload it again."


@pytest.mark.slow
def test_an_encoder_outside_the_list_is_refused(client, tmp_path):
    with pytest.raises(AppError, match=r"is not offered here. Choose one of: .*tfidf"):
        ask(client, encoder=str(tmp_path))


def test_a_full_queue_is_an_error_that_says_so(app, client):
    with held(app.service), pytest.raises(AppError, match="queue is full"):
        ask(client, corpus=["A corpus that is not indexed yet."])


def test_a_file_that_was_not_uploaded_is_refused(app, http, places):
    roundabout = app.service.uploads.folder / "0f3a" / ".." / ".." / ".." / places[0].lstrip("/")
    for place in (*places, str(roundabout)):
        file = {"path": place, "meta": {"_type": "gradio.FileData"}}
        response = http.post("gradio_api/call/score", json={"data": [[file]]})

        assert response.status_code == 400
        assert "Only uploaded files" in response.json()["error"]


def test_an_upload_cannot_be_fetched_back(app, http):
    (path,) = upload(http, b"Private words.").json()

    assert app.service.uploads.find(path).read_bytes() == b"Private words."
    assert http.get(f"gradio_api/file={path}").status_code == 404


def test_large_requests_are_refused_with_or_without_a_stated_length(http):
    body = json.dumps({"data": [["word " * 20_000]]}).encode()
    responses = [
        upload(http, body),
        http.post("gradio_api/call/score", content=body),
        http.post("gradio_api/call/score", content=iter([body])),
    ]

    assert [response.status_code for response in responses] == [413] * 3
    assert all("limit of 0.05 MiB" in response.json()["error"] for response in responses)


def test_uploads_stop_while_the_folder_is_full(http):
    statuses = [upload(http, bytes([letter]) * 49_000).status_code for letter in b"abc"]

    assert statuses == [200, 200, 507]


@pytest.mark.slow
def test_a_report_needs_its_token_and_the_loopbacks_own_name(app, http):
    address = f"genx/results/{app.service.opening.token}/0.csv"

    assert "collage" in http.get(address).text
    assert "collage" in http.get(address, headers={"Accept-Encoding": "identity"}).text
    assert http.get("genx/results/other/0.csv").status_code == 404
    assert http.get(address.replace("0.csv", "1.csv")).status_code == 404
    assert http.get(address, headers={"Host": "elsewhere.invalid"}).status_code == 400


@pytest.mark.slow
def test_texts_and_uploads_go_when_their_time_is_up_and_the_folder_with_the_app():
    with serve({"known": known_report()}, limits=AppLimits(kept_seconds=0.3)) as app:
        folder = app.service.uploads.folder
        with httpx.Client(base_url=app.url) as http, closing(connect(app)) as client:
            assert upload(http, b"Private words.").status_code == 200
            ask(client)
            eventually(lambda: app.service.visitors.find(client.session_hash) is None)
            eventually(lambda: client.session_hash not in app.page.state_holder)
            eventually(lambda: not any(folder.iterdir()))
    assert not folder.exists()
