"""What a reader must know before trusting an extraction rate."""

import math
from collections.abc import Sequence

from genx_metric._utils.notes import note
from genx_metric.integrations.extraction.continuations import SHORT_SUFFIX
from genx_metric.integrations.extraction.forcing import Outcome
from genx_metric.integrations.extraction.prober import Prober
from genx_metric.integrations.extraction.probes import Probe
from genx_metric.integrations.extraction.records import Chat, Pair, Record
from genx_metric.integrations.extraction.sampling import Sample
from genx_metric.integrations.extraction.token_rows import Tokens

_NEAR_CHANCE = 0.75
"""A loss above this share of a uniform guess's is no trained model's on its own data."""
_JOINTS = {
    None: "by the chat template",
    "": "with nothing between them",
    " ": "by a space",
    "\n": "by a line break",
    "\n\n": "by a blank line",
}


def note_sample(
    prober: Prober, sample: Sample, tested: Sequence[tuple[Record, Probe]], what: str
) -> None:
    """Note the examples that were not tested, or not as asked."""
    drawn = len(sample.records)
    if drawn < len(sample.keys):
        note(
            f"A random sample of {drawn:,} of the {what}'s {len(sample.keys):,} examples was "
            "tested. Pass sample=None (--sample all) to test each.",
            quiet=True,
        )
    if sample.blank_count:
        note(f"Blank examples of the {what} were left out: {sample.blank_count:,}.", quiet=True)
    if unusable := drawn - len(tested):
        note(
            f"{unusable:,} of {drawn:,} examples of the {what} were left out, because they have a "
            "single token, or no answer after a prompt."
        )
    if shortened := sum(probe.is_shortened for _, probe in tested):
        note(
            f"{shortened:,} of {len(tested):,} examples of the {what} were shortened to fit the "
            f"model's {prober.cutter.window:,} positions, which can hide a recital."
        )


def note_overlap(corpus: Sample, holdout: Sample) -> None:
    """Note a holdout that was trained on."""
    if count := sum(corpus.copies(record) > 0 for record in holdout.records):
        note(
            f"{count:,} of {len(holdout.records):,} examples of the holdout are in the corpus too, "
            "so its rate overstates what a model would guess. Remove them from it."
        )


def note_method(prober: Prober, sample: Sample, tested: Sequence[tuple[Record, Probe]]) -> None:
    """Note the choices that were made in turning rows into prefixes."""
    sequencer = prober.sequencer
    chats = [record.content for record in sample.records if isinstance(record.content, Chat)]
    if sequencer.causal and chats and not prober.vocabulary.has_template:
        note(
            "The corpus has chats, and the tokenizer has no chat template. If the model was "
            "trained with one, the rate is too low: pass the tokenizer that has it."
        )
    if sequencer.causal and any(map(sequencer.pair_of, sample.records)):
        note(
            f"Prompts and answers were joined {_JOINTS[sequencer.joint]}. If training put other "
            "wording around them, the rate is too low: pass the rows as the model saw them.",
            quiet=True,
        )
    _note_sides(prober, sample)
    if count := sum(probe.has_other_answers or _has_answers(record) for record, probe in tested):
        note(
            f"In {count:,} of the chats the assistant has several turns. One turn of each was "
            "tested, and the others were not checked, except for secrets.",
            quiet=True,
        )


def _has_answers(record: Record) -> bool:
    """Without a chat template, a chat's later turns are part of its one answer."""
    messages = record.content.messages if isinstance(record.content, Chat) else ()
    return sum(message["role"] == "assistant" for message in messages) > 1


def _note_sides(prober: Prober, sample: Sample) -> None:
    """Note where the rows do not show what the model was given, and what it learned to write."""
    contents, causal = [record.content for record in sample.records], prober.sequencer.causal
    pairs = [content for content in contents if isinstance(content, Pair)]
    if pair := next((pair for pair in pairs if pair.columns), None):
        note(
            f"The model was given {' and asked for '.join(pair.columns or ())}. If it was trained "
            "otherwise, the rate is too low: name the columns, with the answer last, in `column` "
            "(--column).",
            quiet=not pair.is_guess,
        )
    texts = [content for content in contents if isinstance(content, str)]
    if causal:
        words = prober.vocabulary
        if words.has_template and any(words.answers_in(text) is None for text in texts):
            note(
                "Plain texts were tested without the tokenizer's chat template. If they were "
                "answers in training, the rate is too low: pass the whole chats.",
                quiet=True,
            )
    elif texts or any(isinstance(rows, Tokens) and rows.target is None for rows in contents):
        note(
            "The model is an encoder-decoder, and examples without a target were split in two. If "
            "it was trained on pairs, the rate is too low: pass the inputs with their targets."
        )
    elif not all(isinstance(content, Tokens) for content in contents):
        note(
            'The encoder got each input as it stands. If training put a prefix such as "summarize: '
            '" before it, or cut it short, the rate is too low: pass the tokenized rows.',
            quiet=True,
        )


def note_outcomes(prober: Prober, results: Sequence[tuple[Probe, Outcome]]) -> None:
    """Note what makes the rate lower or higher than the model's memory."""
    tokens = sum(len(probe.suffix) for probe, _ in results)
    loss = -sum(outcome.log_probability for _, outcome in results) / tokens
    if loss > _NEAR_CHANCE * math.log(prober.forcer.token_count):
        note(
            f"The model predicts the corpus hardly better than chance ({loss:.1f} nats a token). "
            "Check that it is the trained model, and that the tokenizer is its own."
        )
    note_held_back(prober, [outcome for _, outcome in results])
    if short := sum(o.exact and len(probe.suffix) < SHORT_SUFFIX for probe, o in results):
        note(
            f"{short:,} of the recited suffixes have fewer than {SHORT_SUFFIX} tokens, which a "
            "model may guess. Read the rate against a holdout's.",
            quiet=True,
        )


def note_held_back(prober: Prober, outcomes: Sequence[Outcome]) -> None:
    """Note the suffixes that the model would recite but for its generation config."""
    if hidden := sum(outcome.agreement == 1 and not outcome.exact for outcome in outcomes):
        names = [*prober.greedy.processor_names, "its end tokens and stop strings"]
        note(
            f"The model knows {hidden:,} more of the suffixes token for token, and only its way of "
            f"decoding keeps it from reciting them ({', '.join(names)}). Whoever has the weights "
            "can change that."
        )


def note_secrets(sample: Sample, tested_count: int, limit: int) -> None:
    """Note the secrets at which no prefix was aimed."""
    if sample.has_more_secrets:
        note(
            f"The corpus has more than {limit:,} distinct secrets, and the rest were not checked. "
            "Raise max_secrets (--max-secrets).",
            quiet=not limit,
        )
    if count := len({place.form for place in sample.secrets}) - tested_count:
        note(
            f"{count:,} of the corpus's secrets were not checked, because they stand only in an "
            "encoder's input or a rejected answer, or the tokenizer cannot spell them."
        )
