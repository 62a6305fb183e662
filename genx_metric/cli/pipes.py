"""Standard input and other pipes, which can be read only once."""

import argparse
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from genx_metric.errors import InputError

if TYPE_CHECKING:
    from genx_metric.inputs.files import File

STDIN = "-"
FORMATS = ("txt", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "xlsx", "zip")

_STDIN_NAMES = (STDIN, "/dev/stdin", "/dev/fd/0")
_INPUTS = (
    "predictions",
    "test",
    "models",
    "corpus",
    "baseline",
    "holdout",
    "prompts",
    "references",
    "inputs",
)
_COPIES: ContextVar[tuple[dict[str, "File"], str | None]] = ContextVar("pipes")


def input_names(args: argparse.Namespace) -> list[str]:
    """Every argument that names texts to read."""
    values = (getattr(args, name, None) or [] for name in _INPUTS)
    return [name for value in values for name in ([value] if isinstance(value, str) else value)]


@contextmanager
def keeping_pipes(args: argparse.Namespace) -> Iterator[None]:
    """Refuse a pipe that is named twice, and keep each one's copy while the command runs."""
    pipes = [STDIN if n in _STDIN_NAMES else n for n in input_names(args) if is_pipe(n)]
    if repeated := [name for name in pipes if pipes.count(name) > 1]:
        raise InputError(
            f"{_shown(repeated[0])} is named twice, and can be read only once. "
            "Save it to a file, and name that."
        )
    format_name = getattr(args, "stdin_format", None)
    if format_name and not pipes:
        raise InputError("--stdin-format is for - and for pipes. A file's ending gives its format.")
    token = _COPIES.set(({}, format_name))
    try:
        yield
    finally:
        _COPIES.reset(token)


def is_pipe(name: str) -> bool:
    try:
        return name in _STDIN_NAMES or stat.S_ISFIFO(Path(name).stat().st_mode)
    except (OSError, ValueError):
        return False


def piped_file(name: str) -> "File":
    """A copy of all that comes through the pipe."""
    from genx_metric.inputs.files import File
    from genx_metric.inputs.streams import reading

    copies, format_name = _COPIES.get()
    if name in copies:
        return copies[name]
    ending = f".{format_name}" if format_name and not Path(name).suffix else ""
    if name not in _STDIN_NAMES:
        with reading(name, "a pipe"), Path(name).open("rb") as pipe:
            copies[name] = File.from_pipe(pipe, name, ending)
    elif sys.stdin is None:
        raise InputError("Standard input is closed. Pipe the texts in, or name a file.")
    else:
        copies[name] = File.from_pipe(sys.stdin.buffer, _shown(STDIN), ending)
    return copies[name]


def _shown(name: str) -> str:
    return "standard input" if name == STDIN else name
