"""Numbers, lists and notes in words, as every result writes them."""

from collections.abc import Iterable, Sequence

from genx_metric._utils.envelope import upgrade_note
from genx_metric._utils.notes import Note

HOW_TO_EXCLUDE = (
    "Have that text read, as the notes say, or leave it out by choice: name the turns or the "
    "columns that count."
)


def percent(share: float) -> str:
    """Write a share in percent. A few copies never round to none, nor a few originals to all.

    `percent` in render/view/format.js follows the same rule.

    >>> [percent(share) for share in (0, 0.0004, 0.025, 0.05, 0.125, 0.9996)]
    ['0', '0.04', '2.5', '5', '12', '99.96']
    """
    digits = 0 if 0.1 <= share <= 0.99 else 1
    while 0 < share < 1 and digits < 10 and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{100 * share:.{digits}f}".removesuffix(".0")


def decimal(value: float | None, *, is_share: bool = False) -> str:
    """Write a number to three places, or a dash if it is undefined.

    A share above 0 never looks like 0.

    >>> decimal(0.25), decimal(None), decimal(0.0001, is_share=True)
    ('0.250', '-', '<0.001')
    """
    if value is None or value != value:
        return "-"
    return "<0.001" if is_share and 0 < value < 0.0005 else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, as in "1,319 items"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], *, shown: int = 3, total: int | None = None) -> str:
    """Write the first few items, and how many more there are."""
    more = (total or len(items)) - len(items[:shown])
    return ", ".join(items[:shown]) + (f" and {more:,} more" if more > 0 else "")


def as_note(note: str) -> Note:
    """Give a kind to a plain string, as in a user's own `Report(notes=...)`. A `Note` has one."""
    return note if isinstance(note, Note) else upgrade_note(note)


def unread_notes(notes: Iterable[str]) -> list[Note]:
    """Select the notes on input that was not read or not checked, by choice or not."""
    return [note for note in map(as_note, notes) if note.kind in ("unread", "excluded")]


def unread_gaps(notes: Iterable[str]) -> list[Note]:
    """Select those on text that the user did not choose to leave out, beside which none passes."""
    return [note for note in map(as_note, notes) if note.kind == "unread"]


def qualified(sentences: Iterable[str], notes: Iterable[str], *, verb: str = "checked") -> str:
    """Join a finding's sentences, and add one if part of the input was left unread."""
    caveat = [f"Part of the input was not {verb}: see the notes."] if unread_notes(notes) else []
    return " ".join([*sentences, *caveat])
