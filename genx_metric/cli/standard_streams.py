"""Standard output and error that are full or closed, which must not pass for a failed gate."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO, cast

from genx_metric.errors import StorageError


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
