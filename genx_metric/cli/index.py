"""Index a corpus once, to pass its folder as --corpus later. A stopped build resumes."""

import argparse
import shlex
from typing import TYPE_CHECKING, Any

from genx_metric._utils.locations import Place, locate
from genx_metric.cli import arguments, sources
from genx_metric.cli.streams import printable
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from genx_metric.api.index import Index


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=arguments.SOURCE_HELP)
    parser.add_argument(
        "--output",
        "-o",
        type=locate,
        required=True,
        metavar="DIR",
        help="the index's folder; an index that is there is replaced",
    )
    parser.add_argument(
        "--add", action="store_true", help="append CORPUS to the index that is in the folder"
    )
    arguments.add_columns(parser, "the corpus")
    group = arguments.add_encoding(parser, cache=False)
    group.add_argument(
        "--ray", metavar="ADDRESS", help="split and encode on a Ray cluster: HOST:PORT, or auto"
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.index import Index
    from genx_metric.inputs.guard import guard_output
    from genx_metric.results.wording import counted

    guard_output(args.output, sources.paths_in_use(args), name="--output", is_folder=True)
    with arguments.flag_names(args):
        index = (_add if args.add else Index.build)(
            sources.source(args.corpus),
            output=args.output,
            ray=args.ray,
            **arguments.options(args),
        )
    size = (
        f"{counted(len(index), 'document')} ({counted(index.sentence_count, 'distinct sentence')})"
    )
    lines = [f"{args.output} now has {size}" if args.add else f"Indexed {size} in {args.output}"]
    if index.search == "approximate":
        lines.append(f"Its search is approximate, with a recall of {index.recall:.1%} on a sample.")
    if index.search == "sketch":
        lines.append("It is a sketch: scoring encodes the sentences that it needs, and keeps them.")
    lines.append(f"Next: genx score PREDICTIONS --corpus {shlex.quote(str(args.output))}")
    print(*map(printable, lines), sep="\n")
    return 0


def _add(corpus: Any, *, output: Place, **options: Any) -> "Index":
    from genx_metric.api.index import Index
    from genx_metric.index.remote import index_lock
    from genx_metric.index.storage import is_index_folder

    if fixed := [
        f"--{name}" for name in ("language", "search", "sketch", "turns") if name in options
    ]:
        raise InputError(f"With --add, an index keeps its own settings. Leave out {fixed[0]}.")
    if not is_index_folder(output):
        raise InputError(f"There is no index in {output} to add to. Leave out --add to build one.")
    # The lock comes before the loading, so that commands that run at once take turns.
    with index_lock(output):
        loading = {name: options.pop(name, None) for name in ("encoder", "device")}
        return Index.load(output, **loading).add(corpus, output=output, **options)
