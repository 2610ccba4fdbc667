"""Accuracy and delay at each look-ahead and wait, as a table for docs/reference/measurements.md.

python benchmarks/lookahead.py ubuntu-irc/dev
"""

import argparse
import math
from pathlib import Path

import numpy as np

from unbraid.core.deadline import Deadline
from unbraid.core.decoder import Decoder
from unbraid.core.scorer import Scorer
from unbraid.evaluation.decoding import link_of
from unbraid.evaluation.metrics import TITLES, score
from unbraid.formats.labels.annotations import read_labelled
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.runtime.engine import decide
from unbraid.scoring.models import load_model

METRICS = ("vi", "ari", "one_to_one", "f1", "link_f1")


def measure(logs: list[LabelledLog], scorer: Scorer, deadline: Deadline) -> list[str]:
    """Return provisional and final scores, and the delay of labelled messages' final links."""
    provisional, final, delays = {}, {}, []
    for log in logs:
        labelled = {child for _, child in log.links}
        provisional[log.name], final[log.name] = set(), set()
        decoder = Decoder(scorer, deadline)
        for message in log.messages:
            changes = decide(decoder.receive(message), scorer)
            provisional[log.name].add(link_of(changes[-1]))
            for each in changes:
                if each.final:
                    final[log.name].add(link_of(each))
                    if int(each.message.id) in labelled:
                        delays.append(min(changes[-1].clock - each.clock, deadline.max_wait))
        final[log.name].update(map(link_of, decide(decoder.finish(), scorer)))

    first, last = score(logs, provisional), score(logs, final)
    median, slow = np.percentile(delays, [50, 95], method="nearest")
    return [*(f"{first[key]:.1f} → {last[key]:.1f}" for key in METRICS), f"{median:g}", f"{slow:g}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    logs, scorer = read_labelled(arguments.folder), load_model(arguments.model)

    titles = ["ω", "Wait (s)", *map(TITLES.get, METRICS), "Median delay (s)", "95th (s)"]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    deadlines = [Deadline(lookahead, math.inf) for lookahead in (0, 1, 5, 10, 50)]
    deadlines += [scorer.deadline.override(None, wait) for wait in (30, 120, 300, 900)]
    for deadline in deadlines:
        wait = f"{deadline.max_wait:g}".replace("inf", "∞")
        cells = [str(deadline.lookahead), wait, *measure(logs, scorer, deadline)]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
