"""De-duplication drops no row that differs in what matters, also against an existing set."""

import datetime
import gzip
import json

import datasets
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from genx_metric import Index, InputError, cli, demo, find_duplicates
from genx_metric.scan.duplicates import existing
from tests.support import demo_texts, made_up_texts

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

PAGES = demo_texts(demo.CORPUS)[:12]
BIRD = {"instruction": "Name the bird.", "output": "A blackbird."}
TANK = "A tank in the yard holds 60 litres of water and loses {} litres an hour. When is it empty?"
METAL = "Which of these metals has the {} density at room temperature and normal pressure?"
METALS = ["lithium", "iron", "copper", "osmium"]
STEW = (
    "Brown the beef in a heavy pot, then add onions, carrots and thyme. Pour in {} until the meat "
    "is covered, and let it simmer gently under a lid. Skim the fat, stir in mustard, and serve "
    "the stew with crusty bread and {}."
)
GOOD, BAD = (
    STEW.format("stock", "parsley"),
    "Boil everything hard until it falls apart, and eat it.",
)
CODE = "def combine(xs, ys):\n    return [x {} y for x, y in zip(xs, ys) if x is not None]"
SNAIL = (
    "Mitra {0}\n\nMitra {0} is a species of sea snail, a marine gastropod mollusk in the family "
    "Mitridae. The shell grows to a length of {1} mm. This species occurs off the coast of {2}."
)


def chat(*parts, answer="A blackbird on a fence.", **more):
    user = {"role": "user", "content": [{"type": "text", "text": "Name the bird."}, *parts], **more}
    return {"messages": [user, {"role": "assistant", "content": answer}]}


def gemini(part):
    asked = {"role": "user", "parts": [{"text": "Name the bird."}, part]}
    return {"contents": [asked, {"role": "model", "parts": [{"text": "A blackbird."}]}]}


def long_chat(last):
    turns = [*PAGES[:4], "And which city was that in?", last]
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]


def with_answer(text):
    return [{"role": "user", "content": "A stew, please."}, {"role": "assistant", "content": text}]


DIFFERENT = {
    "audio path": (lambda x: {"audio": f"clips/{x}.wav", **BIRD}, "a", "b"),
    "path in metadata": (lambda x: {"meta": {"file": f"{x} bird.JPG"}, **BIRD}, "a", "b"),
    "image id": (lambda x: {"image_id": x, **BIRD}, 1, 2),
    "images' order": (lambda x: {"images": list(x), **BIRD}, "ab", "ba"),
    "bytes": (lambda x: {"blob": {"bytes": x, "path": None}, **BIRD}, b"\xff\1", b"\xff\2"),
    "samples": (lambda x: {"audio": {"array": np.full(9, x)}, **BIRD}, 0.1, 0.2),
    "picture": (lambda x: {"x": Image.new("L", (2, 2), x), **BIRD}, 1, 2),
    "captioned URL": (lambda x: {"url": f"https://a.test/{x}", "caption": PAGES[0]}, 1, 2),
    "transcript": (lambda x: {"path": f"{x}.mp3", "sentence": PAGES[0]}, 1, 2),
    "OpenAI image": (lambda x: chat({"type": "image_url", "image_url": {"url": x}}), "a", "b"),
    "OpenAI audio": (lambda x: chat({"type": "input_audio", "input_audio": {"data": x}}), "a", "b"),
    "Anthropic": (lambda x: chat({"type": "document", "source": {"data": x}}), "QQ==", "qq=="),
    "Ollama": (lambda x: chat(images=[x]), "QQ==", "Qg=="),
    "Gemini bytes": (lambda x: gemini({"inlineData": {"data": x}}), "QQ==", "Qg=="),
    "Gemini file": (lambda x: gemini({"fileData": {"fileUri": x}}), "files/a", "files/b"),
    "chat as JSON": (lambda x: {"messages": json.dumps(chat(images=[x])["messages"])}, "a", "b"),
    "Markdown image": (lambda x: {"text": f"![](pics/{x}) {PAGES[0]}"}, "a", "b"),
    "image tag": (lambda x: {"prompt": f"<img>{x}.png</img> Which?", "response": GOOD}, "a", "b"),
    "label": (lambda x: {"text": PAGES[0], "label": x}, 0, 1),
    "category": (lambda x: {"text": PAGES[0], "category": x}, "sport", "news"),
    "unknown column": (lambda x: {"text": PAGES[0], "toxic": x}, True, None),
    "a page's label": (lambda x: {"url": "a.test", "text": PAGES[0], "mood": x}, "glad", "sad"),
    "a page's flag": (lambda x: {"url": "a.test", "text": PAGES[0], "spam": x}, 0, 1),
    "a day as the answer": (lambda x: {"question": TANK, "due": x}, "2020-01-01", "2020-01-02"),
    "a turn's weight": (lambda x: [*with_answer(GOOD), {**with_answer(BAD)[1], "weight": x}], 1, 0),
    "a root": (lambda x: {"problem": "Stew?", "solution": f"{GOOD} So ${x}$."}, "2", r"2\pi"),
    "a boxed answer": (
        lambda x: {"problem": "Stew?", "solution": rf"{GOOD} It is $\boxed{{{x}}}$. {BAD}"},
        "x",
        "y",
    ),
    "a day in a problem": (lambda x: f"March {x}, 2020\n{TANK.format(4)}", 3, 4),
    "sides with a parting word": (
        lambda x: {"prompt": "Stew?", "chosen": x[0], "rejected": x[1]},
        (GOOD, f"{GOOD} I hope this helps!"),
        (f"{GOOD} I hope this helps!", GOOD),
    ),
    "winner": (
        lambda x: {"prompt": "Stew?", "response_a": GOOD, "response_b": BAD, "winner": x},
        "a",
        "b",
    ),
    "score": (lambda x: {"prompt": "Stew?", "response": GOOD, "score": x}, 0.5, 4.5),
    "ground truth": (lambda x: {"prompt": TANK, "reward_model": {"ground_truth": x}}, "15", "12"),
    "sides": (
        lambda x: {"prompt": "Stew?", "chosen": x[0], "rejected": x[1]},
        (GOOD, BAD),
        (BAD, GOOD),
    ),
    "close sides in chats": (
        lambda x: {
            "chosen": with_answer(STEW.format(x[0], "salt")),
            "rejected": with_answer(STEW.format(x[1], "salt")),
        },
        ("stock", "water"),
        ("water", "stock"),
    ),
    "premise and hypothesis": (
        lambda x: {"premise": PAGES[x], "hypothesis": PAGES[1 - x], "label": 1},
        0,
        1,
    ),
    "number": (lambda x: {"question": TANK.format(4), "answer": x}, 15, 12),
    "sign": (lambda x: {"question": TANK.format(4), "answer": x}, "15", "-15"),
    "solution": (lambda x: {"question": "Stew?", "answer": f"{GOOD} It serves {x}."}, 4, 6),
    "numbers": (lambda x: {"question": TANK.format(x), "answer": "Tomorrow."}, 4, 5),
    "letter": (
        lambda x: {"question": METAL.format("most"), "choices": METALS, "answerKey": x},
        "A",
        "D",
    ),
    "option": (
        lambda x: {"question": METAL, "choices": [*METALS * 3, x], "answer": 0},
        "tin",
        "lead",
    ),
    "options' order": (lambda x: {"question": METAL, "choices": METALS[::x], "answer": "A"}, 1, -1),
    "decisive word": (
        lambda x: {"question": METAL.format(x[0]), "choices": METALS, "answer": x[1]},
        ("highest", "D"),
        ("lowest", "A"),
    ),
    "same word on both sides": (
        lambda x: {
            "instruction": f"Give me a recipe for a slow beef stew that is made with {x}.",
            "output": STEW.format(x, "salt"),
        },
        "wine",
        "beer",
    ),
    "conclusion": (
        lambda x: {"prompt": "Stew?", "response": STEW.format("stock", x)},
        "salt",
        "dill",
    ),
    "negation": (
        lambda x: {"prompt": "Stew?", "response": f"{x} {GOOD}"},
        "Do this.",
        "Don't do this.",
    ),
    "operator": (lambda x: {"prompt": "Combine two lists.", "response": CODE.format(x)}, "+", "*"),
    "emoji": (lambda x: {"prompt": PAGES[0], "response": x}, "👍", "👎"),
    "last turn": (long_chat, "Kiel.", "Oslo."),
    "plain problem": (TANK.format, 4, 5),
    "plain order": (
        lambda x: f"Create a {x} program that counts the number of vowels in a given string.",
        "Java",
        "Python",
    ),
    "plain order with its input": (lambda x: f"Summarize this in {x} lines.\n{GOOD}", 2, 5),
    "plain formula": (lambda x: rf"Let \[f(x) = x^{x}.\]Find its least value. {GOOD}", 2, 4),
    "another season": (
        lambda x: f"The Stew Show (season {x[0]})\nThe {x[1]} season of The Stew Show. {GOOD}",
        (5, "fifth"),
        (6, "sixth"),
    ),
    "one word of a question": (
        lambda x: f"In the old saga of the northern sea kings, who was the founder of House {x}?",
        "Ragnar",
        "Sigurd",
    ),
    "a passage's question": (
        lambda x: "\n".join([*PAGES, x]),
        "Who wrote it?",
        "What caused all the trouble?",
    ),
    "plain answer": (
        lambda x: f"{PAGES[0]} {METAL.format('highest')}\nAnswer: {x}",
        "iron",
        "osmium",
    ),
    "another subject": (lambda x: SNAIL.format(*x), ("alba", 12, "Peru"), ("nigra", 30, "Chile")),
}
SAME = {
    "provenance": (
        lambda x: {
            "id": x,
            "url": f"https://a.test/{x}",
            "dump": f"CC-{x}",
            "text": PAGES[0],
            "language_score": x / 7,
            "meta": {"n": x},
        },
        1,
        2,
    ),
    "a crawl's figures": (
        lambda x: {
            "text": PAGES[0],
            "metadata": {"url": f"https://a.test/{x}"},
            "int_score": x,
            "warc_record_offset": x,
            "warcinfo": f"robots: classic isPartOf: crawl number {x}",
            "copies": x + 1,
            "attributes": {"spans": [[0, 9, x]]},
        },
        1,
        2,
    ),
    "times": (lambda x: {**BIRD, "ts": 1_600_000_000 + x, "seen": f"2020-01-0{x}"}, 1, 2),
    "merged sets": (
        lambda x: {
            "conversations": [
                {"from": "human", "value": "A stew, please.", "weight": x and 0.0},
                {"from": "gpt", "value": GOOD, "weight": x and 1.0},
            ],
            "custom_instruction": x and False,
            "avatarUrl": x and "https://a.test/me.png",
        },
        None,
        True,
    ),
    "a stock system prompt": (
        lambda x: [*x, *with_answer(GOOD)],
        [],
        [{"role": "system", "content": "You are a helpful assistant."}],
    ),
    "a dateline": (
        lambda x: f"{GOOD}\nPosted by {x}",
        "Ann on May 3, 2019 at 4:10",
        "Bo on 2021-06-12",
    ),
    "a date": (lambda x: f"{x}\n{GOOD}", "May 3, 2019", "June 12, 2021"),
    "parting words": (
        lambda x: {"prompt": "Stew?", "response": x},
        f"Absolutely! {GOOD}",
        f"Certainly! {GOOD} Let me know if you need more help.",
    ),
    "a solution's notation": (
        lambda x: {"question": TANK.format(4), "answer": f"The tank is empty after 60/4 = {x}"},
        "<<60/4=15>>15 hours.\n#### 15",
        "15 hours.\n#### 15\nThe answer is: 15",
    ),
    "LaTeX's notation": (
        lambda x: {"problem": "Stew?", "solution": f"{GOOD} So {x}."},
        r"$(a-b) \frac{1}{2}$",
        r"\(\left(a - b\right) \dfrac{1}{2}\)",
    ),
    "bookkeeping": (
        lambda x: {**BIRD, "category": f"c{x}", "problem_number": x, "source": f"s{x}"},
        1,
        2,
    ),
    "a picture's path": (
        lambda x: {"image": {"bytes": b"\xff", "path": x}, **BIRD},
        "a.png",
        "b.png",
    ),
    "call ids": (
        lambda x: [
            *with_answer(GOOD),
            {
                "role": "assistant",
                "tool_calls": [{"id": x, "function": {"name": "cook", "arguments": "{}"}}],
            },
        ],
        "call_1",
        "call_2",
    ),
    "case and numbering": (
        lambda x: {"question": x, "answer": 15},
        f"1. {TANK}",
        f"27. {TANK.upper()}",
    ),
    "a typo": (
        lambda x: {"question": x, "answer": "15"},
        TANK,
        TANK.replace("litres an", "liters an"),
    ),
    "an edit": (
        lambda x: {"prompt": "Stew?", "response": STEW.format(x, "salt")},
        "stock",
        "broth",
    ),
    "a greeting": (
        lambda x: {"prompt": "Stew?", "response": x},
        GOOD,
        f"Sure! {GOOD} Enjoy your meal!",
    ),
    "an edit with a label": (lambda x: {"text": f"{PAGES[0]} {x}", "label": 1}, "", "Read more."),
    "options' order": (
        lambda x: {"question": METAL, "choices": METALS[::x], "answer": "iron"},
        1,
        -1,
    ),
}


def kept(rows, **options):
    return find_duplicates(rows, wording_only=True, cache=False, **options).clean_rows


@pytest.mark.slow
@pytest.mark.parametrize("name", DIFFERENT)
def test_rows_that_differ_in_what_matters_stay_and_their_copies_go(name):
    row, first, second = DIFFERENT[name]
    assert kept([row(first), row(second), row(second), row(first)]) == [0, 1]


@pytest.mark.parametrize("name", SAME)
def test_rows_that_differ_in_nothing_that_matters_go(name):
    row, first, second = SAME[name]
    assert kept([row(first), row(second)]) == [0]


@pytest.mark.slow
@pytest.mark.parametrize("search", ["auto", "exact"])
def test_many_rows_with_one_text_are_told_apart_by_their_media(search):
    rows = [{"audio": f"{n % 40}.wav", **BIRD} for n in range(80)]
    found = find_duplicates(rows, wording_only=True, cache=False, search=search)
    assert [(o.row, o.source_row) for o in found.overlaps] == [(n + 40, n) for n in range(40)]
    assert "another value in 'audio': 39 rows" in " ".join(found.notes)
    assert kept(rows, column=["instruction", "output"], search=search) == [0]


def test_a_column_that_numbers_or_names_the_rows_does_not_count():
    texts = [*made_up_texts(100, seed=6, words=500), PAGES[0], PAGES[0]]
    counted = [
        {"text": text, "n": n % 60, "stub": f"x{n * 37 % 102}y"} for n, text in enumerate(texts)
    ]
    assert kept(counted) == [*range(101)]
    assert kept([{"text": PAGES[0], "__index_level_0__": n} for n in (5, 2)]) == [0]
    assert kept([{"question": TANK, "result": n} for n in (15, 12, 20)]) == [0, 1, 2]


def test_media_is_read_from_columnar_sources(tmp_path):
    rows = [
        {"image": {"bytes": data, "path": None}, **BIRD} for data in (b"\xff", b"\xfe", b"\xff")
    ]
    pq.write_table(table := pa.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    for source in (path, [path], datasets.Dataset(table), table.to_pandas(), iter(rows)):
        assert kept(source) == [0, 1]


@pytest.mark.parametrize("search", ["auto", "exact"])
def test_only_new_rows_are_dropped_and_each_names_its_own_set(search):
    old = [{"id": f"old{n}", "text": text} for n, text in enumerate([*PAGES[:5], PAGES[0], ""])]
    new = [PAGES[6], f"Forwarded. {PAGES[3]}", "", PAGES[6], PAGES[0], PAGES[3]]
    found = find_duplicates(new, against=old, wording_only=True, cache=False, search=search)
    assert [(o.row, o.id, o.source_row, o.source_id, o.in_against) for o in found.overlaps] == [
        (1, 1, 3, "old3", True),
        (3, 3, 0, 0, False),
        (4, 4, 0, "old0", True),
        (5, 5, 3, "old3", True),
    ]
    assert (found.row_count, found.empty_count, found.clean_rows) == (6, 1, [0, 2])
    assert "against:" in found.signature and kept(new, against=[]) == kept(new)


def test_an_existing_set_may_have_another_layout_and_no_labels():
    new = [{"instruction": "A stew, please.", "output": GOOD, "rating": 5, "batch_code": "x"}]
    assert kept(new, against=[{"messages": with_answer(GOOD)}]) == []
    assert kept(new, against=[{"messages": with_answer(GOOD), "label": 1}]) == [0]


def test_a_large_existing_set_is_streamed_and_little_of_it_is_held(monkeypatch):
    monkeypatch.setattr(existing, "_WHOLE_CHARS", 0)
    monkeypatch.setattr(existing, "_BATCH_CHARS", 20_000)
    held, sources = [], existing._SourceSearch.sources
    monkeypatch.setattr(
        existing._SourceSearch, "sources", lambda s: held.extend(sources(s)) or held
    )
    texts = made_up_texts(402, seed=5, words=5000)
    old = [{"instruction": "Name the bird in this text.", "input": text} for text in texts[:400]]
    old += [{"audio": f"{n}.wav", **BIRD} for n in range(50)]
    edited = {**old[399], "input": f"{texts[399]} Thanks."}
    new = [old[7], {**old[0], "input": texts[401]}, edited, *old[420:], {**BIRD, "audio": "x.wav"}]
    found = find_duplicates(new, against=iter(old), wording_only=True)
    assert [o.source_row for o in found.overlaps] == [7, 399, *range(420, 450)]
    assert len(held) < 80


def test_the_command_writes_the_kept_and_the_dropped_rows(tmp_path, capsys):
    old, new = tmp_path / "old.txt", tmp_path / "new.parquet"
    old.write_text("\n".join(PAGES[:3]), "utf-8")
    texts = [PAGES[5], PAGES[2].upper(), PAGES[5]]
    pq.write_table(pa.table({"id": list("abc"), "text": texts, "date": [0.5, None, np.nan]}), new)
    output, dropped = tmp_path / "kept.parquet", tmp_path / "dropped.jsonl.gz"
    command = ["dedupe", str(new), "--against", str(old), "--wording-only"]
    assert cli.main([*command, "-o", str(output), "--dropped", str(dropped)]) == 0
    assert "1 of them a row of the existing set" in " ".join(capsys.readouterr().out.split())
    assert pq.read_table(output)["id"].to_pylist() == ["a"]
    first, second = map(json.loads, gzip.decompress(dropped.read_bytes()).splitlines())
    assert (first["source_row"], first["in_against"], first["source_text"]) == (2, True, PAGES[2])
    assert (second["id"], second["source_id"], second["in_against"]) == ("c", "a", False)
    assert second["record"] == {"id": "c", "text": PAGES[5], "date": None}
    assert cli.main([*command, "--dropped", "memory://dedupe/dropped.parquet"]) == 0
    with fsspec.open("memory://dedupe/dropped.parquet") as file:
        assert pq.read_table(file)["id"].to_pylist() == ["b", "c"]
    assert cli.main([*command, "--dropped", "memory://dedupe/dropped.jsonl"]) == 0
    assert fsspec.filesystem("memory").cat("dedupe/dropped.jsonl").count(b"\n") == 2
    before = old.read_bytes()
    for flag in ("--output", "--dropped"):
        assert cli.main([*command, flag, str(old)]) == 2
    assert old.read_bytes() == before


def test_a_dropped_record_keeps_an_int96_date_of_any_year(tmp_path):
    table = pa.table({"text": [PAGES[0]] * 2, "until": [datetime.datetime(9999, 12, 31)] * 2})
    pq.write_table(table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert kept(path, dropped=(dropped := tmp_path / "dropped.jsonl")) == [0]
    assert json.loads(dropped.read_bytes())["record"]["until"] == "9999-12-31 00:00:00"


def test_what_cannot_give_whole_rows_is_refused(tmp_path):
    index = Index.build(PAGES, encoder="tfidf")
    (path := tmp_path / "old.jsonl").write_text('"a"')
    for corpus, options, message in [
        (PAGES, {"against": index}, "An index lacks"),
        (index, {"against": PAGES}, "An index lacks"),
        (iter(PAGES), {"dropped": tmp_path / "a.jsonl"}, "is an iterator"),
        (PAGES, {"against": path, "dropped": path}, "in use"),
    ]:
        with pytest.raises(InputError, match=message):
            kept(corpus, **options)
