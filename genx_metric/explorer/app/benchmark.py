"""Checking a test set against training data, and cleaning either of the leaks."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import cast

from genx_metric._utils.notes import Note
from genx_metric.api.decontamination import decontaminate
from genx_metric.api.reading import noting_unread
from genx_metric.api.types import Texts
from genx_metric.explorer.app.jobs import Attachment, Cleaning, Job, JobOutput, Marks
from genx_metric.explorer.app.limits import LIFTED, AppLimits
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import TextSource, count_sentences, stream_documents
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
    """Give the test set's whole records, once both sources are known to be within the limits."""
    settings, unread = request.settings, Unread()
    records = stream_documents(request.test, "test", limits, "all", unread)
    items = list(noting_unread(records, unread, "test", chosen=True))
    items = [item for item in items if item.text.strip() or not request.test.is_pasted]
    count_sentences(items, "test", settings.language, limits)
    if limits != LIFTED:  # The training data may be gigabytes, which the job then streams once.
        rows = stream_documents(request.training, "corpus", limits, settings.turns or "all")
        count_sentences(rows, "corpus", settings.language, limits)
    return items


def check_benchmark(
    request: BenchmarkRequest, items: list[Document], notes: list[Note], uploads: Uploads, job: Job
) -> JobOutput:
    """Find the leaks, and write a copy of each source without them.

    `notes` are those from reading the items. One on unread text qualifies the all-clear.
    """
    training = _as_file(request.training, "training-data.txt", uploads)
    test = _as_file(request.test, "test-set.txt", uploads)
    clean = partial(_clean, request, items, (training, test), uploads)
    result, attachments = clean((), job)
    result = replace(result, notes=(*notes, *result.notes))
    name = request.test.against(request.training.name("training data"), "test set")
    cleaning = Cleaning(lambda marks, job: clean(marks, job)[1], (training, test))
    return JobOutput(result.report, name, name, attachments, cleaning)


def _clean(
    request: BenchmarkRequest,
    items: list[Document],
    files: tuple[Path, Path],
    uploads: Uploads,
    marks: Marks,
    job: Job,
) -> tuple[Decontamination, list[Attachment]]:
    settings, (training, test) = request.settings, (uploads.find(str(file)) for file in files)
    cleaned, unleaked = (uploads.new_folder() / f"cleaned-{file.name}" for file in files)
    result = decontaminate(
        # The reader takes a `File`, whose name keeps the server's folders out of the report.
        cast(Texts, File.at(training, training.name)),
        {"test": items},
        cleaned,
        rephrased=settings.encoder != "tfidf",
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
    leaked = {leak.item_row for leak in result.leaks}
    write_rows(test, set(range(len(items))) - leaked, unleaked)
    return result, [
        Attachment("Cleaned training data", cleaned),
        Attachment("Test set without leaks", unleaked),
    ]


def _as_file(source: TextSource, name: str, uploads: Uploads) -> Path:
    """Give the uploaded file, or else write the pasted lines to a file of that name."""
    if isinstance(source.content, Path):
        return source.content
    path = uploads.new_folder() / name
    lines = (document.text for document in stream_documents(source, "corpus", LIFTED))
    path.write_text("".join(f"{line}\n" for line in lines if line.strip()), "utf-8", "replace")
    return path
