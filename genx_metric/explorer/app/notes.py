"""Sends each warning to the visitor whose input caused it, and not to the server's log.

`warnings.catch_warnings` is shared by all threads, so it would mix visitors up.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from genx_metric.errors import GenxWarning

_notes: ContextVar[list[str] | None] = ContextVar("genx_notes", default=None)
_show_as_usual = warnings.showwarning


@contextmanager
def collect_warnings(notes: list[str]) -> Iterator[None]:
    """Append this thread's `GenxWarning`s to `notes`."""
    # By default a warning shows once, and a second visitor would miss it.
    warnings.simplefilter("always", GenxWarning)
    warnings.showwarning = _show
    token = _notes.set(notes)
    try:
        yield
    finally:
        _notes.reset(token)


def _show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
    notes = _notes.get()
    if notes is not None and issubclass(category, GenxWarning):
        notes.append(str(message))
    else:
        _show_as_usual(message, category, *place, **more)
