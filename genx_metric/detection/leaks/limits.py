"""The leak matcher's rules: what is looked for, what is a candidate, and what each grade needs.

The `grader` digest in a signature covers these, the `ItemLimits`, the trees and the lexicon. The
constants that stay in `tokens`, `lexicon`, `alignment` and `features` define what the trees were
fitted on, so a change to them needs a new fit, and that changes the digest.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reach:
    """Which of a part's stems are terms, and how far apart two may stand to make a key."""

    tokens: int
    """In a row, if both are content words."""
    terms: int
    """In the part."""
    weight: float
    stride: int
    """A stem of that weight is a term, and so are the heaviest of every so many tokens."""


@dataclass(frozen=True, kw_only=True)
class LeakLimits:
    """Lengths are in tokens. A token weighs from 0.05 for "the" to 1.3 for the rarest.

    It weighs less in wording that other items share, or that is common in public training sets.
    """

    prior_tokens: int = 5000
    """Added to a benchmark's size, since every word of a small one would look common."""
    stock_rows: float = 8
    """A stock phrase that so many public training rows have counts as if one more item had it."""

    # What is looked for
    option_chars: int = 150
    """Lettered paragraphs that are longer on average are part of a question, and no options."""
    most_docstrings: int = 3
    """In code with no more docstrings, the body after the last one is the answer."""
    summary_words: int = 16
    """A docstring that says less before its examples names an exercise that every course has."""
    content_words: int = 2
    short_question_words: int = 3
    whole_question_tokens: int = 8
    """A question is judged by itself if it has `content_words`, or one in `short_question_words`,
    or without options any `ItemLimits.whole_words` or this many tokens. A character of a script
    without spaces is half a word. An item with nothing to look for is neither leaked nor clean."""
    run_on_tokens: int = 8
    """A template ends with a clause, unless it goes on for so long into the question's own."""
    whole_tokens: int = 512
    """A longer text is looked for only in excerpts."""
    excerpt_tokens: int = 60
    """A text of twice this length is also looked for in excerpts of about this length."""
    answer_tokens: int = 20
    least_passage_tokens: int = 12
    """Shorter answers and passages are not looked for by themselves."""
    excerpted_answer_maths: float = 0.1
    """An answer is looked for in excerpts only if under this share of it is numbers, letters and
    signs. An excerpt of any other may be a formula or an idiom of code."""
    generic_weight: float = 4
    """A lighter question is also looked for together with its options."""

    # Candidates
    rephrased: Reach = Reach(tokens=10, terms=5, weight=0.25, stride=3)
    copied: Reach = Reach(tokens=4, terms=2, weight=0.45, stride=3)
    """For a question that may be rephrased; and for any other part, or by wording alone."""
    close_tokens: int = 2
    """Any two tokens make a key at this distance."""
    least_terms: int = 4
    """A part has so many terms, however light they are."""
    chain_gap: int = 24
    code_chain_gap: int = 64
    """A chain of hits ends after so many tokens, or windows of code, without one."""
    rephrased_share: float = 0.31
    halving_weight: float = 12
    """A candidate for a rephrased question has this share of its weight. A heavier question needs
    a lower share, since chance explains less: half of it at the halving weight."""
    copy_share: float = 0.42
    code_share: float = 0.35
    """The share for any other part, or by wording alone; and that of the windows of its code."""
    least_code_windows: int = 7
    code_words: str = "return def function print select"
    """Code is looked for under other names if it has so many windows, and only in rows with one of
    these words. Lexing every row would double the time, and few functions lack them all."""
    unscreened_share: float = 0.9
    unscreened_weight: float = 4
    """A chain with this share of its part, or this weight, is graded whatever the screen says."""
    chain_slack: int = 4
    """A chain that is longer than its part by more may hold a variant and a copy."""

    # Grades
    certain_log_odds: float = 3.5
    """That is 97%. Trees promise nothing, so the copies below get this floor."""
    certain_weight: float = 8
    """A question of this weight, about 20 words, is the same wherever it stands word for word."""
    quoted_weight: float = 2.2
    """One without options is at least a variant from this weight, if no word follows at once."""
    alone_tokens: int = 4
    """So is one of this length that is a paragraph by itself, with no list of options after it."""
    quoted_tokens: int = 25
    document_lines: int = 4
    quoted_maths: float = 0.25
    """So many tokens in a row are at least a variant, of a passage or of a plain text with so many
    lines, if under this share of that is numbers, letters and signs."""
    whole_share: float = 0.95
    """A row with this share of a very long question's excerpts has the same question."""
    doubt: tuple[float, float] = (0.25, 0.95)
    """The encoder is asked about a question whose chances by its words lie between these."""
    encoded_chars: int = 600
    latin_bytes: float = 1.3
    """It reads so many characters. One that knows only English is not asked about a text with more
    bytes of UTF-8 for each, which is in another script."""
    variant_chance: float = 0.62
    same_chance: float = 0.8
    """The chance of being at least a variant, and of being the same, that each grade needs. So a
    doubtful leak is reported as a variant."""
    edited_share: float = 0.65
    edited_run: int = 20
    """A leak is an edited copy, and no rephrasing, if it keeps this share of its tokens in order,
    or so many in a row."""


LEAK_LIMITS = LeakLimits()
