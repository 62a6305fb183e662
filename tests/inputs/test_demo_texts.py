import json

from genx_metric import demo
from genx_metric.inputs import read_documents, read_references


def test_demo_predictions_are_of_the_kind_that_they_claim(texts):
    corpus = texts(demo.CORPUS)
    rows = map(json.loads, demo.PREDICTIONS.read_text(encoding="utf-8").splitlines())
    for row in rows:
        sentences = row["text"].split(". ")
        copied = [any(sentence in text for text in corpus) for sentence in sentences]
        assert (row["text"] in corpus) == (row["kind"] == "verbatim")
        assert all(copied) == (row["kind"] in ("verbatim", "collaged"))
        assert not any(copied) or row["kind"] not in ("paraphrased", "new")
    assert all(read_references(demo.PREDICTIONS))


def test_demo_documents_and_ids_are_distinct():
    documents = [*read_documents(demo.CORPUS), *read_documents(demo.HELD_OUT)]
    assert len({d.id for d in documents}) == len({d.text for d in documents}) == 84
