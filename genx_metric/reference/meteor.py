"""METEOR as evaluate defines it: NLTK's, against the best reference, averaged over rows.

Nothing is downloaded. Its stems and synonyms are English, whatever the language.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from nltk.tokenize import NLTKWordTokenizer
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer
from nltk.translate.meteor_score import meteor_score

from genx_metric.reference.base import REFERENCES, MetricColumn, Row, averaged, load_stemmer
from genx_metric.reference.keywords import EvaluateKeywords
from genx_metric.reference.wordnet import load_wordnet

# Common ones among those that Punkt's English model knows. It does not know "e.g" or "i.e".
_ABBREVIATIONS = (
    "mr mrs ms dr prof jr sr st gen sen rep col lt inc corp co ltd bros vs ft ave "
    "a.m p.m u.s u.k u.n ph.d jan feb aug sept oct nov dec"
)
_WINDOW_CHARS = 5000
_CONTEXT_CHARS = 500
_LONGEST_KEPT_WORD_CHARS = 100
_WORDS = NLTKWordTokenizer()
# Most words are of this form, which NLTK leaves whole unless it is one like "cannot" or "gonna".
_PLAIN_WORD = re.compile(r"\w+(?:-\w+)*")
_CONTRACTION = re.compile(
    "|".join(rule.pattern.removeprefix("(?i)") for rule in _WORDS.CONTRACTIONS2), re.IGNORECASE
)


def score_meteor(rows: Sequence[Row], language: str, keywords: EvaluateKeywords) -> MetricColumn:
    """METEOR with exact, stem and synonym matches for each row, and the mean."""
    tokenize = _load_tokenizer(english=language.lower().partition("-")[0] == "en")
    stemmer, wordnet = load_stemmer(), load_wordnet()
    return averaged(
        [
            meteor_score(
                [REFERENCES.get(tokenize, text).split() for text in references],
                tokenize(prediction).split(),
                stemmer=stemmer,
                wordnet=wordnet,
                alpha=keywords.alpha,
                beta=keywords.beta,
                gamma=keywords.gamma,
            )
            for prediction, references in rows
        ]
    )


@cache
def _load_tokenizer(*, english: bool) -> Callable[[str], str]:
    """`nltk.word_tokenize`, with a list of abbreviations for Punkt's model, which is a download.

    Sentence ends only decide which full stops are tokens. Punkt without its model agrees with
    evaluate on that more often than a better splitter does. Against Punkt's English model, METEOR
    was the same on 200 pairs of ACL abstracts. On 146 pairs of spam messages its mean moved by
    0.00004, and no document by more than 0.003.
    """
    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split() if english else ())
    punkt = PunktSentenceTokenizer(parameters)

    def tokenize(text: str) -> str:
        return " ".join(word for part in _sentences(punkt, text) for word in _sentence_tokens(part))

    return tokenize


def _sentences(punkt: PunktSentenceTokenizer, text: str) -> Iterator[str]:
    """Punkt's sentences, found in overlapping windows: NLTK aborts a search after five seconds."""
    cuts = [0]
    for first in range(0, len(text), _WINDOW_CHARS):
        offset, last = max(first - _CONTEXT_CHARS, 0), first + _WINDOW_CHARS
        spans = punkt.span_tokenize(text[offset : last + _CONTEXT_CHARS])
        cuts += [offset + start for start, _ in spans if first < offset + start <= last]
    return (text[start:end].rstrip() for start, end in pairwise([*cuts, len(text)]))


def _sentence_tokens(sentence: str) -> list[str]:
    """What `NLTKWordTokenizer` gives, without its two dozen passes over words already seen."""
    words = sentence.split(" ")
    # Its rules reach past a word only at other white space, at a word that opens with an
    # apostrophe, and from a full stop to closing marks that end the sentence.
    independent = (
        sentence.isprintable() and " '" not in sentence and any(map(str.isalnum, words[-1]))
    )
    if not independent or max(map(len, words)) > _LONGEST_KEPT_WORD_CHARS:
        return _WORDS.tokenize(sentence)
    last = len(words) - 1
    return [
        token for at, word in enumerate(words) for token in _word_tokens(word, at == 0, at == last)
    ]


@lru_cache(maxsize=2**16)
def _word_tokens(word: str, is_first: bool, is_last: bool) -> tuple[str, ...]:
    bare = word.removesuffix("." if is_last else ",")
    if _PLAIN_WORD.fullmatch(bare) and not _CONTRACTION.search(f"{bare} "):
        return (word,) if bare == word else (bare, word[-1])
    # Stand-in neighbours keep the rules for a sentence's two ends from firing elsewhere.
    before, after = [] if is_first else ["x"], [] if is_last else ["x"]
    tokens = _WORDS.tokenize(" ".join([*before, word, *after]))
    return tuple(tokens[len(before) : len(tokens) - len(after)])
