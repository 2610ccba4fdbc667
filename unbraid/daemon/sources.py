"""From settings to connectors. Each library is imported only if it is used."""

from unbraid.config.irc import IrcSettings
from unbraid.config.kafka import KafkaSettings
from unbraid.config.settings import ConnectorSettings, Settings
from unbraid.config.slack import SlackSettings
from unbraid.connectors.contract import Connector
from unbraid.core.errors import InputError


def connector_tables(settings: Settings) -> list[ConnectorSettings]:
    if not settings.connectors and not (settings.http.enabled and settings.asks_for_http):
        raise InputError(
            "nothing to listen to: give a URL such as 'ircs://irc.example.org/#help', or a "
            "--config file with an [[irc]], [[slack]], [[kafka]], [[mqtt]] or [http] table"
        )
    return settings.connectors


def make_connector(table: ConnectorSettings) -> Connector:
    if isinstance(table, IrcSettings):
        from unbraid.connectors.irc.connector import IrcConnector

        return IrcConnector(table)
    if isinstance(table, SlackSettings):
        from unbraid.connectors.slack.connector import SlackConnector

        return SlackConnector(table)
    if isinstance(table, KafkaSettings):
        from unbraid.connectors.kafka.connector import KafkaConnector

        return KafkaConnector(table)
    from unbraid.connectors.mqtt import MqttConnector

    return MqttConnector(table)
