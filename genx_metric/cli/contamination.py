"""Find test documents that overlap the training set."""

import argparse
from typing import Any

from genx_metric.cli import arguments, judge, sources
from genx_metric.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "test", metavar="TEST", help=f"a name from `genx benchmarks`, {arguments.SOURCE_HELP}"
    )
    arguments.add_columns(parser, "the test split (default: as in the corpus)")
    arguments.add_corpus(parser)
    arguments.add_encoding(parser, scan=True)
    arguments.add_matching(parser)
    judge.add_flags(parser)
    output = arguments.add_output(parser)
    output.add_argument(
        "--clean",
        metavar="PATH",
        help="write the other rows to a file or folder, in the input's format",
    )
    arguments.add_drop(output, "items")
    arguments.add_gate(output, "overlapping documents")


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.contamination import find_contamination
    from genx_metric.cli import outputs
    from genx_metric.inputs.writing import CleanCopy

    outputs.check_outputs(args)
    grading = judge.options(args)
    with arguments.flag_names(args):
        test = sources.test_set(args.test, args.column)
        copy = CleanCopy(test, args.clean) if args.clean is not None else None
        corpus = arguments.corpus(args)
        options = _shared_columns(args, corpus) | arguments.options(args)
        screening = find_contamination(test, corpus, drop=args.drop, **grading, **options)
    if copy:
        copy.write(rows := screening.clean_rows)
        outputs.tell_rows(len(rows), copy.output)
    assert screening.report is not None
    outputs.write_report(args, screening.report)
    decision = outputs.decide(args, screening.report)
    outputs.show(args, screening.describe(), decision)
    if args.fail_above is not None and screening.too_short_count and not screening.judged_count:
        raise InputError(
            "--fail-above has no rate to test, because every item is too short to judge. "
            "Check the input, and name the items' columns with --column."
        )
    return outputs.gate(args, screening.rate, decision)


def _shared_columns(args: argparse.Namespace, corpus: Any) -> dict[str, Any]:
    """The test split's columns that the corpus has too, as the corpus's options."""
    from genx_metric.index.storage import is_index_folder
    from genx_metric.inputs import list_columns
    from genx_metric.inputs.columns import if_present

    named = {"column": args.column, "id_column": args.id_column}
    if not any(named.values()) or is_index_folder(corpus):
        return {}
    columns = list_columns(corpus)
    return {option: name for option, name in named.items() if if_present(columns, name)}
