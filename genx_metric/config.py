"""The options of `analyze`, `compute` and the command line, and the thresholds of the verdicts."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypedDict, get_args

import xxhash

from genx_metric._utils.progress import Progress
from genx_metric._version import __version__
from genx_metric.encoders import EncoderLike
from genx_metric.errors import InputError
from genx_metric.reference import check_reference_options
from genx_metric.results.documents import COMMON_ABOVE
from genx_metric.results.scores import COPY_SCORES, REFERENCE_METRICS
from genx_metric.text.alignment import PartialRule

if TYPE_CHECKING:
    import torch

SearchOption = Literal["auto", "exact", "approximate"]
Ties = Literal["cover", "first"]
Style = Literal["huggingface", "coco"]
Device: TypeAlias = "str | int | torch.device"

NO_EXACT_SKETCH = (
    "A sketch encodes few of its sentences, so its search cannot be exact. "
    "Leave `search` out (--search), or build the index without `sketch` (--sketch)."
)
_CHOICES = {"search": SearchOption, "ties": Ties, "partial": PartialRule, "style": Style}
_INPUTS = ("predictions", "corpus", "references", "baseline", "prompts", "embeddings")


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The policy of the verdicts, which docs/verdicts.md explains. Words are weighted by rarity."""

    rare_one_in: int = 10_000
    """A word this rare has the full weight of 1."""
    common_above: int = COMMON_ABOVE
    neighbor_count: int = 10
    """How many neighbours a verdict looks at, whatever `k` is."""
    sources_aligned: int = 3
    """How many corpus documents a whole text is aligned with."""
    neighbor_vote: float = 0.05
    """In choosing those, what being a neighbour at all is worth, in units of distance."""
    chain_gap: int = 6
    chain_words: int = 6
    """Aligned words count in chains of this many, with gaps of at most `chain_gap`."""
    own_weight: float = 1.35
    copied_margin: float = 5.0
    """A document is mostly copied if `copied - own_weight * original >= copied_margin`."""
    passage_margin: float = 25.0
    """The same for any one stretch of a document."""
    long_span_words: int = 20
    body_words: int = 8
    body_share: float = 0.2
    """Boilerplate is overlooked only if this share of a text, or `body_words`, is left."""
    retold_share: float = 0.75
    retold_sentences: int = 3
    retold_ratio: float = 0.6
    edited_share: float = 0.55
    edited_word_share: float = 0.4
    edited_neighbor_share: float = 0.25
    """Against a much longer neighbour, words would turn up in order by chance."""
    paraphrase_distance: float = 0.1
    paraphrase_ratio: float = 0.65
    paraphrase_limit: float = 0.45

    def __str__(self) -> str:
        """A digest, which stands in signatures and in the keys of saved baselines."""
        return xxhash.xxh32_hexdigest(repr(astuple(self)).encode())


class AnalysisOptions(TypedDict, total=False):
    """The keyword options of `analyze` and its relatives. docs/api.md describes each."""

    column: str | None
    id_column: str | None
    encoder: EncoderLike | None
    language: str | None
    device: "Device | None"
    cache: bool
    search: SearchOption
    sketch: bool
    prediction_column: str | None
    prediction_id_column: str | None
    k: int
    tie_tolerance: float
    ties: Ties
    min_span: int
    ignore_common: bool
    partial: PartialRule
    metrics: Sequence[str] | None
    style: Style
    bleu_tokenizer: str
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Options:
    """`AnalysisOptions` with their defaults, checked."""

    # How the corpus is read and indexed
    column: str | None = None
    id_column: str | None = None
    encoder: EncoderLike | None = None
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
    ties: Ties = "cover"
    min_span: int = 8
    ignore_common: bool = False
    partial: PartialRule = "strict"
    # Which scores are given
    metrics: Sequence[str] | None = None
    style: Style = "huggingface"
    bleu_tokenizer: str = "13a"
    progress: Progress = True
    thresholds: Thresholds = field(default_factory=Thresholds)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Options from a caller's keywords."""
        names = list(AnalysisOptions.__annotations__)
        for name in given:
            if name == "embeddings":
                raise InputError(
                    "`embeddings` belongs to `analyze`. Write "
                    "genx_metric.analyze(predictions, index, embeddings=vectors)."
                )
            if name not in names:
                raise _unknown("option", name, [n for n in (*_INPUTS, *names) if n != name])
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
        for name, kind in _CHOICES.items():
            value, choices = getattr(self, name), get_args(kind)
            _require(value in choices, name, value, " or ".join(map(repr, choices)))
        for name in ("cache", "sketch", "ignore_common"):
            value = getattr(self, name)
            _require(value in (True, False), name, value, "True or False")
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
        groups = {name: [name] for name in (*COPY_SCORES, *of_style)}
        for family in ("bleu", "rouge", "meteor"):
            groups[family] = [name for name in of_style if name.lower().startswith(family)]
        for name in names:
            if not isinstance(name, str) or name not in groups:
                raise _unknown("metric", str(name), list(groups))
        return tuple(dict.fromkeys(member for name in names for member in groups[name]))

    @property
    def copying_metrics(self) -> list[str]:
        """The chosen scores that do not use references."""
        return [name for name in COPY_SCORES if self.metrics is None or name in self.metrics]

    @property
    def reference_metrics(self) -> list[str]:
        """The scores to give if there are references."""
        of_style = REFERENCE_METRICS[self.style]
        return [name for name in of_style if self.metrics is None or name in self.metrics]

    @property
    def needs_corpus(self) -> bool:
        """Whether any chosen score compares predictions with a corpus."""
        return any(COPY_SCORES[name].needs_corpus for name in self.copying_metrics)

    @property
    def matching(self) -> dict[str, Any]:
        """The settings that can change a score of copying."""
        names = ("tie_tolerance", "ties", "min_span", "ignore_common")
        return {name: getattr(self, name) for name in names} | {"thresholds": str(self.thresholds)}


def signature(parts: Mapping[str, object]) -> str:
    """All that results depend on, as `name:value` parts between bars."""
    return "|".join(f"{name}:{value}" for name, value in {"genx": __version__, **parts}.items())


def language_code(language: object) -> str:
    """The ISO 639 code in a tag such as "en" or "pt-BR"."""
    code = language.replace("_", "-").split("-")[0].lower() if isinstance(language, str) else ""
    valid = code.isascii() and code.isalpha() and len(code) in (2, 3)
    _require(valid, "language", language, 'a language code such as "en", "de" or "zh"')
    return code


def device_name(device: object) -> str | None:
    """torch's name for a device. A number is a GPU's, and -1 is the CPU, as in transformers."""
    if device is None:
        return None
    valid = isinstance(device, str | Integral) or type(device).__name__ == "device"
    _require(
        valid and not isinstance(device, bool), "device", device, '"cpu", "cuda:0" or the like'
    )
    name = str(device).strip().lower()
    return f"cuda:{name}" if name.isdecimal() else {"": None, "-1": "cpu"}.get(name, name)


def _require(valid: bool, name: str, value: object, expected: str) -> None:
    if not valid:
        raise InputError(f"`{name}` is {value!r}. It must be {expected}.")


def _unknown(kind: str, name: str, known: list[str]) -> InputError:
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    return InputError(f"There is no {kind} `{name}`.{hint} The {kind}s are: {', '.join(known)}.")
