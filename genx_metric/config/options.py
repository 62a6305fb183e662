"""The options of `analyze`, `compute` and the command line, declared and checked once."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, get_args

from genx_metric._utils.progress import Progress
from genx_metric._version import __version__
from genx_metric.config.thresholds import Thresholds
from genx_metric.encoders import EncoderLike
from genx_metric.errors import InputError
from genx_metric.inputs.columns import ColumnNames
from genx_metric.inputs.fields import Turns
from genx_metric.reference import check_reference_options
from genx_metric.reference.keywords import EvaluateKeywords, EvaluateOptions
from genx_metric.results.scores import COPY_SCORES
from genx_metric.text.alignment import PartialRule
from genx_metric.text.code import TextType
from genx_metric.text.secret_patterns import (
    GivenPatterns,
    SecretPatterns,
    checked_patterns,
    signed_patterns,
)

if TYPE_CHECKING:
    import torch

SearchOption = Literal["auto", "exact", "approximate"]
SearchOrScan = Literal[SearchOption, "scan"]
Ties = Literal["cover", "first"]
Reasoning = Literal["keep", "drop"]
Job = Literal["score", "contamination", "dedupe"]
Style = Literal["huggingface", "coco"]
Device: TypeAlias = "str | int | torch.device"

NO_EXACT_SKETCH = (
    "A sketch encodes few of its sentences, so its search cannot be exact. "
    "Leave `search` out (--search), or build the index without `sketch` (--sketch)."
)
NO_SCAN = (
    'search="scan" (--search scan) checks other texts against a corpus. It builds no index, and '
    "finds no repeats within the corpus. Leave `search` out."
)
NEEDS_INDEX = ("distinctiveness", "diversity", "copying_z")
"""The scores that a scan cannot give."""
_CHOICES = {
    "search": SearchOrScan,
    "ties": Ties,
    "partial": PartialRule,
    "style": Style,
    "text_type": TextType,
    "turns": Turns,
    "reasoning": Reasoning,
}
_INPUTS = ("predictions", "corpus", "references", "baseline", "prompts", "inputs", "embeddings")


class AnalysisOptions(EvaluateOptions, total=False):
    """The keyword options of `analyze` and its relatives. docs/api.md describes each."""

    column: ColumnNames | None
    id_column: str | None
    turns: Turns | None
    encoder: EncoderLike | None
    language: str | None
    device: "Device | None"
    cache: bool
    search: SearchOrScan
    sketch: bool
    workers: int | None
    ray: str | None
    prediction_column: ColumnNames | None
    reasoning: Reasoning | None
    prediction_id_column: str | None
    k: int
    tie_tolerance: float
    ties: Ties
    min_span: int
    ignore_common: bool
    text_type: TextType
    false_alarm_rate: float
    secret_patterns: GivenPatterns | None
    partial: PartialRule
    metrics: Sequence[str] | None
    style: Style
    bleu_tokenizer: str
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Options:
    """`AnalysisOptions` with their defaults, checked."""

    # How the corpus is read and indexed
    column: ColumnNames | None = None
    id_column: str | None = None
    turns: Turns | None = None
    encoder: EncoderLike | None = None
    language: str | None = None
    device: str | None = None
    cache: bool = True
    search: SearchOrScan = "auto"
    sketch: bool = False
    workers: int | None = None
    ray: str | None = None
    # How predictions are read and compared with the corpus
    prediction_column: ColumnNames | None = None
    reasoning: Reasoning | None = None
    prediction_id_column: str | None = None
    k: int = 10
    tie_tolerance: float = 1e-5
    ties: Ties = "cover"
    min_span: int = 8
    ignore_common: bool = False
    text_type: TextType = "auto"
    false_alarm_rate: float = 0.01
    secret_patterns: SecretPatterns = field(default_factory=dict)
    partial: PartialRule = "strict"
    # Which scores are given
    metrics: Sequence[str] | None = None
    style: Style = "huggingface"
    bleu_tokenizer: str = "13a"
    evaluate_keywords: EvaluateKeywords = field(default_factory=EvaluateKeywords)
    progress: Progress = True
    # Not the caller's to choose
    job: Job = "score"
    thresholds: Thresholds = field(default_factory=Thresholds)

    @classmethod
    def parse(cls, given: Mapping[str, Any], job: Job = "score") -> Self:
        """Options from a caller's keywords."""
        names = list(AnalysisOptions.__annotations__)
        for name in given:
            if name == "embeddings":
                raise InputError(
                    "`embeddings` belongs to `analyze`. Write "
                    "genx_metric.analyze(predictions, index, embeddings=vectors)."
                )
            if name not in names and name != "tokenizer":
                raise _unknown("option", name, [n for n in (*_INPUTS, *names) if n != name])
        keywords = {k: v for k, v in given.items() if k in EvaluateKeywords.__annotations__}
        own = {k: v for k, v in given.items() if k not in keywords}
        return cls(**own, evaluate_keywords=EvaluateKeywords(**keywords), job=job)

    def __post_init__(self) -> None:
        for name in ("k", "min_span", *["workers"] * (self.workers is not None)):
            value = getattr(self, name)
            valid = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
            require(valid, name, value, "a whole number of 1 or more")
            object.__setattr__(self, name, int(value))
        for name in ("tie_tolerance", "false_alarm_rate"):
            value = getattr(self, name)
            valid = isinstance(value, Real) and 0 <= float(value) <= 1
            require(valid, name, value, "a number from 0 to 1")
            object.__setattr__(self, name, float(value))
        for name, kind in _CHOICES.items():
            value, choices = getattr(self, name), get_args(kind)
            unset = value is None and name in ("turns", "reasoning")
            require(unset or value in choices, name, value, " or ".join(map(repr, choices)))
        for name in ("cache", "sketch", "ignore_common"):
            value = getattr(self, name)
            require(value in (True, False), name, value, "True or False")
        if self.sketch and self.search == "exact":
            raise InputError(NO_EXACT_SKETCH)
        valid = isinstance(self.progress, bool) or callable(self.progress)
        require(valid, "progress", self.progress, "True, False or a function")
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))
        object.__setattr__(self, "device", device_name(self.device))
        if self.metrics is not None:
            object.__setattr__(self, "metrics", self._expand(self.metrics))
        object.__setattr__(self, "secret_patterns", checked_patterns(self.secret_patterns))
        if self.secret_patterns and self.job == "dedupe":
            raise InputError("De-duplication looks for no secrets. Leave `secret_patterns` out.")
        self._check_scan()
        check_reference_options(
            metrics=self.reference_metrics,
            style=self.style,
            bleu_tokenizer=self.bleu_tokenizer,
            keywords=self.evaluate_keywords,
        )

    def _check_scan(self) -> None:
        valid = self.ray is None or isinstance(self.ray, str)
        require(valid, "ray", self.ray, 'an address such as "HOST:PORT", or "auto"')
        if self.search != "scan":
            if name := next((n for n in ("workers", "ray") if getattr(self, n) is not None), None):
                raise InputError(
                    f'`{name}` (--{name}) divides a scan. Pass search="scan" (--search scan), or '
                    "leave it out."
                )
        elif self.job == "dedupe":
            raise InputError(NO_SCAN)
        elif self.sketch:
            raise InputError(
                "A sketch is an index, and a scan builds none. Leave out `sketch` (--sketch) or "
                "`search` (--search)."
            )
        elif name := next((n for n in self.metrics or () if n in NEEDS_INDEX), None):
            raise InputError(
                f"A scan cannot give {name}, which needs each sentence's true nearest neighbour. "
                "Take it out of `metrics`, or use an index or a sketch."
            )

    def _expand(self, metrics: Any) -> tuple[str, ...]:
        names = [metrics] if isinstance(metrics, str) else metrics
        valid = isinstance(names, Collection) and len(names) > 0
        require(valid, "metrics", metrics, "a list of score names, or None for all")
        of_style = self.evaluate_keywords.metrics(self.style)
        groups = {name: [name] for name in (*COPY_SCORES, *of_style)}
        for family in ("bleu", "rouge", "meteor"):
            groups[family] = [name for name in of_style if name.lower().startswith(family)]
        for name in names:
            if not isinstance(name, str) or name not in groups:
                raise _unknown("metric", str(name), list(groups))
        return tuple(dict.fromkeys(member for name in names for member in groups[name]))

    @property
    def turns_to_read(self) -> Turns:
        """A generator is trained to write answers, but a leak or a repeat may lie anywhere."""
        return self.turns or ("assistant" if self.job == "score" else "all")

    @property
    def decodes(self) -> bool:
        """Whether escapes and HTML in the corpus are decoded. Scoring takes texts as written."""
        return self.turns_to_read == "all" and self.job != "score"

    @property
    def copying_metrics(self) -> list[str]:
        """The chosen scores that use neither references nor inputs."""
        return self.chosen_copy_scores(with_inputs=False)

    def chosen_copy_scores(self, *, with_inputs: bool) -> list[str]:
        """The chosen scores that do not use references."""
        possible = [n for n, score in COPY_SCORES.items() if with_inputs or not score.needs_inputs]
        possible = [name for name in possible if self.search != "scan" or name not in NEEDS_INDEX]
        return [name for name in possible if self.metrics is None or name in self.metrics]

    @property
    def index_search(self) -> SearchOption:
        """How an index is searched. A scan has one of its candidates."""
        return "auto" if self.search == "scan" else self.search

    @property
    def reference_metrics(self) -> list[str]:
        """The scores to give if there are references."""
        of_style = self.evaluate_keywords.metrics(self.style)
        return [name for name in of_style if self.metrics is None or name in self.metrics]

    @property
    def needs_corpus(self) -> bool:
        """Whether any chosen score compares predictions with a corpus."""
        return any(COPY_SCORES[name].needs_corpus for name in self.copying_metrics)

    @property
    def matching(self) -> dict[str, Any]:
        """The settings that can change a score of copying."""
        names = (
            "tie_tolerance",
            "ties",
            "min_span",
            "ignore_common",
            "text_type",
            "false_alarm_rate",
        )
        settings = {name: getattr(self, name) for name in names}
        return {
            **settings,
            "thresholds": str(self.thresholds),
            **signed_patterns(self.secret_patterns),
        }


def signature(parts: Mapping[str, object]) -> str:
    """All that results depend on, as `name:value` parts between bars."""
    return "|".join(f"{name}:{value}" for name, value in {"genx": __version__, **parts}.items())


def language_code(language: object) -> str:
    """The ISO 639 code in a tag such as "en" or "pt-BR"."""
    code = language.replace("_", "-").split("-")[0].lower() if isinstance(language, str) else ""
    valid = code.isascii() and code.isalpha() and len(code) in (2, 3)
    require(valid, "language", language, 'a language code such as "en", "de" or "zh"')
    return code


def device_name(device: object) -> str | None:
    """torch's name for a device. A number is a GPU's, and -1 is the CPU, as in transformers."""
    if device is None:
        return None
    valid = isinstance(device, str | Integral) or type(device).__name__ == "device"
    require(valid and not isinstance(device, bool), "device", device, '"cpu", "cuda:0" or the like')
    name = str(device).strip().lower()
    return f"cuda:{name}" if name.isdecimal() else {"": None, "-1": "cpu"}.get(name, name)


def require(valid: bool, name: str, value: object, expected: str) -> None:
    if not valid:
        raise InputError(f"`{name}` is {value!r}. It must be {expected}.")


def _unknown(kind: str, name: str, known: list[str]) -> InputError:
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    return InputError(f"There is no {kind} `{name}`.{hint} The {kind}s are: {', '.join(known)}.")
