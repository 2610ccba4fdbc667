"""Compares two ways of grouping the same messages, through a table of their overlaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unbraid.core.buffer import Array


def overlaps(true: Sequence[Any] | Array, found: Sequence[Any] | Array) -> Array:
    """Count the messages that each true thread (a row) shares with each found one (a column)."""
    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (true, found))
    table = np.zeros((rows.max() + 1, columns.max() + 1), np.int64)
    np.add.at(table, (rows, columns), 1)
    return table


def entropy(counts: Array) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def adjusted_rand(cells: Array, true_sizes: Array, found_sizes: Array) -> float:
    """Return Hubert and Arabie's index, from a table's cells and its row and column sums."""
    both, true, found, every = (
        int((counts * (counts - 1)).sum())
        for counts in (cells, true_sizes, found_sizes, cells.sum())
    )
    if both == true == found:
        return 1.0
    return (both - true * found / every) / ((true + found) / 2 - true * found / every)


def best_matching(table: Array) -> int:
    """Return the greatest sum of cells of which no two share a row or a column.

    This is the Hungarian method. SciPy has it too, but would add a third to the size of an install.
    """
    gains = table if len(table) <= table.shape[1] else table.T
    row_costs, column_costs = np.zeros(len(gains)), np.zeros(gains.shape[1] + 1)
    row_of = np.full(len(column_costs), -1)  # The last column is where each search starts.
    for row in range(len(gains)):
        column, row_of[-1] = len(row_of) - 1, row
        slack, came_from = np.full(len(row_of), np.inf), np.zeros(len(row_of), int)
        seen = np.zeros(len(row_of), bool)
        while (here := row_of[column]) >= 0:  # Find the cheapest path to a free column.
            seen[column] = True
            costs = np.append(-gains[here], np.inf) - row_costs[here] - column_costs
            nearer = ~seen & (costs < slack)
            slack[nearer], came_from[nearer] = costs[nearer], column
            column = int(np.where(seen, np.inf, slack + 0.5 * (row_of >= 0)).argmin())
            row_costs[row_of[seen]] += (step := slack[column])
            column_costs[seen] -= step
            slack[~seen] -= step
        while column != len(row_of) - 1:  # Move each row on the path to its next column.
            row_of[column], column = row_of[came_from[column]], came_from[column]
    return int(sum(gains[row, column] for column, row in enumerate(row_of[:-1]) if row >= 0))
