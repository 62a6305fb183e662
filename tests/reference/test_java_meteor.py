import subprocess
import sys

import pytest

from genx_metric.errors import GenxError, MissingDependencyError
from genx_metric.reference import check_reference_options, coco, score_references
from tests.support import require_program

SENTENCE = "the cat sat on the mat"


def meteor(predictions, references):
    return score_references(predictions, references, metrics=["METEOR"], style="coco")


def check(*metrics):
    check_reference_options(metrics=metrics, style="coco", bleu_tokenizer="13a")


@pytest.fixture
def processes(monkeypatch):
    """Every process that the test starts."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return started


def assert_closed(processes):
    assert processes
    assert all(process.returncode is not None and process.stdout.closed for process in processes)


@pytest.mark.slow
def test_separators_and_blanks_in_texts_leave_every_row_its_own_score(processes):
    require_program("java")
    gaps = ["\n", "\r", "\r\n", "\x85", "\u2028", "\u2029", "\x00", " ||| ", "\n|||\n"]
    awkward = [f"the cat sat{gap}on the mat" for gap in gaps]
    rows = [
        *[(text, SENTENCE, 1) for text in awkward],
        *[(SENTENCE, text, 1) for text in awkward],
        *[("", SENTENCE, 0), (SENTENCE, "", 0), ("", "", 0), ("|||", "\n", 0), ("\ud800", "a", 0)],
        *[("кошка спит", "кошка спит", 1), ("кошка", "мышка", 0), (SENTENCE, SENTENCE, 1)],
    ]
    scores = meteor([row[0] for row in rows], [[row[1]] for row in rows])
    assert [row["METEOR"] for row in scores.documents] == pytest.approx([row[2] for row in rows])
    assert_closed(processes)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("import sys; sys.exit('OutOfMemoryError' + 'x' * 200_000)", "row 0: 'OutOfMemoryError"),
        ("input(); print('Error: no', flush=True); input()", "row 0: 'Error: no'"),
        ("input(); print('1.0 2.0', flush=True); input()", "the totals"),
    ],
)
def test_a_failing_program_is_reported_and_closed(monkeypatch, processes, program, message):
    monkeypatch.setattr(coco, "_meteor_command", lambda: [sys.executable, "-c", program])
    with pytest.raises(GenxError, match=message):
        meteor([SENTENCE * 10_000], [[SENTENCE]])
    assert_closed(processes)


def test_a_program_that_stops_reading_is_given_up_on_and_closed(monkeypatch, processes):
    asleep = [sys.executable, "-c", "import time; time.sleep(60)"]
    monkeypatch.setattr(coco, "_meteor_command", lambda: asleep)
    monkeypatch.setattr(coco, "_ANSWER_LIMIT_SECONDS", 0.2)
    with pytest.raises(GenxError, match=r"row 0: no answer in 0\.2 seconds"):
        meteor([SENTENCE * 10_000], [[SENTENCE]])
    assert_closed(processes)


def test_without_java_only_meteor_is_refused_and_the_error_says_what_to_install(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    check("Bleu_4", "ROUGE_L")
    with pytest.raises(MissingDependencyError, match="default-jre-headless"):
        check("METEOR")


@pytest.mark.parametrize("metric", ["Bleu_1", "METEOR"])
def test_without_the_toolkit_the_error_names_the_extra(monkeypatch, metric):
    monkeypatch.setitem(sys.modules, "pycocoevalcap.bleu.bleu", None)
    monkeypatch.setitem(sys.modules, "pycocoevalcap.meteor", None)
    with pytest.raises(MissingDependencyError, match=r"\[coco\]"):
        check(metric)
