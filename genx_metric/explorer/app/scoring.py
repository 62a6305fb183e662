"""The work of a job that scores predictions."""

from genx_metric._utils.progress import reporting
from genx_metric.api.analysis import analyze
from genx_metric.api.index import Index, open_corpus
from genx_metric.config.options import Options
from genx_metric.explorer.app.jobs import Job
from genx_metric.explorer.app.request import ScoreRequest, Texts
from genx_metric.explorer.app.results import Finding
from genx_metric.explorer.app.sources import Source
from genx_metric.explorer.app.visitors import Visitor


def score(request: ScoreRequest, texts: Texts, visitor: Visitor, job: Job) -> Finding:
    """Index the corpus unless the visitor has that index, and score the predictions."""
    with reporting(job.progress("Indexing the corpus")):
        index = _index(request, texts, visitor)
    report = analyze(
        texts.predictions,
        index,
        texts.references,
        baseline=texts.baseline,
        **request.settings.scoring | {"cache": False, "progress": job.progress("Scoring")},
    )
    corpus = request.corpus.name("corpus") if request.corpus else "the demo's corpus"
    name = request.predictions.against(corpus, request.noun)
    details = [f"{len(index):,} document{'s' * (len(index) != 1)}"]
    details += [
        f"{role}: {_origin(source, request.predictions, role)}"
        for role, source in (("references", request.references), ("baseline", request.baseline))
        if source
    ]
    return Finding(report, name, f"{name} ({'; '.join(details)})")


def _origin(source: Source, predictions: Source, role: str) -> str:
    if source.is_pasted:
        return "pasted"
    return "the same file" if source.content == predictions.content else source.name(role)


def _index(request: ScoreRequest, texts: Texts, visitor: Visitor) -> Index:
    settings = request.settings
    if texts.corpus is None:  # The demo's corpus is public, so it may be cached on disk.
        turns = settings.turns or "all"
        options = Options(encoder=settings.encoder, language=settings.language, turns=turns)
        return Index(open_corpus(list(request.demo_files), options))
    if (index := visitor.indexes.get(texts.index_key)) is None:
        visitor.indexes = {}
        options = Options(encoder=settings.encoder, language=settings.language, cache=False)
        index = Index(open_corpus(texts.corpus, options))
        visitor.indexes = {texts.index_key: index}
    return index
