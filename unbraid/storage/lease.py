"""A daemon's lease on its shards, and the reads and writes that need the lease.

Claiming a shard writes the daemon's token into the shard's row. Every commit of links checks those
rows, and keeps them locked until it ends. So the commit either comes before another daemon's claim,
and that daemon reads its links, or it fails. No clock is involved.
"""

from collections.abc import Collection, Container
from time import monotonic
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, Integer, bindparam, delete, func, select, update

from unbraid.core.delivery import Claim
from unbraid.core.message import Assignment, ChannelKey, Message, Stage
from unbraid.storage import bulk, changes, tables
from unbraid.storage.derived import backlog
from unbraid.storage.derived.pacing import Pacer
from unbraid.storage.recent import recent
from unbraid.storage.rows import (
    ASSIGNMENTS,
    IN_CHANNEL,
    MESSAGES,
    to_assignment,
    to_message,
    update_links,
)
from unbraid.storage.store import Store
from unbraid.storage.tables import NOT_FINAL, channels, messages, outbox, shards

_b, _c = tables.backlog.c, messages.c
_RAISE_EVERY = 0.1  # Seconds.
_WAITING = (Stage.PROVISIONAL.value, Stage.SETTLED.value)

# Concatenating the columns stops the planner from scanning an origin's whole history by index.
_SHARD = _c.shard + " " + _c.origin
_OURS = _SHARD.in_(bindparam("ours"))

# These queries run often, and building one costs more than running it, so they are built once.
_UNDECIDED = MESSAGES.where(NOT_FINAL, _c.stage == bindparam("stage"), _OURS).order_by(_c.seq)
_FIRST_UNDECIDED = _UNDECIDED.limit(bindparam("limit", type_=Integer))
_OWNED = (
    select(shards.c.origin, shards.c.shard)
    .where(shards.c.owner == bindparam("token"))
    .with_for_update(read=True)
)
_AMENDED = select(channels).where(channels.c.amended > bindparam("known"))
_LAGGING = (
    select(channels.c.origin, channels.c.channel)
    .join(tables.backlog, (_b.origin == channels.c.origin) & (_b.channel == channels.c.channel))
    .where((channels.c.shard + " " + channels.c.origin).in_(bindparam("ours")))
)


class LeaseLostError(Exception):
    """Another daemon has claimed a shard of these origins, and nothing was written."""

    def __init__(self, origins: set[str]) -> None:
        self.origins = origins


class StaleChannelsError(Exception):
    """These channels have had a correction or an erasure since they were read."""

    def __init__(self, keys: set[ChannelKey]) -> None:
        self.keys = keys


class ShardLease:
    """The `LinkStore` of the daemon's engine. Make a new engine after each failure."""

    def __init__(self, store: Store) -> None:
        self.claims: dict[str, Claim] = {}  # Other threads read it, so never change it in place.
        self.find = store.find
        self._database = store.database
        self._token = uuid4().hex
        self._known = 0  # The engine has seen every amendment up to this change.
        # The row of each message that was read and is not final. `save` updates by these.
        self._seqs: dict[tuple[ChannelKey, str], int] = {}
        self._is_latest_raised, self._next_raising = True, 0.0
        self.pacer = Pacer(store.database)

    def claim(self, claim: Claim) -> frozenset[str]:
        """Return those of its shards that this daemon has held without a break."""
        held = self.claims[claim.origin].ours if claim.origin in self.claims else frozenset()
        of_origin = shards.c.origin == claim.origin
        rows = [(claim.origin, shard, "") for shard in sorted(claim.existing)]
        with self._database.writing() as connection:
            connection.execute(
                delete(shards).where(of_origin, shards.c.shard.not_in(claim.existing))
            )
            bulk.insert(connection, shards, ("origin", "shard", "owner"), rows)
            still_ours = select(shards.c.shard).where(of_origin, shards.c.owner == self._token)
            kept = held & claim.ours & set(connection.scalars(still_ours.with_for_update()))
            ours = update(shards).where(of_origin, shards.c.shard.in_(claim.ours))
            connection.execute(ours.values(owner=self._token, publishing=claim.publishing))
        self.claims = self.claims | {claim.origin: claim}
        return kept

    def release(self, origin: str, keeping: Collection[str] = ()) -> None:
        """Give up an origin's shards, except those that it is `keeping`."""
        others = {name: claim for name, claim in self.claims.items() if name != origin}
        claim = self.claims.get(origin)
        kept = claim.ours.intersection(keeping) if claim else None
        self.claims = others | ({origin: claim._replace(ours=kept)} if claim and kept else {})

    def channels_of(self, origin: str, its_shards: Collection[str]) -> set[ChannelKey]:
        its = select(channels.c.channel).filter_by(origin=origin)
        rows = self._database.read(its.where(channels.c.shard.in_(its_shards)))
        return {ChannelKey(origin, row.channel) for row in rows}

    def drop(self, keys: Container[ChannelKey]) -> None:
        self._seqs = {name: seq for name, seq in self._seqs.items() if name[0] not in keys}

    def reset(self) -> None:
        """Prepare for a new engine."""
        self._seqs.clear()
        self._known = changes.latest(self._database)

    def waiting(self) -> dict[ChannelKey, float]:
        """Return the age of each channel's oldest link that is not final."""
        query = select(_c.origin, _c.channel, func.max(_c.clock) - func.min(_c.clock))
        query = query.where(NOT_FINAL, _c.stage.in_(_WAITING), _OURS)
        rows = self._database.read(query.group_by(_c.origin, _c.channel), self._ours())
        return {ChannelKey(origin, channel): waited for origin, channel, waited in rows}

    def undecided(
        self, limit: int | None, stage: Stage = Stage.RECEIVED, key: ChannelKey | None = None
    ) -> list[Message]:
        """Return the oldest messages at `stage`: those with no link yet, or with only a guess."""
        query = _UNDECIDED if limit is None else _FIRST_UNDECIDED
        values = self._ours() | {"stage": stage.value, "limit": limit}
        if key:
            query, values = query.where(IN_CHANNEL), values | key._asdict()
        found = {row.seq: to_message(row) for row in self._database.read(query, values)}
        self._seqs |= {(message.key, message.id): seq for seq, message in found.items()}
        return list(found.values())

    def recent(self, key: ChannelKey, history: int) -> list[Assignment]:
        with self._database.reading() as connection:
            found = recent(connection, key, history)
        self._seqs |= {(key, each.message.id): each.number for each in found if not each.link.final}
        return [each.link for each in found]

    def save(self, assignments: Collection[Assignment]) -> None:
        """Write the links, and add the final ones to the outbox if needed, in one commit."""
        links = {self._seqs[each.message.key, each.message.id]: each for each in assignments}
        finals = {seq: each.message for seq, each in links.items() if each.final}
        to_send = [(seq,) for seq, final in finals.items() if self.claims[final.origin].publishing]
        with self._database.writing() as connection:
            change = changes.next_shared_change(connection)  # SQLite locks nothing before this.
            self._check_amendments(connection)
            lagging = backlog.postpone(connection, links)
            update_links(connection, links, change)
            lagging = self.pacer.work_in_commit(connection, lagging)
            bulk.insert(connection, outbox, ["message"], to_send)
            self._check_claims(connection)
        self.pacer.add(lagging)
        for final in finals.values():
            del self._seqs[final.key, final.id]
        self._is_latest_raised = False
        if monotonic() >= self._next_raising:
            self.raise_latest()

    def raise_latest(self) -> None:
        """Let those who follow the changes see all commits. In a burst, `save` leaves some."""
        if not self._is_latest_raised:
            changes.raise_latest(self._database)
            self._is_latest_raised, self._next_raising = True, monotonic() + _RAISE_EVERY

    def find_backlog(self) -> None:
        """Take over the backlog that was left in this daemon's shards."""
        rows = self._database.read(_LAGGING, self._ours())
        self.pacer.lagging.update((ChannelKey(*row), None) for row in rows)

    def verify(self) -> None:
        """Make the checks that `save` makes, for a daemon that has nothing to save."""
        with self._database.reading() as connection:
            self._check_claims(connection)
            self._check_amendments(connection)
        changes.raise_latest(self._database)  # Another daemon may have died just after its commit.

    def unsent(self, origin: str, limit: int) -> dict[int, Assignment]:
        """Return the oldest assignments in the outbox, by the numbers that `mark_sent` takes."""
        query = ASSIGNMENTS.add_columns(outbox.c.seq.label("number"))
        query = query.join(outbox, outbox.c.message == _c.seq)
        query = query.where(_OURS, outbox.c.destination.is_(None))
        rows = self._database.read(query.order_by(outbox.c.seq).limit(limit), self._ours(origin))
        return {row.number: to_assignment(row) for row in rows}

    def owned(self, origin: str | None = None) -> ColumnElement[bool]:
        """Match the messages whose events this daemon announces and sends.

        Those are the messages of its shards and, with no `origin`, those of replayed logs.
        """
        ours = _SHARD.in_(self._ours(origin)["ours"])
        return ours if origin else ours | _c.origin.not_in(select(shards.c.origin))

    def mark_sent(self, numbers: Collection[int]) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(outbox).where(outbox.c.seq.in_(numbers)))

    def _check_claims(self, connection: Connection) -> None:
        owned = set(map(tuple, connection.execute(_OWNED, {"token": self._token})))
        if lost := self._held() - owned:
            raise LeaseLostError({origin for origin, _ in lost})

    def _check_amendments(self, connection: Connection) -> None:
        if rows := connection.execute(_AMENDED, {"known": self._known}).all():
            self._known = max(row.amended for row in rows)
            keys = {ChannelKey(row.origin, row.channel) for row in rows}
            self.drop(keys)
            raise StaleChannelsError(keys)

    def _held(self) -> set[tuple[str, str]]:
        return {(claim.origin, shard) for claim in self.claims.values() for shard in claim.ours}

    def _ours(self, origin: str | None = None) -> dict[str, Any]:
        """Return the bound parameter of `_OURS`."""
        held = [f"{shard} {name}" for name, shard in self._held() if origin in (None, name)]
        return {"ours": held}
