"""Runs an IRC connection: it registers, joins channels, detects a dead connection, and quits."""

import asyncio
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import monotonic

import structlog

from unbraid.config.table import secret
from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.channels import Channels
from unbraid.connectors.irc.commands import CommandHandler
from unbraid.connectors.irc.connection import Connection, Line
from unbraid.connectors.irc.listener import Listener
from unbraid.connectors.irc.registration import Login, Registration
from unbraid.connectors.tls import tls_context, untrusted
from unbraid.core.errors import InputError
from unbraid.core.message import Message

_CONNECT_TIMEOUT = 30.0
_REGISTER_TIMEOUT = 90.0
_QUIT_TIMEOUT = 3.0
_JOIN_INTERVAL = 2.0  # servers allow about a line every 2 s, after a burst of 5
_TICK = 0.2

log = structlog.get_logger()


class IrcConnector(Connector):
    def __init__(self, settings: IrcSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._tls = tls_context(settings)
        password, user = settings.server_password_env, settings.sasl_user
        self._password = _one_line_secret(password, 400) if password else None
        self._login = (user, secret(settings.sasl_password_env)) if user else None
        if (self._password or self._login) and not self._tls:
            log.warning("a password will be sent without TLS", origin=self.origin)
        keys = {name.lower(): _channel_key(each) for name, each in settings.channel_key_env.items()}
        self._channels = Channels({name: keys.get(name.lower()) for name in settings.channels})
        self._names = {name.lower(): name for name in settings.channels}
        self._session: _Session | None = None

    def is_connected(self) -> bool:
        return self._session is not None and self._session.registration.done

    def is_listening(self, channel: str) -> bool:
        state = self._channels.get(self._names.get(channel, channel))
        return state is not None and state.joined

    async def tell(self, asked: Message, lines: list[str]) -> None:
        if self._session and self._session.commands:
            self._session.commands.tell(asked, lines)

    async def run(self, daemon: Daemon) -> None:
        session = self._session = _Session(self._settings, self._login, self._channels, daemon)
        try:
            await self._open(session.connection)
            await session.run()
        except asyncio.CancelledError:
            await session.quit()
            raise
        finally:
            session.close()
            self._session = None
            self.was_accepted |= session.registration.done
            silence = timedelta(seconds=monotonic() - session.connection.last_heard)
            self._channels.disconnected(datetime.now(UTC) - silence)

    async def check(self) -> str:
        session = _Session(self._settings, self._login, Channels({}), None)
        try:
            await self._open(session.connection)
            await session.run()
            await session.quit()
        finally:
            session.close()
        return f"registered as {session.registration.nick}"

    async def _open(self, connection: Connection) -> None:
        host, port = address = self._settings.address
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                await connection.open(address, self._tls, self._settings.nick, self._password)
        except ssl.SSLCertVerificationError as error:
            raise untrusted(host, error) from None
        except OSError as error:
            may_not_be_tls = self._tls and isinstance(error, ssl.SSLError | TimeoutError)
            hint = "; is it a TLS port?" if may_not_be_tls else ""
            reason = str(error) or "no answer"
            raise ConnectionError(f"cannot reach {host}:{port}: {reason}{hint}") from None


class _Session:
    """One connection. Without a daemon, as in `check`, the session ends once it has registered."""

    def __init__(
        self, settings: IrcSettings, login: Login | None, channels: Channels, daemon: Daemon | None
    ) -> None:
        self.connection = Connection(self._handle)
        self._settings = settings
        self._channels = channels
        self._daemon = daemon
        self.registration = Registration(self.connection.send, settings.nick, login)
        self.commands: CommandHandler | None = None
        self._listener: Listener | None = None
        self._answering: asyncio.Task[None] | None = None
        self._close_reason = "the server closed the connection"

    async def run(self) -> None:
        connection, interval = self.connection, self._settings.ping_interval
        opened = last_ping = monotonic()
        last_join = opened - _JOIN_INTERVAL
        while not connection.closed.is_set():
            now = monotonic()
            if self._daemon is None and self.registration.done:
                return
            if self._answering and self._answering.done():
                self._answering.result()
            if self._listener is None:
                if now - opened > _REGISTER_TIMEOUT:
                    raise ConnectionError("the server did not complete our registration")
            elif now - last_ping > interval:
                if connection.last_heard < last_ping:
                    raise ConnectionError(f"no answer to a ping in {interval:g} s")
                last_ping = now
                connection.send("PING", "unbraid")
                if self._listener.has_lost_nick():  # it may be free by now
                    connection.send("NICK", self._settings.nick)
            elif now - last_join >= _JOIN_INTERVAL and (arguments := self._channels.next_join(now)):
                last_join = now
                connection.send("JOIN", *arguments)
            await self._wait_for_close(min(_TICK, interval / 4))
        raise connection.failure or ConnectionError(self._close_reason)

    async def quit(self) -> None:
        """Send QUIT and read until the server disconnects, so that no message in flight is lost."""
        if self.registration.done:
            self.connection.send("QUIT")
            await self._wait_for_close(_QUIT_TIMEOUT)

    def close(self) -> None:
        self.connection.disconnect()
        if self._answering:
            self._answering.cancel()

    async def _wait_for_close(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.connection.closed.wait()

    def _handle(self, line: Line) -> None:
        if line.command == "PING":
            self.connection.send("PONG", ":" + line.argument(0)[:100].replace("\r", ""))
        elif line.command == "ERROR":
            self._close_reason = f"the server closed the connection: {line.argument(0)!r}"
        elif self._listener:
            self._listener.handle(line)
        elif not self.registration.done:
            self.registration.handle(line)
            if self.registration.done and self._daemon is not None:
                nick, substitute = self.registration.nick, self.registration.substitute
                self.commands = commands = CommandHandler(
                    self._settings, self._channels, self._daemon.answer, self.connection.send
                )
                self._answering = asyncio.create_task(commands.run())
                self._listener = Listener(
                    self._settings, nick, self._channels, self._daemon.inbox, commands, substitute
                )
                log.info("connected", origin=self._settings.origin, nick=nick)


def _one_line_secret(variable: str, max_bytes: int) -> str:
    value = secret(variable)
    if not value.isprintable() or len(value.encode()) > max_bytes:
        raise InputError(f"{variable} must be one line of at most {max_bytes} bytes")
    return value


def _channel_key(variable: str) -> str:
    key = _one_line_secret(variable, 50)
    if " " in key or "," in key:
        raise InputError(f"{variable}: a channel's key cannot contain a space or a comma")
    return key
