import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from genx_metric.cli import evidence, terminal
from tests.explorer.samples import BREAD, EDITED, score
from tests.results.samples import KEY, LEAK, changed, leaky_report, renamed_report

PIECES = re.compile(r"4hT7|mQ2z|W9cK|mira|holt|vale|acme|415|0132")


@pytest.fixture
def shown(capsys):
    def show(report):
        console = terminal.open_console()
        evidence.show_documents(console, "Copies", report, report.documents)
        terminal.show_overview(console, report.describe(), 3)
        return capsys.readouterr().out

    return show


def test_a_verdict_comes_with_its_kind_field_secrets_and_duplicates(shown):
    out = shown(leaky_report())
    assert "Memorized (secret)." in out and "corpus document memo, in answer" in out
    assert f"Recites: key sk-{'•' * 17}" in out and out.count("v, w, x and 2 more") == 2


@pytest.mark.parametrize("with_sources", [True, False])
def test_no_part_of_a_secret_shows_though_the_prompt_began_it(shown, with_sources):
    out = shown(leaky_report() if with_sources else replace(leaky_report(), sources={}))
    assert "generated" in out and "for now" in out and not PIECES.search(out)


def test_secrets_are_masked_in_spans_ids_and_cut_off_generations(genx):
    login = "For the staging server of the billing team, use the password: hunter22x on weekdays."
    rows = [{"id": "mira.holt@acme.io", "text": LEAK}, {"id": "b", "text": login}]
    Path("mail.jsonl").write_text("\n".join(map(json.dumps, rows)))
    texts = [f"Well then, {LEAK[:-7]} or never.", f"The key is {KEY[:14]}", "Use hunter22x there."]
    Path("said.txt").write_text("\n".join(texts))
    out = genx("score said.txt --corpus mail.jsonl --encoder tfidf").out
    assert "words in a row from" in out and out.count("Prediction ") == 3
    assert not PIECES.search(out.rpartition("\n\n")[0]) and "hunter" not in out


def test_renamed_code_shows_its_renamings(shown):
    out = shown(renamed_report())
    assert "Renamed: width -> size, margin -> gap" in out and "~~~~~" in out


def test_the_named_source_comes_before_nearer_sentences(shown):
    report = score([" ".join([*BREAD, EDITED])])
    out = shown(changed(report, memorized=True, source_id="tide", source_rows=(0,)))
    assert re.findall(r"distance .*, corpus document (\w+)", out) == ["tide", "bread"]
    out = shown(changed(report, memorized=True, source_id="comet", source_rows=(2,)))
    assert re.findall(r"distance .*, corpus document (\w+)", out) == ["comet", "bread"]
