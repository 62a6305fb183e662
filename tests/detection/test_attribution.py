"""Which sources a copy is given, and what is marked as different from them."""

from dataclasses import replace
from itertools import permutations

import pytest

from genx_metric.detection.attribution import find_passages, name_sources
from genx_metric.results.documents import Source
from tests.explorer.samples import BREAD, COMET, FILLER, TIDE, score

FROST = "The gauge on the north wall read {} degrees when the night porter made his round."


def changed(report):
    """For each document, the words that are marked in it and in its sources."""
    found = []
    for document in report.documents:
        passages = find_passages(document, report.sources)
        assert passages
        own = [document.text[a:b] for p in passages for a, b, _ in p.marks]
        theirs = [report.sources[p.row].text[a:b] for p in passages for a, b, _ in p.source_marks]
        found.append((own, theirs))
    return found


@pytest.mark.parametrize(
    "sentences", [[TIDE[0], "It rained.", TIDE[1], "Nobody minded the rain."], FILLER[:4]]
)
def test_sentences_copied_in_any_order_have_no_differences(sentences):
    texts = [" ".join(order) for order in permutations(sentences)]
    report = score(texts, [" ".join(sentences), *BREAD], k=1)

    assert changed(report) == [([], [])] * len(texts)
    for document in report.documents:
        passages = find_passages(document, report.sources)
        assert " ".join(document.text[slice(*p.span)] for p in passages) == document.text


def test_moved_lines_that_start_alike_have_no_differences_though_no_stop_parts_them():
    lines = [
        "we present a small ferry that crosses the sound in any weather",
        "its crew of seven keeps the log by hand and sleeps on board all through the long winter",
        "we introduce a timetable which follows the tides of the northern islands",
    ]
    texts = [" ".join(order) for order in permutations(lines)]
    assert changed(score(texts, [texts[0], *BREAD], k=1)) == [([], [])] * len(texts)


@pytest.mark.parametrize(
    ("copy", "source", "marks"),
    [
        (FROST.format("-20"), FROST.format("20"), (["-20"], ["20"])),
        (FROST.format("<5%"), FROST.format(">5%"), (["<5"], [">5"])),
        (FROST.format("−20"), FROST.format("-20"), ([], [])),
        (FROST.format("twenty - odd"), FROST.format("twenty-odd"), ([], [])),
        (f"-20 was on {TIDE[0]}", f"20 was on {TIDE[0]}", (["-20"], ["20"])),
        (f"{TIDE[0][:-1]} by 5%.", f"{TIDE[0][:-1]} by 5.", (["5%"], ["5"])),
        (TIDE[1].replace("Seven", "Nine"), " ".join(TIDE), (["Nine"], ["Seven"])),
        (TIDE[1].replace("dog", "goat"), " ".join(TIDE), (["goat"], ["dog"])),
        (TIDE[1].replace(" and a sleepy dog", ""), " ".join(TIDE), ([], [])),
    ],
)
def test_signs_and_outer_words_differ_but_spelling_and_a_cut_do_not(copy, source, marks):
    assert changed(score([copy], [source, *BREAD], k=1)) == [marks]


def test_a_verbatim_sentence_goes_to_the_document_that_has_it_word_for_word():
    other = TIDE[2].replace("captain", "cook")
    report = score([" ".join([*TIDE[:2], other])], [" ".join(TIDE), f"{COMET} {other}", *BREAD])

    [document] = report.documents
    assert document.source_rows == (0, 1)
    assert document.reason == "100% of its words come from 2 corpus documents."
    assert changed(report) == [([], [])]
    assert [report.sources[row].copied_word_count for row in (0, 1)] == [26, 12]


def test_a_source_whose_words_a_later_one_has_too_is_not_named():
    near = f"{TIDE[2].replace('late', 'soon')} {' '.join(BREAD)}"
    text = " ".join([*TIDE[:2], COMET, TIDE[2], *BREAD])
    report = score([text], [f"{TIDE[0]} {TIDE[1]} {COMET}", near, f"{TIDE[2]} {' '.join(BREAD)}"])
    [document] = report.documents
    sources = {**report.sources, 1: Source(1, 1, near, 0, 0, None)}

    offered = replace(document, source_rows=(0, 1, 2))
    assert name_sources(offered, sources.get, keep_main=True)[0] == [0, 2]


def test_a_stock_phrase_names_no_source_and_leaves_the_reasons_share():
    report = score([" ".join([*TIDE, "Kind regards."])], [" ".join(TIDE), "Kind regards.", *BREAD])

    [document] = report.documents
    assert document.source_rows == (0,)
    assert document.reason == "95% of its words come from one corpus document."
