"""Index a corpus once, to pass its folder as --corpus later."""

import argparse
from pathlib import Path

from genx_metric.cli import arguments


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help=arguments.SOURCE_HELP)
    parser.add_argument(
        "--output", "-o", type=Path, required=True, metavar="DIR", help="the index's folder"
    )
    arguments.add_columns(parser, "the corpus")
    arguments.add_encoding(parser, cache=False)


def run(args: argparse.Namespace) -> int:
    from genx_metric.cli.terminal import counted, open_console, printable
    from genx_metric.index import Index
    from genx_metric.index.storage import check_destination
    from genx_metric.inputs.guard import guard_output

    guard_output(args.output, [args.corpus], name="--output", is_folder=True)
    check_destination(args.output)
    with arguments.flag_names(args):
        index = Index.build(arguments.source(args.corpus), **arguments.options(args))
    index.save(args.output)
    size = (
        f"{counted(len(index), 'document')} ({counted(index.sentence_count, 'distinct sentence')})"
    )
    console = open_console()
    console.print(printable(f"Indexed {size} in {args.output}"), soft_wrap=True)
    console.print(printable(f"Next: genx score PREDICTIONS --corpus {args.output}"), soft_wrap=True)
    return 0
