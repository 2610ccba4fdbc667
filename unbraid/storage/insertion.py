"""Stores imported messages at one place in a channel's history.

Like the daemon, it also stores the links that are not final yet. So an import that is cut off, or
that follows what a daemon heard, goes on with the links that an unbroken run would have made.
"""

from collections.abc import Collection

from sqlalchemy import Connection, select

from unbraid.core.message import UNSEEN, Assignment, ChannelKey, Message, StoredMessage
from unbraid.storage import bulk, derived
from unbraid.storage.changes import mark_amended, next_change
from unbraid.storage.derived import backlog
from unbraid.storage.derived.channel import END
from unbraid.storage.numbering import ChangedMeanwhileError, number_of
from unbraid.storage.privacy import lock_rules
from unbraid.storage.recent import recent
from unbraid.storage.rows import ASSIGNMENTS, in_channel, insert_messages, to_stored, update_links
from unbraid.storage.store import Store
from unbraid.storage.tables import channels, messages, outbox, shards

_c = messages.c


class StaleError(Exception):
    """A daemon or a person has changed the preceding messages, and nothing was written."""


class Insertion:
    """The `LinkStore` of an engine that links one batch. Call `begin` before each new engine."""

    def __init__(
        self, store: Store, key: ChannelKey, after: str | None, room: range, history: int
    ) -> None:
        """`room` has the numbers that `make_room` has freed after the message `after`."""
        self.find = store.find
        self._after, self._room = after, room
        #: The assignments that the last batch made final, in order.
        self.finals: list[Assignment] = []
        self._database, self._key, self._history = store.database, key, history
        self._preceding: list[StoredMessage] = []

    def begin(self) -> list[Message]:
        """Read the preceding messages, and return those that a daemon has left without a link."""
        with self._database.reading() as connection:
            self._preceding = self._read(connection, number_of(connection, self._key, self._after))
        return [each.message for each in self._preceding if each.link.stage in UNSEEN]

    def recent(self, key: ChannelKey, history: int) -> list[Assignment]:
        return [each.link for each in self._preceding if each.link.stage not in UNSEEN]

    def save(self, assignments: Collection[Assignment]) -> None:
        stored = {each.message.id: each.number for each in self._preceding}
        links = {stored[each.message.id]: each for each in assignments if each.message.id in stored}
        new = [each for each in assignments if each.message.id not in stored]
        if not new or any(
            e.link.final and e.number in links for e in self._preceding
        ):  # Another import has stored them.
            raise ChangedMeanwhileError(self._key)
        with self._database.writing() as connection:
            rules = lock_rules(connection, (each.message for each in new), exclusive=True)
            change, place = next_change(connection), number_of(connection, self._key, self._after)
            if self._read(connection, place) != self._preceding:
                raise StaleError
            later = select(_c.seq).where(in_channel(self._key), _c.seq > place).order_by(_c.seq)
            following = connection.scalar(later.limit(1))
            numbers = self._room[: len(new)]
            if not place < numbers[0] <= numbers[-1] < (following or END):
                raise ChangedMeanwhileError(self._key)
            shard = connection.scalar(select(channels.c.shard).filter_by(**self._key._asdict()))
            backlog.finish(connection, self._key)
            with derived.updating(connection, [*links, *numbers], with_events=False):
                update_links(connection, links, change)
                insert_messages(connection, rules, new, {self._key: shard or ""}, change, numbers)
            added = select(_c.seq).where(_c.seq.between(numbers[0], numbers[-1]))
            if len(connection.execute(added).all()) < len(new):
                raise ChangedMeanwhileError(self._key)
            if following:
                derived.update_reach(connection, StoredMessage(numbers[0], new[0]))
            finals = {number: each for number, each in sorted(links.items()) if each.final}
            publishing = select(shards.c.publishing).filter_by(origin=self._key.origin, shard=shard)
            if connection.scalar(publishing):  # The daemon would have sent these.
                bulk.insert(connection, outbox, ["message"], [(number,) for number in finals])
            mark_amended(connection, [self._key], change)
        self.finals = [*finals.values(), *(each for each in new if each.final)]
        self._after, self._room = new[-1].message.id, self._room[len(new) :]

    def _read(self, connection: Connection, place: int) -> list[StoredMessage]:
        linked = recent(connection, self._key, self._history, place)
        start = linked[-1].number if linked else 0
        rest = ASSIGNMENTS.where(in_channel(self._key), _c.seq > start, _c.seq <= place)
        return linked + list(map(to_stored, connection.execute(rest.order_by(_c.seq))))
