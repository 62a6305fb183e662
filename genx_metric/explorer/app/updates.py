"""What static/panel.js is told about a job."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from uuid import uuid4

from genx_metric.errors import GenxError
from genx_metric.explorer.app.jobs import Job
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.visitors import Slot

Update = dict[str, object]

_FAULT = "GenX failed on these texts, through a fault of its own. The server's log has the details."


def started(service: ScoringService, slot: Slot, submit: Callable[[], Job]) -> Update:
    """Submit a request, and give the token of its job, or why it was refused."""
    try:
        update: Update = {"job": submit().token}
    except GenxError as error:
        update = _failure(service, error)
    # Gradio only passes on changed values, so the nonce lets the same error show twice.
    return {**update, "slot": slot, "nonce": uuid4().hex}


def status_of(service: ScoringService, job: Job) -> Update:
    """Give a job's progress, or how it ended."""
    if not job.future.done():
        return {"status": "loading", "message": job.status.message, "share": job.status.share}
    error = CancelledError() if job.future.cancelled() else job.future.exception()
    if error is None:
        return {"status": "ready", "result": job.future.result().describe()}
    if isinstance(error, CancelledError):
        return {"status": "stopped"}
    if isinstance(error, GenxError):
        return _failure(service, error)
    logging.getLogger(__name__).error("A job failed.", exc_info=error)
    return {"status": "error", "message": _FAULT}


def _failure(service: ScoringService, error: GenxError) -> Update:
    return {"status": "error", "message": service.page_wording(str(error))}
