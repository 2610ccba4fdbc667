"""Configures, starts and stops aiokafka's clients, and translates their errors."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

from aiokafka import errors
from aiokafka.conn import collect_hosts, create_conn

from unbraid.config.table import secret
from unbraid.connectors.contract import RefusedError
from unbraid.connectors.kafka import KafkaSettings
from unbraid.connectors.tls import tls_context, untrusted

TIMEOUT = 15.0
#: aiokafka never finishes starting if a static member is handed a topic that it no longer reads.
#: After this long the group has evicted that member, so the next attempt gets a new assignment.
_START_TIMEOUT = 90.0
_STOP_TIMEOUT = 5.0
_FETCH_PAUSE = 0.01
_REFUSALS = {
    errors.SaslAuthenticationFailed: "SASL authentication failed; check sasl_user and its password",
    errors.UnsupportedSaslMechanismError: "the broker does not offer this sasl_mechanism",
    errors.IllegalSaslStateError: "this port of the broker does not use SASL",
    errors.TopicAuthorizationFailedError: "not authorised for a topic",
    errors.GroupAuthorizationFailedError: "not authorised for the group",
}


def pause_after_empty_fetches(consumer: Any) -> None:
    """Some brokers answer a fetch at once though they have nothing, and aiokafka then spins."""
    fetch = consumer._fetcher._proc_fetch_request  # It says whether anything came.

    async def paced(*arguments: Any) -> bool:
        started = monotonic()
        has_news: bool = await fetch(*arguments)
        if not has_news:
            await asyncio.sleep(started + _FETCH_PAUSE - monotonic())
        return has_news

    consumer._fetcher._proc_fetch_request = paced


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._servers = settings.servers
        protocol = "SSL" if settings.tls else "PLAINTEXT"
        self._security: dict[str, Any] = {
            "security_protocol": f"SASL_{protocol}" if settings.sasl_user else protocol,
            "ssl_context": tls_context(settings),
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_user,
            "sasl_plain_password": settings.sasl_user and secret(settings.sasl_password_env),
        }
        #: Keyword arguments that any of aiokafka's clients accepts.
        self.options = self._security | {"bootstrap_servers": self._servers, "client_id": "unbraid"}

    @asynccontextmanager
    async def started(self, client: Any) -> AsyncIterator[Any]:
        """Start and stop a client. Kafka errors become RefusedError or ConnectionError."""
        try:
            await self._check_connection()
            await asyncio.wait_for(client.start(), _START_TIMEOUT)
            yield client
        except errors.KafkaError as error:
            refusal = _REFUSALS.get(type(error))
            raise (RefusedError(refusal) if refusal else ConnectionError(str(error))) from None
        finally:
            # If the broker is gone, stopping can be slow or raise anything, even CancelledError.
            stopping = asyncio.gather(
                (getattr(client, "stop", None) or client.close)(), return_exceptions=True
            )
            await asyncio.wait([stopping], timeout=_STOP_TIMEOUT)

    async def _check_connection(self) -> None:
        """Connect first, as aiokafka hides TLS and SASL errors behind "unable to bootstrap"."""
        reason = ""
        for host, port, _ in collect_hosts(self._servers):
            try:
                connection = await create_conn(
                    host, port, request_timeout_ms=1000 * TIMEOUT, **self._security
                )
            except ssl.SSLCertVerificationError as error:
                raise untrusted(host, error) from None
            except (OSError, errors.KafkaConnectionError) as error:
                reason = f"cannot reach {host}:{port}: {str(error) or 'no answer'}"
            else:
                connection.close()
                return
        raise ConnectionError(reason)
