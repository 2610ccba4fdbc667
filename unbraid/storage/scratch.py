"""An archive for one replay or one `Disentangler`, so that memory does not grow with the log.

It is SQLite's own temporary database: in memory while it is small, then in a file that has no
name and is gone when the process ends. It is never migrated, and SQLAlchemy is slow to import.
"""

import pickle
import sqlite3
from collections.abc import Collection, Iterator
from datetime import datetime
from operator import attrgetter

from unbraid.core.message import Assignment, ChannelKey, Message, Stage

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY, origin, channel, id, in_thread, stage, body,
    UNIQUE (origin, channel, id)
);
CREATE INDEX by_channel ON messages (origin, channel, seq);
"""
_IN_CHANNEL = "FROM messages WHERE origin = ?1 AND channel = ?2"
_message_fields = attrgetter(*Message.__match_args__)
_link_fields = attrgetter(*Assignment.__match_args__[1:])
_TIME, _STAGE = Message.__match_args__.index("time"), Assignment.__match_args__[1:].index("stage")


class Scratch:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._taken = 0

    def __del__(self) -> None:
        self._database.close()

    def save(self, assignments: Collection[Assignment]) -> None:
        with self._database:
            self._database.executemany(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (origin, channel, id) "
                "DO UPDATE SET stage = excluded.stage, body = excluded.body",
                map(_pack, assignments),
            )

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        query = f"SELECT body {_IN_CHANNEL} AND id = ?3"
        row = self._database.execute(query, (*key, message_id)).fetchone()
        return _unpack(row[0]) if row else None

    def recent(self, key: ChannelKey, history: int) -> Iterator[Assignment]:
        query = f"""
            WITH last(final_seq) AS (
                SELECT coalesce(
                    (SELECT seq {_IN_CHANNEL} AND stage = 'final' ORDER BY seq DESC LIMIT 1), 0
                )
            )
            SELECT * FROM (
                SELECT seq, body {_IN_CHANNEL} AND seq < (SELECT * FROM last) AND NOT in_thread
                ORDER BY seq DESC LIMIT ?3
            )
            UNION ALL
            SELECT seq, body {_IN_CHANNEL} AND seq >= (SELECT * FROM last) AND stage != 'received'
            ORDER BY seq
        """
        return (_unpack(body) for _, body in self._database.execute(query, (*key, history)))

    def take_final(self) -> Iterator[Assignment]:
        """In order of arrival, from where the last call stopped to the first that is waiting."""
        query = "SELECT seq, stage = 'final', body FROM messages WHERE seq > ? ORDER BY seq"
        for seq, final, body in self._database.execute(query, (self._taken,)):
            if not final:
                break
            self._taken = seq
            yield _unpack(body)


def _pack(assignment: Assignment) -> tuple[object, ...]:
    message = assignment.message
    said, link = [*_message_fields(message)], [*_link_fields(assignment)]
    # As text, since a datetime and an enum take pickle longer than all the rest.
    said[_TIME], link[_STAGE] = message.time.isoformat(), str(assignment.stage)
    body = pickle.dumps((said, link))
    return message.origin, message.channel, message.id, message.in_thread, link[_STAGE], body


def _unpack(body: bytes) -> Assignment:
    said, link = pickle.loads(body)  # our own bytes, from this process
    said[_TIME], link[_STAGE] = datetime.fromisoformat(said[_TIME]), Stage(link[_STAGE])
    return Assignment(Message(*said), *link)
