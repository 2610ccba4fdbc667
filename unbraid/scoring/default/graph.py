"""All the features that change as messages arrive and links move, for a shortlist."""

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import compiled
from unbraid.scoring.default.later import (
    LATER_FEATURES,
    describe_author_later,
    describe_next,
    describe_speaker_later,
    describe_thread_later,
    find_sequels,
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
    """One GRAPH record for each candidate. `rows` and `links` end at the newest message."""
    graph, sequels = np.zeros(len(distances), GRAPH), find_sequels(rows, links, at)
    describe_own_last(rows, links, at, graph[0])
    describe_speaker_later(rows, links, at, sequels, graph[0])
    ahead = describe_next(rows, at, sequels, graph[0])
    for slot in range(1, len(distances)):
        thread, twin = links[at - distances[slot]].thread, slot - 1
        while twin and links[at - distances[twin]].thread != thread:
            twin -= 1
        graph[slot] = graph[twin]  # candidates of one thread share what is said of the thread
        if not twin:
            describe_thread(rows, links, at, thread, likeness, ahead, graph[slot])
            describe_thread_later(rows, links, at, thread, sequels, graph[slot])
    for slot in range(1, len(distances)):
        describe_place(rows, links, at, at - distances[slot], graph[slot])
        describe_author_later(rows, links, at, at - distances[slot], sequels, graph[slot])
    return graph
