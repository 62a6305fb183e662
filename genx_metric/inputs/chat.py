"""The text of a conversation in the OpenAI or the ShareGPT layout."""

from collections.abc import Mapping, Sequence
from typing import Any

from genx_metric.errors import InputError

_ASSISTANTS = {"assistant", "gpt", "chatgpt", "model", "bot", "ai"}
_PROMPTERS = {"user", "human", "prompter", "system", "developer"}
_TOOLS = {"tool", "function", "function_call", "observation", "ipython"}


def is_turn(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        ("role" in value and "content" in value) or ("from" in value and "value" in value)
    )


def is_chat(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and is_turn(value[0])


def chat_text(turns: Sequence[Any], place: str, *, prompts: bool) -> str:
    """The assistant's turns, or for prompts those that it was given, a paragraph each."""
    wanted = _PROMPTERS if prompts else _ASSISTANTS
    texts = [_content(turn, place) for turn in turns if _speaker(turn, place) in wanted]
    return "\n\n".join(filter(None, texts))


def _speaker(turn: Any, place: str) -> str:
    given = turn.get("role", turn.get("from")) if isinstance(turn, Mapping) else None
    speaker = given.strip().lower() if isinstance(given, str) else ""
    if speaker not in _ASSISTANTS | _PROMPTERS | _TOOLS:
        raise InputError(
            f"{place}: a turn has the role {speaker[:40]!r}. Give each the role 'assistant', "
            "'user', 'system' or 'tool', or put the text that you want in a column of its own."
        )
    return speaker


def _content(turn: Mapping[str, Any], place: str) -> str:
    content = turn.get("content", turn.get("value"))
    if hasattr(content, "tolist"):
        content = content.tolist()
    if content is None and ("content" in turn or "tool_calls" in turn):
        return ""
    parts = content if isinstance(content, list) else [content]
    texts = [
        part.get("text") if isinstance(part, Mapping) else part
        for part in parts
        if not isinstance(part, Mapping) or part.get("type") is None or part.get("text") is not None
    ]
    strings = [text for text in texts if isinstance(text, str)]
    if len(strings) < len(texts):
        raise InputError(
            f"{place}: a turn's content is not text. Give a string, or parts that have a 'text'."
        )
    return "\n".join(strings)
