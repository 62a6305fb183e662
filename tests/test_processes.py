import os
import subprocess
import sys
import time
from functools import partial
from operator import call

import pytest

from genx_metric._utils import processes
from genx_metric._utils.processes import in_processes


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(processes, "core_count", lambda: 2)
    monkeypatch.setattr(processes, "_FIRST_HERE", 0)


def test_results_come_in_order_from_other_processes_that_may_print():
    results = list(in_processes(call, [os.getpid, partial(print, "noise"), partial(abs, -3)] * 2))
    assert results[1:3] == results[4:] == [None, 3]
    assert len({results[0], results[3], os.getpid()}) == 3


def test_what_cannot_be_sent_or_fails_there_is_done_here():
    assert list(in_processes(lambda _: os.getpid(), range(3))) == [os.getpid()] * 3
    with pytest.raises(ValueError, match="invalid literal"):
        list(in_processes(int, ["1", "x", "3"]))


def test_the_processes_end_with_a_parent_that_is_killed():
    code = """
import operator, os, time
from genx_metric._utils import processes
processes.core_count, processes._FIRST_HERE = lambda: 2, 0
for pid in processes.in_processes(operator.call, [os.getpid] * 9):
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
