"""The blocks of code in a text, with their tokens, functions and hashed windows.

An anchor is a line that prose never has, such as `def f(` or `return a - b * 2`. There are anchors
for Python, JavaScript, TypeScript, Java, C, C++ and SQL. A block is a fence that names a language
or holds an anchor, or else a run of lines that could be code and that holds one.

That finds no code in 17,903 ACL abstracts, 1,324 spam mails, 1,319 GSM8K problems, 2,098 dialogues
or 630 E2E outputs. It finds some in 7 of 14,042 MMLU questions, each of which quotes a program.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric.text.code.tokens import (
    CLOSING,
    OPENING,
    CodeToken,
    Dialect,
    code_tokens,
    guess_dialect,
)
from genx_metric.text.tokens import Span

TextType = Literal["auto", "prose", "code"]

WINDOW = 10
"""Tokens in a window. Stored hashes depend on it."""

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_END_TOKEN = re.compile(r"<[|｜][\w▁-]{1,40}[|｜]>|</s>|<eos>|<end_of_turn>|\ufeff")
_SIGNATURE_TAIL = 12
"""How far from the parameters a body may start: past `throws` or a return type."""

_NAME = r"[A-Za-z_$][\w$]{0,80}+"
_PATH = rf"{_NAME}(?:(?:\.|->|::){_NAME}|\[[^\]\n]{{0,60}}+\]){{0,8}}+"
_REST = r"[^\n]{0,300}"
_END = r"[ \t\r]*+(?:(?:#|//)[^\n]*+)?$"
_TYPE = r"(?:void|int|long|char|float|double|bool|boolean|unsigned|size_t|auto|String)"
_SELECTED = r"(?:[^\n.?!]|\.(?=[\w*])|!=|\n(?!\n)){1,600}?"
_DEFINITION = (
    rf"(?:async )?def {_NAME} ?\("
    rf"|(?:export )?(?:default )?(?:async )?function(?:\*? {_NAME}(?:<{_REST}>)?)? ?"
    r"\([^()]{0,300}+\)(?:: [\w<>\[\]| ]{1,60})?\s{0,20}\{"
    rf"|(?:(?:public|private|protected|static|inline) ){{1,3}}[\w<>\[\],.?*&: ]{{0,120}}\w\("
    r"|SELECT\s++(?:DISTINCT\s++)?(?:\w++\.[a-z*]|\w++\([\w*']|[a-z_]\w*+(?:,| AS ))"
    rf"|SELECT\s{_SELECTED}\sFROM\s++(?:\(|[\w.\"`]++(?: (?:AS )?\w++)?"
    r"(?:[,;]|\s*+\Z|\s++(?:WHERE|JOIN|LEFT|RIGHT|INNER|CROSS|FULL|GROUP|ORDER|LIMIT|UNION)\b))"
)
_STATEMENT = (
    rf"class {_NAME}(?:\([\w., =\[\]]{{0,200}}\))?:{_END}\n\s*?^[ \t]"
    rf"|(?:\w+ ){{0,3}}(?:class|struct|interface|enum) [\w<>,.: ]{{0,120}}+\s{{0,4}}\{{{_END}"
    rf"|import [a-z][\w.]*+(?: as \w+|\*?;){_END}|from [\w.]++ import [\w*(][\w, ]*+{_END}"
    rf"|import {_REST} from ['\"]|#include ?[<\"][\w/.]++[>\"]"
    rf"|(?:export )?(?:const|var|let(?={_REST}(?:[;{{\[]{_END}|\w\.\w+\(|=>))) "
    rf"(?:{_NAME}|[{{\[][\w, ]++[}}\]])(?:: [\w<>\[\]]++)? ?= ?\S"
    rf"|(?:[\w:<>,\[\]]++(?<!:)[ *&]++){{0,5}}{_PATH} ?\([^()]{{0,400}}+\)"
    rf"[\w ,]{{0,60}}+\s{{0,12}}\{{{_END}"
    rf"|{_TYPE}[ *]++{_NAME}(?:\((?:{_TYPE}|const|struct|\))| ?={_REST};)"
    rf"|(?:if|for|while|switch) ?\({_REST}\)\s{{0,20}}\{{|for ?\({_REST};[^;\n]{{0,100}}+;"
    rf"|(?i:select\s{_SELECTED}\sfrom\s++[\w.]++(?: \w++)?"
    r"(?:;[ \t\r]*+$|\s++(?:where [\w.()]++ ?(?:[=<>]|like '|in \()|(?:group|order) by \w"
    r"|(?:\w+ )?join [\w ]{1,80}\s++on [\w.]++ ?=))"
    r"|select \* from \w|insert into [\w.\"`]++\s*+"
    r"(?:\([\w\s,\"`]++\)\s*+(?:values|select)|values ?\()"
    r"|update [\w.]++\s++set [\w.]++ ?=|delete from [\w.]++\s++where [\w.]++ ?[=<>]"
    r"|create (?:or replace )?(?:table|view|function) (?:if not exists )?[\w.\"`]++\s*+"
    r"(?:\(\s*+[\w\"`]++ \w|as\s++select\b))"
)
# These count only where the line does not read as a sentence.
_EXPRESSION = (
    rf"return(?= |\()(?={_REST}(?:\w[(\[]|[\w)\]] ?(?:[*%+<>]|[=!]=)| [-/&|^] |\w\.\w+\(|;{_END}))"
    rf"|(?<=[ \t]{{2}})return (?:[\[{{]|\w++{_END})"
    rf"|(?:for [\w, ()]{{1,80}} in|if|elif|while|with) {_REST}:{_END}\n[ \t]++[a-z_#]"
    rf"|{_PATH}(?:, {_PATH}){{0,5}} ?[-+*|]?= ?(?:\[\]|\{{\}}"
    rf"|(?:await |new )?{_NAME}\.\w[\w.]*+\(|\w{{1,80}}?_\w*+\("
    rf"|(?:len|list|sorted|dict|str|int|range|input|open)\(|lambda |\[{_REST} for )"
    rf"|(?:print|printf|{_NAME}(?:\.{_NAME}){{1,6}})\({_REST}\);?{_END}"
)
_ANCHOR = (
    rf"[ \t]{{0,80}}+(?:(?P<fence>```|~~~)|{_DEFINITION}|{_STATEMENT}|(?P<loose>{_EXPRESSION}))"
)
_ANCHOR_HERE = re.compile(_ANCHOR, re.MULTILINE)
_INSTRUCTION = re.compile(rf"[^\W_][^\n{{}};=#]{{0,1000}}?: (?={_DEFINITION}|```)", re.MULTILINE)
_ANY_ANCHOR = re.compile(rf"[\n:](?:(?<=\n){_ANCHOR}|(?<=:) (?:{_DEFINITION}|```))", re.MULTILINE)

_STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_NOT_CODE = re.compile(rf"{_STRING}|(?:#|//|/\*|--).*")
_WORD = r"(?!(?:if|else|for|in|is|not|and|or|as|lambda|new|await|return|typeof)\b)[A-Za-z][a-z]*+"
_SENTENCE = re.compile(rf"\b{_WORD},? {_WORD},? {_WORD}\b|[a-z]{{2}}[.?!]\s*+$")
_LONG_SENTENCE = re.compile(rf"\b(?:{_WORD} ){{6}}|[a-z] [a-z]++[.?!]\s*+$")
_LOGICAL_LINE = re.compile(
    r"(?:[^\n\"'`/#\\]++|\\[\s\S]"
    r"|\"\"\"(?s:.*?)(?:\"\"\"|\Z)|'''(?s:.*?)(?:'''|\Z)"
    rf"|/\*(?s:.*?)(?:\*/|\Z)|(?:#|//).*|{_STRING}|(?<=[ (])`(?!`)[^`]{{0,2000}}+`(?!`)|.)*+"
)
_COULD_BE_CODE = re.compile(
    r"[ \t]*+(?:#|//|/\*|--\s|[rub]?(?:\"\"\"|''')|['\"]use strict|@\w|[{}\])]"
    r"|(?:import|from|class|return|else|elif|try|except|finally|if|for|while|with|assert|raise|del"
    r"|export|package|using|typedef|template|namespace|static|extern|const|struct|case|pass)\b"
    r"|(?:SELECT|FROM|WHERE|AND|OR|ON|SET|VALUES|WITH|AS|CASE|WHEN|END|CREATE|ALTER|DROP|INSERT)\b"
    r"|(?i:(?:group|order) by|(?:left |right |inner |outer |cross ){0,2}join \w|having \w+[( ]"
    r"|limit \d|union\b|(?:where|and|or|on|set) [\w.()]++ ?[=<>!]|from [\w.]++\s*+$)"
    r"|select\b|where\b"
    rf"|{_PATH}(?:\(| \(['\"]|(?:, {_PATH}){{0,8}}(?:: [\w\[\], .|]{{1,80}})? ?[-+*/|&]?=))"
    rf"|{_REST}[;{{}}(]{_END}|{_TYPE}\b"
    rf"|(?:[\w:<>]++[ *&]++){{1,5}}{_PATH}\((?:.*,|[^()]*+\)){_END}",
    re.MULTILINE,
)
_FILLER = re.compile(r"\s*+(?:[a-z_]\w*+[ *:]*+){0,3}\s*+")
"""Blank lines, labels and return types on a line of their own."""
_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)[ \t]*+(?:([\w+#-]*+)[^\n`(]{0,80}+(?:\n|\Z))?")
_LANGUAGES = re.compile(
    r"py(?:thon3?)?|[jt]sx?|(?:java|type)script|java|c|cpp|c\+\+|cs|c#|csharp|go|rust|kotlin|swift"
    r"|scala|php|ruby|(?:my|postgre|pl|t)?sql|sqlite",
    re.IGNORECASE,
)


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
    if text_type == "prose" or (text_type == "auto" and not _may_hold_code(text)):
        return []
    text = _END_TOKEN.sub(lambda found: " " * len(found[0]), text)
    regions = list(_code_regions(text))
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


class _Region(NamedTuple):
    """A range of characters that is code."""

    start: int
    end: int
    fenced: bool


def _may_hold_code(text: str) -> bool:
    """Whether a text has a fence or a line like an anchor. This is all that prose costs."""
    return _ANY_ANCHOR.search(f"\n{text}") is not None


def _code_regions(text: str) -> Iterator[_Region]:
    """The regions of code in a text, in order."""
    first = last = at = 0
    anchored = False
    while at < len(text):
        line_end = _line_end(text, at)
        fence = _FENCE.match(text, at)
        anchor = not fence and _is_anchor(text, at, line_end)
        instruction = None if anchor else _INSTRUCTION.match(text, at)
        if anchor or (not fence and not instruction and _could_be_code(text[at:line_end])):
            first = first if last > first else at
            last = _logical_line_end(text, at)
            at, anchored = last + 1, anchored or anchor
            continue
        if not fence and _FILLER.fullmatch(text, at, line_end):
            at = line_end + 1
            continue
        if anchored:
            yield _Region(first, last, False)
        first, anchored = last, False
        if fence:
            (start, end), at = _fenced(text, fence)
            if _LANGUAGES.fullmatch(fence[2] or "") or _has_anchor(text[start:end]):
                yield _Region(start, end, True)
        else:
            at = instruction.end() if instruction else line_end + 1
    if anchored:
        yield _Region(first, last, False)


def _line_end(text: str, at: int) -> int:
    return end if (end := text.find("\n", at)) >= 0 else len(text)


def _logical_line_end(text: str, at: int) -> int:
    """Where a line ends, or the last line of a docstring or comment that it opens."""
    found = _LOGICAL_LINE.match(text, at)
    return found.end() if found else at


def _is_anchor(text: str, at: int, line_end: int) -> bool:
    found = _ANCHOR_HERE.match(text, at)
    if found is None or found["fence"]:
        return False
    return found["loose"] is None or not _SENTENCE.search(_NOT_CODE.sub("0", text[at:line_end]))


def _has_anchor(text: str) -> bool:
    lines = re.finditer(r".+", text)
    return any(_is_anchor(text, *line.span()) for line in lines)


def _could_be_code(line: str) -> bool:
    if not (_COULD_BE_CODE.match(line) or (line[:1] in " \t" and line.strip())):
        return False
    bare = _NOT_CODE.sub("0", line).rstrip()
    return bare.endswith((";", "{")) or bare.isupper() or not _LONG_SENTENCE.search(bare)


def _fenced(text: str, fence: re.Match[str]) -> tuple[Span, int]:
    """What a fence encloses, up to the end of a text that was cut short, and where to go on."""
    closing = re.compile(rf"(?<![`~]){fence[1][0]}{{{len(fence[1])},}}+[ \t\r]*+$", re.MULTILINE)
    found = closing.search(text, fence.end())
    end, after = found.span() if found else (len(text), len(text))
    return (fence.end(), end), after + 1
