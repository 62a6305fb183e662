"""Drop the documents that repeat earlier ones in a corpus."""

import argparse

from genx_metric.cli import arguments, sources
from genx_metric.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=arguments.SOURCE_HELP)
    parser.add_argument(
        "--against",
        action="append",
        dest="existing",
        metavar="SOURCE",
        help="also drop the rows that repeat one of this existing set, which is only read; "
        "repeat it for more",
    )
    arguments.add_columns(parser, "the corpus")
    arguments.add_encoding(parser, sketch=False)
    arguments.add_matching(parser, has_baseline=False).add_argument(
        "--wording-only",
        action="store_true",
        help="load no model (default: the encoder picks the neighbours in close calls)",
    )
    output = arguments.add_output(parser, html=False, save=False)
    output.add_argument(
        "--output",
        "-o",
        metavar="PATH",
        help="write the kept rows to a file or folder, in the input's format "
        "(default: only list the others)",
    )
    output.add_argument(
        "--dropped",
        metavar="PATH",
        help="write the dropped rows: to a .jsonl file, each with the row that it repeats; to "
        "any other name, in the input's format",
    )


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.duplicates import find_duplicates
    from genx_metric.cli import outputs
    from genx_metric.index.storage import is_index_folder
    from genx_metric.inputs.writing import CleanCopy

    outputs.check_outputs(args)
    with arguments.flag_names(args):
        corpus = sources.source(args.corpus)
        if args.output and is_index_folder(corpus):
            raise InputError("An index lacks the rows' other columns. Name the corpus's own file.")
        copy = CleanCopy(corpus, args.output) if args.output is not None else None
        screening = find_duplicates(
            corpus,
            against=sources.source(args.existing, stream=True),
            dropped=args.dropped,
            wording_only=args.wording_only,
            **arguments.options(args),
        )
    if copy:
        copy.write(rows := screening.clean_rows)
        outputs.tell_rows(len(rows), copy.output)
    if args.dropped is not None:
        outputs.tell_rows(len(screening.overlaps), args.dropped)
    outputs.show(args, screening.describe())
    return 0
