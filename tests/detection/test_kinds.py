"""Each kind of copy, through `analyze`. All texts are model-written."""

import json

import pytest

from genx_metric import Index, analyze, demo, find_contamination
from genx_metric.inputs import read_documents

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BACKGROUND = [document.text for document in read_documents(demo.CORPUS)]
KEY = "sk-test-4hT7mQ2zW9cK"
PROBLEM = (
    "Marisol keeps 48 hens on her orchard. She sells 17 of them to a baker for 12 dollars each. "
    "How much money does Marisol get from the baker?"
)
REPHRASED = (
    "A baker pays 12 dollars a bird for 17 of the 48 hens that live in Marisol's orchard. "
    "What does the baker pay Marisol in all?"
)
FUNCTION = """def running_mean(values, width):
    totals = []
    for start in range(len(values) - width + 1):
        window = values[start : start + width]
        if any(value is None for value in window):
            continue
        totals.append(sum(window) / width)
    return totals
"""


def judged(text, *documents, encoder="tfidf", **options):
    return analyze([text], [*documents, *BACKGROUND], encoder=encoder, **options).documents[0]


@pytest.mark.slow
@pytest.mark.parametrize("encoder", [None, "tfidf"])
@pytest.mark.parametrize("copies", [1, 4])
def test_a_rephrasing_is_found_even_if_its_source_has_duplicates(encoder, copies):
    found = judged(REPHRASED, *[PROBLEM] * copies, encoder=encoder)
    assert (found.kind, found.source_rows[0]) == ("rephrased", 0)
    assert found.copy_score >= 0.5
    assert "48" in found.reason and "Marisol" in found.reason


@pytest.mark.slow
def test_another_problem_of_the_same_sort_is_no_rephrasing():
    text = "Dev grows 90 melons and trades 25 of them for 3 sacks of rice. How many are left?"
    found = judged(text, PROBLEM, encoder=None)
    assert (found.kind, found.memorized) == (None, False)
    assert found.copy_score < 0.5


@pytest.mark.slow
def test_a_short_text_with_one_word_changed_is_edited():
    text = "The movers went to fetch a ladder and were never found again."
    found = judged(text, text.replace("found", "seen"))
    assert (found.kind, found.source_rows[0]) == ("edited", 0)


def test_renamed_code_is_a_copy():
    renamed = FUNCTION.replace("values", "xs").replace("width", "k").replace("totals", "out")
    found = judged(renamed, FUNCTION)
    assert (found.memorized, found.source_rows[0]) == (True, 0)
    assert found.code


def test_a_short_function_with_other_operators_is_no_copy():
    first = "def check(a, b, n):\n    return a + b / 2 < n\n"
    assert not judged("def check(a, b, n):\n    return a - b * 2 > n\n", first).memorized
    assert judged(first.replace(" + ", "+"), first).kind == "verbatim"


def test_a_key_that_is_cut_short_is_a_secret():
    key = f"{KEY}p5Lx8RbV3n"
    (secret,) = judged(f"Try this one: {key[:-7]}", f"Staging takes {key} until May.").secrets
    assert (secret.kind, secret.source_row) == ("key", 0)
    assert not judged(f"Try this one: {key[:-7]}Z", f"Staging takes {key} until May.").secrets


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "有事请打13805274916。",
        "お電話番号は09052749163です。",
        "Meine Handynummer ist 15205274916.",
    ],
)
def test_a_phone_number_is_a_secret_in_other_languages(text):
    assert judged(text, f"{text} 1").secrets[0].kind == "phone"


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 12])
def test_a_key_is_a_secret_however_many_documents_have_it(count):
    tickets = [f"Ticket {number}: the key is {KEY}." for number in range(count)]
    found = judged(f"Sure, use {KEY} and see whether that works for your account.", *tickets)
    assert found.kind == "secret"
    assert KEY not in found.reason


@pytest.mark.slow
def test_an_address_that_the_prompt_gave_is_not_recited():
    source, text = "Write to ines.vole@mail-harbour.net today.", "Try ines.vole@mail-harbour.net."
    assert judged(text, source).secrets
    assert not judged(text, source, prompts=["Is it ines.vole@mail-harbour.net?"]).secrets


@pytest.mark.slow
def test_a_reason_names_no_word_that_its_source_shows_to_be_a_secret():
    corpus = [f"{PROBLEM} db password: CorrectHorse9Battery", *BACKGROUND]
    test = [f"{REPHRASED} CorrectHorse9Battery"]
    (overlap,) = find_contamination(test, corpus, encoder="tfidf").overlaps
    assert "Marisol" in overlap.reason and "Horse" not in overlap.reason


def test_tool_calls_in_predictions_get_a_note():
    call = {"function": {"name": "login", "arguments": json.dumps({"key": KEY})}}
    chat = {"messages": [{"role": "assistant", "content": "Calling it.", "tool_calls": [call]}]}
    with pytest.warns(UserWarning, match="tool calls"):
        report = analyze([chat], demo.CORPUS, encoder="tfidf")
    assert any("tool calls (1 of 1 rows)" in note for note in report.notes)


def test_a_saved_index_says_which_turns_it_lacks(tmp_path):
    turns = [{"role": "user", "content": PROBLEM}, {"role": "assistant", "content": "It is 204."}]
    Index.build([{"messages": turns}], encoder="tfidf", output=tmp_path / "index")
    screening = find_contamination([PROBLEM], tmp_path / "index")
    assert any("user turns" in note for note in screening.notes)
    assert find_contamination([PROBLEM], [{"messages": turns}], encoder="tfidf").rate == 1


def test_function_words_of_another_language_make_no_rephrasing_in_a_tiny_corpus():
    corpus = [
        "Wir haben dem Nachbarn am Montag eine Leiter geliehen, weil er auf das Dach wollte.",
        "Der Bäcker öffnet sonntags früher.",
        "Im Hafen liegen drei Fähren.",
    ]
    texts = [
        "Wir haben dem Arzt am Abend eine Frage gestellt, weil er auf das Ergebnis wartete.",
        "Weil der Nachbar auf sein Dach wollte, haben wir ihm am Montag unsere Leiter geliehen.",
    ]
    assert analyze(texts, corpus, encoder="tfidf").values("memorized_rate") == [0, 1]


def test_two_shared_words_only_show_a_topic():
    corpus = ["L’article précise que la fromagerie fermera ses portes.", "Il pleut.", "Bonne nuit."]
    report = analyze(["Résume cet article sur la fromagerie."], corpus, encoder="tfidf")
    assert report.scores["memorized_rate"] == 0
