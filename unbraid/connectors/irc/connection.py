"""Wraps the `irc` library's connection, and turns its input into parsed lines."""

import asyncio
import ssl
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from irc.client import NickMask, _rfc_1459_command_regexp
from irc.client_aio import AioConnection, AioReactor
from irc.connection import AioFactory
from irc.message import Tag
from jaraco.stream.buffer import DecodingLineBuffer

#: IRCv3 allows 8,191 bytes of tags and 512 of message.
MAX_LINE = 16_384


class Line(NamedTuple):
    #: A word in upper case, or a three-digit numeric reply.
    command: str
    nick: str
    arguments: list[str]
    tags: dict[str, str]

    def argument(self, index: int) -> str:
        return self.arguments[index] if -len(self.arguments) <= index < len(self.arguments) else ""


def words(text: str) -> list[str]:
    """Split at ASCII spaces alone (RFC 2812, 2.3.1). Other whitespace is part of a word."""
    return [word for word in text.split(" ") if word]


class _Buffer(DecodingLineBuffer):  # type: ignore[misc]
    errors = "replace"  # servers cut long lines in mid-character, and some clients send Latin-1


class Connection(AioConnection):  # type: ignore[misc]
    """Calls `on_line` for each line. An exception disconnects, and is kept in `failure`."""

    buffer_class = _Buffer

    def __init__(self, on_line: Callable[[Line], None]) -> None:
        # CAP must go before NICK and USER, which `connect` sends, or registration will not wait.
        super().__init__(AioReactor(on_connect=lambda *_: self.send("CAP", "LS", "302")))
        self.closed = asyncio.Event()
        self.failure: Exception | None = None
        self.last_heard = monotonic()
        self._on_line = on_line

    async def open(
        self, address: tuple[str, int], tls: ssl.SSLContext | None, nick: str, password: str | None
    ) -> None:
        trailing = password and f":{password}"  # a trailing argument may contain spaces
        await self.connect(*address, nick, trailing, "unbraid", "Unbraid", AioFactory(ssl=tls))

    def send(self, *words: str) -> None:
        if not self.closed.is_set():
            self.send_items(*words)

    def disconnect(self, message: str = "") -> None:
        self.closed.set()
        if transport := getattr(self, "transport", None):
            transport.abort()

    def process_data(self, new_data: bytes) -> None:
        self.last_heard = monotonic()
        try:
            super().process_data(new_data)
            if len(self.buffer) > MAX_LINE:
                raise ConnectionError(f"the server sent a line of over {MAX_LINE:,} bytes")
        except Exception as error:
            self.failure = self.failure or error
            self.disconnect()

    def _process_line(self, line: str) -> None:
        # This uses the library's parser but not its events, which split a message at \x01, fire
        # twice for an ACTION, and raise on a line that lacks an argument.
        if parts := _rfc_1459_command_regexp.match(line):
            tags = {tag["key"]: tag["value"] or "" for tag in Tag.from_group(parts["tags"]) or ()}
            middle, colon, trailing = (parts["argument"] or "").partition(" :")
            arguments = words(middle) + [trailing] * bool(colon)
            nick = NickMask(parts["prefix"] or "").nick
            self._on_line(Line(parts["command"].upper(), nick, arguments, tags))
