"""What adapting gains, when a random fifth of a log's earlier messages are stated replies.

    python benchmarks/adaptation.py other-irc/ gitter/

Labels are drawn from the first 60% of each log's labelled messages, and the rest are scored. A
message that starts a thread never gets a label. Each figure is a mean over the seeds.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from unbraid.evaluation.decoding import evaluate
from unbraid.evaluation.partial_labels import PartialLabel, PartlyLabelledLog, from_labelled
from unbraid.formats.labels.annotations import read_labelled
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.models import load_model
from unbraid.training.adaptation import MIN_LABELS, Adaptation, adapt

EARLIER, SHARE = 0.6, 0.2


def trial(log, base, recipe):
    marked, random = from_labelled(log), Random(recipe.seed)
    cut = sorted(marked.labels)[round(EARLIER * len(marked.labels))]
    labels = {
        at: PartialLabel(label.right, False)
        for at, label in sorted(marked.labels.items())
        if at < cut and random.random() < SHARE and at not in label.right
    }
    weights = adapt(
        base.weights, [PartlyLabelledLog(log.name, marked.messages[:cut], labels)], recipe
    )
    later = replace(log, links={link for link in log.links if link[1] >= int(log.messages[cut].id)})
    models = base, DefaultModel(weights, "adapted")
    return len(labels), *(evaluate([later], model, base.deadline) for model in models)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=5)
    arguments, base = parser.parse_args(), load_model()
    print("| | Labels | 1-1 | Link F1 |")
    for log in (log for path in arguments.data for log in read_labelled(path)):
        if len(log.links) * EARLIER * SHARE < 2 * MIN_LABELS:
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
