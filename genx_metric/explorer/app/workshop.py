"""Scoring visitors' orders. Nothing here knows of Gradio."""

from dataclasses import replace
from functools import partial
from threading import Lock

from genx_metric import demo
from genx_metric._utils.progress import reporting
from genx_metric.api.analysis import analyze
from genx_metric.api.index import Index, open_corpus
from genx_metric.config import Options
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from genx_metric.explorer.app.jobs import Job, Lane
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.notes import noting
from genx_metric.explorer.app.orders import Order, Texts, read_order
from genx_metric.explorer.app.results import PAYLOAD, Result
from genx_metric.explorer.app.uploads import Uploads
from genx_metric.explorer.app.visitors import Visitor, Visitors
from genx_metric.inputs import list_columns

_SMALL_SENTENCES = 100


class Workshop:
    """`opening` is what every visitor sees first."""

    def __init__(self, opening: Result, limits: AppLimits, uploads: Uploads) -> None:
        self.opening = opening
        self.limits = limits
        self.uploads = uploads
        self.visitors = Visitors(limits)
        # One pasted text should not wait for somebody's corpus to be encoded.
        self._small, self._large = Lane(limits), Lane(limits)
        self._reading = Lock()  # A file can take many times its size in memory while it is parsed.

    def submit(self, session: str, order: Order, *, shown: bool = True) -> Job:
        """Queue an order, or refuse it now. On a page, it takes the place of the one before."""
        notes: list[str] = []
        with self._reading, noting(notes):
            visitor = self.visitors.find(session) or Visitor()
            texts = read_order(order, self.limits, notes, visitor.indexes)
        lane = self._small if _is_small(order, texts, visitor) else self._large
        job = lane.submit(partial(self._score, visitor, order, texts, shown))
        if shown:
            visitor.stop()
        visitor.job = job
        self.visitors.admit(session, visitor)
        return job

    def columns(self, upload: str) -> list[str]:
        # Any warning comes again, and is shown, when the file is scored.
        with self._reading, noting([]):
            return list_columns(self.uploads.find(upload), limits=self.limits.reader)

    def result(self, token: str) -> Result | None:
        return self.opening if token == self.opening.token else self.visitors.result(token)

    def close(self) -> None:
        self._small.close()
        self._large.close()

    def _score(self, visitor: Visitor, order: Order, texts: Texts, shown: bool, job: Job) -> Result:
        job.report("Starting")
        with noting(texts.notes):
            index = _index(visitor, order, texts, job)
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
        reports = {order.name: replace(report, notes=tuple(notes))}
        result = Result(reports, f"Your {order.name}, against {corpus} of {size}")
        if shown:
            with reporting(job.progress("your texts")):
                result.file(PAYLOAD)
            job.report("Done", 1)
            visitor.result = result
        visitor.touch()
        return result


def _index(visitor: Visitor, order: Order, texts: Texts, job: Job) -> Index:
    with reporting(job.progress("the corpus")):
        if texts.corpus is None:  # No one's secret, so it may be in the lasting cache.
            return Index(open_corpus(demo.CORPUS, Options(encoder=order.encoder)))
        if (index := visitor.indexes.get(texts.index_key)) is None:
            visitor.indexes = {}
            options = Options(encoder=order.encoder, language=order.language, cache=False)
            index = Index(open_corpus(texts.corpus, options))
            visitor.indexes = {texts.index_key: index}
        return index


def _is_small(order: Order, texts: Texts, visitor: Visitor) -> bool:
    indexed = texts.corpus is None or texts.index_key in visitor.indexes
    # That model's tokenizer fails if two threads use it at once, so it keeps to one lane.
    shareable = order.encoder != MULTILINGUAL_MODEL
    return indexed and shareable and texts.sentence_count <= _SMALL_SENTENCES
