"""The envelope of everything that GenX saves: JSON with a format's name, version and checksum."""

import json
import re
from typing import Any

import xxhash

from genx_metric._utils.locations import Place
from genx_metric._utils.notes import Note, NoteKind
from genx_metric._version import __version__
from genx_metric.errors import StorageError

_UNREAD = re.compile(r"\b(?:not read|not checked|left out|only .* (?:was|were) read)\b")


def seal(kind: str, version: int, content: Any) -> bytes:
    """`content` in its envelope. NaN is refused, so that any JSON reader can open the result."""
    body = _dump(content)
    header = {
        "format": f"genx-{kind}",
        "version": version,
        "written_by": __version__,
        "checksum": xxhash.xxh3_64_hexdigest(body),
    }
    return _dump(header)[:-1] + b',"content":' + body + b"}\n"


def unseal(kind: str, version: int, data: bytes, path: Place, remedy: str) -> Any:
    """The content of an envelope that is whole, of this kind and not newer than `version`."""
    try:
        envelope = json.loads(data)
    except (ValueError, RecursionError):
        envelope = None
        opening = f'{{"format":"genx-{kind}"'.encode()
        if opening.startswith(data[: len(opening)]):
            raise damaged(kind, path, "it is cut off or garbled", remedy) from None
    if not isinstance(envelope, dict) or envelope.get("format") != f"genx-{kind}":
        raise StorageError(f"{path} is not a saved GenX {kind}. {remedy}")
    found = envelope.get("version")
    if isinstance(found, int) and found > version:
        raise StorageError(
            f"The {kind} at {path} has format version {found}, which is newer than this GenX "
            f"({__version__}) can read ({version}). Upgrade GenX."
        )
    try:
        whole = envelope.get("checksum") == xxhash.xxh3_64_hexdigest(_dump(envelope.get("content")))
    except (ValueError, RecursionError):
        whole = False
    if type(found) is not int or found < 1 or not whole:
        raise damaged(kind, path, "its version or checksum is wrong", remedy)
    return envelope["content"]


def damaged(kind: str, path: Place, fault: str, remedy: str) -> StorageError:
    """The error for a file that was once whole."""
    return StorageError(f"The {kind} at {path} is damaged: {fault}. {remedy}")


def upgrade_note(text: str) -> Note:
    """Give a kind to a note that an earlier format saved as plain text.

    Only migrations may go by a note's wording. This is the rule of the releases that wrote it,
    which also took the first sentence for the finding.

    >>> upgrade_note("3 files were not read.").kind, upgrade_note("The corpus is small.").kind
    ('unread', 'caveat')
    """
    kind: NoteKind = "unread" if _UNREAD.search(text) else "caveat"
    finding, _, advice = text.partition(". ")
    return Note(f"{finding}.", kind, advice) if advice else Note(text, kind)


def _dump(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
