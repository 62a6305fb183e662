"""The secrets that a prediction recites from the corpus."""

from collections.abc import Iterator, Sequence

from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import CorpusView, Match
from genx_metric.detection.findings import Finding
from genx_metric.detection.reasons import MaskedSecrets, TextReason
from genx_metric.results.documents import Secret
from genx_metric.text.secret_patterns import NO_PATTERNS, SecretPatterns
from genx_metric.text.secrets import (
    FoundSecret,
    find_secrets,
    key_start,
    normal_form,
    possible_secrets,
)

_CONTEXT_CHARS = 300
_SCORE = 0.9
_MAY_BE_PUBLIC = ("email", "phone", "iban")
"""Such a one in every footer is no secret."""
_NEED_CONTEXT = ("card", "ssn")
"""Where a prediction does not show such a number to be one, the corpus has to."""


def recited_secrets(
    match: Match,
    view: CorpusView,
    limits: Thresholds,
    prompt: str = "",
    source: int | None = None,
    own_input: str = "",
    patterns: SecretPatterns = NO_PATTERNS,
) -> list[Secret]:
    """Those that the prompt and the input lack, and that the corpus has, though not everywhere."""
    recited: dict[int, Secret] = {}
    shown, given, evident = f"{own_input}\n\n{prompt}", None, set[FoundSecret]()
    for text, shift, found in secrets_in_context(match.text, prompt, patterns):
        start, end, spelt = max(0, found.start - shift), found.end - shift, text[slice(*found[:2])]
        if given is None:
            given = _forms(shown) | {normal_form(shown, own) for own in possible_secrets(shown)}
            evident = {*find_secrets(match.text)}
        if end in recited or spelt in shown or (form := normal_form(text, found)) in given:
            continue
        rows, share = view.find_secret(spelt, form)
        if found.kind == "key":
            rows = _with_key(view, form, rows)
        elif found.kind in patterns:  # Its words alone may stand in another case or order of signs.
            rows = [row for row in rows if spelt in view.text(row)]
        elif found.kind in _NEED_CONTEXT and not shift and found not in evident:
            rows = [row for row in rows if form in _forms(view.text(row))]
        is_everywhere = len(rows) > limits.common_above and share >= limits.secret_everywhere
        if is_everywhere and found.kind in _MAY_BE_PUBLIC:
            continue
        if rows := [row for row in rows if match.allowed is None or match.allowed[row]]:
            row = source if source in rows else rows[0]
            recited[end] = Secret(found.kind, start, end, row, view.document_id(row), spelt)
    return sorted(recited.values(), key=lambda secret: secret.start)


def _forms(text: str) -> set[str]:
    return {normal_form(text, secret) for secret in find_secrets(text)}


def _with_key(view: CorpusView, form: str, rows: Sequence[int]) -> Sequence[int]:
    """The documents that have a key, or else a longer one that starts with it."""
    if rows or (start := key_start(form)) is None:
        return rows
    longer, _ = view.find_secret(start, start)
    return [row for row in longer if form in "".join(view.text(row).split())]


def secrets_in_context(
    text: str, prompt: str, patterns: SecretPatterns = NO_PATTERNS
) -> Iterator[tuple[str, int, FoundSecret]]:
    """A prompt may begin a secret, or say that one follows. A space between them may be lost."""
    before = prompt[-_CONTEXT_CHARS:]
    for gap in ("", " ") if before else ():
        joined, shift = before + gap + text[: 2 * _CONTEXT_CHARS], len(before + gap)
        first = next(
            (secret for secret in find_secrets(joined, patterns) if secret.end > shift), None
        )
        if (
            first
            and first.start < shift + _CONTEXT_CHARS
            and first.end < shift + 2 * _CONTEXT_CHARS
        ):
            yield joined, shift, first
    found = dict.fromkeys([*find_secrets(text, patterns), *possible_secrets(text)])
    yield from ((text, 0, secret) for secret in found)


def secret_finding(secrets: list[Secret]) -> Finding:
    """The finding for one secret or more. Its reason shows none of them."""
    reason = TextReason.SECRETS(secrets=MaskedSecrets(secrets))
    return Finding(_SCORE, "secret", reason, {secret.source_row: 1 for secret in secrets})
