"""The running app, through gradio_client and plain HTTP."""

import json
from contextlib import closing

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from genx_metric.explorer.app import AppLimits, serve
from tests.explorer.app.holding import eventually, held
from tests.explorer.samples import BREAD, TIDE, known_report, score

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


def test_the_one_endpoint_gives_the_librarys_scores(client):
    predictions, references = [TIDE[0], "Nothing alike.", ""], [TIDE[0], ["No.", "Nothing."], "A."]
    expected = score(predictions, CORPUS, references=references)
    answer = ask(client, predictions, references=references)

    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/score"]
    assert answer["scores"] == pytest.approx(expected.scores)
    assert answer["signature"] == expected.signature
    assert [row["memorized"] for row in answer["documents"]] == [True, False, None]
    assert [row["rouge1"] for row in answer["documents"]] == expected.values("rouge1")


@pytest.mark.parametrize("role", ["predictions", "corpus", "references", "baseline"])
def test_a_path_is_refused_as_an_input_and_is_only_text_as_a_row(client, tmp_path, role):
    path = tmp_path / "own.txt"
    path.write_text(TIDE[0])

    with pytest.raises(AppError, match="Expected a list of texts"):
        ask(client, **{role: str(path)})
    if role != "baseline":
        scores = ask(client, **{role: [str(path)]})["scores"]
        assert scores["rouge1" if role == "references" else "copied_fraction"] < 0.3


def test_an_encoder_outside_the_list_is_refused(client, tmp_path):
    with pytest.raises(AppError, match=r"is not offered here. Choose one of: .*tfidf"):
        ask(client, encoder=str(tmp_path))


def test_a_full_queue_is_an_error_that_says_so(app, client):
    with held(app.service), pytest.raises(AppError, match="queue is full"):
        ask(client, corpus=["A corpus that is not indexed yet."])


@pytest.mark.parametrize("kind", ["path", "address"])
def test_a_file_that_was_not_uploaded_is_refused(app, http, tmp_path, kind):
    (tmp_path / "own.txt").write_text(TIDE[0])
    place = str(tmp_path / "own.txt") if kind == "path" else f"{app.url}robots.txt"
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


def test_a_report_needs_its_token_and_the_loopbacks_own_name(app, http):
    address = f"genx/results/{app.service.opening.token}/0.csv"

    assert "collage" in http.get(address).text
    assert "collage" in http.get(address, headers={"Accept-Encoding": "identity"}).text
    assert http.get("genx/results/other/0.csv").status_code == 404
    assert http.get(address.replace("0.csv", "1.csv")).status_code == 404
    assert http.get(address, headers={"Host": "elsewhere.invalid"}).status_code == 400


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
