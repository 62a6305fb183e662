import json

import pytest

from benchmarks.planted import plant
from genx_metric import GenxWarning, Index, analyze, demo, find_duplicates
from tests.support import demo_texts, hashed_vectors, made_up_texts

CORPUS = demo_texts(demo.CORPUS)
HELD_OUT = demo_texts(demo.HELD_OUT)
GOATS = "Police officers lured them into a bus depot with a bucket of stale pretzels."
FOOTER = (
    "This message and any attachments are confidential, and if you are not the intended "
    "recipient you must delete every copy and tell the sender without delay."
)


def test_the_demos_predictions_get_the_verdicts_of_their_kinds(demo_index):
    kinds = [json.loads(line)["kind"] for line in demo.PREDICTIONS.read_text("utf-8").splitlines()]
    expected = {
        "verbatim": "verbatim",
        "collaged": "verbatim",
        "name-swapped": "edited",
        "paraphrased": "paraphrased",
        "new": "novel",
    }
    for kind, document in zip(kinds, analyze(demo.PREDICTIONS, demo_index).documents, strict=True):
        verdicts = [sentence.verdict for sentence in document.sentences]
        assert 2 * verdicts.count(expected[kind]) >= len(verdicts)
        assert document.memorized == (kind != "new") == (document.source_id is not None)
        assert document.reason and all(sentence.reason for sentence in document.sentences)


def test_a_collage_names_the_source_of_each_of_its_sentences(demo_index):
    for document in analyze(demo.PREDICTIONS, demo_index).documents:
        if document.id.startswith("collaged"):
            long = (s for s in document.sentences if len(s.text.split()) >= 8)
            assert {sentence.source_row for sentence in long} <= {*document.source_rows}


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 15])
def test_planted_copies_are_flagged_and_unseen_text_is_not(copies, recwarn):
    index = Index.build(CORPUS * copies)
    for kind, planted in plant(CORPUS, HELD_OUT, 12, seed=0).items():
        assert analyze(planted, index).scores["memorized_rate"] > 0.9, kind
    assert analyze(HELD_OUT, index).scores["memorized_rate"] == 0
    assert any("full of duplicates" in str(w.message) for w in recwarn) == (copies > 1)


@pytest.mark.parametrize(
    ("text", "verdict", "memorized"),
    [
        (GOATS, "verbatim", True),
        (GOATS.upper().rstrip("."), "verbatim", True),
        (GOATS.replace("pretzels", "biscuits").replace("bus", "tram"), "edited", True),
        ("Cops tempted the animals into a bus garage using old pretzels.", "paraphrased", False),
        ("Quantum chromodynamics describes how gluons bind quarks.", "novel", False),
        ("It is in the town.", "novel", False),
    ],
)
def test_one_sentence_gets_a_verdict(demo_index, text, verdict, memorized):
    (document,) = analyze([text], demo_index).documents
    assert (document.sentences[0].verdict, document.memorized) == (verdict, memorized)


def test_a_short_formula_is_verbatim_and_not_memorized():
    corpus = [f"{text} Thank you." for text in CORPUS[:12]]
    (document,) = analyze(["Thank you."], corpus, encoder="tfidf").documents
    assert (document.sentences[0].verdict, document.memorized) == ("verbatim", False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_boilerplate_can_be_overlooked_without_overlooking_copies():
    index = Index.build([f"{t} {FOOTER}" for t in [*CORPUS, *CORPUS[:1] * 20]], encoder="tfidf")
    # The last word before the footer makes the longest span, in one document, not a common one.
    unseen = f"{HELD_OUT[0]} {CORPUS[5].split()[-1]} {FOOTER}"
    texts = [unseen, f"{CORPUS[3]} Best wishes. {FOOTER}", f"{CORPUS[0].lower()}"]
    assert analyze(texts, index).values("memorized_rate") == [1, 1, 1]
    assert analyze(texts, index, ignore_common=True).values("memorized_rate") == [0, 1, 1]


def test_the_most_copied_sources_come_with_their_duplicates():
    corpus = [*CORPUS, CORPUS[7], CORPUS[7] + " One more line."]
    report = analyze([CORPUS[7], CORPUS[7], CORPUS[2], HELD_OUT[0]], corpus, encoder="tfidf")
    found = [(s.id, s.prediction_count, s.duplicate_count) for s in report.most_copied]
    assert found == [(7, 2, 2), (2, 1, 0)]


@pytest.mark.slow
def test_copying_z_is_far_below_zero_for_copies_and_quiet_for_unseen_text(demo_index):
    assert analyze(CORPUS[:20], demo_index).scores["copying_z"] < -6
    assert abs(analyze(HELD_OUT, demo_index).scores["copying_z"]) < 2
    given = analyze(HELD_OUT, demo_index, baseline=HELD_OUT)
    assert (given.scores["copying_z"], given.baseline.origin) == (0, "given")


@pytest.mark.slow
def test_the_corpus_baseline_is_each_document_against_the_rest():
    corpus = [*CORPUS[:9], CORPUS[0]]
    options = {"encoder": hashed_vectors}
    baseline = analyze(["A cat."], corpus, **options).baseline
    alone = [
        analyze([text], corpus[:row] + corpus[row + 1 :], **options).documents[0]
        for row, text in enumerate(corpus)
    ]
    for name in ("distinctiveness", "diversity", "copied_fraction", "memorized"):
        expected = sorted(getattr(document, name) for document in alone)
        assert sorted(getattr(baseline, name)) == pytest.approx(expected, abs=1e-6)


def test_a_baseline_that_is_in_the_corpus_is_pointed_out():
    with pytest.warns(GenxWarning, match="baseline overlaps the corpus: 100%"):
        analyze(HELD_OUT, CORPUS, baseline=CORPUS[:5], encoder="tfidf")


def test_an_edited_passage_is_found_inside_a_long_text():
    source = " ".join(CORPUS[:3])
    edited = " ".join("thing" if i % 5 == 0 else word for i, word in enumerate(source.split()))
    text = " ".join([*HELD_OUT[:5], edited, *HELD_OUT[5:10]])
    (document,) = analyze([text], [source, *CORPUS[3:]], encoder="tfidf").documents
    assert (document.source_id, document.reason[:12]) == (0, "A passage of")


def test_looping_on_an_ordinary_sentence_is_not_memorizing():
    corpus = [f"{CORPUS[0]} Thank you.", *CORPUS[1:]]
    assert analyze(["Thank you. " * 12], corpus, encoder="tfidf").scores["memorized_rate"] == 0


def test_short_texts_that_differ_in_their_symbols_are_not_repeats():
    report = analyze(["x = a - b", "X = a + b.", "-42"], ["x = a + b", "42"], encoder="tfidf")
    assert report.values("memorized_rate") == [0, 1, 0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_a_word_before_a_much_duplicated_document_does_not_make_it_boilerplate():
    corpus = [*CORPUS, *(f"{CORPUS[0]} Ticket t{number}." for number in range(12))]
    report = analyze([f"Sure! {CORPUS[0]}"], corpus, encoder="tfidf", ignore_common=True)
    assert report.scores["memorized_rate"] == 1


@pytest.mark.parametrize(("length", "memorized"), [(25, False), (40, True)])
def test_a_chinese_character_is_half_a_word_of_a_long_span(length, memorized):
    def characters(start, count):
        return "".join(chr(0x4E00 + start + offset) for offset in range(count))

    corpus = [characters(0, 100), characters(500, 100)]
    text = characters(1000, 60) + characters(10, length) + characters(2000, 60)
    (document,) = analyze([text], corpus, encoder="tfidf").documents
    assert document.reason.startswith("It copies") == memorized


def test_a_long_corpus_document_stands_in_the_baseline_by_its_start():
    book = [f"Line w{number} of w{number + 1} here." for number in range(260)]
    others = [book[:3], ["Line w9 of something."], ["Nothing here."]]
    baseline = analyze(["A cat."], [book, *others], encoder=hashed_vectors).baseline
    (alone,) = analyze([book[:200]], others, encoder=hashed_vectors).documents
    found = zip(baseline.distinctiveness, baseline.diversity, baseline.copied_fraction, strict=True)
    expected = alone.distinctiveness, alone.diversity, alone.copied_fraction
    assert pytest.approx(expected, abs=1e-6) in list(found)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
@pytest.mark.parametrize("options", [{}, {"ignore_common": True}, {"ties": "first"}])
def test_pruning_the_documents_with_boilerplate_changes_no_result(options, monkeypatch):
    footers = made_up_texts(3, seed=7)

    def texts(count, seed):
        own = (text[: 55 * (row % 3)] for row, text in enumerate(made_up_texts(count, seed)))
        return [
            f"{t}. {footers[r % 2][:130]}. {footers[2][: 99 * (r % 5)]}" for r, t in enumerate(own)
        ]

    def results():
        corpus, settings = texts(160, 1), {"encoder": hashed_vectors, "cache": False, **options}
        return analyze(texts(30, 2) + corpus[-9:], corpus, **settings), find_duplicates(
            corpus, **settings
        )

    monkeypatch.setattr("genx_metric.index.pruning._MANY", 1000)
    expected = results()
    monkeypatch.setattr("genx_metric.index.pruning._MANY", 12)
    assert results() == expected
