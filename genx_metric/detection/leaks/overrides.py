"""Overrides: grades that a reader or a judge gave to pairs, and that take the place of GenX's.

An override names its item and its row by the hashes of their texts. So it holds wherever that row
stands, under any name, and for each copy of it.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import xxhash

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.locations import Place, Url, locate
from genx_metric._utils.notes import Note, note
from genx_metric.detection.leaks.matcher import LeakMatch, Matcher, text_hash
from genx_metric.detection.leaks.suite import NO_PART
from genx_metric.detection.reasons import RowReason
from genx_metric.errors import InputError, StorageError
from genx_metric.inputs import Document
from genx_metric.results.overrides import OverrideCounts
from genx_metric.results.wording import counted

PairGrade = Literal["same", "variant", "none"]
PAIR_GRADES: tuple[PairGrade, ...] = get_args(PairGrade)

OverrideSource = str | os.PathLike[str] | Iterable[Mapping[str, object]]
"""A JSON Lines file, or its objects."""

HashPair = tuple[str, str]
"""An item's hash and a row's."""

ROW_START_CHARS = 3000
"""So much of its row is kept for a pair that GenX did not find."""

_HASH = re.compile(r"[0-9a-fA-F]{16}")
_FORM = '{"item_hash": "...", "row_hash": "...", "grade": "same"}'
_SHOWN_CHARS = 40


class Override(NamedTuple):
    grade: PairGrade
    line: str
    """Its object as JSON, with any further keys."""
    by_judge: bool = False
    candidate: object = None
    """On a judge's answer, `Matcher.candidate_digest` of the pair when it was asked."""


def read_overrides(
    source: OverrideSource | None, *, missing_ok: bool = False
) -> dict[HashPair, Override] | None:
    """Check every override, and keep the last for each pair.

    >>> line = {"item_hash": "0" * 16, "row_hash": "f" * 16, "grade": "same", "note": "sure"}
    >>> [own.grade for own in read_overrides([line, line | {"grade": "none"}]).values()]
    ['none']
    """
    if source is None:
        return None
    if path := overrides_path(source):
        return dict(parse_override(entry, place) for place, entry in _lines(path, missing_ok))
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(
            f"`overrides` is a {type(source).__name__}. Pass the path of a JSON Lines file, or a "
            f"list of objects such as {_FORM}."
        )
    return dict(parse_override(entry, f"overrides[{n}]") for n, entry in enumerate(source))


def overrides_path(source: object) -> Place | None:
    """The file that `overrides` names, if it names one."""
    return locate(source).expanduser() if isinstance(source, str | os.PathLike) else None


def new_override(
    benchmark: str, item: Document, row: Document, grade: PairGrade
) -> dict[str, object]:
    """The override of a pair, with the item's name for whoever reads the file."""
    hashes = {"item_hash": text_hash(item.text), "row_hash": text_hash(row.text)}
    return {**hashes, "grade": grade, "benchmark": benchmark, "item_id": item.id}


def append_overrides(path: Place, entries: Iterable[Mapping[str, object]]) -> None:
    """Add lines to a file, or make it. They are on disk when this returns, or else none is."""
    data = "".join(json.dumps(entry) + "\n" for entry in entries).encode()
    if isinstance(path, Url):  # An object cannot grow, so it is written again.
        before = path.read_bytes() if path.exists() else b""
        with atomic_write(path) as copy:
            copy.write(before + b"\n" * (before[-1:] not in (b"", b"\n")) + data)
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                data = data if not data or file.read(1) == b"\n" else b"\n" + data
            if file.write(data) != len(data):
                file.truncate(size)
                raise OSError("the disk is full")
            os.fsync(file.fileno())
    except OSError as error:
        raise StorageError(
            f"Cannot add to the overrides in {path}: {error.strerror or error}. "
            "Choose a file that you can write to, on a disk with room."
        ) from error


def _lines(path: Place, missing_ok: bool) -> Iterator[tuple[str, object]]:
    try:
        data = path.read_bytes()
    except OSError as error:
        if missing_ok and isinstance(error, FileNotFoundError):
            return
        raise InputError(
            f"Cannot read the overrides in {path}: {error.strerror or error}. "
            "Name a JSON Lines file, which may be empty."
        ) from error
    for number, line in enumerate(data.splitlines(), 1):
        place = f"{path}, line {number}"
        try:
            if text := line.decode("utf-8-sig", errors="replace").strip():
                yield place, json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(
                f"{place} is not JSON. Delete it, or write it in UTF-8 on one line, as {_FORM}."
            ) from None


def parse_override(entry: Any, place: str) -> tuple[HashPair, Override]:
    """Check one override, which errors call `place`."""
    if not isinstance(entry, Mapping):
        raise InputError(f"{place} is not an object. Write each override as {_FORM}.")
    for key in ("item_hash", "row_hash"):
        if not (isinstance(entry.get(key), str) and _HASH.fullmatch(entry[key])):
            raise InputError(
                f"{place} has {_shown(entry, key)}. It needs 16 hexadecimal digits in quotes: copy "
                "them from the list of leaks, or add the pair with `genx override`."
            )
    if not (isinstance(grade := entry.get("grade"), str) and grade in PAIR_GRADES):
        raise InputError(
            f'{place} has {_shown(entry, "grade")}. It needs "same", "variant" or "none".'
        )
    pair = entry["item_hash"].lower(), entry["row_hash"].lower()
    line = json.dumps(dict(entry), default=str, skipkeys=True)
    return pair, Override(grade, line, bool(entry.get("judge")), entry.get("candidate"))


def _shown(entry: Mapping[str, object], key: str) -> str:
    return f"the {key} {repr(entry[key])[:_SHOWN_CHARS]}" if key in entry else f"no {key}"


@dataclass
class AppliedOverrides:
    """The overrides that have met their pairs so far."""

    pairs: set[HashPair] = field(default_factory=set)
    changed: set[HashPair] = field(default_factory=set)


class Overrides:
    """Some overrides, set beside one matcher's items."""

    def __init__(self, given: Mapping[HashPair, Override] | None, matcher: Matcher) -> None:
        self._matcher, self._is_given = matcher, given is not None
        self.lines: list[str] = []
        """The last for each pair, whether its item is here or not."""
        self._by_row: dict[str, dict[str, Override]] = {}
        for pair, override in (given or {}).items():
            self.add(pair, override)
        if given and not self._by_row:
            finding = f"No item that was looked for is in the {counted(len(given), 'override')}."
            advice = "Read the benchmarks with the columns that the overrides were made with."
            note(Note(finding, "caveat", advice))

    def __bool__(self) -> bool:
        return bool(self._by_row)

    @cached_property
    def _items(self) -> dict[str, list[int]]:
        """By their hashes."""
        items: dict[str, list[int]] = {}
        for item in np.flatnonzero(~self._matcher.suite.is_empty).tolist():
            items.setdefault(self._matcher.item_hashes[item], []).append(item)
        return items

    def __contains__(self, pair: HashPair) -> bool:
        return pair[0] in self._by_row.get(pair[1], ())

    def add(self, pair: HashPair, override: Override) -> None:
        """Take in the override of a pair that has none."""
        self._is_given = True
        self.lines.append(override.line)
        if pair[0] in self._items:
            self._by_row.setdefault(pair[1], {})[pair[0]] = override

    def sought_rows(self) -> frozenset[str]:
        """The hashes of the rows that a scan must report even if it has no candidate in them.

        A judge's answer on a candidate of this very matcher needs no search. So a run that is
        killed while it asks the judge seeks the same rows when it resumes, and scans nothing again.
        """
        return frozenset(
            row_hash
            for (item_hash, row_hash), override in self._all()
            if override.candidate != self._matcher.candidate_digest(item_hash, row_hash)
        )

    def signed(self, signature: str) -> str:
        """A signature with the digest of the overrides on these items, if there are any."""
        grades = sorted((pair, override.grade) for pair, override in self._all())
        digest = xxhash.xxh32_hexdigest(repr(grades).encode())
        return f"{signature}|overrides:{digest}" if grades else signature

    def apply(
        self,
        matches: Iterable[LeakMatch],
        row_hashes: Mapping[int, str],
        row_text: Callable[[int], str],
        applied: AppliedOverrides,
    ) -> list[LeakMatch]:
        """The leaks of some rows, in the order of rows and items, from GenX's own matches.

        Near misses among those are dropped unless an override makes them leaks.
        """
        found = {(match.row, match.item): match for match in matches}
        for row, row_hash in row_hashes.items():
            for item_hash, override in self._by_row.get(row_hash, {}).items():
                applied.pairs.add((item_hash, row_hash))
                for item in self._items[item_hash]:
                    own = found.pop((row, item), None)
                    if override.grade != (own.grade if own and not own.is_near_miss else "none"):
                        applied.changed.add((item_hash, row_hash))
                    if override.grade != "none":
                        own = own or self._missed(row, item, row_text(row))
                        found[row, item] = _regraded(own, override)
        return [found[key] for key in sorted(found) if not found[key].is_near_miss]

    def counts(self, applied: AppliedOverrides) -> OverrideCounts | None:
        """None if no overrides were given."""
        if not self._is_given:
            return None
        by_judge = sum(self._by_row[row][item].by_judge for item, row in applied.pairs)
        return OverrideCounts(len(self.lines), len(applied.pairs), len(applied.changed), by_judge)

    def benchmark_counts(self, applied: AppliedOverrides) -> Counter[str]:
        """How many were applied, by the name of each benchmark that has their item."""
        return Counter(
            name
            for item_hash, _ in applied.pairs
            for name in {self._matcher.suite.locate(own)[0].name for own in self._items[item_hash]}
        )

    def _all(self) -> Iterator[tuple[HashPair, Override]]:
        for row_hash, own in self._by_row.items():
            yield from (((item_hash, row_hash), override) for item_hash, override in own.items())

    def _missed(self, row: int, item: int, text: str) -> LeakMatch:
        """The match of a pair that was no candidate. It quotes the item, or the row's start."""
        own, text = self._matcher.suite.item_text(item).strip(), text[:ROW_START_CHARS]
        reason = RowReason.ADDED(grader="An override")
        match = LeakMatch(row, item, "variant", 0, "rephrased", reason, NO_PART, text)
        match = match._replace(is_near_miss=True)
        return match._replace(kind="verbatim", evidence=own) if own in text else match


def _regraded(match: LeakMatch, override: Override) -> LeakMatch:
    assert override.grade != "none"
    why = RowReason.ADDED if match.is_near_miss else RowReason.REGRADED
    return match._replace(
        grade=override.grade,
        confidence=1.0,
        reason=why(found=match.reason, grader="A judge" if override.by_judge else "An override"),
        doubt=0.0,
        is_near_miss=False,
        graded_by="judge" if override.by_judge else "override",
    )
