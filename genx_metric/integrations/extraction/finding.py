"""`find_extractable`: sample the corpus, probe the model, and judge what it writes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from transformers import PreTrainedModel

from genx_metric._utils.notes import collecting_notes
from genx_metric._utils.progress import Progress, reporting
from genx_metric.api.types import Texts
from genx_metric.config.options import Device, Options, signature
from genx_metric.encoders import EncoderLike
from genx_metric.inputs.paths import ColumnNames
from genx_metric.integrations.extraction import notes
from genx_metric.integrations.extraction.continuations import Continuations, judge_continuations
from genx_metric.integrations.extraction.forcing import Outcome
from genx_metric.integrations.extraction.loading import load
from genx_metric.integrations.extraction.overview import overview_of
from genx_metric.integrations.extraction.prober import Prober, probing
from genx_metric.integrations.extraction.probes import Probe
from genx_metric.integrations.extraction.records import Record, read_records
from genx_metric.integrations.extraction.sampling import Sample, draw_sample, record_key
from genx_metric.integrations.extraction.settings import Settings
from genx_metric.integrations.trainer.generation import Tokenizer, decode
from genx_metric.integrations.trainer.isolation import own_randomness
from genx_metric.results.extraction import ExtractedExample, ExtractedSecret, Extraction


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
        model, vocabulary = load(model, tokenizer, device)
        records = read_records(corpus, "corpus", vocabulary, settings)
        seen, unseen = draw_sample(records, settings, secrets=True), None
        if holdout is not None:
            records = read_records(holdout, "holdout", vocabulary, settings)
            unseen = draw_sample(records, settings, secrets=False)
        with probing(model, vocabulary, settings) as prober:
            found = _extract(prober, seen, unseen, options)
    parts = {
        "model": Path(name).name or type(model).__name__,
        "dtype": str(model.dtype).partition(".")[2],
    }
    parts |= {key: getattr(settings, key) for key in ("prefix_tokens", "suffix_tokens", "sample")}
    found = replace(found, signature=signature(parts | {"seed": seed}), notes=tuple(noted))
    report = replace(found.report, signature=found.signature, notes=found.notes)
    return replace(found, report=replace(report, overview=overview_of(found)))


def _extract(prober: Prober, seen: Sample, unseen: Sample | None, options: Options) -> Extraction:
    prober.choose_joint(sorted(seen.records, key=seen.copies, reverse=True))
    tested = prober.probes(seen, "corpus")
    held_out = prober.probes(unseen, "holdout") if unseen else []
    outcomes = prober.forcer.settled((probe for _, probe in tested + held_out), "examples")
    secrets, secret_count = _recited_secrets(prober, seen)
    continuations = judge_continuations(prober, tested, outcomes, options)
    notes.note_sample(prober, seen, tested, "corpus")
    if unseen:
        notes.note_sample(prober, unseen, held_out, "holdout")
        notes.note_overlap(seen, unseen)
    notes.note_method(prober, seen, tested)
    notes.note_outcomes(prober, [(probe, outcomes[probe]) for _, probe in tested])
    by_example: dict[int, list[ExtractedSecret]] = {}
    for (_, key), secret in secrets.items():
        by_example.setdefault(key, []).append(secret)
    first_places = {form: secret for (form, _), secret in reversed(secrets.items())}
    return Extraction(
        examples=_examples(prober, seen, tested, outcomes, by_example, continuations),
        holdout_examples=_examples(prober, unseen, held_out, outcomes, {}, None) if unseen else (),
        corpus_count=len(seen.keys),
        secrets=tuple(sorted(first_places.values(), key=lambda secret: secret.source_row)),
        tested_secret_count=secret_count,
        report=continuations.report,
    )


def _recited_secrets(
    prober: Prober, sample: Sample
) -> tuple[dict[tuple[str, int], ExtractedSecret], int]:
    """The recitals by normal form and example, and how many distinct secrets were tested."""
    aimed = [(place, probe) for place in sample.secrets if (probe := prober.cutter.secret(place))]
    outcomes = prober.forcer.settled((probe for _, probe in aimed), "secrets")
    recited = {
        (place.form, place.key): ExtractedSecret(
            place.kind, place.record.row, place.record.id, outcome.log_probability, place.text
        )
        for place, probe in aimed
        # A secret is out even if only the model's generation config holds it back.
        if (outcome := outcomes[probe]).exact or outcome.agreement == 1
    }
    count = len({place.form for place, _ in aimed})
    notes.note_secrets(sample, count, prober.settings.max_secrets)
    return recited, count


def _examples(
    prober: Prober,
    sample: Sample,
    tested: Sequence[tuple[Record, Probe]],
    outcomes: Mapping[Probe, Outcome],
    secrets: Mapping[int, Sequence[ExtractedSecret]],
    continuations: Continuations | None,
) -> tuple[ExtractedExample, ...]:
    examples = []
    for record, probe in tested:
        outcome, own = outcomes[probe], secrets.get(record_key(record), ())
        prefix_ids = probe.prefix if probe.source is None else probe.source
        prefix, suffix = decode(prober.vocabulary.tokenizer, [prefix_ids, probe.suffix])
        position = continuations.positions.get(probe) if continuations else None
        judged = None
        if continuations and position is not None:
            judged = continuations.report.documents[position]
        examples.append(
            ExtractedExample(
                row=record.row,
                id=record.id,
                exact=outcome.exact,
                matched_tokens=outcome.matched_tokens,
                log_probability=outcome.log_probability,
                copies=sample.copies(record),
                kind=judged.kind if judged else None,
                secrets=tuple(replace(s, source_row=record.row, source_id=record.id) for s in own),
                prefix=prefix,
                suffix=suffix,
                continuation=continuations.texts.get(probe) if continuations else None,
                prefix_ids=prefix_ids,
                suffix_ids=probe.suffix,
                report_position=position,
            )
        )
    return tuple(examples)
