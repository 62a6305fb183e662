"""Threads and processes. tests/integrations/test_ray.py has the cluster."""

import os
import subprocess
import sys
import threading
import time
from functools import partial
from operator import call

import pytest

from genx_metric._utils import cores
from genx_metric.errors import GenxError
from genx_metric.runtime.executor import Executor, in_threads, raise_if_stopped

PROCESSES = Executor("processes", 2)


def meet(folder):
    """Wait until two processes are here."""
    (folder / str(os.getpid())).touch()
    for _ in range(6000):
        if len(list(folder.iterdir())) > 1:
            break
        time.sleep(0.01)
    return os.getpid()


def test_results_come_in_order_from_other_processes_that_may_print(tmp_path):
    tasks = [partial(meet, tmp_path), partial(print, "noise"), partial(abs, -3)] * 2
    results = list(PROCESSES.map(call, tasks))
    assert results[1:3] == results[4:] == [None, 3]
    assert len({results[0], results[3], os.getpid()}) == 3


def test_what_cannot_reach_a_process_is_done_here(monkeypatch):
    assert list(PROCESSES.map(lambda _: os.getpid(), range(3))) == [os.getpid()] * 3
    assert list(PROCESSES.map(call, [lambda: os.getpid()])) == [os.getpid()]
    for program in (None, "false"):
        monkeypatch.setattr(sys, "executable", program)
        assert list(PROCESSES.map(call, [os.getpid])) == [os.getpid()]


def fail(log):
    with log.open("a") as file:
        print(os.getpid(), file=file)
    raise KeyError("the worker's own")


def test_a_workers_error_is_raised_as_itself_and_its_task_is_not_run_again(tmp_path):
    results = PROCESSES.map(call, [partial(int, "1"), partial(fail, tmp_path / "log")])
    assert next(results) == 1
    with pytest.raises(KeyError, match="the worker's own") as raised:
        next(results)
    (worker,) = (tmp_path / "log").read_text().split()
    assert int(worker) != os.getpid()
    assert "in fail" in raised.value.__notes__[0]


def test_a_process_that_dies_is_reported():
    with pytest.raises(GenxError, match="ended with exit code 3"):
        list(PROCESSES.map(os._exit, [3]))


def test_the_processes_end_with_a_parent_that_is_killed():
    code = """
import operator, os, time
from functools import partial
from genx_metric.runtime.executor import Executor
for pid in Executor("processes", 1).map(operator.call, [os.getpid, partial(time.sleep, 60)]):
    print(pid, flush=True)
    time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        worker = parent.stdout.readline().strip()
        parent.kill()
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", worker], capture_output=True).stdout
        if not state.strip(b" \n").partition(b"Z")[0]:
            return
        time.sleep(0.05)
    pytest.fail("The worker is still running.")


@pytest.mark.parametrize("kind", ["inline", "threads", "processes"])
def test_a_step_without_a_task_keeps_its_turn(kind):
    steps = [(n, n if n % 5 else None) for n in range(20)]
    assert list(Executor(kind, 2).map_steps(abs, steps)) == steps


def test_in_threads_never_works_in_the_callers_thread():
    with cores.limit_cores(1):
        assert threading.get_ident() not in in_threads(call, [threading.get_ident])


def test_a_long_task_ends_when_its_result_is_no_longer_wanted():
    started, ended = threading.Event(), []

    def work(task):
        if task == 1:
            return started.wait(60)
        started.set()
        for _ in range(6000):
            raise_if_stopped()
            time.sleep(0.01)
        return ended.append(task)

    results = Executor.threads(2).map_steps(work, [(1, 1), (2, 2)])
    assert next(results) == (1, True)
    results.close()
    assert not ended


def test_few_tasks_are_read_ahead():
    taken = []
    steps = ((n, taken.append(n) or n) for n in range(1, 100))
    for tag, _ in Executor.threads(2).map_steps(abs, steps):
        assert len(taken) <= tag + 5


@pytest.mark.parametrize(
    ("group", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("2:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
    ],
)
def test_a_containers_cpu_quota_limits_the_cores(tmp_path, monkeypatch, group, files, quota):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": group, **named}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    found = cores.cpu_quota(tmp_path)
    monkeypatch.setattr(cores, "cpu_quota", lambda: found)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.core_count() == (quota or 64)
