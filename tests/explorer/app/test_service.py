"""Scoring, limits and privacy, without a server."""

import gzip
import os
import time
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path

import pytest

from genx_metric import InputError, demo
from genx_metric.explorer.app import LIFTED
from genx_metric.explorer.app.forms import DemoFile
from genx_metric.explorer.app.jobs import BusyError, Job
from genx_metric.explorer.app.scoring import ScoreRequest, read_request
from genx_metric.explorer.app.settings import DEFAULT_ENCODER, Settings
from genx_metric.explorer.app.sources import TextSource
from tests.explorer.app.asking import make_request, only_report, report_of, upload
from tests.explorer.app.holding import eventually, held
from tests.explorer.samples import BREAD, TIDE, demo_report


def index_of(service, session="a"):
    (index,) = service.visitors.find(session).indexes.values()
    return index


@pytest.mark.slow
def test_files_score_as_they_do_in_the_library(open_service):
    asked = make_request(
        demo.PREDICTIONS, demo.CORPUS, references=demo.PREDICTIONS, baseline=demo.HELD_OUT
    )
    report = report_of(open_service(), asked)

    assert report.scores == demo_report().scores
    assert report.signature == demo_report().signature


@pytest.mark.slow
def test_the_demos_corpus_on_a_card_is_the_one_that_the_examples_use(open_service):
    service, examples = open_service(), TextSource(demo.EXAMPLES)
    on_card = TextSource(service.uploads.add(*DemoFile.corpus()))
    asked = ScoreRequest(predictions=examples, demo_files=(demo.CORPUS, demo.CHATS))
    own, given = (report_of(service, replace(asked, corpus=corpus)) for corpus in (None, on_card))

    assert own.scores["memorized_rate"] == 1
    for score in ("kind", "source_id"):
        assert [getattr(d, score) for d in given.documents] == [
            getattr(d, score) for d in own.documents
        ]


def test_the_index_is_built_again_only_for_another_corpus_or_encoder(open_service):
    service = open_service()
    report_of(service, make_request())
    first = index_of(service)

    assert report_of(service, make_request(BREAD)).documents[0].source_id == "bread"
    assert index_of(service) is first
    assert report_of(service, make_request(BREAD, TIDE)).scores["memorized_rate"] == 0
    model = "sentence-transformers/all-MiniLM-L6-v2"
    assert model in report_of(service, make_request(BREAD, TIDE, model)).signature


def test_a_visitors_corpus_stays_out_of_the_lasting_cache(open_service, monkeypatch, tmp_path):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "cache"))
    report_of(open_service(), make_request(corpus=["Words that nobody else has indexed."]))

    assert not (tmp_path / "cache").exists()


def test_warnings_reach_each_visitor_who_causes_them_and_no_one_else(open_service, recwarn):
    service = open_service()
    legacy = upload(service, "old.txt", "The café was shut.".encode("cp1252"))

    for session in "ab":
        notes = report_of(service, make_request(legacy), session).notes
        assert any(note.startswith("old.txt") and "1252" in note for note in notes)
    assert not any("old.txt" in note for note in report_of(service, make_request(), "c").notes)
    assert not recwarn.list


@pytest.mark.parametrize(
    ("role", "rows"),
    [
        ("predictions", ["One. Two. Three. Four."]),
        ("predictions", [""] * 4),
        ("predictions", ["word " * 400]),
        ("corpus", ["One. Two. Three. Four."]),
        ("corpus", [["a", "b", "c", "d"]]),
        ("baseline", TIDE + BREAD),
        ("references", [["a", "b", "c", "d"]]),
        ("references", [[]] * 4),
    ],
)
def test_too_many_sentences_are_refused_unless_the_limits_are_lifted(open_service, role, rows):
    service = open_service(corpus_sentences=3, prediction_sentences=3, reference_sentences=3)
    rows_needed = len(rows) if role == "references" else 1
    within = {"predictions": TIDE[:1], "corpus": TIDE}

    with pytest.raises(InputError, match=f"more than 3 sentences in the {role}.*--no-limits"):
        service.submit("a", make_request(**within | {role: rows}))
    assert report_of(service, make_request(TIDE, TIDE)).scores["memorized_rate"] == 1
    asked = make_request(**within | {"predictions": ["a"] * rows_needed, role: rows})
    assert len(getattr(read_request(asked, LIFTED), role)) == len(rows)


@pytest.mark.parametrize("role", ["predictions", "corpus", "references", "baseline"])
def test_a_small_file_that_unpacks_to_too_much_is_refused_by_its_own_name(open_service, role):
    service = open_service(unpacked_bytes=5000)
    packed = upload(service, "big.txt.gz", gzip.compress(b"A line.\n" * 1000))

    with pytest.raises(InputError) as refused:
        service.submit("a", make_request(**{role: packed}))
    last = service.refusal(refused.value)
    assert last["status"] == "error"
    assert last["message"].startswith("big.txt.gz holds more than the limit of 5,000 bytes")


def test_a_full_queue_refuses_at_once_and_one_text_goes_past_it(open_service):
    service = open_service(waiting_jobs=2)
    with held(service):
        first, second = (service.submit(session, make_request()) for session in "ab")
        assert "2 ahead of you" in second.status.message
        with pytest.raises(BusyError, match="queue is full"):
            service.submit("c", make_request())
        assert report_of(service, make_request(corpus=None), "d").documents[0].memorized is False

        service.visitors.forget("a")
        assert first.future.cancelled()
        assert "1 ahead of you" in second.status.message
        third = service.submit("c", make_request())
    assert only_report(third).scores["memorized_rate"] == 1


@pytest.mark.slow
def test_a_new_request_stops_the_running_one_of_its_tab(open_service):
    service = open_service()
    corpus = [f"Entry {number} tells of the weather." for number in range(5000)]
    slow = service.submit("a", make_request(corpus=corpus, encoder=DEFAULT_ENCODER))
    eventually(lambda: slow.status.message.startswith("Indexing the corpus. Encoding"))

    assert report_of(service, make_request()).scores["memorized_rate"] == 1
    with pytest.raises(CancelledError):
        slow.future.result()


def test_a_job_ends_at_its_time_limit(open_service):
    with pytest.raises(InputError, match="passed the limit"):
        report_of(open_service(job_seconds=-1), make_request())


def test_a_job_can_be_stopped_while_it_aligns(open_service, monkeypatch):
    report = Job.report

    def stop_once_aligning(job, message, share=None):
        if message.startswith("Drawing the report. Aligning: 1 of"):
            job.stop()
        report(job, message, share)

    monkeypatch.setattr(Job, "report", stop_once_aligning)
    with pytest.raises(CancelledError):
        report_of(open_service(), make_request(TIDE))


def test_the_visitor_idle_longest_makes_room(open_service):
    service = open_service(visitors=2)
    a, b = (service.submit(session, make_request()).future.result() for session in "ab")
    assert service.result(a.token) is a
    c = service.submit("c", make_request()).future.result()

    assert [service.result(result.token) for result in (a, b, c)] == [a, None, c]


def test_only_uploads_that_are_still_used_are_kept(open_service):
    service = open_service()
    used, unused = (upload(service, name, b"Text.") for name in ("used.txt", "unused.txt"))
    for path in (used, unused, used.parent):
        os.utime(path, (time.time() - 100,) * 2)
    service.uploads.find(str(used))
    service.uploads.sweep(50)

    assert list(used.parent.iterdir()) == [used]
    with pytest.raises(InputError, match=r"'unused.txt' is no longer here. Upload it again"):
        service.columns(str(unused))


def test_a_file_outside_the_uploads_is_not_read(open_service, tmp_path_factory):
    service = open_service()
    outside = tmp_path_factory.mktemp("elsewhere") / "own.csv"
    outside.write_text("id,text\n1,Private.")
    roundabout = Path(service.uploads.folder, "..", outside.parent.name, outside.name)

    assert service.columns(str(upload(service, "a.csv", outside.read_bytes()))) == ["id", "text"]
    for path in (outside, roundabout):
        with pytest.raises(InputError, match="no longer here"):
            service.columns(str(path))


@pytest.mark.parametrize(
    ("predictions", "references", "ids", "rouge"),
    [
        ("A b.\n\nC d.\n \nE f.", "A b.\n\nC d.\n\nE f.", [1, 3, 5], 1),
        ("A b.\n\nC d.", "A b.\nC d.", [1, 3], 1),
        ("A b.\nC d.", "A b.\n\n\nC d.", [1, 2], 1),
        ("A b.\n\nE f.", "A b.\nC d.\nE f.", [1, 2, 3], 2 / 3),
    ],
)
def test_a_pasted_blank_line_is_a_row_only_opposite_a_text(
    open_service, predictions, references, ids, rouge
):
    asked = make_request(TextSource.pasted(predictions), references=TextSource.pasted(references))
    report = report_of(open_service(), asked)

    assert [document.id for document in report.documents] == [f"line {n}" for n in ids]
    assert report.scores["rouge1"] == pytest.approx(rouge)
    assert any("empty prediction as a miss" in note for note in report.notes) == (rouge < 1)


@pytest.mark.parametrize(
    ("predictions", "references"),
    [
        (b"A b.\nC d.\n", b"A b.\nC d.\n\n \n"),
        (b"A b.\nC d.\n\n", b"A b.\nC d.\n"),
        ("A b.\nC d.", b"A b.\nC d.\n\n"),
        ("A b.\n\nC d.", b"A b.\nC d.\n\n"),
        (b"A b.\nC d.\n\n", "A b.\n\nC d."),
        ('{"id": 1, "text": "A b."}\n{"id": 2, "text": "C d."}', "id,reference\n2,C d.\n1,A b."),
    ],
)
def test_pasted_and_uploaded_rows_pair_up_in_spite_of_blank_lines(
    open_service, predictions, references
):
    service = open_service()
    ours, gold = (
        TextSource.pasted(own) if isinstance(own, str) else upload(service, f"{n}.txt", own)
        for n, own in enumerate((predictions, references))
    )
    assert report_of(service, make_request(ours, references=gold)).values("rouge1") == [1, 1]


@pytest.mark.parametrize(
    "first", ["Yes, answer", "Hello, text, world", "assistant\tHello there", "It cost 5,000 euros"]
)
def test_pasted_prose_is_no_table(first):
    assert TextSource.pasted(f"{first}\nA second line.").is_lines


def test_the_language_holds_for_the_demos_corpus_and_must_exist(open_service):
    report = report_of(open_service(), make_request(corpus=None, settings={"language": "de-AT"}))

    assert "language:de" in report.signature
    assert [Settings(language=code).language for code in ("nl", "deu")] == ["nl", "deu"]
    with pytest.raises(InputError, match="No language has the code 'xx'"):
        Settings(language="xx")


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", b""), ("a.txt", b"\n \n"), ("a.csv", b"id,text\n"), ("a.json", b"[]")],
)
def test_a_file_with_no_text_is_refused_at_once_by_its_name(open_service, name, content):
    service = open_service()
    with pytest.raises(InputError, match=f"{name} is empty"):
        service.columns(str(upload(service, name, content)))


def test_a_fault_in_a_job_is_logged_and_shown_without_its_details(open_service, caplog):
    service = open_service()
    job = service._large.submit(lambda _: {}["private words"])
    job.future.exception()

    assert "fault of its own" in service.status(job)["message"]
    assert "private words" in caplog.text
