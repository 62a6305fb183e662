"""Wherever a text is cut, no piece of a secret shows."""

import random
import re
import string

import pytest

from genx_metric import InputError, analyze, decontaminate
from genx_metric.render import build_payload
from genx_metric.scan.leaks import search
from genx_metric.text.excerpts import disguised_secrets, excerpt, shortened, with_whole_secrets
from genx_metric.text.secrets import find_secrets, hide, mask_secrets
from tests.explorer.kinds import ADDRESS, KEY
from tests.explorer.leaks import TANK
from tests.render.test_payload import unpack

LINES = ("".join(random.Random(n).choices(string.ascii_letters, k=64)) for n in range(12))
BLOCK = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"])
TEXTS = [
    f"So write to {ADDRESS} today.",
    f"So use {KEY} today.",
    "So call +44 20 7946 0321 today.",
    "So pay by card 4539 1488 0343 6467 today.",
    "So the password: tulip-garden7 stays.",
    f"So here:\n{BLOCK}\nThat is all.",
]


def cuts(text):
    for at in range(1, len(text), 1 + len(text) // 60):
        yield from ((0, at), (at, len(text)))


def exposed(text, start, shown):
    """The letters and digits of an excerpt that are hidden in the whole text."""
    whole = mask_secrets(text)[start:]
    return "".join(a for a, b in zip(shown, whole, strict=False) if a.isalnum() and b == "•")


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_an_excerpt_shows_nothing_that_the_whole_text_hides(text):
    assert any(exposed(text, a, mask_secrets(text[a:b])) for a, b in cuts(text))
    [secret] = find_secrets(text)
    known = [(text[secret.start : secret.end], secret.kind)]
    for start, end in cuts(text):
        assert exposed(text, start, mask_secrets(excerpt(text, start, end))) == ""
        part = text[start:end]
        masked = hide(mask_secrets(part), part, (own for own, _ in disguised_secrets(part, known)))
        assert len(exposed(text, start, masked)) <= 1
        assert exposed(text, 0, shortened(text, end)) == ""


def test_an_excerpt_keeps_a_whole_secret_for_revealing_and_a_shortened_text_marks_its_cut():
    assert excerpt(TEXTS[0], 3, len(TEXTS[0]) - 2) == TEXTS[0][3:-2]
    assert (shortened("So it is.", 9), shortened("So it is.", 5)) == ("So it is.", "So it…")


@pytest.mark.slow
@pytest.mark.parametrize("listed_count", [10, 0], ids=["around the match", "only the evidence"])
def test_a_long_row_that_is_cut_within_a_secret_hides_it(monkeypatch, listed_count):
    monkeypatch.setattr(search, "_LISTED_PAIRS", listed_count)
    item = f"{TANK} " + "Ring +44 20 7946 0321, " * 20 + "and ask."
    calls = "Ring +44 20 7946 0321, " * 300
    rows = [f"{calls}{'ab' * n}.\n{'So ' * n}{item}\n{'ab' * n}. {calls}" for n in range(4)]
    items = [item.replace("copper", f"{'very ' * n}copper") for n in range(4)]
    payload = build_payload({"a": decontaminate(rows, {"sums": items}, rephrased=False).report})

    shown = [detail["sides"][1] for detail in unpack(payload["quotes"])]
    assert shown and all(side["cut"] != [0, 0] for side in shown)
    assert not any(re.search(r"44|20|79|46|03|21", side["text"]) for side in shown)


def test_an_error_that_quotes_the_start_of_a_text_masks_it_first():
    with pytest.raises(InputError, match="•…") as raised:
        analyze(f"{'So then ' * 5}write to the {ADDRESS} today", corpus=["A text."])
    assert "mira" not in str(raised.value)


def test_a_widened_range_has_each_of_its_secrets_whole_and_with_its_label():
    text = f"Write to {ADDRESS} soon. Tel.\n5550 1327 works. The password:  Vexel42 or {KEY} do."
    secrets = find_secrets(text)
    assert len(secrets) == 4
    for at in range(len(text) - 9):
        start, end = with_whole_secrets(text, at, at + 9)
        found = [(start + a, start + b) for a, b, _ in find_secrets(text[start:end])]
        assert start <= at and at + 9 <= end
        assert found == [(a, b) for a, b, _ in secrets if a < end and start < b]
