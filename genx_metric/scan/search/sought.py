"""What a scan looks for. All of it must be known beforehand, as the corpus is read once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from genx_metric.config.options import Options
from genx_metric.detection.secrets import secrets_in_context
from genx_metric.inputs import Document
from genx_metric.scan.search.limits import ScanLimits
from genx_metric.text.code import find_code
from genx_metric.text.secrets import key_start, normal_form
from genx_metric.text.sentences import split_text
from genx_metric.text.tokens import folded_words

Wording = tuple[str, ...]
"""Folded words."""


class Phrase(NamedTuple):
    """Words that matter only if a document has them all in a row, however few they are."""

    words: Wording
    kept: int
    """For how many such documents the text is kept."""
    is_whole: bool = False
    """Whether the document must have no other words."""


@dataclass
class Sought:
    """Dictionaries stand for sets that keep their order."""

    options: Options
    limits: ScanLimits
    texts: dict[Wording, bool] = field(default_factory=dict)
    """Whether each will be reported, with the ids of its spans' documents. A baseline's is not."""
    sentences: dict[Wording, None] = field(default_factory=dict)
    """Those of texts that have several."""
    phrases: dict[Phrase, None] = field(default_factory=dict)
    code: dict[str, None] = field(default_factory=dict)
    phones: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)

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
        for whole, _, secret in secrets_in_context(text.judged_text, prompt):
            form = normal_form(whole, secret)
            self._add_phrase(folded_words(whole[secret.start : secret.end])[0], limits.kept_common)
            if secret.kind == "phone":
                self.phones.add(form)
            elif secret.kind == "key" and key_start(form):
                self.keys.add(form)

    def _add_phrase(self, words: Sequence[str], kept: int) -> None:
        if words:
            self.phrases[Phrase(tuple(words), kept)] = None
