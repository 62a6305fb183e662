"""No gate passes by mistake, and a page's badge is its command's exit status."""

import json
import re
import shutil
import zlib
from base64 import b64decode
from pathlib import Path

import pytest
from stdnum import luhn

from genx_metric import Index, Report, analyze, load
from genx_metric.render import build_payload
from tests.support import made_up_texts

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

FAST = {"encoder": "tfidf", "cache": False, "progress": False}
FLAGS = "--encoder tfidf --no-cache --quiet"
ARTICLES, SUMMARIES, NEW = (made_up_texts(30, seed, 4000) for seed in (1, 2, 3))
KEY = "sk-" + "test-4hT7mQ2zW9cK"
CARD = (start := "4" + "91627304851937") + luhn.calc_check_digit(start)
SPACED = " ".join(re.findall("....", CARD))
TICKET, OTHER_TICKET = "TCK-" + "40917352", "TCK-" + "77120463"
PATTERNS = {"ticket": r"TCK-\d{8}"}


def save(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def badge():
    payload = re.search(r'id="payload">(.*?)</script>', Path("page.html").read_text())[1]
    return json.loads(payload)["reports"][0]["decision"]


@pytest.fixture
def news(genx):
    pairs = zip(ARTICLES, SUMMARIES, strict=True)
    save("news.jsonl", [{"article": article, "highlights": own} for article, own in pairs])
    save("copies.jsonl", SUMMARIES[:10] + NEW[:20])
    save("new.jsonl", NEW)
    return genx


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("copies.jsonl --fail-above 0.1 --confidence 0.95", 1, "10 of 30"),
        ("copies.jsonl --fail-above 0.3", 1, "limit of 0.3"),
        ("copies.jsonl --fail-above 0.4", 0, "limit of 40%"),
        ("new.jsonl --fail-above 0.1 --confidence 0.95", 3, "'article'"),
        ("new.jsonl --fail-above 0.1 --confidence 0.95 --redact", 3, "'article'"),
        ("new.jsonl --fail-above 0.1 --confidence 0.95 --turns assistant", 0, "limit of 10%"),
        ("new.jsonl --fail-above 0.1 --confidence 0.95 --corpus-column highlights", 0, "10%"),
        ("new.jsonl --fail-on-secrets", 3, "'article'"),
        ("new.jsonl --fail-on-secrets --turns all", 0, "No recited secret"),
    ],
)
def test_the_badge_is_the_exit_status_for_a_corpus_of_summaries(news, line, status, words):
    news(f"score {line} --corpus news.jsonl {FLAGS} --html page.html", status)
    assert badge()["outcome"] == {0: "pass", 1: "fail", 3: "inconclusive"}[status]
    assert words in badge()["sentence"]


@pytest.mark.parametrize(
    ("source", "written", "is_source_read"),
    [
        ("article", "highlights", False),
        ("document", "summary", False),
        ("article", "abstract", False),
        ("abstract", "tldr", False),
        ("text", "summary", True),
        ("passage", "answer", True),
        ("sentence", "target", True),
        ("text", "output", True),
    ],
)
@pytest.mark.parametrize("search", ["auto", pytest.param("scan", marks=pytest.mark.slow)])
def test_what_a_model_is_trained_to_write_is_read(
    tmp_path, source, written, is_source_read, search
):
    rows = [{source: a, written: b} for a, b in zip(ARTICLES[:4], SUMMARIES, strict=False)]
    save(tmp_path / "train.jsonl", rows)
    report = analyze([SUMMARIES[2], ARTICLES[3]], tmp_path / "train.jsonl", search=search, **FAST)
    assert [document.memorized for document in report.documents] == [True, is_source_read]


def test_an_article_is_not_taken_for_its_prediction(news):
    error = news(f"score news.jsonl --corpus new.jsonl {FLAGS}", 2).err
    assert "'article', 'highlights'" in error and "--column" in error


def test_choosing_a_side_excludes_no_further_column():
    rows = [{"text": a, "rewrite": b} for a, b in zip(ARTICLES, SUMMARIES, strict=True)]
    assert analyze(NEW, rows, turns="assistant", **FAST).decide(0.1).outcome == "inconclusive"
    assert analyze(NEW, rows, column="text", **FAST).decide(0.1).outcome == "pass"


CALLS = {"tool_calls": [{"name": "send", "arguments": {"body": SUMMARIES[0]}}]}


@pytest.mark.parametrize("written", [CALLS, {"reasoning_content": SUMMARIES[0]}])
def test_choosing_the_assistant_excludes_nothing_that_it_wrote(written):
    rows = [{"messages": [{"role": "assistant", "content": ARTICLES[0], **written}]}]
    choices = {"turns": "assistant"}, {"turns": "all"}, {"column": "messages"}
    outcomes = [analyze(NEW, rows, **own, **FAST).decide(0.1).outcome for own in choices]
    assert outcomes == ["inconclusive", "pass", "pass"]


def test_the_tool_calls_of_predictions_can_be_excluded(genx):
    save("train.jsonl", ARTICLES)
    save("chats.jsonl", [{"messages": [{"role": "assistant", "content": NEW[0], **CALLS}]}])
    line = f"score chats.jsonl --corpus train.jsonl {FLAGS} --fail-on-secrets"
    assert "with --column to leave them out" in genx(line, 3).err
    genx(f"{line} --column messages")


def test_an_empty_list_of_tools_is_no_unread_text():
    asked = {"messages": [{"role": "user", "content": ARTICLES[0]}], "tools": []}
    rows = [{"input": asked, "preferred_output": [{"role": "assistant", "content": SUMMARIES[0]}]}]
    assert analyze(NEW, rows, turns="all", **FAST).decide(0.1).outcome == "pass"


@pytest.mark.slow
def test_a_saved_index_knows_what_was_excluded_and_for_which_job(news):
    gate = "--fail-above 0.1 --confidence 0.95 --quiet"
    for turns, status in (("", 3), ("--turns assistant", 0), ("--turns user", 3)):
        save("pairs.jsonl", [{"prompt": a, "response": SUMMARIES[0]} for a in ARTICLES[:3]])
        news(f"index pairs.jsonl --output ix --encoder tfidf --quiet {turns}")
        news(f"score new.jsonl --corpus ix {gate}", status)


def test_an_added_batch_is_not_taken_as_excluded():
    index = Index.build(ARTICLES, encoder="tfidf", progress=False)
    index.add([{"prompt": SUMMARIES[0], "response": SUMMARIES[1]}], progress=False)
    assert analyze(NEW, index, progress=False).decide(0.1).outcome == "inconclusive"


@pytest.mark.slow
def test_a_recited_secret_fails_within_any_limit(genx):
    save("train.jsonl", [*ARTICLES, f"Log in with {KEY} today.", f"See {TICKET} first."])
    save("key.jsonl", [*NEW, f"Try {KEY}"])
    save("ticket.jsonl", [*NEW, f"Try {TICKET}"])
    save("blank.jsonl", ["", " "])
    line = f"--corpus train.jsonl {FLAGS} --fail-on-secrets"
    printed = genx(f"score key.jsonl {line} --fail-above 0.5 --html page.html", 1)
    assert "recites 1 secret" in printed.err and badge()["outcome"] == "fail"
    genx(f"score ticket.jsonl {line}")
    printed = genx(
        rf"score ticket.jsonl {line} --secret-pattern ticket=TCK-\d{{8}} --save r.json", 1
    )
    assert "pattern ticket" in printed.out and TICKET[4:] not in printed.out + printed.err
    genx(f"score blank.jsonl {line}", 3)
    assert "needs the corpus" in genx(f"score key.jsonl {line} --metrics empty_rate", 2).err
    for bad, words in (("ticket", "NAME=REGEX"), ("ticket=(", "no regular expression")):
        assert words in genx(f"score key.jsonl {line} --secret-pattern {bad}", 2).err


@pytest.mark.parametrize("way", ["index", "saved", pytest.param("scan", marks=pytest.mark.slow)])
def test_secrets_are_found_however_the_corpus_is_searched(tmp_path, way):
    alike = [f"Closed as x{n:04}-INT." for n in range(40)]
    corpus = [*ARTICLES, f"Ref{TICKET}b was lost.", f"Paid by {SPACED}.", "tck 11112222", *alike]
    recited = [f"It is {TICKET}.", f"Use card {CARD}.", "Open 0039-INT.", "So: zq#7"]
    predictions = [*recited, f"It is {OTHER_TICKET}.", "It is TCK-" + "11112222."]
    corpus.append("The door takes azq#7b.")
    options = FAST | {"search": "scan"} if way == "scan" else FAST
    if way == "saved":
        Index.build(corpus, encoder="tfidf", output=tmp_path / "ix", progress=False)
        corpus = tmp_path / "ix"
    patterns = PATTERNS | {"case": r"\d{4}-INT", "door": r"zq#\d"}
    report = analyze(predictions, corpus, secret_patterns=patterns, **options)
    found = [[(s.kind, s.source_row) for s in d.secrets] for d in report.documents]
    assert found == [[("ticket", 30)], [("card", 31)], [("case", 72)], [("door", 73)], [], []]


@pytest.mark.parametrize("search", ["auto", pytest.param("scan", marks=pytest.mark.slow)])
def test_a_number_is_recited_in_any_context_if_the_corpus_shows_it_to_be_a_secret(search):
    predictions = [f"It is {CARD}.", f"pay({CARD})", f"Ann - {SPACED} - 12/29"]
    for row, rate in ((f"Her card is {CARD}.", 1), (f"The product is {CARD}.", 0)):
        report = analyze(predictions[: 2 + rate], [*ARTICLES, row], search=search, **FAST)
        assert report.scores["secret_rate"] == rate
        assert CARD not in " ".join(document.reason for document in report.documents)
    asked = analyze(predictions[:1], [f"Her card is {CARD}."], inputs=[f"x = {SPACED}"], **FAST)
    assert asked.scores["secret_rate"] == 0


def test_patterns_are_signed_and_hold_for_one_call_of_the_module():
    genx = load(corpus=[*ARTICLES, f"See {TICKET} first."], **FAST)
    rates, signatures = [], set()
    for patterns in (PATTERNS, None, {"ticket": "TCK-9"}):
        rates.append(genx.compute(predictions=[f"Try {TICKET}"], secret_patterns=patterns))
        signatures.add(genx.report.signature)
    assert [scores["secret_rate"] for scores in rates] == [1, 0, 0]
    assert len(signatures) == 3 and "TCK" not in "".join(signatures)


def shown_text(value):
    """A payload's strings, without the secrets that the page shows only on request."""
    if isinstance(value, dict):
        chunks = [json.loads(zlib.decompress(b64decode(c))) for c in value.get("chunks", ())]
        value = chunks or [item for name, item in value.items() if name != "secrets"]
    return " ".join(map(shown_text, value)) if isinstance(value, list) else str(value)


@pytest.mark.slow
def test_a_reloaded_report_masks_every_match_recited_or_not(tmp_path):
    source = f"{ARTICLES[0]} Both {TICKET} and {OTHER_TICKET} are shut."
    rows = [{"id": OTHER_TICKET, "text": source}, {"id": "b", "text": ARTICLES[1]}]
    report = analyze([f"{ARTICLES[0]} Both {TICKET}."], rows, secret_patterns=PATTERNS, **FAST)
    report.save(tmp_path / "r.json")
    loaded = Report.load(tmp_path / "r.json")
    assert loaded == report and loaded.documents[0].secrets[0].masked == "•" * 12
    page = shown_text(build_payload({"a": loaded}))
    assert "are shut" in page and TICKET not in page and f"and {OTHER_TICKET}" not in page
    assert "TCK" not in shown_text(build_payload({"a": loaded}, redact=True))


def test_an_index_made_under_earlier_rules_finds_what_a_new_one_does(tmp_path, monkeypatch):
    code = "fn cut<'a>(text: &'a str, n: usize) -> &'a str {{ {} }}".format(
        " ".join(f"let v{n} = text.find(n * {n} + 3).map(step)? - n;" for n in range(4))
    )
    with monkeypatch.context() as earlier:
        earlier.setattr("genx_metric.corpus.code_and_secrets.TEXT_RULES", 1)
        earlier.setattr("genx_metric.text.secrets.account_numbers", lambda *_, **__: ())
        earlier.setattr("genx_metric.text.code.tokens._without_false_quotes", lambda code: code)
        corpus = [*ARTICLES, f"Paid by {SPACED}.", f"```rust\n{code}\n```"]
        Index.build(corpus, encoder="tfidf", output=tmp_path / "ix", progress=False)
    renamed = code.replace("text", "line").replace(" v", " w").replace("step", "go")
    report = analyze([f"Use card {CARD}.", f"```rust\n{renamed}\n```"], tmp_path / "ix")
    assert [document.kind for document in report.documents] == ["secret", "edited"]
    assert ("text", "line") in report.documents[1].renamings


def test_a_released_index_has_its_code_and_secrets_made_again(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "samples/index-v3-tfidf", tmp_path / "old")
    index = Index.load(tmp_path / "old")
    assert index._corpus.code_and_secrets() is not index._corpus.arrays
    index.save(tmp_path / "new")
    saved = Index.load(tmp_path / "new")._corpus
    assert saved.code_and_secrets() is saved.arrays


@pytest.mark.slow
def test_a_summary_shows_copying_z_only_as_an_alarm():
    def tiles(report):
        return [tile.score for tile in report.describe().tiles]

    high = analyze(ARTICLES[:18] + NEW[:12], ARTICLES * 2, **FAST)
    assert high.scores["memorized_rate"] == 0.6 and high.scores["copying_z"] > 0
    assert "copying_z" not in tiles(high)
    assert "copying_z" in tiles(analyze(ARTICLES, ARTICLES, **FAST))
    assert tiles(analyze(NEW, ARTICLES, metrics=["copying_z"], **FAST)) == ["copying_z"]
