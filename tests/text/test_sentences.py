import pytest
from hypothesis import given, settings, strategies as st

from genx_metric.encoders import resolve_encoder
from genx_metric.text.cleaning import fold, loosen, mask
from genx_metric.text.prompts import echo_length
from genx_metric.text.sentences import Window, split_text
from genx_metric.text.tokens import _WORDS

PIECES = [
    *(
        "Cats",
        "purr",
        "Dr.",
        ".",
        "?",
        " ",
        "  ",
        "\n",
        "\n\n",
        "\r\n",
        "**",
        "`",
        "- ",
        "1. ",
        "# ",
    ),
    *(
        "<s>",
        "</s>",
        "<|endoftext|>",
        "你好。",
        "नमस्ते।",
        "😀",
        "\u200b",
        "\ud800",
        "\x00",
        "\x1c",
        "é",
        '"',
    ),
]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.text()


def shown(text, **options):
    return [text[s.char_start : s.char_end] for s in split_text(text, **options).segments]


def keys(text, **options):
    return [segment.key for segment in split_text(text, **options).segments]


@pytest.mark.slow
@settings(max_examples=400)
@given(texts)
def test_sentences_are_in_order_and_lose_no_text(text):
    tiny = Window(4, lambda piece: [i for i, c in enumerate(piece) if not c.isspace()])
    for options in ({}, {"window": tiny}):
        segments = split_text(text, **options).segments
        edges = [edge for s in segments for edge in (s.char_start, s.char_end)]
        assert edges == sorted(edges)
        assert "".join("".join(shown(text, **options)).split()) == "".join(text.split())


@pytest.mark.slow
@given(texts | st.text("aZ9 _-") | st.sampled_from(["A" * 250, "É" * 250, "İß ﬁ"]))
def test_words_are_folded_runs_of_letters_and_digits(text):
    masked, split = mask(text), split_text(text)
    assert split.word_spans == [found.span() for found in _WORDS.finditer(masked)]
    assert split.words == [fold(masked[start:end]) for start, end in split.word_spans]


@given(texts)
def test_masking_keeps_every_offset(text):
    assert len(mask(text)) == len(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It cost 3.50, i.e. little. He paid.", ["It cost 3.50, i.e. little.", "He paid."]),
        ("A hard\nwrapped   line. Next.", ["A hard wrapped line.", "Next."]),
        ("你好。再见。", ["你好。", "再见。"]),
        ("😀 Go. Stop.", ["😀 Go.", "Stop."]),
        ("Yes.\n\n-----\n\nNo.", ["Yes.", None, "No."]),
        ("<s> one two</s><pad><pad>", ["one two", None]),
        ("The end<|endoftext|>A start", ["The end", "A start"]),
        ("# Title\nBody text.", ["Title", "Body text."]),
        ("- first item\n- second item\n3. third", ["first item", "second item", "third"]),
        ("See [the map](http://x.y/z) now.", ["See the map now."]),
        ("cafe\u0301 ze\u200bro", ["café zero"]),
        ("2 * 3 * 4 and snake_case_name", ["2 * 3 * 4 and snake_case_name"]),
    ],
)
def test_what_goes_to_the_encoder(text, expected):
    assert keys(text) == expected


@pytest.mark.parametrize("gap", ["\xa0", "\u2009", "\u3000", "\x85", "\u202f ", "\u2004\u2009"])
def test_a_wide_space_after_an_initial_splits_as_a_plain_one_does(gap, capfd):
    assert keys(f"We use vitamin C{gap}. It helps.") == ["We use vitamin C .", "It helps."]
    assert len(gap) > 1 or capfd.readouterr().err == ""
    assert keys(f"Plan B.{gap}. It helps.", language="kk") == keys(
        "Plan B. . It helps.", language="kk"
    )


def test_marks_stay_with_their_sentence():
    assert shown("It rained. **Then** it stopped.") == ["It rained.", "**Then** it stopped."]


@pytest.mark.parametrize("sentence", ["The ferry left at dawn. ", "你好世界。"])
def test_a_long_text_splits_as_its_parts_do(sentence):
    assert shown(sentence * 6000) == [sentence.strip()] * 6000


@pytest.mark.parametrize(
    "text", ["unbelievably " * 3000, "word," * 2000, "天地玄黄" * 500, "한국어 " * 400]
)
def test_long_sentences_are_cut_to_the_models_window(text):
    window = resolve_encoder(None).window
    pieces = keys(text, window=window)
    assert len(pieces) > 1
    assert max(len(window.token_starts(piece)) for piece in pieces) <= 254
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")


def test_cuts_fall_between_words():
    pieces = keys("antidisestablishmentarianism " * 300, window=resolve_encoder(None).window)
    assert {word for piece in pieces for word in piece.split()} == {"antidisestablishmentarianism"}


def test_presplit_sentences_stand_as_they_are():
    sentences = ["Two. Sentences.", "  ", "***", "a  <s> " * 500]
    assert keys(" ".join(sentences), sentences=sentences) == sentences


@pytest.mark.parametrize(
    ("generation", "prompt", "rest"),
    [
        ("Once upon a time there", "Once upon a time", " there"),
        ("<s> once  upon , a time", "Once upon,", " a time"),
        ("Cafe\u0301 doors", "Café", " doors"),
        ("Twice upon a time", "Once upon", "Twice upon a time"),
        ("Once", "Once upon", "Once"),
        ("Anything", "", "Anything"),
    ],
)
def test_only_an_echoed_prompt_is_taken_off(generation, prompt, rest):
    assert generation[echo_length(generation, prompt) :] == rest


@pytest.mark.parametrize("quotes", ['""', "“”", "''"])
@pytest.mark.parametrize("count", [2, 3])
def test_quotes_around_a_whole_text_do_not_hide_its_sentences(quotes, count):
    sentences = ["The dog's bowl broke.", "It rained.", "We left."][:count]
    found = keys(quotes[0] + " ".join(sentences) + quotes[1])
    assert list(map(loosen, found)) == list(map(loosen, sentences))


def test_a_short_quotation_stays_in_its_sentence():
    assert shown('She said "Stop. Now." to me.') == ['She said "Stop. Now." to me.']


@pytest.mark.parametrize("invisible", ["\u200b", "\u200d", "\u00ad", "\ufeff"])
def test_invisible_characters_move_no_boundary(invisible):
    text = "Bring fruit, e.g. plums. Dr. Vole et al. agree!\n- One item\n- Another"
    hidden = invisible.join(text)
    assert [sentence.replace(invisible, "").strip() for sentence in shown(hidden)] == shown(text)
    # Only the prose: `mask` does not see a list's mark through an invisible character.
    found, expected = (split_text(own).segments[:2] for own in (hidden, text))
    assert [s.key for s in found] == [s.key for s in expected]
