"""A report's file: JSON, with each neighbour's text and each list of ids stored once."""

import gzip
import math
import os
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from io import BufferedReader
from pathlib import Path
from typing import Any

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.envelope import damaged, seal, unseal
from genx_metric.errors import StorageError
from genx_metric.inputs import DEFAULT_LIMITS
from genx_metric.results.documents import (
    Baseline,
    CopiedSpan,
    Neighbor,
    ScoredDocument,
    Sentence,
    Source,
)
from genx_metric.results.report import Report
from genx_metric.results.validation import check_baseline, check_report

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30

_REMEDY = "Score the predictions again, and save them with Report.save or `genx score --save`."
_DOCUMENT_FIELDS = (
    *("id", "text", "distinctiveness", "diversity", "copied_fraction", "memorized", "reason"),
    *("source_id", "exact_cover", "prompt"),
)
_SENTENCE_FIELDS = ("start", "end", "source_id", "source_row", "verdict", "reason")
_SPAN_FIELDS = ("start", "end", "word_count", "source_row", "source_start", "source_end")


def write_report(report: Report, path: str | os.PathLike[str]) -> None:
    """Save a report, atomically."""
    data = seal("report", FORMAT_VERSION, _Writer().report(report))
    with atomic_write(path) as file:
        file.write(gzip.compress(data, 6, mtime=0) if os.fspath(path).endswith(".gz") else data)


def read_report(path: str | os.PathLike[str]) -> Report:
    """Open a saved report, or say why it cannot be opened."""
    file = Path(path).expanduser()
    content = unseal("report", FORMAT_VERSION, _read(file), file, _REMEDY)
    try:
        report = _Reader(content).report()
        check_report(report)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise damaged("report", file, "a part is missing or malformed", _REMEDY) from error
    return report


def is_report_file(path: Path) -> bool:
    """Whether a file starts as a saved report does."""
    try:
        with path.open("rb") as file:
            return b'"genx-report"' in _unpacked(file).read(40)
    except (OSError, EOFError, zlib.error):
        return False


def _unpacked(file: BufferedReader) -> gzip.GzipFile | BufferedReader:
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def _read(path: Path) -> bytes:
    data = bytearray()
    try:
        with path.open("rb") as file:
            _check_size(path, path.stat().st_size, None)
            stream = _unpacked(file)
            while chunk := stream.read(2**24):
                data += chunk
                _check_size(path, len(data), None if stream is file else file.tell())
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged("report", path, "it is cut off or garbled", _REMEDY) from error
    except OSError as error:
        raise StorageError(
            f"Cannot open the report {path}: {error.strerror}. Name a file that Report.save or "
            "`genx score --save` wrote."
        ) from error
    return bytes(data)


def _check_size(path: Path, size: int, packed_size: int | None) -> None:
    if size > MAX_BYTES:
        raise StorageError(f"{path} unpacks to over 4 GB. Score fewer predictions in each report.")
    if packed_size and DEFAULT_LIMITS.expands_too_far(size, packed_size):
        raise StorageError(
            f"{path} unpacks to more than {DEFAULT_LIMITS.expansion} times its size, which is the "
            "limit. If it is what you expect, unpack it first."
        )


def baseline_from_json(saved: Mapping[str, Any] | None) -> Baseline | None:
    """The inverse of `dataclasses.asdict`. What is no baseline raises a built-in error."""
    if saved is None:
        return None
    columns = {name: tuple(value) for name, value in saved.items() if isinstance(value, list)}
    baseline = Baseline(origin=saved["origin"], novelty=_by_number(saved["novelty"]), **columns)
    check_baseline(baseline)
    return baseline


def _by_number(saved: Mapping[str, float]) -> dict[int, float]:
    return {int(n): share for n, share in saved.items()}


def _pick(value: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


class _Writer:
    def __init__(self) -> None:
        self._texts: dict[Hashable, int] = {}
        self._id_lists: dict[Hashable, int] = {}

    def report(self, report: Report) -> dict[str, Any]:
        documents = [self._document(document) for document in report.documents]
        return {
            "scores": {k: None if math.isnan(v) else v for k, v in report.scores.items()},
            "signature": report.signature,
            "options": dict(report.options),
            "notes": report.notes,
            "novelty": dict(report.novelty),
            "baseline": report.baseline and asdict(report.baseline),
            "documents": documents,
            "neighbor_texts": list(self._texts),
            "id_lists": list(self._id_lists),
            "sources": [asdict(source) for source in report.sources.values()],
        }

    def _document(self, document: ScoredDocument) -> dict[str, Any]:
        return _pick(document, _DOCUMENT_FIELDS) | {
            "source_rows": document.source_rows,
            "references": document.references,
            "reference_scores": dict(document.reference_scores),
            "sentences": [
                _pick(sentence, _SENTENCE_FIELDS)
                | {"neighbors": [self._neighbor(neighbor) for neighbor in sentence.neighbors]}
                for sentence in document.sentences
            ],
            "spans": [
                _pick(span, _SPAN_FIELDS) | {"id_list": self._ids(span)} for span in document.spans
            ],
        }

    def _neighbor(self, neighbor: Neighbor) -> list[Any]:
        text = self._texts.setdefault(neighbor.text, len(self._texts))
        return [
            text,
            neighbor.distance,
            self._ids(neighbor),
            neighbor.source_row,
            neighbor.source_start,
        ]

    def _ids(self, held: Neighbor | CopiedSpan) -> int:
        return self._id_lists.setdefault(held.document_ids, len(self._id_lists))


class _Reader:
    def __init__(self, content: Mapping[str, Any]) -> None:
        self._content = content
        self._id_lists = [tuple(ids) for ids in content["id_lists"]]

    def report(self) -> Report:
        saved = self._content
        return Report(
            scores={k: math.nan if v is None else float(v) for k, v in saved["scores"].items()},
            signature=saved["signature"],
            documents=tuple(map(self._document, saved["documents"])),
            options=saved["options"],
            sources={source["row"]: Source(**source) for source in saved["sources"]},
            novelty=_by_number(saved["novelty"]),
            baseline=baseline_from_json(saved["baseline"]),
            notes=tuple(saved["notes"]),
        )

    def _document(self, saved: Mapping[str, Any]) -> ScoredDocument:
        text = saved["text"]
        return ScoredDocument(
            **{name: saved[name] for name in _DOCUMENT_FIELDS},
            source_rows=tuple(saved["source_rows"]),
            references=tuple(saved["references"]),
            reference_scores=saved["reference_scores"],
            sentences=tuple(self._sentence(sentence, text) for sentence in saved["sentences"]),
            spans=tuple(
                CopiedSpan(
                    **{name: span[name] for name in _SPAN_FIELDS},
                    document_ids=self._id_lists[span["id_list"]],
                    _document_text=text,
                )
                for span in saved["spans"]
            ),
        )

    def _sentence(self, saved: Mapping[str, Any], document_text: str) -> Sentence:
        text = document_text[saved["start"] : saved["end"]]
        texts, ids = self._content["neighbor_texts"], self._id_lists
        neighbors = tuple(
            Neighbor(
                texts[t], distance, ids[i], row, start, text, self._content["options"]["partial"]
            )
            for t, distance, i, row, start in saved["neighbors"]
        )
        return Sentence(text, neighbors=neighbors, **{n: saved[n] for n in _SENTENCE_FIELDS})
