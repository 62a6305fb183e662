"""The folder that space/publish.py assembles."""

import doctest
import os
import re
import subprocess
import sys
import tomllib
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import yaml
from gradio_client import Client
from packaging.requirements import Requirement

from genx_metric import demo
from genx_metric.inputs import read_documents
from tests.support import ROOT


def publish(*arguments):
    command = [sys.executable, ROOT / "space" / "publish.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub") / "someone" / "genx"
    assert publish("someone", "--output", folder).returncode == 0
    return folder


@pytest.fixture
def evaluate(space, tmp_path, monkeypatch):
    """The library, with a server of the assembled folder in the Hub's place."""
    import evaluate

    handler = partial(SimpleHTTPRequestHandler, directory=space.parents[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as hub:
        Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}/{{path}}/{{name}}"
        monkeypatch.setattr(evaluate.config, "HUB_EVALUATE_URL", address)
        monkeypatch.setattr(evaluate.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
        monkeypatch.setattr(evaluate.config, "DOWNLOADED_EVALUATE_PATH", tmp_path)
        yield evaluate
        hub.shutdown()


def test_the_front_matter_and_requirements_agree_with_the_project(space):
    card = yaml.safe_load((space / "README.md").read_text("utf-8").split("---")[1])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = (space / "requirements.txt").read_text("utf-8").splitlines()
    *others, gradio = project["optional-dependencies"]["space"]

    assert requirements == [f"gradio=={card['sdk_version']}", *others, *project["dependencies"]]
    assert card["sdk_version"] in Requirement(gradio).specifier
    assert project["requires-python"] == f">={card['python_version']}"
    assert (space / card["app_file"]).is_file()
    assert len(card["short_description"]) <= 60
    assert not list(space.rglob("__pycache__"))


@pytest.mark.slow
def test_the_cards_example_runs_through_evaluate_load_by_owner(space, evaluate):
    card = (space / "README.md").read_text("utf-8")
    example = doctest.DocTestParser().get_doctest(card, {}, "README.md", None, 0)
    outcome = doctest.DocTestRunner().run(example)

    assert 'evaluate.load("someone/genx"' in card
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_evaluate_loads_the_folder_itself(space, evaluate):
    corpus = ["The boats came in.", "Nobody saw the comet."]
    genx = evaluate.load(str(space), corpus=corpus, encoder="tfidf")

    assert genx.compute(predictions=["The boats came in."])["distinctiveness"] == 0


def test_without_the_package_the_error_says_how_to_install_it(evaluate, monkeypatch):
    for name in list(sys.modules):
        if name.startswith("evaluate_modules.metrics."):
            monkeypatch.delitem(sys.modules, name)
        elif name.partition(".")[0] == "genx_metric":
            monkeypatch.setitem(sys.modules, name, None)

    with pytest.raises(ImportError, match="hf download someone/genx") as raised:
        evaluate.load("someone/genx")
    assert re.findall(r"pip install (\S+)", str(raised.value)) == ["./genx-space"]


@pytest.mark.slow
def test_the_folder_starts_on_its_own_copy_of_the_package_and_leaves_nothing(space, tmp_path):
    copied = next(read_documents(demo.CORPUS))
    environment = {**os.environ, "TMPDIR": str(tmp_path), "SPACE_ID": ""}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment.pop("PYTHONPYCACHEPREFIX", None)
    command = [sys.executable, "app.py"]
    with subprocess.Popen(command, cwd=space, env=environment, stdout=subprocess.PIPE) as app:
        try:
            url = re.search(rb"http://127\.0\.0\.1:\d+/", app.stdout.readline())[0].decode()
            with closing(Client(url, verbose=False, analytics_enabled=False)) as client:
                answer = client.predict([copied.text], api_name="/score")
            assert list(tmp_path.glob("genx-*"))
        finally:
            app.terminate()

    assert answer["documents"][0]["source_id"] == copied.id
    assert list(space.glob("genx_metric/explorer/app/__pycache__/server.*"))
    assert app.returncode == 0
    assert not list(tmp_path.glob("genx-*"))


def test_a_folder_in_use_or_a_wrong_owner_is_refused(space, tmp_path):
    assert "is in use" in publish("someone", "--output", space).stderr
    assert "name alone" in publish("someone/genx", "--output", tmp_path).stderr
    assert not any(tmp_path.iterdir())
