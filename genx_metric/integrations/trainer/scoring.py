"""What the callback measures at an evaluation: generations for the prompts, and extraction."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from genx_metric.api.batch import read_aligned_references, read_batch
from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.errors import InputError, warn
from genx_metric.index.storage import is_index_folder
from genx_metric.integrations.trainer import ranks
from genx_metric.integrations.trainer.arguments import whole_number
from genx_metric.integrations.trainer.data import (
    TrainingRows,
    evaluation_questions,
    training_corpus,
)
from genx_metric.integrations.trainer.examples import ExampleReader, Question
from genx_metric.integrations.trainer.generation import Sampler, context_length, is_causal
from genx_metric.integrations.trainer.prompting import Prompt, encode_prompt, read_prompts
from genx_metric.integrations.trainer.sharding import is_sharded, reshard
from genx_metric.results.report import Report

DRAWN_PROMPTS = 64
_LEAST_ROOM = 16
"""A drawn prompt must leave this many positions: a shorter text could hardly show a copy."""


class _Probe(Protocol):
    def rate(self, model: Any) -> float: ...


@dataclass(frozen=True)
class Plan:
    """The callback's arguments, checked as far as they can be without a Trainer."""

    pipeline: Pipeline
    corpus: object
    prompts: list[Prompt] | int
    """Those that were given, or how many to draw from the evaluation set."""
    references: list[list[str]] | None
    settings: Mapping[str, object]
    batch_size: int
    seed: int
    extract: int

    @classmethod
    def of(
        cls,
        corpus: object,
        prompts: object,
        references: object,
        options: Mapping[str, object],
        settings: Mapping[str, object],
        **numbers: object,
    ) -> "Plan":
        """Read and check the arguments. `numbers` are `batch_size`, `seed` and `extract`."""
        checked = {n: whole_number(n, v, least=int(n == "batch_size")) for n, v in numbers.items()}
        corpus = list(corpus) if isinstance(corpus, Iterator) else corpus
        pipeline = Pipeline({"corpus": corpus, **options})
        if prompts is not None and not isinstance(prompts, int):
            given = read_prompts(prompts)
            texts = [prompt.text for prompt in given]
            gold = read_aligned_references(references, len(texts))
            read_batch(texts, gold, None, pipeline.options, inputs=texts)
            return cls(pipeline, corpus, given, gold, settings, **checked)
        if references is not None:
            raise InputError(
                "`references` go with `prompts`. Pass both, or ask for metrics such as "
                '["memorized_rate", "rouge"] to compare with the evaluation set\'s own answers.'
            )
        least = 0 if checked["extract"] else 1
        count = whole_number("prompts", DRAWN_PROMPTS if prompts is None else prompts, least)
        return cls(pipeline, corpus, count, None, settings, **checked)


class Scorer:
    """A plan, completed from one Trainer's data sets. Every process makes the same calls."""

    def __init__(self, plan: Plan, trainer: Any, model: Any, tokenizer: Any) -> None:
        self._plan, self._causal = plan, is_causal(model)
        # Calling a tokenizer resets its padding and truncation, which checkpoints then save.
        self._tokenizer = copy.deepcopy(tokenizer)
        # TRL keeps the template that it trains with apart from the tokenizer's.
        if isinstance(template := getattr(trainer, "chat_template", None), str):
            self._tokenizer.chat_template = template
        self._prompts = [] if isinstance(plan.prompts, int) else plan.prompts
        self._references = plan.references
        self._is_drawn = not isinstance(plan.prompts, int) or plan.prompts == 0
        self._pipeline = plan.pipeline
        if plan.corpus is None and plan.prompts and plan.pipeline.options.needs_corpus:
            corpus = training_corpus(TrainingRows(trainer), self._reader(), plan.pipeline.options)
            self._pipeline = plan.pipeline.with_keywords({"corpus": corpus})
        self._probe = ranks.from_first(lambda: self._make_probe(trainer)) if plan.extract else None

    def draw_prompts(self, sets: object, model: Any) -> None:
        """Take prompts from the evaluation sets, unless there are some already."""
        if self._is_drawn or sets is None:
            return
        questions = ranks.from_first(lambda: self._questions(sets, context_length(model)))
        if not questions:
            cause = "No row of the evaluation set gives a prompt that the model has room to answer."
            if self._probe is None:
                raise InputError(f"{cause} Pass `prompts` to GenxCallback.")
            warn(f"{cause} Only extraction is measured.")
        self._prompts, self._is_drawn = [prompt for prompt, _ in questions], True
        options = self._pipeline.options
        if options.metrics and options.reference_metrics:
            self._references = [[answer] for _, answer in questions]

    def prepare(self, model: Any) -> None:
        """Try the settings and build the index, so that a fault shows before training."""
        if self._prompts:
            self._sampler(model).rehearse()
        if self._prompts or not self._is_drawn:
            ranks.from_first(self._pipeline.prepare)

    def measure(self, model: Any, trainer: Any) -> tuple[dict[str, float], Report | None]:
        """The scores in every process, and the generations' report in the first."""
        sharded, report = is_sharded(model, trainer), None
        scores: dict[str, float] = {}
        if self._prompts:
            texts = self._sampler(model).sample(share=not sharded)
            report = self.score(texts) if ranks.rank() == 0 else None
            scores |= report.scores if report else {}
        if self._probe is not None and (sharded or ranks.rank() == 0):
            scores["extraction_rate"] = self._probe.rate(model)
            reshard(model)
        return ranks.from_first(lambda: scores), report

    def score(self, texts: list[str]) -> Report:
        """The report on the prompts' continuations."""
        each = len(texts) // len(self._prompts)  # `num_return_sequences`
        prompts = [prompt.text for prompt in self._prompts for _ in range(each)]
        references = self._references and [row for row in self._references for _ in range(each)]
        # Given the continuation alone, the pipeline would take its start for an echo if it repeats
        # the prompt. The space, which it takes off too, keeps the two from forming one word.
        whole = [f"{p} {text}" if p else text for p, text in zip(prompts, texts, strict=True)]
        is_asked = "input_copied_fraction" in (self._pipeline.options.metrics or ())
        inputs = prompts if is_asked or not self._causal else None
        return self._pipeline.run(whole, references, prompts, inputs=inputs)

    def _sampler(self, model: Any) -> Sampler:
        plan, tokenizer = self._plan, self._tokenizer
        rows = [encode_prompt(tokenizer, prompt, causal=self._causal) for prompt in self._prompts]
        return Sampler(model, tokenizer, rows, plan.settings, plan.batch_size, plan.seed)

    def _reader(self) -> ExampleReader:
        return ExampleReader(self._tokenizer, causal=self._causal)

    def _questions(self, sets: object, window: int | None) -> list[Question]:
        count = self._plan.prompts if isinstance(self._plan.prompts, int) else 0
        longest = window - _LEAST_ROOM if window and self._causal else window
        return evaluation_questions(
            sets, self._reader(), count=count, longest=longest, seed=self._plan.seed
        )

    def _make_probe(self, trainer: Any) -> _Probe:
        from genx_metric.integrations.extraction.rate import RateProbe  # It imports this package.

        plan, corpus = self._plan, self._plan.corpus
        # An index has lost the prompts of its documents, and the tokens that were trained on.
        if corpus is None or isinstance(corpus, Index) or is_index_folder(corpus):
            corpus = TrainingRows(trainer).source
        return RateProbe(
            corpus,
            self._tokenizer,
            sample=plan.extract,
            seed=plan.seed,
            batch_size=plan.batch_size,
            column=plan.pipeline.options.column,
        )
