"""Open saved reports, or the demo, in an app that also scores pasted and uploaded texts."""

import argparse
import sys
from typing import TYPE_CHECKING

from genx_metric._utils.locations import Place, locate
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from genx_metric.results.report import Report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reports",
        nargs="*",
        type=locate,
        metavar="REPORT",
        help="a file from `genx score --save`; several overlay in one plot (default: the demo)",
    )
    parser.add_argument(
        "--port", type=int, help="the port on 127.0.0.1 (default: the first free one from 7860)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--no-limits", action="store_true", help="lift the public Space's limits on size and time"
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric.explorer.app import LIFTED, PUBLIC, serve, wait_for_interrupt

    if args.port is not None and not 0 < args.port < 2**16:
        raise InputError(f"--port is {args.port}. Give a number from 1 to 65535.")
    reports = _load(args.reports) or None
    print("Starting the explorer…", file=sys.stderr)
    with serve(reports, limits=LIFTED if args.no_limits else PUBLIC, port=args.port) as app:
        wait_for_interrupt(lambda: _announce(app.url, browser=not args.no_browser))
    return 0


def _announce(url: str, *, browser: bool) -> None:
    import webbrowser

    print(f"The explorer is at {url} (Ctrl-C stops it)", flush=True)
    if browser:
        webbrowser.open(url)


def _load(paths: list[Place]) -> dict[str, "Report"]:
    """Reports by their files' names, or by their paths where names repeat."""
    from genx_metric.results.report import Report

    paths = list(dict.fromkeys(paths))
    names = [path.name.removesuffix(".gz").removesuffix(".json") for path in paths]
    return {
        name if names.count(name) == 1 else str(path): Report.load(path)
        for name, path in zip(names, paths, strict=True)
    }
