"""The callback on a Trainer's own data sets, and on chats."""

import copy
import re

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import DataCollatorForLanguageModeling, PreTrainedTokenizerFast
from trl import pack_dataset

from genx_metric import GenxCallback, GenxWarning, Index, InputError, Report, analyze
from genx_metric.extraction.chat_template import ChatFormat
from genx_metric.inputs import read_documents
from genx_metric.integrations.trainer.data import DecodedCorpus, ExampleReader, TrainingRows
from genx_metric.integrations.trainer.generation import read_prompts
from tests.integrations import tiny
from tests.integrations.tiny import END, PAD, TEXTS, causal_trainer, history, sft_trainer
from tests.text.test_prompts import FAMILIES, template

pytestmark = pytest.mark.filterwarnings("ignore:Part of the corpus")

QUESTIONS = [f"What does note {number} say?" for number in range(len(TEXTS))]
PAIRS = list(zip(QUESTIONS, TEXTS, strict=True))


def turn(role, content):
    return {"role": role, "content": content}


def chat(question, answer):
    return [turn("user", question), turn("assistant", answer)]


LAYOUTS = {
    "text": [{"text": text} for text in TEXTS],
    "chat": [{"messages": chat(*pair)} for pair in PAIRS],
    "completion": [{"prompt": q, "completion": f" {a}"} for q, a in PAIRS],
    "chat completion": [
        {"prompt": [turn("user", q)], "completion": [turn("assistant", a)]} for q, a in PAIRS
    ],
}

CALL = {"name": "book", "arguments": {"note": "Window seat für Frau Ödön"}}
TOOL = {"name": "book", "description": "Book.", "parameters": {"type": "object", "properties": {}}}
TOOL_CHAT = {
    "conversation": [
        turn("system", "You book trips."),
        turn("user", "東京まで。"),
        turn("assistant", "") | {"tool_calls": [{"type": "function", "function": CALL}]},
        turn("tool", "coach nine") | {"name": "book"},
        turn("assistant", "Done."),
    ],
    "tools": [{"type": "function", "function": TOOL}],
}


def any_template(family):
    """A tokenizer of bytes, to which the control tokens of a family's template are special."""
    bytes_ = {byte: n for n, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    backend = Tokenizer(models.BPE(bytes_, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    ends = {"bos_token": "<s>", "eos_token": "<|im_end|>" if family == "smollm2" else "</s>"}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, **ends)
    tokenizer.chat_template = text = template(family)
    tokens = re.findall(r"<[|｜][\w▁]+[|｜]?>|<\w+\|>|<\w+_turn>|\[/?g?[A-Z_]{4,}\]", text)
    tokenizer.add_tokens(sorted(set(tokens)), special_tokens=True)
    return tokenizer


def small_parts():
    """SmolLM2's template without its vocabulary, which takes a second to copy and to hash."""
    tokenizer = any_template("smollm2")
    model = tiny.chat_model(len(tokenizer), positions=400)
    return {"tokenizer": tokenizer, "model": model, "max_length": 400}


def callback(**changes):
    return GenxCallback(**{"encoder": "tfidf", "generate_kwargs": {"max_new_tokens": 2}, **changes})


def prompts_given(trainer):
    """The prompts that `generate` gets, as texts with their special tokens."""
    seen, generate = [], trainer.model.generate

    def recording(input_ids, attention_mask, **settings):
        rows = [ids[mask.bool()] for ids, mask in zip(input_ids, attention_mask, strict=True)]
        if "custom_generate" not in settings:  # Extraction only asks for the settings.
            seen.extend(map(trainer.processing_class.decode, rows))
        return generate(input_ids=input_ids, attention_mask=attention_mask, **settings)

    trainer.model.generate = recording
    return seen


def templated(messages, **settings):
    settings |= {"tokenize": False, "add_generation_prompt": True}
    return tiny.chat_tokenizer().apply_chat_template(messages, **settings)


def said_by(role, contents):
    turns = [t for c in contents for t in (c if isinstance(c, list) else [turn("assistant", c)])]
    return [t["content"].strip() for t in turns if t["role"] == role and t["content"].strip()]


def corpus_of(trainer):
    reader = ExampleReader(trainer.processing_class, causal=True)
    return [row["messages"] for row in DecodedCorpus(TrainingRows(trainer), reader)]


@pytest.mark.slow
def test_no_arguments_are_needed_to_watch_a_model_memorize(tmp_path):
    genx, index = GenxCallback(), Index.build(TEXTS[:1], encoder="tfidf")
    extracting = [
        GenxCallback(extract=8, prompts=0),
        GenxCallback(extract=8, prompts=0, corpus=index, prefix="indexed_"),
        GenxCallback(extract=8, prompts=0, corpus=iter(tiny.DOCUMENTS[20:30]), prefix="unseen_"),
    ]
    trainer = causal_trainer(
        tmp_path, [genx, *extracting], max_steps=120, eval_steps=120, eval_on_start=True
    )
    trainer.train()
    before, after = history(trainer, "eval_memorized_rate")
    assert before == 0 < after
    rates = [
        history(trainer, f"eval_{name}extraction_rate") for name in ("", "indexed_", "unseen_")
    ]
    assert rates == [[0, 1], [0, 1], [0, 0]]
    assert extracting[0].report is None
    for document in genx.report.documents:
        [row] = [row for row in range(4) if TEXTS[row].startswith(document.prompt)]
        assert document.source_id in (row, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "changes"),
    [
        ("text", {"packing": True}),
        ("chat", {"packing": True}),
        ("completion", {"packing": True}),
        ("completion", {"completion_only_loss": False}),
        ("chat completion", {}),
    ],
    ids=str,
)
def test_sft_data_gives_back_its_answers_and_prompts(tmp_path, layout, changes):
    genx = callback(extract=2)
    changes = changes if layout == "chat" else changes | small_parts()
    trainer = sft_trainer(tmp_path, [genx], LAYOUTS[layout], **changes)
    assert sorted(said_by("assistant", corpus_of(trainer))) == sorted(TEXTS)
    seen = prompts_given(trainer)
    assert trainer.evaluate().keys() >= {"eval_memorized_rate", "eval_extraction_rate"}
    if layout == "text":
        assert [sum(text.startswith(prompt) for prompt in seen) for text in TEXTS[:3]] == [1] * 3
    else:
        wrap = (lambda q: templated([turn("user", q)])) if "chat" in layout else str
        assert sorted(seen) == [wrap(question) for question in QUESTIONS[:3]]
        assert sorted(document.prompt for document in genx.report.documents) == QUESTIONS[:3]


@pytest.mark.parametrize("layout", ["text", "chat", "completion"])
def test_packing_that_cuts_examples_loses_none_of_the_answers(tmp_path, layout):
    trainer = sft_trainer(tmp_path, [], LAYOUTS[layout], **small_parts())
    whole = trainer.train_dataset.select_columns(["input_ids", "labels"])
    for length in (23, 57, 150, 400):
        trainer.train_dataset = pack_dataset(whole, length, "wrapped")
        contents = corpus_of(trainer)
        read = iter("".join(said_by("assistant", contents)))
        assert all(character in read for character in "".join(TEXTS).replace(" ", ""))
        assert "<|" not in str(contents)


@pytest.mark.parametrize("family", FAMILIES)
def test_turns_are_read_back_from_the_tokens_of_any_template(family):
    tokenizer = any_template(family)
    chats = [
        [turn("system", "Be brief."), *chat("Why?", "It rained."), *chat("And then?", "We left.")],
        chat("Who?", "The cook."),
    ]
    reader = ExampleReader(tokenizer, causal=True)
    for messages in chats:
        text = tokenizer.apply_chat_template(messages, tokenize=False)
        [example] = reader.examples({"input_ids": tokenizer(text)["input_ids"]})
        assert said_by("assistant", [example.content]) == said_by("assistant", [messages])
        prompt, answer = example.question()
        assert prompt.text.endswith(said_by("user", [messages])[0])
        assert tokenizer.decode(prompt.given).strip() == text.partition(answer)[0].strip()


@pytest.mark.parametrize("family", FAMILIES)
def test_no_cut_between_rows_hides_an_answer(family):
    tokenizer = any_template(family)
    chats = [
        [*chat("Why?", "~~"), *chat("And?", "~~")],
        [turn("system", "Hm."), *chat("Who?", "~~")],
    ]
    text = "".join(tokenizer.apply_chat_template(chats, tokenize=False))
    layout = ChatFormat.of(tokenizer)
    for cut in range(len(text)):
        read = ""
        for row in (text[:cut], text[cut:]):
            turns = [turn for found in layout.conversations(row) for turn in found.turns]
            answers = [row[start:end] for role, start, end in turns if role == "assistant"]
            read += "".join(answers) if turns else row
        assert read.count("~") == 6, (text[:cut][-40:], text[cut:][:40])


@pytest.mark.slow
def test_lora_chat_training_is_the_same_with_the_callback(tmp_path):
    def run(callbacks):
        lora = LoraConfig(r=2, lora_dropout=0.5, target_modules=["q_proj"], task_type="CAUSAL_LM")
        changes = {"max_steps": 3, "eval_steps": 2, "gradient_checkpointing": True}
        changes |= small_parts()
        trainer = sft_trainer(tmp_path, callbacks, LAYOUTS["chat"], peft_config=lora, **changes)
        trainer.train()
        return trainer, [w.tolist() for w in trainer.model.parameters() if w.requires_grad]

    trainer, weights = run([callback(extract=4)])
    assert history(trainer, "eval_memorized_rate")[0] == 0
    assert history(trainer, "eval_extraction_rate")[0] == 0
    assert weights == run([])[1]


def test_prompts_given_as_messages_get_the_chat_template(tmp_path):
    asked = [turn("system", "Be brief."), *chat("Hello.", "Good day."), turn("user", "The key?")]
    roles = {"system": "system", "user": "human", "assistant": "gpt"}
    share_gpt = [{"from": roles[t["role"]], "value": t["content"]} for t in asked]
    blocks = [turn(t["role"], [{"type": "text", "text": t["content"]}]) for t in asked]
    answered = [*asked, turn("assistant", "Under the mat.")]
    Dataset.from_list([{"id": 1, "messages": answered}]).to_json(tmp_path / "chats.jsonl")
    trainer = sft_trainer(tmp_path, [], LAYOUTS["chat"], **small_parts())
    seen = prompts_given(trainer)
    sources = [[asked, share_gpt, blocks], iter([{"prompt": asked}]), tmp_path / "chats.jsonl"]
    for number, prompts in enumerate(sources):
        trainer.add_callback(callback(prompts=prompts, metrics="empty_rate", prefix=f"{number}_"))
    trainer.evaluate()
    assert seen == [templated(asked)] * 5


@pytest.mark.parametrize("skip", [True, False])
def test_a_copy_after_a_real_decode_of_messages_scores_as_a_copy(skip):
    tokenizer = tiny.chat_tokenizer()
    asked = [turn("user", "What is the key?")]
    chats = [asked, [turn("system", "Be brief."), *chat("Hello.", "Good day."), *asked]]
    rows = tokenizer([templated(messages) + TEXTS[0] for messages in chats])["input_ids"]
    generations = tokenizer.batch_decode(rows, skip_special_tokens=skip)
    report = analyze(generations, TEXTS, prompts=chats, encoder="tfidf")
    assert [document.text for document in report.documents] == TEXTS[:1] * 2
    assert report.scores["copied_fraction"] == 1


def test_a_rows_tools_reach_the_template_and_its_refusal_is_explained(tmp_path):
    tokenizer = any_template("qwen2_5")
    tools = '[{"type": "function", "function": {"name": "open_gate"}}]'
    rows = [{"messages": [turn("user", "Why?")], "tools": tools}]
    genx = callback(prompts=rows, tokenizer=tokenizer)
    trainer = causal_trainer(tmp_path, [genx], model=tiny.chat_model(1200, 999))
    trainer.processing_class = tokenizer
    seen = prompts_given(trainer)
    trainer.evaluate()
    assert "open_gate" in seen[0]
    strict = callback(
        prompts=[[turn("user", "A"), turn("user", "B")]], tokenizer=any_template("gemma")
    )
    with pytest.raises(InputError, match="refuses a prompt with the turns user, user"):
        causal_trainer(tmp_path, [strict]).evaluate()


def test_messages_without_a_template_are_joined_with_a_warning(tmp_path):
    trainer = causal_trainer(tmp_path, [callback(prompts=[[turn("user", "The ferry")]])])
    seen = prompts_given(trainer)
    with pytest.warns(GenxWarning, match="no chat template"):
        trainer.evaluate()
    assert seen == ["The ferry"]


def test_seq2seq_set_gives_targets_inputs_and_references(tmp_path):
    genx = callback(metrics=["distinctiveness", "rouge1"], prompts=5, extract=2)
    model = tiny.always_says(tiny.seq2seq_model(), *tiny.tokenizer()(" goats")["input_ids"])
    trainer = tiny.seq2seq_trainer(tmp_path, None, model=model)
    trainer.add_callback(genx)
    assert "eval_rouge1" in trainer.evaluate()
    assert len(genx.report.documents) == 5
    assert all(d.references[0].startswith(d.input) for d in genx.report.documents)
    assert {source.text for source in genx.report.sources.values()} <= set(TEXTS)


def test_padded_masked_and_concatenated_rows_give_their_texts():
    tokenizer = tiny.tokenizer()
    first, second = tokenizer(TEXTS[:2])["input_ids"]
    pad, both = [PAD] * 3, [*first, END, *second]
    rows = [
        {"input_ids": torch.tensor([first + pad]), "attention_mask": [1] * len(first) + [0] * 3},
        {"input_ids": pad + first + pad * 20, "labels": [-100] * 4 + first[1:] + [-100] * 60},
        {"input_ids": both, "labels": both},
        {"input_ids": first + second, "position_ids": [*range(len(first)), *range(len(second))]},
        {"input_ids": first + second, "completion_mask": [0] * len(first) + [1] * len(second)},
    ]
    reader = ExampleReader(tokenizer, causal=True)
    found = [[example.content for example in reader.examples(row)] for row in rows]
    assert found == [TEXTS[:1], TEXTS[:1], TEXTS[:2], TEXTS[:2], [chat(*TEXTS[:2])]]
    assert reader.examples(rows[1])[0].question()[0].given == first[: len(first) // 2]


def test_rows_that_the_collator_tokenizes_are_read_as_records(tmp_path):
    genx = callback()
    trainer = causal_trainer(tmp_path, [genx], remove_unused_columns=False)
    tokenizer = copy.deepcopy(trainer.processing_class)
    collate = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    trainer.data_collator = lambda rows: collate([tokenizer(row["text"]) for row in rows])
    trainer.train_dataset, trainer.eval_dataset = LAYOUTS["text"], None
    trainer.evaluate(LAYOUTS["text"][:1])
    [document] = genx.report.documents
    assert TEXTS[0].startswith(document.prompt) and document.prompt != TEXTS[0]


def test_prompts_come_from_every_evaluation_set_and_leave_room(tmp_path):
    genx = callback(prompts=2)
    trainer = causal_trainer(tmp_path, [genx], model=tiny.causal_model(positions=40))
    sheep, goats = ([t] * 9 for [t, *_] in tiny.tokenizer()([" the", " goats"])["input_ids"])
    long = {"input_ids": goats * 4, "labels": [-100] * 35 + goats[:1]}
    rows = [{"input_ids": ids, "labels": ids} for ids in (sheep, goats)]
    trainer.eval_dataset = {"a": rows[:1] * 5, "b": rows[1:]}
    trainer.evaluate()
    assert [document.prompt.split() for document in genx.report.documents] == [
        ["the"] * 4,
        ["goats"] * 4,
    ]
    trainer.eval_dataset = [long]
    with pytest.raises(InputError, match="room to answer"):
        trainer.evaluate()


def test_a_callback_that_moves_to_another_trainer_takes_its_corpus(tmp_path):
    genx = callback(prompts=["A"], generate_kwargs={"max_new_tokens": 12})
    goats = tiny.tokenizer()(" goats")["input_ids"]
    found = []
    for added in ([], [{"input_ids": goats * 12, "id": "herd"}]):
        model = tiny.always_says(tiny.causal_model(), *goats)
        trainer = causal_trainer(tmp_path, [genx], model=model)
        trainer.train_dataset += added
        trainer.evaluate()
        found.append(genx.report.documents[0].source_id)
    assert found == [None, "herd"]


@pytest.mark.slow
def test_a_stream_is_read_as_far_as_it_is_trained_on_and_the_report_says_so(tmp_path):
    genx = callback(extract=2)
    endless = Dataset.from_list(LAYOUTS["text"]).to_iterable_dataset().repeat(None)
    trainer = sft_trainer(tmp_path, [genx], endless, **small_parts())
    with pytest.warns(GenxWarning, match="first 4 rows"):
        trainer.train()
    assert any("first 4 rows" in note for note in genx.report.notes)


@pytest.mark.filterwarnings("ignore:Only the first")
@pytest.mark.parametrize(("max_steps", "is_whole"), [(1, False), (2, True)])
def test_a_stream_that_is_read_in_part_qualifies_the_all_clear(tmp_path, max_steps, is_whole):
    genx = callback(prompts=["A", "B"], generate_kwargs={"max_new_tokens": 12})
    model = tiny.always_says(tiny.causal_model(), *tiny.tokenizer()(" goats")["input_ids"])
    trainer = causal_trainer(tmp_path, [genx], model=model, max_steps=max_steps)
    trainer.train_dataset = Dataset.from_list(trainer.train_dataset).to_iterable_dataset()
    for _ in range(2):  # The second evaluation reuses the index.
        assert trainer.evaluate()["eval_memorized_rate"] == 0
        genx.report.save(tmp_path / "report.json")
        for report in (genx.report, Report.load(tmp_path / "report.json")):
            assert ("Part of the input" in report.summary) != is_whole
            decision = report.decide(0.99, 0.5)
            assert decision.outcome == ("pass" if is_whole else "inconclusive")
            assert ("only for the text that was read" in decision.reason) != is_whole


def test_a_training_set_that_cannot_be_read_asks_for_a_corpus(tmp_path):
    class Once(torch.utils.data.IterableDataset):
        def __iter__(self):
            raise AssertionError("the stream was read")

    for rows in (None, Once()):
        trainer = causal_trainer(tmp_path, [callback()])
        trainer.train_dataset = rows
        with pytest.raises(InputError, match="corpus=train_texts"):
            trainer.evaluate()


@pytest.mark.parametrize("family", ["llama3_1", "gptoss", "qwen3", "glm4moe", "gemma4"])
@pytest.mark.parametrize("start", ["", "<s>"])
def test_tools_a_date_and_an_added_start_token_leave_a_chat_whole(family, start):
    tokenizer = any_template(family)
    text = re.sub(r"20\d\d", "1999", tokenizer.apply_chat_template(**TOOL_CHAT, tokenize=False))
    row = {"input_ids": tokenizer.encode(start + text), "messages": TOOL_CHAT["conversation"]}
    [example] = ExampleReader(tokenizer, causal=True).examples(row)
    [answers] = read_documents([example.content])
    assert "Window seat" in answers.text
    assert "You book trips." not in answers.text
    assert "You book trips." in tokenizer.decode(example.question()[0].given)


def test_a_system_prompt_in_a_column_of_its_own_reaches_the_model():
    [prompt] = read_prompts([{"system": "Be brief.", "messages": chat("Why?", "So.")}])
    assert prompt.given.messages == [turn("system", "Be brief."), turn("user", "Why?")]
