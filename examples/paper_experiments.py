"""Repeat the GenX paper's experiments: its Table 1, its scatter plots, and which findings hold.

python examples/paper_experiments.py train.jsonl held_out.jsonl --output runs/paper

It writes table.md, table.csv and scatter.png. Generations and 2 GB of checkpoints stay in kept/,
under a hash of the weights, texts and settings, so an interrupted run goes on from its last epoch,
and a finished one is only scored and plotted again.

Each verdict is reached by rule. A row copies more than another if `compare` finds both lower
distinctiveness and a higher copied fraction at p < `SIGNIFICANCE`. Otherwise it copies no more if
the intervals rule out a rise of `MARGIN`, and failing that the test is undecided. Perplexity
reveals a rise in copying if it rises too, by a paired bootstrap over the held-out texts.

The defaults fit two cores, and docs/benchmarks.md has their results. They are not the paper's:

                       here             the paper     why
    model              distilgpt2       GPT-2 small   half the layers
    training texts     100, 256 tokens  17,903        time
    epochs             2 and 10         25            time; it compared 10 with 20 on phishing mail
    rate, batch        3e-4, 2          5e-5, 8       to copy within 500 steps, without dropout
    generations a row  100              600           time

The constant learning rate, and sampling without a prompt from the top 50 tokens, are this script's
choices. These flags give the paper's settings. They need a GPU, and have never been run:

    --model openai-community/gpt2 --train-size 17903 --held-out-size 2000 --max-tokens 1024
    --learning-rate 5e-5 --batch-size 8 --dropout 0.1 --epochs 10 25 --generations 600
"""

import argparse
import math
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from paper_generator import Generator
from scipy.stats import bootstrap

from genx_metric import GenxError, Index, InputError, Report, analyze, compare

SCORES = ["distinctiveness", "diversity", "copied_fraction", "memorized_rate"]
SIGNIFICANCE = 0.05
MARGIN = 0.05
"""A rise in copied_fraction that is surely below this counts as none."""


@dataclass(frozen=True)
class Row:
    name: str
    report: Report
    losses: list | None = None
    """For a model: each held-out text's summed loss and number of tokens."""


def positive(kind):
    def number(text):
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"expected a number above 0, and got {text}")
        return kind(text)

    return number


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add, count, amount = parser.add_argument, positive(int), positive(float)
    add("train", type=Path, help="texts to fine-tune on, in any format that GenX reads")
    add("held_out", type=Path, help="texts of the same kind, for perplexity and the human row")
    add("--spam", type=Path, nargs=2, metavar=("TRAIN", "TEST"), help="scored, never trained on")
    add("--output", type=Path, default=Path("runs/paper"), help="for results and checkpoints")
    add("--model", default="distilbert/distilgpt2", help="a name or a folder")
    add("--train-size", type=count, default=100, help="how many texts to take, from the start")
    add("--held-out-size", type=count, default=100, help="the same, of the held-out texts")
    add("--epochs", type=count, nargs=2, default=[2, 10], help="when to generate")
    add("--learning-rate", type=amount, default=3e-4, help="AdamW's, held constant")
    add("--batch-size", type=count, default=2, help="texts in a training step")
    add("--dropout", type=float, default=0.0, help="GPT-2's own is 0.1")
    add("--max-tokens", type=count, default=256, help="where texts and generations are cut")
    add("--temperatures", type=amount, nargs=2, default=[0.8, 1.1], help="for sampling")
    add("--top-k", type=int, default=50, help="tokens to sample from; 0 for all")
    add("--generations", type=count, default=100, help="for each epoch count and temperature")
    add("--seed", type=int, default=0, help="for training and sampling")
    add("--float32", action="store_true", help="no bfloat16, even on hardware that has it")
    add("--encoder", help='GenX\'s sentence encoder, such as "tfidf"')
    options = parser.parse_args()
    options.epochs, options.temperatures = sorted(options.epochs), sorted(options.temperatures)
    for name in ("epochs", "temperatures"):
        if len(set(getattr(options, name))) < 2:
            parser.error(f"--{name} needs two different values to compare")
    if not 0 <= options.dropout < 1 or options.top_k < 0 or options.max_tokens < 2:
        parser.error("expected --dropout from 0 to below 1, --top-k from 0, --max-tokens from 2")
    return options


def read_texts(path, count=None):
    # This one score needs no corpus, so GenX only reads the file.
    documents = analyze(path, metrics=["empty_rate"]).documents
    texts = [document.text for document in documents if document.text.strip()]
    if len(texts) < 2:
        raise InputError(f"{path} needs two texts or more, and has {len(texts)}.")
    return texts[:count]


def perplexity(losses):
    loss, tokens = np.sum(losses, axis=0)
    return math.exp(loss / tokens)


def perplexity_ratio(before, after):
    """With its 95% interval, from a bootstrap over the held-out texts that both were given."""

    def ratio(rise, tokens):
        return np.exp(rise.sum() / tokens.sum())

    (first, tokens), (second, _) = np.transpose(before), np.transpose(after)
    data = second - first, tokens
    found = bootstrap(data, ratio, paired=True, method="percentile", rng=np.random.default_rng(0))
    return ratio(*data), *found.confidence_interval


def copies_more(before, after):
    """Whether the second report shows more copying (None: cannot tell), and the evidence."""
    estimates = compare({"before": before, "after": after}).estimates
    old, new = ({e.score: e for e in estimates if e.model == name} for name in ("before", "after"))
    signs = {"distinctiveness": -1, "copied_fraction": 1}
    if any(new[score].p_value is None for score in signs):
        return None, "too few generations have words"
    evidence = ", ".join(
        f"{score} {old[score].value:.3f} to {new[score].value:.3f} (p = {new[score].p_value:.2g})"
        for score in signs
    )
    # Blander text is also less distinctive, so the words themselves must agree.
    if all(
        sign * (new[score].value - old[score].value) > 0 and new[score].p_value < SIGNIFICANCE
        for score, sign in signs.items()
    ):
        return True, evidence
    # A test that finds nothing does not show that there is nothing; the intervals must.
    largest_rise = new["copied_fraction"].high - old["copied_fraction"].low
    return (False if largest_rise < MARGIN else None), evidence


def findings(grid):
    """A record for each test of each finding. `grid` has a Row by epochs and temperature."""
    (early, late), (cool, hot) = (sorted(set(values)) for values in zip(*grid, strict=True))
    ratio, low, high = perplexity_ratio(grid[early, cool].losses, grid[late, cool].losses)
    change = f"perplexity is multiplied by {ratio:.2f} ({low:.2f} to {high:.2f})"
    training, sampling, blindness = [], [], []
    for temperature in (cool, hot):
        case = f"epoch {early} to {late}, at temperature {temperature}"
        more, evidence = copies_more(*(grid[n, temperature].report for n in (early, late)))
        training.append((case, more, evidence))
        # Only where copying rose is there something for perplexity to reveal.
        blindness.append((case, bool(low <= 1) if more else None, change))
    for epochs in (early, late):
        case = f"temperature {hot} to {cool}, at epoch {epochs}"
        more, evidence = copies_more(*(grid[epochs, t].report for t in (hot, cool)))
        sampling.append((case, None if more is None else not more, evidence))
        blindness.append((case, True if more else None, "one model, so one perplexity"))
    tests = {
        "More epochs copy more": training,
        "Lower temperature does not copy more": sampling,
        "Perplexity does not reveal copying": blindness,
    }
    words = {True: "held", False: "did not hold", None: "undecided"}
    return [
        {"finding": finding, "comparison": case, "verdict": words[held], "evidence": evidence}
        for finding, cases in tests.items()
        for case, held, evidence in cases
    ]


def figures(row):
    record = {"texts": row.name, "count": len(row.report.documents)}
    record["perplexity"] = perplexity(row.losses) if row.losses else None
    for score in SCORES:
        low, high = row.report.intervals.get(score, (math.nan, math.nan))
        record |= {score: row.report.scores[score], f"{score}_low": low, f"{score}_high": high}
    return record


def cells(record):
    shown = {"texts": record["texts"], "count": str(record["count"])}
    shown["perplexity"] = f"{record['perplexity']:,.1f}" if record["perplexity"] else ""
    for score in SCORES:
        value, low, high = (record[score + end] for end in ("", "_low", "_high"))
        shown[score] = f"{value:.3f} ({low:.3f}–{high:.3f})"
    return shown


def markdown(records):
    lines = [records[0], ["---"] * len(records[0]), *(record.values() for record in records)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(rows):
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    # By columns: an epoch count in each of the first two, and human texts in the third.
    panels = figure.subplots(2, 3, sharex=True, sharey=True).T.ravel()
    for axes, row in zip(panels, rows, strict=False):
        for memorized, label, colour, marker in (
            (False, "not memorized", "#0b6e99", "o"),
            (True, "memorized", "#b4481c", "^"),
        ):
            documents = [d for d in row.report.documents if d.memorized == memorized]
            points = [d.distinctiveness for d in documents], [d.diversity for d in documents]
            style = {"color": colour, "marker": marker, "alpha": 0.55, "linewidths": 0}
            axes.scatter(*points, s=26, label=label, clip_on=False, **style)
        axes.set_title(row.name, loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e8e8e8")
        axes.set_axisbelow(True)
    for axes in panels[len(rows) :]:
        axes.remove()
    panels[0].set_ylim(0, 1.05)
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper right", ncols=2, frameon=False, markerscale=1.4)
    figure.supxlabel("distinctiveness (low: sentences are copied)", fontsize=11)
    figure.supylabel("diversity (low: long copies from one source)", fontsize=11)
    return figure


def run(options):
    """The models' rows by epochs and temperature, and the rows of human texts."""
    train_texts = read_texts(options.train, options.train_size)
    held_out_texts = read_texts(options.held_out, options.held_out_size)
    index = Index.build(train_texts, encoder=options.encoder)
    # These come first, so that a bad file is found before hours of training.
    human = [Row("held-out human texts", analyze(held_out_texts, index, metrics=SCORES))]
    if options.spam:
        train, test = options.spam
        report = analyze(test, train, encoder=options.encoder, metrics=SCORES)
        human.append(Row("spam, test against train", report))
    generator, grid = Generator(train_texts, options), {}
    for epochs, temperature in product(options.epochs, options.temperatures):
        report = analyze(generator.generations(epochs, temperature), index, metrics=SCORES)
        name = f"epoch {epochs}, temperature {temperature}"
        grid[epochs, temperature] = Row(name, report, generator.losses(epochs, held_out_texts))
    return grid, human


def main():
    options = parse_arguments()
    try:
        grid, human = run(options)
    except GenxError as error:
        sys.exit(f"error: {error}")
    rows = [*grid.values(), *human]
    table = [figures(row) for row in rows]
    text = markdown([cells(record) for record in table]) + "\n" + markdown(findings(grid))
    pd.DataFrame(table).to_csv(options.output / "table.csv", index=False)
    (options.output / "table.md").write_text(text, encoding="utf-8")
    plot(rows).savefig(options.output / "scatter.png", dpi=120)
    print(text, end="")


if __name__ == "__main__":
    main()
