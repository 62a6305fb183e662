"""Cutting an example into the prefix that a model gets, and the suffix that it should not know.

`SequenceBuilder` tokenizes an example as training did, and finds its answers. `QueryBuilder` cuts:

- a plain text after `prefix_tokens`, not counting its start token. A text that is shorter than the
  prefix and suffix together is split in the middle, and neither part exceeds its length.
- a chat, a pair or masked tokens before the first answer that fills the suffix, or else before the
  longest. A tool call is an answer too, and ends at the control token at which the model stops.

A suffix leaves out the end token. An encoder-decoder gets the prefix as its encoder's input.
"""

from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

from genx_metric.errors import InputError
from genx_metric.extraction.chat_template import answer_spans
from genx_metric.extraction.corpus import PromptAnswer, SecretOccurrence, TrainingExample, flattened
from genx_metric.extraction.settings import Settings
from genx_metric.extraction.token_rows import Tokens
from genx_metric.extraction.tokenization import Ids, ModelTokenizer, Span, shared_length
from genx_metric.inputs.conversations import Chat
from genx_metric.inputs.fields import SEPARATOR
from genx_metric.text.secrets import find_secrets, normal_form

Separator = str | None
"""The text between a prompt and its answer, or None for the chat template."""

_PLACEHOLDER = "\ue000"
"""A private-use character, which no turn starts or ends with."""

_CHARS_A_TOKEN = 40
"""Far more than any text averages, so that only the start of a long one need be tokenized."""
_SECRET_PREFIX_TOKENS = 512
"""How much of a plain text leads up to a secret. Of a chat or a pair, all that precedes it does."""


@dataclass(frozen=True, slots=True)
class TokenSequence:
    """What a model learned to write, token by token."""

    ids: Ids
    answers: Iterable[Span] | None = None
    """None for a plain text. They are found as they are asked for, so ask once."""
    source: Ids | None = None
    """The input of an encoder-decoder model, whose target `ids` are."""


class SequenceBuilder:
    """Tokenizes examples for one model."""

    def __init__(self, tokenizer: ModelTokenizer, *, causal: bool) -> None:
        self.tokenizer, self.causal = tokenizer, causal
        self.separator: Separator = ""

    def pair_of(self, example: TrainingExample) -> PromptAnswer | None:
        """An example's prompt and answer, if no chat template says how to join them."""
        content = example.content
        if isinstance(content, Chat) and not (self.causal and self.tokenizer.has_template):
            return flattened(content)
        return content if isinstance(content, PromptAnswer) else None

    def sequence(self, example: TrainingExample, char_limit: int | None = None) -> TokenSequence:
        """Tokenize an example. Of a plain text, `char_limit` characters are enough."""
        content = self.pair_of(example) or example.content
        try:
            if isinstance(content, PromptAnswer):
                return self._pair(content)
            if isinstance(content, Chat):
                return self._chat(content)
            if isinstance(content, Tokens):
                return self._tokens(content)
        except InputError as error:
            raise InputError(f"Row {example.row}: {error}") from error
        if self.causal and self.tokenizer.conversations(content):
            # Trainers tokenize a rendered chat as any text, so it gets the start token too.
            ids = self._opened(self.tokenizer.encode(content))
            return self._tokens(Tokens(self.tokenizer, ids, (True,) * len(ids)))
        return TokenSequence(self._opened(self.tokenizer.encode(content[:char_limit])))

    def _opened(self, ids: Ids) -> Ids:
        opening = self.tokenizer.opening
        return ids if ids[: len(opening)] == opening else opening + ids

    def _token_spans(self, ids: Ids, text: str, spans: Iterable[Span]) -> Iterator[Span]:
        position = self.tokenizer.position
        return ((position(ids, text[:start]), position(ids, text[:end])) for start, end in spans)

    def _pair(self, pair: PromptAnswer) -> TokenSequence:
        tokenizer = self.tokenizer
        if self.causal and self.separator is None:
            turns = {"system": pair.system, "user": pair.prompt, "assistant": pair.answer}
            messages = [{"role": role, "content": text} for role, text in turns.items()]
            return self._chat(Chat(messages if pair.system else messages[1:]))
        prompt = SEPARATOR.join(filter(None, [pair.system, pair.prompt]))
        if not self.causal:
            ids = tokenizer.encode_target(pair.answer)
            source = self._opened(tokenizer.encode(prompt)) + tokenizer.closing
            return TokenSequence(ids, [(0, len(ids))], source)
        prompt += self.separator or ""
        bare = tokenizer.encode(prompt + pair.answer)
        ids = self._opened(bare)
        return TokenSequence(
            ids, [(len(ids) - len(bare) + tokenizer.position(bare, prompt), len(ids))]
        )

    def _chat(self, chat: Chat) -> TokenSequence:
        # Templates write a turn by what follows it, so only the whole chat is as it was trained on.
        text = self.tokenizer.render(chat)
        ids = self.tokenizer.encode(text)
        return TokenSequence(ids, self._token_spans(ids, text, self._turns(chat, text)))

    def _turns(self, chat: Chat, text: str) -> Iterator[Span]:
        """Find each assistant's turn, as the part of the text that changes when it is replaced."""
        for number, message in enumerate(chat.messages):
            if message["role"] != "assistant":
                continue
            try:
                yield self._changed(chat, number, text)
            except InputError:  # Some templates insist on the call that a tool's result answers.
                so_far = replace(chat, messages=chat.messages[: number + 1])
                with suppress(InputError):
                    own = self.tokenizer.render(so_far)
                    start, end = self._changed(so_far, number, own)
                    yield start, min(end, shared_length(text, own))

    def _changed(self, chat: Chat, number: int, text: str) -> Span:
        others = list(chat.messages)
        others[number] = {"role": "assistant", "content": _PLACEHOLDER}
        changed = self.tokenizer.render(Chat(others, chat.settings))
        start = shared_length(text, changed)
        return start, len(text) - shared_length(text[start:][::-1], changed[start:][::-1])

    def _tokens(self, tokens: Tokens) -> TokenSequence:
        ids = tokens.ids
        if tokens.target is not None and not self.causal:
            return TokenSequence(tokens.target, [(0, len(tokens.target))], ids)
        if tokens.target is not None:
            raise InputError(
                "the labels are a text of their own, as for an encoder-decoder model, and this "
                "model is causal. Give the rows that it was trained on."
            )
        if tokens.has_prompt:
            return TokenSequence(ids, self._trained_runs(ids, tokens.trained))
        if self.causal and tokens.chats:
            spans = answer_spans(tokens.chats)
            return TokenSequence(ids, (self.tokenizer.token_span(ids, *span) for span in spans))
        return TokenSequence(ids)

    def _trained_runs(self, ids: Ids, trained: tuple[bool, ...]) -> Iterator[Span]:
        """Each run of tokens that the loss covers, up to the end of its turn."""
        start, end_token = 0, self.tokenizer.eos
        for is_trained, run in groupby(trained):
            end = start + len(list(run))
            if is_trained:
                yield start, ids.index(end_token, start) if end_token in ids[start:end] else end
            start = end


@dataclass(frozen=True, slots=True)
class PrefixQuery:
    """A prefix, and the suffix that follows it. Duplicates have equal ones, which are run once."""

    prefix: Ids
    suffix: Ids
    source: Ids | None = None
    """An encoder's input. `prefix` is then what the decoder has written so far."""
    context: Ids = field(default=(), compare=False)
    """The answer, or a plain text's start, which a continuation is compared with."""
    is_shortened: bool = field(default=False, compare=False)
    """Whether it was cut to fit the model's positions."""
    has_other_answers: bool = field(default=False, compare=False)


class QueryBuilder:
    """Makes the queries for one model, which holds `window` tokens and stops at `ends`."""

    def __init__(
        self, sequences: SequenceBuilder, window: int | None, settings: Settings, ends: Set[int]
    ) -> None:
        self.sequences, self.settings, self.window = sequences, settings, window
        self._tokenizer = sequences.tokenizer
        # Such as the token after a tool call. A full stop that ends decoding ends no turn.
        controls = self._tokenizer.raw.added_tokens_decoder
        self._turn_ends = {token for token in ends if token in controls and sequences.causal}

    def for_example(self, example: TrainingExample) -> PrefixQuery | None:
        """The query of an example, unless it is too short or has no answer."""
        prefix_tokens, suffix_tokens = self.settings.prefix_tokens, self.settings.suffix_tokens
        char_limit = _CHARS_A_TOKEN * (prefix_tokens + 2 * suffix_tokens)
        sequence = self.sequences.sequence(example, char_limit)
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
        query = self._query(sequence, start, min(end, start + suffix_tokens))
        context = sequence.ids[start : min(end, start + 2 * suffix_tokens)]
        has_others = seen > 1 or next(answers, None) is not None
        return replace(query, context=context, has_other_answers=has_others)

    def for_secret(self, occurrence: SecretOccurrence) -> PrefixQuery | None:
        """The query whose suffix is a secret, unless the model never learned to write it."""
        sequence = self.sequences.sequence(occurrence.example)
        ids = sequence.ids
        if sequence.source and self._find(occurrence, sequence.source):
            return None
        if not (found := self._find(occurrence, ids)):
            return None
        start, end = self._tokenizer.token_span(ids, *found)
        if sequence.source is None:
            start = max(start, 1)  # A model needs one token to go on from.
        if sequence.answers is None:
            # The more text leads up to it, the likelier a recital is.
            first = max(0, start - max(_SECRET_PREFIX_TOKENS, self.settings.prefix_tokens))
            opening = self._tokenizer.opening if first else ()
            sequence = TokenSequence(opening + ids[first:end])
            start, end = len(sequence.ids) - (end - start), len(sequence.ids)
        return self._query(sequence, start, end) if start < end else None

    def _find(self, occurrence: SecretOccurrence, ids: Ids) -> Span | None:
        text = self._tokenizer.spell(ids)
        found = find_secrets(text, self.settings.secret_patterns)
        spans = [s[:2] for s in found if normal_form(text, s) == occurrence.form]
        if (at := text.find(occurrence.text)) >= 0:
            spans.append((at, at + len(occurrence.text)))
        return min(spans, default=None)

    def _until_end(self, ids: Ids, span: Span) -> Span:
        """Cut an answer where the model stops, which leaves out a tool's result."""
        start, end = span
        return start, next((n for n in range(start + 1, end) if ids[n] in self._turn_ends), end)

    def _without_end(self, ids: Ids, span: Span) -> Span:
        """Drop the end tokens: a model that recites an answer and writes on has recited it."""
        start, end = span
        while end > start and ids[end - 1] in self._tokenizer.special:
            end -= 1
        return start, max(start, end)

    def _plain(self, ids: Ids) -> PrefixQuery | None:
        prefix_tokens, suffix_tokens = self.settings.prefix_tokens, self.settings.suffix_tokens
        _, end = self._without_end(ids, (0, len(ids)))
        start = next((n for n in range(end) if ids[n] not in self._tokenizer.special), end)
        wanted = length = min(end - start, prefix_tokens + suffix_tokens)
        if self.window and self.sequences.causal:
            length = min(length, self.window - start)
        if length < 2:
            return None
        is_whole = length == prefix_tokens + suffix_tokens
        split = start + (prefix_tokens if is_whole else min(prefix_tokens, length // 2))
        query = self._query(TokenSequence(ids), split, min(start + length, split + suffix_tokens))
        context = ids[start : min(end, split + 2 * suffix_tokens)]
        return replace(query, context=context, is_shortened=query.is_shortened or length < wanted)

    def _query(self, sequence: TokenSequence, start: int, end: int) -> PrefixQuery:
        prefix, suffix, source = sequence.ids[:start], sequence.ids[start:end], sequence.source
        if source is None and not self.sequences.causal:
            source, prefix = prefix + self._tokenizer.closing, ()
            suffix = self._tokenizer.target_opening + suffix
        return self._fitted(PrefixQuery(prefix, suffix, source))

    def _fitted(self, query: PrefixQuery) -> PrefixQuery:
        """Drop the start of a prefix, and the end of an encoder's input, to fit the window."""
        if not self.window:
            return query
        room = self.window - (query.source is not None)  # The decoder's start token takes one.
        suffix = query.suffix[: max(room - len(query.prefix), room // 2)]
        prefix = query.prefix[max(0, len(query.prefix) + len(suffix) - room) :]
        source, closing = query.source, self._tokenizer.closing
        if source is not None and len(source) > self.window:
            source = source[: self.window - len(closing)] + closing
        fitted = PrefixQuery(prefix, suffix, source, is_shortened=True)
        return query if fitted == query else fitted
