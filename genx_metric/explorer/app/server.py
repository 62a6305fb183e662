"""Starting the app, tidying up while it runs, and stopping it."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.util import find_spec
from threading import Event, Thread
from time import sleep
from typing import Any

from genx_metric import demo
from genx_metric.errors import InputError, missing_extra
from genx_metric.explorer.app.limits import LIFTED, PUBLIC, AppLimits
from genx_metric.explorer.app.results import PAYLOAD, Result
from genx_metric.explorer.app.uploads import private_uploads
from genx_metric.explorer.app.workshop import Workshop
from genx_metric.results.report import Report

LOOPBACK = "127.0.0.1"

_DEMO_TITLE = "Demo: generations against a small corpus of model-written fiction"
_SWEEP_SECONDS = 30


@dataclass(frozen=True)
class Running:
    url: str
    workshop: Workshop
    page: Any
    """Gradio's Blocks."""


@contextmanager
def serve(
    reports: Mapping[str, Report] | None = None,
    *,
    limits: AppLimits = PUBLIC,
    host: str = LOOPBACK,
    port: int | None = None,
) -> Iterator[Running]:
    """Run the app during the block, opening on `reports` or else on the demo.

    Gradio has one upload folder for a whole process, so run one app at a time.
    """
    if find_spec("gradio") is None:
        raise missing_extra("The app", "space")
    opening = _opening(reports)
    with private_uploads() as uploads, closing(Workshop(opening, limits, uploads)) as workshop:
        page = _launch(workshop, host, port)
        stopping = Event()
        Thread(target=_keep_tidy, args=(workshop, page, stopping), daemon=True).start()
        try:
            yield Running(page.local_url, workshop, page)
        finally:
            stopping.set()
            page.close(verbose=False)


def wait_for_interrupt(announce: Callable[[], object]) -> None:
    """Announce the app, and return at Ctrl-C or SIGTERM, so that either deletes the uploads."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            announce()
            while True:
                sleep(1)
    finally:
        signal.signal(signal.SIGTERM, before)


def _opening(reports: Mapping[str, Report] | None) -> Result:
    if reports is None:
        result = Result(demo.demo_reports(), _DEMO_TITLE)
    else:
        result = Result(reports, f"Saved report{'s' * (len(reports) > 1)}: {', '.join(reports)}")
    result.file(PAYLOAD)
    return result


def _launch(workshop: Workshop, host: str, port: int | None) -> Any:
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from genx_metric.explorer.app.guard import Guard
    from genx_metric.explorer.app.page import STATIC, build_page
    from genx_metric.explorer.app.routes import routes
    from genx_metric.explorer.app.theme import theme

    # Or Gradio tabulates its last 10,000 events after each one, for a page that is switched off.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))
    limits, page = workshop.limits, build_page(workshop)
    middleware = [Middleware(Guard, limits=limits, uploads=workshop.uploads)]
    if host == LOOPBACK:  # Or a web site could point its own name here, and read the reports.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=[host, "localhost"]))
    try:
        page.launch(
            server_name=host,
            server_port=port,
            app_kwargs={"routes": routes(workshop), "middleware": middleware},
            max_file_size=None if limits == LIFTED else limits.upload_bytes,
            state_session_capacity=limits.visitors,
            theme=theme(),
            css_paths=STATIC / "page.css",
            favicon_path=STATIC / "icon.svg",
            footer_links=["api"],
            prevent_thread_lock=True,
            quiet=True,
            # Stated, because Gradio's environment variables could turn each of them on.
            **dict.fromkeys(("share", "inline", "ssr_mode", "mcp_server", "pwa"), False),
            enable_monitoring=False,
            run_history=False,
        )
    except OSError as error:
        which = f"Port {port} is not free" if port else "No port is free"
        raise InputError(f"{which} on {host}. Choose another with --port.") from error
    return page


def _keep_tidy(workshop: Workshop, page: Any, stopping: Event) -> None:
    seconds = workshop.limits.kept_seconds
    while not stopping.wait(min(_SWEEP_SECONDS, seconds)):
        workshop.uploads.sweep(seconds)
        workshop.visitors.sweep()
        _drop_idle_sessions(page.state_holder, datetime.now() - timedelta(seconds=seconds))


def _drop_idle_sessions(sessions: Any, oldest: datetime) -> None:
    """Gradio keeps the last value of every box, pasted texts too, and has no setting for that."""
    with sessions.lock:
        for session, used in list(sessions.time_last_used.items()):
            if used < oldest:
                sessions.session_data.pop(session, None)
                sessions.time_last_used.pop(session, None)
