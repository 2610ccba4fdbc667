"""TLS settings for the connectors. A certificate and its host name are always verified."""

import ssl
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from unbraid.connectors.contract import ConnectorSettings, RefusedError
from unbraid.core.errors import InputError

_File = Annotated[Path, AfterValidator(Path.expanduser)]


class TlsSettings(ConnectorSettings):
    tls: bool = False
    ca_file: _File | None = None
    cert_file: _File | None = None
    key_file: _File | None = None

    @model_validator(mode="after")
    def _files_are_used(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("ca_file and cert_file need tls = true")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


def tls_context(settings: TlsSettings) -> ssl.SSLContext | None:
    if not settings.tls:
        return None
    key = "ca_file"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            key = "cert_file"
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise InputError(f"{key} {getattr(settings, key)}: {error.strerror}") from None
    return context


def untrusted(host: str, error: ssl.SSLCertVerificationError) -> RefusedError:
    reason = error.verify_message
    return RefusedError(f"the certificate of {host} is not trusted ({reason}); see ca_file")
