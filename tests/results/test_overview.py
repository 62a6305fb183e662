import math
from dataclasses import replace

import pytest

from genx_metric import Report
from genx_metric.cli.terminal import open_console, show_overview
from genx_metric.render import build_payload
from genx_metric.results.export import as_json, as_markdown
from genx_metric.results.overview import Column, Overview, Table, Tile
from genx_metric.results.report import with_overview

LEAKS = Table("Leaks", (Column("file", "name"), Column("share", "share")), (("a.jsonl", 0.25),))


def saved_again(overview, folder):
    Report({}, "", (), {}, overview=overview).save(folder / "report.json")
    return Report.load(folder / "report.json").overview


def test_an_overview_is_saved_even_without_documents(tmp_path):
    overview = Overview("Decontamination", "Nothing leaked.", (Tile("items", 12),), (LEAKS,))
    assert saved_again(overview, tmp_path) == overview


def test_an_undefined_figure_is_saved_as_none(tmp_path):
    overview = Overview("Extraction", "Nothing was tried.", (Tile("rate", math.nan, "share"),))
    assert saved_again(overview, tmp_path).tiles[0].value is None


@pytest.mark.parametrize("change", [{"rows": (("a.jsonl",),)}, {"positions": (0, 1)}])
def test_a_ragged_table_is_refused(change):
    with pytest.raises(ValueError, match="Leaks"):
        replace(LEAKS, **change)


def test_a_new_result_needs_only_its_overview(capsys):
    columns = Column("Task", "name"), Column("Score", "share"), Column("Items", "count", True)
    rows = tuple((f"{n}@acme.io", f"Write to ops{n}@acme.io.") for n in range(3))
    overview = Overview(
        "Impact",
        "Leaks add 2 points.",
        (Tile("Gain", 0.02, "share"),),
        (
            Table("Tasks", columns, (("a|b", 0.5, 1234),), kind="totals"),
            Table("Items", (Column("Id", "id"), Column("Reason")), rows, omitted_count=4),
        ),
        notes=("Ask ops@acme.io.",),
        signature="genx:1",
        data=lambda: {"gain": 0.02},
    )
    show_overview(open_console(), overview, row_count=2)
    terminal = capsys.readouterr().out
    [top] = build_payload({"a": with_overview(Report({}, "", (), {}), overview)})["reports"]

    assert "a|b   0.500" in terminal and "... and 5 more." in terminal
    assert "acme" not in terminal and "1,234" not in terminal
    printed = as_json(overview)
    assert "acme" not in str(printed.pop("card"))
    assert printed == {"gain": 0.02, "signature": "genx:1", "notes": ["Ask •••@•••••••."]}
    assert as_markdown(overview) == (
        "| Task | Score |\n| --- | ---: |\n| a\\|b | 0.500 |\n\n"
        "Leaks add 2 points. Measured with GenX (`genx:1`).\n\nNotes:\n\n- Ask •••@•••••••.\n"
    )
    assert [table["total"] for table in top["overview"]["tables"]] == [1, 7]
    assert top["tiles"][0]["value"] == 0.02 and "ops" not in str(top)
