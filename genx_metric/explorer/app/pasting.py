"""Makes pasted text a file in memory, so that the reader treats it as it would an upload."""

from contextlib import suppress
from io import BytesIO
from pathlib import PurePath

from genx_metric.errors import InputError
from genx_metric.inputs import DEFAULT_LIMITS
from genx_metric.inputs.files import File
from genx_metric.inputs.formats import file_format, json_file, names_a_text
from genx_metric.inputs.formats.text import TextFile

LINES = "txt"
FORMATS = {LINES: "Plain text", "csv": "CSV", "tsv": "TSV", "json": "JSON"}
"""What a visitor may have pasted text read as, by the ending that such a file has."""
FORMAT_NAMES = {**FORMATS, "jsonl": "JSON Lines"}


def pasted_file(text: str, noun: str, ending: str | None = None) -> File:
    """Give a file with this text. Without an `ending`, the text's start tells the format.

    >>> [pasted_file(text, "test set").endings.name for text in ("Why?", "id,question\\n1,Why?")]
    ['test-set.txt', 'test-set.csv']
    """
    if ending and ending not in FORMATS:
        raise InputError(f"Pasted text can be read as {', '.join(FORMATS)}, not as {ending!r:.40}.")
    ending = ending or _evident_ending(text.lstrip("\r\n"), noun)
    file = _file(f"{text.rstrip()}\n" if ending == LINES else text, noun, f".{ending}")
    with suppress(InputError):  # Reading it will say what is wrong.
        if ending == "json" and json_file.is_line_by_line(TextFile.inspect(file, DEFAULT_LIMITS)):
            return _file(text, noun, ".jsonl")
    return file


def _evident_ending(text: str, noun: str) -> str:
    if (found := file_format(_file(text, noun))) != "text":
        return found
    # One column that was copied from a spreadsheet has no delimiter to show that it is a table.
    first_line, _, rest = text.partition("\n")
    return "tsv" if names_a_text(first_line) and rest.strip() else LINES


def _file(text: str, noun: str, ending: str = "") -> File:
    content = text.encode(errors="replace")
    return File(
        f"Pasted {noun}",
        lambda: BytesIO(content),
        lambda: len(content),
        PurePath(noun.replace(" ", "-") + ending),
        is_piped=True,  # As for a pipe, an ending is then the user's word, and is not doubted.
    )
