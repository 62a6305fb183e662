"""The cache of prepared leak matchers."""

import errno
import json
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from genx_metric import GenxWarning, LeakMatcher, decontaminate
from genx_metric.cli import main
from genx_metric.detection.leaks.suite import Suite
from genx_metric.runtime.journal import Journal
from tests.support import run_python, shared_rows


@pytest.fixture(scope="module")
def against():
    return {
        "gsm8k": shared_rows("benchmarks/gsm8k")[:60],
        "humaneval": shared_rows("benchmarks/humaneval")[:20],
        "mmlu": shared_rows("benchmarks/mmlu")[:60],
    }


@pytest.fixture(scope="module")
def rows(against):
    edited = [own["question"].replace("2", "7") for own in against["gsm8k"][:20]]
    return [*edited, *(own["text"] for own in against["humaneval"][:5]), "Boats came in at noon."]


@pytest.fixture(scope="module")
def expected(against, rows):
    found = leaks(LeakMatcher(against, rephrased=False, cache=False), rows)
    assert sum(map(bool, found)) == len(rows) - 1
    return found


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GENX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "matchers"


@pytest.fixture
def builds(expected, monkeypatch):
    """One entry for each suite that is prepared from now on."""
    calls, build = [], Suite.__init__

    def counted(suite, named):
        calls.append(named)
        time.sleep(0.02)
        build(suite, named)

    monkeypatch.setattr(Suite, "__init__", counted)
    return calls


def leaks(matcher, rows):
    return [matcher.find(row) for row in rows]


def entries(cache):
    return [path for path in cache.iterdir() if path.is_dir()]


def test_a_second_matcher_builds_nothing_and_grades_alike(against, rows, expected, cache, builds):
    first, second = (LeakMatcher(against, rephrased=False) for _ in range(2))
    assert len(builds) == 1
    assert leaks(first, rows) == leaks(second, rows) == expected
    assert first.signature == second.signature
    assert decontaminate(rows, against, rephrased=False).dropped_count == len(rows) - 1
    assert len(builds) == 1


def test_other_items_or_options_get_other_entries_and_other_ids_do_not(against, cache, builds):
    LeakMatcher(against, rephrased=False)
    named = [own | {"id": f"q{n}"} for n, own in enumerate(against["gsm8k"])]
    [leak] = LeakMatcher(against | {"gsm8k": named}, rephrased=False).find(named[3]["question"])
    assert (leak.item_id, len(builds)) == ("q3", 1)
    LeakMatcher(against)
    LeakMatcher(against | {"gsm8k": against["gsm8k"][1:]}, rephrased=False)
    LeakMatcher({name.upper(): own for name, own in against.items()}, rephrased=False)
    assert len(builds) == len(entries(cache)) == 4


@pytest.mark.slow
def test_a_pickle_is_small_and_works_with_the_entry_or_without(against, rows, cache, tmp_path):
    data = pickle.dumps(LeakMatcher(against, rephrased=False))
    assert len(data) < 2 * len(json.dumps(against))
    (path := tmp_path / "pickle").write_bytes(pickle.dumps((data, rows)))
    run_python(
        "import pickle, sys\n"
        "data, rows = pickle.loads(open(sys.argv[1], 'rb').read())\n"
        "assert pickle.loads(data).keep(rows) == [False] * 25 + [True]\n"
        "assert 'wordfreq' not in sys.modules",
        path,
    )
    assert main(["cache", "--clear"]) == 0
    assert not entries(cache)
    assert pickle.loads(data).keep(rows) == [False] * 25 + [True]
    assert len(entries(cache)) == 1


def test_workers_that_start_together_build_once(against, rows, expected, cache, builds):
    with ThreadPoolExecutor(3) as pool:
        made = [*pool.map(lambda _: LeakMatcher(against, rephrased=False), range(3))]
    assert len(builds) == 1
    assert all(leaks(matcher, rows) == expected for matcher in made)


@pytest.mark.parametrize("name", ["journal.jsonl", "state.npy", "3.npy"])
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-2] + b"!!"])
def test_a_damaged_entry_is_built_again(against, rows, expected, cache, builds, name, damage):
    LeakMatcher(against, rephrased=False)
    [entry] = entries(cache)
    (entry / name).write_bytes(damage((entry / name).read_bytes()))
    assert leaks(LeakMatcher(against, rephrased=False), rows) == expected
    LeakMatcher(against, rephrased=False)
    assert len(builds) == 2


def test_a_full_or_unwritable_cache_costs_only_time(against, rows, expected, cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Journal, "commit", full)
    with pytest.warns(GenxWarning, match="No space left.*GENX_CACHE"):
        assert leaks(LeakMatcher(against, rephrased=False), rows) == expected
    assert not entries(cache)
    monkeypatch.setenv("GENX_CACHE", __file__)
    with pytest.warns(GenxWarning, match="cannot be cached"):
        assert leaks(LeakMatcher(against, rephrased=False), rows) == expected


def test_the_command_lists_an_entry_and_a_matcher_outlives_it(
    against, rows, expected, cache, capsys
):
    LeakMatcher(against, rephrased=False, cache=False)
    assert not cache.exists()
    _, mapped = (LeakMatcher(against, rephrased=False) for _ in range(2))
    main(["cache", "--json"])
    [entry] = json.loads(capsys.readouterr().out)["entries"]
    assert (entry["document_count"], entry["encoder"]) == (140, "(leak matcher)")
    main(["cache", "--clear", entry["key"]])
    assert not entries(cache)
    assert leaks(mapped, rows) == expected
