"""The app's own routes: the view's source, each job's status, and each result's files.

Reports go this way because Gradio would keep a copy of each, in memory or on disk, with no limit.
Jobs do because Gradio's stream of events does not survive a lost connection.
"""

import gzip
import json
import os

from anyio import Lock, to_thread
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.updates import status_of
from genx_metric.render import view_module

_GONE = "This report is no longer on the server. Score the texts again, or reload the page."
_PRIVATE = {
    "Cache-Control": "no-store",
    "Content-Disposition": "attachment",
    "X-Content-Type-Options": "nosniff",
}


def routes(service: ScoringService) -> list[Route]:
    build_lock = Lock()

    async def view(_: Request) -> Response:
        return Response(view_module(), media_type="text/javascript")

    async def file(request: Request) -> Response:
        result, name = service.result(request.path_params["token"]), request.path_params["name"]
        if result and name in result.attachments and result.attachments[name].path.is_file():
            path = result.attachments[name].path
            os.utime(path)
            return FileResponse(path, headers=_PRIVATE, media_type="application/octet-stream")
        if result is None or not result.offers(name):
            return PlainTextResponse(_GONE, 404)
        if name not in result.files:
            async with build_lock:
                await to_thread.run_sync(result.file, name)
        content, headers = result.files[name], {**_PRIVATE, "Content-Encoding": "gzip"}
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            content, headers = await to_thread.run_sync(gzip.decompress, content), _PRIVATE
        return Response(content, headers=headers, media_type="application/octet-stream")

    async def job(request: Request) -> Response:
        if (found := service.visitors.job(request.path_params["token"])) is None:
            return PlainTextResponse(_GONE, 404)
        session, job = found
        if (action := request.path_params.get("action")) == "stop":
            job.stop()
        elif action == "leave":
            service.visitors.forget(session)
        # `JSONResponse` cannot encode the lone surrogates that an error may quote.
        return Response(json.dumps(status_of(service, job)), 200, _PRIVATE, "application/json")

    return [
        Route("/genx/view.js", view),
        Route("/genx/results/{token}/{name}", file),
        Route("/genx/jobs/{token}", job),
        Route("/genx/jobs/{token}/{action}", job, methods=["POST"]),
    ]
