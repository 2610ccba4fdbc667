"""The one transaction that stores what sources deliver. After it, they may acknowledge."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, or_, select, update

from unbraid.core.delivery import Delivery, Edit, Gap, Reject
from unbraid.core.message import Assignment, ChannelKey
from unbraid.core.privacy import Rules
from unbraid.storage import bulk
from unbraid.storage.changes import next_change
from unbraid.storage.database import Database
from unbraid.storage.privacy import hold_rules
from unbraid.storage.rows import in_channel, insert_messages
from unbraid.storage.tables import channels, gaps, messages, rejects, shards

# Column by column, as SQLite would read every channel to find a list of pairs.
_HOMES = (
    select(channels.c.channel, channels.c.shard, channels.c.stray_shard)
    .where(channels.c.origin == bindparam("origin"), channels.c.channel.in_(bindparam("names")))
    .order_by(channels.c.channel)
    .with_for_update()
)


class Receipt(NamedTuple):
    #: Channels in which a stored text has changed.
    edited: set[ChannelKey]
    #: Channels found for the first time to come through a second shard, with both shards.
    spanning: dict[ChannelKey, tuple[str, str]]


def receive(
    database: Database, deliveries: Sequence[Delivery], unheard: Sequence[Gap] = ()
) -> Receipt:
    """Messages go in with no link yet. What has been stored before is left alone."""
    receipt = Receipt(set(), {})
    arrived = [message for delivery in deliveries for message in delivery.messages]
    with database.writing() as connection:
        rules = hold_rules(connection, None if any(d.rejects for d in deliveries) else arrived)
        change = next_change(connection) if any(d.edits for d in deliveries) else 0
        homes = _find_homes(connection, deliveries, receipt)
        for gap in unheard:
            _insert_gap(connection, gap)
        insert_messages(connection, rules, map(Assignment.pending, arrived), homes)
        for delivery in deliveries:
            for edit in delivery.edits:
                key = ChannelKey(delivery.origin, edit.channel)
                if _apply_edit(connection, key, edit, change):
                    receipt.edited.add(key)
            for channel, title, bookmark in delivery.listings:
                this = in_channel(ChannelKey(delivery.origin, channel), channels)
                connection.execute(
                    update(channels).where(this).values(title=title, bookmark=bookmark)
                )
            _insert_rejects(connection, rules, delivery)
    return receipt


def _find_homes(
    connection: Connection, deliveries: Sequence[Delivery], receipt: Receipt
) -> dict[ChannelKey, str]:
    """Each channel's shard: the first that brought it. Only that shard's owner decides it.

    The channels' rows stay locked, so that a channel's messages are committed in the order of
    their `seq` even when two daemons store them at once.
    """
    came_by: dict[ChannelKey, dict[str, None]] = {}
    for delivery in deliveries:
        names = {each.channel for each in delivery.messages}
        for name in names.union(each.channel for each in delivery.listings):
            came_by.setdefault(ChannelKey(delivery.origin, name), {})[delivery.shard] = None
    keys = sorted(came_by)
    rows = [(*key, next(iter(came_by[key]))) for key in keys]
    bulk.insert_new(connection, channels, ("origin", "channel", "shard"), rows)

    homes = {}
    for origin, its_keys in groupby(keys, lambda key: key.origin):
        wanted = {"origin": origin, "names": [key.channel for key in its_keys]}
        for name, home, stray in connection.execute(_HOMES, wanted).all():
            key = ChannelKey(origin, name)
            homes[key] = home
            other = next((shard for shard in came_by[key] if shard != home), None)
            if other is None:
                continue
            this = update(channels).where(in_channel(key, channels))
            if not connection.execute(select(shards).filter_by(origin=origin, shard=home)).all():
                homes[key] = other  # its old topic is no longer read
                connection.execute(this.values(shard=other, stray_shard=None))
                connection.execute(update(messages).where(in_channel(key)).values(shard=other))
            elif stray is None:
                receipt.spanning[key] = home, other
                connection.execute(this.values(stray_shard=other))
    return homes


def _apply_edit(connection: Connection, key: ChannelKey, edit: Edit, change: int) -> bool:
    newer = or_(messages.c.edited.is_(None), messages.c.edited < edit.stamp)
    this = update(messages).where(in_channel(key), messages.c.id == edit.id, newer)
    edited = this.values(text=edit.text, edited=edit.stamp, change=change)
    return connection.execute(edited).rowcount > 0


def _insert_rejects(connection: Connection, rules: Rules, delivery: Delivery) -> None:
    origin, now = delivery.origin, datetime.now(UTC)
    kept = (each for each in delivery.rejects if not rules.bars_payload(origin, each.payload))
    rows = [(origin, now, *each) for each in kept]
    bulk.insert_new(connection, rejects, ("origin", "time", *Reject._fields), rows)


def _insert_gap(connection: Connection, gap: Gap) -> None:
    last_heard = select(messages.c.time).where(in_channel(gap.key)).order_by(messages.c.seq.desc())
    if started := gap.start or connection.scalar(last_heard.limit(1)):  # a new channel has no gap
        row = {"started": started, "ended": gap.end, "reason": gap.reason}
        connection.execute(insert(gaps), gap.key._asdict() | row)
