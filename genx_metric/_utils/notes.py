"""Notes: what a reader must know before trusting a result. The result repeats each of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from genx_metric.errors import warn

_notes: ContextVar[list[str] | None] = ContextVar("genx_result_notes", default=None)


@contextmanager
def collecting_notes(*, inherit: bool = True) -> Iterator[list[str]]:
    """Gather the block's notes, by default after those of the block around it."""
    notes = list(_notes.get() or ()) if inherit else []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


def note(message: str, *, quiet: bool = False) -> None:
    """Add a note to the result that is being made, and warn unless the caller chose this."""
    if (notes := _notes.get()) is not None:
        if message in notes:
            return
        notes.append(message)
    if not quiet:
        warn(message)
