from itertools import permutations

import pytest

from genx_metric.render.word_diff import word_diff

SENTENCES = ["A tank holds 60 litres of rain water.", "It leaks.", "When is the tank half empty?"]


def differing(item, row):
    marks = word_diff(item, row, ((0, len(item)), (0, len(row))))
    pairs = zip((item, row), marks, strict=True)
    return [[text[a:b] for a, b, kind in own if kind == "differs"] for text, own in pairs]


@pytest.mark.parametrize("order", [*permutations(SENTENCES)])
def test_an_items_sentences_in_another_order_do_not_differ(order):
    assert differing(" ".join(SENTENCES), " ".join(order)) == [[], []]
    assert differing(" ".join(order), " ".join(SENTENCES)) == [[], []]


@pytest.mark.parametrize(
    ("own", "theirs", "marks"), [("-20", "20", [["-"], []]), ("<5%", ">5%", [["<"], [">"]])]
)
def test_a_sign_differs(own, theirs, marks):
    assert differing(*(f"The gauge on the wall reads {n} today." for n in (own, theirs))) == marks
