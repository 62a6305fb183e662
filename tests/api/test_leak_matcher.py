"""`LeakMatcher` in pipelines, and that a grade depends on the row and the benchmark alone."""

import json
import random
from dataclasses import replace

import datasets
import pytest

from genx_metric import InputError, LeakMatcher, Report, decontaminate, find_contamination
from genx_metric.cli import main
from genx_metric.detection.leaks import grader, matcher as matcher_module
from genx_metric.inputs import read_documents
from tests.support import shared_path, shared_rows

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

# Model-written.
ITEM = (
    "Marisol bakes 48 almond biscuits every Thursday for the harbour market. She sells 17 of them "
    "to a ferry captain and gives 6 to her nephew. How many biscuits does Marisol carry home?"
)
VARIANT = ITEM.replace("48", "72").replace("17", "25")
OTHER_ITEM = "Which river flows through Vienna, Bratislava and Budapest?"
CLEAN = "The boats came in at noon, and the gulls followed them."
ROWS = [CLEAN, ITEM, VARIANT]
PAIRS = {"math": "math_train", "mbpp": "mbpp_train", "boolq": "boolq_train"}


@pytest.fixture(scope="module")
def suite():
    return {name: shared_rows(f"benchmarks/{name}")[:400] for name in PAIRS}


def real_rows(seed):
    """Training rows of the benchmarks' own kinds, which are full of near misses."""
    rng, rows = random.Random(seed), []
    for name in PAIRS.values():
        rows += read_documents(rng.sample(shared_rows(f"mix/{name}"), 250), turns="all")
    return rng.sample(rows, len(rows))


def verdicts(leaks):
    return sorted(
        (k.benchmark, k.item_row, k.row_hash, k.grade, k.confidence, k.reason) for k in leaks
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "options"), [(0, {}), (1, {"encoder": "tfidf"}), (2, {"rephrased": False})]
)
def test_no_other_row_bears_on_a_grade(suite, seed, options):
    rows, matcher = real_rows(seed), LeakMatcher(suite, **options)
    whole = decontaminate(rows, suite, **options)
    assert {leak.grade for leak in whole.leaks} == {"same", "variant"}
    gone = {leak.row for leak in whole.leaks}
    kept = [row for number, row in enumerate(rows) if number not in gone]
    assert decontaminate(kept, suite, **options).leaks == ()
    shards = [decontaminate(rows[start::3][::-1], suite, **options) for start in range(3)]
    assert verdicts(leak for shard in shards for leak in shard.leaks) == verdicts(whole.leaks)
    alone = [leak for number in sorted(gone) for leak in matcher.find(rows[number])]
    assert verdicts(alone) == verdicts(whole.leaks)
    assert matcher.keep(rows) == [number not in gone for number in range(len(rows))]


@pytest.mark.slow
def test_no_other_benchmark_bears_on_a_grade(suite):
    rows = real_rows(3)
    together = decontaminate(rows, suite, encoder="tfidf").leaks
    apart = [decontaminate(rows, {name: own}, encoder="tfidf") for name, own in suite.items()]
    assert together and verdicts(together) == verdicts(k for own in apart for k in own.leaks)


@pytest.mark.slow
@pytest.mark.parametrize("search", ["auto", "scan"])
def test_contamination_agrees_with_decontaminate_and_finds_nothing_in_its_output(search, tmp_path):
    items, options = shared_rows("benchmarks/mbpp")[:120], {"encoder": "tfidf", "cache": False}
    corpus, clean = shared_path("mix/mbpp_train.jsonl.gz"), tmp_path / "clean.jsonl.gz"
    [mbpp] = decontaminate(corpus, {"mbpp": items}, clean, **options).benchmarks
    found = find_contamination(items, corpus, search=search, **options)
    assert tuple(overlap.row for overlap in found.overlaps) == mbpp.leaked_rows
    assert (found.same_items, found.variant_items) == (mbpp.same_items, mbpp.variant_items) > (0, 0)
    assert find_contamination(items, clean, search=search, **options).overlaps == ()


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 10, 20, 300])
def test_repeating_a_rephrasing_cannot_hide_it(count):
    queries, corpus = shared_rows("leaks/gsm8k_queries"), shared_rows("leaks/gsm8k_corpus")
    query = next(query for query in queries if query["source_row"] is not None)
    rephrasing = corpus[query["source_row"]]["text"]
    rows = [f"{corpus[n]['text']}\n\n{rephrasing}" for n in range(count)]
    assert decontaminate(rows, {"gsm8k": [query["text"]]}).dropped_count == count


@pytest.mark.parametrize("row", [{"text": ITEM}, {"messages": [{"role": "user", "content": ITEM}]}])
def test_a_filter_without_batches_is_refused_and_keeps_no_leak(row):
    dataset, matcher = datasets.Dataset.from_list([row]), LeakMatcher({"quiz": [ITEM]})
    for own in (dataset, dataset.to_iterable_dataset()):
        with pytest.raises(InputError, match="batched=True"):
            list(own.filter(matcher.keep))
    assert [leak.grade for leak in matcher.find(dataset[0])] == ["same"]


def test_hashes_survive_moving_and_renaming_and_a_row_keeps_its_id():
    [first] = LeakMatcher({"a": [ITEM]}).find({"id": "r7", "text": VARIANT})
    [moved] = decontaminate([CLEAN, {"content": VARIANT}], {"b": [OTHER_ITEM, ITEM]}).leaks
    assert (first.item_hash, first.row_hash) == (moved.item_hash, moved.row_hash)
    assert first.item_hash != first.row_hash and 0.5 <= first.confidence <= 1
    assert (first.row_id, moved.row_id, moved.grade) == ("r7", 1, "variant")


def test_only_the_same_item_is_called_a_leak(tmp_path):
    rows, against = [CLEAN, OTHER_ITEM, VARIANT], {"quiz": [ITEM, OTHER_ITEM]}
    result = decontaminate(rows, against, tmp_path / "clean.jsonl", drop="same")
    [quiz] = result.benchmarks
    assert (result.dropped_count, quiz.rate, quiz.same_rate, quiz.variant_items) == (1, 1, 0.5, 1)
    assert result.summary == (
        "1 of 3 training rows leaks 1 of 2 items. 1 other row has only a variant of an item, "
        "and stayed."
    )
    assert "| quiz | 2 | 0 | 1 (50.00%) | 1 | 1 | 1 |" in result.to_markdown()
    assert "72" in (tmp_path / "clean.jsonl").read_text()
    result.report.save(tmp_path / "report.json")
    assert [item.grade for item in Report.load(tmp_path / "report.json").documents] == [
        "variant",
        "same",
    ]
    only_variant = decontaminate([VARIANT], against)
    assert only_variant.summary.startswith("No leak") and only_variant.dropped_count == 1
    assert only_variant.report.overview.outcome is None


def test_contamination_may_keep_the_variants_and_reads_an_iterator():
    rows, options = iter([CLEAN, OTHER_ITEM, VARIANT]), {"search": "scan", "encoder": "tfidf"}
    found = find_contamination([ITEM, OTHER_ITEM], rows, drop="same", **options)
    assert [(o.grade, o.source_row) for o in found.overlaps] == [("variant", 2), ("same", 1)]
    assert (found.rate, found.same_rate, found.clean_rows) == (1, 0.5, [0])


def test_a_bad_drop_is_refused():
    with pytest.raises(InputError, match=r"`drop` is 'variant'.*keep the variants"):
        LeakMatcher({"quiz": [ITEM]}, drop="variant")


def test_a_folder_may_have_ids_in_one_file_and_the_fields_are_printed(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mix").mkdir()
    for name, row in {
        "mix/a": {"instruction": VARIANT, "output": "41"},
        "mix/b": {"id": "page-9", "text": ITEM},
        "quiz": {"problem": ITEM, "choices": ["25", "31"], "solution": "Subtract both."},
    }.items():
        (tmp_path / f"{name}.jsonl").write_text(json.dumps(row))
    line = ["decontaminate", "mix", "--against", "quiz.jsonl", "--wording-only"]
    assert main(line) == 0
    taken = "In quiz: question from problem; options from choices; answer from solution."
    assert taken in capsys.readouterr().out
    assert main([*line, "--drop", "same", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [(k["row_id"], k["grade"]) for k in found["leaks"]] == [
        (0, "variant"),
        ("page-9", "same"),
    ]
    assert (found["dropped_count"], found["benchmarks"][0]["same_items"]) == (1, 1)


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def test_overlooking_boilerplate_builds_one_matcher(monkeypatch):
    built = counting(monkeypatch, matcher_module.Matcher, "__init__")
    footer = "This message is confidential, and meant only for the person that it is addressed to."
    train = [ITEM, *(f"Parcel {n} has left the depot. {footer}" for n in range(12))]
    test = [f"{ITEM} {footer}", f"{OTHER_ITEM} {footer}"]
    found = find_contamination(test, train, encoder="tfidf", cache=False, ignore_common=True)
    assert ([overlap.row for overlap in found.overlaps], len(built)) == ([0], 1)


def test_an_item_is_hashed_once_however_many_rows_leak_it(monkeypatch):
    hashed = counting(monkeypatch, matcher_module, "text_hash")
    matcher = LeakMatcher({"quiz": [ITEM]}, rephrased=False)
    assert matcher.keep([VARIANT] * 5) == [False] * 5
    assert hashed.count((ITEM,)) == 1


def test_the_digest_covers_the_limits_of_candidates(monkeypatch):
    usual = grader.grader().digest
    monkeypatch.setattr(grader, "LEAK_LIMITS", replace(grader.LEAK_LIMITS, chain_gap=25))
    assert grader.grader.__wrapped__().digest != usual


def test_items_that_are_too_short_qualify_an_all_clear():
    found = find_contamination(
        ["What is it?", ITEM], [CLEAN, OTHER_ITEM], encoder="tfidf", cache=False
    )
    assert [note.kind for note in found.notes if "Too short" in note] == ["excluded"]
