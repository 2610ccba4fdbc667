"""An engine that tests step through one message at a time."""

from unbraid.runtime.engine import Engine


class Stepper(Engine):
    """Each of these calls waits for the scorer, and returns the assignments that it changed."""

    def __init__(self, scorer, deadline, store=None):
        self._changes = []
        super().__init__(scorer, deadline, store, on_change=self._changes.extend)

    def receive(self, message):
        self.add([message])
        return self._take_changes()

    def silence(self, key, seconds):
        self.expire(key, seconds)
        return self._take_changes()

    def end(self):
        self.finish()
        return self._take_changes()

    def _take_changes(self):
        self.drain()
        changes, self._changes[:] = self._changes[:], []
        return changes
