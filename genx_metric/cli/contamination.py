"""Find test documents that overlap the training set."""

import argparse
from pathlib import Path

from genx_metric.cli import arguments


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("test", metavar="TEST", help=arguments.SOURCE_HELP)
    arguments.add_columns(parser, "the test split (default: as in the corpus)")
    arguments.add_corpus(parser)
    arguments.add_encoding(parser)
    arguments.add_matching(parser)
    output = arguments.add_output(parser)
    output.add_argument(
        "--clean", type=Path, metavar="FILE", help="write the other rows, in the input's format"
    )
    arguments.add_gate(output, "overlapping documents")


def run(args: argparse.Namespace) -> int:
    from genx_metric.cli import outputs
    from genx_metric.inputs import check_output
    from genx_metric.screening.contamination import find_contamination

    arguments.check_outputs(args, [args.test, args.corpus])
    with arguments.flag_names(args):
        test = arguments.source(args.test)
        if args.clean:
            check_output(test, args.clean)
        screening = find_contamination(test, arguments.corpus(args), **arguments.options(args))
    if args.clean:
        outputs.write_clean_rows(test, screening, args.clean)
    assert screening.report is not None
    outputs.write_report(args, screening.report)
    headings = ["row", "id", "corpus row", "corpus id", "reason"]
    outputs.show_screening(args, screening, "overlap the corpus", headings)
    return outputs.gate(args, screening.rate)
