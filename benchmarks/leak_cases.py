"""Benchmarks, rows and what each row is to an item: all that the leak grader is fitted on."""

import json
import random
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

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
from benchmarks.leak_plantings import (
    Case,
    arithmetic,
    edited_quizzes,
    new_planter,
    out_of_context,
    planted,
    quoted,
    renamed,
    shared_passages,
    taken_apart,
    templated,
)
from genx_metric.detection.leaks.items import ItemRole
from genx_metric.text.words import LocatedWords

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
    return 10 if pair.file == "tuning/alpaca" and label == "none" else 1


@cache
def _quoting_mails(length=24):
    """The pairs of mails that share a long run of words."""

    def runs(row):
        words = LocatedWords.of(row["text"]).words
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
        "mails", {"mails": items("spam/train/2")}, [rows(p.file)[p.row] for p in pairs], labels, 3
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
            second = taken_apart(case.rows[row])
            if not (
                second[ItemRole.PASSAGE]
                or second[ItemRole.OPTION]
                or "Please" in second["whole"][0]
            ):
                labels[name, item, len(texts)] = own
                texts.append(second["whole"][0])
    for name in dict.fromkeys(key[0] for key in labels):
        against[name] = [taken_apart(item)["whole"][0] for item in case.against[name]]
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


def written(rng):
    """Model-written items of kinds that ../shared/data lacks, with rows of each grade."""
    entries = [*map(json.loads, WRITTEN.read_text("utf-8").splitlines())]
    planter, texts, labels = new_planter(rng), [], {}
    for number, entry in enumerate(entries):
        for label in ("same", "variant", "none"):
            for text in entry[label]:
                labels["written", number, len(texts)] = label, number % len(FOLDS)
                texts.append(rng.choice([str, str, planter.chat])(text))
    return Case("written", {"written": [entry["item"] for entry in entries]}, texts, labels, 1)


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
        (out_of_context(rng), 0.6),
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
    yield published("mbpp_tasks", {"paraphrase": "same"}, 0.9)
    yield from (
        rephrased(*own) for own in (("gsm8k", 1), ("pan", 3), ("humaneval", 3), ("onestop", 0.5))
    )
    yield pages()
