"""A fake reviewer, which lets a test control when and how it answers."""

from concurrent.futures import Future

from unbraid.core.scorer import Prediction


class SecondChoiceReviewer:
    """Picks the second likeliest candidate, either at once or when `answer` is called."""

    review_below, reach, timeout = 0.7, 0, 10

    def __init__(self, at_once=True, failures=()):
        self.at_once, self.failures = at_once, list(failures)
        self.asked, self.pending = [], []

    def review(self, request):
        window, [position], [to_review] = request.window, request.positions, request.to_review
        self.window = window
        self.asked.append(window[position].message.id)
        ranked = sorted(zip(to_review.probabilities, to_review.distances, strict=True))
        future, prediction = Future(), Prediction([ranked[-2:][0][1]], [0.5], "contrary")
        if self.failures and (failure := self.failures.pop(0)):
            future.set_exception(failure)
        elif self.at_once:
            future.set_result([prediction])
        else:
            self.pending.append((future, prediction))
        return future

    def answer(self):
        while self.pending:
            future, prediction = self.pending.pop()
            if future.set_running_or_notify_cancel():
                future.set_result([prediction])
