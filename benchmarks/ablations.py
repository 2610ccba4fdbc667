"""DiHRL's ablations on the narrow network, as a table for docs/reference/measurements.md.

    python benchmarks/ablations.py ubuntu-irc/train ubuntu-irc/dev runs/

Each run takes about three minutes of one core, and leaves its scores in the last folder, so the
benchmark can be stopped and started again, or run once for each seed side by side.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean, variance

import torch
from scipy.stats import t

from unbraid.config.changes import with_changes
from unbraid.evaluation.decoding import evaluate
from unbraid.evaluation.metrics import TITLES
from unbraid.formats.labels.annotations import read_labelled
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.models import load_model
from unbraid.training.dihrl import NARROW, DihrlRecipe, train_dihrl
from unbraid.training.loop import Run

METRICS = ("vi", "ari", "one_to_one", "f1", "link_f1")
FULL, LEFT_TO_RIGHT = "Full", "Left to right"
ABLATIONS = {
    FULL: [],
    "No graphs": ["graphs="],
    "No reply graph": ["graphs=speaker,mention,distance"],
    "No speaker graph": ["graphs=mention,distance,reply"],
    "No mention graph": ["graphs=speaker,distance,reply"],
    "No distance graph": ["graphs=speaker,mention,reply"],
    "No L3": ["loss_weights=1,0.1,0"],
    "No L2 or L3": ["loss_weights=1,0,0"],
}
#: Of the 1,000 unlabelled lines that open each log, only this many of the last are decoded.
CONTEXT = 100

Scores = dict[str, dict[str, float]]


def shortened(log: LabelledLog) -> LabelledLog:
    first = min(child for _, child in log.links) - CONTEXT
    return replace(log, messages=[each for each in log.messages if int(each.id) >= first])


def measure(name: str, run: Run, train: list[LabelledLog], dev: list[LabelledLog]) -> Scores:
    if not (kept := run.folder / "scores.json").exists():
        run.folder.mkdir(parents=True, exist_ok=True)
        train_dihrl(train, with_changes(DihrlRecipe, NARROW, ABLATIONS[name]), run)
        model = load_model(run.folder)
        scores = {name: evaluate(dev, model, model.deadline)}
        if name == FULL:
            scores[LEFT_TO_RIGHT] = evaluate(dev, model, replace(model.deadline, easy_first=False))
        kept.write_text(json.dumps(scores))
    return json.loads(kept.read_text())


def print_table(seeds: list[Scores]) -> None:
    names = [*ABLATIONS, LEFT_TO_RIGHT]
    runs = {(n, key): [scores[n][key] for scores in seeds] for n in names for key in METRICS}
    print("| |", " | ".join(map(TITLES.get, METRICS)), "|\n" + "|---" * (len(METRICS) + 1) + "|")
    for name in names:
        print(f"| {name} |", " | ".join(f"{fmean(runs[name, key]):.1f}" for key in METRICS), "|")
    if len(seeds) > 1:  # the least difference of two means that a t-test at 5% would accept
        factor = t.ppf(0.975, len(ABLATIONS) * (len(seeds) - 1)) * (2 / len(seeds)) ** 0.5
        spreads = (fmean(variance(runs[n, key]) for n in ABLATIONS) ** 0.5 for key in METRICS)
        print("| Seed noise |", " | ".join(f"±{factor * each:.1f}" for each in spreads), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "dev", "runs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    train, dev = read_labelled(arguments.train), list(map(shortened, read_labelled(arguments.dev)))
    seeds = []
    for seed in arguments.seeds:
        seeds.append(scores := {})
        for name in ABLATIONS:
            folder = arguments.runs / f"{name} {seed}".lower().replace(" ", "-")
            scores |= measure(name, Run(folder, seed), train, dev)
    print_table(seeds)


if __name__ == "__main__":
    main()
