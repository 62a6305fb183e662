"""The files that lie among shards and only describe them, such as a README or a manifest."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from genx_metric._utils.notes import Note, note
from genx_metric.inputs.column_names import meaning, name_words
from genx_metric.inputs.columns import listed
from genx_metric.inputs.files import File, head_of
from genx_metric.inputs.formats import named_format
from genx_metric.inputs.markup import holds_prose

_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_BESIDE_TABLES = re.compile(
    r"(readme|licen[cs]e|notice|citation|changelog|(check|md5|sha\d*)sums?)([._-].*)?"
    r"|_(success|(common_)?metadata)|.*\.(md5|sha\d*|crc)",
    re.IGNORECASE,
)
_DESCRIPTIVE_WORDS = frozenset(
    {"stats", "statistics", "counts", "manifest", "meta", "metadata", "info", "infos", "index"}
    | {"schema", "config", "state", "summary", "report", "checksums", "croissant"}
)
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?')


def without_side_files(
    source: str, names: Sequence[str], file_of: Callable[[str], File], top: str = ""
) -> list[str]:
    """The names of the files that hold data. `top` starts all the names.

    Among texts, only the top folder's README and licence describe them: one further down may be a
    document. A JSON file needs a name such as `stats` or `manifest`, and no rows of text.
    """
    names = [name for name in names if not _ABOUT_THE_DATA.fullmatch(name.removeprefix(top))]
    described = {name for name in names if _is_description(name, file_of)}
    if described and len(described) < len(names):
        finding = f"{source}: left out {listed(sorted(described))} as describing the data."
        note(Note(finding, "caveat", "To read such a file, name it alone."), quiet=True)
        names = [name for name in names if name not in described]
    formats = {name: named_format(PurePosixPath(name)) for name in names}
    tables = {name for name, found in formats.items() if found not in (None, "text")}
    return [
        name
        for name in names
        if name in tables or not (tables and _BESIDE_TABLES.fullmatch(PurePosixPath(name).name))
    ]


def _is_description(name: str, file_of: Callable[[str], File]) -> bool:
    """Rows show as prose under a name for text, or under one key again and again."""
    path = PurePosixPath(name)
    if named_format(path) != "json" or _DESCRIPTIVE_WORDS.isdisjoint(name_words(path.name)):
        return False
    head = head_of(file_of(name)).decode(errors="replace").replace("\0", "")
    key, prose = "", Counter[str]()
    for string, colon in _JSON_STRING.findall(head):
        if colon:
            key = string
        elif holds_prose(string):
            prose[key] += 1
    return not any(count > 1 or meaning(key).is_text for key, count in prose.items())
