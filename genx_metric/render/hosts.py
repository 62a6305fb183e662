"""What hosts the view: one ES module of its files, the HTML file, and the notebook widget."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from graphlib import TopologicalSorter
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Unpack

from genx_metric._utils.atomic import atomic_write
from genx_metric.errors import missing_extra
from genx_metric.render.payload import PageOptions, build_payload
from genx_metric.results.report import Report
from genx_metric.results.wording import counted, listed

if TYPE_CHECKING:  # anywidget is an optional extra.
    from anywidget import AnyWidget

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_NAMED_EXPORT = re.compile(r"^export (?!default )", re.MULTILINE)

_START = """
let state;
try {
  state = { payload: JSON.parse(document.getElementById("payload").textContent) };
} catch {
  state = { status: "error", message: "This file is damaged. Write it again from the report." };
}
document.getElementById("waiting").remove();
const el = document.getElementById("explorer");
render({ model: { get: (key) => state[key] }, el, ownsKeys: true });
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
<title>{title}</title>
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


@cache
def view_module() -> str:
    """Join the view's files into one ES module, so that no host needs a build step.

    Its opening comment says how to call `render({model, el})`. The files share one scope once
    joined, so their top-level names must differ, and they import each other only as
    `import { name } from "./file.js";`.
    """
    folder = files("genx_metric.render") / "view"
    texts = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.is_file()}
    names = sorted(texts)
    styles = "".join(texts[name] for name in names if name.endswith(".css"))
    manual, end, texts["main.js"] = texts["main.js"].partition("*/\n")
    imports = {name: _IMPORT.findall(texts[name]) for name in names if name.endswith(".js")}
    scripts = (
        _NAMED_EXPORT.sub("", _IMPORT.sub("", texts[name]))
        for name in TopologicalSorter(imports).static_order()
    )
    return "\n".join([manual + end, f"const STYLES = {json.dumps(styles)};", *scripts])


def write_html(
    reports: Mapping[str, Report], path: str | os.PathLike[str], **options: Unpack[PageOptions]
) -> None:
    """Write one file that works offline. Several named reports overlay in one plot.

    Unless it is redacted, the file quotes the corpus. `build_payload` explains the options.
    For 2,000 ACL abstracts against 17,903, `python -m benchmarks.explorer` measured a first paint
    1.4 times that of a page that only parses the data, and 57 ms to open a document (the median of
    100 clicks; the slowest took 111 ms), in headless Chromium on two AMD EPYC cores.
    """
    shown = build_payload(reports, **options)
    payload = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    script = view_module() + _START
    page = _PAGE.format(
        title=escape(_title(shown)),
        digest="sha256-" + b64encode(sha256(script.encode()).digest()).decode(),
        # With no "<" in it, no text can end its script element.
        payload=payload.replace("<", "\\u003c"),
        script=script,
    )
    with atomic_write(path) as file:
        file.write(page.encode())


def _title(payload: Mapping[str, Any]) -> str:
    """What tells a page's tab from others. It comes from the payload, which may be redacted."""
    first, *others = reports = payload["reports"]
    names = listed([report["name"] for report in reports if report["name"] != "predictions"])
    if others:
        subject = "Comparison"
    elif first["overview"]:
        subject = f"{first['overview']['title']}: {first['headline']}"
    else:
        subject = first["headline"] or f"Scores of {counted(len(first['documents']), 'prediction')}"
    return " · ".join(filter(None, [names, subject, "redacted" * payload["redacted"], "GenX"]))


def make_widget(reports: Mapping[str, Report], **options: Unpack[PageOptions]) -> "AnyWidget":
    """Make a widget that shows the named reports. Its `theme` is "auto", "light" or "dark"."""
    return _widget_class()(payload=build_payload(reports, **options))


@cache
def _widget_class() -> "type[AnyWidget]":
    try:
        import anywidget
        import traitlets
    except ImportError as error:
        raise missing_extra("The notebook widget", "notebook") from error

    class Explorer(anywidget.AnyWidget):
        _esm = view_module()
        payload = traitlets.Dict().tag(sync=True)
        theme = traitlets.Enum(["auto", "light", "dark"], default_value="auto").tag(sync=True)

        def __repr__(self) -> str:
            # A notebook saves this text, and the default would put the whole payload in it.
            return f"Explorer({[report['name'] for report in self.payload['reports']]})"

    return Explorer
