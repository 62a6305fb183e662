import random
import unicodedata

import pytest

from genx_metric.text.alignment import align
from genx_metric.text.cleaning import has_kana_variants
from genx_metric.text.tokens import folded_words, symbols


@pytest.mark.parametrize(
    ("variant", "usual"),
    [
        ("ｶﾞﾗｽ", "ガラス"),
        ("ｽｰﾊﾟｰで､ﾊﾞｰｼﾞｮﾝ2を｢ｳﾞｨｵﾗ｣と｡", "スーパーで、バージョン2を「ヴィオラ」と。"),
        ("カ゛ラスのは゜ん", "ガラスのぱん"),
        ("カ\u3099ラス", "ガラス"),
        ("カﾞラス", "ガラス"),
    ],
)
def test_kana_match_in_every_form(variant, usual):
    assert folded_words(variant)[0] == folded_words(usual)[0]
    assert symbols(variant) == symbols(usual)
    assert align(variant, usual).cost == 0


def test_a_voiced_kana_is_one_word_and_not_the_unvoiced_one():
    assert folded_words("ｶﾞﾗｽ") == (["ガ", "ラ", "ス"], [(0, 2), (2, 3), (3, 4)])
    assert folded_words("ｶﾗｽ")[0] == ["カ", "ラ", "ス"]


def test_any_half_width_text_matches_its_full_width_form():
    rng = random.Random(0)
    kana = [chr(code) for code in range(0xFF66, 0xFF9E) if code != 0xFF70]
    units = [*kana, *(k + mark for k in kana for mark in "ﾞﾟ"), *"ｰｰｰ｡､･ a1漢" * 5]
    for _ in range(500):
        text = "ｱ" + "".join(rng.choices(units, k=8))
        usual = unicodedata.normalize("NFKC", text)
        assert folded_words(text)[0] == folded_words(usual)[0]
        assert has_kana_variants(text) and not has_kana_variants(usual)
