"""Asking the service for a report, as the page does."""

from genx_metric.explorer.app.scoring import ScoreRequest
from genx_metric.explorer.app.settings import Settings
from genx_metric.explorer.app.sources import TextSource
from tests.explorer.samples import CORPUS, TIDE


def make_request(predictions=TIDE[:1], corpus=CORPUS, encoder="tfidf", settings=(), **more):
    given = {"predictions": predictions, "corpus": corpus, **more}
    sources = {
        role: rows if rows is None or isinstance(rows, TextSource) else TextSource(rows)
        for role, rows in given.items()
    }
    return ScoreRequest(settings=Settings(encoder=encoder, **dict(settings)), **sources)


def only_report(job):
    (report,) = job.future.result().reports.values()
    return report


def report_of(service, asked, session="a"):
    return only_report(service.submit(session, asked))


def upload(service, name, content):
    path = service.uploads.folder / "0f3a" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path
