"""Notes: what a reader must know before trusting a result. `note` is the one way to give one."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, Self

from genx_metric.errors import GenxWarning

NoteKind = Literal["unread", "excluded", "caveat", "run"]
WarningMode = Literal["warn", "never_raise", "only_run"]


class Note(str):
    """A note's text, which also knows its kind and its two parts.

    Attributes:
        kind: "unread" if part of the input was not read or not checked, which qualifies every
            all-clear, and keeps a decision from passing. "excluded" if the user chose to leave that
            part out, or it has nothing to judge, as blank rows have; this only qualifies. "caveat"
            for anything else that bears on the result. "run" for what bears only on this run, such
            as its speed, cache or device; no result keeps such a note.
        finding: What is the case, in whole sentences.
        advice: What the user can do about it, or "".

    >>> found = Note("Only 5 rows were read.", kind="unread", advice="Raise the limit.")
    >>> found, found.kind
    ('Only 5 rows were read. Raise the limit.', 'unread')
    """

    kind: NoteKind
    finding: str
    advice: str

    def __new__(cls, finding: str, kind: NoteKind, advice: str = "") -> Self:
        self = super().__new__(cls, f"{finding} {advice}" if advice else finding)
        self.kind, self.finding, self.advice = kind, str(finding), advice
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[str, NoteKind, str]]:
        return type(self), (self.finding, self.kind, self.advice)


_notes: ContextVar[list[Note] | None] = ContextVar("genx_notes", default=None)
_mode: ContextVar[WarningMode] = ContextVar("genx_warning_mode", default="warn")
_warned: ContextVar[set[str] | None] = ContextVar("genx_warned", default=None)


@contextmanager
def collecting_notes(*, inherit: bool = True) -> Iterator[list[Note]]:
    """Gather the block's notes, by default after those of the block around it."""
    notes = list(_notes.get() or ()) if inherit else []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


@contextmanager
def warning_mode(mode: WarningMode) -> Iterator[None]:
    """Choose how the block's notes warn. Unlike a warnings filter, it holds for one thread only.

    Args:
        mode: With "never_raise", a warning that a filter makes an error is logged instead. With
            "only_run", the notes that a result keeps give no warning.
    """
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)


@contextmanager
def warning_once(warned: set[str]) -> Iterator[None]:
    """Give no warning that `warned` records, and record the others. Results still keep each note.

    Notes that differ only in their figures count as one.
    """
    token = _warned.set(warned)
    try:
        yield
    finally:
        _warned.reset(token)


def note(found: Note, *, quiet: bool = False) -> None:
    """Add a note to the result that is being made, and warn unless the user chose what it says."""
    if found.kind != "run" and (notes := _notes.get()) is not None:
        if found in notes:
            return
        notes.append(found)
    if quiet or (_mode.get() == "only_run" and found.kind != "run"):
        return
    if (warned := _warned.get()) is not None:
        if (key := re.sub(r"\d[\d,.]*", "", found.finding)) in warned:
            return
        warned.add(key)
    try:
        warnings.warn(found, GenxWarning, stacklevel=_level_of_caller())
    except GenxWarning:
        if _mode.get() != "never_raise":
            raise
        logging.getLogger("genx_metric").warning("%s", found)


def _level_of_caller() -> int:
    """The `stacklevel`, as seen from `note`, of the first caller outside this package."""
    package = __file__.rsplit(os.sep, 2)[0] + os.sep
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return level
