from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from genx_metric import EncoderError, GenxWarning, Index, InputError, analyze, demo
from genx_metric.config.options import Options
from genx_metric.encoders import resolve_encoder
from genx_metric.encoders.default import DEFAULT_INFO, MULTILINGUAL_MODEL
from tests.support import CountingEncoder, demo_texts, hashed_vectors, needs_gpu, run_python

CORPUS = demo_texts(demo.CORPUS)[:6]
PREDICTIONS = demo_texts(demo.PREDICTIONS)[::5]


@pytest.fixture(scope="module")
def model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(DEFAULT_INFO.name, revision=DEFAULT_INFO.revision, device="cpu")


@pytest.fixture(scope="module")
def expected():
    return analyze(PREDICTIONS, CORPUS).scores


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cpu:0", pytest.param("cuda", marks=needs_gpu)])
def test_the_default_model_gives_the_vectors_of_sentence_transformers(model, device, monkeypatch):
    """Any name but "cpu" takes the code for GPUs."""
    monkeypatch.setattr("genx_metric.encoders.minilm.on_gpu._BATCH_TOKENS", 600)
    sentences = [*CORPUS, "Hi.", "", "Naïve 🎉 [SEP] CAFÉ\ttabs", "long words " * 300]
    counts = []
    found = resolve_encoder(None, device).encode(sentences, counts.append)
    np.testing.assert_allclose(found, model.encode(sentences), rtol=0, atol=2e-6)
    assert sum(counts) == len(sentences)


@pytest.mark.slow
def test_rough_cosines_are_near_the_true_ones_and_the_same_in_any_batch():
    encoder = resolve_encoder(None, "cpu")
    sentences = [*CORPUS, *(f"It costs {n} dollars." for n in range(30)), "", "long words " * 300]
    true, rough = encoder.encode(sentences), encoder.rough().encode(sentences)
    errors = np.abs(rough @ rough.T - true @ true.T)
    assert 0 < errors.mean() < 0.01
    assert errors.max() < 0.04
    alone = [encoder.rough().encode([sentence])[0] for sentence in sentences]
    np.testing.assert_array_equal(alone, rough)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu:0", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", [None, "object"])
def test_a_callers_mixed_precision_and_random_state_are_not_shared(model, name, device):
    import torch

    encoder = resolve_encoder(name and deepcopy(model), device)
    states = torch.get_rng_state(), *torch.cuda.get_rng_state_all()
    with torch.autocast(torch.device(device).type, torch.bfloat16):
        mixed = encoder.encode(CORPUS)
    np.testing.assert_array_equal(mixed, encoder.encode(CORPUS))
    assert all(map(torch.equal, states, (torch.get_rng_state(), *torch.cuda.get_rng_state_all())))


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "hpu"])
@pytest.mark.parametrize("name", [None, "object"])
def test_a_device_that_is_not_there_is_named(model, name, device):
    with pytest.raises(EncoderError, match=f"device '{device}': .*--device cpu"):
        Index.build(CORPUS, encoder=name and deepcopy(model), device=device)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "name"),
    [
        (0, "cuda:0"),
        ("1", "cuda:1"),
        (np.int64(2), "cuda:2"),
        (-1, "cpu"),
        ("CPU", "cpu"),
        ("", None),
    ],
)
def test_a_device_means_the_same_in_every_call(device, name, demo_index, tmp_path):
    demo_index.save(tmp_path)
    assert Options(device=device).device == name
    assert Index.load(tmp_path, device=device)._corpus.encoder.device == name


def test_a_device_may_be_torchs_own_and_nothing_else():
    import torch

    assert Options(device=torch.device("cpu")).device == "cpu"
    with pytest.raises(EncoderError, match="device 'cuda:99'"):
        Index.build(CORPUS, device=99)
    for device in (True, ["cpu"], 0.5):
        with pytest.raises(InputError, match="`device` is"):
            Index.build(CORPUS, device=device)


@pytest.mark.slow
def test_a_mistaken_device_does_not_stay_with_the_index(expected):
    index = Index.build(CORPUS)
    with pytest.raises(EncoderError, match="device 'gpu'"):
        analyze(PREDICTIONS, index, device="gpu")
    assert analyze(PREDICTIONS, index).scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_a_gpu_that_was_not_asked_for_and_fails_leaves_the_work_to_the_cpu(expected):
    """torch is made to report a GPU that it then cannot start, as in a forked process."""
    code = """
import shutil, sys, torch, warnings, genx_metric
shutil.which = torch.cuda.is_available = lambda *args: True
with warnings.catch_warnings(record=True) as caught:
    print(genx_metric.analyze(sys.argv[1:5], sys.argv[5:], cache=False).scores["distinctiveness"])
assert "on the CPU, because the GPU cannot be used" in str(caught[0].message)
"""
    found = run_python(code, *PREDICTIONS, *CORPUS, env={"CUDA_VISIBLE_DEVICES": ""})
    assert float(found) == pytest.approx(expected["distinctiveness"], abs=1e-5)


@pytest.mark.slow
def test_a_gpu_needs_no_file_that_a_cpu_has_not_downloaded(expected, tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("tokenizer.json", "model.safetensors"):
        path = Path(hf_hub_download(DEFAULT_INFO.name, name, revision=DEFAULT_INFO.revision))
        link = tmp_path.joinpath(*path.parts[-4:])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    code = """
import genx_metric, sys
report = genx_metric.analyze(sys.argv[1:5], sys.argv[5:], cache=False, device="cpu:0")
print(report.scores["distinctiveness"])
assert "torch" in sys.modules and "transformers" not in sys.modules
"""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    found = float(run_python(code, *PREDICTIONS, *CORPUS, env=offline))
    assert found == pytest.approx(expected["distinctiveness"], abs=1e-5)


@pytest.mark.slow
def test_an_object_scores_as_the_default_does_and_keeps_its_mode(model, expected):
    model.train()
    assert analyze(PREDICTIONS, CORPUS, encoder=model).scores == pytest.approx(expected, abs=1e-5)
    assert model.training
    model.eval()


@pytest.mark.slow
def test_a_folder_is_reloaded_and_refused_once_its_weights_change(model, expected, tmp_path):
    from sentence_transformers import SentenceTransformer

    model.save(str(tmp_path / "model"))
    Index.build(CORPUS, encoder=tmp_path / "model").save(tmp_path / "index")
    assert analyze(PREDICTIONS, tmp_path / "index").scores == pytest.approx(expected, abs=1e-5)
    tuned = SentenceTransformer(str(tmp_path / "model"))
    next(tuned.parameters()).data.mul_(-1)
    tuned.save(str(tmp_path / "model"))
    with pytest.raises(EncoderError, match="gives other vectors"):
        analyze(PREDICTIONS, tmp_path / "index")
    cached = analyze(PREDICTIONS, CORPUS, encoder=tuned).scores
    assert cached["distinctiveness"] != pytest.approx(expected["distinctiveness"], abs=1e-3)


def test_the_default_models_own_vectors_need_no_encoder_named(model):
    index = Index.from_embeddings(CORPUS, model.encode(CORPUS), range(len(CORPUS)))
    assert analyze(["Goats stopped the trams."], index).documents[0].sentences[0].source_id == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "corpus", "reworded"),
    [
        (
            "zh",
            ["猫在沙发上睡觉。外面正在下雨。", "股市今天大幅下跌。"],
            "今天股票市场跌得很厉害。",
        ),
        (
            "hi",
            ["बिल्ली सो रही है। बाहर बारिश हो रही है।", "आज शेयर बाज़ार गिर गया।"],
            "शेयर बाज़ार में आज गिरावट आई।",
        ),
        (
            "ar",
            ["القطة نائمة. المطر يهطل في الخارج.", "انخفضت سوق الأسهم اليوم."],
            "تراجعت البورصة اليوم.",
        ),
        (
            "ru",
            ["Кошка спит. На улице идёт дождь.", "Фондовый рынок сегодня упал."],
            "Сегодня акции подешевели.",
        ),
    ],
)
def test_other_scripts_get_a_warning_that_names_a_model_which_works(language, corpus, reworded):
    with pytest.warns(GenxWarning, match=MULTILINGUAL_MODEL):
        assert MULTILINGUAL_MODEL in analyze([reworded], corpus).notes[-1]
    report = analyze([corpus[0], reworded], corpus, encoder=MULTILINGUAL_MODEL, language=language)
    copy, paraphrase = report.documents
    assert (copy.distinctiveness, copy.diversity, copy.memorized) == (0, 0.5, True)
    assert paraphrase.sentences[0].source_id == 1
    assert 0 < paraphrase.distinctiveness < paraphrase.sentences[0].neighbors[1].distance - 0.2
    assert f"encoder:{MULTILINGUAL_MODEL}@" in report.signature


@pytest.mark.slow
def test_the_default_model_needs_no_torch_and_no_network(expected):
    code = """
import socket, sys
def refuse(*args): raise SystemExit("a connection was attempted")
socket.socket.connect = socket.getaddrinfo = refuse
import genx_metric
assert not {"numpy", "faiss", "gradio", "evaluate"} & set(sys.modules)
print(genx_metric.analyze(sys.argv[1:5], sys.argv[5:], cache=False).scores["distinctiveness"])
assert not {"torch", "transformers", "evaluate", "pandas", "sacrebleu"} & set(sys.modules)
"""
    assert float(run_python(code, *PREDICTIONS, *CORPUS)) == pytest.approx(
        expected["distinctiveness"]
    )


@pytest.mark.slow
def test_a_missing_download_names_the_way_out(tmp_path):
    code = """
import genx_metric
try: genx_metric.Index.build(["A cat."])
except genx_metric.EncoderError as error: print(error)
"""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    assert 'encoder="tfidf"' in run_python(code, env=offline)


def test_each_distinct_sentence_is_encoded_once_and_a_corpus_sentence_never_again():
    encoder = CountingEncoder()
    index = Index.build(["A cat.  A dog.", "A  dog. A cat.", "A hen."], encoder=encoder)
    assert sorted(encoder.seen) == ["A cat.", "A dog.", "A hen."]
    encoder.seen.clear()
    analyze(["A dog. A fox.", "A fox.", ["A fox."]], index, encoder=encoder)
    index.add(["A cat. An owl."])
    assert encoder.seen == ["A fox.", "An owl."]


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda texts: np.zeros((len(texts), 3)), "row 0 .* all zeros"),
        (lambda texts: np.full((len(texts), 3), np.nan), "NaN"),
        (lambda texts: np.ones((1, 3)), "1 vectors .* for 2 sentences"),
        (lambda texts: np.ones(len(texts)), r"shape \(2,\)"),
        (lambda texts: [[1], [1, 2]], "equal length"),
        (lambda texts: None, "got NoneType"),
        (42, "of type int"),
        ("./no/such/folder", "Cannot load the encoder"),
    ],
)
def test_a_bad_encoder_is_named(encoder, message):
    with pytest.raises(EncoderError, match=message):
        Index.build(["A cat.", "A dog."], encoder=encoder)


def test_tensors_and_sparse_matrices_are_vectors_too():
    import torch
    from scipy.sparse import csr_array

    plain = analyze(PREDICTIONS, CORPUS, encoder=hashed_vectors).scores
    for convert in (lambda m: torch.tensor(m, requires_grad=True), csr_array):
        found = analyze(PREDICTIONS, CORPUS, encoder=lambda t, c=convert: c(hashed_vectors(t)))
        assert found.scores == pytest.approx(plain, abs=1e-6)
