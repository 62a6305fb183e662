"""What a reader must know before trusting an extraction rate."""

import math
from collections.abc import Sequence

from genx_metric._utils.notes import Note, note
from genx_metric.extraction.chat_template import TemplateClock
from genx_metric.extraction.corpus import PromptAnswer, Sample, TrainingExample
from genx_metric.extraction.decoding import SuffixScore
from genx_metric.extraction.extractor import SHORT_SUFFIX, Extractor, Tested
from genx_metric.extraction.queries import PrefixQuery
from genx_metric.extraction.token_rows import Tokens
from genx_metric.inputs.conversations import Chat

_NEAR_CHANCE = 0.75
"""A loss above this share of a uniform guess's is no trained model's on its own data."""
_SEPARATORS = {
    None: "by the chat template",
    "": "with nothing between them",
    " ": "by a space",
    "\n": "by a line break",
    "\n\n": "by a blank line",
}


def note_sample(extractor: Extractor, sample: Sample, tested: Tested, what: str) -> None:
    """Note the examples that were not tested, or not as asked."""
    drawn, total = len(sample.examples), len(sample.keys)
    if drawn < total:  # The rate's interval allows for the rest, so they are not "excluded".
        finding = f"A random sample of {drawn:,} of the {what}'s {total:,} examples was tested."
        advice = "Pass sample=None (--sample all) to test each."
        note(Note(finding, kind="caveat", advice=advice), quiet=True)
    if sample.blank_count:
        finding = f"Blank examples of the {what} were left out: {sample.blank_count:,}."
        note(Note(finding, kind="excluded"), quiet=True)
    if unusable := drawn - len(tested):
        finding = (
            f"{unusable:,} of {drawn:,} examples of the {what} were left out, because they have a "
            "single token, or no answer after a prompt."
        )
        note(Note(finding, kind="excluded"))
    if shortened := sum(query.is_shortened for _, query in tested):
        finding = (
            f"{shortened:,} of {len(tested):,} examples of the {what} were shortened to fit the "
            f"model's {extractor.builder.window:,} positions, which can hide a recital."
        )
        note(Note(finding, kind="caveat"))


def note_overlap(corpus: Sample, holdout: Sample, *, has_rate: bool = True) -> None:
    """Note a holdout that was trained on."""
    if count := sum(corpus.copies(example) > 0 for example in holdout.examples):
        effect = (
            "its rate overstates what a model would guess"
            if has_rate
            else "membership inference leaves them out"
        )
        finding = (
            f"{count:,} of {len(holdout.examples):,} examples of the holdout are in the corpus "
            f"too, so {effect}."
        )
        note(Note(finding, kind="caveat", advice="Remove them from it."))


def note_method(extractor: Extractor, sample: Sample, tested: Tested) -> None:
    """Note the choices that were made in turning rows into prefixes."""
    sequences = extractor.sequences
    has_chats = any(isinstance(example.content, Chat) for example in sample.examples)
    if sequences.causal and has_chats and not extractor.tokenizer.has_template:
        _note_too_low(
            "The corpus has chats, and the tokenizer has no chat template.",
            "the model was trained with one",
            "pass the tokenizer that has it",
        )
    if sequences.causal and any(map(sequences.pair_of, sample.examples)):
        _note_too_low(
            f"Prompts and answers were joined {_SEPARATORS[sequences.separator]}.",
            "training put other wording around them",
            "pass the rows as the model saw them",
            quiet=True,
        )
    _note_sides(extractor, sample)
    _note_template(extractor)
    note_date(extractor.tokenizer.clock)
    if count := sum(query.has_other_answers or _has_several_answers(e) for e, query in tested):
        finding = (
            f"In {count:,} of the chats the assistant has several turns. One turn of each was "
            "tested, and the others were not checked, except for secrets."
        )
        note(Note(finding, kind="excluded"), quiet=True)


def _note_template(extractor: Extractor) -> None:
    if extractor.trl_differs:
        used = "TRL's" if extractor.tokenizer.other_template else "The tokenizer's"
        _note_too_low(
            "With `assistant_only_loss`, TRL trains on another chat template than the tokenizer's, "
            f"which writes some of these chats otherwise. {used} was used, as it fits the model.",
            "training used the other",
            "pass the tokenized rows, such as trainer.train_dataset",
        )


def note_date(clock: TemplateClock) -> None:
    """Note the date, if the chat template has written it into a prompt."""
    if clock.was_read:
        _note_too_low(
            f"The chat template writes the date into the prompt, and was given {clock}.",
            "the rows were tokenized for training on another day",
            "give that day as `template_date` (--template-date)",
            quiet=clock.is_given,
        )


def _has_several_answers(example: TrainingExample) -> bool:
    """Whether a chat has several answers. Without a template, they are tested as one."""
    messages = example.content.messages if isinstance(example.content, Chat) else ()
    return sum(message["role"] == "assistant" for message in messages) > 1


def _note_sides(extractor: Extractor, sample: Sample) -> None:
    """Note where the rows do not show what the model was given, and what it learned to write."""
    contents, tokenizer = [example.content for example in sample.examples], extractor.tokenizer
    pairs = [content for content in contents if isinstance(content, PromptAnswer)]
    if pair := next((pair for pair in pairs if pair.columns), None):
        _note_too_low(
            f"The model was given {' and asked for '.join(pair.columns or ())}.",
            "it was trained otherwise",
            "name the columns, with the answer last, in `column` (--column)",
            quiet=not pair.is_guess,
        )
    texts = [content for content in contents if isinstance(content, str)]
    if extractor.sequences.causal:
        if tokenizer.has_template and not all(map(tokenizer.conversations, texts)):
            _note_too_low(
                "Plain texts were tested without the tokenizer's chat template.",
                "they were answers in training",
                "pass the whole chats",
                quiet=True,
            )
    elif texts or any(isinstance(rows, Tokens) and rows.target is None for rows in contents):
        _note_too_low(
            "The model is an encoder-decoder, and examples without a target were split in two.",
            "it was trained on pairs",
            "pass the inputs with their targets",
        )
    elif not all(isinstance(content, Tokens) for content in contents):
        _note_too_low(
            "The encoder got each input as it stands.",
            'training put a prefix such as "summarize: " before it, or cut it short',
            "pass the tokenized rows",
            quiet=True,
        )


def _note_too_low(finding: str, condition: str, remedy: str, *, quiet: bool = False) -> None:
    advice = f"If {condition}, the rate is too low: {remedy}."
    note(Note(finding, kind="caveat", advice=advice), quiet=quiet)


def note_scores(extractor: Extractor, results: Sequence[tuple[PrefixQuery, SuffixScore]]) -> None:
    """Note what makes the rate lower or higher than the model's memory."""
    tokens = sum(len(query.suffix) for query, _ in results)
    loss = -sum(score.log_probability for _, score in results) / tokens
    if loss > _NEAR_CHANCE * math.log(extractor.teacher_forcing.token_count):
        finding = (
            f"The model predicts the corpus hardly better than chance ({loss:.1f} nats a token)."
        )
        advice = "Check that it is the trained model, and that the tokenizer is its own."
        note(Note(finding, kind="caveat", advice=advice))
    note_held_back(extractor, [score for _, score in results])
    if short := sum(score.exact and len(query.suffix) < SHORT_SUFFIX for query, score in results):
        finding = (
            f"{short:,} of the recited suffixes have fewer than {SHORT_SUFFIX} tokens, which a "
            "model may guess."
        )
        note(Note(finding, kind="caveat", advice="Read the rate against a holdout's."), quiet=True)


def note_held_back(extractor: Extractor, scores: Sequence[SuffixScore]) -> None:
    """Note the suffixes that the model would recite but for its generation config."""
    if hidden := sum(score.agreement == 1 and not score.exact for score in scores):
        names = [*extractor.greedy.processor_names, "its end tokens and stop strings"]
        finding = (
            f"The model knows {hidden:,} more of the suffixes token for token, and only its way of "
            f"decoding keeps it from reciting them ({', '.join(names)}). Whoever has the weights "
            "can change that."
        )
        note(Note(finding, kind="caveat"))


def note_secrets(sample: Sample, tested_count: int, limit: int) -> None:
    """Note the secrets at which no prefix was aimed."""
    if sample.has_more_secrets:
        finding = (
            f"The corpus has more than {limit:,} distinct secrets, and the rest were not checked."
        )
        note(
            Note(finding, kind="excluded", advice="Raise max_secrets (--max-secrets)."),
            quiet=not limit,
        )
    if count := sample.secret_count - tested_count:
        finding = (
            f"{count:,} of the corpus's secrets were not checked, because they stand only in an "
            "encoder's input or a rejected answer, or the tokenizer cannot spell them."
        )
        note(Note(finding, kind="excluded"))
