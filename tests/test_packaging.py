"""Each way of installing runs the main job outside the checkout.

The environments borrow their dependencies from the one that runs the tests, but not its GenX: a
folder named in a .pth file is searched for modules, and its own .pth files are not run.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import ROOT, require_program

pytestmark = pytest.mark.slow

JOB = """
import evaluate
genx = evaluate.load("genx", corpus=["The tide turned at noon.", "Nobody saw the comet."])
scores = genx.compute(predictions=["The tide turned at noon."], references=["The tide turned."])
genx.report.to_html("report.html")
import genx_metric, json
print(json.dumps([scores, genx_metric.__file__]))
"""


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, with the checkout's ignore rules."""
    git, folder = require_program("git"), tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "genx_metric", folder / "genx_metric")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "test"]):
        run(git, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "editable", "git"])
def test_an_install_runs_the_main_job(way, source, tmp_path):
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    Path(paths["purelib"], "zz_dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = Path(paths["scripts"], "python")
    if way == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, source, cwd=tmp_path)
    target = {
        "wheel": list(tmp_path.glob("*.whl")),
        "editable": ["-e", source],
        "git": [f"git+{source.as_uri()}"],
    }[way]
    flags = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile"
    run(python, "-m", "pip", "install", *flags, *target, cwd=tmp_path)

    scores, package = json.loads(run(python, "-c", JOB, cwd=tmp_path))
    assert scores["distinctiveness"] == 0 and 0.8 < scores["meteor"] < 1
    assert Path(package).is_relative_to(source if way == "editable" else tmp_path)
    demo = run(Path(paths["scripts"], "genx"), "demo", "--encoder", "tfidf", "--json", cwd=tmp_path)
    assert json.loads(demo)["scores"]["memorized_rate"] >= 0.6
