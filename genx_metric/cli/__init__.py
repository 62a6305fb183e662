"""The `genx` command: the only code that prints or exits."""

import argparse
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from genx_metric._version import __version__
from genx_metric.errors import GenxError, GenxWarning

_COMMANDS = ("demo", "score", "index", "explore", "compare", "contamination", "dedupe")
_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when done, 1 past `--fail-above`, and 2 for bad input."""
    try:
        with _plain_interrupts(), warnings.catch_warnings():
            args = _parser().parse_args(argv)
            warnings.simplefilter("default", GenxWarning)
            warnings.showwarning = _show_warning
            status = args.run(args)
        sys.stdout.flush()
    except GenxError as error:
        _tell("error", error)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("\ngenx: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # as after `genx score ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return status


@contextmanager
def _plain_interrupts() -> Iterator[None]:
    """Native code can turn Ctrl-C into another error, as NumPy does while it is imported."""
    pressed = []

    def note(*_: object) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_default or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield
    except Exception as error:
        if pressed:
            raise KeyboardInterrupt from error
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="genx",
        description="How much of a text generator's output is copied from its training data, "
        "and from where. Try `genx demo`.",
    )
    parser.add_argument("--version", action="version", version=f"genx {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        # Abbreviated flags would stop working whenever a flag is added.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _tell("warning", message)


def _tell(kind: str, message: object) -> None:
    from genx_metric.cli.terminal import printable

    lines = map(printable, str(message).splitlines())
    print(f"genx: {kind}: " + "\n".join(lines), file=sys.stderr)
