"""Chat templates: rendering messages, and reading the turns back out of rendered text."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from os.path import commonprefix
from typing import Any, NamedTuple

from jinja2 import TemplateError

from genx_metric.errors import InputError
from genx_metric.inputs.conversations import CALLS_AS_TEXT, Chat, Message
from genx_metric.text.cleaning import replace_surrogates

_STAND_IN = re.compile(r"Turn\d")
_BROKEN_TOKEN = re.compile(r"[<\[][^<>\[\]]*\Z")
_FIRST_MARKS = re.compile(r".*[>\]](?=.*\n)|.+(?=\n)")
"""A first line, up to its last control token if it has one."""
_DIRECTIVES = "aAbBcdDeFHIjmMpSTuwxXyY"
_OTHER_TIME = timedelta(days=400, hours=13, minutes=1, seconds=1)
"""So much earlier, every part of a date differs."""
_TOOL = {
    "type": "function",
    "function": {
        "name": "tool",
        "description": "A tool.",
        "parameters": {"type": "object", "properties": {}},
    },
}


class TemplateClock:
    """The day for templates that write it into the prompt, by calling `strftime_now`."""

    def __init__(self, given: date | str | None = None) -> None:
        self.is_given, self.was_read = given is not None, False
        try:
            self._now = datetime.now() if given is None else datetime.fromisoformat(str(given))
        except ValueError:
            raise InputError(
                f"`template_date` is {given!r}. It must be a date such as 2025-03-31."
            ) from None

    def render(self, tokenizer: Any, chat: Chat) -> str:
        """A chat as on this day. `was_read` records whether that has changed any text."""
        named = (chat.settings.get(key) for key in ("chat_template", "tools"))
        if "strftime_now" not in f"{tokenizer.chat_template}{chat.settings.get('chat_template')}":
            return render_chat(tokenizer, chat)
        template = tokenizer.get_chat_template(*named)

        def on(day: datetime) -> str:
            settings = {**chat.settings, "chat_template": _clock_macro(day) + template}
            return render_chat(tokenizer, replace(chat, settings=settings))

        text = on(self._now)
        self.was_read = self.was_read or text != on(self._now - _OTHER_TIME)
        return text

    def __str__(self) -> str:
        moment = self._now if self.is_given else self._now.date()
        return moment.isoformat().removesuffix("T00:00:00")


@lru_cache(maxsize=4)
def _clock_macro(day: datetime) -> str:
    """`strftime_now` in Jinja, since a template is given only data, and no function."""
    parts = {f"%{letter}": day.strftime(f"%{letter}") for letter in _DIRECTIVES}
    parts |= {f"%-{letter}": str(int(parts[f"%{letter}"])) for letter in "dHIjmMS"}
    steps = "".join(f"|replace({json.dumps(k)}, {json.dumps(v)})" for k, v in parts.items())
    return "{% macro strftime_now(form) %}{{ form" + steps + " }}{% endmacro %}\n"


def trl_template(tokenizer: Any) -> str | None:
    """The template that TRL puts in place of a tokenizer's under `assistant_only_loss`, if any."""
    try:
        from trl.chat_template_utils import get_training_chat_template

        return get_training_chat_template(tokenizer)
    except (ImportError, RuntimeError, TemplateError, TypeError, ValueError):  # No TRL, or none.
        return None


def _with_written_calls(message: Message, template: object) -> Message:
    """A template that knows no tool calls would drop them, so it gets them as the turn's text."""
    if CALLS_AS_TEXT not in message or "tool_calls" in str(template):
        return message
    texts = message["content"], message[CALLS_AS_TEXT]
    return {"role": message["role"], "content": "\n".join(filter(None, texts))}


def render_chat(tokenizer: Any, chat: Chat) -> str:
    """A chat in the tokenizer's template."""
    settings = {**chat.settings, "tokenize": False}
    template = settings.get("chat_template") or tokenizer.chat_template
    messages = [_with_written_calls(message, template) for message in chat.messages]
    try:
        text = tokenizer.apply_chat_template(messages, **settings)
    except (TemplateError, TypeError, ValueError) as error:
        what = "a prompt" if settings.get("add_generation_prompt") else "a conversation"
        roles = ", ".join(message["role"] for message in chat.messages)
        raise InputError(
            f"The tokenizer's chat template refuses {what} with the turns {roles}: {error}. Give "
            "the chats as they were given to the trainer, and the tokenizer that it used."
        ) from error
    return replace_surrogates(text)


class Turn(NamedTuple):
    """A message, and the half-open range of characters of its content."""

    role: str
    start: int
    end: int


class Conversation(NamedTuple):
    """One chat in a text."""

    start: int | None
    """None if packing cut off its beginning."""
    turns: list[Turn]


@dataclass(frozen=True)
class ChatFormat:
    """What a template writes between the turns, by which they are found in decoded tokens."""

    openings: tuple[str, ...]
    """How a chat starts, with a system prompt or without."""
    user_header: str
    answer_header: re.Pattern[str]
    answer_end: re.Pattern[str]

    @classmethod
    def of(cls, tokenizer: Any) -> "ChatFormat | None":
        """Learn a tokenizer's format by rendering stand-ins. None if it has no usable template."""
        if not tokenizer.chat_template:
            return None
        frames = _frames(tokenizer, "user", "assistant", "user", "assistant")
        if not frames:
            return None
        lead, first_header, between, last_header, closing = frames
        asking = _frames(tokenizer, "user", add_generation_prompt=True) or frames
        header = _shared_start(first_header, last_header, asking[1])
        headers = [text for text in (first_header, last_header, header) if text.strip()]
        if not headers:
            return None
        end = _shared_start(between, closing)
        # What closes a default system prompt may close an answer too, and is no part of a header.
        user_header = _common_prefix(lead[::-1], between.removeprefix(end)[::-1])[::-1]
        user_header = re.sub(r"\A[^<\[]*[>\]]", "", user_header).lstrip()
        before_user = between.removesuffix(user_header)
        ends = (end, before_user, closing, tokenizer.eos_token or "")
        return cls(
            openings=_openings(tokenizer, lead, between),
            user_header=user_header,
            answer_header=_any_of(*headers),
            answer_end=_any_of(*(text.strip() for text in ends), ahead=user_header.strip()),
        )

    def conversations(self, text: str) -> list[Conversation]:
        """The chats of a text, which may be several, or none if it is no chat.

        Text whose speaker is unknown counts as the assistant's, so that it is not left unread.
        """
        headers = list(self.answer_header.finditer(text))
        if not (headers or (self.user_header and self.user_header in text)):
            return []
        starts = [0, *(header.end() for header in headers)]
        stops = [*(header.start() for header in headers), len(text)]
        chats = [Conversation(None, [])]
        for start, stop in zip(starts, stops, strict=True):
            if start:
                end = self.answer_end.search(text, start, stop)
                chats[-1].turns.append(Turn("assistant", start, end.start() if end else stop))
                start = end.end() if end else stop
            for opens_at, turn in self._until_answer(text, start, stop, chats[-1].start is None):
                if opens_at is not None:
                    chats.append(Conversation(opens_at, []))
                chats[-1].turns.append(turn)
        return [chat for chat in chats if chat.turns]

    def _until_answer(
        self, text: str, start: int, stop: int, is_cut: bool
    ) -> Iterator[tuple[int | None, Turn]]:
        """The turns before an answer, each with the start of the chat that it opens, if any."""
        if start == 0 and not text.lstrip().startswith(self.openings):
            end = self.answer_end.search(text, 0, stop)
            is_question = end is None and stop < len(text)
            yield (
                None,
                Turn("user" if is_question else "assistant", 0, end.start() if end else stop),
            )
            start = end.end() if end else stop
        start = stop - len(text[start:stop].lstrip())
        if start == stop:
            return
        header = text.find(self.user_header, start, stop) if self.user_header else start
        opens = text.startswith(self.openings, start)
        if header < 0:
            yield None, Turn("system" if opens else "assistant", start, stop)
            return
        if header > start:
            yield start if opens else None, Turn("system" if opens else "assistant", start, header)
        is_first = header == start and is_cut and (opens or start > 0)
        yield start if is_first else None, Turn("user", header + len(self.user_header), stop)


def answer_spans(chats: Iterable[Conversation]) -> list[tuple[int, int]]:
    """The characters of each assistant's turn."""
    return [turn[1:] for chat in chats for turn in chat.turns if turn.role == "assistant"]


def _openings(tokenizer: Any, lead: str, between: str) -> tuple[str, ...]:
    """The ways in which a chat starts, without what varies, such as the date or the tools."""
    others = _frames(tokenizer, "system", "user"), _frames(tokenizer, "user", tools=[_TOOL])
    leads = [lead.strip(), *(frames[0].strip() for frames in others if frames)]
    # Where any turn starts so, an answer that packing cut off would pass for a system prompt.
    if (shared := _shared_start(*leads).strip()) not in between:
        leads = [shared]
    firsts = ((_FIRST_MARKS.match(text), text) for text in leads if text)
    found = [first[0] if first and first[0] not in between else text for first, text in firsts]
    # A chat that is rendered first and then tokenized gets a start token, or a second one.
    start = tokenizer.bos_token or ""
    return tuple({before + text for text in found for before in ("", start, f"{start} ")})


def _frames(tokenizer: Any, *roles: str, **settings: object) -> list[str]:
    """The text around the contents of these turns, as it decodes; empty if they are refused."""
    chat = [{"role": role, "content": f"Turn{number}"} for number, role in enumerate(roles)]
    try:
        text = render_chat(tokenizer, Chat(chat, settings))
    except InputError:
        return []
    frames = _STAND_IN.split(spell(tokenizer, tokenizer.encode(text, add_special_tokens=False)))
    return frames if len(frames) == len(roles) + 1 else []


def spell(tokenizer: Any, ids: list[int]) -> str:
    """Tokens as text, with the special ones, and with the spaces as they are."""
    return tokenizer.decode(ids, clean_up_tokenization_spaces=False)


def _shared_start(*texts: str) -> str:
    return _BROKEN_TOKEN.sub("", _common_prefix(*texts))


def _common_prefix(*texts: str) -> str:
    return commonprefix(texts)  # noqa: RUF071 (these are no paths)


def _any_of(*texts: str, ahead: str = "") -> re.Pattern[str]:
    """Matches the longest of these texts, or else the place where `ahead` starts."""
    choices = [re.escape(text) for text in sorted(set(texts), key=len, reverse=True) if text]
    return re.compile("|".join([*choices, f"(?={re.escape(ahead)})" if ahead else r"\Z(?!)"]))
