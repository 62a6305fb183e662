"""Keeping the queue busy for as long as a test needs."""

from contextlib import contextmanager
from threading import Event
from time import monotonic, sleep


@contextmanager
def held(service):
    """Occupy the worker that indexes corpora."""
    started, release = Event(), Event()
    job = service._large.submit(lambda _: (started.set(), release.wait()))
    started.wait()
    try:
        yield
    finally:
        release.set()
        job.future.result()


def eventually(condition):
    deadline = monotonic() + 30
    while not condition():
        assert monotonic() < deadline, "it never happened"
        sleep(0.02)
