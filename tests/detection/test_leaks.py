"""What the leak matcher finds, and with which grade. The texts here are model-written."""

import random
import re

import pytest

from benchmarks.code_samples import rename_python
from genx_metric import LeakMatcher
from tests.support import made_up_texts, shared_rows

pytestmark = pytest.mark.filterwarnings("ignore::genx_metric.GenxWarning")

TANK = "A tank holds 60 litres and loses 4 an hour. When is it empty?"
FRACTION = (
    "can be written as $\\frac{m}{n}$, where $m$ and $n$ are relatively prime positive integers. "
    "Find $m+n$."
)
DRAWING = (
    "[asy] size(200); defaultpen(linewidth(0.8)+fontsize(10)); pair A=(0,0), B=(7,0), C=(2,5); "
    'draw(A--B--C--cycle); label("$A$",A,SW); label("$B$",B,SE); label("$C$",C,N); dot(A); dot(B); '
    "dot(C); draw(rightanglemark(A,C,B,12)); [/asy]"
)
COSINES = (
    "By the law of cosines, $c^2 = a^2 + b^2 - 2ab \\cos C$, where $C$ is the angle opposite $c$."
)
TABLE = "    m, n = len(a), len(b)\n    dp = [[0] * (n + 1) for _ in range(m + 1)]\n"
TABLE += "    for i in range(1, m + 1):\n        for j in range(1, n + 1):\n"
MORAL = (
    "In which of the two stories below does the narrator (who says I or my) do something that is "
    "plainly wrong, going by the everyday moral standards of most people today? Story 1 | {} "
    "Story 2 | {}"
)
VERDICTS = ["Wrong, Wrong", "Wrong, Not wrong", "Not wrong, Wrong", "Not wrong, Not wrong"]
UNRELATED = {
    "an answer's format": (
        f"Two dice are rolled. The chance that their product is a perfect square {FRACTION}",
        f"A circle is inscribed in a rhombus with diagonals 12 and 16. Its radius {FRACTION}",
    ),
    "drawing code": (
        f"What is the area of the triangle if its legs are 6 and 11? {DRAWING}",
        f"A beetle walks along the sides shown. How many routes lead back to its start? {DRAWING}",
    ),
    "a formula in a solution": (
        {
            "problem": "A mast is held by two cables of 9 and 14 metres. How far apart are they?",
            "solution": f"They meet at sixty degrees. {COSINES} So the gap is $\\sqrt{{151}}$.",
        },
        f"Two ships leave port on different bearings. {COSINES} They end up 31 miles apart.",
    ),
    "an empty table": (
        {
            "text": "Write a function to count the ways of interleaving two words.",
            "code": f"def ways(a, b):\n{TABLE}"
            "            dp[i][j] = dp[i - 1][j] + dp[i][j - 1] + 1\n"
            "    return dp[m][n] % 1000",
        },
        f"Find the longest common substring.\ndef common(a, b):\n    best = 0\n{TABLE}"
        "            if a[i - 1] == b[j - 1]:\n                dp[i][j] = dp[i - 1][j - 1] + 1\n"
        "                best = max(best, dp[i][j])\n    return best",
    ),
    "a title": (
        'Who composed the music for "Close Encounters of the Third Kind"?',
        'Last night we saw "Close Encounters of the Third Kind" at the drive-in, in the rain.',
    ),
    "an opening": (
        {
            "question": MORAL.format(
                "I borrowed my aunt's ladder and returned it the next morning.",
                "I swapped the price tags on two coats before paying.",
            ),
            "choices": VERDICTS,
        },
        "\n".join(
            [
                MORAL.format(
                    "I fed the ducks some oats at the pond.",
                    "I read my flatmate's diary while she was at work.",
                ),
                *VERDICTS,
            ]
        ),
    ),
}


def grades(items, rows, **options):
    """Each row's grade for the first item."""
    matcher = LeakMatcher({"quiz": items}, **options)
    return [next((k.grade for k in matcher.find(r) if k.item_row == 0), "none") for r in rows]


def user(text):
    return [{"role": "user", "content": text}, {"role": "assistant", "content": "Let me see."}]


def test_the_three_grades():
    rows = [
        "How long does a 60-litre tank that leaks 4 litres an hour take to drain?",
        "A tank holds 90 litres and loses 5 an hour. When is it empty?",
        "A tank holds 60 litres. What does its water weigh?",
    ]
    assert grades([TANK], [TANK, *rows]) == ["same", "same", "variant", "none"]


@pytest.mark.parametrize("rephrased", [True, False])
def test_maths_is_the_same_in_latex_and_in_unicode(rephrased):
    texts = [
        r"Find $\omega^{4}+\omega^{8}$ if $\omega^{3}=1$ and $\omega \neq 1$.",
        "Find ω⁴+ω⁸ if ω³=1 and ω ≠ 1.",
    ]
    for item in texts:
        assert grades([item], texts, rephrased=rephrased) == ["same", "same"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [5, 5000])
def test_a_shared_idiom_is_no_leak_in_a_benchmark_of_any_size(size):
    others = shared_rows("benchmarks/mmlu")[: size - 1] if size > 5 else made_up_texts(4, seed=1)
    others = [{"question": own} if isinstance(own, str) else own for own in others]
    against = {
        name: [item if isinstance(item, dict) else {"question": item}, *others]
        for name, (item, _) in UNRELATED.items()
    }
    matcher = LeakMatcher(against)
    assert [name for name, (_, row) in UNRELATED.items() if matcher.find(row)] == []
    for name, [item, *_] in against.items():
        own = user(next(iter(item.values())))
        assert (name, "same") in [(leak.benchmark, leak.grade) for leak in matcher.find(own)]


def texts(count, words, seed):
    """Real prose, in pieces of some length."""
    prose = " ".join(row["text"] for row in shared_rows("acl/test")[seed * 200 :][:200]).split()
    return [" ".join(prose[n * 400 :][:words]) for n in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "record",
    [
        lambda asked, long: {"prompt": asked, "context": long},
        lambda asked, long: {"instruction": asked, "input": long},
        lambda asked, long: {"claim": asked, "evidence": long, "label": "SUPPORTS"},
        lambda asked, long: {"turns": [long, asked, long[::-1]]},
        lambda asked, long: {"turns": [long, asked], "reference": ["A first answer.", "Another."]},
        lambda asked, long: {"de": long, "en": asked},
        lambda asked, long: {"translation": {"de": asked, "en": long}},
    ],
)
def test_a_short_field_is_found_beside_a_long_one_by_wording_alone(record):
    asked = texts(40, 15, 0)
    matcher = LeakMatcher({"quiz": [*map(record, asked, texts(40, 300, 1))]}, rephrased=False)
    found = [[(k.item_row, k.grade) for k in matcher.find(user(text))] for text in asked]
    assert found == [[(n, "same")] for n in range(40)]


def test_a_passage_that_120_questions_share_is_a_variant_of_each():
    [passage], questions = (
        texts(1, 150, 2),
        [f"{text}?" for text in texts(60, 12, 3) + texts(60, 12, 4)],
    )
    items = [{"context": passage, "question": question} for question in questions]
    matcher = LeakMatcher({"quiz": items}, rephrased=False)
    assert [leak.grade for leak in matcher.find(passage)] == ["variant"] * 120
    assert [
        k.item_row for k in matcher.find(f"{passage}\n{questions[7]}") if k.grade == "same"
    ] == [7]


def test_tests_are_no_part_of_a_question_and_hide_no_renamed_solution():
    code = (
        "def streak(readings, limit):\n    best = current = 0\n"
        "    for position, reading in enumerate(readings):\n"
        "        if reading > limit and position % 3 != 1:\n            current += reading // 7\n"
        "            best = max(best, current * 2 - position)\n"
        "        else:\n            current = min(current, limit) - 4\n    return best\n"
    )
    tests = [f"assert streak([{n}, {n * 7}, {n + 3}], {n % 5}) == {n * 2}" for n in range(30)]
    task = "Write a function to score the longest streak of readings above a limit."
    for item in (
        {"text": task, "code": code, "test_list": tests},
        {"prompt": task, "canonical_solution": code, "test": "\n".join(tests)},
    ):
        assert grades([item], [user(task), rename_python(code)], rephrased=False) == ["same"] * 2


def test_arithmetic_is_found_with_its_answer_on_the_same_line():
    rng = random.Random(0)

    def problem():
        return "(({} {} {} {} {}) {} ({} {} {})) =".format(
            *(rng.choice("+-*") if n % 2 else rng.randint(-9, 9) for n in range(9))
        )

    items = [{"input": "((3 + 4 * -8) * (7 - 6)) =", "target": "-29"}]
    items += [{"input": problem(), "target": "0"} for _ in range(249)]
    for own in (items[:1], items):
        rows = ["((3 + 4 * -8) * (7 - 6)) = -29", "((5 - 9 + 2) * (1 + 1)) = -4"]
        assert grades(own, rows, rephrased=False) == ["same", "none"]


@pytest.mark.slow
def test_every_humaneval_prompt_is_found_without_its_solution():
    items = shared_rows("benchmarks/humaneval")
    matcher = LeakMatcher({"humaneval": items}, rephrased=False)
    for n, item in enumerate(items):
        prompt = re.match(r"(?s).*(\"\"\"|''')\n", item["text"])[0]
        assert (n, "same") in [(k.item_row, k.grade) for k in matcher.find(user(prompt))]


def test_a_variant_beside_a_copy_does_not_hide_it():
    items = shared_rows("benchmarks/gsm8k")[:50]
    matcher = LeakMatcher({"gsm8k": items}, rephrased=False)
    for n, item in enumerate(items):
        variant = re.sub(r"\d+", lambda number: str(int(number[0]) + 3), item["question"])
        row = f"{variant}\nI see.\n{item['question']}\nAnd this?\n{variant}"
        assert (n, "same") in [(leak.item_row, leak.grade) for leak in matcher.find(row)]


def test_a_context_with_endings_is_the_question():
    start, subject = "A man is kneeling on a steep slate roof.", "he"
    item = {"ctx": f"{start} {subject}", "ctx_a": start, "ctx_b": subject}
    item["endings"] = ["pulls up the tiles.", "starts to ski.", "holds a cube.", "wraps a gift."]
    assert grades([item], [user(item["ctx"])], rephrased=False) == ["same"]


def test_brackets_tell_items_apart_where_they_are_all_that_differs():
    rng = random.Random(1)
    asked = "Complete the rest of the sequence, so that every bracket is closed. Input: {}".format
    *items, other = (asked(" ".join(rng.choices("()[]{}", k=16))) for _ in range(51))
    matcher = LeakMatcher({"dyck": items}, rephrased=False)
    assert [k.item_row for k in matcher.find(items[3]) if k.grade == "same"] == [3]
    assert not [leak for leak in matcher.find(other) if leak.grade == "same"]


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"What is $\frac{1}{2}+\frac{1}{3}$?", "What is ½ + ⅓?"),
        (r"Evaluate $\int_0^1 x^2\,dx$.", "Evaluate ∫₀¹ x² dx."),
    ],
)
def test_fractions_and_limits_are_read_in_unicode(latex, plain):
    assert grades([latex], [plain], rephrased=False) == ["same"]


@pytest.mark.slow
def test_an_item_of_33_000_words_is_found_with_one_removed():
    words = " ".join(made_up_texts(4000, seed=2)).split()[:33_000]
    rows = [" ".join(words[:16_000] + words[16_001:]), " ".join(words[9000:9200])]
    assert len(words) == 33_000
    assert grades([" ".join(words)], rows, rephrased=False) == ["same", "variant"]
