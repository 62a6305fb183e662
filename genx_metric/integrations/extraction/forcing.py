"""Teacher forcing: one forward pass gives a suffix's probability, and greedy decoding's result.

Greedy decoding writes a suffix exactly when each of its tokens is the likeliest after those before.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import torch
from transformers import GenerationMixin, PreTrainedModel

from genx_metric._utils.progress import step
from genx_metric.errors import InputError
from genx_metric.integrations.extraction.decoding import Greedy, padded
from genx_metric.integrations.extraction.probes import Probe
from genx_metric.integrations.extraction.vocabulary import shared_length

_LOGITS_AT_ONCE = 2**27
_TOKENS_A_ROW = 512
"""Longer examples go into smaller batches."""
_CPU_TOKENS = 512
"""More at once make a CPU no busier, and their activations must be paged in anew for each batch."""
_LEAST_NOISE = 1e-3
_NOISE_ULPS = 4


class NonFiniteLogitsError(InputError):
    """The model has diverged or overflowed."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a model fares on one probe."""

    exact: bool
    matched_tokens: int
    log_probability: float
    agreement: float
    """The share of the suffix's tokens that are the likeliest after the true ones before them."""
    longest_run: int
    """The most such tokens in a row."""
    is_tied: bool
    """Whether `exact` hangs on logits that are equal within rounding error."""


class Forcer:
    """Scores probes. The model must be in evaluation mode, with gradients off."""

    def __init__(self, model: PreTrainedModel, greedy: Greedy, batch_size: int) -> None:
        self._model, self._greedy, self._batch_size = model, greedy, batch_size
        self.token_count = int(model.config.get_text_config(decoder=True).vocab_size)
        inner = next((m for m in model.modules() if isinstance(m, GenerationMixin)), model)
        takes = inspect.signature(type(inner).forward).parameters
        self._skips_prefix = greedy.causal and "logits_to_keep" in takes

    def outcomes(self, probes: Iterable[Probe], unit: str = "examples") -> dict[Probe, Outcome]:
        """Each distinct probe's outcome, by forward passes alone."""
        distinct = sorted(dict.fromkeys(probes), key=lambda p: (len(p.source or ()), len(p.prefix)))
        found: dict[Probe, Outcome] = {}
        with step("Probing", len(distinct), unit) as advance:
            for batch in self._batches(distinct):
                found.update(
                    zip(batch, map(self._outcome, batch, self._logits(batch)), strict=True)
                )
                advance(len(batch))
        return found

    def settled(self, probes: Iterable[Probe], unit: str) -> dict[Probe, Outcome]:
        """The outcomes, with `generate` itself deciding those that a forward pass cannot."""
        found = self.outcomes(probes, unit)
        for probe, outcome in found.items():
            if outcome.is_tied or (outcome.exact and self._greedy.has_stop_strings):
                matched = shared_length(probe.suffix, self._greedy.continuation(probe))
                exact = matched == len(probe.suffix)
                found[probe] = replace(outcome, exact=exact, matched_tokens=matched)
        return found

    def _batches(self, probes: Sequence[Probe]) -> Iterator[list[Probe]]:
        batch: list[Probe] = []
        for probe in probes:
            if batch and not self._fits([*batch, probe]):
                yield batch
                batch = []
            batch.append(probe)
        if batch:
            yield batch

    def _fits(self, batch: Sequence[Probe]) -> bool:
        width = max(len(probe.prefix) + len(probe.suffix) for probe in batch)
        scored = width - (len(batch[0].prefix) if self._skips_prefix else 0)
        tokens = width + len(batch[-1].source or ())
        return (
            len(batch) * max(tokens, _TOKENS_A_ROW) <= self._batch_size * _TOKENS_A_ROW
            and len(batch) * scored * self.token_count <= _LOGITS_AT_ONCE
            and (self._greedy.device.type != "cpu" or len(batch) * tokens <= _CPU_TOKENS)
        )

    def _logits(self, batch: Sequence[Probe]) -> Iterator[torch.Tensor]:
        """For each probe, a row of logits for each token of its suffix."""
        model, start, device = self._model, self._greedy.start, self._greedy.device
        self._check_ids(batch)
        # With padding on the right, every model sees the positions that it would see alone.
        ids, mask = padded([start + p.prefix + p.suffix[:-1] for p in batch], device)
        if self._greedy.causal:
            arguments = {"input_ids": ids, "attention_mask": mask}
        else:
            source, source_mask = padded([probe.source or () for probe in batch], device)
            arguments = {"input_ids": source, "attention_mask": source_mask}
            arguments["decoder_input_ids"] = ids
        if self._skips_prefix:
            arguments["logits_to_keep"] = ids.shape[1] - len(batch[0].prefix) + 1
        logits = model(**arguments, use_cache=False, return_dict=True).logits
        # Counted from the end, because prompt tuning puts tokens of its own in front.
        shift = logits.shape[1] - ids.shape[1] + len(start) - 1
        for row, probe in zip(logits, batch, strict=True):
            yield row[shift + len(probe.prefix) :][: len(probe.suffix)]

    def _check_ids(self, batch: Sequence[Probe]) -> None:
        highest = max(max(probe.prefix + probe.suffix) for probe in batch)
        if highest >= self.token_count:
            raise InputError(
                f"The tokenizer gives the id {highest:,}, and the model has {self.token_count:,} "
                "tokens. Pass the tokenizer that the model was trained with."
            )

    def _outcome(self, probe: Probe, logits: torch.Tensor) -> Outcome:
        precision = max(torch.finfo(kind).eps for kind in (logits.dtype, self._model.dtype))
        logits, suffix = logits.float(), torch.tensor(probe.suffix, device=logits.device)
        totals = logits.logsumexp(-1)
        if not totals.isfinite().all():
            raise NonFiniteLogitsError(
                "The model's logits are not finite, so nothing can be said of what it recites. "
                "Check that training did not diverge, or load the model in a wider dtype."
            )
        own = logits.gather(-1, suffix[:, None])[:, 0]
        best = logits.amax(-1)
        if (best.bfloat16() == best).all():  # Mixed precision hands its logits over as float32.
            precision = max(precision, torch.finfo(torch.bfloat16).eps)
        noise = max(_LEAST_NOISE, _NOISE_ULPS * precision * float(best.abs().max()))
        log_probability = min(0.0, float((own - totals).double().sum()))
        agrees = (own == best).tolist()
        run = max((len(list(run)) for is_best, run in groupby(agrees) if is_best), default=0)
        if self._greedy.processor_names:
            logits = self._processed(probe, logits, noise)
            suffix = suffix[: len(logits)]
            own, best = logits.gather(-1, suffix[:, None])[:, 0], logits.amax(-1)
        matched = len(self._greedy.until_end(probe.suffix[: int((own == best).cumprod(0).sum())]))
        is_tied = bool((best - own <= noise).all()) and bool(
            (best - logits.topk(2).values[:, 1] <= noise).any()
        )
        exact, agreement = matched == len(probe.suffix), sum(agrees) / len(agrees)
        return Outcome(exact, matched, log_probability, agreement, run, is_tied)

    def _processed(self, probe: Probe, logits: torch.Tensor, noise: float) -> torch.Tensor:
        """The logits after `generate`'s processors, up to the first token that it would miss."""
        rules = self._greedy.rules(probe)
        ids = torch.tensor([rules.start + probe.suffix], device=self._greedy.device)
        rows = []
        for number, token in enumerate(probe.suffix):
            scores = logits[number : number + 1].to(ids.device, copy=True)
            rows.append(rules.processors(ids[:, : len(rules.start) + number], scores)[0])
            if rows[-1].max() - rows[-1][token] > noise:
                break
        return torch.stack(rows).to(logits.device)
