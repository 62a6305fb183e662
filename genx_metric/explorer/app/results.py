"""Reports on display: what the view loads, and the files to download."""

import gzip
import json
import secrets
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from genx_metric.render import build_payload, write_html
from genx_metric.results.report import Report

PAYLOAD = "payload"


class Result:
    """Reports and their downloads. Fetching any of them needs the secret `token`."""

    def __init__(self, reports: Mapping[str, Report], title: str) -> None:
        self.token = secrets.token_urlsafe(24)
        self.title = title
        self.reports = reports
        self.files: dict[str, bytes] = {}
        self._writers: dict[str, Callable[[Path], None]] = {
            "report.html": partial(write_html, reports)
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
        """Give what static/host.js needs to show this result."""
        return {"token": self.token, "title": self.title, "names": list(self.reports)}

    def _make(self, name: str) -> bytes:
        if name == PAYLOAD:
            return json.dumps(build_payload(self.reports), separators=(",", ":")).encode()
        with TemporaryDirectory(prefix="genx-download-") as folder:
            self._writers[name](Path(folder, name))
            return Path(folder, name).read_bytes()
