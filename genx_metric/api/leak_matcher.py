"""`LeakMatcher`: the judge behind `decontaminate` and `find_contamination`, for any pipeline."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from genx_metric._utils.memory import rare_collections
from genx_metric._utils.notes import Note, note
from genx_metric.api.benchmark_list import Against, BenchmarkSources, benchmark_sources
from genx_metric.api.benchmarks import read_benchmarks
from genx_metric.api.reading import note_unread
from genx_metric.api.types import Row, Texts
from genx_metric.config.options import Device, device_name, require, signature
from genx_metric.detection.leaks.grader import SecondOpinion, grader
from genx_metric.detection.leaks.matcher import Matcher, RowPlace, text_hash, text_hashes
from genx_metric.detection.leaks.overrides import (
    PAIR_GRADES,
    AppliedOverrides,
    Overrides,
    OverrideSource,
    PairGrade,
    new_override,
    read_overrides,
)
from genx_metric.detection.translations.search import (
    TranslationSearch,
    check_translated,
    with_translations,
)
from genx_metric.encoders import EncoderLike, resolve_encoder
from genx_metric.encoders.default import script_note
from genx_metric.errors import InputError
from genx_metric.inputs import Document, Unread, read_documents
from genx_metric.inputs.chat import is_turn
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.fields import Turns
from genx_metric.inputs.hub import HubOrigin
from genx_metric.kernels.texts import Texts as Buffer
from genx_metric.results.decontamination import Leak
from genx_metric.results.documents import Drop
from genx_metric.scan.leaks.prepared import prepared_matcher

_CHARS_AT_ONCE = 2**20


class LeakMatcher:
    """Tells which benchmark items a training row leaks, and whether as the same item or a variant.

    A grade depends on the row and the benchmark alone. A matcher can be pickled.

    Args:
        against: Names from `genx benchmarks`, the path of a suite file, or a mapping from your own
            names to items, paths or such names. A path may end in the columns, as in
            "mmlu.jsonl#question,choices".
        rephrased: Whether to look for rephrasings too, with a small model.
        translated: Whether to look for translations too, with a multilingual model of 480 MB. Only
            text in another language than a benchmark's takes longer.
        drop: Which rows `keep` refuses: "all" that are found, or those graded "same".
        overrides: Grades that take the place of GenX's: a JSON Lines file, or its objects, each
            with `item_hash`, `row_hash` and `grade`. They are read now, and pickled with it.
        column, id_column, turns: What is read of a row. By default, the whole record.
        benchmark_columns: By name, the columns of a benchmark that is no path.
        encoder, device: As for `analyze`. The encoder is asked about doubtful pairs.
        cache: Whether to keep the prepared benchmarks in GenX's cache. Another process then maps
            them from there, and a pickle holds only the items.

    >>> quiz = ["A tank holds 60 litres and loses 4 litres an hour. When is it empty?"]
    >>> matcher = LeakMatcher({"quiz": quiz}, rephrased=False)
    >>> [leak.grade for leak in matcher.find(quiz[0].replace("60", "90"))]
    ['variant']
    >>> matcher.keep({"text": [quiz[0].upper(), "A tank holds 60 litres. What does that weigh?"]})
    [False, True]
    """

    def __init__(
        self,
        against: Against,
        *,
        rephrased: bool = True,
        translated: bool = False,
        drop: Drop = "all",
        overrides: OverrideSource | None = None,
        column: ColumnNames | None = None,
        id_column: str | None = None,
        turns: Turns = "all",
        benchmark_columns: Mapping[str, ColumnNames] | None = None,
        encoder: EncoderLike | None = None,
        device: "Device | None" = None,
        cache: bool = True,
    ) -> None:
        sources = benchmark_sources(against, benchmark_columns or {})
        given = read_overrides(overrides)
        self._benchmarks = prepare_benchmarks(
            sources, rephrased, drop, turns, encoder, device, translated=translated, cache=cache
        )
        self._overrides = Overrides(given, self._benchmarks.matcher)
        self._drop, self._column, self._id_column, self._turns = drop, column, id_column, turns

    @property
    def signature(self) -> str:
        """All that its grades depend on, as `name:value` parts between bars."""
        return self._overrides.signed(self._benchmarks.signature)

    def find(self, row: Row) -> list[Leak]:
        """Find the items that one row leaks.

        Args:
            row: A text, record or chat.

        Returns:
            One leak for each item, in the benchmarks' order.
        """
        return self._leaks([self._document(row)])

    def override(
        self, benchmark: str, item_row: int, row: Row, grade: PairGrade = "same"
    ) -> dict[str, object]:
        """Make the override of any pair, such as a leak that GenX missed. The matcher is unchanged.

        Args:
            benchmark, item_row: The item's benchmark, and its row there from 0.
            row: The training row, as `find` takes it.
            grade: "same", "variant" or "none".

        Returns:
            An object for `overrides`, or to write as a line of its file.
        """
        require(grade in PAIR_GRADES, "grade", grade, '"same", "variant" or "none"')
        named = {own.name: own.documents for own in self._benchmarks.matcher.suite.benchmarks}
        require(benchmark in named, "benchmark", benchmark, f"one of {', '.join(named)}")
        last = len(named[benchmark]) - 1
        require(item_row in range(last + 1), "item_row", item_row, f"from 0 to {last}")
        return new_override(benchmark, named[benchmark][int(item_row)], self._document(row), grade)

    def keep(self, batch: Texts | Mapping[str, Sequence[object]]) -> list[bool]:
        """For each row of a batch, whether it stays. For `dataset.filter(..., batched=True)`.

        Args:
            batch: A mapping of columns, a list of rows, or a table.

        Returns:
            False for each row that `drop` names.
        """
        documents = self._documents(_rows(batch) if isinstance(batch, Mapping) else batch)
        gone = {k.row for k in self._leaks(documents) if self._drop in ("all", k.grade)}
        return [row not in gone for row in range(len(documents))]

    def _document(self, row: Row) -> Document:
        return self._documents([dict(row) if isinstance(row, Mapping) else row])[0]

    def _documents(self, rows: object) -> list[Document]:
        unread = Unread()
        found = read_documents(
            rows,
            column=self._column,
            id_column=self._id_column,
            turns=self._turns,
            unread=unread,
        )
        documents = list(found)
        note_unread(unread, "corpus", chosen=bool(self._column) or self._turns != "all")
        return documents

    def _leaks(self, documents: Sequence[Document]) -> list[Leak]:
        matcher, opinion, overrides = *self._benchmarks[:2], self._overrides
        leaks = []
        for rows in _by_size(documents):
            texts = Buffer.of(documents[row].text for row in rows)
            matches = matcher.settle(matcher.screen(texts), opinion, near_misses=bool(overrides))
            if search := self._benchmarks.translations:
                matches = with_translations(
                    matches, search.find(texts), near_misses=bool(overrides)
                )
            hashes = dict(enumerate(text_hashes(texts))) if overrides else {}
            for match in overrides.apply(matches, hashes, texts.text, AppliedOverrides()):
                row = rows[match.row]
                place = RowPlace(None, row, row, documents[row].id, text_hash(documents[row].text))
                leaks.append(matcher.leak(match, place))
        return leaks


class PreparedBenchmarks(NamedTuple):
    """What grades rows against some benchmarks, and all that its grades depend on."""

    matcher: Matcher
    opinion: SecondOpinion | None
    signature: str
    origins: dict[str, HubOrigin | None]
    translations: TranslationSearch | None


@rare_collections()
def prepare_benchmarks(
    sources: BenchmarkSources,
    rephrased: bool,
    drop: Drop,
    turns: Turns,
    encoder: EncoderLike | None,
    device: "Device | None",
    *,
    translated: bool,
    cache: bool,
) -> PreparedBenchmarks:
    """Read the benchmarks, and note what of them cannot be looked for."""
    require(rephrased in (True, False), "rephrased", rephrased, "True or False")
    require(cache in (True, False), "cache", cache, "True or False")
    check_drop(drop)
    check_translated(translated)
    model = resolve_encoder(encoder, device_name(device)) if rephrased else None
    read = read_benchmarks(sources, decode=turns == "all")
    named = {name: own.documents for name, own in read.items()}
    matcher = prepared_matcher(named, rephrased=rephrased, cache=cache)
    suite = matcher.suite
    for (name, documents, *_), rows in zip(suite.benchmarks, suite.unjudged(), strict=True):
        _note_unjudged(name, len(documents), *rows)
        if message := script_note(model.info if model else None, [d.text for d in documents]):
            note(message)
    translations = TranslationSearch(matcher) if translated else None
    settings = {
        "benchmarks": suite.digest[:8],
        "turns": turns,
        "rephrased": rephrased,
        **({"encoder": model.info if model else "tfidf"} if rephrased else {}),
        "grader": grader().digest,
        **({"translated": translations} if translations else {}),
        "drop": drop,
    }
    origins = {name: own.origin for name, own in read.items()}
    opinion = matcher.second_opinion(model)
    return PreparedBenchmarks(matcher, opinion, signature(settings), origins, translations)


def check_drop(drop: object) -> None:
    require(drop in ("all", "same"), "drop", drop, '"all", or "same" to keep the variants')


def _note_unjudged(name: str, size: int, empty: list[int], short: list[int]) -> None:
    for rows, why in ((short, "too short and too ordinary to judge"), (empty, "empty")):
        if rows:
            count = f"{len(rows):,} {'are' if rows[1:] else 'is'}"
            finding = f"Of the {size:,} items of {name}, {count} {why}, and not checked."
            advice = "Such items count neither as leaked nor as clean."
            note(Note(finding, kind="excluded", advice=advice))


def _rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A list would be true for a lone row, and so a filter without `batched` would keep it."""
    cells = [columns[name] for name in columns]
    are_lists = all(hasattr(own, "__len__") and not isinstance(own, str | Mapping) for own in cells)
    if (
        type(columns).__name__ == "LazyRow"
        or not are_lists
        or len(set(map(len, cells))) > 1
        or all(len(own) and all(map(is_turn, own)) for own in cells)
    ):
        raise InputError(
            "`keep` takes a batch of rows, and this is one row. Write "
            "dataset.filter(matcher.keep, batched=True), or ask `not matcher.find(row)`."
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _by_size(documents: Sequence[Document]) -> Iterable[range]:
    start = size = 0
    for row, document in enumerate(documents, 1):
        if (size := size + len(document.text)) >= _CHARS_AT_ONCE or row == len(documents):
            yield range(start, row)
            start, size = row, 0
