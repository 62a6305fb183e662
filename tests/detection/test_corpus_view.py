"""Detection sees a corpus only through a `CorpusView`, so it needs no index."""

from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
import pytest
from rapidfuzz.distance import Indel

from genx_metric import Index, analyze, demo
from genx_metric.config.options import Options
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.detection.documents import detect
from genx_metric.index.baseline import corpus_baseline
from genx_metric.inputs import read_documents
from genx_metric.text.sentences import split_text
from tests.support import demo_texts

CORPUS = [split_text(text) for text in demo_texts(demo.CORPUS)[:12]]


def numbers(words):
    return [hash(word) for word in words]


# fmt: off
class ListView(CorpusView):
    def document_id(self, row): return f"doc-{row}"
    def text(self, row): return CORPUS[row].text
    def words(self, row): return np.array(numbers(CORPUS[row].words))
    def match(self, texts):
        for text in texts:
            words = numbers(text.words)
            sentences = [SentenceMatch(a, b, False, nearest(words[a:b])) for _, _, a, b, _ in text.segments]  # noqa: E501
            yield Match(text.text, words, np.ones(len(words)), sentences, sorted(runs(text.words)))
# fmt: on


def nearest(words):
    found = []
    for row, text in enumerate(CORPUS):
        for segment in text.segments:
            own = numbers(text.words[segment.word_start : segment.word_end])
            where = {row: Occurrence(0, row, *segment[:4])}
            found.append(
                NearSentence(Indel.normalized_distance(words, own), own, where, [row], False)
            )
    first, *others = sorted(found, key=lambda near: near.distance)[:10]
    return [first._replace(tied=True), *others]


def runs(words):
    for row, text in enumerate(CORPUS):
        blocks = SequenceMatcher(None, words, text.words, autojunk=False).get_matching_blocks()
        yield from (Run(a, a + size, (row,), b, [row]) for a, b, size in blocks if size >= 8)


def judged(texts, **thresholds):
    options = Options(thresholds=Thresholds(**thresholds))
    return detect(ListView(), [*read_documents(texts)], [*map(split_text, texts)], options)[:3]


def test_documents_are_judged_against_a_view_of_ten_lines_as_against_an_index():
    edited = " ".join("thing" if i % 7 == 3 else w for i, w in enumerate(CORPUS[5].text.split()))
    texts = [CORPUS[3].text, edited, demo_texts(demo.HELD_OUT)[0]]
    documents, sources, _ = judged(texts)
    assert [d.source_id for d in documents] == ["doc-3", "doc-5", None]
    assert sources[3].prediction_count == 1
    indexed = analyze(texts, [text.text for text in CORPUS], encoder="tfidf").documents
    for ours, theirs in zip(documents, indexed, strict=True):
        assert (ours.memorized, ours.copied_fraction) == (theirs.memorized, theirs.copied_fraction)
        assert [span.text for span in ours.spans] == [span.text for span in theirs.spans]


@pytest.mark.parametrize(("limit", "memorized"), [(12, True), (20, False)])
def test_the_thresholds_decide(limit, memorized):
    text = f"{demo_texts(demo.HELD_OUT)[0]} {' '.join(CORPUS[2].words[:14])}"
    assert judged([text], long_span_words=limit)[0][0].memorized == memorized


def test_other_thresholds_have_another_signature_and_their_own_baseline():
    index = Index.build([text.text for text in CORPUS], encoder="tfidf")
    lax = Options(thresholds=replace(Thresholds(), passage_margin=0.1))
    assert f"|thresholds:{Thresholds()}|" in analyze(["A cat."], index).signature
    assert lax.matching["thresholds"] != str(Thresholds())
    assert not any(corpus_baseline(index._corpus, Options()).memorized)
    assert any(corpus_baseline(index._corpus, lax).memorized)
