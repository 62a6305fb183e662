import random

import pandas as pd
import pytest

from benchmarks.planted import plant
from genx_metric import analyze, demo, find_contamination, find_duplicates
from tests.support import CountingEncoder, demo_texts, hashed_vectors

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

CORPUS = demo_texts(demo.CORPUS)
HELD_OUT = demo_texts(demo.HELD_OUT)


def test_contamination_names_each_overlap_and_the_clean_rows_come_out_clean():
    train = pd.DataFrame({"key": [f"t{i}" for i in range(60)], "mail": CORPUS, "text": "n/a"})
    texts = [HELD_OUT[0], CORPUS[9].upper(), "", HELD_OUT[1], f"{CORPUS[4]} The end."]
    test = pd.DataFrame({"key": list("abcde"), "mail": texts, "text": "n/a"})
    options = {"column": "mail", "id_column": "key", "encoder": "tfidf"}
    found = find_contamination(test, train, **options)
    assert [(o.row, o.id, o.source_row, o.source_id) for o in found.overlaps] == [
        (1, "b", 9, "t9"),
        (4, "e", 4, "t4"),
    ]
    assert (found.rate, found.clean_rows) == (0.5, [0, 2, 3])
    assert list(found.to_pandas()["source_id"]) == ["t9", "t4"]
    assert find_contamination(test.iloc[found.clean_rows], train, **options).rate == 0


def test_the_first_of_each_group_is_kept():
    edits = [f"Forwarded mail {i}. {CORPUS[0]}" for i in range(40)]
    encoder = CountingEncoder()
    found = find_duplicates([CORPUS[1], *edits, "", "", CORPUS[1], CORPUS[2]], encoder=encoder)
    assert found.clean_rows == [0, 1, 41, 42, 44]
    assert (found.empty_count, found.rate) == (2, 40 / 43)
    assert [overlap.source_row for overlap in found.overlaps] == [1] * 39 + [0]
    assert len(encoder.seen) == len(set(encoder.seen))


def test_a_document_that_repeats_only_a_dropped_one_is_kept():
    texts = [CORPUS[0], f"{CORPUS[0]} {CORPUS[0]} {CORPUS[1]}", CORPUS[1]]
    assert find_duplicates(texts, encoder="tfidf").clean_rows == [0, 2]


@pytest.mark.slow
@pytest.mark.parametrize(("search", "block"), [("exact", 1), ("exact", 20), ("auto", 7)])
def test_dedupe_is_scoring_each_document_against_those_kept_so_far(search, block, monkeypatch):
    monkeypatch.setattr("genx_metric.scan.duplicates.exhaustive._BLOCK_SENTENCES", block)
    monkeypatch.setattr("genx_metric.scan.duplicates.shortlisted._ROWS_AT_ONCE", block)
    copies = plant(CORPUS[:10], HELD_OUT, 2, seed=0)
    texts = [*CORPUS[:10], *(text for kind in list(copies)[:4] for text in copies[kind])]
    random.Random(0).shuffle(texts)
    kept, expected = [0], []
    for row in range(1, len(texts)):
        (found,) = analyze([texts[row]], [texts[i] for i in kept], encoder=hashed_vectors).documents
        if found.memorized and found.kind != "rephrased":
            expected.append((row, kept[found.source_id]))
        else:
            kept.append(row)
    overlaps = find_duplicates(texts, encoder=hashed_vectors, search=search).overlaps
    assert [(overlap.row, overlap.source_row) for overlap in overlaps] == expected
    assert len(expected) >= 6


@pytest.mark.parametrize(("words", "ignore_common"), [(25, False), (150, True)])
def test_a_shared_footer_makes_no_duplicates(words, ignore_common):
    footer = " ".join(f"term{i}" for i in range(words))
    texts = [f"{text} {footer}" for text in [*CORPUS[:15], CORPUS[3]]]
    found = find_duplicates(texts, encoder="tfidf", ignore_common=ignore_common)
    assert found.clean_rows == [*range(15)]
