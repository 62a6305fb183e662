"""De-duplication by shortlists: the verdicts of comparing all pairs, for bounded work a row."""

import random
from pathlib import Path

import numpy as np
import pytest

from benchmarks.planted import plant
from genx_metric import GenxWarning, Index, InputError, cli, demo, find_duplicates
from genx_metric.config.options import Options
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.detection import duplicates
from genx_metric.detection.sharing import sharing_levels
from genx_metric.detection.templates import templates_of
from genx_metric.inputs import read_documents
from genx_metric.scan.duplicates import postings, shortlisted
from genx_metric.scan.duplicates.corpus import SplitCorpus, corpus_templates
from genx_metric.text.words import LocatedWords
from tests.support import CountingEncoder, demo_texts, made_up_texts, run_python, shared_rows

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

CORPUS = demo_texts(demo.CORPUS)
TEMPLATE = "You are a careful assistant. Read the following passage and answer the question. {}"


def pairs(texts, **options):
    found = find_duplicates(texts, **{"wording_only": True, "cache": False, **options})
    return [(overlap.row, overlap.source_row) for overlap in found.overlaps]


def edited(text, count, rng):
    words = text.split()
    for position in rng.sample(range(len(words)), count):
        words[position] = f"x{rng.randrange(10**6)}y"
    return " ".join(words)


@pytest.fixture
def judged(monkeypatch):
    real, matches = shortlisted.judge, []
    monkeypatch.setattr(shortlisted, "judge", lambda *args: matches.append(args[0]) or real(*args))
    return matches


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"ignore_common": True, "min_span": 5}])
def test_shortlists_drop_what_comparing_all_pairs_drops(options):
    copies = plant(CORPUS[:30], demo_texts(demo.HELD_OUT), 4, seed=1)
    texts = [*CORPUS[:30], *(text for own in copies.values() for text in own)]
    texts = [
        text + " Sent from the town hall's own desk." * (n % 2) for n, text in enumerate(texts)
    ]
    expected = dict(pairs(texts, search="exact", **options))
    assert dict(pairs(texts, **options)).keys() == expected.keys()
    assert len(expected) >= 15


@pytest.mark.slow
def test_renamed_code_is_dropped_as_when_comparing_all_pairs():
    functions = [row["text"] for row in shared_rows("benchmarks/humaneval")[:15]]
    texts = [*functions, *(text.replace("numbers", "xs") for text in functions[:10])]
    assert (found := pairs(texts)) == pairs(texts, search="exact")
    assert len(found) >= 8


def plain_templates(items):
    """From all the items' words at once, with no shards."""
    numbers, stream, offsets, clauses = {}, [], [0], []
    for item in items:
        clauses += [(len(stream) + start, len(stream) + end) for start, end in item.clauses]
        stream += [*(numbers.setdefault(word, len(numbers) + 1) for word in item.words), 0]
        offsets.append(len(stream))
    arrays = np.array(stream, np.uint32), offsets, [False, *map(str.isdigit, numbers)], clauses
    levels, total = sharing_levels(*map(np.array, arrays), ITEM_LIMITS.gram_words)
    return [
        templates_of(item, levels[start : start + len(item)], total, ITEM_LIMITS)
        for item, start in zip(items, offsets, strict=False)
    ]


def test_templates_are_those_of_the_plain_method(small_sizes, monkeypatch):
    monkeypatch.setattr("genx_metric.scan.duplicates.corpus.SHARD_SIZE", 2000)
    monkeypatch.setattr("genx_metric.detection.sharing._GRAMS_AT_ONCE", 300)
    texts = [*map(TEMPLATE.format, CORPUS[:9]), "", *(f"Memo: {text}" for text in CORPUS[9:40])]
    corpus = SplitCorpus.of_documents(read_documents(texts), Options(encoder="tfidf"))
    found = corpus_templates(corpus).ranges
    monkeypatch.undo()
    assert found == plain_templates([*map(LocatedWords.of, texts)])
    assert sum(map(bool, found)) == 40


@pytest.mark.slow
def test_a_cluster_of_any_size_keeps_its_first_row_and_is_judged_against_few(judged):
    texts = [*CORPUS, *[CORPUS[7]] * 300, *(f"{number} {CORPUS[7]}" for number in range(300))]
    assert pairs(texts) == [(row, 7) for row in range(len(CORPUS), len(texts))]
    assert len(judged) < 310
    assert max(len(run.documents) for match in judged for run in match.runs) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("count", "search"), [(8, "exact"), (8, "auto"), (200, "auto")])
def test_a_cluster_of_edited_copies_is_no_template(count, search):
    rng, words = random.Random(0), CORPUS[7].split()
    copies = [edited(CORPUS[7], 3, rng) for _ in range(count)]
    for at in rng.sample(range(1, len(words) - 1), 4):
        copies += [
            " ".join([*words[:at], *words[at + 1 :]]),
            " ".join([*words[:at], f"x{at}y", *words[at:]]),
        ]
    kept = find_duplicates([*CORPUS[:7], *copies], wording_only=True, search=search).clean_rows
    assert kept[:8] == [*range(8)] and len(kept) - 7 <= 2 + len(copies) // 50


@pytest.mark.parametrize("form", ["{0} {1}", "{1} {0}", "{0} It said {1} and {2} after that. {3}"])
def test_rows_that_fill_a_templates_slots_stay_however_short_or_empty(form):
    fills = ["", *(f"name{n}x" for n in range(40))]
    language = ["Basque", *["English"] * 6]
    texts = [form.format(CORPUS[7], f, language[n % 7], CORPUS[8]) for n, f in enumerate(fills)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(duplicates, "_differ_by_edits", lambda *_: False)
        expected = pairs(texts)
    assert pairs(texts) == expected
    assert pairs([TEMPLATE.format(fill) for fill in fills]) == []


def test_an_edited_copy_is_found_though_its_source_has_exact_copies_too():
    rng = random.Random(1)
    own = made_up_texts(40, seed=4, words=5000)
    texts = [*own, *own, *own, *(edited(text, 8, rng) for text in own)]
    assert pairs(texts) == [(row, row % 40) for row in range(40, 160)]


def test_a_late_copy_is_found_behind_a_template_that_every_row_has(judged):
    own = [text.partition(". ")[0] for text in made_up_texts(600, seed=3, words=5000)]
    texts = [*map(TEMPLATE.format, [*own, own[500].upper(), f"{own[550]} indeed"])]
    found = dict(pairs(texts))
    assert (found[600], found[601]) == (500, 550)
    assert len(found) < 30 and len(judged) < 60
    assert all(len(run.documents) <= postings._POSTINGS for m in judged for run in m.runs)


def test_rows_that_differ_in_numbers_alone_cost_no_verdict(judged):
    row = "Your order {} has shipped. Ticket {} was closed by the support team."
    texts = [row.format(100000 + i, 700000 + i) for i in [*range(3000), 2000]]
    assert pairs(texts) == [(3000, 2000)]
    assert not judged


def test_a_text_that_loops_is_a_copy_of_a_longer_loop():
    assert pairs(["and so on " * 2000, "Ships came in. " + "and so on " * 300]) == [(1, 0)]


@pytest.mark.parametrize("options", [{}, {"ignore_common": True}, {"min_span": 10**6}])
@pytest.mark.parametrize("texts", [["A"], [["!"], ["?"]], ["", "a b", "", ["c"]]])
def test_a_tiny_corpus_has_no_duplicates(texts, options):
    assert pairs(texts, **options) == []


def test_an_index_gives_what_its_texts_do_and_wording_only_asks_no_encoder(tmp_path):
    texts = [*CORPUS[:20], edited(CORPUS[3], 4, random.Random(0))]
    Index.build(texts, encoder=CountingEncoder(), sketch=True, output=tmp_path)
    assert pairs(tmp_path) == pairs(texts) == [(20, 3)]


def test_the_encoder_gets_only_the_sentences_of_close_calls():
    encoder, sentence = CountingEncoder(), "Forty goats escaped from Vole's paddock at Ness today."
    texts = [*CORPUS, sentence, sentence.replace("today", "yesterday"), f"Look. {CORPUS[0]}"]
    found = find_duplicates(texts, encoder=encoder)
    assert found.overlaps[-1].source_row == 0
    assert sentence in encoder.seen and "Look." not in encoder.seen
    assert "search:approximate" in found.signature


@pytest.mark.slow
def test_the_command_with_wording_only_loads_no_model(tmp_path):
    Path(tmp_path / "in.txt").write_text("\n".join([*CORPUS[:3], "é " * 300, CORPUS[1]]), "utf-8")
    code = """
import sys
from genx_metric.cli import main
assert main(["dedupe", sys.argv[1], "--wording-only"]) == 0
assert not {"tokenizers", "onnxruntime", "torch"} & set(sys.modules)
"""
    assert "1 of 5" in run_python(code, tmp_path / "in.txt", env={"HF_HUB_OFFLINE": "1"})


def test_wording_only_is_true_or_false():
    with pytest.raises(InputError, match="`wording_only` is 'no'"):
        find_duplicates(CORPUS, wording_only="no")


@pytest.mark.parametrize(
    "option",
    [
        {"false_alarm_rate": 0.01},
        {"false_alarm_rate": 0},
        {"k": 3},
        {"ties": "first"},
        {"partial": "paper"},
        {"reasoning": "drop"},
        {"prediction_column": "text"},
        {"metrics": ["bleu"]},
        {"max_order": 2},
        {"sketch": True},
        {"encoder": "all-MiniLM-L6-v2"},
    ],
    ids=str,
)
def test_an_option_without_effect_gets_a_warning_that_the_result_does_not_keep(option):
    texts, [name] = [*CORPUS[:3], CORPUS[1]], option
    with pytest.warns(GenxWarning, match=f"`{name}` has no effect"):
        found = find_duplicates(texts, wording_only=True, **option)
    assert found.overlaps == find_duplicates(texts, wording_only=True).overlaps
    assert found.notes == ()


@pytest.mark.filterwarnings("error::genx_metric.GenxWarning")
def test_options_that_count_or_are_unset_get_no_warning():
    options = {"encoder": "tfidf", "min_span": 5, "cache": False, "sketch": False, "metrics": None}
    assert pairs([*CORPUS[:3], CORPUS[1]], **options) == [(3, 1)]


def test_the_command_says_that_a_false_alarm_rate_does_nothing(tmp_path, capsys):
    (path := tmp_path / "in.txt").write_text("\n".join(CORPUS[:3]), "utf-8")
    assert cli.main(["dedupe", str(path), "--wording-only", "--false-alarm-rate", "5%"]) == 0
    assert "`false_alarm_rate` has no effect" in capsys.readouterr().err
