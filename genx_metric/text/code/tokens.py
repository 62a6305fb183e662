"""Code as the tokens that are compared, with the names that a copy may change marked as such."""

import re
from typing import NamedTuple

from genx_metric.text.code.lexing import LITERAL, Dialect, Lexeme, lex, word_class

OPENING, CLOSING = frozenset("([{"), frozenset(")]}")

_NAME_START = re.compile(r"[^\W\d]|\$")
_IMPORT = re.compile(
    r"^[ \t]*+(?:from [\w.]+ import (?:\([^()]*+\)|.*)|import (?:type )?\{[^{}]*+\}.*|import .*"
    r"|#\s?(?:include|pragma)\b.*|(?:package|using)(?: namespace)? [\w.]+;|['\"]use strict['\"]"
    r"|(?:const|let|var) [\w${},: ]{1,200}= require\(.*)",
    re.MULTILINE,
)
_CALLED_KEYWORDS = frozenset({"super", "this", "sizeof", "function"})
# Pygments lists hundreds, most of which are also common names of columns.
_SQL_KEYWORDS = frozenset(
    re.split(
        " ",
        "add all alter and any as asc begin between bigint boolean by cascade case check column "
        "commit constraint create cross default delete desc distinct drop else end except exists "
        "false foreign from full function grant group having if ilike in index inner insert int "
        "integer intersect interval into is join key left like limit not null offset on or order "
        "outer over partition primary recursive references replace returning returns revoke right "
        "select set table then to true union unique update using values view when where with",
    )
)
_NAMING = frozenset({"table", "into", "references", "function", "on", "exists"})
"""In SQL, a name between one of these and a parenthesis is no built-in function."""


class CodeToken(NamedTuple):
    """A token's normal form and its offsets in the text."""

    text: str
    start: int
    end: int
    renamable: bool
    """A variable's or function's name: no keyword, built-in, type, attribute or argument's key."""
    incidental: bool
    """Part of an import, or a parenthesis that only groups, which formatters add and drop."""


def code_tokens(code: str, dialect: Dialect, offset: int = 0) -> list[CodeToken]:
    """The tokens of some code that stands at `offset` in its text."""
    lexemes = _without_docstrings(code, list(lex(code, dialect)), dialect)
    texts = [lexeme.text for lexeme in lexemes]
    if dialect == "sql":
        texts = [text if text[0] == LITERAL else text.lower() for text in texts]
    texts += ["", ""]  # What stands after the last, and before the first.
    imports = [found.span() for found in _IMPORT.finditer(code)][::-1]
    tokens: list[CodeToken] = []
    brackets: list[str] = []
    for at, (_, start, end) in enumerate(lexemes):
        before, text, after = texts[at - 1], texts[at], texts[at + 1]
        renamable = incidental = False
        if text == ";" or (text == "," and after in CLOSING):
            continue
        if text in OPENING:
            brackets.append(_opened(text, before, texts[at - 2], dialect))
            incidental = brackets[-1] == "group"
        elif text in CLOSING:
            incidental = bool(brackets) and brackets.pop() == "group"
        elif _NAME_START.match(text):
            if dialect == "sql":
                renamable = text not in _SQL_KEYWORDS and (after != "(" or before in _NAMING)
            else:
                inside = brackets[-1] if brackets else ""
                renamable = not (
                    _is_key(before, after, inside, dialect)
                    or _is_attribute(lexemes, at, dialect)
                    or _is_reserved(text, before, after, dialect)
                    or (dialect == "braces" and _is_type(code, lexemes, at))
                )
        while imports and imports[-1][1] <= start:
            imports.pop()
        incidental = incidental or (bool(imports) and imports[-1][0] <= start)
        tokens.append(CodeToken(text, offset + start, offset + end, renamable, incidental))
    return tokens


def _without_docstrings(code: str, lexemes: list[Lexeme], dialect: Dialect) -> list[Lexeme]:
    """Drop the strings that are statements, and join those that stand side by side."""
    kept: list[Lexeme] = []
    depth = previous_end = 0
    for lexeme in lexemes:
        text, start, end = lexeme
        gap_start, previous_end = previous_end, end
        if text[0] != LITERAL:
            depth = max(0, depth + (text in OPENING) - (text in CLOSING))
        elif dialect == "python" and not depth and _starts_statement(code, gap_start, start):
            continue
        elif kept and kept[-1].text[0] == LITERAL and len(kept[-1].text) < 10_000:
            first = kept.pop()
            lexeme = Lexeme(first.text + text[1:], first.start, end)
        kept.append(lexeme)
    return kept


def _starts_statement(code: str, gap_start: int, start: int) -> bool:
    gap = code[gap_start:start]
    return not gap_start or ("\n" in gap and "\\" not in gap) or code[gap_start - 1] == ":"


def _opened(bracket: str, before: str, earlier: str, dialect: Dialect) -> str:
    """What a bracket opens: "parameters", a "call" or a "group"; or else the bracket itself."""
    if bracket != "(":
        return bracket
    if earlier == "def":
        return "parameters"
    if not _NAME_START.match(before):
        return "call" if before in (")", "]", ">") and dialect != "sql" else "group"
    if dialect == "sql":
        return "group" if before in _SQL_KEYWORDS else "call"
    is_call = earlier == "." or before in _CALLED_KEYWORDS
    return "call" if is_call or word_class(before, dialect) != "keyword" else "group"


def _is_key(before: str, after: str, inside: str, dialect: Dialect) -> bool:
    """Whether a name is a keyword argument or an object's key."""
    if before not in ("(", "{", ","):
        return False
    return (inside, after) == (("call", "=") if dialect == "python" else ("{", ":"))


def _is_attribute(lexemes: list[Lexeme], at: int, dialect: Dialect) -> bool:
    before = lexemes[at - 1]
    if before.text == "->":  # With a space, it is Java's lambda or Python's annotation.
        return dialect == "braces" and before.end == lexemes[at].start
    return at > 0 and (before.text in (".", "?.") or (before.text, dialect) == ("::", "braces"))


def _is_reserved(word: str, before: str, after: str, dialect: Dialect) -> bool:
    """A built-in's name is often a variable's too, as `max` is, so it has to be used as one."""
    kind = word_class(word, dialect)
    if kind == "builtin":
        return word[0].isupper() or (after == "(" and before not in ("def", "function"))
    return kind == "keyword" or word in ("true", "false", "null")


def _is_type(code: str, lexemes: list[Lexeme], at: int) -> bool:
    """Whether a name declares the next, as in `String line`."""
    if at + 1 == len(lexemes) or not _NAME_START.match((after := lexemes[at + 1]).text):
        return False
    on_one_line = "\n" not in code[lexemes[at].end : after.start]
    return on_one_line and after.text not in ("in", "of", "instanceof", "as", "extends")
