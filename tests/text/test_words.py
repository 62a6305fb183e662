import random

from genx_metric.text.words import shared_runs


def runs_by_brute_force(words, other, least):
    spans = [
        (start, end)
        for start in range(len(words))
        for end in range(start + least, len(words) + 1)
        if words[start:end] in other
    ]
    return [
        (start, end, other.find(words[start:end]))
        for start, end in spans
        if (start - 1, end) not in spans and (start, end + 1) not in spans
    ]


def test_shared_runs_are_the_maximal_ones_at_their_first_place():
    rng = random.Random(0)
    for _ in range(300):
        words, other = ("".join(rng.choices("abc", k=rng.randrange(25))) for _ in range(2))
        least = rng.randint(1, 4)
        assert [*shared_runs(words, other, least)] == runs_by_brute_force(words, other, least)
