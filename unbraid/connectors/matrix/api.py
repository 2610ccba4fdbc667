"""A client for a homeserver, which waits out rate limits and translates errors.

matrix-nio makes and sends the requests, but the answers are read as plain JSON. That is the form
of an export, and nio's own parsing would keep every room in memory and log the events it rejects.
"""

import asyncio
import re
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode
from uuid import uuid4

import aiohttp
import structlog
from nio import Api as Requests  # type: ignore[import-untyped]
from nio import AsyncClient, MessageDirection, RoomPreset

from unbraid.config.table import secret
from unbraid.connectors.contract import RefusedError
from unbraid.core.errors import InputError

Json = dict[str, Any]

#: The most events of one room in a sync. If there are more, they are read from its history.
TIMELINE_LIMIT = 50
_SYNC_WAIT_MS = 30_000
#: In seconds: the pause after a rate limit that states none, and the longest pause.
_DEFAULT_PAUSE, _MAX_PAUSE = 5.0, 600.0

log = structlog.get_logger()


class DeniedError(RefusedError):
    """The homeserver refused this one request, although the token is valid."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(f"{reason} ({code})")
        self.code = code


class Api:
    """Each request is made with an empty token, so that the real one is never part of a URL."""

    def __init__(self, homeserver: str, variable: str) -> None:
        token = secret(variable).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"{variable} does not hold a Matrix access token")
        self._client = AsyncClient(homeserver.rstrip("/"))
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._variable = variable

    async def close(self) -> None:
        """Close the sockets. A later request opens new ones."""
        await self._client.close()

    async def whoami(self) -> str:
        return str((await self._call(*Requests.whoami("")))["user_id"])

    async def sync(self, since: str | None, wait: bool = True) -> Json:
        """Wait for the events after `since`. Without it, return the present place at once."""
        only = {"timeline": {"limit": TIMELINE_LIMIT if since else 1}}
        return await self._sync(since, _SYNC_WAIT_MS if since and wait else 0, only)

    async def timeline_until_leaving(self, room: str, since: str, limit: int) -> Json:
        """Return a room's last events, if the bot has left it after `since`."""
        only = {"rooms": [room], "include_leave": True, "timeline": {"limit": limit}}
        left = (await self._sync(since, 0, only)).get("rooms", {}).get("leave", {})
        return dict(left.get(room, {}).get("timeline", {}))

    async def place_before(self, room: str, kind: str) -> str | None:
        """Return the token for the place just before a room's last event of this type."""
        query = urlencode({"dir": "b", "limit": 1, "filter": Requests.to_json({"types": [kind]})})
        return (await self._call("GET", f"{_path('v3', 'rooms', room, 'messages')}?{query}")).get(
            "end"
        )

    async def page(self, room: str, start: str, end: str | None, limit: int) -> Json:
        """Read history forwards from `start` to `end`, or backwards if there is no `end`."""
        direction = MessageDirection.front if end else MessageDirection.back
        return await self._call(*Requests.room_messages("", room, start, end, direction, limit))

    async def event(self, room: str, event_id: str) -> Json:
        return await self._find(*Requests.room_get_event("", room, event_id))

    async def state(self, room: str, kind: str, key: str = "") -> Json:
        return await self._find(*Requests.room_get_state_event("", room, kind, key))

    async def members(self, room: str) -> set[str]:
        """Return the users who are in a room, or are invited to it."""
        events = (await self._call("GET", _path("v3", "rooms", room, "members")))["chunk"]
        present = ("join", "invite")
        return {e["state_key"] for e in events if e["content"].get("membership") in present}

    async def resolve(self, room: str) -> str:
        if room.startswith("!"):
            return room
        return str((await self._call(*Requests.room_resolve_alias(room)))["room_id"])

    async def summary(self, room: str) -> Json:
        """Describe a room without joining it. Homeservers have this from Matrix 1.15."""
        return await self._call("GET", _path("v1", "room_summary", room))

    async def joined_rooms(self) -> set[str]:
        return set((await self._call(*Requests.joined_rooms("")))["joined_rooms"])

    async def join(self, room: str) -> None:
        await self._call("POST", Requests.join("", room)[1], "{}")

    async def leave(self, room: str) -> None:
        await self._call("POST", Requests.room_leave("", room)[1], "{}")

    async def create_direct_room(self, user: str) -> str:
        """Invite a user to a new room, to which they can invite nobody else."""
        options = {"preset": RoomPreset.private_chat, "power_level_override": {"invite": 100}}
        request = Requests.room_create("", is_direct=True, invite=[user], **options)
        return str((await self._call(*request))["room_id"])

    async def direct_rooms(self, our_user: str) -> Json:
        """Return the account's list of rooms for each user that it has a direct chat with."""
        return await self._find("GET", _path("v3", "user", our_user, "account_data", "m.direct"))

    async def set_direct_rooms(self, our_user: str, rooms: Json) -> None:
        path = _path("v3", "user", our_user, "account_data", "m.direct")
        await self._call("PUT", path, Requests.to_json(rooms))

    async def send(self, room: str, content: Json) -> None:
        await self._call(*Requests.room_send("", room, "m.room.message", content, uuid4()))

    async def _sync(self, since: str | None, wait_ms: int, room: Json) -> Json:
        nothing = {"not_types": ["*"]}
        room = {"state": nothing, "ephemeral": nothing, "account_data": nothing} | room
        # Synapse repeats its answer to an identical request for minutes, so each filter differs.
        unique = {"not_types": ["*", uuid4().hex]}
        only = {"presence": unique, "account_data": nothing, "room": room}
        return await self._call(*Requests.sync("", since, wait_ms, only))

    async def _find(self, method: str, path: str) -> Json:
        """Like `_call`, but what does not exist is returned as an empty object."""
        try:
            return await self._call(method, path)
        except DeniedError as error:
            if error.code != "M_NOT_FOUND":
                raise
            return {}

    async def _call(self, method: str, path: str, data: str | None = None) -> Json:
        path, _, query = path.partition("?")
        if query := urlencode([each for each in parse_qsl(query) if each[0] != "access_token"]):
            path += f"?{query}"
        while True:
            response, body = await self._exchange(method, path, data)
            if response.status != 429:
                break
            pause = _pause(response.headers.get("Retry-After", ""), body or {})
            log.info("rate limited", homeserver=self._client.homeserver, seconds=pause)
            await asyncio.sleep(pause)
        if body is None or not (response.ok or "errcode" in body):
            server = self._client.homeserver
            raise ConnectionError(f"{server} did not answer as a homeserver ({response.status})")
        if response.ok:
            return body
        code, reason = f"{body['errcode']!s:.50}", f"{body.get('error')!s:.200}"
        if response.status == 401:
            raise RefusedError(f"the homeserver refused the token in {self._variable}: {code}")
        if response.status >= 500:
            raise ConnectionError(f"{reason} ({code})")
        raise DeniedError(code, reason)

    async def _exchange(
        self, method: str, path: str, data: str | None
    ) -> tuple[aiohttp.ClientResponse, Json | None]:
        try:
            async with await self._client.send(method, path, data, self._headers) as response:
                try:
                    body = await response.json(content_type=None)
                except (RecursionError, ValueError):
                    body = None
        except aiohttp.ClientConnectorCertificateError as error:
            raise RefusedError(f"the certificate of {error.host} is not trusted") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ConnectionError(str(error) or "the homeserver did not answer") from None
        return response, body if isinstance(body, dict) else None


def _path(*parts: str) -> str:
    """Make the path of a request that matrix-nio does not have."""
    return "/_matrix/client/" + "/".join(quote(part, safe="") for part in parts)


def _pause(header: str, body: Json) -> float:
    """Return the seconds to wait. The body is more exact, but the header is replacing it."""
    if isinstance(milliseconds := body.get("retry_after_ms"), int):
        seconds = milliseconds / 1000
    else:
        seconds = float(header) if header.isdecimal() else _DEFAULT_PAUSE
    return min(max(seconds, 0.1), _MAX_PAUSE)
