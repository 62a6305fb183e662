"""Saying how long an index will take, as soon as it is clear that it will take long."""

import shutil
from collections.abc import Iterable, Iterator, Sized

from genx_metric._utils.cores import core_count
from genx_metric._utils.notes import Note, note
from genx_metric.config.options import Options
from genx_metric.encoders import resolve_encoder
from genx_metric.inputs import Document
from genx_metric.inputs.compression import decompressing
from genx_metric.inputs.files import File, compression_of
from genx_metric.inputs.limits import DEFAULT_LIMITS
from genx_metric.inputs.shards import Shards
from genx_metric.inputs.sources import find_source

LONG_SECONDS = 600
"""A build that is going to take longer gets a warning, with an estimate."""
_ENCODED_A_CORE = 15_000
_SPLIT = 1_200_000
"""Characters a second: the default model's on one core, and the rest of a build's."""
_ENCODED_ON_GPU = 1_000_000
_FIRST_LOOK_CHARS = 2**23
_PROBE_BYTES = 2**22
_PARQUET_RATIO = 2


def announcing_long_build(
    documents: Iterable[Document], source: object, options: Options, *, may_be_cached: bool = False
) -> Iterator[Document]:
    """Pass on the documents of `source`. The warning comes early, before any is encoded."""
    documents, size, rows, distinct = iter(documents), 0, 0, dict[int, int]()
    look_at = seen = _FIRST_LOOK_CHARS
    for document in documents:
        size, rows = size + len(document.text), rows + 1
        if size - len(document.text) < _FIRST_LOOK_CHARS:
            distinct[hash(document.text)], seen = len(document.text), size
        if size >= look_at:
            # Repeated text is encoded once.
            encoding = sum(distinct.values()) / seen * _encoding_seconds(options)
            each = 1 / _SPLIT + encoding
            total = _total_chars(source, size / rows)
            if (seconds := each * max(size, total or 0)) > LONG_SECONDS:
                note(_long_build(seconds, total is not None, may_be_cached, encoding > 0))
                yield document
                break
            look_at = max(int(LONG_SECONDS / each), size + _FIRST_LOOK_CHARS)
        yield document
    yield from documents


def _encoding_seconds(options: Options) -> float:
    """For one character."""
    encoder = resolve_encoder(options.encoder, options.device)
    if options.sketch or encoder is None or not encoder.info.capabilities.has_model:
        return 0
    on_gpu = options.device != "cpu" and (options.device or shutil.which("nvidia-smi"))
    return 1 / (_ENCODED_ON_GPU if on_gpu else _ENCODED_A_CORE * core_count())


def _total_chars(source: object, row_chars: float) -> int | None:
    """About how much text a source has, unless it is a stream."""

    def size_of(part: Shards) -> float | None:
        if part.rows is not None:
            return len(part.rows) * row_chars
        if part.content is not None:
            return len(part.content) * row_chars if isinstance(part.content, Sized) else None
        stored = sum(file.stored_size() for file in part.files.values())
        return stored and stored * _expansion(next(iter(part.files.values())))

    sizes = [size_of(part) for part in find_source(source, "corpus", DEFAULT_LIMITS).parts]
    return None if None in sizes else int(sum(filter(None, sizes)))


def _expansion(file: File) -> float:
    """How many bytes one stored byte stands for, by the file's start."""
    if file.endings.suffix == ".parquet":
        return _PARQUET_RATIO
    with file.open() as stored:
        size = len(decompressing(stored, compression_of(file)).read(_PROBE_BYTES))
        return size / max(1, stored.tell())


def _long_build(seconds: float, is_known: bool, may_be_cached: bool, encodes_all: bool) -> Note:
    minutes = seconds / 60
    length = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
    finding = (
        f"Indexing this corpus will take {'about' if is_known else 'over'} {length}"
        f"{', unless its index is cached' * may_be_cached}."
    )
    scan = (
        'A scan needs no index, and takes a few minutes for a gigabyte: pass search="scan" '
        "(--search scan) when you score or check for contamination."
    )
    sketch = " With sketch=True (--sketch), a build encodes only a sample, and reports come sooner."
    return Note(finding, "run", scan + sketch * encodes_all)
