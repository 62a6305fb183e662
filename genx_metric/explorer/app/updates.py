"""What static/host.js is told as a job goes on."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from threading import Event
from typing import Any
from uuid import uuid4

from genx_metric.errors import GenxError
from genx_metric.explorer.app.jobs import Job, Status
from genx_metric.explorer.app.orders import Order
from genx_metric.explorer.app.results import Result
from genx_metric.explorer.app.workshop import Workshop

Update = dict[str, Any]

_TICK_SECONDS = 0.3


def showing(result: Result, *, opening: bool = False, layout: str | None = None) -> Update:
    """A visitor's own result has a `layout`: the whole "report", or its one "document"."""
    return _update("ready", result=result.describe(), opening=opening, layout=layout)


def failure(error: GenxError, workshop: Workshop) -> Update:
    return _update("error", message=workshop.uploads.without_folders(str(error)))


def follow(
    workshop: Workshop, session: str, make_order: Callable[[], Order], layout: str
) -> Iterator[Update]:
    """Submit an order, and tell of its progress and then of its end."""
    yield _loading(Status("Reading your texts"))
    try:
        job = workshop.submit(session, make_order())
        yield from map(_loading, _statuses(job))
        yield showing(job.future.result(), layout=layout)
    except CancelledError:
        yield _update("ready")
    except GenxError as error:
        yield failure(error, workshop)


def _statuses(job: Job) -> Iterator[Status]:
    done = Event()
    job.future.add_done_callback(lambda _: done.set())
    while not done.wait(_TICK_SECONDS):
        yield job.status


def _loading(status: Status) -> Update:
    return _update("loading", message=status.message, share=status.share)


def _update(status: str, **more: Any) -> Update:
    # The page hears only of changes, and the same error twice is news.
    return {"status": status, "nonce": uuid4().hex, **more}
