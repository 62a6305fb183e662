"""Results as JSON, Markdown, data frames, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from genx_metric._utils.atomic import atomic_write
from genx_metric.results.decision import Decision
from genx_metric.results.documents import ScoredDocument
from genx_metric.results.overview import Overview
from genx_metric.results.publishing import CardEntry, CardTable
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secrets import mask_secrets

if TYPE_CHECKING:
    import pandas as pd

_MARKDOWN_SIGNS = re.compile(
    r"[\\`*\[\]>|&~$]|<(?!0\.\d+[%) ]|0\.\d+$)|(?<![^\W_])_|_(?![^\W_])|^#"
)
"""A "<" before a small figure, as in "<0.01%", starts no tag."""
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
"""A spreadsheet runs a cell that starts with one of these, even after spaces."""


def as_json(overview: Overview, decision: Decision | None = None) -> dict[str, object]:
    """Give what `--json` prints of any result. The notes of one that has parts go by part."""
    notes: object = _masked(overview.notes)
    if parts := overview.parts:
        notes = {name: _masked([*part.notes, *overview.notes]) for name, part in parts.items()}
    found = {**overview.data(), "signature": overview.signature, "notes": notes}
    found["card"] = asdict(CardEntry.of(overview))
    if decision:
        found["decision"] = asdict(decision) | {"reason": mask_secrets(decision.reason)}
    return found


def _masked(notes: Iterable[str]) -> list[str]:
    return [mask_secrets(note) for note in notes]


def as_markdown(overview: Overview) -> str:
    """Write any result for a model card: its totals, then its finding, method and notes."""
    return entry_markdown(CardEntry.of(overview))


def entry_markdown(entry: CardEntry) -> str:
    """Write what a model card says of one result."""
    blocks = []
    for position, table in enumerate(entry.tables):
        blocks += [f"{escaped(table.title)}:"] * bool(position)
        blocks.append("\n".join(_markdown_rows(table)))
    signature = _one_line(entry.signature).replace("`", "'")
    blocks.append(f"{escaped(f'{entry.finding} {entry.method}')} (`{signature}`).")
    for label, items in (("Notes", entry.notes), ("Not checked", entry.unchecked)):
        blocks += [f"{label}:", markdown_list(items)] * bool(items)
    return replace_surrogates("\n\n".join(blocks) + "\n")


def markdown_list(items: Iterable[str]) -> str:
    """Write texts as the items of a list."""
    return "\n".join(f"- {escaped(item)}" for item in items)


def _markdown_rows(table: CardTable) -> Iterator[str]:
    rules = ["---:" if is_numeric else "---" for is_numeric in table.numeric]
    labels, *rows = (map(escaped, row) for row in (table.labels, *table.rows))
    return (f"| {' | '.join(row)} |" for row in (labels, rules, *rows))


def escaped(text: str) -> str:
    """Write a text as one line in which Markdown finds no marks."""
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", text).split())


def document_rows(documents: Sequence[ScoredDocument], had_corpus: bool) -> list[dict[str, object]]:
    """Give a row for each prediction."""
    rows = []
    is_scan = any(d.distinctiveness is None and d.copied_fraction is not None for d in documents)
    has_grades = any(document.grade for document in documents)
    for document in documents:
        row: dict[str, object] = {"id": document.id}
        if had_corpus:
            longest = document.longest_span
            row |= {
                "distinctiveness": document.distinctiveness,
                "diversity": document.diversity,
                "copied_fraction": document.copied_fraction,
                "memorized": document.memorized,
                "source_id": document.source_id,
                "reason": document.reason,
                "longest_span_words": longest.word_count if longest else 0,
                "sentence_count": sum(bool(s.neighbors) for s in document.sentences),
            }
            if is_scan:
                del row["distinctiveness"], row["diversity"]
        row |= {**document.reference_scores, "text": document.text}
        if had_corpus:  # Last, so that programs which count columns find the others in place.
            row |= {
                "kind": document.kind,
                "copy_score": document.copy_score,
                "source_field": document.source_field,
                "secrets": "; ".join(secret.masked for secret in document.secrets),
            }
        if has_grades:
            row["grade"] = document.grade
        if document.input is not None:
            row["input_copied_fraction"] = document.input_copied_fraction
        rows.append(encodable(row))
    return rows


def document_frame(rows: Sequence[Mapping[str, object]]) -> "pd.DataFrame":
    """Make a frame whose gaps neither round long ids nor keep verdicts from selecting."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    if "memorized" in frame:
        frame["memorized"] = pd.Series([row["memorized"] for row in rows], dtype="boolean")
        frame["source_id"] = pd.Series([row["source_id"] for row in rows], dtype=object)
        frame["copy_score"] = frame["copy_score"].astype(float)
    return frame


def encodable(row: Mapping[str, object]) -> dict[str, object]:
    """Make a row's text valid UTF-8, which Arrow and CSV files need."""
    return {name: replace_surrogates(v) if isinstance(v, str) else v for name, v in row.items()}


def write_csv(rows: Sequence[Mapping[str, object]], path: str | os.PathLike[str]) -> None:
    """Write rows in UTF-8 with a byte-order mark, without which Excel misreads them."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0] if rows else [])
    writer.writerows([_inert(value) for value in row.values()] for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    runs = value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if runs else value
