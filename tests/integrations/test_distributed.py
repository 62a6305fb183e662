import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from genx_metric import InputError, load
from genx_metric.integrations.metric_rows import Exchange
from tests.integrations import rounds
from tests.integrations.tiny import TEXTS
from tests.support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("two")


@pytest.fixture(scope="module")
def results(folder, tmp_path_factory):
    """The rounds' results in one process, and in each of two."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        [*launcher, *meeting, "-m", "tests.integrations.rounds", folder],
        cwd=ROOT,
        env={**os.environ, **loopback},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    two = [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in (0, 1)]
    return rounds.run(tmp_path_factory.mktemp("one")), *two


def test_module_gives_the_one_process_result_round_after_round(results):
    alone, first, second = (found["module"]["rounds"] for found in results)
    assert len({scores["distinctiveness"] for scores, _, _ in alone}) == 6
    for (scores, ids, quality), found in zip(alone, first, strict=True):
        assert found == [pytest.approx(scores, abs=1e-6), ids, pytest.approx(quality)]
    assert second == [[None] * 3] * 6


def test_callback_gives_every_rank_the_one_process_scores_and_stop(results):
    alone, first, second = (found["callback"] for found in results)
    assert len(set(alone["rounds"])) >= 3
    assert first["rounds"] == second["rounds"] == pytest.approx(alone["rounds"], abs=1e-6)
    assert first["steps"] == second["steps"] == alone["steps"]
    assert alone["steps"][1] < 60


def test_compute_metrics_gives_every_rank_the_one_process_scores(results):
    alone, first, second = (found["seq2seq"]["rounds"] for found in results)
    assert alone[0] != alone[1]
    assert first == second == [pytest.approx(scores) for scores in alone]


@pytest.mark.parametrize("part", ["module", "callback", "seq2seq"])
def test_only_the_first_process_builds_the_index_and_only_once(results, part):
    assert [found[part]["builds"] for found in results] == [1, 1, 0]


def test_only_the_first_process_writes_reports_and_no_message_is_left(results, folder):
    assert (folder / "by-0" / "step-2.json").exists()
    assert not (folder / "by-1").exists()
    assert list((folder / "genx" / "default").iterdir()) == []


def process(folder, number, size=3, timeout=60, **options):
    shared = {"num_process": size, "cache_dir": str(folder), "timeout": timeout}
    return load(metrics=["empty_rate"], process_id=number, **shared, **options)


def test_rows_of_hurried_processes_and_of_other_jobs_never_mix(tmp_path):
    def work(job, number):
        genx, seen = process(tmp_path, number, experiment_id=job), []
        for turn in range(15):
            if genx.compute(predictions=[f"{job} {turn} {number} \ud83d"]):
                seen.append([document.text.split()[:3] for document in genx.report.documents])
        return seen

    with ThreadPoolExecutor(6) as pool:
        runs = {(job, n): pool.submit(work, job, n) for job in ("a", "b/*") for n in range(3)}
    for job in ("a", "b/*"):
        expected = [[[job, str(turn), str(n)] for n in range(3)] for turn in range(15)]
        assert runs[job, 0].result() == expected


@pytest.mark.parametrize("number", [0, 1])
def test_missing_process_is_named_and_the_rows_are_kept(tmp_path, number):
    genx = process(tmp_path, number, size=2, timeout=0.05)
    genx.add_batch(predictions=TEXTS)
    with pytest.raises(InputError, match=f"Process {1 - number} did not call `compute`"):
        genx.compute()
    assert len(genx) == len(TEXTS)


def test_message_of_a_killed_process_is_not_taken_for_a_new_one(tmp_path):
    script = (
        "import sys, pathlib; from genx_metric.integrations.metric_rows import Exchange; "
        "Exchange(pathlib.Path(sys.argv[1]), 'job', 2, 60).send(1, 'stale')"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as sender:
        while sender.poll() is None and not any(tmp_path.glob("*.json")):
            time.sleep(0.02)
        sender.kill()
    assert any(tmp_path.glob("*.json"))
    exchange = Exchange(tmp_path, "job", 2, 60)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(exchange.send, 1, "fresh")
        assert exchange.receive(1) == "fresh"
    assert list(tmp_path.iterdir()) == []


def test_two_processes_with_one_number_are_refused(tmp_path):
    exchange = Exchange(tmp_path, "job", 2, 60)
    with ThreadPoolExecutor(2) as pool:
        for message in "ab":
            pool.submit(exchange.send, 1, message)
        while len(messages := list(tmp_path.glob("*.json"))) < 2:
            time.sleep(0.02)
        with pytest.raises(InputError, match="its own `experiment_id`"):
            exchange.receive(1)
        for path in messages:
            path.unlink()
