"""Which lines of a text are code.

An anchor is a line that prose never has. A region is a fenced block, or else a run of lines that
could be code and that holds an anchor.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from genx_metric.text.tokens import Span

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


class Region(NamedTuple):
    """A range of characters that is code."""

    start: int
    end: int
    fenced: bool


def may_hold_code(text: str) -> bool:
    """Whether a text has a fence or a line like an anchor. This is all that prose costs."""
    return _ANY_ANCHOR.search(f"\n{text}") is not None


def code_regions(text: str) -> Iterator[Region]:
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
            yield Region(first, last, False)
        first, anchored = last, False
        if fence:
            (start, end), at = _fenced(text, fence)
            if _LANGUAGES.fullmatch(fence[2] or "") or _has_anchor(text[start:end]):
                yield Region(start, end, True)
        else:
            at = instruction.end() if instruction else line_end + 1
    if anchored:
        yield Region(first, last, False)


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
