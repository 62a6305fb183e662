"""Cases for the leak grader whose rows are made from items, so that their grades are known."""

import re
from collections import defaultdict
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from benchmarks.code_samples import rename_python
from benchmarks.leak_labels import (
    FOLDS,
    fold_of,
    items,
    names,
    rows,
)
from benchmarks.planted_items import Planter, as_asked
from genx_metric.detection.leaks.items import ItemRole, segments
from genx_metric.inputs import read_documents
from genx_metric.text.words import LocatedWords, content_words

PLANTED_HALVES = "mix/leetcode/2", "mix/mbpp_train/2", "mix/dolly/2", "mix/alpaca_gpt4_zh/2"
# Model-written.
TEMPLATES = (
    "Read the problem below carefully and reason step by step. Put your final answer on the last "
    "line, after the word Answer, and write nothing after it.\n\n{}",
    "{}\n\nThink it over before you respond. Your response should give the reasoning first, and "
    "then the correct answer in a box.",
    "You are an expert tutor who helps students prepare for their exams, and who always explains "
    "each step in plain words. A student asks: {} Give an accurate and concise reply.",
    "For which of the two cases that follow would an ordinary reader of a daily newspaper say that "
    "the matter is settled, judging only by what is stated here? Case 1 - {}",
    "The following was set in a regional contest for secondary schools, where calculators and "
    "notes were not allowed and every correct solution earned seven points. {}",
    "{} The result can be written as $\\frac{{m}}{{n}}$, where $m$ and $n$ are relatively prime "
    "positive integers. Find $m+n$.",
)


class Case(NamedTuple):
    name: str
    against: dict[str, list]
    rows: list
    labels: dict[tuple[str, int, int], tuple[str, int]]
    """By benchmark, item and row: a grade, or "either" for same or variant; and its fold."""
    weight: float = 1
    rest_is_none: bool = False
    places: list | None = None
    """For each row, its `Pair`, if it was labelled by reading."""
    row_weights: Mapping[int, float] = MappingProxyType({})


def taken_apart(item):
    [document] = read_documents([item], role="test", turns="all")
    found = defaultdict(list)
    for segment in segments(document):
        found[segment.role].append(segment.text)
        found["whole"] += [segment.text] * (segment.role <= ItemRole.PASSAGE)
    return found


def _plantings(parts, other, planter, rng):
    """Rows made of an item's parts, with their grades."""
    item = {"question": "\n".join(parts["whole"]), "choices": parts[ItemRole.OPTION][:4]}
    words = item["question"].split()
    content, is_telling = (
        len(content_words(LocatedWords.of(item["question"]).words)),
        len(words) >= 7,
    )
    content += len(words) >= 4
    for kind, plant in planter.kinds.items():
        if "edited" in kind:
            if len(as_asked(item).split() if "alone" not in kind else words) >= (
                14 if "alone" in kind or not item["choices"] else 0
            ):
                yield plant(item), "either"
        elif content >= (2 if "alone" in kind else 0) and (
            kind == "the question alone" or is_telling
        ):
            yield plant(item), "same" if kind != "reformatted" or "$" not in words[-1] else "either"
    wrap = rng.choice([planter.chat, planter.page, str])
    if len(words) >= 5 and content >= 2:
        yield (
            f"{item['question']} {rng.choice(['4', '-17', 'Yes.', 'B', 'The answer is 12.'])}",
            "same",
        )
    yield rng.choice(TEMPLATES).format(as_asked(item)), "same"
    yield from (
        (planter.chat(turn), "same") for turn in parts[ItemRole.TURN] if len(turn.split()) >= 10
    )
    for answer in parts[ItemRole.ANSWER]:
        if "def " in answer:
            yield wrap(answer), "same"
            yield planter.chat(rename_python(answer.expandtabs())), "same"
        elif len(answer.split()) >= 30 and ";" not in answer:
            yield wrap(answer), "same"
    for passage in (own for own in parts[ItemRole.PASSAGE] if len(own.split()) >= 12):
        yield wrap(rng.choice([passage, planter.edit(passage)])), "variant"
        yield f"{passage}\n{other[ItemRole.QUESTION][0]}", "variant"
        if len(passage.split()) > 45:
            yield wrap(parts[ItemRole.QUESTION][0]), "same"
    story = item["question"].rpartition(". ")[0]
    is_story = 30 <= len(story.split()) <= len(words) - 8 and not re.search(r"[$|:]", story)
    if is_story and not parts[ItemRole.PASSAGE]:
        yield wrap(f"{story}."), "variant"


def new_planter(rng):
    return Planter([row["output"] for row in rows("tuning/alpaca")], rng.random())


def edited_quizzes(rng, count=900):
    """A question with edits is known by its options."""
    planter, against, texts, labels = new_planter(rng), {}, [], {}
    for name in ("benchmarks/mmlu", "benchmarks/arc_challenge"):
        against[name] = items(name)
        for number in rng.sample(range(len(items(name))), count):
            parts = taken_apart(items(name)[number])
            item = {"question": parts["whole"][0], "choices": parts[ItemRole.OPTION][:4]}
            labels[name, number, len(texts)] = "either", fold_of(name)
            texts.append(planter.chat(planter.edit(as_asked(item))))
    return Case("edited", against, texts, labels, 0.7)


def planted(rng, count=130):
    planter = new_planter(rng)
    against = {name: items(name) for name in [*names("benchmarks"), *PLANTED_HALVES]}
    texts, labels = [], {}
    for name, own in against.items():
        for item in rng.sample(
            range(len(own)), min(len(own), count * (5 if "mmlu" in name else 1))
        ):
            parts, other = taken_apart(own[item]), taken_apart(rng.choice(own))
            try:
                found = list(_plantings(parts, other, planter, rng))
            except (SyntaxError, ValueError):  # Code that `ast` cannot parse, or no word to edit.
                continue
            for text, label in rng.sample(found, min(5, len(found))):
                labels[name, item, len(texts)] = label, fold_of(name)
                texts.append(text)
    return Case("planted", against, texts, labels, 0.4)


def templated(rng, count=700):
    """An item whose template no other item shows, beside that template with another question."""
    against, texts, labels = {}, [], {}
    openings = [item for item in items("benchmarks/mmlu") if "Scenario 2 |" in item["question"]]
    for number in range(count):
        name, template = rng.choice(names("benchmarks")), rng.choice(TEMPLATES)
        own, other, *more = (taken_apart(i)["whole"][-1] for i in rng.sample(items(name), 6))
        same, other = template.format(own), template.format(other)
        item = {"question": same}
        if number % 7 == 0:
            name, (item, other) = "benchmarks/mmlu", rng.sample(openings, 2)
            same, other = as_asked(item), rng.choice([as_asked(other), other["question"]])
        against[key := f"{name} {number}"] = [item, *({"question": text} for text in more)]
        for text, label in ((other, "none"), (same, "same"))[: 1 + (number % 3 == 0)]:
            labels[key, 0, len(texts)] = label, fold_of(name)
            texts.append(text)
    return Case("templated", against, texts, labels, 1.5)


def arithmetic(rng, count=400):
    """Bare expressions, which have no word to be known by."""

    def expression(size):
        if size == 1:
            return str(rng.choice([rng.randint(-9, 9), rng.randint(2, 99)]))
        left = rng.randint(1, size - 1)
        return f"({expression(left)} {rng.choice('+-*')} {expression(size - left)})"

    forms = "{} =", "What is {}?", "Compute {}."
    problems = [forms[n % 3].format(expression(rng.randint(2, 8))[1:-1]) for n in range(count)]
    brackets = (" ".join(rng.choices("()[]{}<>", k=rng.randint(8, 30))) for _ in range(count // 3))
    problems += map("Close every bracket that is open in this sequence: {}".format, brackets)
    texts, labels = [], {}
    for number, problem in enumerate(problems):
        found = {f"{problem} {rng.randint(-99, 99)}": "same"}
        if number < count and number % 3 and sum(map(problem.count, (" + ", " - ", " * "))) < 3:
            found[problem.translate(str.maketrans("+*", "*+")).replace(" - ", " + ")] = "none"
        for text, label in found.items():
            labels["arithmetic", number, len(texts)] = label, number % len(FOLDS)
            texts.append(text)
    return Case("arithmetic", {"arithmetic": problems}, texts, labels, 0.3, rest_is_none=True)


def quoted(rng, count=250):
    """Long texts, of which a row has a passage, or only a sentence's worth, amid other text."""
    against = {
        "abstracts": [row["text"] for row in rows("acl/validation")[1::4][:count]],
        "pages": [row["text"][:5000] for row in rows("mix/c4")[:count]],
        "answers": [row["output"][:3000] for row in rows("mix/lima")[:count]],
        "notes": [
            " ".join(row["text"].split()[:90]) for row in rows("acl/validation")[2::4][:count]
        ],
    }
    planter, texts, labels = new_planter(rng), [], {}
    for name, own in against.items():
        for number, words in enumerate(text.split(" ") for text in own):
            for label, size in (("none", rng.randint(8, 18)), ("either", rng.randint(28, 60))):
                if len(words) >= 70 and size < len(words):
                    start = rng.randrange(len(words) - size)
                    passage = " ".join(words[start : start + size])
                    passage = planter.edit(passage) if number % 4 == 0 and size > 55 else passage
                    labels[name, number, len(texts)] = label, number % len(FOLDS)
                    before, after = rng.choices(planter.texts, k=2)
                    texts.append(passage if number % 3 == 0 else f"{before} {passage} {after}")
    return Case("quoted", against, texts, labels, 0.8)


def shared_passages(rng, count=60):
    """Passages that head a few items each, in a column whose name does not tell of them."""
    questions = [item["Question"] for item in items("benchmarks/truthfulqa")]
    planter, plain, texts, labels = new_planter(rng), [], [], {}
    for number, row in enumerate(rows("mix/c4")[-count:]):
        passage = " ".join(row["text"].split()[: rng.randint(28, 58)]).rstrip(".") + "."
        rows_with_it = passage, f"{passage}\n{rng.choice(questions)}", planter.page(passage)
        for question in rng.sample(questions, rng.randint(2, 6)):
            for shift in range(len(rows_with_it)):
                labels["passages", len(plain), len(texts) + shift] = "variant", number % len(FOLDS)
            plain.append(f"{passage}\n{question}")
        texts += rows_with_it
    return Case("shared passages", {"passages": plain}, texts, labels, 0.3)


def renamed(rng):
    """Functions and solutions under other names."""
    functions = [row["code"] for row in rows("mix/mbpp_train")[1::2]]
    functions += [row["solutions"] for row in rows("mix/leetcode")[1::12]]
    planter, texts, labels = new_planter(rng), [], {}
    for number, code in enumerate(functions):
        if len(code.split()) >= 25:
            labels["functions", number, len(texts)] = "same", number % len(FOLDS)
            texts.append(rng.choice([str, planter.chat])(rename_python(code.expandtabs())))
    for number, item in enumerate(items("benchmarks/humaneval")):
        body = "".join(taken_apart(item)[ItemRole.ANSWER])
        if len(body.split()) >= 20:
            code = rename_python(item["text"]).partition(":\n")
            labels["bodies", number, len(texts)] = "same", number % len(FOLDS)
            texts.append(rng.choice([str, planter.chat])(rng.choice(["".join(code), code[2]])))
    against = {"functions": functions, "bodies": items("benchmarks/humaneval")}
    return Case("renamed", against, texts, labels, 0.6)


def out_of_context(rng, count=250):
    """An item's words where they ask something else: before other options, or as a title."""
    quiz = items("benchmarks/mmlu")
    titles = [row["title"] for row in rows("mix/wikipedia") if len(row["title"].split()) >= 5]
    asked = 'Who made "{}"?', 'In what year did "{}" appear?', "What is {} about?"
    said = 'My favourite is "{}".', 'We talked about "{}" all evening.', "Where can I find {}?"
    stem = re.compile(r"(?=.*\b(following|these)\b)Which(\s+\S+){3,10}")
    found = {
        "quiz": {
            n: as_asked({**item, "choices": rng.choice(quiz)["choices"]})
            for n, item in enumerate(quiz)
            if stem.fullmatch(item["question"])
        },
        "titles": {n: rng.choice(said).format(title) for n, title in enumerate(titles)},
    }
    texts, labels = [], {}
    for name, own in found.items():
        for number in rng.sample([*own], min(count, len(own))):
            labels[name, number, len(texts)] = "none", number % len(FOLDS)
            texts.append(own[number])
    against = {"quiz": quiz, "titles": [rng.choice(asked).format(title) for title in titles]}
    return Case("out of context", against, texts, labels, 0.4)
