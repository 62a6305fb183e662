import random

import pytest

from genx_metric.text.stretches import shared_stretches


@pytest.mark.parametrize("seed", range(30))
def test_stretches_pair_equal_words_in_order_and_miss_no_long_run(seed):
    rng = random.Random(seed)
    source = [f"w{rng.randrange(40)}" for _ in range(300)]
    own, copied = [], []
    for _ in range(5):
        start, length = rng.randrange(280), rng.randrange(12, 20)
        own += [f"x{n}" for n in range(rng.randrange(12))]
        copied += range(len(own), len(own) + length)
        own += source[start : start + length]
    found = [*shared_stretches(list(own), source, 6)]

    covered = [i for pairs in found for i in range(pairs[0][0], pairs[-1][0] + 1)]
    assert len(covered) == len(set(covered)) and set(copied) <= set(covered)
    for pairs in found:
        assert all(own[i] == source[j] for i, j in pairs)
        assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))
