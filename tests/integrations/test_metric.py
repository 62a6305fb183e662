import evaluate
import numpy as np
import pytest

import genx_metric
from genx_metric import Index, InputError, analyze, demo
from tests.support import CountingEncoder, demo_texts

CORPUS = demo_texts(demo.CORPUS)
PREDICTIONS = demo_texts(demo.PREDICTIONS)
REFERENCES = [CORPUS[row] if row % 2 else CORPUS[row : row + 2] for row in range(20)]


@pytest.fixture
def genx():
    return evaluate.load("genx", corpus=CORPUS, encoder="tfidf")


@pytest.mark.slow
def test_compute_gives_what_analyze_does_on_the_real_model(demo_index):
    genx = evaluate.load("genx", corpus=demo_index)
    expected = analyze(PREDICTIONS, demo_index, REFERENCES)
    assert genx.compute(predictions=PREDICTIONS, references=REFERENCES) == expected.scores
    assert genx.report == expected
    assert isinstance(genx, evaluate.EvaluationModule)
    assert (genx.name, type(genx)) == ("genx", type(genx_metric.load()))


def test_add_add_batch_and_compute_give_one_result(genx):
    expected = genx.compute(predictions=PREDICTIONS, references=REFERENCES)
    whole = genx.report
    genx.add(prediction=PREDICTIONS[0], reference=REFERENCES[0])
    genx.add(predictions=PREDICTIONS[1], references=REFERENCES[1])
    genx.add_batch(predictions=np.array(PREDICTIONS[2:9]), references=REFERENCES[2:9])
    genx.add_batch(predictions=[], references=[])
    assert len(genx) == 9
    assert genx.compute(predictions=PREDICTIONS[9:], references=REFERENCES[9:]) == expected
    assert (genx.report, len(genx)) == (whole, 0)


@pytest.mark.slow
def test_the_corpus_and_options_work_in_compute_and_do_not_stick(genx):
    expected = genx.compute(predictions=PREDICTIONS)
    bare = evaluate.load("genx")
    assert bare.compute(predictions=PREDICTIONS, corpus=CORPUS, encoder="tfidf") == expected
    assert genx.compute(predictions=PREDICTIONS, corpus=PREDICTIONS)["distinctiveness"] == 0
    assert list(genx.compute(predictions=PREDICTIONS, metrics=["diversity"])) == ["diversity"]
    assert genx.compute(predictions=PREDICTIONS) == expected
    with pytest.raises(InputError, match="corpus=train_texts"):
        bare.compute(predictions=PREDICTIONS, references=REFERENCES)


@pytest.mark.parametrize("in_load", [True, False])
def test_the_corpus_is_encoded_once_over_many_rounds(in_load):
    encoder = CountingEncoder()
    options = {"corpus": CORPUS, "encoder": encoder}
    genx = evaluate.load("genx", **(options if in_load else {}))
    for k in (1, 2, 3):
        genx.compute(predictions=CORPUS[:2], k=k, **({} if in_load else options))
    assert len(encoder.seen) == len(set(encoder.seen)) > 0


@pytest.mark.slow
def test_a_given_baseline_is_encoded_once_and_follows_a_growing_index():
    encoder, human = CountingEncoder(), demo_texts(demo.HELD_OUT)[:2]
    index = Index.build(CORPUS, encoder=encoder)
    genx = evaluate.load("genx", corpus=index, baseline=iter(human))
    encoder.seen.clear()
    genx.compute(predictions=CORPUS[:2])
    assert not encoder.seen
    index.add(human)
    genx.compute(predictions=CORPUS[:2])
    assert genx.report.baseline.distinctiveness == (0, 0)


def test_rows_reach_the_score_as_they_were_given(genx):
    genx.add_batch(predictions=["x", ["y", "z"], "lone \ud800"], references=["x", ["y", "z"], "r"])
    genx.compute()
    documents = genx.report.documents
    assert [[s.text for s in d.sentences] for d in documents] == [
        ["x"],
        ["y", "z"],
        ["lone \ud800"],
    ]
    assert [d.references for d in documents] == [("x",), ("y", "z"), ("r",)]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"predictions": "ab"}, "single string"),
        ({"predictions": ["a", "b"], "references": "ab"}, "single string"),
        ({"predictions": ["a", None]}, "ow 1"),
        ({"predictions": ["a", 7]}, "ow 1"),
        ({"predictions": np.ones((2, 5), int)}, "ecode"),
        ({"predictions": ["a"], "references": ["a", "b"]}, "1 prediction and 2"),
        ({"predictions": ["a"], "refernces": ["a"]}, "refernces"),
    ],
)
def test_bad_rows_are_refused_and_earlier_rows_are_kept(genx, inputs, message):
    genx.add(prediction=CORPUS[0])
    for call in (genx.add_batch, genx.compute):
        with pytest.raises(InputError, match=message):
            call(**inputs)
    assert genx.compute()["distinctiveness"] == 0
    assert len(genx.report.documents) == 1


def test_references_are_for_all_rows_or_none(genx):
    genx.add(prediction="a", reference="a")
    with pytest.raises(InputError, match="Some predictions have references"):
        genx.add(prediction="b")


def test_a_misspelt_option_of_load_is_an_error():
    with pytest.raises(InputError, match="Did you mean `corpus`"):
        evaluate.load("genx", corpos=CORPUS)


def test_compute_without_predictions_is_an_error(genx):
    with pytest.raises(InputError, match="no predictions"):
        genx.compute()


def test_a_misplaced_argument_is_told_where_it_goes(genx):
    for second in (CORPUS, "coco"):
        with pytest.raises(InputError, match="corpus=train_texts"):
            evaluate.load("genx", second)
    with pytest.raises(InputError, match="goes to `compute`"):
        evaluate.load("genx", references=REFERENCES)
    with pytest.raises(InputError, match="belongs to `analyze`"):
        genx.compute(predictions=PREDICTIONS, embeddings=np.eye(2))


def test_the_baseline_is_read_from_the_corpus_column():
    train, human = {"summary": CORPUS}, {"text": ["Zebras juggle."], "summary": CORPUS[:1]}
    genx = evaluate.load("genx", corpus=train, baseline=human, column="summary", encoder="tfidf")
    genx.compute(predictions=PREDICTIONS)
    assert genx.report.baseline.memorized == (True,)
