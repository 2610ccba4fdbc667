"""What adapting gains, when a random fifth of a log's earlier messages are marked as replies.

    python benchmarks/adaptation.py other-irc/ gitter/

The first 60% of each log's labelled messages may be marked, and all of the rest are scored. A
message that starts a thread is never marked. Each figure is a mean over the seeds.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from unbraid.evaluation.decoding import evaluate
from unbraid.evaluation.marks import Mark, MarkedLog, from_labelled
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.models import load_model
from unbraid.training.adaptation import MIN_MARKS, Adaptation, adapt

EARLIER, SHARE = 0.6, 0.2


def trial(log, base, recipe):
    marked, random = from_labelled(log), Random(recipe.seed)
    cut = sorted(marked.marks)[round(EARLIER * len(marked.marks))]
    marks = {
        at: Mark(mark.right, False)
        for at, mark in sorted(marked.marks.items())
        if at < cut and random.random() < SHARE and at not in mark.right
    }
    weights = adapt(base.weights, [MarkedLog(log.name, marked.messages[:cut], marks)], recipe)
    later = replace(log, links={link for link in log.links if link[1] >= int(log.messages[cut].id)})
    models = base, DefaultModel(weights, "adapted")
    return len(marks), *(evaluate([later], model, base.deadline) for model in models)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    arguments, base = parser.parse_args(), load_model()
    print("| | Marks | 1-1 | Link F1 |")
    for log in (log for path in arguments.data for log in read_labelled(path)):
        if len(log.links) * EARLIER * SHARE < 2 * MIN_MARKS:
            continue
        counts, before, after = zip(
            *(trial(log, base, Adaptation(seed)) for seed in range(arguments.seeds)), strict=True
        )
        cells = [
            f"{before[0][key]:.1f} → {fmean(figures):.1f} ± {stdev(figures):.1f}" if figures else ""
            for key in ("one_to_one", "link_f1")
            for figures in [[each[key] for each in after if key in each]]
        ]
        print(f"| {log.name} | {fmean(counts):.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
