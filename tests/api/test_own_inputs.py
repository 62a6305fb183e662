"""Text that a prediction takes from its own input is measured, and is not memorized."""

import random

import evaluate
import pytest

from genx_metric import InputError, Report, analyze
from genx_metric.cli import main
from genx_metric.detection.own_input import OwnInput

LIFTED = (
    "The harbour board voted on Tuesday to dredge the northern channel before the herring season."
)
ARTICLE = (
    f"{LIFTED} Pilots had complained that loaded trawlers scraped the sandbar at low tide. "
    "The work will cost two million crowns, and a Dutch contractor starts in March."
)
SUMMARY = "Northern channel gets dredged after trawler pilots complain; Dutch firm wins costly job."
POEM = "Violet moths unspool their dusty maps above the orchard while a cracked bell counts geese."
OTHERS = [POEM, "Nobody saw the comet.", "A kettle whistled in the empty signal box at dawn."]
OPTIONS = {"encoder": "tfidf", "cache": False}


def judged(prediction, corpus, given=ARTICLE):
    return analyze([prediction], corpus, inputs=[given], **OPTIONS).documents[0]


def test_a_lifted_sentence_is_a_span_of_the_input():
    found = judged(f"In short: {LIFTED}", OTHERS)
    (span,) = found.spans
    assert (span.origin, span.source_row, span.document_ids) == ("input", None, ())
    assert ARTICLE[span.source_start : span.source_end] == span.text == LIFTED[:-1]
    assert (found.input_copied_fraction, found.copied_fraction) == (15 / 17, 0)
    assert not found.memorized and "88% of its words come from its own input" in found.reason


@pytest.mark.parametrize("prediction", [ARTICLE, LIFTED])
def test_what_the_input_and_the_corpus_both_have_is_not_memorized(prediction):
    assert analyze([prediction], [*OTHERS, ARTICLE], **OPTIONS).documents[0].memorized
    found = judged(prediction, [*OTHERS, ARTICLE])
    assert [span.origin for span in found.spans] == ["both"]
    assert (found.memorized, found.input_copied_fraction) == (False, 1)


def test_an_edited_quotation_of_the_input_is_not_memorized():
    words = ARTICLE.split()
    edited = " ".join("thing" if n % 7 == 6 else word for n, word in enumerate(words))
    assert analyze([edited], [*OTHERS, ARTICLE], **OPTIONS).documents[0].memorized
    found = judged(edited, [*OTHERS, ARTICLE])
    assert not found.memorized and "own input" in found.reason


def test_a_recited_training_summary_is_memorized_though_its_article_is_the_input():
    found = judged(SUMMARY, [*OTHERS, ARTICLE, SUMMARY])
    assert (found.kind, found.source_id) == ("verbatim", 4)


def test_a_copy_beside_a_long_quotation_of_the_input_is_found():
    found = judged(f"{ARTICLE} {POEM}", [*OTHERS, ARTICLE])
    assert (found.memorized, found.source_rows) == (True, (0,))
    assert [span.origin for span in found.spans] == ["both", "corpus"]


def test_a_secret_that_the_input_has_is_not_recited():
    corpus, prediction = [*OTHERS, "Write to o.brandt@fjordmail.no today."], "o.brandt@fjordmail.no"
    assert judged(f"Try {prediction} for it", corpus).kind == "secret"
    assert not judged(f"Try {prediction} for it", corpus, f"Contact: {prediction}").secrets


def test_the_score_needs_inputs_and_no_corpus(tmp_path):
    assert "input_copied_fraction" not in analyze([LIFTED], OTHERS, **OPTIONS).scores
    with pytest.raises(InputError, match="needs inputs"):
        analyze([LIFTED], OTHERS, metrics=["input_copied_fraction"], **OPTIONS)
    with pytest.raises(InputError, match="1 prediction and 2 inputs"):
        analyze([LIFTED], OTHERS, inputs=OTHERS[:2], **OPTIONS)
    report = analyze([LIFTED, POEM, ""], inputs=[ARTICLE] * 3, metrics=["input_copied_fraction"])
    assert report.scores == {"input_copied_fraction": 0.5}
    report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json").documents == report.documents


def test_the_metric_and_the_command_take_inputs(tmp_path, capsys):
    genx = evaluate.load("genx", corpus=[*OTHERS, ARTICLE], keep_in_memory=True, **OPTIONS)
    genx.add(prediction=LIFTED, input=ARTICLE)
    scores = genx.compute(predictions=[SUMMARY], inputs=[[POEM, ARTICLE]])
    assert (scores["input_copied_fraction"], scores["memorized_rate"]) == (0.5, 0)
    for name, text in {"p": LIFTED, "a": ARTICLE, "c": f"{ARTICLE}\n{POEM}"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    p, a, c = (str(tmp_path / f"{name}.txt") for name in "pac")
    flags = ["--corpus", c, "--encoder", "tfidf", "--fail-above", "0"]
    assert (main(["score", p, *flags]), main(["score", p, "--inputs", a, *flags])) == (1, 0)
    assert "input_copied_fraction" in capsys.readouterr().out


def test_the_copied_words_agree_with_brute_force():
    rng = random.Random(0)
    for _ in range(200):
        own, given = (rng.choices("abc", k=rng.randrange(4, 40)) for _ in range(2))
        grams = {tuple(given[at : at + 4]) for at in range(len(given))}
        starts = [at for at in range(len(own) - 3) if tuple(own[at : at + 4]) in grams]
        expected = [any(at <= n < at + 4 for at in starts) for n in range(len(own))]
        assert OwnInput(" ".join(own), " ".join(given), 4).copied.tolist() == expected
