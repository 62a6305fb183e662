"""Benchmarks and rows in other languages, for fitting the grader of translations and testing it.

The pairs are those of ../shared/data/pairs. data/translated_problems.jsonl has longer problems and
free translations of them, all model-written, which are never fitted on.
"""

import json
import random
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.leak_labels import rows
from genx_metric.inputs import read_documents

PROBLEMS = Path(__file__).parent / "data" / "translated_problems.jsonl"
_CODES = {"Bengali": "bn", "Chinese": "zh", "French": "fr", "German": "de", "Japanese": "ja"}
_CODES |= {"Russian": "ru", "Spanish": "es", "Swahili": "sw", "Thai": "th"}


class Parallel(NamedTuple):
    """English items, and by language a translation of each."""

    items: list[str]
    translations: dict[str, list[str]]


def parallel(name):
    """ "msvamp", "xquad", or the model-written "problems"."""
    if name == "problems":
        problems = [json.loads(line) for line in PROBLEMS.read_text(encoding="utf-8").splitlines()]
        found = {code: [own[code] for own in problems] for code in problems[0]}
        return Parallel(found.pop("en"), found)
    by_language = defaultdict(dict)
    for pair in rows(f"pairs/{name}"):
        by_language[_CODES.get(pair["type"], pair["type"])][pair["item"]] = pair["row"].strip()
    items = [*dict.fromkeys(pair["item"] for pair in rows(f"pairs/{name}"))]
    return Parallel(items, {code: [own[i] for i in items] for code, own in by_language.items()})


def with_other_numbers(text, seed):
    """One of a text's numbers changed, or for every third seed all of them."""
    rng, found = random.Random(seed), [*re.finditer(r"\d+", text)]
    chosen = found if seed % 3 == 0 else rng.sample(found, min(1, len(found)))
    for number in reversed(chosen):
        other = int(number[0]) + rng.randint(2, 9)
        text = f"{text[: number.start()]}{other}{text[number.end() :]}"
    return text


def overlap(first, second):
    """The Jaccard index of two English problems' words. SVAMP's variants have 0.3 or more."""
    own, other = (set(re.findall(r"[a-z]{3,}", text.lower())) - _STOCK for text in (first, second))
    return len(own & other) / max(1, len(own | other))


_STOCK = {"the", "how", "many", "and", "did", "does", "has", "had", "have", "more", "than", "what"}


def texts(name):
    """A shared file's rows, as the matcher reads them."""
    return [document.text for document in read_documents(rows(name), turns="all")]


def ordinary_rows():
    """Chinese instructions and their answers, and excerpts of Chinese web pages."""
    pages = [own["row"] for own in rows("pairs/web_pages") if re.search("[一-鿿]", own["row"])]
    return [*texts("mix/alpaca_gpt4_zh"), *dict.fromkeys(pages)]
