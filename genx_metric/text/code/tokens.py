"""Code as the tokens that are compared, with the names that a copy may change marked as such.

Operators, keywords, literals, attributes, keyword arguments, object keys, called built-ins and
declared types count. Layout, semicolons, trailing commas, the kind of quotes, comments and
docstrings do not, and any other name may be changed consistently. In SQL, case is ignored, and
tables and columns can be renamed.

Pygments tells literals and comments from the rest. The rest is split in one way for all languages,
so a wrong guess of the language can only misread a comment or a literal.

An index stores hashes of these tokens, so a change to them raises `TEXT_RULES`.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from pygments.lexer import Lexer, inherit
from pygments.token import Comment, String, Text, _TokenType

Dialect = Literal["python", "braces", "sql"]
"""By syntax of comments and literals. "braces" is C, C++, Java, JavaScript, Rust and their kin."""
_LITERAL = '"'
"""A string literal's text starts with this, whichever quotes it had."""
_NO_QUOTE = "\u02bc"
"""An apostrophe that counts as a letter."""

_GUESS_CHARACTERS = 20_000
_SQL_START = re.compile(
    r"(?:\s++|--.*+|/\*(?s:.*?)\*/|\()*+"
    r"(?:select\s(?!=)|insert\s+into|update\s+\S+\s+set|delete\s+from|with\s+(?:recursive\s+)?\w+\s"
    r"*(?:\([\w\s,]*\)\s*)?as\s*\(|(?:create|alter|drop|grant|revoke)\s+\w)",
    re.IGNORECASE,
)
_RUST = r"\bfn \w++[(<]|(?<![&'])&'[a-z_]\w*+ [\w\[(&]|<'[a-z_]\w*+(?:>|, ?[A-Z']|: ')|\blet mut \w"
_IS_RUST = re.compile(_RUST)
_LIFETIME = re.compile(r"'(?:\\.[^'\n]{0,8}+|[^'\\\n])'|(?P<quoteless>')(?=[^\W\d])")
"""In Rust, an apostrophe before a name starts a lifetime or a label, unless it is a character's."""
_QUOTELESS = re.compile(
    r"(?P<quoteless>(?<![\w'])\d[\w.]{0,40}+(?:'[\dA-Fa-f.]++)++(?=[uUlLzZ]{0,3}\b|(?<=\d{3}))"
    r"|(?<=[A-Za-z]{2})'(?=(?:s|t|d|re|ll|ve) ))"
)
"""C++'s `1'000` or `1'000ms`, and a contraction in JSX's text or after `#error`."""
_SIGNS = re.compile(
    r"(?P<python>\"\"\"(?s:.*?)(?:\"\"\"|\Z)|'''(?s:.*?)(?:'''|\Z)|#[ #].*|\bdef \w|\belif\b"
    r"|^[ \t]*+(?:if|for|while|with|class|try|except)\b.{0,200}:[ \t\r]*+$)"
    r"|(?P<braces>/\*[\s*](?s:.*?)(?:\*/|\Z)|(?:^|[;{},])[ \t]*+//.*|;[ \t\r]*+$|\)\s{0,80}\{|=>|&&"
    r"|^#(?:include|define)|\b(?:function|const|let|var|public|private|static|void) +\w"
    rf"|{_RUST})",
    re.MULTILINE,
)
_PIECES = re.compile(
    r"(?:[^\W\d]|\$)[\w$]*|\.?\d(?:[eE][-+]\d|\w|\.(?!\.)|'(?=[\dA-Fa-f]))*"
    r"|\.\.\.|[=!]==?|[-=]>|::|\?\.|&&|\|\||\+\+|--|[-+*/%&|^<>:]=|[^\s\\]"
)
_QUOTING = str.maketrans("", "", "\"'`\\\r")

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


class _Lexeme(NamedTuple):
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


def _lex(code: str, dialect: Dialect) -> Iterator[_Lexeme]:
    """The lexemes of some code, in linear time.

    >>> [lexeme.text for lexeme in _lex("x>=0x10 or 'a'  # why", "python")]
    ['x', '>=', '16', 'or', '"a']
    """
    shown = _without_false_quotes(code) if dialect == "braces" and "'" in code else code
    stream = _lexer(dialect).get_tokens_unprocessed(shown)
    for kind, group in groupby(stream, lambda token: _kind(token[1])):
        pieces = list(group)
        start, end = pieces[0][0], pieces[-1][0] + len(pieces[-1][2])
        if kind is String:
            content = "".join(text for _, own, text in pieces if own is not String.Affix)
            content = content if shown is code else content.replace(_NO_QUOTE, "")
            yield _Lexeme(_LITERAL + content.translate(_QUOTING), start, end)
        elif kind is Text:
            for found in _PIECES.finditer(code, start, end):
                text = found[0]
                yield _Lexeme(_number(text) if text[0] in "0123456789." else text, *found.span())


def _without_false_quotes(code: str) -> str:
    """The code as Pygments is to see it, with a stand-in for each apostrophe that is no quote."""

    def replaced(found: re.Match[str]) -> str:
        return found[0].replace("'", _NO_QUOTE) if found["quoteless"] else found[0]

    code = _QUOTELESS.sub(replaced, code)
    return _LIFETIME.sub(replaced, code) if _IS_RUST.search(code) else code


@cache
def _kind(token_type: _TokenType) -> _TokenType:
    return next((kind for kind in (Comment, String) if token_type in kind), Text)


@lru_cache(maxsize=4096)
def _number(text: str) -> str:
    """One spelling for a number, since formatters choose their own."""
    text = text.replace("'", "")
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
        "sql": (
            SqlLexer,
            [
                comment,
                (r"# [^\n]*", Comment),
                # Quoted names, in which an apostrophe or a dash is a letter.
                (r"\"[^\"\n]*+\"|`[^`\n]*+`|\[[\w ]++'[\w ]*+\]", Text),
                (r"[^'\"`\[#/-]+|[\"`\[#]", Text),
                (r"'(?:\\'(?=\w)|[^'])*+'?", String),
            ],
        ),
    }[dialect]
    return type(base.__name__, (base,), {"tokens": {"root": [*rules, inherit]}})()


@lru_cache(maxsize=2**16)
def _word_class(word: str, dialect: Dialect) -> Literal["keyword", "builtin", "name"]:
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
    lexemes = _without_docstrings(code, list(_lex(code, dialect)), dialect)
    texts = [lexeme.text for lexeme in lexemes]
    if dialect == "sql":
        texts = [text if text[0] == _LITERAL else text.lower() for text in texts]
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
                    or (dialect == "braces" and before != "'" and _is_type(code, lexemes, at))
                )
        while imports and imports[-1][1] <= start:
            imports.pop()
        incidental = incidental or (bool(imports) and imports[-1][0] <= start)
        tokens.append(CodeToken(text, offset + start, offset + end, renamable, incidental))
    return tokens


def _without_docstrings(code: str, lexemes: list[_Lexeme], dialect: Dialect) -> list[_Lexeme]:
    """Drop the strings that are statements, and join those that stand side by side."""
    kept: list[_Lexeme] = []
    depth = previous_end = 0
    for lexeme in lexemes:
        text, start, end = lexeme
        gap_start, previous_end = previous_end, end
        if text[0] != _LITERAL:
            depth = max(0, depth + (text in OPENING) - (text in CLOSING))
        elif dialect == "python" and not depth and _starts_statement(code, gap_start, start):
            continue
        elif kept and kept[-1].text[0] == _LITERAL and len(kept[-1].text) < 10_000:
            first = kept.pop()
            lexeme = _Lexeme(first.text + text[1:], first.start, end)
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
    return "call" if is_call or _word_class(before, dialect) != "keyword" else "group"


def _is_key(before: str, after: str, inside: str, dialect: Dialect) -> bool:
    """Whether a name is a keyword argument or an object's key."""
    if before not in ("(", "{", ","):
        return False
    return (inside, after) == (("call", "=") if dialect == "python" else ("{", ":"))


def _is_attribute(lexemes: list[_Lexeme], at: int, dialect: Dialect) -> bool:
    before = lexemes[at - 1]
    if before.text == "->":  # With a space, it is Java's lambda or Python's annotation.
        return dialect == "braces" and before.end == lexemes[at].start
    return at > 0 and (before.text in (".", "?.") or (before.text, dialect) == ("::", "braces"))


def _is_reserved(word: str, before: str, after: str, dialect: Dialect) -> bool:
    """A built-in's name is often a variable's too, as `max` is, so it has to be used as one."""
    kind = _word_class(word, dialect)
    if kind == "builtin":
        return word[0].isupper() or (after == "(" and before not in ("def", "function"))
    return kind == "keyword" or word in ("true", "false", "null")


def _is_type(code: str, lexemes: list[_Lexeme], at: int) -> bool:
    """Whether a name declares the next, as in `String line`."""
    if at + 1 == len(lexemes) or not _NAME_START.match((after := lexemes[at + 1]).text):
        return False
    on_one_line = "\n" not in code[lexemes[at].end : after.start]
    return on_one_line and after.text not in ("in", "of", "instanceof", "as", "extends")
