import random
import string

import pytest
from stdnum import iban, luhn

from genx_metric import InputError
from genx_metric.text.secret_patterns import checked_patterns, masking
from genx_metric.text.secrets import find_secrets, mask_secrets, normal_form
from tests.support import shared_rows

LETTERS = string.ascii_letters + string.digits


def made_up(length, seed=0, alphabet=LETTERS):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def found(text):
    return [(text[start:end], kind) for start, end, kind in find_secrets(text)]


def card(start, length=16, seed=1):
    digits = start + made_up(length - 1 - len(start), seed, string.digits)
    return digits + luhn.calc_check_digit(digits)


def account(country, rest):
    return country + iban.calc_check_digits(f"{country}00{rest}") + rest


def grouped(number, gap=" "):
    return gap.join(number[at : at + 4] for at in range(0, len(number), 4))


VISA, AMEX, SSN = card("4"), card("37", 15), "-".join(["536", "90", "4173"])
GERMAN, BRITISH = account("DE", made_up(18, 2, string.digits)), account("GB", "QRST40917352086114")
HEX = made_up(64, 3, "0123456789abcdef")
BLOCK = "-----{} RSA PRIVATE KEY-----"
SECRETS = {
    "email": ["ops.night+pager@acme-labs.co.uk", "m.k42@example.org", "R_7@uni.de"],
    "phone": [
        "+44 20 7946 0321",
        "+14155550132",
        "+49 (0)30 23125 007",
        "(415) 555-0132",
        "415.555.0132",
        "415 555 0132",
        "1-800-555-0199",
        "020 7946 0321",
        "01 99 00 41 27",
    ],
    "key": [
        "sk-test-4hT7mQ2zW9cK",
        "ghp_" + made_up(36),
        "AKIA" + made_up(16, alphabet=string.ascii_uppercase),
        f"eyJ{made_up(20)}.eyJ{made_up(40)}.{made_up(43)}",
        f"{BLOCK.format('BEGIN')}\n{made_up(64)}\n{made_up(9)}=\n{BLOCK.format('END')}",
        "q7Xk2LpZ9vRt4MwB8nYc",
        "dapi" + HEX[:32],
        "dop_" + "v1_" + HEX,
        "shp" + "at_" + HEX[:32],
    ],
    "card": [VISA, grouped(VISA), grouped(card("53"), "-"), f"{AMEX[:4]} {AMEX[4:10]} {AMEX[10:]}"],
    "iban": [GERMAN, grouped(GERMAN), grouped(BRITISH)],
    "ssn": [SSN],
}
CASES = [(secret, kind) for kind, secrets in SECRETS.items() for secret in secrets]


@pytest.mark.parametrize(("secret", "kind"), CASES, ids=[kind for _, kind in CASES])
def test_a_secret_is_found_whole_and_masked_in_place(secret, kind):
    for text in (secret, f"Straße: use {secret}.", f'x = "{secret}", 2'):
        assert found(text) == [(secret, kind)]
        masked = mask_secrets(text)
        start = text.index(secret)
        assert len(masked) == len(text)
        assert masked[:start] == text[:start]
        assert not any(map(str.isalnum, masked[start + 4 : start + len(secret)]))
        assert not found(masked)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Password: hunter42.", "hunter42"),
        ("user: root\npassword: swordfish\nport: 22", "swordfish"),
        ('{"db_password": "tr0ub4dor&3"}', "tr0ub4dor&3"),
        ("API_KEY=9f86d081884c7d659a2feaa0c55ad015", "9f86d081884c7d659a2feaa0c55ad015"),
        ("postgres://app:s3cr3tpw@db/main", "s3cr3tpw"),
        ("redis://:" + "w4lnut77@cache.acme.io:6379/0", "w4lnut77"),
        ("redis://:" + "walnutgrove@cache", "walnutgrove"),
        ("https://hooks.slack.com" + "/services/T024BE7LD/B01QR5TUV/" + HEX[:24], HEX[:24]),
        ("[hook](https://discord.com" + f"/api/webhooks/{'81' * 9}/{HEX})", HEX),
        (f"https://a.blob.core.windows.net/b?sv=2022-11-02&sig={HEX[:43]}%3D", HEX[:43] + "%3D"),
        ("SSN: " + SSN.replace("-", ""), SSN.replace("-", "")),
        ("Call me on 555 0132 today", "555 0132"),
    ],
)
def test_a_label_makes_a_secret_of_a_plain_value(text, secret):
    assert [text for text, _ in found(text)] == [secret]
    assert not found(f"We saw {secret} there.")


@pytest.mark.parametrize(
    "text",
    [
        "On 2021-03-14 or 14.03.2021, from 1990-1995, pages 1016-1098, at 01-02-2020 10:30.",
        "It costs $1,234,567.89 or 1 200 000, up +12.345678 and 450-300-1000=-850.",
        "ISBN 978-0-306-40615-7, ISBN 0-306-40615-2, 192.168.100.200, 3.14159265358",
        "user@example.com, your.name@gmail.com, icon@2x.png, a @ b, x@w.T",
        "api_key = YOUR_API_KEY, token: <your token>, sk-xxxxxxxxxxxxxxxxxxxx",
        "password = getpass.getpass(), the password is incorrect, password: ********",
        "A good password: something long. password: string;",
        "all-MiniLM-L6-v2, Llama-3.1-8B-Instruct, Qwen2VLForConditionalGeneration",
        "state-of-the-art sk-learn-compatible convertUtf8ToBase64String CH3CHBrCHClCH2CH3",
        "4111"
        + " 1111" * 3
        + ", "
        + "4242" * 4
        + ", DE89"
        + "370400440532013000, 123-45-"
        + "6789",
        f"x = {VISA}, 0.{VISA}, {VISA} + 1, a.org/{VISA}, 1024 {grouped(VISA)}, {SSN} = -3727",
        f"{VISA[:-1]}{9 - int(VISA[-1])} or {card('9')} or DE00{GERMAN[4:]} or 666{SSN[3:]}",
        "amqp://guest:guest@host redis://:password@host https://a.org/b?id=3&sig=" + HEX[:27],
        f'<script integrity="sha384-{made_up(64)}">',
        "0x0000012AE6F5A598 https://a.org/watch/q7Xk2LpZ9vRt4MwB8nYc",
    ],
)
def test_ordinary_text_and_placeholders_hold_no_secret(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"Ann Lee,{VISA},12/29", VISA),
        (f'card_number = "{VISA}"', VISA),
        (f"Her card number is {VISA}.", VISA),
        (f"Ann: **{SSN}**", SSN),
        (f"<td>{VISA}</td>", VISA),
        *(
            (rf'{{"note": "Mine:\n{secret}\nBye"}}', secret)
            for secret in (VISA, GERMAN, SSN, "dapi" + HEX[:32], "ann.lee@acme.io")
        ),
        (f"{grouped(VISA)} 737 12/29", grouped(VISA)),
        (f"The number is {grouped(VISA)}", grouped(VISA)),
        (f"IBAN {grouped(GERMAN)} BIC QRST", grouped(GERMAN)),
    ],
)
def test_a_number_is_told_from_what_stands_around_it(text, secret):
    assert [text for text, _ in found(text)] == [secret]


def test_a_pattern_is_found_within_another_secret_and_masked_only_within_the_block():
    patterns, text = {"ticket": r"TCK-\d{4}"}, "Mail a.TCK-2291@acme.io about TCK-4410."
    kinds = [secret.kind for secret in find_secrets(text, patterns)]
    assert kinds == ["email", "ticket", "ticket"]
    with masking(patterns), masking({"ticket": "Mail"}):
        assert mask_secrets(text) == "•••• ••••••••••@••••••• about ••••••••."
    assert mask_secrets(text).endswith("TCK-4410.")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (["TCK"], "must map names"),
        ({"key": "a"}, "built-in kinds"),
        ({"a b": "a", 3: "b"}, "has the name"),
        ({"a": b"a"}, "is a bytes"),
        ({"a": "TCK-("}, "no regular expression"),
        ({"a": r"\d*"}, "empty text"),
        ({"a": "\bTCK"}, "word boundary"),
    ],
)
def test_a_bad_pattern_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        checked_patterns(given)


def test_most_random_tokens_are_keys():
    assert sum(bool(found(made_up(32, seed))) for seed in range(200)) >= 190


def test_spellings_of_one_secret_share_a_normal_form():
    def forms(*texts):
        return {normal_form(text, *find_secrets(text)) for text in texts}

    assert len(forms("+1 415 555 0132", "(415) 555-0132", "415.555.0132")) == 1
    assert len(forms(VISA, grouped(VISA), grouped(VISA, "-"))) == 1
    assert len(forms(GERMAN, grouped(GERMAN))) == 1
    assert len(forms(SSN, "+1 " + "4" + SSN)) == 2
    assert len(forms("Ops@Acme.io", "ops@acme.io")) == 1
    assert len(forms("415-555-0132", "415-555-0133", "ops@acme.io", "dev@acme.io")) == 4
    assert len(forms("sk-test-4hT7mQ2zW9cK", "sk-test-4Ht7mQ2zW9cK")) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "piece", ["a", "1 ", "AB12 ", "sig=", "@a.", "key:", "eyJ-", "sk-", BLOCK.format("BEGIN")]
)
def test_long_repetitive_text_is_left_as_it_is(piece):
    text = piece * (50_000 // len(piece))
    assert mask_secrets(text) == text


def test_arithmetic_holds_no_secret():
    rows = shared_rows("benchmarks/gsm8k")
    assert not [s for row in rows for s in found(f"{row['question']}\n{row['answer']}")]
