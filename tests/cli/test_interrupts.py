"""A real SIGINT, sent to each command at the moments when it can do most harm."""

import signal
import subprocess
import sys

import pytest

from genx_metric import demo

# The process signals itself from an audit hook, so the moment does not depend on a clock.
_PROGRAM = """
import os, signal, sys
from genx_metric.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
event, word, *arguments = sys.argv[1:]
sent = []

def interrupt(name, details):
    if name == event and not sent and word in [os.path.basename(str(d)) for d in details[:2]]:
        sent.append(name)
        os.kill(os.getpid(), signal.SIGINT)

sys.addaudithook(interrupt)
sys.exit(main(arguments))
"""
_FAST = "--encoder tfidf --no-cache"
_SCORE = f"score in.jsonl --corpus in.jsonl {_FAST}"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="os.kill cannot send Ctrl-C there")
@pytest.mark.parametrize(
    ("event", "word", "line"),
    [
        ("import", "datetime", _SCORE),  # NumPy makes an ImportError of it
        ("open", "in.jsonl", "index in.jsonl --encoder tfidf --output new"),
        ("os.rename", "old", f"{_SCORE} --save old"),
        ("os.rename", "old", f"demo {_FAST} --html old"),
        ("os.rename", "old", f"compare in.jsonl ./in.jsonl --corpus in.jsonl {_FAST} --html old"),
        ("os.rename", "old", f"contamination in.jsonl --corpus in.jsonl {_FAST} --clean old"),
        ("os.rename", "old", f"dedupe in.jsonl {_FAST} --output old"),
        ("import", "gradio", "explore --no-browser"),
    ],
)
def test_ctrl_c_leaves_no_traceback_and_the_old_output(event, word, line, tmp_path):
    (tmp_path / "in.jsonl").write_bytes(demo.PREDICTIONS.read_bytes())
    (tmp_path / "old").write_text("an earlier result")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = [sys.executable, "-c", _PROGRAM, event, word, *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 128 + signal.SIGINT, done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
