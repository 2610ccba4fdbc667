"""Fake scorers, with which tests can see what the core does."""

import math
from random import Random

from unbraid.core.deadline import Deadline
from unbraid.core.message import Stage
from unbraid.core.scorer import Prediction, Scorer


class HashScorer(Scorer):
    """Its prediction is a hash of all that it may see, so any difference in a window shows."""

    deadline = Deadline(3, 60)
    reach, history = 6, 12  # The oldest link in view can point one reach further back.
    nodes_back = reach

    def __init__(self, sees_settling=True, sure_from=math.inf):
        self.sees_settling, self.sure_from = sees_settling, sure_from
        self.requests = []  # Each is the ids asked about, and the newest id in the window.

    def score(self, request):
        window = request.window
        ids = [window[position].message.id for position in request.positions]
        self.requests.append((ids, window.nodes[-1].message.id))
        return [self.prediction(window, position) for position in request.positions]

    def prediction(self, window, position):
        first = max(position - self.reach, window.start)
        seen = [
            (node.message.id, node.clock, int(window.links[other - window.end]["distance"]))
            + (node.thread,) * (other < position)
            + (node.stage is Stage.PROVISIONAL,) * self.sees_settling
            for other in range(first, window.end)
            if other != position and (node := window[other])
        ]
        random = Random(repr((window[position].message.id, seen)))
        weights = [random.random() ** 4 for _ in range(first, position + 1)]
        return Prediction(range(len(weights)), [each / sum(weights) for each in weights], "hash")


class Scripted(HashScorer):
    """`script` maps a message id to {distance: probability}, or to a function of the window."""

    def __init__(self, script, threads=None, sees_settling=True):
        super().__init__(sees_settling)
        self.script, self.threads = script, threads or {}

    def prediction(self, window, position):
        message_id = window[position].message.id
        odds = self.script.get(message_id, {0: 1.0})
        odds = odds(window) if callable(odds) else odds
        return Prediction(list(odds), list(odds.values()), "script", self.threads.get(message_id))
