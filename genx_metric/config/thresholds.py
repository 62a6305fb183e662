"""The numbers of the rules, with their reasons.

A digest of each class's values, in their order, is part of signatures and of a saved baseline's
key. So a changed limit never meets a stale baseline, and a new field changes every signature.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

import xxhash

from genx_metric.config.rephrasing_weights import WEIGHTS
from genx_metric.results.documents import COMMON_ABOVE
from genx_metric.text import TEXT_RULES


@dataclass(frozen=True)
class CodeThresholds:
    """When code counts as copied. A token weighs 1, less in an idiom, and nothing in a repeat.

    Each block, and each function in it, is aligned with the documents that hold most of its
    windows of ten tokens. The numbers were chosen while looking at `benchmarks.code_copies`. Code
    that was rewritten, say with `while` for `for`, is left to the rephrasing score.
    """

    share: float = 0.85
    """The share of a function's tokens that must follow the source, under one renaming."""
    edit_power: float = 6.0
    """Their weight is multiplied by this power of that share. Two people who write a textbook
    function end up a few edits apart, so a short copy has to be nearly exact."""
    weight: float = 20.0
    """What those tokens must weigh, where they are most of the prediction's code."""
    part_weight: float = 24.0
    """The same for one function among others, each of which has a chance to match."""
    stretch_weight: float = 80.0
    """The same for a stretch that is no whole function."""
    idiom_above: int = 8
    """Tokens in a window that more documents hold weigh this number over the number of those."""
    idiom_weight: float = 0.25
    """The least that a token weighs, so that a long function counts however often it recurs."""
    candidates: int = 5
    """How many documents a function is aligned with."""
    window_share: float = 0.15
    """The share of its windows that each of them must hold."""


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """When a sentence or a text counts as copied.

    Formulaic sentences match a corpus without being copied, so a word weighs by its rarity there:
    about 0.3 for "the", and up to 1. A sentence that a text repeats weighs once. Copied words are
    those in spans, in verbatim and edited sentences, and in passages that align with a source.
    """

    rare_one_in: int = 10_000
    """A word this rare has the full weight of 1."""
    common_above: int = COMMON_ABOVE
    """Text that more documents have is boilerplate, which `ignore_common` overlooks."""
    neighbor_count: int = 10
    """How many neighbours a verdict looks at, whatever `k` is."""
    sources_compared: int = 6
    code_sources_compared: int = 20
    sources_aligned: int = 3
    """How many corpus documents a whole text is compared with, and aligned with. Sentence vectors
    rank code poorly, so it gets more."""
    neighbor_vote: float = 0.05
    """In choosing those, what being a neighbour at all is worth, in units of distance."""
    chain_gap: int = 6
    chain_words: int = 6
    """Aligned words count in chains of this many, with gaps of at most `chain_gap`."""
    own_weight: float = 1.35
    copied_margin: float = 5.0
    """A text is mostly copied if `copied - own_weight * original >= copied_margin`. That is about
    60% of an abstract, or 70% of a lone sentence."""
    passage_margin: float = 25.0
    """The same for any one stretch of a text."""
    long_span_words: int = 20
    """A span of this length is a copy. A character of a script without spaces is half a word."""
    code_span_words: int = 80
    """Names and comments repeat innocently, so the rules on words skip code, except for a span of
    this length, a text that is one quotation, and a test item."""
    short_words: int = 8
    short_edits: int = 2
    short_weight: float = 3.5
    """A lone sentence of `short_words` or more is edited if it is this many edits from a corpus
    sentence, and the words that they share weigh this much."""
    body_words: int = 8
    body_share: float = 0.2
    """Boilerplate is overlooked only in a text that has a sentence of its own, and is left with
    this share of itself or with `body_words`. With less beside its input, a text is no copy."""
    unexplained_share: float = 0.2
    """An input explains a copy if it lacks less than this share, and under `long_span_words`, of
    the word pairs that the text shares with its source. For a rephrasing, stems count instead."""
    edited_share: float = 0.55
    """A sentence is edited if over this share of its weight follows a neighbour in order, or stands
    in spans and aligned passages."""
    edited_word_share: float = 0.4
    edited_neighbor_share: float = 0.25
    """What follows a neighbour must be these shares of the sentence's words and of the neighbour's.
    Against a much longer neighbour, words would turn up in order by chance."""
    paraphrase_distance: float = 0.1
    paraphrase_ratio: float = 0.45
    paraphrase_limit: float = 0.45
    """A sentence is paraphrased within `paraphrase_distance`, or if it is within this limit and
    within `paraphrase_ratio` of its tenth neighbour's distance."""
    retold_sentence_limit: float = 0.6
    """In a rephrased text, so is one within this distance whose nearest is the source's."""
    source_share: float = 0.85
    """A document may be named as the source if it explains this share of what the best one does.
    Of those, the one nearest to most sentences is, and ties go to the earlier row."""
    rephrasing: Mapping[str, Mapping[str, float]] = field(default_factory=lambda: WEIGHTS)
    """By encoder, the weight of each feature. A text is rephrased if their sum is 0 or more. Code
    has its own weights, and an encoder that has none takes TF-IDF's, which need no cosines."""
    rephrased_words: int = 5
    rephrased_code_words: int = 25
    rephrased_weight: float = 1.5
    """It must also have this many words. Unless it retells its source sentence by sentence, the two
    must share a content word, and stems that weigh this much."""
    rephrased_content_words: int = 3
    """Without cosines to show a like meaning, fewer shared content words only show a topic."""
    edited_copy_share: float = 0.6
    """With this share of its words copied, such a text is called edited."""
    rephrasing_cutoff_limit: float = 0.53
    """How far a corpus's baseline can raise the cutoff for a text that is not formulaic."""
    formulaic_share: float = 0.3
    """A text is formulaic if passages other than its likeliest source have this share of its stems.
    Where people write to a pattern, independent texts meet the inexact rules, and so the baseline's
    cutoffs hold in full for such a text. Exact repeats and secrets always count."""
    formulaic_rephrasing_share: float = 0.4
    """The same for the rephrasing score, whose margins already allow for those documents."""
    formulaic_code_share: float = 0.45
    """The same for a function that is no method."""
    least_false_alarms: int = 5
    least_sample: int = 50
    """Fewer flagged documents in a baseline, or a smaller corpus sample, change no cutoff."""
    secret_everywhere: float = 0.02
    """An address, phone number or IBAN in this share of the documents, and over `common_above`, is
    public. No other kind of secret ever is."""
    code: CodeThresholds = field(default_factory=CodeThresholds)
    text_rules: int = TEXT_RULES

    def __str__(self) -> str:
        return _digest(self)


@dataclass(frozen=True, kw_only=True)
class ItemLimits:
    """When shared wording is a template, and when a record repeats another. Lengths are in words.

    A template is a stretch of clauses that different records share. Copies of a record count once,
    and so do variants that only change its numbers. A stretch stays a record's own if the record
    would have no words without it.
    """

    gram_words: int = 6
    """Shared wording is found by n-grams of this length, and by shorter whole clauses."""
    part_words: int = 8
    """A clause that is shared only in part needs this many shared words to be a template's."""
    slot_words: int = 3
    """A gap this short with a number in it makes a variant of a problem, and no template."""
    level_ratio: float = 2.5
    """Neighbouring clauses are one stretch if their counts are within this factor."""
    phrase_words: int = 12
    """A shorter stretch inside an item is a set phrase, unless half the items have it."""
    cue_share: float = 0.1
    """An instruction has two of the English words that set a task, and this share of cue words."""
    least_records: int = 3
    """How many different records must share an instruction."""
    passage_words: int = 60
    """Without an instruction's words, a stretch this long is likely to be a reading passage."""
    alike_records: int = 6
    """How many records must share any other stretch."""
    many_records: int = 20
    """The same for one of a passage's length, if they are half of all."""
    most_items: int = 100
    """Wording that so many share is always a template, since a passage has fewer questions."""
    content_words: int = 2
    content_letters: int = 14
    """A text is distinctive with `content_words`, in three words or in this many letters."""
    whole_words: int = 5
    """A whole item of this length is judged, whatever its words."""
    template_share: float = 0.25
    """In de-duplication, a long text with less template than this is judged as it stands."""
    short_field_words: int = 10
    short_field_similarity: float = 0.8
    field_similarity: float = 0.6
    """A field repeats another if this share of its content words follows that in order. One with
    under `short_field_words` needs `short_field_similarity`."""

    def __str__(self) -> str:
        return _digest(self)


ITEM_LIMITS = ItemLimits()


@dataclass(frozen=True)
class DuplicateLimits:
    """How far a duplicate's words may differ from its source's. Fillers are not counted."""

    answer_share: float = 0.05
    """So much of an answer may be edited, since one word of a short one may be all that it says."""
    added_share: float = 0.25
    """So much may be added or missing at its ends, such as a greeting."""
    telling_words: int = 6
    """An answer of this length shows that two prompts ask the same, however they are worded."""
    prompt_share: float = 0.1
    """Beside a shorter one, so much of a prompt may be edited, and so much of its question."""
    same_template: float = 0.9
    """Two templates that are this alike are one, so what differs in them counts."""
    problem_words: int = 200
    after_question_words: int = 12
    """A plain text poses a problem if it is no longer, and has a formula or a question near its
    end. So does one of any length that opens with an order, or has a formula and a question."""
    excerpt_ratio: float = 1.5
    """A source that is so much longer may hold other things before and after."""
    title_words: int = 16
    title_share: float = 0.5
    """A first line is a title if it is no longer, and the text starts with more of its words."""
    subject_share: float = 0.04
    slot_words: int = 6
    """A plain text is about something else if `subject_share` of its words are names and numbers
    that replace others, in stretches of up to `slot_words`."""

    def __str__(self) -> str:
        return _digest(self)


DUPLICATE_LIMITS = DuplicateLimits()


def _digest(limits: Thresholds | ItemLimits | DuplicateLimits) -> str:
    return xxhash.xxh32_hexdigest(repr(astuple(limits)).encode())
