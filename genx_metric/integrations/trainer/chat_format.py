"""Reading the turns back out of text that a chat template rendered."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, NamedTuple

from jinja2 import TemplateError

_STAND_IN = re.compile(r"Turn\d")
_BROKEN_TOKEN = re.compile(r"[<\[][^<>\[\]]*\Z")
_FIRST_MARKS = re.compile(r".*[>\]](?=.*\n)|.+(?=\n)")
"""A first line, up to its last control token if it has one."""
_TOOL = {
    "type": "function",
    "function": {
        "name": "tool",
        "description": "A tool.",
        "parameters": {"type": "object", "properties": {}},
    },
}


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
    """What a template writes between the turns."""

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
        text = tokenizer.apply_chat_template(chat, tokenize=False, **settings)
    except (TemplateError, TypeError, ValueError):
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
