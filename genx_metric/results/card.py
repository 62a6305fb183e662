"""A model card's section on copying and leaks: made of results' JSON, and put into a README."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence

import msgspec

from genx_metric.errors import InputError
from genx_metric.results.export import entry_markdown, escaped, markdown_list
from genx_metric.results.publishing import CARD_VERSION, CardEntry

START, END = "<!-- genx:card:start -->", "<!-- genx:card:end -->"

_CHECKS = {
    "Whether benchmark items are in the training data.": (
        *("Decontamination", "Contamination"),
        "Impact of leaks on scores",
    ),
    "How leaked items bear on benchmark scores.": ("Impact of leaks on scores",),
    "How much of the model's output is copied from the training data.": (
        "Memorization",
        "Comparison",
    ),
    "What the model can be made to recite.": ("Extraction",),
}
"""What a reader may take a card to cover, and the titles of the results that do."""
_COMMANDS = "genx score, decontaminate, contamination, impact or extract"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*[\r\n].*?(?<=[\r\n])---[ \t]*(?![^\r\n])", re.DOTALL)
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)")


def read_entry(data: bytes, name: str) -> CardEntry:
    """Take the card's part from what a command printed with `--json`. Errors call it `name`."""
    remedy = f"Give what {_COMMANDS} prints with --json."
    if not data.strip():
        raise InputError(f"{name} is empty, as it is when a command has failed. {remedy}")
    if data.startswith(b'{"format":"genx-'):
        raise InputError(f"{name} is a saved report or index, and no printed result. {remedy}")
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError(f"{name} is no GenX result: it is not one JSON object. {remedy}") from None
    if not (isinstance(found, dict) and str(found.get("signature")).startswith("genx:")):
        raise InputError(f"{name} is no GenX result: it has no signature of GenX. {remedy}")
    if "card" not in found:
        raise InputError(
            f"{name} is from an earlier release of GenX, whose JSON does not say which notes are "
            "fit to publish. Run its command again with this release, and give the new file."
        )
    version = found["card"].get("version") if isinstance(found["card"], dict) else None
    if isinstance(version, int) and version > CARD_VERSION:
        raise InputError(f"{name} is from a later release of GenX. Upgrade GenX.")
    try:
        return msgspec.convert(found["card"], CardEntry)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{name} is damaged ({error}). Run its command again.") from error


def card_section(entries: Sequence[CardEntry]) -> str:
    """Write the section, with the markers by which `with_section` finds it again."""
    blocks = [START, "## Memorization and benchmark leaks"]
    for entry in dict.fromkeys(entries):
        blocks += [f"### {escaped(entry.title)}", entry_markdown(entry).rstrip("\n")]
    titles = {entry.title for entry in entries}
    if lacking := [check for check, own in _CHECKS.items() if titles.isdisjoint(own)]:
        blocks += ["### Not measured", markdown_list(lacking)]
    return "\n\n".join([*blocks, END]) + "\n"


def with_section(readme: bytes, section: str, name: str) -> bytes:
    """Replace the section in a file, or else append it. Every other byte stays.

    The section takes the file's encoding and line endings. Markers in the front matter or in a
    block of code are only text.
    """
    mark, encoding = next((m, own) for m, own in _MARKS.items() if readme.startswith(m))
    try:
        text = readme[len(mark) :].decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text. Save it as UTF-8, as the Hub wants."
        ) from error
    newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    section = section.rstrip("\n").replace("\n", newline)
    markers = list(_markers(text, name))
    if [marker for marker, _ in markers] == [START, END]:
        text = text[: markers[0][1]] + section + text[markers[1][1] + len(END) :]
    elif markers:
        lines = ", ".join(str(len(_LINE.findall(text[: at + 1])) - 1) for _, at in markers)
        raise InputError(
            f"{name} must have {START} once and then {END} once, or neither, so that it is clear "
            f"what to replace. Mend the markers (on line {lines}). Nothing was changed."
        )
    else:
        ended = len(re.findall(r"\r\n|\r|\n", text[len(text.rstrip("\r\n")) :]))
        text += newline * (max(0, 2 - ended) if text else 0) + section + newline
    return mark + text.encode(encoding)


def _markers(text: str, name: str) -> Iterator[tuple[str, int]]:
    """Each marker that has a line to itself, and where it starts."""
    front, fence, count = _FRONT_MATTER.match(text), "", 0
    for line in _LINE.finditer(text, front.end() if front else 0):
        found = _FENCE.fullmatch(line[1])
        if fence:
            if found and found[1].startswith(fence) and not found[2].strip():
                fence = ""
        elif found:
            fence = found[1]
        elif marker := re.fullmatch(f" {{0,3}}({START}|{END})\\s*", line[1]):
            count += 1
            yield marker[1], line.start() + marker.start(1)
    if fence and not count:
        raise InputError(
            f"{name} has a block of code that is never closed, and would take the section in. "
            f"Close it with {fence}. Nothing was changed."
        )
