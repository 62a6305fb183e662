"""Every input and output takes an fsspec URL."""

import gzip
import json
import random
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import datasets
import pandas as pd
import pytest

from genx_metric import Index, Report, decontaminate
from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.locations import Url, locate
from genx_metric._utils.notes import collecting_notes
from genx_metric.errors import InputError, MissingDependencyError, StorageError
from genx_metric.inputs import read_documents, remote, write_rows
from genx_metric.inputs.eval_logs import read_logs
from genx_metric.inputs.writing import CleanCopy
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus
from tests.cli.samples import CORPUS, PREDICTIONS
from tests.hub import serving_hub
from tests.scan.reading import save, texts as scanned_texts

QUESTION = "In chess, which piece is the only one that cannot ever move backwards?"
ROWS = [{"text": text} for text in ("Boats came in at noon.", QUESTION, "Nobody saw the comet.")]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def texts(source, **options):
    return [document.text for document in read_documents(source, **options)]


def put(server, folder, files):
    server.files.pipe({f"{folder}/{name}": content for name, content in files.items()})


@pytest.mark.slow
def test_folders_globs_and_lists_are_read_as_on_disk(server, bucket, tmp_path):
    (folder := tmp_path / "in").joinpath("lang=en").mkdir(parents=True)
    names = ["10.csv", "2.jsonl.gz", "3.arrow", "lang=en/a b.parquet", "x[1].json", ".hidden.jsonl"]
    for name in names:
        save([{"text": f"{name} {n}"} for n in range(2)], folder / name)
    (folder / "README.md").write_text("About the rows.")
    put(server, f"{bucket}/in", {n: (folder / n).read_bytes() for n in [*names, "README.md"]})
    for name in ("", "/", "/*", "/**", "/**/*.parquet", "/[0-9]*", "/x[1].json", "/.h*"):
        assert texts(f"{bucket}/in{name}") == texts(f"{folder}{name}"), name
    assert texts(f"file://{folder}") == texts(Path(f"{bucket}/in")) == texts(folder)
    mixed = [Path(f"{bucket}/in/10.csv"), folder / "3.arrow"]
    write_rows(mixed, [0, 3], tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["10.csv", "3.arrow"]
    write_rows(f"{bucket}/in/**/*t", [1], f"{bucket}/out")
    assert texts(f"{bucket}/out/lang=en/a b.parquet") == ["lang=en/a b.parquet 1"]


@pytest.mark.slow
def test_archives_documents_and_saved_data_sets_go_both_ways(server, bucket, tmp_path):
    put(server, f"{bucket}/texts", {"a.txt": b"one\ntwo", "b.txt": b"three"})
    for kept, names in (([0, 1], ["a.txt", "b.txt"]), ([1], ["b.txt"])):
        write_rows(f"{bucket}/texts", kept, f"{bucket}/kept")
        assert [Path(name).name for name in server.files.find(f"{bucket}/kept")] == names
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
        datasets.Dataset.from_list(ROWS).save_to_disk(tmp_path / "saved")
        write_rows(tmp_path / "saved", [1], f"{bucket}/saved")
        assert texts(f"{bucket}/saved") == [QUESTION]
    pd.DataFrame(ROWS).to_csv(
        tmp_path / "a.zip", index=False, compression={"method": "zip", "archive_name": "a.csv"}
    )
    write_rows(tmp_path / "a.zip", [1], f"{bucket}/a.zip")
    assert texts(f"{bucket}/a.zip") == texts(f"zip://a.csv::{bucket}/a.zip") == [QUESTION]


def test_a_folder_at_a_url_must_agree_on_its_column_as_on_disk(server, bucket):
    put(server, bucket, {"a.jsonl": lines([{"text": "a"}]), "b.jsonl": lines([{"content": "b"}])})
    with pytest.raises(InputError, match="same columns"):
        texts(bucket)


def test_a_key_cannot_lead_out_of_the_output(server, bucket, tmp_path):
    put(server, f"{bucket}/in", {f"{tmp_path}/a.jsonl": lines(ROWS)})
    with pytest.raises(InputError, match="outside the output"):
        CleanCopy(f"{bucket}/in", tmp_path / "out")


@pytest.mark.slow
def test_decontamination_from_suite_to_card_needs_no_local_file(genx, server, bucket):
    files = {
        "in/a.jsonl": lines(ROWS),
        "in/b.jsonl.gz": gzip.compress(lines(ROWS)),
        "v=1/quiz.jsonl": lines([{"question": QUESTION, "remark": "Easy."}]),
        "suites/suite.toml": b'against = ["quiz=../v=1/quiz.jsonl#question"]',
        "README.md": b"# Model\n",
    }
    put(server, bucket, files)
    quiz = f"--against {bucket}/v=1/quiz.jsonl#question"
    for row in (0, 2):
        genx(f"override {bucket}/in {quiz} --item 0 --row {row} --overrides {bucket}/grades.jsonl")
    printed = genx(
        f"decontaminate {bucket}/in --suite {bucket}/suites/suite.toml --wording-only --json "
        f"-o {bucket}/clean/ --html {bucket}/page.html --table {bucket}/table.md"
    )
    assert f"Wrote 4 rows to {bucket}/clean/" in printed.err
    assert json.loads(printed.out)["leaks_file"] == f"{bucket}/clean.leaks.jsonl"
    assert server.files.cat(f"{bucket}/clean/a.jsonl") == lines(ROWS[::2])
    assert gzip.decompress(server.files.cat(f"{bucket}/clean/b.jsonl.gz")) == lines(ROWS[::2])
    for name in ("clean.leaks.jsonl", "page.html", "table.md"):
        assert b"quiz" in server.files.cat(f"{bucket}/{name}")
    server.files.pipe(f"{bucket}/found.json", printed.out.encode())
    genx(f"card {bucket}/found.json --into {bucket}/README.md")
    card = server.files.cat(f"{bucket}/README.md")
    assert card.startswith(b"# Model\n") and b"quiz" in card
    found = decontaminate(
        f"{bucket}/in/a.jsonl",
        {"quiz": f"{bucket}/v=1/quiz.jsonl#question"},
        Path(f"{bucket}/one.jsonl"),
        rephrased=False,
        overrides=f"{bucket}/grades.jsonl",
    )
    assert (found.dropped_count, str(found.output)) == (3, f"{bucket}/one.jsonl")
    assert server.files.cat(f"{bucket}/one.jsonl") == b""
    assert sorted(path.name for path in Path().iterdir()) == ["out.txt", "train.txt"]


@pytest.mark.slow
def test_indexes_reports_and_predictions(genx, server, bucket, monkeypatch, tmp_path):
    put(server, bucket, {name: Path(name).read_bytes() for name in ("train.txt", "out.txt")})
    genx(f"index {bucket}/train.txt -o {bucket}/index --encoder tfidf")
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "another machine"))
    genx(
        f"score {bucket}/out.txt --corpus {bucket}/index --references {bucket}/out.txt "
        f"--metrics bleu,copied_fraction --save {bucket}/a.json.gz --csv {bucket}/a.csv"
    )
    assert Report.load(f"{bucket}/a.json.gz").documents[2].copied_fraction == 1
    assert len(pd.read_csv(f"{bucket}/a.csv")) == len(PREDICTIONS)
    server.files.copy(f"{bucket}/a.json.gz", f"{bucket}/b.json.gz")
    genx(f"compare {bucket}/a.json.gz {bucket}/b.json.gz")
    stale = Index.load(f"{bucket}/index")
    genx(f"index {bucket}/out.txt -o {bucket}/index --add")
    with pytest.raises(StorageError, match="has changed since"):
        stale.add(["One more text."], output=f"{bucket}/index")
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "a third"))
    assert len(Index.load(f"{bucket}/index")) == len(CORPUS) + len(PREDICTIONS)
    manifest = json.loads(server.files.cat(f"{bucket}/index/genx-index.json"))
    assert len(server.files.ls(f"{bucket}/index")) == len(manifest["content"]["arrays"]) + 1
    with pytest.raises(StorageError, match="holds other files"):
        stale.save(bucket)
    server.files.pipe(server.files.glob(f"{bucket}/index/*.npy")[0], b"cut")
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "a fourth"))
    with pytest.raises(StorageError, match=f"index at {bucket}/index is damaged"):
        Index.load(f"{bucket}/index")


def test_logs_are_found_with_their_results(server, bucket):
    sample = {"doc_id": 0, "doc": {"question": QUESTION}, "filtered_resps": ["pawn"]}
    sample |= {"metrics": ["acc"], "acc": 1.0}
    date = "2025-01-02T03-04-05.678901"
    results = {
        "results": {"quiz": {}},
        "config": {"limit": 1},
        "n-samples": {"quiz": {"original": 9, "effective": 1}},
    }
    files = {f"samples_quiz_{date}.jsonl": [sample], f"results_{date}.json": [results]}
    put(server, f"{bucket}/logs/model", {name: lines(rows) for name, rows in files.items()})
    with pytest.warns(match="9"):
        assert [task.name for task in read_logs(f"{bucket}/logs").tasks] == ["quiz"]


@pytest.mark.slow
def test_an_output_is_checked_before_the_work(genx, server, bucket):
    put(server, bucket, {"in/a.jsonl": lines(ROWS), "other/notes.txt": b"Mine."})
    refusals = {
        f"{bucket}/in/a.jsonl": "would overwrite|inside",
        f"{bucket}/in/clean/": "inside",
        f"{bucket}/": "in use here",
        f"{bucket}/./in/": "in use here",
        f"{bucket}//in/": "in use here",
        f"s3a{bucket[2:]}/in/": "in use here",
        f"simplecache::{bucket}/in/a.jsonl": "in use here",
        f"{bucket}/other": "holds other files, such as notes.txt",
        f"{bucket}/other/notes.txt/": "it is a file",
        f"{bucket}-mistyped/clean/": "there is no bucket",
        "hf://owner/name": "hf://datasets/OWNER/NAME/PATH",
        "nowhere://clean/": "Protocol not known",
    }
    for output, message in refusals.items():
        with pytest.raises((InputError, StorageError), match=message):
            CleanCopy(f"{bucket}/in", output)
    command = f"decontaminate {bucket}/in --against quiz=out.txt -o {bucket}/clean"
    assert "into the output" in genx(f"{command} --html {bucket}/clean/a.html", 2).err
    assert "There is no file or folder" in genx(f"dedupe {bucket}/absent", 2).err


def test_a_folder_with_a_dot_in_its_key_is_not_its_neighbour(server, bucket):
    put(server, f"{bucket}/clean", {"a.jsonl": lines(ROWS)})
    put(server, f"{bucket}/in", {"a.jsonl": lines(ROWS)})
    CleanCopy(f"{bucket}/in", f"{bucket}/./clean/").write([0])
    assert len(texts(f"{bucket}/clean")) == len(ROWS)


def test_an_object_that_changes_with_its_size_kept_is_noticed(server, bucket):
    put(server, bucket, {"a.jsonl": lines(ROWS)})
    copy = CleanCopy(f"{bucket}/a.jsonl", f"{bucket}/b.jsonl")
    identity = open_corpus(f"{bucket}/a.jsonl").shards[0].identity
    put(server, bucket, {"a.jsonl": lines(ROWS[::-1])})
    with pytest.raises(InputError, match="has changed"):
        copy.write([0])
    assert open_corpus(f"{bucket}/a.jsonl").shards[0].identity != identity
    assert texts(f"{bucket}/a.jsonl")[0] == ROWS[-1]["text"]


def test_a_failed_write_leaves_the_earlier_object(server, bucket, monkeypatch):
    for url in (f"{bucket}/a.txt", f"memory://{bucket[5:]}/a.txt"):
        with atomic_write(url) as file:
            file.write(b"old")
        with pytest.raises(KeyboardInterrupt), atomic_write(url) as file:
            file.write(b"half of")
            raise KeyboardInterrupt
        assert texts(url) == ["old"]

    def put_half(store, file, path):
        store.pipe_file(path, b"half of")
        raise ConnectionError("The line went dead")

    monkeypatch.setattr("fsspec.implementations.memory.MemoryFileSystem.put_file", put_half)
    with pytest.raises(StorageError, match="line went dead"), atomic_write(url) as file:
        file.write(b"half of it all")
    assert texts(url) == ["old"] and [*locate(url).parent.files()] == ["a.txt"]


def test_a_missing_extra_or_credential_is_named(genx, server, bucket, monkeypatch):
    import s3fs
    from botocore.exceptions import NoCredentialsError

    command = f"dedupe train.txt --wording-only -o {bucket}/clean.txt"
    server.before_answer = lambda *_: ("InvalidAccessKeyId", "The key does not exist.")
    assert "AWS_ACCESS_KEY_ID" in genx(command, 2).err

    async def find_none(*_, **__):
        raise NoCredentialsError

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", find_none)
    for line in (command, f"score {bucket}/out.txt --corpus train.txt --encoder tfidf"):
        assert "Unable to locate credentials. Check the credentials in AWS_" in genx(line, 2).err
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3")
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(MissingDependencyError, match=r'pip install "\.\[s3\]"'):
        texts(f"{bucket}/a.txt")
    assert "extra 's3'" in genx(command, 2).err


def test_the_cache_cannot_be_a_url(genx, bucket, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", f"{bucket}/cache")
    assert "GENX_CACHE" in genx("score out.txt --corpus train.txt --encoder tfidf", 2).err


@pytest.fixture(scope="module")
def wide_rows():
    """12 MB in three columns, between which a reader of one row group goes to and fro."""
    chance = random.Random(0)
    names = ("question", "answer", "text")
    return [{name: chance.randbytes(1000).hex() for name in names} for _ in range(2000)]


@pytest.fixture
def small_cache(monkeypatch):
    """It cannot hold the whole file, as with a real one."""
    monkeypatch.setattr(remote, "_BLOCK_BYTES", 2**18)
    monkeypatch.setattr(remote, "_CACHED_BLOCKS", 32)


def scan_all(source):
    corpus = open_corpus(source, column="question,answer,text")
    list(scan_corpus(corpus, scanned_texts, workers=1))
    return corpus.rows


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_pass_over_an_object_fetches_it_once(server, bucket, wide_rows, small_cache, name):
    content = lines(wide_rows) if name == "a.jsonl" else pd.DataFrame(wide_rows).to_parquet()
    put(server, bucket, {name: content})
    assert scan_all(f"{bucket}/{name}") == len(wide_rows)
    assert 1 <= server.sent[f"{bucket[4:]}/{name}"] / len(content) < 1.15


@pytest.mark.slow
def test_both_forms_of_a_hub_name_are_fetched_once(wide_rows, small_cache, monkeypatch, tmp_path):
    with serving_hub(monkeypatch, tmp_path) as hub:
        hub.push("owner/set", {"main": {"train": wide_rows}})
        size = len(hub.commits["owner/set"]["main"][1]["main/train.parquet"])
        for name in ("hf://owner/set:main@train", "hf://datasets/owner/set/main/train.parquet"):
            hub.sent_bytes = 0
            assert scan_all(name) == len(wide_rows)
            assert 1 <= hub.sent_bytes / size < 1.15, name
        commit = hub.push("owner/quiz", {"main": {"test": ROWS}})
        for name in ("owner/quiz", "datasets/owner/quiz", f"datasets/owner/quiz@{commit}/*/t*"):
            assert texts(f"hf://{name}") == [row["text"] for row in ROWS]
        against = ["hf://datasets/owner/quiz/main/test.parquet"]
        assert decontaminate([QUESTION], against, rephrased=False).leaks[0].benchmark == "test"
        hub.gated.add("owner/set")
        remote._blocks.clear()
        with pytest.raises(InputError, match="hf auth login"):
            texts("hf://datasets/owner/set/main")


def test_a_web_server_without_ranges_is_read_whole(tmp_path, small_cache, wide_rows):
    (tmp_path / "a.jsonl").write_bytes(lines(wide_rows[:100]))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{web.server_port}/a.jsonl"
            assert texts(f"{url}?Signature=abc") == [row["text"] for row in wide_rows[:100]]
            with pytest.raises(InputError, match=r"no file or folder .*Signature=\.\.\.'"):
                texts(f"{url}.gz?Signature=abc")
            with pytest.raises(StorageError, match="takes no files"):
                write_rows(ROWS, [0], url)
        finally:
            web.shutdown()


def test_a_list_of_urls_as_strings_gives_no_all_clear(bucket):
    with collecting_notes() as notes, pytest.warns(match="were read as texts"):
        texts([f"{bucket}/a.jsonl", f"{bucket}/more/"])
    assert [found.kind for found in notes] == ["unread"]


def test_a_url_is_shown_without_its_password():
    assert isinstance(url := locate("sftp://ann:opensesame@host/data/") / "a.txt", Url)
    assert str(url) == "sftp://ann:...@host/data/a.txt"
    assert "opensesame" not in repr(url)
