"""Continuing prompts with a model in training, the same way at every evaluation."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from transformers import PreTrainedTokenizerBase, ProcessorMixin

from genx_metric.errors import InputError, warn
from genx_metric.integrations.trainer import ranks
from genx_metric.integrations.trainer.isolation import evaluating, own_randomness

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


class Sampler:
    """A model, its prompts and the settings for `generate`."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        prompts: Sequence[str],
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
        self._causal = not getattr(model.config, "is_encoder_decoder", False)
        self._settings = _with_defaults(settings, model, tokenizer)
        self._window = getattr(model.config, "max_position_embeddings", None)
        # Calling a tokenizer resets its padding and truncation, which checkpoints then save.
        scratch = copy.deepcopy(tokenizer)
        rows = [self._encode(scratch, prompt, number) for number, prompt in enumerate(prompts)]
        self._batches = [rows[at : at + batch_size] for at in range(0, len(rows), batch_size)]

    def rehearse(self) -> None:
        """Generate one token, so that a setting which `generate` refuses shows at once."""
        with evaluating(self._model):
            self._generate(0, max_time=0.0)

    def sample(self, *, share: bool) -> list[str]:
        """The continuations in the prompts' order. With `share`, processes divide the batches."""
        first, stride = (ranks.rank(), ranks.world_size()) if share else (0, 1)
        with evaluating(self._model):
            done = {n: self._generate(n) for n in range(first, len(self._batches), stride)}
        if share:
            done = {n: texts for part in ranks.from_all(done) for n, texts in part.items()}
        return [text for number in sorted(done) for text in done[number]]

    def _encode(self, tokenizer: Any, prompt: str, number: int) -> list[int]:
        ids = _opening(tokenizer, prompt) if self._causal else tokenizer(prompt)["input_ids"]
        if not ids:
            raise InputError(
                f"Prompt {number} is empty, and the tokenizer has no start or end token to "
                "generate from. Give every prompt some text."
            )
        if self._window and len(ids) + self._causal > self._window:
            raise InputError(
                f"Prompt {number} has {len(ids)} tokens, and the model holds {self._window} with "
                "those that it generates. Shorten the prompt."
            )
        return ids

    def _generate(self, number: int, **changes: Any) -> list[str]:
        rows, device = self._batches[number], self._model.device
        width = max(map(len, rows))
        settings = {**self._settings, **changes}
        if self._window and settings.get("max_new_tokens"):
            room = self._window - (width if self._causal else 1)
            settings["max_new_tokens"] = min(settings["max_new_tokens"], room)
        guard = _DivergenceGuard()
        settings["logits_processor"] = [*(settings.get("logits_processor") or ()), guard]
        ids = self._padded(rows, width, settings["pad_token_id"])
        mask = self._padded([[1] * len(row) for row in rows], width, 0)
        # A seed for each batch makes its texts the same whichever process it falls to.
        with own_randomness(device, self._seed + number), torch.no_grad():
            output = self._model.generate(input_ids=ids, attention_mask=mask, **settings)
        sequences = getattr(output, "sequences", output)
        if guard.tripped:
            warn("The model's logits are not finite, so its generations count as empty.")
            return [""] * len(sequences)
        return decode(self._tokenizer, sequences[:, width if self._causal else 0 :].tolist())

    def _padded(self, rows: list[list[int]], width: int, filler: int) -> torch.Tensor:
        gaps = [[filler] * (width - len(row)) for row in rows]
        pairs = zip(gaps, rows, strict=True)
        padded = [gap + row if self._causal else row + gap for gap, row in pairs]
        return torch.tensor(padded, device=self._model.device)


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
    if config.eos_token_id is None:
        defaults["eos_token_id"] = tokenizer.eos_token_id
    return {**defaults, **settings}


def _opening(tokenizer: Any, prompt: str) -> list[int]:
    """A prompt's ids, with one start token if the tokenizer adds it, and never its end token."""
    ids = tokenizer(prompt, add_special_tokens=False)["input_ids"]
    start = tokenizer.bos_token_id
    if not ids:
        return [token for token in (start, tokenizer.eos_token_id) if token is not None][:1]
    adds_start = tokenizer(prompt)["input_ids"][0] == start
    return [start, *ids] if adds_start and ids[0] != start else ids
