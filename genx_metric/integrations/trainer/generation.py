"""Prompts, given as texts or messages, and their continuations by a model in training."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.extraction.models import (
    compute_device,
    context_length,
    evaluating,
    is_causal,
    own_randomness,
    padded,
)
from genx_metric.extraction.tokenization import ModelTokenizer, decode
from genx_metric.inputs import DEFAULT_LIMITS, read_documents
from genx_metric.inputs.chat import ASSISTANT
from genx_metric.inputs.column_names import get_role
from genx_metric.inputs.conversations import Chat, read_chat
from genx_metric.inputs.fields import join_parts
from genx_metric.inputs.sources import open_table
from genx_metric.integrations.trainer.environment import (
    from_all,
    generating,
    is_sharded,
    rank,
    world_size,
)

_NEW_TOKENS = 64
"""How many tokens are generated, unless the caller says."""


class Prompt(NamedTuple):
    """What a report shows of a prompt, and what the model gets."""

    text: str
    given: str | Chat | list[int]


def read_prompts(source: object) -> list[Prompt]:
    """The prompts of any source of texts. A chat's last answers are left out."""
    source = list(source) if isinstance(source, Iterator) else source
    table = open_table(source, get_role("prompts"), DEFAULT_LIMITS)
    rows = [row for part in table.parts() for row in part.all_rows()]
    if not rows:
        raise InputError("There are no prompts. Pass a list with one text or more.")
    chats = list(map(read_chat, rows))
    if any(chats):
        source = [row.value for row, chat in zip(rows, chats, strict=True) if not chat]
    texts = (document.text for document in read_documents(source, role="prompts"))
    return [split_chat(chat)[0] if chat else Prompt(text := next(texts), text) for chat in chats]


def split_chat(chat: Chat) -> tuple[Prompt, str]:
    """A chat as a prompt, and the text of the answers with which it ends."""
    messages = chat.messages
    cut = max((n + 1 for n, own in enumerate(messages) if own["role"] != ASSISTANT), default=0)
    asking, answering = Chat(messages[:cut], chat.settings), Chat(messages[cut:])
    text, answer = (
        join_parts(asking.parts("prompts"))[0],
        join_parts(answering.parts("assistant"))[0],
    )
    return Prompt(text, asking if cut else text), answer


def encode_prompt(tokenizer: ModelTokenizer, prompt: Prompt, *, causal: bool) -> list[int]:
    """A prompt's tokens. Those of a chat end with the header of the assistant's turn."""
    text, given = prompt
    if isinstance(given, list):
        return given
    if isinstance(given, Chat) and tokenizer.has_template:
        asking = Chat(given.messages, {"add_generation_prompt": True, **given.settings})
        return list(tokenizer.encode(tokenizer.render(asking)))
    if isinstance(given, Chat):
        finding = (
            "The prompts are messages, and the tokenizer has no chat template, so the model gets "
            "their texts joined by blank lines."
        )
        note(Note(finding, kind="caveat", advice="Set `tokenizer.chat_template`, or pass texts."))
        given = text
    return opening_ids(tokenizer.raw, given) if causal else tokenizer.raw(given)["input_ids"]


def opening_ids(tokenizer: Any, prompt: str) -> list[int]:
    """A prompt's ids, with one start token if the tokenizer adds it, and never its end token."""
    ids = tokenizer(prompt, add_special_tokens=False)["input_ids"]
    start = tokenizer.bos_token_id
    if not ids:
        return [token for token in (start, tokenizer.eos_token_id) if token is not None][:1]
    adds_start = tokenizer(prompt)["input_ids"][0] == start
    return [start, *ids] if adds_start and ids[0] != start else ids


class Sampler:
    """Continues prompts, given as token ids, in the same way at every evaluation."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        prompts: Sequence[list[int]],
        settings: Mapping[str, Any],
        batch_size: int,
        seed: int,
    ) -> None:
        if not hasattr(model, "generate"):
            raise InputError(
                f"A {type(model).__name__} cannot generate text. GenxCallback needs a model with "
                "`generate`, such as one from AutoModelForCausalLM."
            )
        self._model, self._tokenizer, self._seed = model, tokenizer, seed
        self._prompts, self._causal = prompts, is_causal(model)
        self._settings = _with_defaults(settings, model, tokenizer)
        self._window = context_length(model)
        self._has_diverged = False
        # A batch ends when its widest row does, so only prompts with equal room share one.
        by_room = defaultdict(list)
        for number in range(len(prompts)):
            by_room[self._room(number)].append(number)
        self._batches = [
            (room, numbers[at : at + batch_size])
            for room, numbers in by_room.items()
            for at in range(0, len(numbers), batch_size)
        ]

    def rehearse(self) -> None:
        """Generate one token, so that a setting which `generate` refuses shows at once."""
        with evaluating(self._model), generating(self._model):
            self._generate(0, max_time=0.0)
        self._note_divergence()

    def sample(self, *, share: bool) -> list[str]:
        """The continuations in the prompts' order. With `share`, processes divide the batches."""
        first, stride = (rank(), world_size()) if share else (0, 1)
        done: dict[int, list[str]] = {}
        with evaluating(self._model), generating(self._model):
            for batch in range(first, len(self._batches), stride):
                done |= self._generate(batch)
        if share:
            done = {n: texts for part in from_all(done) for n, texts in part.items()}
            self._has_diverged = any(from_all(self._has_diverged))
        self._note_divergence()
        return [text for number in sorted(done) for text in done[number]]

    def _note_divergence(self) -> None:
        if self._has_diverged:
            finding = "The model's logits are not finite, so its generations count as empty."
            note(Note(finding, kind="unread"))

    def _setting(self, name: str) -> Any:
        configs = self._settings.get("generation_config"), self._model.generation_config
        values = self._settings.get(name), *(getattr(config, name, None) for config in configs)
        return next((value for value in values if value is not None), None)

    def _room(self, number: int) -> int:
        """How many tokens may follow this prompt."""
        length = len(self._prompts[number])
        if not length:
            raise InputError(
                f"Prompt {number} is empty, and the tokenizer has no start or end token to "
                "generate from. Give every prompt some text."
            )
        if self._window and length + self._causal > self._window:
            raise InputError(
                f"Prompt {number} has {length} tokens, and the model holds {self._window} with "
                "those that it generates. Shorten the prompt."
            )
        used, total = length if self._causal else 1, self._setting("max_length")
        wanted = self._setting("max_new_tokens") or (total - used if total else _NEW_TOKENS)
        if wanted < 1:
            raise InputError(
                f"Prompt {number} has {length} tokens, and `max_length` is {total} with those "
                "that are generated. Give `max_new_tokens` in its place."
            )
        return min(wanted, self._window - used) if self._window else wanted

    def _generate(self, batch: int, **changes: Any) -> dict[int, list[str]]:
        """The texts of one batch, by prompt."""
        room, numbers = self._batches[batch]
        rows = [self._prompts[number] for number in numbers]
        settings = {**self._settings, "max_new_tokens": room, "max_length": None, **changes}
        guard = _DivergenceGuard()
        settings["logits_processor"] = [*(settings.get("logits_processor") or ()), guard]
        device = compute_device(self._model)
        ids, mask = padded(rows, device, left=self._causal, filler=settings["pad_token_id"])
        # A seed for each batch makes its texts the same whichever process it falls to.
        with own_randomness(ids.device, self._seed + batch), torch.no_grad():
            output = self._model.generate(input_ids=ids, attention_mask=mask, **settings)
        sequences = getattr(output, "sequences", output)
        if guard.tripped:
            self._has_diverged = True
            texts = [""] * len(sequences)
        else:
            start = ids.shape[1] if self._causal else 0
            texts = decode(self._tokenizer, sequences[:, start:].tolist())
        each = len(texts) // len(rows)  # `num_return_sequences`
        return {number: texts[at * each : (at + 1) * each] for at, number in enumerate(numbers)}


class _DivergenceGuard:
    """A logits processor that notices logits which are not finite, and lets `generate` finish.

    Sampling from NaN raises, and text sampled from a stand-in would look like perfect novelty.
    """

    tripped: Any = False

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        broken = ~scores.amax(dim=-1, keepdim=True).isfinite()
        self.tripped = broken.any() | self.tripped
        return scores.masked_fill(broken, 0.0)


def _with_defaults(settings: Mapping[str, Any], model: Any, tokenizer: Any) -> dict[str, Any]:
    own = settings.get("generation_config")
    config = own or model.generation_config
    fillers = (tokenizer.pad_token_id, tokenizer.eos_token_id, config.pad_token_id, 0)
    defaults: dict[str, Any] = {"pad_token_id": next(i for i in fillers if i is not None)}
    if own is None:
        defaults |= {"do_sample": True, "use_cache": True}
        if "max_length" not in settings:
            defaults["max_new_tokens"] = _NEW_TOKENS
    defaults["tokenizer"] = tokenizer  # for `stop_strings`
    if world_size() > 1 and is_sharded(model):
        defaults["synced_gpus"] = True  # A rank that has finished must still lend its shards.
    if config.eos_token_id is None:
        defaults["eos_token_id"] = tokenizer.eos_token_id
    return {**defaults, **settings}
