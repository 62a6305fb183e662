"""Plain lines on standard output and error: JSON, warnings, notes and errors.

A stream that is full or closed must not pass for a failed gate, and no note is printed twice.
"""

import io
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO, cast

from genx_metric.errors import GenxWarning, StorageError

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_told: set[str] = set()


def printable(value: object) -> str:
    """Write a value as one line, with control characters and direction overrides spelt out."""
    line = re.sub(r"[\t\n\r\u2028\u2029]+", " ", str(value))
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def print_json(value: object) -> None:
    """Print one strict JSON value, with null for NaN."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None)))


def tell(message: str) -> None:
    """Print a remark on standard error, where it does not disturb a pipe."""
    print(printable(message), file=sys.stderr)


def announce(kind: str, message: object) -> None:
    """Print a message of some kind, such as an error, with its secrets masked."""
    from genx_metric.text.secrets import mask_secrets

    lines = map(printable, mask_secrets(str(message)).splitlines())
    print(f"genx: {kind}: " + "\n".join(lines), file=sys.stderr)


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


class PipeClosedError(Exception):
    """The reader of standard output has gone. No `OSError`, on which rich would exit with 1."""


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Make a failure of standard output our own error, and one of standard error harmless."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Characters that its encoding lacks are escaped, not fatal.
        sys.stdout.reconfigure(errors="backslashreplace")
    with (
        redirect_stdout(cast(TextIO, _Guarded(sys.stdout, _fail))),
        redirect_stderr(cast(TextIO, _Guarded(sys.stderr, lambda _: None))),
    ):
        yield


def _fail(error: OSError) -> None:
    if isinstance(error, BrokenPipeError):
        raise PipeClosedError from error
    raise StorageError(
        f"Cannot write to standard output: {error.strerror or error}. "
        "Send it to a terminal, or to a file on a disk with room."
    ) from error


class _Guarded:
    def __init__(self, stream: TextIO | None, on_error: Callable[[OSError], None]) -> None:
        self._stream, self._on_error = stream or _Closed(), on_error

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            # Python flushes once more when it exits, and would fail again with a status of its own.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
            self._on_error(error)


class _Closed(io.StringIO):
    def write(self, text: str) -> int:
        raise OSError("it is closed")
