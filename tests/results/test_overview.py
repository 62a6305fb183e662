import math
from dataclasses import replace

import pytest

from genx_metric import Report
from genx_metric.results.overview import Column, Overview, Table, Tile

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
