"""The life of a connection: register, join, notice when the link is dead, and leave cleanly."""

import asyncio
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import monotonic

import structlog

from unbraid.config.table import secret
from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.commands import CommandHandler
from unbraid.connectors.irc.connection import Connection, Line
from unbraid.connectors.irc.listener import Listener
from unbraid.connectors.irc.registration import Registration
from unbraid.connectors.irc.rooms import Rooms
from unbraid.connectors.tls import tls_context, untrusted
from unbraid.core.errors import InputError

_CONNECT_TIMEOUT = 30.0
_REGISTER_TIMEOUT = 90.0
_QUIT_TIMEOUT = 3.0
_JOIN_PACE = 2.0  # servers allow about a line every 2 s, after a burst of 5
_TICK = 0.2

log = structlog.get_logger()


class IrcConnector(Connector):
    def __init__(self, settings: IrcSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._tls = tls_context(settings)
        password, user = settings.server_password_env, settings.sasl_user
        self._password = _one_line_secret(password, 400) if password else None
        self._account = (user, secret(settings.sasl_password_env)) if user else None
        if (self._password or self._account) and not self._tls:
            log.warning("a password will be sent without TLS", origin=self.origin)
        keys = {name.lower(): _channel_key(each) for name, each in settings.channel_key_env.items()}
        self._rooms = Rooms({name: keys.get(name.lower()) for name in settings.channels})
        self._names = {name.lower(): name for name in settings.channels}
        self._session: _Session | None = None

    def is_connected(self) -> bool:
        return self._session is not None and self._session.registration.done

    def is_listening(self, channel: str) -> bool:
        room = self._rooms.get(self._names.get(channel, channel))
        return room is not None and room.joined

    async def run(self, daemon: Daemon) -> None:
        session = self._session = _Session(self._settings, self._account, self._rooms, daemon)
        try:
            await self._open(session.connection)
            await session.keep_up()
        except asyncio.CancelledError:
            await session.quit()
            raise
        finally:
            session.close()
            self._session = None
            self.was_accepted |= session.registration.done
            silence = timedelta(seconds=monotonic() - session.connection.last_heard)
            self._rooms.disconnected(datetime.now(UTC) - silence)

    async def check(self) -> str:
        session = _Session(self._settings, self._account, Rooms({}), None)
        try:
            await self._open(session.connection)
            await session.keep_up()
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
            stalled = self._tls and isinstance(error, ssl.SSLError | TimeoutError)
            hint = "; is it a TLS port?" if stalled else ""
            reason = str(error) or "no answer"
            raise ConnectionError(f"cannot reach {host}:{port}: {reason}{hint}") from None


class _Session:
    """With no daemon, it goes no further than the welcome."""

    def __init__(
        self,
        settings: IrcSettings,
        account: tuple[str, str] | None,
        rooms: Rooms,
        daemon: Daemon | None,
    ) -> None:
        self.connection = Connection(self._take)
        self._settings = settings
        self._rooms = rooms
        self._daemon = daemon
        self.registration = Registration(self.connection.send, settings.nick, account)
        self._listener: Listener | None = None
        self._answering: asyncio.Task[None] | None = None
        self._farewell = "the server closed the connection"

    async def keep_up(self) -> None:
        connection, interval = self.connection, self._settings.ping_interval
        opened = last_ping = monotonic()
        last_join = opened - _JOIN_PACE
        while not connection.closed.is_set():
            now = monotonic()
            if self._daemon is None and self.registration.done:
                return
            if self._answering and self._answering.done():
                self._answering.result()
            if self._listener is None:
                if now - opened > _REGISTER_TIMEOUT:
                    raise ConnectionError("the server did not welcome us")
            elif now - last_ping > interval:
                if connection.last_heard < last_ping:
                    raise ConnectionError(f"no answer to a ping in {interval:g} s")
                last_ping = now
                connection.send("PING", "unbraid")
                if self._listener.nick != self._settings.nick:  # it may be free by now
                    connection.send("NICK", self._settings.nick)
            elif now - last_join >= _JOIN_PACE and (channels := self._rooms.next_join(now)):
                last_join = now
                connection.send("JOIN", *channels)
            await self._wait_for_close(min(_TICK, interval / 4))
        raise connection.failure or ConnectionError(self._farewell)

    async def quit(self) -> None:
        """Read on until the server hangs up, as all that it sent before was said in our hearing."""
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

    def _take(self, line: Line) -> None:
        if line.command == "PING":
            self.connection.send("PONG", ":" + line.argument(0)[:100].replace("\r", ""))
        elif line.command == "ERROR":
            self._farewell = f"the server closed the connection: {line.argument(0)!r}"
        elif self._listener:
            self._listener.take(line)
        elif not self.registration.done:
            self.registration.take(line)
            if self.registration.done and self._daemon is not None:
                origin, nick = self._settings.origin, self.registration.nick
                commands = CommandHandler(
                    self._settings, self._rooms, self._daemon.answer, self.connection.send
                )
                self._answering = asyncio.create_task(commands.run())
                self._listener = Listener(
                    self._settings, nick, self._rooms, self._daemon.inbox, commands
                )
                log.info("connected", origin=origin, nick=nick)


def _one_line_secret(variable: str, longest: int) -> str:
    value = secret(variable)
    if not value.isprintable() or len(value.encode()) > longest:
        raise InputError(f"{variable} must be one line of at most {longest} bytes")
    return value


def _channel_key(variable: str) -> str:
    key = _one_line_secret(variable, 50)
    if " " in key or "," in key:
        raise InputError(f"{variable}: a channel's key cannot hold a space or a comma")
    return key
