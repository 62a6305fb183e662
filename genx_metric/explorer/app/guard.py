"""Rejects oversized and unsafe HTTP requests before they reach Gradio."""

import json
import re

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from genx_metric.errors import InputError
from genx_metric.explorer.app.limits import REMEDY, AppLimits, mebibytes
from genx_metric.explorer.app.uploads import Uploads

_API = "/gradio_api/"
# The rest of Gradio's API serves stored files, relays other sites, or writes sessions to disk.
_USED = re.compile(
    r"(app_id|call|cancel|heartbeat|info|openapi\.json|queue|reset|run|startup-events"
    r"|upload|upload_progress)(/|$)"
)
_ENVELOPE_BYTES = 10_000


class Guard:
    """ASGI middleware that bounds each request's size, and the files that it may name."""

    def __init__(self, app: ASGIApp, limits: AppLimits, uploads: Uploads) -> None:
        self._app = app
        self._limits = limits
        self._uploads = uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                receive = await self._check(Request(scope, self._counted(receive)))
            except HTTPException as refusal:
                # Gradio's page reads one key, and its Python client the other.
                content = {"error": refusal.detail, "detail": refusal.detail}
                return await JSONResponse(content, refusal.status_code)(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _check(self, request: Request) -> Receive:
        _, is_api, route = request.scope["path"].partition(_API)
        if is_api and not _USED.match(route):
            raise HTTPException(404, "This app does not offer that.")
        if request.method != "POST":
            return request.receive
        self._check_size(int(request.headers.get("Content-Length", 0)))
        if route == "upload":
            if self._uploads.size() >= self._limits.stored_bytes:
                raise HTTPException(507, "The server's room for uploads is full. Try again later.")
            return request.receive
        body = await request.body()
        try:
            json.loads(body or "null", object_hook=self._check_file)
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, "The request is not valid JSON.") from error
        return _replaying(body, request.receive)

    def _check_size(self, size: int) -> None:
        if size > self._limits.upload_bytes + _ENVELOPE_BYTES:
            most = mebibytes(self._limits.upload_bytes)
            raise HTTPException(413, f"That is more than the limit of {most}. {REMEDY}")

    def _check_file(self, value: dict[str, object]) -> None:
        """Gradio takes an object with a `path` for a file, and downloads it if it is a URL."""
        if isinstance(path := value.get("path"), str):
            try:
                self._uploads.check(path)
            except InputError as error:
                raise HTTPException(400, str(error)) from error

    def _counted(self, receive: Receive) -> Receive:
        """Count the body's bytes as they arrive, since Content-Length may be missing."""
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return counting


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
