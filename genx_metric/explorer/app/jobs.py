"""A bounded queue of jobs that report their progress and can be cancelled."""

import secrets
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from threading import Lock
from time import monotonic
from typing import NamedTuple

from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.limits import REMEDY, AppLimits, duration
from genx_metric.explorer.app.results import Result


class BusyError(GenxError):
    """The queue has no room."""


class Status(NamedTuple):
    message: str
    share: float | None = None
    """How much of the current step is done, if that is known."""


class Job:
    """`future` gives the result, or raises `CancelledError` once the job has stopped.

    Following or stopping it from a page needs the secret `token`.
    """

    def __init__(self, work: Callable[["Job"], Result], seconds: float, worker: Executor) -> None:
        self.token = secrets.token_urlsafe(24)
        self.status = Status("Starting")
        self._work: Callable[[Job], Result] | None = work
        self._seconds = seconds
        self._started = 0.0
        self._stopped = False
        self.future = worker.submit(self._run)

    def stop(self) -> None:
        """Leave the queue, or end at the next report of progress."""
        self._stopped = True
        if self.future.cancel():
            self._work = None

    def report(self, message: str, share: float | None = None) -> None:
        """Set the status. Raises inside the work if the job is stopped or out of time."""
        if self._stopped:
            raise CancelledError
        if monotonic() - self._started > self._seconds:
            raise InputError(f"The job passed the limit of {duration(self._seconds)}. {REMEDY}")
        self.status = Status(message, share)

    def progress(self, stage: str) -> Callable[[str, int, int | None], None]:
        """Make a `progress` callback for `analyze`."""

        def listen(step: str, done: int, total: int | None) -> None:
            count = f"{done:,} of {total:,}" if total else f"{done:,}"
            self.report(f"{stage}. {step}: {count}", done / total if total else None)

        return listen

    def _run(self) -> Result:
        # The work holds the visitor's texts, which must be freed when it ends.
        work, self._work = self._work, None
        assert work is not None
        self._started = monotonic()
        return work(self)


class JobQueue:
    """Runs jobs on one thread, and refuses new ones while too many are waiting."""

    def __init__(self, limits: AppLimits) -> None:
        self._limits = limits
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="genx-job")
        self._jobs: list[Job] = []
        self._lock = Lock()

    def submit(self, work: Callable[[Job], Result]) -> Job:
        with self._lock:
            if len(self._jobs) > self._limits.waiting_jobs:
                raise BusyError(
                    f"The queue is full: it holds {self._limits.waiting_jobs} jobs. "
                    "Try again in a minute."
                )
            job = Job(work, self._limits.job_seconds, self._worker)
            self._jobs.append(job)
            self._update_positions()
        job.future.add_done_callback(lambda _: self._remove(job))
        return job

    def close(self) -> None:
        for job in list(self._jobs):
            job.stop()
        self._worker.shutdown()

    def _remove(self, job: Job) -> None:
        with self._lock:
            self._jobs.remove(job)
            self._update_positions()

    def _update_positions(self) -> None:
        for ahead, job in enumerate(self._jobs):
            if ahead and not job.future.running():
                job.status = Status(f"Waiting in the queue, with {ahead} ahead of you")
