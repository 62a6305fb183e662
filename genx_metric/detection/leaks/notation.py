"""Spellings that mean the same: LaTeX and Unicode maths, and numbers in words."""

import unicodedata

_SIGNS = {
    "*": r"\times \cdot \ast × · ⋅ ∗",
    "-": "− ⁻ ₋",
    "+": "⁺ ₊ ＋",
    "=": "＝",
    "<": r"\lt ＜",
    ">": r"\gt ＞",
    "≠": r"\ne \neq",
    "≤": r"\le \leq \leqslant ⩽",
    "≥": r"\ge \geq \geqslant ⩾",
    "±": r"\pm",
    "≈": r"\approx",
    "≡": r"\equiv",
    "√": r"\sqrt sqrt",
    "∞": r"\infty",
    "∑": r"\sum",
    "∏": r"\prod",
    "∫": r"\int",
    "∂": r"\partial",
    "∈": r"\in",
    "∪": r"\cup",
    "∩": r"\cap",
    "⊂": r"\subset \subseteq ⊆",
    "→": r"\to \rightarrow",
    "⊥": r"\perp",
    "∥": r"\parallel",
    "⌊": r"\lfloor",
    "⌈": r"\lceil",
}
_WORDS = {
    "angle": "∠",
    "triangle": r"△ \bigtriangleup",
    "degrees": r"° \circ",
    "percent": "% ％",
    "mod": r"\pmod \bmod modulo",
    "phi": r"\varphi",
    "epsilon": r"\varepsilon",
    "lambda": "λ",
}
_LAYOUT = (
    "frac dfrac tfrac cfrac div over left right big bigg text textbf textit textrm textnormal emph "
    "mbox mathrm mathbf mathit mathbb mathcal operatorname displaystyle limits quad qquad dots "
    "ldots cdots dotsb dotsm dotsc overline underline overrightarrow vec boxed begin end hline "
    "rfloor rceil mid vert lvert rvert langle rangle"
)
"""Commands that plain text would write with punctuation, or not at all."""
_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SIGNS = tuple(_SIGNS)


def spellings() -> dict[str, str]:
    """Each spelling with the token that it is read as, which is "" if it is dropped.

    >>> [spellings()[spelling] for spelling in ("ω", "\\\\neq", "twelve", "\\\\frac")]
    ['omega', '≠', '12', '']
    """
    greek = {c: unicodedata.name(c).split()[-1].lower() for c in map(chr, range(0x3B1, 0x3CA))}
    del greek["ς"]
    listed = {own: token for token, some in (_SIGNS | _WORDS).items() for own in some.split()}
    return {
        **greek,
        **{sign: sign for sign in SIGNS},
        **listed,
        **{f"\\{command}": "" for command in _LAYOUT.split()},
        **{word: str(value) for value, word in enumerate(_NUMBERS.split())},
        **{word: str(10 * value) for value, word in enumerate(_TENS.split(), 2)},
    }
