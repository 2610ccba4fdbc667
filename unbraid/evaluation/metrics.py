"""The papers' metrics, with the conventions of the corpus authors' scripts.

Threads are the connected components of the links, links into unlabelled context included, cut
down to the labelled messages. All logs are pooled. Exact match ignores one-message threads.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from unbraid.core.buffer import Array
from unbraid.core.errors import InputError
from unbraid.evaluation.clusters import adjusted_rand, best_matching, entropy, overlaps
from unbraid.formats.labels.labelled import LabelledLog, Link

TITLES = {
    "vi": "VI",
    "ari": "ARI",
    "one_to_one": "1-1",
    "nmi": "NMI",
    "local3": "Local3",
    "shen_f": "Shen-F",
    "p": "Exact P",
    "r": "Exact R",
    "f1": "Exact F1",
    "link_p": "Link P",
    "link_r": "Link R",
    "link_f1": "Link F1",
    "start_p": "Start P",
    "start_r": "Start R",
    "start_f1": "Start F1",
    "buried": "Buried",
}


def threads_of(links: Iterable[Link]) -> dict[int, int]:
    """Map each linked message to the first message of its thread."""
    roots: dict[int, int] = {}

    def root(message: int) -> int:
        while (above := roots.setdefault(message, message)) != message:
            roots[message] = message = roots[above]
        return message

    for parent, child in sorted(links):
        first, later = sorted((root(parent), root(child)))
        roots[later] = first
    return {message: root(message) for message in roots}


class Comparison(NamedTuple):
    """Compares the true and found threads of one log's labelled messages. No thread spans logs."""

    table: Array
    #: The number of messages in the best one-to-one matching of true threads with found ones.
    matched: int
    #: For each two messages up to three apart, whether both sides agree that they share a thread.
    agreements: Array
    #: The numbers of correct links, of predicted links, and of true links.
    links: list[int]
    #: The same three numbers, for the messages that start a thread.
    starts: list[int]
    #: For each labelled question, whether it was buried in an earlier conversation.
    buried: list[bool]


def score(logs: Sequence[LabelledLog], predicted: Mapping[str, set[Link]]) -> dict[str, float]:
    """Return each metric that the labels allow, in percent. Only labelled messages count."""
    figures = pool([compare(log, predicted.get(log.name, set())) for log in logs])
    if any(log.threads_only for log in logs):
        return {key: value for key, value in figures.items() if not key.startswith("link_")}
    return figures


def compare(log: LabelledLog, predicted: set[Link]) -> Comparison:
    labelled = {child for _, child in log.links}
    links = {link for link in predicted if link[1] in labelled}
    if missing := labelled - {child for _, child in links}:
        raise InputError(
            f"{log.name}: {len(missing)} labelled message(s) have no predicted link; "
            f"the first is {min(missing)}"
        )
    both = threads_of(log.links), threads_of(links)
    true, found = (np.array([threads[each] for each in sorted(labelled)]) for threads in both)
    counted = links & log.links, links, log.links
    agreements = [(true[n:] == true[:-n]) == (found[n:] == found[:-n]) for n in (1, 2, 3)]
    return Comparison(
        table := overlaps(true, found),
        best_matching(table),
        np.concatenate(agreements),
        [len(each) for each in counted],
        [sum(parent == child for parent, child in each) for each in counted],
        _buried(log.questions & labelled, *both),
    )


def pool(logs: Sequence[Comparison]) -> dict[str, float]:
    agreed = np.concatenate([log.agreements for log in logs])
    figures = _compare_threads(logs) | {"local3": agreed.mean() if len(agreed) else 1.0}
    figures |= _f1("link_", *np.sum([log.links for log in logs], axis=0))
    figures |= _f1("start_", *np.sum([log.starts for log in logs], axis=0))
    if buried := [each for log in logs for each in log.buried]:
        figures["buried"] = np.mean(buried)
    return {key: round(100 * float(figures[key]), 2) for key in TITLES if key in figures}


def _buried(questions: Iterable[int], true: dict[int, int], found: dict[int, int]) -> list[bool]:
    """A question is buried if its found thread begins with a message of another true thread."""
    firsts = {found[message]: message for message in sorted(found, reverse=True)}
    return [true.get(firsts[found[question]]) != true[question] for question in questions]


def _compare_threads(logs: Sequence[Comparison]) -> dict[str, float]:
    tables = [log.table for log in logs]
    true_sizes = np.concatenate([table.sum(axis=1) for table in tables])
    found_sizes = np.concatenate([table.sum(axis=0) for table in tables])
    cells = np.concatenate([table[table > 0] for table in tables])
    total = true_sizes.sum()
    apart = entropy(true_sizes) + entropy(found_sizes)
    variation = 2 * entropy(cells) - apart

    shen = exact = 0
    for table in tables:
        rows, columns = table.sum(axis=1, keepdims=True), table.sum(axis=0, keepdims=True)
        shen += (rows * 2 * table / (rows + columns)).max(axis=1).sum()
        exact += ((table == rows) & (table == columns) & (table > 1)).sum()
    return {
        "vi": 1 - variation / np.log(max(total, 2)),
        "ari": adjusted_rand(cells, true_sizes, found_sizes),
        "one_to_one": sum(log.matched for log in logs) / total,
        "nmi": 1 - variation / apart if apart else 1.0,
        "shen_f": shen / total,
    } | _f1("", exact, (found_sizes > 1).sum(), (true_sizes > 1).sum())


def _f1(prefix: str, right: int, found: int, true: int) -> dict[str, float]:
    return {
        f"{prefix}p": right / max(found, 1),
        f"{prefix}r": right / max(true, 1),
        f"{prefix}f1": 2 * right / max(found + true, 1),
    }
