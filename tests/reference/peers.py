"""The libraries behind evaluate's bleu, rouge and meteor, called as those modules call them.

The parity tests compare with these, and the benchmark times them.
"""

import math
import warnings
from collections import Counter
from functools import cache
from io import StringIO
from pathlib import Path

import nltk
from nltk.corpus.reader import WordNetCorpusReader
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
from nltk.translate.meteor_score import single_meteor_score
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

WORDNET = Path("/usr/share/wordnet")
ROUGE_TYPES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


class DebianWordNet(WordNetCorpusReader):
    """NLTK's own reader on Debian's files, which lack two lists that METEOR never uses."""

    def open(self, file):
        if file == "lexnames":
            return StringIO("".join(f"{number} unnamed 0\n" for number in range(45)))
        return super().open(file)

    def map_wn(self, version="wordnet"):
        return None


@cache
def full_wordnet():
    nltk.data.path.append(str(WORDNET))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return DebianWordNet(str(WORDNET), None)


def bleu(predictions, references):
    """Papineni's formula as it stands, with the shortest reference for the brevity penalty."""
    tokenize = Tokenizer13a()
    matched, possible = Counter(), Counter()
    predicted_length = reference_length = 0
    for prediction, answers in zip(predictions, references, strict=True):
        predicted = tokenize(prediction).split()
        answers = [tokenize(answer).split() for answer in answers]
        predicted_length += len(predicted)
        reference_length += min(map(len, answers))
        allowed = Counter()
        for answer in answers:
            allowed |= _ngrams(answer)
        for ngram, count in (_ngrams(predicted) & allowed).items():
            matched[len(ngram)] += count
        for order in range(1, 5):
            possible[order] += max(len(predicted) - order + 1, 0)
    if len(matched) < 4:
        return 0.0
    precision = math.prod(matched[order] / possible[order] for order in range(1, 5)) ** 0.25
    return precision * math.exp(min(0, 1 - reference_length / predicted_length))


def _ngrams(words):
    return Counter(
        tuple(words[start : start + order])
        for order in range(1, 5)
        for start in range(len(words) - order + 1)
    )


def rouge(predictions, references):
    scorer = RougeScorer(ROUGE_TYPES)
    return [
        {name: score.fmeasure for name, score in scorer.score_multi(answers, prediction).items()}
        for prediction, answers in zip(predictions, references, strict=True)
    ]


def meteor(predictions, references):
    """As evaluate's module, but Punkt is untrained, because its English model is a download."""
    sentences, words, wordnet = PunktSentenceTokenizer(), NLTKWordTokenizer(), full_wordnet()

    def tokenize(text):
        return [word for sentence in sentences.tokenize(text) for word in words.tokenize(sentence)]

    return [
        max(single_meteor_score(tokenize(answer), predicted, wordnet=wordnet) for answer in answers)
        for predicted, answers in zip(map(tokenize, predictions), references, strict=True)
    ]
