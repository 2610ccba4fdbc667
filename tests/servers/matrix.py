"""A real Synapse on loopback, its users, and a relay whose connections a test can cut."""

import asyncio
import json
import subprocess
from contextlib import suppress
from http.client import HTTPConnection
from itertools import count
from urllib.parse import quote
from uuid import uuid4

from tests.servers.background import Background
from tests.servers.process import Server, free_port, program

_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


class Synapse(Server):
    """It has no federation, key servers or statistics, so it contacts nothing."""

    def __init__(self, folder):
        port = free_port()
        listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        settings = {
            "server_name": "localhost",
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "media_store_path": str(folder / "media"),
            "signing_key": "ed25519 a_test " + "A" * 43,
            "macaroon_secret_key": "test",
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "send_federation": False,
            "enable_media_repo": False,
            "presence": {"enabled": False},
            "push": {"enabled": False},
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "bcrypt_rounds": 4,
            "rc_message": _UNLIMITED,
            "rc_registration": _UNLIMITED,
            "rc_room_creation": _UNLIMITED,
            "rc_joins_per_room": _UNLIMITED,
            "rc_joins": {"local": _UNLIMITED},
            "rc_login": {"address": _UNLIMITED, "account": _UNLIMITED},
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _UNLIMITED),
        }
        (folder / "homeserver.yaml").write_text(json.dumps(settings))
        command = [program("synapse_homeserver", "matrix-synapse"), "-c", "homeserver.yaml"]
        super().__init__(command, folder / "synapse.log", port)
        self.url = f"http://127.0.0.1:{port}"
        self._users = count()

    def register(self, name):
        """Register a user. The name gets a serial number, since the tests share the server."""
        return User(self.port, f"{name}{next(self._users):04}")

    def shell(self, script):
        """Run a recipe from the docs against this server, and return what it prints."""
        script = script.replace("https://matrix.example.org", self.url)
        return subprocess.check_output(["sh", "-c", script], text=True)


class User:
    def __init__(self, port, name):
        self.name, self._port, self.token = name, port, None
        account = {"username": name, "password": "PASSWORD", "auth": {"type": "m.login.dummy"}}
        made = self.call("POST", "register", **account)
        self.id, self.token = made["user_id"], made["access_token"]

    def call(self, method, path, **body):
        connection = HTTPConnection("127.0.0.1", self._port)
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        data = None if method == "GET" else json.dumps(body)
        connection.request(method, "/_matrix/client/v3/" + quote(path, "/?=&"), data, headers)
        response = connection.getresponse()
        answer = json.load(response)
        connection.close()
        assert response.status == 200, answer
        return answer

    def create_room(self, preset="public_chat", **options):
        return self.call("POST", "createRoom", preset=preset, **options)["room_id"]

    def join(self, room):
        self.call("POST", f"join/{room}")

    def send(self, room, content, kind="m.room.message"):
        return self.call("PUT", f"rooms/{room}/send/{kind}/{uuid4()}", **content)["event_id"]

    def say(self, room, text, relation=None, msgtype="m.text"):
        related = {"m.relates_to": relation} if relation else {}
        return self.send(room, {"msgtype": msgtype, "body": text} | related)

    def edit(self, room, event, text):
        new = {"msgtype": "m.text", "body": text}
        relation = {"rel_type": "m.replace", "event_id": event}
        return self.send(room, new | {"m.new_content": new, "m.relates_to": relation})

    def redact(self, room, event):
        self.call("PUT", f"rooms/{room}/redact/{event}/{uuid4()}")

    def events(self, room):
        return self.call("GET", f"rooms/{room}/messages?dir=b&limit=1000")["chunk"][::-1]

    def rooms(self):
        return self.call("GET", "joined_rooms")["joined_rooms"]

    def direct_rooms(self):
        found = self.call(
            "GET", "sync?filter=" + json.dumps({"room": {"rooms": []}, "x": uuid4().hex})
        )
        events = found.get("account_data", {}).get("events", [])
        return next((each["content"] for each in events if each["type"] == "m.direct"), {})


class Relay(Background):
    """Passes connections on to Synapse. It can cut them, or answer as a rate limit would."""

    def __init__(self, upstream):
        self._upstream, self._writers = upstream, set()
        self.is_cut = False
        #: The next request that contains each of these gets HTTP 429.
        self.limited = set()

    async def open(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self):
        self._server.close()
        await self._cut()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    def cut(self):
        self.do(self._cut())

    async def _cut(self):
        self.is_cut = True
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        up_reader, up_writer = await asyncio.open_connection("127.0.0.1", self._upstream)
        self._writers |= {writer, up_writer}
        await asyncio.gather(self._copy(reader, up_writer, writer), self._copy(up_reader, writer))
        self._writers -= {writer, up_writer}

    async def _copy(self, reader, writer, client=None):
        with suppress(ConnectionError):
            while not self.is_cut and (data := await reader.read(65536)):
                if client and (found := {each for each in self.limited if each in data}):
                    self.limited -= found
                    body = b'{"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 100}'
                    head = b"HTTP/1.1 429 Slow\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
                    client.write(head % len(body) + body)
                    await reader.read()
                    break
                writer.write(data)
        writer.close()
