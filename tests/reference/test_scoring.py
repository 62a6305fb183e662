import doctest
import importlib.util
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings, strategies as st
from rouge_score.rouge_scorer import RougeScorer

from genx_metric.config.options import Options
from genx_metric.errors import InputError, MissingDependencyError
from genx_metric.reference import (
    REFERENCE_METRICS,
    check_reference_options,
    lcs,
    score_references,
    scoring,
)

DEFAULT = REFERENCE_METRICS["huggingface"]
ROUGE = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
COCO_WITHOUT_JAVA = REFERENCE_METRICS["coco"][:-1]
SENTENCE = "the cat sat on the mat"
AWKWARD = st.lists(
    st.sampled_from([*"ab .?\"'(\n\r\x00\x1c\x85\ud800\u2028\u0301я中。😀", "Dr.", "...", "|||"])
).map("".join)


def score(prediction, *references, metrics=DEFAULT, **options):
    return score_references([prediction], [references], metrics=metrics, **options).corpus


def test_the_docstrings_example_holds():
    assert doctest.testmod(scoring) == (0, 1)


def test_rouge_alone_loads_neither_nltk_nor_sacrebleu():
    code = (
        "import sys, genx_metric.reference as r\n"
        "assert not {'nltk', 'sacrebleu', 'rapidfuzz'} & set(sys.modules)\n"
        "r.score_references(['a'], [['a']], metrics=['rouge1'])\n"
        "assert not {'nltk', 'sacrebleu'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_the_chosen_metrics_come_back_in_the_usual_order():
    scores = score_references(["a b", "c"], [["a b"], ["d", "e"]], metrics=["rougeL", "rouge1"])
    assert list(scores.corpus.items()) == [("rouge1", 0.5), ("rougeL", 0.5)]
    assert scores.documents == [{"rouge1": 1, "rougeL": 1}, {"rouge1": 0, "rougeL": 0}]


def test_a_perfect_prediction_scores_exactly_one():
    assert set(score(SENTENCE, "no", SENTENCE, metrics=["bleu", *ROUGE]).values()) == {1.0}


@pytest.mark.parametrize("pair", [("", SENTENCE), (SENTENCE, ""), ("", ""), (" \n\t", " \n\t")])
def test_blank_text_scores_zero(pair):
    assert set(score(*pair).values()) == {0.0}
    assert set(score(*pair, metrics=COCO_WITHOUT_JAVA, style="coco").values()) == {0.0}


@settings(derandomize=True, deadline=None, max_examples=150)
@given(AWKWARD, AWKWARD)
def test_any_text_gives_plain_floats_from_zero_to_one(prediction, reference):
    coco = score(prediction, reference, metrics=COCO_WITHOUT_JAVA, style="coco")
    for value in (score(prediction, reference) | coco).values():
        assert type(value) is float
        assert 0 <= value <= 1


@pytest.mark.parametrize(
    "text",
    [
        "Кошка сидит на ковре.\nОна спит.",
        "बिल्ली चटाई पर बैठी है।",
        "猫坐在垫子上。",
        "แมวนั่งบนเสื่อ",
        "Η γάτα κάθεται",
        "القطة تجلس هنا",
        "고양이가 앉아 있다",
    ],
)
def test_identical_texts_in_other_scripts_score_one_in_rouge(text):
    assert set(score(text, text, metrics=ROUGE).values()) == {1.0}


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("КОШКА спит", "кошка ест", 1 / 2),
        ("किताब दिन", "किताब दान", 1 / 2),
        ("猫坐着", "狗坐着", 2 / 3),
        ("iPhone很好", "iPhone很差", 2 / 3),
        ("мои\u0306 дом", "мой дом", 1),
        ("café", "café 很 好", 1 / 2),
        ("the α value", "the β value", 1),
    ],
)
def test_rouge_counts_whole_words_or_unspaced_characters(prediction, reference, expected):
    assert score(prediction, reference, metrics=["rouge1"])["rouge1"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [("Cat", "cat", 0.5), ("cats", "cat", 0.5), ("car", "auto", 0.5), ("car", "cat", 0)],
)
def test_meteor_matches_words_stems_and_synonyms(prediction, reference, expected):
    assert score(prediction, reference, metrics=["meteor"]) == {"meteor": expected}


def test_meteor_keeps_the_full_stop_of_an_abbreviation_only_in_english():
    pair = ("Dr. Who", "Dr . Who")
    assert score(*pair, language="de")["meteor"] == pytest.approx(1 - 0.5 / 3**3)
    assert score(*pair, language="en")["meteor"] < 0.5


def test_bleus_tokenizer_can_be_chosen():
    pair = ("猫坐在垫子上", "猫坐在垫子下")
    assert score(*pair, metrics=["bleu"]) == {"bleu": 0}
    expected = (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    assert score(*pair, metrics=["bleu"], bleu_tokenizer="zh")["bleu"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "nist"}, "`style` is 'nist'"),
        ({"metrics": ["Bleu_4"]}, "no metric `Bleu_4`"),
        ({"bleu_tokenizer": "moses"}, "'moses' is unknown"),
        ({"bleu_tokenizer": "flores200"}, "would download"),
        ({"style": "coco", "metrics": ["Bleu_4"], "bleu_tokenizer": "zh"}, "text as given"),
    ],
)
def test_bad_options_are_refused_before_any_text_is_seen(options, message):
    defaults = {"metrics": DEFAULT, "style": "huggingface", "bleu_tokenizer": "13a"}
    with pytest.raises(InputError, match=message):
        Options(**defaults | options)


@pytest.mark.skipif(importlib.util.find_spec("MeCab") is not None, reason="MeCab is installed")
def test_a_tokenizer_without_its_dictionary_names_what_to_install():
    with pytest.raises(MissingDependencyError, match=r"sacrebleu\[ja\]"):
        check_reference_options(metrics=["bleu"], style="huggingface", bleu_tokenizer="ja-mecab")


def test_threads_get_the_same_scores():
    pairs = [(f"{SENTENCE} {number}", f"a big cat sat on the {number % 7}") for number in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: score(*pair), pairs)) == [score(*pair) for pair in pairs]


def test_one_word_repeated_thousands_of_times_is_scored():
    scores = score("the " * 5000 + "\nthe", "the " * 2500)
    assert scores["rougeL"] == scores["rougeLsum"] == pytest.approx(2 * 2500 / 7501)
    precision = 2500 / 5001
    assert scores["meteor"] == pytest.approx(precision / (0.9 * precision + 0.1))


@pytest.mark.slow
def test_rouge_lsum_of_long_lines_keeps_no_quadratic_table():
    line = " ".join(map(str, random.Random(0).choices(range(50), k=20_000)))
    tracemalloc.start()
    try:
        assert score(f"{line}\nend", line, metrics=["rougeLsum"])["rougeLsum"] > 0.99
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The whole table would take 50 MB even at one bit a cell.
    assert peak_bytes < 20e6


@pytest.mark.parametrize("share", [0, 0.02, 1], ids=["no line", "some lines", "every line"])
def test_the_shortcuts_for_long_texts_give_rouge_scores_values(share, monkeypatch):
    monkeypatch.setattr(lcs, "_FEW_WORD_PAIRS", 0)
    monkeypatch.setattr(lcs, "_FEW_WORDS", 0)
    monkeypatch.setattr(lcs, "_ALONE_SHARE", share)
    rng, names = random.Random(0), ["rougeL", "rougeLsum"]

    def line():
        return " ".join(str(int(rng.paretovariate(0.7))) for _ in range(rng.randint(1, 12)))

    for _ in range(40):
        prediction, reference = ("\n".join(line() for _ in range(10)) for _ in range(2))
        expected = RougeScorer(names).score(reference, prediction)
        found = score(prediction, reference, metrics=names)
        assert found == pytest.approx({name: expected[name].fmeasure for name in names})


@pytest.mark.parametrize(("name", "style"), [("rougeLsum", "huggingface"), ("ROUGE_L", "coco")])
def test_a_pair_too_long_for_a_common_subsequence_is_refused(name, style):
    text = "a \n" + "b " * 10**6
    with pytest.raises(InputError, match="product may be at most"):
        score(text, text, metrics=[name], style=style)
