"""The options of `analyze`, `compute` and the command line, declared and checked once."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

from genx_metric._utils.progress import Progress
from genx_metric.errors import InputError
from genx_metric.reference import REFERENCE_METRICS, check_reference_options
from genx_metric.text.alignment import PartialRule

SearchOption = Literal["auto", "exact", "approximate"]

COPYING_METRICS = (
    "distinctiveness",
    "diversity",
    "copied_fraction",
    "memorized_rate",
    "copying_z",
    "empty_rate",
)
NO_EXACT_SKETCH = (
    "A sketch encodes few of its sentences, so its search cannot be exact. "
    "Leave `search` out (--search), or build the index without `sketch` (--sketch)."
)
_CHOICES = {
    "search": get_args(SearchOption),
    "ties": ("cover", "first"),
    "partial": ("strict", "paper"),
    "style": (*REFERENCE_METRICS,),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every option. docs/api.md describes them."""

    # How the corpus is read and indexed
    column: str | None = None
    id_column: str | None = None
    encoder: Any = None
    language: str | None = None
    device: str | None = None
    cache: bool = True
    search: SearchOption = "auto"
    sketch: bool = False
    # How predictions are read and compared with the corpus
    prediction_column: str | None = None
    prediction_id_column: str | None = None
    k: int = 10
    tie_tolerance: float = 1e-5
    ties: Literal["cover", "first"] = "cover"
    min_span: int = 8
    ignore_common: bool = False
    partial: PartialRule = "strict"
    # Which scores are given
    metrics: Sequence[str] | None = None
    style: str = "huggingface"
    bleu_tokenizer: str = "13a"
    progress: Progress = True

    @classmethod
    def parse(cls, given: Mapping[str, Any], also: Collection[str] = ()) -> Self:
        """Options from keywords. `also` has the caller's other keywords, to suggest on a slip."""
        names = [field.name for field in fields(cls)]
        for name in given:
            if name == "embeddings":
                raise InputError(
                    "`embeddings` belongs to `analyze`. Write "
                    "genx_metric.analyze(predictions, index, embeddings=vectors)."
                )
            if name not in names:
                raise _unknown("option", name, [n for n in (*also, *names) if n != name])
        return cls(**given)

    def __post_init__(self) -> None:
        for name in ("k", "min_span"):
            value = getattr(self, name)
            valid = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
            _require(valid, name, value, "a whole number of 1 or more")
            object.__setattr__(self, name, int(value))
        tolerance: Any = self.tie_tolerance
        valid = isinstance(tolerance, Real) and 0 <= float(tolerance) <= 1
        _require(valid, "tie_tolerance", tolerance, "a number from 0 to 1")
        object.__setattr__(self, "tie_tolerance", float(tolerance))
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            _require(value in choices, name, value, " or ".join(map(repr, choices)))
        for name in ("cache", "sketch", "ignore_common"):
            _require(
                getattr(self, name) in (True, False), name, getattr(self, name), "True or False"
            )
        if self.sketch and self.search == "exact":
            raise InputError(NO_EXACT_SKETCH)
        valid = isinstance(self.progress, bool) or callable(self.progress)
        _require(valid, "progress", self.progress, "True, False or a function")
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))
        object.__setattr__(self, "device", device_name(self.device))
        if self.metrics is not None:
            object.__setattr__(self, "metrics", self._expand(self.metrics))
        check_reference_options(
            metrics=self.reference_metrics, style=self.style, bleu_tokenizer=self.bleu_tokenizer
        )

    def _expand(self, metrics: Any) -> tuple[str, ...]:
        names = [metrics] if isinstance(metrics, str) else metrics
        valid = isinstance(names, Collection) and len(names) > 0
        _require(valid, "metrics", metrics, "a list of score names, or None for all")
        of_style = REFERENCE_METRICS[self.style]
        groups = {name: [name] for name in (*COPYING_METRICS, *of_style)}
        for family in ("bleu", "rouge", "meteor"):
            groups[family] = [name for name in of_style if name.lower().startswith(family)]
        for name in names:
            if not isinstance(name, str) or name not in groups:
                raise _unknown("metric", str(name), list(groups))
        return tuple(dict.fromkeys(member for name in names for member in groups[name]))

    @property
    def copying_metrics(self) -> list[str]:
        """The chosen scores that do not use references."""
        return [name for name in COPYING_METRICS if self.metrics is None or name in self.metrics]

    @property
    def reference_metrics(self) -> list[str]:
        """The scores to give if there are references."""
        of_style = REFERENCE_METRICS[self.style]
        return [name for name in of_style if self.metrics is None or name in self.metrics]

    @property
    def needs_corpus(self) -> bool:
        """Whether any chosen score compares predictions with a corpus."""
        return any(name != "empty_rate" for name in self.copying_metrics)

    @property
    def matching(self) -> dict[str, Any]:
        """The options that can change a score of copying."""
        names = ("tie_tolerance", "ties", "min_span", "ignore_common")
        return {name: getattr(self, name) for name in names}


def language_code(language: Any) -> str:
    """The ISO 639 code in a tag such as "en" or "pt-BR"."""
    code = language.replace("_", "-").split("-")[0].lower() if isinstance(language, str) else ""
    valid = code.isascii() and code.isalpha() and len(code) in (2, 3)
    _require(valid, "language", language, 'a language code such as "en", "de" or "zh"')
    return code


def device_name(device: Any) -> str | None:
    """torch's name for a device. A number is a GPU's, and -1 is the CPU, as in transformers."""
    if device is None:
        return None
    valid = isinstance(device, str | Integral) or type(device).__name__ == "device"
    _require(
        valid and not isinstance(device, bool), "device", device, '"cpu", "cuda:0" or the like'
    )
    name = str(device).strip().lower()
    return f"cuda:{name}" if name.isdecimal() else {"": None, "-1": "cpu"}.get(name, name)


def _require(valid: bool, name: str, value: Any, expected: str) -> None:
    if not valid:
        raise InputError(f"`{name}` is {value!r}. It must be {expected}.")


def _unknown(kind: str, name: str, known: list[str]) -> InputError:
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    return InputError(f"There is no {kind} `{name}`.{hint} The {kind}s are: {', '.join(known)}.")
