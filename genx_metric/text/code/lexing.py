"""Code as lexemes, without its layout and comments.

Pygments tells literals and comments from the rest. The rest is split in one way for all languages,
so a wrong guess of the language can only misread a comment or a literal.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from pygments.lexer import Lexer, inherit
from pygments.token import Comment, String, Text, _TokenType

Dialect = Literal["python", "braces", "sql"]
"""By syntax of comments and literals. "braces" is C, C++, Java, JavaScript and their kin."""
LITERAL = '"'
"""A string literal's text starts with this, whichever quotes it had."""

_GUESS_CHARACTERS = 20_000
_SQL_START = re.compile(
    r"(?:\s++|--.*+|/\*(?s:.*?)\*/|\()*+"
    r"(?:select\s(?!=)|insert\s+into|update\s+\S+\s+set|delete\s+from|with\s+(?:recursive\s+)?\w+\s"
    r"*(?:\([\w\s,]*\)\s*)?as\s*\(|(?:create|alter|drop|grant|revoke)\s+\w)",
    re.IGNORECASE,
)
_SIGNS = re.compile(
    r"(?P<python>\"\"\"(?s:.*?)(?:\"\"\"|\Z)|'''(?s:.*?)(?:'''|\Z)|#[ #].*|\bdef \w|\belif\b"
    r"|^[ \t]*+(?:if|for|while|with|class|try|except)\b.{0,200}:[ \t\r]*+$)"
    r"|(?P<braces>/\*[\s*](?s:.*?)(?:\*/|\Z)|(?:^|[;{},])[ \t]*+//.*|;[ \t\r]*+$|\)\s{0,80}\{|=>|&&"
    r"|^#(?:include|define)|\b(?:function|const|let|var|public|private|static|void) +\w)",
    re.MULTILINE,
)
_PIECES = re.compile(
    r"(?:[^\W\d]|\$)[\w$]*|\.?\d(?:[eE][-+]\d|\w|\.(?!\.))*"
    r"|\.\.\.|[=!]==?|[-=]>|::|\?\.|&&|\|\||\+\+|--|[-+*/%&|^<>:]=|[^\s\\]"
)
_QUOTING = str.maketrans("", "", "\"'`\\\r")


class Lexeme(NamedTuple):
    """A word, number, operator or string literal, and where it stands."""

    text: str
    start: int
    end: int


def guess_dialect(code: str) -> Dialect:
    """The dialect by the code alone. A fence's label is ignored, since a copy may lack it."""
    head = code[:_GUESS_CHARACTERS]
    if _SQL_START.match(head):
        return "sql"
    votes = [found.lastgroup for found in _SIGNS.finditer(head)]
    return "braces" if votes.count("braces") > votes.count("python") else "python"


def lex(code: str, dialect: Dialect) -> Iterator[Lexeme]:
    """The lexemes of some code, in linear time.

    >>> [lexeme.text for lexeme in lex("x>=0x10 or 'a'  # why", "python")]
    ['x', '>=', '16', 'or', '"a']
    """
    stream = _lexer(dialect).get_tokens_unprocessed(code)
    for kind, group in groupby(stream, lambda token: _kind(token[1])):
        pieces = list(group)
        start, end = pieces[0][0], pieces[-1][0] + len(pieces[-1][2])
        if kind is String:
            content = "".join(text for _, own, text in pieces if own is not String.Affix)
            yield Lexeme(LITERAL + content.translate(_QUOTING), start, end)
        elif kind is Text:
            for found in _PIECES.finditer(code, start, end):
                text = found[0]
                yield Lexeme(_number(text) if text[0] in "0123456789." else text, *found.span())


@cache
def _kind(token_type: _TokenType) -> _TokenType:
    return next((kind for kind in (Comment, String) if token_type in kind), Text)


@lru_cache(maxsize=4096)
def _number(text: str) -> str:
    """One spelling for a number, since formatters choose their own."""
    try:
        return str(int(text, 0) if text.isdigit() or text[1:2] in ("x", "X") else float(text))
    except ValueError:
        return text.lower()


@cache
def _lexer(dialect: Dialect) -> Lexer:
    """Pygments' lexer, after rules that pass over plain code in one step.

    Others close a comment or a string that was cut short. Without them the stock rules would search
    for its end again and again, which takes quadratic time.
    """
    from pygments.lexers.javascript import JavascriptLexer
    from pygments.lexers.python import PythonLexer
    from pygments.lexers.sql import SqlLexer

    comment = (r"/\*(?s:.*?)(?:\*/|\Z)", Comment)
    string = (r""""(?:\\[\s\S]|[^"\\\n])*+"?|'(?:\\[\s\S]|[^'\\\n])*+'?""", String)
    # The last word is left over, as it may be a string's prefix or tell a regex from a division.
    base, rules = {
        "python": (PythonLexer, [(r"[^'\"#]*[^'\"#\w]|\w{3,}", Text)]),
        "braces": (
            JavascriptLexer,
            [
                comment,
                string,
                (r"#[ #][^\n]*", Comment),
                (r"[^'\"`/}#]{0,200}[\w)\]](?<!return)(?!\w)|\w{200}", Text),
            ],
        ),
        "sql": (SqlLexer, [comment, (r"[^'/-]+", Text), (r"'[^']*+'?", String)]),
    }[dialect]
    return type(base.__name__, (base,), {"tokens": {"root": [*rules, inherit]}})()


@lru_cache(maxsize=2**16)
def word_class(word: str, dialect: Dialect) -> Literal["keyword", "builtin", "name"]:
    """What Pygments takes a word for. Python's keywords and all built-ins hold in any dialect."""
    if len(word) > 20 or "_" in word:
        return "name"
    python, *others = (next(lexer.get_tokens_unprocessed(f"{word} "))[1] for lexer in _stock())
    keyword_in = [python, *others] if dialect == "braces" else [python]
    if word in ("def", "class", "import", "from") or any(
        kind[:1] in (("Keyword",), ("Operator",)) for kind in keyword_in
    ):
        return "keyword"
    builtin = any(kind[1:2] in (("Builtin",), ("Exception",)) for kind in (python, *others))
    return "builtin" if builtin else "name"


@cache
def _stock() -> list[Lexer]:
    from pygments.lexers import get_lexer_by_name

    return [get_lexer_by_name(name) for name in ("python", "javascript", "c")]
