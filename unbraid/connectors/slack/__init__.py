"""The Slack connector and its settings. A channel is known by its id, a message by its `ts`."""

from typing import Annotated

from pydantic import Field

from unbraid.config.table import like
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import Connector, ConnectorSettings


@CONNECTORS.register("slack")
class SlackSettings(ConnectorSettings):
    bot_token_env: str = "SLACK_BOT_TOKEN"
    app_token_env: str = "SLACK_APP_TOKEN"
    api_url: Annotated[str, like(r"https?://\S+", "is not a URL")] = "https://slack.com/api/"
    backfill: int = Field(100, ge=0, le=10_000)
    look_back: int = Field(2000, ge=1, le=50_000)

    @property
    def origin(self) -> str:
        return self.name or "slack"

    def connector(self) -> Connector:
        from unbraid.connectors.slack.connector import SlackConnector

        return SlackConnector(self)
