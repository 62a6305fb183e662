"""Benchmark items as they turn up in training rows."""

import random
import re

from tests.support import shared_rows

BENCHMARKS = ("gsm8k", "mmlu", "humaneval")


def benchmark_items():
    return {name: shared_rows(f"benchmarks/{name}") for name in BENCHMARKS}


def question_of(item):
    return item.get("question") or item["text"]


def as_asked(item):
    """The question, and under it any options with their letters."""
    options = (
        f"{letter}. {text}" for letter, text in zip("ABCD", item.get("choices", ()), strict=False)
    )
    return "\n".join([question_of(item), *options])


def edited(text, vocabulary, rng):
    """A tenth of the words, and at least one, replaced, dropped or given a neighbour."""
    words = re.split(r"(\s+)", text.strip())
    places = range(0, len(words), 2)
    for at in rng.sample(places, max(1, round(len(places) / 10))):
        other = rng.choice(vocabulary)
        words[at] = rng.choice([other, other, "", f"{words[at]} {other}"])
    return "".join(words)


def reformatted(item, rng):
    """With another case, other marks and line breaks, and the options in another order."""
    options = rng.sample(item.get("choices", []), len(item.get("choices", [])))
    question = question_of(item)
    return rng.choice(
        [
            "\n".join([f"### Question\n**{question.strip()}**\n", *(f"- {o}" for o in options)]),
            " ".join([question, *(f"({n}) {o}" for n, o in enumerate(options, 1))]).upper(),
            " ".join(re.findall(r"[^\W_]+", " ".join([question, *options]).lower())),
            "<p>" + "<br>".join([question.replace("'", "’").replace(" ", "  "), *options]) + "</p>",
        ]
    )


class Planter:
    """Makes each kind of planted row from an item and the text of other rows."""

    def __init__(self, texts, seed):
        self.texts, self.rng = texts, random.Random(seed)
        self.vocabulary = [word for text in texts[:2000] for word in text.split() if word.isalpha()]
        self.kinds = {
            "as a user's turn": lambda item: self.chat(as_asked(item)),
            "the question alone": lambda item: self.chat(question_of(item)),
            "inside a long page": lambda item: self.page(as_asked(item)),
            "the question alone, inside a long page": lambda item: self.page(question_of(item)),
            "reformatted": lambda item: self.chat(reformatted(item, self.rng)),
            "a tenth of the words edited": lambda item: self.chat(self.edit(as_asked(item))),
            "the question alone, edited": lambda item: self.chat(self.edit(question_of(item))),
        }

    def edit(self, text):
        return edited(text, self.vocabulary, self.rng)

    def chat(self, text):
        turns = ("user", text), ("assistant", self.rng.choice(self.texts))
        return {"messages": [{"role": role, "content": content} for role, content in turns]}

    def page(self, text):
        parts = self.rng.choices(self.texts, k=30)
        parts.insert(self.rng.randrange(30), text)
        return {"text": " ".join(parts)}
