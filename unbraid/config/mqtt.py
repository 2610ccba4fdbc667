"""The [[mqtt]] table."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from unbraid.config.fields import Fields
from unbraid.config.table import Host, TlsTable, like

_LEVEL = r"(?:\+|[^/+#\x00]*)"
_Filter = Annotated[str, like(rf"(?=.)(?:{_LEVEL}/)*(?:{_LEVEL}|#)", "is not an MQTT topic filter")]


class MqttSettings(TlsTable):
    host: Host
    port: int | None = Field(None, ge=1, le=65535)
    topics: list[_Filter] = Field(min_length=1)
    client_id: str | None = Field(None, min_length=1)
    fields: Fields = Fields()
    user: str | None = None
    password_env: str = "MQTT_PASSWORD"
    keepalive: int = Field(30, ge=1, le=65535)

    @property
    def origin(self) -> str:
        return self.name or f"mqtt:{self.host.lower()}"

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    @property
    def session(self) -> str:
        """The client id, under which the broker keeps what we have not acknowledged."""
        return self.client_id or (f"unbraid-{self.name}" if self.name else "unbraid")

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        self.fields.check_envelope(("$topic", "$random", "$timestamp"))
        return self
