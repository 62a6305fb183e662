"""`genx explore`."""

import argparse
import os
import re
import signal
import socket
import sys
import webbrowser

import httpx
import pytest

from genx_metric import InputError, MissingDependencyError, StorageError
from genx_metric.cli import explore
from tests.explorer.samples import known_report


def run(*arguments):
    parser = argparse.ArgumentParser()
    explore.configure(parser)
    return explore.run(parser.parse_args(map(str, arguments)))


@pytest.fixture
def saved(tmp_path):
    known_report().save(tmp_path / "epoch-1.json.gz")
    return tmp_path / "epoch-1.json.gz"


@pytest.mark.slow
def test_saved_reports_overlay_on_loopback_until_interrupted(saved, tmp_path, monkeypatch, capsys):
    twins = [tmp_path / folder / "report.json" for folder in "ab"]
    for path in twins:
        known_report().save(path)
    seen = {}

    def visit(url):
        config = seen["config"] = httpx.get(f"{url}config").json()
        load = next(d["id"] for d in config["dependencies"] if d["api_name"] == "opening")
        answer = httpx.post(f"{url}gradio_api/run/predict", json={"data": [], "fn_index": load})
        seen["names"] = answer.json()["data"][0]["result"]["names"]
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(webbrowser, "open", visit)
    assert run(saved, *twins, "--no-limits") == 0
    assert seen["names"] == ["epoch-1", *map(str, twins)]
    assert seen["config"]["analytics_enabled"] is False
    assert seen["config"]["max_file_size"] is None
    assert re.search(r"http://127\.0\.0\.1:\d+/", capsys.readouterr().out)


def test_a_port_in_use_or_out_of_range_is_bad_input(saved):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} is not free"):
            run(saved, "--port", port)
    with pytest.raises(InputError, match="1 to 65535"):
        run(saved, "--port", 70_000)


def test_a_missing_report_is_named(tmp_path):
    with pytest.raises(StorageError, match=r"absent\.json"):
        run(tmp_path / "absent.json")


def test_without_gradio_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(MissingDependencyError, match=r"\.\[space\]"):
        run()
