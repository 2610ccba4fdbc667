"""Registers with a server: negotiates capabilities, logs in by SASL PLAIN, and finds a free nick.

https://ircv3.net/specs/extensions/capability-negotiation
https://ircv3.net/specs/extensions/sasl-3.1
"""

import base64
import random
from collections.abc import Callable

from unbraid.connectors.contract import RefusedError
from unbraid.connectors.irc.connection import Line, words

#: The SASL user and password.
Login = tuple[str, str]

_CAPABILITIES = ("server-time", "message-tags", "account-tag", "twitch.tv/tags")
_SASL_CHUNK = 400

_WELCOME, _BAD_NICK, _BAD_PASSWORD, _BANNED, _SASL_DONE = "001", "432", "464", "465", "903"
_NICK_TAKEN = ("433", "436", "437")
_SASL_FAILED = ("902", "904", "905", "906")
#: Twitch refuses a token with one of these notices, and has no numeric for it.
_BAD_TOKEN = ("Login authentication failed", "Improperly formatted auth", "Login unsuccessful")


class Registration:
    def __init__(self, send: Callable[..., None], nick: str, login: Login | None) -> None:
        self.done = False
        self.nick = nick
        #: The nick that we chose because the wanted one was taken, if it was.
        self.substitute: str | None = None
        self._send = send
        self._wanted_nick = nick
        self._login = login
        self._authenticated = False
        self._offered: set[str] = set()

    def handle(self, line: Line) -> None:
        if line.command == "CAP":
            self._negotiate(line)
        elif line.command == "AUTHENTICATE" and self._login:
            self._authenticate(*self._login)
        elif line.command == _SASL_DONE:
            self._authenticated = True
            self._send("CAP", "END")
        elif line.command in _SASL_FAILED:
            raise RefusedError("SASL authentication failed; check sasl_user and its password")
        elif line.command in _NICK_TAKEN:
            # The numbered nick is short enough for any server (RFC 2812 allows 9 characters).
            first_try = self.nick == self._wanted_nick
            stem = self._wanted_nick
            self.nick = f"{stem}_" if first_try else f"{stem[:5]}{random.randrange(10_000)}"
            self.substitute = self.nick
            self._send("NICK", self.nick)
        elif line.command == _BAD_NICK:
            if self.nick != f"{self._wanted_nick}_":
                raise RefusedError(f"the server does not allow the nick {self.nick}")
            self.handle(line._replace(command=_NICK_TAKEN[0]))  # the _ made it too long
        elif line.command == _BAD_PASSWORD:
            raise RefusedError("the server password is missing or wrong; see server_password_env")
        elif line.command == "NOTICE" and line.argument(1) in _BAD_TOKEN:
            raise RefusedError(f"{line.argument(1)}; check the token in server_password_env")
        elif line.command == _BANNED:
            raise RefusedError(f"banned from the server: {line.argument(-1)!r}")
        elif line.command == _WELCOME:
            if self._login and not self._authenticated:
                raise RefusedError("the server does not offer SASL")
            self.nick, self.done = line.argument(0), True

    def _negotiate(self, line: Line) -> None:
        reply = line.argument(1)
        if reply == "LS":
            self._offered |= {offer.partition("=")[0] for offer in words(line.argument(-1))}
            if line.argument(2) != "*":  # * means that the list continues on another line
                self._request_capabilities()
        elif reply == "ACK" and self._login:
            self._send("AUTHENTICATE", "PLAIN")
        elif reply in ("ACK", "NAK"):
            self._send("CAP", "END")

    def _request_capabilities(self) -> None:
        wanted = [name for name in _CAPABILITIES if name in self._offered]
        if self._login:
            if "sasl" not in self._offered:
                raise RefusedError("the server does not offer SASL")
            wanted.append("sasl")
        self._send("CAP", *(("REQ", ":" + " ".join(wanted)) if wanted else ("END",)))

    def _authenticate(self, user: str, password: str) -> None:
        response = base64.b64encode(f"\0{user}\0{password}".encode()).decode()
        # If the last chunk is a full one, "+" follows it to mark the end.
        for start in range(0, len(response) + 1, _SASL_CHUNK):
            self._send("AUTHENTICATE", response[start : start + _SASL_CHUNK] or "+")
