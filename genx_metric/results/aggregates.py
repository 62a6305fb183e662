"""How an evaluation's values for single items make the score of any set of items.

Perplexity, corpus BLEU and F1 are no means of such values. But every metric here is a formula over
sums, so each item becomes a row of terms, and a subset or a resample needs only to add rows up.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric.results.statistics import newcombe_interval, resampled_sums, wilson_interval

Terms = NDArray[np.float64]
Formula = Callable[[Terms], float]

_FEWEST_TO_RESAMPLE = 5
_PERPLEXITIES = ("perplexity", "ppl")
_WEIGHTED_PERPLEXITIES = ("word_perplexity", "byte_perplexity", "bits_per_byte")
_TRANSLATION_METRICS = ("bleu", "chrf", "chrf++", "ter")


@dataclass(frozen=True)
class Aggregate:
    """One metric of some items."""

    terms: Terms
    """A row for each item. That of an item without a value is NaN."""
    formula: Formula
    """Of the sums of the columns."""

    def of(self, chosen: NDArray[np.bool_]) -> "Aggregate":
        """Keep those of the chosen items that have a value."""
        return Aggregate(self.terms[chosen & ~np.isnan(self.terms[:, 0])], self.formula)

    @property
    def value(self) -> float:
        """The score of the items that have a value, or NaN if none has."""
        is_empty = np.isnan(self.terms[:, 0]).all()
        return math.nan if is_empty else self._score(np.nansum(self.terms, axis=0))

    def interval(self) -> tuple[float, float]:
        """A 95% interval: Wilson's for a share, else a bootstrap's, and NaN for too few items."""
        if outcomes := self._outcomes():
            return wilson_interval(outcomes)
        return _percentiles(self._resampled(0))

    def difference_interval(self, other: "Aggregate") -> tuple[float, float]:
        """The same for this score less that of other items, with Newcombe's for shares."""
        if (outcomes := self._outcomes()) and (others := other._outcomes()):
            return newcombe_interval(outcomes, others)
        with np.errstate(all="ignore"):
            return _percentiles(self._resampled(0) - other._resampled(1))

    def _outcomes(self) -> list[float]:
        """The items' values if each is right or wrong, and otherwise none."""
        is_share = self.formula is _ratio and (self.terms[:, 1] == 1).all()
        return self.terms[:, 0].tolist() if is_share and np.isin(self.terms, (0, 1)).all() else []

    def _resampled(self, seed: int) -> Terms:
        if len(self.terms) < _FEWEST_TO_RESAMPLE:
            return np.array([math.nan])
        return np.array([self._score(sums) for sums in resampled_sums(self.terms, seed)])

    def _score(self, sums: Terms) -> float:
        with np.errstate(all="ignore"):
            return float(self.formula(sums))


def aggregate(
    metric: str,
    values: Sequence[Sequence[Any]],
    reported: float | None = None,
    *,
    has_logarithms: bool = False,
) -> Aggregate | None:
    """Find how a metric is computed. None if that is not known, or would not give `reported`.

    Args:
        metric: Its name.
        values: For each item, its value in each trial. An item's trials are averaged.
        reported: The score of all the items, as the evaluation's own tool gave it.
        has_logarithms: Whether a lone number under "perplexity" is a log-likelihood.

    >>> round(aggregate("word_perplexity", [[(-6.0, 2)], [(-2.0, 6)]]).value, 3)
    2.718
    """
    trials = [(item, v) for item, own in enumerate(values) for v in own if not _is_missing(v)]
    if not trials:
        return None
    items, flat = np.array([item for item, _ in trials]), [value for _, value in trials]
    try:
        terms, formulas = _candidates(metric.lower(), flat, reported is not None, has_logarithms)
        rows = np.array(terms, np.float64).reshape(len(flat), -1)
    except (TypeError, ValueError, KeyError, IndexError):  # The values have another form.
        return None
    sums = np.zeros((len(values), rows.shape[1]))
    np.add.at(sums, items, rows)
    with np.errstate(all="ignore"):
        means = sums / np.bincount(items, minlength=len(values))[:, None]
    found = (Aggregate(means, formula) for formula in formulas)
    return next((own for own in found if reported is None or agrees(own.value, reported)), None)


def agrees(value: float, reported: float) -> bool:
    """Whether two scores differ by no more than the tool's rounding might."""
    return math.isclose(value, reported, rel_tol=1e-4, abs_tol=1e-6)


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _candidates(
    name: str, values: list[Any], is_checked: bool, has_logarithms: bool
) -> tuple[Sequence[Any], Sequence[Formula]]:
    """The terms, and the formulas that may be meant. A guess is made only if it `is_checked`."""
    if all(isinstance(value, Real | np.bool_) for value in values):
        terms = [(value, 1) for value in values]
        if name in _PERPLEXITIES and has_logarithms:
            return terms, [_perplexity]
        is_no_mean = name in (*_PERPLEXITIES, *_WEIGHTED_PERPLEXITIES, *_TRANSLATION_METRICS)
        return terms, [_ratio, _percent] if is_checked else [] if is_no_mean else [_ratio]
    if all(_are_truths(value) for value in values):  # As IFEval has one for each instruction.
        is_known = is_checked or name.startswith("inst_level")
        return [(sum(value), len(value)) for value in values], [_ratio] * is_known
    pairs = [_pair(value) for value in values]
    if name in _PERPLEXITIES:
        return [(first, 1) for first, _ in pairs], [_perplexity]
    if name in _WEIGHTED_PERPLEXITIES:
        return pairs, [_bits if name == "bits_per_byte" else _perplexity]
    if name in _TRANSLATION_METRICS:
        return _translation_terms(name, pairs)
    if name == "brier_score":
        return [(_squared_error(*pair), 1) for pair in pairs], [_ratio]
    if name == "mcc":
        return _class_terms(pairs), [_matthews]
    if "f1" in name and is_checked:
        averages = ("binary", "macro", "weighted", "micro", "best")
        return _class_terms(pairs), [partial(_f1, own) for own in averages if own in name] or [
            partial(_f1, own) for own in averages
        ]
    return pairs, []


def _are_truths(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(own, bool) for own in value)


def _pair(value: Any) -> tuple[Any, Any]:
    """Gold and prediction, or log-likelihood and length. LightEval names them."""
    if isinstance(value, Mapping):
        names = ("golds", "preds") if "golds" in value else ("logprobs", "weights")
        return value[names[0]], value[names[1]]
    if isinstance(value, str):
        raise TypeError
    first, second = value
    return first, second


def _squared_error(gold: int, chances: Any) -> float:
    """The harness logs the chances as NumPy prints them."""
    own = np.array(chances.strip("[]").split() if isinstance(chances, str) else chances, float)
    own[gold] -= 1
    return float(own @ own)


def _ratio(sums: Terms) -> float:
    return sums[0] / sums[1]


def _percent(sums: Terms) -> float:
    return 100 * _ratio(sums)


def _perplexity(sums: Terms) -> float:
    return np.exp(-_ratio(sums))


def _bits(sums: Terms) -> float:
    return -_ratio(sums) / math.log(2)


def _translation_terms(name: str, pairs: list[tuple[Any, Any]]) -> tuple[list[Any], list[Formula]]:
    """sacrebleu's own counts and formula, with the defaults that both tools use."""
    from sacrebleu import BLEU, CHRF, TER

    make: Any = {"bleu": BLEU, "chrf": CHRF, "chrf++": partial(CHRF, word_order=2), "ter": TER}
    metric = make[name]()
    terms = [
        metric._extract_corpus_statistics(_texts(output)[:1], [[own] for own in _texts(gold)])[0]
        for gold, output in pairs
    ]
    return terms, [lambda sums: metric._compute_score_from_stats(sums.tolist()).score]


def _texts(value: Any) -> list[str]:
    texts = [value] if isinstance(value, str) else list(value)
    if not (texts and all(isinstance(text, str) for text in texts)):
        raise TypeError
    return texts


def _class_terms(pairs: list[tuple[Any, Any]]) -> list[Terms]:
    """For each class, whether an item is of it, is said to be, and is both."""
    labels = [[_label(own) for own in pair] for pair in pairs]
    classes = np.array(sorted({0, 1}.union(*labels)))
    are = ((classes == gold, classes == said) for gold, said in labels)
    return [np.concatenate([gold, said, gold & said]) for gold, said in are]


def _label(value: Any) -> int:
    [label] = value if isinstance(value, list | tuple) else [value]
    if label != int(label) or label < 0:
        raise ValueError
    return int(label)


def _matthews(sums: Terms) -> float:
    gold, said, right = sums.reshape(3, -1)
    count = gold.sum()
    spread = math.sqrt(max(0, (count**2 - gold @ gold) * (count**2 - said @ said)))
    return (right.sum() * count - gold @ said) / spread if spread else 0.0


def _f1(average: str, sums: Terms) -> float:
    gold, said, right = sums.reshape(3, -1)
    scores = np.nan_to_num(2 * right / (gold + said))
    return {
        "binary": scores[1],
        "macro": scores[gold + said > 0].mean(),
        "weighted": scores @ gold / gold.sum(),
        "micro": right.sum() / gold.sum(),
        "best": scores.max(),
    }[average]


def _percentiles(scores: Terms) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)
