import numpy as np
import pytest

from genx_metric._utils.arrays import joined
from genx_metric.corpus import code_and_secrets
from genx_metric.corpus.code_and_secrets import CodeWindows
from genx_metric.corpus.words import AllBut
from genx_metric.detection.code import judge_code
from genx_metric.text import TEXT_RULES
from genx_metric.text.code import find_code

HEADER = "import os\nimport sys\nfrom pathlib import Path\nfrom typing import Any, Callable\n" * 3
MAIN = '\n\nif __name__ == "__main__":\n    sys.exit(main(sys.argv[1:]))\n'
SOURCE = """def longest_gap(times, limit):
    best = 0
    for early, late in zip(times, times[1:]):
        if late - early > best and late < limit:
            best = late - early
    return round(best / 60, 2)"""
RENAMED = SOURCE.replace("times", "xs").replace("best", "top").replace("longest_gap", "f")
OTHER = """def initials(name):
    parts = [part.strip(".") for part in name.split() if part[0].isupper()]
    return "".join(part[0] + "." for part in parts) or None"""
THIRD = """def load(path, default=None):
    try:
        with open(path, encoding="utf-8") as file:
            return {key: int(value) for key, value in map(str.split, file)}
    except OSError:
        return default"""
CORPUS = ["Plain prose.", OTHER, f"{HEADER}\n{THIRD}\n\n{SOURCE}{MAIN}"]


def judge(text, corpus=CORPUS, allowed=None):
    windows, blocks = CodeWindows(CodeWindows.pack(corpus)), find_code(text)
    return judge_code(blocks, [windows.look_up(b, allowed) for b in blocks], corpus.__getitem__)


def kind(*args):
    return getattr(judge(*args), "kind", None)


def test_a_renamed_function_is_traced_into_a_long_file():
    text = f"Here you are:\n```python\n{RENAMED}\n```"
    match = judge(text)
    assert (match.kind, match.source) == ("edited", 2)
    assert [text[a:b] for a, b in match.ranges] == [RENAMED]
    assert [CORPUS[2][a:b] for a, b in match.source_ranges] == [SOURCE]
    assert match.renamings == (("longest_gap", "f"), ("times", "xs"), ("best", "top"))
    assert "renaming longest_gap to f, times to xs, best to top." in str(match.reason)
    assert 0.5 < match.score < 1


def test_only_layout_and_comments_may_differ_in_a_verbatim_copy():
    assert kind(SOURCE.replace(" - ", "-").replace("= 0", "= 0  # so far")) == "verbatim"
    assert kind(SOURCE.replace(" < ", " >= ")) == "edited"
    assert kind(SOURCE.replace("best / 60", "(best / 60)")) == "edited"


def test_a_copy_counts_among_other_functions_without_its_signature_and_cut_short():
    assert kind(f"{OTHER}\n\n{RENAMED}\n\n{THIRD}", [SOURCE]) == "edited"
    assert kind(RENAMED.split("\n", 1)[1]) == "edited"
    assert kind(RENAMED[:-40]) == "edited"


def test_shared_imports_and_boilerplate_are_no_copy():
    assert kind(f"{HEADER}\n{OTHER}{MAIN}", CORPUS[2:]) is None


def test_a_short_idiom_is_no_copy_but_a_long_function_is_however_common():
    assert kind(RENAMED, [f"{SOURCE}\n# {n}" for n in range(36)]) is None
    long = f"{SOURCE}\n{THIRD}\n{OTHER}"
    assert kind(long, [f"{long}\n# {n}" for n in range(36)]) == "verbatim"


def test_two_tables_that_share_their_shape_are_no_copy():
    table = "def {}():\n    return [" + "0, " * 200 + "]"
    assert kind(table.format("f"), [table.format("g")]) is None


def test_the_source_does_not_depend_on_the_corpus_order():
    corpus = [f"{SOURCE}\n{THIRD}\n{OTHER}\n# {n}" for n in range(50)]
    text = f"{RENAMED}\n{THIRD}\n{OTHER}"
    assert len({own[judge(text, own).source] for own in (corpus, corpus[::-1])}) == 1


def test_only_allowed_documents_are_sources_however_many_others_hold_the_code():
    assert judge(OTHER, CORPUS, AllBut(1)) is None
    corpus = [f"{SOURCE}\n# {n}" for n in range(80)]
    windows, [block] = CodeWindows(CodeWindows.pack(corpus)), find_code(RENAMED)
    for row in range(0, 80, 9):
        hits = windows.look_up(block, np.arange(80) == row)
        match = judge_code([block], [hits], corpus.__getitem__)
        assert (match.kind, match.source) == ("edited", row)


def test_a_look_up_does_not_grow_with_the_holders():
    [block] = find_code(SOURCE)
    few, many = (CodeWindows(CodeWindows.pack([SOURCE] * n)).look_up(block) for n in (40, 90))
    assert len(few.documents) == len(many.documents)
    assert set(many.frequencies.tolist()) == {90}


@pytest.mark.parametrize("cut", range(5))
def test_merged_parts_equal_one_packing(cut, monkeypatch):
    monkeypatch.setattr(code_and_secrets, "_WINDOWS_AT_ONCE", 50)
    texts = [*CORPUS, RENAMED]
    merged = joined(CodeWindows.merge([*map(CodeWindows.pack, (texts[:cut], texts[cut:]))]))
    whole = CodeWindows.pack(texts)
    assert merged.keys() == whole.keys()
    for name, array in whole.items():
        np.testing.assert_array_equal(merged[name], array, strict=True)


def test_arrays_from_another_lexer_are_stale_unless_they_hold_no_code():
    rules = {"text_rules": np.array([TEXT_RULES])}
    arrays = {**CodeWindows.pack(CORPUS), **rules}
    assert CodeWindows.is_current(arrays)
    assert not CodeWindows.is_current({**arrays, "text_rules": rules["text_rules"] - 1})
    assert not CodeWindows.is_current({**arrays, "code_lexer": arrays["code_lexer"] ^ np.uint64(1)})
    assert not CodeWindows.is_current({})
    assert CodeWindows.is_current({**CodeWindows.pack(["Plain prose."]), **rules})
    assert judge(SOURCE, ["Plain prose."]) is None
