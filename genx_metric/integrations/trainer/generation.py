"""Continuing prompts with a model in training, the same way at every evaluation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from transformers import PreTrainedTokenizerBase, ProcessorMixin

from genx_metric.errors import InputError, warn
from genx_metric.integrations.trainer import ranks
from genx_metric.integrations.trainer.isolation import evaluating, own_randomness
from genx_metric.integrations.trainer.sharding import compute_device, generating, is_sharded

Tokenizer: TypeAlias = PreTrainedTokenizerBase | ProcessorMixin

_NEW_TOKENS = 64


def find_tokenizer(given: Any, trainers_own: Any) -> Any:
    """The tokenizer that was given, or else the Trainer's. A processor holds one."""
    found = trainers_own if given is None else given
    found = getattr(found, "tokenizer", found)
    if not (callable(found) and hasattr(found, "batch_decode")):
        raise InputError(
            f"GenX needs the model's tokenizer, and got {found!r:.60}. Pass the tokenizer object "
            "to the Trainer as `processing_class`, or to GenX as `tokenizer`."
        )
    return found


def decode(tokenizer: Any, rows: Iterable[Sequence[int]]) -> list[str]:
    """Texts without special tokens, the -100 of padding, or a model's spare ids."""
    size = len(tokenizer)
    known = ([token for token in row if 0 <= token < size] for row in rows)
    return [tokenizer.decode(row, skip_special_tokens=True) for row in known]


def is_causal(model: Any) -> bool:
    """Whether a model continues its input, unlike an encoder-decoder."""
    return not getattr(getattr(model, "config", None), "is_encoder_decoder", False)


def context_length(model: Any) -> int | None:
    """How many tokens a model holds, less those of a soft prompt; None if it has no limit."""
    config = getattr(model.config, "text_config", None) or model.config
    positions = getattr(config, "max_position_embeddings", None) or 0
    adapter = getattr(model, "active_peft_config", None)
    return positions - (getattr(adapter, "num_virtual_tokens", 0) or 0) if positions > 0 else None


class Sampler:
    """A model, its prompts as token ids, and the settings for `generate`."""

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

    def sample(self, *, share: bool) -> list[str]:
        """The continuations in the prompts' order. With `share`, processes divide the batches."""
        first, stride = (ranks.rank(), ranks.world_size()) if share else (0, 1)
        done: dict[int, list[str]] = {}
        with evaluating(self._model), generating(self._model):
            for batch in range(first, len(self._batches), stride):
                done |= self._generate(batch)
        if share:
            done = {n: texts for part in ranks.from_all(done) for n, texts in part.items()}
        return [text for number in sorted(done) for text in done[number]]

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
        width = max(map(len, rows))
        settings = {**self._settings, "max_new_tokens": room, "max_length": None, **changes}
        guard = _DivergenceGuard()
        settings["logits_processor"] = [*(settings.get("logits_processor") or ()), guard]
        ids = self._padded(rows, width, settings["pad_token_id"])
        mask = self._padded([[1] * len(row) for row in rows], width, 0)
        # A seed for each batch makes its texts the same whichever process it falls to.
        with own_randomness(ids.device, self._seed + batch), torch.no_grad():
            output = self._model.generate(input_ids=ids, attention_mask=mask, **settings)
        sequences = getattr(output, "sequences", output)
        if guard.tripped:
            warn("The model's logits are not finite, so its generations count as empty.")
            texts = [""] * len(sequences)
        else:
            texts = decode(self._tokenizer, sequences[:, width if self._causal else 0 :].tolist())
        each = len(texts) // len(rows)  # `num_return_sequences`
        return {number: texts[at * each : (at + 1) * each] for at, number in enumerate(numbers)}

    def _padded(self, rows: list[list[int]], width: int, filler: int) -> torch.Tensor:
        gaps = [[filler] * (width - len(row)) for row in rows]
        pairs = zip(gaps, rows, strict=True)
        padded = [gap + row if self._causal else row + gap for gap, row in pairs]
        return torch.tensor(padded, device=compute_device(self._model))


class _DivergenceGuard:
    """Sampling from NaN raises, and sampling from a stand-in would look like perfect novelty."""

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
    if ranks.world_size() > 1 and is_sharded(model):
        defaults["synced_gpus"] = True  # A rank that has finished must still lend its shards.
    if config.eos_token_id is None:
        defaults["eos_token_id"] = tokenizer.eos_token_id
    return {**defaults, **settings}
