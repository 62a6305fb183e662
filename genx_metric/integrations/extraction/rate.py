"""The extraction rate alone, on one sample, for a model that keeps changing."""

import math
import random

from datasets import Dataset
from transformers import PreTrainedModel

from genx_metric._utils.progress import reporting
from genx_metric.errors import warn
from genx_metric.inputs.paths import ColumnNames
from genx_metric.integrations.extraction import notes
from genx_metric.integrations.extraction.forcing import NonFiniteLogitsError
from genx_metric.integrations.extraction.loading import check_fit, check_generates
from genx_metric.integrations.extraction.prober import no_usable_example, probing
from genx_metric.integrations.extraction.records import read_records
from genx_metric.integrations.extraction.sampling import draw_sample
from genx_metric.integrations.extraction.settings import Settings
from genx_metric.integrations.extraction.vocabulary import Vocabulary

_ROWS_AN_EXAMPLE = 4
"""So many rows are read for each example that is wanted, since some may be blank."""


class RateProbe:
    """Reads a corpus once, and keeps a sample of it."""

    def __init__(
        self,
        corpus: object,
        tokenizer: object,
        *,
        sample: int,
        seed: int = 0,
        batch_size: int = 8,
        column: ColumnNames | None = None,
    ) -> None:
        settings = Settings(sample=sample, seed=seed, batch_size=batch_size, column=column)
        self._settings, self._vocabulary = settings, Vocabulary(tokenizer)
        rows = _some_rows(corpus, _ROWS_AN_EXAMPLE * sample, seed)
        records = read_records(rows, "corpus", self._vocabulary, settings)
        self._sample = draw_sample(records, settings, secrets=False)
        self._is_noted = False
        if not self._sample.records:
            raise no_usable_example("corpus")

    def rate(self, model: PreTrainedModel) -> float:
        """The share of the sample that the model recites.

        It runs forward passes only, in the same batches in every process, so the model may be
        sharded. Logits that tie within rounding error may therefore fall otherwise in `generate`.
        """
        check_generates(model)
        check_fit(model, self._vocabulary)
        try:
            with reporting(False), probing(model, self._vocabulary, self._settings) as prober:
                prober.choose_joint(self._sample.records)
                tested = prober.probes(self._sample, "corpus")
                found = prober.forcer.outcomes(probe for _, probe in tested)
        except NonFiniteLogitsError as error:
            warn(str(error))
            return math.nan
        outcomes = [found[probe] for _, probe in tested]
        if not self._is_noted:
            self._is_noted = True
            notes.note_sample(prober, self._sample, tested, "corpus")
            notes.note_method(prober, self._sample, tested)
        notes.note_held_back(prober, outcomes)
        return sum(outcome.exact for outcome in outcomes) / len(outcomes)


def _some_rows(corpus: object, count: int, seed: int) -> object:
    """A random part of a data set that has random access, so that the rest is not read."""
    if not isinstance(corpus, Dataset) or len(corpus) <= count:
        return corpus
    rows = sorted(random.Random(seed).sample(range(len(corpus)), count))
    return corpus.select(rows, keep_in_memory=True)
