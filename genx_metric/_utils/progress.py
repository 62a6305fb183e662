"""Telling whoever waits how far a long step has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any

Progress = bool | Callable[[str, int, int], object]
"""Bars on standard error or none, or a function of a step's name, its count and its total.

Where the total is not known beforehand, the function gets the count in its place."""

_listener: ContextVar[Progress] = ContextVar("genx_progress", default=True)
_QUIET_SECONDS = 1.5


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Send the progress of the steps inside the block to `progress`."""
    token = _listener.set(progress)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def step(name: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Give a function that counts finished work. A step that ends quickly shows no bar."""
    listener, started = _listener.get(), monotonic()
    done = 0
    bar: Any = None

    def advance(count: int) -> None:
        nonlocal done, bar
        done += count
        if callable(listener):
            listener(name, done, done if total is None else total)
        elif bar is not None:
            bar.update(count)
        elif listener and _is_slow(monotonic() - started, done, total):
            bar = _open_bar(name, done, total, unit)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def notify(message: str) -> None:
    """Write a line beside the bars, if they are shown."""
    if _listener.get() is True and sys.stderr is not None:
        from tqdm.auto import tqdm

        tqdm.write("".join(c if c.isprintable() else "\ufffd" for c in message), file=sys.stderr)


def _is_slow(seconds: float, done: int, total: int | None) -> bool:
    seconds_left = seconds if total is None else seconds * (total - done) / max(1, done)
    return min(seconds, seconds_left) > _QUIET_SECONDS


def _open_bar(name: str, done: int, total: int | None, unit: str) -> Any:
    from tqdm.auto import tqdm

    watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    return tqdm(
        desc=name,
        initial=done,
        total=total,
        unit="B" if unit == "bytes" else f" {unit}",
        unit_scale=unit == "bytes",
        leave=False,
        smoothing=0.02,
        mininterval=0.2 if watched else 5,
        maxinterval=30,
    )
