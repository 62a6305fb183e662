"""What of a result may be published: no text, id, path or secret, and no advice to its user.

Only tables of totals go on a model card, and of a note only its finding. A finding may still name
a file or quote a row, and a signature may have an encoder's folder, so those are hidden here.
"""

import re
from dataclasses import dataclass
from typing import Self

from genx_metric.results.overview import Overview, Table
from genx_metric.results.wording import as_note, unread_notes
from genx_metric.text.secrets import mask_secrets

CARD_VERSION = 1

# From the first quotation mark to the last, since what is quoted may hold such marks itself.
_QUOTATION = re.compile(r"""(?<!\w)["'“].*["'”](?!\w)""", re.DOTALL)
_NAME = re.compile(r"""(?<!\w)(["'])[\w.-]{1,20}\1(?!\w)""")
_HIDDEN_QUOTES, _SHOWN_QUOTES = str.maketrans("\"'", "\0\1"), str.maketrans("\0\1", "\"'")
_SETTING_OR_COLUMN = re.compile(rf"(?:(?<==)|(?<=\bcolumn )){_NAME.pattern}")
_ENDINGS = "txt|text|md|jsonl|ndjson|json|csv|tsv|tab|parquet|pq|arrow|feather|xls[xm]|zip"
_FILE = rf"\S*\.(?i:{_ENDINGS})(?:\.\w{{2,4}})?(?![\w/])"
_ROOTED = r"(?<![^\s(])(?:~|\.{0,2}|[A-Za-z]:|\w+:/|\\)[/\\]\S*[^\s,.:;)]"
_PATH = re.compile(rf"{_ROOTED}|(?<!\S)(?:{_FILE}|\S*\*-of-\d+)")
# A path may have spaces. The readers' findings start with it, and a colon or a verb follows.
_LEADING_PATH = re.compile(
    rf"(?:^|(?<=: ))(?:(?=[^:]*(?:{_FILE}|\w[/\\])|\w+:[/\\]|\S+: ).+?(?=: )"
    rf"|(?:\w+:[/\\])?[^:]*?{_FILE}(?= (?:is|was) |,(?: \w+)+? \d))"
)
_FOLDERS = re.compile(r"(?<=encoder:)(?:~|\.{0,2}|[A-Za-z]:|[^|/]*/[^|/]*)[/\\](?:[^|]*[/\\])?")


@dataclass(frozen=True, slots=True)
class CardTable:
    """A table of totals, with its cells as they are shown."""

    title: str
    labels: tuple[str, ...]
    numeric: tuple[bool, ...]
    rows: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.labels) for row in (self.numeric, *self.rows)):
            raise ValueError("a row does not have one cell for each column")

    @classmethod
    def of(cls, table: Table) -> Self:
        """Leave out the columns that may quote a document or name one."""
        own = table.with_columns(lambda column: column.kind not in ("id", "text")).as_text()
        return cls(
            own.title,
            tuple(column.label for column in own.columns),
            tuple(column.is_numeric for column in own.columns),
            tuple(tuple(_without_folders(str(cell)) for cell in row) for row in own.rows),
        )


@dataclass(frozen=True, slots=True)
class CardEntry:
    """All that a model card says of one result. It is the key `card` of the result's JSON."""

    version: int
    title: str
    finding: str
    tables: tuple[CardTable, ...]
    method: str
    signature: str
    notes: tuple[str, ...]
    unchecked: tuple[str, ...]
    """What was left unread, and what the method does not look for."""

    @classmethod
    def of(cls, overview: Overview) -> Self:
        """Take what may be published of a result, and of the results that it compares."""
        notes, unchecked = list[str](), list[str]()
        for name, part in (("", overview), *overview.parts.items()):
            about = f"{_without_folders(name)}: " if name else ""
            notes += [about + _without_folders(part.headline)] * bool(name and part.headline)
            unread = unread_notes(part.notes)
            for note in map(as_note, part.notes):
                (unchecked if note in unread else notes).append(about + public(note.finding))
        for part in (overview, *overview.parts.values()):
            unchecked += part.unchecked
        return cls(
            CARD_VERSION,
            overview.title,
            _without_folders(overview.headline),
            tuple(map(CardTable.of, overview.totals())),
            _without_folders(overview.method),
            public_signature(overview.signature),
            tuple(dict.fromkeys(notes)),
            tuple(dict.fromkeys(unchecked)),
        )


def public(finding: str) -> str:
    """Hide a finding's secrets, its paths, and whatever it quotes but a column or a setting.

    >>> public("/data/new set/a.xlsx: only the sheet 'Clients' was read.")
    'An input: only the sheet “…” was read.'
    """
    unquoted = without_quotations(finding, keep=_SETTING_OR_COLUMN)
    return _PATH.sub("…", _LEADING_PATH.sub("An input", unquoted))


def public_signature(signature: str) -> str:
    """Leave out the folders of an encoder that was given by its path."""
    return _FOLDERS.sub("", signature)


def _without_folders(text: str) -> str:
    """A benchmark or a model may be named by its path, whose last part tells it from others."""
    return re.sub(_ROOTED, lambda path: re.split(r"[/\\]", path[0])[-1], mask_secrets(text))


def without_quotations(remark: str, keep: re.Pattern[str] = _NAME) -> str:
    """Hide the secrets of a note or a heading, and whatever it quotes but single names.

    >>> without_quotations('''The column 'body' starts "Say "yes" now". Pass turns="all".''')
    'The column \\'body\\' starts “…”. Pass turns="all".'
    """
    names_apart = keep.sub(lambda name: name[0].translate(_HIDDEN_QUOTES), mask_secrets(remark))
    return _QUOTATION.sub("“…”", names_apart).translate(_SHOWN_QUOTES)
