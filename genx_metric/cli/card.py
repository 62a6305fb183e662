"""Turn the --json output of other commands into a section for a model card."""

import argparse
import os
import sys

from genx_metric._utils.locations import locate
from genx_metric.cli import sources
from genx_metric.cli.streams import tell
from genx_metric.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        metavar="RESULT",
        help="what score, decontaminate, contamination, impact or extract printed with --json, "
        "or - for standard input",
    )
    parser.add_argument(
        "--into",
        type=locate,
        metavar="README",
        help="replace this command's own section of that file, or append it (default: print it)",
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric._utils.atomic import atomic_write
    from genx_metric.inputs.guard import guard_output
    from genx_metric.results.card import card_section, read_entry, with_section

    names = dict.fromkeys(args.results)
    shown = {name: "Standard input" if name == sources.STDIN else name for name in names}
    section = card_section([read_entry(_read(name), shown[name]) for name in names])
    if args.into is None:
        sys.stdout.write(section)
        return 0
    guard_output(args.into, [name for name in names if name != sources.STDIN], name="--into")
    readme = args.into.expanduser()
    before = _read(os.fspath(readme.absolute())) if readme.exists() else b""
    after = with_section(before, section, str(args.into))
    if after != before:
        with atomic_write(readme) as file:
            file.write(after)
    tell(f"Wrote the section into {args.into}" if after != before else f"{args.into} is up to date")
    return 0


def _read(name: str) -> bytes:
    if name == sources.STDIN:
        return sys.stdin.buffer.read() if sys.stdin else b""
    try:
        return locate(name).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
