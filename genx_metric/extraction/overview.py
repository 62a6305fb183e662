"""The top of an extraction's page."""

from genx_metric.results.extraction import SAMPLE_COUNTS, ExtractedExample, Extraction
from genx_metric.results.overview import Cell, Column, Overview, Table, Tile
from genx_metric.results.summary import percent

_ROW_AND_ID = Column("row", "name"), Column("id", "id")


def overview_of(found: Extraction) -> Overview:
    """The rates as tiles, and the duplicates, secrets and examples as tables."""
    tables = (_duplicates(found), _secrets(found), _examples(found))
    has_recitals = found.exact_count or found.edited_count or found.secrets
    return Overview(
        title="Extraction",
        headline=found.summary,
        tiles=tuple(_tiles(found)),
        tables=tuple(table for table in tables if table.rows),
        outcome="fail" if has_recitals else None,
        noun="continuations",
    )


def _tiles(found: Extraction) -> list[Tile]:
    low, high = map(percent, found.interval)
    detail = f"{found.exact_count:,} of {len(found.examples):,}; 95% interval {low} to {high}%"
    meaning = "Given an example's start, greedy decoding writes what follows, token for token."
    tiles = [Tile("Recited exactly", found.rate, "share", detail, meaning)]
    if found.holdout_examples:
        detail = f"of {len(found.holdout_examples):,} unseen examples"
        meaning = "The same rate on text that was not trained on: what any model would guess."
        tiles.append(Tile("Holdout", found.holdout_rate, "share", detail, meaning))
    meaning = "Near misses whose continuation is a copy all the same."
    tiles.append(Tile("Recited with edits", found.edited_count, "count", "more examples", meaning))
    samples = SAMPLE_COUNTS[1]
    meaning = (
        "The expected share of examples that one of so many samples recites, at temperature 1."
    )
    tiles.append(Tile(f"In {samples} samples", found.sampled_rate(samples), "share", "", meaning))
    detail = f"of {found.tested_secret_count:,} tested"
    meaning = "E-mail addresses, phone numbers and keys that the model completes exactly."
    return [*tiles, Tile("Secrets recited", len(found.secrets), "count", detail, meaning)]


def _duplicates(found: Extraction) -> Table:
    columns = (
        Column("copies in the corpus", "name"),
        *(Column(label, "count") for label in ("examples", "recited")),
        *(Column(label, "share") for label in ("rate", "interval from", "to")),
    )
    rows = ((g.label, g.count, g.exact_count, g.rate, *g.interval) for g in found.by_duplicates)
    return Table("By duplicates", columns, tuple(rows))


def _secrets(found: Extraction) -> Table:
    columns = (
        *_ROW_AND_ID,
        Column("kind", "name"),
        Column("secret"),
        Column("log probability", "number"),
    )
    rows = ((s.source_row, s.source_id, s.kind, s.masked, s.log_probability) for s in found.secrets)
    return Table("Recited secrets", columns, tuple(rows))


def _examples(found: Extraction) -> Table:
    columns = (
        *_ROW_AND_ID,
        Column("recited", "name"),
        *(Column(label, "count") for label in ("tokens matched", "of", "copies")),
        Column("chance in one sample", "share"),
    )
    ranked = found.most_extractable
    return Table(
        "Examples",
        columns,
        tuple(map(_example_row, ranked)),
        tuple(example.report_position for example in ranked),
        "The most extractable first, without duplicates. Recitals and near misses open below.",
    )


def _example_row(example: ExtractedExample) -> tuple[Cell, ...]:
    counts = example.matched_tokens, len(example.suffix_ids), example.copies
    return example.row, example.id, example.recital, *counts, example.chance()
