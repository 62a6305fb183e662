"""Finding and dropping the reasoning that a model writes before its answer."""

import re
from collections.abc import Iterator

_NAME = r"(?:seed:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad|inner_monologue)"
_OPENING = (
    rf"<{_NAME}(?: [^<>\n]{{0,100}})?>|\[THINK\]|◁think▷|<\|channel>thought"
    r"|<\|(?:begin_of_thought|start_thinking)\|>"
)
_CLOSING = rf"</{_NAME}>|\[/THINK\]|◁/think▷|<channel\|>|<\|(?:end_of_thought|end_thinking)\|>"
_TAG = re.compile(rf"(?P<opening>{_OPENING})|{_CLOSING}", re.IGNORECASE)
_TAG_NAME = re.compile(r"think|thought|reasoning|reflection|scratchpad|monologue", re.IGNORECASE)
# Harmony, the format of gpt-oss. A message ends at an end token or where the next one starts.
_HEADER = r"(?:<\|start\|>assistant)?<\|channel\|>"
_ANALYSIS = re.compile(
    rf"{_HEADER}analysis.*?(?:<\|(?:end|call|return)\|>|(?=<\|start\|>|<\|channel\|>)|\Z)", re.S
)
# The same after decoding with skip_special_tokens=True, which leaves only the names.
_BARE_ANALYSIS = re.compile(r"\s*(?:assistant)?analysis(?:.*?assistantfinal|(?=[A-Z]).*)", re.S)
_ANSWER_MARKS = re.compile(
    rf"{_HEADER}final<\|message\|>|<\|(?:return|end)\|>|</?answer>"
    r"|<\|(?:begin_of_solution|end_of_solution|START_RESPONSE|END_RESPONSE)\|>"
)


def has_reasoning(text: str) -> bool:
    """Whether `drop_reasoning` would drop something."""
    return drop_reasoning(text) != text


def drop_reasoning(text: str) -> str:
    """A text without its reasoning blocks, and without the marks around the answer after them.

    A block may lack its opening tag, which chat templates put in the prompt, or its closing tag,
    if the generation was cut off. A text with no block comes back as it is.

    >>> drop_reasoning("<think>6 times 7.</think>\\n\\n42"), drop_reasoning("6 times 7.</think>42")
    ('42', '42')
    >>> drop_reasoning("Models write a <think> tag first.")
    'Models write a <think> tag first.'
    """
    bare = _BARE_ANALYSIS.match(text)
    rest = text[bare.end() :] if bare else text
    pieces = [piece for message in _ANALYSIS.split(rest) for piece in _outside_blocks(message)]
    if pieces == [text]:
        return text
    kept = (_ANSWER_MARKS.sub("", piece).strip() for piece in pieces)
    return "\n\n".join(filter(None, kept))


def _outside_blocks(text: str) -> Iterator[str]:
    start, opened, is_first = 0, None, True
    for tag in _TAG.finditer(text):
        if tag["opening"]:
            if opened is None and not _is_mentioned(tag):
                opened = tag
        elif opened is not None:
            if _name(tag) in (_name(opened), ""):
                yield text[start : opened.start()]
                start, opened, is_first = tag.end(), None, False
        elif is_first and not _is_mentioned(tag):
            yield ""
            start, is_first = tag.end(), False
    if opened is not None and not text[start : opened.start()].rpartition("\n")[2].strip():
        yield text[start : opened.start()]
    else:
        yield text[start:]


def _name(tag: re.Match[str]) -> str:
    found = _TAG_NAME.search(tag[0])
    return found[0].lower() if found else ""


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Whether a text speaks of the tag: in quotes, or as a word inside a sentence."""
    before = tag.string[max(tag.start() - 2, 0) : tag.start()]
    after = tag.string[tag.end() : tag.end() + 2]
    if before[-1:] in ("`", '"', "'") and before[-1:] == after[:1]:
        return True
    return bool(re.fullmatch(r"[^\W\d] ", before) and re.match(r" [a-z]|[.,;:]", after))
