"""What the server offers beside the page: the public `/score`, and the page's own routes.

Reports have their own route because Gradio would keep a copy of each, in memory or on disk, with no
limit. Jobs do because Gradio's stream of events does not survive a lost connection.
"""

import gzip
import json
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

import gradio as gr
import msgspec
from anyio import Lock, sleep, to_thread
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from genx_metric.errors import GenxError
from genx_metric.explorer.app.jobs import Result
from genx_metric.explorer.app.scoring import ScoreRequest
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.settings import DEFAULT_ENCODER, Settings
from genx_metric.explorer.app.sources import TextSource
from genx_metric.render import view_module
from genx_metric.render.packing import safe_numbers, safe_text
from genx_metric.results.report import Report

_DOCUMENT_KEYS = (
    "distinctiveness",
    "diversity",
    "copied_fraction",
    "memorized",
    "reason",
    "source_id",
)
_GONE = "This report is no longer on the server. Score the texts again, or reload the page."
_POLL_SECONDS = 0.1
_PRIVATE = {
    "Cache-Control": "no-store",
    "Content-Disposition": "attachment",
    "X-Content-Type-Options": "nosniff",
}


def page_routes(service: ScoringService) -> list[Route]:
    """Make the routes for the view's source, each result's files, and each job's status."""
    build_lock = Lock()

    async def view(_: Request) -> Response:
        return Response(view_module(), media_type="text/javascript")

    async def file(request: Request) -> Response:
        result, name = service.result(request.path_params["token"]), request.path_params["name"]
        if result and name in result.attachments:
            return _attachment(result, name)
        if result is None or not result.offers(name):
            return PlainTextResponse(_GONE, 404)
        if name not in result.files:
            async with build_lock:
                await to_thread.run_sync(result.file, name)
        content, headers = result.files[name], {**_PRIVATE, "Content-Encoding": "gzip"}
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            content, headers = await to_thread.run_sync(gzip.decompress, content), _PRIVATE
        return Response(content, headers=headers, media_type="application/octet-stream")

    async def marked_file(request: Request) -> Response:
        """An attachment, written with the marks in the request's body as overrides."""
        result, name = service.result(request.path_params["token"]), request.path_params["name"]
        if result is None or name not in result.attachments:
            return PlainTextResponse(_GONE, 404)
        try:
            marks = msgspec.json.decode(await request.body(), type=list[dict[str, Any]])
            job = service.apply_marks(result, marks)
        except (msgspec.DecodeError, GenxError) as error:
            return PlainTextResponse(f"The marks were not applied. {error}", 400, _PRIVATE)
        while not job.future.done():
            await sleep(_POLL_SECONDS)
        if (ending := service.status(job))["status"] != "ready":
            why = ending.get("message", "Newer ones took their place.")
            text = safe_text(f"The marks were not applied. {why}")
            return PlainTextResponse(text, 400, _PRIVATE)
        return _attachment(job.future.result(), name)

    async def job(request: Request) -> Response:
        if (found := service.visitors.job(request.path_params["token"])) is None:
            return PlainTextResponse(_GONE, 404)
        session, job = found
        if (action := request.path_params.get("action")) == "stop":
            job.stop()
        elif action == "leave":
            service.visitors.forget(session)
        # `JSONResponse` cannot encode the lone surrogates that an error may quote.
        return Response(json.dumps(service.status(job)), 200, _PRIVATE, "application/json")

    return [
        Route("/genx/view.js", view),
        Route("/genx/results/{token}/{name}", file),
        Route("/genx/results/{token}/{name}", marked_file, methods=["POST"]),
        Route("/genx/jobs/{token}", job),
        Route("/genx/jobs/{token}/{action}", job, methods=["POST"]),
    ]


def _attachment(result: Result, name: str) -> Response:
    if not (path := result.attachments[name].path).is_file():
        return PlainTextResponse(_GONE, 404)
    result.keep_files()
    return FileResponse(path, headers=_PRIVATE, media_type="application/octet-stream")


def add_api(service: ScoringService) -> None:
    """Add `/score` to the Blocks being built."""

    def score(
        client: gr.Request,
        predictions: list[str],
        corpus: list[str] | None = None,
        references: list[str | list[str]] | None = None,
        baseline: list[str] | None = None,
        encoder: str = DEFAULT_ENCODER,
        language: str = "en",
    ) -> dict[str, Any]:
        """Find how much of the predictions is copied from the corpus, or else from the demo's."""
        try:
            request = ScoreRequest(
                predictions=TextSource(predictions),
                corpus=_optional(corpus),
                references=_optional(references),
                baseline=_optional(baseline),
                settings=Settings(encoder=encoder, language=language),
            )
            result = service.submit(client.session_hash, request, "api").future.result()
        except GenxError as error:
            raise gr.Error(str(error), print_exception=False) from None
        except CancelledError:
            raise gr.Error("The job was stopped.", print_exception=False) from None
        (report,) = result.reports.values()
        return _answer(report)

    gr.api(score, api_name="score", concurrency_id="scoring")


def _optional(rows: Sequence[object] | None) -> TextSource | None:
    return None if rows is None else TextSource(rows)


def _answer(report: Report) -> dict[str, object]:
    return {
        "scores": safe_numbers(report.scores),
        "signature": report.signature,
        "notes": list(report.notes),
        "documents": [
            {name: getattr(document, name) for name in _DOCUMENT_KEYS}
            | safe_numbers(document.reference_scores)
            for document in report.documents
        ],
    }
