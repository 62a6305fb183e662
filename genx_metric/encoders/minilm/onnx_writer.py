"""Writing a graph as an ONNX file. Importing the package `onnx` for it would take over a second.

The numbers are those of the fields and types in ONNX's Protocol Buffers schema, version 9.
"""

import struct
from collections.abc import Sequence
from itertools import starmap
from typing import Any

import numpy as np

Shape = Sequence[int | str]
"""A name stands for any size."""

_FLOAT, _INT64 = 1, 7
_BYTES = {"uint8": 2, "int8": 3}
_OPERATOR_SETS = {"": 20, "com.microsoft": 1}


class Graph:
    """Call it with an operator and its inputs, names or constants, for its output's name."""

    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def __call__(
        self, kind: str, *inputs: Any, outputs: int = 1, domain: str = "", **attributes: Any
    ) -> Any:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{kind}_{len(self._nodes)}_{number}" for number in range(outputs)]
        settings = [_attribute(*pair) for pair in attributes.items()]
        self._nodes.append(_message({1: names, 2: results, 4: kind, 5: settings, 7: domain}))
        return results[0] if outputs == 1 else results

    def _constant(self, value: Any) -> str:
        kind, dtype = (_INT64, "<i8") if isinstance(value, list) else (_FLOAT, "<f4")
        if isinstance(value, np.ndarray) and value.dtype.name in _BYTES:
            kind, dtype = _BYTES[value.dtype.name], value.dtype.name
        array, name = np.asarray(value, dtype), f"constant_{len(self._constants)}"
        self._constants.append(_message({1: [*array.shape], 2: kind, 8: name, 9: array.tobytes()}))
        return name

    def serialize(self, given: dict[str, Shape], results: dict[str, Shape]) -> bytes:
        """The model from some tensors of floats to others."""
        ends = {11: [*starmap(_floats, given.items())], 12: [*starmap(_floats, results.items())]}
        graph = _message({1: self._nodes, 2: "graph", 5: self._constants, **ends})
        sets = [_message({1: domain, 2: version}) for domain, version in _OPERATOR_SETS.items()]
        return _message({1: 9, 7: graph, 8: sets})


def _floats(name: str, shape: Shape) -> bytes:
    sizes = [_message({2 if isinstance(size, str) else 1: size}) for size in shape]
    return _message({1: name, 2: _message({1: _message({1: _FLOAT, 2: _message({1: sizes})})})})


def _attribute(name: str, value: float | list[int]) -> bytes:
    field, kind = {float: (2, 1), int: (3, 2), list: (8, 7)}[type(value)]
    return _message({1: name, field: value, 20: kind})


def _message(fields: dict[int, Any]) -> bytes:
    """Fields by their numbers. A list repeats its field, and bytes may be another message."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            elif isinstance(value, float):
                parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    """A number of 0 or more, seven bits to a byte."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
