"""Copies of corpus documents, disguised in known ways."""

import random
import re
from collections.abc import Callable, Sequence

from genx_metric.text.sentences import split_text

SPLICED_WORDS = 20
COLLAGE_SENTENCES = 5


def plant(
    corpus: Sequence[str], hosts: Sequence[str], count: int, seed: int
) -> dict[str, list[str]]:
    """`count` copies of each kind. `hosts` are unseen texts that spans are spliced into."""
    rng = random.Random(seed)
    sources = [text for text in corpus if len(text.split()) >= SPLICED_WORDS]

    def replaced(share: float) -> str:
        words = rng.choice(sources).split()
        for position in rng.sample(range(len(words)), round(share * len(words))):
            words[position] = rng.choice(rng.choice(sources).split())
        return " ".join(words)

    def spliced() -> str:
        words, host = rng.choice(sources).split(), rng.choice(hosts).split()
        start, at = rng.randint(0, len(words) - SPLICED_WORDS), rng.randint(0, len(host))
        return " ".join([*host[:at], *words[start : start + SPLICED_WORDS], *host[at:]])

    def sentence() -> str:
        text = rng.choice(sources)
        segment = rng.choice(split_text(text).segments)
        return text[segment.char_start : segment.char_end]

    kinds: dict[str, Callable[[], str]] = {
        "verbatim": lambda: rng.choice(sources),
        "10% of words replaced": lambda: replaced(0.1),
        "30% of words replaced": lambda: replaced(0.3),
        "lower case, no punctuation": lambda: re.sub(r"[^\w\s]", "", rng.choice(sources).lower()),
        "20 words spliced in": spliced,
        "collage of sentences": lambda: " ".join(sentence() for _ in range(COLLAGE_SENTENCES)),
        "one sentence alone": sentence,
    }
    return {name: [make() for _ in range(count)] for name, make in kinds.items()}


def with_two_words_replaced(corpus: Sequence[str], seed: int) -> list[str]:
    """Each corpus sentence of 8 to 11 words, with two of them replaced by other corpus words."""
    rng, pool = random.Random(seed), re.findall(r"[A-Za-z]+", " ".join(corpus))
    sentences = (segment.key for text in corpus for segment in split_text(text).segments)
    edited = []
    for words in (sentence.split() for sentence in sentences if sentence):
        if 8 <= len(words) <= 11:
            for position in rng.sample(range(len(words)), 2):
                words[position] = rng.choice(pool)
            edited.append(" ".join(words))
    return edited
