"""What the manual's examples take for granted: the reader's own texts, model and files."""

import json
import shutil
from pathlib import Path

import pandas as pd

from genx_metric import Index, analyze, demo
from genx_metric.results.export import as_json
from tests.support import ROOT, demo_texts

CORPUS = demo_texts(demo.CORPUS)[:8]
GENERATIONS = [CORPUS[0], *demo_texts(demo.HELD_OUT)[:3]]
COPIED_SHARE = 1 / len(GENERATIONS)
PROMPTS = [" ".join(text.split()[:3]) for text in GENERATIONS]


def tiny():
    from tests.integrations import tiny

    return tiny


def trainer_class(kind, make_model):
    """The real class, with `...` standing for a tiny model, its tokenizer and its data."""
    import transformers

    def make(rest, **given):
        assert rest is ...
        usual = tiny().causal_trainer("usual", [])
        names = ("args", "train_dataset", "eval_dataset", "data_collator", "processing_class")
        parts = {name: getattr(usual, name) for name in names}
        return getattr(transformers, kind)(model=make_model(), **parts | given)

    return make


def prompt_dataset():
    import datasets

    return datasets.Dataset.from_dict({"text": PROMPTS})


def other_metric():
    from tests.integrations.test_combine import Sameness

    return Sameness(cache_dir="cache")


def shard_folder():
    Path("shards").mkdir(exist_ok=True)
    return str(Path(shutil.copy(demo.CORPUS, "shards")).parent)


ASSUMED = {
    "shard_folder": shard_folder,
    "train_texts": lambda: CORPUS,
    "train_targets": lambda: CORPUS,
    "generations": lambda: GENERATIONS,
    "own_generations": lambda: GENERATIONS,
    "gold": lambda: CORPUS[: len(GENERATIONS)],
    "prompts": lambda: PROMPTS,
    "prompt_dataset": prompt_dataset,
    "batches": lambda: [PROMPTS[:2], PROMPTS[2:]],
    "generate": lambda: lambda prompts: [f"{prompt} and so on." for prompt in prompts],
    "other_metric": other_metric,
    "epochs": lambda: 2,
    "world_size": lambda: 1,
    "rank": lambda: 0,
    "model": lambda: tiny().causal_model(),
    "tokenizer": lambda: tiny().tokenizer(),
    "Trainer": lambda: trainer_class("Trainer", tiny().causal_model),
    "Seq2SeqTrainer": lambda: trainer_class("Seq2SeqTrainer", tiny().seq2seq_model),
}


class Namespace(dict):
    """A page's globals. An assumed name is made when an example first uses it."""

    def __missing__(self, name):
        return self.setdefault(name, ASSUMED[name]())


def make_inputs(args):
    """The files that a parsed command reads, unless an earlier command wrote them."""
    if model := getattr(args, "model", None):
        tiny().causal_model().save_pretrained(model)
        tiny().tokenizer().save_pretrained(model)
    for named in getattr(args, "against", ()):
        quiz = {"question": CORPUS[:2], "choices": [["yes", "no"]] * 2}
        path = named.partition("=")[2].partition("#")[0]
        pd.DataFrame(quiz).to_json(path, orient="records", lines=True)
        Path(args.corpus[0]).mkdir(exist_ok=True)
        save(CORPUS, Path(args.corpus[0], "0.jsonl"))
    for path in map(Path, getattr(args, "samples", ())):
        shutil.copytree(ROOT / "tests/samples/eval_logs/lm_eval", path, dirs_exist_ok=True)
    for path in map(Path, getattr(args, "results", ())):
        if not path.exists():
            path.write_text(json.dumps(as_json(analyze(GENERATIONS, CORPUS).describe())))
    for argument in (
        "corpus",
        "predictions",
        "test",
        "models",
        "prompts",
        "baseline",
        "references",
        "holdout",
        "existing",
    ):
        given = getattr(args, argument, None) or []
        texts = {"corpus": CORPUS, "prompts": PROMPTS}.get(argument, GENERATIONS)
        for path in map(Path, given if isinstance(given, list) else [given]):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                save(texts, path)


def save(texts, path):
    frame = pd.DataFrame({"text": texts})
    if not path.suffix:
        Index.build(texts).save(path)
    elif ".jsonl" in path.suffixes:
        frame.to_json(path, orient="records", lines=True)
    elif ".csv" in path.suffixes:
        frame.to_csv(path, index=False)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        assert path.suffix == ".txt", f"tests/manual.py cannot make {path} yet"
        path.write_text("\n".join(texts), encoding="utf-8")
