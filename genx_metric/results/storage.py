"""A report's file: JSON in a versioned envelope, gzipped if its name ends in `.gz`.

| version | adds |
| --- | --- |
| 1 | scores, documents with their sentences and spans, sources, the baseline, notes as text |
| 2 | every field of the structs below that has a default, but for those named here |
| 3 | `grade` |
| 4 | the parts of notes; the roles of tables; the review; `cut_secrets`; `translation` |

One set of structs reads all versions, and lists the fields in the order that they are written.
Each neighbour's text and each list of ids is stored once, and referred to by its position.
Reading checks every type, since a checksum only shows that a file is as someone wrote it.

msgspec only checks values that `json` has parsed: its own parser refuses lone surrogates.
"""

import dataclasses
import errno
import gzip
import math
import os
import zlib
from collections.abc import Hashable
from io import BufferedReader
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from msgspec import Meta, Struct, convert
from msgspec.structs import asdict

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.envelope import damaged, seal, unseal
from genx_metric._utils.locations import Place, is_hub_name, locate
from genx_metric._utils.notes import Note, NoteKind
from genx_metric.errors import StorageError
from genx_metric.inputs import DEFAULT_LIMITS, DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.inputs.files import File
from genx_metric.results.documents import (
    Baseline,
    CopiedSpan,
    CopyKind,
    Grade,
    Neighbor,
    Origin,
    ScoredDocument,
    Secret,
    Sentence,
    SentenceKind,
    Source,
    alignment_rule,
)
from genx_metric.results.overview import Overview, Table, Tile
from genx_metric.results.report import Report
from genx_metric.results.review import Review
from genx_metric.results.wording import as_note
from genx_metric.text.alignment import PartialRule
from genx_metric.text.tokens import Span

FORMAT_VERSION = 4
MAX_BYTES = 4 * 2**30

_REMEDY = "Score the predictions again, and save them with Report.save or `genx score --save`."


def write_report(report: Report, path: str | os.PathLike[str]) -> None:
    """Save a report, atomically."""
    data = seal("report", FORMAT_VERSION, _report_to_json(report))
    with atomic_write(path) as file:
        file.write(gzip.compress(data, 6, mtime=0) if os.fspath(path).endswith(".gz") else data)


def read_report(path: str | os.PathLike[str]) -> Report:
    """Open a saved report, or say why it cannot be opened."""
    file = locate(path).expanduser()
    content = unseal("report", FORMAT_VERSION, _read(file), file, _REMEDY)
    try:
        return _report_from_json(content)
    except (IndexError, ValueError) as error:
        raise damaged("report", file, "a part is missing or malformed", _REMEDY) from error


def is_report_file(path: Place) -> bool:
    """Whether a file starts as a saved report does."""
    try:
        with _open(path) as file:
            return b'"genx-report"' in _unpacked(file).read(40)
    except (OSError, EOFError, zlib.error):
        return False


def _open(path: Place) -> BufferedReader:
    if isinstance(path, Path):
        return path.open("rb")
    if is_hub_name(path) or not path.is_file():
        raise FileNotFoundError(errno.ENOENT, "No such file")
    return cast(BufferedReader, File.at(path).open())


def _unpacked(file: BufferedReader) -> gzip.GzipFile | BufferedReader:
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def _read(path: Place) -> bytes:
    data = bytearray()
    try:
        with _open(path) as file:
            _check_size(
                path, path.stat().st_size if isinstance(path, Path) else path.size or 0, None
            )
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


def _check_size(path: Place, size: int, packed_size: int | None) -> None:
    if size > MAX_BYTES:
        raise StorageError(f"{path} unpacks to over 4 GB. Score fewer predictions in each report.")
    if packed_size and DEFAULT_LIMITS.expands_too_far(size, packed_size):
        raise StorageError(
            f"{path} unpacks to more than {DEFAULT_LIMITS.expansion} times its size, which is the "
            "limit. If it is what you expect, unpack it first."
        )


_Number = Annotated[float, Meta(ge=-1e15, le=1e15)]
"""Far above any score, and low enough that no sum of them overflows."""
_Position = Annotated[int, Meta(ge=0)]
_Neighbor = tuple[_Position, _Number, _Position, int, int]
"""The text's position, the distance, the id list's position, `source_row` and `source_start`."""


class _Sentence(Struct):
    start: _Position
    end: _Position
    source_id: DocumentId | None
    source_row: int | None
    verdict: SentenceKind | None
    reason: str | None
    neighbors: list[_Neighbor]


class _Span(Struct):
    start: _Position
    end: _Position
    word_count: int
    source_row: int | None
    source_start: int
    source_end: int
    id_list: _Position
    source_field: str | None = None
    origin: Origin = "corpus"


class _Document(Struct):
    id: DocumentId
    text: str
    distinctiveness: _Number | None
    diversity: _Number | None
    copied_fraction: _Number | None
    memorized: bool | None
    reason: str | None
    source_id: DocumentId | None
    exact_cover: bool
    prompt: str | None
    source_rows: tuple[int, ...]
    references: tuple[str, ...]
    reference_scores: dict[str, _Number]
    sentences: list[_Sentence]
    spans: list[_Span]
    kind: CopyKind | None = None
    copy_score: _Number | None = None
    secrets: tuple[Secret, ...] = ()
    source_field: str | None = None
    fields: tuple[Field, ...] = ()
    ignored: tuple[Span, ...] = ()
    code: tuple[Span, ...] = ()
    renamings: tuple[tuple[str, str], ...] = ()
    input: str | None = None
    input_copied_fraction: _Number | None = None
    grade: Grade | None = None
    cut_secrets: tuple[Secret, ...] = ()
    translation: tuple[Span, Span] | None = None

    def __post_init__(self) -> None:
        if self.memorized and self.kind is None:  # Format 1 tells the kind only in its reason.
            reason = self.reason or ""
            exact = reason.startswith(("It repeats", "It copies")) or self.copied_fraction == 1
            self.kind = "rephrased" if "retell" in reason else "verbatim" if exact else "edited"


class _Baseline(Struct):
    origin: Literal["given", "corpus"]
    distinctiveness: tuple[_Number, ...]
    diversity: tuple[_Number, ...]
    copied_fraction: tuple[_Number, ...]
    memorized: tuple[bool, ...]
    novelty: dict[int, _Number]
    cutoffs: dict[str, _Number] = {}

    def __post_init__(self) -> None:
        _require(len(self.copied_fraction) == len(self.memorized) > 0)
        # A scan has neither of these.
        _require(len(self.distinctiveness) == len(self.diversity) in (0, len(self.memorized)))


class _Note(Struct):
    finding: str
    kind: NoteKind
    advice: str


class _Overview(Struct):
    title: str
    headline: str
    tiles: tuple[Tile, ...] = ()
    tables: tuple[Table, ...] = ()
    outcome: Literal["pass", "fail", "inconclusive"] | None = None
    noun: str = "predictions"
    verdict: str = "memorized"
    has_rate: bool = False


class _Report(Struct):
    scores: dict[str, _Number | None]
    signature: str
    options: dict[str, Any]
    notes: tuple[_Note | str, ...]
    novelty: dict[int, _Number]
    baseline: _Baseline | None
    documents: list[_Document]
    neighbor_texts: list[str]
    id_lists: list[tuple[DocumentId, ...]]
    sources: list[Source]
    overview: _Overview | None = None
    review: Review | None = None

    def __post_init__(self) -> None:
        _require(self.documents or self.overview)
        # Either all have a prompt or none has.
        _require(len({document.prompt is None for document in self.documents}) <= 1)
        for table in self.overview.tables if self.overview else ():
            _require(all(p is None or 0 <= p < len(self.documents) for p in table.positions))


def _report_to_json(report: Report) -> dict[str, object]:
    """Convert a report to JSON values."""
    texts: dict[Hashable, int] = {}
    id_lists: dict[Hashable, int] = {}

    def neighbor(n: Neighbor) -> _Neighbor:
        text, ids = _intern(n.text, texts), _intern(n.document_ids, id_lists)
        return text, n.distance, ids, n.source_row, n.source_start

    def sentence(s: Sentence) -> dict[str, object]:
        return _fields(_Sentence, s, neighbors=[*map(neighbor, s.neighbors)])

    def span(s: CopiedSpan) -> dict[str, object]:
        return _fields(_Span, s, id_list=_intern(s.document_ids, id_lists))

    def document(d: ScoredDocument) -> dict[str, object]:
        parts = {"sentences": [*map(sentence, d.sentences)], "spans": [*map(span, d.spans)]}
        for name in ("secrets", "cut_secrets"):
            parts[name] = [_fields(Secret, secret) for secret in getattr(d, name)]
        return _fields(_Document, d, reference_scores=dict(d.reference_scores), **parts)

    return _fields(
        _Report,
        report,
        scores={name: None if math.isnan(v) else v for name, v in report.scores.items()},
        options=dict(report.options),
        notes=[_fields(_Note, as_note(note)) for note in report.notes],
        novelty=dict(report.novelty),
        baseline=report.baseline and _fields(_Baseline, report.baseline),
        documents=[*map(document, report.documents)],
        neighbor_texts=list(texts),
        id_lists=list(id_lists),
        sources=[_fields(Source, source) for source in report.sources.values()],
        overview=report.overview and _plain(_fields(_Overview, report.overview)),
        review=report.review and dataclasses.asdict(report.review),
    )


def _report_from_json(content: object) -> Report:
    """Check JSON values, and convert them to a report. Built-in errors say that they are wrong."""
    saved = convert(content, _Report, str_keys=True)
    partial = convert(saved.options.get("partial", "strict"), PartialRule)
    return Report(
        scores={name: math.nan if v is None else v for name, v in saved.scores.items()},
        signature=saved.signature,
        documents=tuple(_document(document, saved, partial) for document in saved.documents),
        options=saved.options,
        sources={source.row: source for source in saved.sources},
        novelty=saved.novelty,
        baseline=_baseline(saved.baseline),
        notes=tuple(as_note(n) if isinstance(n, str) else Note(**asdict(n)) for n in saved.notes),
        overview=Overview(**asdict(saved.overview)) if saved.overview else None,
        review=saved.review,
    )


def baseline_from_json(content: object) -> Baseline | None:
    """Check what `dataclasses.asdict` made of a baseline, and convert it back."""
    return _baseline(convert(content, _Baseline | None, str_keys=True))


def _baseline(saved: _Baseline | None) -> Baseline | None:
    return Baseline(**asdict(saved)) if saved else None


def _document(saved: _Document, report: _Report, partial: PartialRule) -> ScoredDocument:
    last_end = max((sentence.end for sentence in saved.sentences), default=0)

    def sentence(s: _Sentence) -> Sentence:
        _require(s.start <= s.end <= len(saved.text))
        text, fields = saved.text[s.start : s.end], asdict(s)
        rule = alignment_rule(s.start, s.end, saved.code, partial)
        fields["neighbors"] = tuple(
            Neighbor(report.neighbor_texts[t], d, report.id_lists[i], row, start, text, rule)
            for t, d, i, row, start in s.neighbors
        )
        return Sentence(text, **fields)

    def span(s: _Span) -> CopiedSpan:
        fields = asdict(s)
        ids = report.id_lists[fields.pop("id_list")]
        if s.origin == "input":
            _require(s.source_row is None and s.start < s.end <= len(saved.text) and saved.input)
        else:
            _require(ids and s.source_row is not None and s.start < min(s.end, last_end))
        return CopiedSpan(**fields, document_ids=ids, _document_text=saved.text)

    fields = asdict(saved)
    fields["sentences"] = tuple(map(sentence, saved.sentences))
    fields["spans"] = tuple(map(span, saved.spans))
    return ScoredDocument(**fields)


def _fields(schema: type, value: object, **given: object) -> dict[str, object]:
    """Take each of the schema's fields from `given`, or else from the attribute of `value`."""
    return {n: given[n] if n in given else getattr(value, n) for n in schema.__annotations__}


def _plain(value: object) -> object:
    """Turn dataclasses into dicts, and each NaN or infinity into None, at any depth."""
    if isinstance(value, Tile | Table):
        value = dataclasses.asdict(value)
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _intern(value: Hashable, table: dict[Hashable, int]) -> int:
    return table.setdefault(value, len(table))


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("a value does not fit the others")
