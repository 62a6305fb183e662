"""The secrets in a text: finding, comparing and masking them.

Addresses: any with an ASCII domain, but not placeholders or `icon@2x.png`.
Phone numbers: with `+` and a country code, in North American layouts, with a trunk 0, 7 to 14
    digits after a cue such as "call", and Chinese mobile numbers. Not dates, years, ranges, prices,
    ISBNs or arithmetic.
Keys: known prefixes such as `sk-`, JWTs, private-key blocks, random tokens of 16 to 200 characters
    with digits and both cases, values after `password:`, `token=` or `Bearer` or in a URL's
    login, and the token of a webhook or of an Azure shared access signature. Not identifiers, model
    names, unlabelled hex digests, other parts of links or `YOUR_API_KEY`.
Card numbers, IBANs and social security numbers: see `account_numbers`.
The caller's own: see `secret_patterns`.

An index stores what these rules find, so a change to them raises `TEXT_RULES`.

Nothing is found in GSM8K, MMLU or HumanEval. 17,903 ACL abstracts give 22 addresses and one key,
which is a team's random name: any random token looks like a key.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from genx_metric.text.account_numbers import account_numbers, compact
from genx_metric.text.secret_patterns import (
    BUILT_IN_KINDS,
    NO_PATTERNS,
    SecretPatterns,
    masked_patterns,
)

SecretKind = str
"""One of `BUILT_IN_KINDS`, or the name of a pattern."""

MASK = "•"

_ESCAPED_BREAK = re.compile(r"\\[nrt](?![a-z]++(?![\w.@-]))")
"""In a string of JSON or code, where its letter would join what follows. Not LaTeX's `\\times`."""

# Each pattern starts with a literal or a small set, which `re` skips to quickly, and is bounded or
# possessive, so that the time is linear.
_DOMAIN = re.compile(r"@((?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24})(?![^\W_]|\()", re.ASCII)
_MAILBOX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._%+-]*+\Z")
_NO_ADDRESS = re.compile(
    r"(?:(?:your|my)[._-]?g?(?:name|e?mail|user|address)[\w.]*|user(?:name)?|name|e?mail|example"
    r"|first(?:name)?[._]last(?:name)?|git|x+)@.*"
    r"|(?:(?:john|jane)(?:[._-]?(?:doe|smith))?|jdoe|test|info|admin|support|contact|hello"
    r"|someone|you|me|foo|abc|alice|bob|sender|recipient|user)\d*"
    r"@(?:example|(?:your|my|some)?-?(?:domain|company|e?mail|(?:web)?site)|test|bar|xyz)\..*"
    r"|.*\.(?:png|jpe?g|gif|svg|webp|js|css|txt)"
)
"""Placeholders, and files such as icon@2x.png."""

_DIGITS = re.compile(r"[+(\d][\d(). \u00a0/-]{5,40}\d", re.ASCII)
_GAP = r"[ .\u00a0-]"
_PHONE = re.compile(
    r"(?<![\w$€£¥#*^+])(?<!\d[.,:/-])(?:"
    rf"(?P<international>\+[1-9]\d{{0,2}}{_GAP}?(?:\(\d{{1,4}}\){_GAP}?)?\d(?:{_GAP}?\d){{5,12}})"
    rf"|(?P<american>(?:1{_GAP}?)?\([2-9]\d\d\){_GAP}?\d{{3}}{_GAP}?\d{{4}}"
    r"|(?:1[.-]|1 )?[2-9]\d\d(?P<gap>[.-])\d{3}(?P=gap)\d{4}"
    r"|(?<!\d )[2-9]\d\d [2-9]\d\d \d{4}(?! \d))"
    r"|(?<=[\u4e00-\u9fff：，])(?P<chinese>1[3-9]\d[ -]?\d{4}[ -]?\d{4})(?![元人个年次])"
    rf"|(?P<trunk>(?:\(0[1-9]\d{{0,3}}\){_GAP}?|0[1-9]\d{{0,3}}[ /-])"
    r"\d{3,8}(?:[ -]\d{2,4}){0,2}"
    r"|0[1-9](?P<pairs>[ .])\d\d(?:(?P=pairs)\d\d){3})"
    rf"|(?P<cued>(?:\(\d{{2,4}}\){_GAP}?)?\d(?:{_GAP}?\d){{6,13}})"
    r")(?![\w%]|[.,:/*+-]\d| ?=)",
    re.ASCII,
)
_PHONE_CUE = re.compile(
    r"(?:电话|電話|手机|手機|致电|致電|拨打|撥打|热线|传真|携帯|联系|聯絡|連絡先|전화|연락처|휴대폰)[^\d。]{0,6}\Z"
    r"|\b(?:(?:t[eé]l[eé]|cell)?phone|t[eé]l|t[eé]l[eé]fon\w*|fax|mobile?|whatsapp|call|dial|hotline"
    r"|handy\w*|rufnummer|m[oó]vil|celular|cellulare|тел(?:ефон\w*)?"
    r"|(?:contact|my|his|her|our|their) number|(?:reach|contact)\w* (?:\w+ )?(?:at|on))"
    r"(?:[\W_]{1,4}(?:number|no|is|ist|est|es|me|us|him|her|them|at|on)){0,3}[^\w$€£]{0,5}\Z",
    re.IGNORECASE,
)
_NO_PHONE = re.compile(
    r"\d{4}([./-])\d\d?\1\d\d?(?: .*)?|\d\d?([./-])\d\d?\2\d{2,4}(?: .*)?|\d+\.\d+"
    r"|(?:(?:19|20)\d\d[ -]?){2,}|\d+00-\d+00|\+?\d{1,3}(?:[ .]\d{3})*[ .]000|\+\d+\.\d{1,8}"
)
_DUMMY_DIGITS = re.compile(r"^[01]?123456789|(\d)\1{7}")
_OTHER_NUMBER = re.compile(r"\b(?:ISBN|ISSN|DOI)\b.{0,8}\Z|\d ?[-+*/×=] ?\Z", re.IGNORECASE)

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----(?:\s*+[A-Za-z-]{1,20}: .*+){0,4}"
    r"(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++(?:[\s\w+/=\\]{0,40}+-----END [A-Z ]{0,40}+-----)?"
)
_LONG_TOKEN = re.compile(r"[\w+/.=-]{16,}+", re.ASCII)
_KNOWN_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]*+"
    r"|(?:dapi|do[opr]_v1_|shp(?:at|ca|pa|ss)_)[0-9a-f]{16,}+(?:-\d\b)?"
    r"|(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hf_|npm_|pypi-|whsec_|AIza"
    r"|gsk_|xai-|pplx-|nvapi-|dckr_pat_|lin_api_|ya29\.|SG\.)"
    r"(?P<body>[\w-]{12,}+(?:\.[\w-]{20,}+)?))",
    re.ASCII,
)
_PART = re.compile(r"[\w+-]{16,}+", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{32,}={0,2}")
_CHUNK = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_KEY_START = 16
_LONGEST_KEY = 200
"""Anything longer that has no known form is encoded data."""
_LABEL = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|secret|token|key)(?:\\?[\"']|\*\*)?"
    r"(?: ?[:=]>?(?:\*\*)? {0,4}| is:? )(?P<quote>[\"'`])?(?P<value>[^\s\"'`]{6,200}+)",
)
_BEARER = re.compile(r"Bearer ([\w.+/=-]{12,}+)", re.ASCII)
_URL_PASSWORD = re.compile(r"://([\w.%-]{0,60}+):([^\s@/]{4,100}+)@")
_LOGIN_WORD = re.compile(r"pass|pwd|secret|token|key|user|admin|test|guest", re.IGNORECASE)
_WEBHOOK = re.compile(
    r"\.com/(?:(?<=hooks\.slack\.com/)(?:services|workflows|triggers)(?:/[A-Z0-9]{6,20}+){2,3}"
    r"|(?:(?<=discord\.com/)|(?<=discordapp\.com/))api(?:/v\d+)?/webhooks/\d{10,25}+"
    r"|(?<=office\.com/)webhook\w{0,2}/[\w@-]{1,80}+/IncomingWebhook)/([\w-]{16,}+)",
    re.ASCII,
)
_SIGNATURE = re.compile(r"sig=(?<![A-Za-z0-9]sig=)([A-Za-z0-9%+/_-]{16,200}+=?)")
_SIGNED_FIELD = re.compile(r"\bs[vep]=")
"""Azure signs a version, an expiry or permissions. Other sites' `sig` only names a page."""
_PLACEHOLDER = re.compile(
    r"your|example|placeholder|change_?me|redacted|dummy|xxxx|\*\*\*|\.\.\.|^[<\[{$%]|^\W+$"
    rf"|^(?:my|the|some|new)?[_-]?(?:pass(?:word)?|secret|token|key)[\d!]*$|123456|abcdef|{MASK}",
    re.IGNORECASE,
)
_FIELD_WORD = re.compile(
    r"string|secure|optional|required|hidden|invalid|incorrect|unknown|undefined|varchar|pass|hash",
    re.IGNORECASE,
)
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|[a-z]+(?:_\w+)+")


class FoundSecret(NamedTuple):
    """A secret's offsets in its text, and what it is."""

    start: int
    end: int
    kind: SecretKind


def find_secrets(text: str, patterns: SecretPatterns = NO_PATTERNS) -> list[FoundSecret]:
    """The secrets in a text, in order. Placeholders are none.

    Those of the built-in kinds do not overlap. Each match of `patterns` is given as it is, since it
    can be recited without a secret around it.

    >>> find_secrets("The key is sk-test-4hT7mQ2zW9cK for now, not YOUR_API_KEY.")
    [FoundSecret(start=11, end=31, kind='key')]
    """
    secrets: list[FoundSecret] = []
    plain = _ESCAPED_BREAK.sub(" \n", text)
    keys = [*_keys(plain)]
    found = [*map(FoundSecret._make, account_numbers(plain)), *keys, *_emails(plain, keys)]
    for secret in sorted([*found, *_phones(plain)], key=_place):
        if not secrets or secret.start >= secrets[-1].end:
            secrets.append(secret)
        elif secret.end > secrets[-1].end:
            secrets[-1] = secrets[-1]._replace(end=secret.end)
    if not patterns:
        return secrets
    by_place = {_place(secret): secret for secret in (*secrets, *pattern_matches(text, patterns))}
    return sorted(by_place.values(), key=_place)


def possible_secrets(text: str) -> list[FoundSecret]:
    """The numbers that pass a card's or a social security number's checks, in any context."""
    plain = _ESCAPED_BREAK.sub(" \n", text)
    return [*map(FoundSecret._make, account_numbers(plain, anywhere=True))]


def pattern_matches(text: str, patterns: SecretPatterns) -> Iterator[FoundSecret]:
    """The matches of the caller's patterns, one pattern after another."""
    for name, pattern in patterns.items():
        yield from (
            FoundSecret(*m.span(), name) for m in re.finditer(pattern, text) if m[0].strip()
        )


def secrets_to_mask(text: str) -> list[FoundSecret]:
    """The secrets in a text that is to be shown, with the matches of any `masking` patterns."""
    return find_secrets(text, masked_patterns())


def _place(secret: FoundSecret) -> tuple[int, int]:
    return secret.start, -secret.end


def normal_form(text: str, secret: FoundSecret) -> str:
    """The form that two spellings of a secret share.

    A phone number's is its last nine digits, so that a country code or a trunk prefix may differ.
    A pattern's match has one spelling.

    >>> texts = ["+44 20 7946 0321", "020 7946 0321"]
    >>> [normal_form(text, *find_secrets(text)) for text in texts]
    ['079460321', '079460321']
    """
    own = text[secret.start : secret.end]
    if secret.kind == "phone":
        return "".join(filter(str.isdigit, own))[-9:]
    if secret.kind == "email":
        return own.lower()
    if secret.kind == "key":
        return "".join(own.split())
    return f"{secret.kind}:{compact(own)}" if secret.kind in BUILT_IN_KINDS else f"match:{own}"


def key_start(form: str) -> str | None:
    """The start of a key's normal form, by which it is found when a generation cuts it short."""
    return form[:_KEY_START] if len(form) >= _KEY_START else None


def has_key_prefix(key: str) -> bool:
    """Whether a key starts as a provider's keys do, with `sk-` or `AKIA` for example."""
    return bool(_KNOWN_KEY.match(key))


def mask_secret(secret: str, kind: SecretKind) -> str:
    """Hide one secret but for a hint at its kind. The length stays."""
    hint = re.match(r"[a-z]{2,4}[-_]", secret) if has_key_prefix(secret) else None
    shown = hint.end() if hint and kind == "key" else 0
    hidden = r"\S" if kind == "key" or kind not in BUILT_IN_KINDS else r"\w"
    return secret[:shown] + re.sub(r"[^@]" if kind == "email" else hidden, MASK, secret[shown:])


def mask_secrets(text: str) -> str:
    """Hide every secret but for a hint at its kind. The length stays.

    >>> mask_secrets("Ask ops@acme.io or 415-555-0132 for sk-test-4hT7mQ2zW9cK.")
    'Ask •••@••••••• or •••-•••-•••• for sk-•••••••••••••••••.'
    """
    return hide(text, text, secrets_to_mask(text))


def hide(masked: str, text: str, secrets: Iterable[FoundSecret]) -> str:
    """`masked`, which is as long as `text`, with these secrets of `text` hidden too."""
    pieces, at = [], 0
    for start, end, kind in sorted(secrets, key=_place):
        if end > at:
            hidden = mask_secret(text[start:end], kind)[max(0, at - start) :]
            pieces += [masked[at:start], hidden]
            at = end
    return "".join([*pieces, masked[at:]])


def _emails(text: str, keys: Iterable[FoundSecret]) -> Iterator[FoundSecret]:
    """The addresses, but not a URL's password with its host."""
    logins = {key.end for key in keys if text[key.start - 1 : key.start] == ":"}
    for domain in _DOMAIN.finditer(text):
        if (
            domain.start() in logins
            and "://" in text[max(0, domain.start() - 170) : domain.start()]
        ):
            continue
        mailbox = _MAILBOX.search(text, max(0, domain.start() - 64), domain.start())
        if mailbox and not _NO_ADDRESS.fullmatch((mailbox[0] + domain[0]).lower()):
            yield FoundSecret(mailbox.start(), domain.end(), "email")


def _phones(text: str) -> Iterator[FoundSecret]:
    for run in _DIGITS.finditer(text):
        for found in _PHONE.finditer(text, run.start(), run.end() + 3):
            digits = "".join(filter(str.isdigit, found[0]))
            before = text[max(0, found.start() - 40) : found.start()]
            if _NO_PHONE.fullmatch(found[0]) or _DUMMY_DIGITS.search(digits):
                continue
            if _PHONE_CUE.search(before) or (
                not found["cued"]
                and len(digits) >= (10 if found["trunk"] else 8)
                and not _OTHER_NUMBER.search(before)
                and not (found["trunk"] and before[-2:-1].isdigit())
            ):
                yield FoundSecret(*found.span(), "phone")


def _keys(text: str) -> Iterator[FoundSecret]:
    spans = [found.span() for found in _PRIVATE_KEY.finditer(text)]
    for token in _LONG_TOKEN.finditer(text):
        spans += _keys_in_token(text, *token.span())
    spans += (found.span(1) for found in _BEARER.finditer(text) if _is_password(found[1]))
    spans += (*_keys_in_links(text), *_labelled(text))
    return (FoundSecret(*span, "key") for span in spans)


def _keys_in_links(text: str) -> Iterator[tuple[int, int]]:
    for found in _URL_PASSWORD.finditer(text):
        user, password = found.groups()
        # Here a word is a password too, unless it is one that examples use.
        is_example = password == user or _LOGIN_WORD.search(password) or len(password) < 8
        if _is_password(password) or not (is_example or _PLACEHOLDER.search(password)):
            yield found.span(2)
    for found in _WEBHOOK.finditer(text):
        if not _PLACEHOLDER.search(found[1]):
            yield found.span(1)
    for found in _SIGNATURE.finditer(text):
        is_signed = _SIGNED_FIELD.search(text, max(0, found.start() - 400), found.end() + 200)
        if (is_signed or found[1].upper().endswith(("=", "%3D"))) and _is_password(found[1]):
            yield found.span(1)


def _keys_in_token(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in _KNOWN_KEY.finditer(text, start, end):
        body = found["body"]
        if not _PLACEHOLDER.search(found[0]) and (body is None or _is_random(body, chunk=5)):
            yield found.span()
    # A link's random parts name a page. Lines of the same width are an attachment's.
    is_link = text.startswith(("://", "?", "&", "%"), start - 1) or text.startswith("www.", start)
    is_link |= text.startswith(("sha256-", "sha384-", "sha512-"), start)  # a linked file's digest
    if is_link or end - start > _LONGEST_KEY or (end - start >= 60 and _data_follows(text, end)):
        return
    whole = _BASE64.fullmatch(text, start, end - text.endswith(".", start, end))
    for part in [whole] if whole else _PART.finditer(text, start, end):
        token = part[0]
        if _is_mixed(token) and _is_random(token, chunk=2.7) and not _PLACEHOLDER.search(token):
            yield part.span()


def _data_follows(text: str, end: int) -> bool:
    """Whether more encoded data follows."""
    return _BASE64.match(text[end : end + 40].lstrip()) is not None


def _is_mixed(token: str) -> bool:
    """Whether a token has digits and a fair share of each case, unlike a digest or a formula."""
    lower, upper = sum(map(str.islower, token)), sum(map(str.isupper, token))
    return 5 * min(lower - 1, upper) > max(lower, upper) and any(map(str.isdigit, token))


def _is_random(token: str, *, chunk: float) -> bool:
    """Whether case and digits change more often than in words: every `chunk` characters or less.

    Separators are left out of the test, or a name such as T5-XL-v1_1-4B would pass it.
    """
    for part in re.split(r"[-_]", token):
        chunks = _CHUNK.findall(part)
        in_words = sum(len(c) for c in chunks if len(c) > 3 and c[1:].islower() and _is_word(c))
        if len(part) >= 10 and len(part) <= chunk * len(chunks) and 2 * in_words < len(part):
            return True
    return False


def _is_word(chunk: str) -> bool:
    vowels = [letter in "aeiouy" for letter in chunk.lower()]
    return 2 * sum(a != b for a, b in pairwise(vowels)) >= len(chunk) - 1


def _labelled(text: str) -> Iterator[tuple[int, int]]:
    """Values after a label such as "password:". Other labels are ordinary words, and need more."""
    lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
    for found in _LABEL.finditer(lower):
        start, end = found.span("value")
        value = text[start:end] if found["quote"] else text[start:end].rstrip(".,;:)")
        if not found["quote"] and _EXPRESSION.fullmatch(value):
            continue
        if found[0].startswith("pass"):
            # A plain word may be one too, where no sentence goes on from it.
            ends_line = ":" in found[0] and not text[end : end + 2].partition("\n")[0].strip()
            is_set_apart = bool(found["quote"]) and not text[end : end + 1].isspace()
            is_secret = _is_password(value) or (
                (ends_line or is_set_apart or value.count("-") > 1)
                and not (_PLACEHOLDER.search(value) or _FIELD_WORD.match(value))
            )
        else:
            is_secret = _is_password(value) and _is_random(value, chunk=3.5)
        if is_secret:
            yield start, start + len(value)


def _is_password(value: str) -> bool:
    """Whether a value is neither a placeholder nor a word."""
    return not _PLACEHOLDER.search(value) and re.search(r"\d|[!@#$%^&*+]\w", value) is not None
