"""METEOR as evaluate defines it: NLTK's, against the best reference, averaged over rows."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import sentencex
from nltk.stem.porter import PorterStemmer
from nltk.tokenize import NLTKWordTokenizer
from nltk.translate.meteor_score import meteor_score

from genx_metric.scores.reference.cache import REFERENCES
from genx_metric.scores.reference.result import Column, Row, averaged
from genx_metric.scores.reference.wordnet import load_wordnet


class _Stemmer:
    """NLTK's Porter stemmer, which is otherwise most of METEOR's cost, with a memory."""

    def __init__(self) -> None:
        self.stem = lru_cache(maxsize=2**16)(PorterStemmer().stem)


_STEMMER = _Stemmer()


def score_meteor(rows: Sequence[Row], language: str) -> Column:
    """METEOR with exact, stem and synonym matches for each row, and the mean."""
    tokenize = _tokenizer(language)
    wordnet = load_wordnet()
    return averaged(
        [
            meteor_score(
                [REFERENCES.get(tokenize, text).split() for text in references],
                tokenize(prediction).split(),
                stemmer=_STEMMER,
                wordnet=wordnet,
            )
            for prediction, references in rows
        ]
    )


@cache
def _tokenizer(language: str) -> Callable[[str], str]:
    """`nltk.word_tokenize`, with sentencex in place of Punkt, whose model is a download."""
    words = NLTKWordTokenizer()

    def tokenize(text: str) -> str:
        sentences = sentencex.segment(language, text)
        return " ".join(word for sentence in sentences for word in words.tokenize(sentence.strip()))

    return tokenize
