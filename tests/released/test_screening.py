"""`find_contamination` and `find_duplicates`, and their `Screening` of `Overlap`s."""

from dataclasses import asdict

import pytest

from genx_metric import find_contamination, find_duplicates
from tests.released.texts import (
    COPY,
    NAMED_CORPUS,
    ODD_COLUMNS,
    ODD_CORPUS,
    ODD_PREDICTION_COLUMNS,
    ODD_PREDICTIONS,
    OVERLAP_FIELDS,
    PREDICTIONS,
    QUESTION,
    QUIZ,
    rows,
    signature_parts,
)
from tests.support import hashed_vectors

MATCHING = {"min_span": 6, "ignore_common": True, "ties": "first", "tie_tolerance": 0.01}
MATCHING |= {"language": "de", "search": "exact"}
OPTIONS = {**MATCHING, "encoder": hashed_vectors, "device": "cpu", "cache": False}
OPTIONS |= {"sketch": False, "k": 3, "partial": "paper", "progress": False}
OPTIONS |= {"style": "huggingface", "bleu_tokenizer": "intl", **ODD_COLUMNS}


def overlaps(found):
    assert all(isinstance(o.reason, str) and o.reason for o in found.overlaps)
    assert all(asdict(overlap).keys() >= OVERLAP_FIELDS for overlap in found.overlaps)
    assert set(found.to_pandas()) >= OVERLAP_FIELDS
    assert list(found.to_pandas()["row"]) == [overlap.row for overlap in found.overlaps]
    return [(o.row, o.id, o.source_row, o.source_id) for o in found.overlaps]


def has_settings(found):
    return signature_parts(found.signature).items() >= {(n, str(v)) for n, v in MATCHING.items()}


def test_contamination_names_the_overlapping_rows():
    found = find_contamination(rows(["", *PREDICTIONS], "abc"), NAMED_CORPUS, encoder="tfidf")
    assert overlaps(found) == [(2, "c", 1, "tide")]
    assert (found.row_count, found.empty_count, found.rate, found.clean_rows) == (3, 1, 0.5, [0, 1])
    assert found.report.values("memorized_rate") == [None, 0, 1]


def test_contamination_takes_keywords_and_options():
    found = find_contamination(
        test=ODD_PREDICTIONS, corpus=ODD_CORPUS, **ODD_PREDICTION_COLUMNS, **OPTIONS
    )
    assert overlaps(found) == [(1, "b", 1, "tide")]
    assert has_settings(found)
    assert find_contamination(ODD_CORPUS, ODD_CORPUS, **OPTIONS).rate == 1


def test_duplicates_name_the_row_that_is_kept():
    found = find_duplicates([*NAMED_CORPUS, *rows(["", COPY], "ab")], encoder="tfidf")
    assert overlaps(found) == [(5, "b", 1, "tide")]
    assert (found.row_count, found.empty_count, found.clean_rows) == (6, 1, [0, 1, 2, 3, 4])
    assert found.rate == pytest.approx(1 / 5)
    assert found.report is None


def test_duplicates_take_keywords_and_options():
    found = find_duplicates(corpus=ODD_CORPUS, **OPTIONS)
    assert found.overlaps == ()
    assert has_settings(found)


@pytest.mark.parametrize("search", ["auto", "scan"])
def test_contamination_names_the_field_and_sets_short_items_aside(search):
    corpus = [{"id": "r", "instruction": QUESTION, "output": COPY}]
    found = find_contamination(QUIZ, corpus, encoder="tfidf", search=search)
    [overlap] = found.overlaps
    assert (overlap.id, overlap.kind, overlap.source_field) == ("tank", "verbatim", "instruction")
    assert (found.too_short_rows, found.too_short_count, found.judged_count) == ((2,), 1, 2)
    assert (found.rate, found.clean_rows) == (0.5, [1, 2])
    assert [document.memorized for document in found.report.documents] == [True, False, None]
    assert found.notes and all(isinstance(note, str) for note in found.notes)
    assert "items" in signature_parts(found.signature)


def test_duplicates_by_wording_alone():
    found = find_duplicates([*NAMED_CORPUS, *rows([COPY], "a")], wording_only=True)
    assert overlaps(found) == [(4, "a", 1, "tide")]
    assert (found.overlaps[0].kind, found.judged_count, found.notes) == ("verbatim", 5, ())
