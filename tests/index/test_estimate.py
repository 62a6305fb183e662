"""A long build is announced early."""

import warnings

import pytest

from genx_metric import GenxWarning, Index, analyze
from genx_metric.api import estimate
from tests.support import CountingEncoder, made_up_texts


@pytest.fixture(autouse=True)
def slow_machine(monkeypatch):
    monkeypatch.setattr(estimate, "_FIRST_LOOK_CHARS", 1000)
    monkeypatch.setattr(estimate, "_SPLIT", 10)
    with warnings.catch_warnings(action="error", category=GenxWarning):
        yield


def test_a_long_build_is_announced_before_anything_is_encoded(tmp_path):
    (path := tmp_path / "train.txt").write_text("\n".join(made_up_texts(100, seed=8)))
    minutes, encoder = round(path.stat().st_size / 600), CountingEncoder()
    with pytest.raises(GenxWarning, match=f'about {minutes} minutes.*search="scan"'):
        analyze(["A text."], path, encoder=encoder)
    with pytest.raises(GenxWarning, match=r"over 1\d minutes"):
        Index.build(iter(made_up_texts(100, seed=8)), encoder=encoder)
    assert not encoder.seen
    assert len(Index.build(made_up_texts(10, seed=8), encoder=encoder)) == 10


@pytest.mark.parametrize("sketch", [False, True])
def test_a_long_build_mentions_sketches_unless_it_is_one(sketch):
    with pytest.raises(GenxWarning, match="will take about") as raised:
        Index.build(made_up_texts(100, seed=8), sketch=sketch)
    assert ("With sketch=True (--sketch)" in str(raised.value)) is not sketch
