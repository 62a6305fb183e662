"""Approximate and sketched searches, against the exact one."""

import pickle
import sqlite3
from dataclasses import replace

import numpy as np
import pytest

from genx_metric import GenxWarning, Index, InputError, analyze, demo, find_duplicates, load
from genx_metric.encoders import resolve_encoder
from genx_metric.index.building import BuildConfig
from genx_metric.inputs import read_documents
from tests.support import demo_texts, hashed_vectors, made_up_texts

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")]

TABLE = np.random.default_rng(0).normal(size=(2, 401, 64))
MODES = {"approximate": {"search": "approximate"}, "sketch": {"sketch": True}}


class Encoder:
    """Mostly a bag of words, partly their order. It is blind to case and punctuation."""

    def __init__(self):
        self.seen = []

    def __call__(self, sentences):
        self.seen += sentences
        words = ([w.strip(".,!;") for w in sentence.lower().split()] for sentence in sentences)
        rows = [[int(w[1:]) if w[1:].isdigit() else 400 for w in own] for own in words]
        return [TABLE[0, own].sum(0) + 0.5 * TABLE[1, own[::2]].sum(0) for own in rows]


WORDS = ["So", "w1", "w2", "w3", "w4", "w5", "w6", "w7"]
VARIANTS = [
    " ".join(word.upper() if number >> bit & 1 else word for bit, word in enumerate(WORDS)) + "."
    for number in range(0, 256, 2)
]
CORPUS = made_up_texts(1600, seed=1)
CORPUS[: len(VARIANTS)] = map(" ".join, zip(CORPUS, VARIANTS, strict=False))
UNSEEN = made_up_texts(60, seed=2)
COPIES = [CORPUS[900], CORPUS[901].replace("So", "And so"), f"{UNSEEN[0][:30]} {CORPUS[902][:55]}"]


@pytest.fixture(scope="module")
def exact():
    return Index.build(CORPUS, encoder=Encoder())


@pytest.fixture(scope="module", params=MODES)
def index(request):
    return Index.build(CORPUS, encoder=Encoder(), **MODES[request.param])


def sentences(report):
    return [sentence for document in report.documents for sentence in document.sentences]


def test_scores_are_close_and_the_signature_names_the_mode(index, exact):
    found, expected = analyze(UNSEEN, index), analyze(UNSEEN, exact)
    gaps = [
        a.distance - b.distance for a, b in zip(*map(sentences, (found, expected)), strict=True)
    ]
    assert min(gaps) > -1e-9 and np.mean(gaps) < 0.002 and np.mean(np.array(gaps) < 1e-9) > 0.9
    assert f"|search:{index.search}|" in found.signature and index.search in MODES
    assert "|search:exact|" in expected.signature
    assert abs(found.scores["copying_z"]) < 3


def test_every_distance_is_the_encoders(index):
    for sentence in sentences(analyze(UNSEEN[:5], index, k=15)):
        own, *others = Encoder()([sentence.text, *(n.text for n in sentence.neighbors)])
        cosines = others @ own / np.linalg.norm(others, axis=1) / np.linalg.norm(own)
        assert [n.distance for n in sentence.neighbors] == pytest.approx(1 - cosines, abs=1e-6)
        assert len({n.text for n in sentence.neighbors}) == 15


def test_copies_and_spans_are_exact(index, exact):
    found, expected = analyze(COPIES, index), analyze(COPIES, exact)
    assert found.novelty == expected.novelty
    for ours, theirs in zip(found.documents, expected.documents, strict=True):
        assert ours.spans and (ours.spans, ours.memorized) == (theirs.spans, theirs.memorized)
    assert found.values("distinctiveness")[:2] == expected.values("distinctiveness")[:2]


def test_all_the_ties_of_a_corpus_sentence_are_found(index):
    texts = [f"{VARIANTS[0]} {CORPUS[row].split('. ')[0]}." for row in range(len(VARIANTS))]
    report = analyze(texts, index)
    assert report.values("diversity") == [0.5] * len(texts)
    assert report.scores["distinctiveness"] == 0


def test_a_tie_is_found_among_vectors_that_compress_alike():
    rng = np.random.default_rng(0)
    crowd = np.eye(64)[0] + 2e-3 * rng.normal(size=(3000, 64))
    vectors = [*crowd, crowd[5] + 1e-4 * rng.normal(size=64), *rng.normal(size=(3000, 64))]
    texts, ids = [f"s{i}" for i in range(6001)], [*range(3001), *[3000] * 3000]
    index = Index.from_embeddings(texts, vectors, ids, search="approximate")
    report = analyze([["s5", "s4000"]], index, embeddings=[vectors[5], vectors[4000]])
    assert [sentence.source_id for sentence in sentences(report)] == [3000, 3000]


def test_the_order_of_the_corpus_and_of_the_predictions_changes_nothing(index):
    backwards = Index.build(CORPUS[::-1], encoder=Encoder(), **MODES[index.search])
    texts = UNSEEN[:20] + COPIES
    found = analyze(texts[::-1], backwards).values("distinctiveness")[::-1]
    assert found == analyze(texts, index).values("distinctiveness")


def test_saving_pickling_and_adding_keep_the_mode(index, tmp_path):
    expected = analyze(UNSEEN[:9], index)
    assert analyze(UNSEEN[:9], pickle.loads(pickle.dumps(index))) == expected
    Index.build(CORPUS[:1500], encoder=(first := Encoder()), output=tmp_path, **MODES[index.search])
    known = set(first.seen)
    grown = Index.load(tmp_path, encoder=(encoder := Encoder()))
    encoder.seen.clear()
    grown.add(CORPUS[1500:], output=tmp_path)
    assert len(set(encoder.seen)) == len(encoder.seen) >= 100 and not known & set(encoder.seen)
    assert analyze(UNSEEN[:9], tmp_path, encoder=encoder) == expected


def test_duplicates_are_those_of_the_exact_search(monkeypatch):
    monkeypatch.setattr("genx_metric.backends.ivf._FEW_ROWS", 200)
    corpus = [*CORPUS[200:650], CORPUS[300], CORPUS[301].replace("So", "And so")]
    for options in ({}, *MODES.values()):
        found = find_duplicates(corpus, encoder=Encoder(), **options)
        assert [(o.row, o.source_row) for o in found.overlaps] == [(450, 100), (451, 101)]


@pytest.mark.parametrize("options", MODES.values(), ids=MODES)
@pytest.mark.parametrize("corpus", [["One."], [["!"], ["?"]], ["One. Two.", "Three."]])
def test_a_tiny_corpus_is_searched_exactly(corpus, options):
    found, expected = (analyze(["Two w3."], corpus, encoder=Encoder(), **o) for o in (options, {}))
    assert found.documents == expected.documents


def test_recall_is_measured(exact):
    index = Index.build(CORPUS, encoder=Encoder(), search="approximate")
    assert exact.recall == 1 and 0.985 <= index.recall <= 1


def test_a_poor_recall_is_told(monkeypatch):
    monkeypatch.setattr("genx_metric.backends.ivf._EFFORTS", [(0.01, 4)] * 2)
    vectors = np.random.default_rng(0).normal(size=(3000, 64))
    with pytest.warns(GenxWarning, match='nearest neighbour of only .*search="exact"'):
        index = Index.from_embeddings(
            map(str, range(3000)), vectors, range(3000), search="approximate"
        )
    assert index.recall < 0.5


def test_auto_turns_approximate_as_a_corpus_grows_and_a_call_can_overrule_it(exact):
    config = BuildConfig(resolve_encoder(Encoder()), "en", exact_up_to=4000)
    small = Index._make(read_documents(CORPUS[:700]), config)
    index = Index._make(read_documents(CORPUS[700:], first_row=700), config, base=small)
    assert (small.search, index.search) == ("exact", "approximate")
    assert analyze(UNSEEN, index, search="exact") == analyze(UNSEEN, exact)
    genx = load(corpus=exact)
    genx.compute(predictions=UNSEEN, search="approximate")
    assert genx.report == analyze(UNSEEN, index)
    assert Index._make(read_documents(CORPUS[:900]), replace(config, search="exact")).recall == 1
    assert (
        Index.build(CORPUS[:9], encoder=Encoder(), search="approximate").add(["More."]).search
        == "approximate"
    )


@pytest.fixture
def sketch(tmp_path):
    Index.build(CORPUS, encoder=(encoder := Encoder()), sketch=True, output=tmp_path)
    return tmp_path, encoder


def test_a_sketch_encodes_each_sentence_once_at_most_and_few_of_them(sketch, exact):
    folder, encoder = sketch
    first = analyze(UNSEEN[:10], folder, encoder=encoder)
    assert len(encoder.seen) - 8 == len(set(encoder.seen)) < 0.7 * exact.sentence_count
    encoder.seen.clear()
    assert analyze(UNSEEN[:10], folder, encoder=encoder) == first
    assert len(encoder.seen) == 8 + 50


def test_kept_vectors_go_along_when_a_sketch_is_saved_elsewhere(sketch, tmp_path_factory):
    folder, encoder = sketch
    analyze(UNSEEN[:10], folder, encoder=encoder)
    Index.load(folder).save(elsewhere := tmp_path_factory.mktemp("elsewhere"))
    analyze(UNSEEN[:10], elsewhere, encoder=(counter := Encoder()))
    assert len(counter.seen) == 8 + 50


def test_damage_to_kept_vectors_changes_no_result(sketch):
    folder, encoder = sketch
    expected, kept = analyze(UNSEEN[:10], folder, encoder=encoder), next(folder.glob("kept.*"))
    with sqlite3.connect(kept) as database:
        database.execute("UPDATE vectors SET vector = randomblob(length(vector))")
    database.close()
    assert analyze(UNSEEN[:10], folder, encoder=encoder) == expected
    kept.write_bytes(b"garbage" * 100)
    with pytest.warns(GenxWarning, match="cannot be kept .* delete it"):
        assert analyze(UNSEEN[:10], folder, encoder=encoder) == expected


def test_a_sentence_that_shares_a_span_is_measured_whatever_its_sketch(sketch):
    folder, encoder = sketch
    index = Index.load(folder, encoder=encoder)
    index._corpus.arrays["sketch_table"] = -index._corpus.arrays["sketch_table"]
    texts = [text.replace("So", "And so") for text in CORPUS[500:510]]
    found = sentences(analyze(texts, index))
    assert [sentence.source_row for sentence in found] == np.repeat(range(500, 510), 5).tolist()


def test_a_sketch_with_lists_finds_about_the_same(exact):
    index = Index.build(CORPUS, encoder=Encoder(), sketch=True, search="approximate")
    found, expected = (analyze(UNSEEN + COPIES, i).scores for i in (index, exact))
    assert 0 <= found["distinctiveness"] - expected["distinctiveness"] < 0.005
    assert "list_codes" in index._corpus.arrays and index.recall is None
    test_all_the_ties_of_a_corpus_sentence_are_found(index)


def test_a_sketch_of_the_real_model_finds_the_demos_copies(demo_index, monkeypatch):
    monkeypatch.setattr("genx_metric.backends.sketch._LEAST_SAMPLED", 100)
    found = analyze(demo_texts(demo.PREDICTIONS), demo.CORPUS, sketch=True, cache=False)
    expected = analyze(demo_texts(demo.PREDICTIONS), demo_index)
    copies = [row for row, document in enumerate(expected.documents) if document.spans]
    assert len(copies) >= 8 and all(found.documents[row].memorized for row in copies)
    assert 0 <= found.scores["distinctiveness"] - expected.scores["distinctiveness"] + 1e-6 < 0.02


def test_a_sketch_cannot_be_exact(sketch):
    with pytest.raises(InputError, match="Leave `search` out"):
        analyze(UNSEEN, sketch[0], search="exact")
    with pytest.raises(InputError, match="Leave `search` out"):
        Index.build(CORPUS, sketch=True, search="exact")
    with pytest.raises(InputError, match="'auto' or 'exact' or 'approximate'"):
        Index.build(CORPUS, search="fast")


@pytest.mark.parametrize("options", MODES.values(), ids=MODES)
def test_tfidf_is_always_exact(options):
    with pytest.warns(GenxWarning, match="the search is exact"):
        assert Index.build(CORPUS[:9], encoder="tfidf", **options).search == "exact"


def test_a_sketch_finds_the_ties_of_words_that_its_sample_lacks():
    rare = [f"Qz{letter}x vv{letter}y" for letter in "abcdefgh"]
    corpus = [*CORPUS, *(f"{text}." for text in rare)]
    corpus += [f"{text.upper()}! {CORPUS[0][:9]} w{n}." for n, text in enumerate(rare)]

    def encoder(texts):
        return hashed_vectors([text.strip(".!") for text in texts])

    texts = [f"{text}. {CORPUS[0][:9]} w{n}." for n, text in enumerate(rare)]
    assert analyze(texts, corpus, encoder=encoder, sketch=True).scores["diversity"] == 0.5
