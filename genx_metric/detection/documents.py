"""Judging predictions against a `CorpusView`."""

from collections.abc import Sequence
from dataclasses import replace

from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView
from genx_metric.detection.measures import novelty
from genx_metric.detection.own_input import OwnInput
from genx_metric.detection.quoting import Quoter, unscored
from genx_metric.detection.sources import collect_sources
from genx_metric.detection.verdicts import judge
from genx_metric.inputs import Document
from genx_metric.results.documents import Baseline, ScoredDocument, Source
from genx_metric.text.sentences import SplitText


def detect(
    view: CorpusView,
    given: Sequence[Document],
    texts: Sequence[SplitText],
    options: Options,
    baseline: Baseline | None = None,
    prompts: Sequence[str] | None = None,
    inputs: Sequence[OwnInput | None] | None = None,
) -> tuple[list[ScoredDocument], dict[int, Source], dict[int, float]]:
    """Each text with its scores and verdicts, the sources to quote, and the n-gram novelty."""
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
    return documents, collect_sources(view, documents, verdicts, options.k), novelty(depths)
