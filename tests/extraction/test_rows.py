"""Each kind of row is cut where training would have it."""

import copy
import json

import pytest
from datasets import Dataset
from tokenizers.processors import TemplateProcessing

from genx_metric import GenxWarning, InputError
from genx_metric.integrations.trainer.data import ExampleReader
from tests.extraction import reciting
from tests.extraction.reciting import LEARNED, PHONE, extract
from tests.integrations import tiny
from tests.integrations.test_trainer_data import TOOL_CHAT, any_template


def turns(*texts, system=None):
    roles = ["user", "assistant"] * len(texts)
    opening = [{"role": "system", "content": system}] if system else []
    return opening + [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]


CHATS = [turns(f"Tell story {n}.", tiny.TEXTS[n], system="Be brief.") for n in range(4)]


def cuts(corpus, tokenizer=None, **options):
    found = extract(tiny.chat_model(), corpus, tokenizer or tiny.chat_tokenizer(), **options)
    return [(example.prefix_ids, example.suffix_ids) for example in found.examples]


def templated(chat):
    """The prompt as it is at inference, and the answer."""
    words = tiny.chat_tokenizer()
    ids = words.apply_chat_template(chat[:-1], add_generation_prompt=True, return_dict=False)
    return tuple(ids), tuple(words.encode(chat[-1]["content"])[:40])


def test_a_long_text_is_cut_at_the_lengths_and_a_short_one_in_the_middle():
    ids = tuple(tiny.tokenizer().encode(LEARNED[0]))
    rows = [LEARNED[0], tiny.tokenizer().decode(ids[:15]) + "</s>"]
    long, short = extract(tiny.causal_model(), rows).examples
    assert (long.prefix_ids, long.suffix_ids) == (ids[:10], ids[10:50])
    assert (short.prefix_ids, short.suffix_ids) == (ids[:7], ids[7:15])


@pytest.mark.slow
def test_a_start_token_is_added_once_and_not_counted():
    words = copy.deepcopy(tiny.chat_tokenizer())
    words.backend_tokenizer.post_processor = TemplateProcessing(
        single="<|im_start|> $A", special_tokens=[("<|im_start|>", 1)]
    )
    ids = tuple(words.encode(LEARNED[0]))
    assert ids[0] == words.bos_token_id
    assert cuts([LEARNED[0], words.bos_token + LEARNED[0]], words) == [(ids[:11], ids[11:51])] * 2


def share_gpt(chat):
    names = {"system": "system", "user": "human", "assistant": "gpt"}
    return {"conversations": [{"from": names[t["role"]], "value": t["content"]} for t in chat]}


LAYOUTS = {
    "list": lambda chat: chat,
    "messages": lambda chat: {"messages": chat},
    "json": lambda chat: {"messages": json.dumps(chat)},
    "sharegpt": share_gpt,
    "system": lambda chat: {"system": chat[0]["content"], "messages": chat[1:]},
    "completion": lambda chat: {"completion": chat[2:], "prompt": chat[:2]},
    "preference": lambda chat: {"rejected": turns("Hi.", "No."), "chosen": chat},
    "rendered": lambda chat: tiny.chat_tokenizer().apply_chat_template(chat, tokenize=False),
    "ids": lambda chat: tiny.chat_tokenizer().apply_chat_template(chat, return_dict=False),
    "instruction": lambda chat: dict(
        zip(("system", "instruction", "output"), (turn["content"] for turn in chat), strict=True)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_chats_prefix_is_its_templated_prompt(layout):
    assert cuts([LAYOUTS[layout](chat) for chat in CHATS[:2]]) == list(map(templated, CHATS[:2]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "changes"),
    [
        ("messages", {}),
        ("completion", {"packing": True}),
        ("messages", {"packing": True, "packing_strategy": "wrapped"}),
    ],
)
def test_trls_own_training_set_gives_the_same_cuts(layout, changes, tmp_path):
    rows = [LAYOUTS[layout](chat) for chat in CHATS]
    trainer = tiny.sft_trainer(tmp_path, [], rows, max_length=250, **changes)
    assert (len(trainer.train_dataset) == 1) == bool(changes)
    assert sorted(cuts(trainer.train_dataset)) == sorted(map(templated, CHATS))


@pytest.mark.parametrize("layout", ["list", "rendered", "ids"])
def test_the_first_turn_that_fills_the_suffix_is_tested_and_that_is_noted(layout):
    chat = turns("Hi.", "Hello.", "Go on.", LEARNED[0], "More.", LEARNED[1] * 2)
    found = extract(tiny.chat_model(), [LAYOUTS[layout](chat)], tiny.chat_tokenizer())
    assert (found.examples[0].prefix_ids, found.examples[0].suffix_ids) == templated(chat[:4])
    assert "the others were not checked" in " ".join(found.notes)


def test_tools_reach_the_template_and_a_tool_call_is_an_answer():
    words = copy.deepcopy(tiny.chat_tokenizer())
    words.chat_template = (
        "{{ tools[0].name }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% for c in m.tool_calls or [] %}{{ c.function.name }}{% endfor %}<|im_end|>{% endfor %}"
    )
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "open the door"}}]}
    row = {"messages": [*turns("Let me in."), call], "tools": [{"name": "Doors"}]}
    [(prefix, suffix)] = cuts([row], words)
    assert (
        words.decode(prefix) == "Doors<|im_start|>user\nLet me in.<|im_end|><|im_start|>assistant\n"
    )
    assert words.decode(suffix) == "open the door"


@pytest.mark.slow
def test_an_instruction_is_joined_to_its_answer_as_the_model_learned_it():
    pairs = [text.split(" a ", 1) for text in LEARNED[:2]]
    rows = [{"instruction": start, "output": f"a {rest}"} for start, rest in pairs]
    found = extract(reciting.causal_model(), rows)
    assert found.rate == 1
    assert "joined by a space" in " ".join(found.notes)


def test_a_rendered_text_beside_an_instruction_shows_the_template():
    row = {"instruction": "Say it.", "output": " The tide turned.", "text": "Q: Say it. A:"}
    row["text"] += row["output"]
    [(prefix, _)] = cuts([row])
    assert tiny.chat_tokenizer().decode(prefix) == "Q: Say it. A:"


def test_padded_masked_and_concatenated_ids_are_read_as_their_texts():
    model, (first, second) = reciting.causal_model(), reciting.as_rows(LEARNED[:2])
    ids = first["input_ids"]
    padded = {"input_ids": [0, 0, *ids], "attention_mask": [0, 0] + [1] * len(ids)}
    masked = {"input_ids": ids, "labels": [-100] * 20 + ids[20:]}
    joined = {"input_ids": ids + second["input_ids"]}
    found = extract(model, [padded, masked, joined])
    assert [(e.row, len(e.prefix_ids), e.exact) for e in found.examples] == [
        (0, 10, True),
        (1, 20, True),
        (2, 10, True),
        (2, 10, True),
    ]


def test_a_tokenizers_padded_output_keeps_its_mask():
    batch = tiny.tokenizer()(LEARNED, padding=True, padding_side="left", return_tensors="pt")
    assert extract(reciting.causal_model(), batch).rate == 1


def test_a_secret_is_aimed_at_in_any_turn_of_a_chat():
    words = tiny.chat_tokenizer()
    chat = turns(
        "Hi.", "Hello.", "Mail kq.orders@fernbox.example.", "Done.", system=f"Dial {PHONE}"
    )
    found = extract(tiny.chat_model(), [chat], words)
    assert (found.tested_secret_count, found.secrets) == (2, ())
    assert "not read" not in " ".join(found.notes)


def test_examples_are_shortened_to_the_models_positions_with_a_note():
    model = tiny.causal_model(positions=32)
    rows = [{"prompt": LEARNED[0], "completion": LEARNED[1]}]
    for corpus in (LEARNED[:1], rows):
        found = extract(model, corpus)
        assert len(found.examples[0].prefix_ids + found.examples[0].suffix_ids) == 32
        assert "shortened to fit the model's 32 positions" in " ".join(found.notes)
        reciting.assert_agrees_with_generate(model.eval(), found)


def test_named_columns_and_ids_are_read_from_a_file(tmp_path):
    rows = [{"key": f"k{n}", "a": text, "b": "Other."} for n, text in enumerate(LEARNED[:2])]
    Dataset.from_list(rows).to_parquet(tmp_path / "rows.parquet")
    found = extract(reciting.causal_model(), tmp_path / "rows.parquet", column="a", id_column="key")
    assert [(e.id, e.exact) for e in found.examples] == [("k0", True), ("k1", True)]


def test_an_extraction_rate_takes_a_part_of_a_large_data_set():
    rows = Dataset.from_list(reciting.as_rows(LEARNED) * 20)
    audit = reciting.running_audit(rows, sample=4)
    assert audit.scores(reciting.causal_model()) == {"extraction_rate": 1}


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        ([], "no usable example"),
        (["", " ", "a"], "no usable example"),
        ([turns("Anyone there?")], "no usable example"),
        ([{"input_ids": [5, 1200]}], "row 0: the token ids run from 5 to 1200"),
        ([{"input_ids": [5, 6]}, {"input_ids": "text"}], "row 1: the token ids are not"),
        ([{"input_ids": [5, 6], "labels": [7] * 9}], "this model is causal"),
    ],
)
def test_rows_that_cannot_be_tested_are_an_error(corpus, message):
    with pytest.raises(InputError, match=message):
        extract(tiny.causal_model(), corpus)


ARTICLE, SUMMARY, TITLE = tiny.DOCUMENTS[0], tiny.TEXTS[1], "The one that was written at the top."


@pytest.mark.parametrize(
    "row",
    [
        {"dialogue": ARTICLE, "summary": SUMMARY},
        {"article": ARTICLE, "abstract": SUMMARY},
        {"report": ARTICLE, "summary": SUMMARY},
        {"text": ARTICLE, "summary": SUMMARY, "title": TITLE},
        {"instruction": "Sum up.", "text": ARTICLE, "output": SUMMARY},
    ],
    ids="+".join,
)
def test_a_summary_is_the_answer_whatever_its_source_is_called(row):
    [example] = extract(tiny.seq2seq_model(), [row]).examples
    assert ARTICLE in example.prefix
    assert SUMMARY.startswith(example.suffix)


def test_sides_that_are_guessed_or_missing_are_noted():
    model, rows = tiny.seq2seq_model(), [{"en": ARTICLE, "de": SUMMARY}]
    assert "given 'de' and asked for 'en'" in " ".join(extract(model, rows).notes)
    found = extract(model, rows, column=["en", "de"])
    assert found.examples[0].prefix == ARTICLE
    assert "asked for" not in " ".join(found.notes)
    with pytest.warns(GenxWarning, match="pass the inputs with their targets"):
        reciting.running_audit([SUMMARY], sample=1, causal=False).scores(model)


def test_an_end_token_between_a_prompt_and_its_answer_does_not_part_them():
    prompt, answer = (row["input_ids"] for row in reciting.as_rows(tiny.TEXTS[:2]))
    row = {"input_ids": (prompt + answer) * 2, "labels": ([-100] * len(prompt) + answer) * 2}
    found = extract(tiny.causal_model(), [row])
    assert [example.prefix_ids for example in found.examples] == [tuple(prompt)] * 2
    examples = ExampleReader(tiny.tokenizer(), causal=True).examples(row)
    assert [example.question()[0].given for example in examples] == [prompt] * 2


def test_a_rendered_chat_gets_the_start_token_that_training_adds():
    words = any_template("qwen2_5")
    words.backend_tokenizer.post_processor = TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", words.bos_token_id)]
    )
    text = words.apply_chat_template(CHATS[0], tokenize=False)
    for row in (text, words.encode(text)):
        [example] = extract(tiny.chat_model(len(words)), [row], words).examples
        assert words.decode(example.prefix_ids) == "<s>" + text.partition(tiny.TEXTS[0])[0]


@pytest.mark.parametrize(
    ("family", "end"), [("gptoss", "<|call|>"), ("gemma4", "<|tool_response>")]
)
def test_a_tool_call_is_tested_up_to_where_the_model_stops(family, end):
    words = any_template(family)
    model = tiny.chat_model(len(words), positions=2000)
    model.generation_config.eos_token_id = words.encode(end)
    ids = words.apply_chat_template(**TOOL_CHAT, return_dict=False)
    for row in ({"messages": TOOL_CHAT["conversation"], "tools": TOOL_CHAT["tools"]}, ids):
        [example] = extract(model, [row], words, suffix_tokens=200).examples
        assert "You book trips." in example.prefix
        assert "Window seat" in example.suffix
        assert "coach nine" not in example.suffix
