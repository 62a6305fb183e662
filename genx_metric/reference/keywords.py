"""The keywords of evaluate's bleu, rouge and meteor, under their names there.

`evaluate.combine` sends every keyword to every module.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TypedDict

from genx_metric.errors import InputError
from genx_metric.results.scores import REFERENCE_METRICS, REFERENCE_SCORES

Tokenizer = Callable[[str], Sequence[str]]
ROUGE_TYPES = tuple(name for name in REFERENCE_SCORES if name.startswith("rouge"))


class EvaluateOptions(TypedDict, total=False):
    """docs/api.md describes each.

    Only the `evaluate` module declares `tokenizer`, since the callback's is the model's.
    """

    max_order: int
    smooth: bool
    rouge_types: Sequence[str] | None
    use_stemmer: bool
    use_aggregator: bool
    alpha: float
    beta: float
    gamma: float


@dataclass(frozen=True, kw_only=True)
class EvaluateKeywords:
    """`EvaluateOptions` with evaluate's defaults, checked."""

    tokenizer: Tokenizer | None = None
    max_order: int = 4
    smooth: bool = False
    rouge_types: Sequence[str] | None = None
    use_stemmer: bool = False
    use_aggregator: bool = True
    alpha: float = 0.9
    beta: float = 3
    gamma: float = 0.5

    def __post_init__(self) -> None:
        for name in ("smooth", "use_stemmer", "use_aggregator"):
            self._require(getattr(self, name) in (True, False), name, "True or False")
        for name in ("alpha", "gamma"):
            value = getattr(self, name)
            self._require(isinstance(value, Real) and 0 <= float(value) <= 1, name, "from 0 to 1")
        self._require(isinstance(self.beta, Real) and self.beta >= 0, "beta", "0 or more")
        valid = isinstance(self.max_order, Integral) and self.max_order >= 1
        self._require(valid, "max_order", "a whole number of 1 or more")
        # A model's tokenizer is callable too, but gives a mapping of ids.
        valid = self.tokenizer is None or (
            callable(self.tokenizer) and isinstance(self.tokenizer("a b"), list | tuple)
        )
        self._require(valid, "tokenizer", "a function from a text to a list of its tokens")
        if (types := self.rouge_types) is not None:
            valid = isinstance(types, Collection) and all(name in ROUGE_TYPES for name in types)
            self._require(valid, "rouge_types", f"a list with some of {', '.join(ROUGE_TYPES)}")

    def _require(self, valid: bool, name: str, expected: str) -> None:
        if not valid:
            raise InputError(f"`{name}` is {getattr(self, name)!r:.80}. It must be {expected}.")

    def metrics(self, style: str) -> list[str]:
        """The reference scores of a style, with the chosen ROUGE types."""
        usual = REFERENCE_METRICS[style]
        if self.rouge_types is None:
            return list(usual)
        return [
            n for n in REFERENCE_SCORES if n in (self.rouge_types if n in ROUGE_TYPES else usual)
        ]

    @property
    def changed(self) -> dict[str, str]:
        """Those that change a score's value, where they differ from the default."""
        values = {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}
        if self.tokenizer:
            values["tokenizer"] = getattr(self.tokenizer, "__name__", type(self.tokenizer).__name__)
        return {k: str(v) for k, v in values.items() if k not in ("rouge_types", "use_aggregator")}
