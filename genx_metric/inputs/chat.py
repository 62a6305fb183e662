"""The parts of a conversation, in the layouts of OpenAI, ShareGPT, Anthropic and Gemini."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from typing import Any

from genx_metric.errors import InputError
from genx_metric.inputs.column_names import meaning
from genx_metric.inputs.fields import SEPARATOR, Part
from genx_metric.inputs.loose_text import METADATA_WORDS, PROSE_WORDS, prose_in, standing_of
from genx_metric.inputs.nested import from_json, is_number, is_vector, leaves, plain
from genx_metric.text.excerpts import shortened

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"
CALL, RESULT, REASONING, OTHER = "tool call", "tool result", "reasoning", "other"
METADATA = "metadata"
"""Prose that a turn has under a name for metadata. Leaving it out is not reported."""
KINDS_READ = {
    "all": frozenset({USER, ASSISTANT, CALL, RESULT, REASONING, OTHER}),
    "user": frozenset({USER}),
    "assistant": frozenset({ASSISTANT}),
    "prompts": frozenset({SYSTEM, USER, ASSISTANT, RESULT}),
    "inputs": frozenset({SYSTEM, USER, ASSISTANT, CALL, RESULT}),
}
_LAST_KINDS = {KINDS_READ["prompts"]: (SYSTEM, USER), KINDS_READ["inputs"]: (SYSTEM, USER, RESULT)}
"""What a model was given ends with such a turn. Earlier answers are history, later ones gold."""

_SPEAKERS = {
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bot", "chatbot", "ai"), ASSISTANT),
    **dict.fromkeys(("user", "human", "prompter"), USER),
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("function_call", "tool_call"), CALL),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "function_response"), RESULT),
}
_CONTENT_KEYS = ("content", "value", "parts", "text")
_CALL_KEYS = (
    *("tool_calls", "function_call", "function_calls", "functionCall", "toolUse"),
    *("executableCode", "executable_code"),
)
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "thought")
_ARGUMENT_KEYS = ("arguments", "input", "args", "parameters")
_RESULT_PARTS = (
    *("functionResponse", "function_response", "toolResult"),
    *("codeExecutionResult", "code_execution_result"),
)
_RESULT_KEYS = ("content", "output", *_RESULT_PARTS)
_BODY_KEYS = frozenset({*_CONTENT_KEYS, *_CALL_KEYS, *_REASONING_KEYS})

_TurnValue = tuple[str, Any]
"""A kind of turn, and a value that is yet to be made text."""


def is_turn(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        ("role" in value and ("content" in value or "tool_calls" in value))
        or ("from" in value and "value" in value)
        or ("parts" in value and isinstance(value.get("role"), str))
    )


def is_chat(value: Any) -> bool:
    if not (isinstance(value, list | tuple) and value):
        return False
    return is_turn(value[0]) or _starts_with_item(value)


def _starts_with_item(turns: Sequence[Any]) -> bool:
    """Whether a list starts with reasoning or a call, which the Responses API gives no role."""
    label = str(turns[0].get("type")) if isinstance(turns[0], Mapping) else ""
    is_item = label == REASONING or label.endswith(("_call", "_call_output"))
    return is_item and any(is_turn(turn) or _is_call_item(turn) for turn in turns)


def _is_call_item(turn: Any) -> bool:
    return isinstance(turn, Mapping) and turn.get("type") == "function_call" and "arguments" in turn


def as_chat(value: Any) -> Sequence[Any] | None:
    """The turns of a list, which may be saved as a JSON string each; None if it is no chat."""
    if not (isinstance(value, list | tuple) and value):
        return None
    first = from_json(value[0])
    has_role = isinstance(first, Mapping) and "role" in first and not _BODY_KEYS.isdisjoint(first)
    if has_role or is_turn(first) or _starts_with_item(value):
        return [from_json(turn) for turn in value] if isinstance(value[0], str) else value
    if not isinstance(value[0], Mapping):
        return None
    if "parts" in first and any(map(is_turn, value)):
        return value
    # A response wraps each of its `choices` or `candidates`.
    key = next((key for key in ("message", "content") if is_turn(first.get(key))), None)
    is_wrapped = key and all(isinstance(own, Mapping) and is_turn(own.get(key)) for own in value)
    return [_unwrapped(own, key) for own in value] if key and is_wrapped else None


def _unwrapped(wrapper: Mapping[str, Any], key: str) -> Any:
    """A turn with the prose that stands beside it, such as the passages that ground it."""
    beside = [*_other_prose(wrapper, {key})]
    return {**wrapper[key], "beside": beside} if beside else wrapper[key]


def chat_parts(
    turns: Sequence[Any], name: str, place: str, wanted: frozenset[str], skipped: set[str]
) -> list[Part]:
    """The wanted kinds of turn. The other kinds that hold something are added to `skipped`."""
    parts, given, last_kinds = [], 0, _LAST_KINDS.get(wanted)
    for number, turn in enumerate(turns):
        for kind, value in turn_pieces(turn, place, wanted):
            if kind not in wanted:
                if value and kind != METADATA:
                    skipped.add(kind)
            elif text := _text(kind, value):
                asks = kind in (USER, SYSTEM, OTHER)
                label = f"{name}[{number}] ({kind})"
                parts.append(Part(label, "prompt" if asks else "answer", text))
                if last_kinds is None or kind in last_kinds:
                    given = len(parts)
    if given < len(parts):
        skipped.add(ASSISTANT)
    return parts[:given]


def call_text(call: Any) -> str:
    """The names and argument values of one tool call or several, and their other prose."""
    call = from_json(plain(call))
    if isinstance(call, list | tuple):
        return SEPARATOR.join(filter(None, map(call_text, call)))
    if isinstance(call, Mapping):
        if isinstance(call.get("function"), Mapping):
            call = [call_text(call["function"]), *_other_prose(call, {"function"})]
        elif call.get("name"):
            keys = [key for key in call if key in _ARGUMENT_KEYS or meaning(key).kind != "meta"]
            rest = [from_json(call[key]) for key in keys]
            call = [call["name"], rest, *_other_prose(call, {"name", *keys})]
    return SEPARATOR.join(leaves(call))


def call_arguments(call: Mapping[str, Any]) -> Any:
    """The arguments of one tool call, under any of their usual keys."""
    given = (plain(call[key]) for key in _ARGUMENT_KEYS if call.get(key) is not None)
    return from_json(next(given, {}))


def _text(kind: str, value: Any) -> str:
    if kind == CALL:
        return call_text(value)
    if kind == RESULT:
        return SEPARATOR.join(leaves(from_json(value)))
    return value if isinstance(value, str) else SEPARATOR.join(leaves(value))


def speaker_of(turn: Any) -> tuple[str, str]:
    """A turn's role in lower case, or "" if it has none, and the kind of turn that this makes."""
    given = (turn.get("role") or turn.get("from")) if isinstance(turn, Mapping) else None
    if not given and isinstance(turn, Mapping) and "parts" in turn:
        given = USER  # As Gemini takes it.
    speaker = given.strip().lower() if isinstance(given, str) else ""
    return speaker, _SPEAKERS.get(speaker, OTHER)


def turn_pieces(turn: Any, place: str, wanted: frozenset[str]) -> list[_TurnValue]:
    """All that a turn holds, by kind. Content that is no text is an error if it is `wanted`."""
    speaker, kind = speaker_of(turn)
    if not speaker and isinstance(turn, Mapping) and turn.get("type"):
        return [*_block_pieces(turn, OTHER)]  # OpenAI's Responses API lists calls among the turns.
    if not speaker and wanted >= {SYSTEM, OTHER}:  # All is read, so no role is needed.
        if not isinstance(turn, Mapping):
            return [(OTHER, turn)]
    elif kind == OTHER and not (speaker and OTHER in wanted):
        raise InputError(
            f"{place}: a turn has the role {shortened(speaker, 40)!r}. Give each the role "
            "'assistant', 'user', 'system' or 'tool', or put the text that you want in a column of "
            "its own."
        )
    content = turn.get("content", turn.get("value"))
    if len(turn) == 2 and isinstance(content, str):
        return [(kind, content)]
    # Where all of a turn is read, what has no known layout is other text.
    strict_at = place if kind in wanted and OTHER not in wanted else None
    if strict_at and _BODY_KEYS.isdisjoint(turn):
        raise _not_text(place)
    body = next((key for key in _CONTENT_KEYS if turn.get(key) is not None), None)
    content = plain(turn.get(body))
    if (
        kind in wanted
        and kind not in (CALL, RESULT)
        and type(content) is list
        and is_vector(content)
    ):
        raise _not_text(place)
    if not content and isinstance(spoken := turn.get("audio"), Mapping):
        body, content = "audio", [{**spoken, "text": spoken.get("transcript"), "transcript": None}]
    pieces: list[_TurnValue] = [
        (REASONING, turn[key]) for key in _REASONING_KEYS if _has(turn, key)
    ]
    pieces += _content_pieces(content, kind, strict_at)
    pieces += [(CALL, plain(turn[key])) for key in _CALL_KEYS if _has(turn, key)]
    for key, value in turn.items():
        if value is not None and key not in (body, "role", *_CALL_KEYS, *_REASONING_KEYS):
            other = SYSTEM if meaning(key).kind == "system" else OTHER
            pieces += [
                (METADATA if standing == METADATA_WORDS else other, text)
                for _, text, standing in prose_in(value, key, standing_of(key), "strings")
            ]
    return pieces


def _has(turn: Mapping[str, Any], key: str) -> bool:
    return key in turn and isinstance(plain(turn[key]), str | list | tuple | Mapping)


def _content_pieces(content: Any, kind: str, place: str | None) -> list[_TurnValue]:
    """A turn's text and its other blocks. What is neither is an error, if there is a `place`."""
    texts, others = list[str](), list[_TurnValue]()
    is_tool = kind in (CALL, RESULT)
    for block in content if isinstance(content, list | tuple) else [content]:
        text = block.get("text") if isinstance(block, Mapping) else block
        is_text = isinstance(text, str) or is_number(text)
        if not isinstance(block, Mapping):
            if is_text:
                texts.append(str(text))
            elif place and block is not None and not is_tool:
                raise _not_text(place)
            else:
                others.append((kind, block))
        elif is_tool and not _is_tool_block(block, is_text):
            others.append((kind, block))
        elif is_text:
            if block.get("thought") is True:
                others.append((REASONING, text))
            else:
                texts.append(str(text))
            others += _block_pieces({**block, "text": None}, kind)
        elif block is content and not block.get("type") and not place:
            others.append((kind, block))
        else:
            pieces = [piece for piece in _block_pieces(block, kind) if piece[1]]
            is_flat = not any(isinstance(value, Mapping) for value in block.values())
            is_foreign = block is content or (is_flat and any(k == OTHER for k, _ in pieces))
            if place and (text is not None or (is_foreign and not block.get("type"))):
                raise _not_text(place)
            others += pieces
    return [
        *(piece for piece in others if piece[0] == REASONING),
        (kind, "\n".join(texts)),
        *(piece for piece in others if piece[0] != REASONING),
    ]


def _is_tool_block(block: Mapping[str, Any], has_text: bool) -> bool:
    """Tell a block from a tool's own data, which may have a "type" or a "text" too."""
    label = str(block.get("type"))
    if not has_text:
        return label.startswith(("image", "tool_"))
    return label.endswith("text") or sum(value is not None for value in block.values()) == 1


def _block_pieces(block: Mapping[str, Any], speaker: str) -> Iterator[_TurnValue]:
    """What a block holds: calls, results, reasoning, and its other prose. An image has none."""
    label = str(block.get("type"))
    if label.endswith(("tool_use", "_call")):
        yield CALL, block
        return
    keys = [key for key in _CALL_KEYS if _has(block, key)]
    yield from ((CALL, block[key]) for key in keys)
    if label.endswith(("result", "_output")) or label == "None":
        for key in filter(partial(_has, block), _RESULT_KEYS):
            keys.append(key)
            yield from _content_pieces(plain(block[key]), RESULT, None)
    if is_reasoning := label in _REASONING_KEYS:
        for key in filter(partial(_has, block), _REASONING_KEYS):
            keys.append(key)
            yield from ((REASONING, text) for text in leaves(block[key]))
    kind = REASONING if is_reasoning else SYSTEM if speaker == SYSTEM else OTHER
    yield from ((kind, text) for text in _other_prose(block, {"type", *keys}))


def _other_prose(cells: Mapping[str, Any], taken: Set[str]) -> Iterator[str]:
    """Whatever its keys' names: an attached document is under `source` or `file`."""
    for key, value in cells.items():
        if value is not None and key not in taken:
            yield from (found.text for found in prose_in(value, key, PROSE_WORDS, "strings"))


def _not_text(place: str) -> InputError:
    return InputError(
        f"{place}: a turn's content is not text. Give a string, or parts that have a 'text'. "
        "Decode token ids first."
    )
