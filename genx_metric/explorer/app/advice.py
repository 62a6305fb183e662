"""Rewrites the advice in notes and errors, so that it names the page's controls.

The library advises keywords and flags, which a visitor cannot pass.
"""

import re

from genx_metric.explorer.app.settings import CONTROLS

_NAME = "|".join(CONTROLS)
_VALUE = r"""(?:=(?:["'](?P<quoted>[^"']*)["']|\w+(?:\.\d+)?))"""
_FLAG = r"(?: \((?:or )?--[^)]*\))"
_ADVICE = re.compile(rf"\b(?P<name>{_NAME})(?:{_VALUE}{_FLAG}?|{_FLAG})")
_VERB = re.compile(r"\b[Pp]ass(?= (?:a \w+ )?“)")
_BASELINE_BOX = "the Baseline box of “Score a set”"
_PHRASES = {
    "Pass human texts as the baseline": f"Put human texts in {_BASELINE_BOX}",
    "or your own baseline": f"or put your own human texts in {_BASELINE_BOX}",
    "Pass human documents that": "Give human documents that",
    "leave `baseline` out": f"empty {_BASELINE_BOX}",
    'pass search="scan" (--search scan)': "use `--search scan` in a terminal",
    "a column of unique ids": "a column of unique ids in the “Id column” menu",
    "Pass their arguments as text": "Paste their arguments as text",
    ', or "keep"': ", or “Keep”",
}


def for_the_page(message: str) -> str:
    """Give a note or an error with each option called by its control's label.

    >>> for_the_page('Pass reasoning="drop" (--reasoning drop) to leave it out.')
    'Use “Reasoning: Drop” under Options to leave it out.'
    """
    message = _ADVICE.sub(_control, message)
    message = _VERB.sub(lambda verb: "Use" if verb[0] == "Pass" else "use", message)
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return message


def _control(advice: re.Match[str]) -> str:
    control = CONTROLS[advice["name"]]
    choice = control.choices.get(advice["quoted"])
    return f"“{control.label}{f': {choice}' if choice else ''}” under Options"
