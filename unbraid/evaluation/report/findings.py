"""Collects a report's contents: metrics, the baselines' and published figures, and analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unbraid.evaluation.decoding import decode, links_of
from unbraid.evaluation.metrics import score
from unbraid.evaluation.report import analyses
from unbraid.evaluation.report.analyses import Decisions, Links, Row
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.models import load_model

OURS = "This model"
_BASELINES = {"Previous message": "previous", "Split at 30 minutes": "gap:30"}
_KEYS = ("vi", "ari", "one_to_one", "local3", "shen_f", "p", "r", "f1", "link_f1")
#: Results on the Ubuntu IRC test set, from DiHRL's Tables 3 and 4. Its NMI is not comparable.
_PUBLISHED = {
    "Feed-forward": (91.3, None, 75.6, None, None, 34.6, 38.0, 36.2, None),
    "PtrNet": (94.2, None, 80.1, None, None, 44.9, 44.2, 44.5, 73.68),
    "Struct": (93.3, 73.6, 81.18, 94.08, 84.64, 41.46, 44.23, 42.9, None),
    "DiHRL": (94.23, 81.1, 84.2, 95.64, 87.5, 47.97, 49.86, 48.9, 75.07),
}


class Analysis(NamedTuple):
    title: str
    #: The captions for the bins, for what their sizes count, and for their values.
    by: str
    counted: str
    measure: str
    series: dict[str, list[Row]]


@dataclass(frozen=True)
class Findings:
    subject: str
    measured: dict[str, dict[str, float]]
    intervals: dict[str, tuple[float, float]]
    published: dict[str, dict[str, float]]
    analyses: dict[str, Analysis]


def find(
    subject: str,
    logs: Sequence[LabelledLog],
    links: Links,
    decodings: Mapping[str, Decisions],
) -> Findings:
    """Run the analyses. `decodings` is keyed by decoding order, and its first one gave `links`."""
    systems = {OURS: links}
    for name, model in _BASELINES.items():
        baseline = load_model(model)
        systems[name] = links_of(decode(logs, baseline, baseline.deadline))
    measured = {name: score(logs, each) for name, each in systems.items()}
    has_parents = "link_f1" in measured[OURS]

    found = {}
    if has_parents:
        series = {name: analyses.accuracy_by_distance(logs, x) for name, x in systems.items()}
        by = "Distance to the true parent; 0 starts a thread"
        found["distance"] = Analysis("Reply distance", by, "Messages", "Right parent (%)", series)
    series = {name: analyses.partial_ari_by_size(logs, x) for name, x in systems.items()}
    by = "Messages in the true thread"
    found["thread-size"] = Analysis("Thread size", by, "Threads", "Partial ARI", series)
    if decodings:
        title, measure = "Entropy by decoding step", "Mean entropy (nats)"
        series = {name: analyses.entropy_by_progress(logs, x) for name, x in decodings.items()}
        by = "Steps taken, as a percentage of the log's"
        found["entropy-log"] = Analysis(f"{title}, over a log", by, "Links", measure, series)
        series = {name: analyses.entropy_by_step(logs, x) for name, x in decodings.items()}
        by = "Step since the last message arrived"
        found["entropy-round"] = Analysis(f"{title}, in a round", by, "Links", measure, series)
    if decodings and has_parents:
        series = analyses.calibration(logs, next(iter(decodings.values())))
        found["calibration"] = Analysis("Calibration", "Confidence (%)", "Links", "Percent", series)

    bounds = analyses.intervals(logs, links)
    published = {
        name: {key: value for key, value in zip(_KEYS, row, strict=True) if value}
        for name, row in _PUBLISHED.items()
        if has_parents
    }
    return Findings(
        subject,
        measured,
        {key: bounds[key] for key in measured[OURS] if key in bounds},
        published,
        {name: each for name, each in found.items() if any(each.series.values())},
    )
