"""The real model on real mail, against values from brute force and integer programming."""

import pytest

from genx_metric import Index, analyze, find_contamination, find_duplicates
from tests.support import shared_rows

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The corpus is full of duplicates"),
]


@pytest.fixture(scope="module")
def index():
    return Index.build(shared_rows("spam/train_split"), column="sentences")


@pytest.fixture(scope="module")
def contamination(index):
    return find_contamination(shared_rows("spam/test_split"), index, prediction_column="sentences")


def test_presplit_spam_gets_the_expected_scores(contamination):
    rows, report = shared_rows("spam/test_split"), contamination.report
    for name, tolerance in (("distinctiveness", 1e-4), ("diversity", 1e-6)):
        assert report.values(name) == pytest.approx([row[name] for row in rows], abs=tolerance)
    assert report.scores["diversity"] == pytest.approx(0.4749, abs=0.005)
    assert all(document.exact_cover for document in report.documents)


def test_near_copies_are_flagged_and_the_cleaned_split_has_few_copies(index, contamination):
    rows = shared_rows("spam/test_split")
    nearly_identical = {n for n, row in enumerate(rows) if row["distinctiveness"] < 0.05}
    assert len(nearly_identical) > len(rows) / 3
    assert nearly_identical.isdisjoint(contamination.clean_rows)
    assert "full of duplicates" in contamination.report.notes[0]
    assert len(contamination.overlaps) >= 90 and len(contamination.clean_rows) > 20
    # Scoring also counts shared footers and collages, which leak no item.
    cleaned = analyze([rows[row]["sentences"] for row in contamination.clean_rows], index)
    assert cleaned.scores["memorized_rate"] < 0.2


def test_every_dropped_mail_repeats_an_earlier_one_that_is_kept(index):
    found = find_duplicates(index)
    kept = set(found.clean_rows)
    assert found.rate > 0.32
    assert all(o.source_row in kept and o.source_row < o.row for o in found.overlaps)


def test_a_flagged_mail_names_one_source_throughout(index):
    rows = shared_rows("spam/test_split")
    report = analyze(rows, index, prediction_column="sentences")
    flagged = {document.id: document for document in report.documents if document.memorized}
    assert len(flagged) >= 90
    for document in flagged.values():
        source = report.sources[document.source_rows[0]]
        assert source.id == document.source_id and source.text
        for span in document.spans:
            assert span.source_row == source.row or source.id not in span.document_ids
        near = (n for sentence in document.sentences for n in sentence.neighbors)
        assert any(source.id in found.document_ids for found in (*document.spans, *near))
    mail = flagged["spam-2/00397"]
    assert 2 * [s.source_id for s in mail.sentences].count(mail.source_id) > len(mail.sentences)
    assert report.sources[mail.source_rows[0]].duplicate_ids
