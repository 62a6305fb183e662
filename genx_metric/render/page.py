"""The explorer as one HTML file."""

import json
import os
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from typing import Unpack

from genx_metric._utils.atomic import atomic_write
from genx_metric.render.bundle import view_module
from genx_metric.render.payload import PageOptions, build_payload
from genx_metric.results.report import Report

_START = """
let state;
try {
  state = { payload: JSON.parse(document.getElementById("payload").textContent) };
} catch {
  state = { status: "error", message: "This file is damaged. Write it again from the report." };
}
document.getElementById("waiting").remove();
render({ model: { get: (key) => state[key] }, el: document.getElementById("explorer") });
"""

# The policy lets the one script run and nothing be fetched, whatever the texts hold.
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src '{digest}'">
<title>GenX report</title>
<link rel="icon" href="data:,">
<style>
body {{ margin: 0; font-family: system-ui, sans-serif; }}
#explorer {{ --genx-min-height: 100vh; }}
#waiting {{ margin: 30vh 2em; text-align: center; }}
</style>
</head>
<body>
<p id="waiting">Opening the report… If this stays, JavaScript is off or the file is cut short.</p>
<main id="explorer"></main>
<script type="application/json" id="payload">{payload}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def write_html(
    reports: Mapping[str, Report], path: str | os.PathLike[str], **options: Unpack[PageOptions]
) -> None:
    """Write one file that works offline. Several named reports overlay in one plot.

    Unless it is redacted, the file quotes the corpus. `build_payload` explains the options.
    """
    payload = json.dumps(
        build_payload(reports, **options), ensure_ascii=False, separators=(",", ":")
    )
    script = view_module() + _START
    page = _PAGE.format(
        digest="sha256-" + b64encode(sha256(script.encode()).digest()).decode(),
        # With no "<" in it, no text can end its script element.
        payload=payload.replace("<", "\\u003c"),
        script=script,
    )
    with atomic_write(path) as file:
        file.write(page.encode())
