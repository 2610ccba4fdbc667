"""An archive for a replay, a worker or a `Disentangler`, so that memory does not grow with the log.

It is SQLite's own temporary database: in memory while it is small, then in a file that has no
name and is gone when the process ends. It is never migrated, and SQLAlchemy is slow to import.
"""

import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from msgspec import msgpack

from unbraid.core.message import Assignment, ChannelKey, Stage

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY, channel, id, in_thread, stage, body, UNIQUE (channel, id)
);
"""
#: Most replays never rebuild a channel, and so need not keep this up.
_BY_CHANNEL = "CREATE INDEX IF NOT EXISTS by_channel ON messages (channel, seq)"
_IN_CHANNEL = "FROM messages WHERE channel = ?1"
#: As numbers, which sqlite3 takes far more quickly than an enum.
_STAGES = {stage: number for number, stage in enumerate(Stage)}
_RECEIVED, _FINAL = _STAGES[Stage.RECEIVED], _STAGES[Stage.FINAL]
_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(Assignment).decode


@dataclass(slots=True)
class _Channel:
    number: int
    #: Of its ids, with its length first. Most ids count up, so a new one needs no looking for.
    greatest: tuple[int, str] = (0, "")


class Scratch:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._channels: dict[tuple[str, str], _Channel] = {}
        self._taken = 0

    def __del__(self) -> None:
        self._database.close()

    def save(self, assignments: Collection[Assignment]) -> None:
        with self._database:
            self._database.executemany(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (channel, id) "
                "DO UPDATE SET stage = excluded.stage, body = excluded.body",
                map(self._as_row, assignments),
            )

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        channel = self._channels.get(key)
        if channel is None or (len(message_id), message_id) > channel.greatest:
            return None
        query = f"SELECT body {_IN_CHANNEL} AND id = ?2"
        row = self._database.execute(query, (channel.number, message_id)).fetchone()
        return _unpack(row[0]) if row else None

    def recent(self, key: ChannelKey, history: int) -> Iterator[Assignment]:
        if key not in self._channels:
            return iter(())
        self._database.execute(_BY_CHANNEL)
        query = f"""
            WITH last(final_seq) AS (
                SELECT coalesce(
                    (SELECT seq {_IN_CHANNEL} AND stage = {_FINAL} ORDER BY seq DESC LIMIT 1), 0
                )
            )
            SELECT * FROM (
                SELECT seq, body {_IN_CHANNEL} AND seq < (SELECT * FROM last) AND NOT in_thread
                ORDER BY seq DESC LIMIT ?2
            )
            UNION ALL
            SELECT seq, body {_IN_CHANNEL} AND seq >= (SELECT * FROM last) AND stage != {_RECEIVED}
            ORDER BY seq
        """
        rows = self._database.execute(query, (self._channels[key].number, history))
        return (_unpack(body) for _, body in rows)

    def take_final(self) -> Iterator[Assignment]:
        """In order of arrival, from where the last call stopped to the first that is waiting."""
        query = "SELECT seq, stage, body FROM messages WHERE seq > ? ORDER BY seq"
        for seq, stage, body in self._database.execute(query, (self._taken,)):
            if stage != _FINAL:
                break
            self._taken = seq
            yield _unpack(body)

    def _as_row(self, assignment: Assignment) -> tuple[object, ...]:
        message, channels = assignment.message, self._channels
        key = message.origin, message.channel
        channel = channels.get(key) or channels.setdefault(key, _Channel(len(channels)))
        if (rank := (len(message.id), message.id)) > channel.greatest:
            channel.greatest = rank
        stage, body = _STAGES[assignment.stage], bytearray(_pack(assignment))
        return channel.number, message.id, int(message.in_thread), stage, body
