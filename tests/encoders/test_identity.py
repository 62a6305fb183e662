"""A model is loaded whole and with its prefix, and an index is searched as it was encoded."""

import json
import shutil
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from genx_metric import EncoderError, GenxWarning, Index, analyze, demo
from genx_metric.encoders import models, resolve_encoder
from genx_metric.encoders.default import DEFAULT_INFO
from genx_metric.encoders.models import expected_prefix
from tests.support import demo_texts

pytestmark = pytest.mark.slow

CORPUS = demo_texts(demo.CORPUS)[:3]
PREDICTIONS = ["Goats stopped the trams."]
E5, CLS = "intfloat/e5-small-v2", "acme/cls-model"
OWN_FILES = ["modules.json", "sentence_bert_config.json", "1_Pooling/config.json"]


@pytest.fixture(scope="module")
def model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision, device="cpu")


@pytest.fixture(scope="module")
def published(model, tmp_path_factory):
    """A model with CLS pooling and a window of 32 tokens."""
    (copy := deepcopy(model)).save(str(folder := tmp_path_factory.mktemp("published")))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 32}')
    width = copy[0].auto_model.config.hidden_size
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    pooling["word_embedding_dimension"] = width
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    return folder


@pytest.fixture
def snapshot(published, tmp_path, monkeypatch):
    """That model, whole, in a Hugging Face cache of its own with no Hub behind it."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path / "hub"))
    root = tmp_path / "hub" / "models--acme--cls-model"
    shutil.copytree(published, folder := root / "snapshots" / ("1" * 40))
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text(folder.name)
    models._hub_encoder.cache_clear()
    yield folder
    models._hub_encoder.cache_clear()


def distance(corpus, **options):
    return analyze(PREDICTIONS, corpus, **options).scores["distinctiveness"]


def as_released(index, folder):
    """Save an index with an identity that has no settings."""
    encoder = index._corpus.encoder
    encoder.info = replace(encoder.info, settings=None)
    index.save(folder)
    return folder


def test_a_download_by_automodel_is_completed(tmp_path, monkeypatch):
    from huggingface_hub import hf_hub_download

    whole = resolve_encoder(E5)
    source = Path(hf_hub_download(E5, "config.json")).parent
    folder = tmp_path.joinpath(*source.parts[-3:])
    folder.mkdir(parents=True)
    shutil.copytree(source.parents[1] / "refs", folder.parents[1] / "refs")
    for path in source.iterdir():
        if path.is_file() and path.name not in OWN_FILES:
            (folder / path.name).symlink_to(path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    assert models._hub_encoder.__wrapped__(E5, None, None).info == whole.info
    assert all((folder / name).exists() for name in OWN_FILES)


@pytest.mark.parametrize("name", [*OWN_FILES[1:], "tokenizer_config.json"])
def test_a_part_of_a_download_is_refused_offline(snapshot, name):
    (snapshot / name).unlink()
    with pytest.raises(EncoderError, match=f"without {name} .* access to huggingface.co"):
        resolve_encoder(CLS)


def test_an_index_from_a_part_of_a_download_is_not_taken_for_the_models(
    snapshot, published, tmp_path
):
    for name in OWN_FILES:
        (snapshot / name).unlink()
    with pytest.warns(GenxWarning, match="runs with mean pooling"):
        wrong = distance(CORPUS, encoder=CLS)
    saved = as_released(Index.build(CORPUS, encoder=CLS), tmp_path / "index")
    shutil.copytree(published, snapshot, dirs_exist_ok=True)
    models._hub_encoder.cache_clear()
    right = distance(CORPUS, encoder=published)
    assert distance(CORPUS, encoder=CLS) == pytest.approx(right) != pytest.approx(wrong, abs=0.02)
    with pytest.warns(GenxWarning, match="without the model's own pooling"):
        assert distance(saved) == pytest.approx(wrong, abs=1e-5)
    assert distance(Index.build(CORPUS, encoder=CLS, output=saved)) == pytest.approx(right)


def test_a_truncated_model_is_another_encoder(model):
    (short := deepcopy(model)).truncate_dim = 16
    whole = analyze(PREDICTIONS, CORPUS, encoder=model)
    found = analyze(PREDICTIONS, CORPUS, encoder=short)
    assert found.signature != whole.signature
    assert found.scores["distinctiveness"] == distance(CORPUS, encoder=short, cache=False)
    with pytest.raises(EncoderError, match="384 dimensions"):
        Index.build(CORPUS, encoder=model)._corpus.use(short, None)


def test_e5_gets_its_prefix_and_an_index_without_it_stays_sound(tmp_path):
    encoder = resolve_encoder(E5)
    expected = encoder._model.encode([f"query: {text}" for text in CORPUS])
    np.testing.assert_allclose(encoder.encode(CORPUS), expected, atol=1e-5)
    assert encoder.window.size == 512 - 4 and str(encoder.info).endswith("+query")
    index = Index.build(CORPUS, encoder=next(encoder.variants(DEFAULT_INFO))[0])
    bare, saved = distance(index), as_released(index, tmp_path)
    assert bare != pytest.approx(distance(CORPUS, encoder=E5), abs=1e-3)
    for options in ({}, {"encoder": E5}):
        with pytest.warns(GenxWarning, match="without the prefix 'query: '"):
            assert distance(saved, **options) == pytest.approx(bare, abs=1e-6)
    with pytest.warns(GenxWarning, match="without the prefix"):
        Index.load(saved).add(PREDICTIONS, output=saved)
        own = Index.from_embeddings(CORPUS, encoder._model.encode(CORPUS), range(3), encoder=E5)
    assert Index.load(saved)._corpus.encoder_info.prefix == own._corpus.encoder_info.prefix == ""


@pytest.mark.parametrize(
    ("name", "prompts", "default", "prefix"),
    [
        ("intfloat/multilingual-e5-large", {}, None, "query: "),
        ("/models/E5_base-tuned", {}, None, "query: "),
        ("intfloat/multilingual-e5-large-instruct", {}, None, ""),
        ("nomic-ai/nomic-embed-text-v1.5", {}, None, "clustering: "),
        ("a/b", {"query": "q: ", "document": "d: ", "STS": "alike: "}, None, "alike: "),
        ("a/b", {"query": "q: ", "passage": "p: "}, None, "q: "),
        ("a/b", {"query": "Find passages for: ", "document": ""}, None, ""),
        (E5, {"none": ""}, "none", ""),
    ],
)
def test_a_prefix_comes_from_the_models_prompts_or_its_family(
    model, name, prompts, default, prefix, monkeypatch
):
    monkeypatch.setattr(model, "prompts", prompts)
    monkeypatch.setattr(model, "default_prompt_name", default)
    assert expected_prefix(model, name) == prefix
