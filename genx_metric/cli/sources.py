"""What a command's inputs name: files, URLs, Hub data sets, and pipes, which are read once."""

import argparse
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from genx_metric._utils.locations import HUB_PREFIX, Place, is_hub_name, locate
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from genx_metric.api.benchmark_list import BenchmarkSources
    from genx_metric.inputs.files import File

STDIN = "-"
FORMATS = ("txt", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "xlsx", "zip")

_HUB_NAME = re.compile(r"(\w[\w-]*)/\w[\w.-]*(:[\w.-]+)?(@.+)?")
_STDIN_NAMES = (STDIN, "/dev/stdin", "/dev/fd/0")
_INPUTS = (
    "predictions",
    "test",
    "models",
    "corpus",
    "existing",
    "baseline",
    "holdout",
    "prompts",
    "references",
    "inputs",
    "samples",
)
_COPIES: ContextVar[tuple[dict[str, "File"], str | None]] = ContextVar("pipes")


def source(names: str | list[str] | None, *, stream: bool = False) -> Any:
    """Open what an argument names, or a list if it was repeated. A `stream` is not downloaded."""
    if names is None:
        return None
    distinct = dict.fromkeys([names] if isinstance(names, str) else names)
    found = [_source(name, stream) for name in distinct]
    return found if len(found) > 1 else found[0]


def add_benchmarks(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `benchmarks` reads."""
    parser.add_argument(
        "--against",
        action="append",
        metavar="[NAME=]SOURCE[#COLUMN,COLUMN]",
        help="a benchmark: a name from `genx benchmarks`, a file, a folder, an evaluation's log or "
        f"an {HUB_PREFIX} data set; repeat it for more",
    )
    parser.add_argument(
        "--suite",
        action="append",
        metavar="FILE",
        help='a TOML file of benchmarks, such as against = ["gsm8k", "ours=quiz.jsonl"]',
    )


def benchmarks(args: argparse.Namespace) -> Any:
    """Give what `--against` and `--suite` list, columns included, as the library's `against`."""
    if not (listed := _listed_benchmarks(args)):
        raise InputError(
            "Name a benchmark, as in --against gsm8k or --against quiz=quiz.jsonl, or give --suite."
        )
    return {
        name: own._replace(content=source(os.fspath(cast(Place, own.content))))
        if own.content
        else own
        for name, own in listed.items()
    }


def test_set(name: str, column: str | None) -> Any:
    """Open a test set, which may be a benchmark by name."""
    from genx_metric.api.benchmarks import open_test_set

    return source(name) if (opened := open_test_set(name, column)) is name else opened


def paths_in_use(args: argparse.Namespace) -> list[str | Path]:
    """List the paths and globs that a command reads, which no output may touch."""
    paths: list[str | Path] = []
    for name in _input_names(args):
        if is_hub_name(name):  # It may be a local folder.
            folder = re.split("[:@]", name.removeprefix(HUB_PREFIX))[0]
            paths += [folder] if os.access(folder, os.F_OK) else []
        else:
            paths.append("/dev/stdin" if name == STDIN else name)
    return paths


def _source(name: str, stream: bool) -> object:
    if is_pipe(name):
        return _piped_file(name)
    if not is_hub_name(name):
        _refuse_bare_hub_name(name)
        return locate(name)
    from genx_metric.inputs.hub import open_hub_name

    return open_hub_name(name, stream=stream)


def _refuse_bare_hub_name(name: str) -> None:
    from genx_metric.inputs.formats import named_format

    found = _HUB_NAME.fullmatch(name)
    if found and not os.access(found[1], os.F_OK) and not named_format(Path(name)):
        raise InputError(
            f"There is no file or folder {name!r}. Check the path; for a data set on the Hub, "
            f"write {HUB_PREFIX}OWNER/NAME@SPLIT, as in {HUB_PREFIX}{name}"
            + ("" if found[3] else "@train")
        )


def _input_names(args: argparse.Namespace) -> list[str]:
    """Every argument that names texts to read."""
    values = (getattr(args, name, None) or [] for name in _INPUTS)
    names = [name for value in values for name in ([value] if isinstance(value, str) else value)]
    if listed := _listed_benchmarks(args):
        from genx_metric.api.benchmark_list import benchmark_paths

        suites = {own.suite for own in listed.values()}
        paths = [path for path in benchmark_paths(listed) if path not in suites]
        # One pipe may serve two benchmarks, since its copy is kept.
        names += dict.fromkeys([*map(os.fspath, paths), *(args.suite or ())])
    return names


def _listed_benchmarks(args: argparse.Namespace) -> "BenchmarkSources":
    """They are kept in `args`, since a suite may come through a pipe."""
    if not (getattr(args, "against", None) or getattr(args, "suite", None)):
        return {}
    if "_benchmarks" not in args:
        from genx_metric.api.benchmark_list import by_name, named_source, read_suite

        suites = [pair for path in dict.fromkeys(args.suite or ()) for pair in read_suite(path)]
        args._benchmarks = by_name([*suites, *map(named_source, args.against or ())])
    return args._benchmarks


@contextmanager
def keeping_pipes(args: argparse.Namespace) -> Iterator[None]:
    """Refuse a pipe that is named twice, and keep each one's copy while the command runs."""
    pipes = [STDIN if n in _STDIN_NAMES else n for n in _input_names(args) if is_pipe(n)]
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
    """Whether a name stands for standard input or another pipe."""
    try:
        return name in _STDIN_NAMES or stat.S_ISFIFO(Path(name).stat().st_mode)
    except (OSError, ValueError):
        return False


def _piped_file(name: str) -> "File":
    """A copy of all that comes through the pipe."""
    from genx_metric.inputs.files import File, reading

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
