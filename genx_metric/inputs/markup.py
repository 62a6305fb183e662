r"""Decoding the JSON escapes and the HTML that a text still holds once its row is parsed.

Every rule looks only at the few characters around it, and all are repeated until nothing changes.
So a text and its copy come out alike, wherever the copy stands and however often it was escaped.
They are repeated eight times at most. Cleaned files keep their rows as written.

- JSON escapes are decoded between two quotes or line ends, if there is a `\uXXXX`, or a `\n`, `\r`
  or `\t` that runs into more text. `"done\n"` stays, and so do common LaTeX commands.
- Entities are decoded if they have their semicolon.
- `<br>` goes, and so does a pair of `TAGS` around text, unless it holds a tag that stays or has an
  attribute such as `title`, which may be text.

`scan.reading.cells` finds the rows that these rules may change, and has to follow them.
"""

import html
import re
from html.entities import html5

from genx_metric.inputs.fields import Field, Part, join_parts
from genx_metric.inputs.nested import is_prose

NAME_LETTERS = 8
"""Names are compared by so many letters, which a kernel holds in one integer."""
_LATEX_COMMANDS = (
    "nabla ne neg neq newcommand newline newpage nexists ngeq nleq nmid noindent nonumber norm "
    "not notin nu rangle rbrace rceil ref renewcommand rfloor rho right rightarrow rightleft "
    "rm rvert rVert tag tan tanh tau tbinom text textbf textit textnormal textrm textsf textstyle "
    "texttt tfrac therefore theta tilde times to top triangle tt"
)
LATEX_COMMANDS = tuple(name[:NAME_LETTERS] for name in _LATEX_COMMANDS.split())
"""They start like the escape of a line end or a tab."""
_BLOCK_TAGS = ("li", "ul", "ol", "p", "div", "td", "tr")
TAGS = (*_BLOCK_TAGS, "span", "b", "i", "u", "em", "strong", "label", "font", "mark")

_MAX_LEVELS = 8
_LATEX = "|".join(name + "(?![A-Za-z])" * (len(name) < NAME_LETTERS) for name in LATEX_COMMANDS)
# A line end that closes a literal, as in "done\n", is usual in source code and glues no words.
_SIGN = re.compile(rf"""\\(?:u[0-9a-fA-F]{{4}}|(?!{_LATEX})[nrt][^\x00-\x1f"'\\\]])""")
_STRETCH = re.compile(r'(?:[^"\\\n]++|\\.?)++')
"""What lies between line ends and quotes that are not escaped."""
_ESCAPE = re.compile(rf"""(?:\\u[0-9a-fA-F]{{4}})++|\\(?!{_LATEX})[nrt"'/\\]""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|([A-Za-z][A-Za-z0-9]{1,30}));")
# Other attributes, such as `title`, may hold text, so their elements stay.
_ATTRIBUTE = (
    r"""(?:class|id|style|lang|dir|role|for|color)=(?:\\?"[^"<>]*+"|'[^'<>]*+'|[\w-]++)"""
    r"""|data-[\w-]++=(?:"[\w.-]*+"|'[\w.-]*+')"""
)
_ELEMENT = re.compile(
    rf"<({'|'.join(TAGS)})(?:\s++(?:{_ATTRIBUTE}))*+\s*+>((?:[^<]++|<(?![A-Za-z/]))++)</\1>"
)
_LINE_BREAK = re.compile(r"<br ?/?>")


def decoded(text: str) -> str:
    r"""A text without its JSON escapes, its HTML entities and the plain tags around its words.

    >>> decoded(r'{"q": "\u041a\u0442\u043e?"} <b>3</b> &lt; 4 \times 2')
    '{"q": "Кто?"} 3 < 4 \\times 2'
    """
    for _ in range(_MAX_LEVELS):
        before = text
        # Entities go first, as they may stand for the quotes that bound a stretch.
        if "&" in text and (text := _ENTITY.sub(_character, text)) != before:
            continue
        if "\\" in text and _SIGN.search(text):
            text = _STRETCH.sub(_unescaped, text)
        if "<" in text:
            text = _ELEMENT.sub(_content, _LINE_BREAK.sub("\n", text))
        if text == before:
            break
    return text


def decoded_record(text: str, fields: tuple[Field, ...]) -> tuple[str, tuple[Field, ...]]:
    """Decode each field of a text, and give their new places."""
    if not fields or not ("\\" in text or "<" in text or "&" in text):
        return decoded(text), fields
    return join_parts([Part(f.name, f.role, decoded(text[f.start : f.end])) for f in fields])


def holds_prose(text: str, words: int = 4) -> bool:
    """Whether a text is prose as it stands or once decoded. Escaped Chinese looks like one word."""
    return is_prose(text, words) or ((plain := decoded(text)) != text and is_prose(plain, words))


def _unescaped(stretch: re.Match[str]) -> str:
    return _ESCAPE.sub(_escaped, stretch[0]) if _SIGN.search(stretch[0]) else stretch[0]


def _escaped(found: re.Match[str]) -> str:
    if (letter := found[0][1]) == "u":
        return bytes.fromhex(found[0].replace("\\u", "")).decode("utf-16-be", "replace")
    return _CONTROLS.get(letter, letter)


def _character(found: re.Match[str]) -> str:
    return html5.get(f"{found[1]};", found[0]) if found[1] else html.unescape(found[0])


def _content(found: re.Match[str]) -> str:
    """An element's text, kept apart from the words around it."""
    if found[1] in _BLOCK_TAGS:
        return f"\n{found[2]}\n"
    start, end = found.span()
    before, after = found.string[start - 1 : start], found.string[end : end + 1]
    return " " * before.isalnum() + found[2] + " " * (after.isalnum() or after == "<")
