"""A row's chat as the messages that a chat template takes, whatever its layout.

`chat.py` says what each turn holds. This joins the turns of several columns, and a prompt or an
answer that stands beside them as a string.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from genx_metric.inputs.chat import (
    ASSISTANT,
    CALL,
    KINDS_READ,
    METADATA,
    OTHER,
    REASONING,
    RESULT,
    SYSTEM,
    USER,
    as_chat,
    call_arguments,
    chat_parts,
    is_turn,
    speaker_of,
    turn_pieces,
)
from genx_metric.inputs.column_names import Meaning, is_system_prompt_name, meaning, normal_name
from genx_metric.inputs.columns import ABSENT, ColumnNames, find_paths
from genx_metric.inputs.fields import SEPARATOR, Part
from genx_metric.inputs.nested import from_json, from_printed, is_prose, leaves, plain
from genx_metric.inputs.table import Row
from genx_metric.text.cleaning import replace_surrogates

Message = dict[str, Any]

CALLS_AS_TEXT = "calls_as_text"
"""The key under which a message has its tool calls as JSON, if they came in another layout."""
_REJECTED = ("rejected", "non_preferred", "dispreferred")
_ORDER = {"prompt": 0, "calls": 2, "answer": 2}


@dataclass(frozen=True)
class Chat:
    """Messages, and keywords for the chat template, such as `tools`."""

    messages: list[Message]
    settings: Mapping[str, object] = field(default_factory=dict)

    def parts(self, side: str) -> list[Part]:
        """The texts of the turns that `KINDS_READ` lists for this side."""
        turns = [{k: v for k, v in m.items() if k != CALLS_AS_TEXT} for m in self.messages]
        return chat_parts(turns, "messages", "A chat", KINDS_READ[side], set())


class _Cell(NamedTuple):
    name: str
    meaning: Meaning
    value: Any
    turns: Sequence[Any] | None


def read_chat(row: Row, column: ColumnNames | None = None) -> Chat | None:
    """A row's chat, without a rejected answer. None if no column has turns.

    >>> row = {"prompt": "Why?", "chosen": [{"from": "gpt", "value": "So."}]}
    >>> read_chat(Row(row, "row 0")).messages
    [{'role': 'user', 'content': 'Why?'}, {'role': 'assistant', 'content': 'So.'}]
    """
    record = row.value if isinstance(row.value, Mapping) else {"messages": row.value}
    every = list(_cells(record))
    if column is None or record is not row.value:
        cells = [cell for cell in every if cell.meaning.kind != "system"]
        cells.sort(key=lambda cell: (_ORDER.get(cell.meaning.kind, 1), cell.meaning.rank))
    else:
        cells = _named_cells(row, column)
    if not any(cell.turns for cell in cells):
        return None
    named = {cell.name: cell.value for cell in reversed(every)}
    system = system_prompt(named)
    # In OpenAI's Responses API, `instructions` are the system prompt of an `input`.
    if named.get("input") and isinstance(named.get("instructions"), str):
        system = system or named["instructions"]
        cells = [cell for cell in cells if cell.name != "instructions"]
    messages = _joined(cells, row.place)
    if system and not (messages and messages[0]["role"] == SYSTEM):
        messages.insert(0, {"role": SYSTEM, "content": system})
    return Chat(messages, _template_settings(named)) if messages else None


def system_prompt(record: Mapping[str, Any]) -> str:
    """The system prompt that a row has in a column of its own, as a string, blocks or parts."""
    for name, value in record.items():
        if is_system_prompt_name(name):
            given = plain(value)
            turn = given if isinstance(given, Mapping) else {"content": given}
            pieces = turn_pieces({**turn, "role": SYSTEM}, name, frozenset())
            if text := "\n".join(v for k, v in pieces if k == SYSTEM and isinstance(v, str)):
                return replace_surrogates(text)
    return ""


def is_rejected(name: object) -> bool:
    """Whether preference tuning teaches a model not to give the answer in this column."""
    return any(word in normal_name(name) for word in _REJECTED)


def _cell(name: str, found: Meaning, value: Any) -> _Cell:
    value = plain(value)
    restored = from_printed(value) if isinstance(value, str) else value
    turns = as_chat([restored] if is_turn(restored) else restored)
    is_response = turns and found.kind == "options"  # Its `choices` or `candidates`.
    return _Cell(name, Meaning("answer", True) if is_response else found, value, turns)


def _cells(record: Mapping[str, Any]) -> Iterator[_Cell]:
    """A record's cells. One that holds a request, with turns in it, gives its own cells."""
    for name, value in record.items():
        if value is None or is_rejected(name):
            continue
        cell = _cell(name, meaning(name), value)
        inner = from_json(cell.value)
        if isinstance(inner, Mapping) and not cell.turns and cell.meaning.kind != "meta":
            nested = list(_cells(inner))
            if any(own.turns for own in nested):
                yield from nested
                continue
        yield cell


def _named_cells(row: Row, column: ColumnNames) -> list[_Cell]:
    """The cells that the caller named. The last of several is the answer."""
    paths = [path for found in find_paths(list(row.value), column).values() for path in found]
    cells: list[_Cell] = []
    for path in paths:
        if (value := path.get(row)) is not ABSENT:
            side = Meaning("answer" if path is paths[-1] and len(paths) > 1 else "prompt", True)
            cell = _cell(path.name, side, value)
            is_record = isinstance(cell.value, Mapping) and not cell.turns
            cells += _cells(cell.value) if is_record else [cell]
    return cells


def _joined(cells: Sequence[_Cell], place: str) -> list[Message]:
    """The turns of all columns, and the strings that say what those leave out."""
    columns = [_messages(cell.turns, place) for cell in cells if cell.turns]
    roles = {message["role"] for own in columns for message in own}
    said = SEPARATOR.join(text for own in columns for m in own for text in leaves(m["content"]))
    question = _strings(cells, ("prompt", "options"), or_prose=USER not in roles)
    if USER in roles:
        question = [text for text in question if text.strip() not in said]
    messages: list[Message] = []
    for own in filter(None, columns):
        start = next((n for n, message in enumerate(own) if message["role"] != SYSTEM), len(own))
        # A later column may repeat the conversation so far.
        if own[0] in messages[:2] and start < len(own) and own[start]["role"] != ASSISTANT:
            messages = max(messages, own, key=len)
        elif own != messages[-len(own) :]:
            messages += [message for message in own[:start] if message not in messages]
            is_answer = start < len(own) and own[start]["role"] == ASSISTANT
            if question and is_answer and not _awaits_answer(messages):
                messages.append({"role": USER, "content": SEPARATOR.join(question)})
                question = []
            messages += own[start:]
    answer = _strings(cells, ("answer",), or_prose=ASSISTANT not in roles and USER in roles)
    if question and not _awaits_answer(messages) and (USER not in roles or answer):
        messages.append({"role": USER, "content": SEPARATOR.join(question)})
    if answer and _awaits_answer(messages):
        messages.append({"role": ASSISTANT, "content": SEPARATOR.join(answer)})
    return messages


def _awaits_answer(messages: Sequence[Message]) -> bool:
    return bool(messages) and messages[-1]["role"] not in (SYSTEM, ASSISTANT)


def _strings(cells: Sequence[_Cell], kinds: Sequence[str], *, or_prose: bool) -> list[str]:
    """The texts of one side. With `or_prose`, columns that take no side can stand in for it."""

    def texts(wanted: Sequence[str]) -> list[str]:
        return [
            text
            for _, found, value, turns in cells
            if found.kind in wanted and not turns
            for text in leaves(value)
            if found.is_text or is_prose(text)
        ]

    return texts(kinds) or (texts(("text", "unknown")) if or_prose else [])


def _messages(turns: Sequence[Any], place: str) -> list[Message]:
    messages: list[Message] = []
    unanswered: list[Message] = []
    is_open = False
    for turn in turns:
        pieces = [piece for piece in turn_pieces(turn, place, KINDS_READ["all"]) if piece[1]]
        # The Responses API lists the reasoning, text and calls of one turn as items of their own,
        # and ShareGPT its calls.
        is_item = not speaker_of(turn)[0] or speaker_of(turn)[1] == CALL
        if (message := _as_it_is(turn, pieces)) is None:
            new = list(_converted(speaker_of(turn)[1], pieces, unanswered))
        else:
            new = [message]
            unanswered[:] = message.get("tool_calls") or ()
        last = messages[-1] if messages else {}
        if new and (is_open or is_item) and new[0]["role"] == last.get("role") == ASSISTANT:
            first = new.pop(0)
            calls = [*last.get("tool_calls", ()), *first.get("tool_calls", ())]
            content = "\n".join([*leaves(last["content"]), *leaves(first["content"])])
            last |= first | {"content": content} | (_calling(calls) if calls else {})
        messages += new
        is_open = is_item
    return messages


def _as_it_is(turn: Any, pieces: Sequence[tuple[str, Any]]) -> Message | None:
    """A turn with the role and content that templates know. None if they could not read it."""
    speaker, kind = speaker_of(turn)
    # Arrow gives each turn the keys of all, and templates ask whether a key is there.
    message = {key: plain(value) for key, value in turn.items() if value is not None}
    content = message.pop("value", message.get("content", message.pop("text", "")))
    kinds = {piece[0] for piece in pieces} - {kind, OTHER, METADATA}
    if not speaker or kind == CALL or "parts" in message or "function_call" in message:
        return None
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, Mapping) else part for part in content]
        if all(isinstance(text, str) for text in texts):
            content = "\n".join(map(str, texts))
        elif (kinds or not all(map(_has_type, content))) and "tool_calls" not in message:
            return None
    message.pop("from", None)
    keeps_name = kind == OTHER or speaker in ("developer", "ipython")
    role = speaker if keeps_name else "tool" if kind == RESULT else kind
    return {**message, "role": role, "content": content}


def _has_type(part: Any) -> bool:
    return not isinstance(part, Mapping) or bool(part.get("type"))


def _converted(
    kind: str, pieces: Sequence[tuple[str, Any]], unanswered: list[Message]
) -> Iterator[Message]:
    """A turn's results, each as a tool's message, and then the rest of it as one."""
    by_kind: dict[str, list[Any]] = {}
    for own, value in pieces:
        by_kind.setdefault(own, []).append(value)
    for result in by_kind.get(RESULT, ()):
        message: Message = {"role": "tool", "content": _result_text(result)}
        if unanswered and isinstance(call := unanswered.pop(0), Mapping):
            known = {"tool_call_id": call.get("id"), "name": call.get("function", call).get("name")}
            message |= {key: value for key, value in known.items() if value}
        yield message
    role = kind if kind in (USER, SYSTEM) else ASSISTANT
    message = {"role": role, "content": "\n".join(leaves(by_kind.get(role)))}
    if reasoning := SEPARATOR.join(leaves(by_kind.get(REASONING))):
        message["reasoning_content"] = reasoning
    given = [from_json(value) for value in by_kind.get(CALL, ())]
    calls = [call for own in given for call in (own if isinstance(own, list) else [own])]
    if calls and all(isinstance(call, Mapping) and call.get("name") for call in calls):
        message |= _calling(list(map(_tool_call, calls)))
        unanswered += message["tool_calls"]
    elif calls:  # No JSON, so the model wrote them as text.
        texts = (own if isinstance(own, str) else _json(own) for own in by_kind[CALL])
        message["content"] = "\n".join(filter(None, [message["content"], *texts]))
    if message["content"] or len(message) > 2:
        yield message


def _tool_call(call: Mapping[str, Any]) -> Message:
    function = {"name": call["name"], "arguments": call_arguments(call)}
    name = call.get("call_id") or call.get("id")
    return {"type": "function", "function": function} | ({"id": name} if name else {})


def _calling(calls: list[Message]) -> Message:
    functions = [call.get("function", call) for call in calls]
    return {"tool_calls": calls, CALLS_AS_TEXT: _json(functions if calls[1:] else functions[0])}


def _result_text(result: Any) -> str:
    if isinstance(result, Mapping):  # Gemini wraps it, beside the function's name.
        result = result.get("functionResponse") or result.get("function_response") or result
        result = result.get("response", result) if "name" in result else result
    return result if isinstance(result, str) else _json(result)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _template_settings(record: Mapping[str, Any]) -> dict[str, Any]:
    """A row's keywords for the chat template, in the columns where TRL looks for them."""
    settings = dict(from_json(record.get("chat_template_kwargs")) or {})
    if tools := from_json(record.get("tools")):
        is_listed = isinstance(tools, list)
        settings["tools"] = [own for tool in tools for own in _tools(tool)] if is_listed else tools
    return settings


def _tools(tool: Any) -> list[Any]:
    """Gemini declares several functions in one tool."""
    given = tool if isinstance(tool, Mapping) else {}
    declared = given.get("functionDeclarations") or given.get("function_declarations")
    return [{"type": "function", "function": own} for own in declared] if declared else [tool]
