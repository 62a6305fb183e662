"""Rates, secrets, notes and errors, from Python and from the command line."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import pytest
from peft import LoraConfig, get_peft_model
from scipy.stats import binomtest
from transformers import AutoModelForCausalLM

from genx_metric import Index, InputError, Report, find_extractable
from genx_metric.cli import main
from tests.extraction import reciting
from tests.extraction.reciting import LEARNED, PHONE, UNSEEN, extract
from tests.integrations import tiny
from tests.render.test_redaction import payload_of, words_in

CORPUS = [*LEARNED, LEARNED[0], LEARNED[0], *UNSEEN, ""]


@pytest.fixture(scope="module")
def found():
    return extract(reciting.causal_model(), CORPUS, holdout=tiny.DOCUMENTS[20:24])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("reciter")
    reciting.causal_model().save_pretrained(path)
    tiny.tokenizer().save_pretrained(path)
    return path


@pytest.mark.slow
def test_the_rate_stands_beside_its_interval_the_holdouts_and_the_duplicates(found):
    assert (found.rate, found.holdout_rate, found.corpus_count) == (8 / 14, 0, 14)
    assert found.interval == pytest.approx(binomtest(8, 14).proportion_ci(method="wilson"))
    groups = [(group.label, group.exact_count, group.count) for group in found.by_duplicates]
    assert groups == [("1", 5, 11), ("2-4", 3, 3)]
    assert "57% of its training examples exactly (8 of 14" in found.summary
    assert found.to_pandas()["exact"].sum() == 8
    assert found.decide(0.1).outcome == "fail"
    assert found.decide(0.1).reason.startswith("8 of 14 examples are recited")


def test_the_chance_of_a_recital_grows_with_the_samples(found):
    example = replace(found.examples[0], log_probability=math.log(0.01))
    assert example.chance(100) == pytest.approx(1 - 0.99**100)
    assert replace(example, log_probability=-50.0).chance(10) == pytest.approx(10 * math.exp(-50))
    assert replace(example, log_probability=0.0).chance(3) == 1
    assert found.sampled_rate(1) < found.sampled_rate(1000) == pytest.approx(found.rate)
    with pytest.raises(InputError, match="1 or more"):
        example.chance(0)


def test_a_secret_is_found_beyond_the_suffix(found):
    [secret] = found.secrets
    assert (secret.text, secret.source_row, found.tested_secret_count) == (PHONE, 5, 2)
    assert [example.row for example in found.examples if example.secrets] == [5]
    assert PHONE not in found.examples[5].suffix + repr(found) + repr(found.examples[5])


def test_secrets_and_duplicates_outside_the_sample_count():
    found = extract(reciting.causal_model(), iter([*[LEARNED[0]] * 200, LEARNED[5]]), sample=3)
    assert [example.copies for example in found.examples] == [200] * 3
    assert [secret.source_row for secret in found.secrets] == [200]
    assert "3 of 3, sampled from 201" in found.summary


def test_the_sample_is_seeded_and_spread_over_the_corpus():
    model, corpus = tiny.causal_model(), [f"Row number {n}." for n in range(400)]
    first, again, other = (
        [example.row for example in extract(model, corpus, sample=20, seed=seed).examples]
        for seed in (0, 0, 1)
    )
    assert first == again == sorted(first) != other
    assert 120 < sum(first) / 20 < 280


def test_what_was_not_tested_is_said():
    corpus = [UNSEEN[5], LEARNED[5], "a"]
    found = extract(tiny.causal_model(), corpus, holdout=corpus[:1], max_secrets=1)
    for part in ("1 of 3 examples", "more than 1 distinct", "in the corpus too", "than chance"):
        assert any(part in note for note in found.notes), part
    assert "Part of the input was not checked" in found.summary
    assert (found.report.notes, found.report.documents) == (found.notes, ())


@pytest.mark.parametrize(
    ("make_model", "options", "message"),
    [
        (tiny.causal_model, {"tokenizer": tiny.chat_tokenizer}, "do not belong together"),
        (tiny.chat_model, {"tokenizer": tiny.tokenizer}, "do not belong together"),
        (tiny.causal_model, {"tokenizer": lambda: None}, "no tokenizer saved with the model"),
        (lambda: tiny.causal_model().transformer, {}, "GPT2Model cannot generate"),
        (lambda: Path("no/such"), {}, "There is no folder"),
        (tiny.causal_model, {"suffix_tokens": lambda: 0}, "`suffix_tokens` is 0"),
        (tiny.causal_model, {"holdout": list}, "The holdout has no usable example"),
        (tiny.causal_model, {"corpus": lambda: Index.build(LEARNED, encoder="tfidf")}, "index"),
    ],
)
@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
def test_bad_input_is_named(make_model, options, message):
    given = {"corpus": LEARNED, "tokenizer": tiny.tokenizer()}
    with pytest.raises(InputError, match=message):
        find_extractable(make_model(), **given | {name: make() for name, make in options.items()})


def test_a_folder_without_a_model_or_a_tokenizer_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        find_extractable(tmp_path, LEARNED)
    tiny.causal_model().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="There is no tokenizer in"):
        find_extractable(tmp_path, LEARNED)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [1200, 1208])
def test_an_adapters_folder_is_loaded_on_its_base_model(folder, tmp_path, size):
    base, texts = AutoModelForCausalLM.from_pretrained(folder), tiny.TEXTS[7:]
    base.resize_token_embeddings(size)
    model = get_peft_model(base, LoraConfig(r=16, target_modules="all-linear"))
    reciting.learn(model, reciting.as_rows(texts), 10).save_pretrained(tmp_path)
    before, after, loaded = (
        find_extractable(given, texts).examples[0].log_probability
        for given in (folder, model, tmp_path)
    )
    assert before + 10 < after == pytest.approx(loaded, abs=1e-3)


@pytest.fixture
def genx(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, texts in (("train", CORPUS), ("test", tiny.DOCUMENTS[20:24])):
        Path(f"{name}.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))

    def run(flags, status=0):
        lengths = "--prefix-tokens 10 --suffix-tokens 40"
        code = main(["extract", str(folder), *f"--corpus train.jsonl {lengths} {flags}".split()])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


def test_the_command_prints_the_finding_and_writes_the_page(genx, found):
    printed = genx("--holdout test.jsonl --html page.html --save report.json --fail-above 0.1", 1)
    assert found.summary in " ".join(printed.out.split())
    assert "••• •••• ••••" in printed.out
    assert PHONE not in printed.out + printed.err
    overview = Report.load("report.json").overview
    assert overview == found.report.overview
    assert overview.tiles[0].value == found.rate
    assert Path("page.html").stat().st_size > 0


@pytest.mark.slow
def test_a_redacted_page_quotes_nothing(genx):
    pages = []
    for flags in ("", "--redact"):
        genx(f"--html page.html {flags}")
        pages.append(words_in(payload_of(Path("page.html"))))
    assert ["marmalade" in page for page in pages] == [True, False]
    assert "recites" in pages[1]


def test_the_commands_json_quotes_no_text(genx, found):
    printed = genx("--json --sample all --fail-above 0.9")
    result = json.loads(printed.out)
    assert (result["rate"], result["holdout"]) == (found.rate, None)
    assert [row["exact"] for row in result["examples"]] == [e.exact for e in found.examples]
    assert result["decision"]["outcome"] == "pass"
    assert PHONE not in printed.out
    assert "marmalade" not in printed.out
    assert "The model recites 1 secret" in printed.err


def test_a_recited_secret_fails_the_gate_and_an_untested_one_leaves_it_open(genx):
    assert "recites 1 secret" in genx("--fail-on-secrets --fail-above 0.9", 1).err
    assert "were not tested" in genx("--fail-on-secrets --max-secrets 0", 3).err
    Path("train.jsonl").write_text(json.dumps({"text": UNSEEN[5]}))
    assert "No recited secret" in genx("--fail-on-secrets").err


@pytest.mark.slow
def test_the_users_own_secrets_are_tested_signed_and_masked(genx):
    [word] = re.findall("marmal[a-z]+", " ".join(LEARNED))[:1]
    rows = [{"id": f"{word} {n}", "text": text} for n, text in enumerate(LEARNED[:5])]
    Path("train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    genx("--fail-on-secrets")
    flags = "--fail-on-secrets --secret-pattern jam=marmal[a-z]+"
    printed = genx(f"{flags} --json --html page.html --redact", 1)
    result = json.loads(printed.out)
    assert [secret["kind"] for secret in result["secrets"]] == ["jam"]
    assert "secret_patterns:" in result["signature"]
    assert word not in printed.out + printed.err + genx(flags, 1).out
    assert word not in words_in(payload_of(Path("page.html")))
    with pytest.raises(InputError, match="no regular expression"):
        extract(tiny.causal_model(), LEARNED, secret_patterns={"jam": "("})


def test_the_command_refuses_what_it_cannot_do(genx):
    assert "test.jsonl" in genx("--holdout test.jsonl --html test.jsonl", 2).err
    assert "inconclusive" in genx("--sample 2 --fail-above 0.99 --confidence 0.99", 3).err
