"""Checking a test set against training data, and cleaning either of the leaks."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import cast

from genx_metric._utils.notes import Note
from genx_metric.api.decontamination import decontaminate
from genx_metric.api.pairing import is_blank
from genx_metric.api.reading import noting_unread
from genx_metric.api.types import Texts
from genx_metric.explorer.app.jobs import Attachment, Cleaning, Job, JobOutput, Marks
from genx_metric.explorer.app.limits import LIFTED, AppLimits
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import (
    TextSource,
    check_other_members,
    count_sentences,
    stream_documents,
)
from genx_metric.explorer.app.uploads import Uploads
from genx_metric.inputs import Document, Unread, write_rows
from genx_metric.inputs.files import File
from genx_metric.results.decontamination import Decontamination


@dataclass(frozen=True, kw_only=True)
class BenchmarkRequest:
    """The training data, and the test set that must stay out of it."""

    training: TextSource
    test: TextSource
    settings: Settings = field(default_factory=Settings)


def read_items(request: BenchmarkRequest, limits: AppLimits) -> list[Document]:
    """Give a record for each row of the test set, once both sources are within the limits."""
    settings, unread = request.settings, Unread()
    records = stream_documents(request.test, "test", limits, "all", unread)
    items = list(noting_unread(records, unread, "test", chosen=bool(request.test.column)))
    count_sentences(items, "test", settings.language, limits)
    if limits != LIFTED:  # The training data may be gigabytes, which the job then streams once.
        rows = stream_documents(request.training, "corpus", limits, settings.turns or "all")
        count_sentences(rows, "corpus", settings.language, limits)
        for source in (request.training, request.test):
            check_other_members(source, limits)
    return items


def check_benchmark(
    request: BenchmarkRequest, items: list[Document], notes: list[Note], uploads: Uploads, job: Job
) -> JobOutput:
    """Find the leaks, and write a copy of each source without them.

    `notes` are those from reading the items. One on unread text qualifies the all-clear.
    """
    clean = partial(_clean, request, items, uploads)
    result, attachments = clean((), job)
    result = replace(result, notes=(*notes, *result.notes))
    name = request.test.against(request.training.name("training data"), "test set")
    files = [
        own.content for own in (request.training, request.test) if isinstance(own.content, Path)
    ]
    cleaning = Cleaning(lambda marks, job: clean(marks, job)[1], files)
    return JobOutput(result.report, name, name, attachments, cleaning)


def _clean(
    request: BenchmarkRequest,
    items: list[Document],
    uploads: Uploads,
    marks: Marks,
    job: Job,
) -> tuple[Decontamination, list[Attachment]]:
    settings = request.settings
    training, test = files = [_file(own, uploads) for own in (request.training, request.test)]
    cleaned, unleaked = (uploads.new_folder() / f"cleaned-{file.endings.name}" for file in files)
    rows = [n for n, item in enumerate(items) if not (request.test.is_lines and is_blank(item))]
    result = decontaminate(
        cast(Texts, training),
        {"test": [items[row] for row in rows]},
        cleaned,
        rephrased=settings.encoder != "tfidf",
        translated=settings.translated,
        drop=settings.drop,
        overrides=marks or None,
        column=request.training.column,
        id_column=request.training.id_column,
        turns=settings.turns or "all",
        encoder=settings.encoder,
        language=settings.language,
        cache=False,
        workers=1,
        progress=job.progress("Looking for leaks"),
    )
    (found,) = result.benchmarks
    leaked = {rows[n] for n in (found.leaked_rows if settings.drop == "all" else found.same_rows)}
    write_rows(test, set(range(len(items))) - leaked, unleaked)
    return result, [
        Attachment("Cleaned training data", cleaned),
        Attachment("Test set without leaks", unleaked),
    ]


def _file(source: TextSource, uploads: Uploads) -> File:
    """Give the source's file, under a name that keeps the server's folders out of the report."""
    if isinstance(source.content, File):
        return source.content
    path = uploads.find(str(source.content))
    return File.at(path, path.name)
