"""Stores what connectors deliver, in one transaction. After it, a connector may acknowledge."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple
from unicodedata import normalize

from msgspec import json, structs
from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from unbraid.core.delivery import Delivery, Edit, Gap, Reject
from unbraid.core.errors import RecordError
from unbraid.core.message import Assignment, ChannelKey, Message, Spellings, composed
from unbraid.core.privacy import PrivacyRules
from unbraid.storage import bulk, derived
from unbraid.storage.changes import next_revision
from unbraid.storage.database import Database
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import in_channel, insert_messages
from unbraid.storage.tables import channels, gaps, messages, rejects, shards

# This compares one column at a time, since SQLite would scan the table to match a list of pairs.
_LOCK_CHANNELS = (
    select(channels.c.channel, channels.c.shard, channels.c.stray_shard)
    .where(channels.c.origin == bindparam("origin"), channels.c.channel.in_(bindparam("names")))
    .order_by(channels.c.channel)
    .with_for_update()
)


class Receipt(NamedTuple):
    #: Channels in which a stored text has changed.
    edited: set[ChannelKey]
    #: Channels that have just come from a second shard for the first time, with both shards.
    spanning: dict[ChannelKey, tuple[str, str]]


def receive(
    database: Database, deliveries: Sequence[Delivery], new_gaps: Sequence[Gap] = ()
) -> Receipt:
    """Insert the messages with no link yet, and skip those that are already stored.

    A message or an edit that the database refuses becomes one of its delivery's rejects.
    """
    receipt = Receipt(set(), {})
    deliveries = _respelled(database, deliveries)
    try:
        _receive(database, deliveries, new_gaps, receipt)
    except RecordError:
        receipt = Receipt(set(), {})
        for delivery in deliveries:
            _receive_singly(database, delivery, receipt)
        _receive(database, [], new_gaps, receipt)
    return receipt


def _respelled(database: Database, deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
    """Give each message's channel the Unicode form in which it is stored."""
    names = {m.channel for each in deliveries for m in each.messages if not m.channel.isascii()}
    forms = {normalize(form, name) for name in names for form in ("NFC", "NFD")} | names
    if len(forms) == len({*map(composed, forms)}):
        return deliveries
    origins = channels.c.origin.in_({each.origin for each in deliveries})
    stored = select(channels.c.origin, channels.c.channel).where(origins)
    spell = Spellings(
        ChannelKey(*row) for row in database.read(stored.where(channels.c.channel.in_(forms)))
    )
    return [
        replace(
            each, messages=[structs.replace(m, channel=spell(m.key).channel) for m in each.messages]
        )
        for each in deliveries
    ]


def _receive_singly(database: Database, delivery: Delivery, receipt: Receipt) -> None:
    """The rest of the delivery comes last, since its bookmarks say that the messages are stored."""

    def store(item: Message | Edit, alone: Delivery, fields: dict[str, Any]) -> None:
        try:
            _receive(database, [alone], (), receipt)
        except RecordError as error:
            place = _place_of(item)
            if isinstance(item, Edit) and not item.text:  # Setting it aside would keep the text.
                raise RecordError(f"cannot delete {place} of {delivery.origin}: {error}") from None
            delivery.add(Reject(place, f"the database refused it: {error}", json.encode(fields)))

    origin, shard = delivery.origin, delivery.shard
    for message in delivery.messages:
        store(message, Delivery(origin, shard, messages=[message]), structs.asdict(message))
    for edit in delivery.edits:
        # A reject without the speaker's name could not be erased, so an edit's text is left out.
        store(edit, Delivery(origin, shard, edits=[edit]), edit._replace(text="")._asdict())
    _receive(database, [replace(delivery, messages=[], edits=[])], (), receipt)
    deletions = [edit for edit in delivery.edits if not edit.text]  # They may concern new rejects.
    _receive(database, [Delivery(origin, shard, edits=deletions)], (), receipt)


def _place_of(item: Message | Edit) -> str:
    return f"{item.channel} {item.id}"


def _receive(
    database: Database, deliveries: Sequence[Delivery], new_gaps: Sequence[Gap], receipt: Receipt
) -> None:
    arrived = [message for delivery in deliveries for message in delivery.messages]
    with database.writing() as connection:
        rules = lock_rules(connection, None if any(d.rejects for d in deliveries) else arrived)
        change = next_revision(connection) if any(d.edits for d in deliveries) else 0
        shard_of = _assign_shards(connection, deliveries, receipt)
        for gap in new_gaps:
            _insert_gap(connection, gap)
        insert_messages(connection, rules, map(Assignment.pending, arrived), shard_of)
        for delivery in deliveries:
            for edit in delivery.edits:
                key = ChannelKey(delivery.origin, edit.channel)
                if _apply_edit(connection, key, edit, change):
                    receipt.edited.add(key)
                elif not edit.text:  # The deleted message may have been set aside.
                    place = _place_of(edit)
                    connection.execute(delete(rejects).filter_by(origin=key.origin, place=place))
            for channel, title, bookmark in delivery.channel_infos:
                this = in_channel(ChannelKey(delivery.origin, channel), channels)
                connection.execute(
                    update(channels).where(this).values(title=title, bookmark=bookmark)
                )
            _insert_rejects(connection, rules, delivery)


def _assign_shards(
    connection: Connection, deliveries: Sequence[Delivery], receipt: Receipt
) -> dict[ChannelKey, str]:
    """Return each channel's shard, which is the first that delivered it. Its owner links it.

    The channels' rows stay locked, so that a channel's messages are committed in the order of
    their `seq` even when two daemons store them at once.
    """
    came_from: dict[ChannelKey, dict[str, None]] = {}
    for delivery in deliveries:
        names = {each.channel for each in delivery.messages}
        for name in names.union(each.channel for each in delivery.channel_infos):
            came_from.setdefault(ChannelKey(delivery.origin, name), {})[delivery.shard] = None
    keys = sorted(came_from)
    rows = [(*key, next(iter(came_from[key]))) for key in keys]
    bulk.insert(connection, channels, ("origin", "channel", "shard"), rows)

    shard_of = {}
    for origin, its_keys in groupby(keys, lambda key: key.origin):
        wanted = {"origin": origin, "names": [key.channel for key in its_keys]}
        for name, own, stray in connection.execute(_LOCK_CHANNELS, wanted).all():
            key = ChannelKey(origin, name)
            shard_of[key] = own
            other = next((shard for shard in came_from[key] if shard != own), None)
            if other is None:
                continue
            this = update(channels).where(in_channel(key, channels))
            if not connection.execute(select(shards).filter_by(origin=origin, shard=own)).all():
                shard_of[key] = other  # The channel's old topic is no longer read.
                connection.execute(this.values(shard=other, stray_shard=None))
                connection.execute(update(messages).where(in_channel(key)).values(shard=other))
            elif stray is None:
                receipt.spanning[key] = own, other
                connection.execute(this.values(stray_shard=other))
    return shard_of


def _apply_edit(connection: Connection, key: ChannelKey, edit: Edit, change: int) -> bool:
    newer = or_(messages.c.edited.is_(None), messages.c.edited < edit.stamp)
    this = select(messages.c.seq).where(in_channel(key), messages.c.id == edit.id, newer)
    if (number := connection.scalar(this)) is None:
        return False
    edited = update(messages).values(text=edit.text, edited=edit.stamp, change=change)
    with derived.updating(connection, [number], with_events=True):
        connection.execute(edited.where(messages.c.seq == number))
    return True


def _insert_rejects(connection: Connection, rules: PrivacyRules, delivery: Delivery) -> None:
    origin, now = delivery.origin, datetime.now(UTC)
    kept = (each for each in delivery.rejects if not rules.forbids_payload(origin, each.payload))
    rows = [(origin, now, *each) for each in kept]
    bulk.insert(connection, rejects, ("origin", "time", *Reject._fields), rows)


def _insert_gap(connection: Connection, gap: Gap) -> None:
    last_heard = select(messages.c.time).where(in_channel(gap.key)).order_by(messages.c.seq.desc())
    if started := gap.start or connection.scalar(last_heard.limit(1)):  # A new channel has no gap.
        row = {"started": started, "ended": gap.end, "reason": gap.reason}
        connection.execute(insert(gaps), gap.key._asdict() | row)
