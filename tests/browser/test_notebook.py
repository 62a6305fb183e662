"""The widget, in a real JupyterLab on loopback."""

import json
import os
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.gestures import in_sentences, listed_ids, open_document
from tests.explorer.samples import TIDE, known_report

pytestmark = pytest.mark.slow

_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--expose-app-in-browser",
    "--ServerApp.ip=127.0.0.1",
    "--ServerApp.port=0",
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LanguageServerManager.autodetect=False",
]
_CELL = "from genx_metric import Report\nReport.load('report.json').widget()"


@pytest.fixture
def notebook_url(tmp_path):
    known_report().save(tmp_path / "report.json")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(_CELL)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "report.ipynb")
    (tmp_path / ".jupyter" / "labconfig").mkdir(parents=True)
    no_news = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
    (tmp_path / ".jupyter" / "labconfig" / "page_config.json").write_text(json.dumps(no_news))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {**os.environ, **dict.fromkeys(folders, str(tmp_path / ".jupyter"))}
    command = [sys.executable, "-m", "jupyterlab", *_OPTIONS]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            info = _server_info(server, tmp_path / ".jupyter" / f"jpserver-{server.pid}.json")
            yield f"{info['url']}lab/tree/report.ipynb?token={info['token']}"
        finally:
            server.terminate()


def _server_info(server, path):
    for _ in range(1200):
        if path.exists() and (text := path.read_text()).endswith("}"):
            return json.loads(text)
        assert server.poll() is None, "JupyterLab stopped"
        time.sleep(0.1)
    pytest.fail("JupyterLab did not start")


def test_the_widget_works_in_jupyterlab_and_follows_its_theme(notebook_url, new_page):
    page = new_page()
    page.set_default_timeout(90_000)
    page.goto(notebook_url)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    view = page.locator(".genx-explorer")

    expect(view.locator(".summary")).to_have_text(known_report().summary, timeout=60_000)
    open_document(view, "edited")
    in_sentences(view).locator(".bar").first.click()
    expect(view.locator(".match")).to_have_text(TIDE[2])

    # Outside a text box, "a" would add a cell and "d d" would delete this one.
    cell_count = page.locator(".jp-Cell").count()
    view.get_by_role("searchbox").press_sequentially("a sleepy dog")
    expect(listed_ids(view)).to_have_text(["collage", "twin-1", "twin-2"])
    expect(page.locator(".jp-Cell")).to_have_count(cell_count)

    page.evaluate(
        "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
    )
    expect(view.locator(".frame")).to_have_css("color-scheme", "dark")
