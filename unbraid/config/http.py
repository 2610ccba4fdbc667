"""[http]"""

import os
from contextlib import suppress
from ipaddress import ip_address

from pydantic import Field

from unbraid.config.table import Host, Table
from unbraid.core.errors import InputError

_SHORTEST_TOKEN = 8


class HttpSettings(Table):
    enabled: bool = True
    host: Host = "127.0.0.1"
    #: 0 takes any that is free.
    port: int = Field(8710, ge=0, le=65535)
    token_env: str = "UNBRAID_HTTP_TOKEN"
    #: Other names by which it is reached, as through a proxy.
    names: list[Host] = Field(default_factory=list)

    def token(self) -> str | None:
        token = os.environ.get(self.token_env, "").strip()
        if not token and (
            self.names or not _is_loopback(self.host) or "token_env" in self.model_fields_set
        ):
            raise InputError(
                f"http: set a token in {self.token_env}, or anyone could read every channel"
            )
        is_plain = token.isascii() and token.isprintable() and " " not in token
        if token and not (is_plain and len(token) >= _SHORTEST_TOKEN):
            raise InputError(
                f"{self.token_env} must be {_SHORTEST_TOKEN} or more ASCII characters and no space"
            )
        return token or None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
