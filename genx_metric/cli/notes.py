"""Warnings, errors and notes on standard error. No note is printed twice."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from genx_metric.errors import GenxWarning

_told: set[str] = set()


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Print the block's warnings plainly, and remember them for `tell_notes`."""
    _told.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("default", GenxWarning)
        warnings.showwarning = _show_warning
        yield


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _told.add(str(message))
    announce("warning", message)


def tell_notes(notes: Iterable[str], about: str = "") -> None:
    """Print the notes of a result that have not been warnings. `about` names the result."""
    for note in notes:
        if note not in _told:
            announce("note", f"{about}: {note}" if about else note)


def announce(kind: str, message: object) -> None:
    """Print a message of some kind, such as an error, with its secrets masked."""
    from genx_metric.cli.terminal import printable
    from genx_metric.text.secrets import mask_secrets

    lines = map(printable, mask_secrets(str(message)).splitlines())
    print(f"genx: {kind}: " + "\n".join(lines), file=sys.stderr)
