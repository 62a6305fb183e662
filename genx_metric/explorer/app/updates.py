"""The status updates that static/host.js receives while a job runs."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from threading import Event
from uuid import uuid4

from genx_metric.errors import GenxError
from genx_metric.explorer.app.jobs import Job, Status
from genx_metric.explorer.app.request import ScoreRequest
from genx_metric.explorer.app.results import Result
from genx_metric.explorer.app.service import ScoringService

Update = dict[str, object]

_TICK_SECONDS = 0.3


def showing(result: Result, *, opening: bool = False, layout: str | None = None) -> Update:
    """Show a result. A visitor's own has a `layout`: the whole "report", or its one "document"."""
    return _update("ready", result=result.describe(), opening=opening, layout=layout)


def failure(error: GenxError, service: ScoringService) -> Update:
    return _update("error", message=service.uploads.without_folders(str(error)))


def follow(
    service: ScoringService, session: str, make_request: Callable[[], ScoreRequest], layout: str
) -> Iterator[Update]:
    """Submit a request, and yield its progress, then its result or error."""
    yield _loading(Status("Reading your texts"))
    try:
        job = service.submit(session, make_request())
        yield from map(_loading, _statuses(job))
        yield showing(job.future.result(), layout=layout)
    except CancelledError:
        yield _update("ready")
    except GenxError as error:
        yield failure(error, service)


def _statuses(job: Job) -> Iterator[Status]:
    done = Event()
    job.future.add_done_callback(lambda _: done.set())
    while not done.wait(_TICK_SECONDS):
        yield job.status


def _loading(status: Status) -> Update:
    return _update("loading", message=status.message, share=status.share)


def _update(status: str, **more: object) -> Update:
    # Gradio only sends changed values, so the nonce lets the same error show twice.
    return {"status": status, "nonce": uuid4().hex, **more}
