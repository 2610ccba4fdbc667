"""Middleware that checks each request's Host, Origin, token, method and body size.

A page on another site must not read or change anything. The Origin header reveals such a page, and
the Host header reveals one that uses DNS rebinding to point its own name at this machine.
"""

import hmac
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from unbraid.config.http import HttpSettings

MAX_BODY = 4_000_000
#: These paths need no token, since they return no chat.
_PUBLIC_PATHS = ("/", "/healthz", "/openapi.json")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_TOO_LARGE = 413, f"the body is over {MAX_BODY:,} bytes"


class Guard:
    def __init__(
        self, app: ASGIApp, settings: HttpSettings, token: str | None, is_read_only: bool
    ) -> None:
        self._app = app
        self._proxies = {name.lower() for name in settings.names}
        self._names = {"localhost", settings.host.lower(), *self._proxies}
        self._token, self._is_read_only = token, is_read_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def receive_limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY:
                raise HTTPException(*_TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if refusal := self._refusal(scope["method"], scope["path"], Headers(scope=scope)):
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            app = JSONResponse({"detail": detail}, status, challenge)
        await app(scope, receive_limited, send_with_headers)

    def _refusal(self, method: str, path: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not self._is_known_host(_hostname(f"//{host}")):
            return 403, "unknown Host; to serve under this name, add it to `names` in [http]"
        is_same_origin = origin in ("", f"http://{host}", f"https://{host}")
        is_allowed = is_same_origin or _hostname(origin) in self._proxies
        is_embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if not is_allowed or (is_embedded and path != "/"):
            return 403, "requests from another site's page are not allowed"
        if self._token and path not in _PUBLIC_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                return 401, "send the token as `Authorization: Bearer TOKEN`"
        if self._is_read_only and method not in ("GET", "HEAD"):
            return 403, "this server is read-only"
        return _TOO_LARGE if int(headers.get("content-length", 0)) > MAX_BODY else None

    def _is_known_host(self, name: str) -> bool:
        with suppress(ValueError):
            ip_address(name)  # DNS rebinding cannot redirect an IP address
            return True
        return name in self._names


def _hostname(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""
