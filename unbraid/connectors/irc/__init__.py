"""The IRC connector and its settings. It uses the IRCv3 tags for times, ids and replies."""

from typing import Annotated, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, ValidationError, model_validator

from unbraid.config.table import Host, explain, like
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import Connector
from unbraid.connectors.tls import TlsSettings
from unbraid.core.errors import InputError

_Channel = Annotated[
    str,
    like(r"[#&+!][^\x00-\x20,]{0,63}", "is not a channel: # and a name, with no space or comma"),
]
_Nick = Annotated[str, like(r"[^\W\d][\w\[\]\\`^{|}-]{0,49}", "is not a valid nick")]


@CONNECTORS.register("irc")
class IrcSettings(TlsSettings):
    host: Host
    port: int | None = Field(None, ge=1, le=65535)
    tls: bool = True
    nick: _Nick = "unbraid"
    channels: list[_Channel] = Field(min_length=1)
    sasl_user: str | None = None
    sasl_password_env: str = "IRC_SASL_PASSWORD"
    server_password_env: str | None = None
    channel_key_env: dict[_Channel, str] = Field(default_factory=dict)
    #: The nicks of bridge bots, which relay other people's messages as "<speaker> text".
    relays: list[str] = Field(default_factory=list)
    ping_interval: float = Field(60, gt=0)
    #: If the prefix is empty, the bot accepts no commands.
    command_prefix: str = Field("!", max_length=20)
    line_interval: float = Field(2, gt=0, le=60)

    @property
    def origin(self) -> str:
        return self.name or self.host.lower()

    def connector(self) -> Connector:
        from unbraid.connectors.irc.connector import IrcConnector

        return IrcConnector(self)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (6697 if self.tls else 6667)

    @model_validator(mode="after")
    def _keys_are_for_listed_channels(self) -> Self:
        for channel in self.channel_key_env:
            if channel.lower() not in map(str.lower, self.channels):
                raise ValueError(f"channel_key_env names {channel}, which is not in channels")
        return self

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Parse ircs://[nick@]host[:port]/#one,#two. irc:// means no TLS, and # is optional."""
        form = "ircs://[NICK@]HOST[:PORT]/#CHANNEL"
        try:
            parts = urlsplit(url, allow_fragments=False)
            port = parts.port
        except ValueError:
            raise InputError(f"the URL has a bad host or port; its form is {form}") from None
        if parts.password or parts.query:
            raise InputError("a URL cannot carry a password or a key; set those in a --config file")
        names = [name for name in unquote(parts.path).strip("/").split(",") if name]
        if parts.scheme not in ("irc", "ircs") or not parts.hostname or not names:
            hint = "; a file goes after --config" if "://" not in url else ""
            raise InputError(f"{url}: expected {form}{hint}")
        try:
            return cls(
                host=parts.hostname,
                port=port,
                tls=parts.scheme == "ircs",
                nick=unquote(parts.username or cls.model_fields["nick"].default),
                channels=[name if name[0] in "#&+!" else f"#{name}" for name in names],
            )
        except ValidationError as error:
            raise InputError(f"{url}: {explain(error)}") from None
