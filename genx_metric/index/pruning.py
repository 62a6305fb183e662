"""Pruning the corpus documents that share boilerplate, so that judging need not visit them all."""

from collections.abc import Collection, Sequence

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.words import Allowed, WordIndex

_MANY = 256

Group = Sequence[int] | Integers


def as_group(rows: Collection[int]) -> list[int] | Integers:
    """Rows in the form that `prune_equivalent_sources` reads fastest."""
    return np.array([*rows]) if len(rows) > _MANY else [*rows]


def prune_equivalent_sources(
    groups: Sequence[Group], allowed: Allowed, words: WordIndex, limits: Thresholds
) -> list[list[int]]:
    """The allowed documents of some sorted groups, without those that can change no verdict.

    Documents that are in just the same groups are alike to every rule. Of many such, it is
    enough to keep the first by row, enough to be common, and the first few by their words.
    """
    if max(map(len, groups)) <= _MANY:
        if allowed is None:
            return [list(group) for group in groups]
        return [[row for row in group if allowed[row]] for group in groups]
    arrays = [np.asarray(group, np.int64) for group in groups]
    arrays = arrays if allowed is None else [rows[allowed[rows]] for rows in arrays]
    rows = np.sort(np.concatenate(arrays), kind="stable")
    rows = rows[np.diff(rows, prepend=-1) > 0]
    members = [rows.searchsorted(own) for own in arrays]
    kinds, kept = np.zeros(len(rows), np.uint64), np.ones(len(rows), bool)
    marks = np.random.default_rng(0).integers(1, 2**63, len(groups), np.uint64)
    for own, mark in zip(members, marks, strict=True):
        kinds[own] += mark
    order = np.argsort(kinds, kind="stable")
    starts = np.flatnonzero(np.diff(kinds[order], prepend=np.uint64(0), append=np.uint64(0)))
    for number in np.flatnonzero(np.diff(starts) > _MANY):
        alike = order[starts[number] : starts[number + 1]]
        kept[alike[limits.common_above + 1 :]] = False
        kept[
            rows.searchsorted(
                words.first_by_words(
                    rows[alike], max(limits.sources_compared, limits.code_sources_compared)
                )
            )
        ] = True
    return [rows[own[kept[own]]].tolist() for own in members]
