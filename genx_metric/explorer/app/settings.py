"""The options that a visitor may set, and what the page calls them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from genx_metric.config.options import AnalysisOptions, Options, Reasoning, language_code
from genx_metric.encoders.default import DEFAULT_INFO, MULTILINGUAL_MODEL
from genx_metric.errors import InputError
from genx_metric.inputs import Turns
from genx_metric.render.payload import PageOptions
from genx_metric.results.decision import DEFAULT_CONFIDENCE
from genx_metric.results.documents import Drop
from genx_metric.text.code import TextType

DEFAULT_ENCODER = DEFAULT_INFO.name
ENCODERS = {
    DEFAULT_ENCODER: "English (MiniLM-L6)",
    MULTILINGUAL_MODEL: "Multilingual, slower",
    "tfidf": "Wording only (TF-IDF)",
}


class Control(NamedTuple):
    """An option as the page shows it."""

    label: str
    help: str
    choices: Mapping[str, str] = {}
    """For a menu, each value's label. The empty value stands for None."""
    percent_range: tuple[float, float] | None = None
    """For a share, which is typed in percent, its lowest and highest value."""


CONTROLS = {
    "encoder": Control("Encoder", "The model that compares meanings.", ENCODERS),
    "language": Control("Language", "Guides the splitting into sentences."),
    "turns": Control(
        "Turns to read",
        "The side of training chats to read.",
        {"": "Automatic", "all": "All", "assistant": "Assistant", "user": "User"},
    ),
    "text_type": Control(
        "Text type",
        "Code is matched in spite of renaming.",
        {"auto": "Automatic", "prose": "Prose", "code": "Code"},
    ),
    "reasoning": Control(
        "Reasoning",
        "What to do with <think> blocks.",
        {"": "Keep, with a note", "keep": "Keep", "drop": "Drop"},
    ),
    "bleu_tokenizer": Control(
        "BLEU tokenizer",
        "For scripts without spaces.",
        {
            "13a": "Standard (13a)",
            "intl": "International",
            "zh": "Chinese",
            "char": "Characters",
            "ja-mecab": "Japanese (MeCab)",
            "ko-mecab": "Korean (MeCab)",
            "none": "Already tokenized",
        },
    ),
    "max_rate": Control("Memorized limit", "The highest rate that passes.", percent_range=(0, 100)),
    "confidence": Control(
        "Confidence", "How sure a pass or a fail must be.", percent_range=(50, 99.999)
    ),
    "false_alarm_rate": Control(
        "False-alarm rate", "How much human text may be flagged.", percent_range=(0, 100)
    ),
    "ignore_common": Control("Ignore boilerplate", "Overlook what many documents share."),
    "drop": Control(
        "Rows to remove",
        "Variants differ in some detail.",
        {"all": "Leaks and variants", "same": "Only leaks"},
    ),
    "translated": Control(
        "Find translations", "Also look in other languages, with a model of 480 MB."
    ),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A value for each of `CONTROLS`."""

    encoder: str = DEFAULT_ENCODER
    language: str = "en"
    turns: Turns | None = None
    text_type: TextType = Options.text_type
    reasoning: Reasoning | None = None
    bleu_tokenizer: str = Options.bleu_tokenizer
    max_rate: float = 0.01
    confidence: float = DEFAULT_CONFIDENCE
    false_alarm_rate: float = Options.false_alarm_rate
    ignore_common: bool = False
    drop: Drop = "all"
    translated: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, str) or self.encoder not in ENCODERS:
            raise InputError(
                f"The encoder {self.encoder!r:.80} is not offered here. "
                f"Choose one of: {', '.join(ENCODERS)}."
            )
        object.__setattr__(self, "language", _known_language(self.language))
        Options.parse(self.scoring)

    @property
    def scoring(self) -> AnalysisOptions:
        """The keywords for `analyze`, once the corpus is indexed."""
        return {
            "text_type": self.text_type,
            "reasoning": self.reasoning,
            "bleu_tokenizer": self.bleu_tokenizer,
            "false_alarm_rate": self.false_alarm_rate,
            "ignore_common": self.ignore_common,
        }

    @property
    def decision(self) -> PageOptions:
        """The keywords with which a report's page decides between pass and fail."""
        return {"max_rate": self.max_rate, "confidence": self.confidence}


@cache
def language_names() -> dict[str, str]:
    """The English name of each language in Unicode's CLDR, by its code."""
    from babel import Locale

    return {code: name for code, name in Locale("en").languages.items() if code.isalpha()}


def _known_language(tag: str) -> str:
    from babel.core import get_global

    code = language_code(tag)
    if code not in language_names() and code not in get_global("language_aliases"):
        raise InputError(
            f"No language has the code {code!r}. Give an ISO 639 code such as 'en', 'de' or 'zh'."
        )
    return code
