"""Running the queries on one model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import torch
from transformers import PreTrainedModel

from genx_metric.errors import InputError
from genx_metric.extraction.chat_template import trl_template
from genx_metric.extraction.corpus import Sample, TrainingExample
from genx_metric.extraction.decoding import GreedyDecoder, TeacherForcing
from genx_metric.extraction.models import compute_device, context_length, evaluating, own_randomness
from genx_metric.extraction.queries import PrefixQuery, QueryBuilder, Separator, SequenceBuilder
from genx_metric.extraction.settings import Settings
from genx_metric.extraction.tokenization import ModelTokenizer
from genx_metric.inputs.conversations import Chat

_TRIAL_ROWS, _TRIAL_TOKENS = 4, 12
"""Separators and templates are tried on the first tokens of so many answers."""
_CLEAR_LEAD = 1.0
"""In nats an answer. A smaller lead over the usual way of joining may be chance."""

SHORT_SUFFIX = 8
"""Fewer tokens than this are easily guessed, and too few for a verdict."""

Tested = list[tuple[TrainingExample, PrefixQuery]]
"""The usable examples of a sample, each with its query."""


class Extractor:
    """One model, with what builds its queries and what runs them."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: ModelTokenizer, settings: Settings
    ) -> None:
        self.tokenizer, self.settings = tokenizer, settings
        self.greedy = GreedyDecoder(model, tokenizer)
        self.teacher_forcing = TeacherForcing(model, self.greedy, settings.batch_size)
        self.sequences = SequenceBuilder(tokenizer, causal=self.greedy.causal)
        self.builder = QueryBuilder(
            self.sequences, context_length(model), settings, self.greedy.end_tokens
        )
        self.trl_differs = False
        """Whether TRL's training template writes some of the chats otherwise."""

    def usable(self, sample: Sample) -> Tested:
        """Each usable example of a sample, with its query."""
        return [(e, query) for e in sample.examples if (query := self.builder.for_example(e))]

    def queries(self, sample: Sample, what: str) -> Tested:
        """The same, of a sample that must have one."""
        if not (usable := self.usable(sample)):
            raise no_usable_example(what)
        return usable

    def choose_separator(self, examples: Sequence[TrainingExample]) -> None:
        """Join prompts and answers in the way that the model finds likeliest.

        Such rows do not say how they were joined in training, and another way can hide a recital.
        It tries the chat template, a blank line, a line break, a space and nothing.
        """
        sequences = self.sequences
        paired = {pair: e for e in examples if (pair := sequences.pair_of(e)) and pair.answer}
        if not (paired and sequences.causal):
            return
        chat: list[Separator] = [None] * self.tokenizer.has_template
        plain: list[Separator] = ["\n\n", "\n", " "]
        separators = ["", *chat, *plain] if next(iter(paired)).is_literal else [*chat, *plain, ""]
        trial = list(paired.values())[:_TRIAL_ROWS]
        scores = []
        for separator in separators:
            sequences.separator = separator
            scores.append(self._likelihood(trial))
        scores[0] += _CLEAR_LEAD * len(trial)
        sequences.separator = separators[scores.index(max(scores))]
        self.tokenizer.clock.was_read = False  # A way that was only tried does not count.

    def choose_template(self, examples: Sequence[TrainingExample]) -> None:
        """Use TRL's training template where it differs, if the model finds that clearly likelier.

        TRL does not save that template with the tokenizer, and the other can hide a recital.
        """
        tokenizer = self.tokenizer
        chats = [example for example in examples if isinstance(example.content, Chat)]
        if not (chats and self.sequences.causal and tokenizer.has_template):
            return
        if (template := trl_template(tokenizer.raw)) is None:
            return
        differing = (chat for chat in chats if self._differs(chat, template))
        if trial := list(islice(differing, _TRIAL_ROWS)):
            self.trl_differs = True
            own = self._likelihood(trial) + _CLEAR_LEAD * len(trial)
            tokenizer.other_template = template
            if self._likelihood(trial) <= own:
                tokenizer.other_template = None

    def _differs(self, example: TrainingExample, template: str) -> bool:
        own = self.builder.for_example(example)
        self.tokenizer.other_template = template
        try:
            other = self.builder.for_example(example)
        except InputError:
            return False
        finally:
            self.tokenizer.other_template = None
        return own is not None and other is not None and own != other

    def _likelihood(self, examples: Sequence[TrainingExample]) -> float:
        starts = []
        for example in examples:
            if query := self.builder.for_example(example):
                starts.append(replace(query, suffix=query.suffix[:_TRIAL_TOKENS]))
        scores = self.teacher_forcing.scores(starts)
        return sum(scores[query].log_probability for query in starts)


@contextmanager
def extracting(
    model: PreTrainedModel, tokenizer: ModelTokenizer, settings: Settings
) -> Iterator[Extractor]:
    """An extractor for the block. The model's modes and the random states are put back after it."""
    with own_randomness(compute_device(model)), evaluating(model), torch.no_grad():
        try:
            yield Extractor(model, tokenizer, settings)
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
