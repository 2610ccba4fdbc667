"""TLS for every connector. A certificate and its name are always verified."""

import ssl

from unbraid.config.table import TlsTable
from unbraid.connectors.contract import RefusedError
from unbraid.core.errors import InputError


def tls_context(settings: TlsTable) -> ssl.SSLContext | None:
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
    return RefusedError(
        f"the certificate of {host} is not trusted ({error.verify_message}); see ca_file"
    )
