"""Judging each document against a shortlist of the kept ones, in time linear in the corpus.

It is one pass, on one core. A row of which the kept ones have too little is kept at once, and one
that is identical to an earlier row needs no judging. A shortlist can miss a source, and the row
then stays, which is why the signature calls this search approximate.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, Mask, blocks, joined, offsets_of, ranges
from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.code_and_secrets import CodeWindows, WindowHits
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.detection.duplicates import DuplicateJudge
from genx_metric.detection.sharing import covering, digest, ngram_sharers
from genx_metric.detection.verdicts import judge
from genx_metric.inputs import DocumentId
from genx_metric.results.screening import Overlap
from genx_metric.runtime.executor import in_processes
from genx_metric.scan.duplicates.corpus import SplitCorpus, Templates
from genx_metric.scan.duplicates.postings import Floats, KeptWording
from genx_metric.text.code import CodeBlock, TextType, find_code
from genx_metric.text.sentences import SplitText

_ROWS_AT_ONCE = 256
"""Progress and Ctrl-C wait for a kernel to return."""
_SAME_WORDS = 16
"""How many of the kept documents that have a row's very words are compared with it."""
_CLOSE_CALL = 0.4, 0.65
"""Between these scores, a document is judged again with the neighbours that the encoder picks."""
_VOTING_HITS = 2
"""So many of a sentence's nearest kept sentences vote for the likely sources."""
_ROWS_A_WINDOW = 32
"""How many kept documents are looked at for one window: the first ones."""
_LEAST_CODE_SHARE = 0.05
"""Code is aligned if one kept document has this share of its windows. The rule asks for three
times as much of a function, and for half of the document to be copied."""


def shortlisted_repeats(
    corpus: SplitCorpus, options: Options, templates: Templates, duplicates: DuplicateJudge
) -> Iterator[Overlap]:
    """The documents that are mostly copied from those that were kept before them."""
    deduplicator = _Deduplicator(corpus, options, templates, duplicates)
    counts = corpus.tables.sentence_counts()
    with step("Comparing", int(np.count_nonzero(counts)), "documents") as advance:
        for block in blocks(len(counts), _ROWS_AT_ONCE):
            row = block.start - 1
            while (row := deduplicator.wording.next_to_judge(row + 1, block.stop)) < block.stop:
                if counts[row] and (overlap := deduplicator.decide(row)):
                    yield overlap
            advance(int(np.count_nonzero(counts[block])))


class _Deduplicator:
    """Decides on the rows that the kernels cannot keep by themselves."""

    def __init__(
        self,
        corpus: SplitCorpus,
        options: Options,
        templates: Templates,
        duplicates: DuplicateJudge,
    ) -> None:
        self._corpus, self._options, self._duplicates = corpus, options, duplicates
        self._code = _KeptCode(corpus, options.text_type)
        hashes, rows = corpus.arrays["vocabulary_hashes"], range(len(corpus.tables.texts))
        self._digests = np.fromiter((digest(hashes[corpus.words(r) - 1]) for r in rows), np.uint64)
        own = self._digests.copy()
        own[list(templates.own_digests)] = np.array([*templates.own_digests.values()], np.uint64)
        self._has_twin = _is_repeated(self._digests) | _is_repeated(own)
        boilerplate = _boilerplate(corpus, options) if options.ignore_common else None
        in_part = self._code.has_code.copy()
        if boilerplate is not None:
            in_part |= np.logical_or.reduceat(
                boilerplate, corpus.arrays["document_word_offsets"][:-1]
            )
        watched = self._has_twin | self._code.has_code
        self.wording = KeptWording(corpus, options, templates.is_template, in_part, watched)
        self._view = _ShortlistView(corpus, options, self.wording, self._code, boilerplate)
        self._same_words = defaultdict[int, list[int]](list)
        self._dropped: dict[Hashable, Overlap] = {}

    def decide(self, row: int) -> Overlap | None:
        """What a row repeats. If that is nothing, it is kept."""
        overlap = self._decide_twin(row) if self._has_twin[row] else self._judge(row, [])
        if overlap is None:
            self.wording.keep(row)
            if self._code.has_code[row]:
                self._code.keep(row)
        return overlap

    def _decide_twin(self, row: int) -> Overlap | None:
        """For a row whose words another has too. One that is identical needs no judging."""
        duplicates, key = self._duplicates, self._duplicates.key(row)
        if earlier := self._dropped.get(key):
            return replace(earlier, row=row, id=self._corpus.tables.document_id(row))
        same_words, overlap = self._same_words[self._digests.item(row)], None
        if row >= duplicates.existing_count:
            overlap = duplicates.same_but_for_templates(row) or duplicates.identical(row)
        overlap = overlap or self._judge(row, same_words if len(self._corpus.words(row)) else [])
        if overlap:
            self._dropped[key] = overlap
        else:
            duplicates.keep(row)
            same_words[_SAME_WORDS - 1 :] = [row]
        return overlap

    def _judge(self, row: int, same_words: list[int]) -> Overlap | None:
        if row < self._duplicates.existing_count:
            return None
        code_source = self._code.likeliest_source(row) if self._code.has_code[row] else None
        if not (self.wording.may_be_copy or same_words or code_source is not None):
            return None
        known = [*same_words, *([] if code_source is None else [code_source])]
        likely = [*dict.fromkeys([*known, *self._view.likely_sources()])]
        if not self._duplicates.may_repeat(row, likely):
            return None
        match = partial(self._view.match_row, row, likely, same_words)
        verdict = judge(match(vectors=False), self._view, self._options)
        if self._corpus.vectors and _CLOSE_CALL[0] < verdict.score < _CLOSE_CALL[1]:
            verdict = judge(match(vectors=True), self._view, self._options)
        return self._duplicates.repeated(row, verdict, likely)


@dataclass
class _ShortlistView(CorpusView):
    """Makes a `Match` of the shortlist that `wording` last gave, for the usual rules to judge."""

    corpus: SplitCorpus
    options: Options
    wording: KeptWording
    code: "_KeptCode"
    boilerplate: Mask | None
    """For each word of the corpus."""

    def match(self, texts: Sequence[SplitText]) -> Iterable[Match]:
        raise TypeError("Only the corpus's own documents have shortlists. Use `match_row`.")

    def document_id(self, row: int) -> DocumentId:
        return self.corpus.tables.document_id(row)

    def text(self, row: int) -> str:
        return self.corpus.tables.texts[row]

    def words(self, row: int) -> Integers:
        return self.corpus.words(row)

    def likely_sources(self) -> list[int]:
        """The kept documents that have most of the row's sentences, and most of its runs."""
        (pairs, cosines), places = self.wording.hits, self.corpus.arrays["places"]
        order = np.lexsort((-cosines, pairs[:, 0]))
        own, others = pairs[order].T
        is_near = np.arange(len(own)) - own.searchsorted(own) < _VOTING_HITS
        weights = (places[own, 5] - places[own, 4]) * cosines[order] ** 2 * is_near
        runs, most = self.wording.runs, self.options.thresholds.sources_aligned
        by_runs = _heaviest(runs[:, 2], runs[:, 1] - runs[:, 0], most)
        return [*_heaviest(places[others, 1], weights, most), *by_runs]

    def match_row(
        self, row: int, likely: Sequence[int], same_words: Sequence[int], *, vectors: bool
    ) -> Match:
        """The row's match. Neighbours are ranked by their words, or else by their `vectors`."""
        text, words = self.text(row), self.words(row)
        code = find_code(text, self.options.text_type) if self.code.has_code[row] else []
        start = self.corpus.arrays["document_word_offsets"].item(row)
        return Match(
            text=text,
            words=words.tolist(),
            rarities=self.wording.rarities[words],
            sentences=self._sentences(row, likely, vectors),
            runs=self._runs(),
            same_words=same_words,
            boilerplate=None if (b := self.boilerplate) is None else b[start:][: len(words)],
            code=code,
            code_hits=[*map(self.code.look_up, code)],
        )

    def _runs(self) -> list[Run]:
        runs: list[Run] = []
        found = sorted(self.wording.runs.tolist(), key=lambda run: (run[0], -run[1], run[2:]))
        for (start, end), group in groupby(found, itemgetter(0, 1)):
            if not runs or end > runs[-1].end:
                same = list(group)
                documents = tuple(dict.fromkeys(run[2] for run in same))
                runs.append(Run(start, end, documents, same[0][3], documents))
        return runs

    def _sentences(self, row: int, likely: Sequence[int], vectors: bool) -> list[SentenceMatch]:
        tables, count = self.corpus.tables, self.options.thresholds.neighbor_count
        hits = self._hits(vectors)
        # A sentence is indexed only where it first stands, so the likely sources add theirs.
        occurrences = defaultdict[int, dict[int, Occurrence]](dict)
        for source in likely:
            for place in tables.occurrences_in(source):
                occurrences[place.sentence].setdefault(source, place)
        # The rules need a neighbour, and measure from the last. This one stands for all the rest.
        farthest = NearSentence(1.0, [], {}, likely, False)
        found = []
        for own in tables.occurrences_in(row):
            near, ranked = [], hits.get(own.sentence, [])[:count]
            for distance, place in ranked:
                where = {place.document: place, **occurrences.get(place.sentence, {})}
                words = self.words(place.document)[place.word_start : place.word_end].tolist()
                tied = distance <= ranked[0][0] + self.options.tie_tolerance
                near.append(NearSentence(distance, words, where, sorted(where), tied))
            is_kept = bool(ranked) and ranked[0][1].sentence == own.sentence
            found.append(SentenceMatch(own.word_start, own.word_end, is_kept, [*near, farthest]))
        return found

    def _hits(self, vectors: bool) -> dict[int, list[tuple[float, Occurrence]]]:
        """For each of the row's sentences, kept ones with their distances, nearest first."""
        (pairs, cosines), places = self.wording.hits, self.corpus.arrays["places"]
        own, others = places[pairs[:, 0], 0], places[pairs[:, 1]]
        if vectors and self.corpus.vectors and len(own):
            rows, at = np.unique([own, others[:, 0]], return_inverse=True)
            cosines = np.einsum("ij,ij->i", *self.corpus.vectors(rows.tolist())[at.reshape(2, -1)])
        differs = own != others[:, 0]
        distances = np.maximum(1 - cosines, 0) * differs
        order = np.lexsort((others[:, 0], differs, distances))
        hits = defaultdict[int, list[tuple[float, Occurrence]]](list)
        for sentence, distance, place in zip(
            own[order].tolist(), distances[order].tolist(), others[order].tolist(), strict=True
        ):
            hits[sentence].append((distance, Occurrence._make(place)))
        return hits


class _KeptCode:
    """An inverted index of code's windows. Each one's room fills up as its documents are kept."""

    def __init__(self, corpus: SplitCorpus, text_type: TextType) -> None:
        arrays = corpus.arrays
        if not (text_type == "auto" and CodeWindows.is_current(arrays)):
            arrays = joined(CodeWindows.merge([*_pack_code(corpus, text_type)]))
        self._hashes, self._digests = arrays["code_hashes"], arrays["code_digests"]
        documents = arrays["code_documents"].astype(np.int64)
        self.has_code = self._digests != 0
        self._rooms = self._hashes.searchsorted(self._hashes)[np.argsort(documents, kind="stable")]
        self._offsets = offsets_of(np.bincount(documents, minlength=len(self._digests)))
        self._rows, self._counts = np.zeros((2, len(documents)), np.int64)

    def keep(self, row: int) -> None:
        rooms = self._rooms_of(row)
        self._rows[rooms + self._counts[rooms]] = row
        self._counts[rooms] += 1

    def likeliest_source(self, row: int) -> int | None:
        """The kept document with most of a row's windows, if it has enough for a copy."""
        _, containing = self._containing_rows(rooms := self._rooms_of(row))
        rows, counts = np.unique(containing, return_counts=True)
        is_enough = len(rows) and counts.max() >= _LEAST_CODE_SHARE * len(rooms)
        return int(rows[counts.argmax()]) if is_enough else None

    def look_up(self, block: CodeBlock) -> WindowHits:
        """What kept documents have of a block of one of the corpus's documents."""
        rooms = self._hashes.searchsorted(block.windows)
        positions, rows = self._containing_rows(rooms)
        return WindowHits(self._counts[rooms], positions, rows, self._digests[rows], positions[:0])

    def _rooms_of(self, row: int) -> Integers:
        return self._rooms[self._offsets[row] : self._offsets[row + 1]]

    def _containing_rows(self, rooms: Integers) -> tuple[Integers, Integers]:
        positions, at = ranges(rooms, rooms + np.minimum(self._counts[rooms], _ROWS_A_WINDOW))
        return positions, self._rows[at]


def _is_repeated(values: Integers) -> Mask:
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[groups] > 1


def _boilerplate(corpus: SplitCorpus, options: Options) -> Mask:
    """Which of the corpus's words are in a run, or a sentence, that many documents have."""
    words, offsets, places = (
        corpus.arrays[n] for n in ("words", "document_word_offsets", "places")
    )
    span, above = min(options.min_span, len(words)), options.thresholds.common_above
    rows = np.arange(len(offsets) - 1)
    common = covering(ngram_sharers(words, offsets, rows, span), span) > above
    frequencies = np.bincount(np.unique(places[:, 0] * len(rows) + places[:, 1]) // len(rows))
    _, documents, _, _, starts, ends = places[frequencies[places[:, 0]] > above].T
    common[ranges(offsets[documents] + starts, offsets[documents] + ends)[1]] = True
    return common


def _heaviest(rows: Integers, weights: Integers | Floats, count: int) -> list[int]:
    distinct, groups = np.unique(rows, return_inverse=True)
    return distinct[np.argsort(-np.bincount(groups, weights), kind="stable")[:count]].tolist()


def _pack_code(corpus: SplitCorpus, text_type: TextType) -> Iterator[Arrays]:
    texts, pack = corpus.tables.texts, partial(CodeWindows.pack, text_type=text_type)
    with step("Finding code", len(texts), "documents") as advance:
        for arrays in in_processes(pack, map(texts.some, corpus.shards())):
            yield arrays
            advance(len(arrays["code_digests"]))
