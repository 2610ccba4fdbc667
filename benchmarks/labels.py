"""Plots accuracy against the number of everyday labels, for docs/reference/labels.png.

    python benchmarks/labels.py ubuntu-irc/train everyday runs/

Each model takes some minutes of one core, and is kept in the last folder, so the benchmark can be
stopped and started again. The plot goes there too.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from unbraid.evaluation.decoding import evaluate
from unbraid.evaluation.metrics import TITLES
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.models import load_model
from unbraid.training.trainer import Recipe, train

METRICS = ("one_to_one", "f1", "link_f1", "start_f1", "buried")
SPLITS = ("dev", "dev-large")
#: Each model learns from every Nth everyday log, or from none if N is 0.
STEPS = (0, 8, 2, 1)


def plot(thousands: list[float], scores: dict[str, list[dict[str, float]]], path: Path) -> None:
    figure = Figure((2.4 * len(METRICS), 2.8), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(METRICS)), METRICS, strict=True):
        for split, rows in scores.items():
            axes.plot(thousands, [row[key] for row in rows], marker="o", label=f"everyday/{split}")
        axes.set_title(f"{TITLES[key]} (%)")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("Thousands of everyday messages that it learnt from, besides Ubuntu's")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ubuntu", "everyday", "runs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ubuntu, everyday = read_labelled(arguments.ubuntu), read_labelled(arguments.everyday / "train")
    thousands, scores = [], {split: [] for split in SPLITS}
    for step in STEPS:
        some = everyday[::step] if step else []
        if not (folder := arguments.runs / f"step-{step}-seed-{arguments.seed}").exists():
            train([*ubuntu, *some], Recipe(), arguments.seed).save(folder)
        model = load_model(folder)
        thousands.append(sum(len({child for _, child in log.links}) for log in some) / 1000)
        for split, rows in scores.items():
            rows.append(evaluate(read_labelled(arguments.everyday / split), model, model.deadline))
            shown = ", ".join(f"{TITLES[key]} {rows[-1][key]:.1f}" for key in METRICS)
            print(f"{thousands[-1]:.0f},000 labels, on {split}: {shown}", flush=True)
    plot(thousands, scores, arguments.runs / "labels.png")


if __name__ == "__main__":
    main()
