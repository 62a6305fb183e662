"""Counting the n-grams that a prediction shares with references."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence


def count_ngrams(tokens: Sequence[str], order: int) -> Counter[Hashable]:
    """How often each run of `order` tokens occurs."""
    return Counter(_ngrams(tokens, order))


def clipped_matches(
    predicted: Counter[Hashable], references: Iterable[Sequence[str]], order: int
) -> int:
    """The predicted n-grams, each counted at most as often as some one reference has it."""
    most: dict[Hashable, int] = {}
    for tokens in references:
        shared = Counter(filter(predicted.__contains__, _ngrams(tokens, order)))
        for ngram, count in shared.items():
            if count > most.get(ngram, 0):
                most[ngram] = count
    return sum(map(min, most.values(), map(predicted.__getitem__, most)))


def _ngrams(tokens: Sequence[str], order: int) -> Iterable[Hashable]:
    if order == 1:
        return tokens
    return zip(*[tokens[start:] for start in range(order)], strict=False)
