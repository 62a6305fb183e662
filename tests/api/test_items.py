"""Records, templates and short items in contamination and dedupe. Texts are model-written."""

import json

import pytest

from genx_metric import (
    GenxWarning,
    Index,
    Report,
    analyze,
    demo,
    find_contamination,
    find_duplicates,
)
from genx_metric.cli import main
from tests.support import demo_texts

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

PAGES, HELD_OUT = demo_texts(demo.CORPUS), demo_texts(demo.HELD_OUT)
Q = (
    "Marta keeps 14 hens that each lay 2 eggs a day. She bakes with 10 of the eggs and sells the "
    "others at the harbour for 1 dollar each. How much does she earn in a day?"
)
SOLUTION = (
    "The hens lay twenty-eight eggs in all. Baking uses ten, which leaves eighteen to carry to "
    "the stall. Since every egg brings in a single dollar, her takings come to eighteen dollars."
)
TRAIN = [
    "Why do cats purr when they rest?",
    "Which river flows through Vienna?",
    "How far away is the moon?",
    "Is 91 a prime number?",
    "Who painted the ceiling of the Sistine Chapel?",
    "When did the Berlin wall fall?",
    "What do bees collect from flowers?",
    "Name three moons of Jupiter.",
    "How does a vaccine train the body?",
    "Where do emperor penguins breed?",
    "What makes bread dough rise?",
    "Why is the sea salty?",
    "Which metal melts in your hand?",
    "How many strings has a cello?",
]
TEST = [
    "Who composed the Brandenburg concertos?",
    "What causes thunder during storms?",
    "Is 91 a prime number?",
    "Which desert covers northern Chile?",
    "How do octopuses change colour?",
    "Why does iron rust outdoors?",
]
INSTRUCTION = (
    "Read the question below with care, think it through step by step, and then write your final "
    "answer on a line of its own, without any further explanation or comment."
)
GERMAN = (
    "Lies die folgende Frage sorgfältig durch, denke in Ruhe Schritt für Schritt darüber nach und "
    "schreibe danach deine endgültige Antwort ohne weitere Erklärung in eine eigene Zeile."
)
SHOTS = "".join(f"Frage: {p[:120]}?\nAntwort: {p[120:200]}\n\n" for p in HELD_OUT[:3])
TEMPLATES = {
    "prefix": INSTRUCTION + " {}",
    "suffix": "{}\n" + INSTRUCTION,
    "middle": "You are a patient tutor for children of ten who are curious about the world, and a "
    'pupil has just asked "{}" so reply in plain words that such a child would follow with ease.',
    "run-on": INSTRUCTION[:-1] + " {}",
    "few-shot": SHOTS + "Frage: {}\nAntwort:",
    "options": INSTRUCTION + "\nQuestion: {}\nA. Yes\nB. No\nC. It depends\nD. Unknown\nAnswer:",
}


def chat(*turns):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[i % 2], "content": t} for i, t in enumerate(turns)]}


def call(query):
    function = {"name": "search", "arguments": json.dumps({"query": query})}
    return {"messages": [{"role": "assistant", "tool_calls": [{"function": function}]}]}


def check(test, train, **options):
    return find_contamination(test, train, encoder="tfidf", cache=False, **options)


def leaked(test, train, **options):
    return [overlap.row for overlap in check(test, train, **options).overlaps]


def kept(rows):
    return find_duplicates(rows, encoder="tfidf", cache=False).clean_rows


@pytest.mark.parametrize(
    ("record", "field"),
    [
        (chat(Q, "She makes 18 dollars."), "messages[0] (user)"),
        ({"instruction": Q, "input": "", "output": "Eighteen."}, "instruction"),
        ({"prompt": Q, "completion": "Eighteen."}, "prompt"),
        ({"conversations": [{"from": "human", "value": Q}]}, "conversations[0] (user)"),
        (
            {"prompt": "Set me a sum.", "chosen": "What is six times nine?", "rejected": Q},
            "rejected",
        ),
        (call(Q), "messages[0] (tool call)"),
    ],
)
def test_a_question_is_found_in_any_field_and_the_field_is_named(record, field):
    found = check([Q], [record])
    assert found.rate == 1
    assert (found.overlaps[0].kind, found.overlaps[0].source_field) == ("verbatim", field)


def test_an_index_of_assistant_turns_says_so():
    index = Index.build([chat(Q, "She makes 18 dollars.")], encoder="tfidf")
    with pytest.warns(GenxWarning, match="user"):
        found = find_contamination([Q], index)
    assert found.rate == 0 and found.notes == found.report.notes
    assert "When the index was built" in found.notes[0]


@pytest.mark.slow
def test_a_question_leaks_without_its_answer_and_a_long_answer_without_its_question():
    item = {"question": Q, "answer": f"{SOLUTION} {HELD_OUT[0]}"}
    edited = Q.replace("14", "23").replace("10", "7")
    for leak, kind in ((Q, "verbatim"), (edited, "edited"), (SOLUTION, None)):
        found = check([item], [*PAGES, leak])
        [overlap] = found.overlaps
        assert overlap.source_row == 60 and kind in (None, overlap.kind)
        assert [source.prediction_count for source in found.report.most_copied] == [1]


def test_a_later_turn_leaks_and_shared_short_answers_do_not():
    test = [chat(TEST[0], "Done.", TRAIN[4], "Done."), chat(TEST[1], "Done."), chat("Hi", "Hi", Q)]
    assert leaked(test, [chat(q, "Done.") for q in [*TRAIN, "Hi"]]) == [0]
    assert leaked(test[1:], [chat("Hi", "Hi", Q)]) == [1]


def test_a_generic_question_needs_its_options_and_a_specific_one_does_not():
    stem, options = "Which of the following is true?", ["Bats lay eggs", "Whales breathe air"]
    test = [
        {"question": stem, "choices": options},
        {"question": stem, "choices": ["Glass is a metal", "Neon glows red"]},
        {"question": TEST[0], "choices": ["Bach", "Handel"]},
        {"question": TEST[1], "choices": ["True", "False"]},
    ]
    train = [f"{stem}\nA. {options[1]}\nB. {options[0]}", TEST[0], f"{TRAIN[0]}\nTrue\nFalse"]
    assert leaked(test, train) == [0, 2]


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
@pytest.mark.parametrize("rows", [14, 8, 0])
def test_an_item_is_judged_by_what_is_its_own(template, rows):
    train = [template.format(q) if row < rows else q for row, q in enumerate(TRAIN)]
    found = check([template.format(q) for q in TEST], train)
    assert [(o.row, o.source_row) for o in found.overlaps] == [(2, 3)]
    assert any("template" in note for note in found.notes)


@pytest.mark.parametrize("ignore_common", [False, True])
@pytest.mark.parametrize("instruction", [INSTRUCTION, GERMAN])
def test_an_instruction_flags_only_the_leak(instruction, ignore_common):
    test, train = ([f"{instruction} {q}" for q in side] for side in (TEST, TRAIN))
    assert leaked(test, train, ignore_common=ignore_common) == [2]


def test_the_template_of_a_lone_item_is_no_leak():
    train = [f"{INSTRUCTION} {q}" for q in TRAIN]
    assert [leaked([f"{INSTRUCTION} {q}"], train) for q in TEST[1:3]] == [[], [0]]


def test_scoring_still_counts_recited_boilerplate():
    train = [f"{INSTRUCTION} {q}" for q in TRAIN]
    report = analyze([f"{INSTRUCTION} {q}" for q in TEST], train, encoder="tfidf", cache=False)
    assert report.scores["memorized_rate"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("form", ["{}", TEMPLATES["prefix"]])
@pytest.mark.parametrize("leak", [Q, Q.replace("How much does she earn in a day", "Find her pay")])
def test_a_repeated_leak_is_no_template(form, leak):
    test = [form.format(q) for q in (Q, TEST[0], TEST[1])]
    assert leaked(test, [form.format(leak)] * 50 + PAGES) == [0]
    assert leaked(test, [f"{page[:200]}. {leak} {page[200:]}" for page in PAGES]) == [0]
    assert leaked([test[0]] * 50 + test[1:], [leak, *PAGES]) == [*range(50)]


def test_a_benchmark_that_is_pasted_many_times_has_all_leaked():
    test = [f"{INSTRUCTION} {q}" for q in TEST]
    assert check(test, [f"{page}\n" + "\n".join(test) for page in PAGES[:30]]).rate == 1


@pytest.mark.slow
@pytest.mark.parametrize(("words", "others"), [(35, TRAIN[5:]), (200, [])])
def test_a_shared_reading_passage_is_no_template(words, others):
    """A short one that heads most of the items cannot be told from an instruction."""
    passage = " ".join(" ".join(HELD_OUT).split()[:words]) + "."
    test = [*(f"{passage}\n{q}" for q in TEST[:5]), *others]
    in_pages = [f"{page[:100]}. {passage} {page[100:]}" for page in PAGES]
    for train in ([passage], [f"{passage}\n{q}" for q in TRAIN[:3]], in_pages):
        assert leaked(test, [*PAGES[:5], *train]) == [*range(5)]


def test_a_named_passage_that_sounds_like_a_system_prompt_is_no_template():
    passage = f"You are the keeper of a farm. {Q} {SOLUTION}"
    assert check([{"story": passage, "question": q} for q in TEST[:5]], [*PAGES, passage]).rate == 1


def test_a_column_that_is_named_as_a_passage_is_never_a_template():
    test, train = ([{"passage": SOLUTION, "question": q} for q in side] for side in (TEST, TRAIN))
    assert check(test, train).rate == 1
    test = [{"passage": HELD_OUT[0], "question": q} for q in TEST[:2] + TRAIN[4:5]]
    assert leaked(test, TRAIN) == [2]


def test_a_lettered_list_is_checked_and_a_greeting_does_not_dilute_the_question():
    listed = f"Notes from our Tuesday meeting\nAll were present.\nA. {Q}\nB. {SOLUTION}"
    greeted = {"messages": chat("", HELD_OUT[0], TRAIN[4])["messages"][1:]}
    assert leaked([listed, greeted], [*PAGES, SOLUTION, TRAIN[4]]) == [0, 1]


@pytest.mark.slow
def test_changed_numbers_make_edited_copies_however_many_there_are():
    variants = [Q.replace("14", str(20 + i)).replace("10", str(90 + i)) for i in range(40)]
    assert {o.kind for o in check(variants[:20], variants[20:] + PAGES).overlaps} == {"edited"}
    assert check(variants[:20], variants[20:] + PAGES).rate == 1
    assert kept([*variants, variants[30].upper()]) == [*range(40)]


@pytest.mark.slow
@pytest.mark.parametrize("others", [[], PAGES], ids=["tiny", "small"])
@pytest.mark.parametrize(
    ("item", "page"),
    [
        ("who patented the paper clip", "A reader asked {}, and we looked it up."),
        ("Who wrote Hamlet?", "The quiz began. {} Nobody at our table knew."),
        ("谁发明了回形针", "有位读者问{}，我们查了一下资料。"),
    ],
)
def test_a_short_item_inside_a_longer_text_is_a_leak(item, page, others, tmp_path):
    found = check([item, TEST[0]], [*others, page.format(item)])
    found.report.save(tmp_path / "report.json")
    found.report.to_html(tmp_path / "report.html")
    report = Report.load(tmp_path / "report.json")
    leak, source = report.documents[0], report.sources[len(others)]
    assert (leak.memorized, leak.kind, leak.source_id) == (True, "verbatim", source.id)
    assert found.rate == report.scores["memorized_rate"] == 0.5
    span = leak.longest_span
    assert source.text[span.source_start : span.source_end] == item.rstrip("?")
    assert report.most_copied == [source]


def test_other_signs_make_another_item():
    assert leaked(["What is 12 + 30?", "What is 12 * 30?"], ["Ask: what is 12 * 30? Hm."]) == [1]


def test_an_ordinary_item_is_counted_as_too_short():
    with pytest.warns(GenxWarning, match="too ordinary to judge: 1 of the 4"):
        found = check(["What is it?", Q, TEST[0], ""], ["What is it? She could not say.", Q])
    assert (found.too_short_rows, found.too_short_count, found.empty_count) == ((0,), 1, 1)
    assert (found.rate, found.clean_rows) == (0.5, [0, 2, 3])
    assert found.report.documents[0].memorized is None
    assert check([{"question": "What is it?", "answer": "4"}], [Q]).too_short_rows == (0,)


def test_dedupe_compares_whole_records():
    assert kept([chat(q, "Done.") for q in TRAIN]) == [*range(14)]
    assert kept([call(Q), call(TEST[0]), call(Q)]) == [0, 1]
    choices = [["4", "8"], ["18", "28"], ["8", "4"]]
    assert kept([{"question": Q, "choices": own} for own in choices]) == [0, 1]
    rows = [("tea", SOLUTION), ("coffee", SOLUTION), ("tea", TRAIN[0]), ("tea", f"So: {SOLUTION}")]
    assert kept([{"instruction": Q, "input": i, "output": o} for i, o in rows]) == [0, 1, 2]


@pytest.mark.parametrize("template", [*TEMPLATES.values(), GERMAN + " {}"], ids=[*TEMPLATES, "de"])
def test_dedupe_sees_past_a_template(template):
    assert kept([template.format(q) for q in [*TRAIN, TRAIN[3]]]) == [*range(14)]


def test_the_command_says_what_it_left_out_and_cleans_the_leaks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    test = [{"question": q} for q in (Q, "What is it?", TEST[0])]
    for name, rows in (("test", test), ("train", [chat(Q, "What is it? Eighteen.")])):
        (tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))
    line = ["contamination", "test.jsonl", "--corpus", "train.jsonl", "--encoder", "tfidf"]
    assert main([*line, "--clean", "clean.jsonl", "--fail-above", "0.4"]) == 1
    out = capsys.readouterr().out
    assert "1 of 2 documents" in out and "1 row too short to judge (1)" in out
    assert "messages[0] (user)" in out and "verbatim" in out
    assert [*map(json.loads, (tmp_path / "clean.jsonl").read_text().splitlines())] == test[1:]
    assert main([*line, "--turns", "assistant", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["overlaps"], found["too_short_count"], found["too_short_rows"]) == ([], 1, [1])
    assert "user" in found["notes"][0]
