"""A report's file: JSON in a versioned envelope, optionally gzipped."""

import gzip
import os
import zlib
from io import BufferedReader
from pathlib import Path

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.envelope import damaged, seal, unseal
from genx_metric.errors import StorageError
from genx_metric.inputs import DEFAULT_LIMITS
from genx_metric.results.report import Report
from genx_metric.results.schema import report_from_json, report_to_json

FORMAT_VERSION = 3
MAX_BYTES = 4 * 2**30

_REMEDY = "Score the predictions again, and save them with Report.save or `genx score --save`."


def write_report(report: Report, path: str | os.PathLike[str]) -> None:
    """Save a report, atomically."""
    data = seal("report", FORMAT_VERSION, report_to_json(report))
    with atomic_write(path) as file:
        file.write(gzip.compress(data, 6, mtime=0) if os.fspath(path).endswith(".gz") else data)


def read_report(path: str | os.PathLike[str]) -> Report:
    """Open a saved report, or say why it cannot be opened."""
    file = Path(path).expanduser()
    content = unseal("report", FORMAT_VERSION, _read(file), file, _REMEDY)
    try:
        return report_from_json(content)
    except (IndexError, ValueError) as error:
        raise damaged("report", file, "a part is missing or malformed", _REMEDY) from error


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
