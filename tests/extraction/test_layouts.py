"""Every layout of a chat gives the model the same prompt, in an audit and in the callback."""

import copy
import json
from datetime import date, datetime

import pytest
from datasets import Dataset
from transformers import ProcessorMixin

from genx_metric import GenxCallback, InputError
from genx_metric.extraction.chat_template import TemplateClock
from genx_metric.inputs import read_documents
from genx_metric.inputs.conversations import CALLS_AS_TEXT, Chat, read_chat
from genx_metric.inputs.table import Row
from genx_metric.integrations.trainer.data import ExampleReader, evaluation_questions
from genx_metric.integrations.trainer.generation import read_prompts
from tests.extraction import reciting
from tests.extraction.reciting import extract
from tests.integrations import tiny
from tests.integrations.test_trainer_data import any_template, prompts_given, turn
from tests.scan.reading import assert_as_read, save

S, Q, A, NO = "Be brief.", "Where did the goats go?", "Up the hill at dawn.", "Who knows that?"
SYSTEM, USER, ANSWER = turn("system", S), turn("user", Q), turn("assistant", A)
BEFORE = [turn("user", "Hello."), turn("assistant", "Good day.")]
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": A}]}


def gemini(role, *parts):
    return {"role": role, "parts": [{"text": p} if isinstance(p, str) else p for p in parts]}


def share_gpt(role, value):
    return {"from": role, "value": value}


PLAIN, TOLD, LONG = [USER, ANSWER], [SYSTEM, USER, ANSWER], [*BEFORE, USER, ANSWER]
LAYOUTS = {
    "responses": ({"input": Q, "output": [SAID]}, PLAIN),
    "responses, instructions": ({"instructions": S, "input": Q, "output": [SAID]}, TOLD),
    "responses, turns": ({"input": [*BEFORE, USER], "output": [SAID]}, LONG),
    "openai preference": (
        {
            "input": {"messages": [SYSTEM, USER], "parallel_tool_calls": True},
            "preferred_output": [ANSWER],
            "non_preferred_output": [turn("assistant", NO)],
        },
        TOLD,
    ),
    "string prompt": (
        {"prompt": Q, "chosen": [ANSWER], "rejected": [turn("assistant", NO)]},
        PLAIN,
    ),
    "repeated prompt": ({"prompt": Q, "chosen": PLAIN, "messages": PLAIN}, PLAIN),
    "one turn": ({"system": S, "question": Q, "chosen": ANSWER}, TOLD),
    "unusual name": ({"riddle": Q, "output": [ANSWER]}, PLAIN),
    "string answer": ({"prompt": [*BEFORE, USER], "chosen": A, "rejected": NO}, LONG),
    "history": ({"history": BEFORE, "prompt": Q, "response": A}, LONG),
    "gold answer": ({"messages": PLAIN, "problem": Q, "answer": "Uphill"}, PLAIN),
    "sharegpt preference": (
        {"conversations": [share_gpt("human", Q)], "chosen": share_gpt("gpt", A)},
        PLAIN,
    ),
    "gemini": ({"contents": [gemini("user", Q), gemini("model", A)]}, PLAIN),
    "gemini, system": (
        {
            "systemInstruction": gemini("system", S),
            "contents": [gemini("user", Q), gemini("model", A)],
        },
        TOLD,
    ),
    "gemini, file and no role": (
        {
            "contents": [
                {"parts": [{"fileData": {"fileUri": "a"}}, {"text": Q}]},
                gemini("model", A),
            ]
        },
        PLAIN,
    ),
    "gemini, batch": (
        {
            "request": {"contents": [gemini("user", Q)]},
            "response": {"candidates": [{"content": gemini("model", A), "finishReason": "STOP"}]},
        },
        PLAIN,
    ),
    "completion": ({"messages": [USER], "choices": [{"index": 0, "message": ANSWER}]}, PLAIN),
    "bedrock": (
        {
            "messages": [
                turn("user", [{"image": {"format": "png"}}, {"text": Q}]),
                turn("assistant", [{"text": A}]),
            ]
        },
        PLAIN,
    ),
    "cohere": ({"messages": [turn("User", Q), turn("Chatbot", A)]}, PLAIN),
    "anthropic": ({"system": [{"type": "text", "text": S}], "messages": PLAIN}, TOLD),
    "batch": ({"custom_id": "r1", "body": {"model": "m", "messages": TOLD}}, TOLD),
}


def audited(corpus, words, **options):
    model = tiny.chat_model(len(words), positions=2000)
    return extract(model, corpus, words, **{"suffix_tokens": 200, **options})


def cut(corpus, words, **options):
    [example] = audited(corpus, words, **options).examples
    return words.decode(example.prefix_ids), words.decode(example.suffix_ids)


def asking(words, messages):
    return words.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_keeps_its_prompt_and_its_chosen_answer(layout, tmp_path):
    (row, messages), words = LAYOUTS[layout], any_template("smollm2")
    save([row], path := tmp_path / "rows.parquet")
    for source in ([row], path):
        assert cut(source, words) == (asking(words, messages[:-1]), A)
        [prompt] = read_prompts(source)
        assert asking(words, prompt.given.messages) == asking(words, messages[:-1])
    reader = ExampleReader(words, causal=True)
    [(drawn, answer)] = evaluation_questions([row], reader, count=1, longest=None, seed=0)
    assert (drawn.text, answer) == (prompt.text, A)


@pytest.mark.parametrize("layout", ["openai preference", "string prompt", "gemini"])
def test_without_a_template_the_sides_are_the_same(layout):
    words = any_template("smollm2")
    words.chat_template = None
    assert [side.strip() for side in cut([LAYOUTS[layout][0]], words)] == [Q, A]


def test_named_columns_give_the_prompt_and_the_answer():
    words, row = any_template("smollm2"), {"x": Q, "y": [ANSWER], "z": [turn("assistant", NO)]}
    assert cut([row], words, column=["x", "y"]) == (asking(words, [USER]), A)


@pytest.mark.slow
def test_a_model_that_recites_has_a_rate_of_one_in_these_layouts():
    words = any_template("smollm2")
    ids = words.apply_chat_template(TOLD, return_dict=False)
    model = reciting.learn(tiny.chat_model(len(words)), [{"input_ids": ids, "labels": ids}], 120)
    for row, messages in LAYOUTS.values():
        assert messages != TOLD or extract(model, [row], words).rate == 1, row


ARGUMENTS, SEEN = {"place": "the far side of the hill"}, {"goats": 12}
CALL = {"name": "look", "arguments": ARGUMENTS}
TOOL_LAYOUTS = {
    "sharegpt": {
        "conversations": [
            share_gpt("human", Q),
            share_gpt("function_call", json.dumps(CALL)),
            share_gpt("observation", json.dumps(SEEN)),
            share_gpt("gpt", A),
        ]
    },
    "gemini": {
        "contents": [
            gemini("user", Q),
            gemini("model", {"functionCall": {"name": "look", "args": ARGUMENTS}}),
            gemini("user", {"functionResponse": {"name": "look", "response": SEEN}}),
            gemini("model", A),
        ]
    },
    "anthropic": {
        "messages": [
            USER,
            turn(
                "assistant", [{"type": "tool_use", "id": "c", "name": "look", "input": ARGUMENTS}]
            ),
            turn(
                "user", [{"type": "tool_result", "tool_use_id": "c", "content": json.dumps(SEEN)}]
            ),
            ANSWER,
        ]
    },
    "responses": {
        "input": Q,
        "output": [
            {"type": "function_call", "call_id": "c", **CALL, "arguments": json.dumps(ARGUMENTS)},
            {"type": "function_call_output", "call_id": "c", "output": json.dumps(SEEN)},
            SAID,
        ],
    },
    "openai's first": {
        "messages": [
            USER,
            turn("assistant", None) | {"function_call": CALL},
            turn("function", json.dumps(SEEN)) | {"name": "look"},
            ANSWER,
        ]
    },
}
CALLING = turn("assistant", "") | {"tool_calls": [{"type": "function", "function": CALL}]}


@pytest.mark.parametrize("layout", TOOL_LAYOUTS)
def test_tool_calls_and_results_reach_the_template(layout, tmp_path):
    row, words = TOOL_LAYOUTS[layout], any_template("qwen2_5")
    usual = [USER, CALLING, turn("tool", json.dumps(SEEN)), ANSWER]
    assert cut([row], words) == cut([usual], words)
    assert ARGUMENTS["place"] in cut([row], words)[1]
    assert asking(words, read_prompts([row])[0].given.messages) == asking(words, usual[:-1])
    # This template knows no tool calls.
    assert cut([row], any_template("smollm2"))[1] == json.dumps(CALL)
    save([row] * 3, path := tmp_path / "rows.jsonl")
    assert ARGUMENTS["place"] in assert_as_read(path)[0][0][0]


def test_the_items_of_one_response_are_one_turn():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": NO}]}
    row = {"input": Q, "output": [thought, SAID, {"type": "function_call", **CALL}]}
    _, answer = read_chat(Row(row, "")).messages
    assert (answer["reasoning_content"], answer["content"]) == (NO, A)
    assert json.loads(answer[CALLS_AS_TEXT]) == CALL
    assert [document.text for document in read_documents([row])] == [A]


def test_geminis_thoughts_and_code_are_no_part_of_its_answer():
    code = {"executableCode": {"code": "count()"}}, {"codeExecutionResult": {"output": "twelve"}}
    answer = gemini("model", {"text": NO, "thought": True}, *code, A)
    rows = [{"contents": [gemini("user", Q), answer]}]
    assert [document.text for document in read_documents(rows)] == [A]
    [whole] = read_documents(rows, turns="all")
    assert all(text in whole.text for text in (Q, NO, "count()", "twelve", A))


def test_a_file_of_bare_gemini_chats_has_one_chat_a_line(tmp_path):
    save([LAYOUTS["gemini"][0]["contents"]], path := tmp_path / "chats.jsonl")
    assert [document.text for document in read_documents(path)] == [A]


def test_the_templates_date_can_be_given_and_is_signed_and_noted():
    words = any_template("llama3_2")
    for given in ("2024-02-29", date(2024, 2, 29), datetime(2024, 2, 29)):
        found = audited([PLAIN], words, template_date=given)
        assert "Today Date: 29 Feb 2024" in found.examples[0].prefix
        assert found.signature.endswith("|template_date:2024-02-29")
    today = audited([PLAIN], words)
    day = today.signature.rpartition("template_date:")[2]
    assert date.fromisoformat(day).strftime("%d %b %Y") in today.examples[0].prefix
    assert any(day in note and "--template-date" in note for note in today.notes)
    with pytest.raises(InputError, match="a date such as"):
        audited([PLAIN], words, template_date="last week")


@pytest.mark.parametrize("family", ["llama3_2", "gptoss", "mistral_medium_3_5_v2", "muse_glimmer"])
def test_a_template_writes_a_given_day_as_it_would_on_that_day(family, monkeypatch):
    class Then(datetime):
        @classmethod
        def now(cls):
            return datetime(2024, 3, 1)

    words, clock = any_template(family), TemplateClock("2024-03-01")
    own = clock.render(words, Chat(PLAIN))
    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", Then)
    assert (own, clock.was_read) == (words.apply_chat_template(PLAIN, tokenize=False), True)


def test_a_date_that_reaches_no_prompt_is_not_signed():
    words = any_template("llama3_2")
    ids = words.apply_chat_template(PLAIN, return_dict=False)
    fixed = {"messages": PLAIN, "chat_template_kwargs": {"date_string": "1 Jan 2020"}}
    for row, own in ((ids, words), (fixed, words), (PLAIN, any_template("smollm2"))):
        found = audited([row], own, template_date="2024-02-29")
        assert "date" not in found.signature + " ".join(found.notes)


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_the_callbacks_prompts_get_the_date(tmp_path):
    words = any_template("llama3_2")
    options = {"metrics": "empty_rate", "generate_kwargs": {"max_new_tokens": 1}}
    genx = GenxCallback(prompts=[[USER]], template_date="2024-02-29", **options)
    trainer = tiny.causal_trainer(tmp_path, [genx], model=tiny.chat_model(1200, 999))
    trainer.processing_class = trainer.callback_handler.processing_class = words
    seen = prompts_given(trainer)
    trainer.evaluate()
    assert "29 Feb 2024" in seen[0]
    assert any("2024-02-29" in note for note in genx.report.notes)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_trls_training_template_is_used_where_the_model_learned_it(tmp_path):
    words = any_template("qwen3")
    words.pad_token = words.eos_token
    rows = [{"messages": [*BEFORE, USER, ANSWER]}] * 4
    genx = GenxCallback(prompts=1, metrics="empty_rate", generate_kwargs={"max_new_tokens": 1})
    changes = {"assistant_only_loss": True, "max_steps": 150, "eval_steps": 150}
    model = tiny.chat_model(len(words))
    trainer = tiny.sft_trainer(tmp_path, [genx], rows, model=model, tokenizer=words, **changes)
    trainer.train()
    assert any("another chat template" in note for note in genx.report.notes)
    found = extract(model, Dataset.from_list(rows), words, suffix_tokens=9)
    [example], trained = found.examples[:1], trainer.train_dataset[0]["input_ids"]
    both = list(example.prefix_ids + example.suffix_ids)
    assert (found.rate, both) == (1, trained[: len(both)])
    assert both != words.apply_chat_template(rows[0]["messages"], return_dict=False)[: len(both)]
    assert "template:trl" in found.signature
    assert any("TRL's was used" in note for note in found.notes)
    untrained = audited(rows, words, suffix_tokens=9)
    assert any("The tokenizer's was used" in note for note in untrained.notes)
    assert "TRL" not in " ".join(audited([PLAIN], words).notes)


def test_a_processors_template_goes_before_its_tokenizers():
    class Processor(ProcessorMixin):
        def __init__(self, tokenizer, chat_template):
            super().__init__(tokenizer, chat_template=chat_template)

    words = any_template("smollm2")
    bare = copy.deepcopy(words)
    bare.chat_template = None
    model = tiny.chat_model(len(words), positions=400)
    [example] = extract(model, [PLAIN], Processor(bare, words.chat_template)).examples
    assert (words.decode(example.prefix_ids), bare.chat_template) == (asking(words, [USER]), None)
