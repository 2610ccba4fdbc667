"""A fake Discord server with the REST API and the gateway, which follows the documented API."""

import itertools
import json
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from aiohttp import web

from tests.servers.background import Background
from tests.servers.process import eventually, free_port

TOKEN = {"DISCORD_TOKEN": "good"}
GUILD, STAFF, HELP, SECRET, FORUM, OTHER = "100", "101", "201", "202", "203", "204"
BOT, ANA, BO, STRANGER = "300", "301", "302", "303"
VIEW, HISTORY = 1 << 10, 1 << 16
_CONTENT_INTENT, _CONTENT_FLAG = 1 << 15, 1 << 19
_EPOCH_MS = 1_420_070_400_000


def overwrite(target, allow=0, deny=0):
    kind = 0 if target in (GUILD, STAFF) else 1
    return {"id": target, "type": kind, "allow": str(allow), "deny": str(deny)}


def _json(body, status=200, **headers):
    headers |= {"Content-Type": "application/json", "Via": "1.1 proxy"}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Discord(Background):
    """It resends events to a session that resumes, and none to a new session."""

    def __init__(self):
        self.port, self.has_intent, self.sessions_left = free_port(), True, 1000
        self.users, self.members, self.channels = {}, {}, {}
        self.add_user("unbraid", BOT, roles=[STAFF], bot=True)
        self.add_user("ana", ANA, "Ana Lopez", [STAFF])
        self.add_user("bodhran", BO, global_name="Bo")
        self.add_user("stranger", STRANGER)
        del self.members[STRANGER]
        self._add_channel(HELP, "help")
        self._add_channel(SECRET, "secret", overwrite(GUILD, deny=VIEW), overwrite(STAFF, VIEW))
        self._add_channel(FORUM, "forum", type=15)
        self._add_channel(OTHER, "other")
        self.messages = {}  # by id
        self.sent = []  # the recipient and the body of each direct message from the bot
        self.calls = Counter()
        #: A test may set this to change something just before a GET is served. It gets the path.
        self.before_get = lambda path: None
        #: How many calls for history to rate-limit, and how many came before a retry was allowed.
        self.limited, self.too_soon, self._retry_at = 0, 0, 0
        self.socket, self._session = None, None
        self.now = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=6)
        self._numbers = itertools.count(1)

    def table(self, **settings):
        return [{"api_url": f"http://127.0.0.1:{self.port}/api/v10", "channels": [HELP]} | settings]

    def add_user(self, name, user=None, nick=None, roles=(), **fields):
        user = user or str(300 + len(self.users))
        about = {"id": user, "username": name, "discriminator": "0", "avatar": None}
        self.users[user] = about | fields
        self.members[user] = {"nick": nick, "roles": list(roles), "joined_at": None, "flags": 0}
        return user

    def say(self, text, user=ANA, channel=HELP, reply_to=None, at=None, **fields):
        self.now = at or self.now + timedelta(seconds=1)
        message = {
            "id": self._id(),
            "channel_id": channel,
            "author": self.users[user],
            "content": text,
            "timestamp": self.now.isoformat(),
            "edited_timestamp": None,
            "type": 19 if reply_to else 0,
            "mentions": [each for key, each in self.users.items() if f"<@{key}>" in text],
        }
        message |= {key: [] for key in ("mention_roles", "attachments", "embeds")}
        message |= dict.fromkeys(("tts", "mention_everyone", "pinned"), False) | fields
        if reply_to:
            message["message_reference"] = {"message_id": reply_to, "channel_id": channel}
        self._change("MESSAGE_CREATE", message)
        return message["id"]

    def edit(self, message_id, text):
        self.now += timedelta(seconds=1)
        changes = {"content": text, "edited_timestamp": self.now.isoformat()}
        self._change("MESSAGE_UPDATE", self.messages[message_id] | changes)

    def delete(self, *ids):
        for each in ids:
            place = {"channel_id": self.messages.pop(each)["channel_id"], "guild_id": GUILD}
        if len(ids) == 1:
            self.send("MESSAGE_DELETE", place | {"id": ids[0]})
        else:
            self.send("MESSAGE_DELETE_BULK", place | {"ids": ids})

    def thread(self, starter=None, parent=HELP, private=False, archived=False):
        """A thread that begins from a message has that message's id."""
        thread = starter or self._id()
        metadata = {"archived": archived, "archive_timestamp": datetime.now(UTC).isoformat()}
        kind = 12 if private else 11
        self._add_channel(thread, "thread", type=kind, parent_id=parent, thread_metadata=metadata)
        return thread

    def delete_thread(self, thread):
        about = self.channels.pop(thread)
        self.messages = {k: m for k, m in self.messages.items() if m["channel_id"] != thread}
        self.send("THREAD_DELETE", {k: about[k] for k in ("id", "guild_id", "parent_id", "type")})

    def restrict(self, channel, *overwrites):
        self.channels[channel]["permission_overwrites"] = list(overwrites)
        self.send("CHANNEL_UPDATE", self.channels[channel])

    def command(self, text, user=ANA, channel=HELP, **fields):
        """Return the bot's answer. With no channel, the command is a direct message."""
        count = len(self.sent)
        self.say(text, user, channel or f"9{user}", **fields)
        ((recipient, body),) = eventually(lambda: self.sent[count:], f"an answer to {text}")
        assert recipient == user
        return body["content"]

    def send(self, name, event):
        self.do(self._dispatch(name, event))

    def drop(self, lose_session=False):
        """Cut the connection with no closing handshake."""

        async def cut():
            self.socket, self._session = None, None if lose_session else self._session
            self._transport.abort()

        self.do(cut())

    async def open(self):
        app = web.Application()
        app.router.add_route("*", "/api/v10/{path:.*}", self._api)
        app.router.add_get("/{path:gateway|resume}", self._gateway)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

    async def close(self):
        await self._runner.cleanup()

    def _id(self):
        return str((int(self.now.timestamp() * 1000) - _EPOCH_MS << 22) + next(self._numbers))

    def _add_channel(self, channel, name, *overwrites, **fields):
        about = {"id": channel, "guild_id": GUILD, "name": name, "type": 0, "position": 0}
        self.channels[channel] = about | {"permission_overwrites": list(overwrites)} | fields

    def _change(self, name, message):
        """Only an event has the author's nickname and the server's id. History has neither."""
        self.messages = self.messages | {message["id"]: message}
        if channel := self.channels.get(message["channel_id"]):
            if name == "MESSAGE_CREATE":
                channel["last_message_id"] = message["id"]
            if self._denied(channel) & VIEW:
                return
            member = self.members.get(message["author"]["id"])
            message = message | {"guild_id": GUILD} | ({"member": member} if member else {})
        self.send(name, message)

    def _denied(self, channel):
        own = (each for each in channel["permission_overwrites"] if each["id"] == BOT)
        return sum(int(each["deny"]) for each in own)

    async def _dispatch(self, name, event):
        if self._session is not None:
            self._session.append({"op": 0, "t": name, "s": len(self._session) + 1, "d": event})
            if self.socket is not None:
                with suppress(ConnectionError):
                    await self.socket.send_json(self._session[-1])

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        with suppress(ConnectionError):
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41_250}})
            async for frame in socket:
                if frame.type == web.WSMsgType.TEXT:
                    await self._obey(request, socket, **frame.json())
        if self.socket is socket:
            self.socket = None
        return socket

    async def _obey(self, request, socket, op, d):
        if op == 1:
            await socket.send_json({"op": 11})
        elif op == 2:
            assert d["intents"] & _CONTENT_INTENT
            self.calls["identify"] += 1
            self.socket, self._transport, self._session = socket, request.transport, []
            ready = {"v": 10, "user": self.users[BOT], "session_id": "s"}
            ready["guilds"] = [{"id": GUILD, "unavailable": True}]
            ready["resume_gateway_url"] = f"ws://127.0.0.1:{self.port}/resume"
            await self._dispatch("READY", ready)
            await self._dispatch("GUILD_CREATE", self._guild() | {"channels": self._listed()})
        elif op == 6 and self._session is None:
            await socket.send_json({"op": 9, "d": False})
        elif op == 6:
            for frame in itertools.islice(self._session, d["seq"], None):
                await socket.send_json(frame)
            self.socket, self._transport = socket, request.transport
            await self._dispatch("RESUMED", {})

    async def _api(self, request):
        path = request.match_info["path"].split("/")
        self.calls[request.method] += 1
        if request.headers.get("Authorization") != f"Bot {TOKEN['DISCORD_TOKEN']}":
            return _json({"message": "401: Unauthorized", "code": 0}, 401)
        if request.method == "GET" and path[-1] == "messages":
            self.too_soon += time.monotonic() < self._retry_at
            if self.limited:
                self.limited, self._retry_at = self.limited - 1, time.monotonic() + 0.2
                return _json({"message": "Slow down", "retry_after": 0.21, "global": False}, 429)
        if request.method == "POST":
            body = await request.json()
            if path == ["users", "@me", "channels"]:
                return _json({"id": f"9{body['recipient_id']}", "type": 1})
            assert len(body["content"]) <= 2000
            self.sent.append((path[1].removeprefix("9"), body))
            return _json({"id": self._id()})
        self.before_get(path)
        try:
            if path[0] == "channels" and self._denied(self.channels[path[1]]) & VIEW:
                return _json({"message": "Missing Access", "code": 50001}, 403)
            return _json(self._get(path, request.query))
        except KeyError:
            return _json({"message": "Unknown", "code": 10003}, 404)

    def _get(self, path, query):
        threads = [each for each in self.channels.values() if "thread_metadata" in each]
        match path:
            case ["users", "@me"]:
                return self.users[BOT]
            case ["oauth2", "applications", "@me"]:
                about = {"id": BOT, "name": "unbraid", "description": "", "icon": None}
                about |= {"bot_public": False, "bot_require_code_grant": False, "verify_key": ""}
                return about | {"owner": self.users[ANA], "flags": _CONTENT_FLAG * self.has_intent}
            case ["gateway", "bot"]:
                limit = {"total": 1000, "remaining": self.sessions_left}
                return {"url": f"ws://127.0.0.1:{self.port}/gateway", "session_start_limit": limit}
            case ["guilds", _]:
                return self._guild()
            case ["guilds", _, "channels"]:
                return self._listed()
            case ["guilds", _, "members", user]:
                return self.members[user] | {"user": self.users[user]}
            case ["guilds", _, "threads", "active"]:
                return {"threads": [t for t in threads if not t["thread_metadata"]["archived"]]}
            case ["channels", channel, "threads", "archived", "public"]:
                found = [t for t in threads if (t["parent_id"], t["type"]) == (channel, 11)]
                found = [t for t in reversed(found) if t["thread_metadata"]["archived"]]
                before = query.get("before", "9")
                found = [t for t in found if t["thread_metadata"]["archive_timestamp"] < before]
                return {"threads": found[:1], "has_more": len(found) > 1}
            case ["channels", channel]:
                return self.channels[channel]
            case ["channels", channel, "messages"]:
                if self._denied(self.channels[channel]) & HISTORY:
                    return []
                before = int(query.get("before", 1 << 64))
                ids = [int(k) for k, m in self.messages.items() if m["channel_id"] == channel]
                ids = sorted((each for each in ids if each < before), reverse=True)
                return [self.messages[str(each)] for each in ids[: min(int(query["limit"]), 100)]]
        raise KeyError(path)

    def _listed(self):
        return [each for each in self.channels.values() if "thread_metadata" not in each]

    def _guild(self):
        roles = [{"id": GUILD, "name": "@everyone", "permissions": str(VIEW | HISTORY)}]
        roles.append({"id": STAFF, "name": "staff", "permissions": "0"})
        return {"id": GUILD, "name": "Pottery", "owner_id": "1", "roles": roles}
