"""Who may ask, and how much they may send.

A page on another site must neither read nor change anything. Its requests give it away by their
Origin; and if it has its own name resolve to this machine, by their Host.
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
#: These hold no chat.
_PUBLIC = ("/", "/healthz", "/openapi.json")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_TOO_LARGE = 413, f"the body is over {MAX_BODY:,} bytes"


class Guard:
    def __init__(self, app: ASGIApp, settings: HttpSettings, token: str | None) -> None:
        self._app = app
        self._proxies = {name.lower() for name in settings.names}
        self._names = {"localhost", settings.host.lower(), *self._proxies}
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def bounded() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY:
                raise HTTPException(*_TOO_LARGE)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            status, detail = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            app = JSONResponse({"detail": detail}, status, challenge)
        await app(scope, bounded, marked)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not self._is_ours(_name_in(f"//{host}")):
            return 403, "unknown Host; to serve under this name, add it to `names` in [http]"
        is_ours = origin in ("", f"http://{host}", f"https://{host}") or (
            _name_in(origin) in self._proxies
        )
        is_embedded = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if not is_ours or (is_embedded and path != "/"):
            return 403, "another site's page may not use this"
        if self._token and path not in _PUBLIC:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode(), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                return 401, "send the token as `Authorization: Bearer TOKEN`"
        return _TOO_LARGE if int(headers.get("content-length", 0)) > MAX_BODY else None

    def _is_ours(self, name: str) -> bool:
        with suppress(ValueError):
            ip_address(name)  # which nobody can point elsewhere
            return True
        return name in self._names


def _name_in(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""
