"""The Kafka connector and its settings. It joins a consumer group; a partition is a shard."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from unbraid.config.table import HOST, IPV6, like
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import Connector
from unbraid.connectors.mapping import Fields
from unbraid.connectors.tls import TlsSettings

_Server = Annotated[str, like(rf"(?:{HOST}|\[{IPV6}\])(?::\d{{1,5}})?", "is not HOST:PORT")]
_Topic = Annotated[str, like(r"[A-Za-z0-9._-]{1,249}", "is not a Kafka topic")]


@CONNECTORS.register("kafka")
class KafkaSettings(TlsSettings):
    servers: list[_Server] = Field(min_length=1)
    topics: list[_Topic] = Field(min_length=1)
    group: str = Field("unbraid", min_length=1, max_length=190)
    instance: str | None = Field(None, min_length=1)
    output_topic: _Topic | None = None
    events_topic: _Topic | None = None
    fields: Fields = Fields()
    sasl_user: str | None = None
    sasl_password_env: str = "KAFKA_SASL_PASSWORD"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"

    @property
    def origin(self) -> str:
        return self.name or f"kafka:{self.group}"

    def connector(self) -> Connector:
        from unbraid.connectors.kafka.connector import KafkaConnector

        return KafkaConnector(self)

    @model_validator(mode="after")
    def _check_fields_and_topics(self) -> Self:
        self.fields.check_envelope(("$topic", "$key", "$offset", "$timestamp"))
        if self.output_topic in self.topics:
            raise ValueError("output_topic cannot be one of the topics that are read")
        if self.events_topic and self.events_topic in (*self.topics, self.output_topic):
            raise ValueError("events_topic cannot be output_topic, or a topic that is read")
        return self
