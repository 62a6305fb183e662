"""Reports on display: what the view loads, and the files to download."""

import gzip
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from genx_metric.explorer.app.settings import Settings
from genx_metric.render import build_payload, write_html
from genx_metric.render.payload import PageOptions
from genx_metric.results.report import Report

PAYLOAD = "payload"


class Attachment(NamedTuple):
    """A file that a job has written, such as the cleaned training data."""

    label: str
    path: Path
    """It lies among the uploads, and expires as they do."""


class Finding(NamedTuple):
    """What a job's work gives."""

    report: Report
    name: str
    """The files that were scored. The report's page has it in its heading."""
    title: str
    attachments: Sequence[Attachment] = ()


class Result:
    """Reports and their downloads. Fetching any of them needs the secret `token`."""

    def __init__(
        self,
        reports: Mapping[str, Report],
        title: str,
        settings: Settings | None = None,
        attachments: Sequence[Attachment] = (),
    ) -> None:
        self.token = secrets.token_urlsafe(24)
        self.title = title
        self.reports = reports
        self.attachments = {f"data-{i}": attachment for i, attachment in enumerate(attachments)}
        self.files: dict[str, bytes] = {}
        self._decision: PageOptions = settings.decision if settings else {}
        self._writers: dict[str, Callable[[Path], None]] = {
            "report.html": partial(write_html, reports, **self._decision),
            "redacted.html": partial(write_html, reports, **self._decision | {"redact": True}),
        }
        for position, report in enumerate(reports.values()):
            self._writers |= {f"{position}.json": report.save, f"{position}.csv": report.to_csv}

    def offers(self, name: str) -> bool:
        return name == PAYLOAD or name in self._writers

    def file(self, name: str) -> bytes:
        """Give a file's gzipped bytes, which are made on first use."""
        if name not in self.files:
            self.files[name] = gzip.compress(self._make(name), compresslevel=3)
        return self.files[name]

    def describe(self) -> dict[str, object]:
        """Give what static/panel.js needs to show this result."""
        return {
            "token": self.token,
            "title": self.title,
            "names": list(self.reports),
            "attachments": [
                {"file": file, "label": attachment.label, "name": attachment.path.name}
                for file, attachment in self.attachments.items()
            ],
        }

    def _make(self, name: str) -> bytes:
        if name == PAYLOAD:
            payload = build_payload(self.reports, **self._decision)
            return json.dumps(payload, separators=(",", ":")).encode()
        with TemporaryDirectory(prefix="genx-download-") as folder:
            self._writers[name](Path(folder, name))
            return Path(folder, name).read_bytes()
