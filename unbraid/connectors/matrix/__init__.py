"""The Matrix connector and its settings. A channel is a room's id, and a message an event's."""

from typing import Annotated

from pydantic import Field

from unbraid import extras
from unbraid.config.table import like
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import Connector, ConnectorSettings

_Room = Annotated[str, like(r"#[^\s:]+:\S+|!\S+", "is not a room, such as #help:example.org")]


@CONNECTORS.register("matrix")
class MatrixSettings(ConnectorSettings):
    homeserver: Annotated[str, like(r"https?://[^\s?#]+", "is not a URL")]
    rooms: list[_Room] = Field(min_length=1, max_length=1000)
    token_env: str = "MATRIX_TOKEN"
    backfill: int = Field(100, ge=0, le=10_000)
    command_prefix: str = "!"

    @property
    def origin(self) -> str:
        return self.name or "matrix"

    def connector(self) -> Connector:
        extras.require("matrix", "The Matrix connector", "nio")
        from unbraid.connectors.matrix.connector import MatrixConnector

        return MatrixConnector(self)
