"""Jobs, their queue and their results, and the visitors to whom they belong. All stay in memory."""

import gzip
import json
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from time import monotonic
from typing import Literal, NamedTuple

from genx_metric.api.index import Index
from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.limits import REMEDY, AppLimits, duration
from genx_metric.explorer.app.settings import Settings
from genx_metric.render import build_payload, write_html
from genx_metric.render.payload import PageOptions
from genx_metric.results.report import Report

Slot = Literal["text", "set", "benchmark", "api"]
"""A tab of the page, or the API. Each has its own job and result, so none disturbs another."""

PAYLOAD = "payload"
"""The name of the file that the view draws a result from."""


class Attachment(NamedTuple):
    """A file that a job has written, such as the cleaned training data."""

    label: str
    path: Path
    """It lies among the uploads, and expires as they do."""


Marks = Sequence[Mapping[str, object]]
"""A reviewer's grades, as `decontaminate` takes its overrides."""


class Cleaning(NamedTuple):
    """How to write a job's attachments again, under a reviewer's marks."""

    repeat: Callable[[Marks, "Job"], Sequence[Attachment]]
    sources: Sequence[Path]
    """The files that it reads."""


class JobOutput(NamedTuple):
    """What a job's work gives."""

    report: Report
    name: str
    """The files that were scored. The report's page has it in its heading."""
    title: str
    attachments: Sequence[Attachment] = ()
    cleaning: Cleaning | None = None


class Result:
    """Reports and their downloads. Fetching any of them needs the secret `token`."""

    def __init__(
        self,
        reports: Mapping[str, Report],
        title: str,
        settings: Settings | None = None,
        attachments: Sequence[Attachment] = (),
        cleaning: Cleaning | None = None,
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        self.title = title
        self.reports = reports
        self.attachments = {f"data-{i}": attachment for i, attachment in enumerate(attachments)}
        self.cleaning = cleaning
        self.marked: tuple[Marks, Job] | None = None
        """The last marks that the attachments were asked for with, and the job that writes them."""
        self.files: dict[str, bytes] = {}
        self._decision: PageOptions = settings.decision if settings else {}
        self._writers: dict[str, Callable[[Path], None]] = {
            "report.html": partial(write_html, reports, **self._decision),
            "redacted.html": partial(write_html, reports, **self._decision | {"redact": True}),
        }
        for position, report in enumerate(reports.values()):
            self._writers |= {f"{position}.json": report.save, f"{position}.csv": report.to_csv}

    def offers(self, name: str) -> bool:
        return name == PAYLOAD or name in self._writers

    def keep_files(self) -> None:
        """Put off the expiry of its attachments and their sources."""
        written = [attachment.path for attachment in self.attachments.values()]
        for path in (*written, *(self.cleaning.sources if self.cleaning else ())):
            with suppress(FileNotFoundError):
                os.utime(path)

    def delete_attachments(self) -> None:
        for attachment in self.attachments.values():
            attachment.path.unlink(missing_ok=True)

    def file(self, name: str) -> bytes:
        """Give a file's gzipped bytes, which are made on first use."""
        if name not in self.files:
            self.files[name] = gzip.compress(self._make(name), compresslevel=3)
        return self.files[name]

    def describe(self) -> dict[str, object]:
        """Give what static/panel.js needs to show this result."""
        return {
            "token": self.token,
            "title": self.title,
            "names": list(self.reports),
            "attachments": [
                {"file": file, "label": attachment.label, "name": attachment.path.name}
                for file, attachment in self.attachments.items()
            ],
        }

    def _make(self, name: str) -> bytes:
        if name == PAYLOAD:
            payload = build_payload(self.reports, **self._decision)
            return json.dumps(payload, separators=(",", ":")).encode()
        with TemporaryDirectory(prefix="genx-download-") as folder:
            self._writers[name](Path(folder, name))
            return Path(folder, name).read_bytes()


class BusyError(GenxError):
    """The queue has no room."""


class Status(NamedTuple):
    """What a job is doing."""

    message: str
    share: float | None = None
    """How much of the current step is done, if that is known."""


class Job:
    """Work that reports its progress and can be stopped.

    `future` gives the result, or raises `CancelledError` once the job has stopped.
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


@dataclass
class Visitor:
    """One open page, or one API client."""

    indexes: dict[str, Index] = field(default_factory=dict)
    """At most one entry: the last index, under its `index_key`."""
    results: dict[Slot, Result] = field(default_factory=dict)
    jobs: dict[Slot, Job] = field(default_factory=dict)
    seen: float = field(default_factory=monotonic)

    @property
    def busy(self) -> bool:
        return any(not job.future.done() for job in list(self.jobs.values()))

    def touch(self) -> None:
        self.seen = monotonic()

    def stop(self) -> None:
        for job in list(self.jobs.values()):
            job.stop()


class Visitors:
    """Visitors by session. One whose job waits or runs is never evicted."""

    def __init__(self, limits: AppLimits) -> None:
        self._limits = limits
        self._all: dict[str, Visitor] = {}
        self._lock = Lock()

    def find(self, session: str) -> Visitor | None:
        return self._all.get(session)

    def admit(self, session: str, visitor: Visitor) -> None:
        with self._lock:
            visitor.touch()
            idle = [name for name, other in self._all.items() if name != session and not other.busy]
            idle.sort(key=lambda name: self._all[name].seen)
            self._all[session] = visitor
            for name in idle[: max(0, len(self._all) - self._limits.visitors)]:
                del self._all[name]

    def result(self, token: str) -> Result | None:
        with self._lock:
            for visitor in self._all.values():
                for result in list(visitor.results.values()):
                    if result.token == token:
                        visitor.touch()
                        return result
        return None

    def job(self, token: str) -> tuple[str, Job] | None:
        """Find a job, with its visitor's session."""
        with self._lock:
            for session, visitor in self._all.items():
                for job in list(visitor.jobs.values()):
                    if job.token == token:
                        return session, job
        return None

    def forget(self, session: str) -> None:
        with self._lock:
            visitor = self._all.pop(session, None)
        if visitor is not None:
            visitor.stop()

    def sweep(self) -> None:
        oldest = monotonic() - self._limits.kept_seconds
        with self._lock:
            self._all = {name: v for name, v in self._all.items() if v.busy or v.seen > oldest}
