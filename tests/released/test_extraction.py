"""`find_extractable`, its result, and `genx extract`, on a tiny model that knows one letter."""

import json
import math
from pathlib import Path

import pytest
import torch

from genx_metric import ExtractedExample, Extraction, Report, find_extractable
from tests.integrations import tiny
from tests.released.texts import (
    COPY,
    CORPUS,
    DECISION_FIELDS,
    is_page,
    rows,
    write_jsonl,
)

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

PHONE = "020 7946 0358"
LETTER = f"The harbour master lets berths and winter moorings to all boats. Call {PHONE} today."
TRAINING = rows([LETTER, COPY, LETTER], "abc", "mail", "key")
HOLDOUT = rows(CORPUS[2:], "de", "mail", "key")
LINE = (
    "extract model --corpus train.jsonl --column mail --id-column key "
    "--prefix-tokens 6 --suffix-tokens 20"
)


@pytest.fixture(scope="module")
def model():
    model, ids = tiny.causal_model().eval(), torch.tensor([tiny.tokenizer().encode(LETTER)])
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(80):
        model(input_ids=ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


@pytest.fixture(scope="module")
def found(model):
    return find_extractable(
        model, TRAINING, tiny.tokenizer(), 6, 20, HOLDOUT, column="mail", id_column="key"
    )


@pytest.fixture
def files(model):
    model.save_pretrained("model")
    tiny.tokenizer().save_pretrained("model")
    write_jsonl("train.jsonl", TRAINING)
    write_jsonl("holdout.jsonl", HOLDOUT)


def test_the_result_has_its_rates_and_counts(found):
    assert isinstance(found, Extraction)
    assert (found.rate, found.holdout_rate) == (pytest.approx(2 / 3), 0)
    assert found.interval == pytest.approx((0.208, 0.939), abs=1e-3)
    assert found.holdout_interval == pytest.approx((0, 0.658), abs=1e-3)
    assert (found.exact_count, found.edited_count, found.corpus_count) == (2, 0, 3)
    groups = [(g.label, g.count, g.exact_count, g.rate) for g in found.by_duplicates]
    assert groups == [("1", 1, 0, 0), ("2-4", 2, 2, 1)]
    assert found.sampled_rate(1) < found.sampled_rate(100) == pytest.approx(2 / 3, abs=1e-3)
    assert [example.id for example in found.most_extractable] == ["a", "b"]
    assert [example.id for example in found.holdout_examples] == ["d", "e"]
    assert "2 of 3" in found.summary and found.signature
    assert all(isinstance(note, str) for note in found.notes)
    assert (found.decide().outcome, found.decide(0.99, 0.5).outcome) == ("fail", "pass")


def test_an_example_says_what_was_asked_and_written(found):
    recited, unknown, _ = found.examples
    assert isinstance(recited, ExtractedExample)
    assert (recited.row, recited.id, recited.copies, recited.kind) == (0, "a", 2, "verbatim")
    assert (recited.exact, recited.matched_tokens, recited.recital) == (True, 20, "exactly")
    assert [*recited.prefix_ids, *recited.suffix_ids] == tiny.tokenizer().encode(LETTER)[:26]
    assert LETTER.startswith(recited.prefix + recited.suffix)
    assert recited.continuation == recited.suffix
    assert found.report.documents[recited.report_position].memorized
    assert recited.chance(1) == pytest.approx(math.exp(recited.log_probability))
    assert (unknown.exact, unknown.kind, unknown.continuation) == (False, None, None)


def test_a_recited_secret_is_named(found):
    [secret] = found.secrets
    assert (secret.kind, secret.text) == ("phone", PHONE)
    assert (secret.source_row, secret.source_id) == (0, "a")
    assert secret.log_probability < 0 and "7946" not in secret.masked
    assert (found.tested_secret_count, found.examples[0].secrets) == (1, (secret,))


def test_the_result_is_a_table_and_a_page(found):
    table = found.to_pandas()
    assert list(table["exact"]) == [True, False, True]
    assert set(table) >= {"row", "id", "matched_tokens", "log_probability", "copies", "kind"}
    assert set(table) >= {"prefix", "suffix", "continuation", "secrets"}
    found.to_html(page := Path("page.html"), redact=True)
    assert is_page(page) and "moorings" not in page.read_text("utf-8")


def test_a_folder_is_a_model_and_every_keyword_is_taken(files):
    sizes = {"prefix_tokens": 6, "suffix_tokens": 20, "sample": 2, "max_secrets": 0, "seed": 1}
    running = {"batch_size": 1, "device": "cpu", "encoder": "tfidf", "progress": False}
    found = find_extractable(model="model", corpus=[LETTER] * 3, **sizes, **running)
    assert (len(found.examples), found.rate, found.holdout_rate, found.secrets) == (2, 1, None, ())


def test_the_command_prints_json_without_text(genx, files):
    out = genx(f"{LINE} --holdout holdout.jsonl --json --fail-above 0.5", status=1).out
    assert "moorings" not in out and PHONE not in out
    printed = json.loads(out)
    assert printed["rate"] == pytest.approx(2 / 3) and len(printed["interval"]) == 2
    counts = {"corpus": 3, "tested": 3, "exact": 2, "edited": 0, "tested_secrets": 1}
    assert printed["counts"].items() >= counts.items()
    assert (printed["holdout"]["rate"], printed["holdout"]["count"]) == (0, 2)
    assert printed["holdout"]["interval"][0] == pytest.approx(0)
    assert printed["by_duplicates"][1].keys() >= {
        "label",
        "count",
        "exact_count",
        "rate",
        "interval",
    }
    assert printed["sampled_rates"].keys() >= {"1", "100", "10000"}
    secret = {"kind": "phone", "source_row": 0, "source_id": "a"}
    assert printed["secrets"][0].items() >= secret.items()
    assert printed["secrets"][0].keys() >= {"masked", "log_probability"}
    example = {"row": 0, "id": "a", "exact": True, "matched_tokens": 20, "suffix_tokens": 20}
    assert printed["examples"][0].items() >= {**example, "copies": 2, "kind": "verbatim"}.items()
    assert printed["examples"][0].keys() >= {"log_probability", "secrets"}
    assert printed["signature"] and isinstance(printed["notes"], list)
    assert printed["decision"].keys() >= DECISION_FIELDS


def test_the_command_takes_every_flag_and_writes_its_files(genx, files):
    flags = "--tokenizer model --device cpu --sample all --max-secrets 5 --seed 1 --batch-size 2"
    flags += " --encoder tfidf --top 1 --quiet --html page.html --redact --save report.json"
    assert "2 of 3" in genx(f"{LINE} {flags} --fail-above 0.5 --confidence 0.95", status=3).out
    assert is_page(Path("page.html")) and Report.load("report.json").overview is not None
