"""Writes the logs in this folder with the real tools, on model-written items and a dummy model.

    python make_logs.py lm_eval FOLDER      # the committed logs are from lm-eval 0.4.13
    python make_logs.py lighteval FOLDER    # and from LightEval 0.13.0, in its own environment

LightEval 0.13.0 needs xxhash<3.6. Its folder is zipped, because Windows allows no "|" in a file's
name. The results files lose what describes the machine.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

SUMS = [
    (
        "A baker fills 13 trays with 24 rolls each and sells all but 17 before noon. "
        "How many rolls has she sold by then?",
        "295",
    ),
    (
        "A lighthouse flashes once every 12 seconds through a night of 9 hours. "
        "How many flashes does a sleepless keeper count?",
        "2700",
    ),
    (
        "Three goats need 20 days to clear a slope of brambles. "
        "How long would five equally hungry goats take over the same slope?",
        "12",
    ),
    (
        "A tram leaves the depot with 8 riders, and at each of 6 stops 5 people board while 2 get "
        "off. How many are aboard after the last stop?",
        "26",
    ),
    (
        "A potter loses one bowl in eight to cracks in the kiln. "
        "How many must she throw to deliver an order of 91 sound bowls?",
        "104",
    ),
    (
        "The rope of a village well winds 40 centimetres with each turn of the handle. "
        "How many turns lift the bucket 14 metres?",
        "35",
    ),
    ("What is it?", "4"),
]
NATURE = [
    ("Which gas do green leaves give off while the sun shines on them?", "oxygen argon methane"),
    ("Which mammal hunts moths at night by listening to its own echoes?", "bat mole hedgehog"),
    ("Which metal stays liquid in a cool room and once filled thermometers?", "mercury tin zinc"),
    ("Which conifer of the Alps sheds all of its needles every autumn?", "larch spruce yew"),
]
CRAFTS = [
    ("Which craftsman bends oak staves and binds them into barrels?", "cooper fletcher mason"),
    ("Which tool carries the weft thread to and fro across a loom?", "shuttle awl chisel"),
    ("Which fibre is retted and combed before it is spun into linen?", "flax jute wool"),
]
EXAMPLES = [
    ("A shelf holds 9 jars of quince jelly, and a guest takes 4 home. How many jars remain?", "5"),
    ("Each of 7 canoes seats 3 paddlers. How many paddlers can set off together?", "21"),
]
_OF_THE_MACHINE = ("pretty_env_info", "git_hash", "upper_git_hash", "config_tasks")


def sums(pairs):
    return [{"question": question, "answer": answer} for question, answer in pairs]


def quiz(pairs):
    """The right option comes first in the lists above, and is moved here."""
    items = []
    for number, (question, words) in enumerate(pairs):
        options, right = words.split(), number % 2
        options.insert(right, options.pop(0))
        items.append({"question": question, "choices": options, "answer": right})
    return items


def write_items():
    sets = {"sums": sums(SUMS), "nature": quiz(NATURE), "crafts": quiz(CRAFTS)}
    for name, test in sets.items():
        Path(name).mkdir()
        for split, rows in (("test", test), ("train", sums(EXAMPLES) if name == "sums" else test)):
            Path(name, f"{split}.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in rows))


def lm_eval_tasks():
    def task(name, data, metrics, **more):
        listed = [{"metric": metric} for metric in metrics.split()]
        asked = {"doc_to_text": "Question: {{question}}\nAnswer:", "doc_to_target": "answer"}
        splits = {"dataset_path": data, "test_split": "test", "fewshot_split": "train"}
        return {"task": name, "metric_list": listed} | asked | splits | more

    def pattern(name, regex):
        steps = [{"function": "regex", "regex_pattern": regex}, {"function": "take_first"}]
        return {"name": name, "filter": steps}

    written = {"output_type": "generate_until", "generation_kwargs": {"until": ["\n"]}}
    chosen = {"output_type": "multiple_choice", "doc_to_choice": "choices"}
    filters = [pattern("strict", r"= (\d+)"), pattern("flexible", r"(\d+)")]
    text = {"doc_to_text": "", "doc_to_target": "question"}
    return [
        task("sums", "sums", "exact_match", num_fewshot=2, filter_list=filters, **written),
        task("nature", "nature", "acc acc_norm f1 mcc brier_score", **chosen),
        task("crafts", "crafts", "acc acc_norm", **chosen),
        task("echo", "nature", "bleu chrf ter", **written | {"doc_to_target": "question"}),
        task("last_word", "sums", "perplexity", output_type="loglikelihood"),
        task(
            "prose",
            "crafts",
            "word_perplexity bits_per_byte",
            output_type="loglikelihood_rolling",
            **text,
        ),
        {
            "group": "quiz",
            "task": ["nature", "crafts"],
            "aggregate_metric_list": [{"metric": "acc", "weight_by_size": True}],
        },
    ]


def answer(question):
    """Right for the first three sums, of which two in the strict form, and else a poor echo."""
    for number, (own, right) in enumerate(SUMS[:3]):
        if own in question:
            return f"It is {right}" if number == 2 else f"x = {right}"
    words = question.rpartition("Question: ")[2].split()
    return " ".join(words[: 4 + len(words) % 5])


def run_lm_eval():
    import lm_eval
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models.dummy import DummyLM
    from lm_eval.tasks import TaskManager

    class Model(DummyLM):
        def generate_until(self, requests, disable_tqdm=False):
            return [answer(request.args[0]) for request in requests]

        def loglikelihood(self, requests, disable_tqdm=False):
            # The third option is never chosen, since the harness's F1 is for two classes.
            return [(-random.random() - (own.idx == 2) * 9, False) for own in requests]

    Path("tasks").mkdir()
    for number, config in enumerate(lm_eval_tasks()):
        Path("tasks", f"{number}.yaml").write_text(json.dumps(config))
    tracker = EvaluationTracker(output_path="logs")
    results = lm_eval.simple_evaluate(
        Model(),
        model_args="pretrained=dummy",
        tasks=["sums", "quiz", "echo", "last_word", "prose"],
        task_manager=TaskManager(include_path="tasks", include_defaults=False),
        evaluation_tracker=tracker,
        bootstrap_iters=0,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results, samples)
    for name, own in samples.items():
        tracker.save_results_samples(name, own)


def lighteval_tasks():
    from lighteval.metrics.metrics import Metrics
    from lighteval.tasks.lighteval_task import LightevalTaskConfig
    from lighteval.tasks.requests import Doc

    def written(line, task_name=None):
        return Doc(f"Question: {line['question']}\nAnswer:", [f" {line['answer']}"], 0)

    def lettered(line, task_name=None):
        instruction = "Answer this question from a village quiz with one letter.\n\n"
        options = "".join(f"\n{k}. {own}" for k, own in zip("ABC", line["choices"], strict=True))
        query = f"{instruction}Question: {line['question']}{options}\nAnswer:"
        return Doc(query, [" A", " B", " C"], line["answer"], instruction)

    def cloze(line, task_name=None):
        return Doc(line["question"], [f" {own}" for own in line["choices"]], line["answer"])

    def task(name, data, prompt, *metrics):
        splits = {"evaluation_splits": ["test"], "few_shots_split": "train"}
        splits["hf_avail_splits"] = ["train", "test"]
        return LightevalTaskConfig(name, prompt, data, "default", list(metrics), **splits)

    return [
        task("sums", "sums", written, Metrics.exact_match, Metrics.chrf),
        task("quiz:nature", "nature", lettered, Metrics.loglikelihood_acc, Metrics.mcc),
        task("quiz:crafts", "crafts", cloze, Metrics.loglikelihood_acc, Metrics.mcc),
    ]


def run_lighteval():
    from lighteval.logging.evaluation_tracker import EvaluationTracker
    from lighteval.models.dummy.dummy_model import DummyModel, DummyModelConfig
    from lighteval.models.model_output import ModelResponse
    from lighteval.pipeline import ParallelismManager, Pipeline, PipelineParameters
    from lighteval.tasks.registry import Registry

    class Model(DummyModel):
        def greedy_until(self, docs):
            return [ModelResponse(text=[answer(d.query).split()[-1]]) for d in docs]

    # Only these tasks are registered, since importing LightEval's own downloads files.
    Registry.load_all_task_configs = lambda **_: {own.name: own for own in lighteval_tasks()}
    pipeline = Pipeline(
        "sums|2,quiz:nature|0,quiz:crafts|0",
        PipelineParameters(ParallelismManager.NONE),
        EvaluationTracker("logs", save_details=True),
        model=Model(DummyModelConfig(model_name="dummy", cache_dir="cache")),
    )
    pipeline.evaluate()
    pipeline.save_and_push_results()


def main(tool, folder):
    target = Path(folder).absolute()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        write_items()
        {"lm_eval": run_lm_eval, "lighteval": run_lighteval}[tool]()
        for path in Path("logs").rglob("results_*.json"):
            results = json.loads(path.read_text().replace(f"{work}/", ""))
            path.write_text(
                json.dumps({k: results[k] for k in results if k not in _OF_THE_MACHINE})
            )
        if tool == "lighteval":
            shutil.make_archive(target, "zip", "logs")
        else:
            shutil.copytree("logs", target)


if __name__ == "__main__":
    main(*sys.argv[1:])
