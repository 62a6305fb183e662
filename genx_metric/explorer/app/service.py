"""Queues visitors' requests and keeps their results, independently of Gradio."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Lock

from genx_metric._utils.notes import Note
from genx_metric._utils.progress import reporting
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from genx_metric.errors import GenxError, InputError
from genx_metric.explorer.app.benchmark import BenchmarkRequest, check_benchmark, read_items
from genx_metric.explorer.app.jobs import (
    PAYLOAD,
    Job,
    JobOutput,
    JobQueue,
    Marks,
    Result,
    Slot,
    Visitor,
    Visitors,
)
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.notes import for_the_page, visitor_notes
from genx_metric.explorer.app.scoring import ScoreInputs, ScoreRequest, read_request, score
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import TextSource, describe_reading, inspect_file
from genx_metric.explorer.app.uploads import Uploads
from genx_metric.inputs import Turns, list_columns
from genx_metric.results.wording import as_note

Request = ScoreRequest | BenchmarkRequest
Update = dict[str, object]
"""What static/panel.js is told about a job."""

_SMALL_SENTENCES = 100
"""A request of up to so many sentences, against an index that is ready, takes the fast queue."""
_FAULT = "GenX failed on these texts, through a fault of its own. The server's log has the details."


class ScoringService:
    """Holds the job queues and each visitor's state. Every visitor sees `opening` first.

    There are two queues of one worker each, so that one pasted text need not wait for somebody's
    corpus to be encoded. A request's sizes are checked before it joins either.
    """

    def __init__(self, opening: Result, limits: AppLimits, uploads: Uploads) -> None:
        self.opening = opening
        self.limits = limits
        self.uploads = uploads
        self.visitors = Visitors(limits)
        self._small, self._large = JobQueue(limits), JobQueue(limits)
        self._reading = Lock()  # A file can take many times its size in memory while it is parsed.
        self._marking = Lock()

    def submit(self, session: str, request: Request, slot: Slot = "set") -> Job:
        """Queue a request, or raise at once. In a tab of the page, it stops that tab's last one."""
        with self._reading:
            visitor = self.visitors.find(session) or Visitor()
            with visitor_notes() as notes:
                work, queue = self._prepare(request, visitor, notes)
            job = queue.submit(partial(self._run, work, request.settings, notes, visitor, slot))
            if slot != "api" and slot in visitor.jobs:
                visitor.jobs[slot].stop()
            visitor.jobs[slot] = job
            self.visitors.admit(session, visitor)
        return job

    def apply_marks(self, result: Result, marks: Marks) -> Job:
        """Queue a result's cleaning again with these overrides, unless that was the last request.

        The job's result has only the attachments. Those for earlier marks are deleted.
        """
        if (cleaning := result.cleaning) is None:
            raise InputError("This result has no cleaned files to apply marks to.")

        def work(job: Job) -> Result:
            with visitor_notes():  # The page shows these already.
                return Result({}, result.title, attachments=cleaning.repeat(marks, job))

        with self._marking:
            last_marks, last = result.marked or (None, None)
            if last and last_marks == marks and _may_serve(last):
                return last
            result.marked = marks, self._large.submit(work)
            if last:
                last.stop()
                last.future.add_done_callback(_delete_attachments)
            return result.marked[1]

    def columns(self, upload: str) -> list[str]:
        """Give an upload's columns, or raise if it cannot be used."""
        # Any note comes again, and is shown, when the file is scored.
        with self._reading, visitor_notes():
            return inspect_file(self.uploads.find(upload), self.limits)

    def pasted_columns(self, source: TextSource) -> list[str]:
        """Give the columns of pasted text. It has none if it cannot be read."""
        with self._reading, visitor_notes(), suppress(GenxError):
            return list_columns(source.content, limits=self.limits.reader)
        return []

    def reading(self, source: TextSource, role: str, turns: Turns) -> str:
        """Say how pasted text is read, or raise what its job would."""
        with self._reading, visitor_notes():
            return describe_reading(source, role, self.limits, turns)

    def result(self, token: str) -> Result | None:
        return self.opening if token == self.opening.token else self.visitors.result(token)

    def status(self, job: Job) -> Update:
        """Give a job's progress, or how it ended."""
        if not job.future.done():
            return {"status": "loading", "message": job.status.message, "share": job.status.share}
        error = CancelledError() if job.future.cancelled() else job.future.exception()
        if error is None:
            return {"status": "ready", "result": job.future.result().describe()}
        if isinstance(error, CancelledError):
            return {"status": "stopped"}
        if isinstance(error, GenxError):
            return self.refusal(error)
        logging.getLogger(__name__).error("A job failed.", exc_info=error)
        return {"status": "error", "message": _FAULT}

    def refusal(self, error: GenxError) -> Update:
        return {"status": "error", "message": self.page_wording(str(error))}

    def page_wording(self, message: str) -> str:
        """Give a note or an error with the names of files and controls that the visitor knows."""
        return for_the_page(self.uploads.without_folders(message))

    def close(self) -> None:
        self._small.close()
        self._large.close()

    def _prepare(
        self, request: Request, visitor: Visitor, notes: list[Note]
    ) -> tuple[Callable[[Job], JobOutput], JobQueue]:
        if isinstance(request, BenchmarkRequest):
            items = read_items(request, self.limits)
            return partial(check_benchmark, request, items, notes, self.uploads), self._large
        inputs = read_request(request, self.limits, visitor.indexes)
        queue = self._small if _is_small(request, inputs, visitor) else self._large
        return partial(score, request, inputs, visitor), queue

    def _run(
        self,
        work: Callable[[Job], JobOutput],
        settings: Settings,
        earlier_notes: list[Note],
        visitor: Visitor,
        slot: Slot,
        job: Job,
    ) -> Result:
        job.report("Starting")
        # The work starts without the earlier notes, which the demo's shared index must not keep.
        with visitor_notes() as notes:
            found = work(job)
        reworded = map(self._page_note, (*earlier_notes, *notes, *map(as_note, found.report.notes)))
        reports = {found.name: replace(found.report, notes=tuple(dict.fromkeys(reworded)))}
        result = Result(reports, found.title, settings, found.attachments, found.cleaning)
        if slot != "api":
            with reporting(job.progress("Drawing the report")):
                result.file(PAYLOAD)
            job.report("Done", 1)
            visitor.results[slot] = result
        visitor.touch()
        return result

    def _page_note(self, found: Note) -> Note:
        """Reword a note and keep its kind, by which unread text qualifies an all-clear."""
        return Note(self.page_wording(found.finding), found.kind, self.page_wording(found.advice))


def _succeeded(future: Future[Result]) -> bool:
    return not future.cancelled() and future.exception() is None


def _may_serve(job: Job) -> bool:
    """Whether a job is still to write its attachments, or they are still there."""
    if not job.future.done():
        return True
    return _succeeded(job.future) and all(
        own.path.is_file() for own in job.future.result().attachments.values()
    )


def _delete_attachments(future: Future[Result]) -> None:
    if _succeeded(future):
        future.result().delete_attachments()


def _is_small(request: ScoreRequest, inputs: ScoreInputs, visitor: Visitor) -> bool:
    indexed = inputs.corpus is None or inputs.index_key in visitor.indexes
    # That model's tokenizer is not thread-safe, so only the large queue may use it.
    shareable = request.settings.encoder != MULTILINGUAL_MODEL
    return indexed and shareable and inputs.sentence_count <= _SMALL_SENTENCES
