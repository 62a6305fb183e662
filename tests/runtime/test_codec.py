import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from genx_metric.runtime.codec import Codec


class Row(int):
    pass


class Span(NamedTuple):
    start: Row | int
    text: str


@dataclass
class Found:
    spans: dict[tuple[int, int], list[Span]]
    rest: object = None


def test_values_come_back_with_their_types():
    spans = [Span(Row(1), "lone \ud83d\ude00, and \U0001f600"), Span(2**80, "")]
    value = Found({(1, 2): spans}, [{"a"}, (), {}, None, True, float("inf")])
    back = Codec(Found).decode(Codec(Found).encode(value))
    assert back == value
    assert [(type(span), type(span.start)) for span in back.spans[1, 2]] == [
        (Span, Row),
        (Span, int),
    ]


@pytest.mark.parametrize("array", [np.eye(3, dtype=np.float32)[:, ::2], np.zeros((0, 2), bool)])
def test_arrays_come_back_whole(array):
    np.testing.assert_array_equal(Codec().decode(Codec().encode(array)), array, strict=True)


@pytest.mark.parametrize("value", [Found({}), Path(), np.array([None])])
def test_an_undeclared_type_is_not_written(value):
    with pytest.raises(TypeError, match="not among the types"):
        Codec(Span).encode(value)


@pytest.mark.parametrize("tagged", [{"Found": [[], 1]}, {"Span": [1]}, {"array": ["O", [0], ""]}])
def test_only_declared_types_are_read(tagged):
    with pytest.raises(ValueError):
        Codec(Span).decode(json.dumps(tagged).encode())
