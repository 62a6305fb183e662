"""The parts of the search for translations. All texts are model-written."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from benchmarks.translation_cases import parallel
from genx_metric.detection.translations.languages import languages_in, sample_languages
from genx_metric.detection.translations.links import links
from genx_metric.detection.translations.numbers import compare, numbers_in
from genx_metric.detection.translations.sentences import split
from genx_metric.encoders.default import MULTILINGUAL_MODEL
from genx_metric.encoders.minilm import multilingual
from genx_metric.kernels.texts import Texts

ITEMS, TRANSLATIONS = parallel("problems")


@pytest.mark.parametrize(
    ("english", "language", "other"),
    [
        ("1,000.5", "de", "1.000,5"),
        ("$80,000", "zh", "8 万美元"),
        ("15,000", "ja", "1万5000"),
        ("130,000", "zh", "十三万"),
        ("two hundred and five", "zh", "二百零五"),
        ("twenty-five", "de", "fünfundzwanzig"),
        ("ninety", "fr", "quatre-vingt-dix"),
        ("2.5 million", "es", "2 500 000"),
        ("3 and 5,000", "ru", "трёх и пять тысяч"),
        ("twice 25", "th", "สองเท่าของยี่สิบห้า"),
        ("45 and 120", "bn", "৪৫ ও ১২০"),
        ("12.50", "ar", "١٢٫٥"),
        ("100,000", "hi", "1,00,000"),
        ("at 4 pm", "de", "um 16 Uhr"),
        ("half", "ja", "５０％"),
        ("1,200", "ja", "１，２００円"),
        ("5% of 3 kg on Saturday", "zh", "星期六，3千克的百分之五"),
        ("150, 2,500, 2,005 and 15,000", "zh", "一百五、两千五、两千零五、1 万 5000"),
        ("20% of 21 chairs can", "th", "ร้อยละ 20 ของเก้าอี้ยี่สิบเอ็ดตัว สามารถ"),
        ("20, 250 and 5", "th", "20 สองร้อยห้าสิบ ห้ามื้อ"),
        ("50 cents, 71 and 20%", "fr", "50 cents, soixante et onze et vingt pour cent"),
        ("5% of 120", "es", "el cinco por ciento de ciento veinte"),
        ("five times 2,500 or 120", "de", "fünfmal zweitausendfünfhundert oder hundertzwanzig"),
        ("1.5 hours for five", "ru", "полтора часа на пятерых"),
    ],
)
def test_a_number_is_the_same_in_any_notation(english, language, other):
    own, theirs = numbers_in(english, "en"), numbers_in(other, language)

    assert compare(own, theirs)[1:3] == (0, 0) and own
    assert compare(numbers_in("777", "en"), theirs).has_changed


def test_only_an_idiom_with_its_own_number_changes_a_free_translations_numbers():
    changed = [
        (language, n)
        for language, rows in TRANSLATIONS.items()
        for n, row in enumerate(rows)
        if compare(numbers_in(ITEMS[n], "en"), numbers_in(row, language)).has_changed
    ]

    assert changed == [("fr", 0), ("zh", 5)]  # "quinze jours" for two weeks, "九折" for 10% off


@pytest.mark.slow
@given(st.text("0123456789٣.,万十零 -½\n:é。?aก", max_size=40), st.sampled_from(["zh", "en", "xx"]))
def test_any_text_has_ordered_numbers_and_can_be_linked(text, language):
    bounds = [at for number in numbers_in(text, language) for at in number[:2]]

    assert bounds == sorted(bounds)
    assert all(a == b for a, b in (link.spans for link in links(text, text, ((0, len(text)),) * 2)))


@given(st.lists(st.text("ab ü字ก.?。\n\ud800", max_size=30), max_size=4))
def test_sentences_cover_their_rows_whatever_rows_follow(rows):
    found = split(texts := Texts.of(rows))
    for number, row in enumerate(rows):
        own, alone = found.only(found.rows == number), split(Texts.of([row]))
        assert "".join(map(texts.between, own.starts, own.ends)) == row
        assert own.is_foreign.tolist() == alone.is_foreign.tolist()


def test_only_foreign_sentences_are_flagged():
    code = "for idx, val in enumerate(xs):\n    acc[idx] = np.dot(val, wt)"
    assert not split(Texts.of([*ITEMS, code, r"$\frac{\alpha}{2} \le \sin x$"])).is_foreign.any()
    for rows in TRANSLATIONS.values():
        assert split(Texts.of(rows)).is_foreign.mean() > 0.9


def test_a_sample_is_not_fooled_by_languages_that_take_turns():
    found = sample_languages(Texts.of([ITEMS[0], TRANSLATIONS["fr"][0]] * 640), None)

    assert found == {"en": pytest.approx(640, rel=0.2), "fr": pytest.approx(640, rel=0.2)}
    assert languages_in(f"\x00\ufffe{TRANSLATIONS['th'][0]}\ud800") == ["th"]


def test_sentences_are_linked_and_names_and_numbers_marked():
    item, row = ITEMS[4], TRANSLATIONS["ru"][4].replace("двадцать", "30")
    found = links(item, row, ((0, len(item)), (0, len(row))))
    last = [
        [(t[a:b], kind) for a, b, kind in m]
        for t, m in zip((item, row), found[2].marks, strict=True)
    ]

    assert [row[slice(*link.spans[1])].split()[0] for link in found] == [
        "Уолтер",
        "Кора",
        "Сколько",
    ]
    assert ("Cora", "shared") in last[0] and ("twenty", "changed") in last[0]
    assert ("Коре", "shared") in last[1] and ("30", "changed") in last[1]


@pytest.mark.slow
def test_the_encoder_agrees_with_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    texts = [TRANSLATIONS[language][2] for language in ("de", "ja", "th")]
    pieces, offsets = multilingual.pieces_of(texts)
    found = [
        own.mean(axis=0) for own in multilingual.piece_vectors(np.split(pieces, offsets[1:-1]))
    ]

    expected = SentenceTransformer(MULTILINGUAL_MODEL, device="cpu").encode(texts)
    np.testing.assert_allclose(found, expected, atol=1e-4)
