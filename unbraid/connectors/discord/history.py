"""Catches up on a channel, by comparing its history and that of its threads with what is stored.

Discord's ids rise with time, across all channels, so one id can stand for a moment.
"""

import heapq
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import structlog
from discord import ForumChannel
from discord.utils import snowflake_time, time_snowflake

from unbraid.connectors.contract import Daemon
from unbraid.connectors.discord import DiscordSettings
from unbraid.connectors.discord.api import Api, Channel, Json
from unbraid.connectors.discord.translation import Translator
from unbraid.core.delivery import LAST_STAMP, ChannelInfo, Delivery, Edit, Gap
from unbraid.core.message import ChannelKey, Message

#: If a catch-up finds more messages than this, the older ones are recorded as a gap.
MAX_MISSED = 50_000
BATCH = 500

log = structlog.get_logger()


class Progress(NamedTuple):
    """A channel is recorded from just after the id `start`, and was last heard at `latest`."""

    channel: str
    title: str | None
    start: int
    latest: int

    def reach(self, message_id: str) -> "Progress":
        return self._replace(latest=max(self.latest, int(message_id)))

    def info(self) -> ChannelInfo:
        return ChannelInfo(self.channel, self.title, f"{self.start} {self.latest}")


def deletion(channel: str, message_id: str) -> Edit:
    return Edit(channel, message_id, "", LAST_STAMP)


class History:
    def __init__(
        self, settings: DiscordSettings, api: Api, translator: Translator, daemon: Daemon
    ) -> None:
        self._settings, self._api, self._translator = settings, api, translator
        self._inbox, self._stored = daemon.inbox, daemon.stored

    async def _progress(self, channel: str) -> Progress | None:
        for info in await self._stored.channel_infos():
            if info.channel == channel and info.bookmark:
                return Progress(channel, info.title, *map(int, info.bookmark.split()))
        return None

    async def catch_up(self, channel: str) -> Progress:
        """Store, oldest first, the messages that are new or have changed."""
        origin, source = self._settings.origin, await self._api.readable(channel)
        if not (progress := await self._progress(channel)):
            start = await self._first_id(source)
            progress = Progress(channel, None, start, start)
        progress = progress._replace(title=f"#{source.name}")
        look_back = timedelta(hours=self._settings.look_back_hours)
        after = max(progress.start, time_snowflake(snowflake_time(progress.latest) - look_back))
        if horizon := await self._stored.horizon():  # or retention's deletions would look missed
            after = max(after, time_snowflake(horizon))

        records, beyond = await self._read(source, after, MAX_MISSED)
        if beyond and beyond > progress.latest:
            key = ChannelKey(origin, channel)
            self._inbox.note_gap(Gap(key, None, snowflake_time(beyond), "too much was missed"))
            log.warning("too much was missed", **key._asdict())
            progress = progress._replace(start=beyond)
        stored = await self._stored_after(channel, beyond or after)
        deleted = (each for number, each in stored.items() if number not in records and each.text)
        delivery = Delivery(origin, edits=[deletion(channel, each.id) for each in deleted])
        for number, record in sorted(records.items()):
            if number not in stored or record.get("edited_timestamp"):
                await self._translator.add(record, str(source.guild.id), channel, delivery)
            progress = progress.reach(record["id"])
            if len(delivery) >= BATCH:
                delivery.channel_infos.append(progress.info())
                await self._inbox.put(delivery)
                delivery = Delivery(origin)
        delivery.channel_infos.append(progress.info())
        await self._inbox.put(delivery)
        return progress

    async def stored_in_thread(self, channel: str, thread: str) -> set[str]:
        """Return the ids of a thread's messages, without the message from which it began."""
        found = {thread}
        for _, each in sorted((await self._stored_after(channel, int(thread))).items()):
            if each.in_thread and each.reply_to in found:
                found.add(each.id)
        return found - {thread}

    async def _first_id(self, source: Channel) -> int:
        """Start after the end of an import, or else just before the last `backfill` messages."""
        now = datetime.now(UTC)
        periods = [max(time_snowflake(now - timedelta(days=4**n)), 0) for n in range(8)]
        for after in periods:  # These grow, so that a long import is not read whole.
            if stored := await self._stored_after(str(source.id), after):
                return max(stored)
        for after in periods:  # Likewise, a forum's old posts are not all asked for.
            if beyond := (await self._read(source, after, self._settings.backfill))[1]:
                return beyond
        return 0

    async def _read(self, source: Channel, after: int, limit: int) -> tuple[dict[int, Json], int]:
        """Return the latest `limit` messages by id, and the highest id that was left out, or 0."""
        records: dict[int, Json] = {}
        oldest_first: list[int] = []
        beyond = 0
        async for place in self._places(source, after):
            async for record in self._api.history(place, max(after, beyond)):
                if (number := int(record["id"])) <= beyond:
                    break
                records[number] = record
                heapq.heappush(oldest_first, number)
                if len(records) > limit:
                    del records[beyond := heapq.heappop(oldest_first)]
        return records, beyond

    async def _places(self, source: Channel, after: int) -> AsyncIterator[str]:
        if not isinstance(source, ForumChannel):  # A forum has nothing but threads.
            yield str(source.id)
        for thread in dict.fromkeys(await self._api.threads(source, after)):
            yield thread

    async def _stored_after(self, channel: str, after: int) -> dict[int, Message]:
        """Return the stored messages with ids above `after`.

        The database sorts ids as text, so those of each length are asked for separately.
        """
        found = {}
        newest = time_snowflake(datetime.now(UTC) + timedelta(days=1))
        for digits in range(max(len(str(after + 1)), 17), len(str(newest)) + 1):
            low, high = max(after + 1, 10 ** (digits - 1)), min(newest, 10**digits - 1)
            for each in await self._stored.between(channel, str(low), str(high)):
                if len(each.id) == digits and each.id.isdecimal():
                    found[int(each.id)] = each
        return found
