import json
import re
from dataclasses import replace

import pytest

from genx_metric import Report, cli
from genx_metric.render import build_payload
from genx_metric.results.decontamination import GRADES
from genx_metric.results.overview import Column, Overview, Table
from genx_metric.results.publishing import without_quotations
from tests.explorer.kinds import (
    ADDRESS,
    KEY,
    MEMO,
    chat_report,
    kinds_report,
    overview_report,
    summary_report,
)
from tests.explorer.samples import BREAD, COMET, TIDE, score
from tests.render.test_payload import unpack
from tests.results.samples import leaky_report


def prompted_report():
    return score([TIDE[1]], prompts=["Continue this harbour anecdote"], references=[BREAD[1]])


def payload_of(path):
    [data] = re.findall(r'id="payload">(.*?)</script>', path.read_text("utf-8"))
    return json.loads(data)


def words_in(payload):
    unpacked = {name: unpack(payload[name]) for name in ("details", "quotes")}
    return set(re.findall(r"\w{4,}", json.dumps(payload | unpacked).lower()))


def words_of(report):
    texts = [source.text for source in report.sources.values()]
    for d in report.documents:
        texts += [d.text, d.prompt, d.input, d.reason, *d.references, *(s.text for s in d.secrets)]
    return set(re.findall(r"\w{4,}", " ".join(filter(None, texts)).lower()))


@pytest.fixture(scope="module")
def own_words():
    """What any page says by itself, and the samples' ids."""
    report = score(["aa bb cc."], ["aa bb cc.", "dd ee."], references=["aa"], inputs=["ff"])
    blank = replace(report, documents=tuple(replace(d, reason=None) for d in report.documents))
    ids = {"tide", "bread", "comet", "question", "function", "memo", "rephrased", "renamed"}
    of_leaks = {"into", "short", "document"}  # A contamination page's headline, tiles and table.
    of_leaks |= {*re.findall(r"\w+", GRADES.lower()), "items", "judged"}
    return words_in(build_payload({"a": blank}, max_rate=0.01)) | ids | of_leaks | {"edited"}


@pytest.mark.parametrize(
    "make",
    [kinds_report, chat_report, summary_report, overview_report, prompted_report, leaky_report],
)
def test_a_redacted_file_holds_no_word_of_any_text(make, own_words, tmp_path):
    report = make()
    # A note's own wording stays. What it quotes must not.
    remarks = " ".join(note.partition('"')[0] + note.rpartition('"')[2] for note in report.notes)
    remarks += f" {report.summary} {report.signature}"
    telling = words_of(report) - own_words - set(re.findall(r"\w+", remarks.lower()))
    for redact in (False, True):
        report.to_html(tmp_path / "report.html", redact=redact)
        found = telling & words_in(payload_of(tmp_path / "report.html"))
        # A review quotes only the items that have leaked.
        least = 10 if report.review else len(telling) / 2
        assert found == set() if redact else len(found) > least


def test_ids_that_are_secrets_or_phrases_of_the_text_become_rows():
    corpus = [{"id": ADDRESS, "text": MEMO}, {"id": "faint green comet", "text": COMET}]
    report = score({KEY: MEMO, "run 2": COMET}, corpus)
    documents = build_payload({"a": report}, redact=True)["reports"][0]["documents"]

    assert [(d["id"], d["source"]) for d in documents] == [("row 0", "row 0"), ("run 2", "row 1")]


@pytest.mark.parametrize(
    "quoted", ['"Say "yes" to it. It\'s so"', "'so it isn't'", "“a\nb c”", f'"{ADDRESS} wrote"']
)
def test_a_note_loses_whatever_it_quotes(quoted):
    assert without_quotations(f"It's like {quoted}, in 'a.csv'.") == "It's like “…”, in 'a.csv'."


def test_an_overview_keeps_no_phrase_as_the_id_of_a_document_that_the_report_lacks():
    rows = (("Refunds take five days", "My quiz"), ("doc-7", "My quiz"))
    table = Table("Examples", (Column("id", "id"), Column("set", "name")), rows)
    report = Report({}, "", (), {}, overview=Overview("Extraction", "None.", tables=(table,)))
    [top] = build_payload({"a": report}, redact=True)["reports"]

    assert top["overview"]["tables"][0]["rows"] == [["…", "My quiz"], ["doc-7", "My quiz"]]


def test_a_redacted_all_clear_still_says_that_input_was_not_read():
    note = "The sheet 'My rows' was not read, but 'Old rows' was."
    report = replace(score(["Owls hoot at dusk."]), notes=(note,))
    [top] = build_payload({"a": report}, redact=True)["reports"]

    assert top["decision"]["sentence"].endswith("but only for the text that was read.")
    assert "rows" not in json.dumps(top)


def test_an_overview_keeps_all_but_its_columns_of_text():
    [top] = build_payload({"a": overview_report()}, redact=True)["reports"]
    assert top["overview"]["tables"][0]["rows"][0] == ["shard-0.jsonl", 1000, 0.25]

    alone = Report({}, "", (), {}, overview=Overview("Decontamination", "Nothing leaked."))
    assert build_payload({"a": alone}, redact=True)["reports"][0]["documents"] == []


@pytest.mark.parametrize(
    ("predictions", "sentence"),
    [
        (
            [TIDE[0]],
            "1 of 1 prediction is memorized, so with 95% confidence the rate is at least 5%",
        ),
        (
            ["Owls hoot.", "Bats flit."],
            "0 of 2 predictions are memorized, so with 95% confidence the rate is at most 78%.",
        ),
        ([""], "No prediction could be judged, so nothing is known about copying."),
    ],
)
def test_without_a_limit_the_decision_is_a_bound(predictions, sentence):
    [top] = build_payload({"a": score(predictions)})["reports"]
    assert top["decision"]["outcome"] == "open"
    assert top["decision"]["sentence"].startswith(sentence)


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("score a.txt --fail-above 1", "pass"),
        ("contamination a.txt --fail-above 1", "pass"),
        ("compare a.txt b.txt", "open"),
    ],
)
def test_commands_redact_their_page_and_put_the_decision_on_it(
    command, outcome, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("a", [*TIDE, COMET]), ("b", BREAD), ("train", [*TIDE, *BREAD])):
        (tmp_path / f"{name}.txt").write_text("\n".join(lines), "utf-8")
    given = [*command.split(), "--corpus", "train.txt", "--encoder", "tfidf", "--redact"]

    assert cli.main(given) == 2, "--redact without --html would pass for redacting the terminal"
    assert cli.main([*given, "--html", "page.html"]) == 0
    payload = payload_of(tmp_path / "page.html")
    assert payload["reports"][0]["decision"]["outcome"] == outcome
    assert not words_in(payload) & {"ferry", "dough", "comet", "passengers"}
    assert any(payload["reports"][-1]["pValues"].values()) == command.startswith("compare")
