"""A report with a right checksum and wrong content is refused, or else works in every view."""

import gzip
import json
import os
import random
from contextlib import suppress

import pytest

from genx_metric import GenxError, Report, StorageError, analyze, compare, demo
from genx_metric._utils.envelope import seal
from genx_metric.render.payload import build_payload
from genx_metric.results import statistics
from tests.support import demo_texts

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

ROUNDS = int(os.environ.get("GENX_FUZZ_ROUNDS", "60"))
GONE = object()
ODD = [
    *(GONE, None, True, -1, 0, 10**6, 10**400, 0.5, -1e308, "", "x\ud800"),
    *([], [None], [[]], ["x"], {}, {"x": None}, {"1": 1}),
]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    corpus = [text[:150] for text in demo_texts(demo.CORPUS)[:3]]
    texts = [corpus[0], "Nobody saw the comet."]
    options = {"prompts": ["Go", "Stop"], "metrics": ["diversity", "memorized_rate", "rouge1"]}
    report = analyze(texts, corpus, texts, baseline=texts, encoder="tfidf", k=2, **options)
    assert report.baseline and report.documents[0].spans
    report.save(path := tmp_path_factory.mktemp("fuzz") / "report.json")
    return path


def places(value, above=()):
    """The path to each value, through only the first item of a long list."""
    if isinstance(value, dict | list):
        short = isinstance(value, list) and len(value) == 5
        for key in value if isinstance(value, dict) else range(len(value))[: 5 if short else 1]:
            yield (*above, key)
            yield from places(value[key], (*above, key))


def changed(content, place, value):
    content = holder = json.loads(json.dumps(content))
    for key in place[:-1]:
        holder = holder[key]
    if value is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return content


def use(report, other, folder):
    assert isinstance(report.summary, str)
    report.to_pandas()
    report.to_csv(folder / "again.csv")
    report.save(folder / "again.json")
    json.dumps(build_payload({"report": report}), ensure_ascii=False, allow_nan=False).encode()
    with suppress(GenxError):
        compare({"first": other, "second": report}).to_pandas()


@pytest.mark.slow
def test_any_one_wrong_value_is_refused_or_harmless(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "_RESAMPLES", 2)
    whole, content = Report.load(saved), json.loads(saved.read_text())["content"]
    changes = [(place, value) for place in places(content) for value in ODD]
    random.Random(0).shuffle(changes)
    refused = 0
    for place, value in (chosen := changes[: 15 * ROUNDS]):
        (path := tmp_path / "r.json").write_bytes(seal("report", 1, changed(content, place, value)))
        try:
            report = Report.load(path)
        except StorageError:
            refused += 1
            continue
        try:
            use(report, whole, tmp_path)
        except Exception as error:
            error.add_note(f"{place} was {value!r:.40}")
            raise
    assert len(chosen) / 2 < refused < len(chosen)


def test_a_small_file_that_unpacks_to_gigabytes_is_refused_early(tmp_path):
    (path := tmp_path / "r.json.gz").write_bytes(gzip.compress(b" " * 2**22) * 2000)
    with pytest.raises(StorageError, match="times its size"):
        Report.load(path)
