"""Updates the `activity` table, which counts each channel's spoken messages by the hour."""

from collections import Counter

from sqlalchemy import Connection, delete

from unbraid.questions.speech import is_spoken
from unbraid.storage import bulk
from unbraid.storage.derived.channel import Change, ChannelView
from unbraid.storage.rows import in_channel
from unbraid.storage.tables import activity

_ADD = "(origin, channel, hour) DO UPDATE SET messages = activity.messages + excluded.messages"


def update_activity(channel: ChannelView, changes: list[Change]) -> None:
    added: Counter[int] = Counter()
    for change in changes:
        for stored, step in zip(change, (-1, 1), strict=True):
            if stored and is_spoken(stored.message):
                added[int(stored.message.time.timestamp() // 3600)] += step
    rows = [(*channel.key, hour, count) for hour, count in added.items() if count]
    channel.write(bulk.insert, activity, activity.c.keys(), rows, _ADD)
    if fewer := [hour for hour, count in added.items() if count < 0]:
        emptied = activity.c.hour.between(min(fewer), max(fewer)), activity.c.messages == 0
        here = in_channel(channel.key, activity)
        channel.write(Connection.execute, delete(activity).where(here, *emptied))
