"""Queues visitors' requests and keeps their results, independently of Gradio."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from threading import Lock

from genx_metric._utils.notes import collecting_notes
from genx_metric._utils.progress import reporting
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from genx_metric.explorer.app.advice import for_the_page
from genx_metric.explorer.app.benchmark import BenchmarkRequest, check_benchmark, read_items
from genx_metric.explorer.app.jobs import Job, JobQueue
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.notes import collect_warnings
from genx_metric.explorer.app.request import ScoreRequest, Texts, read_request
from genx_metric.explorer.app.results import PAYLOAD, Finding, Result
from genx_metric.explorer.app.scoring import score
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import inspect_file, naming_menus
from genx_metric.explorer.app.uploads import Uploads
from genx_metric.explorer.app.visitors import Slot, Visitor, Visitors

Request = ScoreRequest | BenchmarkRequest
_Work = Callable[[Job], Finding]

_SMALL_SENTENCES = 100


class ScoringService:
    """Holds the job queues and each visitor's state. Every visitor sees `opening` first."""

    def __init__(self, opening: Result, limits: AppLimits, uploads: Uploads) -> None:
        self.opening = opening
        self.limits = limits
        self.uploads = uploads
        self.visitors = Visitors(limits)
        # One pasted text should not wait for somebody's corpus to be encoded.
        self._small, self._large = JobQueue(limits), JobQueue(limits)
        self._reading = Lock()  # A file can take many times its size in memory while it is parsed.

    def submit(self, session: str, request: Request, slot: Slot = "set") -> Job:
        """Queue a request, or raise at once. In a tab of the page, it stops that tab's last one."""
        notes: list[str] = []
        with self._reading:
            visitor = self.visitors.find(session) or Visitor()
            with _noting(notes):
                work, queue = self._prepare(request, visitor)
            job = queue.submit(partial(self._run, work, request.settings, notes, visitor, slot))
            if slot != "api" and slot in visitor.jobs:
                visitor.jobs[slot].stop()
            visitor.jobs[slot] = job
            self.visitors.admit(session, visitor)
        return job

    def columns(self, upload: str) -> list[str]:
        """Give an upload's columns, or raise if it cannot be used."""
        # Any warning comes again, and is shown, when the file is scored.
        with self._reading, _noting([]):
            return inspect_file(self.uploads.find(upload), self.limits)

    def result(self, token: str) -> Result | None:
        return self.opening if token == self.opening.token else self.visitors.result(token)

    def page_wording(self, message: str) -> str:
        """Give a note or an error with the names of files and controls that the visitor knows."""
        return for_the_page(self.uploads.without_folders(message))

    def close(self) -> None:
        self._small.close()
        self._large.close()

    def _prepare(self, request: Request, visitor: Visitor) -> tuple[_Work, JobQueue]:
        if isinstance(request, BenchmarkRequest):
            items = read_items(request, self.limits)
            return partial(check_benchmark, request, items, self.uploads), self._large
        texts = read_request(request, self.limits, visitor.indexes)
        queue = self._small if _is_small(request, texts, visitor) else self._large
        return partial(score, request, texts, visitor), queue

    def _run(
        self,
        work: _Work,
        settings: Settings,
        earlier_notes: list[str],
        visitor: Visitor,
        slot: Slot,
        job: Job,
    ) -> Result:
        job.report("Starting")
        notes: list[str] = []
        with _noting(notes):
            found = work(job)
        reworded = map(self.page_wording, (*earlier_notes, *notes, *found.report.notes))
        reports = {found.name: replace(found.report, notes=tuple(dict.fromkeys(reworded)))}
        result = Result(reports, found.title, settings, found.attachments)
        if slot != "api":
            with reporting(job.progress("Drawing the report")):
                result.file(PAYLOAD)
            job.report("Done", 1)
            visitor.results[slot] = result
        visitor.touch()
        return result


@contextmanager
def _noting(notes: list[str]) -> Iterator[None]:
    """Append the block's warnings and notes to `notes`."""
    with naming_menus(), collect_warnings(notes), collecting_notes(inherit=False) as quiet:
        yield
    notes += quiet


def _is_small(request: ScoreRequest, texts: Texts, visitor: Visitor) -> bool:
    indexed = texts.corpus is None or texts.index_key in visitor.indexes
    # That model's tokenizer is not thread-safe, so only the large queue may use it.
    shareable = request.settings.encoder != MULTILINGUAL_MODEL
    return indexed and shareable and texts.sentence_count <= _SMALL_SENTENCES
