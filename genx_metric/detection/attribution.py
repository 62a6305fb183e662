"""Which corpus documents a text's copied words come from."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from genx_metric._utils.arrays import Mask
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import Match, Run
from genx_metric.detection.aligned_words import AlignedWords


def attribute(
    match: Match,
    runs: Sequence[Run],
    aligned: Sequence[AlignedWords],
    counted: Mask,
    limits: Thresholds,
) -> dict[int, int]:
    """How many copied words each source gives, the main source first.

    Of near-duplicates only one is named: the one that is nearest to most of the sentences, so that
    the verdict, the sentences and the spans agree.
    """
    support = _support(runs, aligned, counted)
    nearest = Counter(
        row
        for sentence in match.sentences
        for row in {row for n in sentence.neighbors if n.tied for row in n.candidates}
    )
    least = limits.source_share * max(support.values())
    rivals = (row for row, size in support.items() if size >= least)
    main = max(rivals, key=lambda row: (nearest[row], support[row], -row))
    rank = {row: (row == main, size, nearest[row], -row) for row, size in support.items()}
    groups = [*(run.candidates for run in runs), *(words.documents for words in aligned)]
    chosen = [max(documents, key=rank.__getitem__) for documents in groups]
    places = [*_new_parts(runs, chosen), *(list(words.positions) for words in aligned)]
    claims = list(zip(chosen, places, strict=True))

    def sizes_by(some: list[tuple[int, slice | list[int]]]) -> Counter[int]:
        owners = np.full(len(counted), -1)
        for row, words in sorted(some, key=lambda claim: rank[claim[0]]):
            owners[words] = row
        return Counter(owners[counted & (owners >= 0)].tolist())

    # A better source's alignment can take words by chance, so runs are also counted alone.
    sizes, by_runs = sizes_by(claims), sizes_by(claims[: len(runs)])
    # What adds a few words to what better sources explain is a near-duplicate, and no source.
    others = {
        row: size
        for row, size in sizes.most_common()
        if size >= min(limits.long_span_words, support[row] / 2)
        or by_runs[row] >= max(limits.short_words, support[row] / 3)
    }
    return {main: sizes[main], **others}


def _support(runs: Sequence[Run], aligned: Sequence[AlignedWords], counted: Mask) -> Counter[int]:
    """About how many counted words each document explains, by runs or by aligned words."""
    before = np.concatenate([[0], counted.cumsum()]).tolist()
    by_runs: Counter[int] = Counter()
    reached: dict[int, int] = {}
    for run in runs:
        for row in run.candidates:
            by_runs[row] += before[run.end] - before[max(run.start, reached.get(row, 0))]
            reached[row] = run.end
    by_sentences: Counter[int] = Counter()
    by_passage: Counter[int] = Counter()
    for words in aligned:
        size = int(counted[list(words.positions)].sum())
        (by_passage if words.is_passage else by_sentences).update(
            dict.fromkeys(words.documents, size)
        )
    rows = {*by_runs, *by_sentences, *by_passage}
    return Counter({r: max(by_runs[r], by_sentences[r], by_passage[r]) for r in rows})


def _new_parts(runs: Sequence[Run], documents: Sequence[int]) -> Iterator[slice | list[int]]:
    """Each run without what its document's last one had: in a loop, they overlap almost wholly."""
    reached: dict[int, int] = {}
    for run, document in zip(runs, documents, strict=False):
        yield slice(max(run.start, reached.get(document, 0)), run.end)
        reached[document] = run.end
