"""The caller's own kinds of secret: regular expressions by name, which `find_secrets` takes."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

import xxhash

from genx_metric.errors import InputError

SecretPatterns = Mapping[str, str]
"""Checked patterns. A secret is a whole match, and its kind is the pattern's name."""
GivenPatterns = Mapping[str, str | re.Pattern[str]]

BUILT_IN_KINDS = {
    "email": "an e-mail address",
    "phone": "a phone number",
    "key": "a key",
    "card": "a card number",
    "iban": "an IBAN",
    "ssn": "a social security number",
}
NO_PATTERNS: SecretPatterns = MappingProxyType({})

_NAME = re.compile(r"\w[\w-]{0,39}")
_INLINE_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.X}
_OPTION = "`secret_patterns` (--secret-pattern)"
_masked: ContextVar[SecretPatterns] = ContextVar("genx_secret_patterns", default=NO_PATTERNS)


def checked_patterns(given: object) -> dict[str, str]:
    """Check the option `secret_patterns`, and give its expressions as text, in order of name.

    >>> checked_patterns({"ticket": re.compile("tck-[0-9]+", re.IGNORECASE)})
    {'ticket': '(?i)tck-[0-9]+'}
    """
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(
            f"{_OPTION} is a {type(given).__name__}, and must map names to regular expressions. "
            r'Write {"ticket": r"TCK-\d{8}"}.'
        )
    return dict(sorted((name, _checked(name, pattern)) for name, pattern in given.items()))


def _checked(name: object, pattern: object) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name)) or name in BUILT_IN_KINDS:
        raise InputError(
            f"{_OPTION} has the name {name!r:.60}. Use up to 40 letters, digits, - and _, and none "
            f"of the built-in kinds: {', '.join(BUILT_IN_KINDS)}."
        )
    if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
        flags = "".join(letter for letter, flag in _INLINE_FLAGS.items() if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    about = f"In {_OPTION}, {name!r}"
    if not isinstance(pattern, str):
        raise InputError(f"{about} is a {type(pattern).__name__}. Give a regular expression.")
    try:
        matches_nothing = re.fullmatch(pattern, "")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            f"{about} is no regular expression: {error}. Write it as Python's `re` takes it."
        ) from error
    if matches_nothing:
        raise InputError(f"{about} matches an empty text. Have it match one character or more.")
    if "\b" in pattern:
        raise InputError(f'{about} holds a backspace. For a word boundary, write r"\\b".')
    return pattern


def signed_patterns(patterns: SecretPatterns) -> dict[str, str]:
    """Their part of a signature, if there are any. It is a digest, as a pattern may be secret."""
    digest = xxhash.xxh32_hexdigest(json.dumps(sorted(patterns.items())).encode())
    return {"secret_patterns": digest} if patterns else {}


def secret_name(kind: str) -> str:
    """A kind of secret in words, with its article.

    >>> secret_name("iban"), secret_name("ticket")
    ('an IBAN', 'a match of the pattern ticket')
    """
    return BUILT_IN_KINDS.get(kind, f"a match of the pattern {kind}")


@contextmanager
def masking(*patterns: SecretPatterns) -> Iterator[None]:
    """Have whatever masks secrets within the block mask the matches of these patterns too."""
    joined = dict(_masked.get())
    for name, pattern in (item for own in patterns for item in own.items()):
        is_taken = joined.get(name, pattern) != pattern  # Two reports may use one name.
        joined[f"{name} {len(joined)}" if is_taken else name] = pattern
    token = _masked.set(joined)
    try:
        yield
    finally:
        _masked.reset(token)


def masked_patterns() -> SecretPatterns:
    """The patterns of the `masking` blocks around the caller."""
    return _masked.get()
