"""What greedy decoding makes of a prefix, by teacher forcing and by `model.generate`.

Greedy decoding writes a suffix exactly when each of its tokens is the likeliest after the true ones
before it. So one teacher-forced forward pass gives both that and the suffix's probability.

The result is that of `generate(do_sample=False, num_beams=1)` under the model's own generation
config: its logits processors, end tokens and stop strings apply, and only `forced_eos_token_id` is
ignored. Where two logits are equal within rounding error, as is common in half precision,
`generate` itself decides.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import torch
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from genx_metric._utils.progress import step
from genx_metric.errors import InputError
from genx_metric.extraction.models import compute_device, context_length, is_causal, padded
from genx_metric.extraction.queries import PrefixQuery
from genx_metric.extraction.tokenization import Ids, ModelTokenizer, shared_length

_GREEDY_SETTINGS = {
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

_LOGITS_AT_ONCE = 2**27
"""Large vocabularies get smaller batches."""
_TOKENS_A_ROW = 512
"""Longer examples go into smaller batches."""
_CPU_TOKENS = 512
"""More at once make a CPU no busier, and their activations must be paged in anew for each batch."""
_LEAST_NOISE, _NOISE_ULPS = 1e-3, 4
"""Two logits tie within the larger of these: a fixed gap, and units in the last place."""
_MIN_K = 0.2
"""The share of a suffix's tokens that Min-K%++ averages, as in its paper."""
_LEAST_VARIANCE = 1e-12
"""A model that is certain of a token has none."""


@dataclass(frozen=True, slots=True)
class DecodingSetup:
    """What `generate` sets up for one prompt before its first step."""

    start: Ids
    """The decoder's tokens so far."""
    processors: LogitsProcessorList
    end_tokens: frozenset[int]


class GreedyDecoder:
    """A model's greedy decoding."""

    def __init__(self, model: PreTrainedModel, tokenizer: ModelTokenizer) -> None:
        self._model, self._tokenizer = model, tokenizer.raw
        self.causal = is_causal(model)
        self.device = compute_device(model)
        self.has_stop_strings = bool(getattr(model.generation_config, "stop_strings", None))
        self.start: Ids = ()
        """The tokens that an encoder-decoder model's decoder starts with."""
        usual = self.setup(PrefixQuery((0,), (0,)) if self.causal else PrefixQuery((), (0,), (0,)))
        self.start = () if self.causal else usual.start
        self.end_tokens = usual.end_tokens
        self.processor_names = [type(processor).__name__ for processor in usual.processors]

    def setup(self, query: PrefixQuery) -> DecodingSetup:
        """Have `generate` prepare everything, and take over where it would run the model."""

        def take_over(
            model: PreTrainedModel,
            input_ids: torch.Tensor,
            logits_processor: LogitsProcessorList,
            generation_config: GenerationConfig,
            **_: object,
        ) -> DecodingSetup:
            ends = generation_config.eos_token_id
            tokens = frozenset(torch.as_tensor([] if ends is None else ends).flatten().tolist())
            return DecodingSetup(tuple(input_ids[0].tolist()), logits_processor, tokens)

        changes: dict[str, object] = {"custom_generate": take_over, "stop_strings": None}
        if not self.causal:  # With these given, the encoder is not run.
            changes["encoder_outputs"] = BaseModelOutput(last_hidden_state=torch.zeros(1, 1, 1))
        return self._model.generate(**self._arguments([query]) | changes)

    def continuation(self, query: PrefixQuery) -> Ids:
        """What the model writes in place of one suffix."""
        return self._generate([query])[0]

    def continuations(
        self, queries: Sequence[PrefixQuery], batch_size: int
    ) -> dict[PrefixQuery, Ids]:
        """What the model writes in place of each suffix."""
        done: dict[PrefixQuery, Ids] = {}
        with step("Generating", len(queries), "near misses") as advance:
            for batch in self._batches(queries, batch_size):
                done.update(zip(batch, self._generate(batch), strict=True))
                advance(len(batch))
        return done

    def _batches(self, queries: Sequence[PrefixQuery], size: int) -> Iterator[list[PrefixQuery]]:
        window = context_length(self._model)

        def group(query: PrefixQuery) -> tuple[int, ...]:
            # Logits processors would count padding, and a padded prefix may leave no room.
            is_long = window and 2 * max(len(query.prefix), len(query.suffix)) > window
            is_apart = self.processor_names or (is_long and self.causal)
            return _shape(query) if is_apart else ()

        for _, members in groupby(sorted(queries, key=lambda p: (group(p), _shape(p))), key=group):
            alike = list(members)
            yield from (alike[at : at + size] for at in range(0, len(alike), size))

    def _generate(self, queries: Sequence[PrefixQuery]) -> list[Ids]:
        arguments = self._arguments(queries) | {"tokenizer": self._tokenizer}
        written = len(self.start) + max(len(query.prefix) for query in queries)
        rows = self._model.generate(**arguments)[:, written:].tolist()
        return [
            self.until_end(tuple(row[: len(query.suffix)]))
            for query, row in zip(queries, rows, strict=True)
        ]

    def until_end(self, ids: Ids) -> Ids:
        """The ids up to and with the first one that ends decoding."""
        return ids[: next((n + 1 for n, token in enumerate(ids) if token in self.end_tokens), None)]

    def _arguments(self, queries: Sequence[PrefixQuery]) -> dict[str, object]:
        device, tokenizer = self.device, self._tokenizer
        rows = [query.prefix if query.source is None else query.source for query in queries]
        ids, mask = padded(rows, device, left=self.causal)
        arguments = {**_GREEDY_SETTINGS, "input_ids": ids, "attention_mask": mask}
        arguments["max_new_tokens"] = max(len(query.suffix) for query in queries)
        if self._model.generation_config.pad_token_id is None:
            arguments["pad_token_id"] = tokenizer.eos_token_id or 0
        if not self.causal and queries[0].prefix:  # Only secrets have one, and they come singly.
            start = [self.start + query.prefix for query in queries]
            arguments["decoder_input_ids"] = torch.tensor(start, device=device)
        return arguments


def _shape(query: PrefixQuery) -> tuple[int, int, int]:
    return len(query.source or ()), len(query.prefix), len(query.suffix)


class NonFiniteLogitsError(InputError):
    """The model has diverged or overflowed."""


@dataclass(frozen=True, slots=True)
class SuffixScore:
    """How well a model knows one query's suffix."""

    exact: bool
    matched_tokens: int
    log_probability: float
    agreement: float
    """The share of the suffix's tokens that are the likeliest after the true ones before them."""
    longest_run: int
    """The most such tokens in a row."""
    is_tied: bool
    """Whether `exact` hangs on logits that are equal within rounding error."""
    min_k_plus_plus: float


def _min_k_plus_plus(log_probabilities: torch.Tensor, suffix: torch.Tensor) -> float:
    """Min-K%++ (Zhang et al., arXiv 2404.02936): the mean of the lowest standard scores of tokens.

    A token's log probability is standardized by the mean and deviation of that of a token which
    the model draws at its place. The first argument is overwritten.
    """
    chances = log_probabilities.exp()
    own = log_probabilities.gather(-1, suffix[:, None])[:, 0]
    centred = log_probabilities.masked_fill_(chances == 0, 0)  # 0 * -inf would be NaN.
    mean = torch.linalg.vecdot(chances, centred)
    variance = torch.linalg.vecdot(chances, centred.sub_(mean[:, None]).square_())
    scores = (own - mean) / variance.clamp_min(_LEAST_VARIANCE).sqrt()
    return float(scores.topk(max(1, int(_MIN_K * len(scores))), largest=False).values.mean())


class TeacherForcing:
    """Scores suffixes by forward passes. The model must be in evaluation mode, gradients off."""

    def __init__(self, model: PreTrainedModel, greedy: GreedyDecoder, batch_size: int) -> None:
        self._model, self._greedy, self._batch_size = model, greedy, batch_size
        self.token_count = int(model.config.get_text_config(decoder=True).vocab_size)
        inner = next((m for m in model.modules() if isinstance(m, GenerationMixin)), model)
        takes = inspect.signature(type(inner).forward).parameters
        self._skips_prefix = greedy.causal and "logits_to_keep" in takes

    def scores(
        self, queries: Iterable[PrefixQuery], unit: str = "examples"
    ) -> dict[PrefixQuery, SuffixScore]:
        """Each distinct query's score, by forward passes alone."""
        distinct = sorted(
            dict.fromkeys(queries), key=lambda p: (len(p.source or ()), len(p.prefix))
        )
        found: dict[PrefixQuery, SuffixScore] = {}
        with step("Probing", len(distinct), unit) as advance:
            for batch in self._batches(distinct):
                found.update(zip(batch, map(self._score, batch, self._logits(batch)), strict=True))
                advance(len(batch))
        return found

    def verified_scores(
        self, queries: Iterable[PrefixQuery], unit: str
    ) -> dict[PrefixQuery, SuffixScore]:
        """The scores, with `generate` itself deciding those that a forward pass cannot."""
        found = self.scores(queries, unit)
        for query, score in found.items():
            if score.is_tied or (score.exact and self._greedy.has_stop_strings):
                matched = shared_length(query.suffix, self._greedy.continuation(query))
                exact = matched == len(query.suffix)
                found[query] = replace(score, exact=exact, matched_tokens=matched)
        return found

    def _batches(self, queries: Sequence[PrefixQuery]) -> Iterator[list[PrefixQuery]]:
        batch: list[PrefixQuery] = []
        for query in queries:
            if batch and not self._fits([*batch, query]):
                yield batch
                batch = []
            batch.append(query)
        if batch:
            yield batch

    def _fits(self, batch: Sequence[PrefixQuery]) -> bool:
        width = max(len(query.prefix) + len(query.suffix) for query in batch)
        scored = width - (len(batch[0].prefix) if self._skips_prefix else 0)
        tokens = width + len(batch[-1].source or ())
        return (
            len(batch) * max(tokens, _TOKENS_A_ROW) <= self._batch_size * _TOKENS_A_ROW
            and len(batch) * scored * self.token_count <= _LOGITS_AT_ONCE
            and (self._greedy.device.type != "cpu" or len(batch) * tokens <= _CPU_TOKENS)
        )

    def _logits(self, batch: Sequence[PrefixQuery]) -> Iterator[torch.Tensor]:
        """For each query, a row of logits for each token of its suffix."""
        model, start, device = self._model, self._greedy.start, self._greedy.device
        self._check_ids(batch)
        # With padding on the right, every model sees the positions that it would see alone.
        ids, mask = padded([start + p.prefix + p.suffix[:-1] for p in batch], device)
        if self._greedy.causal:
            arguments = {"input_ids": ids, "attention_mask": mask}
        else:
            source, source_mask = padded([query.source or () for query in batch], device)
            arguments = {"input_ids": source, "attention_mask": source_mask}
            arguments["decoder_input_ids"] = ids
        if self._skips_prefix:
            arguments["logits_to_keep"] = ids.shape[1] - len(batch[0].prefix) + 1
        logits = model(**arguments, use_cache=False, return_dict=True).logits
        # Counted from the end, because prompt tuning puts tokens of its own in front.
        shift = logits.shape[1] - ids.shape[1] + len(start) - 1
        for row, query in zip(logits, batch, strict=True):
            yield row[shift + len(query.prefix) :][: len(query.suffix)]

    def _check_ids(self, batch: Sequence[PrefixQuery]) -> None:
        highest = max(max(query.prefix + query.suffix) for query in batch)
        if highest >= self.token_count:
            raise InputError(
                f"The tokenizer gives the id {highest:,}, and the model has {self.token_count:,} "
                "tokens. Pass the tokenizer that the model was trained with."
            )

    def _score(self, query: PrefixQuery, logits: torch.Tensor) -> SuffixScore:
        precision = max(torch.finfo(kind).eps for kind in (logits.dtype, self._model.dtype))
        logits, suffix = logits.float(), torch.tensor(query.suffix, device=logits.device)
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
        min_k = _min_k_plus_plus(logits - totals[:, None], suffix)
        agrees = (own == best).tolist()
        run = max((len(list(run)) for is_best, run in groupby(agrees) if is_best), default=0)
        if self._greedy.processor_names:
            logits = self._processed(query, logits, noise)
            suffix = suffix[: len(logits)]
            own, best = logits.gather(-1, suffix[:, None])[:, 0], logits.amax(-1)
        matched = len(self._greedy.until_end(query.suffix[: int((own == best).cumprod(0).sum())]))
        is_tied = bool((best - own <= noise).all()) and bool(
            (best - logits.topk(2).values[:, 1] <= noise).any()
        )
        exact, agreement = matched == len(query.suffix), sum(agrees) / len(agrees)
        return SuffixScore(exact, matched, log_probability, agreement, run, is_tied, min_k)

    def _processed(self, query: PrefixQuery, logits: torch.Tensor, noise: float) -> torch.Tensor:
        """The logits after `generate`'s processors, up to the first token that it would miss."""
        setup = self._greedy.setup(query)
        ids = torch.tensor([setup.start + query.suffix], device=self._greedy.device)
        rows = []
        for number, token in enumerate(query.suffix):
            scores = logits[number : number + 1].to(ids.device, copy=True)
            rows.append(setup.processors(ids[:, : len(setup.start) + number], scores)[0])
            if rows[-1].max() - rows[-1][token] > noise:
                break
        return torch.stack(rows).to(logits.device)
