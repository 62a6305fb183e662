"""Membership inference from the suffixes' scores, and a check of the holdout that needs no model.

A model also prefers text that is merely easier, so an attack says something of training only if
the two sides are alike.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtri
from scipy.stats import rankdata

from genx_metric._utils.notes import Note, note
from genx_metric.extraction.corpus import Sample
from genx_metric.extraction.decoding import SuffixScore
from genx_metric.extraction.extractor import Tested
from genx_metric.extraction.queries import PrefixQuery
from genx_metric.results.membership import LEAST_HOLDOUT, Attack, Membership
from genx_metric.results.wording import counted, decimal

_ATTACK_RISK = 0.05 / 2
"""The stronger of two attacks is reported, so each interval may miss half as often."""
_BLIND_RISK = 0.002
"""Of each blind check. It is low, since a cross-validated AUC varies more than a fixed score's."""
_FOLDS = 5
_LEAST_BLIND = 10
"""With fewer examples on a side, the blind checks could notice nothing."""


class Separation(NamedTuple):
    """An AUC, and its interval."""

    auc: float
    low: float
    high: float


def separation(members: ArrayLike, others: ArrayLike, risk: float) -> Separation:
    """The AUC of two sides' scores, with an interval that misses with the chance `risk`.

    The interval covers both DeLong's, which allows for sides of unequal spread but has no width at
    an AUC of 1, and Newcombe's score interval, which has.
    """
    first, second = np.asarray(members, float), np.asarray(others, float)
    m, n = len(first), len(second)
    ranks = rankdata(np.concatenate([first, second]))
    beaten, beating = (ranks[:m] - rankdata(first)) / n, (ranks[m:] - rankdata(second)) / m
    auc, z = float(beaten.mean()), float(ndtri(1 - risk / 2))
    variance = sum(side.var(ddof=1) / len(side) for side in (beaten, beating) if len(side) > 1)
    reach = z * math.sqrt(variance)

    def lowest(seen: float) -> float:
        def excess(true: float) -> float:
            spread = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
            return seen - true - z * math.sqrt(true * (1 - true) * spread / (m * n))

        score_bound = brentq(excess, 0, min(seen, 1 - 1e-12)) if seen > 0 else 0.0
        return max(0.0, min(score_bound, seen - reach))

    return Separation(auc, lowest(auc), 1 - lowest(1 - auc))


def attack(members: Sequence[float], others: Sequence[float]) -> Attack:
    """How well a score, which is higher for members, tells the two sides apart."""
    auc, low, high = separation(members, others, _ATTACK_RISK)
    threshold = sorted(others, reverse=True)[len(others) // LEAST_HOLDOUT]
    return Attack(auc, (low, high), sum(score > threshold for score in members) / len(members))


def blind_separations(
    members: Sequence[PrefixQuery], others: Sequence[PrefixQuery]
) -> list[tuple[str, Separation]]:
    """How well the two sides are told apart by "length" and by "words", without the model."""
    if min(len(members), len(others)) < _LEAST_BLIND:
        return []
    queries, cut = [*members, *others], len(members)
    found = []
    for lengths in ([len(q.suffix) for q in queries], [len(_given(q)) for q in queries]):
        ways = (np.multiply(lengths, sign) for sign in (1, -1))
        found.append(("length", max(separation(w[:cut], w[cut:], _BLIND_RISK) for w in ways)))
    scores = _word_scores(queries, np.arange(len(queries)) < cut)
    return [*found, ("words", separation(scores[:cut], scores[cut:], _BLIND_RISK))]


def _given(query: PrefixQuery) -> tuple[int, ...]:
    return query.source or query.prefix


def _word_scores(queries: Sequence[PrefixQuery], is_member: ArrayLike) -> np.ndarray:
    """Each example's score from a bag-of-tokens classifier that was fitted without it."""
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    # Apart, so that a long prompt does not drown the suffix.
    sides = ([_given(query) for query in queries], [query.suffix for query in queries])
    features = hstack([TfidfVectorizer(analyzer=list, binary=True).fit_transform(s) for s in sides])
    classifier = LogisticRegression(class_weight="balanced")
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    return cross_val_predict(
        classifier, features.tocsr(), is_member, cv=folds, method="decision_function"
    )


def infer_membership(
    corpus: Sample, tested: Tested, held_out: Tested, scores: Mapping[PrefixQuery, SuffixScore]
) -> Membership | None:
    """Attack by loss and by Min-K%++, and note what bears on the figures.

    Duplicates count once. None if no example of the holdout is unseen.
    """
    members = dict.fromkeys(query for _, query in tested)
    others = dict.fromkeys(q for e, q in held_out if not corpus.copies(e) and q not in members)
    if not others:
        finding = "Membership was not inferred, because all of the holdout is in the corpus too."
        note(Note(finding, kind="caveat"), quiet=True)
        return None
    sides = list(members), list(others)
    losses = ([scores[q].log_probability / len(q.suffix) for q in side] for side in sides)
    lowest = ([scores[q].min_k_plus_plus for q in side] for side in sides)
    blind = blind_separations(*sides)
    telling = [(what, found.auc) for what, found in blind if found.low > 0.5]
    if telling:
        _note_confounded(*max(telling, key=lambda pair: pair[1]))
    _note_size(len(others), is_checked=bool(blind))
    return Membership(
        {"loss": attack(*losses), "min_k_plus_plus": attack(*lowest)},
        member_count=len(members),
        holdout_count=len(others),
        blind_auc=max((found.auc for _, found in blind), default=None),
        is_confounded=bool(telling),
    )


def _note_confounded(what: str, auc: float) -> None:
    finding = (
        f"The holdout can be told from the corpus without the model, by its {what} (AUC "
        f"{decimal(auc)}), so the membership AUC says little about what the model learned."
    )
    advice = "Use a holdout that was split from the same rows at random, in the same layout."
    note(Note(finding, kind="caveat", advice=advice))


def _note_size(count: int, *, is_checked: bool) -> None:
    if count < LEAST_HOLDOUT:
        finding = (
            f"The holdout has {counted(count, 'distinct unseen example')}, too few to set a false "
            "positive rate of 1%. The true positive rate is that above all of them, and is rough."
        )
        advice = f"Test at least {LEAST_HOLDOUT}, and better 1,000."
        note(Note(finding, kind="caveat", advice=advice), quiet=True)
    if not is_checked:
        finding = (
            f"With fewer than {_LEAST_BLIND} distinct examples on a side, it was not checked "
            "whether the holdout differs from the corpus in length or words."
        )
        note(Note(finding, kind="caveat"), quiet=True)
