"""Values to bytes and back without pickle, so that reading a file can run no code from it."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

_PLAIN = frozenset({str, int, float, bool, type(None)})


class Codec:
    """Writes JSON's own values, tuples, sets, dicts, NumPy arrays, and the classes that it knows.

    It knows the dataclasses, named tuples and subclasses of `int` that some declared types
    mention, at any depth, and makes objects of no others. msgspec would refuse the lone surrogates
    that corpora hold, and could not tell a subclass of `int` from `int` in a union. With
    `by_attributes`, an ordinary class that is declared itself is written as its attributes.

    >>> from genx_metric.runtime.journal import Stage
    >>> codec = Codec(list[Stage])
    >>> codec.decode(codec.encode([Stage({"a": np.arange(2)}, [{"a": 2}], "key")]))
    [Stage(arrays={'a': array([0, 1])}, rows=[{'a': 2}], key='key')]
    """

    def __init__(self, *declared: Any, by_attributes: bool = False) -> None:
        self._fields: dict[type, list[str]] = {}
        for hint in declared:
            self._learn(hint)
        self._ordinary = {*declared} - {*self._fields} if by_attributes else set()
        self._classes = {_name(known): known for known in (*self._fields, *self._ordinary)}

    def encode(self, value: object, apart: list[Any] | None = None) -> bytes:
        """A value's bytes. An object of a class that was not declared is a TypeError.

        What is in `apart` is written as its position there, and the arrays are added to it.
        NumPy's scalars then keep their types too.
        """
        text = json.dumps(self._tagged(value, apart), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "surrogatepass")

    def decode(self, data: bytes, apart: Sequence[Any] = ()) -> Any:
        """The value that some bytes stand for. Any that `encode` did not make are a ValueError."""
        try:
            hook = partial(self._untagged, apart)
            return json.loads(data.decode("utf-8", "surrogatepass"), object_hook=hook)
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

    def _tagged(self, value: Any, apart: list[Any] | None) -> Any:
        """A value in JSON's terms. Whatever JSON lacks is `{its type: [its parts]}`."""
        kind = type(value)
        if kind in _PLAIN:
            return value
        if apart is not None:
            place = next((n for n, own in enumerate(apart) if own is value), len(apart))
            apart += [value] * (place == len(apart) and kind is np.ndarray)
            if place < len(apart):
                return {"apart": [place]}
        if kind is list:
            return [item if type(item) in _PLAIN else self._tagged(item, apart) for item in value]
        if kind in self._fields:
            parts = [getattr(value, name) for name in self._fields[kind]]
            return {_name(kind): self._tagged(parts, apart)}
        if kind in self._ordinary:
            return {_name(kind): self._tagged([vars(value)], apart)}
        if kind in (tuple, set):
            return {kind.__name__: self._tagged([*value], apart)}
        if kind is dict:
            return {"dict": self._tagged([[*value], [*value.values()]], apart)}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            data = base64.b64encode(value.tobytes()).decode()
            return {"array": [value.dtype.str, value.shape, data]}
        if isinstance(value, np.generic):
            return value.item() if apart is None else {"scalar": [value.dtype.str, value.item()]}
        if isinstance(value, str | int):  # a caller's own kind of text or id
            return value
        raise TypeError(f"{_name(kind)} is not among the types that this codec was given.")

    def _untagged(self, apart: Sequence[Any], tagged: dict[str, list[Any]]) -> Any:
        ((tag, parts),) = tagged.items()
        if tag == "apart":
            return apart[parts[0]]
        if tag in ("tuple", "set"):
            return tuple(parts) if tag == "tuple" else set(parts)
        if tag == "dict":
            return dict(zip(*parts, strict=True))
        if tag == "scalar":
            return np.dtype(parts[0]).type(parts[1])
        if tag == "array":
            dtype, shape, data = parts
            return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
        known = self._classes[tag]
        if issubclass(known, int):
            return known(*parts)
        if known in self._ordinary:
            vars(made := object.__new__(known)).update(*parts)
            return made
        return known(**dict(zip(self._fields[known], parts, strict=True)))


def _classes_in(hint: object) -> Iterator[type]:
    if isinstance(origin := get_origin(hint) or hint, type):
        yield origin
    for argument in get_args(hint):
        yield from _classes_in(argument)


def _name(kind: type) -> str:
    return kind.__qualname__
