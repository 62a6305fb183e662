"""Pruning the corpus documents that share boilerplate, so that judging need not visit them all."""

from collections.abc import Collection, Sequence

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, ranges
from genx_metric.backends.base import Hit, TiedHits
from genx_metric.config.thresholds import Thresholds
from genx_metric.corpus.view import Run
from genx_metric.corpus.words import Allowed, WordIndex

_MANY = 256
_FIRST_SOURCES = 16
"""Of the documents that have a run or a near sentence, a verdict names one of the first."""

Group = Sequence[int] | Integers


def as_group(rows: Collection[int]) -> list[int] | Integers:
    """Rows in the form that `prune_equivalent_sources` reads fastest."""
    return np.array([*rows]) if len(rows) > _MANY else [*rows]


def prune_ties(
    ties: Sequence[list[Hit]], runs: Sequence[Run], arrays: Arrays, allowed: Allowed
) -> list[list[Hit]]:
    """For each sentence of a text, those of its unlisted ties that can change its sources.

    `ties` has each sentence's `TiedHits`, or else its hits that tie. Documents that tie for
    just the same sentences are alike to the minimum cover, so the first of them stands for all.
    """
    offsets, places = arrays["sentence_place_offsets"], arrays["places"]

    def containing_rows(sentences: Integers) -> tuple[Integers, Integers]:
        which, at = ranges(offsets[sentences], offsets[sentences + 1])
        rows = places[arrays["sentence_places"][at], 1]
        kept = slice(None) if allowed is None else allowed[rows]
        return sentences[which][kept], rows[kept]

    listed = [containing_rows(np.array([hit.sentence for hit in own], np.int64)) for own in ties]
    tie_sets = {id(own.ties): own.ties for own in ties if isinstance(own, TiedHits)}
    in_ties = {key: containing_rows(sentences) for key, sentences in tie_sets.items()}
    groups = [rows for _, rows in (*listed, *in_ties.values())]
    kinds = np.zeros(len(arrays["presplit"]), np.uint64)
    marks = np.random.default_rng(0).integers(1, 2**63, len(groups), np.uint64)
    for rows, mark in zip(groups, marks, strict=True):
        kinds[rows] += mark
    rows, chosen = np.flatnonzero(kinds), np.zeros(len(kinds), bool)
    chosen[rows[np.unique(kinds[rows], return_index=True)[1]]] = True
    chosen[[row for run in runs for row in run.documents[:_FIRST_SOURCES]]] = True
    chosen[[row for _, own in listed for row in own[:_FIRST_SOURCES]]] = True
    needed = {key: set(found[chosen[rows]].tolist()) for key, (found, rows) in in_ties.items()}
    return [
        [
            Hit(own[-1].distance, row)
            for row in sorted(needed[id(own.ties)].difference(hit.sentence for hit in own))
        ]
        if isinstance(own, TiedHits)
        else []
        for own in ties
    ]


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
