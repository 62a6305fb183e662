from concurrent.futures import ThreadPoolExecutor

import pytest

from genx_metric import GenxWarning, Index, analyze, demo
from genx_metric.api.index import open_corpus
from genx_metric.config.options import Options
from genx_metric.index import cache
from tests.support import demo_texts, hashed_vectors, run_python

CORPUS = demo_texts(demo.CORPUS)[:10]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def builds(monkeypatch):
    real, calls = cache.build_corpus, []
    monkeypatch.setattr(cache, "build_corpus", lambda *args: calls.append(1) or real(*args))
    monkeypatch.setattr(cache, "_in_use", type("Forgetful", (dict,), {"get": lambda *_: None})())
    return calls


def score(corpus=CORPUS, **options):
    return analyze(["Forty goats escaped."], corpus, **{"encoder": "tfidf", **options})


def test_the_same_content_is_built_once(builds):
    assert score() == score(iter(CORPUS))
    assert len(builds) == 1


@pytest.mark.slow
def test_other_content_ids_or_settings_are_built_anew(builds):
    score()
    score(CORPUS[::-1])
    score([*CORPUS[:-1], CORPUS[-1] + "!"])
    score([[text] for text in CORPUS])
    score([{"id": str(row), "text": text} for row, text in enumerate(CORPUS)])
    score(language="de")
    assert len(builds) == 6


def test_nothing_is_written_without_the_cache_or_for_a_function(folder):
    score(cache=False)
    score(encoder=hashed_vectors)
    assert not folder.exists()


def test_two_functions_of_one_name_do_not_share_an_index():
    found = [score(encoder=lambda texts, n=n: hashed_vectors(texts, n)).scores for n in (8, 16)]
    assert found[0] != found[1]


@pytest.mark.parametrize("pattern", ["genx-index.json", "places.*"])
def test_a_damaged_entry_is_rebuilt(builds, folder, pattern):
    expected = score()
    next(folder.glob(f"*/{pattern}")).write_bytes(b"garbage")
    assert score() == score() == expected
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_costs_only_a_warning(folder):
    folder.write_text("a file")
    with pytest.warns(GenxWarning, match="GENX_CACHE"):
        assert score().scores == score(cache=False).scores


@pytest.mark.slow
def test_processes_that_start_together_build_once(tmp_path):
    code = """
import pathlib, sys, time
from genx_metric import analyze, demo
from genx_metric.index import cache
ready, build = pathlib.Path(sys.argv[1]), cache.build_corpus
def slow_build(*args):
    print("built")
    time.sleep(0.5)
    return build(*args)
cache.build_corpus = slow_build
(ready / f"ready{sys.argv[2]}").touch()
while len(list(ready.glob("ready*"))) < 3:
    time.sleep(0.01)
print(analyze(["Goats ran."], demo.CORPUS, encoder="tfidf").scores)
"""
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(lambda number: run_python(code, tmp_path, number), range(3)))
    assert "".join(outputs).count("built") == 1
    assert len({output.splitlines()[-1] for output in outputs}) == 1


def test_a_device_holds_for_its_own_call_only():
    index = Index(open_corpus(CORPUS, Options()))
    open_corpus(CORPUS, Options(device="no-such-device"))
    assert analyze(["Something new."], index).scores["distinctiveness"] > 0


def test_a_cache_that_fills_up_costs_only_a_warning(small_sizes, folder, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    expected = score(cache=False)
    monkeypatch.setattr("genx_metric.runtime.journal.Journal.commit", full)
    with pytest.warns(GenxWarning, match="No space left.*GENX_CACHE"):
        assert score() == expected
    assert not list(folder.rglob("*.npy"))


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_a_result_has_its_builds_notes_whether_or_not_the_index_was_cached():
    corpus = [{"id": "twin", "text": f"The {bird} left at noon."} for bird in ("gull", "tern")]
    notes = [
        analyze(["A gull."], corpus, encoder="tfidf", cache=cache).notes
        for cache in (True, True, False)
    ]
    assert notes[0] == notes[1] == notes[2]
    assert any("have the id 'twin'" in found for found in notes[0])
