"""METEOR as evaluate defines it: NLTK's, against the best reference, averaged over rows."""

from collections.abc import Sequence
from functools import lru_cache

from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import meteor_score

from genx_metric.reference.cache import REFERENCES
from genx_metric.reference.meteor_tokens import load_tokenizer
from genx_metric.reference.result import Column, Row, averaged
from genx_metric.reference.wordnet import load_wordnet


class _Stemmer:
    """NLTK's Porter stemmer with an LRU cache: stemming is otherwise most of METEOR's cost."""

    def __init__(self) -> None:
        self.stem = lru_cache(maxsize=2**16)(PorterStemmer().stem)


_STEMMER = _Stemmer()


def score_meteor(rows: Sequence[Row], language: str) -> Column:
    """METEOR with exact, stem and synonym matches for each row, and the mean."""
    tokenize = load_tokenizer(english=language.lower().partition("-")[0] == "en")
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
