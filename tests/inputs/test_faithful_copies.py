"""Kept rows of Parquet and Arrow files do not change, and nothing stays of a dropped one."""

import datetime
import decimal
import io
import random
import struct

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from genx_metric import decontaminate
from genx_metric.inputs import read_documents, write_rows
from genx_metric.inputs.formats import parquet_footer
from genx_metric.inputs.formats.arrow_rows import without_views

ROWS = 12
LEAK = "A tank holds 60 litres of rain water and loses 4 litres an hour. When is the tank empty?"
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()]
NUMBERS = [
    *(pa.int8(), pa.uint32(), pa.uint64(), pa.float32(), pa.date32(), pa.time64("ns")),
    *(pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("ms"), pa.duration("us")),
]
NESTED = ["struct", "list", "large_list", "fixed", "map", "dictionary", "extension"]
ONLY_IN_ARROW = ["list_view", "runs", "dense", "sparse"]


def random_array(rng, owners, kinds, depth=0):
    """A value for each row number in `owners`. Every text in it tells which row it is of."""
    size, nested = len(owners), lambda own: random_array(rng, own, kinds, depth + 1)
    is_null = [rng.random() < 0.15 for _ in owners]
    mask = pa.array(is_null, pa.bool_())
    texts = [f"text of row {row:02} and no other {rng.random()}" for row in owners]
    kind = rng.choice(["text", "text", "number", "decimal", *kinds * (depth < 3)])
    if kind == "text":
        return pa.array(
            [None if n else t for n, t in zip(is_null, texts, strict=True)], rng.choice(TEXTS)
        )
    if kind == "number":
        own = rng.choice(NUMBERS)
        step = 1000 if pa.types.is_timestamp(own) else 1  # Parquet 1.0 has no nanoseconds.
        return pa.array([None if n else rng.randrange(100) * step for n in is_null], own)
    if kind == "decimal":
        own = rng.choice([pa.decimal128(5, 2), pa.decimal128(30, 2), pa.decimal256(50, 2)])
        return pa.array([decimal.Decimal(rng.randrange(-999, 999)) / 100 for _ in owners], own)
    if kind == "extension":
        storage = pa.array([f'"{text}"' for text in texts], pa.string())
        return pa.ExtensionArray.from_storage(pa.json_(), storage)
    if kind == "dictionary":
        values = pa.array(texts[::-1], pa.string())
        codes = pa.array(range(size)[::-1], pa.int16())
        return pa.DictionaryArray.from_arrays(codes, values, ordered=rng.random() < 0.5)
    if kind == "struct":
        return pa.StructArray.from_arrays([nested(owners), nested(owners)], ["a", "b"], mask=mask)
    if kind == "fixed":
        return pa.FixedSizeListArray.from_arrays(nested([r for r in owners for _ in "ab"]), 2)
    if kind == "runs":
        starts = [n for n in range(size) if not n or owners[n] != owners[n - 1]]
        values = pa.array([texts[n] for n in starts], pa.string())
        return pa.RunEndEncodedArray.from_arrays(pa.array([*starts, size][1:], "int32"), values)
    if kind in ("dense", "sparse"):
        codes = [rng.randrange(2) for _ in owners]
        if kind == "sparse":
            return pa.UnionArray.from_sparse(
                pa.array(codes, "int8"), [nested(owners) for _ in "ab"]
            )
        parts = [
            nested([r for r, c in zip(owners, codes, strict=True) if c == code]) for code in (0, 1)
        ]
        offsets = pa.array([codes[:n].count(code) for n, code in enumerate(codes)], "int32")
        return pa.UnionArray.from_dense(pa.array(codes, "int8"), offsets, parts)
    sizes = [0 if null else rng.randrange(3) for null in is_null]
    offsets = [sum(sizes[:n]) for n in range(size + 1)]
    items = [row for row, count in zip(owners, sizes, strict=True) for _ in range(count)]
    if kind == "map":
        keys = pa.array([f"key {n} of row {row:02}" for n, row in enumerate(items)], pa.string())
        return pa.MapArray.from_arrays(offsets, keys, nested(items), mask=mask)
    if kind == "list_view":
        starts, sizes = pa.array(offsets[:-1], "int32"), pa.array(sizes, "int32")
        return pa.ListViewArray.from_arrays(starts, sizes, nested(items), mask=mask)
    lists = pa.ListArray if kind == "list" else pa.LargeListArray
    return lists.from_arrays(offsets, nested(items), mask=mask)


def random_table(rng, kinds):
    columns = [random_array(rng, list(range(ROWS)), kinds) for _ in range(5)]
    fields = [pa.field(f"c{n}", c.type, metadata={"unit": str(n)}) for n, c in enumerate(columns)]
    return pa.table(columns, pa.schema(fields, {"origin": "here"}))


def sizes_left(kept, step):
    return [n for at in range(0, ROWS, step) if (n := len(set(kept) & set(range(at, at + step))))]


def assert_only_these_rows(stored, kept):
    assert [row for row in range(ROWS) if b"of row %02d" % row in stored and row not in kept] == []


def chunks(metadata):
    group = metadata.row_group(0)
    own = map(group.column, range(group.num_columns))
    return [
        (
            c.path_in_schema,
            c.physical_type,
            c.compression,
            c.has_dictionary_page,
            c.has_offset_index,
        )
        for c in own
    ]


def parquet_schema(path):
    return str(pq.read_metadata(path).schema).partition("\n")[2]


def parquet_rows(path):
    file = pq.ParquetFile(path)
    return [row for n in range(file.num_row_groups) for row in file.read_row_group(n).to_pylist()]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_any_parquet_file_keeps_its_rows_types_and_settings(seed, tmp_path):
    rng, source, output = random.Random(seed), tmp_path / "a.parquet", tmp_path / "b.parquet"
    table, kept = random_table(rng, NESTED), sorted(rng.sample(range(ROWS), rng.randint(1, 9)))
    plain = table.cast(pa.schema(without_views(pa.struct(table.schema)), table.schema.metadata))
    try:
        pq.write_table(table, source, 3)
    except pa.ArrowNotImplementedError:  # It cannot write every nested view.
        pq.write_table(table := plain, source)
    paths = [column.path for column in pq.read_metadata(source).schema]
    is_packed, step = seed % 2, rng.choice([3, 5, ROWS])
    options = {
        "compression": {p: rng.choice(["zstd", "gzip", "lz4", "none"]) for p in paths},
        "use_dictionary": rng.sample(paths, len(paths) // 2),
        "version": rng.choice(["1.0", "2.6"]),
        "use_deprecated_int96_timestamps": rng.random() < 0.5,
        "store_decimal_as_integer": rng.random() < 0.5,
        "write_page_index": rng.random() < 0.5,
        "store_schema": rng.random() < 0.8,
    }
    if not is_packed:
        options |= {"compression": "none", "use_compliant_nested_type": rng.random() < 0.5}
    with pq.ParquetWriter(source, table.schema, **options) as writer:
        writer.write_table(table, step)
        writer.add_key_value_metadata({"added": "at the end"})
    write_rows(source, kept, output)
    before, after = pq.read_metadata(source), pq.read_metadata(output)
    rows = parquet_rows(source)
    assert parquet_rows(output) == [rows[row] for row in kept]
    assert pq.read_schema(output).equals(pq.read_schema(source), check_metadata=True)
    assert parquet_schema(output) == parquet_schema(source)
    assert (after.metadata, after.format_version) == (before.metadata, before.format_version)
    assert chunks(after) == chunks(before)
    groups = map(after.row_group, range(after.num_row_groups))
    assert [group.num_rows for group in groups] == sizes_left(kept, step)
    assert_only_these_rows(output.read_bytes(), kept)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_any_arrow_file_keeps_its_rows_types_form_and_compression(seed, tmp_path):
    rng, source, output = random.Random(seed), tmp_path / "a.arrow", tmp_path / "b.arrow"
    table = random_table(rng, NESTED + ONLY_IN_ARROW)
    kept, step = sorted(rng.sample(range(ROWS), rng.randint(1, 9))), rng.choice([3, 5, ROWS])
    codec, is_stream = [None, None, "lz4", "zstd"][seed % 4], rng.random() < 0.5
    options = pa.ipc.IpcWriteOptions(compression=codec)
    new, more = (
        (pa.ipc.new_stream, {}) if is_stream else (pa.ipc.new_file, {"metadata": {"a": "b"}})
    )
    with new(source, table.schema, options=options, **more) as writer:
        for batch in table.to_batches(step):
            writer.write_batch(batch, {"batch": "own"})
    write_rows(source, kept, output)
    if is_stream:
        pairs = [*(reader := pa.ipc.open_stream(output)).iter_batches_with_custom_metadata()]
    else:
        reader = pa.ipc.open_file(output)
        assert reader.metadata == {b"a": b"b"}
        pairs = [*map(reader.get_batch_with_custom_metadata, range(reader.num_record_batches))]
    for batch, metadata in pairs:
        batch.validate(full=True)
        assert dict(metadata) == {b"batch": b"own"}
    rows, stored = table.to_pylist(), output.read_bytes()
    assert [row for batch, _ in pairs for row in batch.to_pylist()] == [rows[row] for row in kept]
    assert reader.schema.equals(table.schema, check_metadata=True)
    assert [len(batch) for batch, _ in pairs] == sizes_left(kept, step)
    frames = {"lz4": b"\x04\x22\x4d\x18", "zstd": b"\x28\xb5\x2f\xfd"}
    assert [name for name, start in frames.items() if start in stored] == [codec] * bool(codec)
    assert_only_these_rows(stored, kept)


@pytest.mark.parametrize("output", ["clean", "clean.parquet"])
def test_int96_keeps_any_year_and_every_nanosecond(output, tmp_path):
    times = [datetime.datetime(9999, 12, 31, 23, 59), datetime.datetime(1, 1, 1), None]
    columns = {
        "text": ["a", "b", "c"],
        "until": times,
        "spells": [[{"end": time}] for time in times],
        "exact": pa.array([1, -1, 10**18 + 1], pa.timestamp("ns")),
    }
    (source := tmp_path / "in").mkdir()
    pq.write_table(pa.table(columns), source / "a.parquet", flavor="spark", store_schema=False)
    write_rows(source, [0, 1], tmp_path / output)
    for unit in ("us", "ns"):
        before = pq.read_table(source, coerce_int96_timestamp_unit=unit)
        assert pq.read_table(tmp_path / output, coerce_int96_timestamp_unit=unit) == before[:2]
    found = pq.read_table(tmp_path / output, coerce_int96_timestamp_unit="us")
    assert found["until"].to_pylist() == times[:2]


def test_types_that_arrow_lacks_keep_their_annotations(tmp_path):
    """An INTERVAL, as DuckDB writes it, and an ENUM, as Avro does."""
    span = pa.array([struct.pack("<3I", 1, 2, n) for n in range(3)], pa.binary(12))
    table, buffer = pa.table({"span": span, "suit": [b"x", b"y", b"z"]}), io.BytesIO()
    pq.write_table(table, buffer, store_schema=False, write_statistics=False)
    file = parquet_footer._decoded(footer := parquet_footer.read_footer(buffer))
    for leaf, converted_type in zip(parquet_footer._leaves(file), (21, 4), strict=True):
        leaf[6] = leaf[1]._replace(value=converted_type)
    source, output = tmp_path / "a.parquet", tmp_path / "b.parquet"
    source.write_bytes(buffer.getvalue()[: -len(footer)] + parquet_footer._encoded(file))
    write_rows(source, [0, 2], output)
    assert [c.converted_type for c in pq.read_metadata(output).schema] == ["INTERVAL", "ENUM"]
    assert parquet_rows(output) == parquet_rows(source)[::2]


def test_encodings_sorting_statistics_and_bloom_filters_stay_as_chosen(tmp_path):
    source, output = tmp_path / "a.parquet", tmp_path / "b.parquet"
    pq.write_table(
        pa.table({"n": [1, 2, 3], "text": ["a", "b", "c"]}),
        source,
        use_dictionary=False,
        column_encoding={"n": "DELTA_BINARY_PACKED"},
        write_statistics=["n"],
        sorting_columns=[pq.SortingColumn(0)],
        bloom_filter_options={"text": {"ndv": 3}},
    )
    write_rows(source, [0, 1], output)
    group = pq.read_metadata(output).row_group(0)
    numbers, texts = group.column(0), group.column(1)
    assert group.sorting_columns == (pq.SortingColumn(0),)
    assert "DELTA_BINARY_PACKED" in numbers.encodings and numbers.statistics.max == 2
    assert texts.bloom_filter_offset and not texts.is_stats_set


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["parquet", "feather"])
def test_categories_keep_their_order_and_no_shard_keeps_a_dropped_text(ending, tmp_path):
    texts = [f"Row number {n} is about something else." for n in range(5)]
    levels = pd.Categorical(list("cabcab"), list("zcba"), ordered=True)
    frame = pd.DataFrame({"text": pd.Categorical([LEAK, *texts]), "level": levels})
    (source := tmp_path / "in").mkdir()
    for name, part in (("a", frame[:3]), ("b", frame[3:])):
        if ending == "parquet":
            part.to_parquet(source / f"{name}.parquet", compression=None, row_group_size=2)
        else:
            pyarrow.feather.write_feather(part, source / f"{name}.feather", "uncompressed", None, 2)
    decontaminate(source, {"quiz": [LEAK]}, tmp_path / "out", rephrased=False, cache=False)
    paths = sorted((tmp_path / "out").iterdir())
    first, second = map(getattr(pd, f"read_{ending}"), paths)
    assert [*first.text, *second.text] == texts
    assert not any(LEAK.encode() in path.read_bytes() for path in paths)
    assert ["".join(own.level.cat.categories) for own in (first, second)] == ["zba", "zcba"]
    assert first.level.cat.ordered


def test_nested_dictionaries_are_read_across_row_groups(tmp_path):
    texts = pa.ListArray.from_arrays([0, 1, 2], pa.array(["a", "b"]).dictionary_encode())
    pq.write_table(pa.table({"text": texts}), path := tmp_path / "a.parquet", row_group_size=1)
    assert [document.text for document in read_documents(path)] == ["a", "b"]


@pytest.mark.parametrize("output", ["out", "out.parquet"])
def test_a_saved_data_set_keeps_nothing_of_a_dropped_row(output, tmp_path):
    texts = ["The first row is kept as it is.", "And so is the second one.", LEAK]
    table = pa.table({"text": pa.array(texts, pa.string_view()), "more": ["a", "b", "dropped"]})
    datasets.Dataset(table).save_to_disk(tmp_path / "in")
    write_rows(tmp_path / "in", [0, 1], path := tmp_path / output)
    stored = b"".join(own.read_bytes() for own in (path.iterdir() if path.is_dir() else [path]))
    assert LEAK.encode() not in stored and b"dropped" not in stored
    assert [document.text for document in read_documents(path)] == texts[:2]
