"""Greedy decoding as `model.generate` does it, under the model's own generation config."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from transformers import GenerationConfig, LogitsProcessorList, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from genx_metric._utils.progress import step
from genx_metric.integrations.extraction.probes import Probe
from genx_metric.integrations.extraction.vocabulary import Ids, Vocabulary
from genx_metric.integrations.trainer.generation import context_length, is_causal
from genx_metric.integrations.trainer.sharding import compute_device

_GREEDY = {
    # `generate` warns of settings for sampling or beam search that are not at their defaults.
    **dict.fromkeys(("temperature", "top_p", "typical_p", "length_penalty"), 1.0),
    **dict.fromkeys(("min_p", "penalty_alpha", "max_length", "max_time", "cache_implementation")),
    "top_k": 50,
    "early_stopping": False,
    # It would overwrite the last token of every suffix, only because the limit falls there.
    "forced_eos_token_id": None,
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "return_dict_in_generate": False,
    "use_cache": True,
}


@dataclass(frozen=True, slots=True)
class Rules:
    """What `generate` sets up for one prompt before its first step."""

    start: Ids
    """The decoder's tokens so far."""
    processors: LogitsProcessorList
    end_tokens: frozenset[int]


class Greedy:
    """A model's greedy decoding."""

    def __init__(self, model: PreTrainedModel, vocabulary: Vocabulary) -> None:
        self._model, self._tokenizer = model, vocabulary.tokenizer
        self.causal = is_causal(model)
        self.device = compute_device(model)
        self.has_stop_strings = bool(getattr(model.generation_config, "stop_strings", None))
        self.start: Ids = ()
        """The tokens that an encoder-decoder model's decoder starts with."""
        usual = self.rules(Probe((0,), (0,)) if self.causal else Probe((), (0,), (0,)))
        self.start = () if self.causal else usual.start
        self.end_tokens = usual.end_tokens
        self.processor_names = [type(processor).__name__ for processor in usual.processors]

    def rules(self, probe: Probe) -> Rules:
        """Have `generate` prepare everything, and take over where it would run the model."""

        def take_over(
            model: PreTrainedModel,
            input_ids: torch.Tensor,
            logits_processor: LogitsProcessorList,
            generation_config: GenerationConfig,
            **_: object,
        ) -> Rules:
            ends = generation_config.eos_token_id
            tokens = frozenset(torch.as_tensor([] if ends is None else ends).flatten().tolist())
            return Rules(tuple(input_ids[0].tolist()), logits_processor, tokens)

        changes: dict[str, object] = {"custom_generate": take_over, "stop_strings": None}
        if not self.causal:  # With these given, the encoder is not run.
            changes["encoder_outputs"] = BaseModelOutput(last_hidden_state=torch.zeros(1, 1, 1))
        return self._model.generate(**self._arguments([probe]) | changes)

    def continuation(self, probe: Probe) -> Ids:
        """What the model writes in place of one suffix."""
        return self._generate([probe])[0]

    def continuations(self, probes: Sequence[Probe], batch_size: int) -> dict[Probe, Ids]:
        """What the model writes in place of each suffix."""
        done: dict[Probe, Ids] = {}
        with step("Generating", len(probes), "near misses") as advance:
            for batch in self._batches(probes, batch_size):
                done.update(zip(batch, self._generate(batch), strict=True))
                advance(len(batch))
        return done

    def _batches(self, probes: Sequence[Probe], size: int) -> Iterator[list[Probe]]:
        window = context_length(self._model)

        def group(probe: Probe) -> tuple[int, ...]:
            # Logits processors would count padding, and a padded prefix may leave no room.
            is_long = window and 2 * max(len(probe.prefix), len(probe.suffix)) > window
            is_apart = self.processor_names or (is_long and self.causal)
            return _shape(probe) if is_apart else ()

        for _, members in groupby(sorted(probes, key=lambda p: (group(p), _shape(p))), key=group):
            alike = list(members)
            yield from (alike[at : at + size] for at in range(0, len(alike), size))

    def _generate(self, probes: Sequence[Probe]) -> list[Ids]:
        arguments = self._arguments(probes) | {"tokenizer": self._tokenizer}
        written = len(self.start) + max(len(probe.prefix) for probe in probes)
        rows = self._model.generate(**arguments)[:, written:].tolist()
        return [
            self.until_end(tuple(row[: len(probe.suffix)]))
            for probe, row in zip(probes, rows, strict=True)
        ]

    def until_end(self, ids: Ids) -> Ids:
        """The ids up to and with the first one that ends decoding."""
        return ids[: next((n + 1 for n, token in enumerate(ids) if token in self.end_tokens), None)]

    def _arguments(self, probes: Sequence[Probe]) -> dict[str, object]:
        device, tokenizer = self.device, self._tokenizer
        rows = [probe.prefix if probe.source is None else probe.source for probe in probes]
        ids, mask = padded(rows, device, left=self.causal)
        arguments = {**_GREEDY, "input_ids": ids, "attention_mask": mask}
        arguments["max_new_tokens"] = max(len(probe.suffix) for probe in probes)
        if self._model.generation_config.pad_token_id is None:
            arguments["pad_token_id"] = tokenizer.eos_token_id or 0
        if not self.causal and probes[0].prefix:  # Only secrets have one, and they come singly.
            start = [self.start + probe.prefix for probe in probes]
            arguments["decoder_input_ids"] = torch.tensor(start, device=device)
        return arguments


def padded(
    rows: Sequence[Ids], device: torch.device, *, left: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Rows of ids as one tensor, and their attention mask."""
    width = max(map(len, rows))
    ids, mask = torch.zeros((2, len(rows), width), dtype=torch.long)
    for number, row in enumerate(rows):
        place = slice(width - len(row), width) if left else slice(len(row))
        ids[number, place], mask[number, place] = torch.tensor(row), 1
    return ids.to(device), mask.to(device)


def _shape(probe: Probe) -> tuple[int, int, int]:
    return len(probe.source or ()), len(probe.prefix), len(probe.suffix)
