import random

import pytest

from genx_metric.render.origins import find_origins
from genx_metric.render.passages import find_passages, shared_stretches
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import folded_words
from tests.explorer.samples import score
from tests.support import shared_rows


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
    found = [*shared_stretches(list(own), source, [False] * len(own), 6)]

    covered = [i for pairs in found for i in range(pairs[0][0], pairs[-1][0] + 1)]
    assert len(covered) == len(set(covered)) and set(copied) <= set(covered)
    for pairs in found:
        assert all(own[i] == source[j] for i, j in pairs)
        assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))


def test_on_real_near_duplicates_every_part_of_the_page_names_the_verdicts_source():
    report = score(shared_rows("spam/test")[:30], shared_rows("spam/train")[:250], k=3)
    assert sum(bool(document.memorized) for document in report.documents) > 5

    for document in report.documents:
        passages = find_passages(document, report.sources)
        origins = [*find_origins(document, report.sources, passages)]
        if document.kind in ("verbatim", "edited"):
            assert document.source_rows[0] in {passage.row for passage in passages}
            assert document.source_id in {origin.id for origin in origins if origin}
        for sentence, origin in zip(document.sentences, origins, strict=True):
            if sentence.verdict == "verbatim":
                assert folded_words(mask(origin.text))[0] == folded_words(mask(sentence.text))[0]
            if sentence.verdict == "novel" and not document.memorized:
                assert origin is None
