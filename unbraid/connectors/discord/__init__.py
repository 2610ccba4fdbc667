"""The Discord connector and its settings. Channels, messages and accounts are known by id."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from unbraid import extras
from unbraid.config.table import like
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import Connector, ConnectorSettings

_ChannelId = Annotated[
    str,
    BeforeValidator(str),
    like(r"[1-9][0-9]{0,19}", "is not a channel's id; use Discord's Copy Channel ID"),
]


@CONNECTORS.register("discord")
class DiscordSettings(ConnectorSettings):
    channels: list[_ChannelId] = Field(min_length=1, max_length=500)
    token_env: str = "DISCORD_TOKEN"
    api_url: Annotated[str, like(r"https?://\S+", "is not a URL")] = "https://discord.com/api/v10"
    backfill: int = Field(100, ge=0, le=10_000)
    look_back_hours: int = Field(24, ge=1, le=720)

    @property
    def origin(self) -> str:
        return self.name or "discord"

    def connector(self) -> Connector:
        extras.require("discord", "[[discord]]", "discord")
        from unbraid.connectors.discord.connector import DiscordConnector

        return DiscordConnector(self)
