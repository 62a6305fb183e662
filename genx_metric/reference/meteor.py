"""METEOR as evaluate defines it: NLTK's, against the best reference, averaged over rows."""

from collections.abc import Sequence

from nltk.translate.meteor_score import meteor_score

from genx_metric.reference.cache import REFERENCES
from genx_metric.reference.keywords import EvaluateKeywords
from genx_metric.reference.meteor_tokens import load_tokenizer
from genx_metric.reference.result import Column, Row, averaged
from genx_metric.reference.stemmer import STEMMER
from genx_metric.reference.wordnet import load_wordnet


def score_meteor(rows: Sequence[Row], language: str, keywords: EvaluateKeywords) -> Column:
    """METEOR with exact, stem and synonym matches for each row, and the mean."""
    tokenize = load_tokenizer(english=language.lower().partition("-")[0] == "en")
    wordnet = load_wordnet()
    return averaged(
        [
            meteor_score(
                [REFERENCES.get(tokenize, text).split() for text in references],
                tokenize(prediction).split(),
                stemmer=STEMMER,
                wordnet=wordnet,
                alpha=keywords.alpha,
                beta=keywords.beta,
                gamma=keywords.gamma,
            )
            for prediction, references in rows
        ]
    )
