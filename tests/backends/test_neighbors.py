import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from genx_metric import Index, analyze, demo
from tests.support import demo_texts, use_small_sizes

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


def unit(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def check_against_numpy(seed, size, k):
    rng = np.random.default_rng(seed)
    corpus, queries = rng.normal(size=(size, 12)), rng.normal(size=(25, 12))
    index = Index.from_embeddings([f"s{i}" for i in range(size)], corpus, range(size))
    report = analyze([[f"q{i}" for i in range(25)]], index, embeddings=queries, k=k)
    distances = 1 - unit(queries) @ unit(corpus).T
    for sentence, row in zip(report.documents[0].sentences, distances, strict=True):
        order = np.argsort(row)[:k]
        assert [n.document_ids for n in sentence.neighbors] == [(i,) for i in order]
        assert [n.distance for n in sentence.neighbors] == pytest.approx(row[order], abs=1e-6)
    assert report.scores["distinctiveness"] == pytest.approx(distances.min(axis=1).mean(), abs=1e-6)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 120), st.integers(1, 30))
def test_neighbours_are_those_that_numpy_finds(seed, size, k):
    check_against_numpy(seed, size, k)


@pytest.mark.slow
def test_a_corpus_shared_among_cores_gives_the_same(monkeypatch):
    monkeypatch.setattr("genx_metric.backends.exact.core_count", lambda: 3)
    check_against_numpy(0, 4100, 10)


def test_the_search_without_faiss_finds_the_same(monkeypatch):
    monkeypatch.setattr("genx_metric.backends.exact.USE_FAISS", False)
    check_against_numpy(0, 100, 10)


@pytest.mark.slow
@pytest.mark.parametrize("holder", [0, 57, 199])
def test_a_tie_beyond_the_kth_neighbour_still_counts(holder):
    sentences = [*(f"variant {i}" for i in range(200)), "other"]
    vectors = [*([1, 1e-4 * i / 200, 0] for i in range(200)), [0, 0, 1]]
    index = Index.from_embeddings(sentences, vectors, [*range(200), holder])
    options = {"corpus": index, "embeddings": [[1, 0, 0.01], [0, 0.01, 1]]}
    document = analyze([["a", "b"]], **options).documents[0]
    assert [sentence.source_id for sentence in document.sentences] == [holder, holder]
    assert document.diversity == 0.5
    assert len(document.sentences[0].neighbors) == 10


@pytest.mark.parametrize("in_parts", [False, True])
def test_tfidf_distances_are_scikit_learns(in_parts, monkeypatch):
    if in_parts:
        use_small_sizes(monkeypatch.setattr)
    corpus = [text.lower() for text in demo_texts(demo.CORPUS)]
    queries = [" ".join(text.split()[3:30]) for text in corpus[:10]]
    peer = TfidfVectorizer(token_pattern=r"[^\W_]+", ngram_range=(1, 2), sublinear_tf=True)
    expected = 1 - (peer.fit(corpus).transform(queries) @ peer.transform(corpus).T).toarray()
    report = analyze(
        [[q] for q in queries], [[text] for text in corpus], encoder="tfidf", cache=False
    )
    for document, row in zip(report.documents, expected, strict=True):
        found = [neighbor.distance for neighbor in document.sentences[0].neighbors]
        assert found == pytest.approx(np.sort(row)[:10])


def test_tfidf_does_not_overlook_new_words():
    report = analyze(
        ["Zebras juggle nine quinces daily, boats."], ["Boats.", "Sky."], encoder="tfidf"
    )
    assert report.scores["distinctiveness"] > 0.7


def test_under_tfidf_sentences_with_no_known_word_do_not_share_a_source():
    corpus = [f"Boat {number}." for number in range(40)]
    report = analyze(["Zebras juggle. Quinces fall. Owls knit."], corpus, encoder="tfidf")
    assert (report.scores["distinctiveness"], report.scores["diversity"]) == (1, 1)
