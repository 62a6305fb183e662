import json
import re
from dataclasses import replace

import pytest

from genx_metric import Report, cli
from genx_metric.render import build_payload
from genx_metric.render.findings import findings
from genx_metric.results.decontamination import GRADES
from genx_metric.results.documents import ScoredDocument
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
from tests.explorer.samples import BREAD, COMET, PREDICTIONS, TIDE, known_report, score
from tests.render.test_payload import unpack
from tests.results.samples import leaky_report

EMPTY = {"starts": [], "chunks": []}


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
    "name",
    [
        *("17", 1234567, "HumanEval/12", "spam-2/00776", "2020.acl-main.1", "distilgpt2-epoch7-3"),
        "comet",
    ],
)
def test_a_plain_id_stays(name):
    assert redacted_ids(name) == [str(name), "doc-1"]


@pytest.mark.parametrize(
    "name",
    [
        *("How many apricots are left?", "quiz 12 apricots", "how-many-apricots", "HowManyAreLeft"),
        *("Mira Holt", "mira.holt", "还剩几个杏子", 4155550132, "078-05-1120", "Astronomers"),
        *("9f86d081884c7d659a2feaa0c55ad015", "123e4567-e89b-12d3-a456-426614174000", "hunter42"),
    ],
)
def test_an_id_that_may_be_text_or_a_secret_becomes_its_row(name):
    assert redacted_ids(name) == ["row 0", "doc-1"]


def redacted_ids(*names):
    texts = COMET, "The password: hunter42"
    documents = tuple(map(ScoredDocument, (*names, "doc-1")[:2], texts))
    [top] = build_payload({"a": Report({}, "", documents, {})}, redact=True)["reports"]
    return [document["id"] for document in top["documents"]]


def test_a_bare_word_is_no_plain_id_among_titles():
    assert redacted_ids("Oslo", "History of Norway") == ["row 0", "row 1"]


def test_what_is_added_to_the_payload_or_to_a_note_later_cannot_leak(monkeypatch):
    def careless(report, *args, **options):
        added = {"first": report.documents[0].text, report.sources[0].text: [KEY, ADDRESS]}
        return findings(report, *args, **options) | added

    monkeypatch.setattr("genx_metric.render.payload.findings", careless)
    notes = (f"3 rows were not read, such as {BREAD[0]} Raise the limit.", PREDICTIONS["fresh"])
    [top] = build_payload({"a": replace(known_report(), notes=notes)}, redact=True)["reports"]

    assert top["notes"][0].startswith("Part of the input was not read. 3 rows were not read, …")
    assert not words_in(top | {"details": EMPTY, "quotes": EMPTY}) & {
        *("violinists", "rarely", "outdoors", "slow", "promised", "ferry", "late", "dough", "acme"),
        "4ht7mq2zw9ck",
    }


@pytest.mark.parametrize("make", [known_report, chat_report, summary_report, leaky_report])
def test_genxs_own_wording_is_not_cut(make):
    whole, redacted = (build_payload({"a": make()}, redact=r) for r in (False, True))
    assert whole["scores"] == redacted["scores"]
    for part in ("decision", "summary", "tiles", "signature"):
        assert whole["reports"][0][part] == redacted["reports"][0][part]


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

    assert top["overview"]["tables"][0]["rows"] == [
        ["hidden id 1", "My quiz"],
        ["doc-7", "My quiz"],
    ]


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
