"""From the pieces' findings to the list of leaks, in memory that does not grow with the corpus.

Two things are known only when the last piece is in: which wording is the corpus's boilerplate, and
which shortlisted windows leak. So the pieces wait in a temporary file.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric._utils.notes import note
from genx_metric.inputs import Document
from genx_metric.kernels.hash_table import sorted_set
from genx_metric.results.decontamination import Leak
from genx_metric.scan.decontamination.benchmark import Benchmarks
from genx_metric.scan.decontamination.job import EXAMPLES, HIT, QUOTED_BYTES, PieceFindings
from genx_metric.scan.decontamination.pairs import Evidence, Finding
from genx_metric.scan.decontamination.spill import Spill, SpilledLeaks
from genx_metric.scan.decontamination.windows import Confirmed
from genx_metric.scan.running import Done
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secrets import mask_secrets

_LEAKS_IN_MEMORY = 100_000
_LEAKS_AT_ONCE = 20_000
_QUOTED_CHARS = 60


class Example(NamedTuple):
    """A leaking row for the review page. The document's id names its file and row."""

    evidence: Evidence
    corpus_row: int
    document: Document


@dataclass
class Leaks:
    """All that leaks."""

    leaks: Sequence[Leak] = ()
    rows: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """Counted through the corpus, in order."""
    row_counts: Counter[str] = field(default_factory=Counter)
    """By benchmark."""
    examples: dict[int, list[Example]] = field(default_factory=dict)
    """For each leaked item, its strongest."""


class _Piece(NamedTuple):
    place: Done[None]
    hits: NDArray[np.void]
    findings: list[Finding]
    quotes: list[bytes]
    examples: dict[Finding, dict[int, Document]]
    windows: list[NDArray[np.void]]
    """For each search, the rows that have a shortlisted window."""


class Ledger:
    def __init__(self, benchmarks: Benchmarks) -> None:
        self._benchmarks = benchmarks
        self._pieces: Spill[_Piece] = Spill()
        self._surroundings: dict[int, dict[Evidence, set[int]]] = defaultdict(dict)

    def add(self, done: Done[PieceFindings]) -> None:
        found = done.value
        for (item, evidence), own in found.surroundings.items():
            seen = self._surroundings[item].setdefault(evidence, set())
            if len(seen) < evidence.boilerplate_from:
                seen |= own
        place = Done(None, done.first_row, done.row_count, done.file, done.first_file_row)
        hits = np.concatenate([np.empty(0, HIT), *found.hits])
        windows = [listed.places[0] for listed in found.listed]
        lists = [*found.findings], [*found.quotes]
        self._pieces.append(_Piece(place, hits, *lists, found.examples, windows))

    def close(self) -> None:
        self._pieces.close()

    def settle(self, confirmed: Sequence[Confirmed]) -> Leaks:
        """The leaks, given the windows that each search has confirmed."""
        boilerplate, found, spilled, rows = self._boilerplate(), Leaks(), SpilledLeaks(), []
        first_items = np.array(self._benchmarks.first_items)
        for piece in self._pieces:
            piece = _with_windows(piece, confirmed)
            hits, items = _strongest(piece, boilerplate)
            rows.append(piece.place.first_row + sorted_set(hits["row"]))
            owners = first_items.searchsorted(items, "right") - 1
            for number, benchmark in enumerate(self._benchmarks):
                found.row_counts[benchmark.name] += len(sorted_set(hits["row"][owners == number]))
            _keep_examples(piece, boilerplate, found.examples)
            for start in range(0, len(hits), _LEAKS_AT_ONCE):
                spilled.extend([*self._leaks(piece, hits[start : start + _LEAKS_AT_ONCE])])
        found.leaks = tuple(spilled) if len(spilled) <= _LEAKS_IN_MEMORY else spilled
        found.rows = np.concatenate([found.rows, *rows])
        self._note_boilerplate(boilerplate)
        return found

    def _boilerplate(self) -> set[Finding]:
        """The findings whose wording the corpus has in too many different surroundings."""
        common = set()
        for item, findings in self._surroundings.items():
            for evidence in findings:
                middle = sum(evidence.span) / 2
                alike = (own for e, own in findings.items() if e.span[0] <= middle <= e.span[1])
                if len(set().union(*alike)) >= evidence.boilerplate_from:
                    common.add((item, evidence))
        return common

    def _note_boilerplate(self, boilerplate: set[Finding]) -> None:
        if boilerplate:
            item, evidence = min(boilerplate, key=lambda own: (own[0], own[1].span))
            benchmark, row = self._benchmarks.locate(item)
            text = mask_secrets(benchmark.documents[row].text)[slice(*evidence.span)]
            quoted = " ".join(text.split())[:_QUOTED_CHARS] + "..." * (len(text) > _QUOTED_CHARS)
            note(
                f"Some wording of {len({item for item, _ in boilerplate}):,} of the items, such as "
                f'"{quoted}", stands in many different training rows. It was taken for a template '
                "or a set phrase, and rows that have no more of the item were kept.",
                quiet=True,
            )

    def _leaks(self, piece: _Piece, hits: NDArray[np.void]) -> Iterator[tuple[object, ...]]:
        """The fields of each hit's `Leak`."""
        place, about = piece.place, {}
        file = place.file and replace_surrogates(place.file)
        for number in sorted_set(hits["finding"]).tolist():
            item, (_, _, kind, reason, _) = piece.findings[number]
            benchmark, row = self._benchmarks.locate(item)
            name = benchmark.documents[row].id
            name = replace_surrogates(name) if isinstance(name, str) else name
            about[number] = benchmark.name, row, kind, replace_surrogates(reason), name
        quotes = {
            n: piece.quotes[n].decode(errors="ignore") for n in sorted_set(hits["quote"]).tolist()
        }
        for row, number, quote in hits.tolist():
            owner, item_row, kind, reason, name = about[number]
            in_file, in_corpus = place.first_file_row + row, place.first_row + row
            yield owner, item_row, file, in_file, kind, reason, quotes[quote], name, in_corpus


def _with_windows(piece: _Piece, confirmed: Sequence[Confirmed]) -> _Piece:
    """A piece with a hit for each row that has a confirmed window."""
    hits = [piece.hits]
    for windows, leaking in zip(piece.windows, (c.windows for c in confirmed), strict=True):
        windows = windows[np.isin(windows["key"], np.array([*leaking], np.uint64))]
        for key in sorted_set(windows["key"]).tolist():
            rows = windows["row"][windows["key"] == key]
            for finding, text, quote in leaking[key]:
                hits.append(np.empty(len(rows), HIT))
                hits[-1]["row"] = rows
                hits[-1]["finding"], hits[-1]["quote"] = len(piece.findings), len(piece.quotes)
                piece.findings.append(finding)
                piece.quotes.append(quote.encode(errors="replace")[:QUOTED_BYTES])
                examples = piece.examples.setdefault(finding, {})
                examples |= dict.fromkeys(rows[:EXAMPLES].tolist(), Document(0, text))
    return piece._replace(hits=np.concatenate(hits))


def _strongest(piece: _Piece, boilerplate: set[Finding]) -> tuple[NDArray[np.void], Integers]:
    """One hit for each row and item, in order, and their items."""
    findings = piece.findings
    order = sorted(range(len(findings)), key=lambda number: findings[number][1])
    ranks, items = np.argsort(order), np.array([item for item, _ in findings], np.int64)
    counts = np.array([finding not in boilerplate for finding in findings], bool)
    hits = piece.hits[counts[piece.hits["finding"]]]
    pairs = hits["row"] << 32 | items[hits["finding"]]
    by_rank = np.argsort(ranks[hits["finding"]], kind="stable")
    hits = hits[by_rank[np.unique(pairs[by_rank], return_index=True)[1]]]
    return hits, items[hits["finding"]]


def _keep_examples(
    piece: _Piece, boilerplate: set[Finding], kept: dict[int, list[Example]]
) -> None:
    place = piece.place
    for (item, evidence), documents in piece.examples.items():
        if (item, evidence) in boilerplate:
            continue
        examples = kept.get(item, [])
        for row, document in documents.items():
            name = f"{place.file or ''} row {place.first_file_row + row}".lstrip()
            named = Document(name, document.text, None, document.fields)
            examples.append(Example(evidence, place.first_row + row, named))
        examples.sort(key=lambda example: example[:2])
        distinct = {example.corpus_row: example for example in reversed(examples)}
        kept[item] = sorted(distinct.values(), key=lambda example: example[:2])[:EXAMPLES]
