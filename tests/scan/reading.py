"""A scan's answers beside the ordinary reader's."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet

from genx_metric.errors import InputError
from genx_metric.inputs import Unread, read_documents
from genx_metric.inputs.compression import compress
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus


def json_lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows).encode()


def save(rows, path):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path, 40)
    elif path.suffix == ".arrow":
        with pa.ipc.new_stream(path, (table := pa.Table.from_pylist(rows)).schema) as writer:
            writer.write_table(table, 30)
    elif path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=",\t"[path.suffix == ".tsv"])
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".txt":
        path.write_text("".join(" ".join(row.values()) + "\n" for row in rows))
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=1))
    else:
        kind = {".gz": "gzip", ".zst": "zstd", ".xz": "xz"}.get(path.suffix)
        path.write_bytes(compress(json_lines(rows), kind) if kind else json_lines(rows))


def texts_and_documents(batches):
    return [(b.text(row), b.document(row)) for b in batches for row in range(len(b))]


def texts(batches):
    return [batch.text(row) for batch in batches for row in range(len(batch))]


def scanned(source, *, job=texts_and_documents, workers=1, ray=None, **options):
    try:
        corpus, found = open_corpus(source, **options), []
        for done in scan_corpus(corpus, job, workers=workers, ray=ray):
            assert (done.first_row, done.row_count) == (len(found), len(done.value))
            found += [(text, done.numbered(document)) for text, document in done.value]
    except InputError as error:
        return str(error)
    assert corpus.rows == len(found)
    return [(text, document, document.fields) for text, document in found], corpus.unread


def read(source, turns="all", **options):
    unread = Unread()
    try:
        documents = list(read_documents(source, turns=turns, unread=unread, **options))
    except InputError as error:
        return str(error)
    return [(document.text, document, document.fields) for document in documents], unread


def assert_as_read(source, *, workers=1, **options):
    expected = read(source, **options)
    assert scanned(source, workers=workers, **options) == expected
    return expected


def use_small_pieces(monkeypatch, batch=256, piece=1024):
    monkeypatch.setattr("genx_metric.scan.reading.pieces.BATCH_BYTES", batch)
    monkeypatch.setattr("genx_metric.scan.running._PIECE_BYTES", piece)
