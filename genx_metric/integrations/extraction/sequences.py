"""An example as the token ids that a model saw in training, with the places of its answers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from genx_metric.errors import InputError
from genx_metric.inputs.fields import SEPARATOR
from genx_metric.integrations.extraction.records import Chat, Pair, Record
from genx_metric.integrations.extraction.token_rows import Tokens
from genx_metric.integrations.extraction.vocabulary import Ids, Span, Vocabulary, shared_length

Joint = str | None
"""The text between a prompt and its answer, or None for the chat template."""

_PLACEHOLDER = "\ue000"
"""A private-use character, which no turn starts or ends with."""


@dataclass(frozen=True, slots=True)
class TokenSequence:
    """What a model learned to write, token by token."""

    ids: Ids
    answers: Iterable[Span] | None = None
    """None for a plain text. They are found as they are asked for, so ask once."""
    source: Ids | None = None
    """The input of an encoder-decoder model, whose target `ids` are."""


class Sequencer:
    """Tokenizes records for one model."""

    def __init__(self, vocabulary: Vocabulary, *, causal: bool) -> None:
        self.vocabulary, self.causal = vocabulary, causal
        self.joint: Joint = ""

    def pair_of(self, record: Record) -> Pair | None:
        """A record's prompt and answer, if no chat template says how to join them."""
        content = record.content
        if isinstance(content, Chat) and not (self.causal and self.vocabulary.has_template):
            return content.flattened
        return content if isinstance(content, Pair) else None

    def sequence(self, record: Record, char_limit: int | None = None) -> TokenSequence:
        """Tokenize a record. Of a plain text, `char_limit` characters are enough."""
        content = self.pair_of(record) or record.content
        try:
            if isinstance(content, Pair):
                return self._pair(content)
            if isinstance(content, Chat):
                return self._chat(content)
            if isinstance(content, Tokens):
                return self._tokens(content)
        except InputError as error:
            raise InputError(f"Row {record.row}: {error}") from error
        if self.causal and self.vocabulary.answers_in(content) is not None:
            # Trainers tokenize a rendered chat as any text, so it gets the start token too.
            return self._tokens(Tokens(self._opened(self.vocabulary.encode(content))))
        return TokenSequence(self._opened(self.vocabulary.encode(content[:char_limit])))

    def _opened(self, ids: Ids) -> Ids:
        opening = self.vocabulary.opening
        return ids if ids[: len(opening)] == opening else opening + ids

    def _token_spans(self, ids: Ids, text: str, spans: Iterable[Span]) -> Iterator[Span]:
        position = self.vocabulary.position
        return ((position(ids, text[:start]), position(ids, text[:end])) for start, end in spans)

    def _pair(self, pair: Pair) -> TokenSequence:
        words = self.vocabulary
        if self.causal and self.joint is None:
            turns = {"system": pair.system, "user": pair.prompt, "assistant": pair.answer}
            messages = [{"role": role, "content": text} for role, text in turns.items()]
            return self._chat(Chat(messages if pair.system else messages[1:], {}, pair))
        prompt = SEPARATOR.join(filter(None, [pair.system, pair.prompt]))
        if not self.causal:
            ids = words.encode_target(pair.answer)
            source = self._opened(words.encode(prompt)) + words.closing
            return TokenSequence(ids, [(0, len(ids))], source)
        prompt += self.joint or ""
        bare = words.encode(prompt + pair.answer)
        ids = self._opened(bare)
        return TokenSequence(ids, [(len(ids) - len(bare) + words.position(bare, prompt), len(ids))])

    def _chat(self, chat: Chat) -> TokenSequence:
        # Templates write a turn by what follows it, so only the whole chat is as it was trained on.
        text = self.vocabulary.render(chat.messages, chat.settings)
        ids = self.vocabulary.encode(text)
        return TokenSequence(ids, self._token_spans(ids, text, self._turns(chat, text)))

    def _turns(self, chat: Chat, text: str) -> Iterator[Span]:
        """Each assistant's turn is the part of the text that changes when it is replaced."""
        for number, message in enumerate(chat.messages):
            if message["role"] != "assistant":
                continue
            try:
                yield self._changed(chat, number, text)
            except InputError:  # Some templates insist on the call that a tool's result answers.
                so_far = replace(chat, messages=chat.messages[: number + 1])
                with suppress(InputError):
                    own = self.vocabulary.render(so_far.messages, chat.settings)
                    start, end = self._changed(so_far, number, own)
                    yield start, min(end, shared_length(text, own))

    def _changed(self, chat: Chat, number: int, text: str) -> Span:
        others = list(chat.messages)
        others[number] = {"role": "assistant", "content": _PLACEHOLDER}
        changed = self.vocabulary.render(others, chat.settings)
        start = shared_length(text, changed)
        return start, len(text) - shared_length(text[start:][::-1], changed[start:][::-1])

    def _tokens(self, tokens: Tokens) -> TokenSequence:
        ids, words = tokens.ids, self.vocabulary
        if tokens.target is not None and not self.causal:
            return TokenSequence(tokens.target, [(0, len(tokens.target))], ids)
        if tokens.target is not None and abs(len(tokens.target) - len(ids)) > 1:  # not just shifted
            raise InputError(
                "the labels are a text of their own, as for an encoder-decoder model, and this "
                "model is causal. Give the rows that it was trained on."
            )
        if tokens.trained is not None:
            return TokenSequence(ids, self._trained_runs(ids, tokens.trained))
        if self.causal and (spans := words.answers_in(words.spell(ids))) is not None:
            return TokenSequence(ids, (words.token_span(ids, *span) for span in spans))
        return TokenSequence(ids)

    def _trained_runs(self, ids: Ids, trained: tuple[bool, ...]) -> Iterator[Span]:
        """Each run of tokens that the loss covers, up to the end of its turn."""
        start, end_token = 0, self.vocabulary.tokenizer.eos_token_id
        for is_trained, run in groupby(trained):
            end = start + len(list(run))
            if is_trained:
                yield start, ids.index(end_token, start) if end_token in ids[start:end] else end
            start = end
