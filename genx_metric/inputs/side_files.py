"""The files that lie among shards and only describe them, such as a README or a manifest."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from genx_metric._utils.notes import Note, note
from genx_metric.inputs.column_names import TOKENIZER_OUTPUTS, is_text_name, meaning, name_words
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File, head_of
from genx_metric.inputs.formats import named_format
from genx_metric.inputs.markup import holds_prose
from genx_metric.inputs.nested import from_json

_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_BESIDE_TABLES = re.compile(
    r"(readme|licen[cs]e|notice|citation|changelog|(check|md5|sha\d*)sums?)([._-].*)?"
    r"|_(success|(common_)?metadata|(committed|started)_\w+)|.*\.(md5|sha\d*|crc)|.*_\$folder\$",
    re.IGNORECASE,
)
_DESCRIPTIVE_WORDS = frozenset(
    {"stats", "statistics", "counts", "manifest", "meta", "metadata", "info", "infos", "index"}
    | {"schema", "config", "state", "summary", "report", "checksums", "croissant"}
    | {"readme", "license", "licence"}
)
_REMARKS = frozenset({"summary", "description", "note", "notes", "comment", "message", "reason"})
"""In a file that is one small object, prose under these keys is about the data."""
_STARTS_WITH_ROW = re.compile(r"\s*(\[|\{.*\}\s*$)", re.MULTILINE)
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?')


def without_side_files(
    source: str, names: Sequence[str], file_of: Callable[[str], File], top: str = ""
) -> list[str]:
    """The names of the files that hold data. `top` starts all the names.

    Among texts, only the top folder's README and licence describe them: one further down may be a
    document. A JSON file needs a name such as `stats` or `manifest`, and no rows of text.
    """
    formats = {name: named_format(PurePosixPath(name)) for name in names}
    tables = {name for name, found in formats.items() if found not in (None, "text")}
    names = [
        name
        for name in names
        if name in tables or not _ABOUT_THE_DATA.fullmatch(name.removeprefix(top))
    ]
    described = {name for name in names if _is_description(name, file_of)}
    if described and len(described) < len(names):
        finding = f"{source}: left out {listed(sorted(described))} as describing the data."
        note(Note(finding, "caveat", "To read such a file, name it alone."), quiet=True)
        names = [name for name in names if name not in described]
        tables -= described
    return [
        name
        for name in names
        if name in tables or not (tables and _BESIDE_TABLES.fullmatch(PurePosixPath(name).name))
    ]


def _is_description(name: str, file_of: Callable[[str], File]) -> bool:
    """Rows show as a name for text, or as prose under one key again and again.

    One small object may name its `input` and `output`, so there only prose counts.
    """
    path = PurePosixPath(name)
    is_json = named_format(path) in ("json", "jsonl")
    if not is_json or _DESCRIPTIVE_WORDS.isdisjoint(name_words(path.name)):
        return False
    head = head_of(file_of(name)).decode(errors="replace").replace("\0", "")
    is_one_object = named_format(path) == "json" and isinstance(from_json(head), dict)
    is_listed = not is_one_object and _STARTS_WITH_ROW.match(head)
    key, prose = "", Counter[str]()
    for string, colon in _JSON_STRING.findall(head):
        if colon:
            key = string
            if is_listed and (is_text_name(key) or key in TOKENIZER_OUTPUTS):
                return False
        elif holds_prose(string) and not (is_one_object and key in _REMARKS):
            prose[key] += 1
    return not any(count > 1 or meaning(key).is_text for key, count in prose.items())
