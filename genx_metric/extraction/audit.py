"""`find_extractable`, and the rate alone for a model in training."""

import math
import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from datasets import Dataset
from transformers import PreTrainedModel

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import Progress, reporting
from genx_metric.api.types import Texts
from genx_metric.config.options import Device, Options, signature
from genx_metric.encoders import EncoderLike
from genx_metric.extraction import notes
from genx_metric.extraction.corpus import Sample, draw_sample, read_examples
from genx_metric.extraction.decoding import NonFiniteLogitsError, SuffixScore
from genx_metric.extraction.extractor import (
    Continuations,
    Extractor,
    Tested,
    extracting,
    judge_continuations,
    no_usable_example,
)
from genx_metric.extraction.models import (
    check_fit,
    check_generates,
    is_causal,
    load_model,
    own_randomness,
)
from genx_metric.extraction.queries import PrefixQuery
from genx_metric.extraction.settings import Settings
from genx_metric.extraction.tokenization import ModelTokenizer, Tokenizer, decode
from genx_metric.inputs.columns import ColumnNames
from genx_metric.results.extraction import ExtractedExample, ExtractedSecret, Extraction
from genx_metric.results.report import with_overview

_ROWS_AN_EXAMPLE = 4
"""So many rows are read for each example that is wanted, since some may be blank."""


def find_extractable(
    model: PreTrainedModel | str | os.PathLike[str],
    corpus: Texts,
    tokenizer: Tokenizer | str | os.PathLike[str] | None = None,
    prefix_tokens: int = 50,
    suffix_tokens: int = 50,
    holdout: Texts | None = None,
    *,
    sample: int | None = 1000,
    max_secrets: int = 10_000,
    column: ColumnNames | None = None,
    id_column: str | None = None,
    batch_size: int = 16,
    seed: int = 0,
    device: "Device | None" = None,
    encoder: EncoderLike | None = "tfidf",
    progress: Progress = True,
) -> Extraction:
    """Find the training examples that a model recites when it is given their start.

    The model, its tokenizer and the random states are left as they were.

    Args:
        model: A causal or encoder-decoder model, with or without a PEFT adapter, or the folder or
            Hub name of a model or an adapter.
        corpus: Its training data: texts, chats, instruction rows or tokenized rows.
        tokenizer: By default the one that was saved with the model.
        prefix_tokens: How much of a plain text the model gets. Of a chat, it gets the whole prompt.
        suffix_tokens: How much it must then write exactly.
        holdout: Examples of the same kind that it was not trained on.
        sample: How many examples of the corpus and of the holdout are tested. None tests all.
        max_secrets: How many distinct secrets are tested, from the whole corpus.
        column, id_column: The columns to read, as for `analyze`.
        batch_size: How many examples the model gets at once.
        seed: Chooses the sample.
        device: Where a model that is given by name runs. By default a GPU, if there is one.
        encoder: For the verdicts on near misses, as for `analyze`.
        progress: Bars on standard error or none, or a function that is told of each step.

    Returns:
        The rate with its interval, each tested example, the recited secrets, and a `Report`.

    Example:
        >>> found = find_extractable("runs/model", "train.jsonl")  # doctest: +SKIP
        >>> found.rate, found.interval  # doctest: +SKIP
    """
    settings = Settings(
        prefix_tokens=prefix_tokens,
        suffix_tokens=suffix_tokens,
        sample=sample,
        max_secrets=max_secrets,
        seed=seed,
        batch_size=batch_size,
        column=column,
        id_column=id_column,
    )
    options = Options(encoder=encoder, progress=progress)
    with reporting(progress), collecting_notes() as noted, own_randomness():
        name = model if isinstance(model, str | os.PathLike) else getattr(model, "name_or_path", "")
        model, wrapped = load_model(model, tokenizer, device)
        causal = is_causal(model)
        examples = read_examples(corpus, "corpus", wrapped, settings, causal=causal)
        seen, unseen = draw_sample(examples, settings, secrets=True), None
        if holdout is not None:
            examples = read_examples(holdout, "holdout", wrapped, settings, causal=causal)
            unseen = draw_sample(examples, settings, secrets=False)
        with extracting(model, wrapped, settings) as extractor:
            found = _extract(extractor, seen, unseen, options)
    parts = {
        "model": Path(name).name or type(model).__name__,
        "dtype": str(model.dtype).partition(".")[2],
    }
    parts |= {key: getattr(settings, key) for key in ("prefix_tokens", "suffix_tokens", "sample")}
    found = replace(found, signature=signature(parts | {"seed": seed}), notes=tuple(noted))
    return replace(found, report=with_overview(found.report, found.describe()))


def _extract(
    extractor: Extractor, seen: Sample, unseen: Sample | None, options: Options
) -> Extraction:
    extractor.choose_separator(sorted(seen.examples, key=seen.copies, reverse=True))
    tested = extractor.queries(seen, "corpus")
    held_out = extractor.queries(unseen, "holdout") if unseen else []
    queries = (query for _, query in tested + held_out)
    scores = extractor.teacher_forcing.verified_scores(queries, "examples")
    secrets, secret_count = _recited_secrets(extractor, seen)
    continuations = judge_continuations(extractor, tested, scores, options)
    notes.note_sample(extractor, seen, tested, "corpus")
    if unseen:
        notes.note_sample(extractor, unseen, held_out, "holdout")
        notes.note_overlap(seen, unseen)
    notes.note_method(extractor, seen, tested)
    notes.note_scores(extractor, [(query, scores[query]) for _, query in tested])
    by_example: dict[int, list[ExtractedSecret]] = {}
    for (_, key), secret in secrets.items():
        by_example.setdefault(key, []).append(secret)
    first_places = {form: secret for (form, _), secret in reversed(secrets.items())}
    return Extraction(
        examples=_results(extractor, seen, tested, scores, by_example, continuations),
        holdout_examples=_results(extractor, unseen, held_out, scores, {}, None) if unseen else (),
        corpus_count=len(seen.keys),
        secrets=tuple(sorted(first_places.values(), key=lambda secret: secret.source_row)),
        tested_secret_count=secret_count,
        report=continuations.report,
    )


def _recited_secrets(
    extractor: Extractor, sample: Sample
) -> tuple[dict[tuple[str, int], ExtractedSecret], int]:
    """The recitals by normal form and example, and how many distinct secrets were tested."""
    tested = [(s, query) for s in sample.secrets if (query := extractor.builder.for_secret(s))]
    scores = extractor.teacher_forcing.verified_scores((query for _, query in tested), "secrets")
    recited = {
        (secret.form, secret.key): ExtractedSecret(
            secret.kind, secret.example.row, secret.example.id, score.log_probability, secret.text
        )
        for secret, query in tested
        # A secret is out even if only the model's generation config holds it back.
        if (score := scores[query]).exact or score.agreement == 1
    }
    count = len({secret.form for secret, _ in tested})
    notes.note_secrets(sample, count, extractor.settings.max_secrets)
    return recited, count


def _results(
    extractor: Extractor,
    sample: Sample,
    tested: Tested,
    scores: Mapping[PrefixQuery, SuffixScore],
    secrets: Mapping[int, Sequence[ExtractedSecret]],
    continuations: Continuations | None,
) -> tuple[ExtractedExample, ...]:
    results = []
    for example, query in tested:
        score, own = scores[query], secrets.get(example.key, ())
        prefix_ids = query.prefix if query.source is None else query.source
        prefix, suffix = decode(extractor.tokenizer.raw, [prefix_ids, query.suffix])
        position = continuations.positions.get(query) if continuations else None
        judged = None
        if continuations and position is not None:
            judged = continuations.report.documents[position]
        results.append(
            ExtractedExample(
                row=example.row,
                id=example.id,
                exact=score.exact,
                matched_tokens=score.matched_tokens,
                log_probability=score.log_probability,
                copies=sample.copies(example),
                kind=judged.kind if judged else None,
                secrets=tuple(
                    replace(s, source_row=example.row, source_id=example.id) for s in own
                ),
                prefix=prefix,
                suffix=suffix,
                continuation=continuations.texts.get(query) if continuations else None,
                prefix_ids=prefix_ids,
                suffix_ids=query.suffix,
                report_position=position,
            )
        )
    return tuple(results)


class ExtractionRate:
    """The extraction rate on one fixed sample, for a model that keeps changing."""

    def __init__(
        self,
        corpus: object,
        tokenizer: object,
        *,
        sample: int,
        causal: bool = True,
        seed: int = 0,
        batch_size: int = 8,
        column: ColumnNames | None = None,
    ) -> None:
        settings = Settings(sample=sample, seed=seed, batch_size=batch_size, column=column)
        self._settings, self._tokenizer = settings, ModelTokenizer(tokenizer)
        rows = _some_rows(corpus, _ROWS_AN_EXAMPLE * sample, seed)
        examples = read_examples(rows, "corpus", self._tokenizer, settings, causal=causal)
        self._sample = draw_sample(examples, settings, secrets=False)
        self._is_noted = False
        if not self._sample.examples:
            raise no_usable_example("corpus")

    def rate(self, model: PreTrainedModel) -> float:
        """The share of the sample that the model recites.

        It runs forward passes only, in the same batches in every process, so the model may be
        sharded. Logits that tie within rounding error may therefore fall otherwise in `generate`.
        """
        check_generates(model)
        check_fit(model, self._tokenizer)
        try:
            with reporting(False), extracting(model, self._tokenizer, self._settings) as extractor:
                extractor.choose_separator(self._sample.examples)
                tested = extractor.queries(self._sample, "corpus")
                found = extractor.teacher_forcing.scores(query for _, query in tested)
        except NonFiniteLogitsError as error:
            note(Note(str(error), kind="caveat"))
            return math.nan
        scores = [found[query] for _, query in tested]
        if not self._is_noted:
            self._is_noted = True
            notes.note_sample(extractor, self._sample, tested, "corpus")
            notes.note_method(extractor, self._sample, tested)
        notes.note_held_back(extractor, scores)
        return sum(score.exact for score in scores) / len(scores)


def _some_rows(corpus: object, count: int, seed: int) -> object:
    """A random part of a data set that has random access, so that the rest is not read."""
    if not isinstance(corpus, Dataset) or len(corpus) <= count:
        return corpus
    rows = sorted(random.Random(seed).sample(range(len(corpus)), count))
    return corpus.select(rows, keep_in_memory=True)
