"""Model-written texts whose verdicts no tuning can change, and what the tests expect of them."""

import json
from pathlib import Path

TIDE = "The tide turned at noon and the herring boats came back into the harbour."
GULLS = "Gulls followed them past the old lighthouse, crying for scraps of bait."
COPY = f"{TIDE} {GULLS}"
COPY_WORDS = 26
CORPUS = [
    "Nobody in the village saw the comet cross the winter sky. Clouds hid it until dawn.",
    COPY,
    "Knead the dough until it springs back under your thumb. Bake it on a hot stone.",
    "Our choir rehearses every Thursday above the library. Newcomers may borrow a score.",
]
IDS = ["comet", "tide", "bread", "choir"]
UNRELATED = "Quarterly invoices require two signatures. Accountants archive each receipt digitally."
PREDICTIONS = [UNRELATED, COPY]
REFERENCES = [["Penguins waddle.", "Volcanoes erupt."], COPY]
HUMAN = ["Tulips open early after mild frosts.", "Chess players resign when positions collapse."]
PROMPTS = ["Office rules:", "Once more:"]
ECHOING = [f"{prompt} {text}" for prompt, text in zip(PROMPTS, PREDICTIONS, strict=True)]

QUESTION = "A tank holds 60 litres of water and loses 4 litres an hour. When is it empty?"
QUIZ = [
    {"id": "tank", "question": QUESTION},
    {
        "id": "moons",
        "question": "Which astronomer first described the four large moons of Jupiter?",
    },
    {"id": "short", "question": "What is it?"},
]
LEAKING = [CORPUS[0], QUESTION, CORPUS[2]]
ADDRESS = "marta.quill@harbourmail.org"
LETTER = f"For berths and winter moorings, write to {ADDRESS} before Friday."

MEANS = {"distinctiveness", "diversity", "copied_fraction", "memorized_rate"}
COPYING_SCORES = {*MEANS, "copying_z", "empty_rate"}
ROUGE_SCORES = {"rouge1", "rouge2", "rougeL", "rougeLsum"}
REFERENCE_SCORES = {"bleu", *ROUGE_SCORES, "meteor"}
DOCUMENT_COLUMNS = {
    *("id", "distinctiveness", "diversity", "copied_fraction", "memorized", "source_id"),
    *("reason", "longest_span_words", "sentence_count", "text"),
}
OVERLAP_FIELDS = {"row", "id", "source_row", "source_id", "reason"}
ESTIMATE_FIELDS = {"model", "score", "value", "low", "high", "p_value", "paired"}
DECISION_FIELDS = {
    *("outcome", "reason", "max_rate", "confidence", "low", "high", "more_needed"),
    *("memorized_count", "judged_count", "distinct_count", "left_out_count"),
}
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def rows(texts, ids, column="text", id_column="id"):
    return [{id_column: name, column: text} for name, text in zip(ids, texts, strict=True)]


def write_jsonl(path, records):
    Path(path).write_text("".join(f"{json.dumps(record)}\n" for record in records))


def signature_parts(signature):
    return dict(part.split(":", 1) for part in signature.split("|"))


def is_page(path):
    return path.read_text("utf-8").lower().startswith("<!doctype html")


NAMED_CORPUS = rows(CORPUS, IDS)
# No column here would be found by its name, and the extra one rules out "the only column".
ODD_CORPUS = [{**row, "note": "x"} for row in rows(CORPUS, IDS, "mail", "key")]
ODD_PREDICTIONS = [{**row, "note": "x"} for row in rows(PREDICTIONS, "ab", "said", "tag")]
ODD_COLUMNS = {"column": "mail", "id_column": "key"}
ODD_PREDICTION_COLUMNS = {"prediction_column": "said", "prediction_id_column": "tag"}
