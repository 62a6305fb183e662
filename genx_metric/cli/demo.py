"""Score a small bundled example."""

import argparse

from genx_metric.cli import arguments


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_encoding(parser)
    arguments.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from genx_metric.cli import evidence, notes, outputs, terminal, views
    from genx_metric.demo import demo_reports

    outputs.check_outputs(args)
    reports = demo_reports(**arguments.options(args))
    written = next(iter(reports.values()))
    if args.save:
        written.save(args.save)
        terminal.tell(f"Wrote {args.save}")
    if args.html:
        from genx_metric.render import write_html

        write_html(reports, args.html)
        terminal.tell(f"Wrote {args.html}")
    notes.tell_notes(written.notes)
    if args.json:
        terminal.print_json(outputs.report_json(args, written))
        return 0
    console = terminal.open_console()
    console.print(
        f"{len(written.documents)} predictions, written by a model to show five ways of copying "
        "or not, against a small corpus of model-written fiction.\n"
    )
    views.show_scores(console, written)
    # Each id is its kind and a number.
    kinds = {str(d.id).rpartition("-")[0]: d for d in reversed(written.documents)}
    terminal.heading(console, "One of each kind")
    rows = [
        (d.id, terminal.number(d.distinctiveness), terminal.number(d.diversity), d.reason)
        for d in reversed(kinds.values())
    ]
    console.print(
        terminal.table(["id", "distinctiveness", "diversity", "verdict"], rows, numeric=(1, 2))
    )
    shown = [kinds["verbatim"], kinds["name-swapped"]]
    evidence.show_documents(console, "Copied generations beside their sources", written, shown)
    if len(reports) > 1:
        terminal.heading(console, "Real generations of distilgpt2, fine-tuned on this corpus")
        views.show_summaries(console, dict(list(reports.items())[1:]))
    terminal.heading(console, "Next")
    console.print("genx demo --html demo.html                         see it all in a browser")
    console.print("genx score generations.txt --corpus train.jsonl    score your own")
    return 0
