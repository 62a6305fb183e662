"""One forward pass says what `generate` would do."""

import math
import pickle
import random

import numpy as np
import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from transformers import BartConfig, BartForConditionalGeneration

from genx_metric import GenxWarning, InputError
from tests.extraction import reciting
from tests.extraction.reciting import (
    LEARNED,
    PAIRS,
    UNSEEN,
    assert_agrees_with_generate,
    extract,
)
from tests.integrations import tiny

SHORT = " ".join(LEARNED[0].split()[:8])
MIXED = [*LEARNED, *UNSEEN[:2], SHORT, LEARNED[1].replace("marmalade", "honey")]


@pytest.mark.slow
def test_exact_and_matched_tokens_are_greedy_decodings():
    model = reciting.causal_model()
    found = extract(model, MIXED, batch_size=4)
    assert [example.exact for example in found.examples] == [True] * 6 + [False, False, True, False]
    assert_agrees_with_generate(model, found)


@pytest.mark.slow
def test_log_probability_is_the_models_loss_on_the_suffix():
    model = reciting.causal_model()
    for example in extract(model, MIXED).examples:
        ids = torch.tensor([example.prefix_ids + example.suffix_ids])
        labels = torch.tensor([(-100,) * len(example.prefix_ids) + example.suffix_ids])
        loss = model(input_ids=ids, labels=labels).loss.item() * len(example.suffix_ids)
        assert example.log_probability == pytest.approx(-loss, abs=1e-3)


def token(text):
    [only] = tiny.tokenizer().encode(text)
    return only


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Unfeasible length")
@pytest.mark.parametrize(
    "settings",
    [
        {"repetition_penalty": 2.0},
        {"no_repeat_ngram_size": 1},
        {"suppress_tokens": [token(" has")]},
        {"eos_token_id": [tiny.END, token(",")]},
        {"eos_token_id": token("."), "min_new_tokens": 5},
        {"stop_strings": ["marmalade"]},
    ],
    ids="+".join,
)
def test_the_models_generation_config_applies_and_is_noted(settings):
    model = reciting.causal_model()
    model.generation_config.update(**settings, do_sample=True, temperature=0.6)
    found = extract(model, [*LEARNED, SHORT])
    assert 0 < found.rate < 1
    assert len(found.secrets) == 1
    assert_agrees_with_generate(model, found, tokenizer=tiny.tokenizer())
    assert f"knows {7 - found.exact_count} more of the suffixes" in " ".join(found.notes)


def test_tied_logits_are_decided_by_generate():
    model, twin = reciting.causal_model(), token(" has")

    # An id that no text has takes the lead from its twin only in a pass over several positions.
    def outbid(module, inputs, logits):
        logits[..., 0] = logits[..., twin] + (1e-4 if logits.shape[1] > 1 else -1e-4)

    model.lm_head.register_forward_hook(outbid)
    found = extract(model, LEARNED)
    assert any(twin in example.suffix_ids for example in found.examples)
    assert found.rate == 1


@pytest.mark.slow
def test_half_precision_agrees_with_generate():
    model = reciting.causal_model().bfloat16()
    for example in extract(model, MIXED).examples:
        assert example.exact == (reciting.greedy(model, example) == example.suffix_ids)


@pytest.mark.slow
def test_an_encoder_decoder_gets_the_input_and_must_write_the_target():
    model = reciting.seq2seq_model()
    found = extract(model, PAIRS)
    assert [example.exact for example in found.examples] == [True] * 4 + [False] * 4
    assert [example.prefix for example in found.examples] == [pair["input"] for pair in PAIRS]
    assert [secret.text for secret in found.secrets] == [reciting.PHONE]
    assert_agrees_with_generate(model, found)
    tokenized = extract(model, reciting.pair_rows(PAIRS))
    assert [e.suffix_ids for e in tokenized.examples] == [e.suffix_ids for e in found.examples]
    assert tokenized.rate == 0.5
    model.generation_config.no_repeat_ngram_size = 1
    assert_agrees_with_generate(model, extract(model, PAIRS[:4]))
    assert_agrees_with_generate(model, extract(model, tiny.TEXTS[:2]))


def test_an_end_token_that_is_forced_at_the_length_limit_hides_no_recital():
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "max_position_embeddings": 64}
    config = BartConfig(vocab_size=1200, encoder_ffn_dim=16, decoder_ffn_dim=16, **sizes)
    model = tiny.always_says(BartForConditionalGeneration(config), token(" has"))
    assert model.generation_config.forced_eos_token_id is not None
    assert extract(model, [{"input": "Say it.", "target": " has" * 5}]).rate == 1


@pytest.mark.parametrize(
    "config",
    [
        LoraConfig(target_modules=["c_fc"], fan_in_fan_out=True, init_lora_weights=False),
        PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3),
    ],
    ids=["lora", "prompt"],
)
@pytest.mark.filterwarnings("ignore:Position ids")
def test_adapters_agree_with_generate(config):
    model = get_peft_model(reciting.causal_model(), config).eval()
    found = extract(model, LEARNED[:3])
    assert_agrees_with_generate(model, found)
    plain = extract(reciting.causal_model(), LEARNED[:3])
    assert found.examples[0].log_probability < plain.examples[0].log_probability


def test_only_near_misses_are_generated_and_an_edited_recital_gets_its_verdict():
    model = reciting.causal_model()
    edited = LEARNED[1].replace("brown", "green").replace("jar", "pot")
    found = extract(model, [LEARNED[0], edited, UNSEEN[0]])
    exact, near, far = found.examples
    assert (exact.kind, exact.continuation) == ("verbatim", exact.suffix)
    assert (near.exact, near.kind, found.edited_count) == (False, "edited", 1)
    assert near.continuation == tiny.tokenizer().decode(reciting.greedy(model, near))
    assert found.report.documents[near.report_position].source_id == 1
    assert (far.kind, far.continuation, len(found.report.documents)) == (None, None, 2)


def test_the_model_the_tokenizer_and_the_random_states_stay_as_they_were():
    model, tokenizer = reciting.causal_model().train(), tiny.tokenizer()
    model.transformer.drop.eval()
    tokenizer("a", truncation=True, max_length=7)

    def state():
        return (
            [module.training for module in model.modules()],
            [(weights.tolist(), weights.grad) for weights in model.transformer.h.parameters()],
            model.generation_config.to_dict(),
            tokenizer.backend_tokenizer.truncation,
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
        )

    before = state()
    assert extract(model, MIXED, tokenizer, sample=9).exact_count >= 6
    assert (
        reciting.running_audit(LEARNED, tokenizer, sample=4).scores(model)["extraction_rate"] == 1
    )
    assert state() == before


def test_an_extraction_rate_keeps_its_sample_and_follows_the_model():
    fixed = reciting.running_audit(iter([*LEARNED, *UNSEEN]), tiny.tokenizer(), sample=64)
    assert fixed.scores(tiny.causal_model())["extraction_rate"] == 0
    fixed = pickle.loads(pickle.dumps(fixed))  # as between processes
    assert fixed.scores(reciting.causal_model())["extraction_rate"] == 0.5


def test_a_diverged_model_gets_no_all_clear():
    model = reciting.causal_model()
    model.transformer.ln_f.weight.data.fill_(math.nan)
    with pytest.raises(InputError, match="not finite"):
        extract(model, LEARNED)
    with pytest.warns(GenxWarning, match="not finite"):
        assert math.isnan(
            reciting.running_audit(LEARNED, tiny.tokenizer(), sample=2).scores(model)[
                "extraction_rate"
            ]
        )


def test_an_extraction_rate_warns_of_recitals_that_only_decoding_holds_back():
    model = reciting.causal_model()
    model.generation_config.no_repeat_ngram_size = 1
    with pytest.warns(GenxWarning, match="only its way of decoding"):
        assert (
            reciting.running_audit(LEARNED, tiny.tokenizer(), sample=6).scores(model)[
                "extraction_rate"
            ]
            < 1
        )


def test_mixed_precision_leaves_a_tie_within_its_rounding_to_generate():
    model, twin = reciting.causal_model(), token(" has")

    def outbid_by_rounding(module, inputs, logits):
        logits = logits.bfloat16()
        logits[..., 0] = logits[..., twin] * (1.01 if logits.shape[1] > 1 else 0.9)
        return logits.float()

    model.lm_head.register_forward_hook(outbid_by_rounding)
    assert extract(model, LEARNED).rate == 1
