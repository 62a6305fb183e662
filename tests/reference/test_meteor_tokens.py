import random

from nltk.tokenize import NLTKWordTokenizer

from genx_metric.reference.meteor import _sentence_tokens

PIECES = [
    *"ax1é.,:;?!()[]<>\"'`«»“”’—-*$&_\n\u00a0",
    *["''", "``", "...", "--", "'s", "n't", "'tis", "cannot", "Gonna", "wanna", "d'ye", "word"],
    *[" "] * 15,
]


def test_tokenizing_word_by_word_equals_nltks_pass_over_the_sentence():
    rng, nltks = random.Random(0), NLTKWordTokenizer()
    for _ in range(2500):
        sentence = "".join(rng.choices(PIECES, k=rng.randint(0, 12))) + rng.choice(["", "a", "a."])
        assert _sentence_tokens(sentence) == nltks.tokenize(sentence), sentence
