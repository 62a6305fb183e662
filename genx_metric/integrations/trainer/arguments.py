"""Checking the arguments of the training integrations."""

from numbers import Integral

from genx_metric.errors import InputError


def whole_number(name: str, value: object, least: int) -> int:
    """The value, if it is a whole number of `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` is {value!r}. It must be a whole number of {least} or more.")
    return int(value)
