"""The papers' metrics, with the conventions of the corpus authors' scripts.

Threads are the connected components of the links, links into unlabelled context included, cut
down to the labelled messages. All logs are pooled. Exact match ignores one-message threads.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from unbraid.connectors.logs.labelled import Link
from unbraid.core.errors import InputError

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
}


def threads_of(links: Iterable[Link]) -> dict[int, int]:
    """For each linked message, a number that stands for its thread."""
    threads = DisjointSet()
    for parent, child in sorted(links):
        threads.add(parent)
        threads.add(child)
        threads.merge(parent, child)
    return {message: threads[message] for message in threads}


class Comparison(NamedTuple):
    """One log's labelled messages. No thread spans logs, so each is compared by itself."""

    true_threads: NDArray[np.int64]
    found_threads: NDArray[np.int64]
    table: NDArray[np.int64]
    #: How many links are right, were found, and are true.
    links: tuple[int, int, int]


def score(gold: Mapping[str, set[Link]], predicted: Mapping[str, set[Link]]) -> dict[str, float]:
    """Each metric as a percentage. Predictions for unlabelled messages are ignored."""
    return pool([compare(name, links, predicted.get(name, set())) for name, links in gold.items()])


def compare(name: str, true_links: set[Link], predicted: set[Link]) -> Comparison:
    labelled = {child for _, child in true_links}
    links = {link for link in predicted if link[1] in labelled}
    if missing := labelled - {child for _, child in links}:
        raise InputError(
            f"{name}: {len(missing)} labelled message(s) have no predicted link; "
            f"the first is {min(missing)}"
        )
    true, found = (_labels(each, sorted(labelled)) for each in (true_links, links))
    counts = len(links & true_links), len(links), len(true_links)
    return Comparison(true, found, contingency_matrix(true, found), counts)


def pool(logs: Sequence[Comparison]) -> dict[str, float]:
    true_threads, found_threads, agreements, offset = [], [], [], 0
    for true, found, _, _ in logs:
        for apart in (1, 2, 3):
            together = true[apart:] == true[:-apart]
            agreements.append(together == (found[apart:] == found[:-apart]))
        true_threads.append(true + offset)
        found_threads.append(found + offset)
        offset += max(true.max(), found.max()) + 1

    true, found = np.concatenate(true_threads), np.concatenate(found_threads)
    agreed = np.concatenate(agreements)
    figures = _compare_threads([log.table for log in logs]) | {
        "ari": adjusted_rand_score(true, found),
        "nmi": normalized_mutual_info_score(true, found),
        "local3": agreed.mean() if len(agreed) else 1.0,
    }
    figures |= _f1("link_", *np.sum([log.links for log in logs], axis=0))
    return {key: round(100 * float(figures[key]), 2) for key in TITLES}


def _labels(links: set[Link], messages: list[int]) -> NDArray[np.int64]:
    threads = threads_of(links)
    return np.array([threads[message] for message in messages])


def _compare_threads(tables: list[NDArray[np.int64]]) -> dict[str, float]:
    """Each table counts the messages that a true thread (row) shares with a found one (column)."""
    true_sizes = np.concatenate([table.sum(axis=1) for table in tables])
    found_sizes = np.concatenate([table.sum(axis=0) for table in tables])
    cells = np.concatenate([table[table > 0] for table in tables])
    total = true_sizes.sum()
    variation = 2 * entropy(cells) - entropy(true_sizes) - entropy(found_sizes)

    matched = shen = exact = 0
    for table in tables:
        rows, columns = table.sum(axis=1, keepdims=True), table.sum(axis=0, keepdims=True)
        matched += table[linear_sum_assignment(table, maximize=True)].sum()
        shen += (rows * 2 * table / (rows + columns)).max(axis=1).sum()
        exact += ((table == rows) & (table == columns) & (table > 1)).sum()
    return {
        "vi": 1 - variation / np.log(max(total, 2)),
        "one_to_one": matched / total,
        "shen_f": shen / total,
    } | _f1("", exact, (found_sizes > 1).sum(), (true_sizes > 1).sum())


def _f1(prefix: str, right: int, found: int, true: int) -> dict[str, float]:
    return {
        f"{prefix}p": right / max(found, 1),
        f"{prefix}r": right / max(true, 1),
        f"{prefix}f1": 2 * right / max(found + true, 1),
    }
