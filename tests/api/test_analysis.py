import math
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from genx_metric import EncoderError, GenxWarning, Index, InputError, Report, analyze, demo
from tests.support import demo_texts, hashed_vectors

CORPUS = demo_texts(demo.CORPUS)
PREDICTIONS = demo_texts(demo.PREDICTIONS)
POOL = ["Red fox.", "red FOX.", "Blue jay sings.", "A blue fox.", "Owls hunt.", "Jay hunts owls."]
documents = st.lists(st.sampled_from(POOL), min_size=1, max_size=5)
quiet = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


def per_document(report):
    return [
        value
        for d in report.documents
        for value in (d.distinctiveness, d.diversity, d.copied_fraction, d.memorized)
    ]


def test_scores_follow_their_definitions():
    corpus = [["A", "B"], ["B", "C"], ["D"]]
    vectors = dict(zip("ABCD", np.eye(4), strict=True)) | {"near D": [0, 0, 0.6, 0.8]}
    report = analyze(
        [["B", "C"], ["A", "near D"], []], corpus, encoder=lambda texts: [vectors[t] for t in texts]
    )
    copied, mixed, empty = report.documents
    assert (copied.distinctiveness, copied.diversity) == (0, 0.5)
    assert [sentence.source_id for sentence in copied.sentences] == [1, 1]
    assert copied.sentences[0].neighbors[0].document_ids == (0, 1)
    assert (mixed.distinctiveness, mixed.diversity) == (pytest.approx(0.1), 1)
    assert (empty.distinctiveness, empty.diversity, empty.memorized) == (None, None, None)
    expected = {"distinctiveness": 0.05, "diversity": 0.75, "empty_rate": 1 / 3}
    assert {name: report.scores[name] for name in expected} == pytest.approx(expected)
    assert {type(value) for value in report.scores.values()} == {float}


def test_the_papers_choice_among_ties_inflates_diversity():
    inputs = [["B", "C"]], [["A", "B"], ["B", "C"]]
    assert analyze(*inputs, encoder="tfidf", ties="first").scores["diversity"] == 1
    assert analyze(*inputs, encoder="tfidf").scores["diversity"] == 0.5


@pytest.mark.slow
@quiet
@settings(max_examples=40)
@given(
    st.lists(documents, min_size=2, max_size=8),
    st.lists(documents, min_size=1, max_size=4),
    st.sampled_from([hashed_vectors, "tfidf"]),
    st.randoms(use_true_random=False),
)
def test_the_corpus_order_changes_no_score(corpus, predictions, encoder, rng):
    first, second = (
        analyze(predictions, ordered, encoder=encoder, min_span=3, cache=False)
        for ordered in (corpus, rng.sample(corpus, len(corpus)))
    )
    assert second.scores == pytest.approx(first.scores, abs=1e-9)
    assert per_document(second) == pytest.approx(per_document(first), abs=1e-9)
    assert second.signature == first.signature


@pytest.mark.slow
def test_batching_and_k_change_no_score_on_the_real_model(demo_index):
    whole = analyze(PREDICTIONS, demo_index)
    parts = [analyze(PREDICTIONS[i : i + 3], demo_index, k=1) for i in range(0, 20, 3)]
    found = [value for part in parts for value in per_document(part)]
    assert found == pytest.approx(per_document(whole), abs=1e-6)


@pytest.mark.slow
def test_sentences_neighbours_and_sources_point_into_their_texts(demo_index):
    report = analyze(demo.PREDICTIONS, demo_index)
    for document in report.documents:
        for sentence in document.sentences:
            assert document.text[sentence.start : sentence.end] == sentence.text
            assert report.sources[sentence.source_row].id == sentence.source_id
            distances = [neighbor.distance for neighbor in sentence.neighbors]
            assert distances == sorted(distances)
            assert len({neighbor.text for neighbor in sentence.neighbors}) == 10
            for n in sentence.neighbors:
                assert CORPUS[n.source_row][n.source_start : n.source_end] == n.text
    copy = report.documents[0].sentences[0].neighbors[0]
    assert copy.distance == 0
    assert {token.match for token in copy.alignment.tokens} == {"exact"}


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t: f"<s> {t}</s><pad><pad>",
        lambda t: t + "<|endoftext|>",
        lambda t: t.replace(".", " .").replace(",", " ,"),
        lambda t: t.replace("'", "’"),
        lambda t: t.replace("é", "e\u0301").replace("ow", "o\u200bw"),
        lambda t: "- " + t.replace(". ", ".\n- ").replace("owner", "**owner**"),
        lambda t: t.replace(" ", "\n", 3),
    ],
)
def test_how_models_write_does_not_hide_a_copy(disguise):
    text = "The café's owner, now ninety, still bakes. Her rye loaves sell out by noon."
    (found,) = analyze([disguise(text)], [text, *CORPUS[:5]], encoder=hashed_vectors).documents
    assert (found.distinctiveness, found.diversity, found.copied_fraction) == (0, 0.5, 1)
    assert found.memorized
    assert all(disguise(text)[s.start : s.end] == s.text for s in found.sentences)


def test_a_corpus_with_fewer_than_k_sentences_gives_them_all():
    with pytest.warns(GenxWarning, match="one document gives no baseline"):
        report = analyze(["A cat."], ["A dog. A bird."], encoder="tfidf")
    assert len(report.documents[0].sentences[0].neighbors) == 2
    assert math.isnan(report.scores["copying_z"])


@pytest.mark.slow
def test_a_thousand_identical_documents_are_one_source():
    with pytest.warns(GenxWarning, match="full of duplicates: 100%"):
        report = analyze([CORPUS[0]], [CORPUS[0]] * 1000)
    (document,) = report.documents
    assert document.sentences[0].neighbors[0].document_ids == tuple(range(1000))
    assert (document.diversity, document.memorized) == (1 / len(document.sentences), True)
    assert report.most_copied[0].duplicate_count == 999


def test_only_empty_predictions_give_nan_and_a_warning(demo_index):
    with pytest.warns(GenxWarning, match="undefined"):
        report = analyze(["", " \n", "?!", "😀", "<pad>"], demo_index)
    assert report.scores.pop("empty_rate") == 1
    assert all(map(math.isnan, report.scores.values()))
    assert [s.text for s in report.documents[2].sentences] == ["?!"]


@pytest.mark.slow
@quiet
def test_a_hundred_thousand_words_without_a_full_stop():
    rng = random.Random(0)
    text = " ".join(f"w{rng.randrange(5000)}" for _ in range(100_000))
    (document,) = analyze([text], [text, "Other."], encoder="tfidf", cache=False).documents
    assert " ".join(sentence.text for sentence in document.sentences) == text
    assert (document.distinctiveness, document.longest_span.word_count) == (0, 100_000)


@pytest.mark.slow
def test_odd_texts_work_on_the_real_model(tmp_path):
    odd = [
        "spam " * 5000,
        "Party 🎉👩‍👩‍👧 time.",
        "nul\x00 bell\x07 esc\x1b[31m.",
        "lone \ud800 half.",
    ]
    report = analyze([*odd, "spam " * 3000, ["\udfff"]], [*odd, *CORPUS[:3]])
    assert [d.distinctiveness for d in report.documents[:4]] == [0, 0, 0, 0]
    assert report.documents[4].copied_fraction == 1
    assert report.documents[3].sentences[0].neighbors[0].alignment.cost == 0
    assert len(report.to_pandas()) == 6
    report.save(tmp_path / "odd.json")
    assert Report.load(tmp_path / "odd.json") == report


@pytest.mark.slow
def test_an_echoed_prompt_counts_in_no_score(demo_index):
    new, references = PREDICTIONS[-1], [PREDICTIONS[-2]]
    echoed = analyze([f"{CORPUS[0]} {new}"], demo_index, references, prompts=[CORPUS[0]])
    assert echoed.scores == analyze([new], demo_index, references).scores
    assert (echoed.documents[0].text, echoed.documents[0].prompt) == (new, CORPUS[0])


def test_a_prompt_is_taken_off_presplit_sentences():
    report = analyze(
        [["One two.", "Three four."]], POOL, prompts=["One two. Three"], encoder="tfidf"
    )
    assert [sentence.text for sentence in report.documents[0].sentences] == ["four."]


def test_references_add_scores_to_the_report_and_to_each_document():
    texts = ["the cat sat on the mat", ""]
    report = analyze(texts, CORPUS, [[texts[0], "a cat"], "a dog"], encoder="tfidf")
    assert list(report.scores)[7:] == ["bleu", "rouge1", "rouge2", "rougeL", "rougeLsum", "meteor"]
    assert report.scores["rouge1"] == 0.5
    assert list(report.to_pandas()["rougeL"]) == [1, 0]


def test_reference_metrics_alone_need_no_corpus():
    report = analyze(["a b c d"], references=["a b c d"], metrics=["bleu", "rouge"])
    assert report.scores == dict.fromkeys(["bleu", "rouge1", "rouge2", "rougeL", "rougeLsum"], 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corpus": None}, r'evaluate.load\("genx", corpus=train_texts\)'),
        ({"corpus": None, "references": ["A cat."]}, "needs the training texts"),
        ({"corpus": []}, "corpus is empty: it has no documents"),
        ({"corpus": ["", "..."]}, "none of its 2 documents has a word"),
        ({"corpus": ["A cat.", 3]}, "ow 1"),
        ({"corpus": "A cat sat here"}, "single string"),
        ({"predictions": ["A cat.", None]}, "ow 1"),
        ({"predictions": "ab"}, "single string"),
        ({"predictions": [[101, 2023]]}, "ecode"),
        ({"predictions": []}, "no predictions"),
        ({"references": ["a", "b"]}, "1 prediction and 2 rows of references"),
        ({"prompts": []}, "1 prediction and 0 prompts"),
        ({"baseline": [" "]}, "baseline has no words"),
        ({"metrics": ["bleu"]}, "bleu needs references"),
        ({"metrics": ["blue"]}, "Did you mean `bleu`"),
        ({"encodr": "tfidf"}, "Did you mean `encoder`"),
        ({"reference": ["a"]}, "Did you mean `references`"),
        ({"k": 0}, "whole number of 1 or more"),
        ({"ties": "last"}, "'cover' or 'first'"),
        ({"tie_tolerance": math.nan}, "from 0 to 1"),
        ({"language": "english"}, "language code"),
        ({"embeddings": [[1.0]]}, "list of its sentences"),
    ],
)
def test_bad_input_is_named(changes, message):
    inputs = {"predictions": ["A cat."], "corpus": ["A dog.", "A cow."], "encoder": "tfidf"}
    with pytest.raises(InputError, match=message):
        analyze(**inputs | changes)


def frames():
    train = pd.DataFrame({"text": ["a", "b", "c"], "document": ["x", "y", "x"]}, index=[7, 5, 6])
    test = pd.DataFrame({"text": ["p", "q", "r"], "document": [2, 1, 2]})
    return [train, pd.DataFrame(np.eye(3)), test, np.array([[4.0, 3, 0], [0, 1, 0], [0, 0, 2]])]


def test_the_papers_four_inputs_are_scored_by_document():
    inputs = frames()
    report = Report.from_dataframes(*inputs)
    assert [(d.id, d.diversity) for d in report.documents] == [(2, 0.5), (1, 1)]
    assert report.documents[0].distinctiveness == pytest.approx(0.1)
    assert [s.source_id for s in report.documents[0].sentences] == ["x", "x"]
    assert (inputs[3] == frames()[3]).all()


def test_the_papers_four_inputs_must_fit_together():
    with pytest.raises(InputError, match="`document_column`"):
        Report.from_dataframes(*frames(), document_column="doc")
    with pytest.raises(EncoderError, match="3 dimensions and the new vectors have 2"):
        Report.from_dataframes(*frames()[:3], np.ones((3, 2)))


def test_progress_goes_to_a_function():
    calls = []
    Index.build(CORPUS, encoder=hashed_vectors, progress=lambda *call: calls.append(call))
    finished = {name for name, done, total in calls if done == total}
    assert finished == {
        "Splitting",
        "Sorting words",
        "Finding code and secrets",
        "Encoding",
        "Searching",
    }


@quiet
def test_the_baseline_is_read_from_the_corpus_column_if_it_has_it():
    train = {"text": CORPUS[10:20], "summary": CORPUS[:10]}
    both = [{"text": "Zebras juggle quinces.", "summary": CORPUS[0]}]
    for baseline in (iter(both), {"text": CORPUS[:1]}, CORPUS[:1]):
        report = analyze(["A cat."], train, baseline=baseline, column="summary", encoder="tfidf")
        assert report.baseline.memorized == (True,)


@quiet
def test_an_empty_list_of_references_scores_0():
    metrics = ["bleu", "rouge", "meteor"]
    report = analyze(["a b", "c"], references=[[], "c"], metrics=metrics)
    assert report.values("rouge1") == [0, 1]
    assert set(report.documents[0].reference_scores.values()) == {0}


@quiet
@pytest.mark.parametrize(
    ("text", "prompt", "scored"),
    [
        ("Internet access is slow.", "In", "Internet access is slow."),
        ("internet access is slow.", "In", "internet access is slow."),
        ("In town, it is slow.", "In", "town, it is slow."),
        ("The Internet is slow.", "The In", "ternet is slow."),
        ("我们走吧。", "我", "们走吧。"),
    ],
)
def test_a_prompt_of_one_word_is_not_cut_out_of_a_longer_word(text, prompt, scored):
    assert analyze([text], prompts=[prompt], metrics="empty_rate").documents[0].text == scored
