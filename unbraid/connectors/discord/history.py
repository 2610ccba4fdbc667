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
from unbraid.connectors.discord.api import Api, Channel, Json, NotFoundError
from unbraid.connectors.discord.translation import Translator, is_privacy_command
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
    #: The ids of privacy commands after `latest` that a catch-up must not run.
    handled: frozenset[int] = frozenset()

    def reach(self, message_id: str) -> "Progress":
        latest = max(self.latest, int(message_id))
        handled = frozenset(number for number in self.handled if number > latest)
        return self._replace(latest=latest, handled=handled)

    def info(self) -> ChannelInfo:
        numbers = self.start, self.latest, *sorted(self.handled)
        return ChannelInfo(self.channel, self.title, " ".join(map(str, numbers)))


class Missed(NamedTuple):
    """What a catch-up has found in one channel, and has not yet stored."""

    server: str
    progress: Progress
    #: The messages that are new or have changed, oldest first.
    records: list[Json]
    deleted: list[int]
    #: The privacy commands to run before the rest is stored.
    commands: list[Json]
    #: The highest id that was read, or 0.
    newest: int


def deletion(channel: str, message_id: str) -> Edit:
    return Edit(channel, message_id, "", LAST_STAMP)


class History:
    def __init__(
        self, settings: DiscordSettings, api: Api, translator: Translator, daemon: Daemon
    ) -> None:
        self._settings, self._api, self._translator = settings, api, translator
        self._inbox, self._stored = daemon.inbox, daemon.stored
        #: The id after which a channel's next catch-up must read, if the look-back is shorter.
        self._reread_after: dict[str, int] = {}

    async def _progress(self, channel: str) -> Progress | None:
        for info in await self._stored.channel_infos():
            if info.channel == channel and info.bookmark:
                start, latest, *handled = map(int, info.bookmark.split())
                return Progress(channel, info.title, start, latest, frozenset(handled))
        return None

    async def mark_handled(self, channel: str, command_id: str) -> None:
        """Keep later catch-ups from running a privacy command that has been run."""
        if progress := await self._progress(channel):
            info = progress._replace(handled=progress.handled | {int(command_id)}).info()
            await self._inbox.put(Delivery(self._settings.origin, channel_infos=[info]))

    async def find_missed(self, channel: str) -> Missed:
        origin, source = self._settings.origin, await self._api.readable(channel)
        progress = bookmark = await self._progress(channel)
        if progress is None:
            start = await self._first_id(source)
            progress = Progress(channel, None, start, start)
        progress = progress._replace(title=f"#{source.name}")
        look_back = timedelta(hours=self._settings.look_back_hours)
        after = time_snowflake(snowflake_time(progress.latest) - look_back)
        after = max(progress.start, min(after, self._reread_after.get(channel, after)))
        if horizon := await self._stored.horizon():  # or retention's deletions would look missed
            after = max(after, time_snowflake(horizon))

        records, beyond = await self._read(source, after, MAX_MISSED)
        await self._api.readable(channel)  # The permission may have gone during the reading.
        if beyond and beyond > progress.latest:
            key = ChannelKey(origin, channel)
            self._inbox.note_gap(Gap(key, None, snowflake_time(beyond), "too much was missed"))
            log.warning("too much was missed", **key._asdict())
            progress = progress._replace(start=beyond)
        stored = await self._stored_after(channel, beyond or after)
        absent = [number for number, each in stored.items() if number not in records and each.text]
        deleted = await self._confirm_deleted(source, absent)
        self._reread_after.pop(channel, None)

        changed = [
            record
            for number, record in sorted(records.items())
            if number not in stored or record.get("edited_timestamp")
        ]
        commands = {
            number: record
            for number, record in records.items()
            if number > progress.latest and number not in progress.handled
            if number not in stored and is_privacy_command(record)
        }
        # A first backfill runs no command, even if it is cut short and continued as a catch-up.
        progress = progress._replace(handled=progress.handled.union(commands))
        to_run = list(commands.values()) if bookmark else []
        newest = max(records, default=0)
        return Missed(str(source.guild.id), progress, changed, deleted, to_run, newest)

    async def store(self, missed: Missed) -> Progress:
        origin, progress, channel = self._settings.origin, missed.progress, missed.progress.channel
        delivery = Delivery(origin, edits=[deletion(channel, str(n)) for n in missed.deleted])
        for record in missed.records:
            await self._translator.add(record, missed.server, channel, delivery)
            progress = progress.reach(record["id"])
            if len(delivery) >= BATCH:
                delivery.channel_infos.append(progress.info())
                await self._inbox.put(delivery)
                delivery = Delivery(origin)
        progress = progress.reach(str(missed.newest))
        delivery.channel_infos.append(progress.info())
        await self._inbox.put(delivery)
        return progress

    async def delete_thread(self, channel: str, thread: str, with_starter: bool) -> bool:
        """Empty a thread's messages. Return False if only a catch-up can find them all.

        A reply to something that is not stored, such as a command, might belong to any thread.
        """
        found, stored = {thread}, await self._stored_after(channel, int(thread))
        unplaced = []
        for number, each in sorted(stored.items()):
            if each.in_thread and each.reply_to in found:
                found.add(each.id)
            elif each.in_thread and (parent := int(each.reply_to or 0)) > int(thread):
                unplaced += [] if parent in stored else [number]
        edits = [deletion(channel, each) for each in found if with_starter or each != thread]
        if edits:
            await self._inbox.put(Delivery(self._settings.origin, edits=edits))
        if unplaced:
            after = unplaced[0] - 1
            self._reread_after[channel] = min(after, self._reread_after.get(channel, after))
        return not unplaced

    async def _confirm_deleted(self, source: Channel, absent: list[int]) -> list[int]:
        """Return the ids that a second reading lacks too, since emptied text cannot be restored.

        History looks empty while the permission is gone, even if it is back by the next check.
        Asking for each message would not do, because we do not store which thread it is in.
        """
        if not absent:
            return []
        records, beyond = await self._read(source, min(absent) - 1, MAX_MISSED)
        await self._api.readable(str(source.id))
        return [number for number in absent if number > beyond and number not in records]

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
            try:
                async for record in self._api.history(place, max(after, beyond)):
                    if (number := int(record["id"])) <= beyond:
                        break
                    records[number] = record
                    heapq.heappush(oldest_first, number)
                    if len(records) > limit:
                        del records[beyond := heapq.heappop(oldest_first)]
            except NotFoundError:  # A thread may have been deleted since it was listed.
                if place == str(source.id):
                    raise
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
