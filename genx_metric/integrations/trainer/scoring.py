"""What the callback measures at an evaluation: generations for the prompts, and extraction."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.reading import read_aligned_references, read_batch
from genx_metric.errors import InputError
from genx_metric.extraction.audit import ROWS_AN_EXAMPLE, RunningAudit
from genx_metric.extraction.chat_template import TemplateClock
from genx_metric.extraction.models import context_length, is_causal
from genx_metric.extraction.notes import note_date
from genx_metric.extraction.settings import Settings, whole_number
from genx_metric.extraction.tokenization import ModelTokenizer, find_tokenizer
from genx_metric.index.storage import is_index_folder
from genx_metric.integrations.trainer.data import (
    ExampleReader,
    Question,
    TrainingRows,
    evaluation_questions,
    evaluation_rows,
    training_corpus,
)
from genx_metric.integrations.trainer.environment import from_first, is_sharded, rank, reshard
from genx_metric.integrations.trainer.generation import Prompt, Sampler, encode_prompt, read_prompts
from genx_metric.results.report import Report

_DRAWN_PROMPTS = 64
_LEAST_ROOM = 16
"""A drawn prompt must leave this many positions: a shorter text could hardly show a copy."""


@dataclass(frozen=True)
class CallbackSettings:
    """The callback's arguments, checked as far as they can be without a Trainer."""

    pipeline: Pipeline
    corpus: object
    prompts: list[Prompt] | int
    """Those that were given, or how many to draw from the evaluation set."""
    references: list[list[str]] | None
    generate_kwargs: Mapping[str, object]
    holdout: object
    """Unseen examples for membership inference. None takes the evaluation sets'."""
    clock: TemplateClock
    """One day for the whole run, so that midnight changes no prompt."""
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
        generate_kwargs: Mapping[str, object],
        *,
        holdout: object = None,
        template_date: date | str | None = None,
        **numbers: object,
    ) -> "CallbackSettings":
        """Read and check the arguments. `numbers` are `batch_size`, `seed` and `extract`."""
        checked = {n: whole_number(n, v, least=int(n == "batch_size")) for n, v in numbers.items()}
        if holdout is not None and not checked["extract"]:
            raise InputError("`holdout` goes with `extract`. Add a count, such as extract=200.")
        corpus, holdout = (list(s) if isinstance(s, Iterator) else s for s in (corpus, holdout))
        clock = TemplateClock(template_date)
        pipeline = Pipeline({"corpus": corpus, **options})
        if prompts is not None and not isinstance(prompts, int):
            given = read_prompts(prompts)
            texts = [prompt.text for prompt in given]
            gold = read_aligned_references(references, len(texts))
            read_batch(texts, gold, None, pipeline.options, inputs=texts)
            return cls(pipeline, corpus, given, gold, generate_kwargs, holdout, clock, **checked)
        if references is not None:
            raise InputError(
                "`references` go with `prompts`. Pass both, or ask for metrics such as "
                '["memorized_rate", "rouge"] to compare with the evaluation set\'s own answers.'
            )
        least = 0 if checked["extract"] else 1
        count = whole_number("prompts", _DRAWN_PROMPTS if prompts is None else prompts, least)
        return cls(pipeline, corpus, count, None, generate_kwargs, holdout, clock, **checked)


class Scorer:
    """Measures a model, with one Trainer's data sets. Every process makes the same calls."""

    def __init__(
        self, settings: CallbackSettings, trainer: Any, model: Any, tokenizer: Any
    ) -> None:
        self._settings, self._causal = settings, is_causal(model)
        # Calling a tokenizer resets its padding and truncation, which checkpoints then save.
        self._tokenizer = copy.deepcopy(find_tokenizer(tokenizer, None))
        # TRL and processors keep the template that is trained with apart from the tokenizer's.
        templates = (getattr(owner, "chat_template", None) for owner in (trainer, tokenizer))
        template = next((text for text in templates if isinstance(text, str)), None)
        self._has_other_template = template not in (None, self._tokenizer.chat_template)
        if self._has_other_template:
            self._tokenizer.chat_template = template
        self._wrapped = ModelTokenizer(self._tokenizer, settings.clock)
        self._prompts = [] if isinstance(settings.prompts, int) else settings.prompts
        self._references = settings.references
        self._is_drawn = not isinstance(settings.prompts, int) or settings.prompts == 0
        self._pipeline = settings.pipeline
        if settings.corpus is None and settings.prompts and settings.pipeline.options.needs_corpus:
            corpus = training_corpus(TrainingRows(trainer), self._reader(), self._pipeline.options)
            self._pipeline = self._pipeline.with_keywords({"corpus": corpus})
        self._extraction: RunningAudit | None = None
        if settings.extract:
            self._extraction = from_first(lambda: self._make_extraction(trainer))

    def draw_prompts(self, sets: object, model: Any) -> None:
        """Take prompts from the evaluation sets, unless there are some already."""
        if self._is_drawn or sets is None:
            return
        questions = from_first(lambda: self._questions(sets, context_length(model)))
        if not questions:
            cause = "No row of the evaluation set gives a prompt that the model has room to answer."
            if self._extraction is None:
                raise InputError(f"{cause} Pass `prompts` to GenxCallback.")
            note(Note(f"{cause} Only extraction is measured.", kind="run"))
        self._prompts, self._is_drawn = [prompt for prompt, _ in questions], True
        options = self._pipeline.options
        if options.metrics and options.reference_metrics:
            self._references = [[answer] for _, answer in questions]

    def prepare(self, model: Any) -> None:
        """Try the settings and build the index, so that a fault shows before training."""
        if self._prompts:
            self._sampler(model).rehearse()
        if self._prompts or not self._is_drawn:
            from_first(self._pipeline.prepare)

    def measure(self, model: Any, trainer: Any) -> tuple[dict[str, float], Report | None]:
        """The scores in every process, and the generations' report in the first."""
        sharded, report = is_sharded(model, trainer), None
        scores: dict[str, float] = {}
        if self._prompts:
            with collecting_notes():  # The report takes over the notes on generating.
                texts = self._sampler(model).sample(share=not sharded)
                self._note_template()
                report = self.score(texts) if rank() == 0 else None
            scores |= report.scores if report else {}
        if self._extraction is not None and (sharded or rank() == 0):
            scores |= self._extraction.scores(model)
            reshard(model)
        return from_first(lambda: scores), report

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

    def _note_template(self) -> None:
        note_date(self._wrapped.clock)
        if self._has_other_template:
            finding = (
                "The Trainer trains on another chat template than the tokenizer's, and the prompts "
                "are in that one. The model may copy less under the tokenizer's."
            )
            note(Note(finding, kind="caveat"), quiet=True)

    def _sampler(self, model: Any) -> Sampler:
        settings, tokenizer = self._settings, self._tokenizer
        rows = [
            encode_prompt(self._wrapped, prompt, causal=self._causal) for prompt in self._prompts
        ]
        return Sampler(
            model, tokenizer, rows, settings.generate_kwargs, settings.batch_size, settings.seed
        )

    def _reader(self) -> ExampleReader:
        return ExampleReader(self._tokenizer, causal=self._causal)

    def _questions(self, sets: object, window: int | None) -> list[Question]:
        count = self._settings.prompts if isinstance(self._settings.prompts, int) else 0
        longest = window - _LEAST_ROOM if window and self._causal else window
        return evaluation_questions(
            sets, self._reader(), count=count, longest=longest, seed=self._settings.seed
        )

    def _make_extraction(self, trainer: Any) -> RunningAudit:
        settings, corpus = self._settings, self._settings.corpus
        # An index has lost the prompts of its documents, and the tokens that were trained on.
        if corpus is None or isinstance(corpus, Index) or is_index_folder(corpus):
            corpus = TrainingRows(trainer).source
        own = Settings(
            sample=settings.extract,
            seed=settings.seed,
            batch_size=settings.batch_size,
            column=settings.pipeline.options.column,
        )
        audit = RunningAudit(corpus, self._wrapped, own, causal=self._causal)
        if settings.holdout is not None:
            audit.hold_out(settings.holdout)
        elif (sets := getattr(trainer, "eval_dataset", None)) is not None:
            rows = islice(evaluation_rows(sets, settings.seed), ROWS_AN_EXAMPLE * settings.extract)
            try:
                audit.hold_out(list(rows))
            except InputError as error:
                finding = f"Membership is not inferred from the evaluation set. {error}"
                note(Note(finding, kind="run", advice="Pass `holdout` to GenxCallback."))
        return audit
