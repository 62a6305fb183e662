"""Excerpts that give no secret away. A cut can leave half a key, or a password without its label,
and neither is found afterwards. So secrets are found first, and the text is cut then.
"""

import re
from collections.abc import Iterable, Iterator

from genx_metric.text.secrets import FoundSecret, SecretKind, hide, mask_secrets, secrets_to_mask
from genx_metric.text.tokens import Span

CUT = "…"

_REACH = 300
"""How far from a cut a secret's label or its other end can be, but for a private key's."""
_KEY_BLOCK, _LONGEST_BLOCK = "-----BEGIN ", 8000
_LABEL_LENGTH = 40
_SHORTEST_PIECE = 2
_WITHIN_WORD = re.compile(r"(?<=[a-z])[a-z]")


def shortened(text: str, length: int) -> str:
    """Mask a text's secrets, then cut it to `length` characters and mark the cut.

    >>> shortened("Write to mira.holt@acme.io today.", 17)
    'Write to ••••••••…'
    """
    return head(mask_secrets(text[: length + _LONGEST_BLOCK]), length)


def head(masked: str, length: int) -> str:
    """Cut a text whose secrets are masked, and mark the cut."""
    return masked[:length] + CUT * (len(masked) > length)


def tail(masked: str, length: int) -> str:
    """As `head`, but keep the end."""
    return CUT * (len(masked) > length) + masked[-length:]


def excerpt(text: str, start: int, end: int) -> str:
    """`text[start:end]` for showing later. Only the secrets that the cut disguises are masked.

    >>> excerpt("Call 415-555-0132, or ask ops@acme.io for it.", 10, 37)
    '••-••••, or ask ops@acme.io'
    """
    own = text[start:end]
    inside = ((max(a, start), min(b, end), kind) for a, b, kind in _disguised(text, start, end))
    return hide(own, own, (FoundSecret(a - start, b - start, kind) for a, b, kind in inside))


def with_whole_secrets(text: str, start: int, end: int) -> Span:
    """Widen a range until each secret in it can be found without the rest of the text.

    It is for an excerpt that is still to be searched, in which nothing may be masked.

    >>> text = "Call 415-555-0132, or ask ops@acme.io for it."
    >>> text[slice(*with_whole_secrets(text, 10, 30))]
    '415-555-0132, or ask ops@acme.io'
    """
    while cut := _disguised(text, start, end):
        wider = min(start, *(own.start for own in cut)), max(end, *(own.end for own in cut))
        if wider == (start, end):  # What is missing is a label, such as "password:".
            wider = max(0, start - _LABEL_LENGTH), min(len(text), end + _LABEL_LENGTH)
        start, end = wider
    return start, end


def _disguised(text: str, start: int, end: int) -> set[FoundSecret]:
    """The secrets that lie at least partly in a range, and that are not found in it alone."""
    found: set[FoundSecret] = set()
    for edge in (start, end):
        if not 0 < edge < len(text):
            continue
        block = text.rfind(_KEY_BLOCK, max(0, edge - _LONGEST_BLOCK), edge + len(_KEY_BLOCK))
        first, last = max(0, edge - _REACH), edge + _REACH
        if block >= 0:
            first, last = min(first, block), max(last, block + _LONGEST_BLOCK)
        if near := _secrets_between(text, first, last):
            found |= near - _secrets_between(text, max(first, start), min(last, end))
    return {own for own in found if max(own.start, start) < min(own.end, end)}


def _secrets_between(text: str, start: int, end: int) -> set[FoundSecret]:
    found = secrets_to_mask(text[start:end])
    return {FoundSecret(start + a, start + b, kind) for a, b, kind in found}


def disguised_secrets(
    part: str, secrets: Iterable[tuple[str, SecretKind]]
) -> Iterator[tuple[FoundSecret, str]]:
    """Where a part of a text has some of that text's secrets in a form that would not be found.

    It is for a part whose place is not known, such as decoded tokens. Each range comes with the
    whole secret.

    >>> [*disguised_secrets("Then call 415-55", [("415-555-0132", "phone")])]
    [(FoundSecret(start=10, end=16, kind='phone'), '415-555-0132')]
    """
    folded, found = _folded(part), secrets_to_mask(part)
    for secret, kind in secrets:
        for start, end in _pieces(folded, _folded(secret)):
            if not any(a <= start and end <= b for a, b, _ in found):
                yield FoundSecret(start, end, kind), secret


def _pieces(text: str, secret: str) -> Iterator[tuple[int, int]]:
    """The whole secret anywhere, its end at the text's start, and its start at the text's end."""
    at = -1
    while (at := text.find(secret, at + 1)) >= 0:
        yield at, at + len(secret)
    first, last = len(text) - len(text.lstrip()), len(text.rstrip())
    if first < last and text[first:last] in secret:
        yield first, last
        return
    lengths = range(min(len(secret) - 1, last - first), _SHORTEST_PIECE - 1, -1)
    ends = (first + n for n in lengths if text.startswith(secret[-n:], first))
    if end := next((at for at in ends if not _WITHIN_WORD.match(text, at)), 0):
        yield first, end
    starts = (last - n for n in lengths if text.endswith(secret[:n], 0, last))
    if start := next((at for at in starts if not _WITHIN_WORD.match(text, at)), 0):
        yield start, last


def _folded(text: str) -> str:
    """A tokenizer may change case and line breaks. The length stays."""
    return "".join(" " if sign.isspace() else sign.lower()[0] for sign in text)
