"""Only a failed gate exits with 1."""

import subprocess
import sys
from pathlib import Path

import pytest

from genx_metric.cli import score
from tests.cli.samples import FAST


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"score out.txt {FAST} --fail-above 0 >/dev/full", "No space left"),
        ("dedupe out.txt --encoder tfidf --json >/dev/full", "No space left"),
        ("--help >/dev/full", "No space left"),
        (f"score out.txt {FAST} >&-", "it is closed"),
        ("score - --corpus - 2>/dev/full", None),
        ("score - --corpus - 2>&-", None),
    ],
)
def test_an_unwritable_standard_stream_gives_2_and_one_line(genx, line, message):
    command = ["sh", "-c", f'"$0" -m genx_metric {line}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (2, "")
    if message:
        assert done.stderr.splitlines()[-1].startswith("genx: error: Cannot write to standard")
        assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("error", "status"),
    [(KeyError(), 70), (BaseException(), 70), (SystemExit(1), 70), (MemoryError(), 2)],
)
def test_an_unexpected_error_is_no_failed_gate(genx, monkeypatch, error, status):
    def run(_):
        raise error

    monkeypatch.setattr(score, "run", run)
    assert ("Traceback" in genx("score out.txt", status).err) == (status == 70)
