"""A corpus, a baseline and options, prepared once for many rounds of predictions."""

from collections.abc import Iterator, Mapping
from typing import Any

from genx_metric._utils.progress import reporting
from genx_metric.api.analysis import score_baseline, score_batch
from genx_metric.api.batch import read_baseline, read_batch
from genx_metric.api.index import Index
from genx_metric.config import Options
from genx_metric.errors import InputError
from genx_metric.index.cache import resolve_index
from genx_metric.inputs import Document
from genx_metric.results.documents import Baseline
from genx_metric.results.report import Report

_INPUTS = ("corpus", "baseline")
_SUGGESTED = ("predictions", "references", "prompts", *_INPUTS)
_INDEX_OPTIONS = {"corpus", "column", "id_column", "encoder", "language", "device", "sketch"}


class Scorer:
    """`analyze` with its keywords bound, which keeps the index and the baseline between calls."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        # An iterator could not be read again when a later call changes an option.
        self._given = {
            name: list(value) if name in _INPUTS and isinstance(value, Iterator) else value
            for name, value in given.items()
        }
        self._options = self.options_with({})
        self._index: Index | None = None
        self._baselines: dict[tuple[Any, ...], Baseline | None] = {}
        # While the last index is alive, a call that passes the same corpus finds it in memory.
        self._keep_alive: list[Index] = []

    def options_with(self, changes: Mapping[str, Any]) -> Options:
        """The bound options, with some changed."""
        given = {**self._given, **changes}
        return Options.parse({k: v for k, v in given.items() if k not in _INPUTS}, _SUGGESTED)

    def with_options(self, changes: Mapping[str, Any]) -> "Scorer":
        """A scorer for one call. It shares whatever the changes leave valid."""
        changes = {k: v for k, v in changes.items() if not (k in _INPUTS and v is None)}
        if not changes:
            return self
        changed = Scorer({**self._given, **changes})
        if not _INDEX_OPTIONS & changes.keys():
            changed._index = self._index
            if "baseline" not in changes:
                changed._baselines = self._baselines
        changed._keep_alive = self._keep_alive
        return changed

    def require_corpus(self) -> None:
        """Fail now if the chosen scores need a corpus and none is bound."""
        if self._options.needs_corpus and self._given.get("corpus") is None:
            raise InputError(
                "GenX needs the training texts to compare the generations with. Pass "
                'corpus=train_texts, or metrics=["bleu", "rouge", "meteor"] for those alone.'
            )

    def prepare(self) -> None:
        """Do the long work now if there is a corpus, so that a fault shows before training."""
        if self._given.get("corpus") is not None:
            with reporting(self._options.progress):
                self._prepared()

    def score(self, predictions: Any, references: Any = None, prompts: Any = None) -> Report:
        """The report for one round."""
        batch = read_batch(predictions, references, prompts, self._options)
        with reporting(self._options.progress):
            return score_batch(batch, *self._prepared(), self._options)

    def _prepared(self) -> tuple[Index | None, Baseline | None]:
        options = self._options
        if not options.needs_corpus:
            return None, None
        human = None
        if self._index is None:
            # Read first, so that a bad baseline shows before the long build.
            human = self._read_baseline()
            self._index = resolve_index(self._given.get("corpus"), options)
            self._keep_alive[:] = [self._index]
        # The fingerprint changes when documents are added to the caller's own index.
        key = (self._index._corpus.fingerprint, self._index._baseline_key(options))
        if key not in self._baselines:
            human = human or self._read_baseline()
            self._baselines[key] = score_baseline(self._index, human, options)
        return self._index, self._baselines[key]

    def _read_baseline(self) -> list[Document] | None:
        return read_baseline(self._given.get("baseline"), self._options.column)
