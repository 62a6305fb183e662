"""One pass over a corpus, and the verdicts that wait for its end."""

from contextlib import closing
from dataclasses import dataclass

import xxhash

from genx_metric._utils.notes import note
from genx_metric.config.thresholds import Thresholds
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.encoders import Encoder
from genx_metric.errors import InputError
from genx_metric.scan.corpus import Corpus
from genx_metric.scan.decontamination.benchmark import Benchmarks
from genx_metric.scan.decontamination.code import CodeSearch
from genx_metric.scan.decontamination.job import LeakSearch
from genx_metric.scan.decontamination.ledger import Leaks, Ledger
from genx_metric.scan.decontamination.rephrasings import SAMPLE_BYTES, RephrasingSearch
from genx_metric.scan.decontamination.windows import Listed, WindowSearch
from genx_metric.scan.journal import Journal
from genx_metric.scan.running import first_batches, scan_corpus


@dataclass(frozen=True, kw_only=True)
class ScanConfig:
    """How leaks are looked for."""

    rephrased: bool
    encoder: Encoder | None
    """None to judge rephrasings by their words alone."""
    language: str
    workers: int | None
    ray: str | None
    resumable: bool


def find_leaks(
    corpus: Corpus, benchmarks: Benchmarks, config: ScanConfig
) -> tuple[Leaks, Journal | None]:
    """The leaks, and the journal, which the caller clears once the output is written.

    If a shortlist is full of leaks, the corpus is scanned again with a longer one.
    """
    searches: list[WindowSearch] = [*filter(None, [CodeSearch.of(benchmarks)])]
    if config.rephrased:
        searches.append(RephrasingSearch.of(benchmarks, first_batches(corpus, SAMPLE_BYTES)))
    job = LeakSearch(benchmarks, searches)
    while True:
        journal = Journal(corpus, _key(job)) if config.resumable else None
        with closing(Ledger(benchmarks)) as ledger:
            lists = _scan(corpus, job, ledger, journal, config)
            confirmed = [
                search.confirm(benchmarks, listed, config.encoder, config.language)
                for search, listed in zip(searches, lists, strict=True)
            ]
            longer = [s.lengthen(own.full) for s, own in zip(searches, confirmed, strict=True)]
            if not (any(longer) and corpus.is_repeatable):
                _note_full_lists(benchmarks, [item for own in confirmed for item in own.full])
                return ledger.settle(confirmed), journal
        if journal:
            journal.clear()


def _scan(
    corpus: Corpus, job: LeakSearch, ledger: Ledger, journal: Journal | None, config: ScanConfig
) -> list[Listed]:
    """Enter each piece in the ledger, and give each search's lists for the whole corpus."""
    lists, empty = [search.start() for search in job.searches], 0
    job.start_pass()
    for done in scan_corpus(corpus, job, workers=config.workers, ray=config.ray, journal=journal):
        ledger.add(done)
        job.count_examples(done.value)
        empty += done.value.empty_count
        for search, whole, piece in zip(job.searches, lists, done.value.listed, strict=True):
            search.merge(whole, piece, done.first_row)
    if empty == corpus.rows:
        found = f"none of its {empty:,} rows has a word" if empty else "it has no rows"
        raise InputError(
            f"The corpus is empty: {found}. Pass the training texts, and check the text column. "
            "An iterator can be read only once."
        )
    return lists


def _note_full_lists(benchmarks: Benchmarks, items: list[int]) -> None:
    if items:
        benchmark, row = benchmarks.locate(min(items))
        note(
            f"{len(set(items)):,} of the items, such as row {row} of {benchmark.name}, have more "
            "different rephrasings or renamed copies than a shortlist holds. The rest were not "
            "checked, and remain: run again on the output."
        )


def _key(job: LeakSearch) -> str:
    """A digest of all that a piece's findings depend on."""
    arrays = [array for search in job.searches for array in (search.index.weights, search.keep)]
    parts = [Thresholds(), ITEM_LIMITS, *(benchmark.digest for benchmark in job.benchmarks)]
    return " ".join([*map(str, parts), *(xxhash.xxh3_64_hexdigest(a.data) for a in arrays)])
