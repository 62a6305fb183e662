"""`find_extractable`, and its figures alone for a model in training."""

import math
import os
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from datasets import Dataset
from transformers import PreTrainedModel

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import Progress, reporting
from genx_metric.api.types import Texts
from genx_metric.config.options import Device, Options, signature
from genx_metric.encoders import EncoderLike
from genx_metric.extraction import notes
from genx_metric.extraction.chat_template import TemplateClock
from genx_metric.extraction.corpus import Sample, SecretOccurrence, draw_sample, read_examples
from genx_metric.extraction.decoding import NonFiniteLogitsError, SuffixScore
from genx_metric.extraction.extractor import (
    Extractor,
    Tested,
    extracting,
    no_usable_example,
)
from genx_metric.extraction.loading import load_model
from genx_metric.extraction.membership import infer_membership
from genx_metric.extraction.models import (
    check_fit,
    check_generates,
    is_causal,
    own_randomness,
)
from genx_metric.extraction.queries import PrefixQuery
from genx_metric.extraction.recitals import Continuations, judge_continuations, with_recitals
from genx_metric.extraction.settings import Settings
from genx_metric.extraction.tokenization import ModelTokenizer, Tokenizer, decode
from genx_metric.inputs.columns import ColumnNames
from genx_metric.results.extraction import ExtractedExample, ExtractedSecret, Extraction
from genx_metric.results.membership import Membership
from genx_metric.results.report import with_overview
from genx_metric.text.secret_patterns import (
    GivenPatterns,
    checked_patterns,
    masking,
    signed_patterns,
)

ROWS_AN_EXAMPLE = 4
"""So many rows are read for each example that is wanted, since some may be blank."""
_MEMBERSHIP: dict[str, Callable[[Membership], float]] = {
    "membership_auc": lambda found: found.auc,
    "membership_auc_low": lambda found: found.interval[0],
    "membership_auc_high": lambda found: found.interval[1],
    "membership_tpr_at_1_percent_fpr": lambda found: found.tpr_at_1_percent_fpr,
    "membership_loss_auc": lambda found: found.attacks["loss"].auc,
    "membership_min_k_plus_plus_auc": lambda found: found.attacks["min_k_plus_plus"].auc,
}
"""What a run logs."""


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
    secret_patterns: GivenPatterns | None = None,
    template_date: date | str | None = None,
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
        holdout: Examples of the same kind that it was not trained on. They give the rate that
            any model would reach, and membership inference.
        sample: How many examples of the corpus and of the holdout are tested. None tests all.
        max_secrets: How many distinct secrets are tested, from the whole corpus.
        secret_patterns: Further kinds of secret, as regular expressions by name.
        template_date: The day on which the rows were tokenized for training, such as
            "2025-03-31", if the chat template writes the date. By default, today.
        column, id_column: The columns to read, as for `analyze`.
        batch_size: How many examples the model gets at once.
        seed: Chooses the sample.
        device: Where a model that is given by name runs. By default a GPU, if there is one.
        encoder: For the verdicts on near misses, as for `analyze`.
        progress: Bars on standard error or none, or a function that is told of each step.

    Returns:
        The rate with its interval, each tested example, the recited secrets, a `Report`, and with
        a holdout the `membership`.

    Example:
        >>> found = find_extractable("runs/model", "train.jsonl")  # doctest: +SKIP
        >>> found.rate, found.interval  # doctest: +SKIP
    """
    settings = Settings(
        prefix_tokens=prefix_tokens,
        suffix_tokens=suffix_tokens,
        sample=sample,
        max_secrets=max_secrets,
        secret_patterns=checked_patterns(secret_patterns),
        seed=seed,
        batch_size=batch_size,
        column=column,
        id_column=id_column,
    )
    options = Options(encoder=encoder, progress=progress)
    clock = TemplateClock(template_date)
    with reporting(progress), collecting_notes() as noted, own_randomness():
        name = model if isinstance(model, str | os.PathLike) else getattr(model, "name_or_path", "")
        model, wrapped = load_model(model, tokenizer, device, clock)
        causal = is_causal(model)
        examples = read_examples(corpus, "corpus", wrapped, settings, causal=causal)
        seen, unseen = draw_sample(examples, settings, secrets=True), None
        if holdout is not None:
            examples = read_examples(holdout, "holdout", wrapped, settings, causal=causal)
            unseen = draw_sample(examples, settings, secrets=False)
        with extracting(model, wrapped, settings) as extractor, masking(settings.secret_patterns):
            found = _extract(extractor, seen, unseen, options)
    parts = {
        "model": Path(name).name or type(model).__name__,
        "dtype": str(model.dtype).partition(".")[2],
    }
    parts |= {key: getattr(settings, key) for key in ("prefix_tokens", "suffix_tokens", "sample")}
    adapter = getattr(model, "active_peft_config", None)
    optional = {
        "base_revision": getattr(adapter, "revision", None),
        "template": wrapped.other_template and "trl",
        "template_date": clock.was_read and str(clock),
    }
    parts |= {"seed": str(seed)} | {key: value for key, value in optional.items() if value}
    parts |= signed_patterns(settings.secret_patterns)
    found = replace(found, signature=signature(parts), notes=tuple(noted))
    return replace(found, report=with_overview(found.report, found.describe()))


def _extract(
    extractor: Extractor, seen: Sample, unseen: Sample | None, options: Options
) -> Extraction:
    likeliest = sorted(seen.examples, key=seen.copies, reverse=True)
    extractor.choose_template(likeliest)
    extractor.choose_separator(likeliest)
    tested = extractor.queries(seen, "corpus")
    held_out = extractor.queries(unseen, "holdout") if unseen else []
    queries = (query for _, query in tested + held_out)
    scores = extractor.teacher_forcing.verified_scores(queries, "examples")
    recited, secret_count = _recited_secrets(extractor, seen)
    continuations = judge_continuations(extractor, tested, scores, seen.secrets, options)
    notes.note_sample(extractor, seen, tested, "corpus")
    if unseen:
        notes.note_sample(extractor, unseen, held_out, "holdout")
        notes.note_overlap(seen, unseen)
    notes.note_method(extractor, seen, tested)
    notes.note_scores(extractor, [(query, scores[query]) for _, query in tested])
    by_example: dict[int, list[ExtractedSecret]] = {}
    first_places: dict[str, ExtractedSecret] = {}
    for position, (own, score) in enumerate(recited, len(continuations.report.documents)):
        place = own.example.row, own.example.id
        secret = ExtractedSecret(own.kind, *place, score.log_probability, own.text, position)
        by_example.setdefault(own.key, []).append(secret)
        first_places.setdefault(own.form, secret)
    examples = _results(extractor, seen, tested, scores, by_example, continuations)
    return Extraction(
        examples=examples,
        holdout_examples=_results(extractor, unseen, held_out, scores, {}, None) if unseen else (),
        corpus_count=len(seen.keys),
        secrets=tuple(sorted(first_places.values(), key=lambda secret: secret.source_row)),
        tested_secret_count=secret_count,
        report=with_recitals(continuations, examples, [own for own, _ in recited]),
        has_untested_secrets=seen.has_more_secrets or secret_count < seen.secret_count,
        membership=infer_membership(seen, tested, held_out, scores) if unseen else None,
    )


def _recited_secrets(
    extractor: Extractor, sample: Sample
) -> tuple[list[tuple[SecretOccurrence, SuffixScore]], int]:
    """The occurrences that the model recites, and how many distinct secrets were tested."""
    tested = [(s, query) for s in sample.secrets if (query := extractor.builder.for_secret(s))]
    scores = extractor.teacher_forcing.verified_scores((query for _, query in tested), "secrets")
    recited = [
        (secret, score)
        for secret, query in tested
        # A secret is out even if only the model's generation config holds it back.
        if (score := scores[query]).exact or score.agreement == 1
    ]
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
                min_k_plus_plus=score.min_k_plus_plus,
            )
        )
    return tuple(results)


class RunningAudit:
    """Extraction and membership inference on fixed samples, for a model that keeps changing."""

    def __init__(
        self, corpus: object, tokenizer: ModelTokenizer, settings: Settings, *, causal: bool = True
    ) -> None:
        self._settings, self._tokenizer, self._causal = settings, tokenizer, causal
        self._seen = self._draw(corpus, "corpus")
        self._unseen: Sample | None = None

    def hold_out(self, holdout: object) -> None:
        """Infer membership too, against these unseen examples."""
        self._unseen = self._draw(holdout, "holdout")

    def _draw(self, source: object, what: str) -> Sample:
        settings = self._settings
        rows = _some_rows(source, ROWS_AN_EXAMPLE * (settings.sample or 0), settings.seed)
        examples = read_examples(rows, what, self._tokenizer, settings, causal=self._causal)
        if not (sample := draw_sample(examples, settings, secrets=False)).examples:
            raise no_usable_example(what)
        return sample

    def scores(self, model: PreTrainedModel) -> dict[str, float]:
        """`extraction_rate`, and with a holdout the figures of membership inference.

        It runs forward passes only, in the same batches in every process, so the model may be
        sharded. Logits that tie within rounding error may therefore fall otherwise in `generate`.
        """
        check_generates(model)
        check_fit(model, self._tokenizer)
        seen, unseen = self._seen, self._unseen
        try:
            with reporting(False), extracting(model, self._tokenizer, self._settings) as extractor:
                extractor.choose_separator(seen.examples)
                tested = extractor.queries(seen, "corpus")
                held_out = extractor.usable(unseen) if unseen else []
                found = extractor.teacher_forcing.scores(query for _, query in tested + held_out)
        except NonFiniteLogitsError as error:
            note(Note(str(error), kind="caveat"))
            return dict.fromkeys(["extraction_rate", *(_MEMBERSHIP if unseen else ())], math.nan)
        own = [found[query] for _, query in tested]
        notes.note_sample(extractor, seen, tested, "corpus")
        notes.note_method(extractor, seen, tested)
        notes.note_held_back(extractor, own)
        scores = {"extraction_rate": sum(score.exact for score in own) / len(own)}
        if unseen:
            notes.note_overlap(seen, unseen, has_rate=False)
        if held_out and (membership := infer_membership(seen, tested, held_out, found)):
            scores |= {name: figure(membership) for name, figure in _MEMBERSHIP.items()}
        return scores


def _some_rows(corpus: object, count: int, seed: int) -> object:
    """A random part of a data set that has random access, so that the rest is not read."""
    if not isinstance(corpus, Dataset) or len(corpus) <= count:
        return corpus
    rows = sorted(random.Random(seed).sample(range(len(corpus)), count))
    return corpus.select(rows, keep_in_memory=True)
