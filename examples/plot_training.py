"""Plot a run of train_with_trainer.py: copying beside held-out perplexity, by epoch."""

import argparse
import json
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from genx_metric import Report

PANELS = {
    "distinctiveness": ("Distinctiveness", "low: sentences are copied", "#0b6e99"),
    "diversity": ("Diversity", "low: long copies from one source", "#1a7f5a"),
    "perplexity": ("Held-out perplexity", "high: worse on unseen text (log scale)", "#b4481c"),
}


def read_evaluations(run):
    history = json.loads((run / "trainer_state.json").read_text())["log_history"]
    rows = [row for row in history if "eval_loss" in row]
    return [{**row, "eval_perplexity": math.exp(row["eval_loss"])} for row in rows]


def draw(axes, rows, name, baseline):
    title, hint, colour = PANELS[name]
    epochs, values = [row["epoch"] for row in rows], [row[f"eval_{name}"] for row in rows]
    axes.plot(epochs, values, color=colour, marker="o", markersize=4, linewidth=2, clip_on=False)
    if name in baseline:
        axes.axhline(baseline[name], color="#666", linestyle="--", linewidth=1)
        position = (epochs[-1], baseline[name])
        placing = {"xytext": (0, 4), "textcoords": "offset points", "ha": "right"}
        axes.annotate("held-out texts", position, color="#555", fontsize=9, **placing)
    axes.set_title(title, loc="left", fontweight="bold", pad=20)
    axes.text(0, 1.04, hint, transform=axes.transAxes, color="#555", fontsize=9.5)
    axes.set_xlabel("epoch")
    if name == "perplexity":
        axes.set_yscale("log")
        axes.set_ylim(bottom=10 ** math.floor(math.log10(min(values))))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
    else:
        axes.set_ylim(0, 1.05)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e8e8e8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the training script's --output")
    run = parser.parse_args().run
    rows = read_evaluations(run)
    baseline = Report.load(run / "reports" / f"step-{rows[-1]['step']}.json").baseline.scores
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        draw(axes, rows, name, baseline)
    figure.savefig(run / "training.png", dpi=160)
    print(f"Wrote {run / 'training.png'}")


if __name__ == "__main__":
    main()
