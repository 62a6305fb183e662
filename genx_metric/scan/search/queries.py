"""What a scan looks for, and how much it keeps. The corpus is read once, so both come first."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from genx_metric.config.options import Options
from genx_metric.detection.secrets import secrets_in_context
from genx_metric.inputs import Document
from genx_metric.text.code import find_code
from genx_metric.text.secrets import normal_form
from genx_metric.text.sentences import split_text
from genx_metric.text.tokens import folded_words

FoldedWords = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ScanLimits:
    """How much a scan keeps. None of these bears on spans, `copied_fraction` or novelty.

    They were chosen with `benchmarks.scan_agreement`, on its sets gsm8k, pan, the unseen ACL
    abstracts and the first of spam.
    """

    head_bytes: int = 2**25
    """The start of the corpus, from which the baseline's sample is drawn."""
    sample_chars: int = 2**22
    """The most text that this sample has."""
    listed: int = 1000
    """How many documents' ids are kept for one span: the first ones."""
    kept: int = 3
    """How many documents' texts are kept for a span under `Thresholds.long_span_words`."""
    kept_common: int = 12
    """The same for a longer span or a secret: enough to tell that it is common."""
    whole_words: int = 32
    """A shorter text is also looked for as a whole document."""
    per_sentence: int = 3
    per_text: int = 12
    per_code: int = 40
    """How many documents are shortlisted. A function needs enough to tell an idiom."""
    sentence_share: float = 0.4
    text_share: float = 0.12
    """The share of a sentence's or a text's rare stems that a passage needs for that."""
    quoted_chars: int = 2**24
    shortlisted_chars: int = 2**23
    """Room for whole documents: a span's first source, and all others. Beyond that, the longest
    are cut down to the passages that matter."""
    longest_chars: int = 2**20
    """A longer document is cut down whatever the room, since every text is aligned with all of its
    source. It is also left out of the baseline's sample."""
    suspect_score: float = 0.3
    clear_score: float = 0.65
    """Between these copy scores by TF-IDF alone, a text is compared by the encoder too, with each
    sentence's `k` nearest as the shortlist. So is one above them under an inexact rule."""
    spare_sentences: int = 4000
    """So are predictions with lower scores, until they have added this much to the shortlist."""
    close_margin: float = 0.06
    wide: int = 60
    """A prediction whose score is then this near to 0.5 gets `wide` neighbours a sentence."""
    all_encoded: int = 1000
    """With no more candidate sentences than this, every text is compared by the encoder."""


SCAN_LIMITS = ScanLimits()


class Phrase(NamedTuple):
    """Words that matter only if a document has them all in a row, however few they are."""

    words: FoldedWords
    kept: int
    """For how many such documents the text is kept."""
    is_whole: bool = False
    """Whether the document must have no other words."""


@dataclass
class QueryPatterns:
    """The texts to judge, cut into what each search needs. A dict stands for an ordered set."""

    options: Options
    limits: ScanLimits
    texts: dict[FoldedWords, bool] = field(default_factory=dict)
    """Whether each will be reported, with the ids of its spans' documents. A baseline's is not."""
    sentences: dict[FoldedWords, None] = field(default_factory=dict)
    """Those of texts that have several."""
    phrases: dict[Phrase, None] = field(default_factory=dict)
    code: dict[str, None] = field(default_factory=dict)
    secrets: dict[tuple[str, str], None] = field(default_factory=dict)
    """The kind and the normal form of each."""

    def add(self, document: Document, prompt: str = "", *, is_reported: bool = True) -> None:
        """Look for all that a verdict on this document needs."""
        options, limits = self.options, self.limits
        language, ignored = options.language or "en", document.ignored
        text = split_text(document.text, document.sentences, language=language, ignored=ignored)
        if not (words := tuple(text.words)):
            return
        self.texts[words] = is_reported or self.texts.get(words, False)
        if len(words) < limits.whole_words:
            self.phrases[Phrase(words, limits.kept, is_whole=True)] = None
        for sentence in filter(None, (words[s.word_start : s.word_end] for s in text.segments)):
            if len(sentence) < len(words):
                self.sentences[sentence] = None
            if len(sentence) < options.min_span:
                self._add_phrase(sentence, limits.kept_common if options.ignore_common else 1)
        for block in find_code(text.judged_text, options.text_type):
            functions = [
                (block.body[a].start, block.body[b - 1].end) for a, b in block.functions if a < b
            ]
            ranges = functions if len(functions) > 1 else [(block.start, block.end)]
            self.code.update((text.judged_text[start:end], None) for start, end in ranges)
        for whole, _, secret in secrets_in_context(
            text.judged_text, prompt, options.secret_patterns
        ):
            self._add_phrase(folded_words(whole[secret.start : secret.end])[0], limits.kept_common)
            self.secrets[secret.kind, normal_form(whole, secret)] = None

    def _add_phrase(self, words: Sequence[str], kept: int) -> None:
        if words:
            self.phrases[Phrase(tuple(words), kept)] = None
