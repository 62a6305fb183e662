"""A scan's answers beside the ordinary reader's."""

from genx_metric.errors import InputError
from genx_metric.inputs import Unread, read_documents
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus


def texts_and_documents(batches):
    return [(b.text(row), b.document(row)) for b in batches for row in range(len(b))]


def texts(batches):
    return [batch.text(row) for batch in batches for row in range(len(batch))]


def scanned(source, *, workers=1, ray=None, **options):
    try:
        corpus, found = open_corpus(source, **options), []
        for done in scan_corpus(corpus, texts_and_documents, workers=workers, ray=ray):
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
