"""BLEU, ROUGE and METEOR against recorded scores and against the libraries that define them."""

import json
import random
import re

import pytest

from genx_metric.reference import REFERENCE_METRICS, lcs, score_references
from genx_metric.reference.wordnet import can_match, load_wordnet
from tests.reference import peers
from tests.support import require, require_program, shared_path, shared_rows

pytestmark = pytest.mark.slow

WORDS = [
    *["the", "The", "a", "cat", "cats", "car", "auto", "big", "large", "ran", "run", "running"],
    *["geese", "goose", "quick", "fast", "café", "naïve", "İstanbul", "don't", "3,5", "1-2"],
    *["well-", "&amp;", "(so)", '"hi"', ",", "—", "α", "²", "cat.", "Why?"],
]


def random_rows(seed, *, words=WORDS, gaps=(" ",), longest=25, count=150):
    rng = random.Random(seed)

    def text():
        length = rng.randint(0, longest)
        return "".join(rng.choice(words) + rng.choice(gaps) for _ in range(length))

    predictions = [text() for _ in range(count)]
    return predictions, [[text() for _ in range(rng.randint(1, 3))] for _ in predictions]


def e2e_scores(system, style, *, without=()):
    rows = shared_rows(f"e2e/{system}")
    metrics = [name for name in REFERENCE_METRICS[style] if name not in without]
    scores = score_references(
        [row["prediction"] for row in rows],
        [row["references"] for row in rows],
        metrics=metrics,
        style=style,
    )
    expected = json.loads(shared_path("e2e/expected.json").read_text())[system][style]
    return scores.corpus, {name: expected[name] for name in metrics}


def assert_rouge_parity(predictions, references):
    ours = score_references(predictions, references, metrics=peers.ROUGE_TYPES).documents
    assert ours == [pytest.approx(row, abs=1e-12) for row in peers.rouge(predictions, references)]


@pytest.fixture
def full_wordnet():
    require(peers.WORDNET.exists(), "Debian's wordnet-base is not installed")
    return peers.full_wordnet()


@pytest.mark.parametrize("system", ["tgen", "tuda"])
def test_e2e_scores_equal_evaluates(system):
    ours, expected = e2e_scores(system, "huggingface")
    assert ours.pop("meteor") == pytest.approx(expected.pop("meteor"), abs=1e-3)
    assert ours == pytest.approx(expected, abs=1e-9)


# Java takes ten seconds to start, so it scores one of the systems.
@pytest.mark.parametrize(("system", "without"), [("tgen", []), ("tuda", ["METEOR"])])
def test_e2e_scores_equal_the_coco_toolkits(system, without):
    require_program("java")
    ours, expected = e2e_scores(system, "coco", without=without)
    assert ours == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("words", [WORDS, ["a", "b", "well-"]])
def test_bleu_equals_the_formula_for_the_corpus_and_each_row(words):
    predictions, references = random_rows(1, words=words, gaps=[" ", " ", " ", "\n"], count=400)
    ours = score_references(predictions, references, metrics=["bleu"])
    assert 0 < ours.corpus["bleu"] == pytest.approx(peers.bleu(predictions, references), abs=1e-12)
    expected = [peers.bleu([p], [r]) for p, r in zip(predictions, references, strict=True)]
    assert [row["bleu"] for row in ours.documents] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("words", [WORDS, list("abc"), list("abcdefgh")])
@pytest.mark.parametrize("gaps", [[" "], [" "] * 6 + ["\n", "\n\n", "\r\n", "\u2028"]])
def test_rouge_equals_rouge_score(words, gaps):
    assert_rouge_parity(*random_rows(2, words=words, gaps=gaps))


def test_rouge_lsum_is_the_same_when_lines_are_cut_into_blocks_and_stretches(monkeypatch):
    monkeypatch.setattr(lcs, "_BLOCK_BITS", 16)
    monkeypatch.setattr(lcs, "_STRETCH_WORDS", 3)
    gaps = [" "] * 12 + ["\n"]
    assert_rouge_parity(*random_rows(3, words=list("abcdefgh"), gaps=gaps, longest=60, count=80))


def test_rouge_equals_rouge_score_on_abstracts_that_quote_other_scripts():
    texts = [row["text"] for row in shared_rows("acl/test")]
    english = [text for text in texts if " the " in text]
    texts = [text.replace(". ", ".\n") for text in english if re.search("[α-я一-龥]", text)][:10]
    assert len(texts) > 2
    assert_rouge_parity(texts[1:], [[text] for text in texts[:-1]])


@pytest.mark.usefixtures("full_wordnet")
def test_meteor_equals_nltks_with_all_of_wordnet():
    predictions, references = random_rows(4, gaps=[" ", " ", " ", "\n"])
    ours = score_references(predictions, references, metrics=["meteor"]).documents
    expected = peers.meteor(predictions, references)
    assert [row["meteor"] for row in ours] == pytest.approx(expected, abs=1e-12)


@pytest.mark.usefixtures("full_wordnet")
def test_meteor_equals_nltks_on_texts_longer_than_the_splitters_window():
    rng = random.Random(7)
    words = [*WORDS, "end.", "end.", '"so."']
    prediction, reference = (" ".join(rng.choices(words, k=4000)) for _ in range(2))
    ours = score_references([prediction], [[reference]], metrics=["meteor"]).corpus["meteor"]
    assert [ours] == pytest.approx(peers.meteor([prediction], [[reference]]), abs=1e-12)


def test_the_table_gives_wordnets_synonyms(full_wordnet):
    lemmas = random.Random(5).sample(sorted(full_wordnet.all_lemma_names()), 1000)
    inflected = [lemma + ending for lemma in lemmas for ending in ("", "s", "ed", "er")]
    for word in [*inflected, "geese", "ran", "better", "men", "axes", "involucra", "us", "galore"]:
        names = {name for synset in full_wordnet.synsets(word) for name in synset.lemma_names()}
        assert load_wordnet().synonyms(word) == set(filter(can_match, names)), word


def test_coco_rouge_l_equals_the_toolkits_for_each_row():
    from pycocoevalcap.rouge.rouge import Rouge

    rows = zip(*random_rows(6, gaps=[" ", " ", "  ", "\n"]), strict=True)
    rows = [(prediction, answers) for prediction, answers in rows if prediction and all(answers)]
    ours = score_references(*zip(*rows, strict=True), metrics=["ROUGE_L"], style="coco")
    expected = [Rouge().calc_score([prediction], answers) for prediction, answers in rows]
    assert [row["ROUGE_L"] for row in ours.documents] == pytest.approx(expected, abs=1e-12)
