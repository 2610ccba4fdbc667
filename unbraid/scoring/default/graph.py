"""Computes the features of a shortlist that change as messages arrive and links move."""

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import compiled
from unbraid.scoring.default.later import (
    LATER_FEATURES,
    describe_author_later,
    describe_next,
    describe_speaker_later,
    describe_thread_later,
    find_later,
)
from unbraid.scoring.default.scales import named
from unbraid.scoring.default.threads import (
    THREAD_FEATURES,
    describe_own_last,
    describe_place,
    describe_thread,
)

GRAPH = named(THREAD_FEATURES + LATER_FEATURES)


@compiled
def describe_graph(rows: Array, links: Array, at: int, distances: Array, likeness: Array) -> Array:
    """Return a GRAPH record for each candidate. `rows` and `links` end at the newest message."""
    graph, after = np.zeros(len(distances), GRAPH), find_later(rows, links, at)
    describe_own_last(rows, links, at, graph[0])
    describe_speaker_later(rows, links, at, after, graph[0])
    ahead = describe_next(rows, at, after, graph[0])
    for slot in range(1, len(distances)):
        thread, sibling = links[at - distances[slot]].thread, slot - 1
        while sibling and links[at - distances[sibling]].thread != thread:
            sibling -= 1
        graph[slot] = graph[sibling]  # Candidates in one thread share that thread's features.
        if not sibling:
            describe_thread(rows, links, at, thread, likeness, ahead, graph[slot])
            describe_thread_later(rows, links, at, thread, after, graph[slot])
    for slot in range(1, len(distances)):
        describe_place(rows, links, at, at - distances[slot], graph[slot])
        describe_author_later(rows, links, at, at - distances[slot], after, graph[slot])
    return graph
