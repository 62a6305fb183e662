"""A training set without the rows that leak a benchmark."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from genx_metric._utils.locations import Place
from genx_metric._utils.notes import collecting_notes
from genx_metric._utils.progress import Progress, reporting
from genx_metric.api.benchmark_list import Against, benchmark_paths, benchmark_sources
from genx_metric.api.leak_matcher import prepare_benchmarks
from genx_metric.api.reading import note_unread
from genx_metric.api.types import Location, Texts
from genx_metric.config.options import Device, Options
from genx_metric.detection.leaks.judge import JUDGE_LIMIT, Judge, JudgeFunction
from genx_metric.detection.leaks.overrides import (
    Overrides,
    OverrideSource,
    overrides_path,
    read_overrides,
)
from genx_metric.detection.leaks.suite import Suite
from genx_metric.encoders import EncoderLike
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.fields import Turns
from genx_metric.inputs.guard import guard_output, guard_replaced_folder
from genx_metric.inputs.hub import HubOrigin
from genx_metric.inputs.writing import CleanCopy
from genx_metric.results.decontamination import BenchmarkLeaks, Decontamination
from genx_metric.results.documents import Drop
from genx_metric.scan.checkpoint import Checkpoint
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.leaks.review import review
from genx_metric.scan.leaks.search import Leaks, find_leaks


def decontaminate(
    corpus: Texts,
    against: Against,
    output: Location | None = None,
    *,
    rephrased: bool = True,
    translated: bool = False,
    drop: Drop = "all",
    overrides: OverrideSource | None = None,
    judge: JudgeFunction | None = None,
    judge_limit: int = JUDGE_LIMIT,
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

    The corpus streams once past a `LeakMatcher`, and is never indexed. A killed run resumes at the
    shard.

    Args:
        corpus: The training rows: a file, a folder, a glob, a data set or a list.
        against: Names from `genx benchmarks`, the path of a suite file, or a mapping from your own
            names to items, paths or such names. A path may end in the columns, as in
            "mmlu.jsonl#question,choices".
        output: Where to write the corpus less every leaking row, with the same file names, formats
            and compression. Without it, nothing is written.
        rephrased: Whether to look for rephrasings too, with a small model.
        translated: Whether to look for translations too, with a multilingual model of 480 MB. Only
            text in another language than a benchmark's takes longer.
        drop: Which rows go: "all" that are found, or those graded "same", which keeps variants.
        overrides: Grades that take the place of GenX's: a JSON Lines file, or its objects, each
            with `item_hash`, `row_hash` and `grade`. The last for a pair wins.
        judge: A function of an item's text and a row's that gives "same", "variant" or "none". It
            is asked about the pairs in doubt that have no override, the most doubtful first, and
            sees of a long row the part around the match. Its answers are appended to the file of
            `overrides`, which need not exist yet. If it raises an error or gives no grade, GenX's
            own stands.
        judge_limit: How many pairs it is asked about, at most.
        column, id_column, turns: What is read of the corpus. By default, whole records.
        benchmark_columns: By name, the columns of a benchmark that is no path.
        encoder, language, device, progress: As for `analyze`. The encoder is asked about doubtful
            pairs, and the language splits the report's sentences.
        workers: How many cores to use; by default all that the process may.
        ray: The address of a Ray cluster to scan on.
        cache: Whether to keep on disk the prepared benchmarks, for the next run, and each shard's
            findings until this one is done, for resuming.

    Returns:
        The leaks with their evidence, and the counts for each benchmark.

    >>> quiz = [{"question": "In chess, which piece cannot move backwards?", "answer": "The pawn."}]
    >>> train = ["Boats came in at noon.", "Quiz: in chess, which piece cannot move backwards?"]
    >>> found = decontaminate(train, {"quiz": quiz}, rephrased=False)
    >>> [(leak.benchmark, leak.item_row, leak.row, leak.kind) for leak in found.leaks]
    [('quiz', 0, 1, 'verbatim')]
    """
    options = Options(turns=turns, language=language, cache=cache, progress=progress)
    sources = benchmark_sources(against, benchmark_columns or {})
    asked = Judge.of(judge, judge_limit, overrides)
    given = read_overrides(overrides, missing_ok=bool(asked))
    with reporting(progress), collecting_notes() as notes:
        training = open_corpus(corpus, column=column, id_column=id_column, turns=turns)
        clean = None
        if output is not None:
            clean = CleanCopy(training.source, output, training.limits, shards=training.shards)
            _guard_benchmarks(clean.output, [*benchmark_paths(sources), overrides_path(overrides)])
        matcher, opinion, signature, origins, translations = prepare_benchmarks(
            sources, rephrased, drop, turns, encoder, device, translated=translated, cache=cache
        )
        grades = Overrides(given, matcher)
        key = signature + matcher.suite.digest + "".join(sorted(grades.sought_rows()))
        checkpoint = Checkpoint(training, key) if cache else None
        found = find_leaks(
            training,
            matcher,
            opinion,
            grades,
            asked,
            translations=translations,
            workers=workers,
            ray=ray,
            checkpoint=checkpoint,
        )
        note_unread(training.unread, "corpus", chosen=bool(column) or turns != "all")
        dropped = [rows for grade, rows in found.rows.items() if drop in ("all", grade)]
        rows = np.sort(np.concatenate(dropped))
        if clean:
            clean.write_without(rows, checkpoint=checkpoint, workers=workers)
        if checkpoint:
            checkpoint.clear()
    return Decontamination(
        training.rows,
        len(rows),
        tuple(_counts(matcher.suite, found, grades.benchmark_counts(found.applied), origins)),
        found.leaks,
        rephrased,
        clean.output if clean else None,
        grades.signed(signature),
        tuple(notes),
        partial(review, matcher.suite, found, options.language or "en"),
        len(found.rows["same"]),
        len(found.rows["variant"]),
        drop,
        grades.counts(found.applied),
        found.judged,
        translated,
    )


def _guard_benchmarks(output: Place, given: list[Place | None]) -> None:
    paths = [path for path in given if path]
    guard_output(output, paths, is_folder=output.is_dir())
    if output.is_dir():
        guard_replaced_folder(output, paths)


def _counts(
    suite: Suite,
    found: Leaks,
    overridden: Mapping[str, int],
    origins: Mapping[str, HubOrigin | None],
) -> Iterator[BenchmarkLeaks]:
    best = [found.examples[item][0].leak for item in sorted(found.examples)]
    for benchmark, (empty, short) in zip(suite.benchmarks, suite.unjudged(), strict=True):
        name = benchmark.name
        own = [leak for leak in best if leak.benchmark == name]
        same, variants = (found.row_counts[name, grade] for grade in found.rows)
        yield BenchmarkLeaks(
            name,
            len(benchmark.documents),
            same + variants,
            tuple(leak.item_row for leak in own),
            tuple(row for row in short if benchmark.first_item + row not in found.examples),
            len(empty),
            tuple(leak.item_row for leak in own if leak.grade == "same"),
            same,
            benchmark.fields,
            empty_rows=tuple(empty),
            override_count=overridden[name],
            origin=origins[name],
        )
