"""The blocks of code in a text, with their tokens, functions and hashed windows."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric.text.code.lexing import Dialect, guess_dialect
from genx_metric.text.code.regions import code_regions, may_hold_code
from genx_metric.text.code.tokens import CLOSING, OPENING, CodeToken, code_tokens
from genx_metric.text.tokens import Span

TextType = Literal["auto", "prose", "code"]

WINDOW = 10
"""Tokens in a window. Stored hashes depend on it."""

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_END_TOKEN = re.compile(r"<[|｜][\w▁-]{1,40}[|｜]>|</s>|<eos>|<end_of_turn>|\ufeff")
_SIGNATURE_TAIL = 12
"""How far from the parameters a body may start: past `throws` or a return type."""


@dataclass(frozen=True)
class CodeBlock:
    """A range of a text that is code. All offsets count from the start of that text."""

    start: int
    end: int
    code: str
    dialect: Dialect

    @staticmethod
    def of(code: str, start: int = 0) -> "CodeBlock":
        """The block for a string that is known to be code."""
        return CodeBlock(start, start + len(code), code, guess_dialect(code))

    @cached_property
    def tokens(self) -> list[CodeToken]:
        """Everything but layout, comments and docstrings."""
        return code_tokens(self.code, self.dialect, self.start)

    @cached_property
    def body(self) -> list[CodeToken]:
        """The tokens that can show a copy: no imports, and no parentheses that only group."""
        return [token for token in self.tokens if not token.incidental]

    @cached_property
    def windows(self) -> NDArray[np.uint64]:
        """A hash of the `WINDOW` tokens from each position of `body`, which renaming leaves alone.

        A name stands for how far back in the window it was last used, as in Baker's parameterized
        matching.
        """
        count = max(0, len(self.body) - WINDOW + 1)
        fixed = np.array([0 if t.renamable else _hash(t.text) for t in self.body], np.uint64)
        back = np.array(list(_distances_back(self.body)), np.uint64)
        hashes = np.zeros(count, np.uint64)
        for step in range(WINDOW):
            part = slice(step, step + count)
            hashes = (hashes + fixed[part] + back[part] * (back[part] <= step) + 1) * _MULTIPLIER
            hashes ^= hashes >> np.uint64(29)
        return hashes

    @cached_property
    def functions(self) -> list[Span]:
        """The ranges of `body` that are functions, nested ones too, or statements of SQL."""
        find = {"python": _indented, "braces": _braced, "sql": _statements}[self.dialect]
        starts = [token.start for token in self.body]
        return [(bisect_left(starts, a), bisect_left(starts, b)) for a, b in find(self)]


def find_code(text: str, text_type: TextType = "auto") -> list[CodeBlock]:
    r"""Find the code in a text. A block is lexed when its tokens are first asked for.

    Args:
        text: A document.
        text_type: "auto" looks for code, "prose" finds none, and "code" takes the whole text, or
            its fenced blocks if it has some.

    Returns:
        The blocks, in order.

    >>> [block.code for block in find_code("Try this:\ndef twice(x):\n    return 2 * x\nIt works.")]
    ['def twice(x):\n    return 2 * x']
    """
    if text_type not in ("auto", "prose", "code"):
        raise ValueError(f'text_type is {text_type!r}. Use "auto", "prose" or "code".')
    if text_type == "prose" or (text_type == "auto" and not may_hold_code(text)):
        return []
    text = _END_TOKEN.sub(lambda found: " " * len(found[0]), text)
    regions = list(code_regions(text))
    if text_type == "code" and not any(region.fenced for region in regions):
        return [CodeBlock.of(text)] if text.strip() else []
    return [CodeBlock.of(text[a:b], a) for a, b, _ in regions if text[a:b].strip()]


@lru_cache(maxsize=2**14)
def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


def _distances_back(tokens: Sequence[CodeToken]) -> Iterator[int]:
    last: dict[str, int] = {}
    for at, token in enumerate(tokens):
        if token.renamable:
            yield at - last.get(token.text, at)
            last[token.text] = at
        else:
            yield 0


def _line_starts(block: CodeBlock) -> Iterator[tuple[CodeToken, int | None]]:
    """Each token, with its column if it is the first on its line."""
    previous = 0
    for token in block.tokens:
        start = token.start - block.start
        newline = block.code.rfind("\n", previous, start)
        yield token, start - newline - 1 if newline >= 0 or not previous else None
        previous = token.end - block.start


def _indented(block: CodeBlock) -> Iterator[Span]:
    """From each `def` to the next line that is indented no further."""
    unfinished: list[tuple[int, int]] = []
    depth = indent = 0
    for token, column in _line_starts(block):
        if column is not None and (not depth or token.text == "def"):
            depth, indent = 0, column
            while unfinished and unfinished[-1][1] >= indent:
                yield unfinished.pop()[0], token.start
        if token.text == "def":
            unfinished.append((token.start, indent))
        depth = max(0, depth + (token.text in OPENING) - (token.text in CLOSING))
    yield from ((start, block.end) for start, _ in unfinished)


def _braced(block: CodeBlock) -> Iterator[Span]:
    """From the line that opens a list of parameters to the end of the braces after it."""
    brackets: list[tuple[int, bool]] = []
    """For each open one, where its line or its function starts, and whether it is a body."""
    line = signature = block.start
    reach = 0
    for token, column in _line_starts(block):
        line = line if column is None else token.start
        if token.text in OPENING:
            is_body = token.text == "{" and reach > 0
            brackets.append((signature if is_body else line, is_body))
            reach = 0
        elif token.text in CLOSING and brackets:
            start, is_body = brackets.pop()
            if is_body:
                yield start, token.end
            signature = start
            reach = _SIGNATURE_TAIL if token.text == ")" and not token.incidental else 0
        elif token.text == "=>":
            signature, reach = signature if reach else line, 1
        else:
            reach = 0 if column is not None and token.text != "throws" else max(0, reach - 1)
    yield from ((start, block.end) for start, is_body in brackets if is_body)


def _statements(block: CodeBlock) -> Iterator[Span]:
    start = previous = block.start
    for token in block.tokens:
        if ";" in block.code[previous - block.start : token.start - block.start]:
            yield start, previous
            start = token.start
        previous = token.end
    yield start, block.end
