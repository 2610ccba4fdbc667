"""A store for the engine when there is no database, so that memory does not grow with the input.

It keeps packed assignments in SQLite's own temporary database, which is in memory while it is
small and then in a nameless file. Nothing outlives the process, so it needs no migrations.
"""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec import msgpack

from unbraid.core.message import UNSEEN, Assignment, ChannelKey
from unbraid.storage.disk import temporary_error

_TABLE = """
PRAGMA journal_mode = OFF;
CREATE TABLE links (seq INTEGER PRIMARY KEY, channel, id, packed, UNIQUE (channel, id));
"""
_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(Assignment).decode


@dataclass(slots=True)
class _Channel:
    number: int
    #: The length and text of its greatest id. Most ids count up, so a new one needs no query.
    greatest: tuple[int, str] = (0, "")


class TemporaryStore:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_TABLE)
        self._channels: dict[tuple[str, str], _Channel] = {}
        self._taken = 0

    def __del__(self) -> None:
        self._database.close()

    def save(self, assignments: Collection[Assignment]) -> None:
        with _naming_the_folder(), self._database:
            self._database.executemany(
                "INSERT INTO links VALUES (NULL, ?, ?, ?) "
                "ON CONFLICT (channel, id) DO UPDATE SET packed = excluded.packed",
                map(self._as_row, assignments),
            )

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        channel = self._channels.get(key)
        if channel is None or (len(message_id), message_id) > channel.greatest:
            return None
        query = "SELECT packed FROM links WHERE channel = ? AND id = ?"
        with _naming_the_folder():  # Even a read can write, to make room in the cache.
            row = self._database.execute(query, (channel.number, message_id)).fetchone()
        return _unpack(row[0]) if row else None

    def recent(self, key: ChannelKey, history: int) -> list[Assignment]:
        found: list[Assignment] = []
        finals = 0
        for each in self._read_channel(key, "seq DESC"):
            if each.stage not in UNSEEN and not (finals and each.message.in_thread):
                found.append(each)
                if (finals := finals + each.final) > history:
                    break
        return found[::-1]

    def in_channel(self, key: ChannelKey) -> Iterator[Assignment]:
        """Yield a channel's assignments in order of arrival."""
        return self._read_channel(key, "seq")

    def take_final(self) -> Iterator[Assignment]:
        """Yield final assignments in order of arrival, from where the last call stopped."""
        query = "SELECT seq, packed FROM links WHERE seq > ? ORDER BY seq"
        with _naming_the_folder():
            for seq, packed in self._database.execute(query, (self._taken,)):
                if not (assignment := _unpack(packed)).final:
                    break
                self._taken = seq
                yield assignment

    def _read_channel(self, key: ChannelKey, order: str) -> Iterator[Assignment]:
        if key not in self._channels:
            return
        with _naming_the_folder():
            # Most replays never read a channel back, so the index is made only when one does.
            self._database.execute("CREATE INDEX IF NOT EXISTS by_channel ON links (channel, seq)")
            query = f"SELECT packed FROM links WHERE channel = ? ORDER BY {order}"
            rows = self._database.execute(query, (self._channels[key].number,))
            yield from (_unpack(packed) for (packed,) in rows)

    def _as_row(self, assignment: Assignment) -> tuple[object, ...]:
        message, channels = assignment.message, self._channels
        key = message.origin, message.channel
        channel = channels.get(key) or channels.setdefault(key, _Channel(len(channels)))
        if (rank := (len(message.id), message.id)) > channel.greatest:
            channel.greatest = rank
        return channel.number, message.id, bytearray(_pack(assignment))


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise temporary_error(error) from None
