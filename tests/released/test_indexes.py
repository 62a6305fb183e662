"""`Index`."""

from pathlib import Path

import numpy as np
import pytest

from genx_metric import EncoderError, Index, InputError, analyze
from tests.released.texts import (
    CORPUS,
    ODD_COLUMNS,
    ODD_CORPUS,
    PREDICTIONS,
    UNRELATED,
    signature_parts,
)
from tests.support import hashed_vectors

SENTENCES, OWNERS = ["Red sky.", "Calm sea.", "Snow."], ["a", "a", "b"]


def sources(corpus):
    return [document.source_id for document in analyze(PREDICTIONS, corpus).documents]


def language(index):
    return signature_parts(analyze(PREDICTIONS, index).signature)["language"]


def test_an_index_is_built_by_position_and_by_keyword():
    steps = []
    by_keyword = Index.build(
        corpus=ODD_CORPUS,
        **ODD_COLUMNS,
        encoder="tfidf",
        language="de",
        output="built",
        search="auto",
        sketch=False,
        ray=None,
        device="cpu",
        progress=lambda name, count, total: steps.append(name),
    )
    by_position = Index.build(ODD_CORPUS, "mail", "key", "tfidf", "de")
    assert steps
    for index in (by_keyword, by_position, Index.load("built")):
        assert (len(index), index.sentence_count, index.search, index.recall) == (4, 8, "exact", 1)
        assert (sources(index), language(index)) == ([None, "tide"], "de")


def test_an_index_names_its_search_and_recall():
    exact = Index.build(CORPUS, encoder=hashed_vectors, search="exact")
    approximate = Index.build(CORPUS, encoder=hashed_vectors, search="approximate")
    sketch = Index.build(CORPUS, encoder=hashed_vectors, sketch=True)
    assert (exact.search, exact.recall) == ("exact", 1)
    assert approximate.search == "approximate" and 0.9 < approximate.recall <= 1
    assert (sketch.search, sketch.recall) == ("sketch", None)
    assert sources(exact) == sources(approximate) == sources(sketch) == [None, 1]


def test_a_saved_index_is_a_corpus_by_its_path():
    index = Index.build(CORPUS, encoder="tfidf")
    index.save("a")
    index.save(path=Path("b"))
    assert sources("a") == sources(Path("b")) == [None, 1]


def test_an_index_of_a_function_needs_it_again_and_refuses_another():
    Index.build(CORPUS, encoder=hashed_vectors).save("index")
    assert sources(Index.load(path="index", encoder=hashed_vectors, device="cpu")) == [None, 1]
    with pytest.raises(EncoderError):
        Index.load("index", encoder="tfidf")


def test_documents_are_added_in_place():
    index = Index.build(CORPUS, encoder="tfidf")
    assert index.add(["One more text."]) is index
    more = [{"mail": UNRELATED, "key": "office", "note": "x"}]
    index.add(documents=more, **ODD_COLUMNS, output="grown", ray=None, progress=False)
    assert len(index) == 6
    assert sources(index) == sources("grown") == ["office", 1]


def test_vectors_that_are_at_hand_need_no_encoder():
    index = Index.from_embeddings(SENTENCES, np.eye(3), OWNERS)
    report = analyze([["Pink sky.", "Flat sea."]], index, embeddings=[[9, 1, 0], [1, 9, 0]])
    assert (len(index), report.scores["diversity"]) == (2, 0.5)


def test_vectors_come_with_their_encoder_by_position_and_by_keyword():
    vectors = hashed_vectors(SENTENCES)
    by_position = Index.from_embeddings(SENTENCES, vectors, OWNERS, hashed_vectors)
    by_keyword = Index.from_embeddings(
        sentences=SENTENCES,
        embeddings=vectors,
        document_ids=OWNERS,
        encoder=hashed_vectors,
        language="de",
        search="approximate",
    )
    assert (by_keyword.search, language(by_keyword)) == ("approximate", "de")
    for index in (by_position, by_keyword):
        assert analyze(["Snow."], index).documents[0].sentences[0].source_id == "b"


def test_ray_takes_an_address_and_refuses_a_malformed_one():
    with pytest.raises(InputError, match=r"no address.*Ray"):
        Index.build(CORPUS, encoder="tfidf", ray="no address")
    with pytest.raises(InputError, match=r"no address.*Ray"):
        Index.build(CORPUS, encoder="tfidf").add([UNRELATED], ray="no address")
