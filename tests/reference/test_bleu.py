import pytest

from genx_metric.reference.bleu import bleu_script_note, score_bleu
from genx_metric.reference.keywords import EvaluateKeywords


@pytest.mark.parametrize(
    ("text", "tokenizer"),
    [
        ("今天天气很好，我们去公园散步。", "zh"),
        ("我用 Python 写了一个很小的程序。", "zh"),
        ("今日は天気がいいので散歩します。", "char"),
        ("วันนี้อากาศดีมาก เราไปเดินเล่นกัน", "char"),
    ],
)
def test_the_note_names_a_tokenizer_that_scores_a_copy_as_one(text, tokenizer):
    assert score_bleu([(text, [text])], "13a", EvaluateKeywords()).corpus == 0
    assert f"bleu_tokenizer={tokenizer!r}" in bleu_script_note([text])
    assert score_bleu([(text, [text])], tokenizer, EvaluateKeywords()).corpus == pytest.approx(1)
    assert bleu_script_note([text], tokenizer) is None


@pytest.mark.parametrize(
    "text",
    [
        "The word 天气预报员们 means weather forecasters in this sentence.",
        "今天 天气 很 好 ， 我们 去 公园 散步 。",
        "오늘은 날씨가 아주 좋습니다.",
        "",
    ],
)
def test_text_with_spaces_needs_no_note(text):
    assert bleu_script_note([text]) is None


def test_the_note_names_the_callers_option():
    assert "(--bleu-tokenizer zh)." in bleu_script_note(["今天天气很好"])


def test_the_note_is_a_caveat_with_its_advice_apart():
    found = bleu_script_note(["今天天气很好"])
    assert (found.kind, found.advice) == (
        "caveat",
        "Pass bleu_tokenizer='zh' (--bleu-tokenizer zh).",
    )
