"""Every option and each of its values, in each function that takes the options of `analyze`."""

from importlib.util import find_spec
from types import SimpleNamespace

import evaluate
import pytest

from genx_metric import InputError, MissingDependencyError, analyze, compare
from tests.released.texts import (
    COPY,
    COPYING_SCORES,
    CORPUS,
    DEFAULT_MODEL,
    HUMAN,
    ODD_COLUMNS,
    ODD_CORPUS,
    ODD_PREDICTION_COLUMNS,
    ODD_PREDICTIONS,
    PREDICTIONS,
    REFERENCE_SCORES,
    REFERENCES,
    ROUGE_SCORES,
    TIDE,
    UNRELATED,
    signature_parts,
)
from tests.support import hashed_vectors, require_program


def by_load(predictions, references, **options):
    module = evaluate.load("genx", **options)
    module.compute(predictions=predictions, references=references)
    return module.report


def by_compute(predictions, references, **options):
    module = evaluate.load("genx")
    module.compute(predictions=predictions, references=references, **options)
    return module.report


def by_compare(predictions, references, **options):
    models = {"a": predictions, "b": predictions}
    return compare(models, references=references, **options).reports["b"]


@pytest.fixture(params=[analyze, by_load, by_compute, by_compare])
def score(request):
    def run(predictions=PREDICTIONS, references=None, **options):
        options = {"corpus": CORPUS, "encoder": "tfidf", **options}
        return request.param(predictions, references=references, **options)

    return run


@pytest.mark.slow
def test_columns_are_chosen(score):
    report = score(ODD_PREDICTIONS, corpus=ODD_CORPUS, **ODD_COLUMNS, **ODD_PREDICTION_COLUMNS)
    assert [(d.id, d.source_id) for d in report.documents] == [("a", None), ("b", "tide")]


@pytest.mark.slow
def test_a_baseline_is_given(score):
    assert score(baseline=HUMAN).baseline.memorized == (False, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"language": "de"}, ("language", "de")),
        ({"language": "pt-BR"}, ("language", "pt")),
        ({"sketch": False, "device": "cpu", "cache": False}, ("search", "exact")),
        ({"sketch": True, "cache": True}, ("search", "sketch")),
        ({"tie_tolerance": 0.01}, ("tie_tolerance", "0.01")),
    ],
)
def test_a_setting_reaches_the_signature(score, options, part):
    report = score(encoder=hashed_vectors, **options)
    assert part in signature_parts(report.signature).items()
    assert report.values("memorized_rate") == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("search", ["auto", "exact", "approximate"])
def test_search_overrules_the_indexs_own(score, search, approximate_index):
    report = score(corpus=approximate_index, encoder=None, search=search)
    assert signature_parts(report.signature)["search"] == search.replace("auto", "approximate")


@pytest.mark.slow
def test_k_is_the_number_of_neighbors(score):
    assert len(score(k=3, encoder=hashed_vectors).documents[1].sentences[0].neighbors) == 3


@pytest.mark.parametrize(("ties", "diversity"), [("cover", 0.5), ("first", 1)])
def test_ties_choose_among_sources(score, ties, diversity):
    assert score([COPY], corpus=[TIDE, *CORPUS], ties=ties).scores["diversity"] == diversity


@pytest.mark.parametrize(("min_span", "share"), [(4, 1), (5, 0)])
def test_min_span_is_the_shortest_copied_span(score, min_span, share):
    report = score(["The herring boats came."], min_span=min_span)
    assert report.scores["copied_fraction"] == share


def test_ignore_common_overlooks_a_footer(score):
    corpus = [f"Entry{n} lists item{n} beside part{n}. {COPY}" for n in range(12)]
    report = score([f"{UNRELATED} {' '.join(HUMAN)} {COPY}"], corpus=corpus, ignore_common=True)
    assert report.options["ignore_common"] is True
    assert report.documents[0].memorized is False
    assert report.documents[0].longest_span.common is True


@pytest.mark.parametrize(("partial", "match"), [("strict", "none"), ("paper", "partial")])
def test_partial_is_the_rule_for_near_tokens(score, partial, match):
    sentence = score([TIDE.replace("noon", "dusk")], partial=partial).documents[0].sentences[0]
    assert {t.text: t.match for t in sentence.neighbors[0].alignment.tokens}["dusk"] == match


@pytest.mark.slow
def test_metrics_gives_those_scores_and_no_others(score):
    for name in sorted(COPYING_SCORES | REFERENCE_SCORES):
        assert score(references=REFERENCES, metrics=[name]).scores.keys() == {name}
    assert score(references=REFERENCES, corpus=None, metrics="rouge").scores.keys() == ROUGE_SCORES


def test_style_chooses_the_reference_metrics(score):
    report = score([COPY], [COPY], style="coco", metrics=["bleu", "rouge"])
    names = ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L"]
    assert report.scores == pytest.approx(dict.fromkeys(names, 1))
    assert score([COPY], [COPY], style="coco", metrics=names).scores == report.scores
    assert score([COPY], [COPY], style="huggingface").scores.keys() >= REFERENCE_SCORES


def test_coco_meteor_keeps_its_name():
    require_program("java")
    # Loading checks the name. Scoring would start Java, which takes ten seconds.
    evaluate.load("genx", style="coco", metrics=["METEOR"])
    with pytest.raises(InputError, match="METEOR"):
        evaluate.load("genx", style="huggingface", metrics=["METEOR"])


@pytest.mark.parametrize(
    ("name", "bleu"), [("13a", 0), ("intl", 0), ("none", 0), ("zh", 1), ("char", 1)]
)
def test_bleu_tokenizer_decides_what_a_word_is(score, name, bleu):
    text = ["潮水在中午转向"]
    assert score(text, text, metrics=["bleu"], bleu_tokenizer=name).scores == {"bleu": bleu}


@pytest.mark.parametrize(("name", "package"), [("ja-mecab", "MeCab"), ("ko-mecab", "mecab_ko")])
def test_a_mecab_tokenizer_works_or_names_its_package(name, package):
    options = {"references": [COPY], "metrics": ["bleu"], "bleu_tokenizer": name}
    if find_spec(package):
        assert analyze([COPY], **options).scores == {"bleu": 1}
    else:
        with pytest.raises(MissingDependencyError, match="sacrebleu"):
            analyze([COPY], **options)


@pytest.mark.slow
def test_progress_is_a_function_or_a_switch(score, capsys):
    calls = []
    score(progress=lambda name, count, total: calls.append((name, count, total)), cache=False)
    assert calls
    assert all(isinstance(name, str) and 0 <= count <= total for name, count, total in calls)
    assert score(progress=True).documents == score(progress=False).documents
    assert not capsys.readouterr().out


def test_a_misspelt_option_is_an_error(score):
    with pytest.raises(InputError, match="min_span"):
        score(min_spam=3)


@pytest.mark.parametrize("device", ["cpu", -1])
@pytest.mark.parametrize("encoder", [None, DEFAULT_MODEL])
def test_the_default_model_is_left_out_or_named(encoder, device):
    report = analyze(PREDICTIONS, CORPUS, encoder=encoder, device=device)
    assert "all-MiniLM-L6-v2" in signature_parts(report.signature)["encoder"]
    assert report.values("memorized_rate") == [0, 1]


def test_an_object_with_encode_is_an_encoder():
    encoder = SimpleNamespace(encode=hashed_vectors)
    by_object, by_function = (
        analyze(PREDICTIONS, CORPUS, encoder=given) for given in (encoder, hashed_vectors)
    )
    assert by_object.documents == by_function.documents
