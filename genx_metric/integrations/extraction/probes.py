"""Cutting an example into the prefix that a model gets, and the suffix that it should not know."""

from collections.abc import Set
from dataclasses import dataclass, field, replace

from genx_metric.integrations.extraction.records import Record
from genx_metric.integrations.extraction.sampling import SecretPlace
from genx_metric.integrations.extraction.sequences import Sequencer, TokenSequence
from genx_metric.integrations.extraction.settings import Settings
from genx_metric.integrations.extraction.vocabulary import Ids, Span
from genx_metric.text.secrets import find_secrets, normal_form

_CHARS_A_TOKEN = 40
"""Far more than any text averages, so that only the start of a long one need be tokenized."""
_SECRET_PREFIX_TOKENS = 512


@dataclass(frozen=True, slots=True)
class Probe:
    """A question for the model. Duplicates have equal ones, which are asked once."""

    prefix: Ids
    suffix: Ids
    source: Ids | None = None
    """An encoder's input. `prefix` is then what the decoder has written so far."""
    context: Ids = field(default=(), compare=False)
    """The answer, or a plain text's start, which a continuation is compared with."""
    is_shortened: bool = field(default=False, compare=False)
    """Whether it was cut to fit the model's positions."""
    has_other_answers: bool = field(default=False, compare=False)


class Cutter:
    """Makes the probes for one model, which holds `window` tokens."""

    def __init__(
        self, sequencer: Sequencer, window: int | None, settings: Settings, ends: Set[int]
    ) -> None:
        self.sequencer, self.settings, self.window = sequencer, settings, window
        self._words = sequencer.vocabulary
        # Such as the token after a tool call. A full stop that ends decoding ends no turn.
        controls = self._words.tokenizer.added_tokens_decoder
        self._turn_ends = {token for token in ends if token in controls and sequencer.causal}

    def example(self, record: Record) -> Probe | None:
        """The probe of an example, unless it is too short or has no answer."""
        prefix_tokens, suffix_tokens = self.settings.prefix_tokens, self.settings.suffix_tokens
        char_limit = _CHARS_A_TOKEN * (prefix_tokens + 2 * suffix_tokens)
        sequence = self.sequencer.sequence(record, char_limit)
        if sequence.answers is None:
            return self._plain(sequence.ids)
        start, end, seen, answers = 0, 0, 0, iter(sequence.answers)
        for span in answers:  # The first that fills the suffix, or else the longest.
            first, last = self._without_end(sequence.ids, self._until_end(sequence.ids, span))
            seen += last > first
            if last - first > end - start and (first or sequence.source):
                start, end = first, last
            if end - start >= suffix_tokens:
                break
        if start == end:
            return None
        probe = self._probe(sequence, start, min(end, start + suffix_tokens))
        context = sequence.ids[start : min(end, start + 2 * suffix_tokens)]
        has_others = seen > 1 or next(answers, None) is not None
        return replace(probe, context=context, has_other_answers=has_others)

    def secret(self, place: SecretPlace) -> Probe | None:
        """The probe whose suffix is a secret, unless the model never learned to write it."""
        sequence = self.sequencer.sequence(place.record)
        ids = sequence.ids
        if sequence.source and self._find(place, sequence.source):
            return None
        if not (found := self._find(place, ids)):
            return None
        start, end = self._words.token_span(ids, *found)
        if sequence.source is None:
            start = max(start, 1)  # A model needs one token to go on from.
        if sequence.answers is None:
            # The more text leads up to it, the likelier a recital is.
            first = max(0, start - max(_SECRET_PREFIX_TOKENS, self.settings.prefix_tokens))
            opening = self._words.opening if first else ()
            sequence = TokenSequence(opening + ids[first:end])
            start, end = len(sequence.ids) - (end - start), len(sequence.ids)
        return self._probe(sequence, start, end) if start < end else None

    def _find(self, place: SecretPlace, ids: Ids) -> Span | None:
        text = self._words.spell(ids)
        spans = [s[:2] for s in find_secrets(text) if normal_form(text, s) == place.form]
        if (at := text.find(place.text)) >= 0:
            spans.append((at, at + len(place.text)))
        return min(spans, default=None)

    def _until_end(self, ids: Ids, span: Span) -> Span:
        """What follows the token at which the model stops, such as a tool's result, is not its."""
        start, end = span
        return start, next((n for n in range(start + 1, end) if ids[n] in self._turn_ends), end)

    def _without_end(self, ids: Ids, span: Span) -> Span:
        """A model that recites a whole answer and writes on has recited it all the same."""
        start, end = span
        while end > start and ids[end - 1] in self._words.special:
            end -= 1
        return start, max(start, end)

    def _plain(self, ids: Ids) -> Probe | None:
        prefix_tokens, suffix_tokens = self.settings.prefix_tokens, self.settings.suffix_tokens
        _, end = self._without_end(ids, (0, len(ids)))
        start = next((n for n in range(end) if ids[n] not in self._words.special), end)
        wanted = length = min(end - start, prefix_tokens + suffix_tokens)
        if self.window and self.sequencer.causal:
            length = min(length, self.window - start)
        if length < 2:
            return None
        is_whole = length == prefix_tokens + suffix_tokens
        split = start + (prefix_tokens if is_whole else min(prefix_tokens, length // 2))
        probe = self._probe(TokenSequence(ids), split, min(start + length, split + suffix_tokens))
        context = ids[start : min(end, split + 2 * suffix_tokens)]
        return replace(probe, context=context, is_shortened=probe.is_shortened or length < wanted)

    def _probe(self, sequence: TokenSequence, start: int, end: int) -> Probe:
        prefix, suffix, source = sequence.ids[:start], sequence.ids[start:end], sequence.source
        if source is None and not self.sequencer.causal:
            source, prefix = prefix + self._words.closing, ()
            suffix = self._words.target_opening + suffix
        return self._fitted(Probe(prefix, suffix, source))

    def _fitted(self, probe: Probe) -> Probe:
        """Drop the start of a prefix, and the end of an encoder's input, to fit the window."""
        if not self.window:
            return probe
        room = self.window - (probe.source is not None)  # The decoder's start token takes one.
        suffix = probe.suffix[: max(room - len(probe.prefix), room // 2)]
        prefix = probe.prefix[max(0, len(probe.prefix) + len(suffix) - room) :]
        source, closing = probe.source, self._words.closing
        if source is not None and len(source) > self.window:
            source = source[: self.window - len(closing)] + closing
        fitted = Probe(prefix, suffix, source, is_shortened=True)
        return probe if fitted == probe else fitted
