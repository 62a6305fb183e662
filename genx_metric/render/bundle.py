"""Joins the view's files into one ES module, so that no host needs a build step."""

import json
import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w-]+\.js)";\n', re.MULTILINE)
_NAMED_EXPORT = re.compile(r"^export (?!default )", re.MULTILINE)


@cache
def view_module() -> str:
    """The source of the view. Its opening comment says how to call `render({model, el})`.

    The files share one scope once joined, so their top-level names must differ.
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
