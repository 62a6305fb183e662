"""Judging predictions against a `CorpusView`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView
from genx_metric.detection.measures import novelty
from genx_metric.detection.own_input import OwnInput
from genx_metric.detection.quoting import Quoter, unscored
from genx_metric.detection.reasons import TextReason
from genx_metric.detection.sources import collect_sources
from genx_metric.detection.verdicts import judge
from genx_metric.inputs import Document
from genx_metric.results.documents import Baseline, ScoredDocument, Source
from genx_metric.text.sentences import SplitText


class Detection(NamedTuple):
    """Some texts with their scores and verdicts, and what a report needs beside them."""

    documents: list[ScoredDocument]
    sources: dict[int, Source]
    """The corpus documents to quote, by row."""
    novelty: dict[int, float]
    within_baseline_count: int
    """How many texts are no copies only because the baseline has raised a cutoff."""


def detect(
    view: CorpusView,
    given: Sequence[Document],
    texts: Sequence[SplitText],
    options: Options,
    baseline: Baseline | None = None,
    prompts: Sequence[str] | None = None,
    inputs: Sequence[OwnInput | None] | None = None,
) -> Detection:
    """Match, judge and score each text."""
    quoter, documents, verdicts, depths = Quoter(view, options), [], [], []
    own_inputs: Sequence[OwnInput | None] = inputs or [None] * len(texts)
    contexts = zip(prompts or [""] * len(texts), own_inputs, strict=True)
    rows = zip(given, texts, view.match(texts), contexts, strict=True)
    with step("Judging", len(texts), "documents") as advance:
        for document, text, match, context in rows:
            depths.append(match.depths)
            if match.sentences:
                verdicts.append(judge(match, view, options, baseline, *context))
                found = quoter.document(document.id, text, match, verdicts[-1])
            else:
                found = unscored(document.id, text)
            documents.append(replace(found, fields=document.fields, ignored=document.ignored))
            advance(1)
    sources = collect_sources(view, documents, verdicts, options.k)
    within_baseline = sum(verdict.why.kind is TextReason.WITHIN_BASELINE for verdict in verdicts)
    return Detection(documents, sources, novelty(depths), within_baseline)
