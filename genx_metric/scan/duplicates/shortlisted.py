"""Judging each document against a shortlist of the kept ones, in time linear in the corpus."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from genx_metric._utils.arrays import Integers, Mask, blocks, ranges
from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.strings import text_hash
from genx_metric.detection.sharing import covering, digest, gram_holders
from genx_metric.detection.verdicts import judge
from genx_metric.results.screening import Overlap
from genx_metric.scan.duplicates.code import KeptCode
from genx_metric.scan.duplicates.corpus import SplitCorpus
from genx_metric.scan.duplicates.postings import KeptWording
from genx_metric.scan.duplicates.records import Records
from genx_metric.scan.duplicates.templates import Templates
from genx_metric.scan.duplicates.view import ShortlistView

_ROWS_AT_ONCE = 256
"""Progress and Ctrl-C wait for a kernel to return."""
_SAME_WORDS = 16
"""How many of the kept documents that have a row's very words are compared with it."""
_CLOSE_CALL = 0.4, 0.65
"""Between these scores, a document is judged again with the neighbours that the encoder picks."""


def shortlisted_repeats(
    corpus: SplitCorpus, options: Options, templates: Templates
) -> Iterator[Overlap]:
    """The documents that are mostly copied from those that were kept before them."""
    sifter, counts = _Sifter(corpus, options, templates), corpus.tables.sentence_counts()
    with step("Comparing", int(np.count_nonzero(counts)), "documents") as advance:
        for block in blocks(len(counts), _ROWS_AT_ONCE):
            row = block.start - 1
            while (row := sifter.wording.next_to_judge(row + 1, block.stop)) < block.stop:
                if counts[row] and (overlap := sifter.decide(row)):
                    yield overlap
            advance(int(np.count_nonzero(counts[block])))


class _Sifter:
    """Decides on the rows that the kernels cannot keep by themselves."""

    def __init__(self, corpus: SplitCorpus, options: Options, templates: Templates) -> None:
        self._corpus, self._options = corpus, options
        self._records = Records(corpus, templates)
        self._code = KeptCode(corpus, options.text_type)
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
        self._view = ShortlistView(corpus, options, self.wording, self._code, boilerplate)
        self._same_words = defaultdict[int, list[int]](list)
        self._outcomes: dict[tuple[int, int], Overlap | int] = {}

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
        tables, records = self._corpus.tables, self._records
        key = text_hash(tables.texts[row]), hash(tables.fields(row))
        if isinstance(earlier := self._outcomes.get(key), Overlap):
            return replace(earlier, row=row, id=tables.document_id(row))
        same_words = self._same_words[self._digests.item(row)]
        overlap = records.same_but_for_templates(row)
        if overlap is None and earlier is not None:
            overlap = records.repeated(row, [earlier], "It repeats a whole corpus document.")
        overlap = overlap or self._judge(row, same_words if len(self._corpus.words(row)) else [])
        self._outcomes[key] = overlap or row
        if overlap is None:
            records.keep(row)
            same_words[_SAME_WORDS - 1 :] = [row]
        return overlap

    def _judge(self, row: int, same_words: list[int]) -> Overlap | None:
        code_source = self._code.likeliest_source(row) if self._code.has_code[row] else None
        if not (self.wording.may_be_copy or same_words or code_source is not None):
            return None
        known = [*same_words, *([] if code_source is None else [code_source])]
        likely = [*dict.fromkeys([*known, *self._view.likely_sources()])]
        if not self._records.may_repeat(row, likely):
            return None
        match = partial(self._view.match_row, row, likely, same_words)
        verdict = judge(match(vectors=False), self._view, self._options)
        if self._corpus.vectors and _CLOSE_CALL[0] < verdict.score < _CLOSE_CALL[1]:
            verdict = judge(match(vectors=True), self._view, self._options)
        if not verdict.memorized:
            return None
        return self._records.repeated(row, verdict.words_by_source, verdict.reason, likely)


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
    common = covering(gram_holders(words, offsets, rows, span), span) > above
    holders = np.bincount(np.unique(places[:, 0] * len(rows) + places[:, 1]) // len(rows))
    _, documents, _, _, starts, ends = places[holders[places[:, 0]] > above].T
    common[ranges(offsets[documents] + starts, offsets[documents] + ends)[1]] = True
    return common
