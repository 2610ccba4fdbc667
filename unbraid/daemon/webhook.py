"""Posts the outbox's events to the webhook, in order, signed as Standard Webhooks specifies."""

import asyncio
import base64
import hmac
import json
import time
from datetime import UTC, datetime, timedelta

import aiohttp
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from unbraid.config.webhook import WebhookSettings
from unbraid.daemon.services import EventOutbox

#: An event that still fails this long after it was announced is dropped.
GIVE_UP_AFTER = timedelta(days=1)
_TIMEOUT, _POLL_INTERVAL = 15.0, 0.25
_IF_IT_FAILED, _BACKOFF = retry_if_exception_type(ConnectionError), wait_exponential(max=300)

log = structlog.get_logger()


class Webhook:
    def __init__(self, settings: WebhookSettings) -> None:
        self._url, self._key = str(settings.url), settings.key()

    async def run(self, outbox: EventOutbox) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT)) as session:
            while True:
                async for attempt in AsyncRetrying(retry=_IF_IT_FAILED, wait=_BACKOFF):
                    with attempt:
                        await self._send_next(session, outbox)

    async def _send_next(self, session: aiohttp.ClientSession, outbox: EventOutbox) -> None:
        """Read the event afresh for each attempt, so that a retry quotes nothing since erased."""
        unsent = await outbox.unsent(1)
        for number, event in unsent.items():
            if failure := await self._post(session, event):
                announced = datetime.fromisoformat(str(event["time"]))
                is_dropped = datetime.now(UTC) - announced > GIVE_UP_AFTER
                log.warning(
                    "the webhook failed", id=event["id"], reason=failure, dropped=is_dropped
                )
                if not is_dropped:
                    raise ConnectionError(failure)
            await outbox.mark_sent([number])
        if not unsent:
            await asyncio.sleep(_POLL_INTERVAL)

    async def _post(self, session: aiohttp.ClientSession, event: dict[str, object]) -> str | None:
        """Return why it failed, if it did."""
        body, name, now = json.dumps(event), f"event-{event['id']}", str(int(time.time()))
        signature = hmac.digest(self._key, f"{name}.{now}.{body}".encode(), "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            post = session.post(self._url, data=body, headers=headers, allow_redirects=False)
            async with post as response:
                return None if response.status // 100 == 2 else f"HTTP {response.status}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return type(error).__name__  # Its text can hold the URL.
