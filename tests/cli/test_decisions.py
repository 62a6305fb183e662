import json
from pathlib import Path

import pytest

from tests.cli.samples import CORPUS, FAST, HELD_OUT


@pytest.fixture
def gaps(genx):
    Path("gaps.txt").write_text("\n" * 39 + HELD_OUT[0], encoding="utf-8")
    return f"score gaps.txt {FAST} --fail-above 0.01"


def test_a_pass_on_too_few_texts_is_announced_and_keeps_its_status(genx, gaps):
    printed = genx(gaps)
    assert "WARNING" in printed.err and "298 more" in printed.err and "39 empty" in printed.err
    assert "39 of the 40 generations are empty" in " ".join(printed.out.split())


@pytest.mark.slow
def test_confidence_gives_each_outcome_its_status(genx, gaps):
    decision = json.loads(genx(f"{gaps} --confidence 0.95 --json", 3).out)["decision"]
    assert (decision["outcome"], decision["more_needed"]) == ("inconclusive", 298)
    assert "genx: fail:" in genx(f"score out.txt {FAST} --fail-above 1% --confidence 95%", 1).err
    Path("new.txt").write_text("\n".join(HELD_OUT), encoding="utf-8")
    line = f"score new.txt {FAST} --fail-above 0.2"
    assert "genx: pass:" in genx(f"{line} --confidence 0.95").err
    assert "WARNING" not in genx(line).err
    genx(f"{line} --confidence 0.999", 3)
    Path("blank.txt").write_text("\n\n")
    genx(f"score blank.txt {FAST} --fail-above 0.2 --confidence 0.9", 3)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["score out.txt", "compare out.txt train.txt"])
@pytest.mark.parametrize("flag", ["", "--turns assistant"])
def test_each_note_is_printed_once_whether_or_not_it_was_a_warning(genx, command, flag):
    chats = (
        {"messages": [{"role": "user", "content": q}, {"role": "assistant", "content": a}]}
        for q, a in zip(HELD_OUT[:3], CORPUS, strict=False)
    )
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    printed = genx(f"{command} --corpus chats.jsonl --encoder tfidf --json {flag}")
    assert printed.err.count("Part of the corpus was not read") == 1
    assert "Part of the corpus was not read" in str(json.loads(printed.out)["notes"])


@pytest.mark.slow
def test_a_corpus_sample_is_not_called_human(genx):
    assert "human" not in genx(f"score out.txt {FAST}").out
    Path("new.txt").write_text("\n".join(HELD_OUT), encoding="utf-8")
    assert "of human text" in genx(f"score out.txt {FAST} --baseline new.txt").out
