"""Card numbers, IBANs and US social security numbers in a text. python-stdnum checks them.

One number in ten passes Luhn's check, and a social security number has no check digit, so the
layout and the words before a number count too.

Cards: a network's prefix and length, unbroken or in the groups that cards have. Unless a word such
    as "card" precedes it, not in arithmetic, a longer row of numbers, a link or a name.
IBANs: in capitals, unbroken or in groups of four, with their country's layout and check digits.
Social security numbers: as AAA-GG-SSSS outside arithmetic, or in any layout after "SSN".

The test numbers and examples that payment services and standards publish are no secrets.
"""

import re
from collections.abc import Iterator

from stdnum import iban, luhn
from stdnum.us import ssn

_NUMBER = re.compile(
    r"\d(?<!\d\d)(?:(?P<card>\d{12,18}"
    r"|\d{3}(?P<gap>[ \u00a0-])(?:\d{6}(?P=gap)\d{4,5}|\d{4}(?P=gap)\d{4}(?P=gap)\d{4}"
    r"(?P<tail>(?P=gap)\d{3}(?!\d))?))"
    r"|\d\d(?P<dash>[ -]?)\d\d(?P=dash)\d{4})(?![^\W_])",
    re.ASCII,
)
_NETWORKS = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"  # American Express, Diners Club
    r"|(?:6011|64[4-9]\d|6[25]\d\d|35[2-8]\d|220[0-4])\d{12,15}"  # Discover, UnionPay, JCB, Mir
)
_CARD_CUE = re.compile(
    r"(?:card|visa|amex|(?<![a-z])(?:ccn?|pan)(?![a-z])|karte|carte|tarjeta|карт|卡|カード|카드)"
    r"[^\d\n]{0,25}\Z",
    re.IGNORECASE,
)
_SSN_CUE = re.compile(r"(?:(?<![a-z])ssn|social[ _-]?security|ss#)[^\d\n$]{0,25}\Z", re.IGNORECASE)
_OTHER_BEFORE = re.compile(
    r"(?:[\w/#-]|\d\.|[=+*×÷^${(\[<>−] ?|\d ?[-/] |\d{4},? |\\[a-z]+ "
    r"|\b(?i:isbn|doi|id|no|part|order|number|integer|is|of|by)\W{1,3})\Z",
    re.ASCII,
)
_OTHER_AFTER = re.compile(r"[._-]\d| ?[=+*×÷^$}%]| [-/] \d|,? \d{4}(?!\d|-)")
_MARKUP = (("**", "**"), (">", "</"))
"""Bold type and elements, whose signs are no arithmetic."""
_PUBLISHED = frozenset(
    {
        *("378282246310005", "371449635398431", "378734493671000", "30569309025904"),
        *("38520000023237", "6011000990139424", "6011000400000000", "3530111333300000"),
        *("3566002020360505", "4012888888881881", "4000056655665556", "2223003122003222"),
        *("5200828282828210", "GB82WEST12345698765432", "GB29NWBK60161331926819"),
        *("GB33BUKB20201555555555", "DE89370400440532013000", "NL91ABNA0417164300"),
        *("FR1420041010050500013M02606", "ES9121000418450200051332", "BE68539007547034"),
        *("IT60X0542811101000000123456", "CH9300762011623852957", "AT611904300234573201"),
    }
)
_DUMMY = re.compile(r"(\d)\1{6}|(\d\d)\2{4}|12345678|98765432|^(\d{3,4})\3\3|^111223333$")
_IBAN_START = re.compile(r"[A-Z](?<![A-Za-z0-9].)[A-Z]\d\d", re.ASCII)
_IBAN_REST = re.compile(
    r"[A-Z\d]{11,30}(?![^\W_])|(?:[ \u00a0-][A-Z\d]{1,4}(?![^\W_])){3,8}", re.ASCII
)
_CONTEXT_CHARS = 45


def account_numbers(text: str, *, anywhere: bool = False) -> Iterator[tuple[int, int, str]]:
    """Each number's offsets and kind: "card", "iban" or "ssn". `anywhere` ignores its context."""
    for found in _NUMBER.finditer(text):
        start, end = found.span()
        before = text[max(0, start - _CONTEXT_CHARS) : start]
        if not found["card"]:
            is_shown = _SSN_CUE.search(before) or (
                found["dash"] == "-" and _stands_alone(before, text, end, is_grouped=True)
            )
            digits = compact(found[0])
            if (anywhere or is_shown) and _is_real(digits) and ssn.is_valid(digits):
                yield start, end, "ssn"
            continue
        if found["tail"] and not _is_card(found[0]):  # It may be the security code.
            end = found.start("tail")
        if _is_card(text[start:end]) and (
            anywhere
            or _CARD_CUE.search(before)
            or _stands_alone(before, text, end, is_grouped=bool(found["gap"]))
        ):
            yield start, end, "card"
    yield from _ibans(text)


def compact(number: str) -> str:
    """A number without the gaps between its groups."""
    return "".join(filter(str.isalnum, number))


def _is_card(number: str) -> bool:
    digits = compact(number)
    return bool(_NETWORKS.fullmatch(digits)) and _is_real(digits) and luhn.is_valid(digits)


def _is_real(number: str) -> bool:
    return number not in _PUBLISHED and not _DUMMY.search(number)


def _stands_alone(before: str, text: str, end: int, *, is_grouped: bool) -> bool:
    """Whether nothing around a number shows it to be another kind. Groups need less doubt."""
    if any(before.endswith(left) and text.startswith(right, end) for left, right in _MARKUP):
        return True
    other = _OTHER_BEFORE.search(before)
    if other and is_grouped and re.match(r"(?i:number|is|of|by)\W|[(\[>=] ?", other[0]):
        other = None
    return not other and not _OTHER_AFTER.match(text, end)


def _ibans(text: str) -> Iterator[tuple[int, int, str]]:
    for head in _IBAN_START.finditer(text):
        rest = _IBAN_REST.match(text, head.end())
        number = head[0] + rest[0] if rest else ""
        while number and not iban.is_valid(compact(number), check_country=False):
            number = re.sub(r"\W?\w+\Z", "", number)  # A word in capitals may follow.
        if number and compact(number) not in _PUBLISHED:
            yield head.start(), head.start() + len(number), "iban"
