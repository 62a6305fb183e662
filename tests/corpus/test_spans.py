from unittest.mock import patch

import pytest
from hypothesis import example, given, settings, strategies as st

from genx_metric import Index, analyze
from genx_metric.corpus import words as word_index
from tests.support import hashed_vectors

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

SCRIPTS = [
    (["ab", "cd", "ef", "new"], " "),
    (["да", "нет", "мир", "эх"], ", "),
    (["天", "地", "人", "新"], ""),
    (["कि", "की", "के", "को"], " "),
]
corpus_words = st.lists(st.integers(0, 2), min_size=1, max_size=25)
query_words = st.lists(st.sampled_from([0, 1, 2, 0, 1, 0, 3]), min_size=1, max_size=30)


def containing_rows(run, corpus):
    return tuple(
        row
        for row, words in enumerate(corpus)
        if any(words[i : i + len(run)] == run for i in range(len(words)))
    )


def maximal_runs(words, corpus, least):
    ends = range(len(words) + 1)
    found = {
        (a, b) for a in ends for b in ends if b - a >= least and containing_rows(words[a:b], corpus)
    }
    return sorted((a, b) for a, b in found if (a - 1, b) not in found and (a, b + 1) not in found)


def novelty(documents, corpora):
    shares = {}
    for n in range(1, 11):
        absent = [
            not containing_rows(words[i : i + n], corpus)
            for words, corpus in zip(documents, corpora, strict=True)
            for i in range(len(words) - n + 1)
        ]
        if absent:
            shares[n] = sum(absent) / len(absent)
    return shares


def covered_share(words, corpus, least):
    return len({i for a, b in maximal_runs(words, corpus, least) for i in range(a, b)}) / len(words)


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.lists(corpus_words, min_size=1, max_size=5),
    st.lists(query_words, min_size=1, max_size=2),
    st.integers(1, 12),
    st.sampled_from(SCRIPTS),
    st.sampled_from([5, 30, 1000]),
)
@example([[0] * 14, [0] * 13 + [1]], [[0] * 20 + [1]], 12, SCRIPTS[0], 5)
def test_spans_and_novelty_are_those_that_brute_force_finds(corpus, queries, least, script, part):
    def write(words):
        return script[1].join(script[0][word] for word in words)

    texts = [write(words) for words in corpus]
    with patch.object(word_index, "PART_WORDS", part), patch.object(word_index, "_FIRST_LOOK", 2):
        report = analyze(map(write, queries), texts, encoder=hashed_vectors, min_span=least)
    for words, document in zip(queries, report.documents, strict=True):
        runs = maximal_runs(words, corpus, least)
        assert [(s.text, s.word_count, s.document_ids) for s in document.spans] == [
            (write(words[a:b]), b - a, containing_rows(words[a:b], corpus)) for a, b in runs
        ]
        for span in document.spans:
            assert texts[span.source_row][span.source_start : span.source_end] == span.text
        assert document.copied_fraction == pytest.approx(covered_share(words, corpus, least))
    assert report.novelty == pytest.approx(novelty(queries, [corpus] * len(queries)))
    if len(corpus) > 1:
        rest = [corpus[:row] + corpus[row + 1 :] for row in range(len(corpus))]
        assert report.baseline.novelty == pytest.approx(novelty(corpus, rest))
        expected = [covered_share(w, others, least) for w, others in zip(corpus, rest, strict=True)]
        assert sorted(report.baseline.copied_fraction) == pytest.approx(sorted(expected))


def test_a_span_ignores_case_and_punctuation_and_crosses_sentences():
    source = "Intro here. One two three four. Five, SIX; seven eight nine!"
    text = "So: one two—three FOUR five six. Seven eight ten."
    report = analyze([text], [source, "Other."], encoder="tfidf")
    (span,) = report.documents[0].spans
    assert span.text == "one two—three FOUR five six. Seven eight"
    assert (
        source[span.source_start : span.source_end] == "One two three four. Five, SIX; seven eight"
    )
    assert report.scores["copied_fraction"] == 0.8
    assert report.longest_copy == (report.documents[0], span)


def test_a_span_never_crosses_corpus_documents():
    halves = ["one two three four five", "six seven eight nine ten"]
    assert analyze([" ".join(halves)], halves, encoder="tfidf").documents[0].spans == ()


@pytest.mark.parametrize(("count", "common"), [(10, False), (11, True)])
def test_a_span_in_more_than_ten_documents_is_common(count, common):
    run = "one two three four five six seven eight"
    index = Index.build([f"{run} {run} x{i}" for i in range(count)], encoder="tfidf")
    (span,) = analyze([run], index).documents[0].spans
    assert (span.document_count, span.common) == (count, common)
