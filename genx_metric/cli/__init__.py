"""The `genx` command: the only code that prints or exits.

Each command is a module with `configure` and `run`, whose docstring is its help. It imports the
library inside `run`, so that `genx --help` starts quickly.
"""

import argparse
import atexit
import gc
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from genx_metric._utils.memory import rare_collections
from genx_metric._version import __version__
from genx_metric.cli.arguments import CommandParser
from genx_metric.cli.sources import keeping_pipes
from genx_metric.cli.streams import PipeClosedError, announce, guarded_streams, showing_warnings
from genx_metric.errors import GenxError

_COMMANDS = (
    "demo",
    "score",
    "index",
    "cache",
    "explore",
    "compare",
    "benchmarks",
    "contamination",
    "decontaminate",
    "override",
    "dedupe",
    "extract",
    "impact",
    "card",
)
_BAD_INPUT, _BUG, _INTERRUPTED, _PIPE_CLOSED = 2, 70, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    The status is 0 when done, 1 only past `--fail-above` or with `--fail-on-secrets`, 2 for bad
    input or an output that cannot be written, 3 when a gate cannot tell, and 70 for our own fault.
    """
    if argv is None:  # The process ends with it, and a last collection of garbage takes 0.3 s.
        atexit.register(gc.freeze)
    with guarded_streams():
        try:
            try:
                return _run(argv)
            finally:
                sys.stdout.flush()
        except SystemExit as stop:
            if stop.code in (None, 0, _BAD_INPUT):  # from argparse
                raise
            return _report_bug()
        except KeyboardInterrupt:
            print("\ngenx: interrupted", file=sys.stderr)
            return _INTERRUPTED
        except PipeClosedError:  # as after `genx score ... | head`
            return _PIPE_CLOSED
        except GenxError as error:
            announce("error", error)
            return _BAD_INPUT
        except MemoryError:
            announce("error", "There is not enough memory. Free some, or give less input.")
            return _BAD_INPUT
        except BaseException:  # A panic in a Rust library is no `Exception`.
            return _report_bug()


def _run(argv: Sequence[str] | None) -> int:
    with _plain_interrupts(), showing_warnings(), rare_collections():
        args = _parser().parse_args(argv)
        sys.stdout.write("")  # If it is closed, say so before the work.
        with keeping_pipes(args):
            return args.run(args)


def _report_bug() -> int:
    announce("internal error", traceback.format_exc())
    return _BUG


@contextmanager
def _plain_interrupts() -> Iterator[None]:
    """Native code can turn Ctrl-C into another error, as NumPy does while it is imported."""
    pressed = []

    def interrupt(*_: object) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_default or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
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
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=CommandParser
    )
    for name in _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        # Abbreviated flags would stop working whenever a flag is added.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser
