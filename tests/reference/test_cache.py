from concurrent.futures import ThreadPoolExecutor

from genx_metric.reference import REFERENCE_METRICS, base, score_references
from genx_metric.reference.base import TextCache


def recording(calls):
    def prepare(text):
        calls.append(text[0])
        return text.upper()

    return prepare


def test_the_least_recently_used_text_goes_first():
    calls, two_texts = [], TextCache(max_bytes=5000)
    prepare = recording(calls)
    for letter in "abacab":
        assert two_texts.get(prepare, letter * 1000) == letter.upper() * 1000
    assert calls == list("abcb")


def test_a_text_too_large_to_keep_pushes_nothing_out():
    calls, small = [], TextCache(max_bytes=5000)
    prepare = recording(calls)
    for text in ["a", "b" * 9000, "a", "b" * 9000]:
        small.get(prepare, text)
    assert calls == list("abb")


def test_threads_that_evict_each_others_texts_get_their_own_results():
    small = TextCache(max_bytes=2000)
    texts = [f"text {number % 13}" for number in range(2000)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda text: small.get(str.upper, text), texts))
    assert results == [text.upper() for text in texts]


def test_a_second_call_prepares_no_reference_again(monkeypatch):
    kept, keep = [], base.REFERENCES._keep
    monkeypatch.setattr(base.REFERENCES, "_keep", lambda *entry: kept.append(keep(*entry)))
    references, metrics = [["only this test has it"]], REFERENCE_METRICS["huggingface"]
    score_references(["first"], references, metrics=metrics)
    assert kept
    kept.clear()
    score_references(["second"], references, metrics=metrics)
    assert not kept
