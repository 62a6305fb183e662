"""The leak matcher's kernels against plain Python. The texts here are model-written."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rapidfuzz.distance import LCSseq

from genx_metric.detection.leaks.candidates import Pairs
from genx_metric.detection.leaks.features import features, order_features
from genx_metric.detection.leaks.grader import Forest, grader
from genx_metric.detection.leaks.lexicon import DATA
from genx_metric.detection.leaks.matcher import Matcher, PairFinder
from genx_metric.detection.leaks.suite import Suite
from genx_metric.detection.leaks.tokens import tokenize
from genx_metric.encoders import resolve_encoder
from genx_metric.inputs import read_documents
from genx_metric.kernels.texts import Texts
from tests.support import shared_rows

PIECES = [
    *[
        "a",
        "I",
        "x",
        "B12",
        "the",
        "The",
        "twelve",
        "2",
        "10",
        "1,000",
        "3.50",
        "Running",
        "abcdefghijklmnop",
        "Abcdefghijklmnopq",
    ],
    *["frac", "neq", "[asy]", "[/asy]"],
    *".,-()\\é字½*[=!?_ω²—$<%\t\n    ",
]


def suite_of(items):
    return Suite({"test": [*read_documents(items, role="test", turns="all")]})


def test_a_text_has_the_same_tokens_whatever_its_thread_has_seen_and_wherever_it_stands():
    def described(tokens, texts, row):
        own, first = slice(*tokens.offsets[row : row + 2]), texts.offsets[row]
        places = tokens.starts - first, tokens.ends - first
        return [column[own].tolist() for column in (*tokens[:5], *places)]

    def in_new_thread(text):
        with ThreadPoolExecutor(1) as pool:
            return described(pool.submit(tokenize, own := Texts.of([text])).result(), own, 0)

    chance = random.Random(0)
    rows = ["".join(chance.choices(PIECES, k=chance.randrange(60))) for _ in range(300)]
    tokenize(texts := Texts.of(rows))
    warm = tokenize(texts)
    assert [described(warm, texts, n) for n in range(len(rows))] == [*map(in_new_thread, rows)]


def test_tokens_in_order_are_a_longest_common_subsequence_at_any_length():
    chance, words = (
        random.Random(0),
        ["tank", "boat", "harbour", "noon", "quiet", "sail", "rope", "gull"],
    )
    sizes = 5, 63, 64, 65, 128, 200
    items, rows = ([chance.choices(words, k=size) for size in sizes] for _ in range(2))
    for item in items:
        finder = PairFinder(suite_of([" ".join(item)]), rephrased=True)
        read, zeros = finder.rows(Texts.of(map(" ".join, rows))), np.zeros(len(rows), "f")
        offsets, numbers = read.tokens.offsets, np.arange(len(rows))
        pairs = Pairs(0 * numbers, numbers, offsets[:-1], offsets[1:], zeros, zeros)
        for measure in (features, order_features):
            kept = (1 - measure(finder.suite, read, pairs)["item_token_disorder"]) * len(item)
            assert kept.round().tolist() == [LCSseq.similarity(item, row) for row in rows]


@pytest.mark.slow
def test_a_forest_gives_what_walking_its_trees_does():
    def leaf(tree, row):
        while isinstance(tree, list):
            tree = tree[3] if found[tree[0]][row] > np.float32(tree[1]) else tree[2]
        return tree

    trees = json.loads((DATA / "grader.json").read_bytes())["words"]["variant"]
    forest, chance = Forest.of(trees), np.random.default_rng(0)
    found = {name: chance.exponential(size=300).astype("f") ** 2 for name in forest.names}
    walked = [sum(leaf(tree, row) for tree in trees) for row in range(300)]
    assert np.allclose(forest.log_odds(found), walked, atol=1e-4)


def test_every_encoders_trees_rise_with_the_cosine():
    chance = np.random.default_rng(0)
    for forest in (stage.variant for stage in grader().encoders.values()):
        found = {name: chance.exponential(size=2000) ** 2 - 0.5 for name in forest.names}
        cosines = np.arange(0, 1.01, 0.05)
        steps = [forest.log_odds(found | {"cosine": np.full(2000, own)}) for own in cosines]
        assert np.diff(steps, axis=0).min() > -1e-5


@pytest.mark.slow
def test_a_pair_that_no_cosine_makes_a_leak_is_not_encoded(monkeypatch):
    items = [own["question"] for own in shared_rows("benchmarks/boolq")[:200]]
    matcher, encoder = Matcher(suite_of(items), rephrased=True), resolve_encoder(None).rough()
    rows = [own["question"] for own in shared_rows("benchmarks/boolq")[200:]]
    screened, encoded, embed = matcher.screen(Texts.of(rows)), [], encoder.embed
    monkeypatch.setattr(encoder, "embed", lambda texts, n: encoded.extend(texts) or embed(texts, n))
    opinion = matcher.second_opinion(encoder)
    leaks, count = matcher.settle(screened, opinion), len(encoded)
    everything = matcher.settle(screened, opinion, near_misses=True)
    assert leaks == [match for match in everything if not match.is_near_miss]
    assert 0 < count < len(encoded)
