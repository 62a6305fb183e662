"""The options of an extraction, and the check of whole numbers that the callback shares."""

from dataclasses import dataclass, field
from numbers import Integral

from genx_metric.errors import InputError
from genx_metric.inputs.columns import ColumnNames
from genx_metric.text.secret_patterns import SecretPatterns


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The checked options of an extraction. `find_extractable` describes each."""

    prefix_tokens: int = 50
    suffix_tokens: int = 50
    sample: int | None = 1000
    max_secrets: int = 10_000
    secret_patterns: SecretPatterns = field(default_factory=dict)
    seed: int = 0
    batch_size: int = 16
    column: ColumnNames | None = None
    id_column: str | None = None

    def __post_init__(self) -> None:
        least = {"prefix_tokens": 1, "suffix_tokens": 1, "batch_size": 1}
        least |= {"max_secrets": 0, "seed": 0} | ({} if self.sample is None else {"sample": 1})
        for name, value in least.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least=value))


def whole_number(name: str, value: object, least: int) -> int:
    """The value, if it is a whole number of `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` is {value!r}. It must be a whole number of {least} or more.")
    return int(value)
