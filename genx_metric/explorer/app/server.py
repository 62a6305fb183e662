"""Starts the app, deletes expired data while it runs, and stops it."""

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
from typing import TYPE_CHECKING

from genx_metric import demo
from genx_metric.errors import InputError, missing_extra
from genx_metric.explorer.app.jobs import PAYLOAD, Result
from genx_metric.explorer.app.limits import LIFTED, PUBLIC, AppLimits
from genx_metric.explorer.app.service import ScoringService
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.uploads import private_uploads
from genx_metric.results.report import Report

if TYPE_CHECKING:  # Gradio is an optional extra.
    from gradio import Blocks
    from gradio.state_holder import StateHolder

LOOPBACK = "127.0.0.1"

_DEMO_TITLE = "Demo: generations against a small corpus of model-written texts"
_SWEEP_SECONDS = 30


@dataclass(frozen=True)
class Running:
    """The app that `serve` has started."""

    url: str
    service: ScoringService
    page: "Blocks"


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

    Args:
        reports: The reports that every visitor sees first, by name.
        limits: How much one visitor may ask.
        host: The address to listen on.
        port: By default, the first free one from 7860.

    Returns:
        A context manager for the running app, whose `url` is its address.

    Example:
        with serve(limits=AppLimits(corpus_sentences=50_000)) as app:
            wait_for_interrupt(lambda: print(app.url))
    """
    if not (find_spec("gradio") and find_spec("babel")):
        raise missing_extra("The app", "space")
    opening = _opening(reports)
    with private_uploads() as uploads, closing(ScoringService(opening, limits, uploads)) as service:
        page = _launch(service, host, port)
        stopping = Event()
        Thread(target=_sweep_until_stopped, args=(service, page, stopping), daemon=True).start()
        try:
            yield Running(page.local_url, service, page)
        finally:
            stopping.set()
            page.close(verbose=False)


def wait_for_interrupt(announce: Callable[[], object]) -> None:
    """Announce the app, and return at Ctrl-C or SIGTERM, so that either deletes the uploads.

    Args:
        announce: Called once both signals are handled, as to print the app's address.
    """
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
        result = Result(demo.demo_reports(), _DEMO_TITLE, Settings())
    else:
        result = Result(reports, f"Saved report{'s' * (len(reports) > 1)}: {', '.join(reports)}")
    result.file(PAYLOAD)
    return result


def _launch(service: ScoringService, host: str, port: int | None) -> "Blocks":
    from starlette.middleware import Middleware
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from genx_metric.explorer.app.cards import STATIC
    from genx_metric.explorer.app.guard import Guard
    from genx_metric.explorer.app.page import build_page, theme
    from genx_metric.explorer.app.routes import page_routes

    # Otherwise Gradio summarises its last 10,000 events after each one, for its monitoring page.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))
    limits, page = service.limits, build_page(service)
    middleware = [Middleware(Guard, limits=limits, uploads=service.uploads)]
    if host == LOOPBACK:  # Against DNS rebinding, by which a web site could read the reports.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=[host, "localhost"]))
    try:
        page.launch(
            server_name=host,
            server_port=port,
            app_kwargs={"routes": page_routes(service), "middleware": middleware},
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


def _sweep_until_stopped(service: ScoringService, page: "Blocks", stopping: Event) -> None:
    seconds = service.limits.kept_seconds
    while not stopping.wait(min(_SWEEP_SECONDS, seconds)):
        service.uploads.sweep(seconds)
        service.visitors.sweep()
        _drop_idle_sessions(page.state_holder, datetime.now() - timedelta(seconds=seconds))


def _drop_idle_sessions(sessions: "StateHolder", oldest: datetime) -> None:
    """Gradio keeps the last value of every box, pasted texts too, and has no setting for that."""
    with sessions.lock:
        for session, used in list(sessions.time_last_used.items()):
            if used < oldest:
                sessions.session_data.pop(session, None)
                sessions.time_last_used.pop(session, None)
