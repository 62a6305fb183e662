"""Items are found in Arrow's maps and bytes."""

import pyarrow as pa
import pyarrow.parquet
import pytest

from genx_metric import decontaminate
from tests.scan.reading import assert_as_read

ITEM = "В каком городе у моря жила Одиль с братом, пока не вернулась сельдь?"


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        (pa.binary(), str.encode),
        (pa.list_(pa.large_binary()), lambda text: [text.encode()]),
        (pa.map_(pa.string(), pa.string()), lambda text: [("q", text), ("q", "Once more.")]),
        (pa.map_(pa.int32(), pa.binary()), lambda text: [(1, text.encode())]),
    ],
    ids=["binary", "list of binary", "map of strings", "map of binary"],
)
def test_maps_and_bytes_are_read(tmp_path, kind, cell):
    cells = pa.array([cell("It is not in the quiz."), cell(ITEM), None] * 2, kind)
    table = pa.table({"prompt": ["Go on."] * 6, "output": ["Done."] * 6, "extra": cells})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    assert not assert_as_read(path)[1]
    result = decontaminate(path, {"quiz": [ITEM]}, rephrased=False, cache=False)
    assert [leak.corpus_row for leak in result.leaks] == [1, 4]


@pytest.mark.parametrize("other", [b"\xfe", ITEM.encode()])
def test_bytes_that_are_not_text_are_noted(tmp_path, other):
    table = pa.table({"prompt": ["Go on."] * 4, "output": ["Done."] * 4, "x": [b"\xff", other] * 2})
    pyarrow.parquet.write_table(table, path := tmp_path / "a.parquet")
    assert assert_as_read(path)[1].columns == {"x": 4 if other == b"\xfe" else 2}
