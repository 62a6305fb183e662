"""Tells GenX's own wording from whatever was put into it, such as a quotation or a column's name.

Notes, headlines and captions are made in many places, and a saved report has only the finished
sentences. So the allow-list is the package's string literals: a word is GenX's own if a literal has
it beside one of its two neighbours, or alone. No new note has to be listed here.
"""

import ast
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from genx_metric.text.excerpts import CUT

_FIGURE = re.compile(r"(?<![\w.])\d{1,6}(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?(?!\w)", re.ASCII)
_WORD = re.compile(r"[\w']*\w|[^\x00-\x7f…“”]")
_SENTENCE_END = re.compile(r"(?<=[.?!] )(?=[A-Z\d])")
_CLAUSE_END = re.compile(r"[,:;)] ")
_LONG_SENTENCE = 7
"""In so many of GenX's words, a single other one is no quotation: an earlier release wrote it."""
_PHRASE = 4
"""Fewer words may stand in a text by chance, and beside a cut they may belong to it."""


def own_wording(text: str, is_name: Callable[[str], bool], is_quoted: Callable[[str], bool]) -> str:
    """Keep GenX's words, figures and names. A clause with any other word becomes "…".

    Args:
        text: Any string that is to be shown.
        is_name: Whether a word may stay as a name. It comes with its punctuation.
        is_quoted: Whether some words stand in the texts that must not be shown.

    >>> note = "3 rows were not read: Dear Mira, the merger is off, see the notes."
    >>> own_wording(note, str.isupper, str.isupper)
    '3 rows were not read: … see the notes.'
    """
    kept = "".join(_sentence(own, is_name, is_quoted) for own in _SENTENCE_END.split(text))
    return re.sub(rf"{CUT}(?:\s+{CUT})+", CUT, kept)


def _sentence(text: str, is_name: Callable[[str], bool], is_quoted: Callable[[str], bool]) -> str:
    pieces = [*re.finditer(r"\S+", text)]
    words = [(n, word) for n, piece in enumerate(pieces) for word in _words(piece[0])]
    around = ["", *(word for _, word in words), ""]
    foreign = [
        pieces[n]
        for (n, word), before, after in zip(words, around, around[2:], strict=False)
        if _phrases().isdisjoint([(word,), (before, word), (word, after)])
        and not is_name(pieces[n][0])
    ]
    is_stray = (
        len(foreign) == 1
        and len(words) >= _LONG_SENTENCE
        and re.fullmatch("[a-z]+", foreign[0][0])
        and not is_quoted(foreign[0][0])
    )
    kept = text
    if foreign and not is_stray:  # Someone's own sentence has common words too, so clauses go.
        bounds = [0, *(found.end() for found in _CLAUSE_END.finditer(text)), len(text)]
        start = max(at for at in bounds if at <= foreign[0].start())
        end = len(text[: min(at for at in bounds if at >= foreign[-1].end())].rstrip())
        kept = text[:start] + CUT + text[end:]
    is_short = len(_words(kept)) < _PHRASE
    is_own = kept == text if is_short else not is_quoted(text)
    return kept if is_own else CUT + text[len(text.rstrip()) :]


def _words(text: str) -> list[str]:
    """Without figures, case or a plural's ending, which `counted` adds."""
    words = _WORD.findall(_FIGURE.sub(" ", text).lower())
    return [word.lstrip("'").removesuffix("s") for word in words]


@cache
def _phrases() -> frozenset[tuple[str, ...]]:
    literals = [*map(_words, _literals())]
    pairs = (pair for words in literals for pair in pairwise(words))
    return frozenset([*pairs, *((*words,) for words in literals if len(words) == 1)])


def _literals() -> Iterator[str]:
    """Docstrings are left out, as their examples read like a user's texts."""
    for path in Path(__file__).parents[1].rglob("*.py"):
        nodes: list[ast.AST] = [ast.parse(path.read_bytes())]
        while nodes:
            match nodes.pop():
                case ast.Constant(value=str(literal)):
                    yield literal
                case ast.Expr(value=ast.Constant()):
                    pass
                case node:
                    nodes += ast.iter_child_nodes(node)
