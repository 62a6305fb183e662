"""The `genx` command: the only code that prints or exits."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from genx_metric._version import __version__
from genx_metric.errors import GenxError, GenxWarning

_COMMANDS = ("demo", "score", "index", "explore", "compare", "contamination", "dedupe")
_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when done, 1 past `--fail-above`, and 2 for bad input."""
    try:
        args = _parser().parse_args(argv)
        with warnings.catch_warnings():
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
