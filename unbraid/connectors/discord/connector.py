"""Runs a Discord connection. Events wait in one queue until history has been stored."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime

import structlog

from unbraid.config.table import secret
from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.discord import DiscordSettings
from unbraid.connectors.discord.api import (
    DISCONNECTED,
    PUBLIC_THREADS,
    Api,
    DeniedError,
    Json,
    NoHistoryError,
)
from unbraid.connectors.discord.commands import CommandHandler, send_privately
from unbraid.connectors.discord.history import BATCH, History, Missed, Progress, deletion
from unbraid.connectors.discord.translation import Translator, command_in, is_privacy_command
from unbraid.core.delivery import Delivery, Gap
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Message

#: Discord cannot be paused. If more events than this wait, we disconnect and catch up from history.
MAX_WAITING_EVENTS = 10_000
_MAX_CACHED_CHANNELS = 50_000
_FORUMS = (15, 16)
#: After these events, the bot may be able to read what it could not, or the other way round.
_ACCESS_EVENTS = ("GUILD_DELETE", "GUILD_ROLE_UPDATE", "GUILD_ROLE_DELETE", "GUILD_MEMBER_UPDATE")

log = structlog.get_logger()


class DiscordConnector(Connector):
    def __init__(self, settings: DiscordSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._token = secret(settings.token_env).strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError(f"{settings.token_env} has characters that no token has")
        self._session: _Session | None = None

    def is_connected(self) -> bool:
        return self._session is not None and self._session.is_connected

    def is_listening(self, channel: str) -> bool:
        return self._session is not None and self._session.is_listening(channel)

    async def tell(self, asked: Message, lines: list[str]) -> None:
        if asked.account and self._session:
            await send_privately(self._session.api, asked.account, lines)

    async def check(self) -> str:
        api, titles, faults = Api(self._settings), [], []
        async with api.logged_in(self._token):
            for channel in dict.fromkeys(self._settings.channels):
                try:
                    titles.append(f"#{(await api.readable(channel)).name}")
                except DeniedError as error:
                    faults.append(str(error))
            if faults:
                raise DeniedError(". Also, ".join(faults))
            return f"{api.user}, in {', '.join(titles)}"

    async def run(self, daemon: Daemon) -> None:
        api = Api(self._settings)
        async with api.logged_in(self._token):
            self.was_accepted = True
            self._session = session = _Session(self._settings, api, daemon)
            tasks = [asyncio.create_task(job) for job in (api.listen(session.hear), session.run())]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()
            finally:
                self._session = None
                session.commands.close()
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)


class _Session:
    def __init__(self, settings: DiscordSettings, api: Api, daemon: Daemon) -> None:
        self.api, self.is_connected = api, False
        self._origin, self._channels = settings.origin, dict.fromkeys(settings.channels)
        self._inbox = daemon.inbox
        self._translator = Translator(settings.origin, api)
        self._history = History(settings, api, self._translator, daemon)
        #: The server of each channel that is recorded.
        self._servers: dict[str, str] = {}
        self.commands = CommandHandler(settings.origin, api, daemon.answer, self._servers)
        #: For each channel or thread, the channel that it is stored under, if any.
        self._parents: dict[str, str | None] = {}
        self._forums: set[str] = set()
        #: The channels that have caught up.
        self._progress: dict[str, Progress] = {}
        #: The channels whose history was refused, and that we have heard ever since their gap.
        self._live_only: set[str] = set()
        self._stale: set[str] = set()
        self._events = asyncio.Queue[tuple[str, Json]]()
        self._delivery = Delivery(settings.origin)
        self._advanced: dict[str, Progress] = {}
        self._is_idle = False

    def is_listening(self, channel: str) -> bool:
        is_current = self.is_connected and self._is_idle and self._events.empty()
        return is_current and self._is_recording(channel)

    def _is_recording(self, channel: str) -> bool:
        return channel in self._progress or channel in self._live_only

    def hear(self, name: str, event: Json) -> None:
        if name in ("READY", "RESUMED"):
            self.is_connected = True
            log.info("connected" if name == "READY" else "resumed", origin=self._origin)
        elif name == DISCONNECTED:
            self.is_connected = False
        if self._events.qsize() >= MAX_WAITING_EVENTS:
            raise ConnectionError(f"over {MAX_WAITING_EVENTS:,} events were waiting")
        self._events.put_nowait((name, event))

    async def run(self) -> None:
        while True:
            name, event = await self._events.get()
            self._is_idle = False
            await self._handle(name, event)
            if self._events.empty() or len(self._delivery) >= BATCH:
                await self._commit()
            if self._events.empty():  # Changes to roles come in bursts, which one catch-up serves.
                await self._catch_up(*self._stale)
            self._is_idle = True

    async def _handle(self, name: str, event: Json) -> None:
        if name == "READY":  # This is a new session, and Discord resends nothing to it.
            self._progress.clear()
            self._live_only.clear()
            await self._catch_up(*self._channels)
            log.info("caught up", origin=self._origin, channels=len(self._progress))
        elif name == "GUILD_CREATE":  # The server is back from an outage, or has added the bot.
            self._mark_stale(each for each in self._channels if each not in self._progress)
        elif name == "CHANNEL_UPDATE" and event["id"] in self._channels:
            self._mark_stale([event["id"]])
        elif name in _ACCESS_EVENTS:
            server = event.get("guild_id") or event["id"]
            channels = [c for c in self._channels if self._servers.get(c, server) == server]
            self._mark_stale(channels)
            if name == "GUILD_DELETE":  # Nothing is heard from the server until it is back.
                self._live_only.difference_update(channels)
        elif name == "THREAD_DELETE":
            if (channel := event["parent_id"]) in self._channels:
                await self._commit()
                is_post = channel in self._forums
                if not await self._history.delete_thread(channel, event["id"], is_post):
                    self._mark_stale([channel])
        elif "guild_id" not in event:
            if name == "MESSAGE_CREATE":
                await self._commit()
                await self.commands.submit(event, None)
        elif name.startswith("MESSAGE_") and (channel := await self._parent(event["channel_id"])):
            await self._handle_message(name, event, channel)

    async def _handle_message(self, name: str, event: Json, channel: str) -> None:
        if channel in self._stale or not self._is_recording(channel):
            await self._catch_up(channel)
        if not self._is_recording(channel):
            key, now = ChannelKey(self._origin, channel), datetime.now(UTC)
            self._inbox.note_gap(Gap(key, None, now, "history was refused"))
            self._live_only.add(channel)
        server, delivery = event["guild_id"], self._delivery
        if name in ("MESSAGE_DELETE", "MESSAGE_DELETE_BULK"):
            delivery.edits += [
                deletion(channel, each) for each in event.get("ids") or [event["id"]]
            ]
        elif name == "MESSAGE_UPDATE" and event.get("edited_timestamp"):  # not a link's preview
            await self._translator.add(event, server, channel, delivery, only_edit=True)
        elif name == "MESSAGE_CREATE":
            await self._translator.add(event, server, channel, delivery)
            if command_in(event):
                await self._run_command(event, channel)
            if progress := self._progress.get(channel):
                self._progress[channel] = self._advanced[channel] = progress.reach(event["id"])

    async def _run_command(self, record: Json, channel: str) -> None:
        """Call this before the bookmark passes the command, so that a crash cannot lose it."""
        await self._commit()  # The answer must take account of what was said before.
        await self.commands.submit(record, channel)
        if is_privacy_command(record):
            await self._history.mark_handled(channel, record["id"])

    def _mark_stale(self, channels: Iterable[str]) -> None:
        for channel in channels:
            self._progress.pop(channel, None)
            self._stale.add(channel)

    async def _catch_up(self, *channels: str) -> None:
        """A channel that Discord refuses is tried again when its next event comes."""
        await self._commit()
        # Privacy commands run in order of time across channels, so their channels are stored last.
        held: dict[str, Missed] = {}
        for channel in channels:
            self._stale.discard(channel)
            missed = await self._find_missed(channel)
            if missed and missed.commands:
                held[channel] = missed
            elif missed:
                self._progress[channel] = await self._history.store(missed)
        commands = [(record, channel) for channel in held for record in held[channel].commands]
        for record, channel in sorted(commands, key=lambda each: int(each[0]["id"])):
            await self._run_command(record, channel)
        for channel, missed in held.items():
            self._progress[channel] = await self._history.store(missed)

    async def _find_missed(self, channel: str) -> Missed | None:
        await self._look_up(channel)
        try:
            missed = await self._history.find_missed(channel)
        except DeniedError as error:
            log.warning("cannot catch up", origin=self._origin, channel=channel, reason=str(error))
            if not isinstance(error, NoHistoryError):  # New messages are not heard either.
                self._live_only.discard(channel)
            return None
        self._live_only.discard(channel)
        return missed

    async def _parent(self, place: str) -> str | None:
        """Return the recorded channel that a channel is, or that a public thread belongs to."""
        await self._look_up(place)
        return self._parents.get(place)

    async def _look_up(self, place: str) -> None:
        """Learn the parent and the server of a channel or a thread, and whether it is a forum."""
        if place in self._parents:
            return
        if len(self._parents) >= _MAX_CACHED_CHANNELS:
            self._parents.clear()
        try:
            found = await self.api.describe(place)
        except DeniedError:  # It has been deleted, or hidden from the bot.
            return
        channel = found["parent_id"] if found["type"] in PUBLIC_THREADS else place
        is_private = channel == place and ("thread_metadata" in found or "guild_id" not in found)
        self._parents[place] = channel if channel in self._channels and not is_private else None
        if self._parents[place]:
            self._servers[channel] = found["guild_id"]
        if found["type"] in _FORUMS:
            self._forums.add(place)

    async def _commit(self) -> None:
        delivery, self._delivery = self._delivery, Delivery(self._origin)
        delivery.channel_infos = [each.info() for each in self._advanced.values()]
        self._advanced.clear()
        if delivery:
            await self._inbox.put(delivery)
