"""Values as strict JSON can carry them."""

import math
from collections.abc import Mapping

from genx_metric.text.cleaning import replace_surrogates


def safe_text(value: object) -> str:
    """A text or an id as valid Unicode of the same length. Large integers keep their digits."""
    return replace_surrogates(str(value))


def safe_number(value: float | None) -> float | None:
    """A plain float, or None where it is undefined."""
    return None if value is None or not math.isfinite(value) else float(value)


def safe_numbers(values: Mapping[str, float | None]) -> dict[str, float | None]:
    """Named numbers, each as `safe_number` gives it."""
    return {name: safe_number(value) for name, value in values.items()}
