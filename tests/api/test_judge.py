import json

import pytest

from genx_metric import GenxWarning, InputError, decontaminate, demo, find_contamination
from genx_metric.detection.leaks.judge import parse_grade
from genx_metric.detection.leaks.matcher import Matcher
from tests.leak_samples import DOUBTFUL, ITEMS, NEAR_MISS, SURE
from tests.support import made_up_texts

pytestmark = pytest.mark.filterwarnings("ignore:The judge's answers are not kept")

ROWS = [*SURE, *DOUBTFUL[::-1]]


class Recorder:
    """A judge that gives some replies in turn, and then the last one again. It raises errors."""

    def __init__(self, *replies):
        self.replies, self.items, self.rows = replies, [], []

    def __call__(self, item, row):
        reply = self.replies[min(len(self.rows), len(self.replies) - 1)]
        self.items.append(item)
        self.rows.append(row)
        if isinstance(reply, BaseException):
            raise reply
        return reply


def clean(rows=ROWS, **options):
    return decontaminate(rows, {"quiz": demo.BENCHMARK}, encoder="tfidf", **options)


def grades(result, rows=ROWS):
    return {rows[leak.corpus_row]: leak.grade for leak in result.leaks}


def test_only_pairs_in_doubt_are_asked_about_and_the_most_doubtful_first():
    own = sorted(clean().leaks, key=lambda leak: -leak.doubt)
    result = clean(judge=(judge := Recorder("none")))
    found = [ROWS[leak.corpus_row] for leak in own if leak.in_doubt]
    assert sorted(judge.rows) == sorted(DOUBTFUL) and NEAR_MISS not in found
    assert [row for row in judge.rows if row in found] == found
    assert judge.items[judge.rows.index(NEAR_MISS)] == "\n\n".join([*ITEMS[3].values()][1:])
    assert list(grades(result)) == SURE
    assert (result.judge.doubtful, result.judge.answered, result.overrides.by_judge) == (5, 5, 5)


def test_the_limit_takes_the_same_pairs_in_any_order_and_copies_count_once():
    clean(judge=(unlimited := Recorder("same")))
    rows = [*ROWS[::-1], *made_up_texts(3, seed=1), *ROWS]
    result = clean(rows, judge=(judge := Recorder("same")), judge_limit=3)
    assert judge.rows == unlimited.rows[:3] and NEAR_MISS in judge.rows
    judged = [rows[leak.corpus_row] for leak in result.leaks if leak.graded_by == "judge"]
    assert sorted(judged) == sorted(judge.rows * 2)
    assert "The judge graded 3 of 5 pairs in doubt." in result.summary
    assert any("not asked about 2 pairs" in note for note in result.notes)


def test_no_pair_is_asked_twice_and_no_shard_scanned_twice_after_a_kill(tmp_path, monkeypatch):
    corpus, file = tmp_path / "train.txt", tmp_path / "overrides.jsonl"
    corpus.write_text("\n".join(ROWS))
    [marked] = [leak for leak in clean().leaks if ROWS[leak.corpus_row] == DOUBTFUL[0]]
    mark = {"item_hash": marked.item_hash, "row_hash": marked.row_hash, "grade": "none", "note": 1}
    file.write_text(json.dumps(mark))  # It has no line break at its end.
    with pytest.raises(KeyboardInterrupt):
        clean(
            corpus, overrides=file, judge=(first := Recorder("same", "same", KeyboardInterrupt()))
        )
    with monkeypatch.context() as patch:
        patch.setattr(Matcher, "screen", None)
        result = clean(corpus, overrides=file, judge=(second := Recorder("same")))
    assert sorted(first.rows[:2] + second.rows) == sorted(DOUBTFUL[1:])
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert lines[0] == mark and [line["judge"] for line in lines[1:]] == ["Recorder"] * 4
    assert DOUBTFUL[0] not in grades(result) and grades(result)[NEAR_MISS] == "same"

    again = clean(corpus, overrides=file, judge=(third := Recorder("none")))
    assert (third.rows, again.leaks, again.signature) == ([], result.leaks, result.signature)
    assert clean(corpus, overrides=file).leaks == result.leaks
    by_wording = clean(corpus, overrides=file, rephrased=False)
    assert grades(by_wording).items() >= dict.fromkeys(DOUBTFUL[1:], "same").items()


def test_errors_and_replies_that_are_no_grade_leave_the_grade_and_are_counted(tmp_path):
    judge = Recorder(TimeoutError("sk-private"), None, "It is not the same.", 3, KeyError())
    with pytest.warns(GenxWarning, match=r"no grade for 5 of 5 pairs.*TimeoutError \(1\)"):
        result = clean(judge=judge, overrides=tmp_path / "new.jsonl")
    assert result.leaks == clean().leaks and result.judge.unanswered == 5
    assert (tmp_path / "new.jsonl").read_text() == "" and "sk-private" not in str(result.notes)


def test_a_judge_that_is_down_is_given_up():
    rows = [f"{NEAR_MISS}{' ' * count}" for count in range(12)]
    with pytest.warns(GenxWarning) as told:
        result = clean(rows, judge=Recorder(OSError()))
    assert (result.judge.doubtful, result.judge.asked) == (12, 10)
    assert "failed 10 times in a row" in str(told[-1].message)


def test_of_a_long_row_the_judge_gets_the_part_around_the_match():
    filler = " ".join(made_up_texts(100, seed=4)).replace("So", "Så")
    clean([f"{filler}\n\n{DOUBTFUL[0]}\n\n{filler}"], judge=(judge := Recorder("same")))
    [row] = judge.rows
    assert DOUBTFUL[0] in row and len(row) < 9000 < len(filler)


@pytest.mark.filterwarnings("ignore:A corpus of one document")
def test_contamination_asks_the_same_judge(tmp_path):
    options = {"encoder": "tfidf", "cache": False, "overrides": tmp_path / "new.jsonl"}
    found = find_contamination(ITEMS, [NEAR_MISS], judge=Recorder("variant"), **options)
    assert [(o.row, o.grade) for o in found.overlaps] == [(3, "variant")]
    assert grades(clean(overrides=options["overrides"]))[NEAR_MISS] == "variant"


@pytest.mark.parametrize("options", [{"judge": "gpt"}, {"judge": print, "judge_limit": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match="judge"):
        clean(**options)


@pytest.mark.parametrize(
    ("reply", "grade"),
    [
        (" Variant\n", "variant"),
        ('"none"', "none"),
        ("<think>same?\nsame</think>\nnone", "none"),
        ("same\nBoth ask for the jars.", "same"),
        ("<think>\nsame", None),
        ("same\nor\nvariant", None),
        ("None of the numbers differ.", None),
        ("same, variant or none", None),
        ("", None),
    ],
)
def test_only_a_plain_grade_is_an_answer(reply, grade):
    assert parse_grade(reply) == grade
