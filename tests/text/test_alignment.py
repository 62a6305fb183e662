from itertools import pairwise

import pytest
from hypothesis import given, settings, strategies as st
from rapidfuzz.distance import Levenshtein

from genx_metric.text.alignment import MAX_ALIGNED_TOKENS, align, tokenize

sentences = st.lists(st.text("abc", min_size=1, max_size=4), min_size=1, max_size=5)


def all_paths(i, j):
    if (i, j) == (0, 0):
        yield [(0, 0)]
    for a, b in ((i - 1, j), (i, j - 1), (i - 1, j - 1)):
        if a >= 0 and b >= 0:
            yield from ([*path, (i, j)] for path in all_paths(a, b))


@pytest.mark.slow
@settings(max_examples=300)
@given(sentences, sentences)
def test_the_path_is_the_cheapest_of_all_paths(left, right):
    def cost(path):
        return sum(Levenshtein.distance(left[i], right[j]) for i, j in path)

    found = align(" ".join(left), " ".join(right))
    paths = list(all_paths(len(left) - 1, len(right) - 1))
    assert list(found.path) in paths
    assert found.cost == cost(found.path) == min(map(cost, paths))
    for side, tokens in enumerate((found.tokens, found.neighbor_tokens)):
        for position, token in enumerate(tokens):
            assert token.distance == min(cost([p]) for p in found.path if p[side] == position)


@pytest.mark.parametrize(
    ("word", "other", "strict", "paper"),
    [
        ("CAFÉ", "cafe\u0301", "exact", "exact"),
        ("ﬁne", "fine", "exact", "exact"),
        ("walked", "walker", "partial", "partial"),
        ("cat", "cut", "partial", "partial"),
        ("cat", "dog", "none", "partial"),
        ("abcde", "vwxyz", "none", "none"),
        ("a" * 20, "a" * 15, "none", "none"),
    ],
)
def test_the_two_rules_for_a_partial_match(word, other, strict, paper):
    assert align(word, other).tokens[0].match == strict
    assert align(word, other, partial="paper").tokens[0].match == paper


def test_unspaced_scripts_go_by_character_and_offsets_hold():
    text = "😀 我爱猫, नमस्ते"
    tokens = align(text, "😀 我爱狗, नमस्ते").tokens
    assert [(t.text, t.match) for t in tokens if t.match != "exact"] == [("猫", "none")]
    assert [text[t.start : t.end] for t in tokens] == ["😀", "我", "爱", "猫", ",", "नमस्ते"]


def test_a_repeated_word_aligns_on_the_diagonal():
    path = align("la " * 50, "la " * 50).path
    assert all((c - a, d - b) == (1, 1) for (a, b), (c, d) in pairwise(path))


def test_tokens_without_a_partner_have_no_distance():
    assert align("word", " ").tokens[0].distance is None
    tokens = align("word " * (MAX_ALIGNED_TOKENS + 1), "word").tokens
    assert (tokens[-2].distance, tokens[-1].distance) == (0, None)


@pytest.mark.slow
@given(st.text(st.characters(codec="ascii")))
def test_ascii_has_the_same_tokens_alone_as_before_an_accent(text):
    text += "Word" * 30
    assert tokenize(text) == tuple(part[:-1] for part in tokenize(f"{text} é"))
