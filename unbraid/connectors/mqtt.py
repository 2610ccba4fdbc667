"""MQTT 3.1.1 at QoS 1, in a persistent session. A message is acknowledged once it is stored."""

import hashlib
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from time import time
from typing import Annotated, Any, Self
from uuid import uuid4

import aiomqtt
import structlog
from pydantic import Field, model_validator

from unbraid.config.table import Host, like, secret
from unbraid.connectors import CONNECTORS
from unbraid.connectors.contract import Connector, Daemon, Inbox, RefusedError
from unbraid.connectors.mapping import FieldMapping, Fields
from unbraid.connectors.tls import TlsSettings, tls_context, untrusted
from unbraid.core.delivery import Delivery, Gap, Reject
from unbraid.core.message import Message

#: A broker sends at most 65,535 unacknowledged QoS 1 messages, so only QoS 0 messages, which have
#: no such limit, can fill the queue. aiomqtt then discards new messages.
_QUEUE = 70_000
_BATCH = 1000
_NOT_AUTHORISED = (134, 135)  # paho reports MQTT 5's reason codes for 3.1.1 too
#: A subscriber to one of these takes messages from the others. The last two are EMQX's.
_SHARED = ("$share/", "$queue/", "$exclusive/")
_LEVEL = r"(?:\+|[^/+#\x00]*)"
_Filter = Annotated[str, like(rf"(?=.)(?:{_LEVEL}/)*(?:{_LEVEL}|#)", "is not an MQTT topic filter")]

log = structlog.get_logger()


@CONNECTORS.register("mqtt")
class MqttSettings(TlsSettings):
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

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        self.fields.check_envelope(("$topic", "$random", "$timestamp"))
        return self

    def connector(self) -> Connector:
        return MqttConnector(self)


class _Client(aiomqtt.Client):
    #: Whether the broker still had our session. CONNACK says so, but aiomqtt does not pass it on.
    session_present = False

    def _on_connect(self, client: Any, userdata: Any, flags: Any, *rest: Any) -> None:
        self.session_present = flags.session_present
        super()._on_connect(client, userdata, flags, *rest)


class MqttConnector(Connector):
    def __init__(self, settings: MqttSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._mapping = FieldMapping(self.origin, settings.fields)
        self._tls = tls_context(settings)
        self._password = secret(settings.password_env) if settings.user else None
        self._client: aiomqtt.Client | None = None  # set only while subscribed
        self._storing = False
        self._owes_gap = False  # The session was lost, and its gap is not yet recorded.

    def is_connected(self) -> bool:
        return self._client is not None

    def is_listening(self, channel: str) -> bool:
        return self._client is not None and not (self._storing or len(self._client.messages))

    async def check(self) -> str:
        # The check needs its own client id, or the broker would disconnect a running daemon.
        async with self._connect(f"unbraid-check-{uuid4().hex[:8]}", clean=True) as client:
            shared = [topic for topic in self._settings.topics if topic.startswith(_SHARED)]
            plain = [topic for topic in self._settings.topics if topic not in shared]
            if plain:
                await _subscribe(client, plain)
        found = f"subscribed to {', '.join(plain)}" if plain else "connected"
        return found + f"; did not try the shared {', '.join(shared)}" * bool(shared)

    async def run(self, daemon: Daemon) -> None:
        # The broker keeps our unacknowledged messages under this client id.
        name = self._settings.name
        client_id = self._settings.client_id or (f"unbraid-{name}" if name else "unbraid")
        try:
            async with self._connect(client_id, clean=False) as client:
                self._owes_gap |= not client.session_present
                await _subscribe(client, self._settings.topics)
                self.was_accepted = True
                log.info("connected", origin=self.origin)
                if self._owes_gap:
                    await self._note_gaps(daemon)
                self._client = client
                while True:
                    await self._store_batch(client, daemon.inbox)
        finally:
            self._client, self._storing = None, False

    async def _note_gaps(self, daemon: Daemon) -> None:
        """The first session is new too, but then there are no channels to have a gap."""
        now = datetime.now(UTC)
        for key, time_heard in (await daemon.stored.last_heard()).items():
            daemon.inbox.note_gap(Gap(key, time_heard, now, "the broker had no session for us"))
        self._owes_gap = False

    async def _store_batch(self, client: aiomqtt.Client, inbox: Inbox) -> None:
        batch = [await anext(client.messages)]
        overflowed = len(client.messages) >= _QUEUE - 1
        limit = _QUEUE if overflowed else _BATCH
        while len(client.messages) and len(batch) < limit:
            batch.append(await anext(client.messages))
        delivery = Delivery(self.origin, has_senders_times=True)
        for packet in batch:
            # A retained message arrives on every connection, so random ids would duplicate it.
            if not (packet.retain and self._settings.fields.id == "$random"):
                delivery.add(self._read(packet))
        self._storing = True
        await inbox.put(delivery)
        self._storing = False
        for packet in batch:
            client._client.ack(packet.mid, packet.qos)
        if overflowed:  # reconnect, so that the broker resends any discarded QoS 1 messages
            raise ConnectionError(f"over {_QUEUE:,} messages waited, so some at QoS 0 are lost")

    def _read(self, packet: aiomqtt.Message) -> Message | Reject:
        topic, payload = packet.topic.value, bytes(packet.payload)
        # A packet has no permanent id, so a resent one is recognised by its content.
        place = f"{topic[:200]} {hashlib.sha256(payload).hexdigest()[:16]}"
        envelope = {"$topic": topic, "$random": uuid4().hex, "$timestamp": time()}
        return self._mapping.read(payload, place, envelope)

    @asynccontextmanager
    async def _connect(self, identifier: str, clean: bool) -> AsyncIterator[_Client]:
        settings = self._settings
        host, port = settings.host, settings.port or (8883 if settings.tls else 1883)
        client = _Client(
            host,
            port,
            identifier=identifier,
            clean_session=clean,
            username=settings.user,
            password=self._password,
            tls_context=self._tls,
            keepalive=settings.keepalive,
            max_queued_incoming_messages=_QUEUE,
        )
        client._client.manual_ack_set(True)  # by default, aiomqtt acknowledges on receipt
        try:
            async with client:
                yield client
        except aiomqtt.MqttError as error:
            if isinstance(error.__context__, ssl.SSLCertVerificationError):
                raise untrusted(host, error.__context__) from None
            if isinstance(error, aiomqtt.MqttCodeError) and error.rc in _NOT_AUTHORISED:
                raise RefusedError("not authorised; check user and its password") from None
            raise ConnectionError(f"{host}:{port}: {error}") from None


async def _subscribe(client: aiomqtt.Client, topics: list[str]) -> None:
    granted = await client.subscribe([(topic, 1) for topic in topics])
    for topic, code in zip(topics, granted, strict=True):
        if code != 1:
            raise RefusedError(f"the broker does not allow {topic} at QoS 1")
