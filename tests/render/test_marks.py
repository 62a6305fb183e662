import random
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings, strategies as st

from genx_metric.render.marks import code_marks, pair_marks, token_layout
from genx_metric.text.alignment import align
from genx_metric.text.code import align_code

WORDS = ["cat", "cats", "Cat", "cot", "a", "the", "station", "stations", "nation", ",", "猫", "😀"]
SENTENCES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join)
MATCHES = {
    "strict": {"0": "none", "1": "none", "2": "partial", "3": "exact"},
    "paper": {"0": "none", "1": "partial", "2": "partial", "3": "exact"},
}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(SENTENCES, SENTENCES, st.sampled_from(list(MATCHES)))
def test_marks_say_what_the_alignment_says_under_both_rules(sentence, neighbor, rule):
    expected = align(sentence, neighbor, partial=rule)
    [(path, grades, neighbor_grades)] = pair_marks([(sentence, neighbor)])

    assert [MATCHES[rule][g] for g in grades] == [t.match for t in expected.tokens]
    assert [MATCHES[rule][g] for g in neighbor_grades] == [
        t.match for t in expected.neighbor_tokens
    ]
    lefts = accumulate(step not in "ijkl" for step in path)
    rights = accumulate(step not in "efgh" for step in path)
    assert tuple((i - 1, j - 1) for i, j in zip(lefts, rights, strict=True)) == expected.path


CODE = st.lists(st.sampled_from(["a", "total", "+", "(", ")", "return", "1"]), max_size=9)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(CODE.map(" ".join), CODE.map(" ".join))
def test_marks_of_code_visit_every_token_and_link_only_those_that_match(code, neighbor):
    expected = align_code(code, neighbor)
    path, grades, neighbor_grades = code_marks(expected)

    assert [MATCHES["strict"][g] for g in grades] == [t.match for t in expected.tokens]
    lefts = list(accumulate((step != "i" for step in path), initial=-1))
    rights = list(accumulate((step != "e" for step in path), initial=-1))
    assert (lefts[-1] + 1, rights[-1] + 1) == (len(grades), len(neighbor_grades))
    steps = zip(lefts[1:], rights[1:], path, strict=True)
    assert tuple((i, j) for i, j, step in steps if step in "cd") == expected.path


def test_a_layout_counts_code_points():
    assert token_layout("😀  ab, c") == [0, 1, 2, 2, 0, 1, 1, 1]


def test_a_sentence_without_tokens_has_no_marks():
    assert pair_marks([("", "Some words."), ("A", "a")]) == [("", "", ""), ("d", "3", "3")]


@pytest.mark.slow
def test_a_pair_has_the_same_marks_in_any_company():
    rng = random.Random(0)
    texts = [" ".join(rng.choices(WORDS, k=rng.choice([0, 1, 2, 9, 40, 300]))) for _ in range(400)]
    pairs = list(pairwise(texts))
    assert pair_marks(pairs) == [pair_marks([pair])[0] for pair in pairs]
