"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from contextlib import ExitStack
from itertools import groupby

import pytest

from genx_metric import cli
from genx_metric.explorer.app import serve
from tests import manual
from tests.explorer.samples import known_report
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
APP_URL = "http://127.0.0.1:7860"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page):
    """The arguments of each `genx` command in a page's shell blocks."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if "genx " in line:
            words = shlex.split(line, comments=True)
            for _, group in groupby(words, lambda word: word in ("&&", "||", "|", ">", "&")):
                command = [word for word in group if not re.match(r"[A-Z_]+=", word)]
                if command[:1] == ["genx"]:
                    yield command[1:]


def pages_with(find):
    pages = [page for page in PAGES if any(find(page))]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    names = manual.Namespace(__name__="__main__")
    with ExitStack() as stack:
        for block in blocks(page, "python"):
            if APP_URL in block:
                app = stack.enter_context(serve({"known": known_report()}))
                block = block.replace(APP_URL, app.url)
            exec(compile(block, page.name, "exec"), names)
            if client := names.pop("client", None):
                client.close()
            if trainer := names.pop("trainer", None):
                assert "eval_memorized_rate" in trainer.evaluate()


@pages_with(commands)
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in commands(page):
        args = cli._parser().parse_args(command)
        # The app runs until it is stopped, and an address names another machine.
        is_remote = getattr(args, "ray", None) or any("://" in word for word in command)
        if command[0] != "explore" and not is_remote:
            manual.make_inputs(args)
            limit = getattr(args, "fail_above", None)
            assert cli.main(command) == (limit is not None and limit < manual.COPIED_SHARE), command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_a_target(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
