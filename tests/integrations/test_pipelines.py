"""`LeakMatcher` in other libraries' pipelines keeps the rows that `decontaminate` keeps."""

import json
import pickle

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

from genx_metric import InputError, LeakMatcher, decontaminate
from genx_metric.integrations.datatrove import LeakFilter
from tests.integrations.pipeline_rows import AGAINST, CHATS, KEPT, RECORDS
from tests.support import run_python

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")


@pytest.fixture(scope="module")
def matcher():
    return LeakMatcher(AGAINST)


def read_lines(folder):
    files = sorted(folder.glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


@pytest.mark.parametrize("rows", [RECORDS, CHATS], ids=["records", "chats"])
@pytest.mark.parametrize("form", [None, "numpy", "pandas", "arrow"])
def test_datasets_filters_in_every_format(matcher, rows, form):
    dataset = datasets.Dataset.from_list(rows)
    for own in (dataset, dataset.to_iterable_dataset()):
        kept = own.with_format(form).filter(matcher.keep, batched=True, batch_size=4)
        assert [row["id"] for row in kept.with_format(None)] == KEPT["all"]


@pytest.mark.slow
@pytest.mark.parametrize("drop", ["all", "same"])
def test_datasets_filters_in_other_processes_after_the_matcher_was_used(drop):
    matcher = pickle.loads(pickle.dumps(LeakMatcher(AGAINST, drop=drop)))
    matcher.keep(CHATS)
    kept = datasets.Dataset.from_list(CHATS).filter(matcher.keep, batched=True, num_proc=2)
    assert list(kept["id"]) == KEPT[drop]


def test_datasets_streams_files_through_a_filter(matcher, tmp_path):
    pd.DataFrame(RECORDS).to_parquet(path := tmp_path / "rows.parquet")
    stream = datasets.IterableDataset.from_parquet(str(path), cache_dir=str(tmp_path))
    assert [row["id"] for row in stream.filter(matcher.keep, batched=True)] == KEPT["all"]


@pytest.mark.slow
def test_datasets_reuses_a_cached_filter_only_for_an_equal_matcher(matcher):
    fingerprint = datasets.fingerprint.Hasher.hash
    override = matcher.override("quiz", 0, RECORDS[0], "same")
    others = [
        LeakMatcher(AGAINST, drop="same"),
        LeakMatcher(AGAINST, rephrased=False),
        LeakMatcher(AGAINST, column="text"),
        LeakMatcher(AGAINST, overrides=[override]),
        LeakMatcher({"quiz": AGAINST["quiz"][:1]}),
    ]
    assert len({fingerprint(own.keep) for own in (matcher, *others)}) == 1 + len(others)
    matcher.keep(RECORDS)
    in_another_process = run_python(
        "from datasets.fingerprint import Hasher\n"
        "from genx_metric import LeakMatcher\n"
        "from tests.integrations.pipeline_rows import AGAINST\n"
        "print(Hasher.hash(LeakMatcher(AGAINST).keep))"
    )
    assert in_another_process.strip() == fingerprint(matcher.keep)


@pytest.mark.parametrize("rows", [RECORDS, CHATS], ids=["records", "chats"])
def test_an_empty_batch_of_any_kind_keeps_nothing(matcher, rows):
    table = pa.Table.from_pylist(rows).slice(0, 0)
    columns = {name: np.array([], object) for name in table.column_names}
    for batch in ([], table, table.to_pandas(), table.to_pydict(), columns):
        assert matcher.keep(batch) == []


@pytest.mark.slow
def test_datatrove_drops_and_explains_leaks_in_worker_processes(matcher, tmp_path):
    (source := tmp_path / "rows").mkdir()
    for name, rows in (("a", RECORDS[:3]), ("b", RECORDS[3:])):
        (source / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    clean, dropped = (JsonlWriter(str(tmp_path / n), compression=None) for n in ("out", "gone"))
    steps = [JsonlReader(str(source)), LeakFilter(matcher, exclusion_writer=dropped), clean]
    logs = str(tmp_path / "logs")
    stats = LocalPipelineExecutor(steps, tasks=2, workers=2, logging_dir=logs).run().stats[1]

    assert [row["id"] for row in read_lines(tmp_path / "out")] == KEPT["all"]
    assert all("genx_leaks" not in row["metadata"] for row in read_lines(tmp_path / "out"))
    assert (stats["dropped_same"].total, stats["dropped_variant"].total) == (2, 1)
    expected = decontaminate(source, AGAINST).leaks
    found = [
        (row["id"], row["metadata"]["filter_reason"], leak["item_hash"], leak["row_hash"])
        for row in read_lines(tmp_path / "gone")
        for leak in row["metadata"]["genx_leaks"]
    ]
    assert found == [(k.row_id, k.grade, k.item_hash, k.row_hash) for k in expected]


def test_the_datatrove_step_names_what_it_takes():
    with pytest.raises(InputError, match=r'LeakMatcher\(\["gsm8k"\]\)'):
        LeakFilter(["gsm8k"])
