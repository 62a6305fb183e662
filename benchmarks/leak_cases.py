"""Benchmarks, rows and what each row is to an item: all that the leak grader is fitted on."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from benchmarks.code_samples import rename_python
from benchmarks.leak_labels import (
    FOLDS,
    Pair,
    fold_of,
    given_labels,
    items,
    names,
    own_labels,
    rows,
)
from benchmarks.planted_items import Planter, as_asked
from genx_metric.detection.item_words import ItemWords, content_words
from genx_metric.detection.leaks.items import Role, segments
from genx_metric.inputs import read_documents

WRITTEN = Path(__file__).parent / "data" / "written_leaks.jsonl"
GSM_PLUS = {
    "problem understanding": "same",
    "numerical substitution": "variant",
    "digit expansion": "variant",
    "adding operation": "variant",
    "reversing operation": "variant",
    "critical thinking": "variant",
    "distraction insertion": "either",
    "integer-decimal-fraction conversion": "either",
}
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


def labelled_pairs():
    return {pair: label for pair, (label, _) in own_labels().items()} | given_labels()


def labelled():
    """Each pair with its whole benchmark."""
    pairs = labelled_pairs()
    places = sorted(pairs)
    labels = {
        (p.benchmark, p.item_row, n): (pairs[p], fold_of(p.benchmark)) for n, p in enumerate(places)
    }
    against = {pair.benchmark: items(pair.benchmark) for pair in places}
    weights = {n: _weight(pair, pairs[pair]) for n, pair in enumerate(places)}
    texts = [rows(pair.file)[pair.row] for pair in places]
    return Case("labelled", against, texts, labels, places=places, row_weights=weights)


def _weight(pair, label):
    if re.search("gpteacher|code_alpaca", pair.benchmark):
        return 0.6  # These repeat a few exercises, such as the factorial, hundreds of times.
    if pair.file == "spam/train" and label == "none":
        return float(pair not in _quoting_mails())
    # Rows that only mention an item's subject are far commoner in a real corpus than here.
    return 5 if pair.file == "tuning/alpaca" and label == "none" else 1


@cache
def _quoting_mails(length=24):
    """The pairs of mails that share a long run of words."""

    def runs(row):
        words = ItemWords.of(row["text"]).words
        return zip(*(words[shift:] for shift in range(length)), strict=False)

    holders, found = defaultdict(list), []
    for number in range(1, len(mails := rows("spam/train")), 2):
        for run in runs(mails[number]):
            holders[run].append(number)
    for number, item in enumerate(items("spam/train/2")):
        others = {row for run in runs(item) for row in holders.get(run, ())}
        found += [Pair("spam/train/2", number, "spam/train", row) for row in sorted(others)]
    return dict.fromkeys(found)


def quoting_mails(rng):
    """A long passage of a plain document is reported. It may be a disclaimer, but only the counts
    of a corpus could tell, and those are for `ignore_common`."""
    by_item = defaultdict(list)
    for pair in _quoting_mails():
        by_item[pair.item_row].append(pair)
    pairs = [pair for own in by_item.values() for pair in rng.sample(own, min(3, len(own)))]
    labels = {
        ("mails", p.item_row, n): ("either", fold_of(p.benchmark)) for n, p in enumerate(pairs)
    }
    return Case(
        "mails", {"mails": items("spam/train/2")}, [rows(p.file)[p.row] for p in pairs], labels, 2.5
    )


def in_small_benchmarks(case, rng, share=1):
    """The same pairs, where each benchmark is too small to show its templates and common words."""
    chosen, against, places = defaultdict(list), {}, {}
    for name, item in dict.fromkeys(key[:2] for key in case.labels):
        if rng.random() < share:
            chosen[name].append(item)
    for name, own in chosen.items():
        rng.shuffle(own)
        while own:
            size, small = rng.choice([1, 3, 5, 5, 10, 30]), f"{name} {len(against)}"
            group, own = own[:size], own[size:]
            against[small] = [case.against[name][item] for item in group]
            places |= {(name, item): (small, n) for n, item in enumerate(group)}
    labels = {(*places[k[:2]], k[2]): own for k, own in case.labels.items() if k[:2] in places}
    weight = 0.4 * case.weight if share < 1 else case.weight
    return case._replace(
        name=f"{case.name}, small",
        against=against,
        labels=labels,
        weight=weight,
        places=None,
        rest_is_none=False,
    )


def questions_alone(case):
    """The same pairs as bare questions, so that the grader does not lean on what stands around."""
    against, texts, labels = defaultdict(list), [], {}
    for (name, item, row), own in case.labels.items():
        if re.search("mbpp|math|truthful|gsm8k|alpaca_7b", name):
            second = _taken_apart(case.rows[row])
            if not (second[Role.PASSAGE] or second[Role.OPTION] or "Please" in second["whole"][0]):
                labels[name, item, len(texts)] = own
                texts.append(second["whole"][0])
    for name in dict.fromkeys(key[0] for key in labels):
        against[name] = [_taken_apart(item)["whole"][0] for item in case.against[name]]
    return Case("questions alone", dict(against), texts, labels, 0.5)


def published(name, grades, weight):
    """A set under pairs/. Its items are spread over the folds."""
    pairs = [pair for pair in rows(f"pairs/{name}") if pair["type"] in grades]
    numbers = {text: n for n, text in enumerate(dict.fromkeys(pair["item"] for pair in pairs))}
    labels = {
        (name, numbers[p["item"]], n): (grades[p["type"]], numbers[p["item"]] % len(FOLDS))
        for n, p in enumerate(pairs)
    }
    return Case(name, {name: [*numbers]}, [pair["row"] for pair in pairs], labels, weight)


def rephrased(name, weight):
    """A set under leaks/. Its items are spread over the folds."""
    queries = rows(f"leaks/{name}_queries")
    labels = {
        (name, n, query["source_row"]): ("same", n % len(FOLDS))
        for n, query in enumerate(queries)
        if query["source_row"] is not None
    }
    texts = [query["text"] for query in queries]
    return Case(name, {name: texts}, rows(f"leaks/{name}_corpus"), labels, weight, name == "pan")


def _taken_apart(item):
    [document] = read_documents([item], role="test", turns="all")
    found = defaultdict(list)
    for segment in segments(document):
        found[segment.role].append(segment.text)
        found["whole"] += [segment.text] * (segment.role <= Role.PASSAGE)
    return found


def _plantings(parts, other, planter, rng):
    """Rows made of an item's parts, with their grades."""
    item = {"question": "\n".join(parts["whole"]), "choices": parts[Role.OPTION][:4]}
    words = item["question"].split()
    content, is_telling = len(content_words(ItemWords.of(item["question"]).words)), len(words) >= 7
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
    for answer in parts[Role.ANSWER]:
        if "def " in answer:
            yield wrap(answer), "same"
            yield planter.chat(rename_python(answer.expandtabs())), "same"
        elif len(answer.split()) >= 30 and ";" not in answer:
            yield wrap(answer), "same"
    for passage in (own for own in parts[Role.PASSAGE] if len(own.split()) >= 12):
        yield wrap(rng.choice([passage, planter.edit(passage)])), "variant"
        yield f"{passage}\n{other[Role.QUESTION][0]}", "variant"
        if len(passage.split()) > 45:
            yield wrap(parts[Role.QUESTION][0]), "same"
    story = item["question"].rpartition(". ")[0]
    is_story = 30 <= len(story.split()) <= len(words) - 8 and not re.search(r"[$|:]", story)
    if is_story and not parts[Role.PASSAGE]:
        yield wrap(f"{story}."), "variant"


def _planter(rng):
    return Planter([row["output"] for row in rows("tuning/alpaca")], rng.random())


def edited_quizzes(rng, count=900):
    """A question with edits is known by its options."""
    planter, against, texts, labels = _planter(rng), {}, [], {}
    for name in ("benchmarks/mmlu", "benchmarks/arc_challenge"):
        against[name] = items(name)
        for number in rng.sample(range(len(items(name))), count):
            parts = _taken_apart(items(name)[number])
            item = {"question": parts["whole"][0], "choices": parts[Role.OPTION][:4]}
            labels[name, number, len(texts)] = "either", fold_of(name)
            texts.append(planter.chat(planter.edit(as_asked(item))))
    return Case("edited", against, texts, labels, 0.7)


def planted(rng, count=130):
    planter = _planter(rng)
    against = {name: items(name) for name in [*names("benchmarks"), *PLANTED_HALVES]}
    texts, labels = [], {}
    for name, own in against.items():
        for item in rng.sample(
            range(len(own)), min(len(own), count * (5 if "mmlu" in name else 1))
        ):
            parts, other = _taken_apart(own[item]), _taken_apart(rng.choice(own))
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
        own, other, *more = (_taken_apart(i)["whole"][-1] for i in rng.sample(items(name), 6))
        same, other = template.format(own), template.format(other)
        item = {"question": same}
        if number % 7 == 0:
            name, (item, other) = "benchmarks/mmlu", rng.sample(openings, 2)
            same, other = as_asked(item), rng.choice([as_asked(other), other["question"]])
        against[key := f"{name} {number}"] = [item, *({"question": text} for text in more)]
        for text, label in ((other, "none"), (same, "same"))[: 1 + (number % 3 == 0)]:
            labels[key, 0, len(texts)] = label, fold_of(name)
            texts.append(text)
    return Case("templated", against, texts, labels, 0.5)


def written(rng):
    """Model-written items of kinds that ../shared/data lacks, with rows of each grade."""
    entries = [*map(json.loads, WRITTEN.read_text("utf-8").splitlines())]
    planter, texts, labels = _planter(rng), [], {}
    for number, entry in enumerate(entries):
        for label in ("same", "variant", "none"):
            for text in entry[label]:
                labels["written", number, len(texts)] = label, number % len(FOLDS)
                texts.append(rng.choice([str, str, planter.chat])(text))
    return Case("written", {"written": [entry["item"] for entry in entries]}, texts, labels, 1)


def arithmetic(rng, count=400):
    """Bare expressions, which have no word to be known by."""

    def expression(size):
        if size == 1:
            return str(rng.choice([rng.randint(-9, 9), rng.randint(2, 99)]))
        left = rng.randint(1, size - 1)
        return f"({expression(left)} {rng.choice('+-*')} {expression(size - left)})"

    forms = "{} =", "What is {}?", "Compute {}."
    problems = [forms[n % 3].format(expression(rng.randint(2, 8))[1:-1]) for n in range(count)]
    texts, labels = [], {}
    for number, problem in enumerate(problems):
        found = {f"{problem} {rng.randint(-99, 99)}": "same"}
        if number % 3 and sum(map(problem.count, (" + ", " - ", " * "))) < 3:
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
    }
    planter, texts, labels = _planter(rng), [], {}
    for name, own in against.items():
        for number, words in enumerate(text.split(" ") for text in own):
            for label, size in (("none", rng.randint(8, 18)), ("either", rng.randint(30, 70))):
                if len(words) >= 70 and size < len(words):
                    start = rng.randrange(len(words) - size)
                    passage = " ".join(words[start : start + size])
                    passage = planter.edit(passage) if number % 4 == 0 and size > 55 else passage
                    labels[name, number, len(texts)] = label, number % len(FOLDS)
                    texts.append(
                        " ".join([rng.choice(planter.texts), passage, rng.choice(planter.texts)])
                    )
    return Case("quoted", against, texts, labels, 0.5)


def shared_passages(rng, count=60):
    """Passages that head a few items each, in a column whose name does not tell of them."""
    questions = [item["Question"] for item in items("benchmarks/truthfulqa")]
    planter, plain, texts, labels = _planter(rng), [], [], {}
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
    """Functions that are items by themselves, under other names."""
    functions = [row["code"] for row in rows("mix/mbpp_train")[1::2]]
    functions += [row["solutions"] for row in rows("mix/leetcode")[1::12]]
    planter, texts, labels = _planter(rng), [], {}
    for number, code in enumerate(functions):
        if len(code.split()) >= 25:
            labels["functions", number, len(texts)] = "same", number % len(FOLDS)
            texts.append(rng.choice([str, planter.chat])(rename_python(code.expandtabs())))
    return Case("renamed", {"functions": functions}, texts, labels, 0.5)


def pages():
    """Articles and abstracts, in which a short question's words meet by chance."""
    against = {name: items(name) for name in names("benchmarks") if "boolq" not in name}
    texts = [*rows("mix/c4"), *rows("mix/wikipedia")[::12], *rows("acl/validation")[::4]]
    return Case("pages", against, [row["text"] for row in texts], {}, 0.3, rest_is_none=True)


def cases(seed=0):
    rng = random.Random(seed)
    for case, share in (
        (labelled(), 0.4),
        (planted(rng), 0.4),
        (written(rng), 1),
        (arithmetic(rng), 0.5),
        (renamed(rng), 0.5),
    ):
        yield case
        yield in_small_benchmarks(case, rng, share)
    yield questions_alone(labelled())
    yield edited_quizzes(rng)
    yield templated(rng)
    yield quoted(rng)
    yield quoting_mails(rng)
    yield shared_passages(rng)
    yield published("gsm_plus", GSM_PLUS, 0.5)
    yield published("mbpp_tasks", {"paraphrase": "same"}, 0.7)
    yield from (
        rephrased(*own) for own in (("gsm8k", 1), ("pan", 2), ("humaneval", 4), ("onestop", 0.5))
    )
    yield pages()
