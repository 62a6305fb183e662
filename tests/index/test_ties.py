"""Sentences that tie with very many others, as under a template with numbers."""

import pytest

from genx_metric import Index, analyze
from genx_metric.index import baseline, view
from tests.support import hashed_vectors

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

ROW = "Your order {} has shipped. Ticket {} was closed by the support team."
CORPUS = [ROW.format(100000 + i, 700000 + i) for i in range(70)]
CORPUS += [f"Your order {200000 + i} has shipped. The van {i}a was late." for i in range(60)]
CORPUS += ["Your order 5 has shipped. Gulls took the parcel.", "Your order 6 has shipped."]
PREDICTIONS = [
    ROW.format(9, 8),
    "Your order 9 has shipped. Gulls took the parcel.",
    "Your order 9 has shipped. The van 9z was late. Ticket 8 was closed by the support team.",
    CORPUS[40],
]


def without_numbers(sentences):
    return hashed_vectors([" ".join(filter(str.isalpha, s.split())) for s in sentences])


@pytest.mark.parametrize("encoder", ["tfidf", without_numbers])
def test_leaving_most_ties_unlisted_changes_no_result(encoder, monkeypatch):
    def report():
        return analyze(PREDICTIONS, CORPUS, encoder=encoder, cache=False)

    monkeypatch.setattr(baseline, "_USUAL", baseline._USUAL._replace(most_documents=20))
    found = report()
    monkeypatch.setattr("genx_metric.backends.base._LISTED_TIES", 10**6)
    assert found == report()
    assert found.values("diversity") == pytest.approx([1 / 2, 1 / 2, 2 / 3, 1 / 2])


def test_the_neighbours_that_are_judged_do_not_grow_with_the_ties(monkeypatch):
    real, sizes = view.IndexView._near, []
    monkeypatch.setattr(view.IndexView, "_near", lambda *a: sizes.append(len(a[1])) or real(*a))
    monkeypatch.setattr(baseline, "_USUAL", baseline._USUAL._replace(most_documents=20))
    Index.build([ROW.format(i, 700000 + i) for i in range(1500)], encoder="tfidf")
    assert len(sizes) == 40 and max(sizes) < 40
