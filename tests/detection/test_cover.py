import random
from itertools import combinations

import pytest
from hypothesis import given, settings, strategies as st

from genx_metric.detection.cover import MAX_SENTENCES, minimum_cover


def least_size(candidates):
    documents = set().union(*candidates)
    for size in range(1, len(documents) + 1):
        for chosen in combinations(documents, size):
            if all(options.intersection(chosen) for options in candidates):
                return size
    raise AssertionError


def check(candidates):
    cover = minimum_cover(candidates)
    assert all(source in own for source, own in zip(cover.sources, candidates, strict=True))
    return len(set(cover.sources)), cover.exact


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.sets(st.integers(0, 8), min_size=1, max_size=4), min_size=1, max_size=12))
def test_the_cover_is_as_small_as_brute_force_finds(candidates):
    assert check(candidates) == (least_size(candidates), True)


def test_entangled_covers_are_exact_too():
    rng = random.Random(0)
    for _ in range(30):
        candidates = [set(rng.sample(range(11), rng.randint(2, 3))) for _ in range(22)]
        assert check(candidates) == (least_size(candidates), True)


def test_two_rows_beat_the_three_columns_that_greedy_takes():
    columns = [10] * 8 + [11] * 4 + [12] * 2
    candidates = [{position % 2, column} for position, column in enumerate(columns)]
    assert check(candidates) == (2, True)


def test_past_the_stated_size_the_cover_is_flagged_and_ignores_document_numbers():
    rng = random.Random(0)
    candidates = [set(rng.sample(range(200), 3)) for _ in range(MAX_SENTENCES + 100)]
    size, exact = check(candidates)
    assert not exact
    renumbered = rng.sample(range(200), 200)
    assert check([{renumbered[d] for d in own} for own in candidates]) == (size, False)


def test_a_long_document_with_plain_sources_is_exact():
    assert check([{position // 2, 10_000 + position} for position in range(5000)]) == (2500, True)


def test_a_chain_and_a_ring_of_ties_are_exact():
    assert check([{link, link + 1} for link in range(5001)]) == (2501, True)
    assert check([{link, (link + 1) % 5000} for link in range(5000)]) == (2500, True)


def test_ties_too_dense_to_search_get_the_plain_greedy_cover_and_are_flagged():
    rng = random.Random(0)
    candidates = [set(rng.sample(range(100), 20)) for _ in range(400)]
    left, size = list(enumerate(candidates)), 0
    reach = {d: [p for p, own in left[::-1] if d in own] for d in range(100)}
    documents = sorted(reach, key=lambda d: (-len(reach[d]), reach[d]))
    while left:
        best = max(documents, key=lambda d: sum(d in own for _, own in left))
        left, size = [(p, own) for p, own in left if best not in own], size + 1
    assert check(candidates) == (size, False)
