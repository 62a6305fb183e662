import json
import pickle
import random
import shutil
import warnings

import numpy as np
import pytest

from genx_metric import (
    EncoderError,
    GenxError,
    GenxWarning,
    Index,
    InputError,
    StorageError,
    analyze,
    demo,
)
from genx_metric._utils.envelope import seal
from genx_metric.index import storage
from tests.support import demo_texts, hashed_vectors

CORPUS = demo_texts(demo.CORPUS)
PREDICTIONS = demo_texts(demo.PREDICTIONS)


@pytest.fixture
def saved(tmp_path):
    Index.build(CORPUS[:8], encoder=hashed_vectors).save(tmp_path / "índex 索引")
    return tmp_path / "índex 索引"


@pytest.mark.slow
def test_a_reloaded_index_gives_the_same_report(demo_index, tmp_path):
    demo_index.save(tmp_path)
    assert analyze(PREDICTIONS, str(tmp_path)) == analyze(PREDICTIONS, demo_index)


@pytest.mark.parametrize("encoder", [None, "tfidf"])
def test_an_index_can_be_sent_to_another_process(encoder):
    index = Index.build(CORPUS[:5], encoder=encoder)
    copy = pickle.loads(pickle.dumps(index))
    assert analyze(PREDICTIONS[:2], copy) == analyze(PREDICTIONS[:2], index)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [hashed_vectors, "tfidf"])
def test_adding_gives_the_index_that_building_at_once_does(encoder, tmp_path):
    corpus = [*CORPUS[:20], ["Pre. Split", ""], "", *CORPUS[20:]]
    Index.build(corpus[:30], encoder=encoder).save(tmp_path)
    index = Index.load(tmp_path, encoder=encoder)
    index.add(corpus[30:])
    index.save(tmp_path)
    expected = analyze(PREDICTIONS, Index.build(corpus, encoder=encoder))
    assert analyze(PREDICTIONS, tmp_path, encoder=encoder) == expected
    assert len(list(tmp_path.glob("places.*"))) == 1


def test_a_failed_add_changes_nothing():
    def picky(texts):
        return hashed_vectors(texts) * [[text != "Poison."] for text in texts]

    index = Index.build(CORPUS[:5], encoder=picky)
    before = analyze(PREDICTIONS, index)
    with pytest.raises(EncoderError, match="Poison"):
        index.add(["Fine.", "Poison."])
    assert analyze(PREDICTIONS, index) == before


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (None, "hashed_vectors, which GenX cannot load by itself"),
        ("tfidf", "gives other vectors"),
        (lambda texts: hashed_vectors(texts)[:, ::-1], "gives other vectors"),
        (lambda texts: hashed_vectors(texts, 8), "32 dimensions and the new vectors have 8"),
    ],
)
def test_an_index_refuses_another_encoder(saved, encoder, message):
    with pytest.raises(EncoderError, match=message):
        analyze(["Something new."], saved, encoder=encoder)


def test_an_index_refuses_another_language(saved):
    with pytest.raises(InputError, match="split into sentences as 'en'"):
        analyze(["Neu."], saved, language="de")


@pytest.mark.slow
def test_any_damage_to_any_file_is_refused(saved):
    rng = random.Random(0)
    for file in sorted(saved.glob("[!.]*")):
        whole = file.read_bytes()
        position = rng.randrange(len(whole) // 2, len(whole) - 1) if file.suffix == ".json" else -1
        flipped = bytearray(whole)
        flipped[position] ^= 1
        for damaged in (whole[:-3], whole[:20], b"", flipped):
            file.write_bytes(damaged)
            with pytest.raises(StorageError, match=r"damaged.*Build it again"):
                Index.load(saved)
        file.unlink()
        with pytest.raises(StorageError, match="Build it again"):
            analyze(["A cat."], saved)
        file.write_bytes(whole)
    assert len(Index.load(saved)) == 8


def test_a_newer_index_asks_for_an_upgrade(saved):
    manifest = saved / storage.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(StorageError, match=r"version 99.*Upgrade GenX"):
        Index.load(saved)


def test_a_pickled_array_is_never_loaded(saved):
    np.save(next(saved.glob("vectors.*")), np.array([{}]), allow_pickle=True)
    with pytest.raises(StorageError, match="vectors"):
        Index.load(saved)


@pytest.mark.slow
def test_a_save_that_fails_midway_leaves_the_old_index(saved, monkeypatch):
    real, written = np.save, []

    def until_the_disk_is_full(file, array, **options):
        written.append(real(file, array, **options))
        if len(written) == 5:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", until_the_disk_is_full)
    with pytest.raises(StorageError, match="No space left"):
        Index.build(CORPUS, encoder="tfidf").save(saved)
    assert len(Index.load(saved)) == 8


def test_saving_never_touches_other_files(saved, tmp_path):
    index = Index.load(saved)
    (saved / "notes.txt").write_text("mine")
    index.save(saved)
    assert (saved / "notes.txt").read_text() == "mine"
    for taken in (tmp_path, saved / "notes.txt"):
        with pytest.raises(StorageError, match="folder"):
            index.save(taken)


def test_an_index_can_be_moved(saved, tmp_path):
    shutil.move(saved, tmp_path / "elsewhere")
    assert analyze(CORPUS[:1], tmp_path / "elsewhere").scores["distinctiveness"] == 0


def test_documents_with_one_id_stay_apart():
    with pytest.warns(GenxWarning, match="2 corpus documents have the id 'a'"):
        index = Index.build(
            [{"id": "a", "text": "One."}, {"id": "a", "text": "Two."}], encoder="tfidf"
        )
    sentences = analyze(["One. Two."], index).documents[0].sentences
    assert [(s.source_id, s.source_row) for s in sentences] == [("a", 0), ("a", 1)]


@pytest.mark.parametrize(
    ("sentences", "vectors", "ids", "message"),
    [
        (["a", "b"], [[1, 0], [0, 0]], [0, 1], "row 1 .* 'b', is all zeros"),
        (["a", "b"], [[np.nan, 0], [0, 1]], [0, 1], "row 0 .* NaN"),
        (["a", "b"], [[1, 0]], [0, 1], "1 vectors .* 2 sentences"),
        (["a", "b"], np.eye(2), [0], "2 sentences and 1 document ids"),
        (["a", "b"], np.eye(2), [0, None], "id in row 1 is None"),
        (["a", "b"], np.eye(2), "ab", "Give a list"),
        (["a", None], np.eye(2), [0, 1], "ow 1"),
        (["a", ["b"]], np.eye(2), [0, 1], "Row 1 .* is a list"),
        ([], [], [], "no sentences"),
    ],
)
def test_bad_embeddings_are_named(sentences, vectors, ids, message):
    with pytest.raises(InputError, match=message):
        Index.from_embeddings(sentences, vectors, ids)


def test_one_sentence_with_two_vectors_gets_their_mean_and_a_warning():
    with pytest.warns(GenxWarning, match="different vectors"):
        index = Index.from_embeddings(["a", "a"], np.eye(2), [0, 1])
    found = analyze([["b"]], index, embeddings=[[1, 1]]).scores["distinctiveness"]
    assert found == pytest.approx(0, abs=1e-6)


def test_vectors_of_unknown_origin_ask_for_their_encoder():
    index = Index.from_embeddings(["a", "b"], np.eye(2), [0, 1])
    with pytest.raises(EncoderError, match="`encoder=`"):
        analyze(["New text."], index)


@pytest.mark.slow
def test_a_manifest_that_is_wrong_but_sealed_gives_only_genx_errors(tmp_path):
    Index.build(CORPUS[:8], encoder=hashed_vectors, sketch=True, search="approximate").save(
        tmp_path
    )
    manifest = tmp_path / storage.MANIFEST
    whole, rng = manifest.read_text(), random.Random(0)
    junk = [None, 1, -1.5, "x", "../x", [], [None], {}, {"a": 1}, True, "tfidf"]
    refused = 0
    for _ in range(300):
        content = node = json.loads(whole)["content"]
        key = rng.choice(list(node))
        while isinstance(node[key], dict) and node[key] and rng.random() < 0.8:
            node = node[key]
            key = rng.choice(list(node))
        node[key] = rng.choice(junk)
        if rng.random() < 0.4:
            del node[key]
        manifest.write_bytes(seal("index", 3, content))
        try:
            with warnings.catch_warnings(action="ignore"):
                analyze(CORPUS[:1], tmp_path, encoder=hashed_vectors)
        except GenxError:
            refused += 1
    assert refused > 200


@pytest.mark.slow
def test_arrays_of_two_indexes_are_not_mixed(saved, tmp_path):
    Index.build(CORPUS[:9], encoder=hashed_vectors).save(tmp_path / "other")
    content = json.loads((saved / storage.MANIFEST).read_text())["content"]
    for file in (tmp_path / "other").glob("*.npy"):
        shutil.copy(file, saved)
        name, digest, _ = file.name.split(".")
        if digest == content["arrays"][name]:  # Neither corpus has code, secrets or fields.
            continue
        mixed = content | {"arrays": content["arrays"] | {name: digest}}
        (saved / storage.MANIFEST).write_bytes(seal("index", 3, mixed))
        with pytest.raises(StorageError, match="do not fit together"):
            Index.load(saved)


@pytest.mark.slow
def test_an_addition_never_undoes_another(saved):
    first, second = (Index.load(saved, encoder=hashed_vectors) for _ in range(2))
    first.add(["From A."]).add(["More from A."], output=saved).add(["Yet more."], output=saved)
    second.add([], output=saved)
    with pytest.raises(StorageError, match=r"has changed since .* Load it again"):
        second.add(["From B."], output=saved)
    assert (len(Index.load(saved)), len(second)) == (11, 8)


def test_a_build_says_what_it_replaces(saved, capsys):
    Index.build(["New."], encoder="tfidf", output=saved)
    assert "replaces the index of 8 documents" in capsys.readouterr().err


def test_an_output_must_be_a_folder():
    with pytest.raises(StorageError, match="Name a folder"):
        Index.build(CORPUS, output=3)
