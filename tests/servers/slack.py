"""A fake Slack server with the Web API and Socket Mode, written from Slack's documentation."""

import asyncio
import itertools
import time
from collections import Counter
from contextlib import suppress

from aiohttp import web

from tests.servers.background import Background
from tests.servers.process import eventually, free_port

TOKENS = {"SLACK_BOT_TOKEN": "xoxb-good", "SLACK_APP_TOKEN": "xapp-good"}


class Slack(Background):
    """The server never resends an event by itself, so only history can recover a lost one."""

    def __init__(self):
        self.port, self.page_size = free_port(), 7
        self.titles = {"C1": "help"}
        self.users = {"U1": "Ana Lopez", "U2": "bodhran"}
        self.members = {"C1": ["U0", "U1", "U2"]}
        self.responses = {}  # by the name in each response_url
        self.messages = {}  # by channel, then by ts
        self.unacknowledged = set()
        self.calls, self.ephemeral = Counter(), []
        #: For each method: how many calls to rate-limit, and when a retry is allowed.
        self.limited, self.retry_at, self.too_soon = Counter(), {}, 0
        #: For each method, the errors that its next calls are to give.
        self.errors = {}
        #: For each method, how many of its next calls lose their connection.
        self.dropped = Counter()
        self.socket, self.sends_events, self.other_connections = None, True, 0
        self.start_time = int(time.time()) - 86_400
        self._numbers = itertools.count(1)

    def table(self, **settings):
        return [{"api_url": f"http://127.0.0.1:{self.port}/api"} | settings]

    def say(self, text, user="U1", channel="C1", **fields):
        message = {"type": "message", "user": user, "text": text, "ts": self._ts()} | fields
        self.do(self._change(channel, message["ts"], message, message))
        return message["ts"]

    def edit(self, ts, text, channel="C1"):
        old = self.messages[channel][ts]
        new = old | {"text": text, "edited": {"ts": self._ts()}}
        event = {"subtype": "message_changed", "message": new, "previous_message": old}
        self.do(self._change(channel, ts, new, event))
        return event

    def delete(self, ts, channel="C1"):
        self.do(self._change(channel, ts, None, {"subtype": "message_deleted", "deleted_ts": ts}))

    def send(self, event, channel="C1"):
        self.do(self._send(event, channel))

    def command(self, text, user="U1", channel="C1"):
        """Send the slash command, and return the answer that arrives at its response_url."""
        body = {"command": "/unbraid", "text": text, "user_id": user, "channel_id": channel}
        return self._interact("slash_commands", body | {"team_id": "T1"})

    def shortcut(self, ts, user="U1", channel="C1"):
        body = {"type": "message_action", "callback_id": "show_conversation", "team": {"id": "T1"}}
        where = {"user": {"id": user}, "channel": {"id": channel}, "message": {"ts": ts}}
        return self._interact("interactive", body | where)

    def _interact(self, kind, body):
        name = f"envelope-{next(self._numbers)}"
        body["response_url"] = f"http://127.0.0.1:{self.port}/respond/{name}"
        self.unacknowledged.add(name)
        self.do(self.socket.send_json({"type": kind, "envelope_id": name, "payload": body}))
        eventually(lambda: name in self.responses and name not in self.unacknowledged)
        return self.responses[name]

    async def _respond(self, request):
        self.responses[request.match_info["name"]] = await request.json()
        return web.Response(text="ok")

    def limit_events(self):
        """Say that the app is over its hourly limit, and drop events from now on."""
        self.sends_events = False
        payload = {"type": "app_rate_limited", "team_id": "T1", "minute_rate_limited": 1518467820}
        self.do(self._envelope(payload))

    def rename(self, user, name):
        self.users[user] = name
        event = {"type": "user_change", "user": {"id": user, "profile": {"display_name": name}}}
        self.do(self._envelope({"type": "event_callback", "team_id": "T1", "event": event}))

    def refresh(self):
        self.do(self.socket.send_json({"type": "disconnect", "reason": "refresh_requested"}))

    async def open(self):
        app = web.Application()
        app.add_routes([web.route("*", "/api/{method}", self._api), web.get("/link", self._link)])
        app.router.add_post("/respond/{name}", self._respond)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

    async def close(self):
        await self._runner.cleanup()

    def _ts(self):
        return f"{self.start_time + next(self._numbers)}.000100"

    async def _change(self, channel, ts, message, event):
        messages = self.messages.setdefault(channel, {})
        messages[ts] = message
        if message is None:
            del messages[ts]
        await self._send(event, channel)

    async def _send(self, event, channel):
        if self.socket is not None and self.sends_events:
            event = {"type": "message", "channel": channel, "ts": self._ts()} | event
            await self._envelope({"type": "event_callback", "team_id": "T1", "event": event})

    async def _envelope(self, payload):
        envelope = f"envelope-{next(self._numbers)}"
        self.unacknowledged.add(envelope)
        with suppress(ConnectionError):
            frame = {"type": "events_api", "envelope_id": envelope, "payload": payload}
            await self.socket.send_json(frame)

    async def _link(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1 + self.other_connections})
        self.socket = socket
        with suppress(ConnectionError):
            async for frame in socket:
                if frame.type == web.WSMsgType.TEXT:
                    self.unacknowledged.discard(frame.json()["envelope_id"])
        if self.socket is socket:
            self.socket = None
        return socket

    async def _api(self, request):
        method, arguments = request.match_info["method"], {**request.query, **await request.post()}
        self.calls[method] += 1
        self.too_soon += time.monotonic() < self.retry_at.get(method, 0)
        if self.dropped[method]:
            self.dropped[method] -= 1
            request.transport.abort()
            return web.Response()
        if self.limited[method]:
            self.limited[method] -= 1
            self.retry_at[method] = time.monotonic() + 1
            body = {"ok": False, "error": "ratelimited"}
            return web.json_response(body, status=429, headers={"Retry-After": "1"})
        if self.errors.get(method):
            await asyncio.sleep(0.2)
            return web.json_response({"ok": False, "error": self.errors[method].pop()})
        token = TOKENS["SLACK_APP_TOKEN" if method.startswith("apps.") else "SLACK_BOT_TOKEN"]
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        return web.json_response({"ok": True} | self._answer(method, arguments))

    def _answer(self, method, arguments):
        messages = [
            message
            for _, message in sorted(self.messages.get(arguments.get("channel"), {}).items())
        ]
        match method:
            case "auth.test":
                return {"team": "Pottery", "team_id": "T1", "user_id": "U0", "bot_id": "B0"}
            case "apps.connections.open":
                return {"url": f"ws://127.0.0.1:{self.port}/link"}
            case "users.info" if arguments["user"] in self.users:
                return {"user": {"profile": {"display_name": self.users[arguments["user"]]}}}
            case "users.conversations":
                listed = [{"id": key, "name": name} for key, name in self.titles.items()]
                return self._page("channels", listed, arguments)
            case "chat.postEphemeral":
                self.ephemeral.append(arguments)
                return {}
            case "conversations.members":
                return self._page("members", self.members[arguments["channel"]], arguments)
            case "conversations.history":
                return self._page("messages", _history(messages), arguments)
            case "conversations.replies":
                thread = [m for m in messages if arguments["ts"] in (m["ts"], m.get("thread_ts"))]
                return self._page("messages", thread, arguments)
        return {"ok": False, "error": "user_not_found" if "user" in arguments else "unknown_method"}

    def _page(self, key, items, arguments):
        """A cursor names the next item, so that it stays valid when items are added."""
        names = [i if key == "members" else i.get("ts") or i["id"] for i in items]
        start = names.index(arguments["cursor"]) if "cursor" in arguments else 0
        end = start + min(self.page_size, int(arguments["limit"]))
        cursor = names[end] if end < len(names) else ""
        return {key: items[start:end], "response_metadata": {"next_cursor": cursor}}


def _history(messages):
    """List messages newest first. Replies appear only in their parents' reply counts."""
    shown = {}
    for message in messages:
        if "thread_ts" not in message or message.get("subtype") == "thread_broadcast":
            shown[message["ts"]] = dict(message)
        if parent := shown.get(message.get("thread_ts")):
            count = parent.get("reply_count", 0) + 1
            parent.update(thread_ts=parent["ts"], reply_count=count, latest_reply=message["ts"])
    return list(reversed(shown.values()))
