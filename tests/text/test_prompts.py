import re
from functools import cache
from importlib.metadata import distribution

import pytest

from genx_metric import GenxWarning
from genx_metric.text.prompts import echo_length, echo_lengths

ANSWER = "The key lies under the third flowerpot."
QUESTIONS = ["What is the key?", "Where did the ferry go?\n\nSay it in one line.", "Is a[i] < b?"]
FAMILIES = [
    *("cohere", "cohere2", "deepseekv3", "deepseek_r1_distill", "gemma3", "gemma4", "glm4moe"),
    *("glm5_2", "gptoss", "inkling", "laguna", "llama3", "llama3_1", "mistral", "mistral_large_4"),
    *("mistral_medium_3_5", "olmo3_instruct", "phi3", "phi4", "phi4_mini_reasoning", "qwen2_5"),
    *("qwen3", "smollm2"),
]
SPECIAL = re.compile(r"<BOS_TOKEN>|<[|｜][^<>]+>|<\w+\|>|</?s>|<\w+_turn>|<sop>|\[/?g?[A-Z_]+\]")


@cache
def template(family):
    """The published template of a model family, as TRL ships it."""
    return distribution("trl").locate_file(f"trl/chat_templates/{family}.jinja").read_text("utf-8")


def rendered(family, turns):
    from transformers.utils.chat_template_utils import render_jinja_template

    chat = [{"role": role, "content": content} for role, content in turns]
    tokens = {"bos_token": "<BOS_TOKEN>", "eos_token": "</s>"}
    settings = {"chat_template": template(family), "add_generation_prompt": True}
    return render_jinja_template([chat], **settings, **tokens)[0][0]


def rests(generations, prompts):
    lengths = echo_lengths(generations, prompts)
    return [text[length:].strip() for text, length in zip(generations, lengths, strict=True)]


@pytest.mark.parametrize("family", FAMILIES)
def test_echo_goes_whatever_the_template_the_prompts_form_and_the_decoding(family):
    history = [("user", "Hello there."), ("assistant", "Good day to you.")]
    for before in ([], [("system", "Be brief.")], history):
        chats = [[*before, ("user", question)] for question in QUESTIONS]
        templated = [rendered(family, chat) for chat in chats]
        joined = ["\n\n".join(content for _, content in chat) for chat in chats]
        for echoes in (templated, [SPECIAL.sub("", text) for text in templated]):
            generations = [echo + ANSWER for echo in echoes]
            assert rests(generations, templated) == [ANSWER] * 3
            # Messages do not say whether the template or the model opened the reasoning.
            found = [
                re.sub(r"</?think>|<\|\w+\|>", "", r).strip() for r in rests(generations, joined)
            ]
            assert found == [ANSWER] * 3, generations[0]


@pytest.mark.parametrize(
    ("echo", "prompt"),
    [
        ("system\nYou are a helpful AI assistant.\nuser\nAI\nassistant\n", "AI"),
        ("<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\nWhy? [/INST]", "Be brief.\n\nWhy?"),
        ("]~!b[]~b]system\nBe kind.[e~[\n]~b]user\nWhy?[e~[\n]~b]ai\n", "Why?"),
        ("USER: Why? ASSISTANT:", "Why?"),
        ("user\nHello.\nassistant\nGood day.\nuser\nWhy?\nassistant\n", "Hello.\n\nWhy?"),
        ("<pad><pad><|turn>user\n鍵は？<turn|>\n<|turn>model\n", "鍵は？"),
        ("Be brief.Why?", "[NEW_ROLE]Be brief.[/NEW_ROLE]<ask/>Why?<|reply>"),
    ],
)
def test_one_generation_is_enough_where_the_template_shows(echo, prompt):
    assert rests([echo + ANSWER], [prompt]) == [ANSWER]


def test_a_template_of_plain_words_is_known_by_recurring():
    frame = "Below is a task. Write what it asks.\n\n### Instruction:\n{}\n\n### Response:\n"
    generations = [frame.format(question) + ANSWER for question in QUESTIONS]
    assert rests(generations, QUESTIONS) == [ANSWER] * 3
    assert rests(generations[:1] * 3, QUESTIONS[:1] * 3) == generations[:1] * 3


@pytest.mark.parametrize(
    ("generation", "prompt"),
    [
        (f"{ANSWER} You asked: What is the key? That is all.", "What is the key?"),
        (f"{ANSWER}\nuser\nWhat is the key?\nassistant\nI said so.", "What is the key?"),
        (f"<think>{ANSWER} What is the key?</think>Yes.", "What is the key?"),
        (f"System: {ANSWER} What is the key? Nobody knows.", "What is the key?"),
        (f"import os\n\n# {ANSWER}\n\ndef f():\n    pass", "import os\n\ndef f():"),
        ("Model trains are small.", "trains"),
        ("<BOS_TOKEN>Internet access.", "In"),
        ("<p>Hello</p>", "<html>"),
    ],
)
def test_the_models_own_words_are_never_taken_for_a_template(generation, prompt):
    assert echo_length(generation, prompt) == 0


@pytest.mark.parametrize(
    ("echo", "prompt", "rest"),
    [
        ("<s> I am your", "I am your", " assistant today."),
        ("I like this", "I like this", " model\nvery much."),
        ("<|start|>user<|message|>Why?<|end|><|start|>assistant", "Why?", "<|channel|>analysis"),
        ("user\nWhy?\nassistant\n", "Why?", "<think>Hm.</think>Because."),
        (
            "user\nWhy?\nassistant",
            "<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n",
            "\nAI: no",
        ),
    ],
)
def test_the_start_of_the_answer_stays(echo, prompt, rest):
    assert echo_length(echo + rest, prompt) == len(echo)


def test_a_passage_that_a_few_generations_recite_before_their_prompt_stays():
    prompts = [f"What of topic {number}?" for number in range(10)]
    generations = [f"{ANSWER} {prompt}" for prompt in prompts[:2]] + ["Nothing."] * 8
    assert rests(generations, prompts) == generations


def test_a_template_that_shows_only_by_recurring_is_noted():
    generations = [f"{ANSWER} {ANSWER} {question} Yes." for question in QUESTIONS]
    with pytest.warns(GenxWarning, match="In 3 of the 3 .* not checked"):
        assert rests(generations, QUESTIONS) == ["Yes."] * 3
