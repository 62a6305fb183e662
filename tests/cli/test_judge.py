import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.request import urlopen

import pytest

from genx_metric.cli.judge import ServerJudge
from genx_metric.detection.leaks.judge import parse_grade
from tests.leak_samples import DOUBTFUL, ITEMS, SURE
from tests.support import require

RUN = "decontaminate rows.txt --against quiz.jsonl --encoder tfidf --overrides marks.jsonl"
KEY = "swordfish-of-the-test"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def files(genx, monkeypatch):
    require(find_spec("openai"), "the extra 'judge' is not installed")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("rows.txt").write_text("\n".join([*SURE, *DOUBTFUL]))
    Path("quiz.jsonl").write_text("\n".join(map(json.dumps, ITEMS)))


class Handler(BaseHTTPRequestHandler):
    """Replies with a text, an HTTP status, raw bytes, or for None with nothing."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        if (reply := self.server.reply(body)) is None:
            self.server.stopping.wait(30)
            return
        content = {"choices": [{"message": {"role": "assistant", "content": reply}}]}
        if isinstance(reply, str) and len(words := reply.split(" ")) > body.get("max_tokens", 999):
            cut = {"role": "assistant", "content": " ".join(words[: body["max_tokens"]])}
            content = {"choices": [{"message": cut, "finish_reason": "length"}]}
        if isinstance(reply, int):
            param = "temperature" if reply == 400 else None
            content = {"error": {"message": self.headers["Authorization"], "param": param}}
        data = reply if isinstance(reply, bytes) else json.dumps(content).encode()
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After", "0.001")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.requests, own.reply, own.stopping = [], lambda body: "none", threading.Event()
        own.url = f"http://127.0.0.1:{own.server_port}/v1"
        own.flags = f"--judge-url {own.url} --judge-model umpire"
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        yield own
        own.stopping.set()
        own.shutdown()


@pytest.mark.slow
def test_answers_are_kept_and_the_key_goes_only_to_the_server(genx, server):
    outputs = "--json --leaks leaks.txt --table table.md --html page.html"
    printed = genx(f"{RUN} {server.flags} --judge-limit 4 {outputs}")
    expected = {"name": "umpire", "limit": 4, "doubtful": 5, "asked": 4, "answered": 4}
    assert json.loads(printed.out)["judge"] == expected | {"unanswered": 0}
    sent = {(path, key, body["model"]) for path, key, body in server.requests}
    assert sent == {("/v1/chat/completions", f"Bearer {KEY}", "umpire")}
    written = [path.read_text("utf-8") for path in Path().iterdir()]
    assert not any(KEY in text or server.url in text for text in [*written, *printed])

    found = json.loads(genx(f"{RUN} {server.flags} --json").out)
    assert (len(server.requests), found["leak_count"]) == (5, len(SURE))
    assert found["overrides"] == {"given": 5, "applied": 5, "changed": 4, "by_judge": 5}


def test_nothing_is_sent_without_the_flag(genx, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    Path("marks.jsonl").touch()
    assert json.loads(genx(f"{RUN} --json").out)["judge"] is None
    assert "--judge-url" in genx(f"{RUN} --judge-model umpire", 2).err
    assert "no web address" in genx(f"{RUN} --judge-model umpire --judge-url=", 2).err
    assert not server.requests


@pytest.mark.slow
def test_failures_leave_the_grades_and_are_counted(genx, server):
    replies = dict(zip(DOUBTFUL, [None, 429, 500, "I cannot say.", b"<html>"], strict=True))
    server.reply = lambda body: next(own for row, own in replies.items() if row in str(body))
    printed = genx(f"{RUN} {server.flags} --judge-timeout 1 --json")
    found = json.loads(printed.out)
    assert (found["judge"]["unanswered"], Path("marks.jsonl").read_text()) == (5, "")
    assert found["leaks"] == json.loads(genx(f"{RUN} --json").out)["leaks"]
    for cause in ("a timeout (1)", "a rate limit (1)", "HTTP 500 (1)", "is no grade (2)"):
        assert cause in printed.err
    assert KEY not in printed.out + printed.err


@pytest.mark.slow
@pytest.mark.parametrize(("status", "remedy"), [(401, "OPENAI_API_KEY"), (404, "--judge-model")])
def test_a_wrong_key_or_model_is_an_error_that_keeps_the_answers(genx, server, status, remedy):
    server.reply = lambda body: status if server.requests[1:] else "same"
    printed = genx(f"{RUN} {server.flags}", 2)
    assert remedy in printed.err and KEY not in printed.err
    assert json.loads(Path("marks.jsonl").read_text())["grade"] == "same"


def test_secrets_are_masked_and_a_model_may_refuse_a_temperature(server):
    server.reply = lambda body: 400 if "temperature" in body else "variant"
    judge = ServerJudge(server.url, "umpire", 10)
    assert judge("An item {x}.", "Write to ada.fernleigh@harbourmail.org \ud83d") == "variant"
    assert "An item {x}." in str(server.requests) and "fernleigh" not in str(server.requests)


def test_only_a_model_that_reasons_may_write_at_length(server):
    judge = ServerJudge(server.url, "umpire", 10)
    server.reply = lambda body: "word " * 15 + "\nsame: The row poses the item's question."
    assert parse_grade(judge("An item.", "A row.")) is None
    server.reply = lambda body: f"<think>{'word ' * 50}</think>variant"
    assert [parse_grade(judge("An item.", "A row.")) for _ in range(2)] == ["variant"] * 2
    assert ["max_tokens" in body for *_, body in server.requests] == [True, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--judge-url {url}", "--judge-model"),
        ("{flags} --judge-timeout 0", "above 0"),
        ("{flags} --table marks.jsonl", "would overwrite"),
        ("", "Cannot read the overrides"),
    ],
)
def test_bad_flags_are_refused_before_any_request(genx, server, flags, message):
    assert message in genx(f"{RUN} {flags.format(url=server.url, flags=server.flags)}", 2).err
    assert not server.requests and not Path("marks.jsonl").exists()


def test_without_the_client_the_error_names_the_extra(genx, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert '".[judge]"' in genx(f"{RUN} {server.flags}", 2).err


@pytest.fixture
def real_server(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [sys.executable, "-m", "transformers.cli.transformers", "serve", SMALL_MODEL]
    line += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    log = tmp_path_factory.mktemp("server") / "log"
    with log.open("w") as file, subprocess.Popen(line, stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 240
            while not _is_up(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_up(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
            return True
    except OSError:
        return False


@pytest.mark.slow
def test_a_real_server_replies_and_each_reply_is_kept_or_counted(genx, real_server, monkeypatch):
    """It tests the protocol. A model of this size is no judge."""
    replies, ask = [], ServerJudge.__call__
    monkeypatch.setattr(ServerJudge, "__call__", lambda *a: replies.append(ask(*a)) or replies[-1])
    flags = f"--judge-url {real_server} --judge-model {SMALL_MODEL} --judge-timeout 90"
    counts = json.loads(genx(f"{RUN} {flags} --judge-limit 2 --json").out)["judge"]
    assert len(replies) == counts["asked"] == 2 and all(reply.strip() for reply in replies)
    assert len(Path("marks.jsonl").read_text().splitlines()) == 2 - counts["unanswered"]
