"""Checking a benchmark, without a server."""

import gzip
import json
import textwrap
import zipfile
from dataclasses import asdict
from pathlib import Path

import pytest

from genx_metric import InputError, demo
from genx_metric.explorer.app import LIFTED
from genx_metric.explorer.app.benchmark import BenchmarkRequest
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import TextSource
from genx_metric.inputs import read_documents
from tests.explorer.app.asking import upload
from tests.explorer.samples import BREAD, COMET, TIDE


def check(service, training, test, **settings):
    asked = BenchmarkRequest(
        training=training, test=test, settings=Settings(encoder="tfidf", **settings)
    )
    return service.submit("a", asked, "benchmark").future.result()


def written(result):
    return [attachment.path for attachment in result.attachments.values()]


def test_pasted_lines_come_back_without_the_leaks_and_expire_as_uploads_do(open_service):
    service = open_service()
    training, test = (
        TextSource.pasted("\n\n".join(TIDE)),
        TextSource.pasted(f"{COMET}\n\n{TIDE[1]}"),
    )
    cleaned, unleaked = written(check(service, training, test))

    assert cleaned.read_text().splitlines() == [TIDE[0], "", "", TIDE[2]]
    assert unleaked.read_text().splitlines() == [COMET, ""]
    service.uploads.sweep(-1)
    assert not any(service.uploads.folder.iterdir())


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("csv", "id,question\n", '1,"{}"\n'),
        ("csv", '"Problem","Correct Answer"\n', '"{}","4"\n'),
        ("csv", "question, answer\n", '"{}", 4\n'),
        ("tsv", "problem\tsolution\n", "{}\t\n"),
        ("tsv", "Question\n", "{}\n"),
        ("jsonl", "", '{{"question": "{}"}}\n'),
    ],
)
def test_a_pasted_table_is_read_and_cleaned_as_its_file_is(open_service, name, header, row):
    service, training = open_service(), TextSource.pasted(TIDE[0])
    clean, leaking, other = map(row.format, (COMET, TIDE[0], BREAD[0]))
    text = header + clean + leaking + other
    file = TextSource(upload(service, f"text.{name}", text.encode()))
    results = [check(service, training, test) for test in (TextSource.pasted(text), file)]

    for _, unleaked in map(written, results):
        assert unleaked.name == f"cleaned-text.{name}"
        assert unleaked.read_text() == header + clean + other


def test_lines_that_start_like_a_table_stay_lines_if_the_visitor_says_so(open_service):
    test = TextSource.pasted(f"id,question\n{TIDE[0]}\n{COMET}", ending="txt")
    _, unleaked = written(check(open_service(), TextSource.pasted(TIDE[0]), test))

    assert unleaked.read_text() == f"id,question\n{COMET}\n"


def test_pasted_prose_that_is_wrapped_is_read_by_paragraphs_and_says_so(open_service):
    service = open_service()
    tide, bread = (textwrap.fill(" ".join(own), 40) for own in (TIDE, BREAD))
    test = TextSource.pasted(f"{tide}\n\n{bread}")
    _, unleaked = written(check(service, TextSource.pasted(" ".join(BREAD)), test))

    assert service.reading(test, "test", "all") == "Read as 2 texts, one a paragraph."
    assert unleaked.read_text().strip() == tide


def test_variants_stay_in_both_copies_if_only_leaks_are_to_go(open_service):
    service = open_service()
    training, test = (
        upload(service, own.name, own.read_bytes()) for own in (demo.CHATS, demo.BENCHMARK)
    )
    copies = written(check(service, TextSource(training), TextSource(test), drop="same"))

    assert all("A choir" in text and "A ferry" not in text for text in map(Path.read_text, copies))


def test_marks_clean_again_once_and_replace_the_files_of_earlier_marks(open_service):
    service = open_service()
    source = TextSource(upload(service, "train.txt", "\n".join(TIDE).encode()))
    result = check(service, source, TextSource.pasted(TIDE[0]))
    (report,) = result.reports.values()
    item, row = report.review.sides
    mark = {"item_hash": item.hash, "row_hash": row.hash, "grade": "none"}

    job = service.apply_marks(result, [mark])
    kept, _ = written(job.future.result())
    assert kept.read_text().splitlines() == [*TIDE]
    assert service.apply_marks(result, [mark]) is job
    dropped, _ = written(service.apply_marks(result, [mark | {"grade": "variant"}]).future.result())
    assert dropped.read_text().splitlines() == [*TIDE[1:]] and not kept.exists()
    with pytest.raises(InputError, match="grade 'maybe'"):
        service.apply_marks(result, [mark | {"grade": "maybe"}]).future.result()
    service.uploads.sweep(-1)
    with pytest.raises(InputError, match="no longer here"):
        service.apply_marks(result, [mark]).future.result()


def test_a_file_keeps_its_format_and_its_unread_column_is_noted(open_service):
    service, rows = open_service(), [f"1,{TIDE[0]},{COMET}\n", f"2,{BREAD[0]},{BREAD[1]}\n"]
    file = upload(service, "t.csv.gz", gzip.compress("".join(["id,a,b\n", *rows]).encode()))
    result = check(service, TextSource(file, ["a"]), TextSource.pasted(f"{BREAD[0]}\n{COMET}"))
    (report,) = result.reports.values()

    assert gzip.decompress(written(result)[0].read_bytes()).decode() == f"id,a,b\n{rows[0]}"
    assert any("the column 'b'" in note and "“Text columns”" in note for note in report.notes)
    assert str(service.uploads.folder) not in repr(
        (report.overview, report.documents, report.sources)
    )


def test_shards_in_an_archive_come_back_in_one(open_service):
    service = open_service()
    with zipfile.ZipFile(archive := upload(service, "shards.zip", b""), "w") as shards:
        shards.writestr("a.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in TIDE))
        shards.writestr("b.jsonl", json.dumps({"text": COMET}))
        shards.writestr("README.md", "About. " * 200)
    assert service.columns(str(archive)) == ["text"]
    cleaned, _ = written(check(service, TextSource(archive), TextSource.pasted(TIDE[0])))

    assert [document.text for document in read_documents(cleaned)] == [*TIDE[1:], COMET]
    assert zipfile.Path(cleaned, "README.md").read_text() == "About. " * 200
    with pytest.raises(InputError, match=r"README\.md holds more than the limit"):
        check(open_service(unpacked_bytes=1000), TextSource(archive), TextSource.pasted(TIDE[0]))


@pytest.mark.parametrize(("limit", "what"), [("corpus", "corpus"), ("prediction", "test set")])
def test_both_sides_are_held_to_the_limits(open_service, limit, what):
    service, source = open_service(**{f"{limit}_sentences": 2}), TextSource.pasted(" ".join(TIDE))
    with pytest.raises(InputError, match=f"more than 2 sentences in the {what}"):
        check(service, source, source)


def test_an_unread_column_of_the_test_set_qualifies_the_all_clear(open_service):
    service = open_service()
    test = upload(service, "t.csv", f"a,b\n{BREAD[0]},{TIDE[0]}\n".encode())
    training = TextSource.pasted(TIDE[0])
    (partly,) = check(service, training, TextSource(test, ["a"])).reports.values()
    (wholly,) = check(service, training, TextSource.pasted(BREAD[0])).reports.values()

    assert (partly.overview.outcome, wholly.overview.outcome) == ("inconclusive", "pass")


def test_notes_from_the_scan_reach_the_visitor_and_not_the_log(open_service, recwarn):
    service = open_service(**asdict(LIFTED))
    legacy = upload(service, "old.txt", "The café was shut.".encode("cp1252"))
    (report,) = check(service, TextSource(legacy), TextSource.pasted(COMET)).reports.values()

    assert any(note.startswith("old.txt") and "1252" in note for note in report.notes)
    assert not recwarn.list
