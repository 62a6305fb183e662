"""The report behind the review page: each leaked item beside a few of its training rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.progress import reporting
from genx_metric.config.options import Options
from genx_metric.detection.documents import detect
from genx_metric.detection.sources import source_of
from genx_metric.inputs.fields import field_at
from genx_metric.results.documents import ScoredDocument, Source
from genx_metric.results.report import Report
from genx_metric.scan.decontamination.benchmark import Benchmark, Benchmarks
from genx_metric.scan.decontamination.ledger import Example
from genx_metric.scan.decontamination.view import Passage, PassageView
from genx_metric.scan.words import hash_words
from genx_metric.text.sentences import split_text

_MOST_ITEMS = 3000
"""The benchmarks share this number evenly."""


def review(
    benchmarks: Benchmarks, examples: Mapping[int, Sequence[Example]], language: str
) -> tuple[Report, dict[tuple[str, int], int]]:
    """The report, and the position in it of each item by its benchmark and row."""
    options = Options(job="contamination", k=2, language=language)
    documents, positions = list[ScoredDocument](), {}
    sources: dict[int, Source] = {}
    with reporting(False):
        for item in _shown(benchmarks, examples):
            benchmark, row = benchmarks.locate(item)
            positions[benchmark.name, row] = len(documents)
            documents.append(_document(benchmark, row, examples[item], options, sources))
    counts = Counter(row for document in documents for row in document.source_rows)
    words = Counter[int | None]()
    for span in (span for document in documents for span in document.spans):
        words[span.source_row] += span.word_count
    sources = {
        row: replace(source, prediction_count=counts[row], copied_word_count=words[row])
        for row, source in sorted(sources.items())
    }
    settings = {"k": options.k, **options.matching, "partial": options.partial}
    return Report({}, "", tuple(documents), settings, sources), positions


def _shown(benchmarks: Benchmarks, examples: Mapping[int, object]) -> list[int]:
    groups: dict[str, list[int]] = {}
    for item in sorted(examples):
        groups.setdefault(benchmarks.locate(item)[0].name, []).append(item)
    in_turns = [item for turn in zip_longest(*groups.values()) for item in turn if item is not None]
    return sorted(in_turns[:_MOST_ITEMS])


def _document(
    benchmark: Benchmark,
    row: int,
    examples: Sequence[Example],
    options: Options,
    sources: dict[int, Source],
) -> ScoredDocument:
    """An item with the scan's verdict. The sources that it quotes are added to `sources`."""
    split, item = partial(split_text, language=options.language or "en"), benchmark.item(row)
    passages = {}
    for _, corpus_row, document in examples:
        # A long row is quoted in part, and another item may have quoted another part of it.
        number = corpus_row
        while number in sources and sources[number].text != document.text:
            number = -1 - len(sources)
        passages[number] = Passage(document.id, split(document.text), document.fields)
        sources.setdefault(number, Source(document.id, number, document.text, 0, 0, None))
    view = PassageView(passages, partial(_rarities, benchmark))
    named = replace(
        item.document, id=f"{benchmark.name} {item.document.id}", ignored=tuple(item.template)
    )
    [found], _, _ = detect(view, [named], [split(named.text, ignored=named.ignored)], options)
    sources |= {number: source_of(view, number, 0, 0, None) for number in passages}
    evidence, main = examples[0].evidence, next(iter(passages))
    starts = [span.source_start for span in found.spans if span.source_row == main]
    return replace(
        found,
        distinctiveness=None,
        diversity=None,
        memorized=True,
        kind=evidence.kind,
        reason=evidence.reason,
        copy_score=evidence.copy_score,
        source_id=passages[main].id,
        source_rows=tuple(passages),
        source_field=field_at(passages[main].fields, starts[0]) if starts else found.source_field,
    )


def _rarities(benchmark: Benchmark, words: Sequence[str]) -> NDArray[np.float64]:
    return benchmark.rarities(hash_words(words))
