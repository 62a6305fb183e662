"""Taking an echoed prompt off the front of a generation, with the chat template around it.

No tokenizer is at hand, so a template is known by its shape: control tokens in brackets, the names
of roles, and wording that many generations have in the same place. Text that may be the model's
own stays, because whatever is taken off is never checked for copies.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice

from genx_metric._utils.notes import Note, note
from genx_metric.text.cleaning import fold, mask
from genx_metric.text.tokens import has_word, word_sizes, word_spans

_NAME = r"(?=[^\w\s]{0,3}[^\W\d])[\w|｜/▁:.-]{1,48}"
_CONTROL = rf"(?:<<?{_NAME}>>?|\[{_NAME}\]|〈{_NAME}〉|◁{_NAME}▷|[\[\]](?:~!?\w|\w~)[\[\]])"
_CONTROLS = re.compile(_CONTROL)
_ANSWERER = r"assistant|chatbot|model|response|bot|gpt|ai"
_ROLE = rf"(?:system|developer|user|human|instruction|tool|{_ANSWERER})"
_ROLES = re.compile(_ROLE, re.I)
_SYSTEM_HEADER = re.compile(
    rf"(?:\s*{_CONTROL}){{0,4}}?\s*"
    rf"(?:(?=[^\s>\]]{{1,24}}(?i:sys|settings)){_CONTROL}|(?:system|developer)(?! )|System:)"
)
_TURN_HEADER = re.compile(rf"(?:{_CONTROL}|(?:user|human)|(?i:{_ROLE}):|(?i:{_ROLE})\n)\s*\Z")
_ANSWER_HEADER = re.compile(
    rf"(?:\s*{_CONTROL}){{0,4}}?[\s#]*(?:"
    rf"(?=[^\s>\]]{{1,24}}(?i:assistant|bot|model|/inst)){_CONTROL}"
    # Reasoning is found by the token that opens it, so that one stays.
    rf"|(?i:{_ANSWERER})(?::|\n|\Z|(?=\S{{1,3}}(?:think|channel))|{_CONTROL})"
    r"|(?P<bare>assistant))"
)
_HEADER_CHARS = 64
_MOST_PLACES = 50
_SHARED_BY = 0.2
"""The share of the prompts around which the same wording must stand, to count as a template."""
_TELLING_WORDS = 3
"""A shorter prompt may stand in a generation by chance."""
_FRAME_WORDS = 8
"""Fewer words before a prompt could hardly be a copy."""


def echo_lengths(generations: Sequence[str], prompts: Sequence[str]) -> list[int]:
    """How many characters at the start of each generation repeat its prompt; 0 where none do.

    Spacing, case and control tokens are ignored, because decoding changes them. The turns of a
    prompt are separated by blank lines, and a chat template may stand around each.

    >>> echo_lengths(["system\\nBe kind.\\nuser\\nWhy?\\nassistant\\nBecause."], ["Why?"])
    [36]
    """
    pairs = list(zip(generations, prompts, strict=True))
    lengths = [_plain_echo(*pair) for pair in pairs]
    others = {row: _Echo(*pair) for row, pair in enumerate(pairs) if pair[1] and not lengths[row]}
    around = defaultdict(set)
    for echo in others.values():
        for wording in echo.wording_around():
            around[wording].add(echo.prompt)
    needed = max(2, _SHARED_BY * len(set(prompts)))
    shared = {wording for wording, found in around.items() if len(found) >= needed}
    # Decoding leaves the prompts in all outputs or in none, so a few are the model's quotations.
    if 2 * sum(not echo.has_prompt for echo in others.values()) >= sum(map(bool, prompts)):
        shared = set()
    for row, echo in others.items():
        lengths[row] = echo.length(shared)
    if count := sum(echo.is_unmarked for echo in others.values()):
        finding = (
            f"In {count:,} of the {len(pairs):,} predictions, recurring wording around the prompt "
            "was taken for a template, and not checked."
        )
        advice = (
            "If it is one, include it in `prompts`. If the model wrote it, leave `prompts` out."
        )
        note(Note(finding, kind="unread", advice=advice))
    return lengths


def echo_length(generation: str, prompt: str) -> int:
    """`echo_lengths` for one generation.

    A longer prompt may be continued in the middle of a word, but "Internet" is no echo of "In".

    >>> echo_length("<s> hello , world! More.", "Hello, world!")
    18
    """
    return echo_lengths([generation], [prompt])[0]


class _Echo:
    """The search for a prompt's turns in a generation, in order, with a template between them."""

    def __init__(self, generation: str, prompt: str) -> None:
        self._generation, self.prompt = generation, prompt
        turns = (_comparable_text(_blank_controls(turn)) for turn in prompt.split("\n\n"))
        self._turns = [turn for turn in turns if turn]
        self._text = _comparable_text(_blank_controls(generation))
        if not all(turn in self._text for turn in self._turns):
            self._turns, self._text = [], ""
        self.has_prompt = bool(self._turns)
        self.is_unmarked = False
        """Whether `length` took off a passage that only its recurrence shows to be a template."""

    def wording_around(self) -> Iterator[str]:
        """What stands before each turn, if the generation has them all."""
        if self._turns and sum(word_sizes(self.prompt)) >= _TELLING_WORDS:
            at = 0
            for turn in self._turns:
                if (start := self._text.find(turn, at)) < 0:
                    return
                yield self._text[at:start]
                at = start + len(turn)

    def length(self, shared: Container[str]) -> int:
        """The echo's length. `shared` is the wording that is known to be a template's."""
        if not self._turns:
            return 0
        ends = list(accumulate(map(len, map(_comparable, _blank_controls(self._generation)))))
        at = end = 0
        gaps, is_doubtful = "", False
        for turn in self._turns:
            places = []
            for start in islice(_occurrences(self._text, turn, at), _MOST_PLACES):
                gap, wording = (
                    self._generation[end : bisect_right(ends, start)],
                    self._text[at:start],
                )
                is_known = not wording or wording in shared
                if rank := 2 if is_known else _template_rank(gap, wording, is_first=not at):
                    places.append((-rank, start, gap, is_known))
                if rank == 2:
                    break
            if not places:
                return 0
            _, start, gap, is_known = min(places)
            gaps, is_doubtful = gaps + gap, is_doubtful or not is_known
            at = start + len(turn)
            end = bisect_left(ends, at) + 1
        whole = _with_closing(self._generation, end, self.prompt, gaps)
        if whole == end and (is_doubtful or _cuts_only_word(self._generation, end, self.prompt)):
            return 0
        if whole == end and not _SYSTEM_HEADER.match(gaps):
            self.is_unmarked = sum(word_sizes(_blank_controls(gaps))) >= _FRAME_WORDS
        return whole


def _template_rank(gap: str, wording: str, *, is_first: bool) -> int:
    """2 if the text before a turn is a template's, 1 if it may be, and 0 if it is not."""
    if not has_word(_ROLES.sub("", wording)):
        return 2
    # A model may answer first, and then write the user's turn again.
    if is_first and not _SYSTEM_HEADER.match(gap):
        return 0
    if _TURN_HEADER.search(gap[-_HEADER_CHARS:]):
        return 2
    return int(is_first or _ANSWER_HEADER.match(gap) is not None)


def _with_closing(generation: str, end: int, prompt: str, before: str) -> int:
    """The end of an echo, moved past the prompt's last control tokens or the answer's header."""
    closing = _CONTROLS.findall(prompt, len(_blank_controls(prompt).rstrip()))
    for control in closing:
        rest = generation[end:].lstrip()
        if rest.startswith(control):
            end = len(generation) - len(rest) + len(control)
    if closing or not before.strip():
        return end
    header = _ANSWER_HEADER.match(generation, end)
    # Without their control tokens, some templates run the roles into the text.
    if header is None or (header["bare"] and "user" not in before):
        return end
    return header.end()


def _plain_echo(generation: str, prompt: str) -> int:
    is_exact = generation.startswith(prompt)
    length = len(prompt) if is_exact else _repeated_length(generation, prompt)
    if not length or _cuts_only_word(generation, length, prompt):
        return 0
    if is_exact:
        return length
    opening = _CONTROLS.search(generation, 0, length)
    return _with_closing(generation, length, prompt, opening[0] if opening else "")


def _cuts_only_word(generation: str, length: int, prompt: str) -> bool:
    if word_sizes(prompt) != [1]:  # one word, in a script with spaces
        return False
    return any(start < length < end for start, end in word_spans(mask(generation)))


def _repeated_length(generation: str, prompt: str) -> int:
    expected = _comparable_text(mask(prompt))
    matched = 0
    for position, character in enumerate(mask(generation)):
        if matched == len(expected):
            return position
        piece = _comparable(character)
        if not expected.startswith(piece, matched):
            return 0
        matched += len(piece)
    return len(generation) if matched == len(expected) else 0


def _occurrences(text: str, part: str, start: int) -> Iterator[int]:
    while (start := text.find(part, start)) >= 0:
        yield start
        start += 1


def _blank_controls(text: str) -> str:
    return _CONTROLS.sub(lambda found: " " * len(found[0]), text)


def _comparable_text(text: str) -> str:
    return "".join(map(_comparable, text))


@lru_cache(maxsize=8192)
def _comparable(character: str) -> str:
    return unicodedata.normalize("NFD", fold(character)).strip()
