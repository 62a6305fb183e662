import random

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from genx_metric.kernels.texts import Texts
from genx_metric.scan.search.words import hash_words, split_words
from genx_metric.text import cleaning
from genx_metric.text.tokens import folded_words
from genx_metric.text.words import stem
from tests.support import run_python

BITS = [
    *(
        "the",
        "Cats",
        "HENS",
        "gathering",
        "1848",
        "3rd",
        "x" * 61,
        "Ab" * 70,
        "internationalisation",
    ),
    *(" ", " ", " ", " " * 15, "\t", "\n", "\n", "\r", "\x01", "\x85", "\x9f", "\xa0", "\u2028"),
    *("1.", "22)", "4444.", "٣.", "#", "######", ">", "-", "*", "+", "•", "**", "_", "`", "."),
    *("[", "]", "(", ")", "](", "[a](b)", "<", "|", "｜", "<|", "|>", "▁", "<｜end▁of｜>", "<s>"),
    *("</s>", "[INST]", "<extra_id_", "<pad", "ü" * 149, "Straße", "İ", "ǅ", "ΟΔΟΣ", "ᾷ", "ᾼ", "α"),
    *(
        "\u0345",
        "\u0301",
        "\u0323",
        "\u0307",
        "e",
        "\u200d",
        "\xad",
        "\ud83d",
        "😀",
        "ﬁ",
        "Ａ",
        "²",
    ),
    *(
        "½",
        "ﷺ",
        "字",
        "ｶ",
        "ﾞ",
        "゛",
        "ガ",
        "น้ำ",
        "ั",
        "한국어",
        "ᄒ",
        "ᅡ",
        "हिन्दी",
        "Привет",
        "𝐀",
        "’",
    ),
]


def assert_as_in_an_index(texts):
    batch = Texts.of(texts)
    found = split_words(batch, stems=True)
    for row, text in enumerate(texts):
        words, spans = folded_words(cleaning.mask(text))
        own = slice(found.offsets[row], found.offsets[row + 1])
        places = zip(found.starts[own].tolist(), found.ends[own].tolist(), strict=True)
        assert [batch.between(*place) for place in places] == [text[a:b] for a, b in spans], text
        assert found.hashes[own].tolist() == hash_words(words).tolist(), text
    return found


@pytest.mark.slow
def test_words_are_an_indexs_words_whatever_stands_around_them():
    chance = random.Random(0)
    texts = ["".join(chance.choices(BITS, k=chance.randrange(30))) for _ in range(6000)]
    assert_as_in_an_index(texts)


def test_words_are_an_indexs_words_in_every_script():
    chance = random.Random(1)
    pages = [*range(0, 0x3400, 128), *range(0xA000, 0x20000, 1024), 0xFB00, 0xFF00, 0xFF80, 0xE0100]
    alphabets = [[*map(chr, range(page, page + 128)), *" a\u0301" * 6] for page in pages]
    assert_as_in_an_index(["".join(chance.choices(a, k=200)) for a in alphabets for _ in range(3)])


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.one_of(
            st.from_regex(pattern, fullmatch=True, alphabet=st.characters(max_codepoint=0xFF5C))
            for pattern in (cleaning._SPECIAL_TOKEN, cleaning._LINK, cleaning._LINE_MARKS)
        ),
        max_size=6,
    )
)
def test_all_that_an_index_masks_is_masked(marks):
    assert_as_in_an_index([*marks, "w\n".join(marks), "w".join(marks)])


def test_masks_end_at_their_limits():
    texts = [f"[{'é' * n}]({'ü' * m}) z" for n in (0, 1, 300, 301) for m in (0, 1, 500, 501)]
    texts += [f"<|{'a' * n}|>" for n in (0, 40, 41)] + [f"{' ' * n}1. z" for n in (16, 17)]
    texts += [
        "<｜abcdefghijkl｜>1. z",
        "<｜abcdefghijklm｜>1. z",
        "1. 2. 3. 4. 5. z",
        "<s",
        ">",
        "1.",
    ]
    assert_as_in_an_index([*texts, " z", "[a](b", ")", "字" + "\u0301" * 9, "é" * 201])


def test_stems_are_those_that_rephrasings_are_judged_by():
    words = [
        "as",
        "gas",
        "hens",
        "cakes",
        "houses",
        "gathering",
        "1234567s",
        "cafés",
        "naïvely",
        "привет",
        "한국어입니다만",
    ]
    found = split_words(Texts.of([" ".join(words).upper()]), stems=True)
    assert found.stems.tolist() == hash_words([stem(word) for word in words]).tolist()
    assert (found.hashes & np.uint64(1)).tolist() == [word[0].isdigit() for word in words]


@pytest.mark.slow
def test_a_kernel_is_compiled_again_when_a_helper_in_another_file_changes(tmp_path):
    start = "from genx_metric.kernels.native import flat_kernel, helper\n"
    (tmp_path / "outer.py").write_text(
        f"{start}from inner import value\n@flat_kernel\ndef run():\n    return value()\n"
    )
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"{start}@helper\ndef value():\n    return {value}\n")
        code = "import sys; sys.path.append(sys.argv[1]); import outer; print(outer.run())"
        assert run_python(code, tmp_path).strip() == value


def test_different_words_have_different_hashes():
    words = [f"{n:x}".rjust(width, "g") for width in (5, 8, 9, 16, 17, 33) for n in range(30_000)]
    assert len(np.unique(hash_words(words) >> np.uint64(16))) == len(words)
