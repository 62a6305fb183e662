"""A scan reads what `read_documents` reads: the same texts, ids, notes and errors."""

import gzip
import io
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest

from genx_metric.errors import GenxWarning
from genx_metric.inputs import Limits
from genx_metric.inputs.documents import DocumentReader
from genx_metric.inputs.files import File
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import first_texts, scan_corpus
from tests.scan.reading import (
    assert_as_read,
    json_lines,
    read,
    save,
    scanned,
    texts,
    use_small_pieces,
)

STRINGS = [
    *("Who wrote the book about the whale?", "Melville wrote it in one summer", "wrote it in one"),
    *(
        "",
        " ",
        "\u3000",
        "B",
        "(c)",
        "12",
        "ok",
        "Yes.",
        "two words",
        "1 2 3 4 5",
        "字字字",
        "字" * 9,
    ),
    *('He said "no"\\\n\tand left / é 😀 \x01\u2028', "[1] A note", '["a", "b c d e f"]', "{x}"),
    *('{"question": "Is it saved as a string?"}', "word " * 30, "x" * 500 + " a b c d", "好吗？"),
]
OPTIONS = [{}, {"turns": "assistant"}, {"turns": "user"}]


def turn(chance):
    role = chance.choice(["user", "assistant"] * 4 + ["system", "tool"])
    return {"role": role, "content": chance.choice(STRINGS)}


def made_up_rows(kind, seed, count=300):
    chance = random.Random(seed)

    def text():
        return chance.choice(STRINGS)

    def chat():
        return [{"role": "user", "content": text()}] + [
            turn(chance) for _ in range(chance.randrange(3))
        ]

    make = {
        "text": lambda: {"id": chance.random(), "text": text(), "title": text(), "url": text()},
        "alpaca": lambda: {
            "instruction": text(),
            "input": text(),
            "output": text(),
            "hint": text(),
        },
        "chat": lambda: {"messages": chat(), "source": text(), "ids": [1] * chance.randrange(3)},
        "sharegpt": lambda: {
            "system": text(),
            "conversations": [{"from": t["role"], "value": t["content"]} for t in chat()],
        },
        "preference": lambda: {"prompt": text(), "chosen": chat(), "rejected": chat()},
        "responses": lambda: {
            "input": text(),
            "output": [
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": text()}]},
                {"type": "function_call", "name": "look", "arguments": text()},
                {"type": "message", "role": "assistant", "content": [{"text": text()}]},
            ][chance.randrange(3) :],
        },
        "openai preference": lambda: {
            "input": {"messages": chat()},
            "preferred_output": [{"role": "assistant", "content": text()}],
            "non_preferred_output": [{"role": "assistant", "content": text()}],
        },
        "gemini": lambda: {
            "systemInstruction": {"role": "system", "parts": [{"text": text()}]},
            "contents": [{"role": role, "parts": [{"text": text()}]} for role in ("user", "model")],
        },
        "choices": lambda: {"question": text(), "choices": [text(), text()], "answer": text()},
        "numbers": lambda: {"question": text(), "choices": [chance.randrange(9), 2], "answer": 1},
        "nested": lambda: {
            "doc": {
                "text": text(),
                "note": chance.choice([text(), None]),
                "ok": chance.random() < 0.5,
            },
            "meta": {"about": text()},
        },
    }[kind]
    return [make() for _ in range(count)]


def readable(rows, **options):
    """Each row twice, so that its shape is learned and not just read."""
    return [row for row in rows for _ in range(2) if not isinstance(read([row], **options), str)]


KINDS = ["text", "alpaca", "chat", "sharegpt", "preference", "choices", "numbers", "nested"]
KINDS += ["responses", "openai preference", "gemini"]
CASES = [(kind, options) for kind in KINDS for options in OPTIONS] + [
    ("choices", {"column": "question,choices"}),
    ("numbers", {"column": ["question", "answer"]}),
    ("nested", {"column": "doc.text"}),
    ("chat", {"column": "messages.content", "id_column": "source"}),
    ("preference", {"column": "chosen"}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "options"), CASES, ids=str)
def test_records_are_read_alike_from_json_lines_and_parquet(tmp_path, kind, options):
    rows = made_up_rows(kind, 0, 120)
    rows = readable(rows, **options) or rows
    (path := tmp_path / "a.jsonl").write_bytes(json_lines(rows, ensure_ascii=kind < "n"))
    assert_as_read(path, **options)
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet", 70)
    assert_as_read(path, **options)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet", "a.csv", "a.txt"])
def test_usual_rows_take_no_python_each(tmp_path, monkeypatch, name):
    rows = [{"instruction": f"Add {n} to it.", "output": f"It is {n + 1}."} for n in range(2000)]
    save(rows, tmp_path / name)
    calls, original = [], DocumentReader.read
    monkeypatch.setattr(DocumentReader, "read", lambda *args: calls.append(1) or original(*args))
    found = [
        text for done in scan_corpus(open_corpus(tmp_path / name), texts) for text in done.value
    ]
    assert len(found) == 2000
    assert len(calls) < 10


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2, 5])
def test_a_folder_of_every_format_is_read_alike_in_small_pieces(tmp_path, monkeypatch, workers):
    use_small_pieces(monkeypatch)
    endings = ["arrow", "csv", "json", "jsonl", "jsonl.gz", "jsonl.zst", "parquet", "tsv"]
    for seed, ending in enumerate(endings):
        save(readable(made_up_rows("alpaca", seed, 30)), tmp_path / f"{seed}.{ending}")
    assert len(assert_as_read(tmp_path, workers=workers)[0]) > 400
    assert_as_read(str(tmp_path / "*.json*"), workers=workers)
    with zipfile.ZipFile(archive := tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for path in sorted(tmp_path.glob("[0-9]*")):
            packed.write(path, path.name)
    assert_as_read(archive, workers=workers)


def test_objects_pipes_and_folders_of_texts_are_read_alike(tmp_path, monkeypatch):
    import datasets

    use_small_pieces(monkeypatch)
    rows = readable(made_up_rows("chat", 1, 20))
    dataset = datasets.Dataset.from_list(rows).shuffle(0)
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"The text of\n{name}.")
    piped = File.from_pipe(io.BytesIO(gzip.compress(json_lines(rows))), "standard input")
    table = pa.Table.from_pylist(rows).slice(3)
    for source in (rows, STRINGS, [], dataset, table, table.to_pandas(), tmp_path, piped):
        assert not isinstance(assert_as_read(source, workers=2), str)


def test_the_first_texts_of_an_iterator_are_scanned_too():
    lines = [f"Row {n} " * 100 for n in range(4000)]
    corpus = open_corpus(iter(lines))
    first = first_texts(corpus, 2**20)
    assert 2**20 <= sum(map(len, first)) < 2**21
    assert first == lines[: len(first)]
    assert [text for done in scan_corpus(corpus, texts) for text in done.value] == lines


GOOD = b'{"id": 1, "text": "A row that is fine."}\n'
ODD_LINES = [
    *(b"", b"  \t", "\u3000\ufeff".encode(), b"\x1c", b'"bare"', b'["One.", "Two."]', b"{}", b"7"),
    *(b'\xef\xbb\xbf{"id": 1, "text": "marked"}', b' {"id" :-0.5E+3,"text":"\\u00e9\\/\\b\\f"} '),
    *(b'{"id": 1, "text": "\\ud83d\\ude00 \\ud83d \\ude00\\ud83d\\u0041 \\u0000 \xed\xa0\x80\t"}',),
    *(
        b'{"id": 1, "text": "a", "n": NaN}',
        b'{"id": NaN, "text": "a"}',
        b'{"id": " ", "text": "a"}',
    ),
    *(b'{"id": 1, "text": "a", "text": "b"}', b'{"id": 1, "text": null}', b'{"id": 1, "text": 5}'),
    *(b'{"id": 1, "content": "other key"}', b'{"text": "no id"}', b'{"id": 1, "te\\u0078t": "a"}'),
    *(b'{"id": 01, "text": "a"}', b'{"id": 1., "text": "a"}', b'{"id": -, "text": "a"}'),
    *(b'{"id": 1, "text": "a",}', b'{"id": 1, "text": "a"', b'{"id": 1, "text": "a', b'{"id" 1}'),
    *(b'{"id": 1, "text": "\\x"}', b'{"id": 1, "text": "\\u12g4"}', b'{"id": 1, "text": "a\\'),
    *(GOOD.strip() * 2, GOOD.strip() + b"\r" + GOOD.strip(), b'{"id": 1, "text": "a\rb"}'),
    *(b'{"id": 1, "text": "a", "x": [1,]}', b'{"id": 1, "text": "a", "x": [1}]', b"{id: 1}"),
    *(b'{"id": 1, "text": "a", "x": %s}' % (b"[" * n + b"]" * n) for n in (70, 101)),
    *(
        b'{"id": 1, "text": "\xe6\x96\x87\xe5\xad\x97 \xff"}',
        b'{"id": 1, "text": "%s"}' % (b"a" * 900),
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_odd_lines_give_the_same_rows_or_the_same_error(tmp_path, monkeypatch, workers):
    use_small_pieces(monkeypatch)
    path, limits = tmp_path / "a.jsonl", Limits(document_chars=800)
    for line in ODD_LINES:
        path.write_bytes(GOOD * 60 + (line + b"\r\n") * 3 + GOOD * 20 + line)
        expected, found = read(path, limits=limits), scanned(path, workers=workers, limits=limits)
        if isinstance(expected, str):  # It may name another of the earlier rows.
            found, expected = (error.partition(" but from")[0] for error in (found, expected))
        assert found == expected, line


@pytest.mark.slow
def test_damaged_json_is_never_accepted(tmp_path):
    chance, path = random.Random(0), tmp_path / "a.jsonl"
    line = b'{"text": "a\\n\\u00e9", "m": {"k": [1.5e3, -2, true, null, "s", {}], "f": false}}'
    for _ in range(300):
        at = chance.randrange(len(line))
        odd = (
            line[:at]
            + chance.choice([b"", *(bytes([c]) for c in b'"\\,:[]{}0e-. ')])
            + line[at + chance.randrange(2) :]
        )
        path.write_bytes(b"\n".join([line, line, odd, odd]))
        assert_as_read(path)


@pytest.mark.slow
def test_odd_tables_give_the_same_rows_or_the_same_error(tmp_path, monkeypatch):
    monkeypatch.setattr("genx_metric.inputs.files.CHUNK_BYTES", 64)
    use_small_pieces(monkeypatch, piece=100)
    chance, path = random.Random(0), tmp_path / "a.csv"
    cells = [
        "a b c d",
        '"x, ""y""\r\nz"',
        'p"q',
        "",
        " ",
        '""',
        "question",
        " answer",
        "é" * 70,
        '"' + 'w""' * 40 + '"',
    ]
    broken = ['"open', '"a"b']
    headers = [
        "question,answer",
        "\ufeff,question,answer,",
        "question, answer",
        "text",
        "sep=,\nquestion,answer",
    ]
    for _ in range(250):
        header = chance.choice(headers)
        width, lines = header.rpartition("\n")[2].count(",") + 1, [header]
        for _ in range(12):
            count = width if chance.random() < 0.95 else chance.randrange(5)
            row = chance.choices(cells + broken, [20] * len(cells) + [1, 1], k=count)
            lines.append(",".join(row[:3] + [""] * (count > 3)))
        path.write_bytes(
            (chance.choice(["\n", "\r\n"]).join(lines) + chance.choice(["", "\n"])).encode()
        )
        assert_as_read(path)


def test_other_encodings_go_to_the_ordinary_reader(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch)
    (path := tmp_path / "a.jsonl").write_text(GOOD.decode() * 50, "utf-16")
    assert len(assert_as_read(path)[0]) == 50
    monkeypatch.setattr("genx_metric.inputs.files.CHUNK_BYTES", 500)
    path.write_bytes(GOOD * 90 + b'{"id": 2, "text": "caf\xe9"}\n' + GOOD * 90)
    with pytest.warns(GenxWarning, match="Windows-1252"):
        assert scanned(path, workers=2)[0][90][0] == "café"
    with pytest.warns(GenxWarning, match="Windows-1252"):
        assert_as_read(path, workers=2)


@pytest.mark.parametrize("ending", ["jsonl", "json", "txt", "csv", "jsonl.gz"])
def test_files_without_a_line_feed_are_read_alike(tmp_path, ending):
    for content in (b"", GOOD.strip(), GOOD.replace(b"\n", b"\r") * 3, b"text", b"\xef\xbb\xbf"):
        (path := tmp_path / f"a.{ending}").write_bytes(
            gzip.compress(content) if "gz" in ending else content
        )
        assert_as_read(path)


@pytest.mark.parametrize("column", ["text", "question"])
def test_a_column_of_bytes_that_are_no_text_is_noted_as_unread(tmp_path, column):
    rows = [{column: "One.", "raw": raw, "hash": b"x"} for raw in (b"\xffWho won it?", None) * 3]
    save(rows, path := tmp_path / "a.parquet")
    assert assert_as_read(path)[1].columns == {"raw": 3}


def test_system_prompts_are_read(tmp_path):
    chat = [{"role": "developer", "content": "Who won?"}, {"role": "user", "content": "Say."}]
    rows = [
        {"messages": chat},
        {"text": "Say.", "system": "Who won?"},
        {"question": "Say.", "tools": [{"description": "Who won?"}]},
        {"data": {"system": "Who won?", "question": "Say."}},
    ]
    save(rows * 3, path := tmp_path / "a.jsonl")
    found, unread = scanned(path)
    assert [text for text, _, _ in found] == ["Who won?\n\nSay."] * 12
    assert not unread


def test_shards_that_disagree_or_lack_a_named_column_are_refused(tmp_path):
    save([{"text": "One."}] * 3, tmp_path / "a.jsonl")
    assert "no row has 'txet'" in assert_as_read(tmp_path, column="text,txet")
    save([{"content": "Two."}] * 3, tmp_path / "b.jsonl")
    assert "b.jsonl, line 1: there is no column 'text'" in assert_as_read(
        tmp_path, turns="assistant"
    )
    (tmp_path / "b.jsonl").write_bytes(gzip.compress(b'{"text": "One."}\n' * 9)[:-12])
    assert "cut short" in assert_as_read(tmp_path, workers=2)
