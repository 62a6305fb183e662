"""A report as rows, and rows as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from genx_metric._utils.atomic import atomic_write
from genx_metric.results.documents import ScoredDocument
from genx_metric.text.cleaning import replace_surrogates

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def document_rows(documents: Sequence[ScoredDocument], had_corpus: bool) -> list[dict[str, object]]:
    """A row for each prediction."""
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
    """The rows as a frame whose gaps neither round long ids nor keep verdicts from selecting."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    if "memorized" in frame:
        frame["memorized"] = pd.Series([row["memorized"] for row in rows], dtype="boolean")
        frame["source_id"] = pd.Series([row["source_id"] for row in rows], dtype=object)
        frame["copy_score"] = frame["copy_score"].astype(float)
    return frame


def encodable(row: Mapping[str, object]) -> dict[str, object]:
    """A row whose text is valid UTF-8, which Arrow and CSV files need."""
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
