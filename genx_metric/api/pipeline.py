"""The one pipeline, behind `analyze`, the `evaluate` module, the callback and `compare`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from genx_metric._utils.cores import core_count, limit_cores
from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import reporting
from genx_metric.api.index import NO_CORPUS, Index
from genx_metric.api.prepared import PreparedCorpus
from genx_metric.api.reading import PredictionBatch, decoded_batch, read_batch
from genx_metric.api.scanned import Expected, open_source
from genx_metric.config.options import Job, Options, signature
from genx_metric.detection.documents import caveats, detect
from genx_metric.detection.own_input import OwnInput
from genx_metric.encoders.default import script_note
from genx_metric.errors import InputError
from genx_metric.index.storage import is_index_folder
from genx_metric.index.view import IndexView
from genx_metric.reference import score_references
from genx_metric.reference.bleu import bleu_script_note
from genx_metric.results.documents import ScoredDocument
from genx_metric.results.report import Report
from genx_metric.results.scores import COPY_SCORES
from genx_metric.text.secret_patterns import masking

_INPUTS = ("corpus", "baseline")
_NOT_SCANNED = Note(
    "The corpus is an index, which gives all that a scan would, so it is not scanned.", kind="run"
)


class Given(NamedTuple):
    """One set of predictions and what goes with each, as a caller passed them."""

    predictions: object
    references: object = None
    prompts: object = None
    inputs: object = None


class Pipeline:
    """Scores sets of predictions, keeping the index and the baseline from one to the next."""

    def __init__(
        self, keywords: Mapping[str, Any], *, once: bool = False, job: Job = "score"
    ) -> None:
        # An iterator could not be read again when a later call changes an option.
        self._keywords = {
            name: list(v) if name in _INPUTS and isinstance(v, Iterator) and not once else v
            for name, v in keywords.items()
        }
        self.options = Options.parse({k: v for k, v in keywords.items() if k not in _INPUTS}, job)
        corpus = self._keywords.get("corpus")
        if self.options.search == "scan" and (isinstance(corpus, Index) or is_index_folder(corpus)):
            note(_NOT_SCANNED)
            self.options = replace(self.options, search="auto", workers=None, ray=None)
        self._corpus = PreparedCorpus(*map(self._keywords.get, _INPUTS))

    def run(
        self,
        predictions: object,
        references: object = None,
        prompts: object = None,
        embeddings: object = None,
        inputs: object = None,
    ) -> Report:
        """Read the predictions, compare them with the corpus and the references, and report."""
        return self._score(*self._read(Given(predictions, references, prompts, inputs)), embeddings)

    def run_together(self, sets: Sequence[Given]) -> list[Report]:
        """A report for each set. A scan reads the corpus once for all, and then serves no other."""
        batches = [*map(self._read, sets)]
        if batches and self.options.needs_corpus:
            documents = [document for batch, _ in batches for document in batch.documents]
            prompts = [
                p for batch, _ in batches for p in batch.prompts or [""] * len(batch.documents)
            ]
            with self._working():
                self._corpus.expect(self.options, Expected(documents, prompts))
        return [self._score(batch, notes) for batch, notes in batches]

    @contextmanager
    def _working(self) -> Iterator[None]:
        cores = None if self.options.ray else self.options.workers
        limit = limit_cores(min(cores, core_count())) if cores else nullcontext()
        with reporting(self.options.progress), limit, masking(self.options.secret_patterns):
            yield

    def _read(self, given: Given) -> tuple[PredictionBatch, list[Note]]:
        with reporting(self.options.progress), collecting_notes() as notes:
            return read_batch(*given[:3], self.options, given.inputs), notes

    def _score(
        self, batch: PredictionBatch, earlier: list[Note], embeddings: object = None
    ) -> Report:
        options, written = self.options, [document.text for document in batch.documents]
        with self._working(), collecting_notes(inherit=False) as notes:
            notes += earlier
            if options.needs_corpus and options.job == "score" and self.is_decoded():
                batch = decoded_batch(batch, options)
            if options.needs_corpus:
                report, language = self._against_corpus(batch, embeddings)
            else:
                documents = tuple(
                    ScoredDocument(d.id, d.text, fields=d.fields) for d in batch.documents
                )
                report, language = Report({}, signature({}), documents, {}), options.language
            if batch.inputs:
                described = map(OwnInput.describe, batch.inputs, report.documents)
                report = replace(report, documents=tuple(described))
                report = replace(report, signature=f"{report.signature}|inputs:{options.min_span}")
            for name in options.chosen_copy_scores(with_inputs=bool(batch.inputs)):
                report.scores[name] = COPY_SCORES[name].compute(report.documents, report.baseline)
            if batch.prompts:
                rows = zip(report.documents, batch.prompts, strict=True)
                report = replace(report, documents=tuple(replace(d, prompt=p) for d, p in rows))
            if batch.references and options.reference_metrics:
                report = _with_references(
                    report, written, batch.references, options, language or "en"
                )
        patterns = {"secret_patterns": options.secret_patterns} if options.secret_patterns else {}
        return replace(report, notes=tuple(notes), options={**report.options, **patterns})

    def _against_corpus(
        self, batch: PredictionBatch, embeddings: object
    ) -> tuple[Report, str | None]:
        options = self.options
        view, baseline = self._corpus.open(
            options, Expected(batch.documents, batch.prompts), embeddings
        )
        texts = view.split_all(batch.documents)
        found = detect(view, batch.documents, texts, options, baseline, batch.prompts, batch.inputs)
        documents, sources = found.documents, found.sources
        if options.search == "scan":
            documents = [replace(d, distinctiveness=None, diversity=None) for d in documents]
        view.note_sources(sources)
        script = script_note(view.encoder_info, [text.text for text in texts])
        for message in filter(None, [*caveats(found, baseline, options), script]):
            note(message)
        settings = {"k": options.k, **options.matching, "partial": options.partial}
        settings |= {"baseline": baseline.origin} if baseline else {}
        settings |= {"reasoning": "drop"} if options.reasoning == "drop" else {}
        signed = signature(view.identity | settings)
        report = Report({}, signed, tuple(documents), settings, sources, found.novelty, baseline)
        return report, view.language

    def with_keywords(self, changes: Mapping[str, object]) -> "Pipeline":
        """A pipeline for one call. It shares whatever the changes leave valid."""
        changes = {k: v for k, v in changes.items() if not (k in _INPUTS and v is None)}
        if not changes:
            return self
        changed = Pipeline({**self._keywords, **changes}, job=self.options.job)
        changed._corpus.inherit(self._corpus, changes)
        return changed

    def is_decoded(self) -> bool:
        """Whether the corpus's escapes and HTML are decoded, so that those of queries must be."""
        return self._corpus.is_decoded(self.options)

    def require_corpus(self) -> None:
        """Fail now if the chosen scores need a corpus and none is bound."""
        if self.options.needs_corpus and self._keywords.get("corpus") is None:
            raise InputError(NO_CORPUS)

    def index(self) -> IndexView | None:
        """The indexed corpus. None if it is scanned."""
        if self.options.search == "scan":
            return None
        with self._working():
            return self._corpus.open_index(self.options)[0]

    def prepare(self) -> None:
        """Do the long work now if there is a corpus, so that a fault shows before training."""
        if self.options.needs_corpus and (corpus := self._keywords.get("corpus")) is not None:
            if self.options.search == "scan":  # Its work needs the predictions.
                open_source(corpus, self.options)
            else:
                self.index()


def _with_references(
    report: Report, texts: list[str], gold: list[list[str]], options: Options, language: str
) -> Report:
    settings = {"style": options.style, "bleu_tokenizer": options.bleu_tokenizer}
    keywords = options.evaluate_keywords
    metrics = options.reference_metrics
    found = score_references(
        texts, gold, metrics=metrics, language=language, keywords=keywords, **settings
    )
    everything = chain(texts, *gold) if "bleu" in metrics and not keywords.tokenizer else ()
    if message := bleu_script_note(everything, options.bleu_tokenizer):
        note(message)
    settings |= keywords.changed
    rows = zip(report.documents, gold, found.documents, strict=True)
    return replace(
        report,
        scores=report.scores | found.corpus,
        signature=report.signature + "".join(f"|{k}:{v}" for k, v in settings.items()),
        documents=tuple(replace(d, references=tuple(r), reference_scores=s) for d, r, s in rows),
        options={**report.options, **settings},
    )
