"""Telling a file's format. Each format's module has `read` and `write`."""

import json
import re
from pathlib import PurePath
from types import ModuleType

from genx_metric._utils.locations import Url
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import Role, is_text_name, meaning
from genx_metric.inputs.compression import COMPRESSION_ENDINGS
from genx_metric.inputs.files import File, head_of
from genx_metric.inputs.formats import arrow, delimited, excel, json_file, text
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Table

_ENDINGS = {
    **dict.fromkeys((".txt", ".text", ".md"), "text"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".csv": "csv",
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}
MODULES: dict[str, ModuleType] = {
    "text": text,
    "jsonl": json_file,
    "json": json_file,
    "csv": delimited,
    "tsv": delimited,
    "parquet": arrow,
    "arrow": arrow,
    "xlsx": excel,
}
_ARCHIVE_ENDINGS = (".7z", ".rar", ".tar", ".tgz", ".zip")
# Read as lines of text, these would give nonsense and no error.
UNSUPPORTED_ENDINGS = {
    *(".doc", ".docx", ".htm", ".html", ".odt", ".pdf", ".rtf", ".xml", ".yaml", ".yml"),
    *(".db", ".npy", ".npz", ".ods", ".pickle", ".pkl", ".pt", ".sqlite", ".xls"),
    *_ARCHIVE_ENDINGS,
}


def file_table(file: File, limits: Limits, role: Role | None = None) -> Table:
    if (kind := file_format(file)) == "text":
        return text.read(file, limits, by_line=bool(role and role.is_paired))
    return MODULES[kind].read(file, limits)


def format_ending(path: PurePath | Url) -> str:
    """The ending that stands before any compression's."""
    is_packed = path.suffix.lower() in COMPRESSION_ENDINGS
    return (PurePath(PurePath(path.name).stem) if is_packed else path).suffix.lower()


def named_format(path: PurePath | Url) -> str | None:
    return _ENDINGS.get(format_ending(path))


def file_format(file: File) -> str:
    """The format that the name gives, unless the content clearly is another."""
    if (ending := format_ending(file.endings)) in UNSUPPORTED_ENDINGS:
        save = "Unpack it, or save" if ending in _ARCHIVE_ENDINGS else "Save"
        raise InputError(
            f"{file}: {ending} files cannot be read. {save} its texts as "
            ".txt, .jsonl, .json, .csv, .tsv, .parquet or .xlsx."
        )
    named, head = named_format(file.endings), head_of(file)
    _refuse_saved(file, head)
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith(b"PK\x03\x04") and b"xl/" in head:
        return "xlsx"
    if named not in (None, "text") or (named and file.is_piped):
        return str(named)
    if head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return "arrow"
    # A pipe has no ending to say so, and JSON read as lines of text would hide copies.
    if file.is_piped and re.match(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*["\[{])', head):
        return "json"
    # Without marks and zeros, ASCII reads the same in every encoding that we accept.
    first_line = re.split(rb"[\r\n]", head.lstrip(b"\xef\xbb\xbf\xff\xfe\0"), maxsplit=1)[0]
    return _table_format(first_line.replace(b"\0", b"").decode("latin-1")) or "text"


def _refuse_saved(file: File, head: bytes) -> None:
    if head.startswith(b'{"format":"genx-report"'):
        raise InputError(
            f"{file} is a saved GenX report, not texts. Name the texts' own file, or open the "
            "report with `genx explore`, `genx compare` or Report.load."
        )
    if head.startswith(b'{"format":"genx-index"'):
        raise saved_index_error((file.url or file.endings).parent)


def saved_index_error(folder: PurePath | Url) -> InputError:
    return InputError(
        f"{folder} is a saved GenX index, not texts. Name the texts' own file, or pass the "
        "index's folder as the only corpus to score against."
    )


def names_a_text(cell: str) -> bool:
    """Whether a cell is one word that heads a column of texts, as `question` or `Solution` do."""
    name = cell.strip()
    is_known = is_text_name(name) or meaning(name).is_text
    return is_known and len(name) > 1 and bool(re.fullmatch(r"\w+", name))


def _table_format(first_line: str) -> str | None:
    """The format of a table under a text file's name, such as Excel's "Unicode text"."""
    if first_line.startswith("{"):
        try:
            return "jsonl" if any(map(is_text_name, json.loads(first_line))) else None
        except (ValueError, RecursionError):
            return None
    line = first_line.replace('"', "")
    if re.fullmatch(r"[\w -]{0,40}(\t[\w -]{1,40})+", line):
        found, names = "tsv", line.split("\t")
    elif re.fullmatch(r"[\w -]{0,40}([,;][\w -]{1,40})+", line):
        found, names = "csv", re.split("[,;]", line)
    else:
        return None
    known = [n for n in names if is_text_name(n) or meaning(n).kind != "unknown"]
    if found == "csv" and re.search("[,;] ", line):  # As in the prose "Yes, answer".
        is_header = known == names and all(len(name.split()) == 1 for name in names)
        return found if is_header and any(map(names_a_text, names)) else None
    is_header = any(map(is_text_name, names)) or (len(known) > 1 and any(map(names_a_text, known)))
    return found if is_header else None
