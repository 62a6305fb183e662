"""Prompts, given as texts or as messages, and the tokens that a model gets for them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jinja2 import TemplateError

from genx_metric.errors import InputError, warn
from genx_metric.inputs import DEFAULT_LIMITS, Document, read_documents
from genx_metric.inputs.chat import as_chat
from genx_metric.inputs.field_names import meaning
from genx_metric.inputs.nested import from_json, from_printed, plain
from genx_metric.inputs.roles import get_role, normal_name
from genx_metric.inputs.sources import open_table
from genx_metric.text.cleaning import replace_surrogates

Message = dict[str, Any]

_TEMPLATE_ROLES = {
    **dict.fromkeys(("gpt", "chatgpt", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("human", "prompter"), "user"),
    **dict.fromkeys(("observation", "function", "function_response"), "tool"),
}


@dataclass(frozen=True)
class Chat:
    """Messages to answer, and keywords for the chat template, such as `tools`."""

    messages: list[Message]
    settings: Mapping[str, object] = field(default_factory=dict)


class Prompt(NamedTuple):
    """What a report shows of a prompt, and what the model gets."""

    text: str
    given: str | Chat | list[int]


def read_prompts(source: object) -> list[Prompt]:
    """The prompts of any source of texts. A chat's last answers are left out."""
    source = list(source) if isinstance(source, Iterator) else source
    documents = list(read_documents(source, role="prompts"))
    if not documents:
        raise InputError("There are no prompts. Pass a list with one text or more.")
    rows: list[object] = [None] * len(documents)
    if any(document.fields for document in documents):
        table = open_table(source, get_role("prompts"), DEFAULT_LIMITS)
        rows = [row.value for part in table.parts() for row in part.all_rows()]
    pairs = zip(documents, rows, strict=True)
    return [Prompt(found.text, _chat_of(row, found) or found.text) for found, row in pairs]


def as_messages(value: object) -> list[Message] | None:
    """The turns of a chat with the keys and roles that templates know; None if it is no chat."""
    turns = as_chat(from_printed(value) if isinstance(value, str) else plain(value))
    return None if turns is None else list(map(_message, turns))


def prompt_ids(tokenizer: Any, prompt: str | Chat, *, causal: bool = True) -> list[int]:
    """A prompt's tokens. A chat's end with the header of the assistant's turn."""
    if isinstance(prompt, str):
        return _opening(tokenizer, prompt) if causal else tokenizer(prompt)["input_ids"]
    settings = {"add_generation_prompt": True, **prompt.settings, "tokenize": False}
    try:
        text = tokenizer.apply_chat_template(prompt.messages, **settings)
    except (TemplateError, TypeError) as error:
        roles = ", ".join(message["role"] for message in prompt.messages)
        raise InputError(
            f"The tokenizer's chat template refuses a prompt with the turns {roles}: {error}. "
            "Give the prompts in the form of the training chats."
        ) from error
    return tokenizer(text, add_special_tokens=False)["input_ids"]


def encode_prompt(tokenizer: Any, prompt: Prompt, *, causal: bool) -> list[int]:
    """`prompt_ids`, also for tokens, and for a chat where the tokenizer has no template."""
    text, given = prompt
    if isinstance(given, list):
        return given
    if isinstance(given, Chat) and not tokenizer.chat_template:
        warn(
            "The prompts are messages, and the tokenizer has no chat template, so the model gets "
            "their texts joined by blank lines. Set `tokenizer.chat_template`, or pass texts."
        )
        given = text
    return prompt_ids(tokenizer, given, causal=causal)


def template_settings(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row's keywords for the chat template, in the columns where TRL looks for them."""
    settings = dict(from_json(row.get("chat_template_kwargs")) or {})
    if tools := from_json(plain(row.get("tools"))):
        settings["tools"] = tools
    return settings


def system_prompt(row: Mapping[str, object]) -> str:
    """The system prompt that a row has in a column of its own, as in ShareGPT's layout."""
    for name, value in row.items():
        is_named = normal_name(name).startswith("system") and meaning(name).kind == "system"
        if is_named and isinstance(value, str):
            return replace_surrogates(value)
    return ""


def with_system(messages: list[Any], system: str) -> list[Any]:
    """The messages after this system prompt, unless it is empty or they have their own."""
    if not system or messages[0]["role"] == "system":
        return messages
    return [{"role": "system", "content": system}, *messages]


def _chat_of(row: object, document: Document) -> Chat | None:
    settings, system = {}, ""
    if isinstance(row, Mapping) and document.fields:
        settings, system = template_settings(row), system_prompt(row)
        row = row.get(document.fields[0].name.rpartition("[")[0])
    messages = as_messages(row) or []
    while messages and messages[-1]["role"] == "assistant":
        messages.pop()
    return Chat(with_system(messages, system), settings) if messages else None


def _message(turn: Mapping[str, Any]) -> Message:
    # Arrow gives each turn the keys of all, and templates ask whether a key is there.
    message = {key: plain(value) for key, value in turn.items() if value is not None}
    role = str(message.pop("from", message.get("role"))).strip().lower()
    content = message.pop("value", message.get("content", ""))
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, Mapping) else part for part in content]
        if all(isinstance(text, str) for text in texts):
            content = "\n".join(map(str, texts))
    return {**message, "role": _TEMPLATE_ROLES.get(role, role), "content": content}


def _opening(tokenizer: Any, prompt: str) -> list[int]:
    """A prompt's ids, with one start token if the tokenizer adds it, and never its end token."""
    ids = tokenizer(prompt, add_special_tokens=False)["input_ids"]
    start = tokenizer.bos_token_id
    if not ids:
        return [token for token in (start, tokenizer.eos_token_id) if token is not None][:1]
    adds_start = tokenizer(prompt)["input_ids"][0] == start
    return [start, *ids] if adds_start and ids[0] != start else ids
