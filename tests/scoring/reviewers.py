"""A reviewer whose answers a test hands out."""

from concurrent.futures import Future

from unbraid.core.scorer import Verdict


class Contrary:
    """It takes the second likeliest candidate: at once, or when `answer` is called."""

    review_below, reach, timeout = 0.7, 0, 10

    def __init__(self, at_once=True, failures=()):
        self.at_once, self.failures = at_once, list(failures)
        self.asked, self.pending = [], []

    def review(self, question):
        window, [position], [doubted] = question.window, question.positions, question.doubted
        self.window = window
        self.asked.append(window[position].message.id)
        ranked = sorted(zip(doubted.probabilities, doubted.distances, strict=True))
        future, verdict = Future(), Verdict([ranked[-2:][0][1]], [0.5], "contrary")
        if self.failures and (failure := self.failures.pop(0)):
            future.set_exception(failure)
        elif self.at_once:
            future.set_result([verdict])
        else:
            self.pending.append((future, verdict))
        return future

    def answer(self):
        while self.pending:
            future, verdict = self.pending.pop()
            if future.set_running_or_notify_cancel():
                future.set_result([verdict])
