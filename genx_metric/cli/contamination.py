"""Find test documents that overlap the training set."""

import argparse
from typing import TYPE_CHECKING, Any

from genx_metric.cli import arguments, judge, sources
from genx_metric.errors import InputError

if TYPE_CHECKING:
    from genx_metric.cli.gates import Check
    from genx_metric.results.decision import Decision
    from genx_metric.results.screening import Screening


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "test", metavar="TEST", help=f"a name from `genx benchmarks`, {arguments.SOURCE_HELP}"
    )
    arguments.add_columns(parser, "the test split (default: as in the corpus)")
    arguments.add_corpus(parser)
    arguments.add_encoding(parser, scan=True)
    arguments.add_matching(parser)
    arguments.add_translated(parser)
    judge.add_flags(parser)
    output = arguments.add_output(parser)
    output.add_argument(
        "--clean",
        metavar="PATH",
        help="write the other rows to a file or folder, in the input's format",
    )
    arguments.add_drop(output, "items")
    arguments.add_gate(output, "test items with a leak or a variant")


def run(args: argparse.Namespace) -> int:
    from genx_metric.api.contamination import find_contamination
    from genx_metric.cli import gates, outputs
    from genx_metric.inputs.eval_logs import has_logs
    from genx_metric.inputs.writing import CleanCopy

    outputs.check_outputs(args)
    grading = judge.options(args)
    with arguments.flag_names(args):
        test = sources.test_set(args.test, args.column)
        if args.clean is not None and has_logs(test):
            raise InputError(
                "--clean cannot copy an evaluation's log, whose rows are not its items. Give the "
                "benchmark itself, or run `genx impact` for the scores on the clean items."
            )
        copy = CleanCopy(test, args.clean) if args.clean is not None else None
        corpus = arguments.corpus(args)
        options = _shared_columns(args, corpus) | arguments.options(args)
        screening = find_contamination(
            test, corpus, translated=args.translated, drop=args.drop, **grading, **options
        )
    if copy:
        copy.write(rows := screening.clean_rows)
        outputs.tell_rows(len(rows), copy.output)
    assert screening.report is not None
    decision = _decide(args, screening)
    checks = [_check(args, screening, decision)]
    outputs.write_report(args, screening.report, checks)
    outputs.show(args, screening.describe(), decision)
    return gates.exit_status(checks)


def _decide(args: argparse.Namespace, screening: "Screening") -> "Decision | None":
    """The report's decision, in the words for a test set."""
    from genx_metric.results.decision import DEFAULT_CONFIDENCE, Counts, decide

    if args.fail_above is None or screening.report is None:
        return None
    return decide(
        Counts.of(screening.report.documents),
        screening.notes,
        args.fail_above,
        args.confidence or DEFAULT_CONFIDENCE,
        noun="test item",
        verdict="in the corpus as a leak or a variant",
    )


def _check(
    args: argparse.Namespace, screening: "Screening", decision: "Decision | None"
) -> "Check | None":
    from genx_metric.cli.gates import Check, rate_check
    from genx_metric.results.decision import both_grades

    if decision and screening.too_short_count and not screening.judged_count:
        reason = (
            "--fail-above has no rate to test, because every item is too short to judge. "
            "Check the input, and name the items' columns with --column."
        )
        return Check("inconclusive", reason, "error")
    check = rate_check(args, screening.rate, decision)
    if decision and check and check.outcome == "fail" and not args.confidence:
        return check._replace(reason=f"{both_grades(decision)} {check.reason}")
    return check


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
