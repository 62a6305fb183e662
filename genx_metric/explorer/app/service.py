"""Queues and scores visitors' requests, independently of Gradio."""

from dataclasses import replace
from functools import partial
from threading import Lock

from genx_metric import demo
from genx_metric._utils.progress import reporting
from genx_metric.api.analysis import analyze
from genx_metric.api.index import Index, open_corpus
from genx_metric.config.options import Options
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from genx_metric.explorer.app.jobs import Job, JobQueue
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.notes import collect_warnings
from genx_metric.explorer.app.request import ScoreRequest, Texts, read_request
from genx_metric.explorer.app.results import PAYLOAD, Result
from genx_metric.explorer.app.uploads import Uploads
from genx_metric.explorer.app.visitors import Visitor, Visitors
from genx_metric.inputs import list_columns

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

    def submit(self, session: str, request: ScoreRequest, *, shown: bool = True) -> Job:
        """Queue a request, or raise at once. If it is `shown` on a page, it stops the last one."""
        notes: list[str] = []
        with self._reading, collect_warnings(notes):
            visitor = self.visitors.find(session) or Visitor()
            texts = read_request(request, self.limits, notes, visitor.indexes)
        queue = self._small if _is_small(request, texts, visitor) else self._large
        job = queue.submit(partial(self._score, visitor, request, texts, shown))
        if shown:
            visitor.stop()
        visitor.job = job
        self.visitors.admit(session, visitor)
        return job

    def columns(self, upload: str) -> list[str]:
        # Any warning comes again, and is shown, when the file is scored.
        with self._reading, collect_warnings([]):
            return list_columns(self.uploads.find(upload), limits=self.limits.reader)

    def result(self, token: str) -> Result | None:
        return self.opening if token == self.opening.token else self.visitors.result(token)

    def close(self) -> None:
        self._small.close()
        self._large.close()

    def _score(
        self, visitor: Visitor, request: ScoreRequest, texts: Texts, shown: bool, job: Job
    ) -> Result:
        job.report("Starting")
        with collect_warnings(texts.notes):
            index = _index(visitor, request, texts, job)
            report = analyze(
                texts.predictions,
                index,
                texts.references,
                baseline=texts.baseline,
                cache=False,
                progress=job.progress("your texts"),
            )
        notes = dict.fromkeys(map(self.uploads.without_folders, (*texts.notes, *report.notes)))
        corpus = "your corpus" if texts.corpus else "the demo's corpus"
        size = f"{len(index):,} document{'s' * (len(index) != 1)}"
        reports = {request.name: replace(report, notes=tuple(notes))}
        result = Result(reports, f"Your {request.name}, against {corpus} of {size}")
        if shown:
            with reporting(job.progress("your texts")):
                result.file(PAYLOAD)
            job.report("Done", 1)
            visitor.result = result
        visitor.touch()
        return result


def _index(visitor: Visitor, request: ScoreRequest, texts: Texts, job: Job) -> Index:
    with reporting(job.progress("the corpus")):
        if texts.corpus is None:  # The demo's corpus is public, so it may be cached on disk.
            return Index(open_corpus(demo.CORPUS, Options(encoder=request.encoder)))
        if (index := visitor.indexes.get(texts.index_key)) is None:
            visitor.indexes = {}
            options = Options(encoder=request.encoder, language=request.language, cache=False)
            index = Index(open_corpus(texts.corpus, options))
            visitor.indexes = {texts.index_key: index}
        return index


def _is_small(request: ScoreRequest, texts: Texts, visitor: Visitor) -> bool:
    indexed = texts.corpus is None or texts.index_key in visitor.indexes
    # That model's tokenizer is not thread-safe, so only the large queue may use it.
    shareable = request.encoder != MULTILINGUAL_MODEL
    return indexed and shareable and texts.sentence_count <= _SMALL_SENTENCES
