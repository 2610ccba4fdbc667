"""A client for Slack's Web API, which handles paging and rate limits and translates errors."""

from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import (
    AsyncRateLimitErrorRetryHandler,
    async_default_handlers,
)
from slack_sdk.web.async_client import AsyncWebClient

from unbraid.config.table import secret
from unbraid.connectors.contract import RefusedError
from unbraid.core.errors import InputError

Json = dict[str, Any]

_BAD_TOKEN = ("invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired")
_TEMPORARY_ERRORS = (
    "ratelimited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
)
_PAGE_SIZE = 999


class DeniedError(RefusedError):
    """Slack refused this one request, although the token is valid."""


class Api:
    def __init__(self, url: str, variable: str, prefix: str) -> None:
        token = secret(variable).strip()
        if token.startswith(("xoxb-", "xapp-")) and not token.startswith(prefix):
            raise InputError(f"{variable} should start with {prefix}; are the two tokens swapped?")
        # The SDK's default retries a dropped connection. On HTTP 429, we wait as Retry-After says.
        retries = [*async_default_handlers(), AsyncRateLimitErrorRetryHandler(max_retry_count=100)]
        self.client = AsyncWebClient(token, url.rstrip("/") + "/", retry_handlers=retries)
        self._variable = variable

    async def call(self, method: str, **arguments: str | int) -> Json:
        try:
            response = await self.client.api_call(method, params=dict(arguments))
        except SlackApiError as error:
            body = getattr(error.response, "data", None)
            code = body.get("error") if isinstance(body, dict) else None
            if code in _BAD_TOKEN:
                raise RefusedError(f"Slack refused the token in {self._variable}: {code}") from None
            if code is None or code in _TEMPORARY_ERRORS:
                raise ConnectionError(f"{method}: {code or 'not an answer from Slack'}") from None
            needed = f" {body['needed']}" if isinstance(body, dict) and "needed" in body else ""
            raise DeniedError(f"{method}, with {self._variable}: {code}{needed}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ConnectionError(f"{method}: {str(error) or 'no answer'}") from None
        return response.data if isinstance(response.data, dict) else {}

    async def pages(self, method: str, key: str, **arguments: str) -> AsyncIterator[list[Any]]:
        while True:
            page = await self.call(method, limit=_PAGE_SIZE, **arguments)
            yield page.get(key) or []
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor

    async def channels(self) -> dict[str, str]:
        """Return the titles, by id, of the channels that the app has been invited to."""
        kinds = "public_channel,private_channel"
        pages = self.pages("users.conversations", "channels", types=kinds, exclude_archived="true")
        return {each["id"]: f"#{each['name']}" async for page in pages for each in page}
