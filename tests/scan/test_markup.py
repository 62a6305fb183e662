"""Items are found through JSON escapes and HTML."""

import html
import json
import random
import re

import pytest

from genx_metric import Index, analyze, decontaminate, find_contamination
from genx_metric.inputs import read_documents
from genx_metric.inputs.documents import DocumentReader
from genx_metric.inputs.markup import decoded
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.running import scan_corpus
from tests.scan.reading import assert_as_read, save, texts

RUSSIAN = "Какой химический элемент Менделеев назвал экаалюминием, и кто его потом открыл?"
CHINESE = "小明有三十五个苹果，他把其中的五分之二送给了邻居，剩下的平均分给七个同学，每人得到几个？"
CODE = 'def shout(rows):\n\tloud = [r.upper() for r in rows]\n\treturn "\\n".join(loud) + "a\\nb"\n'
LATEX = r"Find every $\theta \neq \frac{\pi}{2}$ with $\tan\theta \times \rho \nleq \nu$ \\ at all."
PLAIN = 'Which "quiet" harbour town did Odile & her brother leave before the herring came back?'
ITEMS = [RUSSIAN, CHINESE, CODE, LATEX, PLAIN]
WRAPPINGS = [
    lambda text: text,
    lambda text: f"<tool_call>\n{json.dumps({'q': text})}\n</tool_call>",
    lambda text: "Call " + json.dumps({"arguments": json.dumps({"q": text})}),
    lambda text: json.dumps(text)[1:-1],
    lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
]


def tagged(text):
    return (
        "<ul>" + "".join(f'<li class="a b"><span>{w}</span></li>' for w in text.split()) + "</ul>"
    )


def words(text):
    return " ".join(re.findall(r"\w+", decoded(text)))


def leaked(source, **options):
    result = decontaminate(source, {"quiz": ITEMS}, rephrased=False, cache=False, **options)
    return {(leak.corpus_row, leak.item_row) for leak in result.leaks}


@pytest.mark.parametrize("item", ITEMS)
def test_a_wrapped_copy_has_the_words_of_its_original(item):
    for wrap in WRAPPINGS:
        assert words(item) in words(wrap(item))


def test_usual_code_and_latex_stay_as_they_are_and_take_no_python(tmp_path, monkeypatch):
    text = r"""puts("done\n"); '\t'.join(a) if a<b && c>d; </think> $x \times \text{y} \neq \nu$"""
    assert decoded(text) == text
    save([{"text": f"{n} {text}"} for n in range(200)], path := tmp_path / "a.jsonl")
    calls, original = [], DocumentReader.read
    monkeypatch.setattr(DocumentReader, "read", lambda *args: calls.append(1) or original(*args))
    assert sum(len(done.value) for done in scan_corpus(open_corpus(path), texts)) == 200
    assert len(calls) < 10


def test_the_kernel_finds_every_text_that_decoding_changes(tmp_path):
    pieces = [*"\\\\\\nrtu\"' ];&#<>/é\n", "\\u041a", "\\ud83d", "times", "ightarrow", "&amp;"]
    pieces += ["&#x41;", "&frac12;", "<b>", "</b>", "<br>", "<strong>x</strong>", "x" * 57]
    chance = random.Random(0)
    rows = [{"text": "".join(chance.choices(pieces, k=6))} for _ in range(3000)]
    save(rows, path := tmp_path / "a.jsonl")
    found, _ = assert_as_read(path)
    assert [text for text, *_ in found] == [decoded(row["text"]) for row in rows]


def test_wrapped_items_are_leaks(tmp_path):
    copies = [(n, wrap(item)) for n, item in enumerate(ITEMS) for wrap in WRAPPINGS]
    copies += [(0, tagged(RUSSIAN)), (4, tagged(PLAIN))]
    rows = [{"messages": [{"role": "assistant", "content": text}]} for _, text in copies]
    rows.append({"prompt": "Go on.", "output": "Done.", "extra": json.dumps(CHINESE)})
    save(rows, path := tmp_path / "a.jsonl")
    assert leaked(path) == {*enumerate([*(n for n, _ in copies), 1])}


@pytest.mark.parametrize("turns", ["all", "assistant"])
def test_both_sides_of_a_comparison_are_read_alike(tmp_path, turns):
    item = json.dumps(RUSSIAN + "\n" + PLAIN)
    assert [d.text for d in read_documents([item])] == [item]
    corpus = [item, "Nothing else in this corpus has to do with that."]
    assert decontaminate(corpus, {"quiz": [item]}, rephrased=False, turns=turns).leaks
    Index.build(corpus, encoder="tfidf", turns=turns).save(saved := tmp_path / "index")
    for source, options in [(saved, {}), (corpus, {"turns": turns, "encoder": "tfidf"})]:
        [overlap] = find_contamination([item], source, **options).overlaps
        [document] = analyze([item], source, **options).documents
        assert overlap.kind == document.kind == "verbatim"
    assert document.text == item
