import gzip
import json
import pickle
import random

import pytest

from benchmarks.planted_items import Planter
from genx_metric import GenxWarning, InputError, Report, decontaminate, find_contamination
from genx_metric.detection.leaks.matcher import Matcher
from genx_metric.scan.leaks import search
from tests.support import made_up_texts, run_python, shared_rows

CHESS = {
    "question": "In chess, which piece cannot move backwards?",
    "choices": ["rook", "pawn", "bishop", "knight"],
}
GENERIC = {
    "question": "Which of the following is true?",
    "choices": ["Otters hibernate in caves", "Herons nest in colonies", "Newts lack tails"],
}
BAKER = (
    "Marisol bakes 48 almond biscuits every Thursday for the harbour market. She sells 17 of them "
    "to a ferry captain and gives 6 to her nephew. How many biscuits does Marisol carry home?"
)
REPHRASED = (
    "Each Thursday, Marisol makes 48 almond biscuits to take to the harbour market. A ferry "
    "captain buys 17, and her nephew gets 6 for free. What number of biscuits are left for Marisol?"
)
TEMPLATE = (
    "Below is an instruction that describes a task. Read the following question carefully, think "
    "step by step, and write a response that appropriately completes the request."
)
CODE = """def longest_streak(readings, limit):
    best = current = 0
    for position, reading in enumerate(readings):
        if reading > limit and position % 3 != 1:
            current += reading // 7
            best = max(best, current * 2 - position)
        else:
            current = min(current, limit) - 4
    return best if best > 11 else -1
"""
OTHER = made_up_texts(40, seed=3)


def leaks(rows, items, **options):
    return decontaminate(rows, {"quiz": items}, **{"rephrased": False, **options})


def leaking(rows, items, **options):
    return [leak.row for leak in leaks(rows, items, **options).leaks]


def write_lines(path, texts):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(lines) if path.suffix == ".gz" else lines)


@pytest.mark.parametrize(
    "row",
    [
        "In chess, which piece cannot move backwards?\nA. rook\nB. pawn\nC. bishop\nD. knight\n\n"
        "The answer is B.",
        "in chess which piece cannot move backwards",
        "In chess, what piece cannot go backwards?\n(a) knight (b) bishop (c) pawn (d) rook",
        f"{OTHER[0]} **In chess, which piece cannot move backwards?** {OTHER[1]}",
        {"messages": [{"role": "user", "content": CHESS["question"]}]},
        {"messages": [{"role": "system", "content": CHESS["question"]}]},
        {"instruction": "Answer.", "input": CHESS["question"], "output": "The pawn."},
    ],
)
def test_a_question_leaks_in_any_form_and_every_copy_goes(row):
    other = {"text": OTHER[2]} if isinstance(row, dict) else OTHER[2]
    result = leaks([row, other, row], [GENERIC, CHESS])
    assert [(k.benchmark, k.item_row, k.file, k.row) for k in result.leaks] == [
        ("quiz", 1, None, 0),
        ("quiz", 1, None, 2),
    ]
    assert "piece" in result.leaks[0].evidence
    assert result.to_pandas().iloc[0].tolist()[:4] == ["quiz", 2, 1, 2]


def test_a_generic_question_leaks_only_with_its_options():
    asked = "Which of the following is true?\nA. {}\nB. {}\nC. {}".format
    rows = [asked("Owls swim", "Bats sing", "Cows fly"), asked(*reversed(GENERIC["choices"]))]
    assert leaking([*rows, GENERIC["question"]], [GENERIC, CHESS]) == [1]


def test_a_short_formula_needs_its_signs():
    rows = ["What is 12 * 7 + 30?", "What is 12 + 7 = 30?", "Sort 12, 7, 30."]
    assert leaking(rows, ["What is 12 * 7 + 30?"]) == [0]


def test_a_long_answer_leaks_without_its_question_and_a_stock_reply_does_not():
    stock = "I am sorry, but I cannot look up live ferry timetables for the northern islands today."
    items = [{"question": "Who bakes biscuits?", "answer": BAKER}, {**CHESS, "answer": stock}]
    assert leaking([BAKER, *(f"{text} {stock}" for text in OTHER[:5])], items) == [0]


@pytest.mark.parametrize(
    "item",
    [
        "小明每天早上骑自行车去学校，路上要经过三座桥和一个公园，他一共需要多少分钟？",
        "Сколько минут понадобится велосипедисту, чтобы проехать три моста и один парк, если "
        "каждое утро он выезжает из дома ровно в семь часов?",
    ],
)
def test_other_scripts_get_the_answers_of_an_index(item):
    rows = [f"{OTHER[0]} {item.upper()}", item[:12] + "河" + item[13:], item[:3] + OTHER[9]]
    by_index = [
        number
        for number, row in enumerate(rows)
        if find_contamination([item], [row, *OTHER[1:9]], encoder="tfidf", cache=False).overlaps
    ]
    assert leaking(rows, [item]) == by_index == [0, 1]


def test_code_leaks_under_other_names():
    renamed = CODE
    for number, name in enumerate(["longest_streak", "readings", "reading", "limit", "best"]):
        renamed = renamed.replace(name, f"v{number}")
    renamed = renamed.replace("current", "c").replace("position", "i")
    rows = [f"Here you are:\n```python\n{renamed}```", "def double(x):\n    return 2 * x"]
    [leak] = leaks(rows, [CODE]).leaks
    assert (leak.row, leak.kind) == (0, "edited") and "renaming" in leak.reason


@pytest.mark.parametrize("item_count", [1, 30])
def test_a_template_in_every_row_drops_only_the_leak(item_count):
    questions = [f"{' '.join(text.split()[:7])}?" for text in made_up_texts(330, seed=5)]
    items = [f"{TEMPLATE}\n{question}" for question in questions[:item_count]]
    rows = [f"{TEMPLATE}\n{question}" for question in [questions[0], *questions[30:]]]
    assert leaking(rows, items) == [0]


def test_an_item_in_every_row_is_found_in_each_and_its_leaks_wait_on_disk(monkeypatch):
    monkeypatch.setattr(search, "_LEAKS_IN_MEMORY", 100)
    rows = [f"Task {n}: {BAKER.replace('48', str(100 + n))} Reply {n}." for n in range(100, 3100)]
    result = leaks(rows, [BAKER], workers=1)
    assert result.dropped_count == len(result.leaks) == 3000
    assert not isinstance(result.leaks, tuple)
    assert [leak.row for leak in result.leaks[698:702]] == [698, 699, 700, 701]
    assert pickle.loads(pickle.dumps(result.leaks))[-1] == result.leaks[-1]


def test_items_that_cannot_be_judged_are_counted_and_named_everywhere():
    with pytest.warns(GenxWarning) as warned:
        result = leaks(
            ["What is it?", *OTHER], [CHESS, {"question": "What is it?"}, {"question": ""}]
        )
    [quiz] = result.benchmarks
    assert (quiz.too_short_rows, quiz.empty_count, quiz.judged_count) == ((1,), 1, 1)
    assert result.notes == tuple(str(warning.message) for warning in warned)
    assert "2 more items could not be judged" in result.summary
    assert "| quiz | 3 | 1 | 0 (0.00%) | 0 |" in result.to_markdown()
    assert result.report.overview.outcome == "inconclusive"


def test_a_rephrasing_goes_with_its_copies_and_a_sibling_stays():
    sibling = "Tomas bakes 30 rye loaves every Monday. He sells 12 to a hotel. How many are left?"
    rows = [REPHRASED, *OTHER, sibling, REPHRASED]
    assert leaking(rows, [BAKER]) == []
    found = leaks(rows, [BAKER], rephrased=True).leaks
    assert [(leak.row, leak.kind) for leak in found] == [(0, "rephrased"), (42, "rephrased")]
    assert "Marisol" in found[0].reason


def test_the_answer_depends_on_neither_workers_nor_shards_nor_resuming(tmp_path, monkeypatch):
    texts = made_up_texts(1500, seed=9)
    texts[10:1500:149] = [BAKER, REPHRASED, CHESS["question"], CODE, REPHRASED] * 2
    for number in range(3):
        write_lines(tmp_path / "shards" / f"{number}.jsonl", texts[500 * number :][:500])
    against = {"a": [BAKER, CODE], "b": [CHESS]}

    def run(corpus, **options):
        found = decontaminate(corpus, against, encoder="tfidf", **options).leaks
        return [(k.benchmark, k.item_row, k.corpus_row, k.kind, k.reason) for k in found]

    expected = run(texts, workers=1)
    assert [row for _, _, row, _, _ in expected] == list(range(10, 1500, 149))
    assert run(tmp_path / "shards", workers=3) == expected

    def stop(name, done, total):
        if name == "Scanning" and done > 0.8 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "shards", workers=1, progress=stop)
    scanned, screen = [], Matcher.screen
    monkeypatch.setattr(Matcher, "screen", lambda own, b: scanned.append(len(b)) or screen(own, b))
    assert run(tmp_path / "shards", workers=1) == expected
    assert sum(scanned) == 500


def test_the_job_finds_the_same_once_it_is_pickled_for_other_processes(monkeypatch):
    scan = search.scan_corpus
    monkeypatch.setattr(
        search,
        "scan_corpus",
        lambda rows, own, **o: scan(rows, pickle.loads(pickle.dumps(own)), **o),
    )
    options = {"rephrased": True, "encoder": "tfidf"}
    assert leaking([CODE, REPHRASED, *OTHER], [BAKER, CODE], **options) == [0, 1]


def test_the_output_mirrors_the_shards_and_is_clean(tmp_path):
    write_lines(tmp_path / "in" / "a.jsonl", [OTHER[0], BAKER, OTHER[1]])
    write_lines(tmp_path / "in" / "b.jsonl.gz", [CHESS["question"], OTHER[2]])
    (tmp_path / "quiz.jsonl").write_text(json.dumps({"q": CHESS["question"], "note": OTHER[0]}))
    against = {"math": [BAKER], "quiz": f"{tmp_path}/quiz.jsonl#q"}
    result = decontaminate(str(tmp_path / "in"), against, tmp_path / "out", rephrased=False)
    places = [(k.benchmark, k.file, k.row, k.corpus_row) for k in result.leaks]
    assert places == [
        ("math", str(tmp_path / "in" / "a.jsonl"), 1, 1),
        ("quiz", str(tmp_path / "in" / "b.jsonl.gz"), 0, 3),
    ]
    lines = (tmp_path / "in" / "a.jsonl").read_bytes().splitlines(keepends=True)
    assert (tmp_path / "out" / "a.jsonl").read_bytes() == lines[0] + lines[2]
    again = decontaminate(tmp_path / "out", against, rephrased=False)
    assert (again.row_count, again.leaks) == (3, ())


def test_the_report_shows_each_item_beside_its_rows(tmp_path):
    record = {"instruction": "Solve this.", "input": BAKER, "output": "25 </script>"}
    result = leaks([{"text": OTHER[0]}, record], [CHESS, {"question": BAKER}])
    [item], [source] = result.report.documents, result.report.most_copied
    assert (item.kind, item.source_field, source.row) == ("verbatim", "input", 1)
    assert source.text[item.spans[0].source_start :].startswith("Marisol bakes")
    result.report.save(tmp_path / "report.json")
    assert Report.load(tmp_path / "report.json").review == result.report.review


@pytest.mark.parametrize(
    ("corpus", "against", "message"),
    [
        (OTHER, {}, "one benchmark or more"),
        (OTHER, [BAKER], "one benchmark or more"),
        (OTHER, {"quiz": []}, "quiz has no rows"),
        (OTHER, {"quiz": "missing.jsonl#question"}, "benchmark quiz.*missing.jsonl"),
        ([], {"quiz": [BAKER]}, "it has no rows"),
        (["", "..."], {"quiz": [BAKER]}, "none of its 2 rows has a word"),
    ],
)
def test_what_would_give_an_empty_all_clear_is_refused(corpus, against, message):
    with pytest.raises(InputError, match=message):
        decontaminate(corpus, against)


def test_the_output_may_not_replace_a_benchmark(tmp_path):
    write_lines(tmp_path / "train.jsonl", OTHER)
    write_lines(tmp_path / "quiz.jsonl", [BAKER])
    with pytest.raises(InputError, match="would overwrite"):
        leaks(tmp_path / "train.jsonl", tmp_path / "quiz.jsonl", output=tmp_path / "quiz.jsonl")


@pytest.mark.slow
def test_wording_alone_imports_no_model_and_no_pandas(tmp_path):
    write_lines(tmp_path / "train.jsonl", [BAKER, *OTHER])
    write_lines(tmp_path / "quiz.jsonl", [BAKER])
    run_python(
        "import sys; from genx_metric.cli import main\n"
        "assert main(['decontaminate', *sys.argv[1:], '--wording-only']) == 0\n"
        "assert not {'torch', 'pandas', 'onnxruntime', 'tokenizers', 'faiss'} & set(sys.modules)",
        *(tmp_path / "train.jsonl", "--against", tmp_path / "quiz.jsonl"),
    )


@pytest.mark.slow
def test_planted_items_go_and_real_rows_stay():
    others = shared_rows("tuning/alpaca")[:3000]
    against = {name: shared_rows(f"benchmarks/{name}")[::7] for name in ("gsm8k", "mmlu")}
    planter, items = (
        Planter([row["output"] for row in others], 1),
        against["gsm8k"] + against["mmlu"],
    )
    kinds = ("as a user's turn", "inside a long page", "reformatted", "a tenth of the words edited")
    rows = [
        planter.kinds[kind](item) for kind in kinds for item in random.Random(1).sample(items, 50)
    ]
    gone = {leak.row for leak in decontaminate([*rows, *others], against, rephrased=False).leaks}
    assert len(gone & set(range(200))) >= 198 and len(gone - set(range(200))) <= 3


@pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")
@pytest.mark.parametrize(
    "items", [[""], ["Yes"], ["Yes", "?", "No way"], [{"choices": ["a", "b"]}]]
)
def test_a_benchmark_with_nothing_to_judge_gives_no_all_clear(items, tmp_path):
    result = leaks(["Yes", *OTHER], items, rephrased=True, encoder="tfidf")
    assert (result.leaks, result.benchmarks[0].rate) == ((), None)
    assert result.report.overview.outcome == "inconclusive"
    result.to_html(tmp_path / "leaks.html")


def test_broken_unicode_and_rephrasings_can_be_written_everywhere(tmp_path):
    items = [{"id": "\ud800", "question": BAKER}, {"id": 2, "question": f"\udc00 {CODE}"}]
    result = leaks([f"\ud800 {REPHRASED}", CODE, *OTHER], items, rephrased=True, encoder="tfidf")
    result.write_leaks(tmp_path / "leaks.jsonl")
    written = map(json.loads, (tmp_path / "leaks.jsonl").read_text("utf-8").splitlines())
    assert [leak["kind"] for leak in written] == ["rephrased", "verbatim"]
    assert [item.kind for item in result.report.documents] == ["rephrased", "verbatim"]
    result.to_html(tmp_path / "leaks.html", redact=True)
