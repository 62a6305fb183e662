"""The top of the page for a test set that was checked for contamination."""

from genx_metric.results.decontamination import GRADES
from genx_metric.results.overview import Column, Overview, Table, Tile
from genx_metric.results.screening import Screening
from genx_metric.results.summary import unread_notes


def leak_overview(found: Screening) -> Overview:
    """The leaked share as tiles, and the leaked items as a table."""
    leaked, unjudged = found.same_items, found.row_count - found.judged_count
    share = f"{leaked:,} of {found.judged_count:,} judged"
    meaning = "Items that are empty, or too short and too ordinary to judge."
    is_whole = not (unjudged or unread_notes(found.notes))
    return Overview(
        "Contamination",
        _headline(found),
        (
            Tile("Leaked items", found.same_rate if found.judged_count else None, "share", share),
            Tile(
                "Items with a variant",
                found.variant_items,
                detail=f"of {found.judged_count:,} judged",
                meaning=GRADES,
            ),
            Tile("Not judged", unjudged, detail=f"of {found.row_count:,}", meaning=meaning),
        ),
        (_leaks(found),) if found.overlaps else (),
        "fail" if leaked else None if is_whole else "inconclusive",
        "test items",
        verdict="leaked",
        has_rate=True,
    )


def _headline(found: Screening) -> str:
    leaked, judged = found.same_items, found.judged_count
    items = f"test item{'s' * (judged != 1)} {'has' if 1 in (leaked, judged) else 'have'}"
    parts = [f"{leaked:,} of {judged:,} {items} leaked into the corpus."]
    if count := found.variant_items:
        parts.append(f"It has a variant of {count:,}{' more' * bool(leaked)}.")
    if not judged:
        parts = ["No test item could be judged, so nothing is known about leaks."]
    elif judged < found.row_count:
        parts.append(f"{found.row_count - judged:,} more could not be judged.")
    if unread_notes(found.notes):
        parts.append("Part of the input was not checked: see the notes.")
    return " ".join(parts)


def _leaks(found: Screening) -> Table:
    ids = Column("Item", "id"), Column("Corpus document", "id")
    return Table(
        "Leaks and variants",
        (*ids, Column("Grade", "name"), Column("Kind", "name"), Column("Reason")),
        tuple((str(o.id), str(o.source_id), o.grade, o.kind, o.reason) for o in found.overlaps),
        tuple(overlap.row for overlap in found.overlaps),
    )
