"""Extraction and the Trainer callback find the same examples in a tokenized row."""

import numpy as np
import pytest

from genx_metric import InputError
from genx_metric.extraction.chat_template import render_chat
from genx_metric.extraction.tokenization import ModelTokenizer
from genx_metric.inputs.conversations import Chat
from genx_metric.integrations.trainer.data import ExampleReader
from genx_metric.integrations.trainer.generation import Prompt, encode_prompt
from tests.extraction.reciting import extract
from tests.integrations import tiny
from tests.integrations.test_trainer_data import any_template, chat, turn
from tests.integrations.tiny import END, PAD, TEXTS

FIRST, SECOND = tiny.tokenizer()(TEXTS[:2])["input_ids"]
MASK = [-100] * len(FIRST)


def prefixes(row, tokenizer=None, model=None):
    found = extract(model or tiny.causal_model(), [row], tokenizer, prefix_tokens=4)
    return [list(example.prefix_ids) for example in found.examples]


def contents(row, tokenizer=None):
    reader = ExampleReader(tokenizer or tiny.tokenizer(), causal=True)
    return [example.content for example in reader.examples(row)]


@pytest.mark.parametrize(
    "row",
    [
        {"input_ids": FIRST + SECOND, "labels": [*MASK[1:], *SECOND, END]},
        {"input_ids": FIRST + SECOND, "labels": MASK[1:] + SECOND},
        {"input_ids": FIRST + SECOND, "completion_mask": [0] * len(FIRST) + [1] * 99},
    ],
    ids=["shifted labels", "shifted and shorter", "mask of a truncated row"],
)
def test_a_masked_prompt_ends_where_its_answer_starts(row):
    assert prefixes(row) == [FIRST]
    assert contents(row) == [chat(*TEXTS[:2])]


def test_padding_without_an_attention_mask_is_dropped():
    row = {"input_ids": [PAD, PAD, *FIRST, END, PAD, PAD, *SECOND, END, PAD]}
    assert prefixes(row) == [FIRST[:4], SECOND[:4]]
    assert contents(row) == TEXTS[:2]


def test_a_start_token_parts_two_texts_and_is_kept():
    tokenizer = tiny.tokenizer()
    tokenizer.pad_token, tokenizer.bos_token = None, "<pad>"
    row = {"input_ids": [PAD, *FIRST, PAD, *SECOND]}
    assert prefixes(row, tokenizer) == [[PAD, *FIRST[:4]], [PAD, *SECOND[:4]]]
    assert contents(row, tokenizer) == TEXTS[:2]


def test_one_end_token_that_opens_a_text_is_no_padding():
    tokenizer = tiny.tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    row = {"input_ids": [END, *FIRST]}
    assert prefixes(row, tokenizer) == [[END, *FIRST[:4]]]
    [example] = ExampleReader(tokenizer, causal=True).examples(row)
    assert example.question()[0].given[0] == END


def test_an_encoder_decoders_labels_are_its_target_even_if_they_equal_its_input():
    assert prefixes({"input_ids": FIRST, "labels": FIRST}, model=tiny.seq2seq_model()) == [FIRST]


def test_the_header_of_an_unwritten_answer_is_no_suffix():
    tokenizer = any_template("qwen2_5")
    text = render_chat(tokenizer, Chat([turn("user", "Why?")], {"add_generation_prompt": True}))
    with pytest.raises(InputError, match="no usable example"):
        prefixes(tokenizer.encode(text), tokenizer, tiny.chat_model(len(tokenizer)))


def test_the_callback_refuses_ids_that_are_no_numbers_and_allows_a_models_own():
    with pytest.raises(InputError, match="not a list of whole numbers"):
        contents({"input_ids": "text"})
    assert contents({"input_ids": [*FIRST, 5000]}) == TEXTS[:1]


def test_a_list_of_numpy_integers_is_read():
    row = {"input_ids": list(np.array(FIRST))}
    assert (prefixes(row), contents(row)) == ([FIRST[:4]], TEXTS[:1])


def test_a_prompt_with_a_lone_surrogate_is_rendered():
    tokenizer = any_template("qwen2_5")
    prompt = Prompt("", Chat([turn("user", "Why \ud800?")]))
    assert "Why \ufffd?" in tokenizer.decode(
        encode_prompt(ModelTokenizer(tokenizer), prompt, causal=True)
    )
