"""Runs a Slack connection. A channel's live events wait until its history has been stored."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import structlog

from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.slack import SlackSettings
from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.connectors.slack.commands import CommandHandler, as_text
from unbraid.connectors.slack.history import History
from unbraid.connectors.slack.socket import listening
from unbraid.connectors.slack.translation import Translator
from unbraid.core.delivery import Delivery, Gap
from unbraid.core.message import ChannelKey, Message

#: Slack cannot be paused. If more events than this wait, we disconnect and catch up from history.
MAX_WAITING_EVENTS = 5000
#: In seconds. Events can stop with no notice, so we compare with history this often.
_CHECK_INTERVAL = 300.0
#: In seconds. Slack reports its rate limit once for each minute in which it drops events.
_LIMITED_PERIOD = 65.0

log = structlog.get_logger()


class SlackConnector(Connector):
    def __init__(self, settings: SlackSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._bot = Api(settings.api_url, settings.bot_token_env, "xoxb-")
        self._app = Api(settings.api_url, settings.app_token_env, "xapp-")
        self._session: _Session | None = None

    def is_connected(self) -> bool:
        return self._session is not None

    def is_listening(self, channel: str) -> bool:
        return self._session is not None and self._session.is_listening(channel)

    async def tell(self, asked: Message, lines: list[str]) -> None:
        if asked.account:
            to = {"channel": asked.channel, "user": asked.account}
            await self._bot.call("chat.postEphemeral", **to, text=as_text(lines), mrkdwn="false")

    async def check(self) -> str:
        team = (await self._bot.call("auth.test")).get("team")
        await self._app.call("apps.connections.open")  # an unused socket URL takes no events
        titles = await self._bot.channels()
        for channel in list(titles)[:1]:
            await self._bot.call("conversations.history", channel=channel, limit=1)
        return f"{team}, in {', '.join(titles.values()) or 'no channel yet; invite the app to one'}"

    async def run(self, daemon: Daemon) -> None:
        identity = await self._bot.call("auth.test")
        session = _Session(self._settings, self._bot, identity.get("user_id"), daemon)
        commands = CommandHandler(self.origin, self._bot, daemon.answer)
        handlers = session.handle_event, commands.submit, session.on_disconnect, session.on_missing
        try:
            async with listening(self._bot, self._app, identity.get("team_id"), *handlers):
                self.was_accepted, self._session = True, session
                log.info("connected", origin=self.origin)
                await session.run()
        finally:
            self._session = None
            session.close()


class _Session:
    def __init__(
        self, settings: SlackSettings, api: Api, our_user: str | None, daemon: Daemon
    ) -> None:
        self._our_user = our_user
        self._origin = settings.origin
        self._api = api
        self._inbox, self._stored = daemon.inbox, daemon.stored
        self._translator = Translator(settings.origin, api)
        self._history = History(settings, api, self._translator, daemon)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._caught_up: set[str] = set()
        self._titles: dict[str, str] = {}
        self._is_missing_events = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    def is_listening(self, channel: str) -> bool:
        return channel in self._caught_up and not self._locks[channel].locked()

    async def run(self) -> None:
        self._track(asyncio.create_task(self._keep_up()))
        raise await asyncio.shield(self._failure)

    async def handle_event(self, event: Json) -> None:
        if len(self._tasks) >= MAX_WAITING_EVENTS:
            self._fail(ConnectionError(f"over {MAX_WAITING_EVENTS:,} events were waiting"))
        if self._failure.done():
            raise ConnectionError("the event was not stored, so it must not be acknowledged")
        if event["type"] == "user_change":
            self._translator.forget_name(event["user"]["id"])
        elif event.get("channel_type") not in ("im", "mpim") and event.get("channel"):
            await self._track(asyncio.create_task(self._store(event)))

    def on_disconnect(self) -> None:
        self._fail(ConnectionError("the connection was closed, or Slack asked for a new one"))

    def on_missing(self, reason: str) -> None:
        log.warning("events are missing", origin=self._origin, reason=reason)
        self._caught_up.clear()
        self._is_missing_events.set()

    def close(self) -> None:
        self.on_disconnect()
        for task in self._tasks:
            task.cancel()

    async def _store(self, event: Json) -> None:
        channel = event["channel"]
        async with self._locked(channel):
            if event.get("subtype") == "channel_join" and event.get("user") == self._our_user:
                self._caught_up.discard(channel)  # the app may have missed messages
            if not await self._catch_up(channel):
                key = ChannelKey(self._origin, channel)
                self._inbox.note_gap(Gap(key, None, datetime.now(UTC), "history was refused"))
                self._caught_up.add(channel)
            delivery = Delivery(self._origin)
            await self._translator.add_event(event, delivery)
            await self._inbox.put(delivery)

    async def _keep_up(self) -> None:
        """Catch up now, and again whenever events prove to be missing."""
        await self._catch_up_all()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_missing_events.wait(), _CHECK_INTERVAL)
            if self._is_missing_events.is_set():
                self._is_missing_events.clear()
                await asyncio.sleep(_LIMITED_PERIOD)
            elif await self._history.has_unstored(set(self._caught_up)):
                reason = "the app's events may be disabled, or shared with another daemon"
                log.warning("events are missing", origin=self._origin, reason=reason)
            else:
                continue
            await self._catch_up_all(again=True)

    async def _catch_up_all(self, again: bool = False) -> None:
        await self._list_channels()
        known = [info.channel for info in await self._stored.channel_infos()]
        for channel in dict.fromkeys([*self._titles, *known]):
            async with self._locked(channel):
                if again:
                    self._caught_up.discard(channel)
                await self._catch_up(channel)
        log.info("caught up", origin=self._origin, channels=len(self._caught_up))

    async def _catch_up(self, channel: str) -> bool:
        """Return False if Slack refuses, as it does once the app is removed from the channel."""
        if channel in self._caught_up:
            return True
        if channel not in self._titles:
            await self._list_channels()
        known = {info.channel: info for info in await self._stored.channel_infos()}.get(channel)
        title = self._titles.get(channel) or (known.title if known else None)
        try:
            await self._history.catch_up(channel, title, known.bookmark if known else None)
        except DeniedError as error:
            log.warning("cannot catch up", origin=self._origin, channel=channel, reason=str(error))
            return False
        self._caught_up.add(channel)
        return True

    @asynccontextmanager
    async def _locked(self, channel: str) -> AsyncIterator[None]:
        """Lock a channel, to keep its events in order. A failure cancels all waiting events."""
        async with self._locks[channel]:
            try:
                yield
            except Exception as error:
                self._fail(error)  # before the next event gets the lock
                raise

    async def _list_channels(self) -> None:
        try:
            self._titles = await self._api.channels()
        except DeniedError as error:
            log.warning("cannot list channels", origin=self._origin, reason=str(error))

    def _track(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        def done(_: object) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._fail(error)

        self._tasks.add(task)
        task.add_done_callback(done)
        return task

    def _fail(self, error: Exception) -> None:
        if not self._failure.done():
            self._failure.set_result(error)
            self.close()
