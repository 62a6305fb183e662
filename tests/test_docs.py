"""The manual's examples run and print what it shows, and its links lead somewhere."""

import inspect
import re
import shlex
from contextlib import ExitStack
from itertools import groupby

import pytest

import genx_metric
from genx_metric import cli
from genx_metric.explorer.app import serve
from genx_metric.inputs.catalogue import catalogue
from tests import manual
from tests.explorer.samples import known_report
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
APP_URL = "http://127.0.0.1:7860"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def examples(page):
    """Each Python block, and the output that is pasted under it or else None."""
    pattern = r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    return [found.groups() for found in re.finditer(pattern, page.read_text("utf-8"), re.S | re.M)]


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


@pytest.mark.slow
@pages_with(examples)
def test_the_python_examples_run_and_print_what_is_pasted(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    names = manual.Namespace(__name__="__main__")
    with ExitStack() as stack:
        for block, pasted in examples(page):
            if APP_URL in block:
                app = stack.enter_context(serve({"known": known_report()}))
                block = block.replace(APP_URL, app.url)
            # An example with output is there to be pasted, so it may take nothing for granted.
            own = names if pasted is None else {"__name__": "__main__"}
            capsys.readouterr()
            exec(compile(block, page.name, "exec"), own)
            if pasted is not None:  # The manual wraps long lines.
                assert capsys.readouterr().out.split() == pasted.split()
                names.update(own)
            if client := names.pop("client", None):
                client.close()
            if trainer := names.pop("trainer", None):
                assert "eval_memorized_rate" in trainer.evaluate()


@pytest.mark.slow
@pages_with(commands)
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in commands(page):
        command = [f"{word}={word}.jsonl" if word in catalogue() else word for word in command]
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


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_page_that_the_source_names_exists():
    folders = ("genx_metric", "examples", "scripts", "benchmarks", "space")
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for page in re.findall(r"\bdocs/[\w-]+\.md", path.read_text("utf-8")):
            assert (ROOT / page).exists(), f"{path} names {page}"


def test_the_api_page_lists_every_name_argument_and_flag():
    wanted = {*genx_metric.__all__, *genx_metric.AnalysisOptions.__annotations__}
    for name in genx_metric.__all__:
        if inspect.isfunction(value := getattr(genx_metric, name)):
            wanted.update(inspect.signature(value).parameters)
    for name, command in cli._parser()._subparsers._group_actions[0].choices.items():
        wanted.update([name], *(action.option_strings for action in command._actions))
    listed = re.findall(r"[\w-]+", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert wanted - {*listed, "-h"} == set()


def test_every_file_that_the_architecture_page_names_exists():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    for path in re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", page):
        assert (ROOT / path).exists() or (ROOT / "genx_metric" / path).exists(), path
