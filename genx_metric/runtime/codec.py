"""Values to bytes and back without pickle, so that reading a file can run no code from it."""

import base64
import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

_PLAIN = frozenset({str, int, float, bool, type(None)})


class Codec:
    """Writes JSON's own values, tuples, sets, dicts, NumPy arrays, and the classes that it knows.

    It knows the dataclasses, named tuples and subclasses of `int` that some declared types
    mention, at any depth, and makes objects of no others. msgspec would refuse the lone surrogates
    that corpora hold, and could not tell a subclass of `int` from `int` in a union.

    >>> from genx_metric.runtime.journal import Stage
    >>> codec = Codec(list[Stage])
    >>> codec.decode(codec.encode([Stage({"a": np.arange(2)}, [{"a": 2}], "key")]))
    [Stage(arrays={'a': array([0, 1])}, rows=[{'a': 2}], key='key')]
    """

    def __init__(self, *declared: object) -> None:
        self._fields: dict[type, list[str]] = {}
        for hint in declared:
            self._learn(hint)
        self._classes = {_name(known): known for known in self._fields}

    def encode(self, value: object) -> bytes:
        """A value's bytes. An object of a class that was not declared is a TypeError."""
        text = json.dumps(self._tagged(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "surrogatepass")

    def decode(self, data: bytes) -> Any:
        """The value that some bytes stand for. Any that `encode` did not make are a ValueError."""
        try:
            return json.loads(data.decode("utf-8", "surrogatepass"), object_hook=self._untagged)
        except (TypeError, LookupError, RecursionError) as error:
            raise ValueError(f"It is not a value of the declared types: {error!r}") from error

    def _learn(self, hint: object) -> None:
        for known in _classes_in(hint):
            if known in self._fields:
                continue
            if issubclass(known, int) and known not in _PLAIN:
                self._fields[known] = ["real"]  # the number as a plain `int`
            elif is_dataclass(known) or hasattr(known, "_fields"):
                names = [f.name for f in fields(known) if f.init] if is_dataclass(known) else None
                self._fields[known] = names or list(getattr(known, "_fields", ()))
                for own in get_type_hints(known).values():
                    self._learn(own)

    def _tagged(self, value: Any) -> Any:
        """A value in JSON's terms. Whatever JSON lacks is `{its type: [its parts]}`."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is list:
            return [item if type(item) in _PLAIN else self._tagged(item) for item in value]
        if kind in self._fields:
            return {_name(kind): self._tagged([getattr(value, n) for n in self._fields[kind]])}
        if kind in (tuple, set):
            return {kind.__name__: self._tagged([*value])}
        if kind is dict:
            return {"dict": self._tagged([[*value], [*value.values()]])}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            data = base64.b64encode(value.tobytes()).decode()
            return {"array": [value.dtype.str, value.shape, data]}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, str | int):  # a caller's own kind of text or id
            return value
        raise TypeError(f"{_name(kind)} is not among the types that this codec was given.")

    def _untagged(self, tagged: dict[str, list[Any]]) -> Any:
        ((tag, parts),) = tagged.items()
        if tag in ("tuple", "set"):
            return tuple(parts) if tag == "tuple" else set(parts)
        if tag == "dict":
            return dict(zip(*parts, strict=True))
        if tag == "array":
            dtype, shape, data = parts
            return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
        known = self._classes[tag]
        if issubclass(known, int):
            return known(*parts)
        return known(**dict(zip(self._fields[known], parts, strict=True)))


def _classes_in(hint: object) -> Iterator[type]:
    if isinstance(origin := get_origin(hint) or hint, type):
        yield origin
    for argument in get_args(hint):
        yield from _classes_in(argument)


def _name(kind: type) -> str:
    return kind.__qualname__
