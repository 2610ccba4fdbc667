"""The [http] settings table."""

import os
from contextlib import suppress
from ipaddress import ip_address

from pydantic import Field

from unbraid.config.table import Host, Table
from unbraid.core.errors import InputError

_MIN_TOKEN_LENGTH = 8


class HttpSettings(Table):
    enabled: bool = True
    host: Host = "127.0.0.1"
    #: Port 0 means any free port.
    port: int = Field(8710, ge=0, le=65535)
    token_env: str = "UNBRAID_HTTP_TOKEN"
    #: Other host names by which clients reach the server, as through a proxy.
    names: list[Host] = Field(default_factory=list)

    def token(self, is_public: bool = False) -> str | None:
        """A server that `is_public` may do without a token, unless `token_env` asks for one."""
        token = os.environ.get(self.token_env, "").strip()
        is_exposed = not is_public and (self.names or not _is_loopback(self.host))
        if not token and (is_exposed or "token_env" in self.model_fields_set):
            raise InputError(
                f"http: set a token in {self.token_env}, or anyone could read every channel"
            )
        is_plain = token.isascii() and token.isprintable() and " " not in token
        if token and not (is_plain and len(token) >= _MIN_TOKEN_LENGTH):
            raise InputError(
                f"{self.token_env} must be {_MIN_TOKEN_LENGTH} or more ASCII characters, no spaces"
            )
        return token or None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
