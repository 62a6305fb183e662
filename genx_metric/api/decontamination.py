"""A training set without the rows that leak a benchmark."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import xxhash

from genx_metric._utils.notes import collecting_notes, note
from genx_metric._utils.progress import Progress, reporting
from genx_metric.api.reading import noting_unread
from genx_metric.api.types import Location, Texts
from genx_metric.config.options import Device, Options, device_name, signature
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.encoders import EncoderLike, resolve_encoder
from genx_metric.encoders.default import script_note
from genx_metric.errors import InputError
from genx_metric.inputs import Unread, option_names, read_documents
from genx_metric.inputs.fields import Turns
from genx_metric.inputs.guard import guard_output, guard_replaced_folder
from genx_metric.inputs.paths import ColumnNames
from genx_metric.results.decontamination import BenchmarkLeaks, Decontamination
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.decontamination.benchmark import Benchmark, Benchmarks
from genx_metric.scan.decontamination.ledger import Leaks
from genx_metric.scan.decontamination.review import review
from genx_metric.scan.decontamination.search import ScanConfig, find_leaks
from genx_metric.scan.writing import CleanOutput
from genx_metric.text.cleaning import replace_surrogates

_COLUMN_OPTION = "FILE#COLUMN,COLUMN"


def decontaminate(
    corpus: Texts,
    against: Mapping[str, Texts],
    output: Location | None = None,
    *,
    rephrased: bool = True,
    column: ColumnNames | None = None,
    id_column: str | None = None,
    turns: Turns = "all",
    benchmark_columns: Mapping[str, ColumnNames] | None = None,
    encoder: EncoderLike | None = None,
    language: str = "en",
    device: "Device | None" = None,
    workers: int | None = None,
    ray: str | None = None,
    cache: bool = True,
    progress: Progress = True,
) -> Decontamination:
    """Find the training rows that leak an item of some benchmarks, and write the other rows.

    The corpus streams past the items once, and is never indexed. A killed run resumes at the shard.

    Args:
        corpus: The training rows: a file, a folder, a glob, a data set or a list.
        against: The benchmarks by name. A path may end in the columns, as in
            "mmlu.jsonl#question,choices".
        output: Where to write the corpus less every leaking row, with the same file names, formats
            and compression. Without it, nothing is written.
        rephrased: Whether to look for rephrasings too. Without them, no model is loaded.
        column, id_column, turns: What is read of the corpus. By default, whole records.
        benchmark_columns: By name, the columns of a benchmark that is no path.
        encoder, language, device, progress: As for `analyze`. Only rephrasings use the first three.
        workers: How many cores to use; by default all that the process may.
        ray: The address of a Ray cluster to scan on.
        cache: Whether to keep each shard's findings on disk until the run is done, for resuming.

    Returns:
        The leaks with their evidence, and the counts for each benchmark.

    >>> quiz = [{"question": "In chess, which piece cannot move backwards?", "answer": "The pawn."}]
    >>> train = ["Boats came in at noon.", "Quiz: in chess, which piece cannot move backwards?"]
    >>> found = decontaminate(train, {"quiz": quiz}, rephrased=False)
    >>> [(leak.benchmark, leak.item_row, leak.row, leak.kind) for leak in found.leaks]
    [('quiz', 0, 1, 'verbatim')]
    """
    place = device_name(device)
    options = Options(turns=turns, language=language, device=place, cache=cache, progress=progress)
    if rephrased not in (True, False):
        raise InputError(f"`rephrased` is {rephrased!r}. It must be True or False.")
    sources = _sources(against, benchmark_columns or {})
    with reporting(progress), collecting_notes() as notes:
        training = open_corpus(
            corpus, column=column, id_column=id_column, turns=turns, with_system=True
        )
        clean = None if output is None else CleanOutput(training, output)
        if clean:
            _guard_benchmarks(clean.output, [source for source, _ in sources.values()])
        config = ScanConfig(
            rephrased=rephrased,
            encoder=resolve_encoder(encoder, options.device) if rephrased else None,
            language=options.language or "en",
            workers=workers,
            ray=ray,
            resumable=cache,
        )
        benchmarks = Benchmarks(
            _read(name, *source, decode=turns == "all") for name, source in sources.items()
        )
        found, journal = find_leaks(training, benchmarks, config)
        chosen = bool(column) or turns != "all"
        list(noting_unread(iter(()), training.unread, "corpus", chosen=chosen))
        counts = tuple(_counts(benchmarks, found, config))
        if clean:
            clean.write(found.rows, journal=journal, workers=workers)
        if journal:
            journal.clear()
    return Decontamination(
        training.rows,
        len(found.rows),
        counts,
        found.leaks,
        rephrased,
        clean.output if clean else None,
        _signature(benchmarks, config, options),
        tuple(notes),
        partial(review, benchmarks, found.examples, config.language),
    )


def _sources(
    against: object, columns: Mapping[str, ColumnNames]
) -> dict[str, tuple[object, ColumnNames | None]]:
    """Each benchmark's source and columns."""
    if not (isinstance(against, Mapping) and against):
        raise InputError(
            "`against` must name one benchmark or more, as in "
            'against={"gsm8k": items, "mmlu": "mmlu.jsonl#question,choices"}.'
        )
    if unknown := [name for name in columns if name not in against]:
        raise InputError(f"`benchmark_columns` names {unknown[0]!r}, which is not in `against`.")
    sources: dict[str, tuple[object, ColumnNames | None]] = {}
    for name, source in against.items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(
                f"A benchmark in `against` is named {name!r}. Give it a name in words."
            )
        named = None
        if isinstance(source, str | os.PathLike):
            path, named = split_columns(os.fspath(source))
            source = Path(path)
        sources[replace_surrogates(name)] = source, columns.get(name, named)
    return sources


def split_columns(name: str) -> tuple[str, str | None]:
    """A path, and the columns after its "#". A file that really has one in its name wins."""
    path, mark, columns = name.rpartition("#")
    if not mark or os.access(os.path.expanduser(name), os.F_OK):  # noqa: PTH111 (Path would raise)
        return name, None
    return path, columns or None


def _guard_benchmarks(output: Path, sources: list[object]) -> None:
    paths = [source for source in sources if isinstance(source, Path)]
    guard_output(output, paths, is_folder=output.is_dir())
    if output.is_dir():
        guard_replaced_folder(output, paths)


def _read(name: str, source: object, column: ColumnNames | None, *, decode: bool) -> Benchmark:
    unread = Unread()
    try:
        with option_names(test=(_COLUMN_OPTION, "a column named id")):
            rows = read_documents(
                source, role="test", column=column, turns="all", decode=decode, unread=unread
            )
            documents = list(rows)
    except InputError as error:
        raise InputError(f"In the benchmark {name}: {error}") from error
    if not documents:
        raise InputError(f"The benchmark {name} has no rows. Pass one item or more.")
    what = f"the benchmark {name}"
    message = unread.note(what, all_turns="", column_option=_COLUMN_OPTION)
    if message and column:
        named = column if isinstance(column, str) else ",".join(column)
        note(f"Of {what}, only the chosen text was looked for: {named}.", quiet=True)
    elif message:
        note(message)
    return Benchmark(name, documents)


def _counts(benchmarks: Benchmarks, found: Leaks, config: ScanConfig) -> Iterator[BenchmarkLeaks]:
    """Each benchmark's counts. This also notes what could not be judged."""
    for benchmark, first in zip(benchmarks, benchmarks.first_items, strict=False):
        name, size = benchmark.name, len(benchmark)
        leaked = sorted(item - first for item in found.examples if first <= item < first + size)
        empty, short = benchmark.unjudged_rows()
        short = sorted(set(short).difference(leaked))
        for rows, why in ((short, "too short and too ordinary to judge"), (empty, "empty")):
            if rows:
                note(
                    f"Of the {size:,} items of {name}, {len(rows):,} {'are' if rows[1:] else 'is'} "
                    f"{why}, and not checked. Such items count neither as leaked nor as clean."
                )
        texts = [document.text for document in benchmark.documents]
        if message := script_note(config.encoder.info if config.encoder else None, texts):
            note(message)
        yield BenchmarkLeaks(name, size, found.row_counts[name], (*leaked,), (*short,), len(empty))


def _signature(benchmarks: Benchmarks, config: ScanConfig, options: Options) -> str:
    encoder = config.encoder.info if config.encoder else "tfidf"
    digests = " ".join(benchmark.digest for benchmark in benchmarks)
    return signature(
        {
            "benchmarks": xxhash.xxh32_hexdigest(digests.encode()),
            "turns": options.turns,
            "rephrased": config.rephrased,
            **({"encoder": encoder, "language": config.language} if config.rephrased else {}),
            "thresholds": options.thresholds,
            "items": ITEM_LIMITS,
        }
    )
