"""Translated leaks, through the public functions. All texts are model-written."""

import json
import pickle
import warnings

import pytest

from benchmarks.translation_cases import parallel
from genx_metric import (
    GenxWarning,
    InputError,
    LeakMatcher,
    Report,
    decontaminate,
    find_contamination,
    leak_impact,
)
from genx_metric.cli import main
from genx_metric.detection.translations import candidates, grader
from tests.support import shared_rows

ITEMS, TRANSLATIONS = parallel("problems")
GERMAN, CHINESE = TRANSLATIONS["de"], TRANSLATIONS["zh"]
QUICK = {"rephrased": False, "cache": False, "progress": False}
PAGE = (
    "Willkommen auf unserer Lernplattform! Hier findest du jede Woche neue Übungen.\n"
    "Die Aufgabe der Woche ist diesmal nicht leicht. {} Schick uns deine Lösung bis Freitag.\n"
    "Impressum und Datenschutz"
)


@pytest.fixture(scope="module")
def matcher():
    return LeakMatcher({"sums": ITEMS}, rephrased=False, translated=True)


def found(matcher, row):
    return [(leak.item_row, leak.grade, leak.kind) for leak in matcher.find(row)]


@pytest.mark.slow
@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_translation_leaks_its_own_item_and_no_other(matcher, language):
    leaks = [found(matcher, row) for row in TRANSLATIONS[language][:6]]

    assert all(item == row for row, own in enumerate(leaks) for item, _, _ in own)
    assert sum(own == [(row, "same", "translated")] for row, own in enumerate(leaks)) >= 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("item", "row"),
    [
        (0, GERMAN[0].replace("24", "30")),
        (0, GERMAN[0].replace("drei Chargen", "sieben Chargen")),
        (1, CHINESE[1].replace("6 万", "9 万")),
    ],
)
def test_other_numbers_make_a_variant(matcher, item, row):
    [leak] = matcher.find(row)

    assert (leak.item_row, leak.grade, leak.kind) == (item, "variant", "translated")
    assert leak.reason.endswith("with other numbers.")


def test_a_worked_solution_does_not_hide_the_question_before_it(matcher):
    solution = (
        "Ein Schal braucht 4 Knäuel graue Wolle und 4 / 2 = 2 Knäuel rote Wolle, also 4 + 2 = 6.\n"
        "Ein Pullover braucht 2 * 6 = 12 Knäuel Wolle.\n"
        "Oma braucht 6 + 12 = 18 Knäuel, um Schal und Pullover zu stricken."
    )
    chat = [{"role": "user", "content": GERMAN[2]}, {"role": "assistant", "content": solution}]

    [leak] = matcher.find({"messages": chat})

    assert (leak.item_row, leak.grade, leak.evidence) == (2, "same", GERMAN[2])


def test_an_item_is_found_in_a_page_and_in_a_chat_of_mixed_languages(matcher):
    chat = [
        {"role": "system", "content": "You are a patient tutor, and you explain all of the steps."},
        {"role": "user", "content": f"Please help me with this one: {GERMAN[0]}"},
        {"role": "assistant", "content": "She sells 54 of the mugs in a week, so it is $1,350."},
    ]
    for row in (PAGE.format(GERMAN[0]), {"messages": chat}):
        [leak] = matcher.find(row)
        assert (leak.item_row, leak.grade, leak.evidence) == (0, "same", GERMAN[0])
        assert leak.reason == "The row has its question in German."


def test_foreign_items_are_found_in_english_and_in_a_third_language():
    matcher = LeakMatcher({"sums": CHINESE}, rephrased=False, translated=True)

    assert found(matcher, ITEMS[1]) == found(matcher, GERMAN[1]) == [(1, "same", "translated")]
    assert found(matcher, CHINESE[1]) == [(1, "same", "verbatim")]


def test_of_two_like_items_only_the_translated_one_is_the_same():
    items = [ITEMS[0].replace("24", "36"), ITEMS[0]]
    matcher = LeakMatcher({"sums": items}, rephrased=False, translated=True)

    assert [leak.grade for leak in matcher.find(GERMAN[0])] == ["variant", "same"]


def test_a_grade_does_not_depend_on_the_other_rows_or_on_pickling(matcher):
    rows = [PAGE.format(""), GERMAN[0], "", "\ud800\x00 äö üß", CHINESE[1], ITEMS[2][:30]]
    together = decontaminate(rows, {"sums": ITEMS}, translated=True, **QUICK).leaks
    copy = pickle.loads(pickle.dumps(matcher))
    alone = [(n, k.item_row, k.confidence) for n, row in enumerate(rows) for k in copy.find(row)]

    assert [(leak.row, leak.item_row, leak.confidence) for leak in together] == alone
    assert copy.keep({"text": rows}) == [True, False, True, True, False, True]


def test_text_in_the_items_language_reaches_no_model(monkeypatch):
    monkeypatch.setattr(candidates, "Shortlist", None)
    monkeypatch.setattr(grader, "encode", None)
    code = "def area_of(rect):\n    return rect.w * rect.h"

    for items, rows in ((ITEMS, [*ITEMS[:2], code]), (GERMAN, GERMAN[:2])):
        result = decontaminate(rows, {"sums": items}, translated=True, **QUICK)
        assert [leak.kind for leak in result.leaks] == ["verbatim"] * 2


@pytest.mark.slow
def test_ordinary_chinese_rows_stay():
    benchmarks = {"gsm8k": shared_rows("benchmarks/gsm8k")}
    rows = shared_rows("mix/alpaca_gpt4_zh")[:300]

    assert not decontaminate(rows, benchmarks, translated=True, **QUICK).leaks


def test_without_the_option_the_result_says_that_translations_were_not_looked_for():
    with pytest.warns(GenxWarning, match=r"mostly Chinese\).*--translated"):
        result = decontaminate(CHINESE, {"sums": ITEMS}, **QUICK)

    assert "see the notes" in result.summary
    assert result.describe().outcome == "inconclusive"
    assert "Translations of the items were not looked for." in result.to_markdown()
    with pytest.warns(GenxWarning, match=r"mostly English\)"):
        decontaminate(ITEMS, {"sums": CHINESE}, **QUICK)
    with pytest.warns(GenxWarning, match=r"sums are in several languages \(English, Chinese\)"):
        decontaminate(ITEMS, {"sums": [*ITEMS, *CHINESE]}, **QUICK)


@pytest.mark.parametrize("name", ["leetcode", "math_train", "code_alpaca", "openbookqa_train"])
def test_code_maths_and_short_rows_are_not_called_foreign(name):
    with warnings.catch_warnings(action="error", category=GenxWarning):
        assert not decontaminate(shared_rows(f"mix/{name}")[:300], {"sums": ITEMS}, **QUICK).notes


def test_a_language_that_the_encoder_lacks_is_noted():
    row = "Mkulima alipanda miti mingi shambani mwake, na kila asubuhi anaimwagilia maji ya kisima."
    with pytest.warns(GenxWarning, match="Swahili.*weak"):
        decontaminate([row], {"sums": ITEMS}, translated=True, **QUICK)


def test_the_command_its_card_and_its_gate_know_the_option(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, texts in (("rows.jsonl", CHINESE[:2]), ("sums.jsonl", ITEMS)):
        (tmp_path / name).write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    command = "decontaminate rows.jsonl --against sums.jsonl --wording-only --json --fail-above 0"

    assert main(command.split()) == 0
    plain = json.loads(capsys.readouterr().out)
    assert main([*command.split(), "--translated", "--table", "card.md"]) == 1
    result = json.loads(capsys.readouterr().out)

    assert "translations were not looked for" in plain["decision"]["reason"]
    assert (plain["translated"], result["translated"], result["dropped_count"]) == (False, True, 2)
    assert "translated:" in result["signature"] and "translated:" not in plain["signature"]
    card = (tmp_path / "card.md").read_text()
    assert "edited and translated copies" in card and "Translations of" not in card


def test_overrides_and_a_judges_answers_hold_for_translations(matcher, tmp_path):
    rows, path = [GERMAN[0], CHINESE[1]], tmp_path / "overrides.jsonl"
    cleared = [matcher.override("sums", 0, rows[0], "none")]
    result = decontaminate(rows, {"sums": ITEMS}, translated=True, overrides=cleared, **QUICK)
    assert [leak.row for leak in result.leaks] == [1]

    row, asked = CHINESE[1].rpartition("。")[0] + "。这艘船是什么颜色的？", []
    options = {**QUICK, "overrides": path, "judge": lambda *pair: asked.append(pair) or "variant"}
    [leak] = decontaminate([row], {"sums": ITEMS}, translated=True, **options).leaks
    assert (asked, leak.graded_by, leak.kind) == ([(ITEMS[1], row)], "judge", "translated")
    with pytest.warns(GenxWarning, match="translations were not looked for"):
        [leak] = decontaminate([row], {"sums": ITEMS}, overrides=path, **QUICK).leaks
    assert leak.grade == "variant"


@pytest.mark.slow
def test_contamination_and_impact_find_translations(tmp_path):
    rows = [PAGE.format(GERMAN[1])]
    result = find_contamination(ITEMS, rows, translated=True, encoder="tfidf", cache=False)
    result.report.save(tmp_path / "report.json")
    own, theirs = Report.load(tmp_path / "report.json").documents[1].translation
    samples = [{"question": item, "score": int(n == 1)} for n, item in enumerate(ITEMS)]
    impact = leak_impact(samples, rows, translated=True, **QUICK)

    assert [(o.row, o.grade, o.kind) for o in result.overlaps] == [(1, "same", "translated")]
    assert (ITEMS[1][slice(*own)], rows[0][slice(*theirs)]) == (ITEMS[1][:-1], GERMAN[1])
    assert [score.value for score in impact.scores if score.group == "same"] == [1]
    assert "translated copies" in impact.to_markdown()


def test_the_option_takes_only_true_or_false():
    with pytest.raises(InputError, match="translated"):
        LeakMatcher({"sums": ITEMS}, translated="de")
