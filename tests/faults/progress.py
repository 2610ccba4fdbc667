"""Cheap questions about how far a daemon has come. None of them scans the stored messages."""

from sqlalchemy import text

from unbraid.core.message import Stage


def is_linked(store, message):
    found = store.find(message.key, message.id)
    return found is not None and found.stage != Stage.RECEIVED


def backlog(store):
    """Return a row for each channel whose threads and questions lag behind its links."""
    return store.database.read(text("SELECT * FROM backlog"))


def oldest_unsent(store):
    """Return the number of the outbox's first row, or None if it is empty."""
    return store.database.read(text("SELECT min(seq) FROM outbox"))[0][0]
