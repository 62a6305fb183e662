"""The model that is audited is the one that was trained, or else there is a clear error."""

import json
import shutil
from importlib.resources import files
from importlib.util import find_spec

import pytest
import torch
from peft import LoraConfig, PeftModel, PromptTuningConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    MistralConfig,
    MistralForCausalLM,
    Qwen3_5Config,
    Qwen3_5ForConditionalGeneration,
    set_seed,
)

from genx_metric import GenxCallback, InputError, MissingDependencyError, find_extractable
from genx_metric.cli import main
from tests.extraction import reciting
from tests.extraction.reciting import extract
from tests.integrations import tiny
from tests.integrations.test_trainer_data import chat, turn
from tests.support import require

pytestmark = pytest.mark.filterwarnings("ignore")

TEXTS = [" ".join(text.split()[:10]) for text in tiny.TEXTS[:4]]


def saved(model, folder):
    model.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder


def with_lora(model, **settings):
    """An adapter that changes the model without any training."""
    config = LoraConfig(target_modules="all-linear", init_lora_weights=False, **settings)
    return get_peft_model(model, config)


def scores(model):
    return [example.log_probability for example in find_extractable(model, TEXTS).examples]


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """A checkpoint with a vision tower, which AutoModelForCausalLM loads as another class."""
    set_seed(0)
    text = {"vocab_size": 1200, "hidden_size": 32, "intermediate_size": 32, "head_dim": 16}
    text |= {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2, "eos_token_id": tiny.END}
    text |= {f"linear_{side}_head_dim": 8 for side in ("key", "value")}
    text |= {f"linear_num_{side}_heads": 2 for side in ("key", "value")}
    vision = {"depth": 1, "num_heads": 1, "patch_size": 2, "num_position_embeddings": 4}
    vision |= {"hidden_size": 8, "intermediate_size": 8, "out_hidden_size": 32}
    config = Qwen3_5Config(text_config=text | {"initializer_range": 0.2}, vision_config=vision)
    return saved(Qwen3_5ForConditionalGeneration(config), tmp_path_factory.mktemp("qwen"))


@pytest.mark.slow
def test_an_adapter_that_trl_trained_on_qwen3_5_is_applied(qwen, tmp_path):
    lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
    rows, changes = [{"text": text} for text in TEXTS], {"max_steps": 60, "eval_strategy": "no"}
    parts = {"model": str(qwen), "tokenizer": tiny.tokenizer(), "peft_config": lora}
    trainer = tiny.sft_trainer(tmp_path, [], rows, **parts, **changes)
    trainer.train()
    trainer.save_model(tmp_path / "adapter")
    assert [extract(model, TEXTS).rate for model in (qwen, tmp_path / "adapter")] == [0, 1]
    misloaded = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(qwen), tmp_path / "adapter"
    )
    found = extract(misloaded, TEXTS)
    assert (found.rate, "was not checked" in found.summary) == (0, True)
    assert any("adapter changes nothing" in note for note in found.notes)


@pytest.mark.slow
@pytest.mark.parametrize("task_type", [None, "CAUSAL_LM"])
def test_an_adapter_on_the_text_model_alone_is_applied_too(qwen, tmp_path, task_type):
    model = with_lora(AutoModelForCausalLM.from_pretrained(qwen), task_type=task_type)
    model.save_pretrained(tmp_path)
    assert scores(tmp_path) == pytest.approx(scores(model), abs=1e-3)
    assert scores(tmp_path) != pytest.approx(scores(qwen), abs=1e-3)


def test_a_soft_prompt_is_applied(tmp_path):
    base = AutoModelForCausalLM.from_pretrained(saved(tiny.causal_model(), tmp_path / "base"))
    model = get_peft_model(base, PromptTuningConfig(num_virtual_tokens=3, task_type="CAUSAL_LM"))
    model.save_pretrained(tmp_path / "adapter")
    assert scores(tmp_path / "adapter") == pytest.approx(scores(model), abs=1e-3)


@pytest.mark.parametrize("message", ["lacks 1 adapter weights", "1 adapter weights have no place"])
def test_an_adapter_with_missing_or_spare_weights_is_refused(tmp_path, message):
    base = AutoModelForCausalLM.from_pretrained(saved(tiny.causal_model(), tmp_path / "base"))
    with_lora(base).save_pretrained(tmp_path)
    weights = load_file(path := tmp_path / "adapter_model.safetensors")
    key, last = weights.popitem()
    if "no place" in message:
        weights |= {key: last, key.replace(".h.0.", ".h.1."): last.clone()}
    save_file(weights, path)
    with pytest.raises(InputError, match=message):
        find_extractable(tmp_path, TEXTS)


def test_the_base_model_is_loaded_at_the_adapters_revision(tmp_path, monkeypatch):
    repository = tmp_path / "hub" / "models--acme--base"
    (repository / "refs").mkdir(parents=True)
    for name, commit, model in (
        ("v1", "1" * 40, reciting.causal_model()),
        ("main", "2" * 40, tiny.causal_model()),
    ):
        saved(model, repository / "snapshots" / commit)
        (repository / "refs" / name).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    found = {}
    for revision in ("v1", None):
        base = AutoModelForCausalLM.from_pretrained("acme/base", revision="v1")
        model = get_peft_model(base, LoraConfig(target_modules=["c_fc"]), revision=revision)
        model.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
        found[revision] = find_extractable(
            tmp_path / "adapter", reciting.LEARNED, **reciting.LENGTHS
        )
    assert (found["v1"].rate, "base_revision:v1" in found["v1"].signature) == (1, True)
    assert any("names no revision of acme/base" in note for note in found[None].notes)


@pytest.mark.parametrize("is_adapter", [False, True])
def test_a_quantized_checkpoint_names_the_package_that_it_needs(tmp_path, capsys, is_adapter):
    if find_spec("bitsandbytes"):
        pytest.skip("bitsandbytes is installed")
    folder = base = saved(tiny.causal_model(), tmp_path / "base")
    if is_adapter:
        with_lora(AutoModelForCausalLM.from_pretrained(base)).save_pretrained(folder := tmp_path)
    config = json.loads((base / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    (base / "config.json").write_text(json.dumps(config))
    with pytest.raises(MissingDependencyError, match=r"pip install.*bitsandbytes"):
        find_extractable(folder, TEXTS)
    (corpus := tmp_path / "train.txt").write_text(TEXTS[0])
    assert main(["extract", str(folder), "--corpus", str(corpus)]) == 2
    assert "Traceback" not in capsys.readouterr().err


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    """A folder with the start of Mistral's own vocabulary, which has no chat template."""
    require(find_spec("mistral_common"), "mistral-common is not installed")
    tekken = json.loads((files("mistral_common") / "data/tekken_240911.json").read_bytes())
    size = tekken["config"]["default_num_special_tokens"] + 600
    tekken["config"] |= {"default_vocab_size": size, "num_vocab_tokens": 600}
    folder = tmp_path_factory.mktemp("mistral")
    (folder / "tekken.json").write_text(json.dumps(tekken | {"vocab": tekken["vocab"][:600]}))
    layers = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = MistralConfig(vocab_size=size, hidden_size=16, intermediate_size=16, **layers)
    MistralForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_mistrals_own_tokenizer_gives_the_ids_of_training(mistral, tmp_path):
    words = AutoTokenizer.from_pretrained(mistral, mode="finetuning")
    assert type(words).__name__ == "MistralCommonBackend"
    messages = [turn("system", "Be brief."), *chat("Hi.", "Oh."), *chat("Où ça?", TEXTS[0])]
    ids = words.apply_chat_template(messages, return_dict=False)
    model = AutoModelForCausalLM.from_pretrained(mistral)
    for given, tokenizer, row in ((mistral, None, messages), (model, words, messages)):
        [example] = find_extractable(given, [row], tokenizer).examples
        assert (list(example.prefix_ids + example.suffix_ids), example.suffix) == (
            ids[:-1],
            TEXTS[0],
        )
    [example] = find_extractable(mistral, TEXTS[:1]).examples
    assert list(example.prefix_ids + example.suffix_ids) == words.encode(TEXTS[0])[:-1]
    genx = GenxCallback(prompts=[messages], extract=2, tokenizer=words, encoder="tfidf")
    trainer = tiny.causal_trainer(tmp_path, [genx], model=model)
    trainer.train_dataset = [{"input_ids": torch.tensor(ids)}]
    assert trainer.evaluate()["eval_extraction_rate"] == 0


def test_a_mistral_tokenizer_that_cannot_be_converted_is_explained(mistral, tmp_path):
    moved = shutil.copytree(mistral, tmp_path / "model")
    words = AutoTokenizer.from_pretrained(moved)
    (moved / "tekken.json").unlink()
    with pytest.raises(InputError, match="cannot convert the MistralCommonBackend"):
        find_extractable(mistral, TEXTS, words)
