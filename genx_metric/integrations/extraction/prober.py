"""A model made ready for probing, and left afterwards as it was."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from transformers import PreTrainedModel

from genx_metric.errors import InputError
from genx_metric.integrations.extraction.decoding import Greedy
from genx_metric.integrations.extraction.forcing import Forcer
from genx_metric.integrations.extraction.probes import Cutter, Probe
from genx_metric.integrations.extraction.records import Record
from genx_metric.integrations.extraction.sampling import Sample
from genx_metric.integrations.extraction.sequences import Joint, Sequencer
from genx_metric.integrations.extraction.settings import Settings
from genx_metric.integrations.extraction.vocabulary import Vocabulary
from genx_metric.integrations.trainer.generation import context_length
from genx_metric.integrations.trainer.isolation import evaluating, own_randomness
from genx_metric.integrations.trainer.sharding import compute_device

_TRIAL_ROWS, _TRIAL_TOKENS = 4, 12
_CLEAR_LEAD = 1.0
"""In nats an answer. A smaller lead over the usual way of joining may be chance."""


class Prober:
    """The parts that work on one model."""

    def __init__(self, model: PreTrainedModel, vocabulary: Vocabulary, settings: Settings) -> None:
        self.vocabulary, self.settings = vocabulary, settings
        self.greedy = Greedy(model, vocabulary)
        self.forcer = Forcer(model, self.greedy, settings.batch_size)
        self.sequencer = Sequencer(vocabulary, causal=self.greedy.causal)
        self.cutter = Cutter(
            self.sequencer, context_length(model), settings, self.greedy.end_tokens
        )

    def probes(self, sample: Sample, what: str) -> list[tuple[Record, Probe]]:
        """Each usable example of a sample, with its probe."""
        usable = [(r, probe) for r in sample.records if (probe := self.cutter.example(r))]
        if not usable:
            raise no_usable_example(what)
        return usable

    def choose_joint(self, records: Sequence[Record]) -> None:
        """Join prompts and answers in the way that the model finds likeliest.

        Such rows do not say how they were joined in training, and another way can hide a recital.
        """
        sequencer = self.sequencer
        paired = {pair: r for r in records if (pair := sequencer.pair_of(r)) and pair.answer}
        if not (paired and sequencer.causal):
            return
        chat: list[Joint] = [None] * self.vocabulary.has_template
        plain: list[Joint] = ["\n\n", "\n", " "]
        joints = ["", *chat, *plain] if next(iter(paired)).is_literal else [*chat, *plain, ""]
        trial = list(paired.values())[:_TRIAL_ROWS]
        scores = [self._likelihood(trial, joint) for joint in joints]
        scores[0] += _CLEAR_LEAD * len(trial)
        sequencer.joint = joints[scores.index(max(scores))]

    def _likelihood(self, records: Sequence[Record], joint: Joint) -> float:
        self.sequencer.joint = joint
        starts = []
        for record in records:
            if probe := self.cutter.example(record):
                starts.append(replace(probe, suffix=probe.suffix[:_TRIAL_TOKENS]))
        outcomes = self.forcer.outcomes(starts)
        return sum(outcomes[probe].log_probability for probe in starts)


@contextmanager
def probing(model: PreTrainedModel, vocabulary: Vocabulary, settings: Settings) -> Iterator[Prober]:
    """A prober for the block. The model's modes and the random states are put back after it."""
    with own_randomness(compute_device(model)), evaluating(model), torch.no_grad():
        try:
            yield Prober(model, vocabulary, settings)
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"The device has too little memory for batches of {settings.batch_size}. Pass a "
                "smaller batch_size (--batch-size)."
            ) from error


def no_usable_example(what: str) -> InputError:
    """The error for a corpus or holdout of which nothing can be asked."""
    return InputError(
        f"The {what} has no usable example. A text needs two tokens or more, a chat an "
        "assistant's turn after a prompt, and an instruction its answer. Check the rows, and name "
        "their columns with `column` (--column)."
    )
